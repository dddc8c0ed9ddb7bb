//! The steps that use wootz as those who install it do.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::need_programs;
use crate::package::{Target, VERSION};

pub fn package(shell: &Shell) -> Result<()> {
    package_with(shell, &["--debug"])
}

pub fn release(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo run --release -- bench").run()?;
    package_with(shell, &[])
}

fn package_with(shell: &Shell, flags: &[&str]) -> Result<()> {
    need_programs(shell, &["cmake", "ctest"])?;
    cmd!(shell, "cargo test --quiet --package xtask").run()?;
    let (target, scratch) = (Target::new(shell, None)?, shell.create_temp_dir()?);
    let (out, top) = (scratch.path(), target.top_folder());
    let formats = if cfg!(target_os = "linux") { "tar,zip,deb,rpm" } else { "tar,zip" };
    let xtask = std::env::current_exe()?;
    cmd!(shell, "{xtask} package --out {out} --formats {formats} {flags...}").run()?;

    let prefix = unpack(shell, out, &format!("{top}.tar.gz"), &top)?;
    let command = prefix.join("bin").join(target.program("wootz"));
    let report = cmd!(shell, "{command} doctor --check --seconds 0").read()?;
    ensure!(report.contains("3 libraries load"), "the package was not checked:\n{report}");
    samples(shell, &prefix, &out.join("plain"), &[])?;
    if cfg!(target_os = "linux") {
        let flags = ["-DCMAKE_C_FLAGS=-fsanitize=address", "-DCMAKE_CXX_FLAGS=-fsanitize=address"];
        samples(shell, &prefix, &out.join("sanitized"), &flags)?;
        pkg_config(shell, &prefix, out)?;
        system_packages(shell, out)?;
        saxpy(shell, &prefix, &out.join("saxpy"))?;
    }
    // A damaged file is noticed.
    shell.write_file(prefix.join("include/wootz.h"), "")?;
    let damaged = cmd!(shell, "{command} doctor --check --seconds 0").ignore_status().output()?;
    let said = String::from_utf8_lossy(&damaged.stderr);
    ensure!(damaged.status.code() == Some(1) && said.contains("wootz.h"), "it said: {said}");
    Ok(())
}

/// Unpacks an archive and moves its top folder, which it gives, to a path with a space.
pub fn unpack(shell: &Shell, out: &Path, archive: &str, top: &str) -> Result<std::path::PathBuf> {
    let _in_out = shell.push_dir(out);
    cmd!(shell, "cmake -E tar xf {archive}").run()?;
    let prefix = out.join("moved with a space");
    std::fs::rename(out.join(top), &prefix)?;
    Ok(prefix)
}

/// Builds the installed samples with CMake, and runs them.
pub fn samples(shell: &Shell, prefix: &Path, build: &Path, flags: &[&str]) -> Result<()> {
    let source = prefix.join("share/wootz/samples");
    cmd!(shell, "cmake -S {source} -B {build} -DCMAKE_PREFIX_PATH={prefix} {flags...}").run()?;
    cmd!(shell, "cmake --build {build} --parallel 2 --config Release").run()?;
    Ok(cmd!(shell, "ctest --test-dir {build} -C Release --output-on-failure --no-tests=error")
        .run()?)
}

/// It is only built, for which no GPU is needed.
fn saxpy(shell: &Shell, prefix: &Path, build: &Path) -> Result<()> {
    let Some(toolkit) = shell.var_os("CUDA_PATH") else {
        eprintln!("SKIPPED saxpy's CMake project: it needs CUDA_PATH");
        return Ok(());
    };
    let source = prefix.join("share/wootz/samples/saxpy");
    let configure = cmd!(
        shell,
        "cmake -S {source} -B {build} -DCMAKE_PREFIX_PATH={prefix} -DGPU_TARGETS=sm_90a"
    );
    shell.set_var("CUDACXX", Path::new(&toolkit).join("bin/nvcc"));
    // The compiler's wheel keeps its libraries where the compiler does not look.
    shell.set_var("LIBRARY_PATH", Path::new(&toolkit).join("lib"));
    configure.run()?;
    Ok(cmd!(shell, "cmake --build {build}").run()?)
}

fn pkg_config(shell: &Shell, prefix: &Path, out: &Path) -> Result<()> {
    need_programs(shell, &["pkgconf"])?;
    shell.set_var("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    for (package, sample) in [
        ("wootz", "wootz_tour"),
        ("hiptensor", "hiptensor_contraction"),
        ("miopen", "miopen_convolution"),
    ] {
        let (source, program) =
            (prefix.join(format!("share/wootz/samples/{sample}.c")), out.join(sample));
        // The flags come escaped for a shell, as a makefile would pass them on.
        let flags = cmd!(shell, "pkgconf --cflags --libs {package}").read()?;
        let line = format!("cc \"$0\" -o \"$1\" {flags} -lm");
        cmd!(shell, "sh -c {line} {source} {program}").run()?;
        cmd!(shell, "{program}").env("LD_LIBRARY_PATH", prefix.join("lib")).run()?;
    }
    Ok(())
}

/// The systems' own tools read them, and nothing outside /opt/wootz has another name than wootz.
fn system_packages(shell: &Shell, out: &Path) -> Result<()> {
    need_programs(shell, &["dpkg-deb", "rpm"])?;
    for package in shell.read_dir(out)? {
        let listing = match package.extension().and_then(|extension| extension.to_str()) {
            Some("deb") => cmd!(shell, "dpkg-deb --contents {package}").read()?,
            Some("rpm") => {
                cmd!(shell, "rpm --query --list --verbose --package {package}").read()?
            }
            _ => continue,
        };
        ensure!(listing.contains("opt/wootz/lib/libMIOpen.so.1\n"), "{package:?} has:\n{listing}");
        for line in listing.lines().filter(|line| !line.starts_with('d')) {
            let path = line.split(" -> ").next().unwrap_or_default();
            ensure!(path.contains("wootz"), "{package:?} has {line}");
        }
    }
    Ok(())
}

/// What is committed, not the working tree.
pub fn publish(shell: &Shell) -> Result<()> {
    let published =
        ["wootz-core", "wootz-cpu", "wootz-gpu", "wootz-reference", "wootz", "wootz-cli"];
    let packages = published.map(|name| format!("--package={name}"));
    cmd!(shell, "cargo package {packages...}").run()?;

    let python = shell.var_os("PYTHON").unwrap_or("python3".into());
    let url = format!("file://{}", shell.current_dir().canonicalize()?.display());
    let scratch = shell.create_temp_dir()?;
    let (_elsewhere, root) = (shell.push_dir(scratch.path()), scratch.path());
    cmd!(shell, "cargo install --locked --git {url} wootz-cli --root {root}").run()?;
    let version = cmd!(shell, "{root}/bin/wootz --version").read()?;
    ensure!(version == format!("wootz {VERSION}"), "the installed command is {version}");
    cmd!(shell, "{python} -m pip install --target {root} git+{url}").run()?;
    let program = "import os, wootz; assert wootz.einsum('i,i', [1, 2], [3, 4]) == 11; \
        assert os.path.isfile(wootz.get_include() + '/wootz/warp.cuh')";
    Ok(cmd!(shell, "{python} -c {program}").run()?)
}
