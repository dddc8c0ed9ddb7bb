//! The threads that share a run's tasks.
//!
//! Tasks are numbered, and claimed in order by whichever threads turn up. A run never waits for a
//! thread that has not started, so it also finishes when the caller is the only one.

mod crew;
mod placement;
mod scratch;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wootz_core::Result;

use self::crew::CrewSlot;
pub(crate) use self::scratch::Scratch;
use crate::simd::fence_streams;

/// The most threads that a team may have.
pub(crate) const MAX_THREADS: usize = 4096;

/// A caller's threads. `pool(count, job)` calls `job` up to `count` times, in parallel as far as
/// it can, and returns when those calls have.
pub type Pool = Arc<dyn Fn(usize, &(dyn Fn() + Sync)) + Send + Sync>;

/// The threads of one device.
pub(crate) struct Team {
    threads: usize,
    pool: Option<Pool>,
    crew: CrewSlot,
}

/// The size of one run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job {
    /// How many tasks there are.
    pub tasks: usize,
    /// The most threads worth using; see [`Team::threads_for`].
    pub threads: usize,
    /// The bytes that each thread needs for itself.
    pub scratch: usize,
}

impl Job {
    /// The consecutive ones of `steps` that a task does.
    pub fn steps_of(&self, task: usize, steps: usize) -> Range<usize> {
        even_part(task, self.tasks, steps)
    }
}

/// One of so many runs among `0..length`, which differ by one at most. The longer ones come first.
pub(crate) fn even_part(index: usize, parts: usize, length: usize) -> Range<usize> {
    if parts == 1 {
        return 0..length;
    }
    let start = |index: usize| index * (length / parts) + index.min(length % parts);
    start(index)..start(index + 1)
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.threads {
            0 | 1 => write!(f, "on the calling thread"),
            threads => write!(f, "{} tasks on {threads} threads", self.tasks),
        }
    }
}

/// One thread's part in a run.
pub(crate) struct Worker<'a> {
    /// [`Job::scratch`] uninitialised bytes, aligned to a cache line.
    pub scratch: *mut u8,
    claimed: Option<usize>,
    tasks: usize,
    /// `None` when this thread is the only one, and so takes the tasks without atomics.
    next: Option<&'a AtomicUsize>,
    taken: usize,
}

impl Worker<'_> {
    /// The lowest task that nobody has taken yet.
    #[inline]
    pub fn claim(&mut self) -> Option<usize> {
        let task = self.claimed.take().unwrap_or_else(|| match self.next {
            Some(next) => next.fetch_add(1, Ordering::Relaxed),
            None => self.taken,
        });
        self.taken += 1;
        (task < self.tasks).then_some(task)
    }

    /// What the next [`claim`](Self::claim) will give, so that it can be prefetched. It is `None` once
    /// this thread has had its share among so many, since another may be free first.
    pub fn reserve(&mut self, threads: usize) -> Option<usize> {
        let task = match self.next {
            Some(_) if self.tasks < (self.taken + 1) * threads => return None,
            Some(next) => *self.claimed.get_or_insert_with(|| next.fetch_add(1, Ordering::Relaxed)),
            None => self.taken,
        };
        (task < self.tasks).then_some(task)
    }
}

/// Lets the threads of a run share raw pointers. The plan sees to it that tasks do not collide.
#[derive(Clone, Copy)]
pub(crate) struct Shared<T>(T);

// SAFETY: a pointer is only an address; each use of one is in an `unsafe` block of its own.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// # Safety
    /// `value` would be `Sync` but for the raw pointers in it.
    pub unsafe fn new(value: T) -> Self {
        Self(value)
    }

    pub fn get(&self) -> &T {
        &self.0
    }
}

impl Team {
    /// Starts no thread until a run needs one.
    pub fn new(threads: usize, pool: Option<Pool>) -> Self {
        Self { threads, pool, crew: CrewSlot::default() }
    }

    /// The most threads that a run uses, the caller's included.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many threads pay for themselves on work that takes one thread this long.
    pub fn threads_for(&self, nanoseconds: f64) -> usize {
        /// Handing work over, and moving its data between caches, costs a fair part of this.
        const LEAST_SHARE: f64 = 4000.0;
        ((nanoseconds / LEAST_SHARE) as usize).clamp(1, self.threads)
    }

    /// Into how many equal tasks to cut work that takes one thread this long. Several for each
    /// thread even out their speeds, but one each keeps a short job's data in the same caches from
    /// run to run.
    pub fn tasks_for(&self, nanoseconds: f64) -> usize {
        const LEAST_TASK: f64 = 50_000.0;
        match self.threads_for(nanoseconds) {
            1 => 1,
            threads => threads * ((nanoseconds / LEAST_TASK) as usize / threads).clamp(1, 32),
        }
    }

    /// A job of `steps` that all take as long, and this long together on one thread.
    pub fn job(&self, steps: usize, nanoseconds: f64, scratch: usize) -> Job {
        let tasks = self.tasks_for(nanoseconds).min(steps);
        Job { tasks, threads: self.threads_for(nanoseconds).min(tasks), scratch }
    }

    /// Calls `body` once on each thread that takes part; it claims tasks until none is left.
    /// Returns when all are done and their stores, streaming ones included, are visible.
    ///
    /// Fails, before any task has run, if there is no memory for the caller's scratch.
    pub fn run(&self, job: Job, body: &(dyn Fn(&mut Worker<'_>) + Sync)) -> Result<()> {
        let Job { tasks, scratch: bytes, .. } = job;
        let threads = job.threads.min(self.threads).min(tasks);
        let own = Scratch::take(bytes)?;
        if threads <= 1 {
            body(&mut Worker { scratch: own.start(), claimed: None, tasks, next: None, taken: 0 });
            fence_streams();
            return Ok(());
        }
        let next = AtomicUsize::new(0);
        let work = |scratch: &Scratch| {
            // A thread that comes too late is spared whatever `body` does to get ready.
            let first = next.fetch_add(1, Ordering::Relaxed);
            if first < tasks {
                let (scratch, claimed) = (scratch.start(), Some(first));
                body(&mut Worker { scratch, claimed, tasks, next: Some(&next), taken: 0 });
                fence_streams();
            }
        };
        // A helper that gets no scratch leaves its share to the others.
        let help = || Scratch::take(bytes).iter().for_each(work);
        match &self.pool {
            Some(pool) => {
                pool(threads, &help);
                work(&own);
            }
            None => self.crew.run(threads - 1, &help, &mut || work(&own)),
        }
        Ok(())
    }
}
