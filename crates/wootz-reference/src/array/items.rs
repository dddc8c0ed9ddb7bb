//! An operand's items, packed on the host, and where they lie in the operand itself.

use std::ops::Range;

use wootz_core::array::{Operand, Role};
use wootz_core::{DType, Layout};

use crate::number::Number;

/// The length of each of an operand's rows.
pub(super) fn row_len(operand: &Operand) -> usize {
    operand.layout.shape()[operand.layout.rank() - 1]
}

/// The number of an operand's rows.
pub(super) fn row_count(operand: &Operand) -> usize {
    operand.layout.shape()[..operand.layout.rank() - 1].iter().product()
}

pub(super) fn element_layout(operand: &Operand) -> Layout {
    operand.element_layout().expect("a checked problem has valid layouts")
}

/// The bytes from the operand's pointer to each item, in row-major order.
pub(super) fn item_offsets(operand: &Operand) -> impl Iterator<Item = isize> {
    let Operand { layout, dtype, .. } = operand;
    (0..layout.len()).map(|mut position| {
        let mut offset = 0;
        for (extent, stride) in layout.shape().iter().zip(layout.strides()).rev() {
            offset += (position % extent) as isize * stride;
            position /= extent;
        }
        offset * dtype.size() as isize
    })
}

/// Each item's bytes in an image of the operand, which starts at its lowest element.
fn image_ranges(operand: &Operand) -> impl Iterator<Item = Range<usize>> {
    let lowest = element_layout(operand).span().start * operand.dtype.size() as isize;
    let size = operand.dtype.size() * operand.width;
    item_offsets(operand).map(move |offset| {
        let start = if size == 0 { 0 } else { (offset - lowest) as usize };
        start..start + size
    })
}

/// Every item of an operand, one row after another.
#[derive(Clone, Debug)]
pub(super) struct Items {
    pub(super) role: Role,
    pub(super) dtype: DType,
    pub(super) width: usize,
    /// The items in each row.
    pub(super) len: usize,
    /// The items in all rows.
    pub(super) count: usize,
    pub(super) bytes: Vec<u8>,
}

impl Items {
    pub(super) fn zeros(operand: &Operand) -> Self {
        let &Operand { role, dtype, width, ref layout, .. } = operand;
        let bytes = vec![0; layout.len() * width * dtype.size()];
        Self { role, dtype, width, len: row_len(operand), count: layout.len(), bytes }
    }

    pub(super) fn from_image(operand: &Operand, image: &[u8]) -> Self {
        let mut items = Self::zeros(operand);
        for (index, range) in image_ranges(operand).enumerate() {
            items.item_mut(index).copy_from_slice(&image[range]);
        }
        items
    }

    /// The operand's bytes from its lowest element to its highest, with `filler` in the gaps.
    pub(super) fn to_image(&self, operand: &Operand, filler: u8) -> Vec<u8> {
        let mut image = vec![filler; element_layout(operand).span().len() * self.dtype.size()];
        for (index, range) in image_ranges(operand).enumerate() {
            image[range].copy_from_slice(self.item(index));
        }
        image
    }

    pub(super) fn item_bytes(&self) -> usize {
        self.dtype.size() * self.width
    }

    pub(super) fn item(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.item_bytes()..][..self.item_bytes()]
    }

    pub(super) fn item_mut(&mut self, index: usize) -> &mut [u8] {
        let size = self.item_bytes();
        &mut self.bytes[index * size..][..size]
    }

    /// An item's first element.
    pub(super) fn number(&self, index: usize) -> Number {
        Number::read(self.dtype, self.item(index))
    }

    pub(super) fn numbers(&self, index: usize) -> Vec<Number> {
        let elements = self.item(index).chunks(self.dtype.size());
        elements.map(|element| Number::read(self.dtype, element)).collect()
    }

    pub(super) fn integer(&self, index: usize) -> i128 {
        self.number(index).to_integer()
    }

    pub(super) fn set(&mut self, index: usize, numbers: &[Number]) {
        let dtype = self.dtype;
        for (number, element) in numbers.iter().zip(self.item_mut(index).chunks_mut(dtype.size())) {
            number.write(dtype, element);
        }
    }

    pub(super) fn set_integers(&mut self, integers: impl IntoIterator<Item = i128>) {
        for (index, integer) in (0..self.count).zip(integers) {
            self.set(index, &[Number::Integer(integer)]);
        }
    }

    /// The positions of one row's items.
    pub(super) fn row(&self, row: usize) -> Range<usize> {
        row * self.len..(row + 1) * self.len
    }

    /// An item, in words.
    pub(super) fn show(&self, index: usize) -> String {
        let numbers: Vec<_> = self.numbers(index).iter().map(Number::to_string).collect();
        let bits: String =
            self.item(index).iter().rev().map(|byte| format!("{byte:02x}")).collect();
        format!("{} (0x{bits})", numbers.join(" "))
    }
}

pub(super) fn find(operands: &[Items], role: Role) -> Option<&Items> {
    operands.iter().find(|items| items.role == role)
}
