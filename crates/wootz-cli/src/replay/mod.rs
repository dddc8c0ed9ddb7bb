//! The commands that take other libraries' problems as those libraries state them. Each only turns
//! text into cases, which `measure` then verifies, times and reports.

pub mod benchdnn;
pub mod hiptensor;
mod layers;
pub mod miopen;

use std::ffi::OsString;
use std::path::Path;

use clap::Args;
use wootz::Device;

use crate::device::{Placement, Planning};
use crate::error::{Result, bad_input};
use crate::measure::{self, Case, Outcome, ReportOptions, check_count};

#[derive(Args)]
pub struct Replay {
    /// Only the cases whose name contains this; may be repeated
    #[arg(long, value_name = "NAME")]
    filter: Vec<String>,
    /// Parse and plan each case, but run none
    #[arg(long, conflicts_with_all = ["json", "csv", "plot"])]
    dry_run: bool,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    report: ReportOptions,
}

impl Replay {
    /// Gives each outcome to `watch` too, with its case's position.
    fn run(
        &self,
        device: &Device,
        cases: &[Case],
        report: &ReportOptions,
        watch: &mut dyn FnMut(usize, &Outcome) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = |&at: &usize| {
            self.filter.is_empty() || self.filter.iter().any(|part| cases[at].name.contains(part))
        };
        let wanted = Vec::from_iter((0..cases.len()).filter(is_wanted));
        if wanted.is_empty() {
            return Err(match cases.first() {
                Some(Case { name, .. }) => {
                    bad_input!(
                        "no case's name contains any of {:?}; the first is {name}",
                        self.filter
                    )
                }
                None => bad_input!("there is no case to run"),
            });
        }
        let cases = Vec::from_iter(wanted.iter().map(|&at| cases[at].clone()));
        if self.dry_run {
            return measure::plan_only(device, &cases);
        }
        let planning = Planning::on(self.placement.clone());
        measure::run(device, &planning, &cases, report, &mut |at, one| watch(wanted[at], one))
    }
}

/// Every combination of one index into each list, the last list fastest.
fn crossed<const N: usize>(lengths: [usize; N]) -> Result<impl Iterator<Item = [usize; N]>> {
    let count = lengths.into_iter().fold(1, usize::saturating_mul);
    check_count(count)?;
    Ok((0..count).map(move |mut number| {
        let mut indices = [0; N];
        for (index, length) in indices.iter_mut().zip(lengths).rev() {
            (*index, number) = (number % length, number / length);
        }
        indices
    }))
}

/// The entry of a table with this name, in any letter case.
fn choice<T: Copy>(what: &str, given: &str, table: &[(&str, T)]) -> Result<T> {
    let found = table.iter().find(|(name, _)| name.eq_ignore_ascii_case(given.trim()));
    found.map(|entry| entry.1).ok_or_else(|| {
        let names = Vec::from_iter(table.iter().map(|entry| entry.0));
        bad_input!("unknown {what} {given:?}; the choices are {}", names.join(", "))
    })
}

fn number<T: std::str::FromStr>(what: &str, given: &str) -> Result<T> {
    given.trim().parse().map_err(|_| bad_input!("{given:?} is not a number that {what} can be"))
}

/// A case is named after its place, as in `resnet.txt:12`.
fn place(path: &Path, line: usize) -> String {
    format!("{}:{line}", path.file_name().unwrap_or_default().display())
}

/// Arranges a command line for clap. Among a driver's arguments, wootz's own options may stand
/// anywhere, so they are moved to the front, and the rest goes after `--`.
pub fn arrange(mut arguments: Vec<OsString>, root: &clap::Command) -> Vec<OsString> {
    let program = arguments.first().map(Path::new).and_then(Path::file_stem);
    if program.is_some_and(|name| name.eq_ignore_ascii_case(miopen::DRIVER)) {
        arguments.insert(1, "miopen".into());
    }
    let name = arguments.get(1).filter(|name| *name == "miopen" || *name == "benchdnn");
    let Some(command) = name.and_then(|name| root.find_subcommand(name)) else { return arguments };
    let (mut rest, mut theirs) = (arguments.split_off(2).into_iter(), vec!["--".into()]);
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy().into_owned();
        let long = text.strip_prefix("--").and_then(|flag| flag.split('=').next());
        match command.get_arguments().find(|own| long.is_some() && own.get_long() == long) {
            Some(own) if own.get_action().takes_values() && !text.contains('=') => {
                arguments.extend([argument].into_iter().chain(rest.next()));
            }
            None if text == "--" => {}
            None if text != "--help" && text != "-h" => theirs.push(argument),
            _ => arguments.push(argument),
        }
    }
    [arguments, theirs].concat()
}
