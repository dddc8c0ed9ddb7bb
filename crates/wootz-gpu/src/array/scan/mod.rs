//! Selection for the scan engine (kernels/array/scan): folds, selections and runs.

mod columns;
mod compaction;
mod folding;
mod offsets;
mod rows;
mod stretches;
mod tiling;

pub(super) use compaction::{runs, select, split};
pub(super) use offsets::{check_segments, decode_runs};
use wootz_core::array::{Role, Source};
use wootz_core::{DType, Result};

use super::call::Call;
use super::place::Array;
use super::{Recipe, user};
use folding::Folding;

/// A scan or a reduction, of any kind.
pub(super) fn fold(recipe: &mut Recipe<'_>) -> Result<()> {
    let (folding, values) = (Folding::new(recipe)?, recipe.input(Role::Values));
    let is_across = |&(_, step): &(usize, isize)| {
        values.len > 1 && (1..values.step.unsigned_abs()).contains(&step.unsigned_abs())
    };
    let folds_rows = folding.reduces
        && recipe.problem.segments().is_none()
        && recipe.problem.find_input(Role::Keys).is_none();
    if values.rows.last().is_some_and(is_across) {
        columns::plan(recipe, &folding);
    } else if folds_rows && (folding.commutes || values.len == 0) {
        rows::plan(recipe, &folding);
    } else if folding.reduces || values.len > 0 {
        stretches::plan(recipe, &folding)?;
    }
    Ok(())
}

/// What the engine's kernels share in how they are called.
trait EngineCall {
    /// A field, if there is an array, and the switch `WOOTZ_{NAME}` that says so.
    fn optional(self, name: &str, array: Option<&Array>) -> Self;
    /// Defines `Index`, which can count twice this far.
    fn index(self, count: usize) -> Self;
    /// Makes room in `Published` for a value of this size.
    fn publishes(self, bytes: usize) -> Self;
}

impl EngineCall for Call {
    fn optional(self, name: &str, array: Option<&Array>) -> Self {
        let call = self.switch(&format!("WOOTZ_{}", name.to_uppercase()), array.is_some());
        array.into_iter().fold(call, |call, array| call.array(name, array))
    }

    fn index(self, count: usize) -> Self {
        self.alias("Index", index_type(count))
    }

    fn publishes(self, bytes: usize) -> Self {
        self.constant("PUBLISHED_WORDS", bytes.div_ceil(4))
    }
}

fn index_type(count: usize) -> DType {
    // The margin is for tiles that overhang.
    if count < (1 << 31) - (1 << 20) { DType::U32 } else { DType::U64 }
}

/// Takes room for `count` published values and, if there are any, a ticket.
fn published(recipe: &mut Recipe<'_>, bytes: usize, count: usize) -> [Array; 2] {
    let ticket = recipe.scratch(DType::U32, 1, count.min(1));
    [ticket, recipe.scratch(DType::U64, 1, bytes.div_ceil(4) * count)]
}

/// Defines what keys.cuh compares keys with.
fn compare_keys(call: Call, keys: &Array, same: Option<&Source>) -> Result<Call> {
    Ok(match same {
        Some(same) => call
            .code(user::relation("Same", &keys.item_type(), same)?)
            .code("#define WOOTZ_SAME Same"),
        None => call.code("#define WOOTZ_SAME NaturallyEqual"),
    })
}
