//! Checks the arguments of a run, and queues its steps.

use std::fmt;

use wootz_core::tensor::MAX_INPUTS;
use wootz_core::{Arguments, invalid};

use super::Plan;
use super::lowering::Place;
use super::program::Step;
use super::signature::MAX_SCALES;
use crate::operands::note_use;
use crate::workspace::Scratch;
use crate::{Device, Result, Scalar, Spec, Stream, View, ViewMut, Workspace};

const SCALE_NAMES: [&str; MAX_SCALES] = ["alpha", "beta", "gamma"];

/// What may change from one run of a plan to the next, besides its operands.
///
/// Each scale factor is 1 unless it is set. What a factor of 0 scales is not read, so it may hold
/// NaN. Setting a factor that the operation does not have is an error.
#[derive(Default)]
#[must_use]
pub struct RunOptions<'a> {
    scales: [Option<Scalar>; MAX_SCALES],
    workspace: Option<&'a mut Workspace>,
    progress: Option<&'a mut (dyn FnMut(f64) + Send + Sync)>,
}

impl<'a> RunOptions<'a> {
    /// No scaling, and a workspace that the run allocates for itself.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Scales the result of an einsum or a reduction, or the first element-wise input.
    pub fn alpha(mut self, alpha: impl Into<Scalar>) -> Self {
        self.scales[0] = Some(alpha.into());
        self
    }

    /// Scales the addend, or the second element-wise input.
    pub fn beta(mut self, beta: impl Into<Scalar>) -> Self {
        self.scales[1] = Some(beta.into());
        self
    }

    /// Scales the third element-wise input.
    pub fn gamma(mut self, gamma: impl Into<Scalar>) -> Self {
        self.scales[2] = Some(gamma.into());
        self
    }

    /// Lends scratch memory of at least [`Plan::workspace_size`] bytes.
    pub fn workspace(self, workspace: &'a mut Workspace) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Calls `report` after each step with the share of the operations queued so far, which ends
    /// at 1. To follow a GPU's real progress, synchronize the stream in it.
    pub fn progress(self, report: &'a mut (dyn FnMut(f64) + Send + Sync)) -> Self {
        Self { progress: Some(report), ..self }
    }
}

impl fmt::Debug for RunOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scales, workspace, .. } = self;
        f.debug_struct("RunOptions").field("scales", scales).field("workspace", workspace).finish()
    }
}

/// The memory of one run.
struct Frame<'a, F> {
    input: F,
    output: *mut u8,
    workspace: *mut u8,
    scratch_offset: usize,
    scales: &'a [Scalar; MAX_SCALES],
}

impl<F: Fn(usize) -> *const u8> Frame<'_, F> {
    fn pointer(&self, place: Place) -> *mut u8 {
        match place {
            Place::Input(input) => (self.input)(input).cast_mut(),
            Place::Output => self.output,
            Place::Workspace(offset) => self.workspace.wrapping_add(offset),
        }
    }

    fn with_arguments(
        &self,
        step: &Step,
        act: impl FnOnce(&Arguments<'_>) -> Result<()>,
    ) -> Result<()> {
        let (sources, target) = (&step.lowered.sources, step.lowered.target);
        let mut pointers = [std::ptr::null(); MAX_INPUTS];
        for (pointer, &source) in pointers.iter_mut().zip(sources) {
            *pointer = self.pointer(source);
        }
        let scales = match target {
            Place::Output => self.scales,
            _ => &[Scalar::ONE; MAX_SCALES],
        };
        act(&Arguments {
            inputs: &pointers[..sources.len()],
            outputs: &[self.pointer(target)],
            scalars: &scales[..step.problem().scalar_count()],
            workspace: self.workspace.wrapping_add(self.scratch_offset),
        })
    }
}

impl Plan {
    /// As [`run_into`](Self::run_into), with scale factors, a workspace or a progress report.
    ///
    /// Fails, with the output untouched, if an operand is not as planned or is on another device,
    /// or if the output overlaps an input. It may be the very same elements as an addend or as an
    /// element-wise input with its modes.
    pub fn run_with(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        mut output: ViewMut<'_>,
        mut options: RunOptions<'_>,
    ) -> Result<()> {
        let program = &*self.program;
        self.device.check_reaches("the stream", Some(&stream.device))?;
        self.check_operands(inputs, &output)?;
        let scales = self.check_scales(&options.scales, &output)?;
        let scratch = Scratch::new(stream, options.workspace.as_deref(), program.workspace_size)?;
        let frame = Frame {
            input: |position: usize| inputs[position].pointer,
            output: output.as_mut_ptr(),
            workspace: scratch.pointer(),
            scratch_offset: program.scratch_offset,
            scales: &scales,
        };
        for step in &program.steps {
            frame.with_arguments(step, |arguments| step.problem().check_arguments(arguments))?;
        }

        note_use(stream, inputs, std::slice::from_mut(&mut output));
        let mut progress = options.progress.as_mut().map(|report| (report, 0.0, self.operations()));
        for step in &program.steps {
            // SAFETY: the arguments passed every check above: the views are on this device, are laid
            // out as planned and do not overlap the output, and the workspace holds each
            // intermediate result apart from the others alive with it and from the scratch.
            frame.with_arguments(step, |arguments| unsafe {
                step.executable.run(&stream.raw, arguments)
            })?;
            if let Some((report, done, total)) = &mut progress {
                *done += step.problem().operations();
                report(if *total > 0.0 { *done / *total } else { 1.0 });
            }
        }
        Ok(())
    }

    /// Runs with no check of the operands, for a front door that repeats a run. `scales` are
    /// `alpha` and `beta`.
    ///
    /// # Safety
    /// `run_into` would accept this stream, and views made `from_raw` of these pointers with the
    /// plan's specs. `workspace` is as `Workspace::from_raw` asks, or null for the run to allocate one.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn run_unchecked(
        &self,
        stream: &Stream,
        inputs: &[*const u8],
        output: *mut u8,
        workspace: *mut u8,
        scales: Option<[Scalar; 2]>,
    ) -> Result<()> {
        let program = &*self.program;
        let arithmetic = || program.last_step().problem().arithmetic();
        scales.iter().flatten().try_for_each(|scale| scale.check(arithmetic()))?;
        let scales = scales.map(|[alpha, beta]| [alpha, beta, Scalar::ONE]);
        let size = program.workspace_size;
        let own = (size > 0 && workspace.is_null()).then(|| stream.allocate(size)).transpose()?;
        let frame = Frame {
            input: |position: usize| inputs[position],
            output,
            workspace: own.as_ref().map_or(workspace, |buffer| buffer.pointer()),
            scratch_offset: program.scratch_offset,
            scales: scales.as_ref().unwrap_or(&[Scalar::ONE; MAX_SCALES]),
        };
        program.steps.iter().try_for_each(|step| {
            // SAFETY: the caller vouches for what `run_with` checks.
            frame.with_arguments(step, |arguments| unsafe {
                step.executable.run(&stream.raw, arguments)
            })
        })
    }

    /// Whether this plan is for `device`, and takes these inputs and this output. For front doors.
    #[doc(hidden)]
    pub fn suits(&self, device: &Device, inputs: &[View<'_>], output: Option<&Spec>) -> bool {
        let program = &*self.program;
        std::sync::Arc::ptr_eq(&self.device, device.shared())
            && self.device.suits(inputs, &program.inputs)
            && output.is_none_or(|output| {
                self.device.suits(&[output], std::slice::from_ref(&program.output))
            })
    }

    fn check_operands(&self, inputs: &[View<'_>], output: &ViewMut<'_>) -> Result<()> {
        let planned = &self.program.inputs;
        if inputs.len() != planned.len() {
            return Err(invalid!(
                "the plan takes {} inputs, but got {}",
                planned.len(),
                inputs.len()
            ));
        }
        self.device.check_operand(
            "the output",
            &output.elements,
            output.home(),
            &self.program.output,
        )?;
        for (position, (input, planned)) in inputs.iter().zip(planned).enumerate() {
            self.device.check_operand(
                format_args!("input {position}"),
                input,
                input.home,
                planned,
            )?;
            if output.overlaps(input) && !self.runs_in_place(position, input, output) {
                return Err(invalid!("the output overlaps input {position}"));
            }
        }
        Ok(())
    }

    fn runs_in_place(&self, position: usize, input: &View<'_>, output: &ViewMut<'_>) -> bool {
        let last = self.program.last_step();
        let is_input = |place: &Place| matches!(*place, Place::Input(at) if at == position);
        let slot = last.lowered.sources.iter().position(is_input);
        slot.is_some_and(|slot| last.problem().allows_in_place(slot))
            && input.placed().coincides_with(&output.elements.placed())
    }

    fn check_scales(
        &self,
        given: &[Option<Scalar>; MAX_SCALES],
        output: &ViewMut<'_>,
    ) -> Result<[Scalar; MAX_SCALES]> {
        let operation = &self.program.operation;
        let count = self.program.last_step().problem().scalar_count();
        if let Some(extra) = (count..MAX_SCALES).find(|&index| given[index].is_some()) {
            return Err(invalid!("{operation} has nothing for {} to scale", SCALE_NAMES[extra]));
        }
        let scales = given.map(|scale| scale.unwrap_or(Scalar::ONE));
        if operation.in_place && !output.initialised && !scales[count - 1].is_zero() {
            return Err(invalid!(
                "the output is uninitialised, but {operation} reads it unless {} is 0",
                SCALE_NAMES[count - 1]
            ));
        }
        Ok(scales)
    }
}
