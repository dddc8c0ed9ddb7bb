//! Chunks that fit the second-level cache, and the carry that passes from each to the next.
//!
//! A thread reads a chunk from memory, waits for the carry, hands it on, and only then writes the
//! chunk's results. Chunks are claimed in order, so it waits only for threads that are running.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::{hint, thread};

use wootz_core::Result;

use super::bits::MAX_STRIP;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::threads::{Job, Worker};

/// The most strips in a chunk.
pub(super) const MAX_STRIPS: usize = 32;

/// How a sequence is cut into chunks, and those into strips. It never depends on the threads.
#[derive(Clone, Debug)]
pub(super) struct Grain {
    pub span: Range<usize>,
    /// The items in a strip.
    pub strip: usize,
    /// The strips in a chunk.
    pub strips: usize,
    size: usize,
}

impl Grain {
    /// For these positions, and items of `size` bytes.
    pub fn new(machine: &Machine, span: Range<usize>, size: usize) -> Self {
        let strip_bytes = 1 << (machine.caches.l1 / 8).max(1).ilog2();
        let strip = (strip_bytes / size.max(1)).clamp(1, MAX_STRIP);
        // A short sequence still gets enough chunks to share out.
        let strips = (machine.caches.l2 / 8 / strip_bytes).min(span.len() / strip / 16);
        Self { span, strip, strips: strips.clamp(4, MAX_STRIPS), size }
    }

    /// An empty span has one, which is empty.
    pub fn chunks(&self) -> usize {
        self.span.len().div_ceil(self.strip * self.strips).max(1)
    }

    pub fn chunk(&self, index: usize) -> Range<usize> {
        let start = self.span.start + index * self.strip * self.strips;
        start..self.span.end.min(start + self.strip * self.strips)
    }

    pub fn strips_of(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (strip, end) = (self.strip, range.end);
        range.step_by(strip).map(move |start| start..end.min(start + strip))
    }

    /// A task for each chunk, with scratch for this many of [`Self::buffer`].
    pub fn job(&self, machine: &Machine, nanoseconds_per_byte: f64, buffers: usize) -> Job {
        let bytes = self.span.len() as f64 * self.size.max(1) as f64;
        let threads = machine.team.threads_for(bytes * nanoseconds_per_byte).min(self.chunks());
        Job { tasks: self.chunks(), threads, scratch: buffers * self.pitch() }
    }

    /// Room for a strip of the items or of any integers, and two cache lines more.
    #[inline]
    pub fn buffer(&self, scratch: *mut u8, index: usize) -> *mut u8 {
        scratch.wrapping_add(index * self.pitch())
    }

    #[inline]
    fn pitch(&self) -> usize {
        (self.strip * self.size.max(8)).next_multiple_of(LINE) + 2 * LINE
    }
}

/// A value that each chunk of a run may change in its turn.
pub(super) struct Relay<C> {
    carry: Mutex<C>,
    turns: Turns,
}

#[derive(Default)]
struct Turns {
    /// The chunk whose turn it is, at its own number's place. Waiting threads then spin on
    /// different lines.
    next: [OwnLine; 16],
    has_panicked: AtomicBool,
    first_panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[derive(Default)]
#[repr(align(64))]
struct OwnLine(AtomicUsize);

impl<C: Send> Relay<C> {
    pub fn new(carry: C) -> Self {
        Self { carry: Mutex::new(carry), turns: Turns::default() }
    }

    /// Runs a job, whose tasks all call [`Self::pass`] or none does, and returns the last carry.
    /// A panic frees the waiting threads, and is resumed on the caller's.
    pub fn run(
        self,
        machine: &Machine,
        job: Job,
        body: impl Fn(&Self, &mut Worker<'_>) + Sync,
    ) -> Result<C> {
        self.turns.run(machine, job, &|worker| body(&self, worker))?;
        Ok(self.carry.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls `step` once every earlier chunk has.
    pub fn pass<R>(&self, chunk: usize, step: impl FnOnce(&mut C) -> R) -> R {
        self.turns.wait_for(chunk);
        let result = step(&mut self.carry.lock().unwrap_or_else(PoisonError::into_inner));
        self.turns.slot(chunk + 1).store(chunk + 1, Release);
        result
    }
}

impl Turns {
    fn slot(&self, chunk: usize) -> &AtomicUsize {
        &self.next[chunk % self.next.len()].0
    }

    fn wait_for(&self, chunk: usize) {
        let mut spins = 0..256;
        while self.slot(chunk).load(Acquire) != chunk {
            if self.has_panicked.load(Relaxed) {
                resume_unwind(Box::new(()));
            }
            // With more threads than cores, the one before may need this core.
            if spins.next().is_some() { hint::spin_loop() } else { thread::yield_now() }
        }
    }

    fn run(
        &self,
        machine: &Machine,
        job: Job,
        body: &(dyn Fn(&mut Worker<'_>) + Sync),
    ) -> Result<()> {
        if job.threads <= 1 {
            return machine.team.run(job, body);
        }
        let first_panic = || self.first_panic.lock().unwrap_or_else(PoisonError::into_inner);
        machine.team.run(job, &|worker| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| body(worker))) {
                first_panic().get_or_insert(payload);
                self.has_panicked.store(true, Relaxed);
            }
        })?;
        let payload = first_panic().take();
        payload.map_or(Ok(()), |payload| resume_unwind(payload))
    }
}
