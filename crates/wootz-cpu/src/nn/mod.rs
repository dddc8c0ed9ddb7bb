//! Neural-network primitives on the host.

use wootz_core::nn::{NnProblem, Primitive};
use wootz_core::{Error, Executable, PlanOptions, Result};

use crate::backend::Machine;

pub(crate) fn plan(
    _machine: &Machine,
    problem: &NnProblem,
    _options: &PlanOptions,
) -> Result<Box<dyn Executable>> {
    let missing =
        Err(Error::Unavailable(format!("the CPU has no {} yet", problem.primitive().name())));
    match problem.primitive() {
        Primitive::Convolution(_) => missing,

        Primitive::Attention(_) => missing,
        Primitive::AttentionGradient(_) => missing,

        Primitive::Normalize(_) => missing,
        Primitive::NormalizeGradient(_) => missing,
        Primitive::Softmax { .. } => missing,
        Primitive::SoftmaxGradient { .. } => missing,
        Primitive::Pool(_) => missing,
        Primitive::PoolGradient(_) => missing,
        Primitive::Dropout => missing,
        Primitive::Resample(_) => missing,
        Primitive::ResampleGradient(_) => missing,
        Primitive::Embedding => missing,
        Primitive::EmbeddingGradient { .. } => missing,
        Primitive::Pick => missing,
        Primitive::PickGradient => missing,
        Primitive::Ctc { .. } => missing,
    }
}
