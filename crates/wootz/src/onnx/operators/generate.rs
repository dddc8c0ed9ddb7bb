//! The operators that make tensors from shapes, positions or chance.

use wootz_core::invalid;

use crate::onnx::body::Attribute;
use crate::onnx::call::{Call, count, counts, missing, unsupported};
use crate::onnx::symbol::{Operand, Symbol};
use crate::{BinaryOp, DType, Result, UnaryOp};

pub fn constant<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (name, value) = c.node.attributes.first().ok_or_else(|| missing("value"))?;
    let shape = |len: usize| Vec::from_iter(name.ends_with('s').then_some(len));
    match value {
        Attribute::Tensor(constant) => Ok(c.trace.known(constant.clone())),
        Attribute::Integers(list) => c.trace.table(list, &shape(list.len())),
        Attribute::Reals(list) => {
            c.trace.table(&Vec::from_iter(list.iter().map(|&x| x as f32)), &shape(list.len()))
        }
        _ => Err(unsupported(format_args!("a constant's {name}"))),
    }
}

pub fn filled<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let value = match c.attribute("value") {
        Some(Attribute::Tensor(constant)) => c.trace.known(constant.clone()).reshape(&[])?,
        _ => c.trace.scalar(0, DType::F32)?,
    };
    value.broadcast(&counts(&c.input(0)?.integers()?)?)
}

pub fn range<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let [start, limit, delta] = [c.input(0)?, c.input(1)?, c.input(2)?];
    let length = if start.dtype().is_integral() {
        let (distance, step) = (
            i128::from(limit.integer()?) - i128::from(start.integer()?),
            i128::from(delta.integer()?),
        );
        (distance + step - step.signum()).checked_div(step).map(|length| length as f64)
    } else {
        Some(((limit.real()? - start.real()?) / delta.real()?).ceil())
            .filter(|length| length.is_finite())
    };
    let length = length.ok_or_else(|| invalid!("the range has no end"))? as usize;
    let [first, step] = [start, delta].map(|x| x.reshape(&[])?.widened());
    let (first, step) = (first?, step?);
    c.trace.positions(length, 0)?.cast(step.dtype())?.times(step)?.plus(first)?.cast(start.dtype())
}

/// For each element of the last two axes, how far right of the diagonal it is.
fn diagonals<'a>(x: Symbol<'a>) -> Result<Symbol<'a>> {
    let shape = x.shape();
    let &[rows, columns] =
        shape.last_chunk().ok_or_else(|| invalid!("the shape {shape:?} has no matrices"))?;
    x.trace.positions(columns, 0)?.minus(x.trace.positions(rows, 1)?)
}

pub fn eye<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, k) = (c.input(0)?, c.trace.scalar(c.integer("k", 0)?, DType::I64)?);
    diagonals(x)?.equal(k)?.cast(c.dtype("dtype")?.unwrap_or(x.dtype()))
}

pub fn triangle<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let (diagonal, k) = (
        diagonals(x)?,
        c.optional(1)?.map_or_else(|| c.trace.scalar(0, DType::I64), |k| k.reshape(&[]))?,
    );
    x.only_where(
        if c.flag("upper", true)? { k.at_most(diagonal) } else { diagonal.at_most(k) }?,
        0.0,
    )
}

pub fn one_hot<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (indices, depth, values) =
        (c.input(0)?.cast(DType::I64)?, count(c.input(1)?.integer()?)?, c.input(2)?);
    let axis = crate::steps::axis(c.integer("axis", -1)? as isize, indices.rank() + 1)?;
    let indices = indices.plus(depth)?.only_where(indices.less(0.0)?, indices)?;
    let is_hot = indices.unit(axis)?.equal(c.trace.positions(depth, indices.rank() - axis)?)?;
    values.at(0, 1)?.only_where(is_hot, values.at(0, 0)?)
}

pub fn random<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (name, like) = (&c.node.operator_name, c.optional(0)?);
    let shape = like.map_or_else(
        || counts(c.integers("shape")?.ok_or_else(|| missing("shape"))?),
        |like| Ok(like.shape()),
    )?;
    let dtype = c.dtype("dtype")?.or(like.map(Symbol::dtype)).unwrap_or(DType::F32);
    let seed = match (c.reals("seed")?, c.trace.seed) {
        (Some(&[seed]), _) => c.trace.scalar(seed.to_bits(), DType::U64)?,
        (_, seed) => c.trace.symbol(seed.expect("a model with such a node has a seed")),
    };
    // Each use of a node, in a loop too, draws other numbers.
    c.trace.steps.set(c.trace.steps.get() + 1);
    let key = mixed(seed.plus(c.trace.steps.get())?)?;
    let count = crate::Layout::row_major(&shape)?.len();
    let bits = mixed(
        c.trace
            .positions(count, 0)?
            .cast(DType::U64)?
            .times(0x9e37_79b9_7f4a_7c15_u64.beside(key)?)?
            .plus(key)?,
    )?;
    // Strictly between 0 and 1, from 23 bits each.
    let uniform = |shift: usize| {
        let whole = bits
            .binary(BinaryOp::ShiftRight, shift)?
            .binary(BinaryOp::BitAnd, (1_usize << 23) - 1)?;
        whole.cast(DType::F32)?.plus(0.5)?.times(2_f64.powi(-23))
    };
    let y = if name.starts_with("RandomUniform") {
        let low = c.real("low", 0.0)?;
        uniform(0)?.times(c.real("high", 1.0)? - low)?.plus(low)?
    } else {
        let radius = uniform(0)?.apply(UnaryOp::Log)?.times(-2.0)?.apply(UnaryOp::Sqrt)?;
        let normal =
            uniform(32)?.times(std::f64::consts::TAU)?.apply(UnaryOp::Cos)?.times(radius)?;
        normal.times(c.real("scale", 1.0)?)?.plus(c.real("mean", 0.0)?)?
    };
    y.cast(dtype)?.reshape(&shape)
}

/// SplitMix64's finaliser (Steele, Lea and Flood).
fn mixed(x: Symbol<'_>) -> Result<Symbol<'_>> {
    [(30_usize, 0xbf58_476d_1ce4_e5b9_u64), (27, 0x94d0_49bb_1331_11eb), (31, 1)]
        .into_iter()
        .try_fold(x, |x, (shift, factor)| {
            x.binary(BinaryOp::BitXor, x.binary(BinaryOp::ShiftRight, shift)?)?.times(factor)
        })
}
