//! The sources that a region of positions reads: padded, converted and with channels last.

use std::array::from_fn;
use std::ops::Range;

use wootz_core::DType;

use super::geometry::{AXES, Axis, Geometry, Region, View, packed, volume};
use super::mover::{Leg, Mover, legs};
use crate::Isa;
use crate::hardware::LINE;

/// How a patch holds one axis.
#[derive(Clone, Copy)]
struct Span {
    /// One, or one for each tap if a wide stride or dilation would leave most sources unused.
    segments: usize,
    length: usize,
    /// Whether neighbours are a stride apart in the source.
    skips: bool,
}

impl Span {
    fn new(axis: &Axis, positions: usize) -> Self {
        let covered =
            axis.stride * (positions as isize - 1) + axis.dilation.abs() * (axis.taps as isize - 1);
        let (all, each) =
            ((covered / axis.divisor) as usize + 1, positions.div_ceil(axis.divisor as usize));
        if all <= each.saturating_mul(axis.taps) {
            Self { segments: 1, length: all, skips: false }
        } else {
            Self { segments: axis.taps, length: each, skips: true }
        }
    }

    /// The source at the start of a tap's segment.
    fn start(&self, axis: &Axis, corner: usize, tap: usize) -> isize {
        axis.source(axis.reach(corner, if self.skips { tap } else { axis.outermost_taps()[0] }))
    }

    /// That source, and the part of the segment that is not padding.
    fn inside(&self, axis: &Axis, corner: usize, segment: usize) -> (isize, Range<usize>) {
        let (start, step) = (self.start(axis, corner, segment), self.step(axis) as usize);
        let index =
            |source: isize| ((source - start).max(0) as usize).div_ceil(step).min(self.length);
        (start, index(0)..index(axis.sources as isize))
    }

    fn step(&self, axis: &Axis) -> isize {
        if self.skips { axis.stride } else { 1 }
    }
}

/// What the kernels ask of a patch.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    pub must_copy: bool,
    /// Whether they leave out the taps that meet padding, so that there need be none.
    pub clips: bool,
}

pub(super) struct Patch {
    axes: [Axis; AXES],
    spans: [Span; AXES],
    source: View,
    /// `None` if the source is read where it lies.
    mover: Option<Mover>,
    is_padded: bool,
    size: usize,
    /// The bytes from one position to the next, in a copy.
    pub pitch: usize,
    strides: [isize; AXES],
}

impl Patch {
    /// How many positions the copy for a region of this shape has.
    pub fn positions(axes: &[Axis; AXES], shape: [usize; AXES]) -> usize {
        let spans = from_fn(|axis| Span::new(&axes[axis], shape[axis]));
        volume(spans.map(|span| span.segments * span.length))
    }

    /// For regions up to `shape`, with up to `channels` of type `dtype`.
    pub fn new(
        isa: Isa,
        geometry: &Geometry,
        source: View,
        shape: [usize; AXES],
        dtype: DType,
        channels: usize,
        Needs { must_copy, clips }: Needs,
    ) -> Self {
        let (axes, bytes) = (geometry.axes, channels * dtype.size());
        let spans = from_fn(|axis| Span::new(&axes[axis], shape[axis]));
        let is_padded = !clips && axes.iter().any(Axis::is_padded);
        let copies = must_copy || is_padded || !source.is_native(dtype, channels);
        // At such a pitch, neighbouring positions would compete for a few sets of the cache.
        let pitch =
            if bytes.is_multiple_of(8 * LINE) { bytes + LINE } else { bytes.next_multiple_of(4) };
        let strides = packed(spans.map(|span| span.segments * span.length), pitch);
        Self {
            axes,
            spans,
            source,
            mover: copies.then(|| Mover::new(isa, source.dtype, dtype)),
            is_padded,
            size: dtype.size(),
            pitch,
            strides: if copies { strides } else { source.axes },
        }
    }

    pub fn is_copied(&self) -> bool {
        self.mover.is_some()
    }

    pub fn is_padded(&self) -> bool {
        self.is_padded
    }

    /// The scratch that a copy needs.
    pub fn bytes(&self) -> usize {
        if self.is_copied() { self.strides[0] as usize * self.spans[0].length } else { 0 }
    }

    /// The bytes between positions that use the same taps.
    pub fn steps(&self) -> [isize; AXES] {
        from_fn(|axis| match self.is_copied() && self.spans[axis].skips {
            true => self.strides[axis],
            false => self.strides[axis].wrapping_mul(self.axes[axis].stride),
        })
    }

    /// The bytes between taps that one position uses.
    pub fn tap_steps(&self) -> [isize; AXES] {
        from_fn(|at| {
            let (axis, span) = (&self.axes[at], &self.spans[at]);
            self.strides[at].wrapping_mul(match self.is_copied() && span.skips {
                true => axis.tap_step.wrapping_mul(span.length) as isize,
                false => axis.source_step(),
            })
        })
    }

    /// Where along an axis a position, counted from its region's corner, meets a tap that it uses.
    pub fn offset(&self, at: usize, corner: usize, position: usize, tap: usize) -> isize {
        let (axis, span) = (&self.axes[at], &self.spans[at]);
        let mut index = axis.source(axis.reach(corner + position, tap));
        if self.is_copied() {
            index -= span.start(axis, corner, tap);
            if span.skips {
                index = index / axis.stride + (tap * span.length) as isize;
            }
        }
        index.wrapping_mul(self.strides[at])
    }

    /// Returns where [`Self::offset`]s count from. A copy's padding is left as it was.
    ///
    /// # Safety
    /// `tensor` is the source, which has the group and channels, and `room` has [`Self::bytes`].
    pub unsafe fn fetch(
        &self,
        tensor: *const u8,
        group: usize,
        channels: Range<usize>,
        region: &Region,
        room: *mut u8,
    ) -> *const u8 {
        let first = tensor.wrapping_offset(self.source.offset(group, channels.start, [0; AXES]));
        let Some(mover) = &self.mover else { return first };
        let channels = Leg::new(channels.len(), self.source.channel, self.size as isize);
        for mut rest in 0..volume(self.spans.map(|span| span.segments)) {
            let (mut from, mut to, mut extents, mut steps) = (first, room, [0; AXES], [0; AXES]);
            for (at, (axis, span)) in self.axes.iter().zip(&self.spans).enumerate() {
                let segment = rest % span.segments;
                rest /= span.segments;
                let (start, inside) = span.inside(axis, region.corner[at], segment);
                let source = start + inside.start as isize * span.step(axis);
                from = from.wrapping_offset(source.wrapping_mul(self.source.axes[at]));
                to = to.wrapping_offset(
                    (segment * span.length + inside.start) as isize * self.strides[at],
                );
                (extents[at], steps[at]) =
                    (inside.len(), self.source.axes[at].wrapping_mul(span.step(axis)));
            }
            // SAFETY: the box was clipped to the source, and lies in one segment of the patch.
            unsafe { mover.run(from, to, legs(channels, extents, steps, self.strides)) };
        }
        room
    }

    /// Zeroes a copy's padding.
    ///
    /// # Safety
    /// `room` has [`Self::bytes`].
    pub unsafe fn pad(&self, region: &Region, room: *mut u8) {
        if self.is_padded {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.pad_from(0, region, room) }
        }
    }

    /// # Safety
    /// `slab` is the start of the patch's axes from `at` on.
    unsafe fn pad_from(&self, at: usize, region: &Region, slab: *mut u8) {
        let (span, stride) = (&self.spans[at], self.strides[at] as usize);
        let goes_on = self.axes[at + 1..].iter().any(Axis::is_padded);
        for segment in 0..span.segments {
            let (_, inside) = span.inside(&self.axes[at], region.corner[at], segment);
            // SAFETY: every index is within the segment.
            unsafe {
                let place = |index: usize| slab.add((segment * span.length + index) * stride);
                place(0).write_bytes(0, inside.start * stride);
                place(inside.end).write_bytes(0, (span.length - inside.end) * stride);
                if goes_on {
                    inside.for_each(|index| self.pad_from(at + 1, region, place(index)));
                }
            }
        }
    }
}
