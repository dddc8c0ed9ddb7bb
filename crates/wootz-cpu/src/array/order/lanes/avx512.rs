//! 64-byte registers of words.

use std::arch::x86_64::*;

use super::{CHOSEN_LANES, Lanes, Network, POSITION_BITS, Registers};
use crate::simd::{Avx512, intrinsics};

/// The exclusive or of three. Given two words and the lesser it yields the greater, and on Intel's
/// processors it has two ports where a maximum has one.
const XOR: i32 = 0x96;

impl Registers for Avx512 {
    type U32 = U32x16;
    type U64 = U64x8;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in super::super) struct U32x16(__m512i);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in super::super) struct U64x8(__m512i);

#[inline(always)]
fn first(count: usize) -> u16 {
    ((1_u32 << count) - 1) as u16
}

// SAFETY: any 64 bytes are a register.
const NUMBERS: __m512i =
    unsafe { std::mem::transmute([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) };

impl Lanes for U32x16 {
    type Word = u32;
    const LANES: usize = 16;

    /// Left alone, the compiler would compare again, on the port that a partition waits for.
    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn complement(mask: u32) -> u32 {
        let others: u16;
        // SAFETY: only registers are touched.
        unsafe {
            std::arch::asm!(
                "knotw {}, {}",
                lateout(kreg) others,
                in(kreg) mask as u16,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        others.into()
    }

    intrinsics! {
        fn splat(word: u32) -> Self { Self(_mm512_set1_epi32(word as i32)) }
        fn load(from: *const u32) -> Self { Self(_mm512_loadu_si512(from.cast())) }
        fn store(self, to: *mut u32) { _mm512_storeu_si512(to.cast(), self.0) }
        fn load_first(self, from: *const u32, count: usize) -> Self {
            Self(_mm512_mask_loadu_epi32(self.0, first(count), from.cast()))
        }
        fn store_first(self, to: *mut u32, count: usize) {
            _mm512_mask_storeu_epi32(to.cast(), first(count), self.0)
        }
        fn min(self, other: Self) -> Self { Self(_mm512_min_epu32(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_epu32(self.0, other.0)) }
        fn below(self, other: Self) -> u32 { _mm512_cmplt_epu32_mask(self.0, other.0).into() }
        fn compress(self, mask: u32) -> Self {
            Self(_mm512_mask_compress_epi32(self.0, mask as u16, self.0))
        }
        fn store_codes(self, low: u32, shift: u32, first: u32, to: *mut u32) {
            let above = _mm512_sub_epi32(self.0, Self::splat(low).0);
            let high = _mm512_srlv_epi32(above, Self::splat(shift).0);
            let positions = _mm512_add_epi32(NUMBERS, Self::splat(first).0);
            Self(_mm512_or_si512(_mm512_slli_epi32::<POSITION_BITS>(high), positions)).store(to)
        }
    }
}

impl Network for U32x16 {
    intrinsics! {
        fn order(self, other: Self) -> [Self; 2] {
            let less = self.min(other);
            [less, Self(_mm512_ternarylogic_epi32::<XOR>(self.0, other.0, less.0))]
        }
        fn order_by_lane(self, other: Self, bit: usize) -> [Self; 2] {
            let upper = _mm512_test_epi32_mask(NUMBERS, _mm512_set1_epi32(bit as i32));
            let less = self.min(other).0;
            let one = _mm512_mask_ternarylogic_epi32::<XOR>(less, upper, self.0, other.0);
            [Self(one), Self(_mm512_ternarylogic_epi32::<XOR>(self.0, other.0, one))]
        }
        fn exchange(self, bits: usize) -> Self {
            let lanes = _mm512_xor_si512(NUMBERS, _mm512_set1_epi32(bits as i32));
            Self(_mm512_permutexvar_epi32(lanes, self.0))
        }
        fn interleave(self, other: Self) -> [Self; 2] {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            [
                Self(_mm512_permutex2var_epi32(self.0, low, other.0)),
                Self(_mm512_permutex2var_epi32(self.0, high, other.0)),
            ]
        }
    }
}

impl Lanes for U64x8 {
    type Word = u64;
    const LANES: usize = 8;

    intrinsics! {
        fn splat(word: u64) -> Self { Self(_mm512_set1_epi64(word as i64)) }
        fn load(from: *const u64) -> Self { Self(_mm512_loadu_si512(from.cast())) }
        fn store(self, to: *mut u64) { _mm512_storeu_si512(to.cast(), self.0) }
        fn load_first(self, from: *const u64, count: usize) -> Self {
            Self(_mm512_mask_loadu_epi64(self.0, first(count) as u8, from.cast()))
        }
        fn store_first(self, to: *mut u64, count: usize) {
            _mm512_mask_storeu_epi64(to.cast(), first(count) as u8, self.0)
        }
        fn min(self, other: Self) -> Self { Self(_mm512_min_epu64(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_epu64(self.0, other.0)) }
        fn below(self, other: Self) -> u32 { _mm512_cmplt_epu64_mask(self.0, other.0).into() }
        fn compress(self, mask: u32) -> Self {
            // A permutation keeps the shuffle port half as busy as the instruction for this does.
            let chosen = _mm512_set1_epi32(CHOSEN_LANES[mask as u8 as usize] as i32);
            let lanes = _mm512_srlv_epi64(chosen, _mm512_setr_epi64(0, 4, 8, 12, 16, 20, 24, 28));
            Self(_mm512_permutexvar_epi64(lanes, self.0))
        }
        fn store_codes(self, low: u64, shift: u32, first: u32, to: *mut u32) {
            let above = _mm512_sub_epi64(self.0, Self::splat(low).0);
            let high = _mm512_cvtepi64_epi32(_mm512_srlv_epi64(above, Self::splat(shift.into()).0));
            let first = _mm256_set1_epi32(first as i32);
            let positions = _mm256_add_epi32(_mm512_castsi512_si256(NUMBERS), first);
            let high = _mm256_slli_epi32::<{ POSITION_BITS as i32 }>(high);
            _mm256_storeu_si256(to.cast(), _mm256_or_si256(high, positions))
        }
    }
}
