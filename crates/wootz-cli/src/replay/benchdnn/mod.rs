//! `wootz benchdnn`. Its arguments are read in order: an option holds until `--reset`, and each
//! descriptor gives a case for every combination of the options' values.

mod attributes;
mod descriptor;
mod others;
mod products;
mod settings;

use std::path::{Path, PathBuf};

use clap::Args;
use wootz::{DType, Device, DeviceKind};

use self::settings::{Lists, Settings};
use super::layers::or_refused;
use super::{Replay, check_count, choice, number, place};
use crate::error::{Result, bad_input};
use crate::measure::{self, Case, Pace, Step};

const DEEPEST_BATCH: usize = 16;
const USUAL_RUNS: u32 = 3;

/// The outer result is about the text, and the inner about whether wootz can run what it says.
type Steps = Result<wootz::Result<Vec<Step>>>;
type Driver = fn(&str, &Settings<'_>) -> Steps;

const DRIVERS: [(&str, Driver); 8] = [
    ("conv", products::convolution),
    ("deconv", products::transposed),
    ("ip", products::inner_product),
    ("matmul", products::matmul),
    ("pool", others::pool),
    ("bnorm", others::batch_norm),
    ("lnorm", others::layer_norm),
    ("softmax", others::softmax),
];

#[derive(Args)]
#[command(after_help = "Examples:
  wootz benchdnn --conv --dir=FWD_B,BWD_W mb8ic64ih56oc64kh3ph1
  wootz benchdnn --matmul --dt=bf16 --batch=shapes_bert")]
pub struct Options {
    #[command(flatten)]
    replay: Replay,
    /// --conv, --deconv, --ip, --matmul, --pool, --bnorm, --lnorm or --softmax, and then benchdnn's
    /// options, descriptors and --batch=FILE. No -- is needed before them
    #[arg(last = true, required = true)]
    arguments: Vec<String>,
}

#[derive(Default)]
struct Reader {
    driver: Option<(&'static str, Driver)>,
    lists: Lists,
    pattern: Option<regex_lite::Regex>,
    /// Its letters, in capitals.
    mode: String,
    wants_gpu: Option<bool>,
    runs: Option<u32>,
    /// Those of the batch files so far, the last first.
    folders: Vec<PathBuf>,
    /// Of the cases and the batch files, since a few of those that name each other are many too.
    count: usize,
    only_counts: bool,
    cases: Vec<Case>,
}

pub fn run(options: &Options) -> Result<()> {
    let (mut reader, replay) = (Reader::default(), &options.replay);
    for reader in [&mut Reader { only_counts: true, ..Reader::default() }, &mut reader] {
        options.arguments.iter().try_for_each(|token| reader.read(token, None, 0))?;
    }
    let device = match reader.wants_gpu.filter(|_| !replay.placement.is_given()) {
        Some(false) => Device::cpu()?,
        _ => replay.placement.open_device()?,
    };
    if reader.wants_gpu == Some(true)
        && device.kind() == DeviceKind::Cpu
        && !replay.placement.is_given()
    {
        return Err(bad_input!("--engine=gpu, but no GPU can be used; `wootz doctor` tells why"));
    }
    if reader.mode.contains(['I', 'L', 'S']) {
        return measure::plan_only(&device, &reader.cases);
    }
    replay.run(&device, &reader.cases, &replay.report, &mut |_, _| Ok(()))
}

impl Reader {
    fn read(&mut self, token: &str, from: Option<&str>, depth: usize) -> Result<()> {
        let Some(option) = token.strip_prefix("--") else { return self.problem(token, from) };
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        match &*name.to_ascii_lowercase() {
            "reset" => (self.lists, self.pattern) = Default::default(),
            "batch" => self.batch(Path::new(value), depth)?,
            "match" => {
                let pattern = regex_lite::Regex::new(value);
                self.pattern =
                    Some(pattern.map_err(|error| bad_input!("--match={value}: {error}"))?);
            }
            "mode"
                if value.chars().all(|letter| "CPFBRILS".contains(letter.to_ascii_uppercase())) =>
            {
                self.mode = value.to_ascii_uppercase()
            }
            "mode" => {
                return Err(bad_input!(
                    "unknown mode {value:?}; the letters are C, P, F, B, R, I, L and S"
                ));
            }
            "engine" => {
                self.wants_gpu = Some(choice("engine", value, &[("cpu", false), ("gpu", true)])?)
            }
            "fix-times-per-prb" => {
                self.runs = Some(number("a count of runs", value)?).filter(|&runs| runs > 0)
            }
            "max-ms-per-prb" => _ = number::<f64>("a time", value)?,
            name => match DRIVERS.into_iter().find(|driver| driver.0 == name) {
                Some(driver) => self.driver = Some(driver),
                None => self.lists.set(name, value)?,
            },
        }
        Ok(())
    }

    fn batch(&mut self, given: &Path, depth: usize) -> Result<()> {
        if depth == DEEPEST_BATCH {
            return Err(bad_input!(
                "batch files are nested over {DEEPEST_BATCH} deep, or one names itself"
            ));
        }
        self.count_up(1)?;
        let beside =
            self.folders.iter().map(|folder| folder.join(given)).find(|path| path.is_file());
        let path = beside.filter(|_| !given.is_file()).unwrap_or(given.into());
        let (text, mut token) = (crate::text_file::read(&path)?, String::new());
        self.folders.retain(|folder| Some(&**folder) != path.parent());
        self.folders.splice(..0, path.parent().map(PathBuf::from));
        for (line, text) in (1..).zip(text.lines()) {
            for word in text.split_whitespace().take_while(|word| !word.starts_with('#')) {
                token += word.trim_end_matches('\\');
                if !word.ends_with('\\') {
                    let outcome = self.read(
                        &std::mem::take(&mut token),
                        Some(&place(&path, line)),
                        depth + 1,
                    );
                    outcome
                        .map_err(|error| bad_input!("{}: line {line}: {error}", path.display()))?;
                }
            }
        }
        if !token.is_empty() {
            return Err(bad_input!("{}: it ends in a backslash, after {token:?}", path.display()));
        }
        Ok(())
    }

    fn problem(&mut self, token: &str, from: Option<&str>) -> Result<()> {
        let (kind, driver) = self
            .driver
            .ok_or_else(|| bad_input!("{token:?} comes before any driver, such as --conv"))?;
        if self.pattern.as_ref().is_some_and(|pattern| !pattern.is_match(token)) {
            return Ok(());
        }
        self.count_up(self.lists.combination_count())?;
        if self.only_counts {
            return Ok(());
        }
        // No key and no extent has this letter.
        let (descriptor, name) = token.split_once(['n', 'N']).unwrap_or((token, ""));
        let descriptor = descriptor.trim_end_matches('_').to_ascii_lowercase();
        let name = match (from, name.replace('"', "")) {
            (Some(from), name) => format!("{from} {name}").trim_end().into(),
            (None, name) if name.is_empty() => descriptor.clone(),
            (None, name) => name,
        };
        let verifies = self.mode.is_empty() || self.mode.contains(['C', 'B']);
        let pace = Pace { verifies, untimed_runs: 1, timed_runs: self.runs.unwrap_or(USUAL_RUNS) };
        for settings in self.lists.combinations()? {
            let steps =
                driver(&descriptor, &settings).map_err(|error| bad_input!("{token}: {error}"))?;
            let dtype = settings.types().map_or(DType::F32, |types| types[0]);
            let (pass, details) = (
                format!("{kind} {}", settings.text("dir").to_ascii_uppercase()),
                format!("{settings}{descriptor}"),
            );
            self.cases.push(Case::stated(
                name.clone(),
                pass.trim_end(),
                details,
                dtype,
                or_refused(steps),
                pace,
            ));
        }
        Ok(())
    }

    fn count_up(&mut self, more: usize) -> Result<()> {
        self.count = self.count.saturating_add(more);
        check_count(self.count)
    }
}
