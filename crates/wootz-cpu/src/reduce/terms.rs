//! How a kernel makes terms from the rows that it reads.

use std::marker::PhantomData;

use super::kernels::Starts;
use super::register::{Register, VectorOf, Wide};
use crate::simd::{MAX_LANES, Real, Simd, Vector, intrinsics};
use crate::strip::{Number, Sum};

/// Safety is as for [`Vector`].
pub(super) trait Terms<R: Register> {
    const OPERANDS: usize = 1;
    /// Whether two rows are multiplied, so that either may come first.
    const IS_SYMMETRIC: bool = false;

    /// Where a row starts in each operand that is read.
    #[inline(always)]
    unsafe fn row(operands: &[Starts; 2], row: usize) -> [*const u8; 2] {
        // SAFETY: the caller vouches for the row.
        unsafe { [operands[0].row(row), operands[Self::OPERANDS - 1].row(row)] }
    }

    /// `fold` joined with the terms of `row` from column `at` on.
    unsafe fn join(fold: R, row: [*const u8; 2], at: usize, part: Option<R::Part>) -> R;
}

/// Values of the arithmetic's own type.
pub(super) struct Plain;

impl<R: Register> Terms<R> for Plain {
    intrinsics! {
        fn join(fold: R, row: [*const u8; 2], at: usize, part: Option<R::Part>) -> R {
            fold.join(R::load(row[0].cast::<R::Value>().add(at), part))
        }
    }
}

type Sums<S, T> = Wide<S, Sum<T>>;
type Part<S, T> = Option<<Sums<S, T> as Register>::Part>;

/// `fold` plus `factor` times the first operand's row.
///
/// # Safety
/// As for [`Terms::join`].
#[inline(always)]
unsafe fn add_product<S: Simd, T: Real + Number>(
    fold: Sums<S, T>,
    row: *const T,
    factor: VectorOf<S, Sum<T>>,
    part: Part<S, T>,
) -> Sums<S, T> {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let sum = match part {
            // The lanes that are left out must not become 0 times infinity.
            Some((mask, _)) => {
                factor.mul_add(Vector::load_masked(row, mask), fold.0).select(mask, fold.0)
            }
            None => factor.mul_add(Vector::load(row), fold.0),
        };
        Wide(sum, PhantomData)
    }
}

/// Products of two rows.
pub(super) struct Products;

impl<S: Simd, T: Real + Number> Terms<Sums<S, T>> for Products {
    const OPERANDS: usize = 2;
    const IS_SYMMETRIC: bool = true;

    intrinsics! {
        fn join(fold: Sums<S, T>, row: [*const u8; 2], at: usize, part: Part<S, T>) -> Sums<S, T> {
            let factor = Sums::<S, T>::load(row[1].cast::<T>().add(at), part).0;
            add_product(fold, row[0].cast::<T>().add(at), factor, part)
        }
    }
}

/// Products of a row and one number.
pub(super) struct Weighted;

impl<S: Simd, T: Real + Number> Terms<Sums<S, T>> for Weighted {
    const OPERANDS: usize = 2;

    intrinsics! {
        fn join(fold: Sums<S, T>, row: [*const u8; 2], at: usize, part: Part<S, T>) -> Sums<S, T> {
            add_product(fold, row[0].cast::<T>().add(at), Vector::splat(*row[1].cast()), part)
        }
    }
}

/// Elements of `f16`, or with `BRAIN` of `bf16`.
pub(super) struct Halves<const BRAIN: bool>;

impl<S: Simd, const BRAIN: bool> Terms<Sums<S, f32>> for Halves<BRAIN> {
    intrinsics! {
        fn join(
            fold: Sums<S, f32>,
            row: [*const u8; 2],
            at: usize,
            part: Part<S, f32>,
        ) -> Sums<S, f32> {
            const MINUS_ZERO: u16 = 1 << 15;
            let (mut from, mut padded) = (row[0].cast::<u16>().add(at), [MINUS_ZERO; MAX_LANES]);
            if let Some((_, count)) = part {
                for (lane, bits) in padded[..S::F32::LANES].iter_mut().enumerate() {
                    if lane < count {
                        *bits = *from.add(lane);
                    }
                }
                from = padded.as_ptr();
            }
            let terms = if BRAIN {
                let mut wide = [0; MAX_LANES];
                for (lane, bits) in wide[..S::F32::LANES].iter_mut().enumerate() {
                    *bits = u32::from(*from.add(lane)) << 16;
                }
                S::F32::load(wide.as_ptr().cast())
            } else {
                S::load_f16(from.cast())
            };
            Wide(fold.0.add(terms), PhantomData)
        }
    }
}
