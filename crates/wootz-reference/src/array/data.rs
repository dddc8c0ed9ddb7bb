//! The caller's say in the data: how values are distributed, and how long segments are.

use std::ops::Range;

use fastrand::Rng;
use num_complex::Complex64;
use wootz_core::DType;

use super::fold::far_ends;
use crate::number::Number;

/// What a problem is run on. The same description gives the same data.
#[derive(Clone, Debug)]
pub struct Data {
    /// Seeds every choice.
    pub seed: u64,
    /// Of whatever is compared, folded or counted. What is only carried along is random.
    pub distribution: Distribution,
    /// Of segments, runs of keys, decoded runs and copied ranges.
    pub lengths: Lengths,
    /// The share of flags that are set, if it is not left to the seed.
    pub density: Option<f64>,
    /// Of even bins, if they are not left to the seed.
    pub bounds: Option<[f64; 2]>,
}

impl Data {
    /// Uniform values, in segments of mixed lengths.
    pub fn new(seed: u64) -> Self {
        let (distribution, lengths) = (Distribution::Uniform, Lengths::Mixed);
        Self { seed, distribution, lengths, density: None, bounds: None }
    }
}

/// How values are spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Over all of an integer type, or from -1 to 1.
    Uniform,
    /// So many small whole numbers, around zero where the type has a sign.
    Few(u32),
    /// Uniform, in ascending order.
    Sorted,
    /// Uniform, in descending order.
    Reversed,
    /// One value.
    Constant,
    /// Uniform in the logarithm, so that most values are near zero.
    Skewed,
    /// Uniform, mixed with NaNs of either sign, both zeros, infinities and the type's extremes.
    Special,
}

impl Distribution {
    /// One of each kind.
    pub const ALL: &[Self] = &[
        Self::Uniform,
        Self::Few(7),
        Self::Sorted,
        Self::Reversed,
        Self::Constant,
        Self::Skewed,
        Self::Special,
    ];

    /// Writes the element at `index` of `len`, which depends on no other.
    #[inline(always)]
    pub(super) fn write(self, dtype: DType, seed: u64, [index, len]: [usize; 2], to: &mut [u8]) {
        let random = hash(seed, index);
        let rising = |index: usize| {
            let step = u64::MAX / len as u64;
            step * index as u64 + random % step
        };
        let number = match self {
            Self::Special if random & 1 == 0 => return write_special(dtype, random >> 1, to),
            Self::Uniform | Self::Special => uniform(dtype, random),
            Self::Few(count) => {
                let has_sign = dtype.is_signed_integer() || !dtype.is_integral();
                let below = if has_sign { count / 2 } else { 0 };
                Number::Integer(
                    i128::from(((random >> 32) * u64::from(count)) >> 32) - i128::from(below),
                )
            }
            Self::Sorted => uniform(dtype, rising(index)),
            Self::Reversed => uniform(dtype, rising(len - 1 - index)),
            Self::Constant => uniform(dtype, hash(seed, 0)),
            Self::Skewed => match uniform(dtype, random) {
                Number::Integer(value) => {
                    Number::Integer(value >> (random as usize & (8 * dtype.size() - 1)))
                }
                Number::Float(value) => Number::Float(value / f64::from(1 << (random & 15))),
            },
        };
        number.write(dtype, to);
    }
}

/// SplitMix64's output number `index`.
#[inline(always)]
pub(super) fn hash(seed: u64, index: usize) -> u64 {
    let mut bits = seed.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The value that lies `fraction` over 2^64 of the way through the uniform distribution.
#[inline(always)]
fn uniform(dtype: DType, fraction: u64) -> Number {
    let real = |fraction: u64| (fraction >> 11) as f64 / (1_u64 << 52) as f64 - 1.0;
    if dtype.is_integral() {
        let [least, most] = far_ends(dtype).map(Number::to_integer);
        Number::Integer(least + i128::from(fraction >> (64 - (most - least + 1).ilog2())))
    } else if dtype.is_complex() {
        Number::Float(Complex64::new(real(fraction), real(hash(fraction, 0))))
    } else {
        Number::real(real(fraction))
    }
}

fn write_special(dtype: DType, random: u64, to: &mut [u8]) {
    if dtype == DType::Bool || dtype.is_complex() {
        return uniform(dtype, random << 1).write(dtype, to);
    }
    Number::real(f64::INFINITY).write(dtype, to);
    let infinity = to.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let top = 1_u64 << (8 * dtype.size() - 1);
    // As floats, the last three are the greatest number, infinity and a signalling NaN.
    let magnitudes = [0, 0, 1, top - 1, top - 2, infinity - 1, infinity, infinity.wrapping_add(1)];
    let sign = if random & 8 == 0 { 0 } else { top };
    to.copy_from_slice(&(magnitudes[random as usize & 7] ^ sign).to_le_bytes()[..dtype.size()]);
}

/// How long segments or runs are. Those that would pass the end are cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lengths {
    /// Empty, single, middling and giant ones, at times with gaps between segments.
    Mixed,
    /// From none to twice this many items.
    Around(usize),
    /// These, again and again.
    Cycle(Vec<usize>),
}

impl Lengths {
    /// Valid segments of a sequence of `len` items.
    pub(super) fn cut(&self, rng: &mut Rng, len: usize, count: usize) -> Vec<Range<usize>> {
        let has_gaps = *self == Self::Mixed && rng.bool();
        let mut end = 0;
        let segment = |index: usize| {
            let (left, mean) = (len - end, (len - end).div_ceil(count - index));
            let gap = if has_gaps && rng.u8(..4) == 0 { rng.usize(..=mean.min(40)) } else { 0 };
            let length = match self {
                Self::Mixed if !has_gaps && index + 1 == count => left,
                Self::Mixed if rng.usize(..count) == 0 => rng.usize(..=left * 2 / 3),
                Self::Mixed => match rng.u8(..8) {
                    0 => 0,
                    1 => 1,
                    2 | 3 => rng.usize(..=2 * mean) >> rng.u8(..10),
                    _ => rng.usize(..=7 * mean / 2),
                },
                Self::Around(mean) => rng.usize(..=2 * mean),
                Self::Cycle(lengths) => lengths[index % lengths.len()],
            };
            let begin = len.min(end + gap);
            end = len.min(begin + length);
            begin..end
        };
        (0..count).map(segment).collect()
    }

    /// Runs that cover a sequence of `len` items. Some may be empty.
    pub(super) fn cover(&self, rng: &mut Rng, len: usize) -> Vec<Range<usize>> {
        let mean = match self {
            Self::Mixed => [1, 2, 10, 300, 10_000][rng.usize(..5)],
            Self::Around(mean) => *mean,
            Self::Cycle(lengths) => lengths.iter().sum::<usize>() / lengths.len(),
        };
        let mut ends: Vec<_> =
            self.cut(rng, len, len / mean.max(1) + 1).iter().map(|run| run.end).collect();
        ends.push(len);
        let mut begin = 0;
        ends.into_iter().map(|end| std::mem::replace(&mut begin, end)..end).collect()
    }
}
