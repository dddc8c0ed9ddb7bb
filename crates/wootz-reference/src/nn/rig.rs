//! A problem's operands on a device, each between guard zones.

use wootz_core::nn::{NnProblem, Operand, Primitive};
use wootz_core::tensor::default_workspace_limit;
use wootz_core::{Arguments, Backend, Executable, PlanOptions, Problem, Result, Scalar, Stream};

use super::backend::is_packed;
use super::inputs::Inputs;
use super::tensor::Tensor;
use crate::verify::Fault;
use crate::verify::region::{GUARD_BYTE, NAN_BYTE, Region, WORKSPACE_ALIGNMENT};

pub(super) fn plan(
    backend: &dyn Backend,
    problem: &NnProblem,
    options: &PlanOptions,
) -> Result<Box<dyn Executable>> {
    backend.plan(&Problem::Nn(problem.clone()), options)
}

type Pointers = (Vec<*const u8>, Vec<*mut u8>);

/// Its methods take only plans that its back end made for its problem.
pub(super) struct Rig<'a> {
    backend: &'a dyn Backend,
    problem: NnProblem,
    inputs: Vec<Region<'a>>,
    pub(super) outputs: Vec<Region<'a>>,
    workspace: Region<'a>,
    packed: Region<'a>,
    least_alignment: usize,
}

impl<'a> Rig<'a> {
    /// Aligns each operand as it promises, or to `least_alignment` if that is more, and no better.
    pub(super) fn new(
        backend: &'a dyn Backend,
        problem: &NnProblem,
        least_alignment: usize,
    ) -> Result<Self> {
        let place = |operands: &[Operand], filler| {
            let region = |one: &Operand| {
                let alignment = one.alignment.max(least_alignment);
                Region::of_layout(backend, one.dtype, one.layout.clone(), alignment, filler)
            };
            operands.iter().map(region).collect::<Result<_>>()
        };
        Ok(Self {
            backend,
            problem: problem.clone(),
            inputs: place(problem.inputs(), NAN_BYTE)?,
            outputs: place(problem.outputs(), GUARD_BYTE)?,
            workspace: Region::scratch(backend, 0, WORKSPACE_ALIGNMENT)?,
            packed: Region::scratch(backend, 0, 1)?,
            least_alignment,
        })
    }

    /// [`Self::fill`], and then [`Self::prepare`].
    pub(super) fn load(&mut self, inputs: &Inputs, plan: &dyn Executable) -> Result<(), Fault> {
        let weights = match self.problem.primitive() {
            Primitive::Convolution(convolution) => {
                let weights = self.problem.convolved(convolution.direction)[1];
                weights.layout.len() * self.problem.arithmetic().dtype().size()
            }
            _ => 0,
        };
        Fault::if_over(plan, default_workspace_limit(self.problem.bytes()) + weights)?;
        self.fill(inputs)?;
        self.prepare(inputs, plan)?;
        if is_packed(&self.problem) {
            Fault::if_written(self.packed.damaged_guard()?, "outside the packed weights")?;
        }
        Ok(())
    }

    pub(super) fn fill(&self, inputs: &Inputs) -> Result<()> {
        self.inputs
            .iter()
            .zip(&inputs.tensors)
            .try_for_each(|(region, tensor)| region.fill(&tensor.bytes))
    }

    /// Makes room for the plan, and packs the weights if it takes them so.
    pub(super) fn prepare(&mut self, inputs: &Inputs, plan: &dyn Executable) -> Result<()> {
        let alignment = WORKSPACE_ALIGNMENT.max(self.least_alignment);
        if self.workspace.size() != plan.workspace_size() {
            self.workspace = Region::scratch(self.backend, plan.workspace_size(), alignment)?;
        }
        if is_packed(&self.problem) {
            let alignment = alignment.max(self.problem.inputs()[1].alignment);
            self.packed = Region::scratch(self.backend, plan.packed_size(), alignment)?;
            self.packed.fill(&[])?;
            self.inputs[1].fill(&inputs.tensors[1].bytes)?;
            // SAFETY: both regions were made for this plan.
            unsafe {
                plan.pack(&Stream::default(), self.inputs[1].pointer(), self.packed.pointer())
            }?;
            // No run may look at the original.
            self.inputs[1].fill(&[])?;
        }
        Ok(())
    }

    /// The pointers to the inputs and to the outputs, where the input `in_place` is the first output.
    pub(super) fn pointers(&self, in_place: Option<usize>) -> Pointers {
        let source = |(index, region): (usize, &Region<'_>)| match index {
            _ if in_place == Some(index) => self.outputs[0].pointer().cast_const(),
            1 if is_packed(&self.problem) => self.packed.pointer().cast_const(),
            _ => region.pointer().cast_const(),
        };
        let inputs = self.inputs.iter().enumerate().map(source).collect();
        (inputs, self.outputs.iter().map(Region::pointer).collect())
    }

    /// Checked arguments.
    pub(super) fn arguments<'b>(
        &self,
        (inputs, outputs): &'b Pointers,
        scalars: &'b [Scalar],
    ) -> Result<Arguments<'b>> {
        let arguments = Arguments { inputs, outputs, scalars, workspace: self.workspace.pointer() };
        self.problem.check_arguments(&arguments).map(|()| arguments)
    }

    /// Runs the plan that was loaded last over poisoned outputs, or with an input in the first one's
    /// place, and checks the guards.
    pub(super) fn run(
        &self,
        plan: &dyn Executable,
        scalars: &[Scalar],
        poison: u8,
        in_place: Option<(usize, &Tensor)>,
    ) -> Result<(), Fault> {
        let poison = vec![poison; 1 << 16];
        self.outputs.iter().chain([&self.workspace]).try_for_each(|region| region.fill(&poison))?;
        in_place.map(|(_, tensor)| self.outputs[0].fill(&tensor.bytes)).transpose()?;
        let pointers = self.pointers(in_place.map(|(input, _)| input));
        // SAFETY: the arguments are checked, and the regions were made for this problem and plan.
        unsafe { plan.run(&Stream::default(), &self.arguments(&pointers, scalars)?) }?;
        Fault::if_written(self.workspace.damaged_guard()?, "outside the workspace")?;
        let operands = self.problem.inputs().iter().chain(self.problem.outputs());
        for (region, Operand { role, .. }) in self.inputs.iter().chain(&self.outputs).zip(operands)
        {
            Fault::if_written(region.damaged_guard()?, format_args!("outside the {role}"))?;
        }
        Ok(())
    }

    /// Fetches an output, and checks its gaps.
    pub(super) fn output(&self, index: usize) -> Result<Tensor, Fault> {
        let (region, operand, mut image) =
            (&self.outputs[index], &self.problem.outputs()[index], Vec::new());
        region.read(&mut image)?;
        Fault::if_written(
            region.damaged_gap(&image),
            format_args!("in a gap of the {}", operand.role),
        )?;
        Ok(Tensor::new(operand, image))
    }

    /// Fetches each input's bytes.
    pub(super) fn input_images(&self) -> Result<Vec<Vec<u8>>> {
        let read = |region: &Region<'_>| {
            let mut image = Vec::new();
            region.read(&mut image).map(|()| image)
        };
        self.inputs.iter().map(read).collect()
    }
}
