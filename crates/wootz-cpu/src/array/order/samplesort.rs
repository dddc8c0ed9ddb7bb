//! Sorts one long sequence on all threads, in two passes over memory.
//!
//! Splitters from a sample cut the order into *buckets*. First each *chunk* of the sequence is
//! partitioned by them on a desk, and stored at the same place in the workspace. Then each bucket
//! collects its piece of every chunk, is sorted on a desk, and goes to the output.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wootz_core::Result;

use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use super::partition::{Part, split};
use super::quick;
use crate::array::items::Items;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::simd::prefetch_far;
use crate::threads::{Job, Shared, Worker};

/// Keys in the sample for each bucket.
const OVERSAMPLING: usize = 32;
/// A desk holds this many chunks: one of ties with a splitter, and three times a bucket's mean.
const CHUNKS_ON_A_DESK: usize = 4;

/// The first rank of a bucket. Equal ranks are told apart by their chunk, and so are spread over
/// buckets like any others.
#[derive(Clone, Copy)]
struct Splitter {
    rank: u64,
    chunk: usize,
}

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
        let shared = (8 * self.threads).min(len.div_ceil(1024));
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

    /// Where the keys, the values, the splitters and the table end.
    fn layout(&self, len: usize) -> [usize; 4] {
        let chunks = self.chunks(len);
        let table = chunks * (chunks + 1) * size_of::<u32>();
        let mut end = 0;
        [len * self.sizes[0], len * self.sizes[1], chunks * size_of::<Splitter>(), table].map(
            |bytes| {
                end += bytes.next_multiple_of(LINE);
                end
            },
        )
    }

    /// Enough for any sequence of up to `len`.
    pub fn workspace_size(&self, len: usize) -> usize {
        self.layout(len)[3]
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
        let [values, splitters, table, _] = self.layout(len).map(|at| workspace.wrapping_add(at));
        let values =
            target.values.map(|like| Items { size: self.sizes[1], ..like }.packed_at(values));
        let waiting = Source { keys: source.keys.packed_at(workspace), values, first: 0 };
        let (chunks, splitters, table) = (self.chunks(len), splitters.cast(), table.cast());
        let chunk = len.div_ceil(chunks);
        let passes = Passes { source, waiting, target, chunks, chunk, splitters, table };
        // SAFETY: the tasks of a step write apart from one another, and read only what earlier
        // steps wrote.
        let passes = unsafe { Shared::new(passes) };
        let step = |tasks: usize, work: &(dyn Fn(&Passes, &Desk<W>, usize) + Sync)| {
            let job = Job { tasks, threads: self.threads, scratch: room.bytes::<W>() };
            machine.team.run(job, &|worker: &mut Worker<'_>| {
                // SAFETY: the job has the room's scratch.
                let desk = unsafe { room.desk(worker.scratch) };
                while let Some(task) = worker.claim() {
                    work(passes.get(), &desk, task);
                }
            })
        };
        // SAFETY: the caller's promise is passed on. Chunks and the sample fit a desk by its size,
        // and buckets are only sorted once they have been seen to.
        unsafe {
            // A bucket overflows less than once in 10^10 samples, and no input can foresee one.
            let overflows = AtomicBool::new(true);
            while overflows.swap(false, Relaxed) {
                step(1, &|passes, desk, _| passes.choose_splitters(desk, room.capacity))?;
                step(chunks, &|passes, desk, chunk| passes.partition(desk, chunk))?;
                step(chunks.div_ceil(LINE), &|passes, _, group| {
                    if passes.has_overflow(group, room.capacity) {
                        overflows.store(true, Relaxed);
                    }
                })?;
            }
            step(chunks, &|passes, desk, bucket| passes.sort(desk, bucket))
        }
    }
}

/// One run. The safety of each step is argued in [`SampleSort::run`].
struct Passes {
    source: Source,
    /// The copy in the workspace.
    waiting: Source,
    target: Target,
    chunks: usize,
    /// The length of a chunk.
    chunk: usize,
    /// One for each bucket. The first is not used.
    splitters: *mut Splitter,
    /// For each chunk, where each of its pieces starts in it, and where the last ends.
    table: *mut u32,
}

impl Passes {
    fn starts(&self, chunk: usize) -> *mut u32 {
        self.table.wrapping_add(chunk * (self.chunks + 1))
    }

    unsafe fn choose_splitters<W: Word>(&self, desk: &Desk<W>, capacity: usize) {
        let keys = self.source.keys;
        let count = (OVERSAMPLING * self.chunks).min(capacity).min(keys.len);
        let mut random = RandomState::new().hash_one(());
        // SAFETY: each sampled key is from its own stretch of the source.
        unsafe {
            let strata = Job { tasks: count, threads: 1, scratch: 0 };
            let (positions, sample) = (desk.loaded.add(desk.tags), desk.sorted.cast());
            for at in 0..count {
                random = random.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
                let stratum = strata.steps_of(at, keys.len);
                let offset = (u128::from(random) * stratum.len() as u128) >> 64;
                positions.add(at).write(W::cut(stratum.start as u64 + offset as u64));
            }
            let sample = Items { len: count, ..keys.packed_at(sample) };
            super::moves::gather(keys, positions, sample);
            let survey = desk.load(sample, 0);
            quick::sort(desk.isa, desk.part(count, survey.bounds, true), count);
            for bucket in 0..self.chunks {
                let rank = desk.sorted.add(bucket * count / self.chunks);
                let chunk = rank.add(desk.tags).read().index() / self.chunk;
                self.splitters.add(bucket).write(Splitter { rank: rank.read().into(), chunk });
            }
        }
    }

    unsafe fn partition<W: Word>(&self, desk: &Desk<W>, chunk: usize) {
        let [start, end] = [chunk, chunk + 1].map(|at| (at * self.chunk).min(self.source.keys.len));
        let source = self.source.slice(start..end);
        let Source { keys, values, .. } = self.waiting.slice(start..end);
        let target = Target { keys: Some(keys), values };
        // SAFETY: see the type.
        unsafe {
            let (part, survey) = desk.load_for(source, target);
            self.distribute(desk, part, (chunk, 0), 0..self.chunks);
            self.starts(chunk).add(self.chunks).write(part.len as u32);
            desk.store(source, target, survey.is_reversible);
        }
    }

    /// Partitions the part of a chunk that begins at `start` and belongs to these buckets.
    unsafe fn distribute<W: Word>(
        &self,
        desk: &Desk<W>,
        part: Part<W>,
        (chunk, start): (usize, usize),
        buckets: Range<usize>,
    ) {
        // SAFETY: see the type. The greater side of each split is finished first.
        unsafe {
            if buckets.len() == 1 || part.len == 0 {
                buckets.for_each(|bucket| self.starts(chunk).add(bucket).write(start as u32));
                return part.settle();
            }
            let middle = buckets.start.midpoint(buckets.end);
            let splitter = self.splitters.add(middle).read();
            let pivot = u128::from(splitter.rank) + u128::from(chunk < splitter.chunk);
            let [lesser, greater] = split(desk.isa, part, pivot);
            self.distribute(desk, greater, (chunk, start + lesser.len), middle..buckets.end);
            self.distribute(desk, lesser, (chunk, start), buckets.start..middle);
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
    unsafe fn has_overflow(&self, group: usize, capacity: usize) -> bool {
        let mut lens = [0; LINE];
        for chunk in 0..self.chunks {
            for (len, bucket) in lens.iter_mut().zip(group * LINE..self.chunks) {
                // SAFETY: see the type.
                *len += unsafe { self.piece(chunk, bucket) }.len();
            }
        }
        lens.iter().any(|&len| len > capacity)
    }

    unsafe fn sort<W: Word>(&self, desk: &Desk<W>, bucket: usize) {
        const AHEAD: usize = 4;
        // SAFETY: see the type.
        unsafe {
            let in_workspace = |chunk: usize| {
                let Range { start, end } = self.piece(chunk, bucket);
                chunk * self.chunk + start..chunk * self.chunk + end
            };
            let collected = self.waiting.keys.packed_at(desk.sorted.cast());
            let (mut start, mut len) = (0, 0);
            for chunk in 0..self.chunks {
                let next = self.waiting.slice(in_workspace((chunk + AHEAD).min(self.chunks - 1)));
                [next.keys].into_iter().chain(next.values).for_each(prefetch);
                let keys = self.waiting.keys.slice(in_workspace(chunk));
                keys.copy_to(collected.slice(len..len + keys.len));
                start += self.piece(chunk, bucket).start;
                len += keys.len;
            }
            let survey = desk.load(collected.slice(0..len), 0);
            let is_tagged = self.target.values.is_some() || !survey.is_reversible;
            if is_tagged {
                (0..self.chunks).map(in_workspace).fold(0, |at, positions| {
                    desk.tag(at, positions.clone());
                    at + positions.len()
                });
            }
            quick::sort(desk.isa, desk.part(len, survey.bounds, is_tagged), len);
            desk.store(self.waiting, self.target.slice(start..start + len), survey.is_reversible);
        }
    }
}

/// Asks for packed items, or for as many as are worth asking for at once.
fn prefetch(items: Items) {
    let bytes = (items.len * items.size).min(32 * LINE);
    (0..bytes).step_by(LINE).for_each(|at| prefetch_far(items.start.wrapping_add(at)));
}
