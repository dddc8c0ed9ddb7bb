//! An array problem's operands: as its caller states them, and as a back end walks them.

use std::fmt;

use smallvec::SmallVec;

use crate::{DType, Layout, Result};

/// What an operand is for. Each [`super::Algorithm`] lists those that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// What is compared.
    Keys,
    /// What is folded, chosen, counted or carried along.
    Values,
    /// A merge's second sequence, or what a search looks for.
    OtherKeys,
    /// The values of a merge's second sequence.
    OtherValues,
    /// What a selection tests in place of the values.
    Flags,
    /// Where segments, runs or ranges start.
    Begins,
    /// One past each segment's last item.
    Ends,
    /// Where ranges are copied to.
    Targets,
    /// How long runs or ranges are.
    Lengths,
    /// The bounds of bins.
    Edges,
    /// Positions in a sequence.
    Indices,
    /// How many there are.
    Count,
    /// One of several alike.
    Numbered(u8),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherKeys => f.write_str("other keys"),
            Self::OtherValues => f.write_str("other values"),
            Self::Count => f.write_str("counts"),
            Self::Numbered(number) => write!(f, "items of array {number}"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// Rows of items, as the caller states them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// What it is for.
    pub role: Role,
    /// The element type.
    pub dtype: DType,
    /// The neighbouring elements that make one item. A plain type of the user's is several.
    pub width: usize,
    /// Where each item's first element is, with strides in elements. The sequence's mode is last.
    pub layout: Layout,
    /// A power of two that every run's pointer will be a multiple of, in bytes.
    pub alignment: usize,
}

impl Operand {
    /// Items of one element, which promise only that element's alignment.
    pub fn new(role: Role, dtype: DType, layout: Layout) -> Self {
        Self { role, dtype, width: 1, layout, alignment: dtype.alignment() }
    }

    /// The same operand, promising more alignment.
    pub fn aligned_to(self, alignment: usize) -> Self {
        Self { alignment: alignment.max(self.dtype.alignment()), ..self }
    }

    /// The layout of every element: the items' modes, and then their width.
    pub fn element_layout(&self) -> Result<Layout> {
        if self.width == 1 {
            return Ok(self.layout.clone());
        }
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        Layout::new(&[shape, &[self.width]].concat(), &[strides, &[1]].concat())
    }
}

/// An operand over [`super::ArrayProblem::rows`]. Steps are in bytes, and may be zero or negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sequences {
    /// What it is for.
    pub role: Role,
    /// Its place among a run's inputs, or among its outputs.
    pub index: usize,
    /// The element type.
    pub dtype: DType,
    /// The elements in an item.
    pub width: usize,
    /// The items in each row.
    pub len: usize,
    /// From one item to the next; an item's size if there is no next.
    pub step: isize,
    /// One step for each mode of the rows.
    pub row_steps: SmallVec<[isize; 4]>,
    /// A power of two that the address of every row's first item is a multiple of.
    pub alignment: usize,
}

impl Sequences {
    /// The bytes in one item.
    #[inline]
    pub fn item_bytes(&self) -> usize {
        self.dtype.size() * self.width
    }

    /// Whether each row's items follow one another with no gaps.
    #[inline]
    pub fn is_packed(&self) -> bool {
        self.step == self.item_bytes() as isize
    }

    /// The largest aligned word, of up to 16 bytes, that every item is a whole number of.
    pub fn word_bytes(&self) -> usize {
        1 << (self.item_bytes() | self.step.unsigned_abs() | self.alignment | 16).trailing_zeros()
    }

    /// The bytes from the run's pointer to the first item of a row. The last mode counts fastest.
    #[inline]
    pub fn row_offset(&self, rows: &[usize], mut row: usize) -> isize {
        let Some((first, others)) = self.row_steps.split_first() else { return 0 };
        let mut offset = 0;
        for (extent, step) in rows[1..].iter().zip(others).rev() {
            offset += (row % extent) as isize * step;
            row /= extent;
        }
        offset + row as isize * first
    }
}
