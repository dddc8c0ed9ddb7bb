//! The first `k` of a stable sort: for a small `k`, by a filter that few keys pass.

use std::marker::PhantomData;
use std::slice;

use wootz_core::Result;
use wootz_core::array::{ArrayProblem, Role};

use super::desk::{Desk, Room, Source, Target};
use super::lanes::{Lanes, Word};
use super::partition::{Bounds, Part};
use super::rank::Coding;
use super::samplesort::SampleSort;
use super::{desk_len, each_long, longest_alone, quick, radix_select};
use crate::array::Method;
use crate::array::items::{Items, Run};
use crate::array::pieces::{Piece, Pieces};
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::simd::{vectorised, with_simd};
use crate::threads::Job;

/// So many more than `2 * k` candidates may gather before the best are picked.
const SLACK: usize = 32;

/// How a piece that is too long for one thread is done.
#[derive(Clone, Copy)]
enum Long {
    /// Up to so many tasks filter a stretch each, and then their results are filtered.
    Stretches(usize),
    /// The first `k` are selected into the output, and sorted there.
    Selected(SampleSort),
}

pub(super) struct TopK<W> {
    k: usize,
    len: usize,
    room: Room,
    /// The keys that are ranked at once.
    strip: usize,
    job: Job,
    /// The most items that one thread takes alone.
    alone: usize,
    long: Option<Long>,
    word: PhantomData<W>,
}

impl<W: Word> TopK<W> {
    pub fn new(machine: &Machine, problem: &ArrayProblem, coding: Coding, k: usize) -> Self {
        let len = problem.input(Role::Keys).len;
        let (items, most) = (len * problem.row_count(), k.min(len));
        let pieces = problem.segments().map_or(problem.row_count(), |[begins, _]| begins.len);
        let time = items as f64 * 0.3 + pieces as f64 * (50.0 + 20.0 * k as f64);
        let threads = machine.team.threads_for(time);
        let cached = desk_len::<W>(machine, size_of::<i64>());
        let strip = (machine.caches.l1 / 3 / size_of::<W>()).max(8 * most).min(cached);
        // Candidates come first on a desk, and the strip last.
        let mut capacity = (2 * most.min(cached) + SLACK + strip).min(len) + strip;
        let (alone, long) = if most > cached {
            let long = SampleSort { sizes: [coding.size, size_of::<i64>()], cached, threads };
            let alone = capacity - strip;
            capacity = capacity.max(long.capacity(most));
            (alone, Long::Selected(long))
        } else {
            let alone = longest_alone(items, threads).max(64 * most);
            (alone, Long::Stretches(stretches(len, most, 2 * threads)))
        };
        let room = Room { coding, capacity, extra: radix_select::EXTRA_BYTES };
        let job = machine.team.job(pieces, time, 0);
        let long = (pieces > 0 && len.min(items) > alone).then_some(long);
        Self { k, len, room, strip, job, alone, long, word: PhantomData }
    }

    /// Writes the first `k` of a source's keys, in order, to a target of that length.
    ///
    /// # Safety
    /// The items are valid, the desk is of this plan's room, and the source has at least `k` keys.
    /// Either `k` or the source is short enough for the plan to leave it to one thread.
    unsafe fn filter(&self, desk: &Desk<W>, source: Source, target: Target, k: usize) {
        let (len, strip_start) = (source.keys.len, self.room.capacity - self.strip);
        let bounds = desk.coding.bounds();
        // SAFETY: fewer than `2 * k + SLACK` candidates, and one strip's, end before the strip.
        unsafe {
            let pick = |len: usize| {
                let (to, spare) = (desk.sorted, desk.loaded);
                let part = Part { from: to, to, spare, len, bounds, tags: desk.tags };
                quick::sort(desk.isa, part, k);
            };
            if len <= self.strip.min(2 * k + SLACK) {
                let (part, survey) = desk.load_for(source, target);
                quick::sort(desk.isa, part, k);
                return desk.store(source, target, survey.is_reversible);
            }
            let (mut candidates, mut most) = (0, bounds[1]);
            for start in (0..len).step_by(self.strip) {
                let keys = source.keys.slice(start..len.min(start + self.strip));
                let survey = desk.load(keys, strip_start);
                if survey.bounds[0] > most {
                    continue;
                }
                let ranks = slice::from_raw_parts(desk.loaded.add(strip_start), keys.len);
                most = tighten(desk, ranks, [survey.bounds[0], most.min(survey.bounds[1])], k)
                    .map_or(most, |bound| bound.min(most));
                candidates += keep(desk, ranks, W::cut(most), start, candidates);
                if candidates >= 2 * k + SLACK {
                    pick(candidates);
                    candidates = k;
                    // A later key must beat the last of these, because it loses a tie.
                    let Some(less) = desk.sorted.add(k - 1).read().into().checked_sub(1) else {
                        break;
                    };
                    most = most.min(less);
                }
            }
            pick(candidates);
            desk.store(source, target, false);
        }
    }

    /// Safety is as for [`Self::filter`], and the workspace is this plan's.
    unsafe fn filter_stretches(
        &self,
        machine: &Machine,
        (source, target): (Source, Target),
        tasks: usize,
        workspace: *mut u8,
    ) -> Result<()> {
        let (k, len) = (self.k, source.keys.len);
        let job = Job { tasks: stretches(len, k, tasks), threads: tasks, scratch: 0 };
        let keys = Items { len: job.tasks * k, ..source.keys }.packed_at(workspace);
        let indices = workspace.wrapping_add((keys.len * keys.size).next_multiple_of(LINE));
        let indices = Items { size: size_of::<W>(), ..keys }.packed_at(indices);
        // SAFETY: the caller's promise is passed on; each stretch has more than `k` keys, and its
        // own place in the workspace.
        unsafe {
            self.room.each_range(machine, job, len, &|desk, task, range| {
                let best = Target { keys: Some(keys), values: Some(indices) };
                self.filter(desk, source.slice(range), best.slice(task * k..(task + 1) * k), k);
            })?;
            let best = Source { keys, values: Some(indices), first: 0 };
            self.room.alone(machine, |desk| self.filter(desk, best, target, k))
        }
    }
}

/// Into how many stretches to cut `len` keys, given that one thread then filters `k` from each.
fn stretches(len: usize, k: usize, most: usize) -> usize {
    (len / k.max(1) / 16).isqrt().clamp(1, most)
}

/// If many of a strip's ranks are within `bounds`, a bound that at least `k` are within: the `k`-th
/// of the least ranks of some columns. So a first strip or a falling input lets few ranks pass.
///
/// # Safety
/// The ranks are the strip on a desk, whose tags are not in use.
unsafe fn tighten<W: Word>(desk: &Desk<W>, ranks: &[W], bounds: Bounds, k: usize) -> Option<u64> {
    let columns = (k + k / 2).next_power_of_two().max(16);
    if ranks.len() < 3 * columns {
        return None;
    }
    let most = W::cut(bounds[1]);
    // SAFETY: the tags have room for the columns twice, and the processor has the desk's level.
    unsafe {
        let least = ranks.as_ptr().offset_from_unsigned(desk.loaded) + desk.tags;
        let least = desk.loaded.add(least);
        with_simd!(desk.isa, S => vectorised!(S, move {
            type V<W> = <W as Word>::Lanes<S>;
            let passing: u32 = ranks.iter().map(|&rank| u32::from(rank <= most)).sum();
            (passing as usize > 2 * columns).then_some(())?;
            for column in (0..columns).step_by(V::<W>::LANES) {
                let mut lanes = V::<W>::splat(most);
                for row in 0..ranks.len() / columns {
                    lanes = lanes.min(V::<W>::load(ranks.as_ptr().add(row * columns + column)));
                }
                lanes.store(least.add(column));
            }
            Some(())
        }))?;
        let to = least.add(columns);
        quick::sort(
            desk.isa,
            Part { from: least, to, spare: least, len: columns, bounds, tags: 0 },
            k,
        );
        Some(to.add(k - 1).read().into()).filter(|&bound| bound < bounds[1])
    }
}

/// Appends the ranks of up to `most` to the desk's `sorted` at `at`, and counts them. Their tags
/// count from `first`.
///
/// # Safety
/// The desk has room for all the ranks there.
unsafe fn keep<W: Word>(desk: &Desk<W>, ranks: &[W], most: W, first: usize, at: usize) -> usize {
    let (to, tags) = (desk.sorted.wrapping_add(at), desk.tags);
    // SAFETY: the caller's promise is passed on, and only the ranks are read.
    with_simd!(desk.isa, S => unsafe {
        vectorised!(S, move {
            type V<W> = <W as Word>::Lanes<S>;
            let (bound, lanes, mut count) = (V::<W>::splat(most), V::<W>::LANES, 0);
            // One mask for many registers spares most of the unpredictable branches.
            for (group, ranks) in ranks.chunks(64).enumerate() {
                let mut fails = 0;
                for start in (0..64).step_by(lanes) {
                    let from = ranks.as_ptr().wrapping_add(start);
                    let some = match ranks.len() {
                        64 => V::<W>::load(from),
                        len => bound.load_first(from, len.saturating_sub(start).min(lanes)),
                    };
                    fails |= u64::from(bound.below(some)) << start;
                }
                let mut passes = !fails & u64::MAX >> (64 - ranks.len());
                while passes != 0 {
                    let offset = passes.trailing_zeros() as usize;
                    to.add(count).write(*ranks.get_unchecked(offset));
                    to.add(count + tags).write(W::cut((first + 64 * group + offset) as u64));
                    (count, passes) = (count + 1, passes & (passes - 1));
                }
            }
            count
        })
    })
}

impl<W: Word> Method for TopK<W> {
    fn workspace_size(&self) -> usize {
        match self.long {
            None => 0,
            Some(Long::Stretches(tasks)) => {
                tasks * self.k * (self.room.coding.size + size_of::<W>()) + LINE
            }
            Some(Long::Selected(sort)) => {
                sort.workspace_size(self.k.min(self.len)).max(radix_select::WORKSPACE_BYTES)
            }
        }
    }

    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let (keys, k, workspace) = (run.input(Role::Keys), self.k, run.arguments.workspace);
        let outputs = [Role::Keys, Role::Indices].map(|role| run.output(role));
        let results = |piece: &Piece| {
            outputs
                .map(|rows| rows.row(piece.row).slice(piece.segment * k..(piece.segment + 1) * k))
        };
        let ends = |piece: &Piece| {
            let source = Source { keys: piece.of(&keys), values: None, first: piece.range.start };
            let [keys, values] =
                results(piece).map(|items| Some(items.slice(0..k.min(source.keys.len))));
            (source, Target { keys, values })
        };
        // SAFETY: the caller vouches for the operands and the workspace, and each piece's
        // results are written once.
        unsafe {
            let pieces = Pieces::new(machine, run, self.len)?;
            if k == 0 {
                return Ok(());
            } else if pieces.segments.is_some() || self.long.is_none() {
                self.room.run(machine, self.job, &|desk, worker| {
                    while let Some(task) = worker.claim() {
                        for piece in
                            pieces.share(task, self.job.tasks, 100 + 8 * k).map(|at| pieces.get(at))
                        {
                            let (len, [keys, indices]) = (piece.range.len(), results(&piece));
                            for padding in len..k {
                                keys.at(padding).write_bytes(0, keys.size);
                                indices.set_index(padding, -1);
                            }
                            if (1..=self.alone).contains(&len) {
                                let (source, target) = ends(&piece);
                                self.filter(desk, source, target, k.min(len));
                            }
                        }
                    }
                })?;
            }
            let Some(long) = self.long else { return Ok(()) };
            each_long(&pieces, self.alone, &mut |piece| match long {
                Long::Stretches(tasks) => {
                    self.filter_stretches(machine, ends(&piece), tasks, workspace)
                }
                Long::Selected(sort) => {
                    let (source, target) = ends(&piece);
                    let [keys, indices] =
                        results(&piece).map(|items| items.slice(0..k.min(source.keys.len)));
                    let selection = radix_select::Selection {
                        machine,
                        room: &self.room,
                        strip: self.strip,
                        source,
                    };
                    selection.run::<W>([keys, indices], workspace)?;
                    let selected = Source { keys, values: Some(indices), first: 0 };
                    sort.run::<W>(machine, &self.room, (selected, target), workspace)
                }
            })
        }
    }

    fn explain(&self) -> String {
        let short = format!("a threshold filter over strips of {} keys, {}", self.strip, self.job);
        match self.long {
            None => short,
            Some(Long::Stretches(tasks)) => {
                format!("{short}\nabove {} items, in up to {tasks} stretches", self.alone)
            }
            Some(Long::Selected(_)) => {
                format!("{short}\nabove {} items, radix selection and a sample sort", self.alone)
            }
        }
    }
}
