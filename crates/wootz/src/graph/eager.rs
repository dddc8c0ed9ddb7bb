//! Runs one node's operation by itself, for a front door that knows operations by their saved names.

use wootz_core::invalid;

use super::Op;
use super::op::Kind;
use crate::{Device, Error, Result, Spec, Stream, View, ViewMut};

/// What [`run_op_into`] may be given for these inputs.
pub fn op_outputs(op: &Op, device: &Device, inputs: &[View<'_>]) -> Result<Vec<Spec>> {
    Ok(match &op.kind {
        Kind::Tensor(operation) => vec![operation.plan(device, inputs)?.output().clone()],
        Kind::Array(operation) => operation.plan(device, inputs)?.outputs().into(),
        Kind::Nn(operation) => operation.plan(device, inputs)?.outputs().into(),
        other => return Err(needs_a_graph(other)),
    })
}

/// Computes into `outputs`, with no graph.
pub fn run_op_into(
    op: &Op,
    stream: &Stream,
    inputs: &[View<'_>],
    mut outputs: Vec<ViewMut<'_>>,
) -> Result<()> {
    match (&op.kind, outputs.len()) {
        (Kind::Tensor(operation), 1) => operation.run_into(stream, inputs, outputs.remove(0)),
        (Kind::Tensor(operation), count) => Err(invalid!("{operation} has 1 output, not {count}")),
        (Kind::Array(operation), _) => operation.run_into(stream, inputs, &mut outputs),
        (Kind::Nn(operation), _) => operation.run_into(stream, inputs, &mut outputs),
        (other, _) => Err(needs_a_graph(other)),
    }
}

fn needs_a_graph(kind: &Kind) -> Error {
    let name = kind.name();
    invalid!("{name} is only a graph's node; tensor.*, array.* and nn.* also run by themselves")
}
