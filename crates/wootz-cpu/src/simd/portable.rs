//! 16-byte vectors as arrays, which the compiler maps to whatever its target has.

use std::array::from_fn;
use std::mem::transmute_copy;

use half::f16;

use super::{Real, Simd, Vector, intrinsics};
use crate::Isa;

pub(crate) struct Portable;

impl Simd for Portable {
    type F32 = Lanes<f32, 4>;
    type F64 = Lanes<f64, 2>;
    const ISA: Isa = Isa::Portable;
    const FUSES: bool = cfg!(target_arch = "aarch64");

    #[inline]
    unsafe fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn load_f16(from: *const f16) -> Self::F32 {
            Lanes(from.cast::<[f16; 4]>().read().map(f16::to_f32))
        }
        fn load_bf16(from: *const u16) -> Self::F32 {
            Lanes(from.cast::<[u16; 4]>().read().map(|bits| f32::from_bits(u32::from(bits) << 16)))
        }
        fn load_bytes(from: *const u8) -> Self::F32 {
            Lanes(from_fn(|lane| f32::from_bits(u32::from(*from.add(lane)))))
        }
        fn store_f16(vector: Self::F32, to: *mut f16) {
            to.cast::<[f16; 4]>().write(vector.0.map(f16::from_f32))
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Lanes<T, const N: usize>([T; N]);

impl<T: Real, const N: usize> Lanes<T, N> {
    #[inline(always)]
    fn choose(self, other: Self, keeps: impl Fn(usize) -> bool) -> Self {
        Self(from_fn(|lane| if keeps(lane) { self.0[lane] } else { other.0[lane] }))
    }

    #[inline(always)]
    fn bitwise(self, other: Self, join: impl Fn(u32, u32) -> u32) -> Self {
        // SAFETY: both types are 16 bytes, of which any pattern is valid.
        unsafe {
            let (a, b): ([u32; 4], [u32; 4]) = (transmute_copy(&self), transmute_copy(&other));
            transmute_copy::<[u32; 4], Self>(&from_fn(|word| join(a[word], b[word])))
        }
    }
}

impl<T: Real, const N: usize> Vector for Lanes<T, N> {
    type Scalar = T;
    type Mask = usize;
    const LANES: usize = N;

    intrinsics! {
        fn splat(value: T) -> Self { Self([value; N]) }
        fn load(from: *const T) -> Self { from.cast::<Self>().read_unaligned() }
        fn store(self, to: *mut T) { to.cast::<Self>().write_unaligned(self) }
        fn stream(self, to: *mut T) { self.store(to) }
        fn mask(count: usize) -> usize { count }
        fn load_masked(from: *const T, count: usize) -> Self {
            let read = |lane| from.add(lane).read_unaligned();
            Self(from_fn(|lane| if lane < count { read(lane) } else { T::default() }))
        }
        fn store_masked(self, to: *mut T, count: usize) {
            for lane in 0..N {
                if lane < count {
                    to.add(lane).write_unaligned(self.0[lane]);
                }
            }
        }
        fn add(self, other: Self) -> Self { Self(from_fn(|lane| self.0[lane] + other.0[lane])) }
        fn mul(self, other: Self) -> Self { Self(from_fn(|lane| self.0[lane] * other.0[lane])) }
        fn mul_add(self, factor: Self, addend: Self) -> Self { self.mul(factor).add(addend) }
        fn pick_less(self, other: Self) -> Self {
            self.choose(other, |lane| self.0[lane] < other.0[lane])
        }
        fn pick_greater(self, other: Self) -> Self {
            self.choose(other, |lane| self.0[lane] > other.0[lane])
        }
        fn exceeds(self, other: Self) -> Self {
            Self::zero().choose(self.bitwise(self, |_, _| !0), |lane| self.0[lane] <= other.0[lane])
        }
        fn and(self, other: Self) -> Self { self.bitwise(other, |a, b| a & b) }
        fn or(self, other: Self) -> Self { self.bitwise(other, |a, b| a | b) }
        fn xor(self, other: Self) -> Self { self.bitwise(other, |a, b| a ^ b) }
        fn shift_to_exponent(self) -> Self {
            match size_of::<T>() {
                4 => self.bitwise(self, |bits, _| bits << 23),
                _ => transmute_copy(&transmute_copy::<Self, [u64; 2]>(&self).map(|bits| bits << 52)),
            }
        }
        fn exchange(self, distance: usize) -> Self { Self(from_fn(|lane| self.0[lane ^ distance])) }
        fn swap_pairs(self) -> Self { Self(from_fn(|lane| self.0[lane ^ 1])) }
        fn copy_evens(self) -> Self { Self(from_fn(|lane| self.0[lane & !1])) }
        fn select(self, count: usize, other: Self) -> Self {
            Self(from_fn(|lane| if lane < count { self.0[lane] } else { other.0[lane] }))
        }
        fn transpose(rows: &mut [Self]) {
            let columns: [Self; N] = from_fn(|lane| Self(from_fn(|row| rows[row].0[lane])));
            rows[..N].copy_from_slice(&columns);
        }
    }
}
