//! The built-in folds in vector registers, with the shuffles that a scan needs.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::marker::PhantomData;
use std::mem::transmute_copy;

use wootz_core::{BinaryOp, Element};

use super::bits::Bits;
use super::folder::{Folder, Words, join_words};
use super::line::prefetch_ahead;
use crate::simd::{MAX_LANES, Simd, Vector, inlined, intrinsics, vectorised};
use crate::strip::{Fold, keep_rolled};

/// A register whose lanes may also be integers. Safety is as for [`Vector`].
pub(super) trait Shuffle: Vector {
    /// Moves each lane up by a constant power of two. What comes in is unspecified.
    unsafe fn up(self, distance: usize) -> Self;
    unsafe fn spread_last(self) -> Self;
    /// This vector's lanes where a bit is set, and `other`'s elsewhere. Higher bits are ignored.
    unsafe fn blend(self, bits: u64, other: Self) -> Self;
    unsafe fn add_integers(self, other: Self) -> Self;
}

/// The same bits as another register type.
#[inline(always)]
unsafe fn cast<A, B>(from: A) -> B {
    // SAFETY: the caller vouches that `B` is no larger, and that its every pattern is valid.
    unsafe { transmute_copy(&from) }
}

/// The fold `F` in registers `V` of the instruction set `S`, whose lanes are as wide as its values.
pub(super) struct Wide<S, V, F>(PhantomData<fn(S, V, F)>);

impl<S: Simd, V: Shuffle, F: Fold> Wide<S, V, F> {
    /// # Safety
    /// The processor has the instruction set.
    pub const unsafe fn new() -> Self {
        Self(PhantomData)
    }

    intrinsics! {
        fn identity() -> V { V::splat(cast(F::IDENTITY)) }

        fn join(left: V, right: V) -> V {
            if const { F::Value::DTYPE.is_float() } {
                left.join(right, F::OP)
            } else if const { matches!(F::OP, BinaryOp::Add) } {
                left.add_integers(right)
            } else {
                let mut joined = left;
                let (to, from) = ((&raw mut joined).cast::<F::Value>(), (&raw const right).cast::<F::Value>());
                for lane in 0..V::LANES {
                    *to.add(lane) = F::join(*to.add(lane), *from.add(lane));
                }
                joined
            }
        }

        fn scan_register(values: V, heads: u64) -> V {
            // A set bit marks a lane with no head in the `distance` lanes up to it.
            let (mut folds, mut open) = (values, !heads & !1);
            for step in 0..MAX_LANES.ilog2() {
                if 1 << step < V::LANES {
                    folds = Self::join(folds.up(1 << step), folds).blend(open, folds);
                    open &= open << (1 << step);
                }
            }
            folds
        }
    }

    /// Stores `step(index, values)` for each register of a strip.
    ///
    /// # Safety
    /// Both strips have `count` values, and the processor has the instructions.
    #[inline(always)]
    unsafe fn map<T>(
        from: *const T,
        to: *mut T,
        count: usize,
        mut step: impl FnMut(usize, V) -> V,
    ) {
        let (from, to, mut at) = (from.cast::<V::Scalar>(), to.cast::<V::Scalar>(), 0);
        // SAFETY: only lanes below `count` are touched.
        unsafe {
            while at + V::LANES <= count {
                step(at, V::load(from.add(at))).store(to.add(at));
                at = keep_rolled(at + V::LANES);
            }
            if at < count {
                let mask = V::mask(count - at);
                step(at, V::load_masked(from.add(at), mask)).store_masked(to.add(at), mask);
            }
        }
    }
}

impl<S: Simd, V: Shuffle, F: Fold, const N: usize> Folder<Words<N>> for Wide<S, V, F> {
    fn join(&self, earlier: Words<N>, later: Words<N>) -> Words<N> {
        join_words::<F, N>(earlier, later)
    }

    unsafe fn total(&self, from: *const Words<N>, count: usize) -> Words<N> {
        let from = from.cast::<V::Scalar>();
        // SAFETY: only lanes below `count` are read, and `new` vouched for the processor.
        unsafe {
            vectorised!(S, move {
                let (mut folds, mut at) = ([Self::identity(); 4], 0);
                while at + 4 * V::LANES <= count {
                    for (index, fold) in folds.iter_mut().enumerate() {
                        prefetch_ahead(from.add(at + index * V::LANES));
                        *fold = Self::join(*fold, V::load(from.add(at + index * V::LANES)));
                    }
                    at = keep_rolled(at + 4 * V::LANES);
                }
                let mut fold = Self::join(Self::join(folds[0], folds[1]), Self::join(folds[2], folds[3]));
                while at < count {
                    let mask = V::mask(V::LANES.min(count - at));
                    fold = Self::join(fold, V::load_masked(from.add(at), mask)).select(mask, fold);
                    at = keep_rolled(at + V::LANES);
                }
                for step in 0..MAX_LANES.ilog2() {
                    if 1 << step < V::LANES {
                        fold = Self::join(fold, fold.exchange(1 << step));
                    }
                }
                cast(fold)
            })
        }
    }

    unsafe fn scan(
        &self,
        from: *const Words<N>,
        to: *mut Words<N>,
        count: usize,
        heads: Option<&Bits>,
    ) {
        // SAFETY: the caller vouches for the strips, and `new` for the processor.
        unsafe {
            vectorised!(S, move {
                let mut carry = Self::identity();
                match heads {
                    None => Self::map(from, to, count, inlined!(|at: usize, values| {
                        prefetch_ahead(from.add(at));
                        let (folds, before) = (Self::scan_register(values, 0), carry);
                        // The next register waits only for this one join.
                        carry = Self::join(before, folds.spread_last());
                        Self::join(before, folds)
                    })),
                    Some(Bits(words)) => Self::map(from, to, count, inlined!(|at: usize, values| {
                        prefetch_ahead(from.add(at));
                        let heads = words[at / 64 % words.len()] >> (at % 64);
                        let folds = Self::scan_register(values, heads);
                        let folds = Self::join(carry, folds).blend(heads.wrapping_sub(1) & !heads, folds);
                        carry = folds.spread_last();
                        folds
                    })),
                }
            })
        }
    }

    unsafe fn prepend(
        &self,
        first: Words<N>,
        from: *const Words<N>,
        to: *mut Words<N>,
        count: usize,
    ) {
        // SAFETY: the caller vouches for the strips, and `new` for the processor.
        unsafe {
            vectorised!(S, move {
                let first = V::splat(cast(first));
                Self::map(from, to, count, inlined!(|_, values| Self::join(first, values)));
            })
        }
    }

    unsafe fn down(
        &self,
        top: *const Words<N>,
        from: *const Words<N>,
        to: *mut Words<N>,
        [steps, width]: [usize; 2],
        accumulates: bool,
    ) {
        // SAFETY: only columns below `width` are touched, and `new` vouched for the processor.
        unsafe {
            vectorised!(S, move for column in (0..width).step_by(V::LANES) {
                let mask = V::mask(V::LANES.min(width - column));
                let (mut above, mut at) = (V::load_masked(top.add(column).cast(), mask), column);
                while at < steps * width {
                    let fold = Self::join(above, V::load_masked(from.add(at).cast(), mask));
                    if column + V::LANES <= width {
                        fold.store(to.add(at).cast());
                    } else {
                        fold.store_masked(to.add(at).cast(), mask);
                    }
                    above = if accumulates { fold } else { above };
                    at = keep_rolled(at + width);
                }
            })
        }
    }
}
