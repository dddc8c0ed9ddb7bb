//! The loops for scaling and for each unary operator, in each arithmetic.

use num_complex::{Complex, Complex64};
use wootz_core::{Arithmetic, UnaryOp};

use super::convert::each;
use super::{Convert, Number, elementary, map, with_number, zip};
use crate::Isa;
use crate::simd::{Simd, inlined, vectorised, with_simd};

/// One value of any arithmetic, in the leading bytes.
pub(crate) type Value = [u64; 2];

/// `factor` times a strip.
pub(super) type Scale = unsafe fn(factor: &Value, from: *const u8, to: *mut u8, count: usize);

/// The sum of two strips, each times its factor.
pub(super) type Blend = unsafe fn([&Value; 2], [*const u8; 2], to: *mut u8, count: usize);

pub(super) fn to_value<T: Number>(number: T) -> Value {
    let mut value = [0; 2];
    // SAFETY: no number is larger or more aligned than a `Value`, and none has padding.
    unsafe { value.as_mut_ptr().cast::<T>().write(number) };
    value
}

#[inline(always)]
pub(crate) fn from_value<T: Number>(value: &Value) -> T {
    // SAFETY: as in `to_value`, and any bits make a number.
    unsafe { value.as_ptr().cast::<T>().read() }
}

pub(super) fn scaling(isa: Isa, arithmetic: Arithmetic) -> (Scale, Blend) {
    /// # Safety
    /// As for [`Convert`].
    unsafe fn scale<S: Simd, T: Number>(
        factor: &Value,
        from: *const u8,
        to: *mut u8,
        count: usize,
    ) {
        let factor = from_value::<T>(factor);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            vectorised!(S, move map(from, to, count, inlined!(move |value| factor.times(value))))
        }
    }
    /// # Safety
    /// As for [`super::Binary`].
    unsafe fn blend<S: Simd, T: Number>(
        factors: [&Value; 2],
        [left, right]: [*const u8; 2],
        to: *mut u8,
        count: usize,
    ) {
        let [alpha, beta] = factors.map(from_value::<T>);
        let function = inlined!(move |left, right| alpha.times(left).plus(beta.times(right)));
        // SAFETY: the caller's promise is passed on.
        unsafe { vectorised!(S, move zip(left, right, to, count, function)) }
    }
    with_simd!(isa, S => with_number!(arithmetic, T => (scale::<S, T> as _, blend::<S, T> as _)))
}

/// `None` if `op` changes nothing. It must be defined for `arithmetic`.
pub(super) fn unary(isa: Isa, arithmetic: Arithmetic, op: UnaryOp) -> Option<Convert> {
    with_simd!(isa, S => vector_unary::<S>(arithmetic, op))
        .or_else(|| library_unary(arithmetic, op))
}

/// The operators that vectorise.
fn vector_unary<S: Simd>(arithmetic: Arithmetic, op: UnaryOp) -> Option<Convert> {
    use Arithmetic::*;
    use UnaryOp::*;
    macro_rules! real {
        ($float:ty) => {
            match op {
                Neg => each!(|x: $float| -x),
                Abs => each!(|x: $float| x.abs()),
                Relu => each!(|x: $float| if x <= 0.0 { 0.0 } else { x }),
                Ceil => each!(|x: $float| x.ceil()),
                Floor => each!(|x: $float| x.floor()),
                Rcp => each!(|x: $float| 1.0 / x),
                Sqrt => each!(|x: $float| x.sqrt()),
                _ => return None,
            }
        };
    }
    Some(match (arithmetic, op) {
        (F32, Exp) => each!(|x: f32| elementary::exp::<S>(x)),
        (F32, Log) => each!(|x: f32| elementary::log::<S>(x)),
        (F32, Sigmoid) => each!(|x: f32| elementary::sigmoid::<S>(x)),
        (F32, Tanh) => each!(|x: f32| elementary::tanh::<S>(x)),
        (F32, _) => real!(f32),
        (F64, _) => real!(f64),
        (C64, Conj) => each!(|z: [f32; 2]| [z[0], -z[1]]),
        (C128, Conj) => each!(|z: [f64; 2]| [z[0], -z[1]]),
        (C64, Neg) => each!(|z: [f32; 2]| [-z[0], -z[1]]),
        (C128, Neg) => each!(|z: [f64; 2]| [-z[0], -z[1]]),
        (I64 | U64, Neg) => each!(|x: u64| x.wrapping_neg()),
        (I64, Abs) => each!(|x: i64| x.wrapping_abs()),
        (I64, Relu) => each!(|x: i64| x.max(0)),
        _ => return None,
    })
}

/// The operators that call the platform's library on each element.
fn library_unary(arithmetic: Arithmetic, op: UnaryOp) -> Option<Convert> {
    /// # Safety
    /// As for [`Convert`].
    #[inline(never)]
    unsafe fn apply<T: Copy>(from: *const u8, to: *mut u8, count: usize, function: fn(T) -> T) {
        for at in 0..count {
            // SAFETY: both strips hold `count` elements.
            unsafe { to.cast::<T>().add(at).write(function(*from.cast::<T>().add(at))) }
        }
    }
    macro_rules! calls {
        ($number:ty, $wrap:expr, $($op:ident $function:expr),*) => {
            match op {
                $(UnaryOp::$op => Some((|from, to, count| {
                    // SAFETY: whoever calls a `Convert` vouches for the strips.
                    unsafe { apply::<$number>(from, to, count, |x| $wrap($function, x)) }
                }) as Convert),)*
                _ => None,
            }
        };
    }
    macro_rules! real {
        ($float:ty) => {
            calls!(
                $float,
                |function: fn($float) -> $float, x| function(x),
                Exp<$float>::exp,
                Log<$float>::ln,
                Sigmoid | x | sigmoid(x.into()) as $float,
                Sin<$float>::sin,
                Cos<$float>::cos,
                Tan<$float>::tan,
                Sinh<$float>::sinh,
                Cosh<$float>::cosh,
                Tanh<$float>::tanh,
                Asin<$float>::asin,
                Acos<$float>::acos,
                Atan<$float>::atan,
                Asinh | x | libm::asinh(x.into()) as $float,
                Acosh | x | libm::acosh(x.into()) as $float,
                Atanh | x | libm::atanh(x.into()) as $float,
                Erf | x | libm::erf(x.into()) as $float,
                Expm1<$float>::exp_m1,
                Log1p<$float>::ln_1p
            )
        };
    }
    macro_rules! complex {
        ($number:ty, $wrap:expr) => {
            calls!($number, $wrap, Abs |z| z.norm().into(), Rcp |z| divide(Complex64::ONE, z),
                Sqrt Complex64::sqrt, Exp Complex64::exp, Log Complex64::ln)
        };
    }
    type Function = fn(Complex64) -> Complex64;
    match arithmetic {
        Arithmetic::F32 => real!(f32),
        Arithmetic::F64 => real!(f64),
        Arithmetic::C64 => {
            complex!(Complex<f32>, |function: Function, z| narrow(function(widen(z))))
        }
        Arithmetic::C128 => complex!(Complex64, |function: Function, z| function(z)),
        Arithmetic::I64 | Arithmetic::U64 => None,
    }
}

pub(super) fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

#[inline(always)]
pub(super) fn widen(z: Complex<f32>) -> Complex64 {
    Complex::new(z.re.into(), z.im.into())
}

#[inline(always)]
pub(super) fn narrow(z: Complex64) -> Complex<f32> {
    Complex::new(z.re as f32, z.im as f32)
}

/// Smith's division, which squares nothing and so does not overflow early.
#[inline(never)]
pub(super) fn divide(top: Complex64, bottom: Complex64) -> Complex64 {
    if bottom.im == 0.0 {
        top / bottom.re
    } else if bottom.re.abs() >= bottom.im.abs() {
        let ratio = bottom.im / bottom.re;
        Complex::new(top.re + top.im * ratio, top.im - top.re * ratio)
            / (bottom.re + bottom.im * ratio)
    } else {
        let ratio = bottom.re / bottom.im;
        Complex::new(top.re * ratio + top.im, top.im * ratio - top.re)
            / (bottom.re * ratio + bottom.im)
    }
}
