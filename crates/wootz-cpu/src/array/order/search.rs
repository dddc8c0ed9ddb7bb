//! Many binary searches in step, so that their loads overlap and their comparisons are vectors.

use std::marker::PhantomData;

use wootz_core::Result;
use wootz_core::array::{ArrayProblem, Role};

use super::desk::{Desk, Room};
use super::lanes::Word;
use super::moves::{gather, write_indices};
use super::rank::Coding;
use crate::array::Method;
use crate::array::items::{Items, Run};
use crate::backend::Machine;
use crate::simd::{vectorised, with_simd};
use crate::threads::Job;

/// The searches in flight.
const BATCH: usize = 256;

pub(super) struct Search<W> {
    room: Room,
    job: Job,
    after_equal: bool,
    word: PhantomData<W>,
}

impl<W: Word> Search<W> {
    pub fn new(
        machine: &Machine,
        problem: &ArrayProblem,
        coding: Coding,
        after_equal: bool,
    ) -> Self {
        let room = Room { coding, capacity: 2 * BATCH, extra: 0 };
        let searches = problem.row_count() * problem.input(Role::OtherKeys).len;
        let levels = (problem.input(Role::Keys).len + 1).ilog2() + 2;
        let job = machine.team.job(searches, searches as f64 * f64::from(levels), 0);
        Self { room, job, after_equal, word: PhantomData }
    }

    /// # Safety
    /// The items are valid, the desk is of the room, and there is an index for each of up to
    /// [`BATCH`] sought keys.
    unsafe fn search(&self, desk: &Desk<W>, keys: Items, sought: Items, indices: Items) {
        let (len, after_equal) = (sought.len, self.after_equal);
        // SAFETY: the caller's promise is passed on. Each answer is from its count to `open` more,
        // and the sum of those never passes the number of keys.
        unsafe {
            desk.load(sought, BATCH);
            let (wanted, probed, counts) =
                (desk.loaded.add(BATCH), desk.loaded, desk.loaded.add(desk.tags));
            let probes = sought.packed_at(desk.sorted.cast());
            counts.write_bytes(0, len);
            let mut open = keys.len;
            while open > 0 {
                let step = open.div_ceil(2);
                gather(keys.slice(step - 1..keys.len), counts, probes);
                desk.load(probes, 0);
                with_simd!(desk.isa, S => vectorised!(S, move for at in 0..len {
                    let (probed, wanted) = (*probed.add(at), *wanted.add(at));
                    let goes_before = (probed < wanted) | (after_equal & (probed == wanted));
                    let count = counts.add(at).read().index() + if goes_before { step } else { 0 };
                    counts.add(at).write(W::cut(count as u64));
                }));
                open -= step;
            }
            write_indices(desk.isa, counts, 0, indices);
        }
    }
}

impl<W: Word> Method for Search<W> {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let operands =
            [run.input(Role::Keys), run.input(Role::OtherKeys), run.output(Role::Indices)];
        let len = operands[1].first.len;
        let searches = run.problem.row_count() * len;
        self.room.each_range(machine, self.job, searches, &|desk, _, mut left| {
            while !left.is_empty() {
                let [keys, sought, indices] = operands.map(|rows| rows.row(left.start / len));
                let start = left.start % len;
                let batch = start..len.min(start + BATCH.min(left.len()));
                left.start += batch.len();
                let [sought, indices] = [sought, indices].map(|items| items.slice(batch.clone()));
                // SAFETY: the caller vouches for the operands, and each task has its own range.
                unsafe { self.search(desk, keys, sought, indices) };
            }
        })
    }

    fn explain(&self) -> String {
        format!("{BATCH} binary searches in step, {}", self.job)
    }
}
