//! Batched copies, of ranges of an operand or of buffers anywhere.

use wootz_core::array::Role;
use wootz_core::{DType, Result};

use super::Recipe;
use super::call::Call;
use super::place::Array;

const THREADS: usize = 256;

pub(super) fn plan(recipe: &mut Recipe<'_>) -> Result<()> {
    let [begins, targets, lengths] =
        [Role::Begins, Role::Targets, Role::Lengths].map(|role| recipe.input(role));
    let ranges = lengths.len;
    if ranges == 0 {
        return Ok(());
    }
    let values = recipe.find_input(Role::Values);
    let values = values.map(|from| Array::opaque([from, recipe.output(Role::Values)]));
    // The most units in a short range, the loads in flight for a long one, and its resident blocks.
    let (short_units, unroll, blocks) = recipe.choose(&[(64, 2, 6), (32, 4, 4)]);
    recipe.note(format!("short up to {short_units} units, {unroll} loads"));
    let tally = recipe.scratch(DType::U64, 1, 1);
    let queue = recipe.scratch(DType::U64, 1, ranges);
    let call = |entry| {
        let call = Call::new(entry, "copy_ranges.cuh", THREADS)
            .switch("ADDRESSES", values.is_none())
            .switch("PACKED_RANGES", values.iter().flatten().all(Array::is_packed))
            .constant("SHORT_UNITS", short_units)
            .constant("UNROLL", unroll)
            .constant("BLOCKS", blocks)
            .array("begins", &begins)
            .array("targets", &targets)
            .array("lengths", &lengths)
            .pointer("tally", &tally)
            .pointer("queue", &queue)
            .number("index_bits", ranges.ilog2() as usize + 1);
        match &values {
            Some([from, to]) => (call.alias("Word", from.dtype).constant("ITEM_WORDS", from.width))
                .array("from", from)
                .array("to", to),
            None => call.alias("Word", DType::U8),
        }
    };
    recipe.clear(&tally, &tally);
    let short = call("wootz_copy_short_ranges").code("#define SHORT_RANGES");
    recipe.launch(short, ranges.div_ceil(THREADS));
    recipe.launch(call("wootz_copy_long_ranges"), blocks * recipe.target.multiprocessors);
    Ok(())
}
