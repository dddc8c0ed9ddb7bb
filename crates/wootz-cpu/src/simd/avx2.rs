//! 32-byte vectors.

use std::arch::x86_64::*;

use half::f16;

use super::{Simd, Vector, accumulate, intrinsics};
use crate::Isa;

pub(crate) struct Avx2;

impl Simd for Avx2 {
    type F32 = __m256;
    type F64 = __m256d;
    const ISA: Isa = Isa::Avx2;
    const FUSES: bool = true;

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c,popcnt,bmi1,bmi2,lzcnt")]
    unsafe fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn load_f16(from: *const f16) -> __m256 {
            _mm256_cvtph_ps(_mm_loadu_si128(from.cast()))
        }
        fn load_bf16(from: *const u16) -> __m256 {
            let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()));
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words))
        }
        fn load_bytes(from: *const u8) -> __m256 {
            _mm256_castsi256_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(from.cast())))
        }
        fn store_f16(vector: __m256, to: *mut f16) {
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector))
        }
    }
}

impl Vector for __m256 {
    type Scalar = f32;
    type Mask = __m256i;
    const LANES: usize = 8;

    accumulate!("avx2,fma", ymm_reg, "vfmadd231ps");

    intrinsics! {
        fn splat(value: f32) -> Self { _mm256_set1_ps(value) }
        fn load(from: *const f32) -> Self { _mm256_loadu_ps(from) }
        fn store(self, to: *mut f32) { _mm256_storeu_ps(to, self) }
        fn stream(self, to: *mut f32) { _mm256_stream_ps(to, self) }
        fn mask(count: usize) -> __m256i {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes)
        }
        fn load_masked(from: *const f32, mask: __m256i) -> Self { _mm256_maskload_ps(from, mask) }
        fn store_masked(self, to: *mut f32, mask: __m256i) { _mm256_maskstore_ps(to, mask, self) }
        fn add(self, other: Self) -> Self { _mm256_add_ps(self, other) }
        fn mul(self, other: Self) -> Self { _mm256_mul_ps(self, other) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            _mm256_fmadd_ps(self, factor, addend)
        }
        fn pick_less(self, other: Self) -> Self { _mm256_min_ps(self, other) }
        fn pick_greater(self, other: Self) -> Self { _mm256_max_ps(self, other) }
        fn exceeds(self, other: Self) -> Self { _mm256_cmp_ps::<_CMP_NLE_UQ>(self, other) }
        fn and(self, other: Self) -> Self { _mm256_and_ps(self, other) }
        fn or(self, other: Self) -> Self { _mm256_or_ps(self, other) }
        fn xor(self, other: Self) -> Self { _mm256_xor_ps(self, other) }
        fn shift_to_exponent(self) -> Self {
            _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self)))
        }
        fn exchange(self, distance: usize) -> Self {
            match distance {
                4 => _mm256_permute2f128_ps::<1>(self, self),
                2 => _mm256_permute_ps::<0x4E>(self),
                _ => self.swap_pairs(),
            }
        }
        fn swap_pairs(self) -> Self { _mm256_permute_ps::<0xB1>(self) }
        fn copy_evens(self) -> Self { _mm256_moveldup_ps(self) }
        fn select(self, mask: __m256i, other: Self) -> Self {
            _mm256_blendv_ps(other, self, _mm256_castsi256_ps(mask))
        }
        fn transpose(rows: &mut [Self]) {
            // First the 4x4 squares inside each half of a register, then the halves.
            for at in [0, 4] {
                let [a, b, c, d] = [rows[at], rows[at + 1], rows[at + 2], rows[at + 3]];
                let (low_ab, high_ab) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                rows[at] = _mm256_shuffle_ps::<0x44>(low_ab, low_cd);
                rows[at + 1] = _mm256_shuffle_ps::<0xEE>(low_ab, low_cd);
                rows[at + 2] = _mm256_shuffle_ps::<0x44>(high_ab, high_cd);
                rows[at + 3] = _mm256_shuffle_ps::<0xEE>(high_ab, high_cd);
            }
            for at in 0..4 {
                let (a, b) = (rows[at], rows[at + 4]);
                rows[at] = _mm256_permute2f128_ps::<0x20>(a, b);
                rows[at + 4] = _mm256_permute2f128_ps::<0x31>(a, b);
            }
        }
    }
}

impl Vector for __m256d {
    type Scalar = f64;
    type Mask = __m256i;
    const LANES: usize = 4;

    accumulate!("avx2,fma", ymm_reg, "vfmadd231pd");

    intrinsics! {
        fn splat(value: f64) -> Self { _mm256_set1_pd(value) }
        fn load(from: *const f64) -> Self { _mm256_loadu_pd(from) }
        fn store(self, to: *mut f64) { _mm256_storeu_pd(to, self) }
        fn stream(self, to: *mut f64) { _mm256_stream_pd(to, self) }
        fn mask(count: usize) -> __m256i { __m256::mask(2 * count) }
        fn load_masked(from: *const f64, mask: __m256i) -> Self { _mm256_maskload_pd(from, mask) }
        fn store_masked(self, to: *mut f64, mask: __m256i) { _mm256_maskstore_pd(to, mask, self) }
        fn add(self, other: Self) -> Self { _mm256_add_pd(self, other) }
        fn mul(self, other: Self) -> Self { _mm256_mul_pd(self, other) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            _mm256_fmadd_pd(self, factor, addend)
        }
        fn pick_less(self, other: Self) -> Self { _mm256_min_pd(self, other) }
        fn pick_greater(self, other: Self) -> Self { _mm256_max_pd(self, other) }
        fn exceeds(self, other: Self) -> Self { _mm256_cmp_pd::<_CMP_NLE_UQ>(self, other) }
        fn and(self, other: Self) -> Self { _mm256_and_pd(self, other) }
        fn or(self, other: Self) -> Self { _mm256_or_pd(self, other) }
        fn xor(self, other: Self) -> Self { _mm256_xor_pd(self, other) }
        fn shift_to_exponent(self) -> Self {
            _mm256_castsi256_pd(_mm256_slli_epi64::<52>(_mm256_castpd_si256(self)))
        }
        fn exchange(self, distance: usize) -> Self {
            match distance {
                2 => _mm256_permute2f128_pd::<1>(self, self),
                _ => self.swap_pairs(),
            }
        }
        fn swap_pairs(self) -> Self { _mm256_permute_pd::<0x5>(self) }
        fn copy_evens(self) -> Self { _mm256_movedup_pd(self) }
        fn select(self, mask: __m256i, other: Self) -> Self {
            _mm256_blendv_pd(other, self, _mm256_castsi256_pd(mask))
        }
        fn transpose(rows: &mut [Self]) {
            let [a, b, c, d] = [rows[0], rows[1], rows[2], rows[3]];
            let (low_ab, high_ab) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let (low_cd, high_cd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            rows[0] = _mm256_permute2f128_pd::<0x20>(low_ab, low_cd);
            rows[1] = _mm256_permute2f128_pd::<0x20>(high_ab, high_cd);
            rows[2] = _mm256_permute2f128_pd::<0x31>(low_ab, low_cd);
            rows[3] = _mm256_permute2f128_pd::<0x31>(high_ab, high_cd);
        }
    }
}
