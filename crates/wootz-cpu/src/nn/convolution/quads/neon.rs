//! Products of bytes on Arm, with each of its extensions and with none.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;

use super::{Product, Quads, Tiles, tiles_of};
use crate::simd::neon::{extended, same};
use crate::simd::{Neon, intrinsics};

pub(super) fn tiles() -> Tiles {
    if is_aarch64_feature_detected!("i8mm") {
        tiles_of::<Neon, MixedDots, 8>()
    } else if is_aarch64_feature_detected!("dotprod") {
        tiles_of::<Neon, SignedDots, 4>()
    } else {
        tiles_of::<Neon, Quads, 3>()
    }
}

struct MixedDots;

impl Product<float32x4_t> for MixedDots {
    intrinsics! {
        fn add_to(sum: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
            extended!("i8mm", "usdot", "16b", sum, right, left)
        }
    }
}

/// Takes `l r` as `l (r - 128) - l (-128)`. A tile's columns share the second product.
struct SignedDots;

impl Product<float32x4_t> for SignedDots {
    intrinsics! {
        fn add_to(sum: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
            let top_bits = vdupq_n_u8(0x80);
            let shared = extended!("dotprod", "sdot", "16b", vdupq_n_s32(0), left, top_bits);
            let signed = veorq_u8(same(right), top_bits);
            same(extended!("dotprod", "sdot", "16b", vsubq_s32(same(sum), shared), left, signed))
        }
    }
}

/// Widens the even and the odd bytes, whose products fit 16 bits.
impl Product<float32x4_t> for Quads {
    intrinsics! {
        fn add_to(sum: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
            let (left, right): (int16x8_t, uint16x8_t) = (same(left), same(right));
            let even = vmulq_s16(vshrq_n_s16::<8>(vshlq_n_s16::<8>(left)), same(vandq_u16(right, vdupq_n_u16(0xFF))));
            let odd = vmulq_s16(vshrq_n_s16::<8>(left), same(vshrq_n_u16::<8>(right)));
            same(vpadalq_s16(vpadalq_s16(same(sum), even), odd))
        }
    }
}
