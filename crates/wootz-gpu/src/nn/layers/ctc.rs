//! The CTC loss.

use wootz_core::nn::Role;
use wootz_core::{DType, Result};

use super::loops::Nest;
use super::{Recipe, THREADS};
use crate::steps::call::Call;

pub(in crate::nn) fn ctc(recipe: &mut Recipe<'_>, blank: usize) -> Result<()> {
    let (x, occupancy) = (recipe.required(Role::X), recipe.find(Role::Occupancy));
    // The axes are the steps, the sequences, the classes and the labels.
    let targets = recipe.required(Role::Indices).over(&[None, Some(0), None, Some(1)]);
    let [y, lengths, target_lengths] = [Role::Y, Role::Lengths, Role::TargetLengths]
        .map(|role| recipe.required(role).over(&[None, Some(0)]));
    let mut nest = Nest::new(&[
        ("x", Some(&x)),
        ("targets", Some(&targets)),
        ("lengths", Some(&lengths)),
        ("target_lengths", Some(&target_lengths)),
        ("y", Some(&y)),
        ("occupancy", occupancy.as_ref()),
    ]);
    let extents @ [steps, sequences, _, labels] =
        [x.shape[0], x.shape[1], x.shape[2], targets.shape[3]];
    for (axis, name) in ["steps", "sequences", "classes", "labels"].into_iter().enumerate() {
        nest.add_axis(name, axis, extents[axis]);
    }
    if let Some(occupancy) = &occupancy {
        recipe.fill_with_zeros(occupancy)?;
    }
    let number = recipe.problem.arithmetic().dtype();
    let (states, rows) = (2 * labels + 1, if occupancy.is_some() { steps + 2 } else { 2 });
    let bytes = states * (rows * number.size() + 2 * DType::I64.size());
    let blocks = (recipe.room() / bytes).clamp(1, sequences.min(8 * recipe.target.multiprocessors));
    recipe.note(format!("{blocks} sequences at once"));
    let call = Call::new("wootz_ctc", "nn/layers/ctc.cuh", THREADS)
        .pointer("states", &recipe.scratch(DType::I64, 1, 2 * states * blocks))
        .pointer("sums", &recipe.scratch(number, 1, rows * states * blocks))
        .number("row_count", rows)
        .number("blank", blank);
    recipe.launch(nest.describe(call, number), blocks);
    Ok(())
}
