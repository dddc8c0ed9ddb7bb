//! `cargo xtask`: what the project needs beyond cargo's own commands.

mod api;
mod package;
mod sets;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Packages, installs and tests wootz.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Make the archives, the system packages and the wheel
    Package(package::PackageOptions),
    /// Put the files of the archives into a folder
    Install(package::InstallOptions),
    /// Run a set of tests, or single steps
    Test(sets::Options),
    /// Compare the Rust and C interfaces with their snapshots in api/, or with UPDATE_API=1 write those
    Api,
}

fn main() -> Result<()> {
    let task = Task::parse();
    // Only the shell moves, so the user's relative paths keep their meaning.
    let shell = Shell::new()?;
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    match task {
        Task::Package(options) => package::package(&shell, &options),
        Task::Install(options) => package::install(&shell, &options),
        Task::Test(options) => sets::run(&shell, &options),
        Task::Api => api::check(&shell),
    }
}
