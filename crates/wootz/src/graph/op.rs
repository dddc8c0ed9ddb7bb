//! What a node computes.

use std::sync::Arc;

use super::engine::Taken;
use super::view::Rearrangement;
use crate::nn::recipe::{Layer, Options, Recipe};
use crate::nn::{self, Activation};
use crate::{BinaryOp, DType, Operation, ReduceOp, UnaryOp, array};

/// The operation of a node.
///
/// An [`Operation`], an [`array::Operation`], an [`nn::Operation`] or an [`Activation`] converts into
/// one, with the same inputs and outputs. Scale factors are 1, and nothing works in place. An array
/// operation's outputs are not cut to their count, and hold zeros past it.
///
/// So do a [`UnaryOp`] and a [`BinaryOp`], whose operands are broadcast and promoted as in NumPy. A
/// comparison gives `bool`.
///
/// A negative axis counts from the last.
#[derive(Clone, Debug)]
#[must_use]
pub struct Op {
    pub(super) kind: Kind,
    pub(super) name: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    View(Rearrangement),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Where,
    Cast(DType),
    /// A cast that only saves memory, so that fusion may leave its rounding out.
    Narrow(DType),
    Reduce(ReduceOp, Vec<isize>),
    Tensor(Arc<Operation>),
    Array(Arc<array::Operation>),
    Nn(Arc<nn::Operation>),
    /// A subgraph that a plugin has compiled.
    Engine(Arc<Taken>),
}

impl Op {
    /// `x -> y`: the same elements in row-major order, in another shape.
    pub fn reshape(shape: &[usize]) -> Self {
        Kind::View(Rearrangement::Reshape(shape.into())).into()
    }

    /// `x -> y`, whose axis `i` is the input's `axes[i]`.
    pub fn permute(axes: &[isize]) -> Self {
        Kind::View(Rearrangement::Permute(axes.into())).into()
    }

    /// `x -> y`: `count` indices along `axis`, from `start` on and `step` apart.
    pub fn slice(axis: isize, start: usize, count: usize, step: isize) -> Self {
        Kind::View(Rearrangement::Slice { axis, start, count, step }).into()
    }

    /// `x -> y`: repeated to `shape`, as NumPy does it.
    pub fn broadcast(shape: &[usize]) -> Self {
        Kind::View(Rearrangement::Broadcast(shape.into())).into()
    }

    /// `x -> y`: the same bits, as another type of the same size.
    pub fn bitcast(dtype: DType) -> Self {
        Kind::View(Rearrangement::Bitcast(dtype)).into()
    }

    /// `x -> y`. Floats round to nearest even, and towards zero into integers, where they saturate.
    /// Integers wrap.
    pub fn cast(dtype: DType) -> Self {
        Kind::Cast(dtype).into()
    }

    /// `condition, a, b -> y`: `a` where the `bool` condition is true, and else `b`.
    pub fn where_() -> Self {
        Kind::Where.into()
    }

    /// `x -> y`: the fold over these axes, which stay with extent 1.
    ///
    /// As in [`Operation::reduce`] and NumPy, a sum or product of integers has 64 bits, and their
    /// mean is an `f64`.
    pub fn reduce(op: ReduceOp, axes: &[isize]) -> Self {
        Kind::Reduce(op, axes.into()).into()
    }

    /// Names the node in errors, explanations and saved graphs. By default it gets a number.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}

impl Kind {
    /// Counts every axis from the first, and sorts a fold's, so that a node has one spelling. An axis
    /// that the input lacks is left for the node's check to name.
    pub fn normalize_axes(&mut self, rank: usize) {
        let normalize = |axis: &mut isize| {
            *axis = crate::steps::axis(*axis, rank).map_or(*axis, |axis| axis as isize);
        };
        match self {
            Self::View(Rearrangement::Permute(axes)) => axes.iter_mut().for_each(normalize),
            Self::View(Rearrangement::Slice { axis, .. }) => normalize(axis),
            Self::Reduce(_, axes) => {
                axes.iter_mut().for_each(normalize);
                axes.sort_unstable();
            }
            _ => {}
        }
    }

    /// The layer and its options, unless this is a gradient or gives what one needs.
    pub fn layer(&self) -> Option<(&Layer, &Options)> {
        let Self::Nn(operation) = self else { return None };
        let Recipe { layer, options } = &operation.recipe;
        (options.gradient.is_none() && !options.for_gradient).then_some((layer, options))
    }

    /// This layer with other options.
    pub fn with_options(&self, change: impl FnOnce(&mut Options)) -> Self {
        let mut kind = self.clone();
        if let Self::Nn(operation) = &mut kind {
            change(&mut Arc::make_mut(operation).recipe.options);
        }
        kind
    }

    /// Equal only for equal operations.
    pub fn fingerprint(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128(format!("{self:?}").as_bytes())
    }

    pub fn runs_on_the_host(&self) -> bool {
        match self {
            Self::Array(operation) => !operation.has_source(),
            other => !matches!(other, Self::Engine(_)),
        }
    }
}

macro_rules! conversions {
    ($($type:ty => $kind:expr),*) => {$(
        impl From<$type> for Op {
            fn from(value: $type) -> Self {
                Self { kind: $kind(value.into()), name: None }
            }
        }
    )*};
}
conversions! {
    Kind => std::convert::identity,
    UnaryOp => Kind::Unary,
    BinaryOp => Kind::Binary,
    Operation => Kind::Tensor,
    array::Operation => Kind::Array,
    nn::Operation => Kind::Nn
}

impl From<Activation> for Op {
    fn from(function: Activation) -> Self {
        nn::Operation::activation(function).into()
    }
}
