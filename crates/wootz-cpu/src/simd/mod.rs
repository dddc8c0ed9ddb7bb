//! One small vector trait over `std::arch`, with a file per instruction set.
//!
//! A kernel is an `#[inline(always)]` function, generic over [`Simd`] or [`Vector`]. It gets its
//! instructions by being inlined into [`Simd::enter`]; so must every closure that it calls.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
mod portable;
#[cfg(test)]
mod tests;

use std::ops::{Add, Mul, Neg, Sub};

use half::f16;
use wootz_core::BinaryOp;

use crate::Isa;

#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512};

/// The most lanes that any [`Vector`] has.
pub(crate) const MAX_LANES: usize = 16;

/// An instruction set, as a type.
pub(crate) trait Simd: 'static {
    type F32: Vector<Scalar = f32>;
    type F64: Vector<Scalar = f64>;
    const ISA: Isa;
    /// Whether a fused multiply-add is one instruction.
    const FUSES: bool;

    /// Calls `body` in a function compiled for this instruction set.
    ///
    /// # Safety
    /// The processor has the instruction set.
    unsafe fn enter<R>(body: impl FnOnce() -> R) -> R;

    /// Loads a register's worth of `f16`. Safety is as for [`Vector`].
    unsafe fn load_f16(from: *const f16) -> Self::F32;
    /// Loads a register's worth of `bf16`. Safety is as for [`Vector`].
    unsafe fn load_bf16(from: *const u16) -> Self::F32;
    /// Loads a byte into the low bits of each lane, and clears the rest. Safety is as for [`Vector`].
    unsafe fn load_bytes(from: *const u8) -> Self::F32;
    /// Stores a register as `f16`, rounded to nearest even. Safety is as for [`Vector`].
    unsafe fn store_f16(vector: Self::F32, to: *mut f16);
}

/// Evaluates `$body` with the type `$simd` standing for the level `$isa`.
macro_rules! with_simd {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512 => {
                type $simd = $crate::simd::Avx512;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2 => {
                type $simd = $crate::simd::Avx2;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon => {
                type $simd = $crate::simd::Neon;
                $body
            }
            _ => {
                type $simd = $crate::simd::Portable;
                $body
            }
        }
    };
}
pub(crate) use with_simd;

/// `f32` or `f64`.
pub(crate) trait Real:
    wootz_core::Element
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    /// A register of these.
    type Vector<S: Simd>: Vector<Scalar = Self>;
}

impl Real for f32 {
    type Vector<S: Simd> = S::F32;
}

impl Real for f64 {
    type Vector<S: Simd> = S::F64;
}

/// A register of real numbers. Loads, stores and transposes keep every bit, so they also move
/// other types of the same size.
///
/// # Safety
/// Every method needs a processor with the type's instruction set. A pointer must be valid for
/// the lanes that are touched, and need not be aligned unless the method says so.
pub(crate) trait Vector: Copy + 'static {
    type Scalar: Real;
    /// A choice of leading lanes.
    type Mask: Copy;
    const LANES: usize;

    unsafe fn splat(value: Self::Scalar) -> Self;
    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::splat(Self::Scalar::default()) }
    }
    unsafe fn load(from: *const Self::Scalar) -> Self;
    unsafe fn store(self, to: *mut Self::Scalar);
    /// Stores past the caches. `to` is aligned to the register's size, and the thread calls
    /// [`fence_streams`] before anybody reads it.
    unsafe fn stream(self, to: *mut Self::Scalar);

    /// The first `count` lanes; `count` is at most `LANES`.
    unsafe fn mask(count: usize) -> Self::Mask;
    /// The other lanes are zero.
    unsafe fn load_masked(from: *const Self::Scalar, mask: Self::Mask) -> Self;
    unsafe fn store_masked(self, to: *mut Self::Scalar, mask: Self::Mask);

    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// `self * factor + addend`, fused where the instruction set can.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `left.mul_add(right, self)`, in this very register and at this very place among its like.
    /// Left alone, the compiler may reorder a tile's loop until its sums no longer fit.
    #[inline(always)]
    unsafe fn accumulate(self, left: Self, right: Self) -> Self {
        // SAFETY: the caller's promise is passed on.
        unsafe { left.mul_add(right, self) }
    }

    /// `self < other ? self : other` in each lane, and likewise for the greater.
    unsafe fn pick_less(self, other: Self) -> Self;
    unsafe fn pick_greater(self, other: Self) -> Self;
    /// All ones in the lanes that are greater than `other`'s, or where either is NaN.
    unsafe fn exceeds(self, other: Self) -> Self;
    unsafe fn and(self, other: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    unsafe fn xor(self, other: Self) -> Self;
    /// Shifts each lane's lowest bits up into its exponent, and clears its mantissa.
    unsafe fn shift_to_exponent(self) -> Self;
    /// A constant fold in each lane. The extremes are as `Number::least` and `greatest` have them.
    #[inline(always)]
    unsafe fn join(self, other: Self, op: BinaryOp) -> Self {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match op {
                BinaryOp::Add => self.add(other),
                BinaryOp::Mul => self.mul(other),
                BinaryOp::Min => self.pick_less(other).or(other.pick_less(self)),
                _ => {
                    let (one, two) = (self.pick_greater(other), other.pick_greater(self));
                    one.or(two).xor(one.xor(two).and(Self::splat(-Self::Scalar::default())))
                }
            }
        }
    }

    /// Exchanges lanes that are `distance` apart: a constant power of two below `LANES`.
    unsafe fn exchange(self, distance: usize) -> Self;
    #[inline(always)]
    unsafe fn first(self) -> Self::Scalar {
        // SAFETY: a vector starts with its first lane.
        unsafe { std::mem::transmute_copy(&self) }
    }
    /// Exchanges lanes 0 and 1, 2 and 3, and so on: the parts of complex numbers.
    unsafe fn swap_pairs(self) -> Self;
    /// Copies lane 0 to lane 1, 2 to 3, and so on.
    unsafe fn copy_evens(self) -> Self;
    /// This vector's lanes inside `mask`, and `other`'s outside it.
    unsafe fn select(self, mask: Self::Mask, other: Self) -> Self;
    /// Transposes the square in the first `LANES` entries of `rows`.
    unsafe fn transpose(rows: &mut [Self]);
}

/// Asks for the line at `address` in the second-level cache. Any address will do.
#[inline(always)]
pub(crate) fn prefetch_far<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// As [`prefetch_far`], for the first-level cache.
#[inline(always)]
pub(crate) fn prefetch_near<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Orders this thread's streaming stores before its later stores.
#[inline(always)]
pub(crate) fn fence_streams() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Implements methods of [`Vector`] that are each one expression of intrinsics.
macro_rules! intrinsics {
    ($(fn $name:ident($($parameters:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($parameters)*) $(-> $result)? {
            // SAFETY: the caller of a `Vector` method vouches for the processor and the pointers.
            unsafe { $body }
        }
    )*};
}
pub(crate) use intrinsics;

/// Implements [`Vector::accumulate`] as one instruction on registers of this class.
#[cfg(target_arch = "x86_64")]
macro_rules! accumulate {
    ($features:literal, $class:ident, $instruction:literal) => {
        #[inline]
        #[target_feature(enable = $features)]
        unsafe fn accumulate(mut self, left: Self, right: Self) -> Self {
            // SAFETY: the caller vouches for the processor, and only registers are touched.
            unsafe {
                std::arch::asm!(
                    concat!($instruction, " {}, {}, {}"),
                    inout($class) self,
                    in($class) left,
                    in($class) right,
                    options(nostack, readonly, preserves_flags),
                );
            }
            self
        }
    };
}
#[cfg(target_arch = "x86_64")]
use accumulate;

/// Evaluates `$body` with the instructions of `$simd`. It is as unsafe as [`Simd::enter`].
///
/// With `move`, the body works on copies of what it names, which can then stay in registers.
macro_rules! vectorised {
    ($simd:ty, move $body:expr) => {
        <$simd as $crate::simd::Simd>::enter(
            #[inline(always)]
            move || $body,
        )
    };
    ($simd:ty, $body:expr) => {
        <$simd as $crate::simd::Simd>::enter(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorised;

/// A closure that is always inlined, and so has the instructions of the kernel that calls it.
macro_rules! inlined {
    ($closure:expr) => {
        std::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}
pub(crate) use inlined;
