//! Array algorithms on the host.

use wootz_core::array::ArrayProblem;
use wootz_core::{Error, Executable, PlanOptions, Result};

use crate::backend::Machine;

pub(crate) fn plan(
    _machine: &Machine,
    problem: &ArrayProblem,
    _options: &PlanOptions,
) -> Result<Box<dyn Executable>> {
    problem.check_for_host()?;
    Err(Error::Unavailable(format!("the CPU has no {problem} yet")))
}
