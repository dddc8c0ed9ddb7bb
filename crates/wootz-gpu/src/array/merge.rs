//! Merging by tiles of the result, whose ends a first launch finds in both sequences.

use wootz_core::array::{Order, Role};
use wootz_core::{DType, Result};

use super::call::Call;
use super::place::Array;
use super::{Recipe, user};

const SPLIT_THREADS: usize = 128;

/// What a block merges or sorts.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub threads: usize,
    /// Odd, so that threads meet in no bank.
    items: usize,
}

impl Tile {
    pub fn choose(recipe: &mut Recipe<'_>, key_bytes: usize) -> Self {
        // Threads, and the bytes of keys in each.
        let (threads, bytes) = recipe.choose(&[(128, 76), (128, 92), (256, 60)]);
        let key_bytes = key_bytes.max(4);
        let bytes = if key_bytes > 4 { bytes * 3 / 2 } else { bytes };
        let items = ((bytes / key_bytes).max(1) - 1) | 1;
        recipe.note(format!("{threads} threads of {items} keys"));
        Self { threads, items }
    }

    pub fn len(self) -> usize {
        self.threads * self.items
    }

    /// What every kernel that works on these tiles knows. `values` are opaque.
    pub fn define(self, call: Call, values: Option<&Array>) -> Call {
        let call = call.constant("ITEMS", self.items).constant("TILE", self.len());
        let call = call.switch("HAS_VALUES", values.is_some());
        match values {
            Some(values) => call.alias("Word", values.dtype).constant("VALUE_WORDS", values.width),
            None => call,
        }
    }

    /// Both launches of merging.cuh. `splits` has room for two in each job.
    pub fn merge(
        self,
        recipe: &mut Recipe<'_>,
        file: &'static str,
        splits: &Array,
        describe: impl Fn(Call) -> Result<Call>,
    ) -> Result<()> {
        let jobs = splits.len / 2;
        let call = |entry, threads| {
            describe(Call::new(entry, file, threads).pointer("splits", splits).number("jobs", jobs))
        };
        let find = call("wootz_merge_splits", SPLIT_THREADS)?.code("#define FIND_SPLITS");
        recipe.launch(find, splits.len.div_ceil(SPLIT_THREADS));
        recipe.launch(call("wootz_merge", self.threads)?, jobs);
        Ok(())
    }
}

pub(super) fn plan(recipe: &mut Recipe<'_>, order: &Order) -> Result<()> {
    let (a, b) = (recipe.input(Role::Keys), recipe.input(Role::OtherKeys));
    let keys = recipe.output(Role::Keys);
    let values = recipe.find_input(Role::Values).map(|first| {
        Array::opaque([first, recipe.input(Role::OtherValues), recipe.output(Role::Values)])
    });
    let tile = Tile::choose(recipe, keys.item_bytes());
    let splits = recipe.scratch(DType::I64, 1, 2 * keys.len.div_ceil(tile.len()));
    tile.merge(recipe, "merge.cuh", &splits, |call| {
        let call = tile.define(call, values.as_ref().map(|values| &values[0]));
        let call = call.code(user::order(order, &keys)?);
        let call = call.array("a", &a).array("b", &b).array("keys", &keys);
        let named = ["a_values", "b_values", "values"].into_iter().zip(values.iter().flatten());
        Ok(named.fold(call, |call, (name, array)| call.array(name, array)))
    })
}
