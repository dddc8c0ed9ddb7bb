//! `softmax(scale * q kᵀ + mask) v`, with the scale and the mask put in as exporters do it.

use super::Matcher;
use crate::graph::op::Kind;
use crate::graph::view::Rearrangement;
use crate::graph::{Op, Value};
use crate::nn::Operation;
use crate::nn::recipe::{Layer, Options, Product};
use crate::{BinaryOp, DType};

/// The most nodes between the product and the softmax.
const DEPTH: usize = 8;
/// Adding a score to a number below this leaves it as it is.
const HIDING: f64 = -1e30;

#[derive(Default)]
struct Scores {
    /// The queries, and the transposed keys.
    factors: Vec<Value>,
    scale: f64,
    masks: Vec<Mask>,
}

struct Mask {
    /// Of the scores where it is applied.
    shape: Vec<usize>,
    /// What the scores are multiplied by after that.
    factor: f64,
    addend: Value,
    /// The addend counts only where this condition has this value.
    only: Option<(Value, bool)>,
}

pub(super) fn recognise(matcher: &mut Matcher<'_>, root: Value) -> Option<Value> {
    let [weights, v] = product(matcher, root)?;
    let Scores { factors, mut scale, mut masks } =
        scores(matcher, softmax_input(matcher, weights)?, DEPTH)?;
    let [q, k] = [factors[0], factors[1]].map(|mut factor| {
        while let Some((inner, by)) =
            matcher.scaled(factor).filter(|_| matcher.has_readers(factor, 1))
        {
            (factor, scale) = (inner, scale * by);
        }
        factor
    });
    let (graph, dtype) = (&matcher.graph, matcher.graph.dtype(root));
    let whole = masks.first().map_or(graph.shape(weights), |mask| &mask.shape).to_vec();
    let (&[_, keys], &[.., depth]) = (whole.last_chunk()?, graph.shape(q)) else { return None };
    let (batches, &[queries, width]) = graph.shape(root).split_last_chunk()?;
    let is_whole = batches.iter().product::<usize>() * queries * keys == graph.len(weights);
    if !is_whole || keys == 0 || graph.dtype(q) != dtype || !scale.is_finite() {
        return None;
    }
    let heads = whole.len().checked_sub(3).map_or(1, |axis| whole[axis]);
    let leading = [graph.len(weights) / (heads * queries * keys), heads];
    let own_batches = crate::steps::views::broadcast_shapes(
        graph.shape(q).split_last_chunk::<2>()?.0,
        graph.shape(k).split_last_chunk::<2>()?.0,
    );
    let (own_batches, batches, result) =
        (own_batches.ok()?, batches.to_vec(), graph.shape(root).to_vec());

    let headed = |matcher: &mut Matcher<'_>, value, batches: &[usize], matrix: [usize; 2]| {
        let value = matcher.broadcast(value, &[batches, &matrix].concat())?;
        matcher.reshaped(value, &[leading, matrix].concat())
    };
    let q = headed(matcher, q, &own_batches, [queries, depth])?;
    let k = headed(matcher, k, &own_batches, [depth, keys])?;
    let k = matcher.add(Op::permute(&[0, 1, 3, 2]), &[k])?;
    let mut inputs = vec![q, k, headed(matcher, v, &batches, [keys, width])?];
    if let Some(shared) = shared_heads(matcher, k).zip(shared_heads(matcher, inputs[2])) {
        inputs.splice(1.., [shared.0, shared.1]);
    }
    let mut operation = Operation::attention().score_scale(scale);
    masks.retain(|mask| matcher.graph.only_number(mask.addend) != Some(0.0));
    if !masks.is_empty() {
        let mask = sum(matcher, &masks, &whole)?;
        inputs.push(if whole.len() > 4 {
            headed(matcher, mask, &whole[..whole.len() - 2], [queries, keys])?
        } else {
            mask
        });
        operation = operation.with_mask();
    }
    let y = matcher.add(operation, &inputs)?;
    matcher.reshaped(y, &result)
}

fn product(matcher: &Matcher<'_>, value: Value) -> Option<[Value; 2]> {
    let (Layer::Product(Product::Matmul), options, &[a, b]) = matcher.layer(value)? else {
        return None;
    };
    (*options == Options::default() && matcher.graph.dtype(a).is_float()).then_some([a, b])
}

/// Looks through a cast, a change of the batch's axes, and a guard that turns NaN into zero.
fn softmax_input(matcher: &Matcher<'_>, mut weights: Value) -> Option<Value> {
    let mut readers = 1;
    for _ in 0..DEPTH {
        let node =
            matcher.graph.producer(weights).filter(|_| matcher.has_readers(weights, readers))?;
        (weights, readers) = match (&node.kind, &node.inputs[..]) {
            (Kind::Where, &[condition, zero, inner])
                if matcher.number(zero) == Some(0.0)
                    && matcher.binary(condition, BinaryOp::NotEqual) == Some([inner; 2]) =>
            {
                (inner, 3)
            }
            _ => match (matcher.layer(weights), unchanged(matcher, weights)) {
                (Some((&Layer::Softmax { axis, log: false }, _, &[x])), _) => {
                    return (axis == -1 || axis + 1 == matcher.graph.shape(x).len() as isize)
                        .then_some(x);
                }
                (_, inner) => (inner?, 1),
            },
        };
    }
    None
}

/// The input of a cast among floats, or of a reshaping that leaves the matrices whole.
fn unchanged(matcher: &Matcher<'_>, value: Value) -> Option<Value> {
    let (graph, node) = (&matcher.graph, matcher.graph.producer(value)?);
    let inner = *node.inputs.first()?;
    match node.kind {
        Kind::Cast(_) => graph.dtype(inner).is_float(),
        Kind::View(Rearrangement::Reshape(_)) => {
            graph.shape(inner).ends_with(graph.shape(value).last_chunk::<2>()?)
        }
        _ => false,
    }
    .then_some(inner)
}

fn scores(matcher: &Matcher<'_>, value: Value, depth: usize) -> Option<Scores> {
    let (graph, node) =
        (&matcher.graph, matcher.graph.producer(value).filter(|_| matcher.has_readers(value, 1))?);
    if let Some(factors) = product(matcher, value) {
        return Some(Scores { factors: factors.into(), scale: 1.0, ..Scores::default() });
    }
    let inner = |x| scores(matcher, x, depth.checked_sub(1)?);
    if let Some(x) = unchanged(matcher, value) {
        return inner(x);
    }
    if let Some((x, factor)) = matcher.scaled(value) {
        let mut found = inner(x)?;
        found.scale *= factor;
        found.masks.iter_mut().for_each(|mask| mask.factor *= factor);
        return Some(found);
    }
    let masked = |x, addend, only| {
        let mut found = inner(x).filter(|_| graph.shape(x) == graph.shape(value))?;
        found.masks.push(Mask { shape: graph.shape(value).into(), factor: 1.0, addend, only });
        Some(found)
    };
    let hides = |value| matcher.number(value).is_some_and(|number| number < HIDING);
    match (&node.kind, &node.inputs[..]) {
        (Kind::Where, &[condition, x, low]) if hides(low) => {
            masked(x, low, Some((condition, false)))
        }
        (Kind::Where, &[condition, low, x]) if hides(low) => {
            masked(x, low, Some((condition, true)))
        }
        _ => matcher.either(value, BinaryOp::Add).find_map(|[x, addend]| masked(x, addend, None)),
    }
}

/// What is added to scores of this shape in all.
fn sum(matcher: &mut Matcher<'_>, masks: &[Mask], whole: &[usize]) -> Option<Value> {
    let mut total = None;
    for Mask { shape, factor, addend, only } in masks {
        let (mut addend, dtype) = (*addend, matcher.graph.dtype(*addend));
        if let Some((condition, hidden)) = *only {
            let zero = matcher.graph.scalar(0, dtype).ok()?;
            addend = matcher.add(
                Op::where_(),
                &if hidden { [condition, addend, zero] } else { [condition, zero, addend] },
            )?;
            // It replaces what earlier masks have added.
            if let Some(earlier) = total {
                total = Some(matcher.add(
                    Op::where_(),
                    &if hidden { [condition, zero, earlier] } else { [condition, earlier, zero] },
                )?);
            }
        }
        if *factor != 1.0 {
            let factor = matcher.graph.scalar(*factor, dtype.promote(DType::F32)).ok()?;
            addend = matcher.add(BinaryOp::Mul, &[addend, factor])?;
        }
        if shape != whole || !dtype.is_float() {
            return None;
        }
        total =
            Some(total.map_or(Some(addend), |total| matcher.add(BinaryOp::Add, &[total, addend]))?);
    }
    total
}

/// If each of some heads is repeated to give those of `value`, those heads.
fn shared_heads(matcher: &Matcher<'_>, mut value: Value) -> Option<Value> {
    let (graph, shape) = (&matcher.graph, matcher.graph.shape(value));
    let view = |value| match graph.producer(value) {
        Some(crate::graph::builder::Node { kind: Kind::View(view), inputs, .. }) => {
            Some((view, inputs[0]))
        }
        _ => None,
    };
    if let Some((Rearrangement::Permute(outer), between)) = view(value) {
        let (Rearrangement::Permute(inner), source) = view(between)? else { return None };
        value = outer.iter().map(|&axis| inner[axis as usize]).eq(0..4).then_some(source)?;
    }
    let (Rearrangement::Reshape(_), repeated) = view(value)? else { return None };
    let (Rearrangement::Broadcast(_), single) = view(repeated)? else { return None };
    let (Rearrangement::Reshape(_), heads) = view(single)? else { return None };
    let &[batch, groups, keys, width] = graph.shape(heads) else { return None };
    let fits = graph.shape(single) == [batch, groups, 1, keys, width]
        && graph.shape(repeated) == [batch, groups, shape[1] / groups, keys, width]
        && shape == [batch, shape[1] / groups * groups, keys, width];
    fits.then_some(heads)
}
