//! Sorts, merges and searches by a Rust comparator.
//!
//! `less(a, b)` says whether `a` goes strictly before `b`. If it panics or is no strict weak order,
//! the outputs hold unspecified items of the inputs.

mod records;

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use wootz_core::{Result, invalid, out_of_memory};

use self::records::Records;
use super::{each_long, longest_alone};
use crate::Cpu;
use crate::array::closures::check_len;
use crate::threads::Shared;

/// About how long one comparison and move takes, in nanoseconds.
const STEP_TIME: f64 = 1.5;

impl Cpu {
    /// A stable sort of the keys, or of each segment from one offset to the next.
    pub fn sort_by<K: Copy + Send + Sync>(
        &self,
        keys: &mut [K],
        offsets: Option<&[usize]>,
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        let mut nothing = vec![(); keys.len()];
        self.sort_pairs_by(keys, &mut nothing, offsets, less)
    }

    /// As [`Self::sort_by`], and each value moves with its key.
    pub fn sort_pairs_by<K: Copy + Send + Sync, V: Copy + Send + Sync>(
        &self,
        keys: &mut [K],
        values: &mut [V],
        offsets: Option<&[usize]>,
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        let (len, team) = (keys.len(), &self.machine.team);
        check_len("values", values.len(), len)?;
        let pieces = self.pieces_at(offsets, len)?;
        let (mut spare_keys, mut spare_values) = (room_for(len)?, room_for(len)?);
        let records = Records { keys: keys.as_mut_ptr(), values: values.as_mut_ptr() };
        let spare = Records { keys: spare_keys.as_mut_ptr(), values: spare_values.as_mut_ptr() };
        let time = len as f64 * STEP_TIME * ((len / pieces.count.max(1)) as f64 + 2.0).log2();
        let (job, alone) =
            (team.job(pieces.count, time, 0), longest_alone(len, team.threads_for(time)).min(len));
        // SAFETY: the pieces are disjoint and inside both copies, and each is sorted once.
        unsafe {
            team.run(job, &|worker| {
                while let Some(task) = worker.claim() {
                    // Reusing the spare room of the task's first piece keeps it in the cache.
                    let mut own = None;
                    for range in pieces.share(task, job.tasks, 1).map(|at| pieces.get(at).range) {
                        let own = *own.get_or_insert(spare.skip(range.start));
                        if range.len() <= alone {
                            records.skip(range.start).sort(own, range.len(), false, &less);
                        }
                    }
                }
            })?;
            each_long(&pieces, alone, &mut |piece| {
                self.sort_long([records.skip(piece.range.start), spare], piece.range.len(), &less)
            })
        }
    }

    /// Sorts runs apart, and then merges pairs of them, with all threads in every round.
    ///
    /// # Safety
    /// Both copies have room for `len`, and the first holds the records.
    unsafe fn sort_long<K: Copy + Send + Sync, V: Copy + Send + Sync>(
        &self,
        copies: [Records<K, V>; 2],
        len: usize,
        less: &(impl Fn(&K, &K) -> bool + Sync),
    ) -> Result<()> {
        let rounds = (4 * self.machine.team.threads()).ilog2() as usize;
        let run = len.div_ceil(1 << rounds);
        // SAFETY: the caller's promise is passed on. A round reads the copy that the one before
        // filled, and each of its tasks writes its own range of the other.
        unsafe {
            self.share(len.div_ceil(run), run as f64 * 10.0 * STEP_TIME, &|runs| {
                for start in runs.map(|index| index * run) {
                    let [records, spare] = copies.map(|copy| copy.skip(start));
                    records.sort(spare, run.min(len - start), rounds % 2 == 1, less);
                }
            })?;
            (0..rounds).try_for_each(|round| {
                let (from, to) = (copies[(rounds - round) % 2], copies[(rounds - round + 1) % 2]);
                let run = run << round;
                self.share(len, STEP_TIME, &|range| {
                    for start in (range.start - range.start % (2 * run)..range.end).step_by(2 * run)
                    {
                        let [middle, end] = [start + run, start + 2 * run].map(|at| at.min(len));
                        let runs =
                            [(from.skip(start), middle - start), (from.skip(middle), end - middle)];
                        let own = range.start.max(start)..range.end.min(end);
                        to.skip(start).merge_range(runs, (own.start - start, own.len()), less);
                    }
                })
            })
        }
    }

    /// Fills `merged` with two sorted sequences, of which the first wins ties.
    pub fn merge_by<K: Copy + Send + Sync>(
        &self,
        keys: [&[K]; 2],
        merged: &mut [MaybeUninit<K>],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        let [first, second] = keys.map(|keys| vec![(); keys.len()]);
        let mut nothing = Box::new_uninit_slice(merged.len());
        self.merge_pairs_by(keys, [&first, &second], merged, &mut nothing, less)
    }

    /// As [`Self::merge_by`], and each value moves with its key.
    pub fn merge_pairs_by<K: Copy + Send + Sync, V: Copy + Send + Sync>(
        &self,
        keys: [&[K]; 2],
        values: [&[V]; 2],
        merged_keys: &mut [MaybeUninit<K>],
        merged_values: &mut [MaybeUninit<V>],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        let len = keys[0].len().checked_add(keys[1].len());
        let len = len.ok_or_else(|| invalid!("there are more keys than one slice can hold"))?;
        check_len("values", values[0].len(), keys[0].len())?;
        check_len("other values", values[1].len(), keys[1].len())?;
        check_len("merged keys", merged_keys.len(), len)?;
        check_len("merged values", merged_values.len(), len)?;
        let sequences = [0, 1].map(|side| {
            let (keys, values) = (keys[side], values[side]);
            (
                Records { keys: keys.as_ptr().cast_mut(), values: values.as_ptr().cast_mut() },
                keys.len(),
            )
        });
        let merged = Records {
            keys: merged_keys.as_mut_ptr().cast(),
            values: merged_values.as_mut_ptr().cast(),
        };
        // SAFETY: the lengths agree, the inputs are only read, and each task writes its own range.
        self.share(len, STEP_TIME, &|range| unsafe {
            merged.merge_range(sequences, (range.start, range.len()), &less);
        })
    }

    /// For each sought key, how many of the sorted ones go before it; with `after_equal`, also
    /// those that tie with it.
    pub fn search_by<K: Sync>(
        &self,
        sorted: &[K],
        sought: &[K],
        after_equal: bool,
        indices: &mut [MaybeUninit<i64>],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        /// The searches in flight.
        const BATCH: usize = 32;
        check_len("indices", indices.len(), sought.len())?;
        // SAFETY: each task writes its own range.
        let indices = unsafe { Shared::new(indices.as_mut_ptr()) };
        self.share(sought.len(), STEP_TIME * (sorted.len() as f64 + 2.0).log2(), &|range| {
            for (start, batch) in range.clone().step_by(BATCH).zip(sought[range].chunks(BATCH)) {
                let (mut counts, mut open) = ([0; BATCH], sorted.len());
                while open > 0 {
                    let step = open.div_ceil(2);
                    for (count, key) in counts.iter_mut().zip(batch) {
                        let probe = &sorted[*count + step - 1];
                        let goes_before =
                            if after_equal { !less(key, probe) } else { less(probe, key) };
                        *count = select_unpredictable(goes_before, *count + step, *count);
                    }
                    open -= step;
                }
                for (at, count) in (start..).zip(&counts[..batch.len()]) {
                    // SAFETY: there is an index for each sought key.
                    unsafe { indices.get().add(at).write(MaybeUninit::new(*count as i64)) };
                }
            }
        })
    }
}

/// An empty vector with this capacity.
fn room_for<T>(len: usize) -> Result<Vec<T>> {
    let mut room = Vec::new();
    let bytes = len.saturating_mul(size_of::<T>());
    room.try_reserve_exact(len).map_err(|_| out_of_memory(bytes, "cpu"))?;
    Ok(room)
}
