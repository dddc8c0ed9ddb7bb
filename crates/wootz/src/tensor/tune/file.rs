//! The file of tuning results: one line a winner, of which the last for a problem counts.
//!
//! A line is added by one appending write, so processes keep each other's lines.
//! A line only names one of the back end's own candidates, all of which are right. So whatever
//! happens to the file, the worst outcome is a slower plan or another race.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use wootz_core::tensor::{Label, Operand, TensorProblem};
use wootz_core::{DeviceInfo, Executable, environment, invalid, io_error};

use crate::Result;

/// Every line starts with this and the version of its format. Other versions' are passed over.
const MARK: &str = "wootz-tuning-";
const VERSION: u32 = 1;
/// Room for about 200,000 winners.
const MAX_BYTES: u64 = 64 << 20;

/// The start of the lines about one problem on one model of device.
pub(super) struct Key(String);

impl Key {
    /// The thread count is left out, so that one file gives the same bits with any.
    pub fn new(
        device: &DeviceInfo,
        problem: &TensorProblem,
        workspace_limit: Option<usize>,
    ) -> Self {
        let mut labels = Vec::new();
        let operands = problem.inputs().iter().chain([problem.output()]);
        let operands: Vec<_> = operands.map(|operand| spell(operand, &mut labels)).collect();
        let workspace = workspace_limit.unwrap_or(problem.default_workspace_limit());
        let device = one_line(&format!("{} ({})", device.name, device.architecture));
        Self(format!(
            "{MARK}{VERSION}\t{device}\t{}; {}; precision {}; workspace {workspace}\t",
            operands.join("; "),
            problem.formula(),
            problem.precision(),
        ))
    }
}

/// Labels are numbered as they come, so that the caller's choice of letters does not matter.
fn spell(operand: &Operand, seen: &mut Vec<Label>) -> String {
    let number = |label: &Label| {
        seen.iter().position(|known| known == label).unwrap_or_else(|| {
            seen.push(*label);
            seen.len() - 1
        })
    };
    let modes: Vec<_> = operand.labels.iter().map(number).collect();
    format!("{} {modes:?} {} aligned {}", operand.dtype, operand.layout, operand.alignment)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[derive(PartialEq)]
pub(super) struct Winner {
    name: String,
    /// Its place in the cost model's order when it won, which may have changed since.
    pub position: usize,
}

impl Winner {
    pub fn new(executable: &dyn Executable, position: usize) -> Self {
        Self { name: one_line(&executable.configuration_name()), position }
    }

    pub fn is(&self, executable: &dyn Executable) -> bool {
        self.name == one_line(&executable.configuration_name())
    }

    /// From what follows a line's key.
    fn parse(rest: &str) -> Option<Self> {
        let (name, position) = rest.split_once('\t')?;
        Some(Self { name: name.into(), position: position.trim().parse().ok()? })
    }
}

/// A tuning file, as it was when it was opened.
pub struct TuningFile {
    path: PathBuf,
    text: String,
    /// Trouble with a file that the caller named is an error. The cache's own is only a help.
    named: bool,
}

impl TuningFile {
    /// The caller's file, which need not exist.
    pub fn named(path: PathBuf) -> Result<Self> {
        match read(&path) {
            Ok(text) => Ok(Self { path, text, named: true }),
            Err(source) => Err(io_error(path, source)),
        }
    }

    /// The file in the cache folder, if there is such a folder.
    pub fn in_cache() -> Option<Self> {
        let path = environment::cache_dir()?.join("tuning.tsv");
        Some(Self { text: read(&path).unwrap_or_default(), path, named: false })
    }

    /// Where it lies.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many winners it has, of any version.
    pub fn entry_count(&self) -> usize {
        self.entries().count()
    }

    /// Their lines.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.lines().filter(|line| line.starts_with(MARK))
    }

    fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.text.trim_start_matches('\u{feff}').lines()
    }

    pub(super) fn winner(&self, key: &Key) -> Option<Winner> {
        self.lines().rev().find_map(|line| Winner::parse(line.strip_prefix(&key.0)?))
    }

    pub(super) fn add(&mut self, key: &Key, winner: &Winner) -> Result<()> {
        if self.named && self.entry_count() == 0 && !MARK.starts_with(self.text.trim()) {
            let path = self.path.display();
            return Err(invalid!("{path} is not a tuning file, so nothing is added to it"));
        }
        // A line that a full disk cut short must not swallow this one.
        let fresh_line = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        let line = format!("{fresh_line}{}{}\t{}\n", key.0, winner.name, winner.position);
        self.text.push_str(&line);
        match append(&self.path, &line) {
            Err(source) if self.named && !is_read_only(&source) => {
                return Err(io_error(self.path.clone(), source));
            }
            Err(error) => tracing::warn!("{} keeps no new winner: {error}", self.path.display()),
            Ok(()) => {}
        }
        Ok(())
    }
}

/// A shipped file is often read-only, and problems that it lacks must still be planned.
fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => 0,
        file => {
            locked(&file?, File::lock_shared, |file| file.take(MAX_BYTES).read_to_end(&mut bytes))?
        }
    };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Windows locks only a file that may be read.
    let file = File::options().read(true).append(true).create(true).open(path)?;
    locked(&file, File::lock, |mut file| file.write_all(line.as_bytes()))
}

/// Network file systems and Wine append in two steps. Where there are no locks, a winner may be lost.
fn locked<T>(file: &File, lock: fn(&File) -> io::Result<()>, work: impl FnOnce(&File) -> T) -> T {
    let _ = lock(file);
    let outcome = work(file);
    // Closing would not do, if a child has been forked meanwhile.
    let _ = file.unlock();
    outcome
}
