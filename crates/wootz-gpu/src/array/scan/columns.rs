//! Selection for columns.cuh, which folds along an axis that is not the contiguous one.

use wootz_core::array::Role;

use super::folding::Folding;
use super::{Call, EngineCall, Recipe, published};

const THREADS: usize = 256;
/// What neighbouring threads read together.
const LINE_BYTES: usize = 128;
/// That a thread of a reduction adds one after another, which bounds a sum's error.
const MAX_BATCHES: usize = 256;
/// That a reduction aims to give each multiprocessor.
const BLOCKS_EACH: usize = 12;

pub(super) fn plan(recipe: &mut Recipe<'_>, folding: &Folding) {
    let (values, rows) = (recipe.input(Role::Values), recipe.problem.row_count());
    // A scan's tile is one batch, and larger tiles look back less.
    let thread_bytes = recipe.choose(if folding.reduces { &[64, 128] } else { &[128, 64] });
    let items = (thread_bytes / values.item_bytes().max(4)).max(1);
    let items = items.min(values.len.next_power_of_two().max(4));
    let least_lanes = (LINE_BYTES / values.item_bytes()).next_power_of_two().clamp(16, 64);
    let most_slices = THREADS / least_lanes.min(rows.next_power_of_two());
    let slices = values.len.div_ceil(items).next_power_of_two().min(most_slices);
    let (lanes, batches) = (THREADS / slices, values.len.div_ceil(slices * items));
    let strips = rows.div_ceil(lanes);
    let wanted = (BLOCKS_EACH * recipe.target.multiprocessors / strips).max(1);
    let batches_each = if folding.reduces { batches.div_ceil(wanted).min(MAX_BATCHES) } else { 1 };
    let tiles = batches.div_ceil(batches_each);
    recipe.note(format!("{lanes} rows side by side, {items} items a thread, {tiles} tiles deep"));

    let [ticket, nodes] = published(recipe, folding.state_bytes, (tiles - 1) * rows);
    if tiles > 1 {
        recipe.clear(&ticket, &nodes);
    }
    let call = Call::new("wootz_columns", "scan/columns.cuh", THREADS)
        .constant("ITEMS", items)
        .publishes(folding.state_bytes)
        .array("values", &values)
        .pointer("ticket", &ticket)
        .pointer("published", &nodes)
        .number("rows", rows)
        .number("strips", strips)
        .number("tiles", tiles)
        .number("lane_bits", lanes.ilog2() as usize)
        .number("slice_items", batches_each * items);
    recipe.launch(folding.describe(call, recipe, |output| output), strips * tiles);
}
