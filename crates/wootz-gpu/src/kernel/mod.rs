//! A kernel's text and its parameter. The text holds types and tile shapes; extents, strides,
//! pointers and scalars are in the parameter, so that many problems share one kernel.

mod operands;
mod parameters;
mod sliding;
mod sources;
mod tensor_map;
mod writer;

pub(crate) use operands::{Base, Bounds, Operands, Slot};
pub(crate) use parameters::{Addresses, Grid, Parameters, reciprocal};
pub(crate) use sliding::{Sliding, Traversal};
pub use sources::HEADERS;
pub(crate) use sources::expand;
pub(crate) use tensor_map::{TENSOR_MAP_BYTES, TensorMap};
pub(crate) use writer::{Access, Writer};

/// One instantiation of an engine. Comparing two does not touch the files' text, so it is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub entry: &'static str,
    pub threads: usize,
    pub shared_bytes: usize,
    /// Whether it waits for the launch before it, and so may be started before that one is done.
    pub starts_early: bool,
    /// Its configuration and expressions, between the `#include` lines of its files.
    pub source: String,
}

impl Kernel {
    /// A tensor engine's kernel, made to wait for the launch before it.
    pub fn starting_early(&self) -> Self {
        let source = format!("#define WOOTZ_STARTS_EARLY\n{}", self.source);
        Self { starts_early: true, source, ..*self }
    }

    /// The whole translation unit.
    pub fn text(&self) -> String {
        expand(&self.source)
    }
}
