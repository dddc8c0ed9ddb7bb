//! The `wootz` command. It parses, converts and calls the library; it has no numerics of its own.
//!
//! It is a library only so that the fuzzers can call it, and may change in any release.

mod checkup;
mod commands;
mod device;
mod error;
mod installation;
mod measure;
mod npy;
mod plural;
mod progress;
mod replay;
mod text_file;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use wootz::internal::OutputFile;

use crate::commands::{bench, cache, doctor, einsum, explain, manual, run as run_model};
use crate::error::Result;

/// Tensor contraction, array algorithms and neural networks on CPUs and GPUs.
#[derive(Parser)]
#[command(name = "wootz", version)]
#[command(after_help = "Exit status: 0 done, 1 a result was wrong, 2 bad input.")]
enum Command {
    /// Compute an einsum of .npy files
    Einsum(einsum::Options),
    /// Run an ONNX model or a saved graph on .npy files
    Run(run_model::Options),
    /// Time and verify a tour of every family, one expression, or a suite
    Bench(bench::Options),
    /// Show which kernels an expression would use, and why
    Explain(explain::Options),
    /// Verify and time a test configuration of hipTensor
    Hiptensor(replay::hiptensor::Options),
    /// Verify and time MIOpenDriver's command lines
    Miopen(replay::miopen::Options),
    /// Verify and time benchdnn's problems
    Benchdnn(replay::benchdnn::Options),
    /// List the devices, drivers and compilers found, and verify a device on request
    Doctor(doctor::Options),
    /// Show, clear or fill the cache of GPU kernels and tuning results
    Cache(cache::Options),
    /// Write the C++ headers of the warp and block collectives, and the C header of plugins
    Headers {
        /// Where `wootz/*.cuh` and `wootz_plugin.h` go; give the same folder to the compiler's -I
        folder: PathBuf,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(hide = true)]
    Manual,
}

/// Runs a command line, which starts with the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let arguments = replay::arrange(arguments, &Command::command());
    let command = Command::parse_from(arguments);
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is_closed_pipe() => ExitCode::SUCCESS,
        Err(error) => {
            // If stderr is gone too, the exit status is all that can be said.
            let _ = writeln!(io::stderr(), "error: {}", error.abridged());
            error.exit_code()
        }
    }
}

fn run(command: Command) -> Result<()> {
    wootz_core::log::start()?;
    match command {
        Command::Einsum(options) => einsum::run(&options),
        Command::Run(options) => run_model::run(&options),
        Command::Bench(options) => bench::run(&options),
        Command::Explain(options) => explain::run(&options),
        Command::Hiptensor(options) => replay::hiptensor::run(&options),
        Command::Miopen(options) => replay::miopen::run(&options),
        Command::Benchdnn(options) => replay::benchdnn::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Cache(options) => cache::run(&options),
        Command::Manual => manual::run(Command::command()),
        Command::Headers { folder } => {
            wootz::kernel::write_headers(&folder)?;
            let header = wootz::graph::PLUGIN_HEADER.as_bytes();
            Ok(OutputFile::check(&folder.join("wootz_plugin.h"))?
                .write(|to| to.write_all(header))?)
        }
        Command::Completions { shell } => {
            // The generator panics if its writer fails, so it does not get the pipe itself.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "wootz", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
