//! Finding boxes that keep many threads busy. Large boxes are packed least often, but they may be
//! too few to share evenly, or need more memory than the threads may have together.

use std::mem::replace;

use wootz_core::tensor::Contraction;

use super::Tiled;
use super::config::{Config, ROWS};
use super::hand::Hand;
use super::select::{ALLOWANCE, Recut, configure};
use crate::backend::Request;
use crate::matrix::nanoseconds;
use crate::matrix::space::Bump;

/// Fewer threads than this are busy enough with the first boxes, unless they share slabs, and so
/// wait for each other after each.
const MANY_THREADS: usize = 4;
/// Threads with less than this to do are done before a search would have paid.
const LEAST_NANOSECONDS: f64 = 100_000.0;
/// The search ends when the threads lose less than this share of their time.
const TOLERATED_LOSS: f64 = 0.06;
/// The model knows nothing of the caches, so a smaller gain than this is not worth having.
const LEAST_GAIN: f64 = 0.02;
/// The sizes to try, in sixteenths of the first boxes: for the streamed side, and the resident one.
const SIXTEENTHS: [&[usize]; 2] = [&[16, 13, 10, 8, 6, 4, 2], &[64, 16, 11, 8, 4]];

impl Tiled {
    /// Settles the boxes, the threads and their scratch.
    pub(super) fn balance(&mut self, request: &Request<'_>, work: &Contraction) {
        let first = &self.config;
        let ideal = first.total_cost([1; 2]) / first.threads as f64;
        let fewest = if first.slab.is_some() { 2 } else { MANY_THREADS };
        let searches = first.threads >= fewest && ideal >= LEAST_NANOSECONDS;
        let boxes =
            [first.streamed, first.resident()].map(|side| first.sides[side].space.block_len());
        self.fit_threads(request);
        if !searches {
            return;
        }
        let sizes = SIXTEENTHS[1].iter().flat_map(|resident| {
            let both = move |streamed| [boxes[0] * streamed, boxes[1] * resident];
            SIXTEENTHS[0].iter().map(move |streamed| both(streamed).map(|size| size.div_ceil(16)))
        });
        for most in sizes {
            let (least, splits) = (self.config.duration(), self.config.splits);
            if least * (1.0 - TOLERATED_LOSS) <= ideal {
                break;
            }
            let mut config = configure(request, work, self.choice, Some(Recut { most, splits }));
            config.even_out_slabs();
            let best = (replace(&mut self.config, config), self.scratch);
            self.fit_threads(request);
            // Other boxes pad the splits' sums otherwise.
            let fits = splits == 1
                || self.config.workspace_bytes() <= request.workspace_limit.min(ALLOWANCE / 10 * 7);
            if !fits || self.config.duration() >= least * (1.0 - LEAST_GAIN) {
                (self.config, self.scratch) = best;
            }
        }
    }

    /// Finds each thread's scratch, and keeps to the threads that have both that and a task.
    fn fit_threads(&mut self, request: &Request<'_>) {
        let mut measure = Bump::new(std::ptr::null_mut());
        Hand::new(self, &mut measure);
        self.scratch = measure.used;
        let config = &mut self.config;
        let room = ALLOWANCE.max(request.workspace_limit).saturating_sub(config.workspace_bytes());
        config.threads = config.threads.min(room / self.scratch).min(config.tasks()).max(1);
    }
}

/// Costs are in nanoseconds, and pairs are for the streamed side and the resident one.
impl Config {
    /// Of multiplying so many indices over so many terms, if each side is packed so many times.
    pub fn cost(&self, indices: [f64; 2], terms: f64, packings: [usize; 2]) -> f64 {
        let sums = indices[0] * indices[1];
        let packed = indices[0] * packings[0] as f64 + indices[1] * packings[1] as f64;
        let vectors = sums * terms / self.sides[ROWS].width as f64;
        nanoseconds(vectors, (sums + 2.0 * packed * terms) * self.size as f64)
    }

    /// Whether each task packs its resident box afresh.
    pub fn repacks_resident(&self) -> bool {
        self.slab.is_none() && (self.boxes()[1] > 1 || self.depth.blocks() > 1 || self.batches > 1)
    }

    fn total_cost(&self, packings: [usize; 2]) -> f64 {
        let lengths =
            [self.streamed, self.resident()].map(|side| self.sides[side].space.len() as f64);
        self.cost(lengths, self.depth.len() as f64, packings) * self.batches as f64
    }

    /// Shares a slab's boxes among the number of tasks that ends soonest. Each packs its streamed
    /// box again.
    fn even_out_slabs(&mut self) {
        let Some(slab) = self.slab.filter(|_| !self.buffered) else { return };
        self.shares = self.boxes()[0];
        let duration = |&parts: &usize| {
            self.resident_shares = parts;
            self.duration() as u64
        };
        self.resident_shares = (1..=slab.blocks.min(16)).min_by_key(duration).unwrap_or(1);
    }

    /// About how long a run takes: as many rounds of the largest task as hold all the work, and
    /// no less than the rounds that the tasks' count needs.
    fn duration(&self) -> f64 {
        let ([boxes, residents], blocks) = (self.boxes(), self.depth.blocks());
        let (across, phases, resident_step, depth_step) = match self.slab {
            Some(slab) => {
                let slabs = residents.div_ceil(slab.blocks);
                let phases =
                    (slabs * self.batches) as f64 * blocks.div_ceil(slab.depth_blocks) as f64;
                let step = slab.blocks.div_ceil(self.resident_shares);
                (slabs * self.resident_shares, phases, step, slab.depth_blocks)
            }
            None => (residents, 1.0, 1, blocks.div_ceil(self.splits) * self.split_step),
        };
        let largest =
            [(self.streamed, boxes.div_ceil(self.shares)), (self.resident(), resident_step)]
                .map(|(side, boxes)| (boxes * self.sides[side].space.block_len()) as f64);
        let terms = self.depth.len() as f64 * depth_step as f64 / blocks as f64;
        let repacks = usize::from(self.repacks_resident());
        let task = self.cost(largest, terms, [1, repacks]);
        let total = self.total_cost([across, repacks * self.shares]);
        let by_cost = (total / phases / task / self.threads as f64 - 1e-6).ceil();
        let by_count = self.tasks().div_ceil(self.threads) as f64;
        (by_cost * task * phases).max(by_count * total / self.tasks() as f64)
    }
}
