//! A scan's shuffles with AVX2 and AVX-512.

use std::arch::x86_64::*;

use super::{Shuffle, cast};
use crate::simd::intrinsics;
use crate::strip::keep_rolled;

/// For each 32-bit lane, the number of the one `distance` below it. The compiler is not shown
/// them, as it would choose slower shuffles.
#[inline(always)]
fn lanes_below(distance: usize) -> [i32; 16] {
    static NUMBERS: [i32; 24] =
        [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    *NUMBERS[keep_rolled(8 - distance).min(8)..].first_chunk().expect("16 are left")
}

impl Shuffle for __m512 {
    intrinsics! {
        fn up(self, distance: usize) -> Self { _mm512_permutexvar_ps(cast(lanes_below(distance)), self) }
        fn spread_last(self) -> Self { _mm512_permutexvar_ps(_mm512_set1_epi32(keep_rolled(15) as i32), self) }
        fn blend(self, bits: u64, other: Self) -> Self { _mm512_mask_blend_ps(bits as u16, other, self) }
        fn add_integers(self, other: Self) -> Self { cast(_mm512_add_epi32(cast(self), cast(other))) }
    }
}

impl Shuffle for __m512d {
    intrinsics! {
        fn up(self, distance: usize) -> Self { cast(cast::<_, __m512>(self).up(2 * distance)) }
        fn spread_last(self) -> Self { _mm512_permutexvar_pd(_mm512_set1_epi64(keep_rolled(7) as i64), self) }
        fn blend(self, bits: u64, other: Self) -> Self { _mm512_mask_blend_pd(bits as u8, other, self) }
        fn add_integers(self, other: Self) -> Self { cast(_mm512_add_epi64(cast(self), cast(other))) }
    }
}

impl Shuffle for __m256 {
    intrinsics! {
        fn up(self, distance: usize) -> Self { _mm256_permutevar8x32_ps(self, cast(lanes_below(distance))) }
        fn spread_last(self) -> Self { _mm256_permutevar8x32_ps(self, _mm256_set1_epi32(keep_rolled(7) as i32)) }
        fn blend(self, bits: u64, other: Self) -> Self {
            let to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
            _mm256_blendv_ps(other, self, cast(_mm256_sllv_epi32(_mm256_set1_epi32(bits as i32), to_sign)))
        }
        fn add_integers(self, other: Self) -> Self { cast(_mm256_add_epi32(cast(self), cast(other))) }
    }
}

impl Shuffle for __m256d {
    intrinsics! {
        fn up(self, distance: usize) -> Self { cast(cast::<_, __m256>(self).up(2 * distance)) }
        fn spread_last(self) -> Self { _mm256_permute4x64_pd::<0xFF>(self) }
        fn blend(self, bits: u64, other: Self) -> Self {
            let to_sign = _mm256_setr_epi64x(63, 62, 61, 60);
            _mm256_blendv_pd(other, self, cast(_mm256_sllv_epi64(_mm256_set1_epi64x(bits as i64), to_sign)))
        }
        fn add_integers(self, other: Self) -> Self { cast(_mm256_add_epi64(cast(self), cast(other))) }
    }
}
