//! `wootz hiptensor`

mod cases;
mod file;
mod names;
mod ranges;
mod sheet;

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use wootz::internal::OutputFile;

use super::Replay;
use crate::error::{Result, bad_input};
use crate::measure::{Pace, Rejection};

const OMIT_SKIPPED: u8 = 1;
const OMIT_FAILED: u8 = 2;
const OMIT_PASSED: u8 = 4;
const OMIT_CONSOLE: u8 = 8;

#[derive(Args)]
#[command(
    after_help = "Example: wootz hiptensor -y bilinear_test_params_rank2.yaml -o results.csv"
)]
pub struct Options {
    /// A test configuration of hipTensor 1.x or 2.x
    #[arg(short, long, value_name = "FILE.yaml")]
    yaml: PathBuf,
    /// Write the results, in hipTensor's columns
    #[arg(short, long, value_name = "FILE.csv", conflicts_with = "dry_run")]
    output: Option<PathBuf>,
    /// Write why each case that did not pass did not
    #[arg(short, long, value_name = "FILE", conflicts_with = "dry_run")]
    log: Option<PathBuf>,
    /// Whether each case is verified
    #[arg(short, long, value_name = "ON|OFF", default_value = "ON", value_parser = BoolishValueParser::new(), action = clap::ArgAction::Set, hide_possible_values = true)]
    validation: bool,
    /// How many runs are timed
    #[arg(long = "hot_runs", alias = "hot-runs", value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    hot_runs: u32,
    /// How many runs come before those
    #[arg(long = "cold_runs", alias = "cold-runs", value_name = "COUNT", default_value_t = 0)]
    cold_runs: u32,
    /// What to leave out, as a sum: 1 skipped cases, 2 failed, 4 passed, 8 the table's rows
    #[arg(long, value_name = "MASK", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..16))]
    omit: u8,
    #[command(flatten)]
    replay: Replay,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { yaml, omit, replay, .. } = options;
    let pace = Pace {
        verifies: options.validation,
        untimed_runs: options.cold_runs,
        timed_runs: options.hot_runs,
    };
    let text = crate::text_file::read(yaml)?;
    let stated = file::parse(&text).and_then(|file| cases::of(&file, yaml, pace));
    let (header, cases, cells) =
        stated.map_err(|error| bad_input!("{}: {error}", yaml.display()))?;
    let [csv, log] = [&options.output, &options.log]
        .map(|path| path.as_deref().map(OutputFile::check).transpose());
    let (csv, log) = (csv?, log?);

    let mut report = replay.report.clone();
    let bits = [("skipped", OMIT_SKIPPED), ("failed", OMIT_FAILED), ("passed", OMIT_PASSED)];
    report.omitted =
        bits.iter().filter(|(_, bit)| omit & (bit | OMIT_CONSOLE) != 0).map(|one| one.0).collect();
    let (mut rows, mut reasons) = (vec![sheet::header(header)], String::new());
    let verdict =
        replay.run(&replay.placement.open_device()?, &cases, &report, &mut |at, outcome| {
            let bit = match outcome {
                Ok(_) => OMIT_PASSED,
                Err(Rejection::Failed(_)) => OMIT_FAILED,
                Err(Rejection::Skipped(_)) => OMIT_SKIPPED,
            };
            rows.extend((omit & bit == 0).then(|| sheet::row(&cells[at], outcome, pace.verifies)));
            reasons
                .extend(outcome.as_ref().err().map(|why| format!("{}: {why}\n", cases[at].name)));
            Ok(())
        });
    for (file, text) in [(csv, rows.concat()), (log, reasons)] {
        file.map(|file| file.write(|to| to.write_all(text.as_bytes()))).transpose()?;
    }
    verdict
}
