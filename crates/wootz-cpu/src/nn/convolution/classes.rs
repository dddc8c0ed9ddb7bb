//! A region's positions, sorted by the taps that they use. These differ between the phases of a
//! data gradient, and at the borders, where taps that would meet padding are left out.

use std::array::from_fn;
use std::cmp::Reverse;
use std::ops::Range;

use num_integer::Integer;
use smallvec::SmallVec;

use super::geometry::{AXES, Axis, Geometry, Region};
use super::patch::Patch;
use super::sliding::SLIDING;

/// Positions that are a divisor apart, and their taps, which are an [`Axis::tap_step`] apart.
#[derive(Clone, Copy)]
struct Segment {
    /// From the region's corner.
    position: usize,
    positions: usize,
    tap: usize,
    taps: usize,
    /// Where the first position meets the first tap, in the patch.
    source: isize,
}

/// A box of positions that all use one box of taps.
pub(super) struct Class([Segment; AXES]);

impl Class {
    pub fn positions(&self) -> [usize; AXES] {
        self.0.map(|segment| segment.positions)
    }

    pub fn taps(&self) -> [usize; AXES] {
        self.0.map(|segment| segment.taps)
    }

    /// The offset of the first position, where all of the region's have these strides.
    pub fn first_position(&self, strides: [isize; AXES]) -> isize {
        (0..AXES).map(|at| self.0[at].position as isize * strides[at]).sum()
    }

    /// The offset of the first tap, where all taps have these strides.
    pub fn first_tap(&self, strides: [isize; AXES]) -> isize {
        (0..AXES).map(|at| self.0[at].tap as isize * strides[at]).sum()
    }

    /// Where the first position meets the first tap, in the patch.
    pub fn source(&self) -> isize {
        self.0.iter().fold(0, |sum, segment| sum.wrapping_add(segment.source))
    }
}

#[derive(Default)]
pub(super) struct Classes([SmallVec<[Segment; 8]>; AXES]);

impl Classes {
    /// For a kernel that `slides`, a plane stands in a class as its first position and nearest tap.
    pub fn sort(&mut self, geometry: &Geometry, patch: &Patch, region: &Region, slides: bool) {
        for (at, (segments, axis)) in self.0.iter_mut().zip(&geometry.axes).enumerate() {
            let (corner, extent) = (region.corner[at], region.extents[at]);
            segments.clear();
            if slides && SLIDING.contains(&at) {
                let [tap, _] = axis.outermost_taps();
                let source = patch.offset(at, corner, 0, tap);
                segments.push(Segment { position: 0, positions: 1, tap, taps: 1, source });
                continue;
            }
            for phase in 0..extent.min(axis.divisor as usize) {
                let count = (extent - phase).div_ceil(axis.divisor as usize);
                split(axis, corner + phase, count, !patch.is_padded(), |steps, tap, taps| {
                    let position = phase + steps.start * axis.divisor as usize;
                    let source = if taps > 0 { patch.offset(at, corner, position, tap) } else { 0 };
                    segments.push(Segment { position, positions: steps.len(), tap, taps, source });
                });
            }
            // The largest class goes first, and reads memory in the order that suits prefetching.
            segments.sort_unstable_by_key(|one| (Reverse(one.positions * one.taps), one.position));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Class> {
        let (counts, mut index) = (self.0.each_ref().map(SmallVec::len), [0; AXES]);
        (0..counts.iter().product()).map(move |_: usize| {
            let class = Class(from_fn(|at| self.0[at][index[at]]));
            for at in (0..AXES).rev() {
                index[at] = if index[at] + 1 == counts[at] { 0 } else { index[at] + 1 };
                if index[at] != 0 {
                    break;
                }
            }
            class
        })
    }
}

/// Cuts `count` positions of the phase that starts at `first` wherever their taps change. `visit`
/// gets each piece, its first tap and its number of taps.
fn split(
    axis: &Axis,
    first: usize,
    count: usize,
    clips: bool,
    mut visit: impl FnMut(Range<usize>, usize, usize),
) {
    let meets = |&tap: &usize| axis.reach(first, tap) % axis.divisor == 0;
    let Some(tap) = (0..axis.taps.min(axis.tap_step)).find(meets) else {
        return visit(0..count, 0, 0);
    };
    let taps = (axis.taps - tap).div_ceil(axis.tap_step);
    if !clips || !axis.is_padded() {
        return visit(0..count, tap, taps);
    }
    // Here the taps are counted from the one that reaches least far.
    let (gap, sources) = (axis.source_step().abs(), axis.sources as isize);
    let nearest = if axis.dilation < 0 { tap + (taps - 1) * axis.tap_step } else { tap };
    let mut done = 0;
    while done < count {
        let least = axis.reach(first, nearest) / axis.divisor + done as isize * axis.stride;
        let before =
            |bound: isize| Integer::div_ceil(&(bound - least), &gap).clamp(0, taps as isize);
        let (low, high) = (before(0), before(sources));
        // The positions until the last of so many taps crosses a bound.
        let until = |taps: isize, bound: isize| match taps {
            0 => count,
            _ => ((bound - least - (taps - 1) * gap) as usize).div_ceil(axis.stride as usize),
        };
        let end = count.min(done + until(low, 0).min(until(high, sources)));
        let skipped = if axis.dilation < 0 { taps - high as usize } else { low as usize };
        let tap = if low < high { tap + skipped * axis.tap_step } else { 0 };
        visit(done..end, tap, (high - low) as usize);
        done = end;
    }
}
