//! Neural-network primitives, done naively.

use wootz_core::nn::NnProblem;
use wootz_core::{Error, Executable, Result};

pub(crate) fn plan(problem: &NnProblem) -> Result<Box<dyn Executable>> {
    Err(Error::Unavailable(format!("the reference has no {} yet", problem.primitive().name())))
}
