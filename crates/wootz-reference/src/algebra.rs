//! What an arithmetic must offer for a formula to be evaluated in it, and the integers' answer.

use num_complex::Complex;
use wootz_core::{Activation, Arithmetic, BinaryOp, DType, ReduceOp, UnaryOp};

use crate::number::Number;

/// The meaning of loads, operators and folds, and which results a device may give for them.
pub(crate) trait Algebra {
    type Value: Copy;

    fn load(&self, number: Number) -> Self::Value;

    fn unary(&self, op: UnaryOp, x: Self::Value) -> Self::Value;

    fn binary(&self, op: BinaryOp, x: Self::Value, y: Self::Value) -> Self::Value;

    /// An activation of `x`, or with `dy` its gradient.
    fn activation(
        &self,
        function: Activation,
        _x: Self::Value,
        _dy: Option<Self::Value>,
    ) -> Self::Value {
        unreachable!("a checked problem has {function} only in floating point")
    }

    /// One term of a contraction.
    fn product(&self, x: Self::Value, y: Self::Value) -> Self::Value;

    fn fold(&self, op: ReduceOp, terms: impl Iterator<Item = Self::Value>) -> Self::Value;

    /// The same value, no longer known to be exact.
    fn inexact(&self, value: Self::Value) -> Self::Value {
        value
    }

    /// The reference's own result.
    fn number(&self, value: Self::Value) -> Number;

    /// The value, if every device must hold exactly this whole number.
    fn whole(&self, value: Self::Value) -> Option<Complex<i64>>;

    /// Whether a correct device may have stored `actual` for `value`.
    fn accepts(&self, value: Self::Value, dtype: DType, actual: Number) -> bool;

    /// What `accepts` looks for, in words.
    fn describe(&self, value: Self::Value, dtype: DType) -> String;
}

/// `op` is a comparison.
pub(crate) fn holds<T: PartialOrd>(op: BinaryOp, x: T, y: T) -> bool {
    match op {
        BinaryOp::Equal => x == y,
        BinaryOp::NotEqual => x != y,
        BinaryOp::Less => x < y,
        _ => x <= y,
    }
}

/// Wrapping 64-bit integers. A value is the `i64` or `u64` that the device holds.
pub(crate) struct Integers {
    signed: bool,
}

impl Integers {
    pub(crate) fn new(arithmetic: Arithmetic) -> Self {
        Self { signed: arithmetic == Arithmetic::I64 }
    }

    fn wrap(&self, value: i128) -> i128 {
        if self.signed { (value as i64).into() } else { (value as u64).into() }
    }
}

impl Algebra for Integers {
    type Value = i128;

    fn load(&self, number: Number) -> i128 {
        match number {
            Number::Integer(value) => self.wrap(value),
            Number::Float(value) if self.signed => (value.re as i64).into(),
            Number::Float(value) => (value.re as u64).into(),
        }
    }

    fn unary(&self, op: UnaryOp, x: i128) -> i128 {
        self.wrap(match op {
            UnaryOp::Identity | UnaryOp::Conj | UnaryOp::Ceil | UnaryOp::Floor => x,
            UnaryOp::Neg => -x,
            UnaryOp::Abs => x.abs(),
            UnaryOp::Relu => x.max(0),
            _ => unreachable!("a checked problem has no {op} of integers"),
        })
    }

    fn binary(&self, op: BinaryOp, x: i128, y: i128) -> i128 {
        self.wrap(match op {
            BinaryOp::Add => x + y,
            BinaryOp::Mul => x.wrapping_mul(y),
            BinaryOp::Min => x.min(y),
            BinaryOp::Max => x.max(y),
            BinaryOp::Sub => x - y,
            BinaryOp::Pow if y < 0 && x.abs() != 1 => 0,
            BinaryOp::Pow => (0..64).rev().fold(1, |power: i128, bit| {
                power.wrapping_mul(power).wrapping_mul(if y.abs() >> bit & 1 == 1 { x } else { 1 })
            }),
            BinaryOp::Quot => x.checked_div(y).unwrap_or(0),
            BinaryOp::Rem => x.checked_rem(y).unwrap_or(0),
            BinaryOp::Mask => i128::from(x != 0) * y,
            BinaryOp::BitAnd => x & y,
            BinaryOp::BitOr => x | y,
            BinaryOp::BitXor => x ^ y,
            BinaryOp::ShiftLeft => x << if y < 0 { 64 } else { y.min(64) },
            BinaryOp::ShiftRight => x >> if y < 0 { 64 } else { y.min(64) },
            _ if op.is_comparison() => holds(op, x, y).into(),
            _ => unreachable!("a checked problem has no {op} of integers"),
        })
    }

    fn product(&self, x: i128, y: i128) -> i128 {
        self.binary(BinaryOp::Mul, x, y)
    }

    fn fold(&self, op: ReduceOp, terms: impl Iterator<Item = i128>) -> i128 {
        match op {
            ReduceOp::Sum => terms.fold(0, |sum, term| self.wrap(sum + term)),
            ReduceOp::Prod => terms.fold(1, |product, term| self.product(product, term)),
            ReduceOp::Min => terms.fold(i128::MAX, i128::min),
            ReduceOp::Max => terms.fold(i128::MIN, i128::max),
            _ => unreachable!("a checked problem has no {op} of integers"),
        }
    }

    fn number(&self, value: i128) -> Number {
        Number::Integer(value)
    }

    fn whole(&self, value: i128) -> Option<Complex<i64>> {
        Some(Complex::new(value as i64, 0))
    }

    fn accepts(&self, value: i128, dtype: DType, actual: Number) -> bool {
        self.number(value).stored_as(dtype) == actual
    }

    fn describe(&self, value: i128, dtype: DType) -> String {
        format!("exactly {}", self.number(value).stored_as(dtype))
    }
}
