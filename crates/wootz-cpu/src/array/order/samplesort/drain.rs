//! Stores a desk's ranks as they settle, so that waiting for memory overlaps with sorting the rest.

use crate::array::items::Items;
use crate::array::order::desk::{Desk, Source, Target};
use crate::array::order::lanes::Word;
use crate::array::order::rank::Survey;
use crate::hardware::LINE;
use crate::simd::prefetch_far;

/// The bytes of ranks that are stored together: few enough for the stores to wait in their queue.
const BURST: usize = 1024;

pub(super) struct Drain<'a, W> {
    pub desk: &'a Desk<W>,
    source: Source,
    target: Target,
    is_reversible: bool,
    streams: bool,
    /// How many ranks, at the start, have not been stored.
    left: usize,
}

impl<'a, W: Word> Drain<'a, W> {
    /// The target is as long as the ranks, and apart from the source. `streams` is as for a desk.
    pub fn new(
        desk: &'a Desk<W>,
        (source, target): (Source, Target),
        survey: Survey,
        streams: bool,
    ) -> Self {
        let left = target.keys.or(target.values).map_or(0, |items| items.len);
        Self { desk, source, target, is_reversible: survey.is_reversible, streams, left }
    }

    /// Learns that the sorted ranks from this one on have settled. At the first, all are stored.
    ///
    /// # Safety
    /// As for [`Desk::store`], for those ranks.
    #[inline]
    pub unsafe fn reach(&mut self, settled: *mut W) {
        let start = (settled.addr() - self.desk.sorted.addr()) / size_of::<W>();
        if start == 0 || (self.left - start) * size_of::<W>() >= BURST {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.store(start) }
        }
    }

    unsafe fn store(&mut self, mut start: usize) {
        let Self { desk, source, target, is_reversible, left, .. } = *self;
        let streamed = target.keys.filter(|keys| self.streams && is_reversible && keys.is_packed());
        if let Some(keys) = streamed.filter(|_| start > 0) {
            // A burst is longer than a line, and one that starts a line leaves none part written.
            start += keys.at(start).align_offset(LINE) >> keys.size.ilog2();
        }
        let lead = 2 * BURST / size_of::<W>();
        let coming = start.saturating_sub(lead)..left.saturating_sub(lead);
        Target { keys: target.keys.filter(|_| streamed.is_none()), ..target }
            .slice(coming)
            .map(prefetch);

        let rest = Desk { sorted: desk.sorted.wrapping_add(start), streams: self.streams, ..*desk };
        // SAFETY: the caller's promise is passed on.
        unsafe { rest.store(source, target.slice(start..left), is_reversible) };
        self.left = start;
    }
}

/// Asks for packed items, or for as many as are worth asking for at once.
#[inline]
pub(super) fn prefetch(items: Items) {
    if items.is_packed() {
        let bytes = (items.len * items.size).min(8 * BURST);
        (0..bytes.div_ceil(LINE))
            .for_each(|line| prefetch_far(items.start.wrapping_add(line * LINE)));
    }
}
