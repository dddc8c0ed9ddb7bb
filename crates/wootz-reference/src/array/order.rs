//! How keys compare, and what makes a run of them.

use std::cmp::Ordering;
use std::ops::Range;

use wootz_core::array::{Order, Source};
use wootz_core::{DType, Result};

use super::cxx::{Relation, find_relation};
use super::items::Items;
use crate::number::Number;

/// Exactly if both are integers, and else as `f64`. NaN compares with nothing.
pub(super) fn compare_numbers(a: Number, b: Number) -> Option<Ordering> {
    match (a, b) {
        (Number::Integer(a), Number::Integer(b)) => Some(a.cmp(&b)),
        _ => a.to_complex().re.partial_cmp(&b.to_complex().re),
    }
}

/// With NaN last.
pub(super) fn natural(a: Number, b: Number) -> Ordering {
    compare_numbers(a, b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// The unsigned number of a real key's width that has the natural order.
#[inline(always)]
pub(super) fn rank(dtype: DType, key: &[u8]) -> u64 {
    let bits = key.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let top = 1 << (8 * key.len() - 1);
    let all = top | (top - 1);
    match Number::read(dtype, key) {
        Number::Integer(_) if dtype.is_signed_integer() => bits ^ top,
        Number::Integer(_) => bits,
        Number::Float(value) if value.re.is_nan() => all,
        Number::Float(value) if value.re < 0.0 => bits ^ all,
        Number::Float(_) => bits | top,
    }
}

/// A key, ready to be compared.
pub(super) enum Key {
    Natural(Number),
    Custom(Vec<Number>),
}

/// An [`Order`], ready to compare keys.
pub(super) enum Comparator {
    Natural { descending: bool, bits: Option<Range<u32>> },
    Custom(Relation),
}

impl Comparator {
    pub(super) fn new(order: &Order) -> Result<Self> {
        Ok(match order.clone() {
            Order::Natural { descending, bits } => Self::Natural { descending, bits },
            Order::Custom(source) => Self::Custom(find_relation(&source)?),
        })
    }

    pub(super) fn keys(&self, keys: &Items) -> Vec<Key> {
        let key = |index| match self {
            Self::Natural { bits: None, .. } => Key::Natural(keys.number(index)),
            Self::Natural { bits: Some(bits), .. } => {
                let rank = i128::from(rank(keys.dtype, keys.item(index)));
                Key::Natural(Number::Integer((rank % (1 << bits.end)) >> bits.start))
            }
            Self::Custom(_) => Key::Custom(keys.numbers(index)),
        };
        (0..keys.count).map(key).collect()
    }

    pub(super) fn compare(&self, a: &Key, b: &Key) -> Ordering {
        match (self, a, b) {
            (Self::Natural { descending, .. }, &Key::Natural(a), &Key::Natural(b)) => {
                if *descending { natural(b, a) } else { natural(a, b) }
            }
            (Self::Custom(before), Key::Custom(a), Key::Custom(b)) => {
                before(b, a).cmp(&before(a, b))
            }
            _ => unreachable!("keys come from the comparator that compares them"),
        }
    }

    /// The positions in `range`, in the order of a stable sort.
    pub(super) fn sorted(&self, keys: &[Key], range: Range<usize>) -> Vec<usize> {
        let mut positions: Vec<_> = range.collect();
        positions.sort_by(|&a, &b| self.compare(&keys[a], &keys[b]));
        positions
    }
}

/// The positions of each run of keys.
pub(super) fn runs(keys: &Items, same: Option<&Source>) -> Result<Vec<Range<usize>>> {
    let same = same.map(find_relation).transpose()?;
    let continues = |index: usize| match same {
        Some(same) => same(&keys.numbers(index - 1), &keys.numbers(index)),
        None => natural(keys.number(index - 1), keys.number(index)).is_eq(),
    };
    let mut runs: Vec<Range<usize>> = Vec::new();
    for index in 0..keys.count {
        match runs.last_mut() {
            Some(run) if continues(index) => run.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    Ok(runs)
}
