//! For tests: what each task of a plan costs, counting whatever it packs.

use std::ops::Range;

use wootz_core::tensor::Contraction;

use super::config::{COLUMNS, Config};
use super::schedule::Task;
use super::{Tiled, choices};
use crate::backend::Request;
use crate::matrix::nanoseconds;
use crate::matrix::space::Space;
use crate::tests::scaling::Phase;

pub(crate) fn phases(request: &Request<'_>, work: &Contraction) -> Vec<Phase> {
    let plan = Tiled::new(request, work, choices(request, work)[0], 1);
    let config = &plan.config;
    let phase = |tasks: Vec<f64>| Phase { threads: config.threads, tasks };
    let Some(slab) = config.slab else {
        let cost = |index| config.task_apart(index).map(|task| config.multiplying(task)).sum();
        let mut phases = vec![phase((0..config.tasks_apart()).map(cost).collect())];
        if config.splits > 1 {
            let strips = config.batches * config.pairs() * config.sides[COLUMNS].slots();
            let each = nanoseconds(0.0, (config.splits * config.strip_bytes()) as f64);
            phases.push(phase(vec![each; strips]));
        }
        return phases;
    };
    let slabs = (0..config.batches).flat_map(|batch| config.slabs(slab, batch));
    let both = |whole: Task| {
        let row = |depth| whole.resident.clone().map(move |block| config.packing(block, depth));
        let packing = whole.depth.clone().flat_map(row);
        let tasks = 0..config.tasks_together(whole.resident.len());
        let multiplying =
            tasks.map(|index| config.multiplying(config.task_together(&whole, index)));
        [phase(packing.collect()), phase(multiplying.collect())]
    };
    slabs.flat_map(both).collect()
}

fn indices(space: &Space, blocks: Range<usize>) -> f64 {
    blocks.map(|block| space.block(block).len()).sum::<usize>() as f64
}

impl Config {
    fn packing(&self, block: usize, depth_block: usize) -> f64 {
        let indices = self.sides[self.resident()].space.block(block).len() as f64;
        self.cost([0.0, indices], self.depth.block(depth_block).len() as f64, [0, 1])
    }

    fn multiplying(&self, task: Task) -> f64 {
        let sides = [(self.streamed, task.streamed), (self.resident(), task.resident)];
        let lengths = sides.map(|(side, blocks)| indices(&self.sides[side].space, blocks));
        self.cost(lengths, indices(&self.depth, task.depth), [1, self.repacks_resident().into()])
    }
}
