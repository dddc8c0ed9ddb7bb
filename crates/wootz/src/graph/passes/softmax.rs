//! `e / sum(e)` and `d - log(sum(e))` along one axis, where `d` is `x - max(x)` and `e` is `exp(d)`.

use super::Matcher;
use crate::graph::Value;
use crate::graph::op::Kind;
use crate::nn::Operation;
use crate::{BinaryOp, ReduceOp, UnaryOp};

pub(super) fn recognise(matcher: &mut Matcher<'_>, root: Value) -> Option<Value> {
    let folded = |value, op| {
        let node = matcher.graph.producer(value)?;
        let Kind::Reduce(own, axes) = &node.kind else { return None };
        (*own == op && axes.len() == 1).then(|| (node.inputs[0], axes[0]))
    };
    let ([lead, total], is_log) = match matcher.binary(root, BinaryOp::Sub) {
        Some([lowered, logarithm]) => ([lowered, matcher.unary(logarithm, UnaryOp::Log)?], true),
        None => (matcher.binary(root, BinaryOp::Div)?, false),
    };
    let (weights, axis) = folded(total, ReduceOp::Sum)?;
    let lowered = matcher.unary(weights, UnaryOp::Exp)?;
    let [x, top] = matcher.binary(lowered, BinaryOp::Sub)?;
    if lead != if is_log { lowered } else { weights } || folded(top, ReduceOp::Max)? != (x, axis) {
        return None;
    }
    matcher.add(if is_log { Operation::log_softmax } else { Operation::softmax }(axis), &[x])
}
