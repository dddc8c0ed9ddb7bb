//! A convolution's bias, and its gradient.

use std::ffi::c_void;

use wootz::{BinaryOp, Layout, Operation, ReduceOp, Result, RunOptions, Spec, View, ViewMut};
use wootz_core::invalid;
use wootz_ffi::given;

use crate::handle::Handle;
use crate::problem::scalars;
use crate::status::{Status, call};
use crate::tensor::{Descriptor, spec};

/// A bias, which is described as `[1, channels, 1, ..]`, as a vector.
fn along_channels(bias: &Spec, images: &Spec) -> Result<Spec> {
    let (own, theirs) = (bias.shape(), images.shape());
    if own.len() < 2 || own.get(1) != theirs.get(1) || own[1] != bias.layout().len() {
        return Err(invalid!("{own:?} is not one number for each channel of {theirs:?}"));
    }
    Ok(Spec::strided(bias.dtype(), Layout::new(&own[1..2], &bias.layout().strides()[1..2])?))
}

/// `y = alpha * (y + b) + beta * y`, so that 1 and 0 add the bias.
#[unsafe(no_mangle)]
unsafe extern "C" fn miopenConvolutionForwardBias(
    handle: Option<&Handle>,
    alpha: Option<&f32>,
    b: Option<&Descriptor>,
    at_b: *const c_void,
    beta: Option<&f32>,
    y: Option<&Descriptor>,
    at_y: *mut c_void,
) -> Status {
    call(|| {
        let (handle, [alpha, beta], y) =
            (given("the handle", handle)?, scalars(alpha, beta)?, spec("y", y)?);
        let b = along_channels(spec("b", b)?, y)?;
        let sum = Operation::elementwise(&[BinaryOp::Add], "c,nc...->nc...").in_place();
        // SAFETY: the caller gives the operands that it describes.
        unsafe {
            let stream = &handle.stream_for(&[("b", at_b), ("y", at_y)])?;
            handle.run(stream, &mut || {
                let b = View::from_raw(stream, at_b.cast(), b.clone())?;
                let y = ViewMut::from_raw(stream, at_y.cast(), y.clone())?;
                sum.run_with(stream, &[b], y, RunOptions::new().alpha(alpha).beta(alpha + beta))
            })
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenConvolutionBackwardBias(
    handle: Option<&Handle>,
    alpha: Option<&f32>,
    dy: Option<&Descriptor>,
    at_dy: *const c_void,
    beta: Option<&f32>,
    db: Option<&Descriptor>,
    at_db: *mut c_void,
) -> Status {
    call(|| {
        let (handle, [alpha, beta], dy) =
            (given("the handle", handle)?, scalars(alpha, beta)?, spec("dy", dy)?);
        let db = along_channels(spec("db", db)?, dy)?;
        let axes =
            wootz::Subscripts::numbered(std::iter::once(0..dy.shape().len() as u32), Some([1]));
        let sums = Operation::reduce(ReduceOp::Sum, axes).accumulate();
        // SAFETY: the caller gives the operands that it describes.
        unsafe {
            let stream = &handle.stream_for(&[("dy", at_dy), ("db", at_db)])?;
            handle.run(stream, &mut || {
                let dy = View::from_raw(stream, at_dy.cast(), dy.clone())?;
                let db = ViewMut::from_raw(stream, at_db.cast(), db.clone())?;
                sums.run_with(stream, &[dy], db, RunOptions::new().alpha(alpha).beta(beta))
            })
        }
    })
}
