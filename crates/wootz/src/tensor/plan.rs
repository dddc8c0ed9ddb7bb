//! An operation made ready for operands of given specs.

use std::fmt;
use std::sync::Arc;

use wootz_core::PlanOptions;
use wootz_core::tensor::TensorProblem;

use super::program::Program;
use super::{Operation, RunOptions};
use crate::cache::Request;
use crate::device::Shared;
use crate::{Device, Result, Spec, Stream, Tensor, View, ViewMut};

/// An [`Operation`] with its kernels chosen and compiled, for operands of fixed specs on one device.
///
/// A plan is immutable, cheap to clone, and may run on many threads at once. Every run gives the
/// same bits for the same inputs. Printing it tells which kernels it uses, and why. Given a
/// [workspace](RunOptions::workspace), a run neither compiles, allocates nor waits for a GPU, so it
/// can be captured in a CUDA graph.
///
/// ```
/// use wootz::{DType, Device, Operation, RunOptions, Spec, Tensor, Workspace};
///
/// let device = Device::cpu()?;
/// let matrix = Spec::new(DType::F32, &[2, 2])?;
/// let plan = Operation::einsum("ij,jk,kl->il").plan(&device, &[&matrix; 3])?;
/// println!("{plan}");
///
/// let stream = device.stream();
/// let x = Tensor::from_slice(stream, &[1.0_f32, 1.0, 0.0, 1.0], &[2, 2])?;
/// let mut cube = Tensor::zeros(stream, plan.output())?;
/// let mut workspace = Workspace::new(stream, plan.workspace_size())?;
/// let options = RunOptions::new().workspace(&mut workspace);
/// plan.run_with(stream, &[x.view(), x.view(), x.view()], cube.view_mut(), options)?;
/// assert_eq!(cube.to_vec::<f32>()?, [1.0, 3.0, 0.0, 1.0]);
/// # Ok::<(), wootz::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(crate) program: Arc<Program>,
    pub(super) device: Arc<Shared>,
}

impl Plan {
    pub(super) fn cached(
        device: &Arc<Shared>,
        operation: &Operation,
        inputs: &[impl AsRef<Spec>],
        output: Option<&Spec>,
    ) -> Result<Self> {
        let outputs = output.map(std::slice::from_ref);
        let request = Request { device: &device.info, operation, inputs, outputs };
        let make =
            || Program::new(device, operation, inputs.iter().map(AsRef::as_ref).collect(), output);
        Ok(Self { program: device.plans.get_or_make(&request, make)?, device: device.clone() })
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device::from_shared(self.device.clone())
    }

    /// What each input of a run must be like.
    pub fn inputs(&self) -> &[Spec] {
        &self.program.inputs
    }

    /// What the output of a run must be like.
    pub fn output(&self) -> &Spec {
        &self.program.output
    }

    /// The scratch bytes that a run needs, intermediate results included.
    pub fn workspace_size(&self) -> usize {
        self.program.workspace_size
    }

    /// The real operations of a run: 2 per multiply-add, 8 if it is complex, and otherwise 1 per term.
    pub fn operations(&self) -> f64 {
        self.program.operations()
    }

    /// The bytes that a run moves if each step reads or writes each of its operands once.
    pub fn bytes(&self) -> usize {
        self.program.steps.iter().map(|step| step.problem().bytes()).fold(0, usize::saturating_add)
    }

    /// Computes a new tensor.
    pub fn run(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<Tensor> {
        // SAFETY: the run writes every element, or the tensor is dropped.
        let mut output = unsafe { Tensor::for_output(stream, self.output()) }?;
        self.run_into(stream, inputs, ViewMut { initialised: false, ..output.view_mut() })?;
        Ok(output)
    }

    /// Computes into `output`.
    pub fn run_into(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        output: ViewMut<'_>,
    ) -> Result<()> {
        self.run_with(stream, inputs, output, RunOptions::new())
    }

    /// Each step's problem and the options that it was planned with, for tests and tools.
    #[doc(hidden)]
    pub fn steps(&self) -> impl ExactSizeIterator<Item = (&TensorProblem, PlanOptions)> {
        self.program.steps.iter().map(|step| (step.problem(), step.options))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on {}, {}", self.device.info, self.program)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({} on {})", self.program.operation, self.device.info)
    }
}
