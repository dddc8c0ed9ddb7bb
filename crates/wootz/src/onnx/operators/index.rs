//! Gathers and scatters. A scatter sorts its targets, so that every run gives the same result.

use wootz_core::invalid;

use super::elementwise::floored_remainder;
use crate::array::{Operation, Side};
use crate::onnx::call::{Call, count};
use crate::onnx::symbol::{Operand, Symbol, stack};
use crate::{BinaryOp, DType, Error, ReduceOp, Result};

/// Indices into an axis of this extent, as `i64`. A negative one counts from the end.
fn wrapped(indices: Symbol<'_>, extent: usize) -> Result<Symbol<'_>> {
    if !indices.dtype().is_integral() {
        return Err(Error::Type(format!("the indices are {}, not integers", indices.dtype())));
    }
    let indices = indices.cast(DType::I64)?;
    // One that is out of range stays as it is, for the error to name.
    let is_from_end =
        indices.less(0.0)?.min((-(extent as f64)).beside(indices)?.at_most(indices)?)?;
    is_from_end.cast(DType::I64)?.times(extent)?.plus(indices)
}

/// The same, through a look-up that refuses any that is out of range, before it is mixed with others.
fn checked(indices: Symbol<'_>, extent: usize) -> Result<Symbol<'_>> {
    indices.trace.positions(extent, 0)?.gather(0, wrapped(indices, extent)?)
}

pub fn gather<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, indices) = (c.input(0)?, c.input(1)?);
    let axis = c.axis(x, 0)?;
    let extent = x.shape()[axis];
    if !indices.is_constant() || indices.len() != 1 {
        return x.gather(axis, wrapped(indices, extent)?);
    }
    let index = indices.integer()?;
    let within = usize::try_from(if index < 0 { index + extent as i64 } else { index })
        .ok()
        .filter(|&at| at < extent);
    let at =
        within.ok_or_else(|| invalid!("index {index} is out of range for an axis of {extent}"))?;
    x.slice(axis, at..at + 1)?.regrouped(axis..axis + 1, &indices.shape())
}

/// The row-major positions in `x` of the elements that `indices` choose along an axis.
fn element_positions<'a>(x: Symbol<'a>, indices: Symbol<'a>, axis: usize) -> Result<Symbol<'a>> {
    let (shape, chosen) = (x.shape(), indices.shape());
    if shape.len() != chosen.len()
        || (0..shape.len()).any(|at| at != axis && chosen[at] > shape[at])
    {
        return Err(invalid!("indices of shape {chosen:?} do not suit data of shape {shape:?}"));
    }
    let step = |at: usize| shape[at + 1..].iter().product::<usize>();
    let mut others = (0..shape.len()).filter(|&at| at != axis && chosen[at] != 1);
    others.try_fold(checked(indices, shape[axis])?.times(step(axis))?, |sum, at| {
        sum.plus(x.trace.positions(chosen[at], shape.len() - at - 1)?.times(step(at))?)
    })
}

pub fn gather_elements<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    x.flat()?.gather(0, element_positions(x, c.input(1)?, c.axis(x, 0)?)?)
}

/// `x` with the axes that the last axis of `indices` counts, and the batches, as one; and the
/// positions along that.
fn slice_positions<'a>(
    x: Symbol<'a>,
    indices: Symbol<'a>,
    batches: usize,
) -> Result<[Symbol<'a>; 2]> {
    let (shape, chosen) = (x.shape(), indices.shape());
    let fits = |&(&depth, leading): &(&usize, &[usize])| {
        batches.saturating_add(depth) <= shape.len() && leading.starts_with(&shape[..batches])
    };
    let (&depth, leading) = chosen.split_last().filter(fits).ok_or_else(|| {
        invalid!("indices of shape {chosen:?} do not suit data of shape {shape:?}")
    })?;
    let first = x.trace.positions(shape[..batches].iter().product(), 0)?;
    let first =
        first.reshape(&[&shape[..batches], &vec![1; leading.len() - batches][..]].concat())?;
    let positions = (0..depth).try_fold(first.broadcast(leading)?, |sum, at| {
        let extent = shape[batches + at];
        sum.times(extent)?.plus(checked(indices.at(leading.len(), at)?, extent)?)
    })?;
    Ok([x.regrouped(0..batches + depth, &[shape[..batches + depth].iter().product()])?, positions])
}

pub fn gather_slices<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let [rows, positions] =
        slice_positions(c.input(0)?, c.input(1)?, count(c.integer("batch_dims", 0)?)?)?;
    rows.gather(0, positions)
}

/// Puts `updates` into the rows of `x` at `targets`. Of several for one row, the last wins.
fn scatter<'a>(
    c: &Call<'a>,
    x: Symbol<'a>,
    targets: Symbol<'a>,
    updates: Symbol<'a>,
) -> Result<Symbol<'a>> {
    let (shape, uses) = (x.shape(), targets.len());
    if updates.shape() != [targets.shape(), shape[1..].to_vec()].concat() {
        return Err(invalid!(
            "updates of shape {:?} do not suit {:?} targets in {shape:?}",
            updates.shape(),
            targets.shape()
        ));
    }
    if updates.len() == 0 {
        return Ok(x);
    }
    let fold = match c.choice("reduction", &["none", "add", "mul", "min", "max"])? {
        "add" => Some((ReduceOp::Sum, BinaryOp::Add)),
        "mul" => Some((ReduceOp::Prod, BinaryOp::Mul)),
        "min" => Some((ReduceOp::Min, BinaryOp::Min)),
        "max" => Some((ReduceOp::Max, BinaryOp::Max)),
        _ => None,
    };
    let width = updates.len() / uses;
    if fold.is_some() && shape.len() > 1 {
        let elements = targets.trailing(1)?.times(width)?.plus(c.trace.positions(width, 0)?)?;
        return scatter(c, x.flat()?, elements, updates.reshape(&[uses, width])?)?.reshape(&shape);
    }
    let [sorted, order] = targets.flat()?.apply_all(Operation::argsort().with_found(), &[])?[..]
    else {
        unreachable!("it has two")
    };
    let rows = c.trace.positions(shape[0], 0)?;
    let last = sorted.with(Operation::search(Side::Right), &[rows])?.minus(1.0)?.max(0.0)?;
    let is_hit = sorted.gather(0, last)?.equal(rows)?.trailing(shape.len() - 1)?;
    let updates = updates.regrouped(0..targets.rank(), &[uses])?.beside(x)?;
    let new = match fold {
        None => updates.gather(0, order.gather(0, last)?)?,
        Some((fold, op)) => {
            let folded = sorted.with(Operation::scan_by_key(fold), &[updates.gather(0, order)?])?;
            x.binary(op, folded.gather(0, last)?.cast(x.dtype())?)?
        }
    };
    new.only_where(is_hit, x)
}

pub fn scatter_elements<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    scatter(c, x.flat()?, element_positions(x, c.input(1)?, c.axis(x, 0)?)?, c.input(2)?)?
        .reshape(&x.shape())
}

pub fn scatter_slices<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let [rows, positions] = slice_positions(x, c.input(1)?, 0)?;
    scatter(c, rows, positions, c.input(2)?)?.reshape(&x.shape())
}

/// For each batch and each index along `axis`, the slice of `x` at `indices [batch, index]`.
fn gather_by_batch<'a>(
    x: Symbol<'a>,
    [batch, axis]: [usize; 2],
    indices: Symbol<'a>,
) -> Result<Symbol<'a>> {
    let order = Vec::from_iter(
        [batch, axis].into_iter().chain((0..x.rank()).filter(|&at| at != batch && at != axis)),
    );
    let [batches, extent] = [batch, axis].map(|at| x.shape()[at]);
    let rows = x.permute(&order)?.regrouped(0..2, &[batches * extent])?;
    let chosen = rows.gather(
        0,
        x.trace.positions(batches, 1)?.times(extent)?.plus(checked(indices, extent)?)?,
    )?;
    chosen.permute(&Vec::from_iter(
        (0..order.len()).filter_map(|axis| order.iter().position(|&at| at == axis)),
    ))
}

pub fn reverse_sequence<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, lengths) = (c.input(0)?, c.input(1)?.cast(DType::I64)?.trailing(1)?);
    let axes @ [_, time] =
        [x.axis(c.integer("batch_axis", 1)?)?, x.axis(c.integer("time_axis", 0)?)?];
    let steps = c.trace.positions(x.shape()[time], 0)?;
    gather_by_batch(
        x,
        axes,
        lengths.minus(1.0)?.minus(steps)?.only_where(steps.less(lengths)?, steps)?,
    )
}

pub fn write_cache<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (cache, update) = (c.input(0)?, c.input(1)?);
    let axis = c.axis(update, -2)?;
    let (shape, new) = (cache.shape(), update.shape()[axis]);
    if axis == 0 || shape.len() != update.rank() || new > shape[axis] {
        return Err(invalid!("{:?} cannot go into axis {axis} of {shape:?}", update.shape()));
    }
    if new == 0 {
        return Ok(cache);
    }
    let starts = c
        .optional(2)?
        .map_or_else(|| c.trace.scalar(0, DType::I64)?.broadcast(&shape[..1]), Ok)?
        .trailing(1)?;
    let steps = c.trace.positions(shape[axis], 0)?;
    let source = match c.choice("mode", &["linear", "circular"])? {
        "linear" => steps.minus(checked(starts, shape[axis] - new + 1)?)?,
        _ => floored_remainder(steps.minus(starts)?, shape[axis].beside(steps)?)?,
    };
    let within = source.max(0.0)?.min(new - 1)?;
    let hits = Vec::from_iter(
        (0..shape.len()).map(|at| if at == 0 || at == axis { shape[at] } else { 1 }),
    );
    gather_by_batch(update, [0, axis], within)?
        .only_where(within.equal(source)?.reshape(&hits)?, cache)
}

/// The row-major positions of the elements that are not zero. The graph holds only for that many.
fn positions_of_nonzero(x: Symbol<'_>) -> Result<Symbol<'_>> {
    let flags = x.flat()?.unequal(0.0)?;
    let found = count(flags.cast(DType::I64)?.reduce(ReduceOp::Sum, &[0])?.integer()?)?;
    x.trace.positions(x.len(), 0)?.with(Operation::select().capacity(found), &[flags])
}

pub fn nonzero<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let (shape, positions) = (x.shape(), positions_of_nonzero(x)?);
    if shape.is_empty() {
        return positions.unit(0)?.slice(0, 0..0);
    }
    let index = |axis: usize| {
        positions
            .over(shape[axis + 1..].iter().product::<usize>())?
            .binary(BinaryOp::Rem, shape[axis])
    };
    stack(&(0..shape.len()).map(index).collect::<Result<Vec<_>>>()?, 0)
}

pub fn compress<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, positions) = (c.input(0)?, positions_of_nonzero(c.input(1)?)?);
    match c.given_integer("axis")? {
        Some(axis) => x.gather(x.axis(axis)?, positions),
        None => x.flat()?.gather(0, positions),
    }
}
