//! Attention, and rotary position embeddings.

use wootz_core::invalid;

use super::product::matmul;
use super::shape::padded;
use crate::nn::Operation;
use crate::onnx::call::{Call, count};
use crate::onnx::symbol::{Operand, Symbol, concat, stack};
use crate::{DType, ReduceOp, Result, UnaryOp};

const HIDDEN: f64 = f64::NEG_INFINITY;

/// As `[batch, heads, positions, width]`.
fn with_heads<'a>(c: &Call<'a>, x: Symbol<'a>, attribute: &str) -> Result<Symbol<'a>> {
    let Ok([_, _, width]) = x.extents() else { return Ok(x) };
    let heads = c.size(attribute)?.max(1);
    x.regrouped(2..3, &[heads, width / heads])?.permute(&[0, 2, 1, 3])
}

/// With as many axes as `like` had.
fn without_heads<'a>(y: Symbol<'a>, like: Symbol<'a>) -> Result<Symbol<'a>> {
    let [_, heads, _, width] = y.extents()?;
    if like.rank() == 3 {
        y.permute(&[0, 2, 1, 3])?.regrouped(2..4, &[heads * width])
    } else {
        Ok(y)
    }
}

pub fn attention<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let q = with_heads(c, c.input(0)?, "q_num_heads")?;
    let present = |new, past| {
        concat(
            &Vec::from_iter(c.optional(past)?.into_iter().chain([with_heads(
                c,
                c.input(new)?,
                "kv_num_heads",
            )?])),
            2,
        )
    };
    let (k, v) = (present(1, 4)?, present(2, 5)?);
    let ([_, heads, queries, depth], [_, groups, keys, _]) = (q.extents()?, k.extents()?);
    let (scale, cap) = (c.real("scale", (depth as f64).sqrt().recip())?, c.real("softcap", 0.0)?);
    let (past, lengths) = (c.optional(4)?.map_or(0, |past| past.shape()[2]), c.optional(6)?);
    let is_fused = cap == 0.0 && !c.wants(3);
    let is_causal_in_kernel = c.flag("is_causal", false)? && is_fused && lengths.is_none();
    let bias = bias(c, q, [queries, keys], past, is_causal_in_kernel)?;
    if is_fused {
        let mut operation = Operation::attention().score_scale(scale);
        operation = if is_causal_in_kernel { operation.causal(past as isize) } else { operation };
        operation = if bias.is_some() { operation.with_mask() } else { operation };
        let y =
            q.with(operation, &Vec::from_iter([k, v.cast(q.dtype())?].into_iter().chain(bias)))?;
        return Ok(vec![without_heads(y, c.input(0)?)?, k, v]);
    }
    let repeated = |x: Symbol<'a>| {
        let [batch, _, positions, width] = x.extents()?;
        x.widened()?
            .unit(2)?
            .broadcast(&[batch, groups, heads / groups.max(1), positions, width])?
            .regrouped(1..3, &[heads])
    };
    let scores = matmul(q.widened()?, repeated(k)?.permute(&[0, 1, 3, 2])?, None)?.times(scale)?;
    let capped =
        if cap > 0.0 { scores.over(cap)?.apply(UnaryOp::Tanh)?.times(cap)? } else { scores };
    let biased = capped.plus_any(bias.map(Symbol::widened).transpose()?)?;
    let mut weights = biased.apply(Operation::softmax(-1))?;
    if bias.is_some() && keys > 0 {
        weights = weights.only_where(biased.reduce(ReduceOp::Max, &[3])?.unequal(HIDDEN)?, 0.0)?;
    }
    let y = matmul(weights, repeated(v)?.cast(weights.dtype())?, None)?.cast(q.dtype())?;
    let mode = c.integer("qk_matmul_output_mode", 0)?;
    let shown = [scores, capped, biased, weights]
        .get(count(mode)?)
        .copied()
        .ok_or_else(|| invalid!("its qk_matmul_output_mode is {mode}"))?;
    Ok(vec![without_heads(y, c.input(0)?)?, k, v, shown.cast(q.dtype())?])
}

/// What is added to the scores, in the type of `q`.
fn bias<'a>(
    c: &Call<'a>,
    q: Symbol<'a>,
    [queries, keys]: [usize; 2],
    past: usize,
    is_causal_in_kernel: bool,
) -> Result<Option<Symbol<'a>>> {
    let (zero, key) = (0.0.beside(q)?, c.trace.positions(keys, 0)?);
    let lengths =
        c.optional(6)?.map(|lengths| lengths.cast(DType::I64)?.trailing(3)).transpose()?;
    let first = lengths.map_or_else(|| past.beside(key), |lengths| lengths.minus(queries))?;
    let ahead = key.minus(c.trace.positions(queries, 1)?.plus(first)?)?;
    let mut conditions = Vec::from_iter(lengths.map(|lengths| key.less(lengths)));
    if c.flag("is_causal", false)? && !is_causal_in_kernel {
        conditions.push(ahead.at_most(0.0));
    }
    for (name, distance) in
        [("right_window_size", ahead), ("left_window_size", ahead.apply(UnaryOp::Neg)?)]
    {
        conditions
            .extend(usize::try_from(c.integer(name, -1)?).ok().map(|size| distance.at_most(size)));
    }
    let mut bias = None;
    if let Some(mask) = c.optional(3)? {
        let additive = if mask.dtype() == DType::Bool {
            zero.only_where(mask, HIDDEN)?
        } else {
            mask.cast(q.dtype())?
        };
        let short = keys.saturating_sub(*mask.shape().last().unwrap_or(&keys));
        bias = Some(padded(additive, &[[0, short as isize]], HIDDEN)?);
    }
    conditions.into_iter().try_fold(bias, |bias, condition| {
        bias.unwrap_or(zero).only_where(condition?, HIDDEN).map(Some)
    })
}

pub fn rotary<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = with_heads(c, c.input(0)?, "num_heads")?;
    let [.., width] = x.extents::<4>()?;
    let turned = Some(count(c.integer("rotary_embedding_dim", 0)?)?)
        .filter(|&turned| turned > 0)
        .unwrap_or(width);
    let table = |position| {
        let table = c.input(position)?;
        c.optional(3)?
            .map_or(Ok(table), |ids| table.gather(table.axis(0)?, ids))?
            .slice(2, 0..turned / 2)?
            .unit(1)
    };
    let (cosine, sine, is_interleaved) = (table(1)?, table(2)?, c.flag("interleaved", false)?);
    let (halves, axis) = if is_interleaved { ([turned / 2, 2], 4) } else { ([2, turned / 2], 3) };
    let pairs = x.slice(3, 0..turned)?.regrouped(3..4, &halves)?;
    let (a, b) = (pairs.at(axis, 0)?, pairs.at(axis, 1)?);
    let rotated = [a.times(cosine)?.minus(b.times(sine)?)?, a.times(sine)?.plus(b.times(cosine)?)?];
    let mut parts = vec![stack(&rotated, axis)?.regrouped(3..5, &[turned])?];
    if turned < width {
        parts.push(x.slice(3, turned..width)?);
    }
    without_heads(concat(&parts, 3)?, c.input(0)?)
}
