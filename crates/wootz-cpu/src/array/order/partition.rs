//! A stable partition of ranks, which every sort and selection is made of.

use super::lanes::{Lanes, Word};
use crate::Isa;
use crate::simd::{prefetch_near, vectorised, with_simd};

/// The bytes by which prefetches lead a partition's stores.
const AHEAD: usize = 192;

/// The least and the greatest rank that there can be.
pub(super) type Bounds = [u64; 2];

/// Ranks on their way to being sorted. Each may have a tag, a word that moves with it.
///
/// A part is *valid* if its three pointers are to `len` words, as are those `tags` further on if
/// that is not 0; any two ranges coincide or are disjoint, but `to` and `spare` never coincide; and
/// the ranks at `from` are within `bounds`.
#[derive(Clone, Copy)]
pub(super) struct Part<W> {
    pub from: *const W,
    pub to: *mut W,
    pub spare: *mut W,
    pub len: usize,
    pub bounds: Bounds,
    /// The words from any rank to its tag.
    pub tags: usize,
}

impl<W: Word> Part<W> {
    /// The parts of the ranks below `pivot`, and of the others. The second may lie in the first's
    /// spare room, and so must be finished before it.
    ///
    /// # Safety
    /// The part is valid, and the processor has `V`. `pivot` is within the bounds, but not the low.
    #[inline(always)]
    pub unsafe fn split<V: Lanes<Word = W>, const TAGGED: bool>(self, pivot: u64) -> [Self; 2] {
        let Self { from, to, spare, len, bounds: [low, high], tags } = self;
        let (mut left, mut right) = (to, spare);
        // SAFETY: neither output is ever ahead of the input, so a whole register stored to one ends
        // inside its range, and covers only ranks that have been read.
        let lesser = unsafe {
            let pivots = V::splat(W::cut(pivot));
            let mut next = from;
            for _ in 0..len / V::LANES {
                let ranks = V::load(next);
                let below = ranks.below(pivots);
                let others = V::complement(below);
                ranks.compress(below).store(left);
                ranks.compress(others).store(right);
                if TAGGED {
                    let own = V::load(next.add(tags));
                    own.compress(below).store(left.add(tags));
                    own.compress(others).store(right.add(tags));
                }
                if V::LANES > 1 {
                    // A store that spans two lines is slow to miss the first-level cache.
                    for end in [left, right] {
                        prefetch_near(end.wrapping_byte_add(AHEAD));
                        if TAGGED {
                            prefetch_near(end.wrapping_add(tags).wrapping_byte_add(AHEAD));
                        }
                    }
                }
                let count = below.count_ones() as usize;
                left = left.add(count);
                right = right.add(V::LANES - count);
                next = next.add(V::LANES);
            }
            let rest = len % V::LANES;
            let ranks = pivots.load_first(next, rest);
            let below = ranks.below(pivots);
            ranks.compress(below).store_first(left, rest);
            ranks.compress(!below).store_first(right, rest);
            if TAGGED {
                let own = pivots.load_first(next.add(tags), rest);
                own.compress(below).store_first(left.add(tags), rest);
                own.compress(!below).store_first(right.add(tags), rest);
            }
            left.offset_from_unsigned(to) + below.count_ones() as usize
        };
        let (rest, len) = (to.wrapping_add(lesser), len - lesser);
        [
            Self { from: to, len: lesser, bounds: [low, pivot - 1], ..self },
            Self { from: spare, to: rest, len, bounds: [pivot, high], ..self },
        ]
    }

    /// Cuts off the first `len` ranks, as a part of their own.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Self {
        let first = Self { len, ..*self };
        self.from = self.from.wrapping_add(len);
        self.to = self.to.wrapping_add(len);
        self.spare = self.spare.wrapping_add(len);
        self.len -= len;
        first
    }

    /// Moves the ranks and tags, as they are, to `to`.
    ///
    /// # Safety
    /// The part is valid.
    #[inline(always)]
    pub unsafe fn settle(self) {
        let Self { from, to, len, tags, .. } = self;
        if from != to {
            // SAFETY: the ranges do not coincide, and so are disjoint.
            unsafe {
                to.copy_from_nonoverlapping(from, len);
                if tags != 0 {
                    to.add(tags).copy_from_nonoverlapping(from.add(tags), len);
                }
            }
        }
    }

    /// The least and the greatest of the ranks.
    ///
    /// # Safety
    /// The part is valid and not empty, and the processor has `V`.
    #[inline(always)]
    pub unsafe fn extremes<V: Lanes<Word = W>>(self) -> Bounds {
        // SAFETY: only the `len` ranks are read.
        unsafe {
            let whole = self.len / V::LANES * V::LANES;
            let rest = V::splat(*self.from).load_first(self.from.add(whole), self.len - whole);
            let (mut least, mut greatest) = (rest, rest);
            for register in 0..self.len / V::LANES {
                let ranks = V::load(self.from.add(register * V::LANES));
                (least, greatest) = (least.min(ranks), greatest.max(ranks));
            }
            let (mut low, mut high) = (least.lane(0), greatest.lane(0));
            for lane in 1..V::LANES {
                (low, high) = (low.min(least.lane(lane)), high.max(greatest.lane(lane)));
            }
            [low.into(), high.into()]
        }
    }

    /// Whether no rank is less than the one before it.
    ///
    /// # Safety
    /// The part is valid and has more ranks than a register, and the processor has `V`.
    #[inline(always)]
    pub unsafe fn is_sorted<V: Lanes<Word = W>>(self) -> bool {
        let (mut at, last) = (0, self.len - 1 - V::LANES);
        // SAFETY: `at` is never past `last`, so both registers lie among the ranks.
        while unsafe { V::load(self.from.add(at + 1)).below(V::load(self.from.add(at))) } == 0 {
            if at == last {
                return true;
            }
            at = last.min(at + V::LANES);
        }
        false
    }
}

/// [`Part::split`] at any pivot: one outside the bounds leaves a side empty.
///
/// # Safety
/// The part is valid, and the processor has `isa`.
pub(super) unsafe fn split<W: Word>(isa: Isa, part: Part<W>, pivot: u128) -> [Part<W>; 2] {
    let [low, high] = part.bounds.map(u128::from);
    if pivot <= low {
        return [Part { len: 0, ..part }, part];
    } else if pivot > high || part.len == 0 {
        return [part, Part { to: part.to.wrapping_add(part.len), len: 0, ..part }];
    }
    // SAFETY: the caller's promise is passed on, and the pivot is within the bounds.
    with_simd!(isa, S => unsafe {
        vectorised!(S, move match part.tags {
            0 => part.split::<W::Lanes<S>, false>(pivot as u64),
            _ => part.split::<W::Lanes<S>, true>(pivot as u64),
        })
    })
}
