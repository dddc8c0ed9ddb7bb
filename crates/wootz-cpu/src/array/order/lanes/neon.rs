//! Arm's registers of words.

use std::arch::aarch64::*;

use super::{Lanes, Network, POSITION_BITS, Registers};
use crate::simd::neon::{WORD_NUMBERS, compress, load_words, same, store_words};
use crate::simd::{Neon, intrinsics};

impl Registers for Neon {
    type U32 = uint32x4_t;
    type U64 = uint64x2_t;
}

impl Lanes for uint32x4_t {
    type Word = u32;
    const LANES: usize = 4;

    intrinsics! {
        fn splat(word: u32) -> Self { vdupq_n_u32(word) }
        fn load(from: *const u32) -> Self { vld1q_u32(from) }
        fn store(self, to: *mut u32) { to.cast::<Self>().write_unaligned(self) }
        fn load_first(self, from: *const u32, count: usize) -> Self { load_words(self, from, count) }
        fn store_first(self, to: *mut u32, count: usize) { store_words(self, to, count) }
        fn min(self, other: Self) -> Self { vminq_u32(self, other) }
        fn max(self, other: Self) -> Self { vmaxq_u32(self, other) }
        fn below(self, other: Self) -> u32 {
            vaddvq_u32(vandq_u32(vcltq_u32(self, other), same([1_u32, 2, 4, 8])))
        }
        fn compress(self, mask: u32) -> Self { same(compress::<4>(same(self), mask as usize)) }
        fn store_codes(self, low: u32, shift: u32, first: u32, to: *mut u32) {
            let high = vshlq_u32(vsubq_u32(self, vdupq_n_u32(low)), vdupq_n_s32(-(shift as i32)));
            let positions = vaddq_u32(WORD_NUMBERS, vdupq_n_u32(first));
            vorrq_u32(vshlq_n_u32::<{ POSITION_BITS as i32 }>(high), positions).store(to)
        }
    }
}

impl Network for uint32x4_t {
    intrinsics! {
        fn order_by_lane(self, other: Self, bit: usize) -> [Self; 2] {
            let [less, greater] = self.order(other);
            let upper = vtstq_u32(WORD_NUMBERS, vdupq_n_u32(bit as u32));
            [vbslq_u32(upper, greater, less), vbslq_u32(upper, less, greater)]
        }
        fn exchange(self, bits: usize) -> Self {
            let pairs = if bits & 1 != 0 { vrev64q_u32(self) } else { self };
            if bits & 2 != 0 { vextq_u32::<2>(pairs, pairs) } else { pairs }
        }
        fn interleave(self, other: Self) -> [Self; 2] { [vzip1q_u32(self, other), vzip2q_u32(self, other)] }
    }
}

impl Lanes for uint64x2_t {
    type Word = u64;
    const LANES: usize = 2;

    intrinsics! {
        fn splat(word: u64) -> Self { vdupq_n_u64(word) }
        fn load(from: *const u64) -> Self { vld1q_u64(from) }
        fn store(self, to: *mut u64) { to.cast::<Self>().write_unaligned(self) }
        fn load_first(self, from: *const u64, count: usize) -> Self {
            same(load_words(same(self), from.cast(), 2 * count))
        }
        fn store_first(self, to: *mut u64, count: usize) { store_words(same(self), to.cast(), 2 * count) }
        fn min(self, other: Self) -> Self { vbslq_u64(vcltq_u64(self, other), self, other) }
        fn max(self, other: Self) -> Self { vbslq_u64(vcltq_u64(self, other), other, self) }
        fn below(self, other: Self) -> u32 {
            vaddvq_u64(vandq_u64(vcltq_u64(self, other), same([1_u64, 2]))) as u32
        }
        fn compress(self, mask: u32) -> Self { same(compress::<8>(same(self), mask as usize)) }
        fn store_codes(self, low: u64, shift: u32, first: u32, to: *mut u32) {
            let high = vshlq_u64(vsubq_u64(self, vdupq_n_u64(low)), vdupq_n_s64(-i64::from(shift)));
            let positions = vadd_u32(vget_low_u32(WORD_NUMBERS), vdup_n_u32(first));
            let codes = vorr_u32(vshl_n_u32::<{ POSITION_BITS as i32 }>(vmovn_u64(high)), positions);
            to.cast::<uint32x2_t>().write_unaligned(codes)
        }
    }
}
