//! Runs one node's operation by itself, for a front door that knows operations by their saved names.

use wootz_core::invalid;

use super::Op;
use super::op::Kind;
use crate::{Device, Error, Result, Spec, Stream, View, ViewMut};

impl Op {
    /// What [`run_into`](Self::run_into) may be given for these inputs.
    #[doc(hidden)]
    pub fn outputs(&self, device: &Device, inputs: &[View<'_>]) -> Result<Vec<Spec>> {
        Ok(match &self.kind {
            Kind::Tensor(operation) => vec![operation.plan(device, inputs)?.output().clone()],
            Kind::Array(operation) => operation.plan(device, inputs)?.outputs().into(),
            Kind::Nn(operation) => operation.plan(device, inputs)?.outputs().into(),
            _ => return Err(self.needs_a_graph()),
        })
    }

    #[doc(hidden)]
    pub fn run_into(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        mut outputs: Vec<ViewMut<'_>>,
    ) -> Result<()> {
        match (&self.kind, outputs.len()) {
            (Kind::Tensor(operation), 1) => operation.run_into(stream, inputs, outputs.remove(0)),
            (Kind::Tensor(operation), count) => {
                Err(invalid!("{operation} has 1 output, not {count}"))
            }
            (Kind::Array(operation), _) => operation.run_into(stream, inputs, &mut outputs),
            (Kind::Nn(operation), _) => operation.run_into(stream, inputs, &mut outputs),
            _ => Err(self.needs_a_graph()),
        }
    }

    fn needs_a_graph(&self) -> Error {
        let name = self.kind.name();
        invalid!("{name} is only a graph's node; tensor.*, array.* and nn.* also run by themselves")
    }
}
