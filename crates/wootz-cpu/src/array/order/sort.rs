//! Sorts rows or segments: short ones in batches on a desk, and long ones on all threads in turn.

use std::marker::PhantomData;
use std::ops::Range;

use wootz_core::Result;
use wootz_core::array::{ArrayProblem, Role};

use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use super::moves::Block;
use super::rank::Coding;
use super::samplesort::SampleSort;
use super::{counting, desk_len, each_long, longest_alone};
use crate::array::Method;
use crate::array::items::{Items, Rows, Run};
use crate::array::pieces::Pieces;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::threads::Job;

/// A piece costs as much as this many more items.
const PIECE_OVERHEAD: usize = 8;

pub(super) struct Sort<W> {
    room: Room,
    job: Job,
    /// The most items that one thread sorts alone.
    alone: usize,
    /// The items of short pieces that are loaded together.
    batch: usize,
    /// The most items of rows that are copied together, and the bytes of each one's value.
    staged: (usize, usize),
    long: Option<SampleSort>,
    len: usize,
    word: PhantomData<W>,
}

impl<W: Word> Sort<W> {
    pub fn new(machine: &Machine, problem: &ArrayProblem, coding: Coding) -> Self {
        let len = problem.input(Role::Keys).len;
        let items = len * problem.row_count();
        let values = problem.find_input(Role::Values).map(|values| values.item_bytes());
        let indices = problem.find_output(Role::Indices).is_some();
        let value_size = values.unwrap_or(if indices { size_of::<i64>() } else { 0 });
        let cached = desk_len::<W>(machine, value_size);
        let time = items as f64 * if value_size == 0 { 3.0 } else { 8.0 };
        let threads = machine.team.threads_for(time);
        let staged = (4 * cached).min(items).min(2 * machine.caches.l2 / value_size.max(1)).max(1);
        let alone = longest_alone(items, threads).min(staged).min(len);
        let waiting = values.unwrap_or(if indices { size_of::<W>() } else { 0 });
        let long = SampleSort { sizes: [coding.size, waiting], cached, threads };
        let long = (len.min(items) > alone).then_some(long);

        let room = Room {
            coding,
            capacity: long.map_or(0, |long| long.capacity(len)).max(staged),
            extra: staged * (2 * value_size + coding.size) + 2 * LINE,
        };
        let pieces = problem.segments().map_or(problem.row_count(), |[begins, _]| begins.len);
        let job = machine.team.job(pieces, time + pieces as f64, 0);
        let batch = (cached / 32).clamp(1, staged);
        Self { room, job, alone, batch, staged: (staged, value_size), long, len, word: PhantomData }
    }

    /// The plan for a top-k whose rows are better sorted in batches than filtered one by one.
    pub fn for_top_k(
        machine: &Machine,
        problem: &ArrayProblem,
        coding: Coding,
        k: usize,
    ) -> Option<Self> {
        let keys = problem.input(Role::Keys);
        let is_interleaved = keys.row_steps.last()?.unsigned_abs() < keys.step.unsigned_abs();
        let pays = k > 0 && (is_interleaved || keys.len <= 64 + 2 * k);
        Some(Self::new(machine, problem, coding)).filter(|sort| pays && sort.long.is_none())
    }

    /// Sorts those of these segments that are short.
    ///
    /// # Safety
    /// As for [`Method::run`], and the desk is of this plan's room.
    unsafe fn segments(
        &self,
        desk: &Desk<W>,
        operands: Operands<'_>,
        pieces: &Pieces,
        mut left: Range<usize>,
    ) {
        let (source, target) = operands.row(0);
        while let Some(first) = left.next() {
            let Range { start, mut end } = pieces.get(first).range;
            if end - start > self.alone {
                continue;
            }
            while !left.is_empty() {
                let next = pieces.get(left.start).range;
                if next.start != end || next.end - start > self.batch || next.len() > self.alone {
                    break;
                }
                (end, left.start) = (next.end, left.start + 1);
            }
            let lens = (first..left.start).map(|segment| pieces.get(segment).range.len());
            // SAFETY: the caller's promise is passed on, and the batch fits the desk.
            unsafe { desk.sort(source.slice(start..end), target.slice(start..end), lens) };
        }
    }

    /// Sorts these rows, which are short but not empty. Safety is as for [`Self::segments`].
    unsafe fn rows(
        &self,
        desk: &Desk<W>,
        operands: Operands<'_>,
        extent: usize,
        mut left: Range<usize>,
    ) {
        let Operands { keys, values, target } = operands;
        let all = || [Some(keys), values, target.keys, target.values].into_iter().flatten();
        let is_flat = all().all(|rows| block(&rows, 0, 2).is_flat());
        let is_interleaved = all().any(|rows| block(&rows, 0, 2).is_interleaved());
        // Interleaved rows share cache lines, which are best fetched once.
        let least = if is_interleaved { LINE / keys.first.size } else { 1 };
        let together = (self.batch / self.len)
            .next_multiple_of(least)
            .max(least)
            .min(self.staged.0 / self.len);
        while !left.is_empty() {
            let (row, count) =
                (left.start, together.min(left.len()).min(extent - left.start % extent));
            left.start += count;
            let of = |rows: Rows<'_>| block(&rows, row, count);
            let (keys, values, target) = (of(keys), values.map(of), target.map(of));
            // SAFETY: the caller's promise is passed on, and the rows fit the desk.
            unsafe {
                if is_flat || count == 1 {
                    sort_flat(desk, keys, values, target);
                } else {
                    self.sort_staged(desk, keys, values, target);
                }
            }
        }
    }

    /// Sorts a packed copy of some rows. Safety is as for [`Self::segments`].
    unsafe fn sort_staged(
        &self,
        desk: &Desk<W>,
        keys: Block,
        values: Option<Block>,
        target: Target<Block>,
    ) {
        let value_bytes = (self.staged.0 * self.staged.1).next_multiple_of(LINE);
        // SAFETY: the desk's extra bytes hold its own copy of the values, and then these two.
        unsafe {
            let [value_room, key_room] = [1, 2].map(|index| desk.extra.add(index * value_bytes));
            let stage = |block: Block, room| {
                block.copy_to(desk.isa, block.packed_at(room));
                block.packed_at(room)
            };
            let staged = Target {
                keys: target.keys.map(|keys| keys.packed_at(key_room)),
                values: target.values.map(|values| values.packed_at(value_room)),
            };
            sort_flat(
                desk,
                stage(keys, key_room),
                values.map(|values| stage(values, value_room)),
                staged,
            );
            for (from, to) in
                staged.keys.zip(target.keys).into_iter().chain(staged.values.zip(target.values))
            {
                from.copy_to(desk.isa, to);
            }
        }
    }
}

/// # Safety
/// As for [`Desk::sort_rows`], and the blocks are flat.
unsafe fn sort_flat<W: Word>(
    desk: &Desk<W>,
    keys: Block,
    values: Option<Block>,
    target: Target<Block>,
) {
    let source = Source { keys: keys.flat(), values: values.map(Block::flat), first: 0 };
    let kept = target.keys.unwrap_or(keys).first.len;
    // SAFETY: the caller's promise is passed on.
    unsafe { desk.sort_rows(source, target.map(Block::flat), [keys.first.len, kept]) }
}

/// Rows that are neighbours in the last mode.
fn block(operand: &Rows<'_>, first: usize, rows: usize) -> Block {
    let packed = operand.first.step.wrapping_mul(operand.first.len as isize);
    let row_step = operand.operand.row_steps.last().copied().unwrap_or(packed);
    Block { first: operand.row(first), row_step, rows }
}

#[derive(Clone, Copy)]
struct Operands<'a> {
    keys: Rows<'a>,
    values: Option<Rows<'a>>,
    target: Target<Rows<'a>>,
}

impl Operands<'_> {
    fn row(self, row: usize) -> (Source, Target) {
        let of = |rows: Rows<'_>| -> Items { rows.row(row) };
        (Source { keys: of(self.keys), values: self.values.map(of), first: 0 }, self.target.map(of))
    }
}

impl<W: Word> Method for Sort<W> {
    fn workspace_size(&self) -> usize {
        self.long.map_or(0, |long| long.workspace_size(self.len))
    }

    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let values = run.find_output(Role::Values).or(run.find_output(Role::Indices));
        let target = Target { keys: run.find_output(Role::Keys), values };
        let operands =
            Operands { keys: run.input(Role::Keys), values: run.find_input(Role::Values), target };
        // SAFETY: the caller vouches for the operands and the workspace, and each piece is
        // sorted by one task or else by all threads.
        unsafe {
            let pieces = Pieces::new(machine, run, self.len)?;
            if self.len > 0 && (pieces.segments.is_some() || self.long.is_none()) {
                self.room.run(machine, self.job, &|desk, worker| {
                    while let Some(task) = worker.claim() {
                        let share = pieces.share(task, self.job.tasks, PIECE_OVERHEAD);
                        match pieces.segments {
                            Some(_) => self.segments(desk, operands, &pieces, share),
                            None => self.rows(
                                desk,
                                operands,
                                *run.problem.rows().last().unwrap_or(&1),
                                share,
                            ),
                        }
                    }
                })?;
            }
            let Some(long) = self.long else { return Ok(()) };
            each_long(&pieces, self.alone, &mut |piece| {
                let (source, target) = operands.row(piece.row);
                let ends = (source.slice(piece.range.clone()), target.slice(piece.range));
                let workspace = run.arguments.workspace;
                if counting::try_sort::<W>(machine, &self.room, ends, workspace)? {
                    return Ok(());
                }
                long.run::<W>(machine, &self.room, ends, workspace)
            })
        }
    }

    fn explain(&self) -> String {
        let bits = 8 * size_of::<W>();
        let short =
            format!("quicksort of {bits}-bit ranks for up to {} items, {}", self.alone, self.job);
        match self.long {
            Some(long) => {
                let (buckets, threads) = (long.chunks(self.len), long.threads);
                format!(
                    "{short}\nfor more, sample sort into up to {buckets} buckets on {threads} threads"
                )
            }
            None => short,
        }
    }
}
