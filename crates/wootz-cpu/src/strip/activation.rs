//! The loops for activations and their slopes: vectorised in `f32`, and by the library in `f64`.

use std::hint::select_unpredictable as pick;

use wootz_core::{Activation, Arithmetic};

use super::{Number, elementary, zip};
use crate::Isa;
use crate::simd::{Simd, inlined, vectorised, with_simd};

/// Applies a function with these parameters to the strips `x` and `dy`, as a [`super::Binary`] does. It
/// gives the gradient or else the value, which `dy` has no part in.
pub(super) type Curve = unsafe fn(&[f64; 3], [*const u8; 2], to: *mut u8, count: usize);

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_FLOOR: f64 = 1.758_099_340_847_376_8;
/// Twice the argument of the tanh in gelu is `x * (GELU[0] + GELU[1] * x²)`.
const GELU: [f64; 2] = [1.595_769_121_605_730_8, 1.595_769_121_605_730_8 * 0.044_715];
/// The normal density at zero.
const PEAK: f64 = 0.398_942_280_401_432_7;

/// The value or the slope of each activation, as `$curve` of a formula in `x` and the parameters.
/// `$call` calls an elementary function in `$float`. With an `if` in place of `pick`, the compiler
/// may move a costly side into a branch, and then not vectorise.
macro_rules! formulas {
    ($activation:expr, $wants_slope:expr, $float:ty, $curve:ident, $call:ident) => {{
        use Activation::*;
        formulas! { @ $activation, $wants_slope, $curve, |x, a, b, c|
            Identity => x, 1.0;
            Relu => if x <= 0.0 { 0.0 } else { x }, if x <= 0.0 { 0.0 } else { 1.0 };
            LeakyRelu => if x > 0.0 { x } else { a * x }, if x > 0.0 { 1.0 } else { a };
            Clip => { let raised = if x < a { a } else { x }; if raised > b { b } else { raised } },
                if (x > a) & (x < b) { 1.0 } else { 0.0 };
            Elu => pick(x > 0.0, x, a * $call!(exp_m1, x)), pick(x > 0.0, 1.0, a * $call!(exp, x));
            Selu => pick(x > 0.0, SELU_SCALE as $float * x, SELU_FLOOR as $float * $call!(exp_m1, x)),
                pick(x > 0.0, SELU_SCALE as $float, SELU_FLOOR as $float * $call!(exp, x));
            Celu => pick(x > 0.0, x, a * $call!(exp_m1, x / a)), pick(x > 0.0, 1.0, $call!(exp, x / a));
            Gelu => x * $call!(normal, x),
                $call!(normal, x) + x * PEAK as $float * $call!(exp, -0.5 * x * x);
            GeluTanh => x * $call!(sigmoid, x * (GELU[0] as $float + GELU[1] as $float * x * x)), {
                let x = x.clamp(-30.0, 30.0);
                let (linear, cubic) = (GELU[0] as $float * x, GELU[1] as $float * x * x * x);
                let gate = $call!(sigmoid, linear + cubic);
                gate + gate * $call!(sigmoid, -(linear + cubic)) * (linear + 3.0 * cubic)
            };
            Silu => x * $call!(sigmoid, x), $call!(sigmoid, x) * (1.0 + x * $call!(sigmoid, -x));
            Swish => x * $call!(sigmoid, a * x),
                $call!(sigmoid, a * x) * (1.0 + a * x * $call!(sigmoid, -(a * x)));
            Mish => {
                let power = $call!(exp, x.min(20.0));
                x * (power * (power + 2.0) / (power * (power + 2.0) + 2.0))
            }, {
                let (x, power) = (x.min(30.0), $call!(exp, x.min(30.0)));
                let share = 1.0 / (power * (power + 2.0) + 2.0);
                power * share * (power + 2.0 + 4.0 * x * (power + 1.0) * share)
            };
            Softplus => {
                let soft = (a * x).max(0.0) + $call!(ln_1p, $call!(exp, -(a * x).abs()));
                pick(a * x > b, x, soft / a)
            }, pick(a * x > b, 1.0, $call!(sigmoid, a * x));
            LogSigmoid => x.min(0.0) - $call!(ln_1p, $call!(exp, -x.abs())), $call!(sigmoid, -x);
            Softsign => x / (1.0 + x.abs()), 1.0 / ((1.0 + x.abs()) * (1.0 + x.abs()));
            HardSigmoid => ((x - a) / (b - a)).clamp(0.0, 1.0),
                pick((x > a) & (x < b), 1.0 / (b - a), 0.0);
            HardSwish => x * ((x - a) / (b - a)).clamp(0.0, 1.0),
                pick(x <= a, 0.0, pick(x < b, (2.0 * x - a) / (b - a), 1.0));
            Tanh => $call!(tanh, x), 1.0 - $call!(tanh, x).powi(2);
            ScaledTanh => a * $call!(tanh, b * x), a * b * (1.0 - $call!(tanh, b * x).powi(2));
            Sigmoid => $call!(sigmoid, x), $call!(sigmoid, x) * $call!(sigmoid, -x);
            Square => x * x, 2.0 * x;
            Abs => x.abs(), pick(x == 0.0, 0.0, x.signum());
            Sqrt => x.sqrt(), 0.5 / x.sqrt();
            Linear => a * x + b, a;
            Exp => $call!(exp, x), $call!(exp, x);
            Log => $call!(log, x), 1.0 / x;
            Pow => a * x.powf(b), pick(b == 0.0, 0.0, a * b * x.powf(b - 1.0));
            Power => (a + b * x).powf(c), pick(c == 0.0, 0.0, b * c * (a + b * x).powf(c - 1.0));
            Round => x.round_ties_even(), 0.0;
            HardShrink => pick(x.abs() <= a, 0.0, x), pick(x.abs() <= a, 0.0, 1.0);
            SoftShrink => pick(x.abs() <= a, 0.0, x - a.copysign(x)), pick(x.abs() <= a, 0.0, 1.0);
            TanhShrink => x - $call!(tanh, x), $call!(tanh, x).powi(2);
            Threshold => pick(x <= a, b, x), pick(x <= a, 0.0, 1.0);
        }
    }};
    (@ $activation:expr, $wants_slope:expr, $curve:ident, |$x:ident, $a:ident, $b:ident, $c:ident|
        $($variant:ident => $value:expr, $slope:expr;)*) => {
        match ($activation, $wants_slope) {
            $(($variant { .. }, false) => $curve!(false, |$x, $a, $b, $c| $value),
            ($variant { .. }, true) => $curve!(true, |$x, $a, $b, $c| $slope),)*
            (other, _) => unreachable!("the CPU does not know {other}"),
        }
    };
}

/// A result from what a formula gave. A gradient is zero where the slope is.
#[inline(always)]
fn finish<T: Number + PartialEq>(is_slope: bool, [x, dy]: [T; 2], formula: T) -> T {
    #[expect(clippy::eq_op, reason = "it tests for NaN")]
    let result = pick(x == x, formula, x);
    if is_slope { pick(result == T::ZERO, T::ZERO, result.times(dy)) } else { result }
}

/// `arithmetic` must be real and floating-point, as it is in a checked problem.
pub(super) fn curve(isa: Isa, arithmetic: Arithmetic, function: Activation, slope: bool) -> Curve {
    match arithmetic {
        Arithmetic::F32 => with_simd!(isa, S => single::<S>(function, slope)),
        _ => double(function, slope),
    }
}

#[allow(unused_variables, reason = "few formulas use every parameter")]
fn single<S: Simd>(activation: Activation, wants_slope: bool) -> Curve {
    macro_rules! call {
        ($function:ident, $x:expr) => {
            elementary::$function::<S>($x)
        };
    }
    macro_rules! curve {
        ($is_slope:literal, |$x:ident, $a:ident, $b:ident, $c:ident| $formula:expr) => {
            |parameters, [x, dy], to, count| {
                let ($a, $b, $c) = (parameters[0] as f32, parameters[1] as f32, parameters[2] as f32);
                let function = inlined!(move |$x: f32, dy| finish($is_slope, [$x, dy], $formula));
                // SAFETY: whoever calls a `Curve` vouches for the strips, and got it for this
                // processor.
                unsafe { vectorised!(S, move zip(x, dy, to, count, function)) }
            }
        };
    }
    formulas!(activation, wants_slope, f32, curve, call)
}

#[allow(unused_variables, reason = "few formulas use every parameter")]
fn double(activation: Activation, wants_slope: bool) -> Curve {
    macro_rules! call {
        ($function:ident, $x:expr) => {
            library::$function($x)
        };
    }
    macro_rules! curve {
        ($is_slope:literal, |$x:ident, $a:ident, $b:ident, $c:ident| $formula:expr) => {
            |&[$a, $b, $c], [x, dy], to, count| {
                for at in 0..count {
                    // SAFETY: whoever calls a `Curve` vouches for the strips.
                    let ($x, dy) = unsafe { (*x.cast::<f64>().add(at), *dy.cast::<f64>().add(at)) };
                    let result = finish($is_slope, [$x, dy], $formula);
                    // SAFETY: as above.
                    unsafe { to.cast::<f64>().add(at).write(result) }
                }
            }
        };
    }
    formulas!(activation, wants_slope, f64, curve, call)
}

/// The counterparts of [`elementary`] in `f64`.
mod library {
    pub(super) use libm::{exp, expm1 as exp_m1, log, log1p as ln_1p, tanh};

    pub(super) use crate::strip::operators::sigmoid;

    pub(super) fn normal(x: f64) -> f64 {
        0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)
    }
}
