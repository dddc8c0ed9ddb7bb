//! Rows of items that a launch works on: a problem's operand, or room in the workspace.

use smallvec::SmallVec;
use wootz_core::array::Sequences;
use wootz_core::tensor::{Label, Operand};
use wootz_core::{Arguments, DType, Layout, Result};

use crate::kernel::Writer;

/// No access is wider.
const USEFUL_ALIGNMENT: usize = 16;

/// Which of a run's pointers an array is reached from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Input(usize),
    Output(usize),
    Workspace,
}

/// Somewhere in a run's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub base: Base,
    /// In bytes.
    pub offset: isize,
}

impl Address {
    pub fn locate(self, arguments: &Arguments<'_>) -> *mut u8 {
        let base = match self.base {
            Base::Input(index) => arguments.inputs[index].cast_mut(),
            Base::Output(index) => arguments.outputs[index],
            Base::Workspace => arguments.workspace,
        };
        base.wrapping_offset(self.offset)
    }
}

/// What `Rows` in sequences.cuh describes. Steps are in bytes.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub address: Address,
    pub dtype: DType,
    pub width: usize,
    pub len: usize,
    pub step: isize,
    /// Each row mode's extent and step, slowest first.
    pub rows: SmallVec<[(usize, isize); 2]>,
    /// Of every row's first item.
    pub alignment: usize,
}

impl Array {
    pub fn new(base: Base, operand: &Sequences, rows: &[usize]) -> Self {
        let &Sequences { dtype, width, len, step, alignment, .. } = operand;
        let rows = rows.iter().copied().zip(operand.row_steps.iter().copied()).collect();
        let alignment = alignment.min(USEFUL_ALIGNMENT);
        Self { address: Address { base, offset: 0 }, dtype, width, len, step, rows, alignment }
    }

    /// One packed row at an aligned address.
    pub fn packed(address: Address, dtype: DType, width: usize, len: usize) -> Self {
        let step = (dtype.size() * width) as isize;
        Self {
            address,
            dtype,
            width,
            len,
            step,
            rows: SmallVec::new(),
            alignment: USEFUL_ALIGNMENT,
        }
    }

    pub fn item_bytes(&self) -> usize {
        self.dtype.size() * self.width
    }

    pub fn row_count(&self) -> usize {
        self.rows.iter().map(|&(extent, _)| extent).product()
    }

    pub fn is_packed(&self) -> bool {
        self.step == self.item_bytes() as isize
    }

    /// Whether neighbouring rows' items lie closer together than a row's own.
    pub fn runs_across_rows(&self) -> bool {
        let is_closer = |&(_, step): &(usize, isize)| step.abs() < self.step.abs();
        !self.is_packed() && self.rows.last().is_some_and(is_closer)
    }

    /// An item's type in C++.
    pub fn item_type(&self) -> String {
        let element = Writer::type_name(self.dtype);
        if self.width == 1 { element.into() } else { format!("Item<{element}, {}>", self.width) }
    }

    /// The same items as the widest unsigned words, so that types that are only moved share kernels.
    /// Arrays of one type come out as one type.
    pub fn opaque<const N: usize>(arrays: [Self; N]) -> [Self; N] {
        let bits = |array: &Self| array.item_bytes() | array.step.unsigned_abs() | array.alignment;
        let log = arrays.iter().map(bits).fold(8, |all, bits| all | bits).trailing_zeros();
        let dtype = [DType::U8, DType::U16, DType::U32, DType::U64][log as usize];
        arrays.map(|array| Self { dtype, width: array.item_bytes() >> log, ..array })
    }

    /// `len` items of each row, from item `first` on.
    pub fn slice(&self, first: usize, len: usize) -> Self {
        Self { len, ..self.shifted(first as isize * self.step) }
    }

    /// The same layout, this many bytes on.
    pub fn shifted(&self, bytes: isize) -> Self {
        let address = Address { offset: self.address.offset + bytes, ..self.address };
        let alignment = 1 << (self.alignment | bytes.unsigned_abs()).trailing_zeros();
        Self { address, alignment, ..self.clone() }
    }

    /// This one packed row, cut into rows of these extents that are `len` items long.
    pub fn cut_into(&self, extents: &[usize], len: usize) -> Self {
        let mut step = (len * self.item_bytes()) as isize;
        let bits = if extents.is_empty() { 0 } else { step as usize };
        let mut rows = SmallVec::new();
        for &extent in extents.iter().rev() {
            rows.insert(0, (extent, step));
            step *= extent as isize;
        }
        Self { len, rows, alignment: 1 << (self.alignment | bits).trailing_zeros(), ..self.clone() }
    }

    /// For a tensor problem. Its modes are the rows' and, if it is `whole`, a row's.
    pub fn tensor(&self, whole: bool) -> Result<Operand> {
        let size = self.dtype.size() as isize;
        let row = [(self.len, self.step), (self.width, size)].into_iter().filter(|_| whole);
        let modes = self.rows.iter().copied().chain(row);
        let (shape, strides): (Vec<_>, Vec<_>) =
            modes.map(|(extent, step)| (extent, step / size)).unzip();
        let labels = (0..shape.len() as u32).map(Label);
        Ok(Operand::new(self.dtype, Layout::new(&shape, &strides)?, labels)
            .aligned_to(self.alignment))
    }
}
