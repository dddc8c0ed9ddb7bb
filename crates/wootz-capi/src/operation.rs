//! Einsum, and the operations that are known by name.

use std::ffi::c_char;

use wootz::graph::Op;
use wootz::internal::{op_outputs, run_op_into};
use wootz::{Complex, Operation, Result, RunOptions, Scalar, Tensor};
use wootz_ffi::{Out, give, given, text};

use crate::status::{Status, call, destroy};
use crate::stream::{Streams, streams};
use crate::tensor::{check_room, give_all};
use crate::view::{self, RawView};

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_einsum(
    stream: Option<&Streams>,
    subscripts: *const c_char,
    input_count: usize,
    inputs: *const RawView,
    output: Option<&RawView>,
    alpha: Option<&Complex<f64>>,
    beta: Option<&Complex<f64>>,
) -> Status {
    let [alpha, beta] = [(alpha, Scalar::ONE), (beta, Scalar::ZERO)]
        .map(|(given, usual)| given.map_or(usual, |&number| number.into()));
    // SAFETY: the caller gives a C string, and the elements that it describes.
    call(|| unsafe {
        let (streams, output) = (streams(stream)?, given("the output", output)?);
        let (inputs, output) =
            (view::inputs(streams, input_count, inputs)?, output.write(output.home(streams))?);
        let einsum = Operation::einsum(text("the subscripts", subscripts)?);
        let (einsum, options) = match beta == Scalar::ZERO {
            true => (einsum, RunOptions::new()),
            false => (einsum.accumulate(), RunOptions::new().beta(beta)),
        };
        einsum.run_with(&streams.own, &inputs, output, options.alpha(alpha))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_operation_create(
    name: *const c_char,
    attributes: *const c_char,
    operation: Out<'_, Box<Op>>,
) -> Status {
    // SAFETY: the caller gives C strings.
    call(|| unsafe {
        let attributes =
            if attributes.is_null() { "{}" } else { text("the attributes", attributes)? };
        give(
            "the place for the operation",
            operation,
            Op::parse(text("the name", name)?, attributes)?,
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_operation_run_into(
    operation: Option<&Op>,
    stream: Option<&Streams>,
    input_count: usize,
    inputs: *const RawView,
    output_count: usize,
    outputs: *const RawView,
) -> Status {
    // SAFETY: the caller gives the elements that it describes.
    call(|| unsafe {
        let (operation, streams) = (given("the operation", operation)?, streams(stream)?);
        let inputs = view::inputs(streams, input_count, inputs)?;
        run_op_into(
            operation,
            &streams.own,
            &inputs,
            view::outputs(streams, output_count, outputs)?,
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_operation_run(
    operation: Option<&Op>,
    stream: Option<&Streams>,
    input_count: usize,
    inputs: *const RawView,
    output_count: usize,
    outputs: *mut *mut Tensor,
) -> Status {
    // SAFETY: the caller gives the elements that it describes, and room for the outputs.
    call(|| unsafe {
        let (operation, streams) = (given("the operation", operation)?, streams(stream)?);
        let (inputs, stream) = (view::inputs(streams, input_count, inputs)?, &streams.own);
        let specs = op_outputs(operation, &stream.device(), &inputs)?;
        check_room(output_count, outputs, specs.len())?;
        let mut tensors: Vec<_> =
            specs.iter().map(|spec| Tensor::zeros(stream, spec)).collect::<Result<_>>()?;
        run_op_into(
            operation,
            stream,
            &inputs,
            tensors.iter_mut().map(Tensor::view_mut).collect(),
        )?;
        give_all(outputs, tensors)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_operation_destroy(operation: Option<Box<Op>>) {
    destroy(operation);
}
