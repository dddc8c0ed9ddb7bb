//! Plans an array operation or a layer, finds memory for its outputs and its scratch, and runs it.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use wootz::{Device, Error, Layout, Spec, Stream, View, ViewMut, Workspace};

use super::operands::{Given, Operands};
use crate::array::Array;
use crate::devices::Place;
use crate::error::{OrRaise, value_error};
use crate::ndarray;
use crate::queue::Queue;

/// A run on the CPU that moves fewer bytes than this keeps the GIL, as a brief contraction does.
const BRIEF_BYTES: usize = 32 << 10;
/// A caller's workspace is used from its first multiple of this on.
const WORKSPACE_ALIGNMENT: usize = 64;

type Views<'a> = SmallVec<[View<'a>; 3]>;

/// An operation with several outputs. Each function is the operation's or the plan's of that name.
pub trait Work: Sync {
    type Plan: Send + Sync;

    fn plan(&self, device: &Device, inputs: &[View<'_>]) -> wootz::Result<Self::Plan>;
    fn plan_into(
        &self,
        device: &Device,
        inputs: &[View<'_>],
        outputs: &[impl AsRef<Spec>],
    ) -> wootz::Result<Self::Plan>;
    fn outputs(plan: &Self::Plan) -> &[Spec];
    fn workspace_size(plan: &Self::Plan) -> usize;
    fn bytes(plan: &Self::Plan) -> usize;
    fn suits(plan: &Self::Plan, outputs: &[ViewMut<'_>]) -> bool;
    /// Whether `check_overlap` passes.
    fn is_clear(plan: &Self::Plan, inputs: &[View<'_>], at: usize, output: &ViewMut<'_>) -> bool;
    /// Queues a run.
    fn launch(
        &self,
        plan: &Self::Plan,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        workspace: Option<&mut Workspace>,
    ) -> wootz::Result<()>;
}

/// All of [`Work`] but `launch`, given the plan's type and the way to the operation.
macro_rules! forward_to_plan {
    ($plan:ty, |$this:ident| $operation:expr) => {
        type Plan = $plan;

        fn plan(&self, device: &wootz::Device, inputs: &[View<'_>]) -> wootz::Result<$plan> {
            let $this = self;
            $operation.plan(device, inputs)
        }
        fn plan_into(
            &self,
            device: &wootz::Device,
            inputs: &[View<'_>],
            outputs: &[impl AsRef<wootz::Spec>],
        ) -> wootz::Result<$plan> {
            let $this = self;
            $operation.plan_into(device, inputs, outputs)
        }
        fn outputs(plan: &$plan) -> &[wootz::Spec] {
            plan.outputs()
        }
        fn workspace_size(plan: &$plan) -> usize {
            plan.workspace_size()
        }
        fn bytes(plan: &$plan) -> usize {
            plan.bytes()
        }
        fn suits(plan: &$plan, outputs: &[ViewMut<'_>]) -> bool {
            plan.suits(outputs)
        }
        fn is_clear(plan: &$plan, inputs: &[View<'_>], at: usize, output: &ViewMut<'_>) -> bool {
            plan.check_overlap(inputs, at, output).is_ok()
        }
    };
}

pub(crate) use forward_to_plan;

/// Where an output is written.
enum Output<'a, 'py> {
    Direct(&'a Given<'py>),
    /// A copy of the given array, which is copied back.
    Through(&'a Given<'py>, Array<'py>),
    New(Array<'py>),
    /// Converted afterwards to the array, which has a narrower type than was asked of JAX.
    Narrowed(Array<'py>, Array<'py>),
    /// Read afterwards.
    Count(Array<'py>),
}

pub fn workspace_size<W: Work>(
    operation: &W,
    queue: &Queue<'_>,
    operands: &Operands<'_>,
) -> PyResult<usize> {
    let size = W::workspace_size(&plan(operation, queue, &views(operands, queue)?, operands)?);
    Ok(if size == 0 { 0 } else { size.saturating_add(WORKSPACE_ALIGNMENT - 1) })
}

pub fn run<'py, W: Work>(
    operation: &W,
    queue: &Queue<'py>,
    operands: &Operands<'py>,
    reads_count: bool,
) -> PyResult<Bound<'py, PyTuple>> {
    let (lead, inputs) = (operands.lead(), views(operands, queue)?);
    let mut plan = plan(operation, queue, &inputs, operands)?;

    let mut outputs = SmallVec::<[Output<'_, 'py>; 2]>::new();
    for (position, spec) in W::outputs(&plan).iter().enumerate() {
        outputs.push(match operands.outputs.get(position).and_then(Option::as_ref) {
            Some(given) => {
                let view = given.array.view_mut(&queue.stream)?;
                Output::given(given, W::is_clear(&plan, &inputs, position, &view))?
            }
            None if reads_count && position + 1 == W::outputs(&plan).len() => {
                Output::Count(lead.scratch_like(spec)?)
            }
            None => match lead.empty_like(spec)? {
                array if array.spec().dtype() == spec.dtype() => Output::New(array),
                array => Output::Narrowed(lead.scratch_like(spec)?, array),
            },
        });
    }
    let mut targets = SmallVec::<[ViewMut<'_>; 2]>::new();
    for output in &outputs {
        targets.push(output.view_mut(queue)?);
    }
    if !W::suits(&plan, &targets) {
        plan = planning(queue, || operation.plan_into(queue.device, &inputs, &targets))?;
    }

    let (mut workspace, _memory) = match &operands.workspace {
        Some(given) => (Some(borrow_workspace(queue, given, &inputs, &targets)?), None),
        None => queue.workspace(lead, W::workspace_size(&plan))?.unzip(),
    };
    let (stream, waits) = (&*queue.stream, queue.waits);
    let brief = queue.place == Place::Cpu && W::bytes(&plan) < BRIEF_BYTES;
    let queued = queue.release_unless(brief, || {
        operation.launch(&plan, stream, &inputs, &mut targets, workspace.as_mut())?;
        if waits { stream.synchronize() } else { Ok(()) }
    });
    queued.or_raise()?;
    drop(targets);
    let results = outputs.iter().map(|output| output.finish(queue));
    PyTuple::new(queue.py, results.collect::<PyResult<SmallVec<[_; 4]>>>()?)
}

fn views<'a>(operands: &'a Operands<'_>, queue: &'a Queue<'_>) -> PyResult<Views<'a>> {
    operands.inputs.iter().map(|input| input.view(&queue.stream)).collect()
}

/// A plan for the given outputs, which chooses the others.
fn plan<W: Work>(
    operation: &W,
    queue: &Queue<'_>,
    inputs: &[View<'_>],
    operands: &Operands<'_>,
) -> PyResult<W::Plan> {
    let (device, given) = (queue.device, &operands.outputs);
    let choose = || planning(queue, || operation.plan(device, inputs));
    if given.is_empty() {
        return choose();
    }
    let chosen = given.iter().any(Option::is_none).then(choose).transpose()?;
    let mut specs = SmallVec::<[Spec; 2]>::new();
    for (position, given) in given.iter().enumerate() {
        let chosen = chosen.as_ref().and_then(|plan| W::outputs(plan).get(position));
        specs.push(match (given, chosen) {
            (Some(given), _) => given.array.view(&queue.stream)?.spec().clone(),
            (None, Some(chosen)) => chosen.clone(),
            (None, None) => {
                return Err(value_error!("out has more entries than there are results"));
            }
        });
    }
    planning(queue, || operation.plan_into(device, inputs, &specs))
}

/// The user's C++ is an argument, so its failure to compile is a bad value.
fn planning<Plan: Send>(
    queue: &Queue<'_>,
    plan: impl FnOnce() -> wootz::Result<Plan> + Send,
) -> PyResult<Plan> {
    match queue.release_unless(queue.place == Place::Cpu, plan) {
        Err(error @ Error::Compile { .. }) => Err(value_error!("{error}")),
        other => other.or_raise(),
    }
}

fn borrow_workspace(
    queue: &Queue<'_>,
    given: &Given<'_>,
    inputs: &[View<'_>],
    outputs: &[ViewMut<'_>],
) -> PyResult<Workspace> {
    let (spec, start) = (given.array.spec(), given.array.elements.pointer);
    let len = spec.layout().len();
    if !given.is_direct() || (len > 1 && spec.layout() != &Layout::row_major(&[len]).or_raise()?) {
        return Err(value_error!("the workspace must be a packed array of one axis, not {spec}"));
    }
    let memory = given.array.view(&queue.stream)?;
    let writable = given.array.view_mut(&queue.stream)?;
    if inputs.iter().any(|x| writable.overlaps(x)) || outputs.iter().any(|x| x.overlaps(&memory)) {
        return Err(value_error!("the workspace overlaps another array of the call"));
    }
    let skipped = start.addr().wrapping_neg() % WORKSPACE_ALIGNMENT;
    let size = (len * spec.dtype().size()).saturating_sub(skipped);
    // SAFETY: these bytes lie in a writable array on the device, apart from the call's others. As with
    // `out`, not using them meanwhile on another thread or stream is up to the Python program.
    unsafe { Workspace::from_raw(queue.device, start.wrapping_add(skipped), size) }.or_raise()
}

impl<'a, 'py> Output<'a, 'py> {
    fn given(given: &'a Given<'py>, is_clear_of_inputs: bool) -> PyResult<Self> {
        if given.is_direct() && is_clear_of_inputs {
            return Ok(Self::Direct(given));
        }
        let spec = given.array.spec();
        let copy = given.array.empty_like(&Spec::new(spec.dtype(), spec.shape()).or_raise()?)?;
        // The run may read some of its items, or leave some as they are.
        copy.object.set_item(given.object.py().Ellipsis(), &given.object)?;
        Ok(Self::Through(given, copy))
    }

    fn view_mut<'b>(&'b self, queue: &'b Queue<'_>) -> PyResult<ViewMut<'b>> {
        match self {
            Self::Direct(given) => given.array.view_mut(&queue.stream),
            Self::Through(_, array)
            | Self::New(array)
            | Self::Narrowed(array, _)
            | Self::Count(array) => array.view_mut(&queue.stream),
        }
    }

    /// What the caller gets, once the run is queued.
    fn finish(&self, queue: &Queue<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (py, stream) = (queue.py, &*queue.stream);
        match self {
            Self::Direct(Given { object, array }) => {
                array.library.map(|library| library.note_written(object)).transpose()?;
                Ok(object.clone())
            }
            Self::Through(Given { object, .. }, copy) => {
                object.set_item(py.Ellipsis(), &copy.object)?;
                Ok(object.clone())
            }
            Self::New(array) => ndarray::array_or_scalar(array.object.clone()),
            Self::Narrowed(wide, array) => {
                let (source, target) = ([wide.view(stream)?], array.view_mut(stream)?);
                let copy = wootz::Operation::einsum("...");
                py.detach(|| copy.run_into(stream, &source, target).and(stream.synchronize()))
                    .or_raise()?;
                Ok(array.object.clone())
            }
            Self::Count(array) => {
                let source = array.view(stream)?;
                let mut counts = vec![[0; size_of::<i64>()]; source.spec().layout().len()];
                // SAFETY: the array is packed, and holds that many `i64`.
                let read =
                    || unsafe { stream.download(source.as_ptr(), counts.as_flattened_mut()) };
                queue.release_unless(queue.place == Place::Cpu, read).or_raise()?;
                Vec::from_iter(counts.into_iter().map(i64::from_ne_bytes)).into_bound_py_any(py)
            }
        }
    }
}
