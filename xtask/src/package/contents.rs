//! Builds everything, and says where each file goes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::target::{Library, Placed, Target};
use super::tree::{EXECUTABLE, Entry, PLAIN, Tree};
use super::{VERSION, discovery};

pub const WOOTZ: Library =
    Library { package: "wootz", name: "wootz", crate_name: "wootz_c", abi: 0, version: VERSION };
pub const HIPTENSOR: Library = Library {
    package: "hiptensor",
    name: "hiptensor",
    crate_name: "hiptensor",
    abi: 0,
    version: "2.4.0",
};
pub const MIOPEN: Library =
    Library { package: "miopen", name: "MIOpen", crate_name: "MIOpen", abi: 1, version: "3.3.0" };

/// A folder of the project, the files of it that are copied, and where they go.
const COPIES: &[[&str; 3]] = &[
    ["crates/wootz-capi/include", "*.h", "include"],
    ["crates/wootz/include", "*.h", "include"],
    ["crates/wootz-gpu/include", "**/*.cuh", "include"],
    ["crates/wootz-hiptensor/include", "**/*.h*", "include"],
    ["crates/wootz-miopen/include", "**/*.h", "include"],
    ["examples/c", "*.*", "share/wootz/samples"],
    ["examples/plugin", "*.c", "share/wootz/samples/plugin"],
    ["examples/saxpy", "*.cu", "share/wootz/samples/saxpy"],
    ["examples/saxpy", "CMakeLists.txt", "share/wootz/samples/saxpy"],
    ["", "README.md", "share/doc/wootz"],
    ["", "LICENSE-*", "share/doc/wootz"],
    ["docs", "*.*", "share/doc/wootz/docs"],
];

/// What the command writes of itself, and where systems look for that.
pub const GENERATED: &[(&[&str], &str)] = &[
    (&["manual"], "share/man/man1/wootz.1"),
    (&["completions", "bash"], "share/bash-completion/completions/wootz"),
    (&["completions", "zsh"], "share/zsh/site-functions/_wootz"),
    (&["completions", "fish"], "share/fish/vendor_completions.d/wootz.fish"),
    (&["completions", "powershell"], "share/wootz/completions.ps1"),
];

pub fn assemble(shell: &Shell, target: &Target, is_debug: bool) -> Result<Tree> {
    let (mut tree, command) = (Tree::default(), build(shell, target, is_debug)?);
    add_binaries(&mut tree, shell, target, &command.with_file_name(""))?;
    let triple = &target.triple;
    for (arguments, path) in GENERATED {
        let program = match target.is_foreign {
            true => cmd!(shell, "cargo run --quiet --release --target {triple} --"),
            false => shell.cmd(&command),
        };
        tree.add_file(path, program.args(*arguments).read()? + "\n", PLAIN);
    }
    for [folder, pattern, to] in COPIES {
        let folder = shell.current_dir().canonicalize()?.join(folder);
        let escaped = glob::Pattern::escape(&folder.to_string_lossy());
        for file in glob::glob(&format!("{escaped}/{pattern}"))? {
            let file = file?;
            let name = file.strip_prefix(&folder)?.to_string_lossy().replace('\\', "/");
            tree.add_file(&format!("{to}/{name}"), shell.read_binary_file(file)?, PLAIN);
        }
    }
    discovery::add(&mut tree, target);
    tree.add_checksums();
    Ok(tree)
}

/// Gives the command's path. The libraries are beside it.
pub fn build(shell: &Shell, target: &Target, is_debug: bool) -> Result<PathBuf> {
    // With the tests' features, so that their build serves.
    let profile = if is_debug { "--all-targets" } else { "--release" };
    let foreign = target.is_foreign.then(|| format!("--target={}", target.triple));
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(shell, "cargo build {profile} {format} {foreign...}").read()?;
    let command = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let path = Path::new(message["executable"].as_str()?);
        path.ends_with(target.program("wootz")).then(|| path.into())
    });
    command.context("cargo built no command")
}

fn add_binaries(tree: &mut Tree, shell: &Shell, target: &Target, folder: &Path) -> Result<()> {
    let copy = |tree: &mut Tree, placed: &Placed, mode| {
        let bytes = shell.read_binary_file(folder.join(&placed.built))?;
        tree.add_file(&placed.installed, bytes, mode);
        anyhow::Ok(())
    };
    let command = target.program("wootz");
    let [own, driver] = ["wootz", "MIOpenDriver"].map(|name| Placed {
        built: command.clone(),
        installed: format!("bin/{}", target.program(name)),
    });
    copy(tree, &own, EXECUTABLE)?;
    copy(tree, &target.archived(&WOOTZ), PLAIN)?;
    // Making a link takes a privilege on Windows.
    match target.is_windows() {
        true => copy(tree, &driver, EXECUTABLE)?,
        false => tree.add(&driver.installed, Entry::Link(command)),
    }
    for library in [WOOTZ, HIPTENSOR, MIOPEN] {
        let (shared, linked) = (target.shared(&library), target.linked(&library));
        copy(tree, &shared, EXECUTABLE)?;
        match shared.installed.strip_prefix("lib/") {
            Some(beside) => tree.add(&linked.installed, Entry::Link(beside.into())),
            None => copy(tree, &linked, PLAIN)?,
        }
    }
    Ok(())
}
