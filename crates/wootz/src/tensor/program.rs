//! The planned steps of an operation.

use std::fmt;

use wootz_core::tensor::TensorProblem;
use wootz_core::{Executable, PlanOptions, invalid};

use super::Operation;
use super::binding::Binding;
use super::lowering::{Lowered, lower};
use super::schedule::{Draft, Value, schedule};
use super::signature::Signature;
use super::tune::{Choice, Tuner};
use crate::cache::Cached;
use crate::device::Shared;
use crate::{Result, Spec};

pub(crate) struct Program {
    pub operation: Operation,
    pub inputs: Vec<Spec>,
    pub output: Spec,
    /// Never empty.
    pub(super) steps: Vec<Step>,
    /// The intermediate results come first in the workspace, and the kernels' scratch from here on.
    pub scratch_offset: usize,
    pub workspace_size: usize,
    binding: Binding,
    drafts: Vec<Draft>,
}

pub(super) struct Step {
    pub lowered: Lowered,
    pub options: PlanOptions,
    pub executable: Box<dyn Executable>,
    tuned: bool,
}

impl Step {
    pub fn problem(&self) -> &TensorProblem {
        &self.lowered.problem
    }
}

impl Program {
    pub fn new(
        device: &std::sync::Arc<Shared>,
        operation: &Operation,
        inputs: Vec<&Spec>,
        output: Option<&Spec>,
    ) -> Result<Self> {
        let given: Vec<_> = inputs.iter().copied().cloned().collect();
        let signature = Signature::new(operation, inputs, output)?;
        let drafts = schedule(&signature)?;
        let (lowered, scratch_offset) = lower(&signature, &drafts, &device.info)?;
        let room = |limit: usize| {
            limit.checked_sub(scratch_offset).ok_or_else(|| {
                invalid!(
                    "the intermediate results need {scratch_offset} bytes, and the workspace limit is {limit}"
                )
            })
        };
        let workspace_limit = signature.workspace_limit().map(room).transpose()?;

        let mut tuner = Tuner::new(device, operation)?;
        let mut steps = Vec::with_capacity(lowered.len());
        for lowered in lowered {
            let Choice { candidate, executable, tuned } =
                tuner.choose(&lowered.problem, workspace_limit)?;
            let options = PlanOptions { workspace_limit, candidate };
            steps.push(Step { lowered, options, executable, tuned });
        }
        let scratch = steps.iter().map(|step| step.executable.workspace_size()).max().unwrap_or(0);
        let program = Self {
            operation: operation.clone(),
            inputs: given,
            output: signature.output,
            steps,
            scratch_offset,
            workspace_size: scratch_offset.saturating_add(scratch),
            binding: signature.binding,
            drafts,
        };
        tracing::debug!("planned for {}: {program}", device.info);
        Ok(program)
    }

    pub(super) fn last_step(&self) -> &Step {
        &self.steps[self.steps.len() - 1]
    }

    pub fn operations(&self) -> f64 {
        self.steps.iter().map(|step| step.problem().operations()).sum()
    }

    /// As in `x0 = input 2 (ij)` or `x1 = step 1 (jk)`. A back end calls a step's operands `x0`, `x1`.
    fn spell(&self, slot: usize, value: Value) -> String {
        let (source, number, modes) = match value {
            Value::Input(at) => ("input", at, &self.binding.inputs[at]),
            Value::Result(at) => ("step", at + 1, &self.drafts[at].modes),
        };
        format!("x{slot} = {source} {number} ({})", self.binding.spell(modes))
    }
}

impl Cached for Program {
    type Operation = Operation;

    fn request(&self) -> (&Operation, &[Spec], &[Spec]) {
        (&self.operation, &self.inputs, std::slice::from_ref(&self.output))
    }

    fn step_count(&self) -> usize {
        self.steps.len()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} gives {} {:?} in {:.3e} operations, with {} bytes of workspace",
            self.operation,
            self.output.dtype(),
            self.output.shape(),
            self.operations(),
            self.workspace_size
        )?;
        for (at, (step, draft)) in self.steps.iter().zip(&self.drafts).enumerate() {
            if self.steps.len() > 1 {
                let factors = draft.factors.iter().enumerate();
                let factors: Vec<_> = factors.map(|(slot, &one)| self.spell(slot, one)).collect();
                let modes = self.binding.spell(&draft.modes);
                write!(f, "\nstep {} ({modes}), of {}", at + 1, factors.join(" and "))?;
            }
            step.executable.explain().lines().try_for_each(|line| write!(f, "\n  {line}"))?;
            if step.tuned {
                let (rank, count) = (step.options.candidate + 1, step.executable.candidate_count());
                write!(f, "\n  tuned: candidate {rank} of {count} was the fastest")?;
            }
        }
        Ok(())
    }
}
