//! Verification of any back end, through its allocate, copy, plan and run alone.

mod data;
mod fence;
mod oracle;
mod projection;
pub(crate) mod region;
mod trial;

use std::fmt;

use wootz_core::tensor::TensorProblem;
use wootz_core::{Backend, Error, Executable, PlanOptions, Problem};

pub use fence::Fence;
pub use trial::Trial;

/// Why a plan was not accepted. It prints the problem, the plan and the first fault.
pub struct Failure {
    fault: Fault,
    context: String,
}

pub(crate) enum Fault {
    /// The plan ran, and did something that it must not.
    Wrong(String),
    /// The back end returned an error.
    Refused(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl Fault {
    /// A fault if there is such a byte.
    pub(crate) fn if_written(byte: Option<isize>, place: impl fmt::Display) -> Result<(), Self> {
        byte.map_or(Ok(()), |byte| Err(Self::Wrong(format!("byte {byte}, {place}, was written"))))
    }

    /// A fault if the plan asks for more workspace than this.
    pub(crate) fn if_over(plan: &dyn Executable, limit: usize) -> Result<(), Self> {
        match plan.workspace_size() {
            size if size > limit => Err(Self::Wrong(format!(
                "the workspace of {size} bytes is over the limit of {limit}"
            ))),
            _ => Ok(()),
        }
    }
}

impl Failure {
    pub(crate) fn new(
        fault: impl Into<Fault>,
        problem: &impl fmt::Display,
        seed: u64,
        plan: &str,
    ) -> Self {
        Self { fault: fault.into(), context: format!("{problem}\nseed: {seed}\nplan: {plan}") }
    }

    /// The back end's error, if there was one rather than a wrong result.
    pub fn into_error(self) -> Result<Error, Self> {
        match self.fault {
            Fault::Refused(error) => Ok(error),
            Fault::Wrong(_) => Err(self),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fault {
            Fault::Wrong(what) => write!(f, "{what}\n{}", self.context),
            Fault::Refused(error) => write!(f, "{error}\n{}", self.context),
        }
    }
}

/// The same as `Display`, so that `unwrap` in a test prints something readable.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

/// Plans `problem` and puts the plan through [`Trial::verify`], with each operand at its promised
/// alignment and no better.
pub fn check(
    backend: &dyn Backend,
    problem: &TensorProblem,
    options: &PlanOptions,
    seed: u64,
) -> Result<(), Failure> {
    Checker::new(backend, problem, seed)?.check(options).map(drop)
}

/// [`check`] for each of the back end's candidates, and for a workspace limit of 0.
pub fn check_every_candidate(
    backend: &dyn Backend,
    problem: &TensorProblem,
    seed: u64,
) -> Result<(), Failure> {
    let mut checker = Checker::new(backend, problem, seed)?;
    for candidate in 1..checker.check(&PlanOptions::default())? {
        checker.check(&PlanOptions { candidate, ..PlanOptions::default() })?;
    }
    checker.check(&PlanOptions { workspace_limit: Some(0), ..PlanOptions::default() }).map(drop)
}

struct Checker<'a> {
    backend: &'a dyn Backend,
    problem: &'a TensorProblem,
    seed: u64,
    trial: Trial<'a>,
}

impl<'a> Checker<'a> {
    fn new(
        backend: &'a dyn Backend,
        problem: &'a TensorProblem,
        seed: u64,
    ) -> Result<Self, Failure> {
        let trial = Trial::barely_aligned(backend, problem, seed)
            .map_err(|error| Failure::new(error, problem, seed, "none yet"))?;
        Ok(Self { backend, problem, seed, trial })
    }

    /// Returns the number of candidates.
    fn check(&mut self, options: &PlanOptions) -> Result<usize, Failure> {
        let fail = |fault: Fault, plan: &str| Failure::new(fault, self.problem, self.seed, plan);
        let plan = (self.backend.plan(&Problem::Tensor(self.problem.clone()), options))
            .map_err(|error| fail(error.into(), &format!("none for {options:?}")))?;
        let limit = options.workspace_limit.unwrap_or(self.problem.default_workspace_limit());
        Fault::if_over(&*plan, limit).map_err(|fault| fail(fault, &plan.explain()))?;
        // SAFETY: this back end has just planned the trial's problem.
        unsafe { self.trial.verify(&*plan) }.map_err(|failure| Failure {
            context: format!("{}\noptions: {options:?}", failure.context),
            ..failure
        })?;
        Ok(plan.candidate_count())
    }
}
