//! Arm's 16-byte vectors, of which there are 32.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;

use half::f16;
use wootz_core::BinaryOp;

use super::{Simd, Vector, intrinsics};
use crate::Isa;

pub(crate) struct Neon;

impl Simd for Neon {
    type F32 = float32x4_t;
    type F64 = float64x2_t;
    const ISA: Isa = Isa::Neon;
    const FUSES: bool = true;

    #[inline]
    unsafe fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn load_f16(from: *const f16) -> float32x4_t {
            let narrow = from.cast::<uint16x4_t>().read_unaligned();
            let wide: float32x4_t;
            asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) wide, in(vreg) narrow, options(pure, nomem, nostack));
            wide
        }
        fn load_bf16(from: *const u16) -> float32x4_t {
            vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(from)))
        }
        fn load_bytes(from: *const u8) -> float32x4_t {
            let bytes = vcreate_u8(from.cast::<u32>().read_unaligned().into());
            vreinterpretq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
        }
        fn store_f16(vector: float32x4_t, to: *mut f16) {
            let narrow: uint16x4_t;
            asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) narrow, in(vreg) vector, options(pure, nomem, nostack));
            to.cast::<uint16x4_t>().write_unaligned(narrow)
        }
    }
}

/// Replaces the first `count` of a register's four words. There is no masked load.
#[inline(always)]
pub(crate) unsafe fn load_words(into: uint32x4_t, from: *const u32, count: usize) -> uint32x4_t {
    // SAFETY: the caller vouches for `count` words, and only those are read.
    unsafe {
        let with_pair =
            || vcombine_u32(from.cast::<uint32x2_t>().read_unaligned(), vget_high_u32(into));
        match count {
            4.. => from.cast::<uint32x4_t>().read_unaligned(),
            3 => vsetq_lane_u32::<2>(from.add(2).read_unaligned(), with_pair()),
            2 => with_pair(),
            1 => vsetq_lane_u32::<0>(from.read_unaligned(), into),
            0 => into,
        }
    }
}

/// Stores the first `count` of a register's four words.
#[inline(always)]
pub(crate) unsafe fn store_words(words: uint32x4_t, to: *mut u32, count: usize) {
    // SAFETY: the caller vouches for `count` words, and only those are written.
    unsafe {
        match count {
            4.. => to.cast::<uint32x4_t>().write_unaligned(words),
            2 | 3 => to.cast::<uint32x2_t>().write_unaligned(vget_low_u32(words)),
            1 => to.write_unaligned(vgetq_lane_u32::<0>(words)),
            0 => {}
        }
        if count == 3 {
            to.add(2).write_unaligned(vgetq_lane_u32::<2>(words));
        }
    }
}

/// For each mask, the bytes of its lanes of `size` bytes, in order.
const fn chosen_bytes<const MASKS: usize>(size: usize) -> [[u8; 16]; MASKS] {
    let (mut table, mut mask) = ([[0; 16]; MASKS], 0);
    while mask < MASKS {
        let (mut byte, mut taken) = (0, 0);
        while byte < 16 {
            if mask >> (byte / size) & 1 != 0 {
                table[mask][taken] = byte as u8;
                taken += 1;
            }
            byte += 1;
        }
        mask += 1;
    }
    table
}

/// Moves the lanes in `mask` to the front, in order. Of lanes of one byte it takes eight.
#[inline(always)]
pub(crate) fn compress<const SIZE: usize>(lanes: uint8x16_t, mask: usize) -> uint8x16_t {
    static OF_1: [[u8; 16]; 256] = chosen_bytes(1);
    static OF_2: [[u8; 16]; 256] = chosen_bytes(2);
    static OF_4: [[u8; 16]; 16] = chosen_bytes(4);
    static OF_8: [[u8; 16]; 4] = chosen_bytes(8);
    let order = match SIZE {
        1 => &OF_1[mask % 256],
        2 => &OF_2[mask % 256],
        4 => &OF_4[mask % 16],
        _ => &OF_8[mask % 4],
    };
    // SAFETY: an order has 16 bytes, and this target always has NEON.
    unsafe { vqtbl1q_u8(lanes, vld1q_u8(order.as_ptr())) }
}

/// What the two types do alike, in the intrinsics of each. A mask is a count of 32-bit words.
macro_rules! common {
    ($scalar:ty, $splat:ident, $add:ident, $mul:ident, $fma:ident, $min:ident, $max:ident, $less:ident, $at_most:ident, $select:ident) => {
        type Scalar = $scalar;
        type Mask = usize;
        const LANES: usize = 16 / size_of::<$scalar>();

        intrinsics! {
            fn splat(value: $scalar) -> Self { $splat(value) }
            fn load(from: *const $scalar) -> Self { from.cast::<Self>().read_unaligned() }
            fn store(self, to: *mut $scalar) { to.cast::<Self>().write_unaligned(self) }
            fn stream(self, to: *mut $scalar) { self.store(to) }
            fn mask(count: usize) -> usize { count * size_of::<$scalar>() / 4 }
            fn load_masked(from: *const $scalar, words: usize) -> Self {
                same(load_words(vdupq_n_u32(0), from.cast(), words))
            }
            fn store_masked(self, to: *mut $scalar, words: usize) { store_words(same(self), to.cast(), words) }
            fn add(self, other: Self) -> Self { $add(self, other) }
            fn mul(self, other: Self) -> Self { $mul(self, other) }
            fn mul_add(self, factor: Self, addend: Self) -> Self { $fma(addend, self, factor) }
            fn pick_less(self, other: Self) -> Self { $select($less(self, other), self, other) }
            fn pick_greater(self, other: Self) -> Self { $select($less(other, self), self, other) }
            fn exceeds(self, other: Self) -> Self { same(vmvnq_u32(same($at_most(self, other)))) }
            fn and(self, other: Self) -> Self { same(vandq_u32(same(self), same(other))) }
            fn or(self, other: Self) -> Self { same(vorrq_u32(same(self), same(other))) }
            fn xor(self, other: Self) -> Self { same(veorq_u32(same(self), same(other))) }
            fn join(self, other: Self, op: BinaryOp) -> Self {
                match op {
                    BinaryOp::Add => self.add(other),
                    BinaryOp::Mul => self.mul(other),
                    // These pass NaN on, and put -0 below 0.
                    BinaryOp::Min => $min(self, other),
                    _ => $max(self, other),
                }
            }
            fn select(self, words: usize, other: Self) -> Self {
                $select(same(vcltq_u32(WORD_NUMBERS, vdupq_n_u32(words as u32))), self, other)
            }
        }
    };
}

// SAFETY: any 16 bytes are a register.
pub(crate) const WORD_NUMBERS: uint32x4_t = unsafe { transmute([0_u32, 1, 2, 3]) };

/// The same bits as another type of register.
#[inline(always)]
pub(crate) unsafe fn same<A: Copy, B: Copy>(register: A) -> B {
    const { assert!(size_of::<A>() == 16 && size_of::<B>() == 16) };
    // SAFETY: the sizes agree, and the caller vouches that `B` is a register, which takes any bits.
    unsafe { std::mem::transmute_copy(&register) }
}

impl Vector for float32x4_t {
    common!(
        f32,
        vdupq_n_f32,
        vaddq_f32,
        vmulq_f32,
        vfmaq_f32,
        vminq_f32,
        vmaxq_f32,
        vcltq_f32,
        vcleq_f32,
        vbslq_f32
    );

    intrinsics! {
        fn shift_to_exponent(self) -> Self { same(vshlq_n_u32::<23>(same(self))) }
        fn exchange(self, distance: usize) -> Self {
            if distance == 2 { vextq_f32::<2>(self, self) } else { self.swap_pairs() }
        }
        fn swap_pairs(self) -> Self { vrev64q_f32(self) }
        fn copy_evens(self) -> Self { vtrn1q_f32(self, self) }
        fn transpose(rows: &mut [Self]) {
            // First the 2x2 squares of lanes, then those of pairs.
            let [a, b, c, d] = [rows[0], rows[1], rows[2], rows[3]];
            let mut evens: [float64x2_t; 2] = [same(vtrn1q_f32(a, b)), same(vtrn1q_f32(c, d))];
            let mut odds: [float64x2_t; 2] = [same(vtrn2q_f32(a, b)), same(vtrn2q_f32(c, d))];
            Vector::transpose(&mut evens);
            Vector::transpose(&mut odds);
            rows[..4].copy_from_slice(&[same(evens[0]), same(odds[0]), same(evens[1]), same(odds[1])]);
        }
    }
}

impl Vector for float64x2_t {
    common!(
        f64,
        vdupq_n_f64,
        vaddq_f64,
        vmulq_f64,
        vfmaq_f64,
        vminq_f64,
        vmaxq_f64,
        vcltq_f64,
        vcleq_f64,
        vbslq_f64
    );

    intrinsics! {
        fn shift_to_exponent(self) -> Self { same(vshlq_n_u64::<52>(same(self))) }
        fn exchange(self, _distance: usize) -> Self { self.swap_pairs() }
        fn swap_pairs(self) -> Self { vextq_f64::<1>(self, self) }
        fn copy_evens(self) -> Self { vdupq_laneq_f64::<0>(self) }
        fn transpose(rows: &mut [Self]) {
            [rows[0], rows[1]] = [vzip1q_f64(rows[0], rows[1]), vzip2q_f64(rows[0], rows[1])];
        }
    }
}

/// Evaluates to `$sum` after an instruction that adds products of `$left` and `$right` to its lanes.
/// The intrinsic could not be inlined into a kernel that is compiled without the extension.
macro_rules! extended {
    ($extension:literal, $instruction:literal, $lanes:literal, $sum:expr, $left:expr, $right:expr) => {{
        let mut sum = $sum;
        std::arch::asm!(
            concat!(".arch_extension ", $extension),
            concat!($instruction, " {:v}.4s, {:v}.", $lanes, ", {:v}.", $lanes),
            inout(vreg) sum,
            in(vreg) $left,
            in(vreg) $right,
            options(pure, nomem, nostack, preserves_flags),
        );
        sum
    }};
}
pub(crate) use extended;
