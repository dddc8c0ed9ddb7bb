//! `x / 2 * (1 + erf(x / √2))` and its form with tanh, however the products are grouped.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::Matcher;
use crate::graph::Value;
use crate::nn::Activation;
use crate::{BinaryOp, UnaryOp};

/// No spelling nests its polynomial deeper.
const DEPTH: usize = 6;

/// From the constant term up.
type Cubic = [f64; 4];

pub(super) fn recognise(matcher: &mut Matcher<'_>, root: Value) -> Option<Value> {
    let half_of = |value| matcher.scaled(value).filter(|found| found.1 == 0.5).map(|found| found.0);
    let product_halved =
        half_of(root).into_iter().flat_map(|both| matcher.either(both, BinaryOp::Mul));
    let factor_halved = matcher
        .either(root, BinaryOp::Mul)
        .flat_map(|[x, gate]| [half_of(x).map(|x| [x, gate]), half_of(gate).map(|gate| [x, gate])]);
    let (x, function) = product_halved.chain(factor_halved.flatten()).find_map(|[x, gate]| {
        let is_one = |one| matcher.number(one) == Some(1.0);
        let [curve, _] = matcher.either(gate, BinaryOp::Add).find(|&[_, one]| is_one(one))?;
        let slope = FRAC_2_PI.sqrt();
        let (argument, function, exact) = match matcher.unary(curve, UnaryOp::Erf) {
            Some(argument) => (argument, Activation::Gelu, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]),
            None => (
                matcher.unary(curve, UnaryOp::Tanh)?,
                Activation::GeluTanh,
                [0.0, slope, 0.0, slope * 0.044_715],
            ),
        };
        let found = cubic(matcher, argument, x, DEPTH)?;
        (0..4).all(|at| matcher.is_about(found[at], exact[at], root)).then_some((x, function))
    })?;
    matcher.add(function, &[x])
}

/// `value` as a polynomial in `x`.
fn cubic(matcher: &Matcher<'_>, value: Value, x: Value, depth: usize) -> Option<Cubic> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(number) = matcher.number(value) {
        return Some([number, 0.0, 0.0, 0.0]);
    }
    let part = |value| cubic(matcher, value, x, depth.checked_sub(1)?);
    if let Some((inner, factor)) = matcher.scaled(value) {
        return Some(part(inner)?.map(|coefficient| coefficient * factor));
    }
    if let Some([a, b]) = matcher.binary(value, BinaryOp::Add) {
        let (a, b) = (part(a)?, part(b)?);
        return Some(std::array::from_fn(|at| a[at] + b[at]));
    }
    if let Some([_, exponent]) = matcher.binary(value, BinaryOp::Pow).filter(|pair| pair[0] == x) {
        let power =
            [2, 3].into_iter().find(|&power| matcher.number(exponent) == Some(power as f64))?;
        return Some(std::array::from_fn(|at| f64::from(at == power)));
    }
    let [a, b] = matcher.binary(value, BinaryOp::Mul)?;
    let (a, b, mut product) = (part(a)?, part(b)?, [0.0; 7]);
    (0..16).for_each(|at| product[at / 4 + at % 4] += a[at / 4] * b[at % 4]);
    let (&low, high) = product.split_first_chunk()?;
    (high == [0.0; 3]).then_some(low)
}
