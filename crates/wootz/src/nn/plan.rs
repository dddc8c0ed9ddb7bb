//! An operation made ready for operands of given specs, and the calls that plan and run at once.

use std::fmt;
use std::sync::Arc;

use wootz_core::{Problem, invalid};

use super::recipe::{Layer, Recipe};
use super::{Operation, Program, RunOptions};
use crate::cache::Request;
use crate::device::Shared;
use crate::operands::note_use;
use crate::steps::owned;
use crate::{DType, Device, Result, Spec, Stream, Tensor, View, ViewMut};

/// An [`Operation`] with its kernels chosen and compiled, for operands of fixed specs on one device.
///
/// A plan is immutable, cheap to clone, and may run on many threads at once. Every run gives the
/// same bits for the same inputs. Printing it tells which kernels it uses. Given its outputs and a
/// [workspace](RunOptions::workspace), a run neither compiles, allocates nor waits for a GPU,
/// except that the [check](RunOptions::check_indices) of a CTC loss copies its lengths.
#[derive(Clone)]
pub struct Plan {
    pub(super) program: Arc<Program>,
    pub(super) device: Arc<Shared>,
    pub(super) seed: Option<[u64; 2]>,
    pub(super) weights: Option<Arc<Tensor>>,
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

    /// The scratch bytes that a run needs.
    pub fn workspace_size(&self) -> usize {
        self.program.workspace_size
    }

    /// The bytes that a run moves if it reads or writes each operand once.
    pub fn bytes(&self) -> usize {
        let specs = self.program.planned_inputs.iter().chain(self.outputs());
        specs.map(Spec::element_bytes).fold(0, usize::saturating_add)
    }

    /// The problems that it is made of, for tools that verify and time them.
    #[doc(hidden)]
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Problem> {
        self.program.steps.iter().map(|step| &step.lowered.problem)
    }

    /// This plan with another [`Operation::seed`].
    #[must_use]
    pub fn seed(&self, seed: u64, offset: u64) -> Self {
        Self { seed: Some([seed, offset]), ..self.clone() }
    }

    /// A plan of a convolution, linear layer or matrix product that holds a copy of `w`, packed as
    /// its kernel likes. Its runs leave that input out. The copy is queued on `stream`.
    pub fn pack_weights(&self, stream: &Stream, w: &View<'_>) -> Result<Self> {
        let Program { recipe, planned_inputs, outputs, .. } = &*self.program;
        if !matches!(recipe.layer, Layer::Product(_)) || recipe.options.gradient.is_some() {
            return Err(invalid!("this {} has no weights to pack", recipe.name()));
        }
        self.device.check_reaches("the stream", Some(&stream.device))?;
        self.device.check_operand("the weight", w, w.home, &planned_inputs[1])?;
        let mut recipe = recipe.clone();
        recipe.options.packed = true;
        let program = cached(&recipe, &self.device, planned_inputs, Some(outputs))?;
        let mut steps = program.steps.iter();
        let product = steps.find(|step| matches!(step.lowered.problem, Problem::Nn(_)));
        let product = &product.expect("a packed product is a convolution").executable;
        // Padding that the kernel skips is never written, but a tensor's memory must be.
        let mut packed = Tensor::zeros(stream, &Spec::new(DType::U8, &[product.packed_size()])?)?;
        note_use(stream, std::slice::from_ref(w), &mut []);
        // SAFETY: the weights are on this device and laid out as planned, and the target is new and
        // has the size that was asked for.
        unsafe { product.pack(&stream.raw, w.pointer, packed.view_mut().as_mut_ptr()) }?;
        Ok(Self { program, weights: Some(packed.into()), ..self.clone() })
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
        self.planned(device.shared(), inputs, None::<&[Spec]>)
    }

    /// Plans for inputs and outputs like these. The outputs have the types and shapes that
    /// [`plan`](Self::plan) would give them, and any strides.
    pub fn plan_into(
        &self,
        device: &Device,
        inputs: &[impl AsRef<Spec>],
        outputs: &[impl AsRef<Spec>],
    ) -> Result<Plan> {
        self.planned(device.shared(), inputs, Some(outputs))
    }

    /// Computes new tensors, as in `let [y] = operation.run(stream, &inputs)?`. Like the two methods
    /// below, it [checks any indices](RunOptions::check_indices) by default, even on a GPU.
    pub fn run<const N: usize>(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<[Tensor; N]> {
        let plan = self.planned(&stream.device, inputs, None::<&[Spec]>)?;
        plan.run_to_new(stream, inputs, RunOptions::new().checking_by_default())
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
    pub fn run_with(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        options: RunOptions<'_>,
    ) -> Result<()> {
        let plan = self.planned(&stream.device, inputs, Some(outputs))?;
        plan.run_with(stream, inputs, outputs, options.checking_by_default())
    }

    fn planned(
        &self,
        device: &Arc<Shared>,
        inputs: &[impl AsRef<Spec>],
        outputs: Option<&[impl AsRef<Spec>]>,
    ) -> Result<Plan> {
        let program = cached(&self.recipe, device, inputs, outputs)?;
        Ok(Plan { program, device: device.clone(), seed: self.seed, weights: None })
    }
}

fn cached(
    recipe: &Recipe,
    device: &Shared,
    inputs: &[impl AsRef<Spec>],
    outputs: Option<&[impl AsRef<Spec>]>,
) -> Result<Arc<Program>> {
    let request = Request { device: &device.info, operation: recipe, inputs, outputs };
    let make = || Program::new(device, recipe, owned(inputs), outputs.map(owned));
    device.nn_plans.get_or_make(&request, make)
}
