//! Selection for neural-network problems: each primitive's file adds its launches to a [`Recipe`].

mod attention;
mod convolution;

use wootz_core::nn::{NnProblem, Primitive};
use wootz_core::tensor::default_workspace_limit;
use wootz_core::{Error, Result};

use crate::steps::{self, Stepwise};

type Recipe<'a> = steps::Recipe<'a, NnProblem>;

impl Stepwise for NnProblem {
    fn moved_bytes(&self) -> usize {
        self.bytes()
    }

    fn most_workspace(&self) -> usize {
        default_workspace_limit(self.bytes())
    }

    fn add_steps(recipe: &mut Recipe<'_>) -> Result<()> {
        // Weights may be packed even where there is no output.
        let may_pack = matches!(recipe.problem.primitive(), Primitive::Convolution(_));
        if recipe.problem.is_empty() && !may_pack { Ok(()) } else { add_steps(recipe) }
    }
}

fn add_steps(recipe: &mut Recipe<'_>) -> Result<()> {
    let missing = Err(Error::Unavailable(format!(
        "the GPU has no {} yet",
        recipe.problem.primitive().name()
    )));
    match recipe.problem.primitive() {
        Primitive::Convolution(options) => convolution::add_steps(recipe, options),

        Primitive::Attention(options) => attention::forward(recipe, *options),
        Primitive::AttentionGradient(options) => attention::gradient(recipe, *options),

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
