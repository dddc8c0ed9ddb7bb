//! Deals keys into hundreds of bins in one pass, which costs as much as a few partitions, or as
//! a dozen in registers of 16 lanes.
//!
//! Nothing is counted first. Each bin has room for some times its share, and if one outgrows that,
//! the attempt is given up.

use std::mem::MaybeUninit;

use crate::Isa;
use crate::array::order::desk::{Desk, Source};
use crate::array::order::lanes::Word;
use crate::array::order::partition::{Bounds, Part};
use crate::array::order::rank::Survey;
use crate::hardware::LINE;
use crate::simd::{prefetch_far, prefetch_near, vectorised, with_simd};

/// The last line of each bin stays in the first-level cache.
pub(super) const MOST_BINS: usize = 384;
/// The most keys that are added at once. Bins are checked after at most twice as many.
pub(super) const STRIP: usize = 512;
/// The bits of a cell's number, and of the fraction in a scale.
const CELL_BITS: u32 = 16;

/// Tells the bin of a rank. The ranks within some bounds are cut into *cells* of equal width, and
/// any others count as the nearest bound.
#[derive(Clone, Copy)]
pub(super) struct Ruler {
    pub bins: usize,
    pub bounds: Bounds,
    /// The bits of a rank that vary inside a cell.
    pub shift: u32,
    pub cells: Cells,
}

/// How cells make up bins.
#[derive(Clone, Copy)]
pub(super) enum Cells {
    /// A cell's number times this fraction is its bin.
    Scaled(u32),
    /// The bin of each cell.
    Listed(*const u16),
}

impl Ruler {
    /// Whether so many bins are faster than the partitions that they replace.
    pub fn pays<W>(isa: Isa, bins: usize, is_tagged: bool) -> bool {
        let lanes = if isa == Isa::Portable { 1 } else { isa.vector_bytes() / size_of::<W>() };
        let partitions = bins.clamp(1, MOST_BINS).ilog2() as usize * (1 + usize::from(is_tagged));
        bins >= 8 && 4 * partitions >= 3 * lanes
    }

    /// Bins of equal width, if each would span a few ranks.
    pub fn even(bounds: Bounds, bins: usize) -> Option<Self> {
        let width = bounds[1] - bounds[0];
        let shift = (u64::BITS - width.leading_zeros()).saturating_sub(CELL_BITS);
        let scale = ((bins as u64) << CELL_BITS) / ((width >> shift) + 1);
        (width >= 2 * bins as u64).then_some(Self {
            bins,
            bounds,
            shift,
            cells: Cells::Scaled(scale as u32),
        })
    }
}

/// Bins in a desk's loaded ranks, one `stride` after another.
pub(super) struct Bins<'a, W> {
    desk: &'a Desk<W>,
    ruler: Ruler,
    stride: usize,
    ends: [u32; MOST_BINS],
    is_tagged: bool,
    /// How many keys there will be, have been added, and had been at the last check.
    len: usize,
    added: usize,
    checked: usize,
    pub survey: Survey,
}

impl<'a, W: Word> Bins<'a, W> {
    /// Bins for `len` keys, if the desk has room for them.
    pub fn new(desk: &'a Desk<W>, ruler: Ruler, len: usize, is_tagged: bool) -> Option<Self> {
        // Between checks a bin may run on into the next, and the last into what is left over.
        let room = desk.capacity.min(u32::MAX as usize).checked_sub(2 * STRIP)?;
        let in_line = LINE / size_of::<W>();
        let lines = (room.min(3 * len) / ruler.bins / in_line).checked_sub(1)? | 1;
        let stride = lines * in_line;
        let ends = std::array::from_fn(|bin| (bin.min(ruler.bins) * stride) as u32);
        let survey = Survey::EMPTY;
        let bins = Self { desk, ruler, stride, ends, is_tagged, len, added: 0, checked: 0, survey };
        (2 * stride * ruler.bins > 3 * len).then_some(bins)
    }

    /// Deals up to [`STRIP`] keys, whose tags count from the source's `first`, and prefetches as
    /// many of `ahead`. Fails if the bins look set to overflow, or the keys need tags that they lack.
    ///
    /// # Safety
    /// The keys are valid, no more than `len` are added in all, and none after a failure.
    pub unsafe fn add(&mut self, source: Source, ahead: Source) -> Option<()> {
        let (desk, len) = (self.desk, source.keys.len);
        let strip = Desk { loaded: desk.sorted, sorted: desk.sorted.wrapping_add(STRIP), ..*desk };
        self.added += len;
        // SAFETY: the desk holds two strips, and every bin was within its room at the last check.
        with_simd!(desk.isa, S => unsafe {
            self.survey = self.survey.and(strip.load(source.keys, 0));
            (self.is_tagged || self.survey.is_reversible).then_some(())?;
            vectorised!(S, {
                self.deal(strip.loaded, source, ahead);
                if self.added - self.checked >= STRIP || self.added == self.len {
                    self.checked = self.added;
                    let fullest = (0..self.ruler.bins).map(|bin| self.len_of(bin)).fold(0, u32::max);
                    let allowed = 32 + self.stride * self.added / self.len.max(1);
                    (fullest as usize <= allowed.min(self.stride)).then_some(())?;
                }
                Some(())
            })
        })
    }

    #[inline(always)]
    fn len_of(&self, bin: usize) -> u32 {
        self.ends[bin] - bin as u32 * self.stride as u32
    }

    #[inline(always)]
    unsafe fn deal(&mut self, ranks: *const W, source: Source, ahead: Source) {
        let Ruler { bounds, shift, cells, .. } = self.ruler;
        let [low, high] = bounds.map(W::cut);
        let mut numbers = [MaybeUninit::<u32>::uninit(); STRIP];
        let numbers = numbers.as_mut_ptr().cast::<u32>();
        // SAFETY: there are as many ranks as keys, and the ruler has a bin for each of its cells.
        unsafe {
            let cell = |at: usize| {
                ((ranks.add(at).read().max(low).min(high) - low) >> shift).into() as u32
            };
            match cells {
                Cells::Scaled(scale) => {
                    (0..source.keys.len)
                        .for_each(|at| numbers.add(at).write((cell(at) * scale) >> CELL_BITS));
                    self.scatter(ranks, source, ahead, |at| numbers.add(at).read() as usize);
                }
                Cells::Listed(bins) => {
                    (0..source.keys.len).for_each(|at| numbers.add(at).write(cell(at)));
                    self.scatter(ranks, source, ahead, |at| {
                        bins.add(numbers.add(at).read() as usize).read().into()
                    });
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scatter(
        &mut self,
        ranks: *const W,
        source: Source,
        ahead: Source,
        bin: impl Fn(usize) -> usize,
    ) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self.is_tagged {
                true => scatter::<W, true>(self.desk, &mut self.ends, ranks, [source, ahead], bin),
                false => {
                    scatter::<W, false>(self.desk, &mut self.ends, ranks, [source, ahead], bin)
                }
            }
        }
    }

    /// Once all keys are in, each bin's number and part, from the last to the first.
    pub fn parts(&self) -> impl Iterator<Item = (usize, Part<W>)> {
        let mut end = self.len;
        (0..self.ruler.bins).rev().map(move |bin| {
            let part =
                self.desk.part(self.len_of(bin) as usize, self.survey.bounds, self.is_tagged);
            let spare = part.spare.wrapping_add(bin * self.stride);
            end -= part.len;
            (bin, Part { from: spare, spare, to: part.to.wrapping_add(end), ..part })
        })
    }
}

/// Appends each rank to its bin. Safety is as for [`Bins::add`].
#[inline(never)]
unsafe fn scatter<W: Word, const TAGGED: bool>(
    &Desk { loaded, tags, .. }: &Desk<W>,
    ends: &mut [u32; MOST_BINS],
    ranks: *const W,
    [source, ahead]: [Source; 2],
    bin: impl Fn(usize) -> usize,
) {
    const GROUP: usize = 8;
    // SAFETY: the caller's promise is passed on.
    let mut append = |at: usize| unsafe {
        let end = ends.get_unchecked_mut(bin(at));
        let place = loaded.add(*end as usize);
        *end += 1;
        place.write(ranks.add(at).read());
        // A store that misses the first-level cache holds up all later ones.
        prefetch_near(place.wrapping_add(2));
        if TAGGED {
            place.add(tags).write(W::cut((source.first + at) as u64));
            prefetch_near(place.wrapping_add(tags + 2));
        }
    };
    let groups = source.keys.len / GROUP;
    for first in (0..groups).map(|group| group * GROUP) {
        prefetch_far(ahead.keys.at(first));
        if TAGGED {
            ahead.values.inspect(|values| prefetch_far(values.at(first)));
        }
        (0..GROUP).for_each(|offset| append(first + offset));
    }
    (groups * GROUP..source.keys.len).for_each(append);
}
