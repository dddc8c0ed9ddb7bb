//! The operators that only move elements.

use wootz_core::invalid;

use crate::Result;
use crate::graph::Op;
use crate::nn::{Operation, PadMode};
use crate::onnx::call::{Call, count, counts};
use crate::onnx::symbol::{self, Symbol};
use crate::steps::views::broadcast_shapes;

/// A negative one counts from the end. It is then put between `least` and the end.
fn clamped(index: i64, extent: usize, least: i64) -> i64 {
    let extent = extent as i64;
    (if index < 0 { index + extent } else { index }).clamp(least, extent)
}

/// The listed axes of `x`, or its first ones, to go with so many entries of another list.
pub fn axes(x: Symbol<'_>, listed: Option<Vec<i64>>, entries: usize) -> Result<Vec<usize>> {
    let listed = listed.unwrap_or_else(|| (0..entries as i64).collect());
    let axes: Vec<_> = listed.iter().map(|&axis| x.axis(axis)).collect::<Result<_>>()?;
    if axes.len() != entries || (1..axes.len()).any(|at| axes[..at].contains(&axes[at])) {
        return Err(invalid!("{listed:?} are not {entries} distinct axes"));
    }
    Ok(axes)
}

pub fn shape<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let shape = c.input(0)?.shape();
    let [start, end] = [c.integer("start", 0)?, c.integer("end", i64::MAX)?]
        .map(|at| clamped(at, shape.len(), 0) as usize);
    let extents = Vec::from_iter(shape[start..end.max(start)].iter().map(|&extent| extent as i64));
    c.trace.table(&extents, &[extents.len()])
}

pub fn reshape<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, wanted, allows_zero) =
        (c.input(0)?, c.input(1)?.integers()?, c.flag("allowzero", false)?);
    let own = x.shape();
    let misfit = || invalid!("the shape {own:?} cannot become {wanted:?}");
    let extent = |(axis, &extent): (usize, &i64)| match extent {
        0 if !allows_zero => own.get(axis).copied(),
        -1 => Some(1),
        _ => usize::try_from(extent).ok(),
    };
    let mut shape: Vec<_> =
        wanted.iter().enumerate().map(extent).collect::<Option<_>>().ok_or_else(misfit)?;
    match Vec::from_iter((0..shape.len()).filter(|&axis| wanted[axis] == -1))[..] {
        [] => {}
        // An empty batch or cache leaves the other extents as they would be.
        [axis] => {
            let filled = |shape: &[usize]| {
                shape.iter().fold(1, |len: usize, &extent| len.saturating_mul(extent.max(1)))
            };
            shape[axis] = if shape.contains(&0) { filled(&own) } else { x.len() } / filled(&shape);
        }
        _ => return Err(misfit()),
    }
    x.reshape(&shape).map_err(|_| misfit())
}

pub fn flatten<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, given) = (c.input(0)?, c.integer("axis", 1)?);
    let (shape, axis) =
        (x.shape(), if given == x.rank() as i64 { x.rank() } else { x.axis(given)? });
    x.reshape(&[&shape[..axis], &shape[axis..]].map(|part| part.iter().product()))
}

pub fn squeeze<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, listed) = (c.input(0)?, c.list("axes", 1)?.filter(|axes| !axes.is_empty()));
    let (shape, listed) =
        (x.shape(), listed.map(|all| axes(x, Some(all.clone()), all.len())).transpose()?);
    let is_kept =
        |axis: &usize| listed.as_ref().map_or(shape[*axis] != 1, |listed| !listed.contains(axis));
    x.reshape(&Vec::from_iter((0..shape.len()).filter(is_kept).map(|axis| shape[axis])))
}

pub fn unsqueeze<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, listed) = (c.input(0)?, c.required_list("axes", 1)?);
    let rank = x.rank() + listed.len();
    let mut axes: Vec<_> = listed
        .iter()
        .map(|&axis| crate::steps::axis(axis as isize, rank))
        .collect::<Result<_>>()?;
    axes.sort_unstable();
    if !axes.is_sorted_by(|a, b| a < b) || rank > wootz_core::MAX_RANK {
        return Err(invalid!("an operand of {} axes cannot get the new axes {listed:?}", x.rank()));
    }
    let mut shape = x.shape();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    x.reshape(&shape)
}

pub fn transpose<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let order = c.integers("perm")?.map_or_else(|| (0..x.rank() as i64).rev().collect(), Vec::from);
    x.permute(&axes(x, Some(order), x.rank())?)
}

pub fn slice<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (mut x, starts, ends) =
        (c.input(0)?, c.required_list("starts", 1)?, c.required_list("ends", 2)?);
    let steps = c.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), steps.len()] != [starts.len(); 2] || steps.contains(&0) {
        return Err(invalid!("it cannot go from {starts:?} to {ends:?} in steps of {steps:?}"));
    }
    for (at, axis) in axes(x, c.list("axes", 3)?, starts.len())?.into_iter().enumerate() {
        let (extent, step) = (x.shape()[axis], steps[at]);
        let (start, distance) = if step > 0 {
            let start = clamped(starts[at], extent, 0);
            (start, clamped(ends[at], extent, 0) - start)
        } else {
            let start = clamped(starts[at], extent, 0).min(extent as i64 - 1);
            (start, start - clamped(ends[at], extent, -1))
        };
        let (start, length) = (
            start.max(0) as usize,
            (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as usize,
        );
        x = match length {
            _ if step == 1 || length <= 1 => x.slice(axis, start..start + length),
            _ => x.apply(Op::slice(axis as isize, start, length, step as isize)),
        }?;
    }
    Ok(x)
}

/// Pieces of these lengths, which cover the axis.
pub fn pieces<'a>(x: Symbol<'a>, axis: usize, lengths: &[usize]) -> Result<Vec<Symbol<'a>>> {
    if lengths.iter().try_fold(0_usize, |sum, &length| sum.checked_add(length))
        != Some(x.shape()[axis])
    {
        return Err(invalid!("axis {axis} of {:?} cannot be split into {lengths:?}", x.shape()));
    }
    let mut end = 0;
    let piece = |length: &usize| {
        end += length;
        x.slice(axis, end - length..end)
    };
    lengths.iter().map(piece).collect()
}

pub fn split<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let (x, parts) = (c.input(0)?, c.node.outputs.len().max(1));
    let axis = c.axis(x, 0)?;
    let (extent, each) = (x.shape()[axis], x.shape()[axis].div_ceil(parts));
    let even = || Ok((0..parts).map(|part| extent.saturating_sub(part * each).min(each)).collect());
    pieces(x, axis, &c.list("split", 1)?.map_or_else(even, |lengths| counts(&lengths))?)
}

pub fn concat<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let mut parts = c.all()?;
    // An empty cache may have any shape.
    if parts.iter().any(|part| part.len() > 0) {
        parts.retain(|part| part.len() > 0);
    }
    symbol::concat(&parts, c.axis(parts[0], 1)?)
}

pub fn expand<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    x.broadcast(&broadcast_shapes(&x.shape(), &counts(&c.input(1)?.integers()?)?)?)
}

pub fn tile<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, repeats) = (c.input(0)?, counts(&c.input(1)?.integers()?)?);
    if repeats.len() != x.rank() {
        return Err(invalid!("the shape {:?} cannot be repeated {repeats:?} times", x.shape()));
    }
    let pairs = Vec::from_iter(repeats.into_iter().zip(x.shape()));
    let apart = x.reshape(&Vec::from_iter(pairs.iter().flat_map(|pair| [1, pair.1])))?;
    let repeated =
        apart.broadcast(&Vec::from_iter(pairs.iter().flat_map(|pair| [pair.0, pair.1])))?;
    repeated.reshape(&Vec::from_iter(pairs.iter().map(|pair| pair.0 * pair.1)))
}

pub fn pad<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, amounts) = (c.input(0)?, c.required_list("pads", 1)?);
    let listed = c.list("axes", 3)?;
    let half = listed.as_ref().map_or(x.rank(), Vec::len);
    if amounts.len() != 2 * half {
        return Err(invalid!("{amounts:?} is not a padding of {half} axes"));
    }
    let mut padding = vec![[0; 2]; x.rank()];
    for (at, axis) in axes(x, listed, half)?.into_iter().enumerate() {
        padding[axis] = [amounts[at], amounts[half + at]].map(|amount| amount as isize);
    }
    let mode = match c.choice("mode", &["constant", "reflect", "edge", "wrap"])? {
        "reflect" => PadMode::Reflect,
        "edge" => PadMode::Replicate,
        "wrap" => PadMode::Circular,
        _ => {
            let value = c.optional(2)?.filter(|value| value.len() > 0);
            return match value.filter(|value| {
                !value.is_constant() || value.dtype().size() == 8 && value.dtype().is_integral()
            }) {
                Some(value) => {
                    let inside = c.trace.scalar(1, crate::DType::Bool)?.broadcast(&x.shape())?;
                    padded(x, &padding, 0.0)?
                        .only_where(padded(inside, &padding, 0.0)?, value.reshape(&[])?)
                }
                None => {
                    padded(x, &padding, value.map_or_else(|| c.real("value", 0.0), Symbol::real)?)
                }
            };
        }
    };
    x.apply(Operation::pad(&padding, mode))
}

/// The padding is of the last axes.
pub fn padded<'a>(x: Symbol<'a>, padding: &[[isize; 2]], value: f64) -> Result<Symbol<'a>> {
    if padding.iter().all(|&sides| sides == [0; 2]) {
        Ok(x)
    } else {
        x.apply(Operation::pad(padding, PadMode::Constant).fill(value))
    }
}

pub fn centre<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, wanted) = (c.input(0)?, c.input(1)?.integers()?);
    let mut padding = vec![[0; 2]; x.rank()];
    for (axis, &extent) in
        axes(x, c.integers("axes")?.map(Vec::from), wanted.len())?.into_iter().zip(&wanted)
    {
        let more = count(extent)? as isize - x.shape()[axis] as isize;
        padding[axis] = [more / 2, more - more / 2];
    }
    padded(x, &padding, 0.0)
}

/// From channels to blocks of pixels, or back.
pub fn blocks<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, side, is_depth_first) =
        (c.input(0)?, c.size("blocksize")?.max(1), c.choice("mode", &["DCR", "CRD"])? == "DCR");
    let ([n, channels, h, w], area) = (x.extents()?, side.saturating_mul(side));
    if c.node.operator_name == "SpaceToDepth" {
        let cut = x.reshape(&[n, channels, h / side, side, w / side, side])?;
        let order = if is_depth_first { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
        return cut.permute(&order)?.reshape(&[n, channels * area, h / side, w / side]);
    }
    match is_depth_first {
        true => x.reshape(&[n, side, side, channels / area, h, w])?.permute(&[0, 3, 4, 1, 5, 2]),
        false => x.reshape(&[n, channels / area, side, side, h, w])?.permute(&[0, 1, 4, 2, 5, 3]),
    }?
    .reshape(&[n, channels / area, h * side, w * side])
}
