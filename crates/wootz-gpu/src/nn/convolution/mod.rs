//! Convolutions. `tensors` says where the operands are, and `channels` may copy some. `pieces` cuts
//! the problem into dense sums, and `product` states each as work for the tensor engines, with
//! `sliding`'s help on Hopper. `quantized` does so for bytes, `depthwise` has a kernel of its own,
//! and `general` takes whatever is left.

mod channels;
mod depthwise;
mod general;
mod pieces;
mod product;
mod quantized;
mod sliding;
mod tensors;

use wootz_core::nn::Convolution;
use wootz_core::{Error, Result, out_of_memory};

use super::Recipe;
use crate::plan;
use crate::steps::place::Address;
use tensors::{CHANNELS, Tensors};

const CANDIDATES: [usize; 6] = [0, 1, 2, 3, 4, 5];

/// Launches, with where their operands are.
struct Queued {
    launches: plan::Recipe,
    inputs: Vec<Address>,
    output: Address,
}

pub(super) fn add_steps(recipe: &mut Recipe<'_>, options: &Convolution) -> Result<()> {
    let mut tensors = Tensors::new(recipe.problem, options);
    if options.packed {
        recipe.packing = Some(tensors.pack_weights()?);
    }
    if recipe.problem.is_empty() {
        return Ok(());
    }
    let mut gathered = channels::gather(recipe, &tensors)?;
    let fast = if gathered.each()[0].dtype.is_integral() {
        quantized::launches(recipe, &gathered)
    } else if let Some(launches) = depthwise::launches(recipe, &gathered) {
        Some(launches)
    } else {
        if !options.packed {
            channels::pack_depthwise_weights(recipe, &mut gathered)?;
        }
        product::launches(recipe, &gathered)
    };
    let mut all = fast.map_or_else(|| general::launch(recipe, &gathered), Ok)?;
    if gathered.output.address != tensors.output.address {
        // Only the real channels' sums go through the epilogue.
        let sums = gathered.output.part(CHANNELS, 0, tensors.output.operand.shape()[CHANNELS]);
        all.push(product::map(recipe, &tensors.finishing(sums)).ok_or_else(|| too_large(recipe))?);
    }
    for Queued { launches, inputs, output } in all {
        recipe.engines(launches, inputs, output);
    }
    Ok(())
}

/// For an output that outgrows a grid.
fn too_large(recipe: &Recipe<'_>) -> Error {
    out_of_memory(recipe.problem.bytes(), "the GPU")
}
