//! Rows that lie side by side in memory, so that each lane of a vector is another row.

use std::fmt;
use std::ops::Range;

use wootz_core::Result;
use wootz_core::array::{ArrayProblem, Role, Sequences};

use super::bits::MAX_STRIP;
use super::folder::{Folder, NEAR_CHUNKS, Value};
use super::items::{Items, Rows};
use super::line::{Line, Source};
use super::relay::{Grain, Relay};
use super::scan::Start;
use super::sink::{Sink, Target};
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::threads::{Job, Shared};

/// Groups of neighbouring rows. A tile is read as one line: its rows' first items, then their
/// second, and so on.
pub(super) struct Tiles {
    pub count: usize,
    /// The items in a row.
    pub len: usize,
    /// The most rows in a tile.
    pub width: usize,
    /// The extent of the rows' last mode.
    extent: usize,
    size: usize,
}

impl Tiles {
    /// For values of `size` bytes, if an operand's rows are closer together than their items.
    pub fn new(machine: &Machine, problem: &ArrayProblem, size: usize) -> Option<Self> {
        let (values, &extent) = (problem.input(Role::Values), problem.rows().last()?);
        let is_across = |operand: &&Sequences| {
            operand
                .row_steps
                .last()
                .is_some_and(|step| step.unsigned_abs() < operand.step.unsigned_abs())
        };
        let long = || problem.inputs().iter().chain(problem.outputs()).filter(|one| one.len > 1);
        if values.len.saturating_mul(extent) < 32 || !long().any(|one| is_across(&one)) {
            return None;
        }
        let strip = Grain::new(machine, 0..0, size).strip;
        // An operand that runs the other way keeps a cache line open for each row.
        let most = if long().all(|one| is_across(&one)) { strip } else { strip.min(16) };
        let width = extent
            .div_ceil(extent.div_ceil(most))
            .next_multiple_of(LINE / size)
            .min(most)
            .min(extent);
        let count = problem.row_count() / extent * extent.div_ceil(width);
        Some(Self { count, len: values.len, width, extent, size })
    }

    /// The numbers of a tile's rows.
    pub fn rows(&self, tile: usize) -> Range<usize> {
        let across = self.extent.div_ceil(self.width);
        let (outer, skip) = (tile / across * self.extent, tile % across * self.width);
        outer + skip..outer + self.extent.min(skip + self.width)
    }

    pub fn line<'a>(&self, operand: &Rows<'_>, rows: &Range<usize>) -> Line<'a> {
        let (first, steps) = (operand.row(rows.start), &operand.operand.row_steps);
        let across = Items { step: steps[steps.len() - 1], len: rows.len(), ..first };
        Line::repeated(across, first.len, first.step)
    }

    /// The grain of the widest tile, whose strips are whole steps.
    pub fn grain(&self, machine: &Machine) -> Grain {
        let mut grain = Grain::new(machine, 0..self.len * self.width, self.size);
        grain.strip -= grain.strip % self.width;
        grain
    }

    /// How many threads pay for themselves.
    pub fn threads(&self, machine: &Machine) -> usize {
        machine
            .team
            .threads_for(0.04 * (self.count * self.width * self.size) as f64 * self.len as f64)
    }
}

impl fmt::Display for Tiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vectorised across {} tiles of up to {} rows", self.count, self.width)
    }
}

/// Scans tiles in blocks of steps, each first by itself, as [`super::scan::Scan`] does a line.
pub(super) struct ColumnScan<'a, T> {
    pub folder: &'a dyn Folder<T>,
    pub tiles: &'a Tiles,
    pub values: Rows<'a>,
    pub results: Rows<'a>,
    /// These give the conversions.
    pub source: Source<'a>,
    pub target: Target<'a>,
    pub start: Start<T>,
}

/// Scratch buffers: the fold before a block, the two parts of a carry, a spare, and the block.
const BEFORE: usize = Source::BUFFERS + Sink::BUFFERS;
const CARRY: usize = BEFORE + 1;
const SPARE: usize = CARRY + 2;
const HELD: usize = SPARE + 1;

impl<T: Value> ColumnScan<'_, T> {
    /// # Safety
    /// The operands are valid for values of `T`, and coincide or do not overlap.
    pub unsafe fn run(self, machine: &Machine) -> Result<()> {
        let (grain, tiles) = (self.tiles.grain(machine), self.tiles.count);
        let (blocks, threads) = (grain.chunks(), self.tiles.threads(machine));
        // Few tiles are shared by blocks, which take turns at one carry.
        let takes_turns =
            blocks > 1 && threads > 1 && tiles < 4 * threads && !tiles.is_multiple_of(threads);
        let tasks = if takes_turns { tiles * blocks } else { tiles.min(32 * threads) };
        let job = Job { tasks, threads, ..grain.job(machine, 0.0, HELD + grain.strips) };
        let mut common = std::mem::MaybeUninit::<[[u128; MAX_STRIP]; 2]>::uninit();
        // SAFETY: the caller's promise is passed on. Each block is one thread's, and the common
        // carry, which has room for two strips, is touched only in turn.
        unsafe {
            let common = Shared::new(
                [0, 1].map(|part| common.as_mut_ptr().cast::<[u128; MAX_STRIP]>().add(part).cast()),
            );
            Relay::new(()).run(machine, job, |relay, worker| {
                let scratch = worker.scratch;
                let own = [CARRY, CARRY + 1].map(|index| grain.buffer(scratch, index).cast());
                while let Some(task) = worker.claim() {
                    let units = if takes_turns {
                        task..task + 1
                    } else {
                        let own = job.steps_of(task, tiles);
                        own.start * blocks..own.end * blocks
                    };
                    for unit in units {
                        let (rows, block) = (self.tiles.rows(unit / blocks), unit % blocks);
                        let steps = grain.chunk(block);
                        let steps = steps.start / self.tiles.width..steps.end / self.tiles.width;
                        let block = Block {
                            scan: &self,
                            grain: &grain,
                            scratch,
                            rows,
                            steps,
                            index: block,
                        };
                        let total = block.scan();
                        let has_before = match takes_turns {
                            true => relay.pass(unit, |_| block.pass(*common.get(), total)),
                            false => block.pass(own, total),
                        };
                        block.emit(machine, has_before);
                    }
                }
            })
        }
    }
}

/// Some steps of one tile. The safety of each method is as for [`ColumnScan::run`].
struct Block<'a, T> {
    scan: &'a ColumnScan<'a, T>,
    grain: &'a Grain,
    scratch: *mut u8,
    rows: Range<usize>,
    steps: Range<usize>,
    index: usize,
}

impl<T: Value> Block<'_, T> {
    fn buffer(&self, index: usize) -> *mut T {
        self.grain.buffer(self.scratch, index).cast()
    }

    /// Each strip's steps, and where it is held.
    fn strips(&self) -> impl Iterator<Item = (Range<usize>, *mut T)> {
        let each = self.grain.strip / self.scan.tiles.width;
        let starts = self.steps.clone().step_by(each).enumerate();
        starts
            .map(move |(index, at)| (at..self.steps.end.min(at + each), self.buffer(HELD + index)))
    }

    /// Scans the block by itself, and returns its last row of results.
    unsafe fn scan(&self) -> *const T {
        let ColumnScan { folder, tiles, ref values, mut source, .. } = *self.scan;
        let (width, mut last) = (self.rows.len(), None::<*const T>);
        source.line = tiles.line(values, &self.rows);
        for (steps, held) in self.strips() {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                let from = source
                    .load(steps.start * width..steps.end * width, self.grain, self.scratch)
                    .cast::<T>();
                match last {
                    Some(above) => folder.down(above, from, held, [steps.len(), width], true),
                    None => {
                        held.copy_from_nonoverlapping(from, width);
                        folder.down(
                            held,
                            from.add(width),
                            held.add(width),
                            [steps.len() - 1, width],
                            true,
                        );
                    }
                }
                last = Some(held.add((steps.len() - 1) * width));
            }
        }
        last.expect("a block has steps")
    }

    /// Works out the fold before the block, says whether there is one, and takes `total` into the
    /// carry. That has a far and a near part, as [`super::folder::Carry`] has.
    unsafe fn pass(&self, [far, near]: [*mut T; 2], total: *const T) -> bool {
        let (width, initial) = (self.rows.len(), self.scan.start.initial);
        let (before, spare) = (self.buffer(BEFORE), self.buffer(SPARE));
        // SAFETY: each is a row of the tile's width, and is read only once it has been written.
        unsafe {
            let join =
                |earlier, later, to| self.scan.folder.down(earlier, later, to, [1, width], false);
            let copy = |from: *const T, to: *mut T| to.copy_from_nonoverlapping(from, width);
            match (self.index, initial) {
                (0, Some(initial)) => (0..width).for_each(|at| before.add(at).write(initial)),
                (0, None) => {}
                (1..=NEAR_CHUNKS, None) => copy(near, before),
                _ => join(far, near, before),
            }
            let has_before = self.index > 0 || initial.is_some();
            if self.index.is_multiple_of(NEAR_CHUNKS) {
                has_before.then(|| copy(before, far));
                copy(total, near);
            } else {
                join(near, total, spare);
                copy(spare, near);
            }
            has_before
        }
    }

    unsafe fn emit(&self, machine: &Machine, has_before: bool) {
        let ColumnScan { folder, tiles, values, results, mut target, start, .. } = *self.scan;
        let (width, before) = (self.rows.len(), self.buffer(BEFORE));
        target.line = tiles.line(&results, &self.rows);
        if values.first.start != results.first.start {
            target = target.streamed(machine, results.count() * tiles.len);
        }
        let range = self.steps.start * width..self.steps.end * width;
        target.map_ahead(range.clone(), target.line.len, machine.team.threads());
        let mut sink = target.sink(range, self.grain, self.buffer(Source::BUFFERS).cast());
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if let Some(first) = start.exclusive {
                sink.write(width, false, |to| match has_before {
                    true => to.cast::<T>().copy_from_nonoverlapping(before, width),
                    false => (0..width).for_each(|at| to.cast::<T>().add(at).write(first)),
                });
            }
            for (steps, held) in self.strips() {
                let count = steps.len()
                    - usize::from(start.exclusive.is_some() && steps.end == self.steps.end);
                sink.write(count * width, false, |to| match has_before {
                    true => folder.down(before, held, to.cast(), [count, width], false),
                    false => to.cast::<T>().copy_from_nonoverlapping(held, count * width),
                });
            }
        }
    }
}
