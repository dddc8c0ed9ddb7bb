//! Places intermediate results in one block of memory, reusing the room of those that are spent.

use std::collections::{BTreeMap, BTreeSet};

use crate::spec::ALLOCATION_ALIGNMENT;

#[derive(Default)]
pub(crate) struct Arena {
    /// From the start of each block that is in use to its end.
    live: BTreeMap<usize, usize>,
    /// The size and the start of each gap that has a block after it.
    gaps: BTreeSet<(usize, usize)>,
    /// The most that was ever in use. Saturates, and the allocation then fails.
    pub size: usize,
}

impl Arena {
    /// The start of the smallest gap with room for `bytes`, or else the end of the last block.
    pub fn take(&mut self, bytes: usize) -> usize {
        let bytes = bytes.max(1).next_multiple_of(ALLOCATION_ALIGNMENT);
        let start = match self.gaps.range((bytes, 0)..).next() {
            Some(&(size, start)) => {
                self.gaps.remove(&(size, start));
                self.gaps.extend((size > bytes).then_some((size - bytes, start + bytes)));
                start
            }
            None => self.live.last_key_value().map_or(0, |(_, &end)| end),
        };
        let end = start.saturating_add(bytes);
        self.live.insert(start, end);
        self.size = self.size.max(end);
        start
    }

    pub fn release(&mut self, start: usize) {
        let Some(end) = self.live.remove(&start) else { return };
        let low = self.live.range(..start).next_back().map_or(0, |(_, &end)| end);
        self.gaps.remove(&(start - low, low));
        if let Some((&high, _)) = self.live.range(start..).next() {
            self.gaps.remove(&(high - end, end));
            self.gaps.insert((high - low, low));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spent_room_is_reused_when_it_fits() {
        let mut arena = Arena::default();
        assert_eq!([100, 1, 64].map(|bytes| arena.take(bytes)), [0, 128, 192]);
        arena.release(0);
        assert_eq!([129, 64, 64].map(|bytes| arena.take(bytes)), [256, 0, 64]);
        assert_eq!(arena.size, 448);
        [64, 192, 128].into_iter().for_each(|start| arena.release(start));
        assert_eq!(arena.take(192), 64);
    }
}
