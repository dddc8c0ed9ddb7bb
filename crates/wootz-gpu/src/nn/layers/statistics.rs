//! Normalisation and softmax: each group has a centre and a spread, which its elements are mapped by.

use wootz_core::Result;
use wootz_core::nn::{Normalization, Role};

use super::groups::{Groups, PART_SHAPES, Phase, interleaved};
use super::tensor::{Axes, Tensor, collapsed, count};
use super::{Recipe, THREADS};
use crate::steps::call::Call;

pub(in crate::nn) fn normalize(recipe: &mut Recipe<'_>, options: Normalization) -> Result<()> {
    let (x, folded) = (recipe.required(Role::X), options.axes.into());
    let call = Call::new("wootz_normalize", "nn/layers/normalize.cuh", THREADS)
        .flag("CENTRED", options.centred)
        .scalars("epsilon", recipe.problem.arithmetic().dtype(), 0..1)
        .number("members", count(&x.shape, folded));
    fold_and_map(recipe, call, folded, options.centred);
    Ok(())
}

pub(in crate::nn) fn softmax(recipe: &mut Recipe<'_>, axis: usize, log: bool) -> Result<()> {
    let call = Call::new("wootz_softmax", "nn/layers/softmax.cuh", THREADS).flag("LOG", log);
    fold_and_map(recipe, call, 1 << axis, true);
    Ok(())
}

fn fold_and_map(recipe: &mut Recipe<'_>, call: Call, folded: Axes, has_centre: bool) {
    let x = recipe.required(Role::X);
    let [y, scale, shift, mean, variance] =
        [Role::Y, Role::Scale, Role::Shift, Role::Mean, Role::Variance]
            .map(|role| recipe.find(role));
    fn operands<'a>(
        [a, b]: [Option<&'a Tensor>; 2],
        [spread, centre, counts]: [Option<&'a Tensor>; 3],
        [y, scale, shift]: [Option<&'a Tensor>; 3],
    ) -> [(&'static str, Option<&'a Tensor>); 8] {
        let names = ["a", "b", "spread", "centre", "counts", "y", "scale", "shift"];
        let tensors = [a, b, spread, centre, counts, y, scale, shift];
        std::array::from_fn(|index| (names[index], tensors[index]))
    }
    let (data, mapped) = ([Some(&x), None], [&y, &scale, &shift].map(Option::as_ref));
    let statistics = [variance.as_ref(), mean.as_ref(), None];
    let groups = Groups::new(&x.shape, folded, &operands(data, statistics, mapped));
    let (apart, tilings) = (interleaved(&x, folded), groups.whole(recipe.target));
    if apart == 0 && !tilings.is_empty() {
        let tiling = recipe.choose(&tilings);
        return groups.launch(recipe, call, Phase::Whole, tiling);
    }

    let (within, shape) = (folded & !apart, recipe.choose(&PART_SHAPES));
    let parts_into = |[spread, centre, counts]: &[Tensor; 3]| {
        let results = [Some(spread), has_centre.then_some(centre), Some(counts)];
        Groups::new(&x.shape, within, &operands(data, results, [None; 3]))
    };
    let partials = recipe.partials(&collapsed(&x.shape, within), &x, |partials| {
        let parts = parts_into(partials);
        parts.splits(parts.held_parts(shape))
    });
    let parts = parts_into(&partials);
    let tiling = parts.held_parts(shape);
    parts.launch(recipe, call.clone(), Phase::Part, tiling);

    let [spread, centre] = recipe.totals(&collapsed(&x.shape, folded), &x);
    let (spread, centre) = (variance.unwrap_or(spread), mean.unwrap_or(centre));
    let (spread, centre) = (Some(&spread), has_centre.then_some(&centre));
    let [spreads, centres, counts] = &partials;
    let of_parts = [Some(spreads), has_centre.then_some(centres)];
    let joined = operands(of_parts, [spread, centre, Some(counts)], [None; 3]);
    Groups::of_parts(&spreads.shape, folded | 1 << x.shape.len(), &joined)
        .join(recipe, call.clone());
    Groups::new(&x.shape, within, &operands(data, [spread, centre, None], mapped))
        .finish(recipe, call);
}
