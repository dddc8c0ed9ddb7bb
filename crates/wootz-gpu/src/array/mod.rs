//! Selection for array problems: each algorithm's file adds its launches to a [`Recipe`].

mod copy;
mod for_each;
mod histogram;
mod merge;
mod merge_sort;
mod recipe;
mod scan;
mod search;
mod sort;
mod top_k;
mod user;

use recipe::Recipe;
use wootz_core::Result;
use wootz_core::array::{Algorithm, ArrayProblem, Order};

use crate::steps::{Stepwise, call, place};

impl Stepwise for ArrayProblem {
    fn moved_bytes(&self) -> usize {
        self.bytes()
    }

    fn most_workspace(&self) -> usize {
        self.workspace_limit()
    }

    fn add_steps(recipe: &mut Recipe<'_>) -> Result<()> {
        if recipe.problem.row_count() == 0 { Ok(()) } else { add_steps(recipe) }
    }
}

fn add_steps(recipe: &mut Recipe<'_>) -> Result<()> {
    match recipe.problem.algorithm() {
        Algorithm::Reduce { .. }
        | Algorithm::ArgReduce { .. }
        | Algorithm::Scan { .. }
        | Algorithm::ReduceByKey { .. } => scan::fold(recipe),
        Algorithm::Runs { repeated_only, same } => {
            scan::runs(recipe, *repeated_only, same.as_ref())
        }
        Algorithm::DecodeRuns => scan::decode_runs(recipe),
        Algorithm::Select { test, partition } => scan::select(recipe, test.as_ref(), *partition),
        Algorithm::Split { tests } => scan::split(recipe, tests),
        Algorithm::CheckSegments { len } => scan::check_segments(recipe, *len),

        Algorithm::Sort { order: Order::Natural { descending, bits } } => {
            sort::plan(recipe, *descending, bits.clone())
        }
        Algorithm::Sort { order } => merge_sort::plan(recipe, order),
        &Algorithm::TopK { k, largest } => top_k::plan(recipe, k, largest),

        Algorithm::Merge { order } => merge::plan(recipe, order),
        Algorithm::Search { order, after_equal } => search::plan(recipe, order, *after_equal),
        &Algorithm::Histogram { bins, closed } => histogram::plan(recipe, bins, closed),
        Algorithm::CopyRanges | Algorithm::CopyBuffers => copy::plan(recipe),
        Algorithm::ForEach { body, update } => for_each::plan(recipe, body, *update),
    }
}
