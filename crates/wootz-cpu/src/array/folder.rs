//! An associative operator, with the loops that apply it to one strip.
//!
//! Everything above a strip calls these through a pointer, so it is built once for each size of
//! value, and serves closures too.

use std::marker::PhantomData;
use std::mem::transmute_copy;

use num_complex::Complex;
use wootz_core::array::{Algorithm, ArrayProblem, Fold as StatedFold, Role};
use wootz_core::{DType, ReduceOp, Scalar};

use super::bits::Bits;
use crate::Isa;
use crate::strip::{Fold, Greatest, Least, Product, Sum, converter};

/// What can be folded.
pub(super) trait Value: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Value for T {}

/// A built-in accumulator's bits.
pub(super) type Words<const N: usize> = [u32; N];

/// # Safety
/// Of every method: each strip has the stated values, and the one written overlaps no other.
pub(super) trait Folder<T: Value>: Sync {
    fn join(&self, earlier: T, later: T) -> T;

    /// The fold of at least one value.
    unsafe fn total(&self, from: *const T, count: usize) -> T {
        // SAFETY: the caller vouches for the strip.
        let values = unsafe { std::slice::from_raw_parts(from, count) };
        let quarter = count / 4;
        let (first, rest) = if quarter == 0 {
            (values[0], &values[1..])
        } else {
            // Four chains hide the operator's latency, and keep the values' order.
            let parts = [0, 1, 2, 3].map(|part| &values[part * quarter..][..quarter]);
            let mut folds = parts.map(|part| part[0]);
            for at in 1..quarter {
                for (fold, part) in folds.iter_mut().zip(parts) {
                    *fold = self.join(*fold, part[at]);
                }
            }
            let [a, b, c, d] = folds;
            (self.join(self.join(a, b), self.join(c, d)), &values[4 * quarter..])
        };
        rest.iter().fold(first, |fold, &value| self.join(fold, value))
    }

    /// The inclusive scan of at least one value, which starts afresh at each of the `heads`.
    unsafe fn scan(&self, from: *const T, to: *mut T, count: usize, heads: Option<&Bits>) {
        // SAFETY: the caller vouches for the strips.
        unsafe {
            let mut fold = *from;
            to.write(fold);
            let mut step = |at: usize, is_head: bool| {
                fold = if is_head { *from.add(at) } else { self.join(fold, *from.add(at)) };
                to.add(at).write(fold);
            };
            match heads {
                None => (1..count).for_each(|at| step(at, false)),
                Some(heads) => (1..count).for_each(|at| step(at, heads.get(at))),
            }
        }
    }

    /// Joins `first` to the front of each value.
    unsafe fn prepend(&self, first: T, from: *const T, to: *mut T, count: usize) {
        // SAFETY: the caller vouches for the strips.
        (0..count).for_each(|at| unsafe { to.add(at).write(self.join(first, *from.add(at))) });
    }

    /// Joins the row `top` to the front of each of `steps` rows of `width` values. If it
    /// `accumulates`, each row of results takes its place for the next.
    unsafe fn down(
        &self,
        mut top: *const T,
        from: *const T,
        to: *mut T,
        [steps, width]: [usize; 2],
        accumulates: bool,
    ) {
        for start in (0..steps).map(|step| step * width) {
            // SAFETY: the caller vouches for the strips.
            unsafe {
                for at in 0..width {
                    to.add(start + at).write(self.join(*top.add(at), *from.add(start + at)));
                }
                top = if accumulates { to.add(start) } else { top };
            }
        }
    }
}

impl<T: Value> dyn Folder<T> + '_ {
    /// Joins folds that may have no terms.
    #[inline]
    pub fn join_some(&self, earlier: Option<T>, later: Option<T>) -> Option<T> {
        match (earlier, later) {
            (Some(earlier), Some(later)) => Some(self.join(earlier, later)),
            _ => earlier.or(later),
        }
    }

    /// As `prepend`, if there is a `first`, and else a copy. Safety is as for that.
    #[inline]
    pub unsafe fn prepend_some(&self, first: Option<T>, from: *const T, to: *mut T, count: usize) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match first {
                _ if count == 0 => {}
                Some(first) => self.prepend(first, from, to, count),
                None => to.copy_from_nonoverlapping(from, count),
            }
        }
    }
}

/// The fold so far of a piece that goes on into the next chunk. Joining recent chunks among
/// themselves first keeps a floating-point sum of very many accurate.
#[derive(Clone, Copy)]
pub(super) struct Carry<T> {
    far: Option<T>,
    near: Option<T>,
}

/// How many chunks are joined before they are joined to the rest.
pub(super) const NEAR_CHUNKS: usize = 64;

impl<T: Copy> Carry<T> {
    pub const NONE: Self = Self { far: None, near: None };

    pub fn fold(&self, join: impl Fn(Option<T>, Option<T>) -> Option<T>) -> Option<T> {
        join(self.far, self.near)
    }

    /// Returns the fold before this chunk, and takes in the fold of its `tail`: the part after
    /// its last head if it `has_head`, and else all of it.
    pub fn pass(
        &mut self,
        chunk: usize,
        has_head: bool,
        tail: Option<T>,
        join: impl Fn(Option<T>, Option<T>) -> Option<T>,
    ) -> Option<T> {
        let before = self.fold(&join);
        *self = match has_head {
            true => Self { far: None, near: tail },
            false if chunk.is_multiple_of(NEAR_CHUNKS) => Self { far: before, near: tail },
            false => Self { far: self.far, near: join(self.near, tail) },
        };
        before
    }
}

#[inline(always)]
pub(super) fn join_words<F: Fold, const N: usize>(earlier: Words<N>, later: Words<N>) -> Words<N> {
    assert_eq!(size_of::<F::Value>(), size_of::<Words<N>>());
    // SAFETY: the types have one size, and every pattern is a number.
    unsafe { transmute_copy(&F::join(transmute_copy(&earlier), transmute_copy(&later))) }
}

/// A built-in fold, one value at a time.
struct Narrow<F>(PhantomData<fn(F)>);

impl<F: Fold, const N: usize> Folder<Words<N>> for Narrow<F> {
    #[inline(always)]
    fn join(&self, earlier: Words<N>, later: Words<N>) -> Words<N> {
        join_words::<F, N>(earlier, later)
    }
}

/// A built-in fold's loops, by the size of its values.
#[derive(Clone, Copy)]
pub(super) enum Loops {
    Four(&'static dyn Folder<Words<1>>),
    Eight(&'static dyn Folder<Words<2>>),
    Sixteen(&'static dyn Folder<Words<4>>),
}

/// Evaluates `$body` with `$folder` bound to the `&dyn Folder` in `$loops`.
macro_rules! with_folder {
    ($loops:expr, $folder:ident => $body:expr) => {
        match $loops {
            super::folder::Loops::Four($folder) => $body,
            super::folder::Loops::Eight($folder) => $body,
            super::folder::Loops::Sixteen($folder) => $body,
        }
    };
}
pub(super) use with_folder;

/// A built-in fold, from one element type to another.
#[derive(Clone, Copy)]
pub(super) struct Builtin {
    pub op: ReduceOp,
    /// What it computes in. Integers that wrap give the same low bits in a wider type.
    pub dtype: DType,
    pub loops: Loops,
    isa: Isa,
    output: DType,
}

impl Builtin {
    /// The fold of a problem that has a built-in one.
    pub fn of(isa: Isa, problem: &ArrayProblem) -> Self {
        let Some(&StatedFold::Builtin(op)) = Algorithm::fold(problem.algorithm()) else {
            unreachable!("C++ was refused");
        };
        Self::new(isa, op, problem.input(Role::Values).dtype, problem.output(Role::Values).dtype)
    }

    /// `isa` is one that the processor has.
    pub fn new(isa: Isa, op: ReduceOp, input: DType, output: DType) -> Self {
        use DType::*;
        use Loops::*;
        use ReduceOp::{Max, Mean, Min, Prod};

        macro_rules! narrow {
            ($fold:ty) => {
                &Narrow::<$fold>(PhantomData)
            };
        }
        macro_rules! wide {
            ($register:ident, $fold:ty) => {
                match isa {
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx512 => wide!(crate::simd::Avx512, $register, $fold),
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx2 => wide!(crate::simd::Avx2, $register, $fold),
                    #[cfg(target_arch = "aarch64")]
                    Isa::Neon => wide!(crate::simd::Neon, $register, $fold),
                    _ => narrow!($fold),
                }
            };
            ($simd:ty, $register:ident, $fold:ty) => {
                // SAFETY: the processor has this instruction set.
                &const { unsafe { super::lanes::Wide::<$simd, <$simd as crate::simd::Simd>::$register, $fold>::new() } }
            };
        }
        let dtype = match (output, op) {
            (F16 | Bf16, _) => F32,
            (I32, ReduceOp::Sum | Min | Max) | (U32, ReduceOp::Sum) if input == output => output,
            _ if output.is_signed_integer() => I64,
            _ if output.is_integral() => U64,
            _ => output,
        };
        let loops = match (dtype, op) {
            (F32, ReduceOp::Sum | Mean) => Four(wide!(F32, Sum<f32>)),
            (F32, Prod) => Four(wide!(F32, Product<f32>)),
            (F32, Min) => Four(wide!(F32, Least<f32>)),
            (F32, _) => Four(wide!(F32, Greatest<f32>)),
            (I32, Min) => Four(wide!(F32, Least<i32>)),
            (I32, Max) => Four(wide!(F32, Greatest<i32>)),
            (I32 | U32, _) => Four(wide!(F32, Sum<i32>)),
            (F64, ReduceOp::Sum | Mean) => Eight(wide!(F64, Sum<f64>)),
            (F64, Prod) => Eight(wide!(F64, Product<f64>)),
            (F64, Min) => Eight(wide!(F64, Least<f64>)),
            (F64, _) => Eight(wide!(F64, Greatest<f64>)),
            (C64, Prod) => Eight(narrow!(Product<Complex<f32>>)),
            (C64, _) => Eight(narrow!(Sum<Complex<f32>>)),
            (C128, Prod) => Sixteen(narrow!(Product<Complex<f64>>)),
            (C128, _) => Sixteen(narrow!(Sum<Complex<f64>>)),
            // One multiplication a value beats the several slow ones of a register's scan.
            (_, Prod) => Eight(narrow!(Product<u64>)),
            (I64, Min) => Eight(wide!(F64, Least<i64>)),
            (I64, Max) => Eight(wide!(F64, Greatest<i64>)),
            (_, Min) => Eight(wide!(F64, Least<u64>)),
            (_, Max) => Eight(wide!(F64, Greatest<u64>)),
            _ => Eight(wide!(F64, Sum<u64>)),
        };
        Self { op, dtype, loops, isa, output }
    }

    /// The initial value among a run's scalars, if it has one.
    pub fn initial<const N: usize>(&self, is_given: bool, scalars: &[Scalar]) -> Option<Words<N>> {
        is_given.then(|| self.words(scalars[0]))
    }

    /// The fold of no terms.
    pub fn empty<const N: usize>(&self) -> Words<N> {
        self.words(empty_fold(self.op, self.output))
    }

    fn words<const N: usize>(&self, scalar: Scalar) -> Words<N> {
        let (item, mut value) = (item_bits(scalar, self.output), 0_u128);
        // SAFETY: each side has room for one element of any type, and the words are no larger.
        unsafe {
            converter(self.isa, self.output, self.dtype)(
                (&raw const item).cast(),
                (&raw mut value).cast(),
                1,
            );
            transmute_copy(&value)
        }
    }
}

/// A scalar as an element of `dtype`, at the start of the result's memory.
pub(super) fn item_bits(scalar: Scalar, dtype: DType) -> u128 {
    let mut bytes = scalar.to_bits(dtype).to_le_bytes();
    if cfg!(target_endian = "big") {
        bytes.chunks_mut(dtype.size() >> u8::from(dtype.is_complex())).for_each(<[u8]>::reverse);
    }
    u128::from_ne_bytes(bytes)
}

/// The fold of no terms, into `dtype`.
pub(super) fn empty_fold(op: ReduceOp, dtype: DType) -> Scalar {
    let unused = 64 - 8 * dtype.size().min(8);
    match op {
        ReduceOp::Prod => Scalar::ONE,
        ReduceOp::Mean if dtype.is_complex() => Complex::new(f64::NAN, f64::NAN).into(),
        ReduceOp::Mean => f64::NAN.into(),
        ReduceOp::Min if dtype.is_float() => f64::INFINITY.into(),
        ReduceOp::Max if dtype.is_float() => f64::NEG_INFINITY.into(),
        ReduceOp::Min if dtype.is_signed_integer() => (i64::MAX >> unused).into(),
        ReduceOp::Max if dtype.is_signed_integer() => (i64::MIN >> unused).into(),
        ReduceOp::Min if dtype == DType::Bool => Scalar::ONE,
        ReduceOp::Min => (u64::MAX >> unused).into(),
        _ => Scalar::ZERO,
    }
}
