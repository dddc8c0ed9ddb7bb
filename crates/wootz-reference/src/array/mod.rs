//! Array algorithms, done naively.

use wootz_core::array::ArrayProblem;
use wootz_core::{Error, Executable, Result};

pub(crate) fn plan(problem: &ArrayProblem) -> Result<Box<dyn Executable>> {
    Err(Error::Unavailable(format!("the reference has no {problem} yet")))
}
