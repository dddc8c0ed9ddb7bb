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
mod search;
mod sort;
mod top_k;
mod user;

pub(crate) use plan::Plan;
pub(crate) use recipe::Recipe;
use wootz_core::array::{Algorithm, ArrayProblem, Order};
use wootz_core::{Error, Result};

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

#[allow(clippy::match_same_arms)]
fn add_steps(recipe: &mut Recipe<'_>) -> Result<()> {
    let missing = Err(Error::Unavailable(format!("the GPU has no {} yet", recipe.problem)));
    match recipe.problem.algorithm() {
        Algorithm::Reduce { .. } => missing,
        Algorithm::ArgReduce { .. } => missing,
        Algorithm::Scan { .. } => missing,
        Algorithm::ReduceByKey { .. } => missing,
        Algorithm::Runs { .. } => missing,
        Algorithm::DecodeRuns => missing,
        Algorithm::Select { .. } => missing,
        Algorithm::Split { .. } => missing,
        Algorithm::CheckSegments { .. } => missing,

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
