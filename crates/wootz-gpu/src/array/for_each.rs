//! The user's statements, run on every index.

use wootz_core::Result;
use wootz_core::array::Role;

use super::call::Call;
use super::place::Array;
use super::{Recipe, user};

const INPUTS: [&str; 4] = ["a", "b", "c", "d"];
const OUTPUTS: [&str; 4] = ["x", "y", "z", "w"];
const THREADS: usize = 256;

type Named = (&'static str, Array);

pub(super) fn plan(recipe: &mut Recipe<'_>, body: &str, update: bool) -> Result<()> {
    let named = |names: [_; 4], find: &dyn Fn(Role) -> Option<Array>| -> Vec<Named> {
        (0..).zip(names).filter_map(|(n, name)| Some((name, find(Role::Numbered(n))?))).collect()
    };
    let inputs = named(INPUTS, &|role| recipe.find_input(role));
    let outputs = named(OUTPUTS, &|role| recipe.find_output(role));
    let operands = || inputs.iter().chain(&outputs);
    let (rows, len) = (outputs[0].1.row_count(), outputs[0].1.len);

    // Narrow accesses are best left to neighbouring threads.
    let widest = operands().map(|(_, array)| array.item_bytes()).fold(1, usize::max);
    let is_wide = |(_, array): &Named| {
        let is_aligned = array.is_packed() && array.alignment >= 16;
        array.step == 0 || (is_aligned && array.item_bytes().is_power_of_two())
    };
    let width = if operands().all(is_wide) { (16 / widest).max(1) } else { 1 };
    // The bytes that a thread has in flight.
    let bytes: usize = recipe.choose(&[32, 64]);
    let unit_bytes: usize = operands().map(|(_, array)| width * array.item_bytes()).sum();
    let unroll = (bytes / unit_bytes).clamp(1, 8);
    recipe.note(format!("{unroll} units of {width} items"));

    let list = |operands: &[Named]| -> String {
        operands.iter().map(|(name, _)| format!(" F({name})")).collect()
    };
    let units = rows * len.div_ceil(width);
    let call = Call::new("wootz_for_each", "for_each.cuh", THREADS)
        .code(statements(&inputs, &outputs, body)?)
        .code(format_args!("#define INPUTS(F){}", list(&inputs)))
        .code(format_args!("#define OUTPUTS(F){}", list(&outputs)))
        .constant("WIDTH", width)
        .constant("UNROLL", unroll)
        .flag("UPDATE", update)
        .number("units", units)
        .number("units_in_row", len.div_ceil(width));
    let call = operands().fold(call, |call, (name, array)| call.array(name, array));
    recipe.launch(call, units.div_ceil(THREADS * unroll).min(recipe.target.max_blocks(THREADS)));
    Ok(())
}

/// `Body::run(i, inputs, outputs)`.
fn statements(inputs: &[Named], outputs: &[Named], body: &str) -> Result<String> {
    let first = &inputs.first().unwrap_or(&outputs[0]).1;
    let mut types = format!("using T = Seen<{}>;", first.item_type());
    let mut parameters = "const i64 i".to_owned();
    for (name, array) in inputs {
        parameters += &format!(", const Seen<{}> {name}", array.item_type());
    }
    for (name, array) in outputs {
        let alias = name.to_uppercase();
        types += &format!(" using {alias} = Seen<{}>;", array.item_type());
        parameters += &format!(", {alias}& {name}");
    }
    let body = user::quoted(body)?;
    Ok(format!("struct Body {{ {types} static WOOTZ_FN void run({parameters}) {{{body}}} }};"))
}
