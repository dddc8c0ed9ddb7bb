//! The steps that run on this machine's own processor and system.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::package::{Target, build};

/// What the API's tests that need no GPU and no emulator are chosen by.
pub const ON_THE_CPU: [&str; 4] = ["--skip", "emulator", "--skip", "::gpu"];

pub fn quick(shell: &Shell) -> Result<()> {
    Ok(cmd!(shell, "cargo test --test api --test programs -- {ON_THE_CPU...}").run()?)
}

pub fn all(shell: &Shell) -> Result<()> {
    Ok(cmd!(shell, "cargo test").run()?)
}

pub fn examples(shell: &Shell) -> Result<()> {
    for example in shell.read_dir("crates/wootz/examples")? {
        let name = example.file_stem().unwrap_or_default();
        cmd!(shell, "cargo run --quiet --example {name}").run()?;
    }
    let command = build(shell, &Target::new(shell, None)?, true)?;
    Ok(cmd!(shell, "{command} bench").run()?)
}

/// The highest level is what every other test runs at.
pub fn levels(shell: &Shell) -> Result<()> {
    let lower: &[&str] =
        if cfg!(target_arch = "x86_64") { &["portable", "avx2"] } else { &["portable"] };
    for level in lower {
        let tests = cmd!(shell, "cargo test --quiet --test api -- {ON_THE_CPU...}");
        tests.env("WOOTZ_MAX_ISA", level).run()?;
    }
    Ok(())
}

pub fn feature_lints(shell: &Shell) -> Result<()> {
    with_each_feature(shell, "clippy", &["--", "-D", "warnings"])
}

pub fn features(shell: &Shell) -> Result<()> {
    with_each_feature(shell, "test", &["--quiet", "--lib", "--tests"])
}

fn with_each_feature(shell: &Shell, command: &str, arguments: &[&str]) -> Result<()> {
    for feature in ["tensor", "array", "nn", "graph", "onnx", "tensor,cuda,hip"] {
        let alone = ["--package", "wootz", "--no-default-features", "--features", feature];
        cmd!(shell, "cargo {command} {alone...} {arguments...}").run()?;
    }
    Ok(())
}

pub fn large(shell: &Shell) -> Result<()> {
    Ok(cmd!(shell, "cargo test --test api -- --ignored --test-threads 1").run()?)
}
