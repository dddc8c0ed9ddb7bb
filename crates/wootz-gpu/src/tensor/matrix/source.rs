//! Writes a tiling's kernel and its parameter.

use wootz_core::tensor::Mode;
use wootz_core::{BinaryOp, Expr};

use super::arrangement::{Arrangement, BATCH, COLUMNS, ROWS};
use super::core::Pipeline;
use super::loader::Route;
use super::tiling::Tiling;
use crate::kernel::{Grid, Operands, Writer};
use crate::plan::Recipe;
use crate::target::Target;
use crate::tensor::packs::Widths;
use crate::tensor::partials::Partials;

/// Where a launch's sums go.
pub(super) struct Destination<'a> {
    pub operands: &'a Operands,
    pub axes: [&'a [Mode]; 6],
    pub epilogue: &'a Expr,
    /// Elements from one split's sums to the next's.
    pub split_stride: usize,
}

/// `launch` sends the sums straight to the output or, if there are splits, to the workspace.
fn with_splits(
    arrangement: &Arrangement,
    splits: usize,
    target: &Target,
    launch: impl Fn(&Destination<'_>) -> Recipe,
) -> Recipe {
    let job = &arrangement.job;
    if splits == 1 {
        return launch(&Destination {
            operands: &job.operands,
            axes: arrangement.slices(),
            epilogue: &job.epilogue,
            split_stride: 0,
        });
    }
    let partials = Partials::new(&job.operands, job.kept(), splits);
    let axes = arrangement.slices().map(|axis| partials.redirect(axis));
    let axes = axes.each_ref().map(Vec::as_slice);
    launch(&Destination {
        operands: &partials.operands,
        axes,
        epilogue: &Expr::Accumulator,
        split_stride: partials.stride,
    })
    .then(partials.join(&job.operands, BinaryOp::Add, &job.epilogue, target))
}

pub(super) fn recipe(arrangement: &Arrangement, tiling: &Tiling, target: &Target) -> Recipe {
    with_splits(arrangement, tiling.splits, target, |destination| {
        let (writer, mut files) = define(arrangement, tiling, destination, target);
        files.push("matrix/epilogue.cuh");
        let [row_tiles, column_tiles] = tiling.tiles;
        let mut settings = vec![
            row_tiles,
            column_tiles,
            tiling.band(target),
            tiling.steps,
            tiling.split_steps,
            destination.split_stride,
            tiling.tile_count,
        ];
        let sliding = (0..2)
            .filter(|&factor| tiling.loaders[factor].slides)
            .find_map(|factor| arrangement.sliding(factor));
        settings.extend(sliding.into_iter().flat_map(|sliding| sliding.settings()));
        let grid = Grid { blocks: tiling.tile_count, axes: &destination.axes, settings: &settings };
        let launch = if arrangement.job.core.pipeline() == Pipeline::Ring {
            files.extend([
                "hopper/tensor_copy.cuh",
                "hopper/window_copy.cuh",
                "hopper/pipeline.cuh",
            ]);
            let grid = Grid { blocks: grid.blocks.min(target.multiprocessors), ..grid };
            let threads = tiling.threads + tiling.loader_threads;
            let mut launch =
                writer.finish("wootz_hopper", files, threads, tiling.space.shared_bytes, &grid);
            let map = |factor: usize| {
                tiling.loaders[factor].tensor_map(arrangement, factor, tiling.choice)
            };
            launch.parameters.put_behind([0, 1].map(map));
            launch
        } else {
            files.push("matrix/pipeline.cuh");
            writer.finish("wootz_matrix", files, tiling.threads, tiling.space.shared_bytes, &grid)
        };

        Recipe { launches: vec![launch], workspace: 0, name: name(arrangement, tiling) }
    })
}

/// The definitions, and the files up to the core's.
pub(super) fn define<'a>(
    arrangement: &Arrangement,
    tiling: &Tiling,
    destination: &Destination<'a>,
    target: &Target,
) -> (Writer<'a>, Vec<&'static str>) {
    let (job, choice, board) = (&arrangement.job, tiling.choice, tiling.space.board);
    let (store_run, store_rows) = board.store_pattern(arrangement, choice, tiling.threads);
    let Destination { operands, axes, epilogue, .. } = destination;
    let is_same =
        |&input: &usize| axes[BATCH].iter().chain(axes[ROWS]).all(|mode| mode.inputs[input] == 0);
    let same_in_every_row = epilogue.inputs().into_iter().filter(is_same).map(|at| 1 << at).sum();
    let mut writer = Writer::new(operands);
    writer.open(
        "Config",
        &[
            ("THREADS", tiling.threads),
            ("LOADERS", tiling.loader_threads),
            ("BLOCKS", tiling.space.resident),
            ("SHARED_BYTES", tiling.space.shared_bytes),
            ("TILE_M", choice.shape.rows),
            ("TILE_N", choice.shape.columns),
            ("TILE_K", choice.depth),
            ("SHARES_M", choice.shape.row_shares),
            ("SHARES_N", choice.shape.column_shares),
            ("SLICE_K", job.core.slice_depth_for(choice.shape, choice.depth)),
            ("COLUMN_BOX", choice.column_box),
            ("DEPTH_BOX", tiling.depth_box),
            ("STAGES", tiling.space.stages),
            ("TABLE_STEPS", tiling.table_steps),
            ("BOARD_BANDS", board.bands),
            ("BOARD_PITCH", board.pitch),
            ("SKEW_PERIOD", board.skew_period),
            ("SKEW", board.skew),
            ("STORE_RUN", store_run),
            ("STORE_ROWS", store_rows),
            ("SAME_IN_EVERY_ROW", same_in_every_row),
        ],
    );
    if job.core.pipeline() == Pipeline::Ring {
        let [even, loader, multiplier] = tiling.register_shares(target);
        writer.constants(&[
            ("REGISTERS", even),
            ("LOADER_REGISTERS", loader),
            ("MULTIPLIER_REGISTERS", multiplier),
        ]);
    }
    writer.output_access(Widths::of_output(operands, axes, COLUMNS).access(board.width));
    writer.close();
    writer.line(format_args!("using Boarded = {};", Writer::type_name(board.dtype)));
    let core_files = job.core.declare(&mut writer);
    let depth_major = tiling.loaders.map(|loader| loader.depth_major);
    job.core.write_instruction(choice.shape, depth_major, &mut writer);
    for (factor, (name, loader)) in
        ["RowFactor", "ColumnFactor"].into_iter().zip(tiling.loaders).enumerate()
    {
        // Neighbouring taps read the same lines, but a ring leaves next to no L1.
        let rereads = operands.bounds[factor].is_some() && job.core.pipeline() == Pipeline::Block;
        writer.open(
            name,
            &[
                ("ALONG_K", loader.along_depth.into()),
                ("WIDTH", loader.width),
                ("LANES", loader.lanes),
                ("K_MAJOR", loader.depth_major.into()),
                ("PITCH", loader.pitch),
                ("SPAN", loader.span),
                ("BOX_LINES", loader.box_lines),
                ("MAPS_STEPS", loader.maps_steps.into()),
                ("SLIDES", loader.slides.into()),
                ("ASYNC", (loader.route == Route::Copies).into()),
                ("KEEP", (loader.stays_in_l1 || rereads).into()),
                ("ALIGNED", arrangement.feeds[factor].is_aligned.into()),
                ("VERBATIM", job.is_verbatim(factor).into()),
            ],
        );
        writer.line(format_args!(
            "    using Source = {};",
            Writer::type_name(operands.inputs[factor].dtype)
        ));
        writer.operator(&job.factors[factor]);
        writer.close();
    }
    writer.expression("Epilogue", epilogue, board.width, |input| {
        Widths::of_input(operands, input, axes, COLUMNS).access(board.width)
    });
    (writer, [&["matrix/tile.cuh", "matrix/loader.cuh"], core_files].concat())
}

fn name(arrangement: &Arrangement, tiling: &Tiling) -> String {
    let (choice, shape) = (tiling.choice, tiling.choice.shape);
    let boxed = |side: usize, length: usize| {
        if side == 1 { length.to_string() } else { format!("({}x{side})", length / side) }
    };
    let order = if arrangement.axes[ROWS] == arrangement.job.rows {
        ""
    } else {
        " (in the factor's order)"
    };
    let [rows, columns] = tiling.loaders.map(|loader| loader.name());
    format!(
        "{} in tiles of {}{order}x{}x{}, shared {}x{}, {} stages, {rows} and {columns}, stores of {}",
        arrangement.job.core.name(),
        shape.rows,
        boxed(choice.column_box, shape.columns),
        boxed(tiling.depth_box, choice.depth),
        shape.row_shares,
        shape.column_shares,
        tiling.space.stages,
        tiling.space.board.width,
    )
}
