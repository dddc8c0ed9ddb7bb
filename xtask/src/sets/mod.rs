//! `cargo xtask test`: the three test sets, each a list of steps.

mod cross;
mod faults;
mod host;
mod installs;

use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use xshell::Shell;

#[derive(Args)]
#[command(after_help = overview())]
pub struct Options {
    /// smoke, ci or nightly, or the names of steps
    #[arg(required = true)]
    what: Vec<String>,
    /// Steps to leave out
    #[arg(long, value_delimiter = ',')]
    skip: Vec<String>,
    /// Fail, rather than skip, where a step lacks a tool
    #[arg(long)]
    strict: bool,
}

struct Step {
    name: &'static str,
    sets: &'static [&'static str],
    about: &'static str,
    run: fn(&Shell) -> Result<()>,
}

const SMOKE: &[&str] = &["smoke"];
const CI: &[&str] = &["ci", "nightly"];
const NIGHTLY: &[&str] = &["nightly"];

#[rustfmt::skip]
const STEPS: &[Step] = &[
    Step { name: "quick", sets: SMOKE, run: host::quick, about: "the API and the C libraries, on the CPU" },
    Step { name: "rust", sets: CI, run: host::all, about: "cargo test" },
    Step { name: "feature-lints", sets: CI, run: host::feature_lints, about: "clippy on each component alone" },
    Step { name: "examples", sets: CI, run: host::examples, about: "the Rust examples and the benchmark tour" },
    Step { name: "package", sets: CI, run: installs::package, about: "the samples, built against the unpacked archive" },
    Step { name: "arm", sets: CI, run: cross::arm, about: "a share of the CPU back end's tests on AArch64, under qemu" },
    Step { name: "levels", sets: NIGHTLY, run: host::levels, about: "the API at each WOOTZ_MAX_ISA" },
    Step { name: "old-cpus", sets: NIGHTLY, run: cross::old_cpus, about: "the command without AVX2 and without AVX-512, under qemu" },
    Step { name: "targets", sets: NIGHTLY, run: cross::targets, about: "cargo check for MSVC, macOS and AArch64 Linux" },
    Step { name: "release", sets: NIGHTLY, run: installs::release, about: "the benchmark tour, and the package step, in a release build" },
    Step { name: "features", sets: NIGHTLY, run: host::features, about: "the tests of each component alone" },
    Step { name: "large", sets: NIGHTLY, run: host::large, about: "the tests that need many gigabytes" },
    Step { name: "sanitizer", sets: NIGHTLY, run: faults::sanitizer, about: "the CPU back end's and the API's tests under AddressSanitizer" },
    Step { name: "million", sets: NIGHTLY, run: faults::million, about: "a million random problems on the CPU" },
    Step { name: "fuzz", sets: NIGHTLY, run: faults::fuzz, about: "each parser under cargo-fuzz, for two minutes" },
    Step { name: "arm-all", sets: NIGHTLY, run: cross::arm_all, about: "all of the CPU back end's tests on AArch64" },
    Step { name: "windows", sets: NIGHTLY, run: cross::windows, about: "the tests and the zip's samples, under Wine" },
    Step { name: "publish", sets: NIGHTLY, run: installs::publish, about: "cargo package, and cargo and pip installs from git" },
];

/// Why a step cannot run here.
#[derive(Debug)]
struct Lacking(String);

impl std::fmt::Display for Lacking {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it needs {}", self.0)
    }
}

fn need(is_there: bool, what: impl Into<String>) -> Result<()> {
    if is_there { Ok(()) } else { bail!(Lacking(what.into())) }
}

fn need_programs(shell: &Shell, programs: &[&str]) -> Result<()> {
    programs.iter().try_for_each(|program| {
        let version = shell.cmd(program).arg("--version").quiet().ignore_status();
        need(version.ignore_stdout().ignore_stderr().run().is_ok(), *program)
    })
}

fn overview() -> String {
    let row =
        |step: &Step| format!("\n  {:10} {:12} {}", step.name, step.sets.join(", "), step.about);
    format!("Steps, and the sets that they are in:{}", String::from_iter(STEPS.iter().map(row)))
}

impl Step {
    fn is_among(&self, names: &[String]) -> bool {
        let own = || self.sets.iter().chain([&self.name]);
        names.iter().any(|name| own().any(|own| own.eq_ignore_ascii_case(name)))
    }
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    for name in options.what.chunks(1).chain(options.skip.chunks(1)) {
        if !STEPS.iter().any(|step| step.is_among(name)) {
            bail!("there is no set or step {:?}.\n{}", name[0], overview());
        }
    }
    let mut summary = String::new();
    for step in STEPS {
        if !step.is_among(&options.what) || step.is_among(&options.skip) {
            continue;
        }
        eprintln!("== {}: {}", step.name, step.about);
        let started = Instant::now();
        // Each step has a shell of its own, and so may set variables.
        let outcome = match (step.run)(&shell.clone()) {
            Ok(()) => format!("passed in {} s", started.elapsed().as_secs()),
            Err(error) if error.is::<Lacking>() && !options.strict => format!("SKIPPED: {error}"),
            Err(error) => return Err(error).with_context(|| format!("{} failed", step.name)),
        };
        summary += &format!("{:10} {outcome}\n", step.name);
    }
    print!("{summary}");
    Ok(())
}
