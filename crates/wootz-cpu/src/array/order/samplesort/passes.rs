//! The tasks of a sample sort's two passes. Each deals its keys into bins if it can, and else loads
//! them as one part.

use std::ops::Range;

use super::bins::{Bins, MOST_BINS, Ruler, STRIP};
use super::drain::{Drain, prefetch};
use super::splitters::Splitter;
use crate::array::order::desk::{Desk, Source, Target};
use crate::array::order::lanes::Word;
use crate::array::order::network;
use crate::array::order::partition::{Part, split};
use crate::array::order::quick::{self, Pivot};
use crate::array::order::rank::Survey;
use crate::hardware::LINE;

/// The strips or pieces by which prefetches lead.
const AHEAD: usize = 2;

/// One run, whose safety is argued in [`super::SampleSort::run`].
pub(super) struct Passes<'a> {
    pub source: Source,
    /// The copy in the workspace.
    pub waiting: Source,
    pub target: Target,
    pub streams: bool,
    pub chunks: usize,
    /// The length of a chunk.
    pub chunk: usize,
    pub splitters: &'a [Splitter],
    /// Its bins are equally many buckets each.
    pub ruler: Option<Ruler>,
    /// For each chunk, where each of its pieces starts in it, and where the last ends.
    pub table: *mut u32,
}

impl Passes<'_> {
    fn starts(&self, chunk: usize) -> *mut u32 {
        self.table.wrapping_add(chunk * (self.chunks + 1))
    }

    /// Stores a chunk in the workspace, in the order of its buckets.
    pub unsafe fn partition<W: Word>(&self, desk: &Desk<W>, chunk: usize) {
        let [start, end] = [chunk, chunk + 1].map(|at| (at * self.chunk).min(self.source.keys.len));
        let (source, len) = (self.source.slice(start..end), end - start);
        let Source { keys, values, .. } = self.waiting.slice(start..end);
        let target = Target { keys: Some(keys), values };
        // SAFETY: see the type.
        unsafe {
            self.starts(chunk).add(self.chunks).write(len as u32);
            let bins = self.ruler.and_then(|ruler| {
                let mut bins = Bins::new(desk, ruler, len, values.is_some())?;
                let strip = |at: usize| {
                    Source { first: 0, ..source }.slice(at..at + STRIP.min(len.abs_diff(at)))
                };
                (0..len)
                    .step_by(STRIP)
                    .try_for_each(|at| bins.add(strip(at), strip(at + AHEAD * STRIP)))?;
                Some(bins)
            });
            let drain = |survey| Drain::new(desk, (source, target), survey, self.streams);
            let Some(bins) = bins else {
                let (part, survey) = desk.load_for(source, target);
                return self.distribute(&mut drain(survey), part, chunk, 0..self.chunks);
            };
            let (mut drain, in_bin) = (drain(bins.survey), self.chunks.div_ceil(MOST_BINS));
            for (bin, part) in bins.parts() {
                self.distribute(
                    &mut drain,
                    part,
                    chunk,
                    bin * in_bin..self.chunks.min((bin + 1) * in_bin),
                );
            }
        }
    }

    /// Partitions the part of a chunk that belongs to these buckets.
    unsafe fn distribute<W: Word>(
        &self,
        drain: &mut Drain<'_, W>,
        part: Part<W>,
        chunk: usize,
        buckets: Range<usize>,
    ) {
        // SAFETY: see the type. The greater side of each split is finished first.
        unsafe {
            if buckets.len() == 1 || part.len == 0 {
                let start = part.to.offset_from_unsigned(drain.desk.sorted);
                buckets.for_each(|bucket| self.starts(chunk).add(bucket).write(start as u32));
                part.settle();
                return drain.reach(part.to);
            }
            let middle = buckets.start.midpoint(buckets.end);
            let splitter = self.splitters[middle];
            let pivot = u128::from(splitter.rank) + u128::from(chunk < splitter.chunk);
            let [lesser, greater] = split(drain.desk.isa, part, pivot);
            self.distribute(drain, greater, chunk, middle..buckets.end);
            self.distribute(drain, lesser, chunk, buckets.start..middle);
        }
    }

    /// Where a bucket's items from one chunk lie in that chunk.
    #[inline]
    unsafe fn piece(&self, chunk: usize, bucket: usize) -> Range<usize> {
        // SAFETY: the table has been filled.
        let [start, end] = unsafe { self.starts(chunk).add(bucket).cast::<[u32; 2]>().read() };
        start as usize..end as usize
    }

    /// Whether any of a group of [`LINE`] buckets is above the capacity.
    pub unsafe fn has_overflow(&self, group: usize, capacity: usize) -> bool {
        let mut lens = [0; LINE];
        for chunk in 0..self.chunks {
            for (len, bucket) in lens.iter_mut().zip(group * LINE..self.chunks) {
                // SAFETY: see the type.
                *len += unsafe { self.piece(chunk, bucket) }.len();
            }
        }
        lens.iter().any(|&len| len > capacity)
    }

    /// Sorts a bucket from the workspace into its place in the target.
    pub unsafe fn sort<W: Word>(&self, desk: &Desk<W>, bucket: usize) {
        // SAFETY: see the type.
        unsafe {
            let pieces = (0..self.chunks).map(|chunk| self.piece(chunk, bucket));
            let place =
                pieces.fold(0..0, |sum, piece| sum.start + piece.start..sum.end + piece.end);
            let ends = (self.waiting, self.target.slice(place.clone()));
            let finish = |drain: &mut Drain<'_, W>, part: Part<W>, pivot| {
                quick::sort_and_tell(desk.isa, part, part.len, pivot, &mut |at| drain.reach(at));
                drain.reach(part.to);
            };
            if let Some(bins) = self.deal(desk, bucket, place.len()) {
                let mut drain = Drain::new(desk, ends, bins.survey, self.streams);
                bins.parts().for_each(|(_, part)| finish(&mut drain, part, Pivot::Tightened));
            } else {
                let (part, survey) = self.collect(desk, bucket);
                finish(&mut Drain::new(desk, ends, survey, self.streams), part, Pivot::Sampled);
            }
        }
    }

    /// A bucket's pieces in the workspace, each with a later one.
    unsafe fn pieces(&self, bucket: usize) -> impl Iterator<Item = [Source; 2]> {
        let piece = move |chunk: usize| {
            // SAFETY: the caller's promise is passed on.
            let Range { start, end } = unsafe { self.piece(chunk, bucket) };
            self.waiting.slice(chunk * self.chunk + start..chunk * self.chunk + end)
        };
        (0..self.chunks)
            .map(move |chunk| [piece(chunk), piece((chunk + AHEAD).min(self.chunks - 1))])
    }

    /// A bucket is narrow, so the keys of a smooth distribution fill even bins alike.
    unsafe fn deal<'a, W: Word>(
        &self,
        desk: &'a Desk<W>,
        bucket: usize,
        len: usize,
    ) -> Option<Bins<'a, W>> {
        // The margin is for the chance in where the keys fall.
        let count = (len / (network::capacity_of(desk.isa) * 27 / 32)).min(MOST_BINS);
        let bounds = [bucket, bucket + 1].map(|at| self.splitters[at].rank);
        let is_tagged = self.target.values.is_some();
        let ruler =
            Ruler::even(bounds, count).filter(|_| Ruler::pays::<W>(desk.isa, count, is_tagged))?;
        let mut bins = Bins::new(desk, ruler, len, is_tagged)?;
        // SAFETY: the caller's promise is passed on.
        unsafe {
            for [piece, ahead] in self.pieces(bucket) {
                for start in (0..piece.keys.len).step_by(STRIP) {
                    let strip = start..piece.keys.len.min(start + STRIP);
                    bins.add(piece.slice(strip.clone()), ahead.slice(strip))?;
                }
            }
        }
        Some(bins)
    }

    unsafe fn collect<W: Word>(&self, desk: &Desk<W>, bucket: usize) -> (Part<W>, Survey) {
        let (mut len, mut survey) = (0, Survey::EMPTY);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            for [piece, ahead] in self.pieces(bucket) {
                [ahead.keys].into_iter().chain(ahead.values).for_each(prefetch);
                survey = survey.and(desk.load(piece.keys, len));
                len += piece.keys.len;
            }
            let is_tagged = self.target.values.is_some() || !survey.is_reversible;
            if is_tagged {
                self.pieces(bucket).fold(0, |at, [Source { keys, first, .. }, _]| {
                    desk.tag(at, first..first + keys.len);
                    at + keys.len
                });
            }
            (desk.part(len, survey.bounds, is_tagged), survey)
        }
    }
}
