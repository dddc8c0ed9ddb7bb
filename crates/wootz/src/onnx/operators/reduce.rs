//! Reductions, scans, top-k, softmax and the losses.

use crate::ReduceOp::{self, Max, Mean, Min, Prod, Sum};
use crate::array::Operation;
use crate::nn::{self, Reduction};
use crate::onnx::call::{Call, count};
use crate::onnx::symbol::Symbol;
use crate::{DType, Result, UnaryOp};

pub fn reduce<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let given = c.input(0)?;
    let mut axes = match c.list("axes", 1)?.unwrap_or_default() {
        none if none.is_empty() && !c.flag("noop_with_empty_axes", false)? => {
            Vec::from_iter(0..given.rank())
        }
        listed => listed.iter().map(|&axis| given.axis(axis)).collect::<Result<_>>()?,
    };
    axes.sort_unstable();
    axes.dedup();
    let (shape, dtype) = (given.shape(), given.dtype());
    let terms: usize = axes.iter().map(|&axis| shape[axis]).product();
    let real = || given.cast(if dtype.is_float() { dtype.promote(DType::F32) } else { DType::F64 });
    let y = match &c.node.operator_name["Reduce".len()..] {
        "Max" => extreme(given, Max, &axes, terms),
        "Min" => extreme(given, Min, &axes, terms),
        "Sum" => given.reduce(Sum, &axes),
        "Prod" => given.reduce(Prod, &axes),
        "Mean" if dtype.is_float() => given.reduce(Mean, &axes),
        "Mean" => given.cast(DType::I64)?.reduce(Sum, &axes)?.over(terms),
        "L1" => given.apply(UnaryOp::Abs)?.reduce(Sum, &axes),
        "SumSquare" => given.widened().and_then(|x| x.times(x))?.reduce(Sum, &axes),
        "L2" => real().and_then(|x| x.times(x))?.reduce(Sum, &axes)?.apply(UnaryOp::Sqrt),
        "LogSum" => real()?.reduce(Sum, &axes)?.apply(UnaryOp::Log),
        _ => {
            let x = real()?;
            let top = extreme(x, Max, &axes, terms)?;
            let top = top.only_where(top.apply(UnaryOp::Abs)?.less(f64::INFINITY)?, 0.0)?;
            x.minus(top)?.apply(UnaryOp::Exp)?.reduce(Sum, &axes)?.apply(UnaryOp::Log)?.plus(top)
        }
    }?
    .cast(dtype)?;
    if c.flag("keepdims", true)? {
        return Ok(y);
    }
    y.reshape(&Vec::from_iter(
        (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]),
    ))
}

/// That of no terms is the type's far end.
fn extreme<'a>(x: Symbol<'a>, op: ReduceOp, axes: &[usize], terms: usize) -> Result<Symbol<'a>> {
    if terms > 0 {
        return x.reduce(op, axes);
    }
    let end = match (op, x.dtype()) {
        (Max, DType::Bool) => 0.0,
        (Max, _) => f64::NEG_INFINITY,
        _ => f64::INFINITY,
    };
    x.trace.scalar(end, DType::F64)?.cast(x.dtype())?.broadcast(&x.reduce(Sum, axes)?.shape())
}

pub fn position<'a>(c: &Call<'a>, largest: bool) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let axis = c.axis(x, 0)?;
    let search =
        if largest { Operation::argmax() } else { Operation::argmin() }.axis(axis as isize);
    let found = match c.flag("select_last_index", false)? {
        true => x
            .flipped(axis)?
            .apply(search)?
            .apply(UnaryOp::Neg)?
            .plus(x.shape()[axis].saturating_sub(1))?,
        false => x.apply(search)?,
    };
    if c.flag("keepdims", true)? { found.unit(axis) } else { Ok(found) }
}

pub fn scan<'a>(c: &Call<'a>, op: ReduceOp) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let axis = x.axis(c.input(1)?.integer()?)?;
    let mut scan = Operation::scan(op).axis(axis as isize);
    if c.flag("exclusive", false)? {
        scan = scan.exclusive();
    }
    if c.flag("reverse", false)? {
        x.flipped(axis)?.apply(scan)?.flipped(axis)
    } else {
        x.apply(scan)
    }?
    .cast(x.dtype())
}

pub fn top_k<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let (x, k) =
        (c.input(0)?, count(c.given_integer("k")?.map_or_else(|| c.input(1)?.integer(), Ok)?)?);
    let choice =
        if c.flag("largest", true)? { Operation::top_k(k) } else { Operation::bottom_k(k) };
    x.apply_all(choice.axis(c.axis(x, -1)? as isize), &[])
}

pub fn softmax<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (given, is_old) = (c.input(0)?, c.node.opset < 13);
    let (axis, shape) = (c.axis(given, if is_old { 1 } else { -1 })?, given.shape());
    // Those took all the axes from that one on.
    let x = if is_old {
        given.regrouped(axis..shape.len(), &[shape[axis..].iter().product()])?
    } else {
        given
    };
    match &*c.node.operator_name {
        "Softmax" => x.apply(nn::Operation::softmax(axis as isize)),
        "LogSoftmax" => x.apply(nn::Operation::log_softmax(axis as isize)),
        _ => {
            let best = x.apply(Operation::argmax().axis(axis as isize))?.unit(axis)?;
            best.equal(c.trace.positions(x.shape()[axis], x.rank() - axis - 1)?)?.cast(x.dtype())
        }
    }?
    .reshape(&shape)
}

pub fn loss<'a>(c: &Call<'a>, log_probabilities: Symbol<'a>) -> Result<Symbol<'a>> {
    let reduction = match c.choice("reduction", &["mean", "sum", "none"])? {
        "mean" => Reduction::Mean,
        "sum" => Reduction::Sum,
        _ => Reduction::None,
    };
    let mut loss = c
        .given_integer("ignore_index")?
        .into_iter()
        .fold(nn::Operation::nll_loss(), nn::Operation::ignore);
    let mut inputs = vec![c.input(1)?];
    if let Some(weights) = c.optional(2)? {
        loss = loss.with_weights();
        inputs.push(weights);
    }
    log_probabilities.with(loss.reduction(reduction), &inputs)
}

pub fn cross_entropy<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let log_probabilities = c.input(0)?.apply(nn::Operation::log_softmax(1))?;
    Ok(vec![loss(c, log_probabilities)?, log_probabilities])
}
