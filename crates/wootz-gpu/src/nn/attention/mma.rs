//! The kernels for NVIDIA's warp-wide tensor cores (nn/attention/mma.cuh).

use super::job::{Job, Pass};
use super::shape::{Shape, padded_widths};
use super::splits::Splits;
use crate::nn::Recipe;
use crate::steps::call::Call;
use crate::target::Target;

/// A group's registers hold this many features of its results.
const MOST_FEATURES: usize = 256;

/// The lines of one warp.
const THIN: usize = 16;
const THIN_REGISTERS: usize = 255;

/// The largest that fits, if one does.
pub(super) fn shape(job: &Job<'_>, pass: Pass, target: &Target) -> Option<Shape> {
    let [width, value_width] = padded_widths(job);
    let shapes: &[_] = match width.max(value_width) {
        ..=128 => &[(128, 64), (64, 64)],
        129..=MOST_FEATURES => &[(128, 32), (64, 32)],
        _ => &[],
    };
    Shape::fitting(shapes, 2, job, pass, target).first().copied()
}

/// A tile of one warp, for a few queries.
pub(super) fn thin_shape(job: &Job<'_>, target: &Target) -> Option<Shape> {
    let suits = job.queries <= THIN
        && job.width <= MOST_FEATURES
        && (1..=MOST_FEATURES).contains(&job.value_width);
    Shape::fitting(&[(THIN, 32)], 2, job, Pass::Forward, target).pop().filter(|_| suits)
}

fn call(job: &Job<'_>, pass: Pass, shape: Shape) -> Call {
    let (entry, file) = match pass {
        Pass::Forward => ("wootz_attention_mma", "nn/attention/mma_forward.cuh"),
        _ => ("wootz_attention_gradient_mma", "nn/attention/mma_gradient.cuh"),
    };
    let roles = [pass.inputs(), pass.outputs()].concat();
    shape.describe(job, pass, Call::new(entry, file, shape.threads()), &roles)
}

pub(super) fn add_thin_steps(recipe: &mut Recipe<'_>, job: &Job<'_>, shape: Shape) {
    let resident =
        recipe.target.resident_blocks(shape.threads(), THIN_REGISTERS, shape.shared_bytes);
    let tiles = shape.all_tiles(job, Pass::Forward);
    let splits = Splits::new(recipe, job, tiles, resident, shape.step);
    recipe.note(format!("mma.sync {shape}, keys in {} splits", splits.count));
    splits.launch(recipe, job, call(job, Pass::Forward, shape).switch("SPLITS", splits.count > 1));
}

pub(super) fn add_steps(recipe: &mut Recipe<'_>, job: &Job<'_>, pass: Pass, shape: Shape) {
    recipe.note(format!("{}mma.sync {shape}", pass.prefix()));
    let call = call(job, pass, shape).switch("SPLITS", false);
    let launches: &[_] = match pass {
        Pass::Keys if padded_widths(job).iter().sum::<usize>() > MOST_FEATURES => {
            &[[true, false], [false, true]]
        }
        _ => &[[true, pass == Pass::Keys]],
    };
    for &[factors, values] in launches {
        let call = call.clone().flag("SUMS_FACTORS", factors).flag("SUMS_VALUES", values);
        recipe.launch(call, shape.all_tiles(job, pass));
    }
}
