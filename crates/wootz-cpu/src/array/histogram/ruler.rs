//! The bins of many samples at once, exactly as their edges have them.
//!
//! A sample's *slot* is the number of edges that it has reached, so bin `b` is slot `b + 1`.
//! Where the edges are even or nearly so, a linear function finds the nearest one, and tells on
//! which side of it nearly every sample lies. That function never descends, so trying it at the
//! edges proves it for all samples. The doubtful few are compared with the edge itself.

use super::edges::Edges;
use crate::Isa;
use crate::simd::{Real, vectorised, with_simd};

/// The most bins that a ruler has, whose slots then fit 32 bits.
pub(super) const MAX_BINS: usize = 1 << 30;

/// What samples are compared as.
pub(super) trait Sample: Real {
    /// Adding this rounds to a whole number, which is then in the low bits.
    const ROUNDER: Self;

    fn nearest(value: f64) -> Self;
    fn wide(self) -> f64;
    fn low_bits(self) -> u32;
    fn after(self) -> Self;
    fn before(self) -> Self;
}

macro_rules! samples {
    ($($float:ty),*) => {$(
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
        }
    )*};
}
samples!(f32, f64);

/// How far from its place on an even scale an edge may be, in bins.
const REACH: f64 = 0.4375;

#[derive(Clone, Copy)]
struct Scale<T> {
    low: T,
    factor: T,
    /// The number of bins.
    most: T,
}

impl<T: Sample> Scale<T> {
    /// The edge that is nearest, and how far past it the sample is. NaN is far below the first.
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
pub(super) struct Ruler<T> {
    /// For each edge, the least sample that has reached it.
    thresholds: *const T,
    bins: u32,
    /// With a scale, how far past its edge a sample is if it may have reached it, and at most if
    /// it may not have.
    even: Option<(Scale<T>, [T; 2])>,
}

impl<T: Sample> Ruler<T> {
    /// Writes the thresholds to `room`. `f32` serves for at most 2^21 bins.
    ///
    /// # Safety
    /// The edges are readable, and `room` holds one value for each while the ruler is used.
    pub unsafe fn new(edges: &Edges, are_samples_whole: bool, room: *mut T) -> Self {
        let bins = edges.bins;
        // SAFETY: the caller's promise is passed on, and the slice is made once it is written.
        let thresholds = unsafe {
            for index in 0..=bins {
                let (edge, is_included) = (edges.get(index), edges.closed && index == bins);
                let near = T::nearest(edge);
                room.add(index).write(match near.wide() {
                    f64::INFINITY if is_included && edge == f64::INFINITY => T::nearest(f64::NAN),
                    wide if wide < edge || (is_included && wide == edge) => near.after(),
                    _ => near,
                });
            }
            std::slice::from_raw_parts(room.cast_const(), bins + 1)
        };
        let (low, high) = (thresholds[0], thresholds[bins]);
        let factor = T::nearest(bins as f64 / (high.wide() - low.wide()));
        let scale = Scale { low, factor, most: T::nearest(bins as f64) };
        let even = doubts(scale, thresholds, are_samples_whole).map(|doubts| (scale, doubts));
        Self { thresholds: room, bins: bins as u32, even }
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
        let Some((scale, [reached, unreached])) = self.even else {
            slots.fill(0);
            let mut candidates = self.bins + 2;
            while candidates > 1 {
                let half = candidates / 2;
                for (slot, &sample) in slots.iter_mut().zip(samples) {
                    *slot += std::hint::select_unpredictable(
                        sample >= threshold(*slot + half - 1),
                        half,
                        0,
                    );
                }
                candidates -= half;
            }
            return;
        };
        let (top, mut has_doubt) = (threshold(self.bins), false);
        for (slot, &sample) in slots.iter_mut().zip(samples) {
            let (edge, past) = scale.place(sample);
            has_doubt |= (past >= reached) & (past <= unreached) & (edge < self.bins);
            let inside = (edge + u32::from(past >= reached)).min(self.bins);
            *slot = if sample >= top { 0 } else { inside };
        }
        if has_doubt {
            for (slot, &sample) in slots.iter_mut().zip(samples) {
                let edge = scale.place(sample).0;
                *slot = edge + u32::from(sample >= threshold(edge));
            }
        }
    }
}

/// The two bounds of [`Ruler::even`], if every threshold is near its place on the scale.
fn doubts<T: Sample>(scale: Scale<T>, thresholds: &[T], are_samples_whole: bool) -> Option<[T; 2]> {
    let [mut reached, mut unreached] = [1.0, -1.0].map(T::nearest);
    for (index, &threshold) in (0..).zip(thresholds) {
        let past = |sample| {
            Some(scale.place(sample)).filter(|place| place.0 == index).map(|place| place.1)
        };
        past(threshold).filter(|past| past.wide().abs() < REACH)?;
        // The last threshold is compared by itself.
        if index as usize + 1 < thresholds.len() {
            let (mut first, mut previous) = (threshold, threshold.before());
            if are_samples_whole {
                (first, previous) =
                    (T::nearest(first.wide().ceil()), T::nearest(previous.wide().floor()));
            }
            reached = past(first).filter(|&past| past < reached).unwrap_or(reached);
            unreached = past(previous).filter(|&past| past > unreached).unwrap_or(unreached);
        }
    }
    Some([reached, unreached])
}
