//! Registers with operators, and loops over runs of any length, for the layers' kernels.

use std::ops::{Add, Div, Mul, Sub};

use crate::hardware::LINE;
use crate::simd::{Real, Simd, Vector, inlined};
use crate::strip::Number;

/// Calls the `#[inline(always)]` function `$kernel::<S, $t>` with the instructions of `$isa`.
macro_rules! dispatch {
    ($isa:expr, $kernel:ident::<$t:ty>($($argument:expr),* $(,)?)) => {
        $crate::simd::with_simd!($isa, S => {
            $crate::simd::vectorised!(S, $kernel::<S, $t>($($argument),*))
        })
    };
}
pub(super) use dispatch;

/// The type of a layer's arithmetic.
pub(super) trait Float: Real + Number + Div<Output = Self> + Into<f64> {
    /// The least finite number.
    const FLOOR: Self;
    /// Adding this leaves a whole number, plus the exponent's bias, in the lowest bits.
    const ROUNDER: Self;
    /// A little beyond the logarithms of the least normal number and of the greatest.
    const LOGARITHMS: [Self; 2];
    /// -ln 2 in two parts. The first one's product with any exponent is exact.
    const MINUS_LN_2: [Self; 2];
    /// e^x up to half of ln 2, highest power first.
    const SERIES: &[Self];

    /// ln(1 + x), for a finite `x`.
    fn log_1p<S: Simd>(self) -> Self;
}

impl Float for f32 {
    const FLOOR: Self = Self::MIN;
    const ROUNDER: Self = ((3 << 22) + 127) as Self;
    const LOGARITHMS: [Self; 2] = [-88.0, 89.0];
    const MINUS_LN_2: [Self; 2] = [-355.0 / 512.0, 2.121_944_4e-4];
    // Taylor's, with the seventh power economised into the fifth and the third.
    const SERIES: &[Self] = &[1.0 / 720.0, 0.008_375_04, 1.0 / 24.0, 0.166_664_16, 0.5, 1.0, 1.0];

    #[inline(always)]
    fn log_1p<S: Simd>(self) -> Self {
        crate::strip::elementary::ln_1p::<S>(self)
    }
}

impl Float for f64 {
    const FLOOR: Self = Self::MIN;
    const ROUNDER: Self = ((3_u64 << 51) + 1023) as Self;
    const LOGARITHMS: [Self; 2] = [-709.0, 710.0];
    const MINUS_LN_2: [Self; 2] = [-0.693_147_180_369_123_8, -1.908_214_929_270_587_7e-10];
    const SERIES: &[Self] = &{
        let (mut series, mut power) = ([1.0; 14], 1);
        while power < 14 {
            series[13 - power] = series[14 - power] / power as f64;
            power += 1;
        }
        series
    };

    #[inline(always)]
    fn log_1p<S: Simd>(self) -> Self {
        self.ln_1p()
    }
}

/// A register. Having one proves that the processor has its instructions.
pub(super) struct Wide<S: Simd, T: Float>(pub T::Vector<S>);

impl<S: Simd, T: Float> Clone for Wide<S, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Simd, T: Float> Copy for Wide<S, T> {}

/// Defines methods that are safe because they are given a register.
macro_rules! proven {
    ($($(#[$doc:meta])* $vis:vis fn $name:ident($($parameters:tt)*) -> $result:ty $body:block)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[allow(unused_unsafe)]
        $vis fn $name($($parameters)*) -> $result {
            // SAFETY: `self` proves the instructions, and no memory is touched.
            unsafe { $body }
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $name:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl<S: Simd, T: Float> $operator for Wide<S, T> {
            type Output = Self;
            proven! {
                fn $name(self, other: Self) -> Self {
                    let ($a, $b) = (self.0, other.0);
                    Self($result)
                }
            }
        }

        impl<S: Simd, T: Float> $operator<T> for Wide<S, T> {
            type Output = Self;
            proven! {
                fn $name(self, other: T) -> Self { self.$name(Self::splat(other)) }
            }
        }
    )*};
}
operators! {
    Add add |a, b| a.add(b);
    Sub sub |a, b| b.mul_add(Vector::splat(-T::ONE), a);
    Mul mul |a, b| a.mul(b);
}

impl<S: Simd, T: Float> Wide<S, T> {
    pub const LANES: usize = <T::Vector<S>>::LANES;

    /// # Safety
    /// The processor has the instruction set.
    #[inline(always)]
    pub unsafe fn splat(value: T) -> Self {
        // SAFETY: the caller's promise is passed on.
        Self(unsafe { Vector::splat(value) })
    }

    proven! {
        pub fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(self.0.mul_add(factor.0, addend.0))
        }
        /// The greater, or `other` if either is NaN.
        pub fn max(self, other: Self) -> Self { Self(self.0.pick_greater(other.0)) }
        pub fn min(self, other: Self) -> Self { Self(self.0.pick_less(other.0)) }
        pub fn and(self, other: Self) -> Self { Self(self.0.and(other.0)) }
        /// A mask of the lanes that are greater, or where either is NaN.
        pub fn exceeds(self, other: Self) -> Self { Self(self.0.exceeds(other.0)) }
        /// Zero inside the mask.
        pub fn unless(self, mask: Self) -> Self { Self(self.0.xor(self.0.and(mask.0))) }
        /// These lanes inside the mask, and `other`'s outside it.
        pub fn choose(self, mask: Self, other: Self) -> Self {
            Self(other.0.xor(self.0.xor(other.0).and(mask.0)))
        }

        /// The sum of the lanes.
        pub fn total(self) -> T { self.join(inlined!(|a, b| a + b)) }
        pub fn greatest(self) -> T { self.join(inlined!(|a: Self, b| a.max(b))) }
        fn join(self, join: impl Fn(Self, Self) -> Self) -> T {
            let halve = inlined!(|all: Self, distance: usize| {
                if distance < Self::LANES { join(all, Self(all.0.exchange(distance))) } else { all }
            });
            halve(halve(halve(halve(self, 8), 4), 2), 1).0.first()
        }

        /// e^x where that cannot overflow. What would be subnormal is mostly 0, because masked
        /// scores would otherwise take the processor's slow path.
        pub fn decay(self) -> Self {
            let x = Self::splat(T::LOGARITHMS[0]).max(self);
            let log2_e = Self::splat(T::from_constant(std::f64::consts::LOG2_E));
            let shifted = x.mul_add(log2_e, Self::splat(T::ROUNDER));
            let whole = shifted - T::ROUNDER;
            let rest = whole.mul_add(Self::splat(T::MINUS_LN_2[0]), x);
            let rest = whole.mul_add(Self::splat(T::MINUS_LN_2[1]), rest);
            let mut series = Self::splat(T::SERIES[0]);
            for &coefficient in &T::SERIES[1..] {
                series = series.mul_add(rest, Self::splat(coefficient));
            }
            series * Self(shifted.0.shift_to_exponent())
        }
        pub fn exp(self) -> Self { Self::splat(T::LOGARITHMS[1]).min(self).decay() }
    }
}

/// One register's place in a run.
pub(super) struct At<S: Simd, T: Float> {
    pub index: usize,
    /// The lanes that lie inside the run, unless all do.
    mask: Option<<T::Vector<S> as Vector>::Mask>,
}

impl<S: Simd, T: Float> At<S, T> {
    /// # Safety
    /// The run that starts at `run` is readable.
    #[inline(always)]
    pub unsafe fn load(&self, run: *const T) -> Wide<S, T> {
        // SAFETY: the caller's promise, and that of whoever began the loop.
        Wide(unsafe {
            match self.mask {
                None => Vector::load(run.add(self.index)),
                Some(mask) => Vector::load_masked(run.add(self.index), mask),
            }
        })
    }

    /// # Safety
    /// The run that starts at `run` is writable.
    #[inline(always)]
    pub unsafe fn store(&self, run: *mut T, value: Wide<S, T>) {
        // SAFETY: the caller's promise, and that of whoever began the loop.
        unsafe {
            match self.mask {
                None => value.0.store(run.add(self.index)),
                Some(mask) => value.0.store_masked(run.add(self.index), mask),
            }
        }
    }

    /// Asks for this place in a run that is needed soon, if ever.
    #[inline(always)]
    pub fn prefetch(&self, run: *const T) {
        crate::simd::prefetch_far(run.wrapping_add(self.index));
    }
}

/// Visits each register of a run. As unsafe as [`Wide::splat`], like the loops below.
#[inline(always)]
pub(super) unsafe fn each<S: Simd, T: Float>(count: usize, body: impl FnMut(At<S, T>)) {
    // SAFETY: the caller's promise is passed on.
    unsafe { each_from(0, count, body) }
}

#[inline(always)]
unsafe fn each_from<S: Simd, T: Float>(
    mut index: usize,
    count: usize,
    mut body: impl FnMut(At<S, T>),
) {
    while index + Wide::<S, T>::LANES <= count {
        body(At { index, mask: None });
        index += Wide::<S, T>::LANES;
    }
    if index < count {
        // SAFETY: the caller vouches for the processor.
        body(At { index, mask: Some(unsafe { <T::Vector<S>>::mask(count - index) }) });
    }
}

/// Writes a run. If it `streams`, its whole cache lines go past the caches.
#[inline(always)]
pub(super) unsafe fn fill<S: Simd, T: Float>(
    run: *mut T,
    count: usize,
    streams: bool,
    mut value: impl FnMut(&At<S, T>) -> Wide<S, T>,
) {
    let (mut done, line) = (0, LINE / size_of::<T>());
    // SAFETY: the caller vouches for the processor and the run. The team fences each thread's
    // streaming stores at the end of a job.
    unsafe {
        if streams {
            done = (run.addr().wrapping_neg() % LINE / size_of::<T>()).min(count);
            each(done, inlined!(|at: At<S, T>| at.store(run, value(&at))));
            let end = done + (count - done) / line * line;
            while done < end {
                value(&At { index: done, mask: None }).0.stream(run.add(done));
                done += Wide::<S, T>::LANES;
            }
        }
        each_from(done, count, inlined!(|at: At<S, T>| at.store(run, value(&at))));
    }
}

/// Joins `N` kinds of terms over a run, lane by lane.
#[inline(always)]
pub(super) unsafe fn fold<S: Simd, T: Float, const N: usize>(
    count: usize,
    neutral: T,
    join: impl Fn(Wide<S, T>, Wide<S, T>) -> Wide<S, T>,
    mut terms: impl FnMut(At<S, T>) -> [Wide<S, T>; N],
) -> [Wide<S, T>; N] {
    /// Registers are joined in blocks of so many, which keeps long sums accurate.
    const BLOCK: usize = 128;
    let lanes = Wide::<S, T>::LANES;
    let join = inlined!(|mut into: [Wide<S, T>; N], other: [Wide<S, T>; N]| {
        for kind in 0..N {
            into[kind] = join(into[kind], other[kind]);
        }
        into
    });
    // SAFETY: the caller vouches for the processor.
    unsafe {
        let neutral = Wide::splat(neutral);
        let (mut all, mut index) = ([neutral; N], 0);
        while index + 2 * lanes <= count {
            let (mut block, end) = ([neutral; N], count.min(index + BLOCK * lanes));
            while index + 2 * lanes <= end {
                let first = terms(At { index, mask: None });
                block = join(block, join(first, terms(At { index: index + lanes, mask: None })));
                index += 2 * lanes;
            }
            all = join(all, block);
        }
        while index < count {
            let mask = <T::Vector<S>>::mask(lanes.min(count - index));
            let mut last = terms(At { index, mask: Some(mask) });
            for term in &mut last {
                term.0 = term.0.select(mask, neutral.0);
            }
            (all, index) = (join(all, last), index + lanes);
        }
        all
    }
}

/// Adds `N` kinds of terms over a run, lane by lane.
#[inline(always)]
pub(super) unsafe fn sum<S: Simd, T: Float, const N: usize>(
    count: usize,
    terms: impl FnMut(At<S, T>) -> [Wide<S, T>; N],
) -> [Wide<S, T>; N] {
    // SAFETY: the caller's promise is passed on.
    unsafe { fold(count, T::ZERO, inlined!(|a, b| a + b), terms) }
}

/// The greatest element of a readable run. It may or may not notice a NaN.
#[inline(always)]
pub(super) unsafe fn greatest<S: Simd, T: Float>(run: *const T, count: usize) -> T {
    let max = inlined!(|a: Wide<S, T>, b| a.max(b));
    // SAFETY: the caller's promise is passed on.
    unsafe { fold(count, T::LOWEST, max, inlined!(|at: At<S, T>| [at.load(run)]))[0].greatest() }
}
