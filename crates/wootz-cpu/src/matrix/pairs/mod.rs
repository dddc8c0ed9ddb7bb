//! The `bf16` multiply-adds of AVX-512 and of Arm, which take two steps along K at once.
//!
//! Boxes are packed as `f32` in the usual way. Then each pair of steps is squeezed into one, whose
//! lanes hold two `bf16`, and the same tiles run over half as many steps.

#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
mod instructions;

use wootz_core::tensor::{Contraction, Types};
use wootz_core::{Arithmetic, DType, Expr, Precision};

use self::instructions::join_rounded;
pub(super) use self::instructions::{Level, is_faster, is_present};
use crate::Isa;
use crate::simd::{Simd, Vector, vectorised};

type Register = <Level as Simd>::F32;

/// The product of squeezed operands.
pub(super) struct Pairs;

/// Whether the processor can, and the problem may, multiply its factors as `bf16`.
pub(super) fn is_possible(isa: Isa, work: &Contraction, types: &Types) -> bool {
    let exact = |input: usize| {
        types.inputs[input] == DType::Bf16 && work.factors[input] == Expr::Input(input)
    };
    isa == Level::ISA
        && is_present()
        && types.arithmetic == Arithmetic::F32
        && (types.precision == Precision::Bf16 || exact(0) && exact(1))
}

/// Squeezes a packed slot of `depth` steps, each of `width` numbers, into its first half.
///
/// # Safety
/// The processor has [`Level`], the slot is that long, and `width` is at most a tile's columns or
/// a vector's lanes.
pub(super) unsafe fn squeeze(slot: *mut u8, depth: usize, width: usize) {
    let slot = slot.cast::<f32>();
    // SAFETY: the mask keeps to a step, and each step is read before anything overwrites it.
    unsafe {
        vectorised!(Level, move for first in (0..width).step_by(Register::LANES) {
            let mask = Register::mask(Register::LANES.min(width - first));
            for pair in 0..depth.div_ceil(2) {
                let even = slot.add(2 * pair * width + first);
                let odd = match 2 * pair + 1 < depth {
                    true => Register::load_masked(even.add(width), mask),
                    false => Register::zero(),
                };
                join_rounded(Register::load_masked(even, mask), odd)
                    .store_masked(slot.add(pair * width + first), mask);
            }
        })
    }
}
