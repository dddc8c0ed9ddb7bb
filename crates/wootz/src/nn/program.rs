//! The planned steps of an operation.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_core::{Executable, PlanOptions, Problem};

use super::lower::{IndexCheck, Lowering, Scalars};
use super::recipe::Recipe;
use crate::cache::Cached;
use crate::device::Shared;
use crate::steps::{Base, Lowered, Place, Signature};
use crate::{Result, Spec};

pub(crate) struct Program {
    pub(super) recipe: Recipe,
    /// What it was planned for, packed weights included.
    pub(super) planned_inputs: Vec<Spec>,
    /// What a run is given.
    pub(super) inputs: Vec<Spec>,
    pub(super) outputs: Vec<Spec>,
    pub(super) steps: Vec<Step>,
    /// Each with the step that copies its indices to where the host reads them.
    pub(super) checks: Vec<(IndexCheck, Step)>,
    /// Intermediate results come first in the workspace, and the kernels' scratch from here on.
    pub(super) scratch_offset: usize,
    pub(super) workspace_size: usize,
}

pub(super) struct Step {
    pub lowered: Lowered,
    pub scalars: Scalars,
    /// Shared among steps with one problem, as those of a recurrent layer are.
    pub executable: Arc<dyn Executable>,
}

impl Program {
    pub(super) fn new(
        device: &Shared,
        recipe: &Recipe,
        planned_inputs: Vec<Spec>,
        outputs: Option<Vec<Spec>>,
    ) -> Result<Self> {
        let mut lowering =
            Lowering::new(recipe, &device.info, &planned_inputs, outputs.as_deref())?;
        let mut known = FxHashMap::<Problem, Arc<dyn Executable>>::default();
        let mut plan = |lowered: Lowered, scalars: Option<Scalars>| {
            let executable = match known.get(&lowered.problem) {
                Some(executable) => executable.clone(),
                None => device.backend.plan(&lowered.problem, &PlanOptions::default())?.into(),
            };
            known.entry(lowered.problem.clone()).or_insert_with(|| executable.clone());
            Ok(Step { lowered, scalars: scalars.unwrap_or_default(), executable })
        };
        let steps = lowering.steps.list.into_iter().enumerate();
        let steps = steps.map(|(at, step)| plan(step, lowering.scalars.remove(&at)));
        let steps = steps.collect::<Result<_>>()?;
        let checks =
            lowering.checks.into_iter().map(|(check, copy)| Ok((check, plan(copy, None)?)));
        let checks = checks.collect::<Result<_>>()?;
        let scratch = known.values().map(|plan| plan.workspace_size()).max().unwrap_or(0);
        let (outputs, scratch_offset) = (lowering.outputs, lowering.steps.reserved_bytes);
        let mut inputs = planned_inputs.clone();
        if recipe.options.packed {
            inputs.remove(1);
        }
        let program = Self {
            recipe: recipe.clone(),
            planned_inputs,
            inputs,
            outputs: outputs.into_values().collect(),
            steps,
            checks,
            scratch_offset,
            workspace_size: scratch_offset.saturating_add(scratch),
        };
        tracing::debug!("planned for {}: {program}", device.info);
        Ok(program)
    }
}

impl Signature for Program {
    fn specs(&self) -> [&[Spec]; 2] {
        [&self.inputs, &self.outputs]
    }

    /// So it is if the input is last read by the first step that writes the output, element for element.
    fn allows_in_place(&self, input: usize, output: usize) -> bool {
        let (input, output) = (Base::Input(input), Base::Output(output));
        let has = |places: &[Place], base| places.iter().any(|place| place.0 == base);
        let steps = self.steps.iter().map(|step| &step.lowered);
        let mut steps = steps.skip_while(|step| !has(&step.outputs, output));
        let Some(writer) = steps.next() else { return false };
        let is_elementwise = |at: usize| match &writer.problem {
            Problem::Tensor(problem) => {
                problem.allows_in_place(at)
                    && problem.inputs()[at].layout == problem.output().layout
            }
            Problem::Nn(problem) => {
                let (from, to) = (&problem.inputs()[at], &problem.outputs()[0]);
                let same_stride = |axis| from.stride(axis) == to.stride(axis);
                problem.allows_in_place(at, 0) && (0..to.layout.rank()).all(same_stride)
            }
            Problem::Array(_) => false,
        };
        let mut reads = writer.inputs.iter().enumerate().filter(|(_, place)| place.0 == input);
        reads.all(|(at, place)| place.1 == writer.outputs[0].1 && is_elementwise(at))
            && !steps.any(|step| has(&step.inputs, input))
    }
}

impl Cached for Program {
    type Operation = Recipe;

    fn request(&self) -> (&Recipe, &[Spec], &[Spec]) {
        (&self.recipe, &self.planned_inputs, &self.outputs)
    }

    fn step_count(&self) -> usize {
        self.steps.len().max(1)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::steps::describe(f, &self.recipe.name(), self, self.workspace_size)?;
        let mut told = Vec::new();
        for (at, Step { executable, .. }) in self.steps.iter().enumerate() {
            if told.iter().any(|&earlier| Arc::ptr_eq(earlier, executable)) {
                continue;
            }
            told.push(executable);
            if self.steps.len() > 1 {
                write!(f, "\nstep {} of {}", at + 1, self.steps.len())?;
            }
            executable.explain().lines().try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}
