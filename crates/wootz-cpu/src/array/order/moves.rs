//! Moves items of any size without looking at them.

use std::mem::MaybeUninit;

use super::lanes::Word;
use crate::Isa;
use crate::array::items::Items;
use crate::simd::{MAX_LANES, Simd, Vector, vectorised, with_simd};
use crate::strip::with_word;

/// Fills `to` with the items of `from` at `positions`.
///
/// # Safety
/// There is a position inside `from` for each item of `to`. The items are of one size, and `to`
/// overlaps nothing else, unless it coincides with the positions.
pub(super) unsafe fn gather<W: Word>(from: Items, positions: *const W, to: Items) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        match to.size {
            1 | 2 | 4 | 8 | 16 => {
                with_word!(to.size, T => gather_words::<W, T>(from, positions, to))
            }
            size => (0..to.len).for_each(|at| {
                to.at(at).copy_from_nonoverlapping(from.at(positions.add(at).read().index()), size);
            }),
        }
    }
}

#[inline(never)]
unsafe fn gather_words<W: Word, T>(from: Items, positions: *const W, to: Items) {
    for at in 0..to.len {
        // SAFETY: as for `gather`. A user's item may have padding, so it is not read as a number.
        unsafe {
            let item = from.at(positions.add(at).read().index()).cast::<MaybeUninit<T>>();
            to.at(at).cast::<MaybeUninit<T>>().write_unaligned(item.read_unaligned());
        }
    }
}

/// Fills `to`, whose items are `W` or 64-bit integers, with `first` plus each position.
///
/// # Safety
/// The processor has `isa`, and there is a position for each item of `to`.
pub(super) unsafe fn write_indices<W: Word>(
    isa: Isa,
    positions: *const W,
    first: usize,
    to: Items,
) {
    // SAFETY: the caller's promise is passed on.
    with_simd!(isa, S => unsafe {
        vectorised!(S, move {
            let index = |at: usize| (first + positions.add(at).read().index()) as u64;
            if to.size != size_of::<u64>() {
                (0..to.len).for_each(|at| to.start.cast::<W>().add(at).write(W::cut(index(at))));
            } else if to.is_packed() {
                (0..to.len).for_each(|at| to.start.cast::<u64>().add(at).write(index(at)));
            } else {
                (0..to.len).for_each(|at| to.at(at).cast::<u64>().write(index(at)));
            }
        })
    })
}

/// Evenly spaced rows of items.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub first: Items,
    /// The bytes from one row to the next.
    pub row_step: isize,
    pub rows: usize,
}

impl Block {
    /// As many rows, packed at `start`.
    pub fn packed_at(self, start: *mut u8) -> Self {
        let row_step = (self.first.len * self.first.size) as isize;
        Self { first: self.first.packed_at(start), row_step, ..self }
    }

    /// Whether each row carries on where the one before ends.
    pub fn is_flat(self) -> bool {
        self.rows == 1
            || self.first.step.checked_mul(self.first.len as isize) == Some(self.row_step)
    }

    /// All the items of a flat block.
    pub fn flat(self) -> Items {
        Items { len: self.rows * self.first.len, ..self.first }
    }

    /// Whether an item's nearest neighbours are in other rows.
    pub fn is_interleaved(self) -> bool {
        self.row_step.unsigned_abs() < self.first.step.unsigned_abs()
    }

    fn row(self, row: usize) -> Items {
        Items {
            start: self.first.start.wrapping_offset(row as isize * self.row_step),
            ..self.first
        }
    }

    fn transposed(self) -> Self {
        let first = Items { step: self.row_step, len: self.rows, ..self.first };
        Self { first, row_step: self.first.step, rows: self.first.len }
    }

    /// # Safety
    /// The processor has `isa`, and the blocks are alike in shape and do not overlap.
    pub unsafe fn copy_to(self, isa: Isa, to: Self) {
        let turn = self.is_interleaved() || (to.is_interleaved() && !self.first.is_packed());
        let (from, to) = if turn { (self.transposed(), to.transposed()) } else { (self, to) };
        let is_transposition = from.first.is_packed() && to.transposed().first.is_packed();
        // SAFETY: the caller's promise is passed on.
        with_simd!(isa, S => unsafe {
                    match from.first.size {
                        4 if is_transposition => vectorised!(S, transpose::<<S as Simd>::F32>(from, to)),
                        8 if is_transposition => vectorised!(S, transpose::<<S as Simd>::F64>(from, to)),
                        1 if is_transposition => copy_bands::<u8>(from, to),
        2 if is_transposition => copy_bands::<u16>(from, to),
        _ => (0..from.rows).for_each(|row| from.row(row).copy_to(to.row(row))),
                    }
                })
    }
}

/// The start and the length of each tile along a side.
#[inline(always)]
fn tiles(len: usize, side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).step_by(side).map(move |at| (at, side.min(len - at)))
}

/// As [`Block::copy_to`], eight rows at once, whose lines fit even one set of a cache.
unsafe fn copy_bands<T>(from: Block, to: Block) {
    for (first_row, rows) in tiles(from.rows, 8) {
        for column in 0..from.first.len {
            for row in first_row..first_row + rows {
                // SAFETY: the item is inside both blocks.
                unsafe {
                    to.row(row)
                        .at(column)
                        .copy_from_nonoverlapping(from.row(row).at(column), size_of::<T>())
                };
            }
        }
    }
}

/// As [`Block::copy_to`], from packed rows to packed columns of items as large as lanes.
#[inline(always)]
unsafe fn transpose<V: Vector>(from: Block, to: Block) {
    for (row, rows) in tiles(from.rows, V::LANES) {
        for (column, columns) in tiles(from.first.len, V::LANES) {
            // SAFETY: the counts and the masks keep each square inside the blocks.
            unsafe {
                let mut square = [V::zero(); MAX_LANES];
                for (line, lanes) in square[..V::LANES].iter_mut().enumerate() {
                    let at = from.row(row + line.min(rows - 1)).at(column);
                    *lanes = V::load_masked(at.cast(), V::mask(columns));
                }
                V::transpose(&mut square);
                for (line, lanes) in square[..V::LANES].iter().enumerate() {
                    if line < columns {
                        lanes.store_masked(to.row(row).at(column + line).cast(), V::mask(rows));
                    }
                }
            }
        }
    }
}
