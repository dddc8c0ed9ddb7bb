//! `wootz::graph` and `wootz::onnx`, as the classes that `wootz.graph` and `wootz.onnx` are written over.

mod builder;
mod options;
mod run;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wootz::graph::Op;

pub use self::builder::{Builder, Handle, Node};
pub use self::options::{Options, engines};
pub use self::run::{Compiled, Model};
use crate::error::value_error;

/// The first of a call's operands that is a value of a graph.
#[inline]
pub fn handle_among<'a, 'py>(
    mut objects: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
) -> Option<Borrowed<'a, 'py, PyAny>> {
    objects.find(|object| object.is_instance_of::<Handle>())
}

/// Adds a node to the graph of `handle`, and gives its outputs.
#[cold]
pub fn record<'py>(
    handle: &Bound<'py, PyAny>,
    op: impl Into<Op>,
    inputs: &Bound<'py, PyTuple>,
    is_in_place: bool,
) -> PyResult<Bound<'py, PyTuple>> {
    if is_in_place {
        return Err(value_error!(
            "a node of a graph takes no out, alpha, beta or workspace, and changes nothing in place"
        ));
    }
    Ok(handle.getattr("graph")?.call_method1("_add", (Node(op.into()), inputs))?.cast_into()?)
}
