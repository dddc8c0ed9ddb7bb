//! A scan's shuffles on Arm.

use std::arch::aarch64::*;

use super::{Shuffle, cast};
use crate::simd::intrinsics;

impl Shuffle for float32x4_t {
    intrinsics! {
        fn up(self, distance: usize) -> Self {
            if distance == 1 { vextq_f32::<3>(self, self) } else { vextq_f32::<2>(self, self) }
        }
        fn spread_last(self) -> Self { vdupq_laneq_f32::<3>(self) }
        fn blend(self, bits: u64, other: Self) -> Self {
            vbslq_f32(vtstq_u32(vdupq_n_u32(bits as u32), cast([1_u32, 2, 4, 8])), self, other)
        }
        fn add_integers(self, other: Self) -> Self { cast(vaddq_u32(cast(self), cast(other))) }
    }
}

impl Shuffle for float64x2_t {
    intrinsics! {
        fn up(self, _distance: usize) -> Self { vdupq_laneq_f64::<0>(self) }
        fn spread_last(self) -> Self { vdupq_laneq_f64::<1>(self) }
        fn blend(self, bits: u64, other: Self) -> Self {
            vbslq_f64(vtstq_u64(vdupq_n_u64(bits), cast([1_u64, 2])), self, other)
        }
        fn add_integers(self, other: Self) -> Self { cast(vaddq_u64(cast(self), cast(other))) }
    }
}
