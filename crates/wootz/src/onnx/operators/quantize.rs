//! Quantisation, and products of bytes.

use super::{product, window};
use crate::nn::{Activation, Operation};
use crate::onnx::call::{Call, count};
use crate::onnx::symbol::{Operand, Symbol};
use crate::{DType, ReduceOp, Result};

/// The scale and the zero point of `x`: each one number, one for each index along the axis, or one
/// for each element.
fn parameters<'a>(c: &Call<'a>, x: Symbol<'a>, integers: DType) -> Result<[Symbol<'a>; 2]> {
    let (scale, block) = (c.input(1)?, count(c.integer("block_size", 0)?)?);
    let zero = c.optional(2)?.map_or_else(|| c.trace.scalar(0, integers), Ok)?;
    let spread = |given: Symbol<'a>| {
        if given.len() == 1 {
            return given.reshape(&[]);
        }
        let axis = c.axis(x, 1)?;
        match block {
            0 => Ok(given),
            _ => given.gather(
                given.axis(axis as i64)?,
                c.trace.positions(x.shape()[axis], 0)?.over(block)?,
            ),
        }
    };
    Ok([spread(scale)?, spread(zero)?])
}

/// Applies a layer that takes its parameters along one axis.
fn along<'a>(
    c: &Call<'a>,
    x: Symbol<'a>,
    parameters: [Symbol<'a>; 2],
    layer: impl Fn(isize) -> Operation,
) -> Result<Symbol<'a>> {
    if parameters.iter().all(|one| one.rank() <= 1) {
        return x.with(layer(c.integer("axis", 1)? as isize), &parameters);
    }
    let [scale, zero] = parameters.map(|one| one.broadcast(&x.shape())?.flat());
    x.flat()?.with(layer(0), &[scale?, zero?])?.reshape(&x.shape())
}

pub fn quantize<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    along(
        c,
        x,
        parameters(c, x, c.dtype("output_dtype")?.unwrap_or(DType::U8))?,
        Operation::quantize,
    )
}

pub fn dequantize<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, dtype) = (c.input(0)?, c.dtype("output_dtype")?);
    along(c, x, parameters(c, x, x.dtype())?, |axis| {
        dtype.into_iter().fold(Operation::dequantize(axis), Operation::output_dtype)
    })
}

pub fn dynamic<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let x = c.input(0)?;
    let extreme = |op| {
        if x.len() == 0 {
            0.0.beside(x)
        } else {
            x.reduce(op, &Vec::from_iter(0..x.rank()))?.reshape(&[])
        }
    };
    let (low, high) = (extreme(ReduceOp::Min)?.min(0.0)?, extreme(ReduceOp::Max)?.max(0.0)?);
    let scale = high.minus(low)?.over(255.0)?.only_where(low.unequal(high)?, 1.0)?;
    let zero = low.over(scale)?.times(-1.0)?.apply(Activation::Round)?.cast(DType::U8)?;
    Ok(vec![x.with(Operation::quantize(0), &[scale, zero])?, scale, zero])
}

/// The factors and their zero points, from the inputs at these positions.
fn operands<'a>(c: &Call<'a>, positions: [usize; 4]) -> Result<[Symbol<'a>; 4]> {
    let (x, w) = (c.input(positions[0])?, c.input(positions[1])?);
    let zero = |position, of| match c.optional(position)? {
        Some(zero) if zero.len() == 1 => zero.reshape(&[]),
        given => given.map_or_else(|| 0.0.beside(of), Ok),
    };
    Ok([x, w, zero(positions[2], x)?, zero(positions[3], w)?])
}

pub fn convolution<'a>(c: &Call<'a>, positions: [usize; 4]) -> Result<Symbol<'a>> {
    let [x, w, x_zero, w_zero] = operands(c, positions)?;
    x.with(window::convolving(c, x, w)?.with_zero_points(), &[w, x_zero, w_zero])
}

/// A parameter of the first factor, which has one for each row if it is a vector.
fn for_rows(parameter: Symbol<'_>) -> Result<Symbol<'_>> {
    if parameter.rank() == 1 && parameter.len() != 1 {
        parameter.trailing(1)
    } else {
        Ok(parameter)
    }
}

pub fn matmul<'a>(c: &Call<'a>, positions: [usize; 4]) -> Result<Symbol<'a>> {
    let [x, w, x_zero, w_zero] = operands(c, positions)?;
    if x_zero.rank() == 0 && w_zero.rank() <= 1 {
        return product::matmul(x, w, Some([x_zero, w_zero]));
    }
    let centred =
        |x: Symbol<'a>, zero: Symbol<'a>| x.cast(DType::I32)?.minus(zero.cast(DType::I32)?);
    product::matmul(centred(x, for_rows(x_zero)?)?, centred(w, w_zero)?, None)
}

/// QLinearConv and QLinearMatMul.
pub fn requantized<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let real = |position| c.input(position)?.cast(DType::F32);
    let (mut sums, scale) = if c.node.operator_name == "QLinearConv" {
        let sums = convolution(c, [0, 3, 2, 5])?;
        (sums, real(1)?.reshape(&[])?.times(real(4)?.trailing(sums.rank() - 2)?)?)
    } else {
        (matmul(c, [0, 3, 2, 5])?, for_rows(real(1)?)?.times(real(4)?)?)
    };
    sums = sums.cast(DType::F32)?;
    if c.optional(8)?.is_some() {
        sums = sums.plus(real(8)?.trailing(sums.rank().saturating_sub(2))?)?;
    }
    let (zero, scaled) = (c.input(7)?, sums.times(scale.over(for_rows(real(6)?)?)?)?);
    scaled
        .apply(Activation::Round)?
        .plus(for_rows(zero.cast(DType::F32)?)?)?
        .cast(zero.dtype())?
        .reshape(&sums.shape())
}
