//! Finding boxes that keep many threads busy. Large boxes are packed least often, but they may be
//! too few to share evenly, or need more memory than the threads may have together.

use super::config::{Config, ROWS};
use crate::matrix::nanoseconds;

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

/// `cut` takes the most indices in a streamed and in a resident box. Its configurations, like
/// `first`, have only the threads that the memory allows.
pub(super) fn balance(
    first: Config,
    threads: usize,
    mut cut: impl FnMut([usize; 2]) -> Option<Config>,
) -> Config {
    let ideal = first.total_cost([1; 2]) / threads as f64;
    let fewest = if first.slab.is_some() { 2 } else { MANY_THREADS };
    if threads < fewest || ideal < LEAST_NANOSECONDS {
        return first;
    }
    let boxes = [first.streamed, first.resident()].map(|side| first.sides[side].space.block_len());
    let mut best = (first.duration(), first);
    for resident in SIXTEENTHS[1] {
        for streamed in SIXTEENTHS[0] {
            if best.0 * (1.0 - TOLERATED_LOSS) <= ideal {
                return best.1;
            }
            let sizes = [boxes[0] * streamed, boxes[1] * resident].map(|size| size.div_ceil(16));
            let gains = |config: &Config| config.duration() < best.0 * (1.0 - LEAST_GAIN);
            if let Some(config) = cut(sizes).filter(gains) {
                best = (config.duration(), config);
            }
        }
    }
    best.1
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

    /// About how long a run takes: as many rounds of the largest task as hold all the work, and
    /// no less than the rounds that the tasks' count needs.
    pub fn duration(&self) -> f64 {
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
