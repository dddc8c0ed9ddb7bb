//! Histograms. Each task counts into tables of its own, and adds them to the output at its end.

mod edges;
mod ruler;

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use wootz_core::array::{ArrayProblem, Bins, Role};
use wootz_core::{DType, Result};

use self::edges::{Edges, Reader, Stated};
use self::ruler::{MAX_BINS, Ruler, Sample, cells_for};
use super::Method;
use super::items::{Items, Run};
use super::line::Source;
use super::relay::Grain;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::threads::Job;

/// The most rows that are counted together because they share cache lines.
const MAX_GROUP: usize = 16;
/// The most copies of a row's counters. Neighbouring samples go to different ones, so that equal
/// samples do not wait for each other.
const MAX_COPIES: usize = 8;
/// The samples whose slots are found together.
const BLOCK: usize = 256;

/// How a sample finds its counter.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Each value of a byte has one, and finds its bin at the end, which a long row repays.
    Bytes,
    /// By a [`Ruler`] of this type.
    Ruled(DType),
    /// It is in the output, and found by bisection: tables would cost more than they save.
    Bisected,
}

pub(super) struct Histogram {
    bins: Bins,
    closed: bool,
    way: Way,
    samples: Reader,
    edges: Option<Reader>,
    grain: Grain,
    /// The rows in a group, and the parts that each is cut into.
    group: usize,
    parts: usize,
    copies: usize,
    /// The counters in a copy, with padding.
    counters: usize,
    cells: usize,
    /// The bytes of a row's counters and ruler.
    table: usize,
    /// Whether the tables are too large for the threads' scratch.
    takes_workspace: bool,
    job: Job,
}

impl Histogram {
    pub fn new(machine: &Machine, problem: &ArrayProblem, bins: Bins, closed: bool) -> Self {
        let (values, count) = (problem.input(Role::Values), problem.output(Role::Count).len);
        let (len, rows, dtype) = (values.len, problem.row_count(), values.dtype);
        let mut way = match dtype {
            _ if dtype.size() == 1 && len >= machine.caches.l1 => Way::Bytes,
            _ if len < count / 8 || count > MAX_BINS => Way::Bisected,
            _ if (dtype.size() < 4 || dtype == DType::F32) && count <= 1 << 16 => {
                Way::Ruled(DType::F32)
            }
            _ => Way::Ruled(DType::F64),
        };
        let cells = cells_for(count, len);
        let (slots, thresholds) = match way {
            Way::Bytes => (256, 0),
            Way::Ruled(dtype) => (count + 2, (count + 1) * dtype.size() + 4 * cells),
            Way::Bisected => (0, 0),
        };
        // An odd number of lines keeps the copies of one counter in different sets of the cache.
        let counters = (slots.div_ceil(LINE / 4) | 1) * (LINE / 4);
        let copies = (machine.caches.l1 / 2 / (4 * counters)).max(2).min(len / (16 * counters));
        let copies = 1 << copies.clamp(1, MAX_COPIES).ilog2();
        let mut table = 4 * copies * counters + thresholds.next_multiple_of(LINE);
        let shares_lines = values
            .row_steps
            .last()
            .is_some_and(|step| step.unsigned_abs() < values.step.unsigned_abs().min(LINE));
        let most = if shares_lines { (machine.caches.l2 / 2 / table).min(MAX_GROUP) } else { 1 };
        let group = most.min(problem.rows().last().copied().unwrap_or(1)).max(1);

        let nanoseconds = rows as f64 * (0.6 * len as f64 + 3.0 * count as f64);
        let (groups, mut tasks) = (rows.div_ceil(group), machine.team.tasks_for(nanoseconds));
        let mut takes_workspace = table > machine.caches.l2;
        if takes_workspace {
            tasks = tasks.min(machine.team.threads());
            match problem.workspace_limit() / table {
                0 => (way, table, takes_workspace) = (Way::Bisected, 0, false),
                room => tasks = tasks.min(room),
            }
        }
        // A part must repay its tables, and no counter may overflow.
        let repaid = if way == Way::Bisected { len } else { len / (2 * slots) };
        let ample = (len / (512 * slots.max(1))).max(machine.team.threads());
        let parts =
            tasks.div_ceil(groups.max(1)).min(repaid).min(ample).max(len.div_ceil(1 << 31)).max(1);
        let grain = Grain::new(machine, 0..len, 4);
        let buffers = grain.job(machine, 0.0, Source::BUFFERS).scratch;
        let scratch = buffers + if takes_workspace { 0 } else { group * table };
        let tasks = tasks.min(groups * parts);
        let job = Job { tasks, threads: machine.team.threads_for(nanoseconds).min(tasks), scratch };
        let edges =
            problem.find_input(Role::Edges).map(|edges| Reader::new(machine.isa, edges.dtype));
        let samples = Reader::new(machine.isa, dtype);
        Self {
            bins,
            closed,
            way,
            samples,
            edges,
            grain,
            group,
            parts,
            copies,
            counters,
            cells,
            table,
            takes_workspace,
            job,
        }
    }

    fn edges(&self, run: Run<'_>, row: usize) -> Edges {
        let stated = match self.bins {
            Bins::Even(dtype) => {
                let pairs = run.arguments.scalars.as_chunks().0;
                let [low, high] =
                    pairs[row.min(pairs.len() - 1)].map(|bound| bound.to_complex().re);
                Stated::Even { low, high, dtype }
            }
            Bins::Edges => {
                Stated::Given(run.input(Role::Edges).row(row), self.edges.expect("there are edges"))
            }
        };
        Edges { stated, bins: run.output(Role::Count).first.len, closed: self.closed }
    }

    /// Counts one task's parts of groups.
    ///
    /// # Safety
    /// As for [`Method::run`], with the job's scratch; and `T` is the ruler's type, if any.
    unsafe fn count<T: Sample>(
        &self,
        machine: &Machine,
        run: Run<'_>,
        task: usize,
        scratch: *mut u8,
    ) {
        let (values, counts, rows) =
            (run.input(Role::Values), run.output(Role::Count), run.problem.row_count());
        let tables = match self.takes_workspace {
            true => run.arguments.workspace.wrapping_add(task * self.table),
            false => self.grain.buffer(scratch, Source::BUFFERS),
        };
        let counters = |member: usize| tables.wrapping_add(member * self.table).cast::<u32>();
        let have_same_edges = match run.find_input(Role::Edges) {
            Some(edges) => edges.operand.row_steps.iter().all(|&step| step == 0),
            None => run.arguments.scalars.len() == 2,
        };
        let (mut rulers, mut ruled) = ([None::<Ruler<T>>; MAX_GROUP], None);
        for unit in self.job.steps_of(task, rows.div_ceil(self.group) * self.parts) {
            let first = unit / self.parts * self.group;
            let group = || (first..rows.min(first + self.group)).enumerate();
            let range =
                Job { tasks: self.parts, ..self.job }.steps_of(unit % self.parts, values.first.len);
            // SAFETY: the caller's promise is passed on, and the tables are this task's.
            unsafe {
                for (member, row) in group() {
                    let is_stale = ruled.is_none_or(|ruled| ruled != first && !have_same_edges);
                    if is_stale && matches!(self.way, Way::Ruled(_)) {
                        let (edges, dtype) = (self.edges(run, row), values.first.dtype);
                        let room = counters(member).add(self.copies * self.counters).cast();
                        let new = || {
                            Ruler::new(machine.isa, &edges, dtype.is_integral(), self.cells, room)
                        };
                        rulers[member] = (!edges.need_integers(dtype)).then(new);
                    }
                    if self.way != Way::Bisected {
                        counters(member).write_bytes(0, self.copies * self.counters);
                    }
                    if self.parts == 1 {
                        clear(counts.row(row));
                    }
                }
                ruled = Some(first);
                // Rows that share lines take turns, while those lines are in the cache.
                let turn = if self.group > 1 { self.grain.strip } else { range.len().max(1) };
                for start in range.clone().step_by(turn) {
                    for (member, row) in group() {
                        let samples = values.row(row).slice(start..range.end.min(start + turn));
                        match rulers[member] {
                            Some(ruler) => {
                                self.count_ruled(machine, ruler, samples, counters(member), scratch)
                            }
                            None if self.way == Way::Bytes => {
                                self.tally(counters(member), 0..samples.len, |at| {
                                    samples.at(at).read().into()
                                });
                            }
                            None => {
                                let (edges, counts) = (self.edges(run, row), counts.row(row));
                                let bins = (0..samples.len)
                                    .filter_map(|at| edges.bin_of(samples, self.samples, at));
                                bins.for_each(|bin| self.add(counts, bin, 1));
                            }
                        }
                    }
                }
                for (member, row) in group().filter(|_| self.way != Way::Bisected) {
                    self.deliver(run, row, counters(member));
                }
            }
        }
    }

    unsafe fn count_ruled<T: Sample>(
        &self,
        machine: &Machine,
        ruler: Ruler<T>,
        samples: Items,
        counters: *mut u32,
        scratch: *mut u8,
    ) {
        let (source, mut slots) = (Source::converted(machine.isa, samples, T::DTYPE), [0; BLOCK]);
        for strip in self.grain.strips_of(0..samples.len) {
            // SAFETY: the caller's promise is passed on, and there is a counter for every slot.
            unsafe {
                let loaded = source.load(strip.clone(), &self.grain, scratch).cast::<T>();
                for (index, block) in
                    std::slice::from_raw_parts(loaded, strip.len()).chunks(BLOCK).enumerate()
                {
                    let ahead = strip.end + index * BLOCK;
                    source.prefetch(ahead..ahead + BLOCK);
                    ruler.slots(machine.isa, block, &mut slots[..block.len()]);
                    self.tally(counters, 0..block.len(), |at| *slots.get_unchecked(at) as usize);
                }
            }
        }
    }

    /// # Safety
    /// Every copy of the counters has every slot.
    #[inline(always)]
    unsafe fn tally(
        &self,
        counters: *mut u32,
        mut samples: Range<usize>,
        slot: impl Fn(usize) -> usize,
    ) {
        let copies: [_; MAX_COPIES] = std::array::from_fn(|lane| {
            counters.wrapping_add((lane & (self.copies - 1)) * self.counters)
        });
        // SAFETY: the caller vouches for the counters.
        unsafe {
            while samples.len() >= MAX_COPIES {
                for (lane, copy) in copies.iter().enumerate() {
                    *copy.add(slot(samples.start + lane)) += 1;
                }
                samples.start += MAX_COPIES;
            }
            samples.for_each(|at| *counters.add(slot(at)) += 1);
        }
    }

    /// Adds a row's counters to the output.
    unsafe fn deliver(&self, run: Run<'_>, row: usize, counters: *mut u32) {
        let counts = run.output(Role::Count).row(row);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            for copy in 1..self.copies {
                (0..self.counters).for_each(|slot| {
                    *counters.add(slot) += *counters.add(copy * self.counters + slot)
                });
            }
            if self.way != Way::Bytes {
                return (0..counts.len)
                    .for_each(|bin| self.add(counts, bin, *counters.add(bin + 1)));
            }
            let edges = self.edges(run, row);
            for mut byte in (0..=u8::MAX).filter(|&byte| *counters.add(byte.into()) > 0) {
                let sample = Items { start: &raw mut byte, ..run.input(Role::Values).first };
                let bin = edges.bin_of(sample, self.samples, 0);
                bin.inspect(|&bin| self.add(counts, bin, *counters.add(byte.into())));
            }
        }
    }

    /// # Safety
    /// The count is valid. Others change it only atomically, and only if rows have several parts.
    #[inline]
    unsafe fn add(&self, counts: Items, bin: usize, more: u32) {
        let count = counts.at(bin).cast::<i64>();
        // SAFETY: the caller vouches for the count.
        unsafe {
            if self.parts == 1 {
                *count += i64::from(more);
            } else if more > 0 {
                AtomicI64::from_ptr(count).fetch_add(more.into(), Ordering::Relaxed);
            }
        }
    }
}

/// # Safety
/// The counts are writable.
unsafe fn clear(counts: Items) {
    // SAFETY: the caller's promise is passed on.
    (0..counts.len).for_each(|bin| unsafe { counts.set_index(bin, 0) });
}

impl Method for Histogram {
    fn workspace_size(&self) -> usize {
        if self.takes_workspace { self.job.tasks * self.table } else { 0 }
    }

    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let counts = run.output(Role::Count);
        // SAFETY: the caller vouches for the operands, and each task has its own tables.
        unsafe {
            if self.parts > 1 {
                (0..counts.count()).for_each(|row| clear(counts.row(row)));
            }
            machine.team.run(self.job, &|worker| {
                while let Some(task) = worker.claim() {
                    match self.way {
                        Way::Ruled(DType::F32) => {
                            self.count::<f32>(machine, run, task, worker.scratch)
                        }
                        _ => self.count::<f64>(machine, run, task, worker.scratch),
                    }
                }
            })
        }
    }

    fn explain(&self) -> String {
        let way = match self.way {
            Way::Bytes => format!("each byte's value is counted, in {} copies", self.copies),
            Way::Ruled(dtype) => format!(
                "bins are found in vectors of {dtype} and counted in {} copies",
                self.copies
            ),
            Way::Bisected => "each sample bisects the edges".into(),
        };
        format!("{way}\nrows in groups of {} and in {} parts, {}", self.group, self.parts, self.job)
    }
}
