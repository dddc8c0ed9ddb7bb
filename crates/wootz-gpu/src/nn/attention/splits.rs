//! Where queries are too few to fill the GPU, blocks share out the keys (nn/attention/parts.cuh).

use wootz_core::nn::Role;

use super::job::Job;
use crate::nn::Recipe;
use crate::steps::call::Call;

/// A split has no fewer steps than this.
const LEAST_STEPS: usize = 4;
/// The numbers in a `Part`.
const PART: usize = 3;
const JOIN_THREADS: usize = 128;

pub(super) struct Splits {
    pub count: usize,
    /// In each.
    keys: usize,
    /// The blocks for each.
    blocks: usize,
}

impl Splits {
    /// As many as give each multiprocessor `resident` blocks, which take `step` keys at a time.
    pub fn new(
        recipe: &Recipe<'_>,
        job: &Job<'_>,
        blocks: usize,
        resident: usize,
        step: usize,
    ) -> Self {
        let bytes = job.rows() * job.value_width * PART * job.number().size();
        let wanted = (resident * recipe.target.multiprocessors / blocks).min(recipe.room() / bytes);
        let keys = job.seen_keys.div_ceil(wanted.max(1) * step).max(LEAST_STEPS) * step;
        Self { count: job.seen_keys.div_ceil(keys).max(1), keys, blocks }
    }

    /// Queues a kernel that leaves parts if there are several splits, and then their join.
    pub fn launch(&self, recipe: &mut Recipe<'_>, job: &Job<'_>, call: Call) {
        let joined = if self.count == 1 { 0 } else { job.rows() };
        let parts = recipe.scratch(job.number(), 1, PART * joined * self.count * job.value_width);
        let with_parts = |call: Call| call.pointer("parts", &parts).number("splits", self.count);
        recipe.launch(with_parts(call).number("split_keys", self.keys), self.blocks * self.count);
        let join = Call::new("wootz_attention_join", "nn/attention/join.cuh", JOIN_THREADS);
        recipe.launch(with_parts(job.describe(join, None, &[Role::Y])), joined);
    }
}
