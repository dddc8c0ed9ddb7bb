//! A GPU as a back end: selection on top of one runtime, with the kernels that it has loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wootz_core::array::ArrayProblem;
use wootz_core::tensor::TensorProblem;
use wootz_core::{
    Backend, Buffer, DType, DeviceInfo, Executable, PlanOptions, Precision, Problem, Recording,
    Result, Roofline, Stream, Transfer, out_of_memory,
};

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::kernel::Kernel;
use crate::plan::Plan;
use crate::runtime::{Function, Runtime, cuda, hip, offline::Offline};
use crate::target::Target;
use crate::tensor::Selection;
use crate::{KernelCache, roofline, steps};

/// Each candidate may cost a second of compiling, so tuning sees only the cost model's best.
const CANDIDATE_LIMIT: usize = 12;
/// What a main thread has, since the vendors' compilers recurse deeply.
const COMPILER_STACK_BYTES: usize = 8 << 20;

type Loaded = HashMap<Kernel, Arc<dyn Function>, Xxh3DefaultBuilder>;

/// One GPU.
pub struct Gpu {
    runtime: Arc<dyn Runtime>,
    loaded: Mutex<Loaded>,
    candidate_limit: usize,
}

impl Gpu {
    /// An NVIDIA GPU, in its primary context.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self::new(cuda::open(ordinal)?))
    }

    /// An NVIDIA GPU, in the caller's context.
    ///
    /// # Safety
    /// `context` is a `CUcontext` that outlives this value and everything made with it.
    pub unsafe fn cuda_in_context(context: *mut std::ffi::c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the context.
        Ok(Self::new(unsafe { cuda::open_in_context(context) }?))
    }

    /// An AMD GPU.
    pub fn hip(ordinal: usize) -> Result<Self> {
        Ok(Self::new(hip::open(ordinal)?))
    }

    /// A stand-in for the largest common card of an architecture such as `sm_90a` or `gfx942`.
    /// Planning compiles into the kernel cache, with no GPU or driver; nothing can run.
    pub fn offline(architecture: &str) -> Result<Self> {
        Self::offline_with_cache(architecture, KernelCache::from_environment())
    }

    /// [`Gpu::offline`], with a cache of the caller's choice.
    pub fn offline_with_cache(architecture: &str, cache: KernelCache) -> Result<Self> {
        Ok(Self::new(Arc::new(Offline::new(Target::named(architecture)?, cache))))
    }

    /// A GPU that the host imitates. Its pointers are the host's.
    #[cfg(feature = "emulator")]
    pub fn emulated(options: crate::EmulatorOptions) -> Result<Self> {
        Ok(Self::new(Arc::new(crate::runtime::emulator::Emulator::new(options)?)))
    }

    /// Fails, saying how to get one, if planning would find no compiler for this GPU.
    pub fn check_compiler(&self) -> Result<()> {
        self.runtime.check_compiler()
    }

    /// Offers up to this many candidates for each problem, for tests and for fitting the cost model.
    #[must_use]
    pub fn with_candidate_limit(self, candidate_limit: usize) -> Self {
        Self { candidate_limit: candidate_limit.max(1), ..self }
    }

    /// The names of a problem's candidates, best first. Compiles nothing.
    pub fn candidate_names(&self, problem: &Problem, options: &PlanOptions) -> Vec<String> {
        match problem {
            Problem::Tensor(problem) => self
                .select(problem, options)
                .all()
                .into_iter()
                .map(|(recipe, _)| recipe.name)
                .collect(),
            Problem::Array(problem) => steps::Recipe::names(problem, self.target()),
            Problem::Nn(problem) => steps::Recipe::names(problem, self.target()),
        }
    }

    /// The scratch bytes that an array problem's own kernels take. Compiles nothing.
    pub fn array_workspace(&self, problem: &ArrayProblem) -> Result<usize> {
        Ok(steps::Recipe::select(problem, self.target(), 0)?.workspace)
    }

    fn select(&self, problem: &TensorProblem, options: &PlanOptions) -> Selection {
        Selection::new(problem, options.workspace_limit, self.target(), self.candidate_limit)
    }

    fn plan_steps(
        &self,
        problem: &impl steps::Stepwise,
        options: &PlanOptions,
    ) -> Result<Box<dyn Executable>> {
        let recipe = steps::Recipe::select(problem, self.target(), options.candidate)?;
        Ok(Box::new(steps::Plan::new(self, recipe)?))
    }

    fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, loaded: Mutex::default(), candidate_limit: CANDIDATE_LIMIT }
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &*self.runtime
    }

    pub(crate) fn target(&self) -> &Target {
        self.runtime.target()
    }

    fn loaded(&self) -> MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock is not held while compiling, so that threads compile different kernels at once.
    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Function>> {
        if let Some(function) = self.loaded().get(kernel) {
            return Ok(function.clone());
        }
        let function = self.runtime.load(kernel)?;
        Ok(self.loaded().entry(kernel.clone()).or_insert(function).clone())
    }

    /// Each of these kernels, loaded.
    pub(crate) fn functions<'a>(
        &self,
        kernels: impl Iterator<Item = &'a Kernel>,
    ) -> Result<Vec<Arc<dyn Function>>> {
        let mut distinct: Vec<&Kernel> = Vec::new();
        let place = |kernel: &'a Kernel| {
            // Slabs repeat the very same kernels.
            let known =
                distinct.iter().position(|&known| std::ptr::eq(known, kernel) || known == kernel);
            known.unwrap_or_else(|| {
                distinct.push(kernel);
                distinct.len() - 1
            })
        };
        let places: Vec<_> = kernels.map(place).collect();
        let known: Option<Vec<_>> =
            distinct.iter().map(|&kernel| self.loaded().get(kernel).cloned()).collect();
        let functions = known.map_or_else(|| self.load_side_by_side(&distinct), Ok)?;
        Ok(places.into_iter().map(|place| functions[place].clone()).collect())
    }

    /// The threads only save time: whatever fails on one is tried again, and reported, on this one.
    fn load_side_by_side(&self, kernels: &[&Kernel]) -> Result<Vec<Arc<dyn Function>>> {
        if kernels.len() > 1 {
            std::thread::scope(|scope| {
                for kernel in kernels.iter().filter(|kernel| !self.loaded().contains_key(kernel)) {
                    let _ = std::thread::Builder::new()
                        .stack_size(COMPILER_STACK_BYTES)
                        .spawn_scoped(scope, || self.load(kernel));
                }
            });
        }
        kernels.iter().map(|kernel| self.load(kernel)).collect()
    }
}

impl Backend for Gpu {
    fn describe(&self) -> &DeviceInfo {
        self.runtime.describe()
    }

    fn create_stream(&self) -> Result<Stream> {
        self.runtime.create_stream()
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Buffer> {
        self.runtime.allocate(stream, bytes)
    }

    unsafe fn copy(
        &self,
        stream: &Stream,
        transfer: Transfer,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller makes the same promises.
        unsafe { self.runtime.copy(stream, transfer, from, to, bytes) }
    }

    fn synchronize(&self, stream: &Stream) -> Result<()> {
        self.runtime.synchronize(stream)
    }

    fn record(
        &self,
        work: &mut dyn FnMut(&Stream) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        self.runtime.record(work)
    }

    fn time(&self, stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.runtime.time(stream, work)
    }

    fn measure_roofline(&self, dtype: DType, precision: Precision) -> Result<Roofline> {
        roofline::measure(self, dtype, precision)
    }

    fn plan(&self, problem: &Problem, options: &PlanOptions) -> Result<Box<dyn Executable>> {
        let problem = match problem {
            Problem::Tensor(problem) => problem,
            Problem::Array(problem) => return self.plan_steps(problem, options),
            Problem::Nn(problem) => return self.plan_steps(problem, options),
        };
        let selection = self.select(problem, options);
        let ranked =
            if options.candidate == 0 { Vec::from_iter(selection.best()) } else { selection.all() };
        let (rank, priced) = ranked
            .into_iter()
            .enumerate()
            .take(options.candidate.saturating_add(1))
            .next_back()
            .ok_or_else(|| {
                let bytes = problem.output().layout.len() * problem.output().dtype.size();
                out_of_memory(bytes, self.describe().to_string())
            })?;
        let functions = self.functions(priced.0.kernels())?;
        Ok(Box::new(Plan::new(selection, rank, priced, functions)))
    }
}
