//! A choice of tile and pipeline, with all that follows from it.

use super::arrangement::{Arrangement, BATCH};
use super::board::Board;
use super::choice::{Choice, depth_box, steps};
use super::core::{GROUP_THREADS, Pipeline, Shape};
use super::loader::{Loader, Route};
use crate::target::Target;
use crate::tensor::partials;

/// A split has at least this many steps, so that filling its pipeline is worth it.
pub(super) const LEAST_SPLIT_STEPS: usize = 8;
const MAX_RING_STAGES: usize = 8;
/// Two barriers.
const RING_BYTES_A_STAGE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub choice: Choice,
    /// Those that multiply. On Hopper the loaders come on top.
    pub threads: usize,
    pub loader_threads: usize,
    pub depth_box: usize,
    pub table_steps: usize,
    pub loaders: [Loader; 2],
    pub space: Space,
    pub tiles: [usize; 2],
    pub steps: usize,
    pub split_steps: usize,
    pub splits: usize,
    /// Over every batch and split.
    pub tile_count: usize,
}

/// How a multiprocessor's memory is spent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Space {
    pub stages: usize,
    pub board: Board,
    pub shared_bytes: usize,
    /// Blocks on one multiprocessor at once.
    pub resident: usize,
}

/// What a block needs, whatever its stages and board.
struct Needs {
    stage_bytes: usize,
    line_table_bytes: usize,
    depth_table_bytes: usize,
    multiplier_registers: usize,
    loader_registers: usize,
}

impl Tiling {
    /// `None` if it does not fit the device, or its sums would be too long for their type.
    pub fn new(arrangement: &Arrangement, choice: Choice, target: &Target) -> Option<Self> {
        let (job, shape) = (&arrangement.job, choice.shape);
        let threads = job.core.threads(shape, target.warp_size);
        let loader_threads = job.core.loader_threads(threads);
        let (depth_box, steps) =
            (depth_box(arrangement, choice.depth)?, steps(arrangement, choice.depth)?);
        let loaders = [0, 1].map(|factor| {
            Loader::new(arrangement, factor, choice, depth_box, loader_threads, target)
        });
        let table_steps = (loader_threads / choice.depth).max(4);

        let index_bytes = if arrangement.is_wide { 8 } else { 4 };
        let held = |factor: usize| {
            let indices = 1 + usize::from(job.operands.bounds[factor].is_some());
            let source_bytes = job.operands.inputs[factor].dtype.size();
            loaders[factor].registers(source_bytes, indices * index_bytes)
        };
        // Past about eight packs a step, the compiler keeps an address for each.
        let packs_each: usize = loaders
            .iter()
            .filter(|loader| loader.route != Route::TensorMap)
            .map(Loader::packs_each)
            .sum();
        let sums = shape.rows * shape.columns * job.core.sum.size() / 4 / threads;
        let needs = Needs {
            stage_bytes: loaders[0].panel_bytes + loaders[1].panel_bytes,
            line_table_bytes: (shape.rows + shape.columns)
                * (job.operands.inputs.len() + 1)
                * index_bytes,
            depth_table_bytes: 2
                * (2 + job.operands.bounds.iter().flatten().count())
                * table_steps
                * choice.depth
                * index_bytes,
            multiplier_registers: if choice.column_box > 1 { 38 } else { 27 }
                + sums
                + (job.core.fragment_registers(shape) * 3 / 2).max(24),
            loader_registers: held(0) + held(1) + packs_each.saturating_sub(8),
        };
        let space = |is_split| match job.core.pipeline() {
            Pipeline::Ring => {
                Space::for_ring(arrangement, choice, &loaders, &needs, is_split, target)
            }
            Pipeline::Block => {
                // A factor in registers is only ever one step ahead, and a box over the depth
                // gains more from a large L1 than from a third stage.
                let is_deep =
                    depth_box == 1 && loaders.iter().any(|loader| loader.route == Route::Copies);
                let stages = if is_deep { choice.stages.min(steps + 1) } else { 2 };
                Space::for_block(
                    arrangement,
                    Choice { stages, ..choice },
                    threads,
                    &needs,
                    is_split,
                    target,
                )
            }
        };
        let unsplit_space = space(false)?;

        let tiles = choice.tile_counts(arrangement);
        let unsplit = tiles[0].checked_mul(tiles[1])?.checked_mul(arrangement.sizes[BATCH])?;
        let to_fill = if choice.may_split {
            unsplit_space.resident * target.multiprocessors / unsplit
        } else {
            1
        };
        let needed = steps.div_ceil(job.core.longest_sum() / choice.depth);
        let most = partials::most_splits(&job.operands, arrangement.outputs());
        let split_steps =
            steps.div_ceil(to_fill.min(most).min(steps / LEAST_SPLIT_STEPS).max(needed));
        let splits = steps.div_ceil(split_steps);
        let tile_count = unsplit
            .checked_mul(splits)
            .filter(|&count| count <= target.max_blocks(threads) && splits <= most)?;
        let space = if splits == 1 { unsplit_space } else { space(true)? };
        Some(Self {
            choice,
            threads,
            loader_threads,
            depth_box,
            table_steps,
            loaders,
            space,
            tiles,
            steps,
            split_steps,
            splits,
            tile_count,
        })
    }

    /// Equal for the pipelines of one shape that would launch the same kernel in the same way.
    pub fn outline(&self) -> impl PartialEq + use<> {
        let loaders = self.loaders.each_ref().map(|loader| (loader.route, loader.width));
        (self.choice.depth, self.space.stages, loaders, self.splits)
    }

    /// The same tile with each other pipeline that differs in one way, and may behave otherwise.
    pub fn variations(&self, arrangement: &Arrangement) -> impl Iterator<Item = Choice> {
        let (choice, core) = (self.choice, arrangement.job.core);
        let depths = core.step_depths().iter().map(move |&depth| Choice { depth, ..choice });
        let stages = [2, 4].map(|stages| Choice { stages, ..choice });
        let can_copy = |loader: &Loader| loader.route != Route::Copies;
        let copies =
            self.loaders.iter().any(can_copy).then_some(Choice { prefers_copies: true, ..choice });
        let unsplit = (self.splits > 1).then_some(Choice { may_split: false, ..choice });
        depths.chain(stages).chain(copies).chain(unsplit).filter(move |other| *other != choice)
    }

    /// How many row tiles go together, so that the blocks that run at once cover about a square.
    pub fn band(&self, target: &Target) -> usize {
        let Shape { rows, columns, .. } = self.choice.shape;
        let side = (self.space.resident * target.multiprocessors * columns / rows).isqrt().max(1);
        self.tiles[0].div_ceil(self.tiles[0].div_ceil(side))
    }

    /// On Hopper, the registers of each thread at the start, and then of a loader and a multiplier.
    pub fn register_shares(&self, target: &Target) -> [usize; 3] {
        let even =
            target.registers_per_multiprocessor / (self.threads + self.loader_threads) / 8 * 8;
        let groups = self.threads / GROUP_THREADS;
        let holds = self.loaders.iter().any(|loader| loader.route == Route::Registers);
        let gained = if holds { 0 } else { (even - 80) / groups / 8 * 8 };
        [even, even - groups * gained, even + gained]
    }
}

impl Space {
    /// The board takes the stages' place once they are spent.
    fn for_block(
        arrangement: &Arrangement,
        choice: Choice,
        threads: usize,
        needs: &Needs,
        is_split: bool,
        target: &Target,
    ) -> Option<Self> {
        let registers = needs.multiplier_registers + needs.loader_registers;
        let stage_bytes = choice.stages * needs.stage_bytes;
        let table_bytes = (needs.line_table_bytes + needs.depth_table_bytes).next_multiple_of(16);
        let resident_with = |bytes: usize| {
            target.resident_blocks(threads, registers, bytes.max(stage_bytes) + table_bytes)
        };
        let share = (target.shared_per_multiprocessor / resident_with(0).max(1))
            .saturating_sub(table_bytes + 1024);
        // What shared memory leaves of its pool is the L1 cache, so the board takes no more than half.
        let board = Board::new(arrangement, choice, is_split, stage_bytes.max(share / 2));
        let (shared_bytes, resident) =
            (stage_bytes.max(board.bytes) + table_bytes, resident_with(board.bytes));
        (resident > 0 && registers <= arrangement.job.core.most_registers(target)).then_some(Self {
            stages: choice.stages,
            board,
            shared_bytes,
            resident,
        })
    }

    /// The ring is refilled while the board is written, so each has its own room. The board gets
    /// what the wanted stages leave, and the ring then takes the rest.
    fn for_ring(
        arrangement: &Arrangement,
        choice: Choice,
        loaders: &[Loader; 2],
        needs: &Needs,
        is_split: bool,
        target: &Target,
    ) -> Option<Self> {
        let gathers = loaders.iter().any(|loader| loader.route != Route::TensorMap);
        let table_bytes = needs.line_table_bytes
            + if gathers { needs.line_table_bytes + needs.depth_table_bytes } else { 0 };
        let room = target.shared_per_block.checked_sub(table_bytes + 16)?;
        let stage_bytes = needs.stage_bytes + RING_BYTES_A_STAGE;
        let wanted = choice.stages.max(3) * arrangement.job.core.step_depths()[0] / choice.depth;
        let board =
            Board::new(arrangement, choice, is_split, room.saturating_sub(wanted * stage_bytes));
        let stages = (room.checked_sub(board.bytes)? / stage_bytes).min(MAX_RING_STAGES);
        let shared_bytes = stages * stage_bytes + board.bytes + table_bytes + 16;
        (stages >= 2 && needs.loader_registers <= 150).then_some(Self {
            stages,
            board,
            shared_bytes,
            resident: 1,
        })
    }
}
