//! `cargo xtask api`: the Rust and C interfaces, against their snapshots in `api/`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use public_api::PublicItem;
use regex_lite::{Captures, Regex};
use xshell::{Shell, cmd};

const HEADERS: [&str; 2] =
    ["crates/wootz-capi/include/wootz.h", "crates/wootz/include/wootz_plugin.h"];
/// Rustdoc's JSON only names what `wootz` re-exports, so it is looked up in these.
const INNER_CRATES: [&str; 2] = ["wootz_core", "wootz_cpu"];
const BUILD_FOLDER: &str = "target/api";

pub fn check(shell: &Shell) -> Result<()> {
    let mut differing = Vec::new();
    for (name, lines) in [("rust.txt", rust(shell)?), ("c.txt", c(shell)?)] {
        let (recorded, found) = (format!("api/{name}"), format!("{BUILD_FOLDER}/{name}"));
        shell.write_file(&found, lines.join("\n") + "\n")?;
        if shell.var_os("UPDATE_API").is_some() {
            shell.copy_file(&found, &recorded)?;
        }
        if cmd!(shell, "diff -U0 {recorded} {found}").quiet().run().is_err() {
            differing.push(recorded);
        }
    }
    ensure!(
        differing.is_empty(),
        "the interface differs from {}. A removed or changed line breaks users. If you only added \
         to it, run `UPDATE_API=1 cargo xtask api` and commit the result.",
        differing.join(" and ")
    );
    Ok(())
}

/// A line for each directive, declaration, field and constant, in the headers' order.
fn c(shell: &Shell) -> Result<Vec<String>> {
    let comment = Regex::new(r"(?s)/\*.*?\*/")?;
    let piece = Regex::new(r"#.*|\w+ = \d+|[^\s,][^;{#]*[;{]|\}")?;
    let mut lines = Vec::new();
    for header in HEADERS {
        let text = shell.read_file(header)?;
        let text = comment.replace_all(&text, "");
        let tidy = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        lines.extend(piece.find_iter(&text).map(|found| tidy(found.as_str())));
    }
    Ok(lines)
}

/// A line for each item, with the paths that a user would write.
fn rust(shell: &Shell) -> Result<Vec<String>> {
    document(shell)?;
    let mut public = items(shell, "wootz")?;
    let reexport = |item: &PublicItem| {
        let path = item.to_string().strip_prefix("pub use ")?.to_owned();
        Some((path.rsplit_once("::")?.1.to_owned(), path))
    };
    let exported: HashMap<_, _> = public.iter().filter_map(reexport).collect();
    let definition = Regex::new(r"pub [a-z ]+ wootz_\w+::(?:[a-z_]+::)*(\w+)")?;
    for name in INNER_CRATES {
        let mut kept = HashSet::new();
        for item in items(shell, name)? {
            if definition
                .captures(&item.to_string())
                .is_some_and(|found| exported.contains_key(&found[1]))
                || item.parent_id().is_some_and(|parent| kept.contains(&parent))
            {
                kept.insert(item.id());
                public.push(item);
            }
        }
    }

    let unstable =
        Regex::new(r"^impl.* !?core::marker::(Freeze|StructuralPartialEq|UnsafeUnpin) ")?;
    let inner_path = Regex::new(r"\bwootz_(?:core|cpu)::(?:[a-z_]+::)*([A-Z]\w*)")?;
    let standard_path = Regex::new(r"\b(?:core|alloc)::(?:[a-z_]+::)*")?;
    let public_path = |found: &Captures<'_>| {
        exported.get(&found[1]).cloned().unwrap_or_else(|| found[0].to_owned())
    };
    let shorten = |line: String| {
        standard_path.replace_all(&inner_path.replace_all(&line, public_path), "").into_owned()
    };
    let lines = public.iter().map(ToString::to_string).filter(|line| !unstable.is_match(line));
    // Sorted, so that moving a method to another `impl` block changes nothing.
    Ok(lines.map(shorten).collect::<BTreeSet<_>>().into_iter().collect())
}

/// With one fixed compiler, since both the JSON and the standard library's traits change with it.
fn document(shell: &Shell) -> Result<()> {
    let toolchain = shell.var_os("CROSS_RUST").map_or(PathBuf::from(".tools/rust"), Into::into);
    let [cargo, rustc, rustdoc] = ["cargo", "rustc", "rustdoc"]
        .map(|tool| shell.current_dir().join(&toolchain).join("bin").join(tool));
    ensure!(cargo.exists(), "it needs the Rust that `.ci/run tools` installs, or CROSS_RUST");
    let packages = ["--package=wootz", "--package=wootz-core", "--package=wootz-cpu"];
    cmd!(shell, "{cargo} doc --no-deps --all-features {packages...} --target-dir {BUILD_FOLDER}")
        .envs([("RUSTC", rustc), ("RUSTDOC", rustdoc)])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", "-D warnings -Z unstable-options --output-format json")
        // Cargo has set this to the usual toolchain's libraries.
        .env_remove("LD_LIBRARY_PATH")
        .run()?;
    Ok(())
}

/// Each after its parent. A trait's methods are left out of its impls, where they say nothing new.
fn items(shell: &Shell, name: &str) -> Result<Vec<PublicItem>> {
    let json = shell.current_dir().join(format!("{BUILD_FOLDER}/doc/{name}.json"));
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build();
    let api = api.with_context(|| format!("rustdoc's JSON of {name}"))?;
    let is_trait_impl = |item: &&PublicItem| item.to_string().contains(" for ");
    let impls: HashSet<_> = api.items().filter(is_trait_impl).map(PublicItem::id).collect();
    let is_implied = |item: &PublicItem| {
        item.parent_id().is_some_and(|parent| impls.contains(&parent))
            && !item.to_string().starts_with("pub type ")
    };
    Ok(api.into_items().filter(|item| !is_implied(item)).collect())
}
