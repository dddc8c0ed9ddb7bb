//! Rewrites of a graph's nodes. Each goes once through them, and looks only a few nodes back.

mod attention;
mod batch_norm;
mod broadcast;
mod gelu;
mod norm;
mod precision;
mod softmax;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub(super) use self::broadcast::defer_broadcasts;
pub(super) use self::precision::set_precision;
use super::builder::Node;
use super::op::Kind;
use super::{Graph, Op, Value};
use crate::nn::recipe::{Layer, Options};
use crate::{BinaryOp, DType, Result, UnaryOp};

/// Calls `rule` on each node, whose inputs have been replaced already, and on its former inputs.
/// The rule may add nodes, and give values to replace the outputs.
fn rewrite(
    graph: &mut Graph,
    mut rule: impl FnMut(&mut Graph, &Node, &[Value]) -> Result<Option<Vec<Value>>>,
) -> Result<()> {
    let mut replaced = FxHashMap::<Value, Value>::default();
    for index in graph.live_nodes() {
        let former = graph.nodes[index].inputs.clone();
        for input in &mut graph.nodes[index].inputs {
            *input = *replaced.get(input).unwrap_or(input);
        }
        let node = graph.nodes[index].clone();
        (graph.scope, graph.position) = (Some(node.name.clone()), Some(node.position));
        if let Some(values) = rule(graph, &node, &former)? {
            replaced.extend(node.outputs.iter().copied().zip(values));
        }
    }
    for port in &mut graph.outputs {
        port.value = *replaced.get(&port.value).unwrap_or(&port.value);
    }
    Ok(())
}

/// Looks for a spelled-out form that ends in a node, and adds the operation that it stands for.
type Pattern = fn(&mut Matcher<'_>, Value) -> Option<Value>;

/// Each with the name that it is counted under. Those without only extend an earlier find.
const PATTERNS: [(&str, Pattern); 6] = [
    ("GELU", gelu::recognise),
    ("layer or RMS norm", norm::recognise),
    ("", norm::absorb_parameter),
    ("softmax", softmax::recognise),
    ("attention", attention::recognise),
    ("batch norm after a convolution", batch_norm::fold),
];

/// Replaces the spelled-out forms, and counts them.
pub(super) fn recognise(graph: &mut Graph) -> Result<BTreeMap<&'static str, usize>> {
    let (mut counts, mut readers) = (BTreeMap::new(), FxHashMap::<Value, usize>::default());
    let read = graph.live_nodes().into_iter().flat_map(|node| &graph.nodes[node].inputs);
    for &value in read.chain(graph.outputs.iter().map(|port| &port.value)) {
        *readers.entry(value).or_default() += 1;
    }
    rewrite(graph, |graph, node, _| {
        let &[root] = &node.outputs[..] else { return Ok(None) };
        if !graph.dtype(root).is_float() || graph.len(root) == 0 {
            return Ok(None);
        }
        for (name, pattern) in PATTERNS {
            let found = pattern(&mut Matcher { graph, readers: &readers }, root);
            if let Some(value) =
                found.filter(|&value| graph.spec(value).ok() == graph.spec(root).ok())
            {
                *counts.entry(name).or_default() += 1;
                readers.insert(value, readers.get(&root).copied().unwrap_or(0));
                return Ok(Some(vec![value]));
            }
        }
        Ok(None)
    })?;
    counts.remove("");
    Ok(counts)
}

/// Computes once what several nodes compute from the same inputs.
pub(super) fn share_repeats(graph: &mut Graph) -> Result<()> {
    let mut known = FxHashMap::<_, Vec<Value>>::default();
    rewrite(graph, |graph, node, _| {
        if let Kind::Engine(_) = node.kind {
            return Ok(None);
        }
        // Equal constants need not be one value.
        let source = |&x: &Value| graph.values[x.index].recipe.ok_or(x);
        let key = (node.kind.fingerprint(), Vec::from_iter(node.inputs.iter().map(source)));
        Ok(Some(known.entry(key).or_insert_with(|| node.outputs.clone()).clone()))
    })
}

struct Matcher<'a> {
    graph: &'a mut Graph,
    readers: &'a FxHashMap<Value, usize>,
}

impl Matcher<'_> {
    /// None if the operation does not suit these inputs after all.
    fn add(&mut self, op: impl Into<Op>, inputs: &[Value]) -> Option<Value> {
        self.graph.apply(op, inputs).ok()
    }

    fn reshaped(&mut self, value: Value, shape: &[usize]) -> Option<Value> {
        if self.graph.shape(value) == shape {
            Some(value)
        } else {
            self.add(Op::reshape(shape), &[value])
        }
    }

    fn broadcast(&mut self, value: Value, shape: &[usize]) -> Option<Value> {
        if self.graph.shape(value) == shape {
            Some(value)
        } else {
            self.add(Op::broadcast(shape), &[value])
        }
    }

    /// Whether at most so many inputs of nodes are this value, so that no other needs it.
    fn has_readers(&self, value: Value, count: usize) -> bool {
        self.readers.get(&value).is_none_or(|&readers| readers <= count)
    }

    fn number(&self, value: Value) -> Option<f64> {
        self.graph.constant_of(value).filter(|_| self.graph.len(value) == 1)?.number(0)
    }

    fn unary(&self, value: Value, op: UnaryOp) -> Option<Value> {
        let node = self.graph.producer(value)?;
        let is_it = match node.kind.layer() {
            Some((Layer::Activation(function), _)) => function.name() == op.name(),
            _ => matches!(node.kind, Kind::Unary(own) if own == op),
        };
        is_it.then(|| node.inputs[0])
    }

    fn binary(&self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        let node = self.graph.producer(value)?;
        matches!(node.kind, Kind::Binary(own) if own == op)
            .then(|| [node.inputs[0], node.inputs[1]])
    }

    /// The operands of an operator that commutes, in both orders.
    fn either(&self, value: Value, op: BinaryOp) -> impl Iterator<Item = [Value; 2]> + use<> {
        self.binary(value, op).into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
    }

    fn layer(&self, value: Value) -> Option<(&Layer, &Options, &[Value])> {
        let node = self.graph.producer(value).filter(|node| node.outputs.len() == 1)?;
        node.kind.layer().map(|(layer, options)| (layer, options, &node.inputs[..]))
    }

    /// What `value` is a known multiple of, and the factor.
    fn scaled(&self, value: Value) -> Option<(Value, f64)> {
        let quotient =
            self.binary(value, BinaryOp::Div).and_then(|[x, y]| Some((x, self.number(y)?.recip())));
        let product =
            || self.either(value, BinaryOp::Mul).find_map(|[x, y]| Some((x, self.number(y)?)));
        quotient
            .or_else(product)
            .filter(|&(x, _)| self.graph.spec(x).ok() == self.graph.spec(value).ok())
    }

    /// Whether a number is another, but for a few roundings to the type of `value`.
    fn is_about(&self, number: f64, exact: f64, value: Value) -> bool {
        let epsilon = match self.graph.dtype(value) {
            DType::Bf16 => crate::bf16::EPSILON.into(),
            DType::F16 => crate::f16::EPSILON.into(),
            DType::F32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        };
        (number - exact).abs() <= 2.0 * epsilon * exact.abs()
    }
}
