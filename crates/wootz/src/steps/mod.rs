//! Programs of several problems, over a run's operands and room in its workspace.

mod run;
mod slot;
#[cfg(feature = "nn")]
pub(crate) mod views;

use std::fmt;

use wootz_core::tensor::{self, Formula, Label, TensorProblem};
use wootz_core::{DeviceInfo, Expr, Problem, invalid};

pub(crate) use self::run::{Memory, Signature, into_new_tensors};
pub(crate) use self::slot::{Base, Place, Slot, layout_of};
use crate::spec::ALLOCATION_ALIGNMENT;
use crate::{DType, Precision, Result, Spec};

/// One step of a program.
pub(crate) struct Lowered {
    pub problem: Problem,
    pub inputs: Vec<Place>,
    pub outputs: Vec<Place>,
}

/// The steps so far, and the room that they need.
pub(crate) struct Steps<'a> {
    pub device: &'a DeviceInfo,
    pub list: Vec<Lowered>,
    /// The workspace's bytes that hold intermediate results.
    pub reserved_bytes: usize,
}

impl<'a> Steps<'a> {
    pub fn new(device: &'a DeviceInfo) -> Self {
        Self { device, list: Vec::new(), reserved_bytes: 0 }
    }

    /// Room in the workspace for a packed tensor.
    pub fn reserve(&mut self, dtype: DType, shape: &[usize]) -> Result<Slot> {
        let spec = Spec::new(dtype, shape)?.aligned_to(ALLOCATION_ALIGNMENT)?;
        let place = Place(Base::Workspace, self.reserved_bytes as isize);
        // A sum that saturates is refused when the workspace is allocated.
        let bytes = spec.span_bytes().next_multiple_of(ALLOCATION_ALIGNMENT);
        self.reserved_bytes = self.reserved_bytes.saturating_add(bytes);
        Ok(Slot { place, ..Slot::new(Base::Workspace, &spec, self.device) })
    }

    pub fn packed_copy(&mut self, slot: &Slot) -> Result<Slot> {
        let copy = self.reserve(slot.dtype, slot.shape())?;
        self.copy(slot, &copy)?;
        Ok(copy)
    }

    /// Converts to the target's type. Within one type it moves integers, which keeps a NaN's bits.
    pub fn copy(&mut self, from: &Slot, to: &Slot) -> Result<()> {
        let is_word = |word: &&DType| {
            (word.size(), word.alignment()) == (to.dtype.size(), to.dtype.alignment())
        };
        let word = [DType::U8, DType::U16, DType::U32, DType::U64].iter().find(is_word);
        let [from, to] = [from, to].map(|slot| match word {
            Some(&dtype) if from.dtype == to.dtype => Slot { dtype, ..slot.clone() },
            _ => slot.clone(),
        });
        self.map(Expr::Input(0), &[&from], &to)
    }

    /// An element-wise step over slots of one shape.
    pub fn map(&mut self, value: Expr, inputs: &[&Slot], output: &Slot) -> Result<()> {
        let operand = |slot: &Slot| {
            let labels = (0..slot.layout.rank() as u32).map(Label);
            tensor::Operand::new(slot.dtype, slot.layout.clone(), labels).aligned_to(slot.alignment)
        };
        let operands = inputs.iter().copied().map(operand).collect();
        let formula = Formula::Map { value };
        let problem = TensorProblem::new(operands, operand(output), formula, Precision::Full)?;
        self.list.push(Lowered {
            problem: Problem::Tensor(problem),
            inputs: inputs.iter().map(|slot| slot.place).collect(),
            outputs: vec![output.place],
        });
        Ok(())
    }
}

/// A negative axis counts from the last.
pub(crate) fn axis(given: isize, rank: usize) -> Result<usize> {
    let axis = if given < 0 { rank.checked_add_signed(given) } else { Some(given as usize) };
    axis.filter(|&axis| axis < rank)
        .ok_or_else(|| invalid!("axis {given} is out of bounds for an array of {rank} axes"))
}

pub(crate) fn owned(specs: &[impl AsRef<Spec>]) -> Vec<Spec> {
    specs.iter().map(|spec| spec.as_ref().clone()).collect()
}

/// The first line of a plan's explanation.
pub(crate) fn describe(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    program: &impl Signature,
    bytes: usize,
) -> fmt::Result {
    let spell = |spec: &Spec| format!("{} {:?}", spec.dtype(), spec.shape());
    let list = |specs: &[Spec]| specs.iter().map(spell).collect::<Vec<_>>().join(", ");
    let [inputs, outputs] = program.specs().map(list);
    write!(f, "{name} of ({inputs}) gives ({outputs}), with {bytes} bytes of workspace")
}
