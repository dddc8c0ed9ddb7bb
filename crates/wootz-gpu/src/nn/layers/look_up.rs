//! Embedding, the choice of classes, and their gradients.

use wootz_core::array::{self, Algorithm, ArrayProblem, Order};
use wootz_core::nn::Role;
use wootz_core::{DType, Layout, Problem, Result};

use super::loops::Nest;
use super::tensor::Tensor;
use super::{Recipe, THREADS};
use crate::steps::call::Call;

/// The uses of one index that are summed ahead of the rest.
const STRETCH: usize = 64;

/// The tensors have three axes. The last counts the table's entries, and only the table has it.
fn look_up(recipe: &mut Recipe<'_>, [chosen, table, indices]: [&Tensor; 3], scatters: bool) {
    let mut nest =
        Nest::new(&[("chosen", Some(chosen)), ("table", Some(table)), ("indices", Some(indices))]);
    nest.add("loops", &chosen.shape, !0);
    nest.add_axis("entries", 2, table.shape[2]);
    let shares_index = nest.loops[0].1[0].inputs[1] == 0;
    if shares_index {
        nest.pack_fastest();
    }
    recipe.note(format!("packs of {}", nest.width));
    let call = Call::new("wootz_look_up", "nn/layers/look_up.cuh", THREADS);
    nest.launch(recipe, call.flag("SCATTERS", scatters));
}

pub(in crate::nn) fn embedding(recipe: &mut Recipe<'_>) -> Result<()> {
    let [y, table, indices] = [Role::Y, Role::W, Role::Indices].map(|role| recipe.required(role));
    let table = table.over(&[None, Some(1), Some(0)]);
    look_up(recipe, [&y, &table, &indices], false);
    Ok(())
}

pub(in crate::nn) fn pick(recipe: &mut Recipe<'_>) -> Result<()> {
    let is_gradient = recipe.find(Role::DX).is_some();
    let roles = if is_gradient { [Role::DY, Role::DX] } else { [Role::Y, Role::X] };
    let ([chosen, table], indices) =
        (roles.map(|role| recipe.required(role)), recipe.required(Role::Indices));
    if is_gradient {
        recipe.fill_with_zeros(&table)?;
    }
    look_up(recipe, [&chosen, &table.over(&[Some(0), Some(2), Some(1)]), &indices], is_gradient);
    Ok(())
}

pub(in crate::nn) fn embedding_gradient(
    recipe: &mut Recipe<'_>,
    padding: Option<usize>,
) -> Result<()> {
    let [dy, dw, indices] = [Role::DY, Role::DW, Role::Indices].map(|role| recipe.required(role));
    let (uses, width) = (dy.shape[0], dy.shape[1]);
    recipe.fill_with_zeros(&dw)?;
    if uses == 0 {
        return Ok(());
    }
    let [keys, sources] = [indices.dtype, DType::I64].map(|dtype| recipe.scratch(dtype, 1, uses));
    let unsorted = array::Operand::new(
        array::Role::Keys,
        indices.dtype,
        Layout::new(&[uses], &indices.strides)?,
    );
    let packed = Layout::row_major(&[uses])?;
    let sorted =
        [(array::Role::Keys, &keys), (array::Role::Indices, &sources)].map(|(role, to)| {
            array::Operand::new(role, to.dtype, packed.clone()).aligned_to(to.alignment)
        });
    let sort = ArrayProblem::new(
        Algorithm::Sort { order: Order::ASCENDING },
        vec![unsorted],
        sorted.into(),
    )?;
    recipe.nest(Problem::Array(sort), vec![indices.address], vec![keys.address, sources.address]);

    // The axes are the threads' sorted places, the columns, and then the uses, rows and stretches.
    let stretches = uses / STRETCH;
    let [sums] = recipe.partials(&[width], &dy, |_| stretches);
    let sums = sums.over(&[None, Some(0), None, None, Some(1)]);
    let dy = dy.over(&[None, Some(1), Some(0)]);
    let table = dw.over(&[None, Some(1), None, Some(0)]);
    for (threads, sums_stretches) in [(stretches, true), (uses, false)] {
        let number = Tensor::coordinate(&[threads, width], 0);
        let mut nest = Nest::new(&[
            ("dy", Some(&dy)),
            ("dw", Some(&table)),
            ("sums", Some(&sums)),
            ("number", Some(&number)),
        ]);
        nest.add("loops", &number.shape, !0);
        nest.add_axis("uses", 2, uses);
        nest.add_axis("rows", 3, dw.shape[0]);
        nest.add_axis("stretches", 4, stretches);
        nest.pack_fastest();
        let call =
            Call::new("wootz_embedding_gradient", "nn/layers/embedding_gradient.cuh", THREADS)
                .constant("STRETCH", STRETCH)
                .flag("SUMS_STRETCHES", sums_stretches)
                .pointer("keys", &keys)
                .pointer("sources", &sources)
                .number("padding", padding.unwrap_or(usize::MAX));
        nest.launch(recipe, call);
    }
    recipe.note("sums in the order of a stable sort");
    Ok(())
}
