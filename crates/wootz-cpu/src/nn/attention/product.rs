//! Small matrix products in register tiles, and transposition.
//!
//! Unlike the matrix engine's kernels, these need no tables of offsets, and can rescale each
//! column of the sums that they add to.

#![allow(clippy::needless_range_loop, reason = "loops over registers must stay simple to unroll")]

use crate::Isa;
use crate::matrix::kernel::real_columns;
use crate::nn::view::Panel;
use crate::nn::wide::{Float, Wide, dispatch};
use crate::simd::{MAX_LANES, Simd, Vector, vectorised, with_simd};

/// What a product is added to.
#[derive(Clone, Copy)]
pub(super) enum Onto<T> {
    Zero,
    Sums,
    /// The sums, with each column times its entry in this line.
    Rescaled(*const T),
}

/// `sums = onto + left × right`. Lines of `right` and `sums` are used up to whole registers.
#[derive(Clone, Copy)]
pub(super) struct Product<T> {
    /// Whose lines are its rows, or else its columns.
    pub left: Panel<T>,
    pub transposed: bool,
    pub right: Panel<T>,
    pub sums: Panel<T>,
    pub onto: Onto<T>,
    /// The rows, the terms and the columns.
    pub shape: [usize; 3],
}

impl<T: Float> Product<T> {
    /// # Safety
    /// The processor has `isa`, and the panels are valid for the shape.
    pub unsafe fn run(&self, isa: Isa) {
        // SAFETY: the caller's promise is passed on.
        unsafe { with_simd!(isa, S => self.tiles::<S>()) }
    }

    unsafe fn tiles<S: Simd>(&self) {
        let (lanes, mut column) = (Wide::<S, T>::LANES, 0);
        while column < self.shape[2] {
            let left = (self.shape[2] - column).div_ceil(lanes);
            // SAFETY: the caller's promise is passed on.
            column += lanes
                * unsafe {
                    match left {
                        3 if const { real_columns(S::ISA, 4) > 0 } => self.band::<S, 3>(column),
                        4.. if const { real_columns(S::ISA, 4) > 0 } => self.band::<S, 4>(column),
                        2.. => self.band::<S, 2>(column),
                        _ => self.band::<S, 1>(column),
                    }
                };
        }
    }

    /// Does `V` registers of columns, and returns `V`.
    unsafe fn band<S: Simd, const V: usize>(&self, column: usize) -> usize {
        let (rows, mut row) = (self.shape[0], 0);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            vectorised!(S, {
                while row < rows {
                    row += match rows - row {
                        6 | 7 | 9.. if const { S::FUSES } => self.tile::<S, V, 6>(row, column),
                        4.. => self.tile::<S, V, 4>(row, column),
                        _ => self.tile::<S, V, 1>(row, column),
                    };
                }
            });
        }
        V
    }

    /// Does `R` rows of those, and returns `R`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const V: usize, const R: usize>(
        &self,
        row: usize,
        column: usize,
    ) -> usize {
        let Self { left, transposed, right, sums: to, onto, shape: [_, terms, _] } = *self;
        let (row_step, term_step) = if transposed { (1, left.pitch) } else { (left.pitch, 1) };
        let lanes = Wide::<S, T>::LANES;
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            let mut sums = [[<T::Vector<S>>::zero(); V]; R];
            let mut factors = left.start.wrapping_offset(row as isize * row_step);
            let mut line = right.start.wrapping_add(column);
            for _ in 0..terms {
                let mut vectors = sums[0];
                for v in 0..V {
                    vectors[v] = Vector::load(line.add(v * lanes));
                }
                for r in 0..R {
                    let factor = Vector::splat(*factors.offset(r as isize * row_step));
                    for v in 0..V {
                        sums[r][v] = sums[r][v].accumulate(vectors[v], factor);
                    }
                }
                (factors, line) =
                    (factors.wrapping_offset(term_step), line.wrapping_offset(right.pitch));
            }
            for r in 0..R {
                for v in 0..V {
                    let (sum, column) = (sums[r][v], column + v * lanes);
                    let to = to.line(row + r).add(column);
                    match onto {
                        Onto::Zero => sum,
                        Onto::Sums => sum.add(Vector::load(to)),
                        Onto::Rescaled(by) => {
                            <T::Vector<S>>::load(to).mul_add(Vector::load(by.add(column)), sum)
                        }
                    }
                    .store(to);
                }
            }
        }
        R
    }
}

/// Turns `lines` lines of `count` elements into `count` lines, keeping every bit.
///
/// # Safety
/// The processor has `isa`, and the panels are valid and do not overlap.
#[inline(never)]
pub(super) unsafe fn transpose<T: Float>(
    isa: Isa,
    from: Panel<T>,
    to: Panel<T>,
    lines: usize,
    count: usize,
) {
    // SAFETY: the caller's promise is passed on.
    unsafe { dispatch!(isa, squares::<T>(from, to, lines, count)) }
}

#[inline(always)]
unsafe fn squares<S: Simd, T: Float>(from: Panel<T>, to: Panel<T>, lines: usize, count: usize) {
    let lanes = Wide::<S, T>::LANES;
    // SAFETY: the caller vouches for the processor and the panels, and masks keep within them.
    unsafe {
        for line in (0..lines).step_by(lanes) {
            for at in (0..count).step_by(lanes) {
                let (height, width) = (lanes.min(lines - line), lanes.min(count - at));
                let mut square = [<T::Vector<S>>::zero(); MAX_LANES];
                for row in 0..lanes {
                    let from = from.line(line + row.min(height - 1)).add(at);
                    square[row] = Vector::load_masked(from, <T::Vector<S>>::mask(width));
                }
                Vector::transpose(&mut square);
                for row in 0..lanes {
                    if row < width {
                        square[row].store_masked(
                            to.line(at + row).add(line),
                            <T::Vector<S>>::mask(height),
                        );
                    }
                }
            }
        }
    }
}
