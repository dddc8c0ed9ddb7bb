//! A schedule with its kernels chosen, its weights on the device and its arena laid out.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wootz_core::nn::{Convolution, Primitive};
use wootz_core::{Arguments, Executable, PlanOptions, Problem};

use super::Constant;
use super::builder::Port;
use super::constant::{Form, Storage};
use super::lower::{Block, Home, Schedule, Step, Work, block};
use crate::arena::Arena;
use crate::nn::IndexCheck;
use crate::steps::{Base, Place, Slot};
use crate::{Device, Result, Spec, Tensor};

/// Whole sectors of a GPU's cache.
const BLOCK_ALIGNMENT: usize = 256;
/// What a main thread has, since the vendors' compilers recurse deeply.
const COMPILER_STACK_BYTES: usize = 8 << 20;

pub(super) struct Program {
    pub kernels: Vec<Kernel>,
    pub checks: Vec<(IndexCheck, Kernel)>,
    pub blocks: Vec<Address>,
    pub inputs: Vec<(Port, Slot)>,
    pub outputs: Vec<(Port, Slot)>,
    pub arena_bytes: usize,
    /// The most that is in use at once.
    pub live_bytes: usize,
    pub weights: Vec<Arc<Tensor>>,
    /// So that the next plan finds them folded, and their forms made.
    _constants: Vec<Arc<Constant>>,
    /// How many of each spelled-out form became one operation.
    pub recognised: BTreeMap<&'static str, usize>,
    pub replays: bool,
}

pub(super) struct Kernel {
    pub step: Step,
    pub executable: Arc<dyn Executable>,
    /// In the arena.
    scratch: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Address {
    Input(usize),
    Output(usize),
    Arena(usize),
    Weights(usize),
    Unused,
}

/// The pointers of one run.
pub(super) struct Memory<'a> {
    pub program: &'a Program,
    pub inputs: &'a [*const u8],
    pub outputs: &'a [*mut u8],
    pub arena: *mut u8,
}

impl Memory<'_> {
    pub fn pointer(&self, place: &Place) -> *mut u8 {
        let start = match self.program.blocks[block(place)] {
            Address::Input(at) => self.inputs[at].cast_mut(),
            Address::Output(at) => self.outputs[at],
            Address::Arena(offset) => self.arena.wrapping_add(offset),
            Address::Weights(at) => self.program.weights[at].first_byte(),
            Address::Unused => self.arena,
        };
        start.wrapping_offset(place.1)
    }

    /// # Safety
    /// The pointers are valid on the device of `stream` for the program's ports and arena, and no
    /// output overlaps anything else.
    pub unsafe fn queue(&self, kernel: &Kernel, stream: &wootz_core::Stream) -> Result<()> {
        let Kernel { step, executable, scratch } = kernel;
        let inputs: SmallVec<[_; 8]> =
            step.inputs.iter().map(|at| self.pointer(at).cast_const()).collect();
        let outputs: SmallVec<[_; 4]> = step.outputs.iter().map(|at| self.pointer(at)).collect();
        let workspace = self.arena.wrapping_add(*scratch);
        let arguments =
            Arguments { inputs: &inputs, outputs: &outputs, scalars: &step.scalars, workspace };
        if let Work::Problem(problem) = &step.work {
            problem.check_arguments(&arguments).map_err(|error| step.blamed(error))?;
        }
        // SAFETY: lowering kept each slot within its block, and blocks that live at once lie apart.
        unsafe { executable.run(stream, &arguments) }.map_err(|error| step.blamed(error))
    }
}

impl Step {
    pub fn blamed(&self, error: crate::Error) -> crate::Error {
        match self.nodes.first() {
            Some((name, operation)) => error.within(format_args!("node {name:?} ({operation})")),
            None => error,
        }
    }
}

impl Program {
    pub fn new(schedule: Schedule, device: &Device) -> Result<Self> {
        let Schedule { mut blocks, steps, checks, inputs, outputs } = schedule;
        let (count, (checks, copies)): (_, (Vec<_>, Vec<_>)) =
            (steps.len(), checks.into_iter().unzip());
        let mut kernels = plan(steps.into_iter().chain(copies).collect(), device)?;
        kernels.iter_mut().for_each(|kernel| kernel.ask_for_packed_weights(&mut blocks));
        let is_recordable = |kernel: &Kernel| !matches!(kernel.step.work, Work::Plugin(_, false));
        let mut this = Self {
            replays: !device.shared().is_host() && count > 1 && kernels.iter().all(is_recordable),
            kernels,
            checks: Vec::new(),
            blocks: vec![Address::Unused; blocks.len()],
            inputs,
            outputs,
            arena_bytes: 0,
            live_bytes: 0,
            weights: Vec::new(),
            _constants: Vec::new(),
            recognised: BTreeMap::new(),
        };
        let constants = this.lay_out(&blocks);
        this.hold(constants, device)?;
        this.checks = checks.into_iter().zip(this.kernels.split_off(count)).collect();
        Ok(this)
    }

    /// Gives each block its address from its first use to its last. Returns the weights to hold.
    fn lay_out(&mut self, blocks: &[Block]) -> Vec<(Arc<Constant>, Option<Form>)> {
        let used = |kernel: &Kernel| {
            Vec::from_iter(kernel.step.inputs.iter().chain(&kernel.step.outputs).map(block))
        };
        let ports = |ports: &[(Port, Slot)]| {
            Vec::from_iter(ports.iter().map(|(_, slot)| block(&slot.place)))
        };
        let moments = Vec::from_iter(
            [ports(&self.inputs)]
                .into_iter()
                .chain(self.kernels.iter().map(used))
                .chain([ports(&self.outputs)]),
        );
        let mut last_use = vec![0; blocks.len()];
        for (moment, used) in moments.iter().enumerate() {
            used.iter().for_each(|&block| last_use[block] = moment);
        }
        let rounded = |bytes: usize| {
            bytes
                .max(1)
                .checked_next_multiple_of(BLOCK_ALIGNMENT)
                .unwrap_or(isize::MAX as usize + 1)
        };
        let (mut arena, mut live, mut constants) = (Arena::default(), 0_usize, Vec::new());
        for (moment, mut used) in moments.into_iter().enumerate() {
            used.sort_unstable();
            used.dedup();
            for &block in &used {
                if let Address::Unused = self.blocks[block] {
                    self.blocks[block] = match &blocks[block].home {
                        Home::Input(at) => Address::Input(*at),
                        Home::Output(at) => Address::Output(*at),
                        Home::Constant(constant, form) => {
                            constants.push((constant.clone(), form.clone()));
                            Address::Weights(constants.len() - 1)
                        }
                        Home::Arena => {
                            live = live.saturating_add(rounded(blocks[block].bytes));
                            Address::Arena(arena.take(rounded(blocks[block].bytes)))
                        }
                    };
                }
            }
            self.live_bytes = self.live_bytes.max(live);
            if let Some(kernel) = moment.checked_sub(1).and_then(|at| self.kernels.get_mut(at))
                && kernel.executable.workspace_size() > 0
            {
                kernel.scratch = arena.take(rounded(kernel.executable.workspace_size()));
                arena.release(kernel.scratch);
            }
            for block in used.into_iter().filter(|&block| last_use[block] == moment) {
                if let Address::Arena(offset) = self.blocks[block] {
                    arena.release(offset);
                    live = live.saturating_sub(rounded(blocks[block].bytes));
                }
            }
        }
        self.arena_bytes = arena.size;
        constants
    }

    /// A weight exists twice while it is packed, so the largest go first, before the others are read.
    fn hold(
        &mut self,
        constants: Vec<(Arc<Constant>, Option<Form>)>,
        device: &Device,
    ) -> Result<()> {
        let mut by_size = Vec::from_iter(constants.into_iter().enumerate());
        by_size.sort_by_key(|(_, (constant, _))| Reverse(constant.spec.span_bytes()));
        let mut weights = BTreeMap::new();
        for (at, (constant, form)) in by_size {
            let own = || constant.spec.layout().clone();
            let form = form.unwrap_or_else(|| Form {
                offset: 0,
                view: own(),
                storage: Storage::Dense(own()),
            });
            weights.insert(at, constant.held_as(device.stream(), form)?);
            self._constants.push(constant);
        }
        self.weights = weights.into_values().collect();
        Ok(())
    }

    /// The bytes that the device holds for it between runs.
    pub fn weight_bytes(&self) -> usize {
        let sizes = self.weights.iter().map(|one| (Arc::as_ptr(one), one.spec().span_bytes()));
        FxHashMap::from_iter(sizes).values().sum()
    }
}

/// What the steps see of a port.
pub(super) fn spec_of(slot: &Slot) -> Spec {
    Spec::strided(slot.dtype, slot.layout.clone())
}

impl Kernel {
    /// If it takes packed weights, points them at a block of their own.
    fn ask_for_packed_weights(&mut self, blocks: &mut Vec<Block>) {
        let Work::Problem(Problem::Nn(problem)) = &self.step.work else { return };
        let Primitive::Convolution(Convolution { packed: true, .. }) = problem.primitive() else {
            return;
        };
        let place = &mut self.step.inputs[1];
        let Home::Constant(constant, _) = &blocks[block(place)].home else {
            unreachable!("only constants are packed")
        };
        let (view, storage) =
            (problem.inputs()[1].layout.clone(), Storage::Packed(self.executable.clone()));
        let home = Home::Constant(constant.clone(), Some(Form { offset: place.1, view, storage }));
        *place = Place(Base::Input(blocks.len()), 0);
        blocks.push(Block { home, bytes: 0 });
    }
}

/// Plans each distinct problem once. A GPU's are compiled side by side.
fn plan(steps: Vec<Step>, device: &Device) -> Result<Vec<Kernel>> {
    let mut plans = FxHashMap::<&Problem, OnceLock<Arc<dyn Executable>>>::default();
    for step in &steps {
        if let Work::Problem(problem) = &step.work {
            plans.entry(problem).or_default();
        }
    }
    let plan = |problem| device.backend().plan(problem, &PlanOptions::default()).map(Arc::from);
    if !device.shared().is_host() {
        // The threads only save time: whatever fails on one is tried again, and reported, below.
        let (jobs, next) = (Vec::from_iter(&plans), AtomicUsize::new(0));
        let work = || {
            while let Some(&(problem, slot)) = jobs.get(next.fetch_add(1, Relaxed)) {
                let _ = plan(problem).map(|executable| slot.set(executable));
            }
        };
        let threads = Device::shared_cpu()?.parallelism().min(jobs.len());
        std::thread::scope(|scope| {
            for _ in 0..threads {
                let _ = std::thread::Builder::new()
                    .stack_size(COMPILER_STACK_BYTES)
                    .spawn_scoped(scope, work);
            }
        });
    }
    let executable = |step: &'_ Step| match &step.work {
        Work::Plugin(executable, _) => Ok(executable.clone()),
        Work::Problem(problem) => {
            let (&problem, slot) = plans.get_key_value(problem).expect("every problem was listed");
            let made = slot
                .get()
                .cloned()
                .map_or_else(|| plan(problem), Ok)
                .map_err(|error| step.blamed(error))?;
            Ok(slot.get_or_init(|| made).clone())
        }
    };
    let executables: Vec<_> = steps.iter().map(executable).collect::<Result<_>>()?;
    Ok(steps
        .into_iter()
        .zip(executables)
        .map(|(step, executable)| Kernel { step, executable, scratch: 0 })
        .collect())
}
