//! The forward direction and the data gradient: weights sweep over a source.
//!
//! A task is a region of positions and a few panels of channels. A sum's order depends only on the
//! blocks of source channels, so the tasks may be cut to suit the threads.

mod task;

use wootz_core::nn::{Convolution, NnProblem};
use wootz_core::{Arguments, Arithmetic, DType, Executable, Result, Stream, invalid};

use self::task::Hand;
use super::bytes::{self, QUAD, Zeros};
use super::epilogue::Epilogue;
use super::geometry::{Geometry, Regions, volume};
use super::panels::Panels;
use super::patch::Patch;
use super::tiles::Tiles;
use super::{lay_out, tune};
use crate::backend::Machine;
use crate::threads::{Job, Shared};

/// The most channels of a lanewise task.
const LANEWISE_CHUNK: usize = 128;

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
    tiles: Tiles,
    panels: Panels,
    packing: Packing,
    patch: Patch,
    epilogue: Epilogue,
    zeros: Option<[Zeros; 2]>,
    regions: Regions,
    /// The lanes of a task.
    chunk: usize,
    /// How much of [`Panels::depth`] is summed at once.
    block: usize,
    /// Whether the source and the output are too large to be in the second-level cache.
    are_far: [bool; 2],
    /// In a thread's scratch: the patch, the sums, a block of weights, the epilogue's strips, and
    /// the tables of steps and of columns.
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
        let tiles = match zeros {
            None => Tiles::for_reals(isa, problem.arithmetic(), &geometry),
            Some(_) if geometry.lanewise => Tiles::for_reals(isa, Arithmetic::F32, &geometry),
            Some(_) => bytes::tiles(isa),
        };
        let (in_quads, size, width, taps) =
            (tiles.dtype == DType::I32, tiles.dtype.size(), tiles.width(), geometry.taps());
        let panels = Panels::new(machine, &geometry, geometry.weights(weights), &tiles);
        let steps = caches.l1 / tune("KD", 3) * tune("KN", 2) / (width * size)
            * geometry.phases().min(taps);
        let blocks =
            if in_quads { 1 } else { panels.depth.div_ceil(steps.div_ceil(taps).max(1)).max(1) };
        let block = panels.depth.div_ceil(blocks).max(1);

        let nanoseconds = tiles.nanoseconds(&geometry) + problem.bytes() as f64 / 40.0;
        let threads = machine.team.threads_for(nanoseconds);
        let wanted = machine.team.tasks_for(nanoseconds).min(tune("TASKS", 4) * threads);
        let one_image = zeros.is_some_and(|[source, _]| source.varies_along(0));
        let mut most = caches.l2 / tune("POS", 8) / (width * size);
        let mut chunk = geometry
            .lanes
            .min(if geometry.lanewise { LANEWISE_CHUNK } else { usize::MAX })
            .next_multiple_of(width);
        let (regions, tasks) = loop {
            let pitch = size * if geometry.lanewise { chunk } else { panels.depth };
            let regions = Regions::new(geometry.positions(), |shape| {
                let patch = Patch::positions(&geometry.axes, shape).saturating_mul(pitch);
                volume(shape) <= most
                    && patch <= caches.l2 / tune("PATCH", 3)
                    && !(one_image && shape[0] > 1)
            });
            let (positions, chunks) = (volume(regions.shape), geometry.lanes.div_ceil(chunk));
            let tasks = geometry.groups * regions.len() * chunks;
            let can_cut = [positions > 32, chunk > width];
            if tasks >= wanted && (tasks.is_multiple_of(threads) || tasks >= 4 * wanted)
                || can_cut == [false; 2]
            {
                break (regions, tasks);
            }
            // More regions read the weights again, and more chunks the source.
            if can_cut[0] && (!can_cut[1] || !geometry.lanewise && positions > chunk * taps) {
                most = positions.div_ceil(2);
            } else {
                chunk = (chunk / width).div_ceil(2) * width;
            }
        };

        let channels = if geometry.lanewise { chunk.min(geometry.lanes) } else { geometry.depth };
        let (held, must_copy) = match in_quads {
            // A quad is read as an aligned word.
            true => {
                let is_aligned = |axis| axis == 2 || source.stride(axis) % QUAD as isize == 0;
                let is_in_words =
                    channels.is_multiple_of(QUAD) && (0..source.shape().len()).all(is_aligned);
                (source.dtype, source.dtype == DType::I8 || !is_in_words)
            }
            false => (tiles.dtype, false),
        };
        let patch = Patch::new(
            isa,
            &geometry,
            geometry.activations(source),
            regions.shape,
            held,
            channels,
            must_copy,
        );
        let sums = if zeros.is_some() { DType::I32 } else { tiles.dtype };
        let epilogue = Epilogue::new(isa, problem, &options.epilogue, sums, |operand| {
            geometry.activations(operand)
        });
        let packing = match options.packed {
            true => Packing::Done,
            false if !in_quads && regions.len() <= tune("ASN", 2) => Packing::AsNeeded,
            false => Packing::First,
        };
        let (positions, steps) = (volume(regions.shape), block * taps);
        let own_weights = if in_quads { 0 } else { steps * width * size };
        let [step_table, column_table] = [steps, positions].map(|count| count * size_of::<isize>());
        let (rooms, scratch) = lay_out([
            patch.bytes(),
            positions * width * size,
            own_weights,
            epilogue.scratch_size(),
            step_table,
            step_table,
            column_table,
            column_table,
        ]);
        let are_far = [source, &problem.outputs()[0]].map(|operand| {
            operand.layout.len().saturating_mul(operand.dtype.size()) > caches.l2 / 2
        });
        let job = Job { tasks, threads, scratch };
        Self {
            machine: machine.clone(),
            geometry,
            tiles,
            panels,
            packing,
            patch,
            epilogue,
            zeros,
            regions,
            chunk,
            block,
            are_far,
            rooms,
            job,
        }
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
                    hand.work(task);
                }
            })
        }
    }

    fn explain(&self) -> String {
        let source =
            if self.patch.is_copied() { "copied a patch at a time" } else { "read in place" };
        format!(
            "{}\nregions of {:?} positions by {} channels, source {source}; {}",
            super::headline(&self.machine, &self.geometry, &self.tiles),
            self.regions.shape,
            self.chunk,
            self.job
        )
    }
}
