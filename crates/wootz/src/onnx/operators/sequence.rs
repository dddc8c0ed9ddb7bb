//! Sequences of tensors inside a model. They are lists while it is traced, and cost nothing later.

use std::rc::Rc;

use wootz_core::invalid;

use super::shape::pieces;
use crate::onnx::call::{Call, count, counts};
use crate::onnx::symbol::{self, Symbol};
use crate::onnx::trace::Item;
use crate::{Error, Result};

fn members<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    match c.item(0)? {
        Item::Sequence(values) => Ok(values.iter().map(|&value| c.trace.symbol(value)).collect()),
        Item::Tensor(_) => Err(Error::Type("an operand is a tensor, not a sequence".into())),
    }
}

/// The position that an input gives among so many, or else the last that is allowed.
fn position(c: &Call<'_>, input: usize, len: usize, allowed: usize) -> Result<usize> {
    let given = c.optional(input)?.map_or(Ok(allowed as i64 - 1), Symbol::integer)?;
    let at = usize::try_from(if given < 0 { given + len as i64 } else { given })
        .ok()
        .filter(|&at| at < allowed);
    at.ok_or_else(|| invalid!("a sequence of {len} has no position {given}"))
}

pub fn at<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let all = members(c)?;
    Ok(all[position(c, 1, all.len(), all.len())?])
}

pub fn length<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    c.trace.table(&[members(c)?.len() as i64], &[])
}

pub fn concat<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (all, is_new) = (members(c)?, c.flag("new_axis", false)?);
    let rank = all.first().map_or(1, |first| first.rank()) + usize::from(is_new);
    let axis = crate::steps::axis(c.integer("axis", 0)? as isize, rank)?;
    if is_new { symbol::stack(&all, axis) } else { symbol::concat(&all, axis) }
}

pub fn make(c: &Call<'_>) -> Result<Vec<Item>> {
    let all = match &*c.node.operator_name {
        "SequenceEmpty" => Vec::new(),
        "SequenceConstruct" => c.all()?,
        "SplitToSequence" => split(c)?,
        "SequenceInsert" => {
            let mut all = members(c)?;
            all.insert(position(c, 2, all.len(), all.len() + 1)?, c.input(1)?);
            all
        }
        _ => {
            let mut all = members(c)?;
            all.remove(position(c, 1, all.len(), all.len())?);
            all
        }
    };
    Ok(vec![Item::Sequence(Rc::new(all.iter().map(|x| x.value).collect()))])
}

fn split<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let x = c.input(0)?;
    let axis = c.axis(x, 0)?;
    let extent = x.shape()[axis];
    let each = match c.optional(1)? {
        Some(lengths) if lengths.rank() > 0 => {
            return pieces(x, axis, &counts(&lengths.integers()?)?);
        }
        Some(each) => count(each.integer()?)?.max(1),
        None if c.flag("keepdims", true)? => 1,
        None => return (0..extent).map(|index| x.at(axis, index)).collect(),
    };
    (0..extent)
        .step_by(each)
        .map(|start| x.slice(axis, start..extent.min(start.saturating_add(each))))
        .collect()
}
