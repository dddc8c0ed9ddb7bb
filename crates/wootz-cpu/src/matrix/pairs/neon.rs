//! Pairs of `bf16` on Arm. The instruction rounds its sums to odd.

use std::arch::aarch64::*;

use super::Pairs;
use crate::matrix::kernel::Product;
pub(crate) use crate::simd::Neon as Level;
use crate::simd::neon::{extended, same};

pub(crate) fn is_present() -> bool {
    std::arch::is_aarch64_feature_detected!("bf16")
}

/// Unmeasured. It does twice the work of a plain multiply-add, but Apple's cores issue it less often.
pub(crate) fn is_faster() -> bool {
    !cfg!(target_vendor = "apple")
}

/// Rounds both to nearest even, and puts them in the lower and the upper half of each lane.
#[inline(always)]
pub(super) unsafe fn join_rounded(lower: float32x4_t, upper: float32x4_t) -> float32x4_t {
    // SAFETY: this target always has NEON, and the types are registers.
    unsafe {
        // A NaN could carry into its sign, so it is made plain.
        let round = |numbers: float32x4_t| {
            let bits = same(numbers);
            let odd = vandq_u32(vshrq_n_u32::<16>(bits), vdupq_n_u32(1));
            let rounded = vaddq_u32(vaddq_u32(bits, odd), vdupq_n_u32(0x7FFF));
            vbslq_u32(vceqq_f32(numbers, numbers), rounded, vdupq_n_u32(0x7FC0_0000))
        };
        same(vsriq_n_u32::<16>(round(upper), round(lower)))
    }
}

impl Product<float32x4_t> for Pairs {
    #[inline(always)]
    unsafe fn add_to(sum: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
        // SAFETY: such kernels are planned only where `is_present`.
        unsafe { extended!("bf16", "bfdot", "8h", sum, left, right) }
    }
}
