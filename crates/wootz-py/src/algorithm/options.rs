//! Builds an array operation from Python's values.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use wootz::array::{Fold, Operation, Segments, Side};

use crate::arguments::{count, dtype, scalar};
use crate::error::{OrRaise, type_error, value_error};

pub fn operation(name: &str, arguments: &Bound<'_, PyTuple>) -> PyResult<Operation> {
    let at = |position| arguments.get_item(position);
    Ok(match name {
        "reduce" => Operation::reduce(fold(&at(0)?)?),
        "argmin" => Operation::argmin(),
        "argmax" => Operation::argmax(),
        "scan" => Operation::scan(fold(&at(0)?)?),
        "scan_by_key" => Operation::scan_by_key(fold(&at(0)?)?),
        "reduce_by_key" => Operation::reduce_by_key(fold(&at(0)?)?),
        "sort" => Operation::sort(),
        "sort_by_key" => Operation::sort_by_key(),
        "argsort" => Operation::argsort(),
        "top_k" => Operation::top_k(count(&at(0)?, "k")?),
        "bottom_k" => Operation::bottom_k(count(&at(0)?, "k")?),
        "merge" => Operation::merge(),
        "merge_by_key" => Operation::merge_by_key(),
        "search" => Operation::search(side(&at(0)?)?),
        "select" => Operation::select(),
        "select_if" => Operation::select_if(&source(&at(0)?)?),
        "partition" => Operation::partition(),
        "partition_if" => Operation::partition_if(&source(&at(0)?)?),
        "partition3" => Operation::partition3(&source(&at(0)?)?, &source(&at(1)?)?),
        "unique_consecutive" => Operation::unique_consecutive(),
        "unique_by_key" => Operation::unique_by_key(),
        "run_length_encode" => Operation::run_length_encode(),
        "repeated_runs" => Operation::repeated_runs(),
        "run_length_decode" => Operation::run_length_decode(),
        "histogram" => {
            Operation::histogram(count(&at(0)?, "bins")?, at(1)?.extract()?, at(2)?.extract()?)
        }
        "histogram_with_edges" => Operation::histogram_with_edges(),
        "difference" if at(1)?.is_none() => Operation::adjacent_difference(side(&at(0)?)?),
        "difference" => Operation::adjacent_difference_with(side(&at(0)?)?, &source(&at(1)?)?),
        "copy_ranges" => Operation::copy_ranges(),
        "transform" => Operation::transform(&source(&at(0)?)?),
        "for_each" => Operation::for_each(&source(&at(0)?)?).in_place(),
        _ => return Err(value_error!("unknown algorithm {name:?}")),
    })
}

pub fn with_option(
    operation: Operation,
    name: &str,
    value: &Bound<'_, PyAny>,
) -> PyResult<Operation> {
    let flag = |operation, set: fn(Operation) -> Operation| {
        Ok(if value.is_truthy()? { set(operation) } else { operation })
    };
    Ok(match name {
        "closed" => return flag(operation, Operation::closed),
        "descending" => return flag(operation, Operation::descending),
        "exclusive" => return flag(operation, Operation::exclusive),
        "trust_offsets" => return flag(operation, Operation::trust_offsets),
        "axis" => operation.axis(axis(value)?),
        "bits" => {
            let [low, high] =
                value.extract::<[Bound<'_, PyAny>; 2]>()?.map(|bit| count(&bit, "a bit"));
            let narrow = |bit| u32::try_from(bit).unwrap_or(u32::MAX);
            operation.bits(narrow(low?)..narrow(high?))
        }
        "capacity" => operation.capacity(count(value, name)?),
        "comparator" => operation.comparator(&source(value)?),
        "dtype" => operation.output_dtype(dtype(value)?),
        "edge_dtype" => operation.edge_dtype(dtype(value)?),
        "flag_test" => operation.flag_test(&source(value)?),
        "initial" => match value.cast::<PyTuple>() {
            Ok(item) => {
                let elements = item.iter().map(|element| scalar(&element, name));
                operation.initial_item(elements.collect::<PyResult<Vec<_>>>()?)
            }
            Err(_) => operation.initial(scalar(value, name)?),
        },
        "item_axes" => operation.item_axes(count(value, name)?),
        "offset_arrays" => match count(value, name)? {
            0 => operation,
            1 => operation.segments(Segments::Offsets),
            _ => operation.segments(Segments::BeginsAndEnds),
        },
        "same_key" => operation.same_key(&source(value)?),
        _ => return Err(type_error!("unknown option {name:?}")),
    })
}

pub fn axis(value: &Bound<'_, PyAny>) -> PyResult<isize> {
    value.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(value.py()) {
            true => value_error!("axis {value} is out of bounds"),
            false => type_error!("axis must be one integer here, not {}", value.get_type()),
        }
    })
}

fn fold(op: &Bound<'_, PyAny>) -> PyResult<Fold> {
    match op.cast::<PyString>() {
        Ok(name) => Ok(name.to_str()?.parse::<wootz::ReduceOp>().or_raise()?.into()),
        Err(_) => Ok(Fold::cpp(&source(op)?)),
    }
}

fn side(name: &Bound<'_, PyAny>) -> PyResult<Side> {
    match name.extract().ok() {
        Some("left") => Ok(Side::Left),
        Some("right") => Ok(Side::Right),
        _ => Err(value_error!("unknown side {name:?}; the choices are left and right")),
    }
}

/// The text of a `wootz.Cpp`.
fn source(cpp: &Bound<'_, PyAny>) -> PyResult<String> {
    let text = cpp.getattr("source").and_then(|source| source.extract());
    text.map_err(|_| type_error!("an operator of your own must be wootz.Cpp(text), not {cpp:?}"))
}
