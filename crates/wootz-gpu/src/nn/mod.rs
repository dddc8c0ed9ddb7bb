//! Selection for neural-network problems: each primitive's file adds its launches to a [`Recipe`].

mod attention;
mod convolution;
mod layers;

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Primitive};
use wootz_core::tensor::default_workspace_limit;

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
    match recipe.problem.primitive() {
        Primitive::Convolution(options) => convolution::add_steps(recipe, options),

        Primitive::Attention(options) => attention::forward(recipe, *options),
        Primitive::AttentionGradient(options) => attention::gradient(recipe, *options),

        &Primitive::Normalize(options) => layers::normalize(recipe, options),
        &Primitive::NormalizeGradient(options) => layers::normalize_gradient(recipe, options),
        &Primitive::Softmax { axis, log } => layers::softmax(recipe, axis, log),
        &Primitive::SoftmaxGradient { axis, log } => layers::softmax_gradient(recipe, axis, log),
        Primitive::CrossEntropy | Primitive::CrossEntropyGradient => layers::cross_entropy(recipe),
        Primitive::Pool(options) | Primitive::PoolGradient(options) => {
            layers::pool(recipe, options)
        }
        Primitive::Dropout => layers::dropout(recipe),
        Primitive::Resample(options) | Primitive::ResampleGradient(options) => {
            layers::resample(recipe, options)
        }
        Primitive::Embedding => layers::embedding(recipe),
        &Primitive::EmbeddingGradient { padding } => layers::embedding_gradient(recipe, padding),
        Primitive::Pick | Primitive::PickGradient => layers::pick(recipe),
        &Primitive::Ctc { blank } => layers::ctc(recipe, blank),
    }
}
