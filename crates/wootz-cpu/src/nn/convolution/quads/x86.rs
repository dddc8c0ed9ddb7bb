//! Products of bytes with AVX2 and with AVX-512 VNNI.

use std::arch::x86_64::*;

use super::{Product, Quads};

/// Widens the even and the odd bytes, because `vpmaddubsw` would saturate.
impl Product<__m256> for Quads {
    #[inline(always)]
    unsafe fn add_to(sum: __m256, left: __m256, right: __m256) -> __m256 {
        // SAFETY: the caller vouches for AVX2.
        unsafe {
            let (left, right) = (_mm256_castps_si256(left), _mm256_castps_si256(right));
            let even = _mm256_madd_epi16(
                _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(left)),
                _mm256_and_si256(right, _mm256_set1_epi16(0xFF)),
            );
            let odd =
                _mm256_madd_epi16(_mm256_srai_epi16::<8>(left), _mm256_srli_epi16::<8>(right));
            _mm256_castsi256_ps(_mm256_add_epi32(
                _mm256_castps_si256(sum),
                _mm256_add_epi32(even, odd),
            ))
        }
    }
}

impl Product<__m512> for Quads {
    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn add_to(mut sum: __m512, left: __m512, right: __m512) -> __m512 {
        // SAFETY: the caller vouches for VNNI, and only registers are touched.
        unsafe {
            std::arch::asm!(
                "vpdpbusd {}, {}, {}",
                inout(zmm_reg) sum,
                in(zmm_reg) right,
                in(zmm_reg) left,
                options(nostack, readonly, preserves_flags),
            );
        }
        sum
    }
}
