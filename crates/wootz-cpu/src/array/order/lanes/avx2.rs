//! 32-byte registers of words.

use std::arch::x86_64::*;

use super::{CHOSEN_LANES, Lanes, Network, POSITION_BITS, Registers};
use crate::simd::{Avx2, intrinsics};

impl Registers for Avx2 {
    type U32 = U32x8;
    type U64 = U64x4;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in super::super) struct U32x8(__m256i);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in super::super) struct U64x4(__m256i);

// SAFETY: any 32 bytes are a register.
const NUMBERS: __m256i = unsafe { std::mem::transmute([0, 1, 2, 3, 4, 5, 6, 7]) };

/// For each mask of four wide lanes, the narrow lanes that make them up.
static CHOSEN_HALVES: [[u32; 8]; 16] = {
    let mut table = [[0; 8]; 16];
    let mut at = 0;
    while at < 16 * 8 {
        let (mask, half) = (at / 8, at % 8);
        table[mask][half] = (CHOSEN_LANES[mask] >> (half / 2 * 4) & 3) * 2 + half as u32 % 2;
        at += 1;
    }
    table
};

impl U32x8 {
    intrinsics! {
        fn first(count: usize) -> __m256i {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), NUMBERS)
        }
    }
}

impl Lanes for U32x8 {
    type Word = u32;
    const LANES: usize = 8;

    intrinsics! {
        fn splat(word: u32) -> Self { Self(_mm256_set1_epi32(word as i32)) }
        fn load(from: *const u32) -> Self { Self(_mm256_loadu_si256(from.cast())) }
        fn store(self, to: *mut u32) { _mm256_storeu_si256(to.cast(), self.0) }
        fn load_first(self, from: *const u32, count: usize) -> Self {
            let mask = Self::first(count);
            Self(_mm256_blendv_epi8(self.0, _mm256_maskload_epi32(from.cast(), mask), mask))
        }
        fn store_first(self, to: *mut u32, count: usize) {
            _mm256_maskstore_epi32(to.cast(), Self::first(count), self.0)
        }
        fn min(self, other: Self) -> Self { Self(_mm256_min_epu32(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_epu32(self.0, other.0)) }
        fn below(self, other: Self) -> u32 {
            let not_below = _mm256_cmpeq_epi32(self.max(other).0, self.0);
            _mm256_movemask_ps(_mm256_castsi256_ps(not_below)) as u32 ^ 0xff
        }
        fn compress(self, mask: u32) -> Self {
            let chosen = Self::splat(CHOSEN_LANES[mask as u8 as usize]).0;
            let lanes = _mm256_srlv_epi32(chosen, _mm256_slli_epi32::<2>(NUMBERS));
            Self(_mm256_permutevar8x32_epi32(self.0, lanes))
        }
        fn store_codes(self, low: u32, shift: u32, first: u32, to: *mut u32) {
            let above = _mm256_sub_epi32(self.0, Self::splat(low).0);
            let high = _mm256_srlv_epi32(above, Self::splat(shift).0);
            let high = _mm256_slli_epi32::<{ POSITION_BITS as i32 }>(high);
            Self(_mm256_or_si256(high, _mm256_add_epi32(NUMBERS, Self::splat(first).0))).store(to)
        }
    }
}

impl Network for U32x8 {
    intrinsics! {
        fn order_by_lane(self, other: Self, bit: usize) -> [Self; 2] {
            let [Self(less), Self(greater)] = self.order(other);
            let bit = _mm256_set1_epi32(bit as i32);
            let upper = _mm256_cmpeq_epi32(_mm256_and_si256(NUMBERS, bit), bit);
            [
                Self(_mm256_blendv_epi8(less, greater, upper)),
                Self(_mm256_blendv_epi8(greater, less, upper)),
            ]
        }
        fn exchange(self, bits: usize) -> Self {
            let lanes = _mm256_xor_si256(NUMBERS, _mm256_set1_epi32(bits as i32));
            Self(_mm256_permutevar8x32_epi32(self.0, lanes))
        }
        fn interleave(self, other: Self) -> [Self; 2] {
            let low = _mm256_unpacklo_epi32(self.0, other.0);
            let high = _mm256_unpackhi_epi32(self.0, other.0);
            [
                Self(_mm256_permute2x128_si256::<0x20>(low, high)),
                Self(_mm256_permute2x128_si256::<0x31>(low, high)),
            ]
        }
    }
}

impl U64x4 {
    intrinsics! {
        fn lanes_below(self, other: Self) -> __m256i {
            // There is only a signed comparison.
            let sign = _mm256_set1_epi64x(i64::MIN);
            _mm256_cmpgt_epi64(_mm256_xor_si256(other.0, sign), _mm256_xor_si256(self.0, sign))
        }
    }
}

impl Lanes for U64x4 {
    type Word = u64;
    const LANES: usize = 4;

    intrinsics! {
        fn splat(word: u64) -> Self { Self(_mm256_set1_epi64x(word as i64)) }
        fn load(from: *const u64) -> Self { Self(_mm256_loadu_si256(from.cast())) }
        fn store(self, to: *mut u64) { _mm256_storeu_si256(to.cast(), self.0) }
        fn load_first(self, from: *const u64, count: usize) -> Self {
            Self(U32x8(self.0).load_first(from.cast(), 2 * count).0)
        }
        fn store_first(self, to: *mut u64, count: usize) {
            U32x8(self.0).store_first(to.cast(), 2 * count)
        }
        fn min(self, other: Self) -> Self {
            Self(_mm256_blendv_epi8(other.0, self.0, self.lanes_below(other)))
        }
        fn max(self, other: Self) -> Self {
            Self(_mm256_blendv_epi8(self.0, other.0, self.lanes_below(other)))
        }
        fn below(self, other: Self) -> u32 {
            _mm256_movemask_pd(_mm256_castsi256_pd(self.lanes_below(other))) as u32
        }
        fn compress(self, mask: u32) -> Self {
            let halves = U32x8::load(CHOSEN_HALVES[mask as usize % 16].as_ptr());
            Self(_mm256_permutevar8x32_epi32(self.0, halves.0))
        }
        fn store_codes(self, low: u64, shift: u32, first: u32, to: *mut u32) {
            let above = _mm256_sub_epi64(self.0, Self::splat(low).0);
            let high = _mm256_srlv_epi64(above, Self::splat(shift.into()).0);
            let high = _mm256_permutevar8x32_epi32(high, _mm256_slli_epi32::<1>(NUMBERS));
            let high = _mm256_slli_epi32::<{ POSITION_BITS as i32 }>(high);
            let codes = _mm256_or_si256(high, _mm256_add_epi32(NUMBERS, U32x8::splat(first).0));
            _mm_storeu_si128(to.cast(), _mm256_castsi256_si128(codes))
        }
    }
}
