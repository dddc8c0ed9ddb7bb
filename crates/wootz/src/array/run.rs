//! Checks the arguments of a run, and queues its steps.

use smallvec::SmallVec;
use wootz_core::array::Algorithm;
use wootz_core::{Arguments, Problem, invalid};

use super::Plan;
use super::lowering::Lowered;
use super::segments::read_integer;
use super::slot::{Base, Place};
use crate::operands::note_use;
use crate::workspace::Scratch;
use crate::{DType, Result, Stream, Tensor, View, ViewMut, Workspace};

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
        if self.outputs().len() != N {
            let (name, count) = (recipe.name(), self.outputs().len());
            return Err(invalid!("this {name} gives {count} outputs, not {N}"));
        }
        let allocate = |spec| match recipe.algorithm() {
            Some(Algorithm::CopyRanges) => Tensor::zeros(stream, spec),
            // SAFETY: the run writes every element that is kept below, or the tensor is dropped.
            _ => unsafe { Tensor::for_output(stream, spec) },
        };
        let mut outputs: SmallVec<[_; 4]> =
            self.outputs().iter().map(allocate).collect::<Result<_>>()?;
        let mut views: SmallVec<[_; 4]> = outputs
            .iter_mut()
            .map(|new| ViewMut { initialised: false, ..new.view_mut() })
            .collect();
        self.run_with(stream, inputs, &mut views, RunOptions::new().filling_gaps())?;
        drop(views);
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
        let mut outputs = outputs.into_iter();
        Ok(std::array::from_fn(|_| outputs.next().expect("there are N")))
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
        self.check_operands(inputs, outputs)?;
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
        let in_place = |at: usize| {
            self.program.allows_in_place(at, position)
                && inputs[at].placed().coincides_with(&output.elements.placed())
        };
        match (0..inputs.len()).find(|&at| output.overlaps(&inputs[at]) && !in_place(at)) {
            Some(at) => Err(invalid!("output {position} overlaps input {at}")),
            None => Ok(()),
        }
    }

    fn check_operands(&self, inputs: &[View<'_>], outputs: &[ViewMut<'_>]) -> Result<()> {
        let (device, recipe) = (&self.device, &self.program.recipe);
        let [wanted, given] =
            [[self.inputs().len(), self.outputs().len()], [inputs.len(), outputs.len()]];
        if given != wanted {
            return Err(invalid!(
                "the plan takes {wanted:?} inputs and outputs, but got {given:?}"
            ));
        }
        for (position, (input, planned)) in inputs.iter().zip(self.inputs()).enumerate() {
            device.check_operand(format_args!("input {position}"), input, input.home, planned)?;
        }
        for (position, (output, planned)) in outputs.iter().zip(self.outputs()).enumerate() {
            let name = format_args!("output {position}");
            device.check_operand(name, &output.elements, output.home(), planned)?;
            self.check_overlap(inputs, position, output)?;
            if let Some(at) = outputs[..position].iter().position(|x| output.overlaps(&x.elements))
            {
                return Err(invalid!("{name} overlaps output {at}"));
            }
            if !output.initialised && recipe.reads_output(position) {
                return Err(invalid!("{name} is uninitialised, but is read in place"));
            }
            if planned.dtype() == DType::Bool && output.home().is_none() {
                // SAFETY: the output is a Rust slice, so every input has been found to be on the host.
                unsafe { check_booleans(inputs) }?;
            }
        }
        Ok(())
    }

    pub(super) fn with_arguments(
        &self,
        step: &Lowered,
        inputs: &[View<'_>],
        outputs: &[ViewMut<'_>],
        scratch: &Scratch<'_>,
        act: impl FnOnce(&Arguments<'_>) -> Result<()>,
    ) -> Result<()> {
        let pointer = |&Place(base, offset): &Place| {
            let start = match base {
                Base::Input(at) => inputs[at].pointer,
                Base::Output(at) => outputs[at].elements.pointer,
                Base::Workspace => scratch.pointer(),
            };
            start.wrapping_offset(offset)
        };
        let from: SmallVec<[_; 4]> = step.inputs.iter().map(pointer).collect();
        let to: SmallVec<[_; 4]> = step.outputs.iter().map(|at| pointer(at).cast_mut()).collect();
        act(&Arguments {
            inputs: &from,
            outputs: &to,
            scalars: if matches!(step.problem, Problem::Array(_)) { &self.scalars } else { &[] },
            workspace: scratch.pointer().wrapping_add(self.program.scratch_offset),
        })
    }
}

/// Items move with their bits, and any but 0 and 1 would be undefined behaviour in a Rust `bool`.
///
/// # Safety
/// The inputs are on the host.
unsafe fn check_booleans(inputs: &[View<'_>]) -> Result<()> {
    unsafe fn are_valid(first: *const u8, shape: &[usize], strides: &[isize]) -> bool {
        // SAFETY: each pointer that is read is to an element of the view.
        unsafe {
            let [extent, rest @ ..] = shape else { return *first <= 1 };
            let part = |at: usize| first.wrapping_offset(at as isize * strides[0]);
            (0..*extent).all(|at| are_valid(part(at), rest, &strides[1..]))
        }
    }
    let is_invalid = |View { spec, pointer, .. }: &View<'_>| {
        let (layout, is_bool) = (spec.layout(), spec.dtype() == DType::Bool);
        // SAFETY: the caller vouches for the device.
        is_bool
            && !layout.is_empty()
            && !unsafe { are_valid(*pointer, layout.shape(), layout.strides()) }
    };
    inputs.iter().position(is_invalid).map_or(Ok(()), |at| {
        Err(invalid!("input {at} holds bytes other than 0 and 1, which a slice of bool cannot"))
    })
}
