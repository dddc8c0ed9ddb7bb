//! Fourier transforms, as products with their matrices, and the windows that go with them.

use std::f64::consts::TAU;

use super::product::matmul;
use super::shape::padded;
use crate::onnx::call::{Call, count, unsupported};
use crate::onnx::symbol::{Symbol, stack};
use crate::{BinaryOp, DType, Result, UnaryOp};

/// The matrix grows with the square of this.
const LONGEST: usize = 8192;

pub fn window<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let size = count(c.input(0)?.integer()?)?;
    let period = if c.flag("periodic", true)? { size } else { size.saturating_sub(1) };
    let angle = c.trace.positions(size, 0)?.cast(DType::F64)?.times(TAU / period as f64)?;
    let [level, first, second] = match &*c.node.operator_name {
        "HannWindow" => [0.5, 0.5, 0.0],
        "BlackmanWindow" => [0.42, 0.5, 0.08],
        _ if c.node.opset < 29 => [25.0 / 46.0, 21.0 / 46.0, 0.0],
        _ => [c.real("alpha", 0.54)?, c.real("beta", 0.46)?, 0.0],
    };
    let harmonic = |multiple: f64, amplitude: f64| {
        angle.times(multiple)?.apply(UnaryOp::Cos)?.times(amplitude)
    };
    harmonic(1.0, -first)?
        .plus(level)?
        .plus(harmonic(2.0, second)?)?
        .cast(c.dtype("output_datatype")?.unwrap_or(DType::F32))
}

/// The first `outputs` terms of a transform of `length`, from `x [.., terms, parts]`.
fn fourier<'a>(
    x: Symbol<'a>,
    length: usize,
    outputs: usize,
    is_inverse: bool,
) -> Result<Symbol<'a>> {
    let (rank, shape) = (x.rank(), x.shape());
    let Some(&[terms, parts @ (1 | 2)]) =
        shape.last_chunk().filter(|_| (1..=LONGEST).contains(&length))
    else {
        return Err(unsupported(format_args!(
            "a Fourier transform of length {length} of the shape {shape:?}"
        )));
    };
    let turns = x
        .trace
        .positions(terms, 1)?
        .times(x.trace.positions(outputs, 0)?)?
        .binary(BinaryOp::Rem, length)?;
    let angle =
        turns.cast(DType::F64)?.times(if is_inverse { TAU } else { -TAU } / length as f64)?;
    let (cosine, sine) = (angle.apply(UnaryOp::Cos)?, angle.apply(UnaryOp::Sin)?);
    let rows = [stack(&[cosine, sine], 2)?, stack(&[sine.apply(UnaryOp::Neg)?, cosine], 2)?];
    let matrix =
        stack(&rows[..parts], 1)?.scaled(if is_inverse { 1.0 / length as f64 } else { 1.0 })?;
    let matrix = matrix.cast(x.dtype())?.reshape(&[terms * parts, outputs * 2])?;
    matmul(x.regrouped(rank - 2..rank, &[terms * parts])?, matrix, None)?
        .regrouped(rank - 2..rank - 1, &[outputs, 2])
}

pub fn transform<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (given, is_inverse, is_one_sided) =
        (c.input(0)?, c.flag("inverse", false)?, c.flag("onesided", false)?);
    let axis = c.optional(2)?.map_or_else(
        || c.integer("axis", if c.node.opset < 20 { 1 } else { -2 }),
        Symbol::integer,
    )?;
    let (axis, place) = (given.axis(axis)?, given.axis(-2)?);
    let (x, terms, is_to_real) =
        (given.moved(axis, place)?, given.shape()[axis], is_inverse && is_one_sided);
    let usual = if is_to_real { 2 * terms.saturating_sub(1) } else { terms };
    let length = c.optional(1)?.map_or(Ok(usual), |length| count(length.integer()?))?;
    let (half, fit) = (length / 2 + 1, |kept: usize| {
        padded(x, &[[0, kept as isize - terms as isize], [0, 0]], 0.0)
    });
    let y = if is_to_real {
        // Each term but the first and the middle one stands for its conjugate too.
        let twice =
            c.trace.positions(half, 1)?.times(2.0)?.binary(BinaryOp::Rem, length)?.unequal(0.0)?;
        fourier(fit(half)?.times(twice.cast(x.dtype())?.plus(1.0)?)?, length, length, true)?
            .slice(place + 1, 0..1)?
    } else {
        fourier(fit(length)?, length, if is_one_sided { half } else { length }, is_inverse)?
    };
    y.moved(place, axis)
}

pub fn short_time<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (given, step, window) =
        (c.input(0)?, count(c.input(1)?.integer()?)?.max(1), c.optional(2)?);
    let x = if given.rank() == 2 { given.unit(2)? } else { given };
    let [_, samples, _] = x.extents()?;
    let length = c
        .optional(3)?
        .map_or(Ok(window.map_or(samples, Symbol::len)), |length| count(length.integer()?))?;
    let starts = c
        .trace
        .positions(samples.checked_sub(length).map_or(0, |room| room / step + 1), 1)?
        .times(step)?;
    let mut frames = x.gather(1, starts.plus(c.trace.positions(length, 0)?)?)?;
    if let Some(window) = window {
        frames = frames.times(window.trailing(1)?)?;
    }
    fourier(frames, length, if c.flag("onesided", true)? { length / 2 + 1 } else { length }, false)
}
