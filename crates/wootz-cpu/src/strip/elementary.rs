//! The commonest `f32` functions, without branches or tables so that loops over them vectorise.
//! `exp`, `log`, `tanh` and `sigmoid` are within three units in the last place.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};
use std::hint::select_unpredictable as pick;

use crate::simd::Simd;

/// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

const MANTISSA_BITS: u32 = 23;

#[inline(always)]
fn mul_add<S: Simd>(a: f32, b: f32, addend: f32) -> f32 {
    if S::FUSES { a.mul_add(b, addend) } else { a * b + addend }
}

/// A polynomial in `x`, highest power first.
#[inline(always)]
fn horner<S: Simd, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = mul_add::<S>(sum, x, *coefficient);
    }
    sum
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << MANTISSA_BITS)
}

/// `n` and `m` such that e^x = 2^n (1 + m), where `m` is small.
#[inline(always)]
fn split_exponential<S: Simd>(x: f32) -> (i32, f32) {
    /// Adding this rounds to a whole number, which is left in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    let shifted = mul_add::<S>(x, LOG2_E, ROUNDER);
    let whole = shifted - ROUNDER;
    let rest = mul_add::<S>(whole, -LN_2[1], mul_add::<S>(whole, -LN_2[0], x));
    let series =
        horner::<S, _>(rest, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5]);
    (
        shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32,
        mul_add::<S>(rest * rest, series, rest),
    )
}

#[inline(always)]
pub(super) fn exp<S: Simd>(x: f32) -> f32 {
    let (exponent, small) = split_exponential::<S>(x.clamp(-104.0, 89.0));
    // Two factors reach the subnormal numbers and infinity, which one cannot.
    let half = exponent >> 1;
    (1.0 + small) * power_of_two(half) * power_of_two(exponent.wrapping_sub(half))
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(x: f32) -> f32 {
    let decay = exp::<S>(-x.abs());
    (if x < 0.0 { decay } else { 1.0 }) / (1.0 + decay)
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(x: f32) -> f32 {
    let less_one = exp_m1::<S>(2.0 * x.abs().clamp(0.0, 10.0));
    (less_one / (less_one + 2.0)).copysign(x)
}

#[inline(always)]
pub(super) fn log<S: Simd>(x: f32) -> f32 {
    let subnormal = x < f32::MIN_POSITIVE;
    let bits = (if subnormal { x * power_of_two(24) } else { x }).to_bits() as i32;
    // x = 2^n (1 + f), with 1 + f within a factor of the root of 2 from 1.
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let f = f32::from_bits(bits.wrapping_sub(exponent << MANTISSA_BITS) as u32) - 1.0;
    let n = (exponent - if subnormal { 24 } else { 0 }) as f32;
    // ln(1 + f) = 2 atanh(s), and 2s = f - fs.
    let s = f / (2.0 + f);
    let tail = s * s * horner::<S, _>(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    let result = n * LN_2[0] + (f - (s * (f - tail) - n * LN_2[1]));
    let at_the_edge = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    pick(x == f32::INFINITY, x, pick(x > 0.0, result, at_the_edge))
}

/// e^x - 1, short of overflow.
#[inline(always)]
pub(super) fn exp_m1<S: Simd>(x: f32) -> f32 {
    let (exponent, small) = split_exponential::<S>(x.clamp(-30.0, 88.0));
    let scale = power_of_two(exponent);
    scale * small + (scale - 1.0)
}

/// ln(1 + x), for a finite `x`. The quotient makes up for the rounding of the sum.
#[inline(always)]
pub(crate) fn ln_1p<S: Simd>(x: f32) -> f32 {
    let sum = 1.0 + x;
    pick(sum == 1.0, x, log::<S>(sum) * (x / (sum - 1.0)))
}

/// The normal distribution function. Its tail is the density's exponential times a polynomial,
/// fitted by least squares of the relative error.
#[inline(always)]
pub(super) fn normal<S: Simd>(x: f32) -> f32 {
    /// Past this a GELU is subnormal, which makes the product that reads it many times slower.
    const VANISHES: f32 = 13.15;
    let vanishes = x.abs() > VANISHES;
    let (size, weight) = (pick(vanishes, 0.0, x.abs()), pick(vanishes, 0.0, 1.0));
    let t = weight / mul_add::<S>(size, 0.3125, 1.0);
    let fit = horner::<S, _>(
        t,
        [
            -0.007_203_772_7,
            0.069_033_57,
            -0.202_429_98,
            0.212_768_81,
            -0.051_661_544,
            0.124_148_37,
            0.105_241_77,
            0.125_470_5,
            0.124_632_3,
        ],
    );
    // The density is a normal number here, so it needs none of the care that `exp` takes.
    let (exponent, small) = split_exponential::<S>(-0.5 * size * size);
    let tail = t * fit * mul_add::<S>(small, power_of_two(exponent), power_of_two(exponent));
    pick(x < 0.0, tail, 1.0 - tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_is_within_three_units_in_the_last_place() {
        for isa in crate::Isa::available() {
            crate::simd::with_simd!(isa, S => check::<S>());
        }
    }

    fn check<S: Simd>() {
        type Pair = (fn(f32) -> f32, fn(f64) -> f64);
        let pairs: [Pair; 4] = [
            (exp::<S>, f64::exp),
            (log::<S>, f64::ln),
            (tanh::<S>, f64::tanh),
            (sigmoid::<S>, |x| 1.0 / (1.0 + (-x).exp())),
        ];
        let special = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 88.72, -103.9];
        for x in (0..=u32::MAX).step_by(8209).map(f32::from_bits).chain(special) {
            for (index, (ours, exact)) in pairs.iter().enumerate() {
                let (got, wanted) = (ours(x), exact(x.into()) as f32);
                let close = got.to_bits().abs_diff(wanted.to_bits()) <= 3 && !got.is_nan();
                assert!(close || got.is_nan() && wanted.is_nan(), "{index} of {x:e}: {got:e}");
            }
        }
    }
}
