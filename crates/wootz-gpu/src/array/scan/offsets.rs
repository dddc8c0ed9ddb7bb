//! Selection for the kernels whose subject is lengths or offsets.

use wootz_core::array::Role;
use wootz_core::{DType, Result};

use super::tiling::{Footprint, Tiling};
use super::{Array, EngineCall, Recipe, index_type};

pub(in crate::array) fn decode_runs(recipe: &mut Recipe<'_>) -> Result<()> {
    let lengths = recipe.input(Role::Lengths);
    let footprint =
        Footprint { staged: vec![lengths.item_bytes()], carry: 8, ..Footprint::default() };
    let summing = Tiling::plain(recipe, lengths.len, &footprint);
    // There is no room for every run's start, so each thread leaves that of its first.
    let stretches = summing.tiles * summing.shape.threads;
    let starts = recipe.scratch(DType::I64, 1, stretches + 1);
    let call = summing
        .call("wootz_run_starts", "scan/run_starts.cuh")
        .index(lengths.len)
        .array("lengths", &lengths)
        .pointer("starts", &starts)
        .array("count", &recipe.output(Role::Count));
    summing.launch(recipe, call);

    let [values, results] =
        Array::opaque([recipe.input(Role::Values), recipe.output(Role::Values)]);
    let count = lengths.len.max(results.len);
    let index = index_type(count).size();
    let footprint = Footprint { staged: vec![index], unstaged: values.item_bytes(), ..footprint };
    let spreading = Tiling::plain(recipe, results.len, &footprint);
    let call = spreading
        .call("wootz_decode", "scan/decode.cuh")
        .constant("RUNS_EACH", summing.shape.items)
        .index(count)
        .array("lengths", &lengths)
        .array("values", &values)
        .array("results", &results)
        .pointer("starts", &starts)
        .number("stretches", stretches);
    spreading.launch_alone(recipe, call);
    Ok(())
}

pub(in crate::array) fn check_segments(recipe: &mut Recipe<'_>, len: usize) -> Result<()> {
    let (begins, ends) = (recipe.input(Role::Begins), recipe.input(Role::Ends));
    let tiling = Tiling::plain(recipe, ends.len, &Footprint { carry: 16, ..Footprint::default() });
    let call = tiling
        .call("wootz_check_segments", "scan/check_segments.cuh")
        .index(ends.len)
        .array("begins", &begins)
        .array("ends", &ends)
        .number("items", len)
        .array("count", &recipe.output(Role::Count));
    tiling.launch(recipe, call);
    Ok(())
}
