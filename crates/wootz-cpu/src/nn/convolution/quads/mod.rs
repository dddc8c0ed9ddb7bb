//! The instructions that add four products of signed and unsigned bytes to each lane, exactly.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::array::from_fn;
use std::mem::transmute_copy;

use wootz_core::DType;

use super::bytes::QUAD;
use super::kernel::Form;
use super::tiles::Tiles;
use crate::Isa;
use crate::matrix::kernel::Product;
use crate::simd::{Portable, Simd};

/// The left factor is the signed one.
struct Quads;

type Plain = <Portable as Simd>::F32;

impl Product<Plain> for Quads {
    #[inline(always)]
    unsafe fn add_to(sum: Plain, left: Plain, right: Plain) -> Plain {
        // SAFETY: every type here is 16 bytes, of which any pattern is valid.
        unsafe {
            let (sum, left, right): ([i32; 4], [i8; 16], [u8; 16]) =
                (transmute_copy(&sum), transmute_copy(&left), transmute_copy(&right));
            let term = |at: usize| i32::from(left[at]) * i32::from(right[at]);
            let terms = |at: usize| term(at) + term(at + 1) + term(at + 2) + term(at + 3);
            transmute_copy::<[i32; 4], _>(&from_fn(|lane| {
                sum[lane].wrapping_add(terms(QUAD * lane))
            }))
        }
    }
}

pub(super) fn tiles(isa: Isa) -> Tiles {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 if is_x86_feature_detected!("avx512vnni") => {
            tiles_of::<crate::simd::Avx512, Quads, 8>()
        }
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 | Isa::Avx2 => tiles_of::<crate::simd::Avx2, Quads, 4>(),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => neon::tiles(),
        _ => tiles_of::<Portable, Quads, 2>(),
    }
}

fn tiles_of<S: Simd, P: Product<S::F32>, const COLUMNS: usize>() -> Tiles {
    let mut tiles = Tiles::of::<S, f32, P, { Form::Broadcast as u8 }, COLUMNS>();
    tiles.dtype = DType::I32;
    tiles
}
