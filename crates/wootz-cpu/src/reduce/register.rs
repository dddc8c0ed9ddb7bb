//! Several partial folds, side by side.

use std::marker::PhantomData;

use crate::simd::{Real, Simd, Vector, intrinsics};
use crate::strip::Fold;

/// Lanes of one fold. Safety is as for [`Vector`].
pub(super) trait Register: Copy {
    type Value: Copy;
    /// A choice of leading lanes. Where one is optional, `None` means all.
    type Part: Copy;
    const LANES: usize;

    unsafe fn identity() -> Self;
    unsafe fn part(count: usize) -> Self::Part;
    /// The other lanes are the identity.
    unsafe fn load(from: *const Self::Value, part: Option<Self::Part>) -> Self;
    unsafe fn store(self, to: *mut Self::Value, part: Option<Self::Part>);
    unsafe fn join(self, other: Self) -> Self;
    /// The fold of the lanes.
    unsafe fn total(self) -> Self::Value;
}

pub(super) type VectorOf<S, F> = <<F as Fold>::Value as Real>::Vector<S>;

/// A vector of real numbers.
pub(super) struct Wide<S: Simd, F: Fold<Value: Real>>(pub VectorOf<S, F>, pub PhantomData<F>);

impl<S: Simd, F: Fold<Value: Real>> Copy for Wide<S, F> {}

impl<S: Simd, F: Fold<Value: Real>> Clone for Wide<S, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Simd, F: Fold<Value: Real>> Register for Wide<S, F> {
    type Value = F::Value;
    type Part = (<VectorOf<S, F> as Vector>::Mask, usize);
    const LANES: usize = VectorOf::<S, F>::LANES;

    intrinsics! {
        fn identity() -> Self { Self(Vector::splat(F::IDENTITY), PhantomData) }
        fn part(count: usize) -> Self::Part { (VectorOf::<S, F>::mask(count), count) }
        fn load(from: *const F::Value, part: Option<Self::Part>) -> Self {
            let vector = match part {
                Some((mask, _)) => Vector::select(Vector::load_masked(from, mask), mask, Self::identity().0),
                None => Vector::load(from),
            };
            Self(vector, PhantomData)
        }
        fn store(self, to: *mut F::Value, part: Option<Self::Part>) {
            match part {
                Some((mask, _)) => self.0.store_masked(to, mask),
                None => self.0.store(to),
            }
        }
        fn join(self, other: Self) -> Self { Self(self.0.join(other.0, F::OP), PhantomData) }
        fn total(self) -> F::Value {
            let mut fold = self;
            for distance in [8, 4, 2, 1] {
                if distance < Self::LANES {
                    fold = fold.join(Self(fold.0.exchange(distance), PhantomData));
                }
            }
            fold.0.first()
        }
    }
}

const PORTION: usize = 4;

/// A few integers or complex numbers, which the compiler vectorises as well as it can.
pub(super) struct Portion<F: Fold>([F::Value; PORTION]);

impl<F: Fold> Copy for Portion<F> {}

impl<F: Fold> Clone for Portion<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F: Fold> Register for Portion<F> {
    type Value = F::Value;
    type Part = usize;
    const LANES: usize = PORTION;

    intrinsics! {
        fn identity() -> Self { Self([F::IDENTITY; PORTION]) }
        fn part(count: usize) -> usize { count }
        fn load(from: *const F::Value, part: Option<usize>) -> Self {
            let mut lanes = Self::identity();
            for lane in 0..PORTION {
                if part.is_none_or(|count| lane < count) {
                    lanes.0[lane] = *from.add(lane);
                }
            }
            lanes
        }
        fn store(self, to: *mut F::Value, part: Option<usize>) {
            for lane in 0..PORTION {
                if part.is_none_or(|count| lane < count) {
                    to.add(lane).write(self.0[lane]);
                }
            }
        }
        fn join(self, other: Self) -> Self {
            let [a, b] = [self.0, other.0];
            Self([F::join(a[0], b[0]), F::join(a[1], b[1]), F::join(a[2], b[2]), F::join(a[3], b[3])])
        }
        fn total(self) -> F::Value {
            F::join(F::join(self.0[0], self.0[2]), F::join(self.0[1], self.0[3]))
        }
    }
}
