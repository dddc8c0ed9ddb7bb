//! Each activation and its slope, straight from the definitions.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use wootz_core::Activation::{self, *};

/// The value and the slope at `x`, with `parameters` in the place of the function's own.
pub(crate) fn value_and_slope(function: Activation, parameters: [f64; 3], x: f64) -> [f64; 2] {
    let [a, b, c] = parameters;
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let soft = |x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p();
    let sech_squared = |x: f64| x.cosh().powi(-2);
    // `x` times a gate, given the gate and its slope.
    let gated = |gate: f64, slope: f64| [x * gate, gate + x * slope];
    let swish = |inner: f64, slope| gated(sigmoid(inner), sigmoid(inner) * sigmoid(-inner) * slope);
    match function {
        _ if x.is_nan() => [x, x],
        Relu | LeakyRelu { .. } | Elu { .. } | Celu { .. } if x > 0.0 => [x, 1.0],
        Identity => [x, 1.0],
        Relu => [0.0, 0.0],
        LeakyRelu { .. } => [a * x, a],
        Clip { .. } => [x.max(a).min(b), f64::from(a < x && x < b)],
        Elu { .. } => [a * x.exp_m1(), a * x.exp()],
        Selu => value_and_slope(Elu { alpha: 0.0 }, [1.673_263_242_354_377_2, 0.0, 0.0], x)
            .map(|part| 1.050_700_987_355_480_5 * part),
        Celu { .. } => [a * (x / a).exp_m1(), (x / a).exp()],
        Gelu => {
            gated(libm::erfc(-x * FRAC_1_SQRT_2) / 2.0, (-x * x / 2.0).exp() / (2.0 * PI).sqrt())
        }
        // Past the cut the gate is 0 or 1, and the cube could overflow.
        GeluTanh if x.abs() > 30.0 => [x * f64::from(x > 0.0), f64::from(x > 0.0)],
        GeluTanh => {
            let factor = (8.0 / PI).sqrt();
            swish(factor * (x + 0.044_715 * x.powi(3)), factor * (1.0 + 0.134_145 * x * x))
        }
        Silu => swish(x, 1.0),
        Swish { .. } => swish(a * x, a),
        Mish if x > 30.0 => [x, 1.0],
        Mish => gated(soft(x).tanh(), sech_squared(soft(x)) * sigmoid(x)),
        Softplus { .. } if a * x > b => [x, 1.0],
        Softplus { .. } => [soft(a * x) / a, sigmoid(a * x)],
        LogSigmoid => [-soft(-x), sigmoid(-x)],
        Softsign => [x / (1.0 + x.abs()), (1.0 + x.abs()).powi(-2)],
        HardSigmoid { .. } if x <= a || x >= b => [f64::from(x > a), 0.0],
        HardSigmoid { .. } => [(x - a) / (b - a), 1.0 / (b - a)],
        HardSwish { .. } if x <= a || x >= b => [x * f64::from(x > a), f64::from(x > a)],
        HardSwish { .. } => gated((x - a) / (b - a), 1.0 / (b - a)),
        Tanh => [x.tanh(), sech_squared(x)],
        ScaledTanh { .. } => [a * (b * x).tanh(), a * b * sech_squared(b * x)],
        Sigmoid => [sigmoid(x), sigmoid(x) * sigmoid(-x)],
        Square => [x * x, 2.0 * x],
        Abs => [x.abs(), f64::from(x > 0.0) - f64::from(x < 0.0)],
        Sqrt => [x.sqrt(), 0.5 / x.sqrt()],
        Linear { .. } => [a * x + b, a],
        Exp => [x.exp(); 2],
        Log => [x.ln(), 1.0 / x],
        Pow { .. } => [a * x.powf(b), if b == 0.0 { 0.0 } else { a * b * x.powf(b - 1.0) }],
        Power { .. } if c == 0.0 => [1.0, 0.0],
        Power { .. } => [(a + b * x).powf(c), b * c * (a + b * x).powf(c - 1.0)],
        Round => [x.round_ties_even(), 0.0],
        HardShrink { .. } | SoftShrink { .. } if x.abs() <= a => [0.0, 0.0],
        HardShrink { .. } => [x, 1.0],
        SoftShrink { .. } => [x - a * x.signum(), 1.0],
        TanhShrink => [x - x.tanh(), x.tanh().powi(2)],
        Threshold { .. } if x <= a => [b, 0.0],
        Threshold { .. } => [x, 1.0],
        _ => unreachable!("the reference does not know {function}"),
    }
}

/// Whether a device must find the right piece of the function for an exact argument.
pub(crate) fn is_piecewise(function: Activation) -> bool {
    matches!(
        function,
        Clip { .. }
            | HardSigmoid { .. }
            | HardSwish { .. }
            | Round
            | HardShrink { .. }
            | SoftShrink { .. }
            | Threshold { .. }
    )
}

/// The size of the terms that cancel in the usual formula for the value or the slope.
pub(crate) fn cancelled(function: Activation, wants_slope: bool, x: f64) -> f64 {
    match (function, wants_slope) {
        (TanhShrink, false) => x.abs(),
        (ScaledTanh { scale, slope }, true) => (scale * slope).abs(),
        (Tanh | Gelu | GeluTanh | Silu | Swish { .. } | Mish | HardSwish { .. }, true) => 1.0,
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slopes_are_the_values_derivatives() {
        for &function in wootz_core::ACTIVATIONS {
            let at = |x| value_and_slope(function, function.parameters(), x);
            for x in (-20..20).map(|step| f64::from(step) * 0.37 + 0.053) {
                let ([value, slope], estimate) =
                    (at(x), (at(x + 1e-6)[0] - at(x - 1e-6)[0]) / 2e-6);
                let close = (slope - estimate).abs() <= 1e-6 * (1.0 + slope.abs());
                assert!(close || value.is_nan(), "{function} at {x}: {slope} for {estimate}");
            }
        }
    }
}
