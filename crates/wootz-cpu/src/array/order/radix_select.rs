//! Selects the first `k` keys of a stable sort on all threads, and leaves them in the input's order.

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wootz_core::Result;

use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use super::partition::{Part, split};
use crate::array::items::Items;
use crate::backend::Machine;
use crate::threads::{Job, Shared};

const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
const MOST_TASKS: usize = 1024;

/// What a desk needs besides: a count for each digit.
pub(super) const EXTRA_BYTES: usize = DIGITS * size_of::<usize>();
/// Two counts for each task.
pub(super) const WORKSPACE_BYTES: usize = MOST_TASKS * size_of::<[usize; 2]>();

pub(super) struct Selection<'a> {
    pub machine: &'a Machine,
    pub room: &'a Room,
    /// The keys that are ranked at once, which fit the room.
    pub strip: usize,
    pub source: Source,
}

impl Selection<'_> {
    /// Fills the keys and their indices, which are not empty nor longer than the source.
    ///
    /// # Safety
    /// The items are valid and do not overlap, `W` can hold the keys and their indices, and the
    /// room and the workspace have the bytes above.
    pub unsafe fn run<W: Word>(
        &self,
        [keys, indices]: [Items; 2],
        workspace: *mut u8,
    ) -> Result<()> {
        let target = Target { keys: Some(keys), values: Some(indices) };
        // SAFETY: the caller's promise is passed on. Each task has its own counts, and by their
        // sums its own range of the target.
        unsafe {
            let (last, mut ties) = self.find_last::<W>(keys.len)?;
            let counts = Shared::new(workspace.cast::<[usize; 2]>());
            self.each_task(&|desk: &Desk<W>, task, range| {
                let [mut less, mut equal] = [0, 0];
                for (_, part) in self.strips(desk, range, false) {
                    let within = split(desk.isa, part, u128::from(last) + 1)[0];
                    let [lesser, same] = split(desk.isa, within, last.into());
                    (less, equal) = (less + lesser.len, equal + same.len);
                }
                counts.get().add(task).write([less, equal]);
            })?;
            let mut start = 0;
            for count in slice::from_raw_parts_mut(*counts.get(), self.job().tasks) {
                let (less, taken) = (count[0], count[1].min(ties));
                *count = [start, taken];
                (start, ties) = (start + less + taken, ties - taken);
            }
            self.each_task(&|desk: &Desk<W>, task, range| {
                let [mut start, mut ties] = counts.get().add(task).read();
                for (source, part) in self.strips(desk, range, true) {
                    let within = split(desk.isa, part, u128::from(last) + u128::from(ties > 0))[0];
                    let mut kept = 0;
                    for from in (0..within.len).map(|at| within.from.add(at)) {
                        let is_tie = from.read().into() == last;
                        desk.sorted.add(kept + desk.tags).write(from.add(desk.tags).read());
                        kept += usize::from(!is_tie | (ties > 0));
                        ties = ties.saturating_sub(is_tie.into());
                    }
                    desk.store(source, target.slice(start..start + kept), false);
                    start += kept;
                }
            })
        }
    }

    /// The `k`-th rank, and how many of the first `k` have it. Each pass learns one digit.
    unsafe fn find_last<W: Word>(&self, mut k: usize) -> Result<(u64, usize)> {
        let [mut low, mut high] = self.room.coding.bounds();
        while low < high {
            let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(DIGIT_BITS);
            let totals = [const { AtomicUsize::new(0) }; DIGITS];
            // SAFETY: the caller's promise is passed on, and the desk's extra bytes hold the counts.
            unsafe {
                self.each_task(&|desk: &Desk<W>, _, range| {
                    desk.extra.write_bytes(0, EXTRA_BYTES);
                    let counts = &mut *desk.extra.cast::<[usize; DIGITS]>();
                    for (_, part) in self.strips(desk, range, false) {
                        let within = split(desk.isa, part, u128::from(high) + 1)[0];
                        let within = split(desk.isa, within, low.into())[1];
                        for &rank in slice::from_raw_parts(within.from, within.len) {
                            counts[((rank.into() - low) >> shift) as usize % DIGITS] += 1;
                        }
                    }
                    for (total, &count) in
                        totals.iter().zip(&*counts).filter(|(_, count)| **count > 0)
                    {
                        total.fetch_add(count, Relaxed);
                    }
                })?;
            }
            for count in totals.map(AtomicUsize::into_inner) {
                if k <= count {
                    break;
                }
                (k, low) = (k - count, low + (1 << shift));
            }
            high = high.min(low + ((1 << shift) - 1));
        }
        Ok((low, k))
    }

    fn job(&self) -> Job {
        let len = self.source.keys.len;
        self.machine.team.job(len.min(MOST_TASKS), len as f64 * 0.5, 0)
    }

    /// Calls `work` with each task's number and stretch of the source.
    fn each_task<W>(&self, work: &(impl Fn(&Desk<W>, usize, Range<usize>) + Sync)) -> Result<()> {
        self.room.each_range(self.machine, self.job(), self.source.keys.len, work)
    }

    /// Loads each strip of a stretch in turn.
    ///
    /// # Safety
    /// As for [`Self::run`], and the range is within the source.
    unsafe fn strips<W: Word>(
        &self,
        desk: &Desk<W>,
        range: Range<usize>,
        is_tagged: bool,
    ) -> impl Iterator<Item = (Source, Part<W>)> {
        range.clone().step_by(self.strip).map(move |start| {
            let source = self.source.slice(start..range.end.min(start + self.strip));
            let len = source.keys.len;
            // SAFETY: the caller's promise is passed on, and a strip fits the desk.
            unsafe {
                let survey = desk.load(source.keys, 0);
                desk.tag(0, 0..if is_tagged { len } else { 0 });
                (source, desk.part(len, survey.bounds, is_tagged))
            }
        })
    }
}
