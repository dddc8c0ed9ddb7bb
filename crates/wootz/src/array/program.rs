//! The planned steps of an operation.

use std::fmt;

use wootz_core::{Executable, PlanOptions, Problem};

use super::lowering::Lowering;
use super::recipe::Recipe;
use crate::cache::Cached;
use crate::device::Shared;
use crate::steps::{Base, Lowered, Place, Steps};
use crate::{Result, Spec};

pub(crate) struct Program {
    pub(super) recipe: Recipe,
    pub(super) inputs: Vec<Spec>,
    pub(super) outputs: Vec<Spec>,
    /// Any copies, and last the algorithm itself.
    pub(super) steps: Vec<(Lowered, Box<dyn Executable>)>,
    /// Of the segments, if there are any.
    pub(super) check: Option<(Lowered, Box<dyn Executable>)>,
    /// What lowering reserved comes first in the workspace, and the kernels' scratch from here on.
    pub(super) scratch_offset: usize,
    pub(super) workspace_size: usize,
}

impl Program {
    pub(super) fn new(
        device: &Shared,
        recipe: &Recipe,
        inputs: Vec<Spec>,
        outputs: Option<Vec<Spec>>,
    ) -> Result<Self> {
        let Lowering { outputs, steps: Steps { list: steps, reserved_bytes, .. }, check, .. } =
            Lowering::new(recipe, &device.info, &inputs, outputs.as_deref())?;
        let options = PlanOptions { workspace_limit: Some(0), ..PlanOptions::default() };
        let plan =
            |step: Lowered| device.backend.plan(&step.problem, &options).map(|plan| (step, plan));
        let steps: Vec<_> = steps.into_iter().map(plan).collect::<Result<_>>()?;
        let check = check.map(plan).transpose()?;
        let scratch =
            steps.iter().chain(&check).map(|(_, plan)| plan.workspace_size()).max().unwrap_or(0);
        let program = Self {
            recipe: recipe.clone(),
            inputs,
            outputs,
            steps,
            check,
            scratch_offset: reserved_bytes,
            workspace_size: reserved_bytes.saturating_add(scratch),
        };
        tracing::debug!("planned for {}: {program}", device.info);
        Ok(program)
    }

    /// Whether an output may be the very same items as an input.
    pub(super) fn works_in_place(&self, input: usize, output: usize) -> bool {
        let Some((Lowered { problem: Problem::Array(problem), inputs, .. }, _)) = self.steps.last()
        else {
            return false;
        };
        let read_as = inputs.iter().position(|&place| place == Place(Base::Input(input), 0));
        self.recipe.algorithm().is_some()
            && read_as.is_some_and(|read_as| problem.allows_in_place(read_as, output))
    }
}

impl Cached for Program {
    type Operation = Recipe;

    fn request(&self) -> (&Recipe, &[Spec], &[Spec]) {
        (&self.recipe, &self.inputs, &self.outputs)
    }

    fn step_count(&self) -> usize {
        self.steps.len()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::steps::describe(f, self.recipe.name(), self, self.workspace_size)?;
        for (at, (step, executable)) in self.steps.iter().enumerate() {
            if self.steps.len() > 1 {
                let copies_input = matches!(step.outputs[..], [Place(Base::Workspace, _)]);
                write!(
                    f,
                    "\nstep {}{}",
                    at + 1,
                    if copies_input { ", a packed copy" } else { "" }
                )?;
            }
            executable.explain().lines().try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}
