//! The method for any contraction: boxes packed from their strides, and multiplied tile by tile.

mod ahead;
mod balance;
mod boxes;
mod choice;
mod config;
mod depth;
mod factor;
mod hand;
#[cfg(test)]
pub(super) mod load;
mod schedule;
mod select;
mod sink;

use wootz_core::tensor::{Contraction, MAX_INPUTS, Mode, Origin, Types};
use wootz_core::{Arguments, Executable, Expr, Result, Stream};

pub(super) use self::choice::{Choice, choices};
use self::config::{COLUMNS, Config, Form, Slab};
use self::hand::Hand;
use super::blend::{Blend, Update, Writer, writers};
use super::expand::expanders;
use super::kernel::{Kernels, Layout, most_columns};
use super::pack::{Packer, Reform};
use super::space::{Bump, Walk, multiples};
use crate::backend::{Machine, Request};
use crate::hardware::LINE;
use crate::strip::{Bound, Program};
use crate::threads::{Job, Shared};

pub(super) struct Tiled {
    machine: Machine,
    origin: Origin,
    types: Types,
    batch: Vec<Mode>,
    config: Config,
    /// By side, as are the operators and reforms that follow packing.
    packers: [Packer; 2],
    operators: [Option<Program>; 2],
    reforms: [Option<Reform>; 2],
    kernels: Kernels,
    /// The offsets in a packed slot: of each step along K, by side, and of each column.
    packed_steps: [Vec<isize>; 2],
    packed_columns: Vec<isize>,
    blend: Option<Blend>,
    writers: (Writer, Writer),
    /// Used unless there is a blend.
    epilogue: Program,
    scratch: usize,
    choice: Choice,
    candidates: usize,
}

/// A plan with the arguments of one run.
struct Run<'a> {
    plan: &'a Tiled,
    inputs: [*const u8; MAX_INPUTS],
    output: *mut u8,
    workspace: *mut u8,
    update: Option<Update>,
    epilogue: Bound<'a>,
}

impl Tiled {
    /// The cost model's choice, for another method to fall back on.
    pub fn plain(request: &Request<'_>, work: &Contraction) -> Self {
        Self::new(request, work, choices(request, work)[0], 1)
    }

    pub fn new(
        request: &Request<'_>,
        work: &Contraction,
        choice: Choice,
        candidates: usize,
    ) -> Self {
        let config = select::configure(request, work, choice, None);
        let (isa, types) = (request.machine.isa, request.types);
        let own = types.arithmetic.dtype();
        let inputs = [config.sides[0].input, config.sides[1].input];
        let operator = |input: usize| {
            // Packing has converted the elements already.
            let factor = &work.factors[input];
            (*factor != Expr::Input(input)).then(|| {
                let on_packed =
                    |node| if node == Expr::Input(input) { Expr::Accumulator } else { node };
                Program::new(isa, &factor.rewrite(&on_packed), types, own)
            })
        };
        let arithmetic = config.form.arithmetic(types.arithmetic);
        let widest = config.sides[COLUMNS].width == most_columns(isa, arithmetic, config.vectors);
        let layout = match config.is_strided() {
            true => Layout::Strided,
            false if widest => Layout::Widest,
            false => Layout::Packed,
        };
        let (kernels, reforms) = match config.form {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Form::Squeezed => (Kernels::for_pairs(), [Some(super::pairs::squeeze as Reform); 2]),
            Form::Expanded => {
                (Kernels::new(isa, arithmetic, layout), expanders(isa, arithmetic).map(Some))
            }
            _ => (Kernels::new(isa, arithmetic, layout), [None; 2]),
        };
        // Kernels for factors in place need tables for a packed factor too.
        let table = |step: usize, count| {
            multiples(step * config.size, if config.is_strided() { count } else { 0 })
        };
        let mut plan = Self {
            machine: request.machine.clone(),
            origin: request.origin.clone(),
            types: types.clone(),
            batch: work.batch.clone(),
            packers: inputs.map(|input| Packer::new(isa, types.inputs[input], types.arithmetic)),
            operators: inputs.map(operator),
            reforms,
            kernels,
            blend: Blend::recognise(work, types),
            writers: writers(isa, types.arithmetic),
            epilogue: Program::new(isa, &work.epilogue, types, types.output),
            packed_steps: config
                .sides
                .each_ref()
                .map(|side| table(side.width, config.depth.block_len())),
            packed_columns: table(1, config.sides[COLUMNS].width),
            scratch: 0,
            config,
            choice,
            candidates,
        };
        plan.balance(request, work);
        plan
    }
}

impl Run<'_> {
    /// Whether tiles write whole lines.
    fn is_aligned(&self) -> bool {
        self.plan.config.aligned && self.output.addr().is_multiple_of(LINE)
    }

    /// Where an input's loops start in a batch.
    fn input(&self, input: usize, batch: usize) -> *const u8 {
        let offset = Walk::input(&self.plan.types, input).offset(&self.plan.batch, batch);
        self.inputs[input].wrapping_offset(offset)
    }

    /// Calls `body` for each task, on some thread.
    fn in_parallel(
        &self,
        tasks: usize,
        body: &(dyn Fn(&Self, &mut Hand<'_>, usize) + Sync),
    ) -> Result<()> {
        let plan = self.plan;
        // SAFETY: only the operands' pointers keep a run from being `Sync`.
        let shared = unsafe { Shared::new(self) };
        let job = Job { tasks, threads: plan.config.threads, scratch: plan.scratch };
        plan.machine.team.run(job, &|worker| {
            let mut hand = Hand::new(plan, &mut Bump::new(worker.scratch));
            while let Some(task) = worker.claim() {
                body(shared.get(), &mut hand, task);
            }
        })
    }

    /// Each thread packs all that it needs, so none waits for another.
    ///
    /// # Safety
    /// As for [`Executable::run`], here and below.
    unsafe fn apart(&self) -> Result<()> {
        let config = &self.plan.config;
        self.in_parallel(config.tasks_apart(), &|run, hand, index| {
            for task in config.task_apart(index) {
                // SAFETY: no other task has these boxes of this batch and split.
                unsafe { hand.compute(run, &task) };
            }
        })
    }

    /// The threads pack a slab of the resident side together, and then share it.
    unsafe fn together(&self, slab: Slab, batch: usize) -> Result<()> {
        let config = &self.plan.config;
        for whole in config.slabs(slab, batch) {
            self.in_parallel(whole.resident.len() * whole.depth.len(), &|run, hand, index| {
                let block = whole.resident.start + index % whole.resident.len();
                let depth = whole.depth.start + index / whole.resident.len();
                // SAFETY: each box has its own place in the workspace.
                unsafe { hand.pack_for_all(run, &whole, block, depth) };
            })?;
            self.in_parallel(config.tasks_together(whole.resident.len()), &|run, hand, index| {
                // SAFETY: the slab is packed, and no other task has these pairs of boxes.
                unsafe { hand.compute(run, &config.task_together(&whole, index)) };
            })?;
        }
        Ok(())
    }

    /// Adds up the splits, if the sums are needed, and writes the output.
    unsafe fn finish(&self, splits: usize) -> Result<()> {
        let config = &self.plan.config;
        let strips = config.sides[COLUMNS].slots();
        self.in_parallel(config.batches * config.pairs() * strips, &|run, hand, index| {
            let (strip, index) = (index % strips, index / strips);
            // SAFETY: the splits are done, and no other task has this strip.
            unsafe {
                hand.finish(run, splits, index / config.pairs(), index % config.pairs(), strip)
            };
        })
    }
}

impl Executable for Tiled {
    fn workspace_size(&self) -> usize {
        self.config.workspace_bytes()
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (inputs, output) = self.origin.locate(arguments);
        let run = Run {
            plan: self,
            inputs,
            output,
            workspace: arguments.workspace,
            update: self.blend.map(|blend| blend.bind(&inputs, arguments.scalars)),
            epilogue: self.epilogue.bind(arguments.scalars),
        };
        let config = &self.config;
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if !run.epilogue.reads_accumulator() {
                return run.finish(0);
            }
            match config.slab {
                Some(slab) => (0..config.batches).try_for_each(|batch| run.together(slab, batch)),
                None if config.splits == 1 => run.apart(),
                None => {
                    run.apart()?;
                    run.finish(config.splits)
                }
            }
        }
    }

    fn explain(&self) -> String {
        let headline = super::headline(&self.machine, &self.types, self.config.threads);
        format!("{headline}\n{}", self.config)
    }

    fn configuration_name(&self) -> String {
        self.choice.to_string()
    }

    fn candidate_count(&self) -> usize {
        self.candidates
    }
}
