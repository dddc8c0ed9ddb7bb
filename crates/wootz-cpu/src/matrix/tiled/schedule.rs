//! Which boxes each task of a run takes.

use std::ops::Range;

use super::config::{Config, GROUP, Slab};
use crate::matrix::space::part;
use crate::threads::even_part;

/// The boxes that one thread takes at a time, in one batch.
#[derive(Clone)]
pub(super) struct Task {
    pub batch: usize,
    pub split: usize,
    pub depth: Range<usize>,
    pub streamed: Range<usize>,
    pub resident: Range<usize>,
    /// The first resident box and block of K in the workspace, if they are packed there.
    pub slab: Option<(usize, usize)>,
}

impl Config {
    pub fn cut_tasks(&mut self) {
        let ([boxes, residents], threads) = (self.boxes(), self.threads);
        let wanted = |each: usize| if threads == 1 { 1 } else { each * threads };
        let others = match self.slab {
            Some(slab) => {
                let parts = if self.buffered { slab.blocks } else { wanted(4).div_ceil(boxes) };
                self.resident_shares = parts.min(slab.blocks);
                self.resident_shares
            }
            None => {
                let tasks = self.batches * residents;
                if tasks * boxes * (self.splits / GROUP) >= 4 * threads {
                    self.split_step = GROUP;
                }
                tasks * self.splits.div_ceil(self.split_step)
            }
        };
        // Many tasks balance the load. But unless the resident box is packed once and kept, each
        // task packs it again.
        let is_kept = self.slab.is_some() || self.depth.blocks() == 1 && self.batches == 1;
        let shares = wanted(if is_kept { 16 } else { 2 }).div_ceil(others).min(boxes);
        // A thread's buffer holds the sums of one pair of boxes.
        self.shares = if self.buffered && self.splits == 1 { boxes } else { shares };
    }

    /// The most tasks that there are at once.
    pub fn tasks(&self) -> usize {
        self.slab.map_or_else(|| self.tasks_apart(), |slab| self.tasks_together(slab.blocks))
    }

    /// How many tasks there are if each thread packs for itself.
    pub fn tasks_apart(&self) -> usize {
        let groups = self.splits.div_ceil(self.split_step) * self.batches.div_ceil(self.batch_step);
        self.shares.saturating_mul(self.boxes()[1]).saturating_mul(groups)
    }

    /// One of those, in each of its batches and splits.
    pub fn task_apart(&self, index: usize) -> impl Iterator<Item = Task> {
        let ([boxes, residents], blocks) = (self.boxes(), self.depth.blocks());
        let (share, index) = (index % self.shares, index / self.shares);
        let (resident, index) = (index % residents, index / residents);
        let groups = self.splits.div_ceil(self.split_step);
        let splits = part(index % groups, self.split_step, self.splits);
        part(index / groups, self.batch_step, self.batches).flat_map(move |batch| {
            splits.clone().map(move |split| Task {
                batch,
                split,
                depth: even_part(split, self.splits, blocks),
                streamed: even_part(share, self.shares, boxes),
                resident: resident..resident + 1,
                slab: None,
            })
        })
    }

    /// All the work on each of a batch's slabs, in turn.
    pub fn slabs(&self, slab: Slab, batch: usize) -> impl Iterator<Item = Task> {
        let ([boxes, residents], blocks) = (self.boxes(), self.depth.blocks());
        (0..residents.div_ceil(slab.blocks)).flat_map(move |across| {
            (0..blocks.div_ceil(slab.depth_blocks)).map(move |deep| {
                let resident = part(across, slab.blocks, residents);
                let depth = part(deep, slab.depth_blocks, blocks);
                let slab = Some((resident.start, depth.start));
                Task { batch, split: 0, depth, streamed: 0..boxes, resident, slab }
            })
        })
    }

    /// How many tasks share a slab of this many resident boxes.
    pub fn tasks_together(&self, residents: usize) -> usize {
        self.shares.saturating_mul(self.resident_shares.min(residents))
    }

    /// One of those.
    pub fn task_together(&self, whole: &Task, index: usize) -> Task {
        let Range { start, end } = whole.resident;
        let parts = self.resident_shares.min(end - start);
        let within = even_part(index / self.shares, parts, end - start);
        Task {
            streamed: even_part(index % self.shares, self.shares, whole.streamed.len()),
            resident: start + within.start..start + within.end,
            ..whole.clone()
        }
    }
}
