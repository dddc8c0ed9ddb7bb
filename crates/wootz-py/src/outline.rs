//! An einsum's steps, for the Python code that differentiates, traces or distributes them.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wootz::Spec;

use crate::arguments::{self, Keyword, Options};
use crate::error::OrRaise;
use crate::library::Library;

/// The positions of its factors, its subscripts, and NumPy's name for its result's type.
type Step = (Vec<usize>, String, &'static str);

/// The steps of an einsum. `describe(operand)` is called for each in turn, and gives a shape and a type.
#[pyfunction]
#[pyo3(signature = (describe, subscripts, /, *operands, precision=None, dtype=None, optimize=None, memory_limit=None))]
pub fn outline<'py>(
    describe: &Bound<'py, PyAny>,
    subscripts: &Bound<'py, PyAny>,
    operands: &Bound<'py, PyTuple>,
    precision: Option<&str>,
    dtype: Keyword<'_, 'py>,
    optimize: Keyword<'_, 'py>,
    memory_limit: Keyword<'_, 'py>,
) -> PyResult<Vec<Step>> {
    let (subscripts, objects) = arguments::subscripts_and_operands(subscripts, operands)?;
    let dtype = dtype.map(arguments::dtype).transpose()?;
    let operation = Options { precision, dtype, optimize, memory_limit }.einsum(subscripts)?;
    let spec = |object| {
        let (shape, dtype): (Bound<'_, PyTuple>, Bound<'_, PyAny>) =
            describe.call1((object,))?.extract()?;
        Spec::new(arguments::dtype(&dtype)?, &arguments::shape(&shape)?).or_raise()
    };
    let specs = objects.iter().map(spec).collect::<PyResult<Vec<_>>>()?;
    let steps = wootz::internal::outline(&operation, &specs).or_raise()?.into_iter();
    Ok(steps.map(|step| (step.factors, step.subscripts, step.dtype.numpy_name())).collect())
}

/// The module that computes in our place, if an operand's library must record or trace the call.
#[inline]
pub fn deputy_among<'a, 'py>(
    objects: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    for object in objects.filter(|object| !object.is_instance_of::<numpy::PyUntypedArray>()) {
        let py = object.py();
        let deputy = match Library::known(&object) {
            Some(library) => library.adapter(py).call_method1(intern!(py, "deputy"), (object,))?,
            None => crate::library::adapters(py)?.call_method1("deputy_of", (object,))?,
        };
        if !deputy.is_none() {
            return Ok(Some(deputy));
        }
    }
    Ok(None)
}
