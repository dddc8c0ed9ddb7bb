//! Sorts keys with no values by counting each rank, where the ranks lie close together.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wootz_core::Result;

use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use super::partition::Part;
use super::rank::Survey;
use crate::backend::Machine;
use crate::simd::{Simd, vectorised};
use crate::threads::{Job, Shared};

/// The keys that are ranked or stored at once.
const STRIP: usize = 2048;
/// Up to so many ranks have several tables, so that equal neighbours do not wait for each other.
const FEW: usize = 256;
const WAYS: usize = 4;

/// Whether [`sort_part`] takes this part, and beats partitions with registers of so many lanes.
#[inline(always)]
pub(super) fn pays<W>(Part { len, bounds: [low, high], .. }: Part<W>, lanes: usize) -> bool {
    let width = high - low;
    (lanes as u64 / 2..FEW as u64).contains(&width) && (32 * width..1 << 32).contains(&(len as u64))
}

/// # Safety
/// The processor has `S`, the part is valid and has no tags, and counting [`pays`].
#[inline(never)]
pub(super) unsafe fn sort_part<S: Simd, W: Word>(part: Part<W>) {
    let Part { from, mut to, len, bounds: [low, high], .. } = part;
    let ranks = (high - low) as usize + 1;
    let mut tables = [MaybeUninit::<u32>::uninit(); WAYS * FEW];
    let tables = tables.as_mut_ptr().cast::<u32>();
    // SAFETY: every rank is within the bounds, so the counts sum to the length.
    unsafe {
        tables.write_bytes(0, WAYS * ranks);
        count(slice::from_raw_parts(from, len), low, tables, ranks);
        vectorised!(S, move for rank in 0..ranks {
            let run = (0..WAYS).map(|way| tables.add(way * ranks + rank).read() as usize).sum();
            fill(to, run, low + rank as u64);
            to = to.add(run);
        })
    }
}

/// Sorts one long sequence on all threads, and says whether it did. It writes no output if the
/// keys are too few, if their ranks lie too far apart, or if some cannot be told from their ranks.
///
/// # Safety
/// The items are valid, and the target coincides with the source or does not overlap it. The
/// workspace is as large as the keys.
pub(super) unsafe fn try_sort<W: Word>(
    machine: &Machine,
    room: &Room,
    ends: (Source, Target),
    workspace: *mut u8,
) -> Result<bool> {
    let keys = ends.0.keys;
    if ends.1.values.is_some() {
        return Ok(false);
    }
    let first = keys.slice(0..keys.len.min(FEW).min(room.capacity));
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let [low, high] = room.alone(machine, |desk: &Desk<W>| desk.load(first, 0))?.bounds;
        let greatest = room.coding.bounds()[1];
        for ranks in [FEW, FEW * FEW] {
            // The ranks that are counted reach past those of the first keys on both sides.
            let last = ranks as u64 - 1;
            let least = low.saturating_sub(last / 4).min(greatest.saturating_sub(last));
            if high - least <= last
                && try_between::<W>(machine, room, ends, workspace, (least, ranks))?
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// As [`try_sort`], if every key has one of so many ranks from the least on.
unsafe fn try_between<W: Word>(
    machine: &Machine,
    room: &Room,
    (source, target): (Source, Target),
    workspace: *mut u8,
    (least, ranks): (u64, usize),
) -> Result<bool> {
    let (len, size, strip) = (source.keys.len, source.keys.size, STRIP.min(room.capacity));
    let (ways, apart) = if ranks <= FEW { (WAYS, ranks) } else { (1, 0) };
    // The workspace holds where each rank ends, and then each task's table.
    let table = ranks * ways;
    let most_tasks =
        (len * size).saturating_sub(ranks * size_of::<usize>()) / (table * size_of::<u32>());
    let fills = machine.team.job(len, 0.7 * len as f64, 0);
    let tasks = fills.threads.max(len.div_ceil(u32::MAX as usize)).min(most_tasks);
    if tasks == 0 {
        return Ok(false);
    }
    let (counts, is_countable) = (Job { tasks, ..fills }, AtomicBool::new(true));
    // SAFETY: the caller's promise is passed on, and the tables fit by their number. Each task
    // writes its own table, range of the ends or range of the target.
    unsafe {
        let ends = Shared::new(workspace.cast::<usize>());
        let table_of = |task: usize| ends.get().add(ranks).cast::<u32>().add(task * table);
        room.each_range(machine, counts, len, &|desk: &Desk<W>, task, range| {
            table_of(task).write_bytes(0, table);
            for start in range.clone().step_by(strip).take_while(|_| is_countable.load(Relaxed)) {
                let keys = source.keys.slice(start..range.end.min(start + strip));
                let Survey { bounds: [low, high], is_reversible } = desk.load(keys, 0);
                if !is_reversible || low < least || high - least >= ranks as u64 {
                    is_countable.store(false, Relaxed);
                } else if low == high {
                    *table_of(task).add((low - least) as usize) += keys.len as u32;
                } else {
                    count(
                        slice::from_raw_parts(desk.loaded, keys.len),
                        least,
                        table_of(task),
                        apart,
                    );
                }
            }
        })?;
        if !is_countable.into_inner() {
            return Ok(false);
        }
        let sums = machine.team.job(ranks, 0.3 * (table * tasks) as f64, 0);
        room.each_range(machine, sums, ranks, &|_: &Desk<W>, _, range| {
            ends.get().add(range.start).write_bytes(0, range.len());
            let totals = slice::from_raw_parts_mut(ends.get().add(range.start), range.len());
            for way in 0..tasks * ways {
                let own =
                    slice::from_raw_parts(table_of(0).add(way * ranks + range.start), range.len());
                totals.iter_mut().zip(own).for_each(|(total, &count)| *total += count as usize);
            }
        })?;
        let ends = slice::from_raw_parts_mut(*ends.get(), ranks);
        (1..ranks).for_each(|rank| ends[rank] += ends[rank - 1]);
        room.each_range(machine, fills, len, &|desk: &Desk<W>, _, range| {
            let mut rank = ends.partition_point(|&end| end <= range.start);
            for start in range.clone().step_by(strip) {
                let (mut at, end) = (start, range.end.min(start + strip));
                while at < end {
                    let run = ends[rank].min(end) - at;
                    fill(desk.sorted.add(at - start), run, least + rank as u64);
                    at += run;
                    rank += usize::from(at == ends[rank]);
                }
                desk.store(source, target.slice(start..end), true);
            }
        })?;
    }
    Ok(true)
}

/// # Safety
/// There are [`WAYS`] tables this many counts apart, each with a count for every rank from `least`.
#[inline(never)]
unsafe fn count<W: Word>(ranks: &[W], least: u64, tables: *mut u32, apart: usize) {
    let tables = tables.wrapping_sub(least as usize);
    let tables: [_; WAYS] = std::array::from_fn(|way| tables.wrapping_add(way * apart));
    // SAFETY: the caller's promise is passed on.
    let add = |(rank, table): (&W, *mut u32)| unsafe { *table.wrapping_add(rank.index()) += 1 };
    let (groups, rest) = ranks.as_chunks::<WAYS>();
    groups.iter().for_each(|group| group.iter().zip(tables).for_each(add));
    rest.iter().zip(tables).for_each(add);
}

/// # Safety
/// There is room for `len` ranks.
#[inline(always)]
unsafe fn fill<W: Word>(to: *mut W, len: usize, rank: u64) {
    // SAFETY: the caller's promise is passed on.
    (0..len).for_each(|at| unsafe { to.add(at).write(W::cut(rank)) });
}
