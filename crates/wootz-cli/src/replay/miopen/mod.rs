//! `wootz miopen`, which also answers to the name `MIOpenDriver`.

mod convolution;
mod flags;
mod log;
mod others;
mod recurrent;
mod statistics;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use wootz::DType;

use self::flags::{Flags, Table};
use self::log::for_each_command;
use super::layers::or_refused;
use super::{Replay, check_count, place};
use crate::error::{Result, bad_input};
use crate::measure::{Case, Pace, Step};

pub const DRIVER: &str = "MIOpenDriver";

/// A pass by its name, and its steps or why it cannot run.
type Passes = Vec<(&'static str, wootz::Result<Vec<Step>>)>;
type Command = (&'static str, Table, fn(&Flags<'_>, DType) -> Result<Passes>);

const COMMANDS: [Command; 8] = [
    ("conv", convolution::FLAGS, convolution::passes),
    ("pool", others::POOL, others::pool),
    ("bnorm", others::BATCH_NORM, others::batch_norm),
    ("activ", others::ACTIVATION, others::activation),
    ("softmax", others::SOFTMAX, others::softmax),
    ("lrn", others::RESPONSE_NORM, others::response_norm),
    ("gemm", others::PRODUCT, others::product),
    ("rnn", recurrent::FLAGS, recurrent::passes),
];
const SUFFIXES: [(&str, DType); 4] =
    [("", DType::F32), ("fp16", DType::F16), ("bfp16", DType::Bf16), ("int8", DType::I8)];

#[derive(Args)]
#[command(after_help = "Examples:
  wootz miopen convfp16 -n 32 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1 -t 1
  wootz miopen --batch training.log")]
pub struct Options {
    /// A file of MIOpenDriver's command lines, such as a log with MIOPEN_ENABLE_LOGGING_CMD=1
    #[arg(long, value_name = "FILE", conflicts_with = "arguments")]
    batch: Vec<PathBuf>,
    #[command(flatten)]
    replay: Replay,
    /// conv, pool, bnorm, activ, softmax, lrn, gemm or rnn, perhaps with fp16, bfp16 or int8 joined
    /// on, and then its flags. No -- is needed before them
    #[arg(last = true, required_unless_present = "batch")]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let (replay, words) =
        (&options.replay, Vec::from_iter(options.arguments.iter().map(String::as_str)));
    let (mut cases, mut shape) = (Vec::new(), None);
    if let [name, arguments @ ..] = &words[..] {
        let ((kind, table, _), _) = command(name).ok_or_else(|| bad_input!("{}", unknown(name)))?;
        cases = cases_of(name, name, arguments)?;
        if kind == "conv" && replay.report.is_table() {
            shape = Some(convolution::Shape::of(&Flags::parse(table, arguments)?)?);
        }
    }
    for path in &options.batch {
        cases.extend(batch(path)?);
    }
    replay.run(&replay.placement.open_device()?, &cases, &replay.report, &mut |at, outcome| {
        let lines = shape.as_ref().map(|shape| statistics::lines(shape, &cases[at], outcome));
        Ok(io::stdout().write_all(lines.unwrap_or_default().as_bytes())?)
    })
}

fn command(word: &str) -> Option<(Command, DType)> {
    let word = word.to_ascii_lowercase();
    COMMANDS.into_iter().find_map(|command| {
        let suffix = word.strip_prefix(command.0)?;
        Some((command, SUFFIXES.iter().find(|one| one.0 == suffix)?.1))
    })
}

fn unknown(word: &str) -> String {
    format!("unknown command {word:?}; there are {}", COMMANDS.map(|one| one.0).join(", "))
}

/// One for each pass.
fn cases_of(name: &str, word: &str, arguments: &[&str]) -> Result<Vec<Case>> {
    let Some(((kind, table, passes), dtype)) = command(word) else {
        // A log may hold others, and the rest of it is still worth running.
        let (steps, pace) = (
            vec![Step::Refused(unknown(word))],
            Pace { verifies: true, untimed_runs: 0, timed_runs: 1 },
        );
        return Ok(vec![Case::stated(
            name.into(),
            "unknown",
            arguments.join(" "),
            DType::F32,
            steps,
            pace,
        )]);
    };
    let flags = Flags::parse(table, arguments)?;
    let pace = Pace {
        verifies: flags.switch("verify")?,
        untimed_runs: 1,
        timed_runs: flags.number::<u32>("iter")?.max(1),
    };
    let case = |(pass, steps)| {
        Case::stated(
            name.into(),
            &format!("{kind} {pass}"),
            arguments.join(" "),
            dtype,
            or_refused(steps),
            pace,
        )
    };
    Ok(passes(&flags, dtype)?.into_iter().map(case).collect())
}

fn batch(path: &Path) -> Result<Vec<Case>> {
    let (text, mut count, mut cases) = (crate::text_file::read(path)?, 0, Vec::new());
    let outcome = for_each_command(&text, |_, _, _| {
        count += 1;
        check_count(count)
    })
    .and_then(|()| {
        for_each_command(&text, |line, word, arguments| {
            cases.extend(cases_of(&place(path, line), word, arguments)?);
            Ok(())
        })
    });
    outcome.map_err(|error| bad_input!("{}: {error}", path.display()))?;
    if cases.is_empty() {
        return Err(bad_input!("{}: no line is a command of {DRIVER}", path.display()));
    }
    Ok(cases)
}
