//! One thread's scratch, where keys are loaded as ranks, put in order, and stored again.

use std::iter::repeat_n;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use wootz_core::Result;

use super::lanes::Word;
use super::moves::{gather, write_indices};
use super::partition::{Bounds, Part};
use super::quick;
use super::rank::{Coding, Survey};
use crate::Isa;
use crate::array::items::Items;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::simd::{vectorised, with_simd};
use crate::threads::{Job, Scratch, Worker};

/// Keys, and what moves with them.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub keys: Items,
    /// If there are none, each key's value is its index.
    pub values: Option<Items>,
    /// The index of the first key.
    pub first: usize,
}

/// Where keys and their values or indices go.
#[derive(Clone, Copy)]
pub(super) struct Target<T = Items> {
    pub keys: Option<T>,
    pub values: Option<T>,
}

impl Source {
    pub fn slice(self, range: Range<usize>) -> Self {
        let values = self.values.map(|values| values.slice(range.clone()));
        Self { first: self.first + range.start, keys: self.keys.slice(range), values }
    }
}

impl<T> Target<T> {
    #[inline]
    pub fn map<U>(self, change: impl Fn(T) -> U) -> Target<U> {
        Target { keys: self.keys.map(&change), values: self.values.map(&change) }
    }
}

impl Target {
    pub fn slice(self, range: Range<usize>) -> Self {
        self.map(|items| items.slice(range.clone()))
    }
}

/// What a plan knows of its threads' desks.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub coding: Coding,
    /// The most keys that a desk holds.
    pub capacity: usize,
    /// The bytes that it has besides, for its user.
    pub extra: usize,
}

impl Room {
    /// An odd number of cache lines, so that the arrays fall in different sets.
    fn array_bytes<W>(&self) -> usize {
        ((self.capacity * size_of::<W>()).div_ceil(LINE) | 1) * LINE
    }

    fn bytes<W>(&self) -> usize {
        4 * self.array_bytes::<W>() + self.extra
    }

    /// Calls `body` with a desk on each thread that takes part in the job.
    pub fn run<W>(
        &self,
        machine: &Machine,
        job: Job,
        body: &(impl Fn(&Desk<W>, &mut Worker<'_>) + Sync),
    ) -> Result<()> {
        let job = Job { scratch: self.bytes::<W>(), ..job };
        machine.team.run(job, &|worker| body(&self.desk(machine.isa, worker.scratch), worker))
    }

    /// Calls `body` with a desk on this thread.
    pub fn alone<W, R>(&self, machine: &Machine, body: impl FnOnce(&Desk<W>) -> R) -> Result<R> {
        let scratch = Scratch::take(self.bytes::<W>())?;
        Ok(body(&self.desk(machine.isa, scratch.start())))
    }

    /// Calls `work` with a desk, each task of the job, and that task's range of the steps.
    pub fn each_range<W>(
        &self,
        machine: &Machine,
        job: Job,
        steps: usize,
        work: &(impl Fn(&Desk<W>, usize, Range<usize>) + Sync),
    ) -> Result<()> {
        self.run(machine, job, &|desk, worker| {
            while let Some(task) = worker.claim() {
                work(desk, task, job.steps_of(task, steps));
            }
        })
    }

    fn desk<W>(&self, isa: Isa, scratch: *mut u8) -> Desk<W> {
        let array = |index: usize| scratch.wrapping_add(index * self.array_bytes::<W>());
        let coding = self.coding;
        let tags = 2 * self.array_bytes::<W>() / size_of::<W>();
        Desk {
            isa,
            coding,
            capacity: self.capacity,
            loaded: array(0).cast(),
            sorted: array(1).cast(),
            tags,
            extra: array(4),
            streams: false,
        }
    }
}

/// Two arrays of ranks, each with an array of tags, which are the keys' positions in their source.
///
/// The unsafe methods need valid items, and ranges within the capacity whose ranks, and tags if
/// these are used, have been written.
pub(super) struct Desk<W> {
    pub isa: Isa,
    pub coding: Coding,
    pub capacity: usize,
    pub loaded: *mut W,
    pub sorted: *mut W,
    /// The words from a rank to its tag.
    pub tags: usize,
    pub extra: *mut u8,
    /// Whether keys are stored past the caches, where they can be.
    pub streams: bool,
}

impl<W: Word> Desk<W> {
    /// Ranks keys into `loaded` from `at` on. May overwrite the same range of `sorted`.
    #[inline]
    pub unsafe fn load(&self, keys: Items, at: usize) -> Survey {
        // SAFETY: the caller's promise is passed on, and keys are no wider than ranks.
        unsafe {
            let packed = keys.packed(self.sorted.add(at).cast());
            self.coding.encode(self.isa, packed, self.loaded.add(at), keys.len)
        }
    }

    /// Tags the loaded ranks from `at` on with these positions.
    pub unsafe fn tag(&self, at: usize, positions: Range<usize>) {
        // SAFETY: the caller's promise is passed on.
        with_simd!(self.isa, S => unsafe {
            let tags = self.loaded.add(self.tags + at);
            vectorised!(S, move for offset in 0..positions.len() {
                tags.add(offset).write(W::cut((positions.start + offset) as u64));
            })
        })
    }

    /// Loads all of a source, and tags it unless the ranks are all that `target` needs.
    pub unsafe fn load_for(&self, source: Source, target: Target) -> (Part<W>, Survey) {
        let len = source.keys.len;
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let survey = self.load(source.keys, 0);
            let is_tagged = target.values.is_some() || !survey.is_reversible;
            if is_tagged {
                self.tag(0, 0..len);
            }
            (self.part(len, survey.bounds, is_tagged), survey)
        }
    }

    /// The first `len` loaded ranks, bound for `sorted`.
    #[inline]
    pub fn part(&self, len: usize, bounds: Bounds, is_tagged: bool) -> Part<W> {
        let tags = if is_tagged { self.tags } else { 0 };
        Part { from: self.loaded, to: self.sorted, spare: self.loaded, len, bounds, tags }
    }

    /// Sorts each of the consecutive sequences of these lengths that make up a source. The target
    /// may coincide with it; `extra` then needs room for the values.
    #[inline]
    pub unsafe fn sort(&self, source: Source, target: Target, lens: impl Iterator<Item = usize>) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let (whole, survey) = self.load_for(source, target);
            quick::sort_each(self.isa, whole, lens, usize::MAX);
            self.store(source, target, survey.is_reversible);
        }
    }

    /// As [`Self::sort`], for rows of `len` whose indices each count from 0. The target has only
    /// the first `kept` of each, which is less than `len` only if it has indices.
    pub unsafe fn sort_rows(&self, source: Source, target: Target, [len, kept]: [usize; 2]) {
        let rows = source.keys.len / len;
        // SAFETY: the caller's promise is passed on, and the rows lie among the ranks.
        unsafe {
            let (whole, survey) = self.load_for(source, target);
            quick::sort_each(self.isa, whole, repeat_n(len, rows), kept);
            let tags = self.sorted.add(self.tags);
            for row in 1..if kept < len { rows } else { 0 } {
                for (from, to) in (row * len..).zip(row * kept..(row + 1) * kept) {
                    self.sorted.add(to).write(self.sorted.add(from).read());
                    tags.add(to).write(tags.add(from).read());
                }
            }
            self.store_keys(source, target, survey.is_reversible);
            if source.values.is_none() && target.values.is_some() {
                for row in 1..rows {
                    for tag in slice::from_raw_parts_mut(tags.add(row * kept), kept) {
                        *tag = W::cut((tag.index() - row * len) as u64);
                    }
                }
            }
            self.store_values(source, target);
        }
    }

    /// Fills the target from `sorted`, and from the source by the tags.
    pub unsafe fn store(&self, source: Source, target: Target, is_reversible: bool) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.store_keys(source, target, is_reversible);
            self.store_values(source, target);
        }
    }

    unsafe fn store_keys(&self, source: Source, target: Target, is_reversible: bool) {
        let Some(keys) = target.keys else { return };
        // SAFETY: the caller's promise is passed on. In place, the loaded ranks have been used up.
        unsafe {
            if !is_reversible {
                return self.fetch(source.keys, keys, self.loaded.cast());
            } else if keys.is_packed() {
                return self.coding.decode(self.isa, self.sorted, keys, self.streams);
            }
            let mut strip = [MaybeUninit::<u64>::uninit(); 256];
            for start in (0..keys.len).step_by(strip.len()) {
                let keys = keys.slice(start..keys.len.min(start + strip.len()));
                let packed = keys.packed_at(strip.as_mut_ptr().cast());
                self.coding.decode(self.isa, self.sorted.add(start), packed, false);
                packed.copy_to(keys);
            }
        }
    }

    unsafe fn store_values(&self, source: Source, target: Target) {
        let Some(to) = target.values else { return };
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let tags = self.sorted.add(self.tags);
            match source.values {
                None => write_indices(self.isa, tags, source.first, to),
                Some(from) if from.size == to.size => self.fetch(from, to, self.extra),
                // These are indices, which waited in the workspace as words.
                Some(from) => {
                    gather(from, tags, Items { len: to.len, ..from.packed_at(tags.cast()) });
                    write_indices(self.isa, tags, 0, to);
                }
            }
        }
    }

    /// Gathers by the sorted tags; in place, through a copy in `spare`.
    unsafe fn fetch(&self, mut from: Items, to: Items, spare: *mut u8) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if from.start == to.start {
                from.copy_to(from.packed_at(spare));
                from = from.packed_at(spare);
            }
            gather(from, self.sorted.add(self.tags), to);
        }
    }
}
