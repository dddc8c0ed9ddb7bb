//! The cost model of the matrix engine. The bare numbers in it are weights, fitted together to
//! sweeps on an H100 and an H200 (examples/sweep.rs), so one means little without the others.

use wootz_core::tensor::Mode;

use super::arrangement::{
    Arrangement, BATCH, COLUMNS, COLUMNS_OF_FACTOR, DEPTHS, DEPTHS_OF_ROWS, ROWS,
};
use super::choice::Choice;
use super::core::Pipeline;
use super::loader::{KEPT_BYTES, Route};
use super::tiling::{LEAST_SPLIT_STEPS, Tiling};
use crate::kernel::Slot;
use crate::target::Target;
use crate::tensor::cost::{Footprint, ISSUE_RATE, LAUNCH_CYCLES, overlapped};
use crate::tensor::partials;

/// What a shape must save to be worth a kernel of its own.
const UNCOMMON_SHAPE_CYCLES: f64 = 1500.0;

/// What the sums of a split depth cost, beyond their join: no step hides their stores.
const CYCLES_A_SPLIT_BYTE: f64 = 1e-3;

/// A longer loop starts to miss the instruction cache.
const CACHED_INSTRUCTIONS: f64 = 2200.0;

/// What one block asks of each unit, for one step or for the end of a tile.
#[derive(Debug, Default)]
struct Demand {
    /// Cycles of the units that multiply.
    math: f64,
    /// Warp instructions.
    instructions: f64,
    /// Those of them that load the factors.
    loading: f64,
    /// Cycles of the port to shared memory and L1.
    port: f64,
    /// To L2, each for up to one line.
    requests: f64,
    /// To or from L2, in whole sectors.
    bytes: f64,
}

fn sides<'a>(arrangement: &'a Arrangement, tiling: &Tiling) -> [(&'a [Mode], usize); 5] {
    let (axes, choice) = (arrangement.slices(), tiling.choice);
    [
        (axes[ROWS], choice.shape.rows),
        (axes[COLUMNS_OF_FACTOR], choice.column_box),
        (axes[COLUMNS], choice.shape.columns / choice.column_box),
        (axes[DEPTHS_OF_ROWS], tiling.depth_box),
        (axes[DEPTHS], choice.depth / tiling.depth_box),
    ]
}

fn step_demand(arrangement: &Arrangement, tiling: &Tiling, target: &Target) -> Demand {
    let (job, shape, depth) = (&arrangement.job, tiling.choice.shape, tiling.choice.depth as f64);
    let (warps, loader_warps) =
        (tiling.threads / target.warp_size, tiling.loader_threads / target.warp_size);
    let effort = job.core.effort(shape, warps);
    let mut demand = Demand {
        math: (shape.rows * shape.columns) as f64 * depth * job.core.cycles_per_product(),
        instructions: effort.instructions * depth + 16.0 * warps as f64,
        port: effort.shared_cycles * depth,
        ..Demand::default()
    };
    for (factor, (loader, feed)) in tiling.loaders.iter().zip(&arrangement.feeds).enumerate() {
        let size = job.operands.inputs[factor].dtype.size();
        let footprint =
            Footprint::new(&sides(arrangement, tiling), |mode| mode.inputs[factor], size);
        let widest = if loader.route == Route::TensorMap {
            loader.span
        } else {
            loader.lanes * loader.width * size
        };
        // A box over the depth comes back for the rest of a sector only many steps later.
        let is_wasteful = tiling.depth_box > 1 && size < 4;
        let requests =
            footprint.requests(widest, feed.granule) * if is_wasteful { 2.0 } else { 1.0 };
        demand.port += loader.panel_bytes as f64 / 128.0;
        if !loader.stays_in_l1 {
            demand.requests += requests;
            demand.bytes += footprint.sector_bytes();
        }
        let stores = match loader.route {
            Route::TensorMap => continue,
            Route::Copies => 0,
            Route::Registers => {
                if loader.lands_whole {
                    1
                } else {
                    loader.width
                }
            }
        };
        let per_pack = if stores == 0 { 3 } else { 7 + stores }
            + if feed.is_verbatim { 0 } else { 2 * loader.width }
            + if job.operands.bounds[factor].is_some() { 3 } else { 0 };
        demand.loading +=
            (loader_warps * (loader.packs_each() * per_pack + 3 * loader.depths_each)) as f64;
        demand.port += requests.max((loader_warps * loader.packs_each() * stores) as f64);
    }
    Demand { instructions: demand.instructions + demand.loading, ..demand }
}

fn end_demand(arrangement: &Arrangement, tiling: &Tiling, target: &Target) -> Demand {
    let (choice, board) = (tiling.choice, tiling.space.board);
    let area = (choice.shape.rows * choice.shape.columns) as f64;
    let written = Footprint::new(
        &sides(arrangement, tiling)[..3],
        |mode| mode.output,
        arrangement.job.operands.output.dtype.size(),
    );
    // Unless a tile holds whole runs of columns, a warp's store does not reach on into the next row.
    let (side, run) = (choice.shape.columns / choice.column_box, arrangement.output_run);
    let widest = if side.is_multiple_of(run) {
        usize::MAX
    } else {
        side.min(run) * arrangement.job.operands.output.dtype.size()
    };
    let requests = written.requests(widest, arrangement.output_granule);
    let reads = if choice.column_box == 1 { 1 } else { board.width };
    let per_sum = 2.5 + (8 + reads) as f64 / board.width as f64;
    let board_bytes = board.dtype.size()
        + if choice.column_box == 1 { board.dtype.size() } else { board.dtype.size().max(4) };
    Demand {
        math: 0.0,
        loading: 0.0,
        instructions: (area * per_sum + 250.0 * tiling.threads as f64) / target.warp_size as f64,
        port: area * board_bytes as f64 / 128.0 + requests,
        requests,
        bytes: written.sector_bytes(),
    }
}

/// What it costs to write the sums of so many splits, and to join them.
fn splitting(arrangement: &Arrangement, splits: usize, target: &Target) -> f64 {
    let (operands, outputs) = (&arrangement.job.operands, arrangement.outputs());
    let sums = if splits > 1 { outputs * splits } else { 0 };
    1.2 * partials::join_cycles(operands, outputs, splits, target)
        + CYCLES_A_SPLIT_BYTE * (sums * operands.arithmetic.dtype().size()) as f64
}

/// Visits each shape and box with a rough price, which is good enough to tell which of them deserve
/// the work of [`cycles`].
pub(super) fn each_guess(
    arrangement: &Arrangement,
    target: &Target,
    mut visit: impl FnMut(Choice, f64),
) {
    let (job, sizes) = (&arrangement.job, arrangement.sizes);
    let depth = (sizes[DEPTHS_OF_ROWS] * sizes[DEPTHS]) as f64;
    let per_line = |slot: &Slot| 128.0 / slot.dtype.size() as f64;
    let longest_reads = [0, 1].map(|factor| {
        (arrangement.feeds[factor].run as f64).min(per_line(&job.operands.inputs[factor]))
    });
    let (longest_write, row_run) =
        (per_line(&job.operands.output), arrangement.columns_before_next_row());
    let (per_product, contention) = (job.core.cycles_per_product(), job.core.port_contention());

    for unboxed in Choice::first_guesses(arrangement, target) {
        let shape = unboxed.shape;
        let (rows, columns) = (shape.rows as f64, shape.columns as f64);
        let read = |factor: usize, lines: f64, side: f64| {
            let feed = &arrangement.feeds[factor];
            let side = if feed.along_depth { unboxed.depth as f64 } else { side };
            if feed.bytes <= KEPT_BYTES {
                0.0
            } else {
                lines * depth / longest_reads[factor].min(side)
            }
        };
        let warps = job.core.threads(shape, target.warp_size) / target.warp_size;
        let port = job.core.effort(shape, warps).shared_cycles;
        let multiplying =
            overlapped([rows * columns * per_product, 0.65 * port]) + contention * port;
        let busy = depth * multiplying + rows * columns / 16.0 + 300.0;
        let rows_read = read(0, rows, rows);
        // Splitting the depth fills a device that has too few tiles.
        let most_splits = (depth as usize / unboxed.depth / LEAST_SPLIT_STEPS).max(1);
        let penalty = if unboxed.is_common { 0.0 } else { UNCOMMON_SHAPE_CYCLES };

        for choice in unboxed.boxes(arrangement) {
            let (boxed, side) = (choice.column_box, shape.columns / choice.column_box);
            let run = arrangement.output_run.min(side) as f64;
            let rows_continue = row_run.is_some_and(|whole| side.is_multiple_of(whole));
            let written =
                rows * columns / longest_write.min(if rows_continue { run * rows } else { run });
            let columns_read = read(1, columns, if boxed > 1 { boxed as f64 } else { columns });
            let tile = overlapped([busy, 2.0 * (rows_read + columns_read) + 2.7 * written]);
            let tiles = choice
                .tile_counts(arrangement)
                .into_iter()
                .fold(sizes[BATCH], usize::saturating_mul);
            let mut all = tile * tiles.div_ceil(target.multiprocessors) as f64;
            if tiles <= target.multiprocessors / 2 {
                let splits = (target.multiprocessors / tiles).min(most_splits);
                all = all.min(tile / splits as f64 + splitting(arrangement, splits, target));
            }
            visit(choice, all + penalty);
        }
    }
}

pub(super) fn cycles(arrangement: &Arrangement, tiling: &Tiling, target: &Target) -> f64 {
    let (job, space) = (&arrangement.job, tiling.space);
    let (step, end) =
        (step_demand(arrangement, tiling, target), end_demand(arrangement, tiling, target));
    let (warps, steps) = (tiling.threads / target.warp_size, tiling.split_steps as f64);

    // A tile's share of its multiprocessor, whose busiest scheduler of four sets the pace.
    let unevenness =
        (warps * space.resident).next_multiple_of(4) as f64 / (warps * space.resident) as f64;
    let issue = |demand: &Demand| unevenness * demand.instructions / ISSUE_RATE;
    let overflow = (step.instructions / warps as f64 / CACHED_INSTRUCTIONS - 1.0).max(0.0);
    let math = unevenness * step.math;
    let step_cycles = overlapped([math, 0.66 * issue(&step) * (1.0 + overflow), 0.65 * step.port])
        + job.core.port_contention() * step.port
        + job.core.step_overhead() * warps as f64;
    let end_cycles = overlapped([0.61 * issue(&end), 1.6 * end.port]);
    let l2_cycles = steps * 2.0 * step.requests + 2.7 * end.requests + 0.057 * end.bytes;
    let busy = overlapped([steps * step_cycles + end_cycles, l2_cycles]);

    // A tile's time from start to end, which other resident blocks can hide.
    let is_held = tiling.loaders.iter().any(|loader| loader.route == Route::Registers);
    let wait =
        if is_held { 980.0 + 0.62 * step.loading } else { 1800.0 / (space.stages - 1) as f64 };
    let passes = space.board.passes as f64;
    let latency = if job.core.pipeline() == Pipeline::Ring {
        steps * overlapped([step_cycles, wait, 2.0 * step.instructions])
            + 0.78 * end_cycles
            + 630.0 * passes
            + 220.0
    } else {
        let alone = (4.0 / warps as f64).max(1.0);
        let own_step = 1.1 * step_cycles * alone;
        3100.0
            + (steps - 1.0) * (own_step + 21.0).max(wait)
            + own_step
            + 2.1 * end_cycles * alone
            + 52.0 * passes
    };

    let each = tiling.tile_count.div_ceil(target.multiprocessors);
    let read = arrangement.feeds[0].bytes + arrangement.feeds[1].bytes;
    let written = (arrangement.outputs() * job.operands.output.dtype.size()) as f64;
    let memory =
        target.memory_cycles(0.87 * read + 0.77 * written) + 0.12 * each as f64 * end.requests;
    let together =
        overlapped([each as f64 * busy, each.div_ceil(space.resident) as f64 * latency, memory]);

    LAUNCH_CYCLES
        + together
        + splitting(arrangement, tiling.splits, target)
        + if tiling.choice.is_common { 0.0 } else { UNCOMMON_SHAPE_CYCLES }
}
