//! Moves a broadcast past the element-wise nodes that read it.
//!
//! Exporters spread a padding mask over every query before they finish it. Left as a view, it is
//! computed for one query, and its readers find it in their caches.

use super::rewrite;
use crate::graph::builder::Node;
use crate::graph::op::Kind;
use crate::graph::view::Rearrangement;
use crate::graph::{Graph, Op, Value};
use crate::steps::views::broadcast_shapes;
use crate::{DType, Result};

/// The most broadcasts in a row that are looked through, which keeps the pass linear.
const DEPTH: usize = 4;

pub(in crate::graph) fn defer_broadcasts(graph: &mut Graph) -> Result<()> {
    rewrite(graph, |graph, node, _| {
        let (Kind::Unary(_) | Kind::Binary(_) | Kind::Where | Kind::Cast(_)) = node.kind else {
            return Ok(None);
        };
        let (output, mut inputs, mut shape) = (node.outputs[0], Vec::new(), Vec::new());
        for &input in &node.inputs {
            let mut input = graph.before_broadcasts(input);
            if graph.dtype(input) == DType::Bool
                && let Some(flag) = graph.only_number(input)
            {
                input = graph.scalar(flag as u8, DType::Bool)?;
            }
            shape = broadcast_shapes(&shape, graph.shape(input))?;
            inputs.push(input);
        }
        if shape.iter().product::<usize>() >= graph.len(output) {
            return Ok(None);
        }
        let (few, spread) =
            (graph.apply(node.kind.clone(), &inputs)?, Op::broadcast(graph.shape(output)));
        Ok(Some(vec![graph.apply(spread, &[few])?]))
    })
}

impl Graph {
    fn before_broadcasts(&self, value: Value) -> Value {
        (0..DEPTH).fold(value, |value, _| match self.producer(value) {
            Some(Node { kind: Kind::View(Rearrangement::Broadcast(_)), inputs, .. }) => inputs[0],
            _ => value,
        })
    }

    /// The number that every element of a constant is, if there is one.
    pub(super) fn only_number(&self, value: Value) -> Option<f64> {
        let constant = self.constant_of(self.before_broadcasts(value))?;
        let (original, size) = (constant.original().ok()?, self.dtype(value).size());
        let bytes = original.host_bytes();
        (*bytes.get(size..)? == bytes[..bytes.len() - size]).then(|| constant.number(0))?
    }
}
