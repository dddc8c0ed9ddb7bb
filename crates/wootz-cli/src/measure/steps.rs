//! A case that is stated in full: operations, each with its operands' types and layouts.

use wootz::{Device, Operation, Spec, nn};
use wootz_core::{PlanOptions, Problem};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Step {
    Tensor(Operation, Vec<Spec>, Spec),
    Layer(nn::Operation, Vec<Spec>, Vec<Spec>),
    /// Something that was stated well, but that cannot run, and why.
    Refused(String),
}

/// How much is done with each step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pace {
    pub verifies: bool,
    pub untimed_runs: u32,
    pub timed_runs: u32,
}

/// The distinct problems of some steps, each with how often it occurs.
pub fn problems(
    steps: &[Step],
    device: &Device,
) -> wootz::Result<Vec<(Problem, PlanOptions, usize)>> {
    let mut all: Vec<(Problem, PlanOptions, usize)> = Vec::new();
    let mut add = |problem: Problem, options| match all.iter_mut().find(|one| one.0 == problem) {
        Some((_, _, count)) => *count += 1,
        None => all.push((problem, options, 1)),
    };
    for step in steps {
        match step {
            Step::Tensor(operation, inputs, output) => {
                let plan = operation.plan_into(device, inputs, output)?;
                plan.steps().for_each(|(one, options)| add(Problem::Tensor(one.clone()), options));
            }
            Step::Layer(operation, inputs, outputs) => {
                let plan = operation.plan_into(device, inputs, outputs)?;
                plan.steps().for_each(|one| add(one.clone(), PlanOptions::default()));
            }
            Step::Refused(reason) => return Err(wootz::Error::Invalid(reason.clone())),
        }
    }
    Ok(all)
}
