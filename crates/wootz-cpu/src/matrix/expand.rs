//! Van Zee's 1m method: complex products from the real kernels, with nothing to combine afterwards.
//!
//! Boxes are packed in the usual way. Then each step along K is expanded into two real ones. The
//! first multiplies the rows by the columns' real parts, and the second multiplies i times the rows
//! by their imaginary parts. A tile thus holds twice the sums that it otherwise could.

use std::mem::MaybeUninit;

use wootz_core::Arithmetic;

use super::kernel::{Float, MAX_COLUMNS};
use super::pack::Reform;
use crate::Isa;
use crate::simd::{Simd, Vector, inlined, vectorised, with_simd};

/// The real arithmetic whose kernels multiply expanded boxes, if this one is complex.
pub(super) fn real_part(arithmetic: Arithmetic) -> Option<Arithmetic> {
    match arithmetic {
        Arithmetic::C64 => Some(Arithmetic::F32),
        Arithmetic::C128 => Some(Arithmetic::F64),
        _ => None,
    }
}

/// For slots of rows, and of columns.
pub(super) fn expanders(isa: Isa, real: Arithmetic) -> [Reform; 2] {
    match real {
        Arithmetic::F32 => with_simd!(isa, S => [rows::<S, f32>, columns::<S, f32>]),
        _ => with_simd!(isa, S => [rows::<S, f64>, columns::<S, f64>]),
    }
}

/// Each vector is followed by i times itself.
unsafe fn rows<S: Simd, T: Float>(slot: *mut u8, depth: usize, _width: usize) {
    let (slot, lanes) = (slot.cast::<T>(), <T::Vector<S>>::LANES);
    // SAFETY: the caller vouches for the processor and the room. Going backwards, each step is
    // read before anything overwrites it.
    unsafe {
        vectorised!(S, move {
            let signs = <T::Vector<S>>::load(T::SIGNS.as_ptr());
            for step in (0..depth).rev() {
                let vector = <T::Vector<S>>::load(slot.add(step * lanes));
                vector.swap_pairs().mul(signs).store(slot.add((2 * step + 1) * lanes));
                vector.store(slot.add(2 * step * lanes));
            }
        });
    }
}

/// Each step's real parts go before its imaginary ones.
unsafe fn columns<S: Simd, T: Float>(slot: *mut u8, depth: usize, width: usize) {
    // SAFETY: the caller vouches for the processor and the slot, and no tile is wider than
    // `MAX_COLUMNS`. Columns that the box does not fill may be uninitialised, so bytes are copied.
    unsafe {
        let each = inlined!(move |width: usize| {
            for step in 0..depth {
                let step = slot.cast::<MaybeUninit<T>>().add(2 * step * width);
                let mut numbers = [MaybeUninit::uninit(); 2 * MAX_COLUMNS];
                numbers.as_mut_ptr().copy_from_nonoverlapping(step, 2 * width);
                for column in 0..width {
                    step.add(column).write(numbers[2 * column]);
                    step.add(width + column).write(numbers[2 * column + 1]);
                }
            }
        });
        // A constant width turns the loop into shuffles.
        vectorised!(S, move match width {
            4 => each(4),
            6 => each(6),
            8 => each(8),
            _ => each(width),
        });
    }
}
