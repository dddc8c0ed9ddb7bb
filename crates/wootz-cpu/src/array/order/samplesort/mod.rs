//! Sorts one long sequence on all threads, in two passes over memory.
//!
//! Splitters from a sample cut the order into *buckets*. First each *chunk* of the sequence is
//! partitioned by them on a desk, and stored at the same place in the workspace. Then each bucket
//! collects its piece of every chunk, is sorted on a desk, and goes to the output.

mod bins;
mod drain;
mod passes;
mod splitters;

use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wootz_core::Result;

use self::bins::Ruler;
use self::passes::Passes;
use self::splitters::{OVERSAMPLING, Splitter};
use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use crate::array::items::Items;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::threads::{Job, Shared};

/// A desk holds this many chunks, which is as many times a bucket's mean. Ties with a splitter may
/// add a chunk to a bucket, or rounding the splitters may double it.
const CHUNKS_ON_A_DESK: usize = 4;

/// What sizes a sample sort.
#[derive(Clone, Copy)]
pub(super) struct SampleSort {
    /// The bytes of a key, and of a value or index in the workspace.
    pub sizes: [usize; 2],
    /// The chunk that suits the cache.
    pub cached: usize,
    pub threads: usize,
}

impl SampleSort {
    /// How many chunks there are, and as many buckets.
    pub fn chunks(&self, len: usize) -> usize {
        // The table has an entry for each pair of them, and may take a thirtieth of the data.
        let table_bytes = len * (self.sizes[0] + self.sizes[1]) / 30 + (32 << 10);
        let most = (table_bytes / size_of::<u32>()).isqrt();
        let shared = (4 * self.threads).min(len.div_ceil(4096));
        len.div_ceil(self.cached)
            .next_multiple_of(self.threads)
            .max(shared)
            .min(most)
            .min(len)
            .max(1)
    }

    /// The keys that a desk must hold, for sequences of up to `len`.
    pub fn capacity(&self, len: usize) -> usize {
        let chunks = self.chunks(len);
        // A shorter sequence's chunks suit the cache, or else are at most a hundredth longer.
        let chunk = len.div_ceil(chunks).max(self.cached);
        (CHUNKS_ON_A_DESK * chunk).max(OVERSAMPLING * chunks).min(len)
    }

    /// Where the keys, the values, the splitters, the cells and the table end.
    fn layout(&self, len: usize) -> [usize; 5] {
        let chunks = self.chunks(len);
        let [keys, values] = self.sizes.map(|size| len * size);
        let splitters = (chunks + 1) * size_of::<Splitter>();
        let table = chunks * (chunks + 1) * size_of::<u32>();
        let mut end = 0;
        [keys, values, splitters, (keys + values) / 100, table].map(|bytes| {
            end += bytes.next_multiple_of(LINE);
            end
        })
    }

    /// Enough for any sequence of up to `len`.
    pub fn workspace_size(&self, len: usize) -> usize {
        self.layout(len)[4]
    }

    /// # Safety
    /// The items are valid, and the target coincides with the source or does not overlap it. The
    /// room and the workspace are sized for it, and `W` can hold its keys and indices.
    pub unsafe fn run<W: Word>(
        &self,
        machine: &Machine,
        room: &Room,
        (source, target): (Source, Target),
        workspace: *mut u8,
    ) -> Result<()> {
        let len = source.keys.len;
        let [values, splitters, cells, table, _] =
            self.layout(len).map(|at| workspace.wrapping_add(at));
        let values =
            target.values.map(|like| Items { size: self.sizes[1], ..like }.packed_at(values));
        let waiting = Source { keys: source.keys.packed_at(workspace), values, first: 0 };
        let (chunks, bytes) = (self.chunks(len), self.workspace_size(len) as f64);
        let (chunk, streams) = (len.div_ceil(chunks), machine.streams(bytes, 2.0 * bytes));
        let deals = Ruler::pays::<W>(machine.isa, chunks, values.is_some());
        let cell_count = if deals { (table.addr() - cells.addr()) / size_of::<u16>() } else { 0 };
        // SAFETY: the caller's promise is passed on. The tasks of a step write apart from one
        // another, and read only what earlier steps wrote. Chunks and the sample fit a desk by its
        // size, and buckets are only sorted once they have been seen to.
        unsafe {
            // A bucket hardly ever overflows, and no input can foresee the next sample.
            loop {
                let ruler = room.alone(machine, |desk: &Desk<W>| {
                    let splitters = slice::from_raw_parts_mut(splitters.cast(), chunks + 1);
                    let cells = slice::from_raw_parts_mut(cells.cast(), cell_count);
                    splitters::choose(desk, (source.keys, chunk), splitters, cells)
                })?;
                let (splitters, table) =
                    (slice::from_raw_parts(splitters.cast(), chunks + 1), table.cast());
                let passes = Shared::new(Passes {
                    source,
                    waiting,
                    target,
                    streams,
                    chunks,
                    chunk,
                    splitters,
                    ruler,
                    table,
                });
                self.share::<W>(machine, room, chunks, &|desk, chunk| {
                    passes.get().partition(desk, chunk)
                })?;
                let overflows = AtomicBool::new(false);
                self.share::<W>(machine, room, chunks.div_ceil(LINE), &|_, group| {
                    overflows.fetch_or(passes.get().has_overflow(group, room.capacity), Relaxed);
                })?;
                if !overflows.into_inner() {
                    return self.share::<W>(machine, room, chunks, &|desk, bucket| {
                        passes.get().sort(desk, bucket)
                    });
                }
            }
        }
    }

    fn share<W>(
        &self,
        machine: &Machine,
        room: &Room,
        tasks: usize,
        work: &(dyn Fn(&Desk<W>, usize) + Sync),
    ) -> Result<()> {
        let job = Job { tasks, threads: self.threads, scratch: 0 };
        // Threads that fault on the same huge page each clear a copy, so they work far apart.
        let regions = Job { tasks: (4 * self.threads).min(tasks), ..job };
        room.each_range(machine, job, tasks, &|desk, task, _| {
            work(desk, regions.steps_of(task % regions.tasks, tasks).start + task / regions.tasks);
        })
    }
}
