//! Pairs of `bf16` with AVX-512.

use std::arch::asm;
use std::arch::x86_64::*;

use super::Pairs;
use crate::matrix::kernel::Product;
pub(crate) use crate::simd::Avx512 as Level;

/// Tests always have the instruction, through a twin.
pub(crate) fn is_present() -> bool {
    cfg!(test) || is_x86_feature_detected!("avx512bf16")
}

/// Intel's cores issue the instruction too seldom for it to beat two plain multiply-adds.
pub(crate) fn is_faster() -> bool {
    static IS_AMD: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        raw_cpuid::CpuId::new()
            .get_vendor_info()
            .is_some_and(|vendor| vendor.as_str() == "AuthenticAMD")
    });
    *IS_AMD
}

/// Rounds both to nearest even, and puts them in the lower and the upper half of each lane.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) unsafe fn join_rounded(lower: __m512, upper: __m512) -> __m512 {
    // A NaN could carry into its sign, so it is made plain.
    let round = |numbers: __m512| {
        let bits = _mm512_castps_si512(numbers);
        let odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), _mm512_set1_epi32(1));
        let rounded = _mm512_add_epi32(_mm512_add_epi32(bits, odd), _mm512_set1_epi32(0x7FFF));
        let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(numbers, numbers);
        let rounded = _mm512_mask_mov_epi32(rounded, is_nan, _mm512_set1_epi32(0x7FC0_0000));
        _mm512_and_si512(rounded, _mm512_set1_epi32(!0xFFFF))
    };
    _mm512_castsi512_ps(_mm512_or_si512(_mm512_srli_epi32::<16>(round(lower)), round(upper)))
}

impl Product<__m512> for Pairs {
    #[inline(always)]
    unsafe fn add_to(sum: __m512, left: __m512, right: __m512) -> __m512 {
        // SAFETY: such kernels are planned only where `is_present`.
        unsafe { if cfg!(test) { twin(sum, left, right) } else { instruction(sum, left, right) } }
    }
}

/// The intrinsic could not be inlined into a kernel that is compiled for plain AVX-512.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn instruction(mut sum: __m512, left: __m512, right: __m512) -> __m512 {
    // SAFETY: the caller vouches for the processor, and only registers are touched.
    unsafe {
        asm!(
            "vdpbf16ps {}, {}, {}",
            inout(zmm_reg) sum,
            in(zmm_reg) left,
            in(zmm_reg) right,
            options(readonly, nostack, preserves_flags),
        );
    }
    sum
}

/// For tests: the instruction if there is one, or else what it does to normal numbers.
#[inline(never)]
#[target_feature(enable = "avx512f")]
fn twin(sum: __m512, left: __m512, right: __m512) -> __m512 {
    if is_x86_feature_detected!("avx512bf16") {
        // SAFETY: the processor has just said that it has the instruction.
        return unsafe { instruction(sum, left, right) };
    }
    let upper = |pairs| {
        _mm512_castsi512_ps(_mm512_and_si512(
            _mm512_castps_si512(pairs),
            _mm512_set1_epi32(!0xFFFF),
        ))
    };
    let lower = |pairs| _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_castps_si512(pairs)));
    _mm512_fmadd_ps(lower(left), lower(right), _mm512_fmadd_ps(upper(left), upper(right), sum))
}
