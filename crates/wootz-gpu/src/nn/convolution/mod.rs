//! Convolutions. `tensors` says where the operands are, and `channels` may copy some. `pieces` cuts
//! the problem into dense sums, and `product` states each as work for the tensor engines.
//! `depthwise` has a kernel of its own, and `general` takes whatever is left.

mod channels;
mod depthwise;
mod general;
mod pieces;
mod product;
mod tensors;

use wootz_core::Result;
use wootz_core::nn::Convolution;

use super::Recipe;
use tensors::Tensors;

const CANDIDATES: [usize; 6] = [0, 1, 2, 3, 4, 5];

pub(super) fn add_steps(recipe: &mut Recipe<'_>, options: &Convolution) -> Result<()> {
    let mut tensors = Tensors::new(recipe.problem, options);
    if options.packed {
        recipe.packing = Some(tensors.pack_weights()?);
    }
    if recipe.problem.is_empty() {
        return Ok(());
    }
    let gathered = channels::gather(recipe, &tensors)?;
    let launches =
        depthwise::launches(recipe, &gathered).or_else(|| product::launches(recipe, &gathered));
    for launches in launches.map_or_else(|| general::launch(recipe, &gathered), Ok)? {
        let inputs = gathered.inputs.iter().map(|input| input.address).collect();
        recipe.engines(launches, inputs, gathered.output.address);
    }
    channels::unpad(recipe, &tensors, gathered)
}
