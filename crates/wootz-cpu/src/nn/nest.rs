//! Loops over `N` operands at once, and their cutting into patches.

use std::array::from_fn;

use wootz_core::nn::Operand;
use wootz_core::tensor::nearness;

use super::view::Region;

/// An extent, and each operand's stride in elements.
#[derive(Clone, Copy)]
pub(super) struct Loop<const N: usize> {
    pub extent: usize,
    pub strides: [isize; N],
}

impl<const N: usize> Loop<N> {
    pub const UNIT: Self = Self { extent: 1, strides: [0; N] };

    /// One axis. The first operand has its extent, and an absent one stands still.
    pub fn of(axis: usize, operands: [Option<&Operand>; N]) -> Self {
        let extent = operands[0].map_or(1, |first| first.shape()[axis]);
        Self { extent, strides: operands.map(|one| one.map_or(0, |one| one.stride(axis))) }
    }

    #[inline]
    pub fn advance(&self, offsets: [isize; N], trips: usize) -> [isize; N] {
        from_fn(|operand| offsets[operand] + trips as isize * self.strides[operand])
    }

    /// Whether `outer` carries on in this operand just where this loop ends.
    pub fn is_continued_by(&self, outer: &Self, operand: usize) -> bool {
        self.strides[operand].checked_mul(self.extent as isize) == Some(outer.strides[operand])
    }
}

/// Loops, the fastest first.
#[derive(Clone)]
pub(super) struct Nest<const N: usize>(pub Vec<Loop<N>>);

impl<const N: usize> Nest<N> {
    /// The fewest loops, in the order of the first operand's memory.
    pub fn sorted(loops: impl IntoIterator<Item = Loop<N>>) -> Self {
        let mut loops = Vec::from_iter(loops);
        loops.sort_by_key(|one| nearness(one.strides[0]));
        Self::fused(loops)
    }

    /// The fewest loops that visit the same offsets in the same order.
    pub fn fused(loops: impl IntoIterator<Item = Loop<N>>) -> Self {
        let mut loops = Vec::from_iter(loops.into_iter().filter(|one| one.extent != 1));
        if loops.iter().any(|one| one.extent == 0) {
            return Self(vec![Loop { extent: 0, ..Loop::UNIT }]);
        }
        loops.dedup_by(|outer, inner| {
            let continues = (0..N).all(|operand| inner.is_continued_by(outer, operand));
            if continues {
                inner.extent *= outer.extent;
            }
            continues
        });
        Self(loops)
    }

    pub fn volume(&self) -> usize {
        self.0.iter().map(|one| one.extent).product()
    }

    /// Takes out the fastest loop.
    pub fn pop(&mut self) -> Loop<N> {
        if self.0.is_empty() { Loop::UNIT } else { self.0.remove(0) }
    }

    /// Moves `offsets` on to a trip of the whole nest.
    #[inline]
    pub fn advance(&self, mut offsets: [isize; N], mut trip: usize) -> [isize; N] {
        for one in &self.0 {
            if trip < one.extent {
                return one.advance(offsets, trip);
            }
            (offsets, trip) = (one.advance(offsets, trip % one.extent), trip / one.extent);
        }
        offsets
    }
}

/// A nest whose first two loops are cut into patches.
pub(super) struct Patches<const N: usize> {
    pub along: Loop<N>,
    pub across: Loop<N>,
    outer: Nest<N>,
    /// The most elements in a patch's line, and the most lines.
    pub shape: [usize; 2],
    /// The patches along each of the two loops.
    pub counts: [usize; 2],
}

/// Some lines of each operand.
#[derive(Clone, Copy)]
pub(super) struct Patch<'a, const N: usize> {
    of: &'a Patches<N>,
    pub offsets: [isize; N],
    pub count: usize,
    pub lines: usize,
}

impl<const N: usize> Patches<N> {
    /// Lines run `along`, for up to `width` elements. A patch has one line, or as many as keep it
    /// within `area`.
    pub fn new(along: Loop<N>, mut outer: Nest<N>, width: usize, area: usize) -> Self {
        let across = outer.pop();
        let width = width.min(along.extent).max(1);
        let shape = [width, (area / width).min(across.extent).max(1)];
        let counts = [along.extent.div_ceil(shape[0]), across.extent.div_ceil(shape[1])];
        Self { along, across, outer, shape, counts }
    }

    pub fn len(&self) -> usize {
        self.counts[0] * self.counts[1] * self.outer.volume()
    }

    /// The elements of the largest patch.
    pub fn area(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    #[inline]
    pub fn get(&self, mut offsets: [isize; N], mut index: usize) -> Patch<'_, N> {
        let mut extents = self.shape;
        if index > 0 {
            for (side, one) in [&self.along, &self.across].into_iter().enumerate() {
                let first = index % self.counts[side] * self.shape[side];
                extents[side] = extents[side].min(one.extent - first);
                (offsets, index) = (one.advance(offsets, first), index / self.counts[side]);
            }
            offsets = self.outer.advance(offsets, index);
        }
        Patch { of: self, offsets, count: extents[0], lines: extents[1] }
    }
}

impl<const N: usize> Patch<'_, N> {
    #[inline]
    pub fn region(&self, operand: usize) -> Region {
        let Self { of, offsets, count, lines } = *self;
        Region::line(offsets[operand], count, of.along.strides[operand])
            .repeated(lines, of.across.strides[operand])
    }
}
