//! `wootz::nn`, as one class that `wootz.nn` is written over.

mod options;

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;
use wootz::internal::{layer_from_json, layer_to_json};
use wootz::nn::{Operation, Plan, RunOptions};
use wootz::{Layout, Spec, Stream, View, ViewMut, Workspace};

use crate::algorithm::operands::Operands;
use crate::algorithm::run::{self, Work, forward_to_plan};
use crate::devices::Place;
use crate::error::{OrRaise, value_error};
use crate::{arguments, graph};

/// The most packed copies of one weight. Each shape of input may need its own.
const KEPT_PACKS: usize = 8;

type Described = (&'static str, Vec<usize>, Vec<isize>);

/// A constructor of `wootz::nn::Operation` by name, with its arguments and its options.
#[pyclass(frozen, module = "wootz._wootz")]
pub struct Layer {
    operation: Operation,
    #[pyo3(get)]
    checks_indices: bool,
}

#[pymethods]
impl Layer {
    #[new]
    #[pyo3(signature = (name, /, *arguments, check_indices=false, **options))]
    fn new(
        name: &str,
        arguments: &Bound<'_, PyTuple>,
        check_indices: bool,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut operation = options::operation(name, arguments)?;
        for (name, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            operation = options::with_option(operation, name.extract()?, &value)?;
        }
        Ok(Self { operation, checks_indices: check_indices })
    }

    fn for_gradient(&self) -> Self {
        Self { operation: self.operation.clone().for_gradient(), ..*self }
    }

    fn trusting(&self) -> Self {
        Self { operation: self.operation.clone(), checks_indices: false }
    }

    /// The same in every process, so that it can be part of a traced program.
    fn to_json(&self) -> String {
        serde_json::json!([layer_to_json(&self.operation), self.checks_indices]).to_string()
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        let (layer, checks_indices) =
            serde_json::from_str(text).map_err(|error| value_error!("{text}: {error}"))?;
        Ok(Self { operation: layer_from_json(layer).or_raise()?, checks_indices })
    }

    /// The type, shape and strides of each output, for inputs of these types, shapes and strides.
    fn outputs(
        &self,
        py: Python<'_>,
        inputs: Vec<(Bound<'_, PyAny>, Vec<usize>, Vec<isize>)>,
    ) -> PyResult<Vec<Described>> {
        let specs = inputs.iter().map(|(dtype, shape, strides)| {
            Ok(Spec::strided(arguments::dtype(dtype)?, Layout::new(shape, strides).or_raise()?))
        });
        // Planning for the CPU compiles nothing, and every device lays outputs out alike.
        let specs = specs.collect::<PyResult<Vec<_>>>()?;
        let plan = self.operation.plan(Place::Cpu.device(py)?, &specs).or_raise()?;
        let describe = |spec: &Spec| {
            (spec.dtype().numpy_name(), spec.shape().into(), spec.layout().strides().into())
        };
        Ok(plan.outputs().iter().map(describe).collect())
    }

    /// It trusts the indices that the layer has seen.
    #[pyo3(signature = (positions, /))]
    fn gradient(&self, positions: Vec<usize>) -> Self {
        Self { operation: self.operation.gradient(&positions), checks_indices: false }
    }

    /// The outputs: those in `out`, and new arrays where that is or holds None. With `packs`, input 1
    /// is read only if they have no copy of it for such a call.
    #[pyo3(signature = (inputs, out=None, seed=None, packs=None, /))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        out: Option<&Bound<'py, PyTuple>>,
        seed: Option<(u64, u64)>,
        packs: Option<&Bound<'py, Packs>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        if let Some(handle) = graph::handle_among(inputs.iter_borrowed()) {
            let seeded = |operation: Operation, (seed, offset)| operation.seed(seed, offset);
            let operation = seed.into_iter().fold(self.operation.clone(), seeded);
            return graph::record(&handle, operation, inputs, out.is_some());
        }
        let mut operands = Operands::default();
        let queue = operands.read(inputs, 0, out, None)?;
        let call = Call { layer: self, seed, packs: packs.map(Bound::get) };
        run::run(&call, &queue, &operands, false)
    }
}

/// The latest plans that hold packed copies of one weight.
#[pyclass(frozen, module = "wootz._wootz")]
#[derive(Default)]
pub struct Packs(Mutex<VecDeque<Pack>>);

struct Pack {
    operation: Operation,
    inputs: Vec<Spec>,
    plan: Plan,
}

#[pymethods]
impl Packs {
    #[new]
    fn new() -> Self {
        Self::default()
    }
}

impl Packs {
    /// `plan` with `weight` packed.
    fn get(
        &self,
        operation: &Operation,
        plan: &Plan,
        stream: &Stream,
        weight: &View<'_>,
    ) -> wootz::Result<Plan> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |pack: &&Pack| {
            (&pack.operation, &pack.inputs[..], pack.plan.outputs())
                == (operation, plan.inputs(), plan.outputs())
        };
        if let Some(pack) = kept().iter().find(fits) {
            return Ok(pack.plan.clone());
        }
        let (operation, inputs) = (operation.clone(), plan.inputs().to_vec());
        let plan = plan.pack_weights(stream, weight)?;
        let mut kept = kept();
        kept.truncate(KEPT_PACKS - 1);
        kept.push_front(Pack { operation, inputs, plan: plan.clone() });
        Ok(plan)
    }
}

struct Call<'a> {
    layer: &'a Layer,
    seed: Option<(u64, u64)>,
    packs: Option<&'a Packs>,
}

impl Work for Call<'_> {
    forward_to_plan!(Plan, |call| call.layer.operation);

    fn launch(
        &self,
        plan: &Plan,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        workspace: Option<&mut Workspace>,
    ) -> wootz::Result<()> {
        let options = RunOptions::new().check_indices(self.layer.checks_indices);
        let (Some(packs), [x, weight, rest @ ..]) = (self.packs, inputs) else {
            let options = workspace.into_iter().fold(options, RunOptions::workspace);
            let seeded = self.seed.map(|(seed, offset)| plan.seed(seed, offset));
            return seeded.as_ref().unwrap_or(plan).run_with(stream, inputs, outputs, options);
        };
        let packed = packs.get(&self.layer.operation, plan, stream, weight)?;
        // The workspace was sized for the plan that reads the weight as it is.
        let workspace = workspace.filter(|_| packed.workspace_size() <= plan.workspace_size());
        let options = workspace.into_iter().fold(options, RunOptions::workspace);
        let others: SmallVec<[_; 4]> = [x].into_iter().chain(rest).cloned().collect();
        packed.run_with(stream, &others, outputs, options)
    }
}
