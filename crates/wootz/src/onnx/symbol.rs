//! A tensor of the graph that is being built, with the arithmetic that operators are written in.

use std::ops::Range;

use wootz_core::invalid;

use super::trace::{Item, Trace};
use crate::BinaryOp::{self, *};
use crate::graph::{Op, Value};
use crate::nn::Operation;
use crate::{DType, Error, ReduceOp, Result};

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub trace: &'a Trace<'a>,
    pub value: Value,
}

/// A tensor, or a number that takes the type of the tensor that it meets.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Symbol<'a>) -> Result<Symbol<'a>>;
}

impl<'a> Operand<'a> for Symbol<'a> {
    fn beside(self, other: Self) -> Result<Self> {
        if self.dtype() != other.dtype() {
            return Err(Error::Type(format!(
                "its operands are {} and {}, not of one type",
                other.dtype(),
                self.dtype()
            )));
        }
        Ok(self)
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Symbol<'a>) -> Result<Symbol<'a>> {
        other.trace.scalar(self, other.dtype())
    }
}

impl<'a> Operand<'a> for usize {
    fn beside(self, other: Symbol<'a>) -> Result<Symbol<'a>> {
        (self as u64).beside(other)
    }
}

impl<'a> Operand<'a> for u64 {
    fn beside(self, other: Symbol<'a>) -> Result<Symbol<'a>> {
        other.trace.scalar(self, other.dtype())
    }
}

impl From<Symbol<'_>> for Item {
    fn from(symbol: Symbol<'_>) -> Self {
        Self::Tensor(symbol.value)
    }
}

macro_rules! operators {
    ($($method:ident $op:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'a>) -> Result<Self> {
            self.binary($op, other)
        }
    )*};
}

impl<'a> Symbol<'a> {
    operators!(plus Add, minus Sub, times Mul, min Min, max Max, equal Equal, unequal NotEqual, less Less, at_most LessEqual);

    pub fn shape(self) -> Vec<usize> {
        self.trace.graph.borrow().shape(self.value).into()
    }

    pub fn extents<const N: usize>(self) -> Result<[usize; N]> {
        self.shape()
            .try_into()
            .map_err(|shape| invalid!("an operand has shape {shape:?}, but needs {N} axes"))
    }

    pub fn rank(self) -> usize {
        self.trace.graph.borrow().shape(self.value).len()
    }

    pub fn len(self) -> usize {
        self.trace.graph.borrow().len(self.value)
    }

    pub fn dtype(self) -> DType {
        self.trace.graph.borrow().dtype(self.value)
    }

    pub fn is_constant(self) -> bool {
        self.trace.graph.borrow().is_constant(self.value)
    }

    /// A negative one counts from the last.
    pub fn axis(self, given: i64) -> Result<usize> {
        crate::steps::axis(given as isize, self.rank())
    }

    /// Unless it is constant, the graph then holds only for runs in which these are the same.
    pub fn integers(self) -> Result<Vec<i64>> {
        self.trace.elements(self.value)
    }

    /// As for [`Self::integers`].
    pub fn reals(self) -> Result<Vec<f64>> {
        self.trace.elements(self.value)
    }

    pub fn integer(self) -> Result<i64> {
        self.single()?.integers().map(|all| all[0])
    }

    pub fn real(self) -> Result<f64> {
        self.single()?.reals().map(|all| all[0])
    }

    fn single(self) -> Result<Self> {
        if self.len() == 1 {
            Ok(self)
        } else {
            Err(invalid!("an operand has shape {:?}, but must be one number", self.shape()))
        }
    }

    pub fn apply_all(self, op: impl Into<Op>, others: &[Self]) -> Result<Vec<Self>> {
        let inputs = Vec::from_iter([self].iter().chain(others).map(|x| x.value));
        let outputs = self.trace.graph.borrow_mut().apply_all(op, &inputs)?;
        Ok(outputs.into_iter().map(|value| Self { value, ..self }).collect())
    }

    /// The first output of `op` of this and `others`.
    pub fn with(self, op: impl Into<Op>, others: &[Self]) -> Result<Self> {
        self.apply_all(op, others).map(|outputs| outputs[0])
    }

    pub fn apply(self, op: impl Into<Op>) -> Result<Self> {
        self.with(op, &[])
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand<'a>) -> Result<Self> {
        self.with(op, &[other.beside(self)?])
    }

    /// Integers are rounded towards zero.
    pub fn over(self, other: impl Operand<'a>) -> Result<Self> {
        self.binary(if self.dtype().is_integral() { Quot } else { Div }, other)
    }

    /// This times a factor that is often one.
    pub fn scaled(self, factor: f64) -> Result<Self> {
        if factor == 1.0 { Ok(self) } else { self.times(factor) }
    }

    pub fn plus_any(self, addend: Option<Self>) -> Result<Self> {
        addend.map_or(Ok(self), |addend| self.plus(addend))
    }

    /// This where `condition` holds, and else `other`.
    pub fn only_where(self, condition: Self, other: impl Operand<'a>) -> Result<Self> {
        condition.with(Op::where_(), &[self, other.beside(self)?])
    }

    pub fn cast(self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype { Ok(self) } else { self.apply(Op::cast(dtype)) }
    }

    /// In at least `f32`, if it is of floating point.
    pub fn widened(self) -> Result<Self> {
        if self.dtype().is_float() { self.cast(self.dtype().promote(DType::F32)) } else { Ok(self) }
    }

    /// It keeps the type, as ONNX's folds do, so integers wrap and have no mean.
    pub fn reduce(self, op: ReduceOp, axes: &[usize]) -> Result<Self> {
        match self.dtype() {
            _ if axes.is_empty() => Ok(self),
            dtype if op == ReduceOp::Mean && dtype.is_integral() => {
                Err(crate::Error::Type(format!("a mean needs floating point, not {dtype}")))
            }
            dtype => self.apply(Op::reduce(op, &signed(axes)))?.cast(dtype),
        }
    }

    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape { Ok(self) } else { self.apply(Op::reshape(shape)) }
    }

    pub fn flat(self) -> Result<Self> {
        self.reshape(&[self.len()])
    }

    /// With other extents in place of these axes.
    pub fn regrouped(self, axes: Range<usize>, extents: &[usize]) -> Result<Self> {
        let mut shape = self.shape();
        if axes.end > shape.len() {
            return Err(invalid!(
                "an operand has shape {shape:?}, but needs at least {} axes",
                axes.end
            ));
        }
        shape.splice(axes, extents.iter().copied());
        self.reshape(&shape)
    }

    /// With a new axis of extent 1 at this position.
    pub fn unit(self, axis: usize) -> Result<Self> {
        self.regrouped(axis..axis, &[1])
    }

    /// Flat, with so many more axes of extent 1 after its own.
    pub fn trailing(self, count: usize) -> Result<Self> {
        self.reshape(&[&[self.len()], &vec![1; count][..]].concat())
    }

    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape { Ok(self) } else { self.apply(Op::broadcast(shape)) }
    }

    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        if axes.iter().copied().eq(0..self.rank()) {
            Ok(self)
        } else {
            self.apply(Op::permute(&signed(axes)))
        }
    }

    /// With one axis at another position.
    pub fn moved(self, from: usize, to: usize) -> Result<Self> {
        let mut axes = Vec::from_iter((0..self.rank()).filter(|&axis| axis != from));
        axes.insert(to.min(axes.len()), from);
        self.permute(&axes)
    }

    pub fn slice(self, axis: usize, range: Range<usize>) -> Result<Self> {
        if range.start == 0 && self.shape().get(axis) == Some(&range.end) {
            return Ok(self);
        }
        self.apply(Op::slice(axis as isize, range.start, range.len(), 1))
    }

    /// One index of an axis, without that axis.
    pub fn at(self, axis: usize, index: usize) -> Result<Self> {
        self.slice(axis, index..index + 1)?.regrouped(axis..axis + 1, &[])
    }

    pub fn flipped(self, axis: usize) -> Result<Self> {
        let extent = self.shape()[axis];
        self.apply(Op::slice(axis as isize, extent.saturating_sub(1), extent, -1))
    }

    /// `indices` are `i32` or `i64`, and their axes take the place of `axis`.
    pub fn gather(self, axis: usize, indices: Self) -> Result<Self> {
        let mut others = self.shape();
        let extent = others.remove(axis);
        let rows = self.moved(axis, 0)?.reshape(&[extent, others.iter().product()])?;
        let chosen = rows.with(Operation::embedding(), &[indices.flat()?])?;
        let chosen = chosen.reshape(&[&[indices.len()], &others[..]].concat())?;
        chosen.moved(0, axis)?.regrouped(axis..axis + 1, &indices.shape())
    }
}

pub fn concat<'a>(parts: &[Symbol<'a>], axis: usize) -> Result<Symbol<'a>> {
    let (&first, rest) = parts.split_first().ok_or_else(|| invalid!("there is nothing to join"))?;
    rest.iter().try_for_each(|part| part.beside(first).map(drop))?;
    if rest.is_empty() { Ok(first) } else { first.with(Operation::concat(axis as isize), rest) }
}

/// Along a new axis.
pub fn stack<'a>(parts: &[Symbol<'a>], axis: usize) -> Result<Symbol<'a>> {
    concat(&parts.iter().map(|part| part.unit(axis)).collect::<Result<Vec<_>>>()?, axis)
}

fn signed(axes: &[usize]) -> Vec<isize> {
    axes.iter().map(|&axis| axis as isize).collect()
}
