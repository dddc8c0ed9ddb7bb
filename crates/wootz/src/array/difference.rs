//! Lowers an adjacent difference to element-wise steps over shifted slices.

use wootz_core::array::Algorithm;
use wootz_core::{Expr, invalid};

use super::Side;
use super::lowering::Lowering;
use super::operation::assignment;
use crate::steps::Slot;
use crate::{BinaryOp, DType, Error, Result, UnaryOp};

impl Lowering<'_> {
    pub fn difference(&mut self, side: Side, operator: Option<&str>) -> Result<()> {
        let (_, values) = self.listed_inputs()?.remove(0);
        let shape = values.outer_shape(self.recipe.item_axes)?.to_vec();
        let mut values =
            if self.recipe.in_place { self.steps.packed_copy(&values)? } else { values };
        let dtype = self.recipe.dtype.unwrap_or(values.dtype);
        let axis = self.axis(shape.len())?;
        let keeps_shape = self.next_given().is_some_and(|given| given.shape() == values.shape());
        let results = if axis.is_some() {
            self.output(dtype, values.shape())?
        } else {
            let whole = values.shape().to_vec();
            values = match values.flattened(shape.len())? {
                Some(flat) => flat,
                None => flatten(&self.steps.packed_copy(&values)?, shape.len())?,
            };
            match keeps_shape {
                true => flatten(&self.output(dtype, &whole)?, shape.len())?,
                false => self.output(dtype, values.shape())?,
            }
        };
        let (from, to) = (values.dtype, results.dtype);
        if !from.converts_safely_to(to) || (to == DType::Bool && operator.is_none()) {
            return Err(Error::Type(format!("differences of {from} cannot be {to}")));
        }

        let (outer, axis) = axis.map_or((1, 0), |axis| (shape.len(), axis));
        let len = values.shape()[axis];
        let (one, pairs) = (len.min(1), len.saturating_sub(1));
        let (lone, paired, neighbours) = match side {
            Side::Left => (0..one, one..len, 0..pairs),
            Side::Right => (pairs..len, 0..pairs, one..len),
        };
        self.steps.copy(&values.slice(axis, lone.clone())?, &results.slice(axis, lone)?)?;
        let inputs = [values.slice(axis, paired.clone())?, values.slice(axis, neighbours)?];
        let results = results.slice(axis, paired)?;
        let Some(operator) = operator else {
            let minus = Expr::Input(0).binary(BinaryOp::Add, Expr::Input(1).unary(UnaryOp::Neg));
            return self.steps.map(minus, &inputs.each_ref(), &results);
        };
        let algorithm = Algorithm::ForEach { body: assignment(operator).into(), update: false };
        self.each(algorithm, outer, &inputs, &[results])
    }
}

fn flatten(slot: &Slot, outer: usize) -> Result<Slot> {
    let refusal =
        || invalid!("the output, laid out as {}, must be packed in this case", slot.layout);
    slot.flattened(outer)?.ok_or_else(refusal)
}
