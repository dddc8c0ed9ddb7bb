//! `d / sqrt(mean(d²) + epsilon)` over the last axes, where `d` is `x - mean(x)` or `x` itself.

use super::Matcher;
use crate::graph::Value;
use crate::graph::op::Kind;
use crate::nn::recipe::{Layer, Statistics};
use crate::nn::{Activation, Operation};
use crate::{BinaryOp, ReduceOp, UnaryOp};

pub(super) fn recognise(matcher: &mut Matcher<'_>, root: Value) -> Option<Value> {
    let root_of = |value| matcher.unary(value, UnaryOp::Sqrt);
    let with = |value, op, number| {
        matcher.binary(value, op).filter(|&[_, y]| matcher.number(y) == Some(number))
    };
    let inverse_root_of = |value| {
        let one_over =
            matcher.binary(value, BinaryOp::Div).filter(|&[x, _]| matcher.number(x) == Some(1.0));
        let inverse = matcher.unary(value, UnaryOp::Rcp).or(one_over.map(|[_, y]| y));
        inverse.and_then(root_of).or_else(|| Some(with(value, BinaryOp::Pow, -0.5)?[0]))
    };
    let quotient = matcher.binary(root, BinaryOp::Div).and_then(|[d, y]| Some((d, root_of(y)?)));
    let (d, padded) = quotient.or_else(|| {
        matcher.either(root, BinaryOp::Mul).find_map(|[d, y]| Some((d, inverse_root_of(y)?)))
    })?;
    let (variance, epsilon) =
        matcher.either(padded, BinaryOp::Add).find_map(|[x, y]| Some((x, matcher.number(y)?)))?;
    let (square, axes) = mean(matcher, variance)?;
    let squared = match matcher.layer(square) {
        Some((Layer::Activation(Activation::Square), _, &[x])) => x,
        _ => with(square, BinaryOp::Pow, 2.0)
            .or_else(|| matcher.binary(square, BinaryOp::Mul).filter(|[a, b]| a == b))?[0],
    };
    let centred = |d| {
        let [x, centre] = matcher.binary(d, BinaryOp::Sub)?;
        (mean(matcher, centre)? == (x, axes)).then_some(x)
    };
    match centred(d) {
        Some(x) if centred(squared) == Some(x) => {
            matcher.add(Operation::layer_norm(axes, epsilon), &[x])
        }
        _ if squared == d => matcher.add(Operation::rms_norm(axes, epsilon), &[d]),
        _ => None,
    }
}

/// What `value` is the mean of, and over how many last axes.
fn mean(matcher: &Matcher<'_>, value: Value) -> Option<(Value, usize)> {
    let node = matcher.graph.producer(value)?;
    let Kind::Reduce(ReduceOp::Mean, axes) = &node.kind else { return None };
    (*axes.first()? as usize + axes.len() == matcher.graph.shape(value).len())
        .then(|| (node.inputs[0], axes.len()))
}

/// Makes a factor or an addend over the normalised axes the scale or the bias of a norm.
pub(super) fn absorb_parameter(matcher: &mut Matcher<'_>, root: Value) -> Option<Value> {
    let factors = matcher.either(root, BinaryOp::Mul).map(|pair| (pair, true));
    let mut pairs = factors.chain(matcher.either(root, BinaryOp::Add).map(|pair| (pair, false)));
    let (kind, mut inputs, parameter, shape) = pairs.find_map(|([y, parameter], is_scale)| {
        let (&Layer::Norm { over: Statistics::LastAxes { count, .. }, .. }, options, inputs) =
            matcher.layer(y)?
        else {
            return None;
        };
        let (graph, whole) = (&matcher.graph, matcher.graph.shape(y));
        let shape = &whole[whole.len() - count..];
        let fits = graph.shape(parameter).ends_with(shape)
            && graph.len(parameter) == shape.iter().product::<usize>();
        let is_free = !(options.bias || is_scale && options.scale);
        let kind = graph.producer(y)?.kind.with_options(|options| {
            *(if is_scale { &mut options.scale } else { &mut options.bias }) = true
        });
        (fits && is_free && matcher.has_readers(y, 1))
            .then(|| (kind, inputs.to_vec(), parameter, shape.to_vec()))
    })?;
    inputs.push(matcher.reshaped(parameter, &shape)?);
    matcher.add(kind, &inputs)
}
