//! The user's C++, as functors over items as they are stored.

use wootz_core::array::Order;
use wootz_core::{Result, invalid};

use super::place::Array;

/// `Item operator()(a, b)`.
pub(super) fn fold(name: &str, item: &str, source: &str) -> Result<String> {
    functor(name, item, &["a", "b"], false, source)
}

/// `bool operator()(a, b)`.
pub(super) fn relation(name: &str, item: &str, source: &str) -> Result<String> {
    functor(name, item, &["a", "b"], true, source)
}

/// `bool operator()(x)`.
pub(super) fn test(name: &str, item: &str, source: &str) -> Result<String> {
    functor(name, item, &["x"], true, source)
}

/// `Key`, and `Less` or what order.cuh makes it from.
pub(super) fn order(order: &Order, keys: &Array) -> Result<String> {
    let less = match order {
        Order::Custom(source) => relation("Less", "Key", source)?,
        Order::Natural { descending, bits } => {
            let bits = bits.clone().unwrap_or(0..8 * keys.item_bytes() as u32);
            let mask = (1_u128 << bits.end) - (1 << bits.start);
            format!(
                "#define NATURAL_ORDER
constexpr bool DESCENDING = {descending};
constexpr u64 COMPARED_BITS = {mask:#x};"
            )
        }
    };
    Ok(format!("using Key = {};\n{less}", keys.item_type()))
}

/// The text on lines of its own, which a compiler's messages count from 1.
pub(super) fn quoted(source: &str) -> Result<String> {
    if source.contains('\0') {
        return Err(invalid!("the C++ in {source:?} holds a NUL character"));
    }
    // The empty line ends a comment even after a backslash.
    Ok(format!("\n#line 1 \"your code\"\n{source}\n\n;\n#line 1 \"wootz\"\n"))
}

fn functor(name: &str, item: &str, names: &[&str], is_test: bool, source: &str) -> Result<String> {
    let list = |before: &str, after: &str| {
        Vec::from_iter(names.iter().map(|name| format!("{before}{name}{after}"))).join(", ")
    };
    let (seen, stored) = if is_test { ("bool", "bool") } else { ("T", item) };
    Ok(format!(
        "struct {name} {{
    using T = Seen<{item}>;
    static WOOTZ_FN {seen} evaluate({}) {{ return {} }}
    WOOTZ_FN {stored} operator()({}) const {{ return as_stored<{stored}>(evaluate({})); }}
}};",
        list("const T ", ""),
        quoted(source)?,
        list(&format!("const {item}& "), ""),
        list("as_seen(", ")"),
    ))
}
