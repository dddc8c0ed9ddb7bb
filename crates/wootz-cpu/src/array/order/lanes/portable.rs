//! A word as a register of one lane, which makes the kernels scalar and free of branches.

use super::{Lanes, Network, POSITION_BITS, Registers, Word};
use crate::simd::{Portable, intrinsics};

impl Registers for Portable {
    type U32 = One<u32>;
    type U64 = One<u64>;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in super::super) struct One<W>(W);

impl<W: Word> Lanes for One<W> {
    type Word = W;
    const LANES: usize = 1;

    intrinsics! {
        fn splat(word: W) -> Self { Self(word) }
        fn load(from: *const W) -> Self { Self(from.read()) }
        fn store(self, to: *mut W) { to.write(self.0) }
        fn load_first(self, from: *const W, count: usize) -> Self {
            if count == 0 { self } else { Self::load(from) }
        }
        fn store_first(self, to: *mut W, count: usize) { if count != 0 { self.store(to) } }
        fn min(self, other: Self) -> Self { Self(self.0.min(other.0)) }
        fn max(self, other: Self) -> Self { Self(self.0.max(other.0)) }
        fn below(self, other: Self) -> u32 { (self.0 < other.0).into() }
        fn compress(self, _mask: u32) -> Self { self }
        fn store_codes(self, low: W, shift: u32, first: u32, to: *mut u32) {
            to.write((((self.0.into() - low.into()) >> shift) as u32) << POSITION_BITS | first)
        }
    }
}

impl Network for One<u32> {
    intrinsics! {
        fn order_by_lane(self, other: Self, _bit: usize) -> [Self; 2] { self.order(other) }
        fn exchange(self, _bits: usize) -> Self { self }
        fn interleave(self, other: Self) -> [Self; 2] { [self, other] }
    }
}
