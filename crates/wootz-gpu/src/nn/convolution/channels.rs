//! A window moves in packs only along the channels. So a tensor that windows read many times is
//! first copied with its channels last and in whole packs, if it is not so and there is room.

use wootz_core::nn::{Direction, Operand, loops};
use wootz_core::tensor::{Mode, coalesce, volume};
use wootz_core::{DType, Expr, Problem, Result};

use super::Recipe;
use super::tensors::{CHANNELS, LEADING_AXES, Located, Tensors, copy_problem, operands_of};
use crate::kernel::{Grid, Writer};
use crate::plan;

const PACK_BYTES: usize = 16;
/// The fewest multiply-adds, for each element and in all, that pay for a copy.
const LEAST_USES: usize = 64;
const LEAST_PRODUCTS: usize = 1 << 22;
const THREADS: usize = 256;
const PACKS_EACH: usize = 4;

/// Queues the copies, and returns the convolution that is left. If the channels were padded, a
/// weight gradient then goes to the workspace.
pub(super) fn gather<'a>(recipe: &mut Recipe<'_>, given: &Tensors<'a>) -> Result<Tensors<'a>> {
    let mut tensors = given.clone();
    let [image, second, output] = given.each();
    let [_, _, (columns, _), (_, summed_axes)] = given.leading();
    let is_gradient = given.direction == Direction::Weights;
    let weights = if is_gradient { output } else { second };
    let taps: usize = weights.shape()[LEADING_AXES..].iter().product();
    let (channels, bytes) = (image.shape()[CHANNELS], image.dtype.size());
    let width = channels.next_power_of_two().min(PACK_BYTES / bytes);
    let padded = channels.next_multiple_of(width);

    let uses = taps.saturating_mul(columns.extent);
    let is_worthwhile = taps > 1
        && uses >= LEAST_USES
        && image.layout.len().saturating_mul(uses) >= LEAST_PRODUCTS
        && image.dtype.is_float()
        && !weights.layout.is_empty();
    // Four-byte elements are copied well enough one at a time.
    let is_awkward =
        bytes < 4 && channels > 1 && (image.stride(CHANNELS) != 1 || !channels.is_multiple_of(2));
    let room_for = |operand: &Operand, bytes: usize| {
        (operand.layout.len() / channels).saturating_mul(padded * bytes)
    };
    if !is_worthwhile
        || !is_awkward
        || room_for(image, bytes)
            .saturating_add(room_for(weights, if padded > channels { 4 } else { 0 }))
            > recipe.room() / 8 * 7
    {
        return Ok(tensors);
    }

    recipe.note("a copy with the channels last");
    tensors.inputs[0] = copy(recipe, &given.inputs[0], CHANNELS, padded, width)?;
    if padded > channels && is_gradient {
        tensors.output = scratch(recipe, output, given.arithmetic.dtype(), CHANNELS, padded)?;
        tensors.inputs.truncate(2);
        tensors.epilogue = Expr::Accumulator;
    } else if padded > channels {
        tensors.inputs[1] = copy(recipe, &given.inputs[1], summed_axes[1], padded, width)?;
    }
    Ok(tensors)
}

/// The reduce engine reads a weight for every term, so it needs them in packs too.
pub(super) fn pack_depthwise_weights(
    recipe: &mut Recipe<'_>,
    tensors: &mut Tensors<'_>,
) -> Result<()> {
    let [groups, _, columns, summed] = tensors.leading().map(|(one, _)| one.extent);
    let [image, weights, _] = tensors.each();
    if tensors.direction != Direction::Weights
        && [columns, summed] == [1, 1]
        && image.stride(1) == 1
        && image.layout.len().saturating_mul(weights.layout.len() / groups) >= LEAST_PRODUCTS
    {
        let (from, copy) = (tensors.inputs[1].address, tensors.pack_weights()?);
        let Located { operand, address } = &mut tensors.inputs[1];
        *address = recipe.scratch(operand.dtype, 1, operand.layout.len()).address;
        recipe.nest(Problem::Tensor(copy), vec![from], vec![*address]);
    }
    Ok(())
}

/// Room for a tensor like this one, with `padded` channels that are the fastest axis.
fn scratch(
    recipe: &mut Recipe<'_>,
    like: &Operand,
    dtype: DType,
    axis: usize,
    padded: usize,
) -> Result<Located> {
    let mut shape = like.shape().to_vec();
    shape[axis] = padded;
    let others = (0..shape.len()).rev().filter(|&other| other != axis);
    Located::scratch(recipe, dtype, &shape, [axis].into_iter().chain(others))
}

fn copy(
    recipe: &mut Recipe<'_>,
    from: &Located,
    axis: usize,
    padded: usize,
    width: usize,
) -> Result<Located> {
    let (source, channels) = (&from.operand, from.operand.shape()[axis]);
    let to = scratch(recipe, source, source.dtype, axis, padded)?;
    if padded == channels {
        let problem = copy_problem(source, &to.operand)?;
        recipe.nest(Problem::Tensor(problem), vec![from.address], vec![to.address]);
        return Ok(to);
    }
    let mut within = Mode { extent: width, output: 1, ..Mode::UNIT };
    within.inputs[..2].copy_from_slice(&[source.stride(axis), 1]);
    let packs = within.stepped(width as isize, padded / width);
    let mut modes =
        loops((0..source.shape().len()).filter(|&other| other != axis), &to.operand, &[source]);
    modes.extend((packs.extent > 1).then_some(packs));
    let modes = coalesce(modes);

    let operands = operands_of([source, source], &to.operand, recipe.problem.arithmetic());
    let mut writer = Writer::new(&operands);
    writer.open("Config", &[("THREADS", THREADS), ("EACH", PACKS_EACH), ("WIDTH", width)]);
    writer.close();
    let grid = Grid {
        blocks: volume(&modes).div_ceil(THREADS * PACKS_EACH),
        axes: &[&modes, &[within]],
        settings: &[channels],
    };
    let launch =
        writer.finish("wootz_pad_channels", vec!["nn/convolution/pad.cuh"], THREADS, 0, &grid);
    let launches = plan::Recipe { launches: vec![launch], ..plan::Recipe::default() };
    recipe.engines(launches, vec![from.address; 2], to.address);
    Ok(to)
}
