//! Selection for array problems: each algorithm's file adds its launches to a [`Recipe`].

#![allow(dead_code)]

mod call;
mod copy;
mod for_each;
mod histogram;
mod merge;
mod merge_sort;
mod place;
mod plan;
mod recipe;
mod scan;
mod search;
mod sort;
mod top_k;
mod user;

pub(crate) use plan::Plan;
pub(crate) use recipe::Recipe;
use wootz_core::Result;
use wootz_core::array::{Algorithm, ArrayProblem, Order};

use crate::target::Target;

/// Past the last candidate means the last.
pub(crate) fn select<'a>(
    problem: &'a ArrayProblem,
    target: &'a Target,
    candidate: usize,
) -> Result<Recipe<'a>> {
    let mut recipe = Recipe::empty(problem, target, candidate);
    if problem.row_count() > 0 {
        add_steps(&mut recipe)?;
    }
    Ok(recipe)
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
