//! `wootz::array`, as one class that the package's functions are written over.

pub mod operands;
pub mod options;
pub mod run;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use wootz::array::{Operation, Plan, RunOptions};
use wootz::{Stream, View, ViewMut, Workspace};

use self::operands::{Operands, to_array};
use self::run::{Work, forward_to_plan};
use crate::arguments::Keyword;
use crate::devices::Place;
use crate::error::value_error;
use crate::graph;

/// A constructor of `wootz::array::Operation` by name, with its arguments and its options.
///
/// hosted: how many of the last inputs may be on the host while the others are on a GPU.
#[pyclass(frozen, module = "wootz._wootz")]
pub struct Algorithm {
    operation: Operation,
    hosted: usize,
}

#[pymethods]
impl Algorithm {
    #[new]
    #[pyo3(signature = (name, /, *arguments, hosted=0, **options))]
    fn new(
        name: &str,
        arguments: &Bound<'_, PyTuple>,
        hosted: usize,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut operation = options::operation(name, arguments)?;
        for (name, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            operation = options::with_option(operation, name.extract()?, &value)?;
        }
        Ok(Self { operation, hosted })
    }

    /// The outputs: those in `out`, and new arrays where that is or holds None. With `reads_count`,
    /// the last is waited for, and is a list.
    #[pyo3(signature = (inputs, out, workspace, reads_count=false, /))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        out: Option<&Bound<'py, PyTuple>>,
        workspace: Keyword<'_, 'py>,
        reads_count: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        if let Some(handle) = graph::handle_among(inputs.iter_borrowed()) {
            if reads_count {
                return Err(value_error!(
                    "in a graph a result cannot be cut to its count; `Graph.apply` gives both"
                ));
            }
            let has_memory = out.is_some() || workspace.is_some();
            return graph::record(&handle, self.operation.clone(), inputs, has_memory);
        }
        let mut operands = Operands::default();
        let queue = operands.read(inputs, self.hosted, out, workspace)?;
        run::run(&self.operation, &queue, &operands, reads_count)
    }

    /// The bytes of an array that `run` would take as its workspace.
    #[pyo3(signature = (inputs, out, /))]
    fn workspace_size<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        out: Option<&Bound<'py, PyTuple>>,
    ) -> PyResult<usize> {
        let mut operands = Operands::default();
        let queue = operands.read(inputs, self.hosted, out, None)?;
        run::workspace_size(&self.operation, &queue, &operands)
    }
}

impl Work for Operation {
    forward_to_plan!(Plan, |operation| operation);

    fn launch(
        &self,
        plan: &Plan,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        workspace: Option<&mut Workspace>,
    ) -> wootz::Result<()> {
        let options = workspace.into_iter().fold(RunOptions::new(), RunOptions::workspace);
        plan.run_with(stream, inputs, outputs, options.filling_gaps())
    }
}

/// NumPy's name for the type of an array, and whether it is on the host.
#[pyfunction]
#[pyo3(signature = (x, /))]
pub fn describe(x: &Bound<'_, PyAny>) -> PyResult<(&'static str, bool)> {
    if let Ok(handle) = x.cast::<graph::Handle>() {
        return Ok((handle.get().spec.dtype().numpy_name(), false));
    }
    let (array, _) = to_array(x)?;
    Ok((array.spec().dtype().numpy_name(), array.elements.place == Place::Cpu))
}

/// NumPy's name for the narrowest type that holds those of both names.
#[pyfunction]
#[pyo3(signature = (a, b, /))]
pub fn promoted(a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> PyResult<&'static str> {
    Ok(crate::arguments::dtype(a)?.promote(crate::arguments::dtype(b)?).numpy_name())
}
