//! The kernels for NVIDIA's warp-wide tensor cores (nn/attention/mma.cuh).

use super::job::{Job, Pass};
use super::shape::{GROUP_THREADS, Shape, padded_widths};
use crate::nn::Recipe;
use crate::steps::call::Call;
use crate::target::Target;

/// A group's registers hold this many features of its results.
const MOST_FEATURES: usize = 256;

/// The largest that fits, if one does.
pub(super) fn shape(job: &Job<'_>, pass: Pass, target: &Target) -> Option<Shape> {
    let [width, value_width] = padded_widths(job);
    let shapes: &[_] = match width.max(value_width) {
        ..=128 => &[(2, 64), (1, 64)],
        129..=MOST_FEATURES => &[(2, 32), (1, 32)],
        _ => &[],
    };
    Shape::fitting(shapes, 2, job, pass, target).first().copied()
}

pub(super) fn add_steps(recipe: &mut Recipe<'_>, job: &Job<'_>, pass: Pass, shape: Shape) {
    recipe.note(format!("{}mma.sync {shape}", pass.prefix()));
    let (entry, file) = match pass {
        Pass::Forward => ("wootz_attention_mma", "nn/attention/mma_forward.cuh"),
        _ => ("wootz_attention_gradient_mma", "nn/attention/mma_gradient.cuh"),
    };
    let call = Call::new(entry, file, shape.groups * GROUP_THREADS);
    let roles = [pass.inputs(), pass.outputs()].concat();
    let call = shape.describe(job, pass, call, &roles);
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
