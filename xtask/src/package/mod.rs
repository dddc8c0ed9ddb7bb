//! `cargo xtask package` and `cargo xtask install`: one tree of files, in several wrappings.

mod archives;
mod contents;
mod discovery;
mod folder;
mod system;
mod target;
mod tree;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xshell::{Shell, cmd};

pub use contents::build;
use target::System;
pub use target::Target;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "Tensor contraction, array algorithms and neural networks on CPUs and GPUs";

#[derive(Args)]
pub struct PackageOptions {
    /// Where the packages go
    #[arg(long)]
    out: PathBuf,
    /// A Rust target other than this machine's. Cargo needs a linker and a runner for it
    #[arg(long)]
    target: Option<String>,
    /// Only these packages. By default, all that suit the target
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    formats: Vec<Format>,
    /// Package a debug build, which is quicker to make and slower to run
    #[arg(long)]
    debug: bool,
}

#[derive(Args)]
pub struct InstallOptions {
    /// The folder that gets bin, lib, include and share
    #[arg(long)]
    prefix: PathBuf,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Tar,
    Zip,
    Deb,
    Rpm,
    Wheel,
}

impl Format {
    fn suits(self, target: &Target) -> bool {
        match self {
            Self::Tar | Self::Zip => true,
            Self::Deb | Self::Rpm => target.system == System::Linux,
            Self::Wheel => !target.is_foreign,
        }
    }
}

pub fn package(shell: &Shell, options: &PackageOptions) -> Result<()> {
    let target = Target::new(shell, options.target.as_deref())?;
    let mut formats = options.formats.clone();
    if formats.is_empty() {
        formats.extend(Format::value_variants().iter().filter(|format| format.suits(&target)));
    }
    for format in &formats {
        ensure!(format.suits(&target), "no {format:?} can be made here for {}", target.triple);
    }
    let out = shell_path(&options.out)?;
    shell.create_dir(&out)?;
    let tree = match formats[..] {
        [Format::Wheel] => tree::Tree::default(),
        _ => contents::assemble(shell, &target, options.debug)?,
    };
    let top = target.top_folder();
    for format in formats {
        let (name, bytes) = match format {
            Format::Tar => (format!("{top}.tar.gz"), archives::tar_gz(&tree.under(&top))?),
            Format::Zip => (format!("{top}.zip"), archives::zip(&tree.under(&top))?),
            Format::Deb => system::deb(&tree, &target)?,
            Format::Rpm => system::rpm(&tree, &target)?,
            Format::Wheel => {
                wheel(shell, &out, options.debug)?;
                continue;
            }
        };
        write_whole(&out.join(&name), &bytes, tree::PLAIN)?;
        println!("{}", out.join(name).display());
    }
    Ok(())
}

pub fn install(shell: &Shell, options: &InstallOptions) -> Result<()> {
    let prefix = shell_path(&options.prefix)?;
    folder::install(&contents::assemble(shell, &Target::new(shell, None)?, false)?, &prefix)?;
    println!("installed in {}", prefix.display());
    Ok(())
}

fn wheel(shell: &Shell, out: &Path, is_debug: bool) -> Result<()> {
    let usual = if cfg!(windows) { "python" } else { "python3" };
    let python = shell.var_os("PYTHON").unwrap_or(usual.into());
    // Left alone, a wheel built through pip is tagged as fit for this machine only.
    let profile = if is_debug { "dev" } else { "release" };
    let settings = format!("--config-settings=build-args=--compatibility pypi --profile {profile}");
    Ok(cmd!(shell, "{python} -m pip wheel --no-deps {settings} --wheel-dir {out} .").run()?)
}

/// The shell runs in the project's folder, wherever the user is.
fn shell_path(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).with_context(|| format!("{path:?} is not a folder's name"))
}

/// By renaming, so that a failure leaves the old file and a running program keeps its code.
#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix has modes"))]
fn write_whole(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(bytes)?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        anyhow::Ok(file.persist(path)?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}
