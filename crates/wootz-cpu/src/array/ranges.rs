//! Many ranges of any lengths: decoding runs, and batched copies.
//!
//! The ranges are laid end to end, and that is cut evenly, so threads also share a single long one.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use wootz_core::Result;
use wootz_core::array::Role;

use super::Method;
use super::items::{Items, Run};
use super::relay::Grain;
use super::sink::{Sink, Target};
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::strip::with_word;

/// The most blocks of ranges whose total weights are kept.
const MAX_BLOCKS: usize = 256;

/// Ranges laid end to end, each as long as its weight. Sums stop at `u64::MAX`.
struct Layout<W> {
    weight: W,
    /// The ranges in a block.
    block: usize,
    /// Where each block ends.
    ends: SmallVec<[AtomicU64; MAX_BLOCKS]>,
}

impl<W: Fn(usize) -> u64 + Sync> Layout<W> {
    fn new(machine: &Machine, count: usize, weight: W) -> Result<Self> {
        let block = count.div_ceil(MAX_BLOCKS).max(64);
        let mut ends: SmallVec<[_; MAX_BLOCKS]> =
            (0..count.div_ceil(block)).map(|_| AtomicU64::new(0)).collect();
        let job = machine.team.job(ends.len(), count as f64, 0);
        machine.team.run(job, &|worker| {
            while let Some(task) = worker.claim() {
                for index in job.steps_of(task, ends.len()) {
                    let ranges = index * block..count.min((index + 1) * block);
                    let sum: u128 = ranges.map(|range| u128::from(weight(range))).sum();
                    ends[index].store(sum.try_into().unwrap_or(u64::MAX), Relaxed);
                }
            }
        })?;
        ends.iter_mut().map(AtomicU64::get_mut).fold(0, |start: u64, end| {
            *end = start.saturating_add(*end);
            *end
        });
        Ok(Self { weight, block, ends })
    }

    fn total(&self) -> u64 {
        self.ends.last().map_or(0, |end| end.load(Relaxed))
    }

    /// The range that holds a position below the total, and how far into it that is.
    fn find(&self, position: u64) -> (usize, u64) {
        let block = self.ends.partition_point(|end| end.load(Relaxed) <= position);
        let start = block.checked_sub(1).map_or(0, |previous| self.ends[previous].load(Relaxed));
        let (mut range, mut skip) = (block * self.block, position - start);
        while let Some(rest) = skip.checked_sub((self.weight)(range)) {
            (range, skip) = (range + 1, rest);
        }
        (range, skip)
    }
}

pub(super) struct DecodeRuns;

impl Method for DecodeRuns {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let (values, lengths) = (run.input(Role::Values).first, run.input(Role::Lengths).first);
        let output = run.output(Role::Values).first;
        // SAFETY: the caller vouches for the operands. Each task writes its own positions, which
        // lie below the total, so that there are runs for them.
        unsafe {
            let length = move |index| lengths.offset(index).max(0) as u64;
            let layout = Layout::new(machine, lengths.len, length)?;
            let written = layout.total().min(output.len as u64) as usize;
            let (grain, target) = (
                Grain::new(machine, 0..written, output.size),
                Target::plain(output).streamed(machine, written),
            );
            let nanoseconds =
                0.03 * (written * output.size) as f64 + 2.0 * lengths.len.min(written) as f64;
            let job = machine.team.job(
                written,
                nanoseconds,
                grain.job(machine, 0.0, Sink::BUFFERS).scratch,
            );
            machine.team.run(job, &|worker| {
                while let Some(task) = worker.claim() {
                    let own = job.steps_of(task, written);
                    let (index, skip) = layout.find(own.start as u64);
                    let (mut cursor, mut sink) = ((index, length(index) - skip), target.sink(own.clone(), &grain, worker.scratch));
                    for strip in grain.strips_of(own) {
                        sink.write(strip.len(), true, |to| {
                            cursor = match values.size {
                                1 | 2 | 4 | 8 | 16 => with_word!(values.size, Word => {
                                    repeat(cursor, length, strip.len(), |index, at| fill::<Word>(values.at(index), to, at))
                                }),
                                size => repeat(cursor, length, strip.len(), |index, at| {
                                    at.for_each(|at| to.add(at * size).copy_from_nonoverlapping(values.at(index), size));
                                }),
                            };
                        });
                    }
                }
            })?;
            run.output(Role::Count)
                .first
                .set_index(0, layout.total().try_into().unwrap_or(i64::MAX));
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "sums the lengths, and then cuts the output evenly".into()
    }
}

/// Gives `count` positions to the runs from `index` on, of which the first has `left` to go.
/// Returns the same two for the next strip.
#[inline(always)]
fn repeat(
    (mut index, mut left): (usize, u64),
    length: impl Fn(usize) -> u64,
    count: usize,
    fill: impl Fn(usize, Range<usize>),
) -> (usize, u64) {
    let mut at = 0;
    while left < (count - at) as u64 {
        fill(index, at..at + left as usize);
        (at, index) = (at + left as usize, index + 1);
        left = length(index);
    }
    fill(index, at..count);
    (index, left - (count - at) as u64)
}

/// Writes whole lines, so that a short run takes no branch.
///
/// # Safety
/// `value` is readable, and `to` has these positions and a line more.
#[inline(always)]
unsafe fn fill<Word: Copy>(value: *const u8, to: *mut u8, Range { mut start, end }: Range<usize>) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let (value, to) = (value.cast::<Word>().read_unaligned(), to.cast::<Word>());
        loop {
            (0..LINE / size_of::<Word>())
                .for_each(|lane| to.add(start + lane).write_unaligned(value));
            start = crate::strip::keep_rolled(start + LINE / size_of::<Word>());
            if start >= end {
                return;
            }
        }
    }
}

/// Copies ranges of items, or with no values, buffers of bytes.
pub(super) struct Copies;

impl Method for Copies {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        /// Starting a copy takes as long as this many bytes.
        const OVERHEAD: u64 = 128;
        let [begins, targets, lengths] =
            [Role::Begins, Role::Targets, Role::Lengths].map(|role| run.input(role).first);
        let arrays = run
            .find_input(Role::Values)
            .map(|values| [values.first, run.output(Role::Values).first]);
        let [values, output] = arrays.unwrap_or([Items { size: 1, ..lengths }; 2]);
        let size = values.size.max(1);
        let overhead = OVERHEAD.div_ceil(size as u64);
        // SAFETY: the caller vouches for the operands and the buffers, and a range that leaves
        // its array is skipped.
        unsafe {
            // Negative numbers wrap to ones that lie past every array.
            let read = move |offsets: Items, index| offsets.offset(index) as u64;
            let longest =
                if arrays.is_some() { values.len.min(output.len) } else { isize::MAX as usize };
            let length = move |index| {
                Some(read(lengths, index)).filter(|&len| len <= longest as u64).unwrap_or(0)
            };
            let layout = Layout::new(machine, lengths.len, move |index| length(index) + overhead)?;
            let total = usize::try_from(layout.total()).unwrap_or(usize::MAX);
            let job = machine.team.job(total, 0.06 * total as f64 * size as f64, 0);
            machine.team.run(job, &|worker| {
                while let Some(task) = worker.claim() {
                    let own = job.steps_of(task, total);
                    let (mut index, skip) = layout.find(own.start as u64);
                    let (mut skip, mut left) = (skip as usize, own.len());
                    while left > 0 {
                        let (len, begin, target) =
                            (length(index), read(begins, index), read(targets, index));
                        let count = (len as usize).saturating_sub(skip).min(left);
                        let fits = |start, array: Items| start <= array.len as u64 - len;
                        if arrays.is_none() && count > 0 {
                            let byte = |address| {
                                std::ptr::with_exposed_provenance_mut::<u8>(address as usize + skip)
                            };
                            byte(target).copy_from_nonoverlapping(byte(begin), count);
                        } else if count > 0 && fits(begin, values) && fits(target, output) {
                            let part = |start, array: Items| {
                                array.slice(start as usize + skip..start as usize + skip + count)
                            };
                            part(begin, values).copy_to(part(target, output));
                        }
                        left = left.saturating_sub((len + overhead) as usize - skip);
                        (index, skip) = (index + 1, 0);
                    }
                }
            })
        }
    }

    fn explain(&self) -> String {
        "sums the lengths, and then shares out the bytes evenly".into()
    }
}
