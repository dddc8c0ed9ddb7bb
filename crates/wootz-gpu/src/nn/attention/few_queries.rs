//! A few queries against a long cache, whose keys are split among blocks (nn/attention/few_queries.cuh).

use wootz_core::nn::Role;

use super::job::{Job, Pass};
use crate::nn::Recipe;
use crate::steps::call::Call;

const THREADS: usize = 128;
/// The features of a lane.
const ITEMS: usize = 8;
const MOST_LANES: usize = 32;
const MOST_ROWS: usize = 4;
/// Keys are split until there are this many blocks for each multiprocessor...
const BLOCKS: usize = 4;
/// ...unless a block would take fewer steps than this.
const LEAST_STEPS: usize = 4;

pub(super) fn suits(job: &Job<'_>) -> bool {
    let is_few = job.queries == 1 || job.queries * job.group() <= 4 * MOST_ROWS;
    is_few
        && job.is_narrow()
        && job.value_width > 0
        && job.width.max(job.value_width) <= MOST_LANES * ITEMS
}

pub(super) fn add_steps(recipe: &mut Recipe<'_>, job: &Job<'_>) {
    let lanes = job.width.max(job.value_width).div_ceil(ITEMS).next_power_of_two();
    let (sharers, step) = (job.queries * job.group(), 4 * THREADS / lanes);
    let rows = sharers.next_power_of_two().min(MOST_ROWS);
    let bundles = sharers.div_ceil(rows);
    let unsplit = job.batch * job.key_heads * bundles;
    let wanted = (BLOCKS * recipe.target.multiprocessors / unsplit).max(1);
    let split_keys = job.keys.div_ceil(wanted * step).max(LEAST_STEPS) * step;
    let splits = job.keys.div_ceil(split_keys).max(1);
    recipe.note(format!("{rows} queries a block, keys in {splits} splits"));

    let joined = if splits == 1 { 0 } else { job.batch * job.heads * job.queries };
    let parts = recipe.scratch(job.number(), 1, 3 * joined * splits * job.value_width);
    let with_parts = |call: Call| call.pointer("parts", &parts).number("splits", splits);
    let call = Call::new("wootz_attention_few_queries", "nn/attention/few_queries.cuh", THREADS);
    let call = job
        .describe(call, Some(Pass::Forward), &[Role::Q, Role::K, Role::V, Role::Y])
        .constant("LANES", lanes)
        .constant("ROWS", rows)
        .number("bundles", bundles)
        .number("split_keys", split_keys);
    recipe.launch(with_parts(call), unsplit * splits);
    let call = Call::new("wootz_attention_join", "nn/attention/join.cuh", THREADS);
    recipe.launch(with_parts(job.describe(call, None, &[Role::Y])), joined);
}
