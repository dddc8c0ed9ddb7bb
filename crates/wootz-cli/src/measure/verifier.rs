//! The gate between planning and timing: only a step that the reference agrees with gets through.

use std::time::Duration;

use wootz::{DType, Device};
use wootz_core::{Executable, PlanOptions, Problem, invalid};
use wootz_reference::workload::{self, Workload};
use wootz_reference::{Failure, Trial, nn};

use super::candidates;

/// The same data every time, so that a failure can be repeated.
const SEED: u64 = 1;

/// Why a case has no measurement.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    /// It ran and was wrong.
    #[error("{0}")]
    Failed(String),
    /// It could not run: it is malformed, say, or too large for the memory.
    #[error(transparent)]
    Skipped(#[from] wootz::Error),
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        failure.into_error().map_or_else(|wrong| Self::Failed(wrong.to_string()), Self::Skipped)
    }
}

/// Candidates for one step of a plan that have passed verification, with its operands.
pub struct Verified<'a> {
    operands: Operands<'a>,
    candidates: Vec<Box<dyn Executable>>,
}

enum Operands<'a> {
    Tensor(Box<Trial<'a>>),
    Named(workload::Trial<'a>),
}

impl<'a> Verified<'a> {
    /// One candidate for each of the options. A replay's user may have asked for no verification.
    pub fn problem(
        device: &'a Device,
        problem: &'a Problem,
        options: &[PlanOptions],
        verifies: bool,
    ) -> Result<Self, Rejection> {
        let backend = &**device.backend();
        let plan = |options| backend.plan(problem, options);
        let candidates: Vec<_> = options.iter().map(plan).collect::<wootz::Result<_>>()?;
        let mut operands = match problem {
            Problem::Tensor(problem) => {
                Operands::Tensor(Trial::new(backend, problem, SEED)?.into())
            }
            Problem::Nn(problem) => {
                Operands::Named(workload::Trial::Layer(nn::Trial::new(backend, problem)?.into()))
            }
            Problem::Array(problem) => return Err(invalid!("{problem} cannot be replayed").into()),
        };
        for candidate in candidates.iter().filter(|_| verifies) {
            // SAFETY: this back end has just planned this problem.
            unsafe {
                match &mut operands {
                    Operands::Tensor(trial) => trial.verify(&**candidate)?,
                    Operands::Named(trial) => trial.verify(&**candidate)?,
                }
            }
        }
        Ok(Self { operands, candidates })
    }

    /// The device's choice, or `every` candidate. Also returns the bytes that a run moves.
    pub fn workload(
        device: &'a Device,
        workload: &Workload,
        dtype: DType,
        every: bool,
    ) -> Result<(Self, usize), Rejection> {
        let problem = workload.problem(dtype)?;
        let candidates = candidates(device, &problem, PlanOptions::default(), every)?;
        let mut trial = workload::Trial::new(&**device.backend(), workload, dtype)?;
        // SAFETY: this back end has just planned this problem.
        candidates.iter().try_for_each(|candidate| unsafe { trial.verify(&**candidate) })?;
        let bytes = trial.bytes()?;
        Ok((Self { operands: Operands::Named(trial), candidates }, bytes))
    }

    pub fn candidate_count(&self) -> usize {
        self.candidates.len()
    }

    /// The device's mean time over so many runs.
    pub fn time(&mut self, candidate: usize, runs: u32) -> wootz::Result<Duration> {
        let plan = &*self.candidates[candidate];
        // SAFETY: the trial and the candidates were made from one back end and one problem.
        unsafe {
            match &mut self.operands {
                Operands::Tensor(trial) => trial.time(plan, runs),
                Operands::Named(trial) => trial.time(plan, runs),
            }
        }
    }
}
