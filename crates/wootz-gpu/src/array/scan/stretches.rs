//! Selection for scan.cuh, which folds rows, segments or runs of keys as one long sequence.

use wootz_core::Result;
use wootz_core::array::{Algorithm, Role};

use super::folding::{Folding, paired};
use super::tiling::{Footprint, Tiling, flattened};
use super::{EngineCall, Recipe, compare_keys, index_type};

/// The most segments that a block searches for empty ones.
const SEGMENTS_PER_BLOCK: usize = 8192;

pub(super) fn plan(recipe: &mut Recipe<'_>, folding: &Folding) -> Result<()> {
    let row_len = recipe.input(Role::Values).len;
    let values = flattened(recipe, recipe.input(Role::Values));
    let (keys, segments) = (recipe.find_input(Role::Keys), recipe.segments());
    let has_rows =
        keys.is_none() && segments.is_none() && (folding.reduces || recipe.problem.row_count() > 1);
    let is_cut = has_rows || keys.is_some() || segments.is_some();

    let result_bytes = if folding.reduces && keys.is_none() {
        folding.state_bytes
    } else {
        recipe.output(Role::Values).item_bytes()
    };
    let overwrites = result_bytes == values.item_bytes() && result_bytes.is_power_of_two();
    let mut staged = vec![values.item_bytes()];
    staged.extend((!overwrites).then_some(result_bytes));
    staged.extend(keys.as_ref().map(|keys| keys.item_bytes()));
    let marks = index_type(folding.count).size();
    let footprint = Footprint {
        staged,
        unstaged: 0,
        has_list: folding.reduces && keys.is_some(),
        has_masks: segments.is_some(),
        carry: if is_cut { paired(folding.state_bytes, marks) } else { folding.state_bytes },
    };
    let mut tiling = Tiling::choose(recipe, recipe.problem.row_count() * row_len, &footprint);
    if has_rows {
        tiling.prefer_whole_rows(row_len, &footprint);
    }

    let call = tiling.call("wootz_scan", "scan/scan.cuh");
    let mut call = folding
        .describe(call, recipe, |output| flattened(recipe, output))
        .array("values", &values)
        .optional("keys", keys.as_ref())
        .switch("WOOTZ_ROWS", has_rows)
        .switch("WOOTZ_SEGMENTS", segments.is_some())
        .number("row_len", row_len);
    if let Some([begins, ends]) = &segments {
        if folding.reduces {
            tiling.tiles = tiling.tiles.max(ends.len.div_ceil(SEGMENTS_PER_BLOCK));
        }
        let share = ends.len.div_ceil(tiling.tiles);
        call = call.array("begins", begins).array("ends", ends).number("share", share);
    }
    if let (Some(keys), Algorithm::Scan { same, .. } | Algorithm::ReduceByKey { same, .. }) =
        (&keys, recipe.problem.algorithm())
    {
        call = compare_keys(call, keys, same.as_ref())?;
    }
    if let Some(count) = recipe.find_output(Role::Count) {
        call = call.array("first_keys", &recipe.output(Role::Keys)).array("count", &count);
    }
    tiling.launch(recipe, call);
    Ok(())
}
