//! The launch that measures a core's ceiling (peak.cuh).

use std::rc::Rc;

use wootz_core::tensor::{Contraction, Mode};
use wootz_core::{Arithmetic, DType, Expr, Precision};

use super::arrangement::Arrangement;
use super::choice::Choice;
use super::core::Pipeline;
use super::job::Job;
use super::source::{Destination, define};
use super::tiling::Tiling;
use crate::kernel::{Base, Grid, Operands, Slot};
use crate::plan::Recipe;
use crate::target::Target;

/// About 5 ms.
const CYCLES: f64 = 8e6;
/// Of a square product that every tile divides.
const SIDE: usize = 3072;

/// The launch, and its real operations. It writes one number for each thread to the output.
pub(crate) fn recipe(
    dtype: DType,
    arithmetic: Arithmetic,
    precision: Precision,
    target: &Target,
) -> (Recipe, f64) {
    let mode = |output, rows, columns| {
        let mut mode = Mode { extent: SIDE, output, ..Mode::UNIT };
        mode.inputs[..2].copy_from_slice(&[rows, columns]);
        vec![mode]
    };
    let pitch = SIDE as isize;
    let factors = [Expr::Input(0), Expr::Input(1)];
    let work = Contraction {
        batch: Vec::new(),
        m: mode(pitch, 1, 0),
        n: mode(1, 0, 1),
        k: mode(0, pitch, pitch),
        factors,
        epilogue: Expr::Accumulator,
    };
    let slot = Slot { dtype, alignment: 16, base: Base::Output, offset: 0 };
    let job = Job::new(
        work,
        Operands {
            inputs: vec![slot; 2],
            output: slot,
            bounds: [None, None],
            arithmetic,
            precision,
            scratch: 0..0,
        },
        target,
    );
    let job = Rc::new(job.for_warpgroups(target).unwrap_or(job));
    let arrangement =
        Arrangement::all(job.clone()).next().expect("there is always a plain arrangement");
    let tilings = Choice::first_guesses(&arrangement, target)
        .filter_map(|choice| Tiling::new(&arrangement, choice, target));
    let area = |tiling: &Tiling| tiling.choice.shape.rows * tiling.choice.shape.columns;
    let tiling = tilings
        .max_by_key(|tiling| (area(tiling).min(128 * 256), tiling.choice.shape.columns))
        .expect("the smallest tile fits every device");

    let products = (area(&tiling) * tiling.choice.depth * tiling.space.resident) as f64;
    let steps = (CYCLES * job.core.rate / products).ceil();
    let destination = Destination {
        operands: &job.operands,
        axes: arrangement.slices(),
        epilogue: &job.epilogue,
        split_stride: 0,
    };
    let (writer, mut files) = define(&arrangement, &tiling, &destination, target);
    files.extend((job.core.pipeline() == Pipeline::Ring).then_some("hopper/peak.cuh"));
    files.push("matrix/peak.cuh");
    let grid = Grid {
        blocks: tiling.space.resident * target.multiprocessors,
        axes: &[],
        settings: &[0, 0, 0, steps as usize],
    };
    let launch =
        writer.finish("wootz_peak", files, tiling.threads, tiling.space.shared_bytes, &grid);
    let per_product = if arithmetic.dtype().is_complex() { 8.0 } else { 2.0 };
    (
        Recipe { launches: vec![launch], ..Recipe::default() },
        per_product * products * steps * target.multiprocessors as f64,
    )
}
