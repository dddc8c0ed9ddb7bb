//! Builds a layer from Python's values.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use wootz::nn::{Activation, Cell, Direction, Interpolation, Operation, PadMode, Reduction};

use wootz_core::ACTIVATIONS;

use crate::algorithm::options::axis;
use crate::arguments::{count, dtype};
use crate::error::{OrRaise, type_error, value_error};

type Value<'py> = Bound<'py, PyAny>;

const CELLS: &[(&str, Cell)] =
    &[("tanh", Cell::Tanh), ("relu", Cell::Relu), ("lstm", Cell::Lstm), ("gru", Cell::Gru)];
const DIRECTIONS: &[(&str, Direction)] =
    &[("forward", Direction::Forward), ("reverse", Direction::Reverse), ("both", Direction::Both)];
const INTERPOLATIONS: &[(&str, Interpolation)] = &[
    ("nearest", Interpolation::Floor),
    ("nearest-exact", Interpolation::NearestExact),
    ("linear", Interpolation::Linear),
    ("corners", Interpolation::LinearCorners),
];
const PAD_MODES: &[(&str, PadMode)] = &[
    ("constant", PadMode::Constant),
    ("reflect", PadMode::Reflect),
    ("replicate", PadMode::Replicate),
    ("circular", PadMode::Circular),
];
const REDUCTIONS: &[(&str, Reduction)] =
    &[("none", Reduction::None), ("sum", Reduction::Sum), ("mean", Reduction::Mean)];

pub fn operation(name: &str, arguments: &Bound<'_, PyTuple>) -> PyResult<Operation> {
    let at = |position| arguments.get_item(position);
    let sizes = || list(&at(0)?, |size| count(size, "a size"));
    let first = |name| count(&at(0)?, name);
    let real = |position| number(&at(position)?, "a parameter");
    Ok(match name {
        "activation" => Operation::activation(activation(arguments.as_any())?),
        "prelu" => Operation::prelu(),
        "convolution" => Operation::convolution(),
        "transposed_convolution" => Operation::transposed_convolution(),
        "linear" => Operation::linear(),
        "matmul" => Operation::matmul(),
        "quantize" => Operation::quantize(axis(&at(0)?)?),
        "dequantize" => Operation::dequantize(axis(&at(0)?)?),
        "attention" => Operation::attention(),
        "max_pool" => Operation::max_pool(&sizes()?),
        "average_pool" => Operation::average_pool(&sizes()?),
        "adaptive_max_pool" => Operation::adaptive_max_pool(&sizes()?),
        "adaptive_average_pool" => Operation::adaptive_average_pool(&sizes()?),
        "layer_norm" => Operation::layer_norm(first("the number of axes")?, real(1)?),
        "rms_norm" => Operation::rms_norm(first("the number of axes")?, real(1)?),
        "group_norm" => Operation::group_norm(first("num_groups")?, real(1)?),
        "instance_norm" => Operation::instance_norm(real(0)?),
        "batch_norm" => Operation::batch_norm(real(0)?),
        "batch_norm_inference" => Operation::batch_norm_inference(real(0)?),
        "local_response_norm" => {
            Operation::local_response_norm(first("size")?, real(1)?, real(2)?, real(3)?)
        }
        "softmax" => Operation::softmax(axis(&at(0)?)?),
        "log_softmax" => Operation::log_softmax(axis(&at(0)?)?),
        "dropout" => Operation::dropout(real(0)?),
        "resample" => Operation::resample(&sizes()?, choice(&at(1)?, "mode", INTERPOLATIONS)?),
        "concat" => Operation::concat(axis(&at(0)?)?),
        "pad" => Operation::pad(&list(&at(0)?, sides)?, choice(&at(1)?, "mode", PAD_MODES)?),
        "channel_shuffle" => Operation::channel_shuffle(first("groups")?),
        "embedding" => Operation::embedding(),
        "cross_entropy" => Operation::cross_entropy(),
        "nll_loss" => Operation::nll_loss(),
        "ctc_loss" => Operation::ctc_loss(first("blank")?),
        "recurrent" => Operation::recurrent(choice(&at(0)?, "cell", CELLS)?),
        _ => return Err(value_error!("unknown layer {name:?}")),
    })
}

pub fn with_option(operation: Operation, name: &str, value: &Value<'_>) -> PyResult<Operation> {
    let flag = |operation, set: fn(Operation) -> Operation| {
        Ok(if value.is_truthy()? { set(operation) } else { operation })
    };
    let counts = || list(value, |entry| count(entry, name));
    Ok(match name {
        "bias" => return flag(operation, Operation::with_bias),
        "ceil" => return flag(operation, Operation::ceil),
        "count_padding" => return flag(operation, Operation::count_padding),
        "lengths" => return flag(operation, Operation::with_lengths),
        "mask" => return flag(operation, Operation::with_mask),
        "quantized_output" => return flag(operation, Operation::with_quantized_output),
        "residual" => return flag(operation, Operation::with_residual),
        "scale" => return flag(operation, Operation::with_scale),
        "weights" => return flag(operation, Operation::with_weights),
        "within_channels" => return flag(operation, Operation::within_channels),
        "zero_infinity" => return flag(operation, Operation::zero_infinity),
        "zero_points" => return flag(operation, Operation::with_zero_points),
        "activation" => operation.with_activation(activation(value)?),
        "causal" => operation.causal(number(value, "causal_offset")?),
        "dilation" => operation.dilation(&counts()?),
        "direction" => operation.direction(choice(value, name, DIRECTIONS)?),
        "divisor" => operation.divisor(count(value, "divisor_override")?),
        "dropout" => operation.with_dropout(number(value, name)?),
        "dtype" => operation.output_dtype(dtype(value)?),
        "fill" => operation.fill(number(value, "value")?),
        "groups" => operation.groups(count(value, name)?),
        "ignore" => operation.ignore(number(value, "the ignored index")?),
        "layers" => operation.layers(count(value, "num_layers")?),
        "momentum" => operation.with_running_statistics(number(value, name)?),
        "output_padding" => operation.output_padding(&counts()?),
        "padding" => operation.padding(&list(value, sides)?),
        "precision" => operation.precision(value.extract::<&str>()?.parse().or_raise()?),
        "reduction" => operation.reduction(choice(value, name, REDUCTIONS)?),
        "scale_factors" => operation.scale_factors(&list(value, |factor| number(factor, name))?),
        "score_scale" => operation.score_scale(number(value, "scale")?),
        "smoothing" => operation.smoothing(number(value, "label_smoothing")?),
        "stride" => operation.stride(&counts()?),
        _ => return Err(type_error!("unknown option {name:?}")),
    })
}

fn number<'py, T>(value: &Value<'py>, name: &str) -> PyResult<T>
where
    T: for<'a> FromPyObject<'a, 'py, Error = PyErr>,
{
    value.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(value.py()) {
            true => value_error!("{name} is {value}, which is too large"),
            false => type_error!("{name} cannot be {value:?}: {}", error.value(value.py())),
        }
    })
}

/// The entries of a tuple or a list, or else one value.
fn list<'py, T>(
    value: &Value<'py>,
    parse: impl Fn(&Value<'py>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    if !value.is_instance_of::<PyTuple>() && !value.is_instance_of::<PyList>() {
        return Ok(vec![parse(value)?]);
    }
    value.try_iter()?.map(|entry| parse(&entry?)).collect()
}

/// The padding before and after an axis, or one amount for both.
fn sides(value: &Value<'_>) -> PyResult<[isize; 2]> {
    match list(value, |amount| number(amount, "the padding"))?[..] {
        [both] => Ok([both; 2]),
        [before, after] => Ok([before, after]),
        _ => Err(value_error!("an axis has two sides to pad, not {value}")),
    }
}

fn choice<T: Copy>(value: &Value<'_>, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let given = value.extract::<&str>().ok();
    choices.iter().find(|choice| Some(choice.0) == given).map(|choice| choice.1).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|choice| choice.0));
        value_error!("unknown {name} {value:?}; the choices are {}", names.join(", "))
    })
}

/// A name, or a tuple of a name and all its parameters.
fn activation(value: &Value<'_>) -> PyResult<Activation> {
    let parts = list(value, |part| Ok(part.clone()))?;
    let (name, given) = parts.split_first().unwrap_or((value, &[]));
    let choices = Vec::from_iter(ACTIVATIONS.iter().map(|&one| (one.name(), one)));
    let function = choice(name, "activation", &choices)?;
    let given = given.iter().map(|parameter| number(parameter, "a parameter"));
    function
        .with_parameters(&given.collect::<PyResult<Vec<f64>>>()?)
        .ok_or_else(|| value_error!("{value:?} has the wrong parameters; one is {function:?}"))
}
