//! Binary searches, which start among pivots in shared memory if a row has enough of them.

use wootz_core::Result;
use wootz_core::array::{Order, Role};

use super::call::Call;
use super::{Recipe, user};

const PIVOT_BYTES: usize = 32 << 10;
/// A row with fewer searches has no pivots.
const FEW: usize = 512;

pub(super) fn plan(recipe: &mut Recipe<'_>, order: &Order, after_equal: bool) -> Result<()> {
    let (keys, sought) = (recipe.input(Role::Keys), recipe.input(Role::OtherKeys));
    let (rows, is_few) = (keys.row_count(), sought.len < FEW);
    // Threads, searches in each, and blocks on a multiprocessor.
    let (threads, items, blocks) = if is_few {
        (128, 1, 0)
    } else {
        recipe.choose(&[(1024, 2, 2), (1024, 1, 2), (1024, 2, 1)])
    };
    let items = items.min(32_usize.div_ceil(keys.item_bytes()));
    let capacity = if is_few { 0 } else { PIVOT_BYTES / keys.item_bytes() };
    recipe.note(format!("{threads} threads of {items} searches"));

    let resident = blocks * recipe.target.multiprocessors;
    let shares = (resident / rows).min(sought.len.div_ceil(threads * items)).max(1);
    // An even gap would crowd the next steps into a few sets of the cache.
    let gap = (keys.len / (capacity.min(sought.len / shares) + 1) + 1) | 1;
    let call = Call::new("wootz_search", "search.cuh", threads)
        .code(user::order(order, &keys)?)
        .code(format_args!("#define PIVOTS {capacity}"))
        .constant("ITEMS", items)
        .flag("AFTER_EQUAL", after_equal)
        .alias("Index", if keys.len < 1 << 31 { "u32" } else { "u64" })
        .array("keys", &keys)
        .array("sought", &sought)
        .array("indices", &recipe.output(Role::Indices))
        .number("rows", rows)
        .number("shares", shares)
        .number("gap", gap)
        .number("pivots", keys.len / gap);
    recipe.launch(call, if is_few { (rows * sought.len).div_ceil(threads) } else { rows * shares });
    Ok(())
}
