//! The kernels for NVIDIA's warp-wide tensor cores (nn/attention/mma.cuh).

use super::job::{Job, Pass};
use super::shape::{GROUP_THREADS, Shape, padded_widths};
use crate::nn::Recipe;
use crate::steps::call::Call;
use crate::target::Target;

/// The largest that fits, if one does.
pub(super) fn shape(job: &Job<'_>, pass: Pass, target: &Target) -> Option<Shape> {
    let [width, value_width] = padded_widths(job);
    // Half of these features, and the scores of a step, are in each thread's registers.
    let summed = match pass {
        Pass::Forward => value_width,
        Pass::Queries => width,
        Pass::Keys => width + value_width,
    };
    let shapes: &[_] = match summed {
        ..=192 => &[(2, 64), (1, 64), (1, 32)],
        193..=256 if width.max(value_width) <= 128 => &[(2, 64), (1, 64)],
        193..=320 => &[(2, 32), (1, 32)],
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
    recipe.launch(shape.describe(job, pass, call, &roles), shape.all_tiles(job, pass));
}
