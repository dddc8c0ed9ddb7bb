//! One element of any type, and its bytes.

use std::fmt;

use half::{bf16, f16};
use num_complex::Complex64;
use wootz_core::DType;

/// The exact value of an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(Complex64),
}

impl Number {
    pub(crate) fn real(value: f64) -> Self {
        Self::Float(value.into())
    }

    pub(crate) fn to_complex(self) -> Complex64 {
        match self {
            Self::Integer(value) => (value as f64).into(),
            Self::Float(value) => value,
        }
    }

    /// The value of an integer; a float is cut towards zero.
    pub(crate) fn to_integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => value.re as i128,
        }
    }

    pub(crate) fn is_nan(self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// The element at the start of `bytes`.
    #[inline(always)]
    pub(crate) fn read(dtype: DType, bytes: &[u8]) -> Self {
        macro_rules! get {
            ($rust:ty, $at:expr) => {
                <$rust>::from_ne_bytes(*bytes[$at..].first_chunk().expect("a whole element"))
            };
        }
        match dtype {
            DType::Bool => Self::Integer((bytes[0] != 0).into()),
            DType::U8 => Self::Integer(get!(u8, 0).into()),
            DType::I8 => Self::Integer(get!(i8, 0).into()),
            DType::U16 => Self::Integer(get!(u16, 0).into()),
            DType::I16 => Self::Integer(get!(i16, 0).into()),
            DType::U32 => Self::Integer(get!(u32, 0).into()),
            DType::I32 => Self::Integer(get!(i32, 0).into()),
            DType::U64 => Self::Integer(get!(u64, 0).into()),
            DType::I64 => Self::Integer(get!(i64, 0).into()),
            DType::F16 => Self::real(get!(f16, 0).to_f32().into()),
            DType::Bf16 => Self::real(get!(bf16, 0).to_f32().into()),
            DType::F32 => Self::real(get!(f32, 0).into()),
            DType::F64 => Self::real(get!(f64, 0)),
            DType::C64 => Self::Float(Complex64::new(get!(f32, 0).into(), get!(f32, 4).into())),
            DType::C128 => Self::Float(Complex64::new(get!(f64, 0), get!(f64, 8))),
            _ => unreachable!("the reference does not know {dtype}"),
        }
    }

    /// Converts as a store does, into the start of `bytes`.
    #[inline(always)]
    pub(crate) fn write(self, dtype: DType, bytes: &mut [u8]) {
        let Complex64 { re, im } = self.to_complex();
        let mut put = |at: usize, part: &[u8]| bytes[at..][..part.len()].copy_from_slice(part);
        macro_rules! put_integer {
            ($rust:ty) => {
                match self {
                    Self::Integer(value) => put(0, &(value as $rust).to_ne_bytes()),
                    Self::Float(_) => put(0, &(re as $rust).to_ne_bytes()),
                }
            };
        }
        match dtype {
            DType::Bool => put(0, &[(re != 0.0).into()]),
            DType::U8 => put_integer!(u8),
            DType::I8 => put_integer!(i8),
            DType::U16 => put_integer!(u16),
            DType::I16 => put_integer!(i16),
            DType::U32 => put_integer!(u32),
            DType::I32 => put_integer!(i32),
            DType::U64 => put_integer!(u64),
            DType::I64 => put_integer!(i64),
            DType::F16 => put(0, &f16::from_f32(round_to_odd(re)).to_ne_bytes()),
            DType::Bf16 => put(0, &bf16::from_f32(round_to_odd(re)).to_ne_bytes()),
            DType::F32 => put(0, &(re as f32).to_ne_bytes()),
            DType::F64 => put(0, &re.to_ne_bytes()),
            DType::C64 => {
                put(0, &(re as f32).to_ne_bytes());
                put(4, &(im as f32).to_ne_bytes());
            }
            DType::C128 => {
                put(0, &re.to_ne_bytes());
                put(8, &im.to_ne_bytes());
            }
            _ => unreachable!("the reference does not know {dtype}"),
        }
    }

    /// What is left after a store into `dtype`.
    pub(crate) fn stored_as(self, dtype: DType) -> Self {
        let mut bytes = [0; 16];
        self.write(dtype, &mut bytes);
        Self::read(dtype, &bytes)
    }
}

/// An `f32` that rounds to a half type as `value` itself would; the nearest one may not.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// The magnitude up to which a floating-point type holds every whole number.
pub(crate) fn whole_number_limit(dtype: DType) -> f64 {
    2_f64.powi(match dtype {
        DType::Bf16 => 8,
        DType::F16 => 11,
        DType::F32 | DType::C64 => 24,
        _ => 53,
    })
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) if value.im == 0.0 => write!(f, "{:?}", value.re),
            Self::Float(value) => write!(f, "{:?}{:+?}i", value.re, value.im),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_round_once_wrap_and_saturate() {
        let just_above_a_tie = 1.0 + 2_f64.powi(-11) + 2_f64.powi(-40);
        for (number, dtype, expected) in [
            (Number::real(just_above_a_tie), DType::F16, Number::real(1.0 + 2_f64.powi(-10))),
            (Number::real(257.0), DType::Bf16, Number::real(256.0)),
            (Number::Integer(200), DType::I8, Number::Integer(-56)),
            (Number::real(200.0), DType::I8, Number::Integer(127)),
            (Number::real(f64::NAN), DType::I32, Number::Integer(0)),
            (Number::Integer(256), DType::Bool, Number::Integer(1)),
        ] {
            assert_eq!(number.stored_as(dtype), expected, "{number} into {dtype}");
        }
    }
}
