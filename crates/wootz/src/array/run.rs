//! Checks the arguments of a run, and queues its steps.

use smallvec::SmallVec;
use wootz_core::array::Algorithm;
use wootz_core::{Arguments, Problem};

use super::segments::read_integer;
use super::{Plan, Program};
use crate::operands::note_use;
use crate::steps::{Lowered, Memory, Signature, into_new_tensors};
use crate::workspace::Scratch;
use crate::{Result, Spec, Stream, Tensor, View, ViewMut, Workspace};

/// What may change from one run of a plan to the next, besides its operands.
#[derive(Debug, Default)]
#[must_use]
pub struct RunOptions<'a> {
    workspace: Option<&'a mut Workspace>,
    checks_segments: bool,
    fills_gaps: bool,
}

impl<'a> RunOptions<'a> {
    /// A workspace that the run allocates for itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lends scratch memory of at least [`Plan::workspace_size`] bytes.
    pub fn workspace(self, workspace: &'a mut Workspace) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Treats segments as [`Plan::run`] does, for a front door that allocates the outputs itself.
    #[doc(hidden)]
    pub fn filling_gaps(self) -> Self {
        Self { fills_gaps: true, ..self.checking_segments() }
    }

    pub(super) fn checking_segments(self) -> Self {
        Self { checks_segments: true, ..self }
    }
}

impl Plan {
    /// Computes new tensors, as [`Operation::run`](super::Operation::run) does.
    pub fn run<const N: usize>(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<[Tensor; N]> {
        let recipe = &self.program.recipe;
        let allocate = |spec: &Spec| match recipe.algorithm() {
            Some(Algorithm::CopyRanges) => Tensor::zeros(stream, spec),
            // SAFETY: the run writes every element that is kept below, or the tensor is dropped.
            _ => unsafe { Tensor::for_output(stream, spec) },
        };
        let run = |views: &mut [ViewMut<'_>]| {
            self.run_with(stream, inputs, views, RunOptions::new().filling_gaps())
        };
        let mut outputs =
            into_new_tensors::<N>(|| recipe.name().into(), self.outputs(), allocate, run)?;
        if let [results @ .., counts] = &mut outputs[..]
            && recipe.is_counted()
        {
            let counts = counts.view();
            let read = (0..counts.spec.layout().len()).map(|at| read_integer(stream, &counts, at));
            let counts: SmallVec<[_; 3]> = read.collect::<Result<_>>()?;
            for (output, &count) in results.iter_mut().zip(counts.iter().cycle()) {
                output.truncate(count as usize)?;
            }
        }
        Ok(outputs)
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

    /// As [`run_into`](Self::run_into), with a workspace.
    ///
    /// Fails, with the outputs untouched, if an operand is not as planned or is on another device,
    /// or if an output overlaps another operand. That of a scan, a sort or a for-each may be the
    /// very same items as its input.
    ///
    /// On a GPU it does not check segments: offsets that break the [rules](super::Segments) give
    /// unspecified values, but nothing outside the operands is read or written.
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
        let scratch = Scratch::new(stream, options.workspace.as_deref(), program.workspace_size)?;
        for (step, _) in &program.steps {
            self.with_arguments(step, inputs, outputs, &scratch, |arguments| {
                step.problem.check_arguments(arguments)
            })?;
        }
        if options.checks_segments {
            // SAFETY: the checks have just been made.
            unsafe {
                self.prepare_segments(stream, inputs, outputs, &scratch, options.fills_gaps)
            }?;
        }
        note_use(stream, inputs, outputs);
        program.steps.iter().try_for_each(|(step, executable)| {
            // SAFETY: the arguments passed every check above: the views are on this device, are laid
            // out as planned and overlap only where the problem allows, and the workspace holds each
            // copy apart from the others and from the scratch.
            self.with_arguments(step, inputs, outputs, &scratch, |arguments| unsafe {
                executable.run(&stream.raw, arguments)
            })
        })
    }

    /// Fails if an output overlaps an input, other than exactly in place where that is allowed.
    /// For front doors, which then go through a temporary.
    #[doc(hidden)]
    pub fn check_overlap(
        &self,
        inputs: &[View<'_>],
        position: usize,
        output: &ViewMut<'_>,
    ) -> Result<()> {
        self.program.check_overlap(inputs, position, output)
    }

    pub(super) fn with_arguments(
        &self,
        step: &Lowered,
        inputs: &[View<'_>],
        outputs: &[ViewMut<'_>],
        scratch: &Scratch<'_>,
        act: impl FnOnce(&Arguments<'_>) -> Result<()>,
    ) -> Result<()> {
        let scalars =
            if matches!(step.problem, Problem::Array(_)) { &self.scalars[..] } else { &[] };
        let (workspace, scratch_offset) = (scratch.pointer(), self.program.scratch_offset);
        Memory { inputs, outputs, workspace, scratch_offset }.with_arguments(step, scalars, act)
    }
}

impl Signature for Program {
    fn specs(&self) -> [&[Spec]; 2] {
        [&self.inputs, &self.outputs]
    }

    fn allows_in_place(&self, input: usize, output: usize) -> bool {
        self.works_in_place(input, output)
    }

    fn reads_output(&self, position: usize) -> bool {
        self.recipe.reads_output(position)
    }
}
