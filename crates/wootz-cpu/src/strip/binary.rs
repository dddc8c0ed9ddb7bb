//! The loop for each binary operator in each arithmetic.

use num_complex::{Complex, Complex64};
use wootz_core::Arithmetic;
use wootz_core::BinaryOp::{self, *};

use super::operators::{divide, narrow, widen};
use super::{Fold, with_fold, zip};
use crate::Isa;
use crate::simd::{Simd, inlined, vectorised, with_simd};

/// Joins two strips. The result coincides exactly with an operand or does not overlap it.
pub(crate) type Binary = unsafe fn(left: *const u8, right: *const u8, to: *mut u8, count: usize);

/// A [`Binary`] that applies a function to each pair.
macro_rules! each_pair {
    ($number:ty, $function:expr) => {
        (|left, right, to, count| {
            // SAFETY: whoever calls a `Binary` vouches for the strips, and got it for this
            // processor.
            unsafe { vectorised!(S, move zip::<$number, $number>(left, right, to, count, $function)) }
        }) as Binary
    };
}

/// `op` must be defined for `arithmetic`, as it is in a checked problem.
pub(crate) fn binary(isa: Isa, arithmetic: Arithmetic, op: BinaryOp) -> Binary {
    fn fold<S: Simd, F: Fold>() -> Binary {
        each_pair!(F::Value, inlined!(|left, right| F::join(left, right)))
    }
    fn division<S: Simd>(arithmetic: Arithmetic) -> Binary {
        match arithmetic {
            Arithmetic::F32 => each_pair!(f32, inlined!(|left, right| left / right)),
            Arithmetic::F64 => each_pair!(f64, inlined!(|left, right| left / right)),
            // Squares of `f32` neither overflow nor underflow in `f64`.
            Arithmetic::C64 => {
                each_pair!(Complex<f32>, inlined!(|left, right| narrow(widen(left) / widen(right))))
            }
            _ => each_pair!(Complex64, divide),
        }
    }
    with_simd!(isa, S => match op {
        Div => division::<S>(arithmetic),
        Add | Mul | Min | Max => with_fold!(arithmetic, op, F => fold::<S, F>()),
        _ => other::<S>(arithmetic, op),
    })
}

fn other<S: Simd>(arithmetic: Arithmetic, op: BinaryOp) -> Binary {
    macro_rules! ordered {
        ($number:ty, $nothing:expr, $($rest:tt)*) => {{
            macro_rules! test {
                ($relation:tt) => {
                    each_pair!($number, inlined!(|x: $number, y| (x $relation y).into()))
                };
            }
            match op {
                Equal => test!(==),
                NotEqual => test!(!=),
                Less => test!(<),
                LessEqual => test!(<=),
                Mask => each_pair!($number, inlined!(|x, y| if x == $nothing { $nothing } else { y })),
                $($rest)*
                _ => unreachable!("a checked problem has no {op} in {arithmetic}"),
            }
        }};
    }
    macro_rules! real {
        ($float:ty) => {
            ordered!($float, -0.0,
                Sub => each_pair!($float, inlined!(|x, y| x - y)),
                Pow => each_pair!($float, <$float>::powf),
                Rem => each_pair!($float, |x, y| x % y),
            )
        };
    }
    macro_rules! whole {
        ($integer:ty) => {
            ordered!($integer, 0,
                Sub => each_pair!($integer, inlined!(|x: $integer, y| x.wrapping_sub(y))),
                Pow => each_pair!($integer, |x: $integer, y: $integer| power(x.into(), y.into()) as _),
                Quot => each_pair!($integer, |x: $integer, y| if y == 0 { 0 } else { x.wrapping_div(y) }),
                Rem => each_pair!($integer, |x: $integer, y| if y == 0 { 0 } else { x.wrapping_rem(y) }),
                BitAnd => each_pair!($integer, inlined!(|x, y| x & y)),
                BitOr => each_pair!($integer, inlined!(|x, y| x | y)),
                BitXor => each_pair!($integer, inlined!(|x, y| x ^ y)),
                ShiftLeft => each_pair!($integer, |x, y| if (y as u64) < 64 { x << y } else { 0 }),
                ShiftRight => each_pair!($integer, |x, y| if (y as u64) < 64 { x >> y } else { x >> 63 >> 1 }),
            )
        };
    }
    match arithmetic {
        Arithmetic::F32 => real!(f32),
        Arithmetic::F64 => real!(f64),
        Arithmetic::I64 => whole!(i64),
        Arithmetic::U64 => whole!(u64),
        Arithmetic::C64 => each_pair!(Complex<f32>, inlined!(|x, y| x - y)),
        Arithmetic::C128 => each_pair!(Complex64, inlined!(|x, y| x - y)),
    }
}

/// By squaring, wrapped to 64 bits.
fn power(base: i128, exponent: i128) -> u64 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let (mut result, mut square, mut left) = (1_u64, base as u64, exponent.unsigned_abs());
    while left > 0 {
        if left & 1 == 1 {
            result = result.wrapping_mul(square);
        }
        (square, left) = (square.wrapping_mul(square), left >> 1);
    }
    result
}
