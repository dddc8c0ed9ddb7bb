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
use super::drain::Drain;
use super::lanes::Word;
use super::partition::{Part, split};
use super::quick;
use super::rank::Survey;
use crate::array::items::Items;
use crate::backend::Machine;
use crate::hardware::LINE;

use crate::threads::{Job, Shared};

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
        let bytes = self.workspace_size(len) as f64;
        let streams = machine.streams(bytes, 2.0 * bytes);
        let passes = Passes { source, waiting, target, streams, chunks, chunk, splitters, table };
        // SAFETY: the tasks of a step write apart from one another, and read only what earlier
        // steps wrote.
        let passes = unsafe { Shared::new(passes) };
        let step = |tasks: usize, work: &Step<'_, W>| {
            let job = Job { tasks, threads: self.threads, scratch: 0 };
            // Threads that fault on the same huge page each clear a copy, so they work far apart.
            let regions = Job { tasks: (4 * self.threads).min(tasks), ..job };
            let spread =
                |task| regions.steps_of(task % regions.tasks, tasks).start + task / regions.tasks;
            room.run(machine, job, &|desk, worker| {
                let mut next = None;
                while let Some(task) = next.or_else(|| worker.claim()) {
                    // A task that is claimed early can be prefetched, but the last are better shared.
                    next = (task + 2 * self.threads < tasks).then(|| worker.claim()).flatten();
                    work(passes.get(), desk, spread(task), next.map(spread));
                }
            })
        };
        // SAFETY: the caller's promise is passed on. Chunks and the sample fit a desk by its size,
        // and buckets are only sorted once they have been seen to.
        unsafe {
            // A bucket overflows less than once in 10^10 samples, and no input can foresee one.
            let overflows = AtomicBool::new(true);
            while overflows.swap(false, Relaxed) {
                step(1, &|passes, desk, _, _| passes.choose_splitters(desk, room.capacity))?;
                step(chunks, &|passes, desk, chunk, next| passes.partition(desk, chunk, next))?;
                step(chunks.div_ceil(LINE), &|passes, _, group, _| {
                    if passes.has_overflow(group, room.capacity) {
                        overflows.store(true, Relaxed);
                    }
                })?;
            }
            step(chunks, &|passes, desk, bucket, next| passes.sort(desk, bucket, next))
        }
    }
}

/// Does a task on a desk, knowing the thread's next.
type Step<'a, W> = dyn Fn(&Passes, &Desk<W>, usize, Option<usize>) + Sync + 'a;

/// One run. The safety of each step is argued in [`SampleSort::run`].
struct Passes {
    source: Source,
    /// The copy in the workspace.
    waiting: Source,
    target: Target,
    streams: bool,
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

    fn range_of(&self, chunk: usize) -> Range<usize> {
        let len = self.source.keys.len;
        len.min(chunk * self.chunk)..len.min((chunk + 1) * self.chunk)
    }

    unsafe fn partition<W: Word>(&self, desk: &Desk<W>, chunk: usize, next: Option<usize>) {
        let source = self.source.slice(self.range_of(chunk));
        let Source { keys, values, .. } = self.waiting.slice(self.range_of(chunk));
        let target = Target { keys: Some(keys), values };
        let ahead = &|range: Range<usize>| {
            next.inspect(|&next| self.source.slice(self.range_of(next)).slice(range).prefetch());
        };
        // SAFETY: see the type.
        unsafe {
            let (part, Survey { is_reversible, .. }) = desk.load_for(source, target);
            let mut drain = Drain {
                desk,
                source,
                target,
                is_reversible,
                streams: self.streams,
                left: part.len,
                ahead,
            };
            self.starts(chunk).add(self.chunks).write(part.len as u32);
            self.distribute(&mut drain, part, chunk, 0..self.chunks);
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
                return drain.reach(start);
            }
            let middle = buckets.start.midpoint(buckets.end);
            let splitter = self.splitters.add(middle).read();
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

    unsafe fn sort<W: Word>(&self, desk: &Desk<W>, bucket: usize, next: Option<usize>) {
        // SAFETY: see the type.
        unsafe {
            let in_workspace = |chunk: usize, bucket: usize| {
                let Range { start, end } = self.piece(chunk, bucket);
                chunk * self.chunk + start..chunk * self.chunk + end
            };
            let (mut start, mut len, mut survey) = (0, 0, Survey::EMPTY);
            for chunk in 0..self.chunks {
                let keys = self.waiting.keys.slice(in_workspace(chunk, bucket));
                survey = survey.and(desk.load(keys, len));
                start += self.piece(chunk, bucket).start;
                len += keys.len;
            }
            let Survey { bounds, is_reversible } = survey;
            let is_tagged = self.target.values.is_some() || !is_reversible;
            if is_tagged {
                (0..self.chunks).map(|chunk| in_workspace(chunk, bucket)).fold(
                    0,
                    |at, positions| {
                        desk.tag(at, positions.clone());
                        at + positions.len()
                    },
                );
            }
            let ahead = &|range: Range<usize>| {
                let Some(next) = next else { return };
                let [first, end] = [range.start, range.end].map(|at| at * self.chunks / len.max(1));
                (first..end)
                    .for_each(|chunk| self.waiting.slice(in_workspace(chunk, next)).prefetch());
            };
            let (source, target) = (self.waiting, self.target.slice(start..start + len));
            let mut drain = Drain {
                desk,
                source,
                target,
                is_reversible,
                streams: self.streams,
                left: len,
                ahead,
            };
            let progress =
                &mut |settled: *mut W| drain.reach(settled.offset_from_unsigned(desk.sorted));
            quick::sort_and_tell(desk.isa, desk.part(len, bounds, is_tagged), len, progress);
            drain.reach(0);
        }
    }
}
