//! Sorts up to 16 registers of 32-bit words without a branch on the data.
//!
//! The registers are a matrix, whose order runs down each column in turn. So most comparisons are
//! between whole registers and need no shuffle. The matrix is transposed at the end.

use super::lanes::{Lanes, Network, Registers};
use crate::Isa;
use crate::simd::{vectorised, with_simd};

/// The most words that [`sort_words`] takes.
pub(super) const fn capacity<S: Registers>() -> usize {
    16 * S::U32::LANES
}

pub(super) fn capacity_of(isa: Isa) -> usize {
    with_simd!(isa, S => capacity::<S>())
}

/// # Safety
/// The processor has `S`. Both pointers, which may be equal, are to `len <= capacity()` words.
#[inline(never)]
pub(super) unsafe fn sort_words<S: Registers>(from: *const u32, to: *mut u32, len: usize) {
    // SAFETY: the caller's promise is passed on, and each size is the least that holds `len`.
    unsafe {
        vectorised!(S, move match len.div_ceil(S::U32::LANES) {
            0..=1 => sort_registers::<S::U32, 1>(from, to, len),
            2 => sort_registers::<S::U32, 2>(from, to, len),
            3..=4 => sort_registers::<S::U32, 4>(from, to, len),
            5..=8 => sort_registers::<S::U32, 8>(from, to, len),
            _ => sort_registers::<S::U32, 16>(from, to, len),
        })
    }
}

/// Sorts each of up to a register's number of consecutive sequences, with these lengths.
///
/// # Safety
/// As for [`sort_words`], for each sequence.
#[inline(always)]
pub(super) unsafe fn sort_each<S: Registers>(from: *const u32, to: *mut u32, lens: &[u16]) {
    let lanes = S::U32::LANES;
    // SAFETY: the caller's promise is passed on.
    unsafe {
        if const { S::U32::LANES > 1 }
            && lens.len() > lanes / 4
            && lens.iter().all(|&len| usize::from(len) <= lanes)
        {
            return sort_abreast::<S>(from, to, lens);
        }
        let mut start = 0;
        for len in lens.iter().copied().map(usize::from) {
            sort_words::<S>(from.add(start), to.add(start), len);
            start += len;
        }
    }
}

/// Repeats `$body` for each constant `$row` below `$rows`. A loop that the compiler chose not to
/// unroll would put the matrix in memory.
macro_rules! each_row {
    ($row:ident < $rows:expr => $body:block) => {
        each_row!(@ $row, $rows, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $row:ident, $rows:expr, $body:block, $($number:literal)*) => {{
        $(if const { $number < $rows } {
            let $row: usize = $number;
            $body
        })*
    }};
}

/// As [`sort_each`] for sequences that each fit a register, which are sorted in a lane each.
#[inline(never)]
unsafe fn sort_abreast<S: Registers>(from: *const u32, to: *mut u32, lens: &[u16]) {
    #[inline(always)]
    unsafe fn square<V: Network, const ROWS: usize>(from: *const u32, to: *mut u32, lens: &[u16]) {
        let len = |row: usize| lens.get(row).map_or(0, |&len| usize::from(len));
        // SAFETY: the caller vouches for the processor, and only the sequences are touched.
        unsafe {
            let (mut rows, mut start) = ([V::splat(u32::MAX); ROWS], 0);
            each_row!(row < ROWS => {
                rows[row] = rows[row].load_first(from.add(start), len(row));
                start += len(row);
            });
            each_row!(_round < ROWS.ilog2() => { rows = riffle(rows) });
            sort_columns(&mut rows);
            each_row!(_round < ROWS.ilog2() => { rows = riffle(rows) });
            each_row!(row < ROWS => {
                start -= len(ROWS - 1 - row);
                rows[ROWS - 1 - row].store_first(to.add(start), len(ROWS - 1 - row));
            });
        }
    }
    // SAFETY: the caller's promise is passed on.
    unsafe {
        vectorised!(S, move if const { S::U32::LANES == 16 } {
            square::<S::U32, 16>(from, to, lens);
        } else if const { S::U32::LANES == 8 } {
            square::<S::U32, 8>(from, to, lens);
        } else {
            square::<S::U32, 4>(from, to, lens);
        })
    }
}

/// As [`sort_words`], for more than half of `ROWS` registers.
#[inline(always)]
unsafe fn sort_registers<V: Network, const ROWS: usize>(
    from: *const u32,
    to: *mut u32,
    len: usize,
) {
    // SAFETY: the caller vouches for the processor, and only the first `len` words are touched.
    unsafe {
        let filled = |row: usize| len.saturating_sub(row * V::LANES).min(V::LANES);
        let mut rows = [V::splat(u32::MAX); ROWS];
        each_row!(row < ROWS => {
            let at = from.wrapping_add(row * V::LANES);
            rows[row] =
                if row < ROWS / 2 { V::load(at) } else { rows[row].load_first(at, filled(row)) };
        });
        sort_columns(&mut rows);
        merge_columns::<V, ROWS, 1>(&mut rows);
        merge_columns::<V, ROWS, 2>(&mut rows);
        merge_columns::<V, ROWS, 4>(&mut rows);
        merge_columns::<V, ROWS, 8>(&mut rows);
        each_row!(_round < ROWS.ilog2() => { rows = riffle(rows) });
        each_row!(row < ROWS => {
            let at = to.wrapping_add(row * V::LANES);
            if row < ROWS / 2 { rows[row].store(at) } else { rows[row].store_first(at, filled(row)) }
        });
    }
}

/// Batcher's odd-even merge sort, in every lane.
#[inline(always)]
unsafe fn sort_columns<V: Network, const ROWS: usize>(rows: &mut [V; ROWS]) {
    /// Merges the sorted halves of each block of rows, by ordering these pairs.
    macro_rules! merge {
        ($block:literal: $($low:literal $high:literal),*) => {
            each_row!(block < ROWS / $block => {
                let rows = &mut rows[block * $block..];
                // SAFETY: the caller vouches for the processor.
                $([rows[$low], rows[$high]] = unsafe { rows[$low].order(rows[$high]) };)*
            })
        };
    }
    merge!(2: 0 1);
    merge!(4: 0 2, 1 3, 1 2);
    merge!(8: 0 4, 1 5, 2 6, 3 7, 2 4, 3 5, 1 2, 3 4, 5 6);
    merge!(16: 0 8, 1 9, 2 10, 3 11, 4 12, 5 13, 6 14, 7 15, 4 8, 5 9, 6 10, 7 11,
        2 4, 3 5, 6 8, 7 9, 10 12, 11 13, 1 2, 3 4, 5 6, 7 8, 9 10, 11 12, 13 14);
}

/// A bitonic merge of each two neighbouring sorted runs of `RUN` columns.
#[inline(always)]
unsafe fn merge_columns<V: Network, const ROWS: usize, const RUN: usize>(rows: &mut [V; ROWS]) {
    if const { RUN < V::LANES } {
        let mirror = 2 * RUN - 1;
        // SAFETY: the caller vouches for the processor.
        unsafe {
            each_row!(row < ROWS.div_ceil(2) => {
                let opposite = ROWS - 1 - row;
                let [own, other] = rows[row].order_by_lane(rows[opposite].exchange(mirror), RUN);
                rows[opposite] = other.exchange(mirror);
                rows[row] = own;
            });
            each_row!(step < RUN.ilog2() => { order_lanes(rows, RUN >> (step + 1)) });
            each_row!(step < ROWS.ilog2() => { order_rows(rows, ROWS >> (step + 1)) });
        }
    }
}

#[inline(always)]
unsafe fn order_lanes<V: Network, const ROWS: usize>(rows: &mut [V; ROWS], distance: usize) {
    each_row!(row < ROWS => {
        // SAFETY: the caller vouches for the processor.
        rows[row] = unsafe { rows[row].order_by_lane(rows[row].exchange(distance), distance)[0] };
    });
}

#[inline(always)]
unsafe fn order_rows<V: Network, const ROWS: usize>(rows: &mut [V; ROWS], distance: usize) {
    each_row!(pair < ROWS / 2 => {
        let low = pair + (pair & !(distance - 1));
        // SAFETY: the caller vouches for the processor.
        [rows[low], rows[low + distance]] = unsafe { rows[low].order(rows[low + distance]) };
    });
}

/// A perfect shuffle of all the words. One for each bit of a row's number transposes the matrix.
#[inline(always)]
unsafe fn riffle<V: Network, const ROWS: usize>(rows: [V; ROWS]) -> [V; ROWS] {
    let mut mixed = rows;
    each_row!(row < ROWS / 2 => {
        // SAFETY: the caller vouches for the processor.
        [mixed[2 * row], mixed[2 * row + 1]] = unsafe { rows[row].interleave(rows[row + ROWS / 2]) };
    });
    mixed
}
