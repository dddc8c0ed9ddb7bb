//! Checks the arguments of a run, and queues its steps.

use smallvec::SmallVec;

use super::Plan;
use super::program::Step;
use crate::operands::note_use;
use crate::steps::{Memory, Signature, into_new_tensors};
use crate::workspace::Scratch;
use crate::{Result, Spec, Stream, Tensor, View, ViewMut, Workspace};

/// What may change from one run of a plan to the next, besides its operands.
#[derive(Debug, Default)]
#[must_use]
pub struct RunOptions<'a> {
    workspace: Option<&'a mut Workspace>,
    checks_indices: Option<bool>,
}

impl<'a> RunOptions<'a> {
    /// A workspace that the run allocates for itself, and the usual check of indices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lends scratch memory of at least [`Plan::workspace_size`] bytes.
    pub fn workspace(self, workspace: &'a mut Workspace) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Whether to first refuse any index, target or length that is out of range. That waits for a
    /// GPU if the layer has such inputs, so by default a [`Plan`] does it only on the CPU.
    ///
    /// Unchecked, they give unspecified values, but nothing outside the operands is read or written.
    pub fn check_indices(self, checks: bool) -> Self {
        Self { checks_indices: Some(checks), ..self }
    }

    pub(super) fn checking_by_default(self) -> Self {
        Self { checks_indices: self.checks_indices.or(Some(true)), ..self }
    }
}

impl Plan {
    /// Computes new tensors.
    pub fn run<const N: usize>(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<[Tensor; N]> {
        self.run_to_new(stream, inputs, RunOptions::new())
    }

    pub(super) fn run_to_new<const N: usize>(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        options: RunOptions<'_>,
    ) -> Result<[Tensor; N]> {
        // SAFETY: the run writes every element, or the tensor is dropped.
        let allocate = |spec: &Spec| unsafe { Tensor::for_output(stream, spec) };
        let run = |outputs: &mut [ViewMut<'_>]| self.run_with(stream, inputs, outputs, options);
        into_new_tensors(|| self.program.recipe.name(), self.outputs(), allocate, run)
    }

    /// Computes into `outputs`.
    pub fn run_into(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
    ) -> Result<()> {
        self.run_with(stream, inputs, outputs, RunOptions::new())
    }

    /// As [`run_into`](Self::run_into), with options.
    ///
    /// Fails, with the outputs untouched, if an operand is not as planned or is on another device,
    /// or if an output overlaps another operand. It may be the very same elements as a residual, a
    /// running statistic, or the input of an activation or of dropout.
    pub fn run_with(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        options: RunOptions<'_>,
    ) -> Result<()> {
        let program = &*self.program;
        self.device.check_reaches("the stream", Some(&stream.device))?;
        program.check_operands(&self.device, inputs, outputs)?;
        let with_weights: SmallVec<[_; 4]>;
        let inputs = match &self.weights {
            Some(weights) => {
                with_weights = inputs.iter().cloned().chain([weights.view()]).collect();
                &with_weights
            }
            None => inputs,
        };
        let scratch = Scratch::new(stream, options.workspace.as_deref(), program.workspace_size)?;
        let (workspace, scratch_offset) = (scratch.pointer(), program.scratch_offset);
        let memory = Memory { inputs, outputs, workspace, scratch_offset };
        for step in &program.steps {
            memory.with_arguments(
                &step.lowered,
                &step.scalars.seeded(self.seed)?,
                |arguments| step.lowered.problem.check_arguments(arguments),
            )?;
        }
        if options.checks_indices.unwrap_or(self.device.is_host()) {
            // SAFETY: the operands and the workspace have just been checked.
            unsafe { self.check_indices(stream, &memory) }?;
        }
        note_use(stream, inputs, outputs);
        let memory = Memory { inputs, outputs, workspace, scratch_offset };
        // SAFETY: the arguments passed every check above.
        program.steps.iter().try_for_each(|step| unsafe { self.queue(step, stream, &memory) })
    }

    /// Whether a run would take these outputs.
    #[doc(hidden)]
    pub fn suits(&self, outputs: &[ViewMut<'_>]) -> bool {
        self.device.suits(outputs, self.outputs())
    }

    /// Fails if a run would refuse the output at `position` for overlapping an input.
    #[doc(hidden)]
    pub fn check_overlap(
        &self,
        inputs: &[View<'_>],
        position: usize,
        output: &ViewMut<'_>,
    ) -> Result<()> {
        self.program.check_overlap(inputs, position, output)
    }

    /// # Safety
    /// The operands are on this device, are laid out as planned and overlap only where the program
    /// allows, and the workspace has the planned size.
    unsafe fn queue(
        &self,
        step: &Step,
        stream: &Stream,
        memory: &Memory<'_, '_, '_>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the memory, and lowering kept each slot within its part.
        memory.with_arguments(&step.lowered, &step.scalars.seeded(self.seed)?, |arguments| unsafe {
            step.executable.run(&stream.raw, arguments)
        })
    }

    /// # Safety
    /// As for [`Self::queue`].
    unsafe fn check_indices(&self, stream: &Stream, memory: &Memory<'_, '_, '_>) -> Result<()> {
        let mut previous = Vec::new();
        for (check, copy) in &self.program.checks {
            // SAFETY: the copy writes the values, packed, to its own room in the workspace.
            unsafe {
                self.queue(copy, stream, memory)?;
                check.judge(stream, memory.pointer(&copy.lowered.outputs[0]), &mut previous)?;
            }
        }
        Ok(())
    }
}
