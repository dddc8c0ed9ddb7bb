//! Selection for select.cuh and runs.cuh, which write some of their items side by side.

use wootz_core::Result;
use wootz_core::array::{Role, Source};

use super::tiling::{Footprint, Tiling};
use super::{Array, Call, EngineCall, Recipe, compare_keys, index_type, user};

pub(in crate::array) fn select(
    recipe: &mut Recipe<'_>,
    test: Option<&Source>,
    partition: bool,
) -> Result<()> {
    let (values, chosen) = (recipe.input(Role::Values), recipe.output(Role::Values));
    let (tested, values, chosen) = match recipe.find_input(Role::Flags) {
        Some(flags) => {
            let [values, chosen] = Array::opaque([values, chosen]);
            (flags, Some(values), chosen)
        }
        None => (values, None, chosen),
    };
    let (tiling, call) = classify(recipe, &tested, values.as_ref(), test.as_slice())?;
    tiling.launch(recipe, call.flag("KEEPS_REST", partition).array("chosen", &chosen));
    Ok(())
}

pub(in crate::array) fn split(recipe: &mut Recipe<'_>, tests: &[Source; 2]) -> Result<()> {
    let values = recipe.input(Role::Values);
    let (tiling, mut call) = classify(recipe, &values, None, &tests.each_ref())?;
    for (number, name) in (0..).zip(["chosen", "second", "rest"]) {
        call = call.array(name, &recipe.output(Role::Numbered(number)));
    }
    tiling.launch(recipe, call.flag("KEEPS_REST", true));
    Ok(())
}

/// A call of select.cuh, but for its outputs. With no tests, an item passes if it is not zero.
fn classify(
    recipe: &mut Recipe<'_>,
    tested: &Array,
    values: Option<&Array>,
    tests: &[&Source],
) -> Result<(Tiling, Call)> {
    let tiling = listing(recipe, tested, values, tests.len().max(1));
    let mut call = tiling.call("wootz_select", "scan/select.cuh");
    for (name, test) in ["FirstTest", "SecondTest"].into_iter().zip(tests) {
        call = call.code(user::test(name, &tested.item_type(), test)?);
    }
    let first = if tests.is_empty() { "IsSet" } else { "FirstTest" };
    let call = call
        .code(format_args!("#define WOOTZ_FIRST_TEST {first}"))
        .constant("TESTS", tests.len().max(1))
        .switch("WOOTZ_SPLITS", tests.len() == 2)
        .index(tested.len)
        .array("tested", tested)
        .optional("values", values)
        .array("count", &recipe.output(Role::Count));
    Ok((tiling, call))
}

pub(in crate::array) fn runs(
    recipe: &mut Recipe<'_>,
    repeated_only: bool,
    same: Option<&Source>,
) -> Result<()> {
    let (keys, lengths) = (recipe.input(Role::Keys), recipe.find_output(Role::Lengths));
    let moved = |values| Array::opaque([values, recipe.output(Role::Values)]);
    let values = recipe.find_input(Role::Values).map(moved);
    let [values, first_values] = [0, 1].map(|side| values.as_ref().map(|both| &both[side]));
    let tiling = listing(recipe, &keys, values, 1 + usize::from(lengths.is_some()));
    let call = compare_keys(tiling.call("wootz_runs", "scan/runs.cuh"), &keys, same)?
        .flag("REPEATED_ONLY", repeated_only)
        .index(keys.len)
        .array("keys", &keys)
        .optional("values", values)
        .optional("first_keys", recipe.find_output(Role::Keys).as_ref())
        .optional("first_values", first_values)
        .optional("begins", recipe.find_output(Role::Begins).as_ref())
        .optional("lengths", lengths.as_ref())
        .array("count", &recipe.output(Role::Count));
    tiling.launch(recipe, call);
    Ok(())
}

/// For a kernel that looks at one array, may carry another along, and scans this many indices.
fn listing(recipe: &mut Recipe<'_>, seen: &Array, moved: Option<&Array>, indices: usize) -> Tiling {
    let carry = indices * index_type(seen.len).size();
    let (staged, unstaged) = (vec![seen.item_bytes()], moved.map_or(0, Array::item_bytes));
    let footprint = Footprint { staged, unstaged, has_list: true, has_masks: false, carry };
    Tiling::choose(recipe, seen.len, &footprint)
}
