//! The gradients of normalisation and softmax, which need up to two sums over each group.

use wootz_core::Result;
use wootz_core::nn::{Normalization, Role};

use super::groups::{Groups, Phase, interleaved};
use super::loops::{Named, PACK_BYTES};
use super::tensor::{Axes, Tensor, axes_where, collapsed, count};
use super::{Recipe, THREADS};
use crate::steps::call::Call;

/// With fewer terms, sums for each channel of each group would take too much scratch.
const SMALLEST_CELL: usize = 128;

/// Where the sums `first` and `second` go.
type Pair<'a> = [Option<&'a Tensor>; 2];

/// A kernel, with the operands that its sums are made of.
struct Terms<'a> {
    call: Call,
    /// Starts with `a`, which has the problem's shape, and `b`.
    operands: Vec<(&'static str, Option<&'a Tensor>)>,
}

impl<'a> Terms<'a> {
    fn lead(&self) -> &'a Tensor {
        self.operands[0].1.expect("the first operand is present")
    }

    fn with<'b>(&self, [first, second]: Pair<'b>, dx: Option<&'b Tensor>) -> Box<Named<'b>>
    where
        'a: 'b,
    {
        [&self.operands, &[("first", first), ("second", second), ("dx", dx)][..]].concat().into()
    }

    fn groups(&self, folded: Axes, sums: Pair<'_>, dx: Option<&Tensor>) -> Groups {
        Groups::new(&self.lead().shape, folded, &self.with(sums, dx))
    }

    /// Sums over these axes, in parts that one more axis counts.
    fn sum_parts(&self, recipe: &mut Recipe<'_>, folded: Axes) -> [Tensor; 2] {
        let (lead, target) = (self.lead(), recipe.target);
        let parts_into =
            |partials: &[Tensor; 2]| self.groups(folded, partials.each_ref().map(Some), None);
        let partials = recipe.partials(&collapsed(&lead.shape, folded), lead, |partials| {
            let parts = parts_into(partials);
            parts.splits(parts.streamed_parts(target))
        });
        let parts = parts_into(&partials);
        let tiling = parts.streamed_parts(target);
        parts.launch(recipe, self.call.clone(), Phase::Part, tiling);
        partials
    }

    fn sum(&self, recipe: &mut Recipe<'_>, folded: Axes, sums: Pair<'_>) {
        let (groups, apart) = (self.groups(folded, sums, None), interleaved(self.lead(), folded));
        let tiling = groups.streamed_parts(recipe.target);
        if apart == 0 && groups.splits(tiling) == 1 {
            groups.launch(recipe, self.call.clone(), Phase::Part, tiling);
        } else {
            let partials = self.sum_parts(recipe, folded & !apart);
            join(recipe, &partials, folded, None, sums);
        }
    }

    fn finish(&self, recipe: &mut Recipe<'_>, folded: Axes, sums: Pair<'_>, dx: &Tensor) {
        let within = folded & !interleaved(self.lead(), folded);
        self.groups(within, sums, Some(dx)).finish(recipe, self.call.clone());
    }

    fn differentiate(&self, recipe: &mut Recipe<'_>, folded: Axes, has_second: bool, dx: &Tensor) {
        let groups = self.groups(folded, [None; 2], Some(dx));
        let tilings = groups.whole(recipe.target);
        if interleaved(self.lead(), folded) == 0 && !tilings.is_empty() {
            let tiling = recipe.choose(&tilings);
            return groups.launch(recipe, self.call.clone(), Phase::Whole, tiling);
        }
        let [first, second] = recipe.totals(&collapsed(&dx.shape, folded), self.lead());
        let sums = [Some(&first), has_second.then_some(&second)];
        self.sum(recipe, folded, sums);
        self.finish(recipe, folded, sums, dx);
    }

    /// Gives `dx` and the sums over all rows in one read, if a block's registers can hold a row of them.
    fn accumulate(
        &self,
        recipe: &mut Recipe<'_>,
        folded: Axes,
        sums: Pair<'_>,
        dx: &Tensor,
    ) -> bool {
        let (x, target) = (self.lead(), recipe.target);
        let rows_into = |sums: Pair<'_>| {
            Groups::with_packs(&x.shape, folded, &self.with(sums, Some(dx)), PACK_BYTES, false)
        };
        let tilings = rows_into([None; 2]).accumulating(target);
        if tilings.is_empty() || interleaved(x, folded) != 0 {
            return false;
        }
        let tiling = recipe.choose(&tilings);
        let copies = rows_into([None; 2]).staying(tiling, target).1;
        let partials = recipe.partials(&collapsed(&x.shape, !folded), x, |_| copies);
        let rows = rows_into(partials.each_ref().map(Some));
        rows.launch(recipe, self.call.clone(), Phase::Whole, tiling);
        join(recipe, &partials, 0, None, sums);
        true
    }
}

fn total<'a>([a, b]: Pair<'a>, scale: Option<&'a Tensor>, divisor: usize) -> Terms<'a> {
    let call = Call::new("wootz_total", "nn/layers/total.cuh", THREADS).number("divisor", divisor);
    Terms { call, operands: vec![("a", a), ("b", b), ("scale", scale)] }
}

/// Sums over the parts and these axes.
fn join(
    recipe: &mut Recipe<'_>,
    [a, b]: &[Tensor; 2],
    folded: Axes,
    scale: Option<&Tensor>,
    sums: Pair<'_>,
) {
    let terms = total([Some(a), sums[1].and(Some(b))], scale, 1);
    let folded = folded | 1 << (a.shape.len() - 1);
    Groups::of_parts(&a.shape, folded, &terms.with(sums, None)).join(recipe, terms.call);
}

/// The sum over these axes, divided by a number.
pub(super) fn average(
    recipe: &mut Recipe<'_>,
    x: &Tensor,
    folded: Axes,
    divisor: usize,
    y: &Tensor,
) {
    total([Some(x), None], None, divisor).sum(recipe, folded, [Some(y), None]);
}

pub(in crate::nn) fn softmax_gradient(
    recipe: &mut Recipe<'_>,
    axis: usize,
    log: bool,
) -> Result<()> {
    let [y, dy, dx] = [Role::Y, Role::DY, Role::DX].map(|role| recipe.required(role));
    let call = Call::new("wootz_softmax_gradient", "nn/layers/softmax_gradient.cuh", THREADS);
    let terms =
        Terms { call: call.flag("LOG", log), operands: vec![("a", Some(&y)), ("b", Some(&dy))] };
    terms.differentiate(recipe, 1 << axis, false, &dx);
    Ok(())
}

pub(in crate::nn) fn normalize_gradient(
    recipe: &mut Recipe<'_>,
    options: Normalization,
) -> Result<()> {
    let [x, dy, variance] = [Role::X, Role::DY, Role::Variance].map(|role| recipe.required(role));
    let [mean, scale, dx, dscale, dshift] =
        [Role::Mean, Role::Scale, Role::DX, Role::DScale, Role::DShift]
            .map(|role| recipe.find(role));
    let (shape, folded) = (&x.shape, Axes::from(options.axes));
    let call = Call::new("wootz_normalize_gradient", "nn/layers/normalize_gradient.cuh", THREADS)
        .scalars("epsilon", recipe.problem.arithmetic().dtype(), 0..1)
        .number("members", count(shape, folded));
    // Steady statistics are the same for all the terms of a sum.
    let terms = |scale, is_steady| Terms {
        call: call.clone().flag("STEADY", is_steady),
        operands: vec![
            ("a", Some(&x)),
            ("b", Some(&dy)),
            ("mean", mean.as_ref()),
            ("variance", Some(&variance)),
            ("scale", scale),
        ],
    };
    let (scaled, parameters) = (terms(scale.as_ref(), true), [dscale.as_ref(), dshift.as_ref()]);
    let dx = dx.as_ref().filter(|_| !shape.contains(&0));
    if let Some(parameter) = parameters[0].or(parameters[1]) {
        // A parameter's gradient sums over the axes that it is shared along.
        let shared = axes_where(shape.len(), |axis| parameter.shape[axis] == 1);
        let cell = shared & folded;
        if let Some(dx) = dx {
            if count(shape, cell) >= SMALLEST_CELL {
                let partials = terms(None, true).sum_parts(recipe, cell & !interleaved(&x, cell));
                let [first, second] = recipe.totals(&collapsed(shape, folded), &x);
                let sums = [Some(&first), Some(&second)];
                join(recipe, &partials, folded, scale.as_ref(), sums);
                join(recipe, &partials, shared, None, parameters);
                scaled.finish(recipe, folded, sums, dx);
                return Ok(());
            }
            let is_layer = count(shape, !(shared ^ folded)) == 1;
            if is_layer && scaled.accumulate(recipe, folded, parameters, dx) {
                return Ok(());
            }
        }
        terms(None, count(shape, shared & !folded) == 1).sum(recipe, shared, parameters);
    }
    if let Some(dx) = dx {
        scaled.differentiate(recipe, folded, true, dx);
    }
    Ok(())
}
