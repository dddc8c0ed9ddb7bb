//! Sorts one long sequence of 8-bit or 16-bit keys, with no values, by counting each rank.

use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wootz_core::Result;

use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use crate::backend::Machine;
use crate::threads::{Job, Shared};

/// The keys that are ranked or stored at once.
const STRIP: usize = 2048;
/// Neighbouring 8-bit keys, which are often equal, use this many tables so as not to wait in turn.
const WAYS: usize = 4;

/// Says whether it sorted. It writes no output if the keys are too wide or too few, or if some
/// cannot be told from their ranks.
///
/// # Safety
/// The items are valid, and the target coincides with the source or does not overlap it. The
/// workspace is as large as the keys.
pub(super) unsafe fn try_sort<W: Word>(
    machine: &Machine,
    room: &Room,
    (source, target): (Source, Target),
    workspace: *mut u8,
) -> Result<bool> {
    let (len, size) = (source.keys.len, source.keys.size);
    if size > 2 || target.values.is_some() {
        return Ok(false);
    }
    let (ranks, strip) = (1_usize << (8 * size), STRIP.min(room.capacity));
    let (ways, apart) = if size == 1 { (WAYS, ranks) } else { (1, 0) };
    // The workspace holds where each rank ends, and then each task's table.
    let table = ranks * ways;
    let most_tasks =
        (len * size).saturating_sub(ranks * size_of::<usize>()) / (table * size_of::<u32>());
    let fills = machine.team.job(len, 0.7 * len as f64, 0);
    let tasks = fills.threads.max(len.div_ceil(u32::MAX as usize)).min(most_tasks);
    if tasks == 0 {
        return Ok(false);
    }
    let (counts, is_reversible) = (Job { tasks, ..fills }, AtomicBool::new(true));
    // SAFETY: the caller's promise is passed on, and the tables fit by their number. Each task
    // writes its own table, range of the ends or range of the target.
    unsafe {
        let ends = Shared::new(workspace.cast::<usize>());
        let table_of = |task: usize| ends.get().add(ranks).cast::<u32>().add(task * table);
        room.each_range(machine, counts, len, &|desk: &Desk<W>, task, range| {
            table_of(task).write_bytes(0, table);
            for start in range.clone().step_by(strip).take_while(|_| is_reversible.load(Relaxed)) {
                let keys = source.keys.slice(start..range.end.min(start + strip));
                let survey = desk.load(keys, 0);
                if !survey.is_reversible {
                    is_reversible.store(false, Relaxed);
                } else if survey.bounds[0] == survey.bounds[1] {
                    *table_of(task).add(survey.bounds[0] as usize) += keys.len as u32;
                } else {
                    count(slice::from_raw_parts(desk.loaded, keys.len), table_of(task), apart);
                }
            }
        })?;
        if !is_reversible.into_inner() {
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
                    let room = desk.sorted.add(at - start);
                    (0..run).for_each(|offset| room.add(offset).write(W::cut(rank as u64)));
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
/// There are [`WAYS`] tables this many counts apart, each with a count for every rank.
unsafe fn count<W: Word>(ranks: &[W], tables: *mut u32, apart: usize) {
    // SAFETY: the caller's promise is passed on.
    let add = |(way, rank): (usize, &W)| unsafe { *tables.add(way * apart + rank.index()) += 1 };
    let (groups, rest) = ranks.as_chunks::<WAYS>();
    groups.iter().for_each(|group| group.iter().enumerate().for_each(add));
    rest.iter().enumerate().for_each(add);
}
