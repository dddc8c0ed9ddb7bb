//! Checks the operands of a run, and finds each step's among them.

use smallvec::SmallVec;
use wootz_core::{Arguments, invalid};

use super::{Base, Lowered, Place};
use crate::device::Shared;
use crate::{DType, Result, Scalar, Spec, Tensor, View, ViewMut};

/// What a program asks of a run's operands.
pub(crate) trait Signature {
    /// Of the inputs and of the outputs.
    fn specs(&self) -> [&[Spec]; 2];

    /// Whether an output may be the very same elements as an input.
    fn allows_in_place(&self, input: usize, output: usize) -> bool;

    /// Whether an output's present elements are read.
    fn reads_output(&self, _position: usize) -> bool {
        false
    }

    fn check_overlap(
        &self,
        inputs: &[View<'_>],
        position: usize,
        output: &ViewMut<'_>,
    ) -> Result<()> {
        let in_place = |at: usize| {
            self.allows_in_place(at, position)
                && inputs[at].placed().coincides_with(&output.elements.placed())
        };
        match (0..inputs.len()).find(|&at| output.overlaps(&inputs[at]) && !in_place(at)) {
            Some(at) => Err(invalid!("output {position} overlaps input {at}")),
            None => Ok(()),
        }
    }

    fn check_operands(
        &self,
        device: &Shared,
        inputs: &[View<'_>],
        outputs: &[ViewMut<'_>],
    ) -> Result<()> {
        let [planned_inputs, planned_outputs] = self.specs();
        let (wanted, given) = (self.specs().map(<[_]>::len), [inputs.len(), outputs.len()]);
        if given != wanted {
            return Err(invalid!(
                "the plan takes {wanted:?} inputs and outputs, but got {given:?}"
            ));
        }
        for (position, (input, planned)) in inputs.iter().zip(planned_inputs).enumerate() {
            device.check_operand(format_args!("input {position}"), input, input.home, planned)?;
        }
        for (position, (output, planned)) in outputs.iter().zip(planned_outputs).enumerate() {
            let name = format_args!("output {position}");
            device.check_operand(name, &output.elements, output.home(), planned)?;
            self.check_overlap(inputs, position, output)?;
            if let Some(at) = outputs[..position].iter().position(|x| output.overlaps(&x.elements))
            {
                return Err(invalid!("{name} overlaps output {at}"));
            }
            if !output.initialised && self.reads_output(position) {
                return Err(invalid!("{name} is uninitialised, but is read in place"));
            }
            if planned.dtype() == DType::Bool && output.home().is_none() {
                // SAFETY: the output is a Rust slice, so every input has been found to be on the host.
                unsafe { check_booleans(inputs) }?;
            }
        }
        Ok(())
    }
}

/// The memory of one run.
pub(crate) struct Memory<'a, 'input, 'output> {
    pub inputs: &'a [View<'input>],
    pub outputs: &'a [ViewMut<'output>],
    pub workspace: *mut u8,
    /// Where the kernels' scratch begins in the workspace.
    pub scratch_offset: usize,
}

impl Memory<'_, '_, '_> {
    pub fn pointer(&self, &Place(base, offset): &Place) -> *const u8 {
        let start = match base {
            Base::Input(at) => self.inputs[at].pointer,
            Base::Output(at) => self.outputs[at].elements.pointer,
            Base::Workspace => self.workspace,
        };
        start.wrapping_offset(offset)
    }

    pub fn with_arguments(
        &self,
        step: &Lowered,
        scalars: &[Scalar],
        act: impl FnOnce(&Arguments<'_>) -> Result<()>,
    ) -> Result<()> {
        let from: SmallVec<[_; 8]> = step.inputs.iter().map(|at| self.pointer(at)).collect();
        let to: SmallVec<[_; 4]> =
            step.outputs.iter().map(|at| self.pointer(at).cast_mut()).collect();
        let workspace = self.workspace.wrapping_add(self.scratch_offset);
        act(&Arguments { inputs: &from, outputs: &to, scalars, workspace })
    }
}

/// Allocates the outputs of the operation `name`, and has `run` write them.
pub(crate) fn into_new_tensors<const N: usize>(
    name: impl Fn() -> String,
    specs: &[Spec],
    allocate: impl Fn(&Spec) -> Result<Tensor>,
    run: impl FnOnce(&mut [ViewMut<'_>]) -> Result<()>,
) -> Result<[Tensor; N]> {
    if specs.len() != N {
        return Err(invalid!("this {} gives {} outputs, not {N}", name(), specs.len()));
    }
    let mut tensors = specs.iter().map(allocate).collect::<Result<SmallVec<[_; 4]>>>()?.into_iter();
    let mut outputs: [Tensor; N] = std::array::from_fn(|_| tensors.next().expect("there are N"));
    run(&mut outputs.each_mut().map(|new| new.view_mut().into_new()))?;
    Ok(outputs)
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
