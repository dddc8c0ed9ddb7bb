//! Scale factors, which are arguments of a run.

use std::fmt;

use num_complex::Complex;

use crate::{Arithmetic, DType, Error, Result};

/// A scale factor such as `alpha`. Made with `.into()` from any Rust number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    value: Complex<f64>,
    /// The exact value of a whole number, which `f64` would round above 2^53.
    integer: Option<i128>,
}

impl Scalar {
    /// Zero: the operand that it scales is not read.
    pub const ZERO: Self = Self { value: Complex::new(0.0, 0.0), integer: Some(0) };
    /// One: the operand that it scales passes unchanged.
    pub const ONE: Self = Self { value: Complex::new(1.0, 0.0), integer: Some(1) };

    /// The value as a complex number.
    pub fn to_complex(self) -> Complex<f64> {
        self.value
    }

    /// The value, if it is a whole number that fits in 64 bits, signed or not.
    pub fn to_integer(self) -> Option<i128> {
        self.integer
    }

    /// Whether this is zero, of either sign.
    pub fn is_zero(self) -> bool {
        self.integer == Some(0)
    }

    /// Whether this is exactly one.
    pub fn is_one(self) -> bool {
        self.integer == Some(1)
    }

    /// Whether `dtype` holds this value: exactly if it is integral, and else after rounding.
    #[doc(hidden)]
    pub fn fits(self, dtype: DType) -> bool {
        let bits = if dtype == DType::Bool { 1 } else { 8 * dtype.size() };
        match self.integer {
            _ if !dtype.is_integral() => dtype.is_complex() || self.value.im == 0.0,
            Some(integer) if dtype.is_signed_integer() => matches!(integer >> (bits - 1), -1 | 0),
            integer => integer.is_some_and(|integer| integer >> bits == 0),
        }
    }

    /// The value as an element of `dtype`, in the low bytes.
    #[doc(hidden)]
    pub fn to_bits(self, dtype: DType) -> u128 {
        let Complex { re, im } = self.value;
        match dtype {
            DType::F16 => half::f16::from_f64(re).to_bits().into(),
            DType::Bf16 => half::bf16::from_f64(re).to_bits().into(),
            DType::F32 | DType::C64 => {
                u128::from((re as f32).to_bits()) | u128::from((im as f32).to_bits()) << 32
            }
            DType::F64 | DType::C128 => u128::from(re.to_bits()) | u128::from(im.to_bits()) << 64,
            _ => self.integer.unwrap_or(0) as u128,
        }
    }

    /// Fails if `arithmetic` would drop an imaginary or fractional part.
    #[doc(hidden)]
    pub fn check(self, arithmetic: Arithmetic) -> Result<()> {
        let dtype = arithmetic.dtype();
        if dtype.is_integral() && self.integer.is_none() {
            Err(Error::Type(format!(
                "integer operands need a whole 64-bit scale factor, not {self}"
            )))
        } else if !dtype.is_complex() && self.value.im != 0.0 {
            Err(Error::Type(format!("real operands need a real scale factor, not {self}")))
        } else {
            Ok(())
        }
    }
}

impl From<Complex<f64>> for Scalar {
    fn from(value: Complex<f64>) -> Self {
        let fits = (i64::MIN as f64..u64::MAX as f64).contains(&value.re);
        let whole = fits && value.im == 0.0 && value.re == value.re as i128 as f64;
        Self { value, integer: whole.then_some(value.re as i128) }
    }
}

impl From<Complex<f32>> for Scalar {
    fn from(value: Complex<f32>) -> Self {
        Complex::<f64>::new(value.re.into(), value.im.into()).into()
    }
}

macro_rules! from_floats {
    ($($float:ty),*) => {$(
        impl From<$float> for Scalar {
            fn from(value: $float) -> Self {
                Complex::<f64>::new(value.into(), 0.0).into()
            }
        }
    )*};
}
from_floats!(half::f16, half::bf16, f32, f64);

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Scalar {
            fn from(value: $integer) -> Self {
                Self { value: Complex::new(value as f64, 0.0), integer: Some(value.into()) }
            }
        }
    )*};
}
from_integers!(i8, i16, i32, i64, u8, u16, u32, u64);

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.integer {
            Some(integer) => integer.fmt(f),
            None if self.value.im == 0.0 => self.value.re.fmt(f),
            None => self.value.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_that_would_be_truncated_is_refused() {
        assert_eq!(Scalar::from(u64::MAX).to_integer(), Some(u64::MAX.into()));
        assert!(Scalar::from(-0.0).is_zero());
        assert!(Scalar::from(3.0).check(Arithmetic::I64).is_ok());
        assert!(Scalar::from(0.5).check(Arithmetic::I64).unwrap_err().to_string().contains("0.5"));
        assert!(Scalar::from(f64::NAN).check(Arithmetic::U64).is_err());
        assert!(Scalar::from(Complex::new(1.0, 2.0)).check(Arithmetic::F64).is_err());
    }
}
