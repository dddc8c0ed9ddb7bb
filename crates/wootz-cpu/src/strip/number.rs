//! The six types that values are computed in, and the four folds.

use num_complex::Complex;
use wootz_core::{BinaryOp, Element, Scalar};

/// The values of one `Arithmetic`. The methods have no branches, so loops over them vectorise.
pub(crate) trait Number: Element {
    const ZERO: Self;
    const ONE: Self;
    /// What changes no sum: for floats that is -0.
    const NO_TERM: Self = Self::ZERO;
    const LOWEST: Self = Self::ZERO;
    const HIGHEST: Self = Self::ZERO;

    fn from_scalar(scalar: Scalar) -> Self;
    fn from_constant(value: f64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Complex numbers have no order, and a checked problem never asks for one.
    fn least(self, _other: Self) -> Self {
        self
    }
    fn greatest(self, _other: Self) -> Self {
        self
    }
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const NO_TERM: Self = -0.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            fn from_scalar(scalar: Scalar) -> Self {
                scalar.to_complex().re as Self
            }

            fn from_constant(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            /// The two choices differ only for zeros and NaN, where the union of bits is right.
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let one = if self < other { self } else { other };
                let two = if other < self { other } else { self };
                Self::from_bits(one.to_bits() | two.to_bits())
            }

            /// As `least`, but negative only if both choices are.
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                let one = (if self > other { self } else { other }).to_bits();
                let two = (if other > self { other } else { self }).to_bits();
                Self::from_bits((one | two) ^ ((one ^ two) & Self::NO_TERM.to_bits()))
            }
        }

        impl Number for Complex<$float> {
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);
            const NO_TERM: Self = Self::new(-0.0, -0.0);

            fn from_scalar(scalar: Scalar) -> Self {
                Self::new(scalar.to_complex().re as $float, scalar.to_complex().im as $float)
            }

            fn from_constant(value: f64) -> Self {
                Self::new(value as $float, 0.0)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                Self::new(self.re + other.re, self.im + other.im)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                Self::new(
                    self.re * other.re - self.im * other.im,
                    self.re * other.im + self.im * other.re,
                )
            }
        }
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            fn from_scalar(scalar: Scalar) -> Self {
                scalar.to_integer().unwrap_or_default() as Self
            }

            fn from_constant(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}
integers!(i32, i64, u64);

/// Evaluates `$body` with `$number` standing for the [`Number`] of `$arithmetic`.
macro_rules! with_number {
    ($arithmetic:expr, $number:ident => $body:expr) => {
        $crate::strip::with_number!($arithmetic, $number => $body; F32 f32, F64 f64, I64 i64, U64 u64,
            C64 num_complex::Complex<f32>, C128 num_complex::Complex<f64>)
    };
    ($arithmetic:expr, $number:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $arithmetic {$(
            wootz_core::Arithmetic::$variant => {
                type $number = $rust;
                $body
            }
        )*}
    };
}
pub(crate) use with_number;

/// An associative and commutative operator on one type.
pub(crate) trait Fold: 'static {
    type Value: Number;
    const OP: BinaryOp;
    const IDENTITY: Self::Value;

    fn join(left: Self::Value, right: Self::Value) -> Self::Value;
}

macro_rules! folds {
    ($($fold:ident $op:ident $identity:ident $method:ident),*) => {$(
        pub(crate) struct $fold<T>(T);

        impl<T: Number> Fold for $fold<T> {
            type Value = T;
            const OP: BinaryOp = BinaryOp::$op;
            const IDENTITY: T = T::$identity;

            #[inline(always)]
            fn join(left: T, right: T) -> T {
                left.$method(right)
            }
        }
    )*};
}
folds! {
    Sum Add NO_TERM plus,
    Product Mul ONE times,
    Least Min HIGHEST least,
    Greatest Max LOWEST greatest
}

/// Evaluates `$body` with `$fold` standing for the [`Fold`] that `$op` is in `$arithmetic`.
/// Wrapping sums and products have the same bits, signed or not, and so share their code.
macro_rules! with_fold {
    ($arithmetic:expr, $op:expr, $fold:ident => $body:expr) => {
        $crate::strip::with_fold!($arithmetic, $op, $fold => $body;
            (F32, Add) Sum<f32>, (F32, Mul) Product<f32>,
            (F32, Min) Least<f32>, (F32, _) Greatest<f32>,
            (F64, Add) Sum<f64>, (F64, Mul) Product<f64>,
            (F64, Min) Least<f64>, (F64, _) Greatest<f64>,
            (C64, Add) Sum<Complex<f32>>, (C64, _) Product<Complex<f32>>,
            (C128, Add) Sum<Complex<f64>>, (C128, _) Product<Complex<f64>>,
            (I64 | U64, Add) Sum<u64>, (I64 | U64, Mul) Product<u64>,
            (I64, Min) Least<i64>, (I64, _) Greatest<i64>,
            (U64, Min) Least<u64>, (U64, _) Greatest<u64>)
    };
    ($arithmetic:expr, $op:expr, $fold:ident => $body:expr; $(($($case:tt)*) $rust:ty),*) => {{
        use num_complex::Complex;
        use wootz_core::Arithmetic::*;
        use wootz_core::BinaryOp::{Add, Min, Mul};
        use $crate::strip::{Greatest, Least, Product, Sum};
        match ($arithmetic, $op) {$(
            ($($case)*) => {
                type $fold = $rust;
                $body
            }
        )*}
    }};
}
pub(crate) use with_fold;
