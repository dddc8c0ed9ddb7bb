//! The kernels that serve every problem (nn/attention/tiles.cuh).

use super::job::{Job, Pass};
use crate::nn::Recipe;
use crate::steps::call::Call;

const THREADS: usize = 256;
const TILE: usize = 64;
/// Of a line's features that are in shared memory at a time.
const DEPTH_BYTES: usize = 128;

pub(super) fn add_steps(recipe: &mut Recipe<'_>, job: &Job<'_>, pass: Pass) {
    let features = match pass {
        Pass::Forward => job.value_width,
        Pass::Queries => job.width,
        Pass::Keys => job.width.max(job.value_width),
    };
    let size = job.number().size();
    let span = if features > TILE && size == 4 { 2 * TILE } else { TILE };
    let [heads, lines] = job.own_side(pass);
    let (tiles, spans) = (lines.div_ceil(TILE), features.div_ceil(span).max(1));
    recipe.note(format!("{}fma tiles of {span} features", pass.prefix()));

    let call = match pass {
        Pass::Forward => Call::new("wootz_attention", "nn/attention/tiles_forward.cuh", THREADS),
        _ => Call::new("wootz_attention_gradient", "nn/attention/tiles_gradient.cuh", THREADS),
    };
    let call = job
        .describe(call, Some(pass), &[pass.inputs(), pass.outputs()].concat())
        .shared_bytes(TILE * ((TILE + 4) * size + 2 * (DEPTH_BYTES + 4 * size)))
        .constant("SPAN", span)
        .number("own_heads", heads)
        .number("tiles", tiles)
        .number("spans", spans);
    recipe.launch(call, job.batch * heads * tiles * spans);
}
