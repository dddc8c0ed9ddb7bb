//! The bins of many samples at once, exactly as their edges have them.
//!
//! A sample's *slot* is the number of edges that it has reached, so bin `b` is slot `b + 1`.
//! Where the edges are even or nearly so, a linear function finds the nearest one, and tells on
//! which side of it nearly every sample lies. That function never descends, so trying it at the
//! edges proves it for all samples. The doubtful few are compared with the edge itself.
//!
//! Other edges are sorted into even cells, by value or by logarithm, and a sample bisects only as
//! many as the fullest cell has.

use std::hint::select_unpredictable;

use super::edges::Edges;
use crate::Isa;
use crate::simd::{Real, vectorised, with_simd};

/// The most bins that a ruler has, whose slots then fit 32 bits.
pub(super) const MAX_BINS: usize = 1 << 30;
/// The bit above any slot, which marks one that is still in doubt.
const DOUBT: u32 = 31;

/// What samples are compared as.
pub(super) trait Sample: Real {
    /// Adding this rounds to a whole number, which is then in the low bits.
    const ROUNDER: Self;

    fn nearest(value: f64) -> Self;
    fn wide(self) -> f64;
    fn low_bits(self) -> u32;
    fn after(self) -> Self;
    fn before(self) -> Self;
    /// An integer that rises with the value.
    fn order(self) -> i64;
    fn from_order(order: i64) -> Self;
    /// Of a number that is not negative, on some scale.
    fn rough_logarithm(self) -> Self;
}

macro_rules! samples {
    ($($float:ty: $signed:ty),*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Sample for $float {
            const ROUNDER: Self = 1.5 / Self::EPSILON;

            #[inline(always)]
            fn nearest(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn wide(self) -> f64 { self.into() }
            #[inline(always)]
            fn low_bits(self) -> u32 { self.to_bits().wrapping_sub(Self::ROUNDER.to_bits()) as u32 }
            #[inline(always)]
            fn after(self) -> Self { self.next_up() }
            #[inline(always)]
            fn before(self) -> Self { self.next_down() }
            #[inline(always)]
            fn order(self) -> i64 {
                let magnitude = self.abs().to_bits() as i64;
                if self < 0.0 { -magnitude } else { magnitude }
            }
            fn from_order(order: i64) -> Self { Self::from_bits(order.unsigned_abs() as _).copysign(order as Self) }
            #[inline(always)]
            fn rough_logarithm(self) -> Self { (self.to_bits() >> (<$signed>::BITS - 32)) as i32 as Self }
        }
    )*};
}
samples!(f32: i32, f64: i64);

/// How far below its place on an even scale an edge may be, in bins.
const REACH: f64 = 0.4375;

#[derive(Clone, Copy)]
struct Scale<T> {
    low: T,
    factor: T,
    most: T,
}

impl<T: Sample> Scale<T> {
    /// From 0 at `low` to `most` at `high`. If those are no range, everything is at 0.
    fn new(low: T, high: T, most: usize) -> Self {
        let factor = T::nearest(most as f64 / (high.wide() - low.wide()));
        let rises = factor > T::default() && factor.wide().is_finite();
        Self {
            low,
            factor: if rises { factor } else { T::default() },
            most: T::nearest(most as f64),
        }
    }

    /// The whole number that is nearest, and how far past it the sample is. NaN is far below the first.
    #[inline(always)]
    fn place(self, sample: T) -> (u32, T) {
        let (place, least) = ((sample - self.low) * self.factor, T::nearest(-REACH));
        let place = if place > least { place } else { least };
        let place = if place < self.most { place } else { self.most };
        let rounded = place + T::ROUNDER;
        (rounded.low_bits(), place - (rounded - T::ROUNDER))
    }
}

#[derive(Clone, Copy)]
enum Guess<T> {
    /// How far past its edge a sample is at least if it has reached it, and at most if not.
    Even { reached: T, unreached: T },
    Cells {
        is_logarithmic: bool,
        /// For each cell, the first of the `window` edges that a sample in it may not have reached.
        starts: *const u32,
        window: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Ruler<T> {
    /// For each edge, the least sample that has reached it.
    thresholds: *const T,
    bins: u32,
    scale: Scale<T>,
    guess: Guess<T>,
}

/// The cells for so many bins, when these samples share the cost of making them.
pub(super) fn cells_for(bins: usize, samples: usize) -> usize {
    (4 * bins).min(bins.max(4096)).min(samples / 16).max(1)
}

impl<T: Sample> Ruler<T> {
    /// `f32` serves for at most 2^21 bins and cells.
    ///
    /// # Safety
    /// The edges are readable, and the processor has the instructions. While the ruler is used,
    /// `room` holds a `T` for each edge, and then a `u32` for each cell.
    pub unsafe fn new(
        isa: Isa,
        edges: &Edges,
        are_samples_whole: bool,
        cells: usize,
        room: *mut T,
    ) -> Self {
        let bins = edges.bins;
        // SAFETY: the caller's promise is passed on, and each slice is made once it is written.
        unsafe {
            for index in 0..=bins {
                let edge = edges.get(index);
                let near = T::nearest(edge);
                room.add(index).write(select_unpredictable(near.wide() < edge, near.after(), near));
            }
            let thresholds = std::slice::from_raw_parts_mut(room, bins + 1);
            let (scale, last) =
                (Scale::new(thresholds[0], thresholds[bins], bins), thresholds[bins]);
            if edges.closed && last.wide() == edges.get(bins) {
                // Nothing reaches NaN.
                thresholds[bins] =
                    if last.wide() == f64::INFINITY { T::nearest(f64::NAN) } else { last.after() };
            }
            let thresholds = &*thresholds;
            let even = with_simd!(isa, S => vectorised!(S, move prove_even(scale, thresholds, are_samples_whole)));
            let (scale, guess) = even.map(|guess| (scale, guess)).unwrap_or_else(|| {
                let starts = room.add(bins + 1).cast::<u32>();
                starts.write_bytes(0, cells);
                sort_into_cells(thresholds, std::slice::from_raw_parts_mut(starts, cells))
            });
            Self { thresholds: room, bins: bins as u32, scale, guess }
        }
    }

    /// Writes a slot for each sample. None is above `bins + 1`.
    ///
    /// # Safety
    /// The thresholds are still there, and the processor has the instructions.
    pub unsafe fn slots(self, isa: Isa, samples: &[T], slots: &mut [u32]) {
        // SAFETY: the caller's promise is passed on.
        with_simd!(isa, S => unsafe { vectorised!(S, move self.find(samples, slots)) });
    }

    #[inline(always)]
    unsafe fn find(self, samples: &[T], slots: &mut [u32]) {
        // SAFETY: no index is above the number of bins.
        let threshold = |index: u32| unsafe { *self.thresholds.add(index as usize) };
        let Self { bins, scale, .. } = self;
        match self.guess {
            Guess::Even { reached, unreached } => {
                let (top, mut any) = (threshold(bins), 0);
                for (slot, &sample) in slots.iter_mut().zip(samples) {
                    let (edge, past) = scale.place(sample);
                    let is_doubtful = (past >= reached) & (past <= unreached) & (edge < bins);
                    let inside = (edge + u32::from(past >= reached)).min(bins);
                    *slot =
                        if sample >= top { 0 } else { inside | u32::from(is_doubtful) << DOUBT };
                    any |= *slot;
                }
                if any >> DOUBT != 0 {
                    // A doubtful sample was taken to have reached its edge. The others all look
                    // at one threshold, which is in the cache.
                    for (slot, &sample) in slots.iter_mut().zip(samples) {
                        let (doubt, guess) = (*slot >> DOUBT, *slot & !(1 << DOUBT));
                        let edge = guess.wrapping_sub(1) & doubt.wrapping_neg();
                        *slot = guess - (doubt & u32::from(sample < threshold(edge)));
                    }
                }
            }
            Guess::Cells { is_logarithmic, starts, window } => {
                for (slot, &sample) in slots.iter_mut().zip(samples) {
                    *slot = scale.place(warp(sample, is_logarithmic)).0;
                }
                for slot in slots.iter_mut() {
                    // SAFETY: the scale ends at the last cell.
                    *slot = unsafe { *starts.add(*slot as usize) };
                }
                let mut candidates = window + 1;
                while candidates > 1 {
                    let half = candidates / 2;
                    for (slot, &sample) in slots.iter_mut().zip(samples) {
                        *slot +=
                            select_unpredictable(sample >= threshold(*slot + half - 1), half, 0);
                    }
                    candidates -= half;
                }
            }
        }
    }
}

/// Fails unless every threshold is near its place on the scale.
#[inline(always)]
fn prove_even<T: Sample>(
    scale: Scale<T>,
    thresholds: &[T],
    are_samples_whole: bool,
) -> Option<Guess<T>> {
    // The last threshold is compared by itself, and only has to lie past the others' places.
    let (&top, inner) = thresholds.split_last()?;
    let mut is_even = scale.place(top).0 as usize == inner.len();
    // Unlike those of floats, the extremes of integers are vectorised.
    let [mut reached, mut unreached] = [1.0, -1.0].map(|far| T::nearest(far).order());
    for (index, &threshold) in (0..).zip(inner) {
        let (edge, past) = scale.place(threshold);
        is_even &= (edge == index) & (past > T::nearest(-REACH));
        let (mut first, mut previous) = (threshold, threshold.before());
        if are_samples_whole {
            (first, previous) =
                (T::nearest(first.wide().ceil()), T::nearest(previous.wide().floor()));
        }
        let (first, previous) = (scale.place(first), scale.place(previous));
        reached = reached.min(if first.0 == index { first.1.order() } else { i64::MAX });
        unreached = unreached.max(if previous.0 == index { previous.1.order() } else { i64::MIN });
    }
    is_even.then(|| Guess::Even {
        reached: T::from_order(reached),
        unreached: T::from_order(unreached),
    })
}

/// A function that never descends, and takes NaN for the least.
#[inline(always)]
fn warp<T: Sample>(sample: T, is_logarithmic: bool) -> T {
    // Choosing before the logarithm would become Arm's `fmaxnm`, which passes a signalling NaN on.
    let logarithm = if sample > T::default() { sample.rough_logarithm() } else { T::default() };
    if is_logarithmic { logarithm } else { sample }
}

/// Fills `starts` for whichever kind of cells parts the thresholds better.
fn sort_into_cells<T: Sample>(thresholds: &[T], starts: &mut [u32]) -> (Scale<T>, Guess<T>) {
    let (edges, last_cell) = (thresholds.len(), starts.len() - 1);
    let mut count = |is_logarithmic: bool| {
        // The outer edges are often far away, or infinite.
        let [low, high] = [1, edges - 2].map(|index| warp(thresholds[index], is_logarithmic));
        let scale = Scale::new(low, high, last_cell);
        starts.fill(0);
        for &threshold in thresholds {
            let cell = scale.place(warp(threshold, is_logarithmic)).0 as usize;
            starts[if threshold.wide().is_nan() { last_cell } else { cell }] += 1;
        }
        (scale, starts.iter().copied().max().unwrap_or(0))
    };
    let is_logarithmic = count(true).1 < count(false).1;
    let (scale, window) = count(is_logarithmic);
    starts
        .iter_mut()
        .fold(0, |start, cell| start + std::mem::replace(cell, start.min(edges as u32 - window)));
    (scale, Guess::Cells { is_logarithmic, starts: starts.as_ptr(), window })
}
