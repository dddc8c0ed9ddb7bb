//! 64-byte vectors.

use std::arch::x86_64::*;

use half::f16;

use super::{Simd, Vector, accumulate, intrinsics};
use crate::Isa;

pub(crate) struct Avx512;

impl Simd for Avx512 {
    type F32 = __m512;
    type F64 = __m512d;
    const ISA: Isa = Isa::Avx512;
    const FUSES: bool = true;

    #[inline]
    #[target_feature(
        enable = "avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c,popcnt,bmi1,bmi2,lzcnt"
    )]
    unsafe fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn load_f16(from: *const f16) -> __m512 {
            _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))
        }
        fn load_bf16(from: *const u16) -> __m512 {
            let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
        }
        fn load_bytes(from: *const u8) -> __m512 {
            _mm512_castsi512_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())))
        }
        fn store_f16(vector: __m512, to: *mut f16) {
            _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector))
        }
    }
}

impl Vector for __m512 {
    type Scalar = f32;
    type Mask = __mmask16;
    const LANES: usize = 16;

    accumulate!("avx512f", zmm_reg, "vfmadd231ps");

    intrinsics! {
        fn splat(value: f32) -> Self { _mm512_set1_ps(value) }
        fn load(from: *const f32) -> Self { _mm512_loadu_ps(from) }
        fn store(self, to: *mut f32) { _mm512_storeu_ps(to, self) }
        fn stream(self, to: *mut f32) { _mm512_stream_ps(to, self) }
        fn mask(count: usize) -> __mmask16 { ((1_u32 << count) - 1) as __mmask16 }
        fn load_masked(from: *const f32, mask: __mmask16) -> Self {
            _mm512_maskz_loadu_ps(mask, from)
        }
        fn store_masked(self, to: *mut f32, mask: __mmask16) {
            _mm512_mask_storeu_ps(to, mask, self)
        }
        fn add(self, other: Self) -> Self { _mm512_add_ps(self, other) }
        fn mul(self, other: Self) -> Self { _mm512_mul_ps(self, other) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            _mm512_fmadd_ps(self, factor, addend)
        }
        fn pick_less(self, other: Self) -> Self { _mm512_min_ps(self, other) }
        fn pick_greater(self, other: Self) -> Self { _mm512_max_ps(self, other) }
        fn exceeds(self, other: Self) -> Self {
            _mm512_castsi512_ps(_mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_NLE_UQ>(self, other)))
        }
        fn and(self, other: Self) -> Self { _mm512_and_ps(self, other) }
        fn or(self, other: Self) -> Self { _mm512_or_ps(self, other) }
        fn xor(self, other: Self) -> Self { _mm512_xor_ps(self, other) }
        fn shift_to_exponent(self) -> Self {
            _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self)))
        }
        fn exchange(self, distance: usize) -> Self {
            match distance {
                8 => _mm512_shuffle_f32x4::<0x4E>(self, self),
                4 => _mm512_shuffle_f32x4::<0xB1>(self, self),
                2 => _mm512_permute_ps::<0x4E>(self),
                _ => self.swap_pairs(),
            }
        }
        fn swap_pairs(self) -> Self { _mm512_permute_ps::<0xB1>(self) }
        fn copy_evens(self) -> Self { _mm512_moveldup_ps(self) }
        fn select(self, mask: __mmask16, other: Self) -> Self {
            _mm512_mask_blend_ps(mask, other, self)
        }
        fn transpose(rows: &mut [Self]) {
            // First the 4x4 squares inside each quarter of a register, then the quarters.
            for at in [0, 4, 8, 12] {
                let [a, b, c, d] = [rows[at], rows[at + 1], rows[at + 2], rows[at + 3]];
                let (low_ab, high_ab) = (_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
                rows[at] = _mm512_shuffle_ps::<0x44>(low_ab, low_cd);
                rows[at + 1] = _mm512_shuffle_ps::<0xEE>(low_ab, low_cd);
                rows[at + 2] = _mm512_shuffle_ps::<0x44>(high_ab, high_cd);
                rows[at + 3] = _mm512_shuffle_ps::<0xEE>(high_ab, high_cd);
            }
            for at in 0..4 {
                [rows[at], rows[at + 4], rows[at + 8], rows[at + 12]] =
                    transpose_quarters([rows[at], rows[at + 4], rows[at + 8], rows[at + 12]]);
            }
        }
    }
}

impl Vector for __m512d {
    type Scalar = f64;
    type Mask = __mmask8;
    const LANES: usize = 8;

    accumulate!("avx512f", zmm_reg, "vfmadd231pd");

    intrinsics! {
        fn splat(value: f64) -> Self { _mm512_set1_pd(value) }
        fn load(from: *const f64) -> Self { _mm512_loadu_pd(from) }
        fn store(self, to: *mut f64) { _mm512_storeu_pd(to, self) }
        fn stream(self, to: *mut f64) { _mm512_stream_pd(to, self) }
        fn mask(count: usize) -> __mmask8 { ((1_u32 << count) - 1) as __mmask8 }
        fn load_masked(from: *const f64, mask: __mmask8) -> Self {
            _mm512_maskz_loadu_pd(mask, from)
        }
        fn store_masked(self, to: *mut f64, mask: __mmask8) {
            _mm512_mask_storeu_pd(to, mask, self)
        }
        fn add(self, other: Self) -> Self { _mm512_add_pd(self, other) }
        fn mul(self, other: Self) -> Self { _mm512_mul_pd(self, other) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            _mm512_fmadd_pd(self, factor, addend)
        }
        fn pick_less(self, other: Self) -> Self { _mm512_min_pd(self, other) }
        fn pick_greater(self, other: Self) -> Self { _mm512_max_pd(self, other) }
        fn exceeds(self, other: Self) -> Self {
            _mm512_castsi512_pd(_mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_NLE_UQ>(self, other)))
        }
        fn and(self, other: Self) -> Self { _mm512_and_pd(self, other) }
        fn or(self, other: Self) -> Self { _mm512_or_pd(self, other) }
        fn xor(self, other: Self) -> Self { _mm512_xor_pd(self, other) }
        fn shift_to_exponent(self) -> Self {
            _mm512_castsi512_pd(_mm512_slli_epi64::<52>(_mm512_castpd_si512(self)))
        }
        fn exchange(self, distance: usize) -> Self {
            match distance {
                4 => _mm512_shuffle_f64x2::<0x4E>(self, self),
                2 => _mm512_shuffle_f64x2::<0xB1>(self, self),
                _ => self.swap_pairs(),
            }
        }
        fn swap_pairs(self) -> Self { _mm512_permute_pd::<0x55>(self) }
        fn copy_evens(self) -> Self { _mm512_movedup_pd(self) }
        fn select(self, mask: __mmask8, other: Self) -> Self {
            _mm512_mask_blend_pd(mask, other, self)
        }
        fn transpose(rows: &mut [Self]) {
            // First the 2x2 squares inside each quarter of a register, then the quarters.
            let mut halves = [[_mm512_setzero_ps(); 4]; 2];
            for pair in 0..4 {
                let (a, b) = (rows[2 * pair], rows[2 * pair + 1]);
                halves[0][pair] = _mm512_castpd_ps(_mm512_unpacklo_pd(a, b));
                halves[1][pair] = _mm512_castpd_ps(_mm512_unpackhi_pd(a, b));
            }
            let (even, odd) = (transpose_quarters(halves[0]), transpose_quarters(halves[1]));
            for pair in 0..4 {
                rows[2 * pair] = _mm512_castps_pd(even[pair]);
                rows[2 * pair + 1] = _mm512_castps_pd(odd[pair]);
            }
        }
    }
}

intrinsics! {
    fn transpose_quarters([a, b, c, d]: [__m512; 4]) -> [__m512; 4] {
        let even_ab = _mm512_shuffle_f32x4::<0x88>(a, b);
        let odd_ab = _mm512_shuffle_f32x4::<0xDD>(a, b);
        let even_cd = _mm512_shuffle_f32x4::<0x88>(c, d);
        let odd_cd = _mm512_shuffle_f32x4::<0xDD>(c, d);
        [
            _mm512_shuffle_f32x4::<0x88>(even_ab, even_cd),
            _mm512_shuffle_f32x4::<0x88>(odd_ab, odd_cd),
            _mm512_shuffle_f32x4::<0xDD>(even_ab, even_cd),
            _mm512_shuffle_f32x4::<0xDD>(odd_ab, odd_cd),
        ]
    }
}
