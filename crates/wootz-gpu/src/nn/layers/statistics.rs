//! Normalisation, softmax and cross-entropy: each group has a centre and a spread, which its
//! elements are mapped by.

use wootz_core::Result;
use wootz_core::nn::{Normalization, Role};

use super::groups::{Groups, PART_SHAPES, Phase, interleaved};
use super::loops::Named;
use super::tensor::{Axes, Tensor, collapsed, count};
use super::{Recipe, THREADS};
use crate::steps::call::Call;

pub(in crate::nn) fn normalize(recipe: &mut Recipe<'_>, options: Normalization) -> Result<()> {
    let (x, folded) = (recipe.required(Role::X), options.axes.into());
    let call = Call::new("wootz_normalize", "nn/layers/normalize.cuh", THREADS)
        .flag("CENTRED", options.centred)
        .scalars("epsilon", recipe.problem.arithmetic().dtype(), 0..1)
        .number("members", count(&x.shape, folded));
    let [y, scale, shift] = [Role::Y, Role::Scale, Role::Shift].map(|role| recipe.find(role));
    let mapped = [("y", y.as_ref()), ("scale", scale.as_ref()), ("shift", shift.as_ref())];
    fold_and_map(recipe, call, folded, options.centred, &mapped);
    Ok(())
}

pub(in crate::nn) fn softmax(recipe: &mut Recipe<'_>, axis: usize, log: bool) -> Result<()> {
    let call = Call::new("wootz_softmax", "nn/layers/softmax.cuh", THREADS).flag("LOG", log);
    let y = recipe.required(Role::Y);
    fold_and_map(recipe, call, 1 << axis, true, &[("y", Some(&y))]);
    Ok(())
}

pub(in crate::nn) fn cross_entropy(recipe: &mut Recipe<'_>) -> Result<()> {
    let [x, indices] = [Role::X, Role::Indices].map(|role| recipe.required(role));
    let (dy, class) = (recipe.find(Role::DY), Tensor::coordinate(&x.shape, 1));
    let y = recipe.required(if dy.is_some() { Role::DX } else { Role::Y });
    let call = Call::new("wootz_cross_entropy", "nn/layers/cross_entropy.cuh", THREADS)
        .flag("LOG", dy.is_none())
        .number("classes", x.shape[1])
        .number("class_step", x.stride(1) as usize);
    let mapped = [
        ("y", Some(&y)),
        ("indices", Some(&indices)),
        ("dy", dy.as_ref()),
        ("class_of", Some(&class)),
    ];
    fold_and_map(recipe, call, 1 << 1, true, &mapped);
    Ok(())
}

/// `mapped` are the operands that only the map uses. The first is its result.
fn fold_and_map(
    recipe: &mut Recipe<'_>,
    call: Call,
    folded: Axes,
    has_centre: bool,
    mapped: &Named<'_>,
) {
    let x = recipe.required(Role::X);
    let [mean, variance] = [Role::Mean, Role::Variance].map(|role| recipe.find(role));
    fn operands<'a>(
        [a, b]: [Option<&'a Tensor>; 2],
        [spread, centre, counts]: [Option<&'a Tensor>; 3],
        mapped: &Named<'a>,
    ) -> Box<Named<'a>> {
        let own = [("a", a), ("b", b), ("spread", spread), ("centre", centre), ("counts", counts)];
        [&own, mapped].concat().into()
    }
    let data = [Some(&x), None];
    let unmapped = &Vec::from_iter(mapped.iter().map(|&(name, _)| (name, None)));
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
        Groups::new(&x.shape, within, &operands(data, results, unmapped))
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
    let joined = operands(of_parts, [spread, centre, Some(counts)], unmapped);
    Groups::of_parts(&spreads.shape, folded | 1 << x.shape.len(), &joined)
        .join(recipe, call.clone());
    let result = mapped[0].1.expect("the map has a result");
    Groups::new(&result.shape, within, &operands(data, [spread, centre, None], mapped))
        .finish(recipe, call);
}
