//! Registers of unsigned integers, with what partitions and sorting networks need of them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use std::ops::{Shr, Sub};

use crate::simd::Simd;

/// The low bits of a *code*, which hold a position; see [`Lanes::store_codes`].
pub(super) const POSITION_BITS: u32 = 8;

/// An instruction set's registers of words.
pub(super) trait Registers: Simd {
    type U32: Network;
    type U64: Lanes<Word = u64>;
}

/// What ranks and their tags are held in: `u32` or `u64`.
pub(super) trait Word:
    Copy + Ord + Into<u64> + Sub<Output = Self> + Shr<u32, Output = Self> + Send + Sync + 'static
{
    type Lanes<S: Registers>: Lanes<Word = Self>;

    /// The low bits of `number`.
    fn cut(number: u64) -> Self;

    #[inline(always)]
    fn index(self) -> usize {
        self.into() as usize
    }
}

impl Word for u32 {
    type Lanes<S: Registers> = S::U32;

    #[inline(always)]
    fn cut(number: u64) -> Self {
        number as u32
    }
}

impl Word for u64 {
    type Lanes<S: Registers> = S::U64;

    #[inline(always)]
    fn cut(number: u64) -> Self {
        number
    }
}

/// A register of words. Safety is as for [`crate::simd::Vector`], and no `count` is above `LANES`.
pub(super) trait Lanes: Copy {
    type Word: Word;
    const LANES: usize;

    unsafe fn splat(word: Self::Word) -> Self;
    unsafe fn load(from: *const Self::Word) -> Self;
    unsafe fn store(self, to: *mut Self::Word);
    /// Replaces the first `count` lanes.
    unsafe fn load_first(self, from: *const Self::Word, count: usize) -> Self;
    unsafe fn store_first(self, to: *mut Self::Word, count: usize);

    unsafe fn min(self, other: Self) -> Self;
    unsafe fn max(self, other: Self) -> Self;
    /// A bit for each lane that is less than `other`'s.
    unsafe fn below(self, other: Self) -> u32;
    /// The lanes that are not in `mask`.
    #[inline(always)]
    unsafe fn complement(mask: u32) -> u32 {
        !mask
    }
    /// Moves the lanes in `mask` to the front, in order.
    unsafe fn compress(self, mask: u32) -> Self;
    /// Stores `(word - low) >> shift` for each lane, above its position, which counts from `first`.
    unsafe fn store_codes(self, low: Self::Word, shift: u32, first: u32, to: *mut u32);

    #[inline(always)]
    fn lane(self, index: usize) -> Self::Word {
        assert!(index < Self::LANES);
        // SAFETY: a register is an array of its lanes.
        unsafe { (&raw const self).cast::<Self::Word>().add(index).read() }
    }
}

/// The steps of a sorting network. Safety is as for [`Lanes`], and each number is a constant.
pub(super) trait Network: Lanes<Word = u32> {
    /// The lesser and the greater in each lane.
    #[inline(always)]
    unsafe fn order(self, other: Self) -> [Self; 2] {
        // SAFETY: the caller's promise is passed on.
        unsafe { [self.min(other), self.max(other)] }
    }
    /// The greater in the lanes whose number has `bit`, and the lesser in the others; and then the
    /// opposite choice.
    unsafe fn order_by_lane(self, other: Self, bit: usize) -> [Self; 2];
    /// Lane `i` becomes lane `i ^ bits`.
    unsafe fn exchange(self, bits: usize) -> Self;
    /// The lanes of both in turn.
    unsafe fn interleave(self, other: Self) -> [Self; 2];
}

/// For each mask of eight lanes, the numbers of its lanes in consecutive groups of four bits.
#[cfg(target_arch = "x86_64")]
static CHOSEN_LANES: [u32; 256] = {
    let mut table = [0; 256];
    let mut mask = 1_usize;
    while mask < 256 {
        table[mask] = table[mask & (mask - 1)] << 4 | mask.trailing_zeros();
        mask += 1;
    }
    table
};
