//! Runs an operation on Python arrays.

use pyo3::prelude::*;
use smallvec::SmallVec;
use wootz::{DType, Device, DeviceKind, Operation, Plan, RunOptions, Scalar, Spec, View, ViewMut};

use crate::array::{Array, Operands};
use crate::devices::Place;
use crate::error::{OrRaise, type_error, value_error};
use crate::queue::Queue;
use crate::{ndarray, recent};

/// A run on the CPU with fewer operations than this takes some microseconds. Releasing the GIL
/// for it could mean waiting milliseconds to get it back.
const BRIEF_OPERATIONS: f64 = 65_536.0;
/// With no more inputs than this, planning for the CPU is as brief.
const BRIEF_INPUTS: usize = 4;

/// Whether a run keeps the GIL.
pub fn is_brief(device: &Device, plan: &Plan) -> bool {
    device.kind() == DeviceKind::Cpu && plan.operations() < BRIEF_OPERATIONS
}

/// The arguments `out`, `alpha` and `beta`.
#[derive(Clone, Copy, Default)]
pub struct Target<'a, 'py> {
    pub out: Option<&'a Bound<'py, PyAny>>,
    pub alpha: Option<Scalar>,
    /// Never zero.
    pub beta: Option<Scalar>,
}

impl Target<'_, '_> {
    pub fn is_given(&self) -> bool {
        self.out.is_some() || self.beta.is_some() || self.alpha.is_some_and(|alpha| !alpha.is_one())
    }
}

/// What to compute.
pub struct Work<'a> {
    pub operation: Operation,
    /// The type that the caller asked of the result.
    pub dtype: Option<DType>,
    /// A plan of this operation made earlier, to use if the arrays suit it.
    pub prepared: Option<&'a Plan>,
    /// Stands for the operation among the recent calls, if they may remember this one.
    pub name: Option<&'a [u8]>,
}

impl From<Operation> for Work<'_> {
    #[inline]
    fn from(operation: Operation) -> Self {
        Self { operation, dtype: None, prepared: None, name: None }
    }
}

/// Computes the result, into `target.out` or a new array, and returns it.
pub fn compute<'py>(
    py: Python<'py>,
    mut work: Work<'_>,
    operands: &Operands<'py>,
    target: Target<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let out = target.out.map(Array::output).transpose()?;
    if out.is_none() && target.beta.is_some() {
        return Err(value_error!("beta scales the present values of out, so it needs out"));
    }
    check_result_type(operands, work.dtype, out.as_ref())?;
    if operands.arrays.iter().any(Array::is_lazy) {
        (work.operation, work.prepared) = (operands.resolve_in(work.operation), None);
    }
    common_place(operands, out.as_ref())?;
    let lead = &operands.arrays[operands.lead];
    let queue = Queue::join(py, lead, operands.arrays.iter().chain(&out))?;
    let mut inputs = SmallVec::<[View<'_>; 3]>::new();
    for array in &operands.arrays {
        inputs.push(array.view(&queue.stream)?);
    }

    let (Some(out), Some(given)) = (&out, target.out) else {
        let (result, plan) = queue.compute_new(&work, &inputs, lead, target)?;
        recent::remember(work.name, queue.device, &operands.arrays, &target, plan)?;
        return match result.library {
            None => ndarray::array_or_scalar(result.object),
            Some(_) => Ok(result.object),
        };
    };
    let output = out.view_mut(&queue.stream)?;
    if out.object.is(given) && !out.is_lazy() && !inputs.iter().any(|x| output.overlaps(x)) {
        if target.beta.is_some() {
            (work.operation, work.prepared) = (work.operation.accumulate(), None);
        }
        let plan = queue.plan(&work, &inputs, Some(output.spec()))?;
        queue.run(&plan, &inputs, output, out, target)?;
        recent::remember(work.name, queue.device, &operands.arrays, &target, plan)?;
        if let Some(library) = out.library {
            library.note_written(given)?;
        }
    } else {
        let mut operation = work.operation.output_dtype(out.spec().dtype());
        // Refuses what a direct run would: the copy below might broadcast instead.
        queue.plan(&operation.clone().into(), &inputs, Some(output.spec()))?;
        if target.beta.is_some() {
            operation = out.resolve_in(operation.with_addend(), inputs.len());
            inputs.push(out.view(&queue.stream)?);
        }
        let (temporary, _) = queue.compute_new(&operation.into(), &inputs, out, target)?;
        given.set_item(py.Ellipsis(), temporary.object)?;
    }
    Ok(given.clone())
}

/// NumPy's rule "same_kind": the result may be narrower than an input, but not of a lesser kind.
#[inline]
fn check_result_type(
    operands: &Operands<'_>,
    asked: Option<DType>,
    out: Option<&Array<'_>>,
) -> PyResult<()> {
    let result = match (asked, out.map(|out| out.spec().dtype())) {
        (Some(asked), Some(out)) if asked != out => {
            let (asked, out) = (asked.numpy_name(), out.numpy_name());
            return Err(type_error!("dtype is {asked}, but out holds {out}"));
        }
        (Some(dtype), _) | (_, Some(dtype)) => dtype,
        (None, None) => return Ok(()),
    };
    let kind = |dtype: DType| (dtype.is_complex(), dtype.is_float(), dtype != DType::Bool);
    let mut inputs = operands.arrays.iter().map(|array| array.spec().dtype());
    match inputs.find(|&input| kind(input) > kind(result)) {
        None => Ok(()),
        Some(input) => Err(type_error!(
            "a result of type {} cannot hold the values of a {} operand",
            result.numpy_name(),
            input.numpy_name()
        )),
    }
}

impl<'py> Queue<'py> {
    #[inline]
    fn plan(&self, work: &Work<'_>, inputs: &[View<'_>], output: Option<&Spec>) -> PyResult<Plan> {
        if let Some(plan) = work.prepared.filter(|plan| plan.suits(self.device, inputs, output)) {
            return Ok(plan.clone());
        }
        let (operation, device) = (&work.operation, self.device);
        let brief =
            self.place == Place::Cpu && inputs.len() <= BRIEF_INPUTS && !operation.is_tuned();
        self.release_unless(brief, || match output {
            None => operation.plan(device, inputs),
            Some(output) => operation.plan_into(device, inputs, output),
        })
        .or_raise()
    }

    /// Computes a new array of the library of `like`.
    #[inline]
    fn compute_new(
        &self,
        work: &Work<'_>,
        inputs: &[View<'_>],
        like: &Array<'py>,
        target: Target<'_, 'py>,
    ) -> PyResult<(Array<'py>, Plan)> {
        let mut plan = self.plan(work, inputs, None)?;
        let result = like.empty_like(plan.output())?;
        let output = result.view_mut(&self.stream)?;
        if like.library.is_some() && !plan.suits(self.device, inputs, Some(output.spec())) {
            plan = self.plan(work, inputs, Some(output.spec()))?;
        }
        self.run(&plan, inputs, output, &result, target)?;
        Ok((result, plan))
    }

    #[inline]
    fn run(
        &self,
        plan: &Plan,
        inputs: &[View<'_>],
        output: ViewMut<'_>,
        like: &Array<'py>,
        Target { alpha, beta, .. }: Target<'_, 'py>,
    ) -> PyResult<()> {
        let (mut workspace, _memory) = self.workspace(like, plan.workspace_size())?.unzip();
        let (stream, waits) = (&*self.stream, self.waits);
        self.release_unless(is_brief(self.device, plan), || {
            let mut options = RunOptions::new();
            if let Some(alpha) = alpha {
                options = options.alpha(alpha);
            }
            if let Some(beta) = beta {
                options = options.beta(beta);
            }
            if let Some(workspace) = &mut workspace {
                options = options.workspace(workspace);
            }
            plan.run_with(stream, inputs, output, options)?;
            if waits { stream.synchronize() } else { Ok(()) }
        })
        .or_raise()
    }
}

/// The device of all the arrays.
#[inline]
pub fn common_place(operands: &Operands<'_>, out: Option<&Array<'_>>) -> PyResult<Place> {
    let Some(lead) = operands.arrays.get(operands.lead) else {
        return Err(value_error!("there must be at least one operand"));
    };
    let place = lead.elements.place;
    let mut arrays = operands.arrays.iter().chain(out).enumerate();
    let Some((position, stray)) = arrays.find(|(_, array)| array.elements.place != place) else {
        return Ok(place);
    };
    let name =
        if position < operands.arrays.len() { format!("operand {position}") } else { "out".into() };
    Err(value_error!(
        "operand {} is on {place}, but {name} is on {}",
        operands.lead,
        stray.elements.place
    ))
}
