//! Stores a desk's ranks as they settle, so that waiting for memory overlaps with sorting the rest.

use std::ops::Range;

use super::desk::{Desk, Source, Target};
use super::lanes::Word;
use crate::array::items::Items;
use crate::hardware::LINE;
use crate::simd::prefetch_far;

/// The bytes of ranks that are stored together: few enough for the stores to wait in their queue.
const BURST: usize = 1024;

pub(super) struct Drain<'a, W> {
    pub desk: &'a Desk<W>,
    pub source: Source,
    /// As long as the ranks, and apart from the source.
    pub target: Target,
    pub is_reversible: bool,
    /// As for a desk.
    pub streams: bool,
    /// How many ranks, at the start, have not been stored.
    pub left: usize,
    /// Is told which ranks are stored, and prefetches a like share of the thread's next task.
    pub ahead: &'a dyn Fn(Range<usize>),
}

impl<W: Word> Drain<'_, W> {
    /// Learns that the ranks from `start` on have settled. At 0, all that are left are stored.
    ///
    /// # Safety
    /// As for [`Desk::store`], for those ranks. The same range of the loaded ranks is not in use.
    #[inline]
    pub unsafe fn reach(&mut self, start: usize) {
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
        (self.ahead)(start..left);
        let [loaded, sorted] = [desk.loaded, desk.sorted].map(|ranks| ranks.wrapping_add(start));
        let rest = Desk { loaded, sorted, streams: self.streams, ..*desk };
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
