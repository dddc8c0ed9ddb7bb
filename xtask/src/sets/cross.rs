//! The steps for other processors and systems, which are emulated or only compiled for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::{installs, need, need_programs};
use crate::package::{Target, build};

const ARM: &str = "aarch64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-gnu";

/// `CROSS_RUST` may name a toolchain that has the targets which the usual one lacks.
fn choose_toolchain(shell: &Shell) -> Result<()> {
    if let Some(toolchain) = shell.var_os("CROSS_RUST") {
        let path = shell.var_os("PATH").unwrap_or_default();
        let folders = [Path::new(&toolchain).join("bin")].into_iter();
        shell.set_var("PATH", std::env::join_paths(folders.chain(std::env::split_paths(&path)))?);
        // Cargo has set this to the usual toolchain's libraries.
        shell.set_var("LD_LIBRARY_PATH", "");
    }
    Ok(())
}

fn has_target(shell: &Shell, target: &str) -> Result<bool> {
    Ok(shell.path_exists(cmd!(shell, "rustc --print target-libdir --target {target}").read()?))
}

fn need_target(shell: &Shell, target: &str) -> Result<()> {
    need(has_target(shell, target)?, format!("`rustup target add {target}`"))
}

fn configure(shell: &Shell, target: &str, key: &str, value: &str) {
    let target = target.to_uppercase().replace('-', "_");
    shell.set_var(format!("CARGO_TARGET_{target}_{key}"), value);
}

pub fn old_cpus(shell: &Shell) -> Result<()> {
    need(cfg!(all(target_os = "linux", target_arch = "x86_64")), "Linux on x86-64")?;
    need_programs(shell, &["qemu-x86_64"])?;
    let command = build(shell, &Target::new(shell, None)?, true)?;
    for (processor, level) in [("Nehalem", "portable"), ("Haswell", "avx2")] {
        let check =
            cmd!(shell, "qemu-x86_64 -cpu {processor} {command} doctor --check --seconds 3");
        let report = check.read()?;
        ensure!(report.contains(level), "{processor} should run at {level}:\n{report}");
    }
    Ok(())
}

fn prepare_arm(shell: &Shell) -> Result<()> {
    let linker = "aarch64-linux-gnu-gcc";
    choose_toolchain(shell)?;
    need_programs(shell, &["qemu-aarch64", linker])?;
    need_target(shell, ARM)?;
    let libc = PathBuf::from(cmd!(shell, "{linker} -print-file-name=libc.so.6").read()?);
    let libc = libc.canonicalize().context("the cross compiler has no C library")?;
    shell.set_var("QEMU_LD_PREFIX", libc.with_file_name(".."));
    configure(shell, ARM, "LINKER", linker);
    configure(shell, ARM, "RUNNER", "qemu-aarch64");
    Ok(())
}

/// Runs the CPU back end's tests that have these words, and then `of_bytes` on lesser processors.
fn arm_back_end(shell: &Shell, words: &[&str], of_bytes: &str) -> Result<()> {
    prepare_arm(shell)?;
    let tests = ["test", "--quiet", "--target", ARM, "--package", "wootz-cpu", "--lib", "--"];
    shell.set_var("QEMU_CPU", "max,sve=off");
    cmd!(shell, "cargo {tests...} {words...}").run()?;
    // The first has only the signed dot product, and the second no extension at all.
    for processor in ["neoverse-n1", "cortex-a53"] {
        cmd!(shell, "cargo {tests...} {of_bytes}").env("QEMU_CPU", processor).run()?;
    }
    Ok(())
}

/// Each engine, and each kind of instruction. Emulation makes all of the tests take ten minutes.
pub fn arm(shell: &Shell) -> Result<()> {
    let words = [
        "simd::",
        "strip::",
        "short_complex_sums",
        "pairs_of_bf16",
        "random_convolutions",
        "small_random_maps",
        "a_permutation_keeps",
        "small_random_reductions",
        "one_nan",
        "every_length_of_network",
        "random_selections",
        "random_histograms",
        "random_reductions_by_key",
    ];
    arm_back_end(shell, &words, "random_convolutions")
}

pub fn arm_all(shell: &Shell) -> Result<()> {
    arm_back_end(shell, &[], "bytes_are_exact")
}

pub fn targets(shell: &Shell) -> Result<()> {
    choose_toolchain(shell)?;
    let targets = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", ARM];
    targets.iter().try_for_each(|target| need_target(shell, target))?;
    let flags = targets.map(|target| format!("--target={target}"));
    Ok(cmd!(shell, "cargo check --all-targets {flags...}").run()?)
}

pub fn windows(shell: &Shell) -> Result<()> {
    choose_toolchain(shell)?;
    need_programs(shell, &["wine", "x86_64-w64-mingw32-gcc", "x86_64-w64-mingw32-g++", "cmake"])?;
    if !has_target(shell, WINDOWS)? {
        let root = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
        need(root.join("lib/rustlib/src").exists(), format!("`rustup target add {WINDOWS}`"))?;
        shell.set_var("RUSTC_BOOTSTRAP", "1");
        shell.set_var("CARGO_UNSTABLE_BUILD_STD", "std,panic_unwind,panic_abort,test");
    }
    prepare_wine(shell)?;
    configure(shell, WINDOWS, "RUNNER", "wine");
    cmd!(shell, "cargo test --target {WINDOWS} --tests --no-fail-fast").run()?;

    let (scratch, xtask) = (shell.create_temp_dir()?, std::env::current_exe()?);
    let (out, top) = (scratch.path(), Target::new(shell, Some(WINDOWS))?.top_folder());
    cmd!(shell, "{xtask} package --out {out} --target {WINDOWS} --formats zip").run()?;
    let prefix = installs::unpack(shell, out, &format!("{top}.zip"), &top)?;
    cmd!(shell, "wine {prefix}/bin/wootz.exe doctor --check --seconds 0").run()?;
    let flags = [
        "-DCMAKE_SYSTEM_NAME=Windows",
        "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc",
        "-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
        "-DCMAKE_CROSSCOMPILING_EMULATOR=wine",
    ];
    installs::samples(shell, &prefix, &out.join("samples"), &flags)
}

fn prepare_wine(shell: &Shell) -> Result<()> {
    let prefix = shell.create_dir("target/wine")?.canonicalize()?;
    shell.set_var("WINEPREFIX", &prefix);
    shell.set_var("WINEDEBUG", "-all");
    shell.set_var("WINEDLLOVERRIDES", "mscoree=;mshtml=");
    cmd!(shell, "wine wineboot").run()?;
    // Rust's standard library draws random bytes from a DLL that Wine 8 lacks.
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !library.exists() {
        let source = "int __stdcall SystemFunction036(void *, unsigned long);\n\
            int __stdcall ProcessPrng(void *to, unsigned long long n) { return SystemFunction036(to, n); }";
        let compile = cmd!(shell, "x86_64-w64-mingw32-gcc -shared -xc - -ladvapi32 -o {library}");
        compile.stdin(source).run()?;
    }
    Ok(())
}
