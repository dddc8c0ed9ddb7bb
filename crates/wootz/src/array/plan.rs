//! An operation made ready for operands of given specs, and the calls that plan and run at once.

use std::fmt;
use std::sync::Arc;

use wootz_core::array::Algorithm;

use super::{Operation, Program, RunOptions};
use crate::cache::Request;
use crate::device::Shared;
use crate::steps::owned;
use crate::{Device, Result, Scalar, Spec, Stream, Tensor, View, ViewMut};

/// An [`Operation`] with its kernels chosen and compiled, for operands of fixed specs on one device.
///
/// A plan is immutable, cheap to clone, and may run on many threads at once. Every run gives the
/// same bits for the same inputs. Printing it tells which kernels it uses, and why. Given its
/// outputs and a [workspace](RunOptions::workspace), a run neither compiles, allocates nor waits
/// for a GPU, so it can be captured in a CUDA graph.
///
/// ```
/// use wootz::array::{Operation, RunOptions};
/// use wootz::{Device, Tensor, Workspace};
///
/// let device = Device::best()?;
/// let stream = device.stream();
/// let keys = Tensor::from_slice(stream, &[7, 7, 8, 7], &[4])?;
/// let plan = Operation::unique_consecutive().plan(&device, &[&keys])?;
/// println!("{plan}");
///
/// let mut firsts = Tensor::zeros(stream, &plan.outputs()[0])?;
/// let mut count = Tensor::zeros(stream, &plan.outputs()[1])?;
/// let mut workspace = Workspace::new(stream, plan.workspace_size())?;
/// let options = RunOptions::new().workspace(&mut workspace);
/// plan.run_with(stream, &[keys.view()], &mut [firsts.view_mut(), count.view_mut()], options)?;
/// assert_eq!(count.to_vec::<i64>()?, [3]);
/// assert_eq!(firsts.to_vec::<i32>()?, [7, 8, 7, 0]);
/// # Ok::<(), wootz::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(super) program: Arc<Program>,
    pub(super) device: Arc<Shared>,
    pub(super) scalars: Arc<[Scalar]>,
    pub(super) trusts_offsets: bool,
}

impl Plan {
    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device::from_shared(self.device.clone())
    }

    /// What each input of a run must be like.
    pub fn inputs(&self) -> &[Spec] {
        &self.program.inputs
    }

    /// What each output of a run must be like.
    pub fn outputs(&self) -> &[Spec] {
        &self.program.outputs
    }

    /// The scratch bytes that a run needs: at most one copy of the data, 5% and 64 KiB, and room
    /// for any input that has to be copied first.
    pub fn workspace_size(&self) -> usize {
        self.program.workspace_size
    }

    /// The bytes that a run moves if it reads or writes each operand once.
    pub fn bytes(&self) -> usize {
        let specs = self.inputs().iter().chain(self.outputs());
        specs.map(Spec::element_bytes).fold(0, usize::saturating_add)
    }

    /// Whether this plan takes these outputs. For front doors.
    #[doc(hidden)]
    pub fn suits(&self, outputs: &[ViewMut<'_>]) -> bool {
        self.device.suits(outputs, self.outputs())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on {}, {}", self.device.info, self.program)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({} on {})", self.program.recipe.name(), self.device.info)
    }
}

impl Operation {
    /// Plans for inputs like these, which may be specs, views or tensors. The plan chooses packed
    /// [`outputs`](Plan::outputs).
    pub fn plan(&self, device: &Device, inputs: &[impl AsRef<Spec>]) -> Result<Plan> {
        self.cached(device.shared(), inputs, None::<&[Spec]>)
    }

    /// Plans for inputs and outputs like these.
    pub fn plan_into(
        &self,
        device: &Device,
        inputs: &[impl AsRef<Spec>],
        outputs: &[impl AsRef<Spec>],
    ) -> Result<Plan> {
        self.cached(device.shared(), inputs, Some(outputs))
    }

    /// Computes new tensors, as in `let [keys, values] = operation.run(stream, &inputs)?`.
    /// On a GPU it waits for a count, and for the check of any segments.
    pub fn run<const N: usize>(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<[Tensor; N]> {
        let plan = |operation: &Self| operation.cached(&stream.device, inputs, None::<&[Spec]>);
        if self.recipe.algorithm() == Some(&Algorithm::DecodeRuns) && self.recipe.capacity.is_none()
        {
            let [_, count] = plan(&self.clone().capacity(0))?.run(stream, inputs)?;
            let capacity = count.to_vec::<i64>()?[0] as usize;
            return plan(&self.clone().capacity(capacity))?.run(stream, inputs);
        }
        plan(self)?.run(stream, inputs)
    }

    /// Computes into `outputs`. On a GPU it waits only for the check of any segments.
    pub fn run_into(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
    ) -> Result<()> {
        self.run_with(stream, inputs, outputs, RunOptions::new())
    }

    /// As [`run_into`](Self::run_into), with a workspace.
    pub fn run_with(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        options: RunOptions<'_>,
    ) -> Result<()> {
        let plan = self.cached(&stream.device, inputs, Some(outputs))?;
        plan.run_with(stream, inputs, outputs, options.checking_segments())
    }

    fn cached(
        &self,
        device: &Arc<Shared>,
        inputs: &[impl AsRef<Spec>],
        outputs: Option<&[impl AsRef<Spec>]>,
    ) -> Result<Plan> {
        let request = Request { device: &device.info, operation: &self.recipe, inputs, outputs };
        let make = || Program::new(device, &self.recipe, owned(inputs), outputs.map(owned));
        Ok(Plan {
            program: device.array_plans.get_or_make(&request, make)?,
            device: device.clone(),
            scalars: self.scalars.clone(),
            trusts_offsets: self.trusts_offsets,
        })
    }
}
