//! Parses subscripts and options.

use numpy::PyArrayDescr;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyComplex, PyFloat, PyInt, PyList, PyString, PyTuple};
use smallvec::SmallVec;
use wootz::{Complex, DType, Label, Operation, Order, Path, Scalar, Spec, Subscripts};

use crate::call::Target;
use crate::error::{OrRaise, type_error, value_error};
use crate::{library, ndarray};

/// A keyword argument; none if it is absent or `None`.
pub type Keyword<'a, 'py> = Option<&'a Bound<'py, PyAny>>;
pub type Objects<'a, 'py> = SmallVec<[Borrowed<'a, 'py, PyAny>; 4]>;

/// Takes apart either of NumPy's call forms: `"ij,j", a, b`, or `a, [0, 1], b, [1]`.
#[inline]
pub fn subscripts_and_operands<'a, 'py>(
    first: &'a Bound<'py, PyAny>,
    rest: &'a Bound<'py, PyTuple>,
) -> PyResult<(Subscripts, Objects<'a, 'py>)> {
    let subscripts = if let Ok(text) = first.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(bytes) = first.cast::<PyBytes>() {
        String::from_utf8_lossy(bytes.as_bytes()).as_ref().into()
    } else {
        return interleaved(first, rest);
    };
    Ok((subscripts, rest.iter_borrowed().collect()))
}

fn interleaved<'a, 'py>(
    first: &'a Bound<'py, PyAny>,
    rest: &'a Bound<'py, PyTuple>,
) -> PyResult<(Subscripts, Objects<'a, 'py>)> {
    if rest.is_empty() {
        return Err(value_error!(
            "give subscripts and then operands, or each operand followed by a list of its labels"
        ));
    }
    let all: Vec<_> = [first.as_borrowed()].into_iter().chain(rest.iter_borrowed()).collect();
    let (pairs, output) = all.as_chunks::<2>();
    let inputs: Vec<_> = pairs.iter().map(|[_, list]| labels(list)).collect::<PyResult<_>>()?;
    let output = output.first().map(|list| labels(list)).transpose()?;
    Ok((Subscripts::numbered(inputs, output), pairs.iter().map(|&[array, _]| array).collect()))
}

fn labels(list: &Bound<'_, PyAny>) -> PyResult<Vec<Label>> {
    let label = |item: Bound<'_, PyAny>| {
        if item.is(item.py().Ellipsis()) {
            return Ok(Label::Ellipsis);
        }
        let number = u32::try_from(count(&item, "a label")?);
        number.map(Label::Number).map_err(|_| value_error!("the label {item} is above 2^32 - 1"))
    };
    let items = list.try_iter().map_err(|_| {
        type_error!("subscripts must be a string, or lists of labels; got {}", list.get_type())
    })?;
    items.map(|item| label(item?)).collect()
}

/// A whole number that is not negative.
pub fn count(number: &Bound<'_, PyAny>, name: &str) -> PyResult<usize> {
    number.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(number.py()) {
            value_error!("{name} is {number}, which is negative or too large")
        } else {
            type_error!("{name} must be an integer, not {}", number.get_type())
        }
    })
}

/// A tuple of extents.
pub fn shape(tuple: &Bound<'_, PyTuple>) -> PyResult<Vec<usize>> {
    tuple.iter().map(|extent| count(&extent, "an extent")).collect()
}

#[inline]
pub fn target<'a, 'py>(
    out: Keyword<'a, 'py>,
    alpha: Keyword<'_, 'py>,
    beta: Keyword<'_, 'py>,
) -> PyResult<Target<'a, 'py>> {
    let alpha = alpha.map(|alpha| scalar(alpha, "alpha")).transpose()?;
    let beta = beta.map(|beta| scalar(beta, "beta")).transpose()?;
    Ok(Target { out, alpha, beta: beta.filter(|beta| !beta.is_zero()) })
}

pub fn scalar(number: &Bound<'_, PyAny>, name: &str) -> PyResult<Scalar> {
    if let Ok(real) = number.cast::<PyFloat>() {
        Ok(real.value().into())
    } else if let Ok(complex) = number.cast::<PyComplex>() {
        Ok(Complex::new(complex.real(), complex.imag()).into())
    } else if number.is_instance_of::<PyInt>() {
        (number.extract::<i64>().map(Scalar::from))
            .or_else(|_| number.extract::<u64>().map(Scalar::from))
            .or_else(|_| number.extract::<f64>().map(Scalar::from))
            .map_err(|_| value_error!("{name} is too large for a float"))
    } else {
        scalar(&library::adapters(number.py())?.call_method1("to_number", (number, name))?, name)
    }
}

/// One of PyTorch's types, or anything that `numpy.dtype` takes.
pub fn dtype(given: &Bound<'_, PyAny>) -> PyResult<DType> {
    if let Ok(descriptor) = given.cast::<PyArrayDescr>() {
        return ndarray::dtype_of(descriptor);
    }
    let text = given.str()?;
    let text = text.to_str()?;
    let name = text.strip_prefix("torch.").unwrap_or(text);
    match DType::ALL.iter().find(|dtype| dtype.numpy_name() == name) {
        Some(&dtype) => Ok(dtype),
        None if name != text => Err(ndarray::unsupported(text)),
        None => ndarray::dtype_of(&PyArrayDescr::new(given.py(), given)?),
    }
}

/// `"A"` and `"K"` ask for Fortran order if every input has it.
pub fn order<'a>(name: &str, mut inputs: impl Iterator<Item = &'a Spec>) -> PyResult<Order> {
    let is_fortran = |spec: &Spec| {
        let modes = spec.shape().iter().zip(spec.layout().strides());
        let packed = |size: usize, (&extent, &stride): (&usize, &isize)| {
            (extent == 1 || stride == size as isize).then_some(size * extent)
        };
        modes.into_iter().try_fold(1, packed).is_some()
    };
    match name {
        "F" | "f" => Ok(Order::ColumnMajor),
        "A" | "a" | "K" | "k" if inputs.all(is_fortran) => Ok(Order::ColumnMajor),
        "C" | "c" | "A" | "a" | "K" | "k" => Ok(Order::RowMajor),
        _ => Err(value_error!("unknown order {name:?}; the choices are C, F, A and K")),
    }
}

/// The options of an einsum that `einsum` and `plan` share.
pub struct Options<'a, 'py> {
    pub precision: Option<&'a str>,
    pub dtype: Option<DType>,
    pub optimize: Keyword<'a, 'py>,
    pub memory_limit: Keyword<'a, 'py>,
}

impl Options<'_, '_> {
    #[inline]
    pub fn einsum(&self, subscripts: Subscripts) -> PyResult<Operation> {
        let mut operation = Operation::einsum(subscripts);
        if let Some(precision) = self.precision {
            operation = operation.precision(precision.parse().or_raise()?);
        }
        if let Some(dtype) = self.dtype {
            operation = operation.output_dtype(dtype);
        }
        if let Some(optimize) = self.optimize.filter(|given| !is_default_search(given)) {
            operation = with_path(operation, optimize)?;
        }
        if let Some(limit) = self.memory_limit {
            operation = operation.memory_limit(count(limit, "memory_limit")?);
        }
        Ok(operation)
    }
}

/// `optimize=False` too: in NumPy it only saves the search's time, and here plans are cached.
pub fn is_default_search(optimize: &Bound<'_, PyAny>) -> bool {
    optimize.is_instance_of::<PyBool>()
}

/// A search's name, a name with a memory limit, or the steps of `numpy.einsum_path` or opt_einsum.
fn with_path(operation: Operation, optimize: &Bound<'_, PyAny>) -> PyResult<Operation> {
    if let Ok(name) = optimize.cast::<PyString>() {
        return Ok(operation.path(match name.to_str()? {
            "auto" => Path::Auto,
            "greedy" => Path::Greedy,
            "optimal" => Path::Optimal,
            other => Err(value_error!(
                "unknown search {other:?} for optimize; the choices are auto, greedy and optimal"
            ))?,
        }));
    }
    if !optimize.is_instance_of::<PyList>() && !optimize.is_instance_of::<PyTuple>() {
        return Err(type_error!(
            "optimize must be a bool, a search's name or a path, not {}",
            optimize.get_type()
        ));
    }
    let items: Vec<Bound<'_, PyAny>> = optimize.extract()?;
    let steps = match &items[..] {
        [name, steps @ ..] if name.cast::<PyString>().is_ok_and(|name| name == "einsum_path") => {
            steps
        }
        [name, limit] if name.is_instance_of::<PyString>() => {
            // NumPy takes a float here, as in `1e6`.
            let limit = count(&optimize.py().get_type::<PyInt>().call1((limit,))?, "the limit")?;
            return Ok(with_path(operation, name)?.memory_limit(limit));
        }
        steps => steps,
    };
    let positions = |step: &Bound<'_, PyAny>| {
        step.try_iter()?.map(|position| count(&position?, "a position in the path")).collect()
    };
    Ok(operation.path(Path::Explicit(steps.iter().map(positions).collect::<PyResult<_>>()?)))
}
