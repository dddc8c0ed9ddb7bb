//! A sort by comparisons: blocks sort tiles, and passes merge ever longer runs of them.

use wootz_core::array::{Order, Role};
use wootz_core::{DType, Result};

use super::call::Call;
use super::merge::Tile;
use super::place::Array;
use super::{Recipe, user};

const BOUNDARY_THREADS: usize = 128;
const LONGEST_SHORT_ROW: usize = 1024;

pub(super) fn plan(recipe: &mut Recipe<'_>, order: &Order) -> Result<()> {
    let (source, segments) = (recipe.input(Role::Keys), recipe.segments());
    let (len, rows) = (source.len, source.row_count());
    if len == 0 {
        return Ok(());
    }
    let (source_values, values) = match recipe.find_input(Role::Values) {
        Some(values) => {
            let [from, to] = Array::opaque([values, recipe.output(Role::Values)]);
            (Some(from), Some(to))
        }
        None => (None, recipe.find_output(Role::Indices)),
    };
    // Where a tile holds several sequences, each key has a 16-bit label.
    let may_share = segments.is_some() || (rows > 1 && len <= LONGEST_SHORT_ROW);
    let label_bytes = if may_share { source.dtype.alignment().max(2) } else { 0 };
    let tile = Tile::choose(recipe, source.item_bytes() + label_bytes);
    let tiles = len.div_ceil(tile.len());
    let passes = tiles.next_power_of_two().ilog2() as usize;
    let short_rows = may_share && rows > 1 && len <= tile.len() / 2;

    let outputs = [recipe.find_output(Role::Keys), values];
    let mut with_spare = |output: Array| {
        let items = if passes > 0 { rows * len } else { 0 };
        (recipe.scratch(output.dtype, output.width, items), output)
    };
    let [keys, values] = outputs.map(|output| output.map(&mut with_spare));
    let boundaries = segments.as_ref().map(|_| recipe.scratch(DType::I64, 1, 3 * (tiles + 1)));
    let describe = |call| {
        let mut call = (tile.define(call, values.as_ref().map(|(_, values)| values)))
            .code(user::order(order, &source)?)
            .switch("HAS_KEYS", keys.is_some())
            .switch("HAS_SEGMENTS", segments.is_some())
            .array("source", &source)
            .number("tiles", tiles);
        for (name, sides) in [("keys", &keys), ("values", &values)] {
            if let Some((spare, output)) = sides {
                call = call.array(name, output).pointer(&format!("spare_{name}"), spare);
            }
        }
        if let (Some([begins, ends]), Some(boundaries)) = (&segments, &boundaries) {
            call = call.array("begins", begins).array("ends", ends);
            call = call.pointer("boundaries", boundaries);
        }
        Ok(call)
    };

    if segments.is_some() {
        let file = "merge_sort_boundaries.cuh";
        let call = describe(Call::new("wootz_merge_sort_boundaries", file, BOUNDARY_THREADS))?;
        recipe.launch(call, (tiles + 1).div_ceil(BOUNDARY_THREADS));
    }
    let call = describe(Call::new("wootz_merge_sort_tiles", "merge_sort_tiles.cuh", tile.threads))?
        .switch("SHORT_ROWS", short_rows)
        .switch("GIVES_INDICES", source_values.is_none())
        .number("rows", rows);
    let call = source_values.iter().fold(call, |call, values| call.array("source_values", values));
    recipe.launch(call, if short_rows { rows.div_ceil(tile.len() / len) } else { rows * tiles });

    let jobs = if segments.is_some() { 2 * tiles } else { rows * tiles };
    let splits = recipe.scratch(DType::I64, 1, if passes > 0 { 2 * jobs } else { 0 });
    (0..passes).try_for_each(|pass| {
        let describe = |call: Call| describe(call.number("pass", pass));
        tile.merge(recipe, "merge_sort_pass.cuh", &splits, describe)
    })
}
