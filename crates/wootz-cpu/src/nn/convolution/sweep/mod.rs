//! The forward direction and the data gradient: weights sweep over a source.
//!
//! A step is a region of positions and a panel of channels. A sum's order depends only on the blocks
//! of source channels, so the regions may be cut to suit the threads.

mod choice;
mod task;

use std::ops::Range;

use wootz_core::nn::{Convolution, NnProblem};
use wootz_core::{Arguments, DType, Executable, Result, Stream, invalid};

use self::choice::{Cut, Kernels};
use self::task::Hand;
use super::bytes::Zeros;
use super::epilogue::Epilogue;
use super::geometry::{Geometry, Regions, piece, volume};
use super::kernel::Form;
use super::lay_out;
use super::panels::Panels;
use super::patch::Patch;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::threads::{Job, Shared};

/// So many vector multiply-adds take as long as a store to a line in memory.
const PRODUCTS_A_STORE: usize = 32;

/// When the weights are packed.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    /// By the caller.
    Done,
    /// Into the workspace, at the start of a run.
    First,
    /// A block at a time, by each task that uses it.
    AsNeeded,
}

pub(super) struct Sweep {
    machine: Machine,
    geometry: Geometry,
    kernels: Kernels,
    panels: Panels,
    packing: Packing,
    patch: Patch,
    epilogue: Epilogue,
    zeros: Option<[Zeros; 2]>,
    regions: Regions,
    /// One for each group, region and panel.
    steps: usize,
    /// Whether the source is too large to be in the second-level cache.
    source_is_far: bool,
    /// Whether the output is in no cache, and its sums are too short to hide that.
    waits_for_stores: bool,
    /// In a thread's scratch: the patch, the sums, a block of weights, the epilogue's strips, and
    /// the tables of runs and of columns.
    rooms: [usize; 8],
    job: Job,
}

impl Sweep {
    pub fn new(
        machine: &Machine,
        problem: &NnProblem,
        options: &Convolution,
        geometry: Geometry,
    ) -> Self {
        let (isa, caches, zeros) = (machine.isa, machine.caches, Zeros::of(problem));
        let [source, weights] = [&problem.inputs()[0], &problem.inputs()[1]];
        let kernels = Kernels::new(isa, problem, &geometry);
        let (tiles, taps) = (&kernels.tiles, geometry.taps());
        let (in_quads, width) = (tiles.dtype == DType::I32, tiles.width.min(geometry.lanes));
        let panels = Panels::new(machine, &geometry, geometry.weights(weights), tiles);

        let Cut { regions, steps, tasks, threads } =
            Cut::new(machine, problem, &geometry, &kernels);
        let channels = if geometry.lanewise { width } else { geometry.depth };
        let view = geometry.activations(source);
        let patch = Patch::new(
            isa,
            &geometry,
            view,
            regions.shape,
            kernels.source,
            channels,
            kernels.needs,
        );
        let sums = if zeros.is_some() { DType::I32 } else { tiles.dtype };
        let epilogue = Epilogue::new(isa, problem, &options.epilogue, sums, |operand| {
            geometry.activations(operand)
        });
        let packing = match options.packed {
            true => Packing::Done,
            false if !in_quads && tiles.form != Form::Dots && regions.len() <= 2 => {
                Packing::AsNeeded
            }
            false => Packing::First,
        };
        let positions = volume(regions.shape);
        let [run_table, column_table] =
            [taps, positions].map(|count| count.saturating_mul(size_of::<isize>()));
        let (rooms, scratch) = lay_out([
            patch.bytes(),
            positions * width * tiles.dtype.size(),
            if packing == Packing::AsNeeded || geometry.lanewise {
                panels.block_bytes(width, panels.block)
            } else {
                0
            },
            epilogue.scratch_size(),
            run_table,
            run_table,
            column_table,
            column_table,
        ]);
        let [source_bytes, output_bytes] = [source, &problem.outputs()[0]]
            .map(|one| one.layout.len().saturating_mul(one.dtype.size()));
        let vectors_a_line = LINE / (tiles.register * tiles.dtype.size());
        Self {
            machine: machine.clone(),
            source_is_far: source_bytes > caches.l2 / 2,
            waits_for_stores: panels.depth.saturating_mul(taps) < PRODUCTS_A_STORE / vectors_a_line
                && machine.streams(output_bytes as f64, source_bytes as f64),
            job: Job { tasks, threads, scratch },
            geometry,
            kernels,
            panels,
            packing,
            patch,
            epilogue,
            zeros,
            regions,
            steps,
            rooms,
        }
    }

    /// A network's weights come from memory at each run, however small one layer's are.
    fn prefetches_weights(&self) -> bool {
        match self.packing {
            Packing::Done => self.panels.bytes() > self.machine.caches.l2 / 8,
            Packing::First => self.panels.bytes() > self.machine.caches.l2 / 2,
            Packing::AsNeeded => false,
        }
    }

    /// A step's group and region as one number, its group, and its channels.
    fn locate(&self, step: usize) -> (usize, usize, Range<usize>) {
        let (lanes, width) = (self.geometry.lanes, self.kernels.tiles.width);
        let (place, panel) = (step / lanes.div_ceil(width), step % lanes.div_ceil(width));
        (place, place / self.regions.len(), piece(panel, width, lanes))
    }
}

impl Executable for Sweep {
    fn workspace_size(&self) -> usize {
        if self.packing == Packing::First { self.panels.bytes() } else { 0 }
    }

    fn packed_size(&self) -> usize {
        if self.packing == Packing::Done { self.panels.bytes() } else { 0 }
    }

    unsafe fn pack(&self, _stream: &Stream, weights: *const u8, packed: *mut u8) -> Result<()> {
        if self.packing != Packing::Done {
            return Err(invalid!("this plan takes no packed weights"));
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.panels.pack(&self.machine, weights, packed) }
    }

    fn packing_name(&self) -> Option<String> {
        (self.packing == Packing::Done).then(|| self.panels.name())
    }

    unsafe fn unpack(&self, _stream: &Stream, packed: *const u8, weights: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.panels.unpack(&self.machine, packed, weights) };
        Ok(())
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let bound = self.epilogue.bind(arguments.scalars);
        let mut weights = arguments.inputs[1];
        // SAFETY: the caller vouches for the arguments, and tasks write different outputs.
        unsafe {
            if self.packing == Packing::First && bound.reads_accumulator() {
                self.panels.pack(&self.machine, weights, arguments.workspace)?;
                weights = arguments.workspace;
            }
            let shared = Shared::new((arguments, weights));
            self.machine.team.run(self.job, &|worker| {
                let &(arguments, weights) = shared.get();
                let mut hand = Hand::new(self, arguments, &bound, weights, worker.scratch);
                while let Some(task) = worker.claim() {
                    let steps = self.job.steps_of(task, self.steps);
                    for step in steps.clone() {
                        let mut next = step + 1;
                        if next == steps.end && self.prefetches_weights() {
                            let task = worker.reserve(self.job.threads);
                            next =
                                task.map_or(next, |task| self.job.steps_of(task, self.steps).start);
                        }
                        hand.work(step, next);
                    }
                }
            })
        }
    }

    fn explain(&self) -> String {
        let source =
            if self.patch.is_copied() { "copied a patch at a time" } else { "read in place" };
        format!(
            "{}\nregions of {:?} positions, source {source}; {}",
            super::headline(&self.machine, &self.geometry, &self.kernels.tiles),
            self.regions.shape,
            self.job
        )
    }
}
