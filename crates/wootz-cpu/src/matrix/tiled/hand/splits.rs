//! Adding up the sums of a split K.

use wootz_core::BinaryOp;

use super::Hand;
use crate::hardware::LINE;
use crate::matrix::space::part;
use crate::matrix::tiled::Run;
use crate::matrix::tiled::config::{COLUMNS, GROUP, ROWS};
use crate::matrix::tiled::schedule::Task;
use crate::strip::binary;

impl Hand<'_> {
    /// Where the sums of a split of a pair of boxes lie in the workspace.
    pub(super) fn in_splits(
        &self,
        run: &Run<'_>,
        batch: usize,
        split: usize,
        pair: usize,
    ) -> *mut u8 {
        let config = &self.plan.config;
        let index = (batch * config.splits + split) * config.pairs() + pair;
        run.workspace.wrapping_add(LINE + index * config.pair_bytes())
    }

    /// Adds one strip of the sums of the sink's pair of boxes to another split's.
    unsafe fn add_strip(&self, from: *const u8, to: *mut u8, slot: usize) {
        let (plan, config) = (self.plan, &self.plan.config);
        let add = binary(plan.machine.isa, plan.types.arithmetic, BinaryOp::Add);
        let rows = self.sink.slots(ROWS) * config.sides[ROWS].width;
        let column_stride = config.sides[ROWS].slots() * config.vector_bytes();
        for column in 0..self.sink.strip(slot).inner.len() {
            let at = slot * config.strip_bytes() + column * column_stride;
            // SAFETY: the caller vouches that both splits have written these slots of rows.
            unsafe { add(to.add(at), from.add(at), to.add(at), rows) };
        }
    }

    /// If one task does a whole group of splits, adds this finished one to the first.
    pub(super) unsafe fn add_to_group(&self, run: &Run<'_>, task: &Task, blocks: [usize; 2]) {
        let config = &self.plan.config;
        let first = task.split / config.split_step * config.split_step;
        if task.split > first {
            let sums_of = |split| self.in_splits(run, task.batch, split, config.pair(blocks));
            for slot in 0..self.sink.slots(COLUMNS) {
                // SAFETY: this task has written both, and the sink is at these boxes.
                unsafe {
                    self.add_strip(sums_of(config.place_of(task.split)), sums_of(first), slot)
                };
            }
        }
    }

    /// Writes one strip of a pair of boxes from the sums of `splits` splits. With none, the
    /// epilogue does not read them.
    pub unsafe fn finish(
        &mut self,
        run: &Run<'_>,
        splits: usize,
        batch: usize,
        pair: usize,
        slot: usize,
    ) {
        let config = &self.plan.config;
        let row_blocks = config.sides[ROWS].space.blocks();
        // SAFETY: the caller's promise is passed on. The splits wrote each column's slots of rows.
        unsafe {
            self.sink.seek(batch, [pair % row_blocks, pair / row_blocks]);
            if slot >= self.sink.slots(COLUMNS) {
                return;
            }
            let (slots, strip) = (self.sink.slots(ROWS), self.sink.strip(slot));
            if splits == 0 {
                for panel in 0..slots.div_ceil(config.staged) {
                    self.sink.write(
                        run,
                        self.stage,
                        &part(panel, config.staged, slots),
                        &strip,
                        None,
                    );
                }
                return;
            }
            let sums_of = |split| self.in_splits(run, batch, split, pair);
            for first in (0..splits).step_by(GROUP) {
                for split in (first..splits.min(first + GROUP)).step_by(config.split_step).skip(1) {
                    self.add_strip(sums_of(split), sums_of(first), slot);
                }
                if first > 0 {
                    self.add_strip(sums_of(first), sums_of(0), slot);
                }
            }
            self.write_strip(run, sums_of(0).add(slot * config.strip_bytes()), slot);
        }
    }
}
