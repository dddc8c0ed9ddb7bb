//! A few queries against a long cache, whose keys are split among blocks (nn/attention/few_queries.cuh).

use wootz_core::nn::Role;

use super::job::{Job, Pass};
use super::splits::Splits;
use crate::nn::Recipe;
use crate::steps::call::Call;

const THREADS: usize = 128;
/// The features of a lane.
const ITEMS: usize = 8;
const MOST_LANES: usize = 32;
const MOST_ROWS: usize = 4;
/// On a multiprocessor, as the kernel's bounds ask.
const BLOCKS: usize = 2;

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
    let splits = Splits::new(recipe, job, job.batch * job.key_heads * bundles, BLOCKS, step);
    recipe.note(format!("{rows} queries a block, keys in {} splits", splits.count));

    let call = Call::new("wootz_attention_few_queries", "nn/attention/few_queries.cuh", THREADS);
    let call = job
        .describe(call, Some(Pass::Forward), &[Role::Q, Role::K, Role::V, Role::Y])
        .constant("LANES", lanes)
        .constant("ROWS", rows)
        .number("bundles", bundles);
    splits.launch(recipe, job, call);
}
