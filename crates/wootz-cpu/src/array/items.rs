//! A run's operands, found by their role and cut into rows.

use std::ops::Range;

use wootz_core::array::{ArrayProblem, Role, Sequences};
use wootz_core::{Arguments, DType};

use crate::strip::copy_strided;

/// Evenly spaced items: one row of an operand, or a part of one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Items {
    /// The first item. An input's is never written through.
    pub start: *mut u8,
    /// The bytes from one item to the next.
    pub step: isize,
    pub len: usize,
    /// The bytes in an item.
    pub size: usize,
    /// The type of an item's elements.
    pub dtype: DType,
}

// SAFETY: a pointer is only an address; each use of one is in an `unsafe` block of its own.
unsafe impl Sync for Items {}

impl Items {
    /// As many items of the same type, packed at `start`.
    #[inline]
    pub fn packed_at(self, start: *mut u8) -> Self {
        Self { start, step: self.size as isize, ..self }
    }

    #[inline]
    pub fn is_packed(self) -> bool {
        self.step == self.size as isize
    }

    #[inline]
    pub fn at(self, index: usize) -> *mut u8 {
        self.start.wrapping_offset((index as isize).wrapping_mul(self.step))
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { start: self.at(range.start), len: range.end - range.start, ..self }
    }

    #[inline]
    pub fn reversed(self) -> Self {
        Self { start: self.at(self.len.saturating_sub(1)), step: -self.step, ..self }
    }

    /// Copies every item to the same place in `to`.
    ///
    /// # Safety
    /// Both sides have this many items of this size, and coincide or do not overlap.
    #[inline]
    pub unsafe fn copy_to(self, to: Self) {
        // SAFETY: the caller's promise is passed on, and each word lies inside its item.
        unsafe {
            if self.is_packed() && to.is_packed() {
                return to.start.copy_from(self.start, self.len * self.size);
            }
            // Reading backwards is vectorised, and writing backwards is not.
            let (this, to) =
                if to.step < 0 { (self.reversed(), to.reversed()) } else { (self, to) };
            let word = 1 << (self.size | 16).trailing_zeros();
            if self.size > 4 * word {
                return (0..self.len).for_each(|at| to.at(at).copy_from(this.at(at), self.size));
            }
            for skip in (0..self.size).step_by(word) {
                let (from, target) = (this.start.wrapping_add(skip), to.start.wrapping_add(skip));
                copy_strided(word, from, this.step, target, to.step, self.len);
            }
        }
    }

    /// These items if they are packed, and else a packed copy of them in `buffer`.
    ///
    /// # Safety
    /// The items are readable, and `buffer` has room for them.
    #[inline]
    pub unsafe fn packed(self, buffer: *mut u8) -> *const u8 {
        if self.is_packed() {
            return self.start;
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.copy_to(self.packed_at(buffer)) };
        buffer
    }

    /// An offset or a length, whichever of the allowed types it has.
    ///
    /// # Safety
    /// The item is readable, and an integer of 32 or 64 bits.
    #[inline]
    pub unsafe fn offset(self, index: usize) -> i128 {
        let at = self.at(index);
        // SAFETY: the caller vouches for the item.
        unsafe {
            match self.dtype {
                DType::I32 => at.cast::<i32>().read().into(),
                DType::U32 => at.cast::<u32>().read().into(),
                DType::I64 => at.cast::<i64>().read().into(),
                _ => at.cast::<u64>().read().into(),
            }
        }
    }

    /// Writes an index or a count.
    ///
    /// # Safety
    /// The item is writable, and an `i64`.
    #[inline]
    pub unsafe fn set_index(self, index: usize, value: i64) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.at(index).cast::<i64>().write(value) }
    }
}

/// A problem with one run's pointers.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub problem: &'a ArrayProblem,
    pub arguments: &'a Arguments<'a>,
}

// SAFETY: as for `Items`.
unsafe impl Sync for Run<'_> {}

impl<'a> Run<'a> {
    #[inline]
    pub fn find_input(self, role: Role) -> Option<Rows<'a>> {
        let operand = self.problem.find_input(role)?;
        Some(self.rows(operand, self.arguments.inputs[operand.index].cast_mut()))
    }

    #[inline]
    pub fn find_output(self, role: Role) -> Option<Rows<'a>> {
        let operand = self.problem.find_output(role)?;
        Some(self.rows(operand, self.arguments.outputs[operand.index]))
    }

    /// An input that the algorithm requires.
    #[inline]
    pub fn input(self, role: Role) -> Rows<'a> {
        self.find_input(role).expect("required inputs were checked for")
    }

    /// An output that the algorithm requires.
    #[inline]
    pub fn output(self, role: Role) -> Rows<'a> {
        self.find_output(role).expect("required outputs were checked for")
    }

    #[inline]
    fn rows(self, operand: &'a Sequences, start: *mut u8) -> Rows<'a> {
        let &Sequences { step, len, dtype, .. } = operand;
        let first = Items { start, step, len, size: operand.item_bytes(), dtype };
        Rows { first, operand, extents: self.problem.rows() }
    }
}

/// Every row of one operand.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    /// Row 0, which is the only one where there are segments or a count.
    pub first: Items,
    pub operand: &'a Sequences,
    extents: &'a [usize],
}

impl Rows<'_> {
    #[inline]
    pub fn count(&self) -> usize {
        self.extents.iter().product()
    }

    #[inline]
    pub fn row(&self, row: usize) -> Items {
        let offset = self.operand.row_offset(self.extents, row);
        Items { start: self.first.start.wrapping_offset(offset), ..self.first }
    }
}
