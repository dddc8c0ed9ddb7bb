//! Which elements dropout drops. The generator is Salmon and others' Philox 4x32-10.

use crate::{Result, Scalar, invalid};

/// Of each round's two products.
pub const PHILOX_MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// What each round adds to the key.
pub const PHILOX_KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
/// The rounds.
pub const PHILOX_ROUNDS: usize = 10;

/// Four random words, which depend on the counter and the key alone.
#[inline]
pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..PHILOX_ROUNDS {
        let [a, b] = [0, 1].map(|i| u64::from(PHILOX_MULTIPLIERS[i]) * u64::from(counter[2 * i]));
        let mixed = |product: u64, i: usize| (product >> 32) as u32 ^ counter[2 * i + 1] ^ key[i];
        counter = [mixed(b, 0), b as u32, mixed(a, 1), a as u32];
        key = [0, 1].map(|i| key[i].wrapping_add(PHILOX_KEY_STEPS[i]));
    }
    counter
}

/// One run's dropout, from its three scalars: the probability, the seed and the offset.
#[derive(Clone, Copy, Debug)]
pub struct Dropping {
    /// An element is dropped if its word is below this, which is 2^32 times the probability, rounded down.
    pub threshold: u64,
    /// What the others are multiplied by; 0 if there are none.
    pub scale: f64,
    /// The generator's key.
    pub seed: u64,
    /// The low half of its counter. Each run wants another.
    pub offset: u64,
}

impl Dropping {
    /// Fails unless these are a probability and two whole numbers.
    pub fn new(scalars: &[Scalar]) -> Result<Self> {
        let &[probability, seed, offset] = scalars else {
            return Err(invalid!("dropout takes 3 scalars, not {}", scalars.len()));
        };
        let p = probability.to_complex().re;
        if !(0.0..=1.0).contains(&p) {
            return Err(invalid!("the probability of dropout is {probability}, not from 0 to 1"));
        }
        let [seed, offset] = [seed, offset].map(|number| {
            number.to_integer().ok_or_else(|| invalid!("a seed or an offset cannot be {number}"))
        });
        let scale = if p == 1.0 { 0.0 } else { 1.0 / (1.0 - p) };
        Ok(Self {
            threshold: (p * 2_f64.powi(32)) as u64,
            scale,
            seed: seed? as u64,
            offset: offset? as u64,
        })
    }

    /// The words of elements `4 * quad` to `4 * quad + 3`.
    #[inline]
    pub fn words(&self, quad: u64) -> [u32; 4] {
        let halves = |number: u64| [number as u32, (number >> 32) as u32];
        let ([a, b], [c, d]) = (halves(self.offset), halves(quad));
        philox([a, b, c, d], halves(self.seed))
    }

    /// Whether this element is kept.
    pub fn keeps(&self, element: u64) -> bool {
        u64::from(self.words(element / 4)[element as usize % 4]) >= self.threshold
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn philox_gives_its_published_answers() {
        assert_eq!(super::philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(
            super::philox([!0; 4], [!0; 2]),
            [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]
        );
    }
}
