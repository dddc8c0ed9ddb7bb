//! AVX-512 BF16, whose multiply-add takes two steps along K at once.
//!
//! Boxes are packed as `f32` in the usual way. Then each pair of steps is squeezed into one, whose
//! lanes hold two `bf16`, and the same tiles run over half as many steps.

use std::arch::asm;
use std::arch::x86_64::*;

use wootz_core::tensor::{Contraction, Types};
use wootz_core::{Arithmetic, DType, Expr, Precision};

use super::kernel::Product;
use crate::Isa;
use crate::simd::Vector;

/// Whether the processor can, and the problem may, multiply its factors as `bf16`. Tests always
/// can, through a twin of the instruction.
pub(super) fn is_possible(isa: Isa, work: &Contraction, types: &Types) -> bool {
    let exact = |input: usize| {
        types.inputs[input] == DType::Bf16 && work.factors[input] == Expr::Input(input)
    };
    isa == Isa::Avx512
        && (cfg!(test) || is_x86_feature_detected!("avx512bf16"))
        && types.arithmetic == Arithmetic::F32
        && (types.precision == Precision::Bf16 || exact(0) && exact(1))
}

/// Intel's cores issue the instruction too seldom for it to beat two plain multiply-adds.
pub(super) fn is_faster() -> bool {
    static IS_AMD: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        raw_cpuid::CpuId::new()
            .get_vendor_info()
            .is_some_and(|vendor| vendor.as_str() == "AuthenticAMD")
    });
    *IS_AMD
}

/// Squeezes a packed slot of `depth` steps, each of `width` numbers, into its first half.
///
/// # Safety
/// The processor has AVX-512, the slot is that long, and `width` is at most a vector's lanes.
#[target_feature(enable = "avx512f")]
pub(super) unsafe fn squeeze(slot: *mut u8, depth: usize, width: usize) {
    let slot = slot.cast::<f32>();
    // To nearest even, in the upper half. A NaN could carry into its sign, so it is made plain.
    let round = |numbers: __m512| {
        let bits = _mm512_castps_si512(numbers);
        let odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), _mm512_set1_epi32(1));
        let rounded = _mm512_add_epi32(_mm512_add_epi32(bits, odd), _mm512_set1_epi32(0x7FFF));
        let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(numbers, numbers);
        let rounded = _mm512_mask_mov_epi32(rounded, is_nan, _mm512_set1_epi32(0x7FC0_0000));
        _mm512_and_si512(rounded, _mm512_set1_epi32(!0xFFFF))
    };
    // SAFETY: the mask keeps to a step, and each step is read before anything overwrites it.
    unsafe {
        let mask = __m512::mask(width);
        for pair in 0..depth.div_ceil(2) {
            let step = |at: usize| match at < depth {
                true => round(__m512::load_masked(slot.add(at * width), mask)),
                false => _mm512_setzero_si512(),
            };
            let both = _mm512_or_si512(_mm512_srli_epi32::<16>(step(2 * pair)), step(2 * pair + 1));
            _mm512_castsi512_ps(both).store_masked(slot.add(pair * width), mask);
        }
    }
}

/// The product of squeezed operands.
pub(super) struct Pairs;

impl Product<__m512> for Pairs {
    #[inline(always)]
    unsafe fn add_to(sum: __m512, left: __m512, right: __m512) -> __m512 {
        // SAFETY: such kernels are planned only where `is_possible`.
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
