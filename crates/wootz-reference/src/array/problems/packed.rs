//! Problems with packed, well-aligned operands.

use wootz_core::array::Role::{self, *};
use wootz_core::array::{Algorithm, ArrayProblem, Operand};
use wootz_core::{DType, Layout, Result};

use crate::verify::region::GOOD_ALIGNMENT;

/// An item's type: a [`DType`], or one with a width.
#[derive(Clone, Copy, Debug)]
pub struct Item(pub DType, pub usize);

impl From<DType> for Item {
    fn from(dtype: DType) -> Self {
        Self(dtype, 1)
    }
}

impl From<(DType, usize)> for Item {
    fn from((dtype, width): (DType, usize)) -> Self {
        Self(dtype, width)
    }
}

/// One sequence, which a `usize` converts to, or several.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// The extents of the rows' modes.
    pub rows: Vec<usize>,
    /// The items in each row.
    pub len: usize,
    /// Whether the sequence's mode is the slowest in memory.
    pub transposed: bool,
    /// How many segments there are.
    pub segments: Option<usize>,
}

impl From<usize> for Shape {
    fn from(len: usize) -> Self {
        Self { len, ..Self::default() }
    }
}

impl Shape {
    /// The rows of a row-major matrix.
    pub fn rows(rows: usize, len: usize) -> Self {
        Self { rows: vec![rows], ..len.into() }
    }

    /// The columns of a row-major matrix.
    pub fn columns(len: usize, columns: usize) -> Self {
        Self { transposed: true, ..Self::rows(columns, len) }
    }

    /// One sequence in `count` segments, with `i64` offsets.
    pub fn segments(len: usize, count: usize) -> Self {
        Self { segments: Some(count), ..len.into() }
    }

    /// The results of a reduction in each row.
    pub(super) fn results(&self) -> usize {
        self.segments.unwrap_or(1)
    }

    fn operand(&self, role: Role, Item(dtype, width): Item, len: usize) -> Result<Operand> {
        let shape = [&self.rows[..], &[len]].concat();
        let pack = if self.transposed { Layout::column_major } else { Layout::row_major };
        let strides: Vec<_> =
            pack(&shape)?.strides().iter().map(|items| items * width as isize).collect();
        let operand = Operand::new(role, dtype, Layout::new(&shape, &strides)?);
        Ok(Operand { width, ..operand.aligned_to(GOOD_ALIGNMENT) })
    }
}

pub(super) const INDEX: Item = Item(DType::I64, 1);

/// An operand's role, item and length.
pub type Part = (Role, Item, usize);

/// Any problem with packed operands. The offsets of the shape's segments follow `inputs`.
pub fn packed(
    algorithm: Algorithm,
    shape: &Shape,
    inputs: &[Part],
    outputs: &[Part],
) -> Result<ArrayProblem> {
    let operands = |parts: &[Part]| -> Result<_> {
        parts.iter().map(|&(role, item, len)| shape.operand(role, item, len)).collect()
    };
    let offsets =
        shape.segments.iter().flat_map(|&count| [Begins, Ends].map(|role| (role, INDEX, count)));
    let inputs: Vec<_> = inputs.iter().copied().chain(offsets).collect();
    ArrayProblem::new(algorithm, operands(&inputs)?, operands(outputs)?)
}

/// The same problem, but for what `edit` does to its algorithm, inputs and outputs.
pub fn edited(
    problem: &ArrayProblem,
    edit: impl FnOnce(&mut Algorithm, &mut Vec<Operand>, &mut Vec<Operand>),
) -> ArrayProblem {
    try_edited(problem, edit).expect("a valid problem")
}

pub(super) fn try_edited(
    problem: &ArrayProblem,
    edit: impl FnOnce(&mut Algorithm, &mut Vec<Operand>, &mut Vec<Operand>),
) -> Result<ArrayProblem> {
    let (inputs, outputs) = problem.stated();
    let (mut inputs, mut outputs) = (inputs.to_vec(), outputs.to_vec());
    let mut algorithm = problem.algorithm().clone();
    edit(&mut algorithm, &mut inputs, &mut outputs);
    ArrayProblem::new(algorithm, inputs, outputs)
}

/// A packed operand of one sequence.
pub fn sequence(role: Role, item: impl Into<Item>, len: usize) -> Operand {
    Shape::default().operand(role, item.into(), len).expect("a valid layout")
}
