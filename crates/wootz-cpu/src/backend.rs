//! The host's processor as a back end.

use std::sync::Arc;

use wootz_core::tensor::{TensorProblem, Work};
use wootz_core::{
    Arguments, Backend, Buffer, DType, DeviceInfo, DeviceKind, Executable, HostAllocation,
    PlanOptions, Precision, Problem, Result, Roofline, Stream, environment, invalid,
};

use crate::bandwidth::copy_bandwidth;
use crate::hardware::{Caches, processor_name};
use crate::threads::{MAX_THREADS, Team};
use crate::{Isa, Pool, map, matrix, reduce};

/// How a [`Cpu`] is made. What is left out comes from the environment.
#[derive(Clone, Default)]
pub struct CpuOptions {
    /// The most threads that one run uses, the calling one included.
    pub threads: Option<usize>,
    /// The caller's threads, to use instead of starting any.
    pub pool: Option<Pool>,
    /// The highest instruction set that kernels may use.
    pub max_isa: Option<Isa>,
}

/// The host's processor.
pub struct Cpu {
    pub(crate) machine: Machine,
    info: DeviceInfo,
}

/// What the engines plan for and run on. A plan keeps a clone.
#[derive(Clone)]
pub(crate) struct Machine {
    /// Always one that this processor has.
    pub isa: Isa,
    pub caches: Caches,
    pub team: Arc<Team>,
}

impl Machine {
    /// Whether an output of this size should be written past the caches: it could not stay in
    /// them, and so reading its lines only to overwrite them would be wasted.
    pub fn streams(&self, output_bytes: f64, input_bytes: f64) -> bool {
        // Other cores, and in a cloud other tenants, have their share of the last level.
        output_bytes >= 2.0 * self.caches.l2 as f64
            && output_bytes + input_bytes >= self.caches.l3 as f64 / 3.0
    }
}

impl Cpu {
    /// Fails if the thread count or a variable of the environment is malformed.
    pub fn new(options: CpuOptions) -> Result<Self> {
        let threads = choose_threads(options.threads)?;
        let isa = choose_isa(options.max_isa)?;
        let info = DeviceInfo {
            kind: DeviceKind::Cpu,
            ordinal: 0,
            name: processor_name(),
            architecture: isa.name().into(),
            parallelism: threads,
            // Kernels look at their pointers when they run.
            useful_alignment: 1,
        };
        let team = Arc::new(Team::new(threads, options.pool));
        Ok(Self { machine: Machine { isa, caches: Caches::detect(), team }, info })
    }
}

#[cfg(test)]
impl Cpu {
    /// Tiny caches send small problems round every loop of an engine.
    pub(crate) fn with_caches(mut self, caches: Caches) -> Self {
        self.machine.caches = caches;
        self
    }
}

fn choose_threads(asked: Option<usize>) -> Result<usize> {
    let asked = if asked.is_some() { asked } else { environment::thread_count()? };
    match asked {
        Some(count @ 1..=MAX_THREADS) => Ok(count),
        Some(count) => {
            Err(invalid!("the thread count is {count}, and must be from 1 to {MAX_THREADS}"))
        }
        // This respects the process's affinity and its cgroup's quota.
        None => Ok(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)),
    }
}

fn choose_isa(cap: Option<Isa>) -> Result<Isa> {
    let cap = match (cap, environment::max_isa()) {
        (None, Some(name)) => Some(name.parse().map_err(|why| invalid!("WOOTZ_MAX_ISA: {why}"))?),
        _ => cap,
    };
    let allowed = Isa::available().filter(|&isa| cap.is_none_or(|cap| isa <= cap));
    Ok(allowed.last().unwrap_or(Isa::Portable))
}

/// Large blocks ask for huge pages, which spare strided access most of its page walks.
pub(crate) fn allocate(bytes: usize) -> Result<HostAllocation> {
    let block = HostAllocation::new(bytes)?;
    #[cfg(target_os = "linux")]
    {
        use wootz_core::Allocation;

        use crate::hardware::HUGE_PAGE;
        let skipped = block.pointer().addr().wrapping_neg() % HUGE_PAGE;
        if bytes >= 2 * HUGE_PAGE {
            let length = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies in the block, and advice that is refused changes nothing.
            unsafe {
                libc::madvise(block.pointer().add(skipped).cast(), length, libc::MADV_HUGEPAGE)
            };
        }
    }
    Ok(block)
}

impl Backend for Cpu {
    fn describe(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, _stream: &Stream, bytes: usize) -> Result<Buffer> {
        Ok(Box::new(allocate(bytes)?))
    }

    fn measure_roofline(&self, dtype: DType, precision: Precision) -> Result<Roofline> {
        Ok(Roofline {
            operations_per_second: matrix::peak(&self.machine, dtype, precision)?,
            bytes_per_second: copy_bandwidth(&self.machine)?,
        })
    }

    fn plan(&self, problem: &Problem, options: &PlanOptions) -> Result<Box<dyn Executable>> {
        match problem {
            Problem::Tensor(problem) => Ok(self.machine.plan_tensor(problem, options)),
            #[cfg(feature = "array")]
            Problem::Array(problem) => crate::array::plan(&self.machine, problem, options),
            #[cfg(feature = "nn")]
            Problem::Nn(problem) => crate::nn::plan(&self.machine, problem, options),
            #[cfg(not(all(feature = "array", feature = "nn")))]
            _ => Err(invalid!("wootz was built without the feature for this problem")),
        }
    }
}

impl Machine {
    pub fn plan_tensor(
        &self,
        problem: &TensorProblem,
        options: &PlanOptions,
    ) -> Box<dyn Executable> {
        let canonical = problem.canonical();
        let request = Request {
            machine: self,
            types: &canonical.types,
            origin: &canonical.origin,
            workspace_limit: options.workspace_limit.unwrap_or(problem.default_workspace_limit()),
            candidate: options.candidate,
        };
        match &canonical.work {
            Work::Nothing => Box::new(Idle),
            Work::Contraction(contraction) => matrix::plan(&request, contraction),
            Work::Map(work) => map::plan(&request, work),
            Work::Reduction(work) => reduce::plan(&request, work),
        }
    }
}

/// What an engine is told besides its loops.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub machine: &'a Machine,
    pub types: &'a wootz_core::tensor::Types,
    pub origin: &'a wootz_core::tensor::Origin,
    /// The most workspace bytes that the plan may ask for.
    pub workspace_limit: usize,
    /// As in [`PlanOptions`].
    pub candidate: usize,
}

/// The plan for an empty output.
struct Idle;

impl Executable for Idle {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _stream: &Stream, _arguments: &Arguments<'_>) -> Result<()> {
        Ok(())
    }

    fn explain(&self) -> String {
        "nothing to do: the output is empty".into()
    }
}
