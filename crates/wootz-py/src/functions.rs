//! The functions that compute in one call.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyString, PyTuple};
use wootz::Operation;

use crate::arguments::{self, Keyword, Options};
use crate::array::{Array, Operands};
use crate::call::{Target, Work, compute};
use crate::error::{OrRaise, value_error};
use crate::outline::deputy_among;
use crate::{graph, recent};

/// Not UTF-8, so no subscripts have this name among the recent calls.
const MATMUL: &[u8] = b"\xff";

/// Evaluates `numpy.einsum`'s language: `out = alpha * einsum(...) + beta * out`.
///
/// Takes `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`, with NumPy,
/// PyTorch, CuPy or JAX arrays, and runs on their device and current stream. Returns `out`, or a
/// new array of the first array's kind; never a view. PyTorch's autograd records it.
///
/// precision: the type to compute in: "full" (the default), "f64", "f32", "tf32x3", "tf32",
///     "f16" or "bf16".
/// dtype: the result's type; by default the operands' promoted type.
/// order: the layout of a new result: "C", "F", or "A" or "K" for "F" if every operand has it.
/// optimize: "auto", "greedy", "optimal" or a path. True and False both mean "auto".
/// memory_limit: the most elements of an intermediate result.
#[pyfunction]
#[pyo3(
    signature = (
        subscripts, /, *operands, out=None, alpha=None, beta=None, precision=None, dtype=None,
        order=None, optimize=None, memory_limit=None
    ),
    text_signature = "(subscripts, /, *operands, out=None, alpha=1, beta=0, precision=None, \
        dtype=None, order='C', optimize=True, memory_limit=None)"
)]
#[expect(clippy::too_many_arguments, reason = "these are Python's keywords")]
pub fn einsum<'py>(
    subscripts: &Bound<'py, PyAny>,
    operands: &Bound<'py, PyTuple>,
    out: Keyword<'_, 'py>,
    alpha: Keyword<'_, 'py>,
    beta: Keyword<'_, 'py>,
    precision: Option<&str>,
    dtype: Keyword<'_, 'py>,
    order: Option<&str>,
    optimize: Keyword<'_, 'py>,
    memory_limit: Keyword<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, target) = (operands.py(), arguments::target(out, alpha, beta)?);
    let optimize = optimize.filter(|given| !arguments::is_default_search(given));
    let plain = precision.or(order).is_none() && dtype.or(optimize).or(memory_limit).is_none();
    let text = subscripts.cast::<PyString>().ok().filter(|_| plain);
    let name = text.map(|text| text.to_str().map(str::as_bytes)).transpose()?;
    if let Some(result) =
        name.and_then(|name| recent::repeat(py, name, || operands.iter_borrowed(), &target))
    {
        return result;
    }
    let (first, (subscripts, objects)) =
        (subscripts, arguments::subscripts_and_operands(subscripts, operands)?);
    if let Some(deputy) = deputy_among(objects.iter().copied())? {
        let names = ["out", "alpha", "beta", "dtype", "optimize", "memory_limit"];
        let keywords = names
            .into_iter()
            .zip([out, alpha, beta, dtype, optimize, memory_limit])
            .into_py_dict(py)?;
        keywords.set_item("precision", precision)?;
        keywords.set_item("order", order)?;
        let all = PyTuple::new(py, Vec::from_iter([first.clone()].into_iter().chain(operands)))?;
        return deputy.call_method("einsum", all, Some(&keywords));
    }
    let dtype = dtype.map(arguments::dtype).transpose()?;
    let mut operation = Options { precision, dtype, optimize, memory_limit }.einsum(subscripts)?;
    if let Some(handle) = graph::handle_among(objects.iter().copied()) {
        let objects = PyTuple::new(py, objects)?;
        return graph::record(&handle, operation, &objects, target.is_given())?.get_item(0);
    }
    let mut operands = Operands::default();
    operands.read(objects.into_iter())?;
    if let Some(order) = order {
        let inputs = operands.arrays.iter().map(Array::spec);
        operation = operation.output_order(arguments::order(order, inputs)?);
    }
    let work = Work { operation, dtype, prepared: None, name };
    compute(py, work, &operands, target)
}

/// The matrix product of `numpy.matmul`: over the last two axes, broadcasting the others.
///
/// The keywords are those of `einsum`.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, out=None, *, dtype=None, precision=None))]
pub fn matmul<'py>(
    x1: &Bound<'py, PyAny>,
    x2: &Bound<'py, PyAny>,
    out: Keyword<'_, 'py>,
    dtype: Keyword<'_, 'py>,
    precision: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let name = (dtype.is_none() && precision.is_none()).then_some(MATMUL);
    let objects = [x1.as_borrowed(), x2.as_borrowed()];
    let target = Target { out, ..Target::default() };
    if let Some(result) =
        name.and_then(|name| recent::repeat(x1.py(), name, || objects.into_iter(), &target))
    {
        return result;
    }
    if let Some(deputy) = deputy_among(objects.into_iter())? {
        return deputy.call_method1("matmul", (x1, x2, out, dtype, precision));
    }
    let dtype = dtype.map(arguments::dtype).transpose()?;
    let options = Options { precision, dtype, optimize: None, memory_limit: None };
    if let Some(handle) = graph::handle_among(objects.into_iter()) {
        let [left, right] = [x1, x2].map(|x| x.getattr("shape")?.extract::<Vec<usize>>());
        let operation = options.einsum(product(&left?, &right?)?.into())?;
        let objects = PyTuple::new(x1.py(), objects)?;
        return graph::record(&handle, operation, &objects, out.is_some())?.get_item(0);
    }
    let mut operands = Operands::default();
    operands.read(objects.into_iter())?;
    let [left, right] = [0, 1].map(|position| operands.arrays[position].spec().shape());
    let operation = options.einsum(product(left, right)?.into())?;
    compute(x1.py(), Work { operation, dtype, prepared: None, name }, &operands, target)
}

/// Einsum would broadcast an extent of 1 along the sum, which a matrix product must not.
fn product(left: &[usize], right: &[usize]) -> PyResult<&'static str> {
    Ok(match (left, right) {
        ([k], [l]) if k == l => "k,k->",
        ([k], [.., l, _]) if k == l => "k,...kj->...j",
        ([.., _, k], [l]) if k == l => "...ik,k->...i",
        ([.., _, k], [.., l, _]) if k == l => "...ik,...kj->...ij",
        _ => return Err(value_error!("matmul cannot multiply shapes {left:?} and {right:?}")),
    })
}

/// Folds `x` over the modes that the output of `subscripts` lacks.
#[pyfunction]
#[pyo3(signature = (op, subscripts, x, /))]
pub fn reduce<'py>(
    op: &str,
    subscripts: &str,
    x: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let operation = Operation::reduce(op.parse().or_raise()?, subscripts);
    if x.is_instance_of::<graph::Handle>() {
        return graph::record(x, operation, &PyTuple::new(x.py(), [x])?, false)?.get_item(0);
    }
    let mut operands = Operands::default();
    operands.read([x.as_borrowed()].into_iter())?;
    compute(x.py(), operation.into(), &operands, Target::default())
}
