//! Normalisations.

use super::shape::axes;
use crate::ReduceOp::{Mean, Sum};
use crate::nn::{Activation, Operation};
use crate::onnx::call::{Call, unsupported};
use crate::onnx::symbol::Symbol;
use crate::{DType, Result, UnaryOp};

fn epsilon(c: &Call<'_>) -> Result<f64> {
    c.real("epsilon", 1e-5)
}

/// With inputs 1 and 2 as the scale and the bias.
fn affine<'a>(c: &Call<'a>, operation: Operation) -> Result<Vec<Symbol<'a>>> {
    c.input(0)?.apply_all(operation.with_scale().with_bias(), &[c.input(1)?, c.input(2)?])
}

pub fn batch<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let (x, mean, variance) = (c.input(0)?, c.input(3)?, c.input(4)?);
    if !c.flag("training_mode", false)? {
        if c.wants(1) {
            return Err(unsupported("BatchNormalization in training mode before opset 14"));
        }
        let operation = Operation::batch_norm_inference(epsilon(c)?).with_scale().with_bias();
        return x.apply_all(operation, &[mean, variance, c.input(1)?, c.input(2)?]);
    }
    let (mut outputs, momentum) =
        (affine(c, Operation::batch_norm(epsilon(c)?).for_gradient())?, c.real("momentum", 0.9)?);
    for (own, old) in outputs[1..].iter_mut().zip([mean, variance]) {
        *own = own.times(1.0 - momentum)?.cast(old.dtype())?.plus(old.times(momentum)?)?;
    }
    Ok(outputs)
}

pub fn instance<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    Ok(affine(c, Operation::instance_norm(epsilon(c)?))?[0])
}

pub fn group<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, groups) = (c.input(0)?, c.size("num_groups")?);
    // Opset 18 has one of each for a group.
    let spread = |position| {
        let (given, channels) = (c.input(position)?.trailing(1)?, *x.shape().get(1).unwrap_or(&0));
        given.broadcast(&[given.len(), channels / given.len().max(1)])?.flat()
    };
    x.with(
        Operation::group_norm(groups, epsilon(c)?).with_scale().with_bias(),
        &[spread(1)?, spread(2)?],
    )
}

pub fn layer<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let (x, scale, epsilon) = (c.input(0)?, c.input(1)?, epsilon(c)?);
    let (axis, is_centred) = (c.axis(x, -1)?, c.node.operator_name == "LayerNormalization");
    let norm = if is_centred { Operation::layer_norm } else { Operation::rms_norm }(
        x.rank() - axis,
        epsilon,
    );
    // The compiler makes these the norm's own where their shapes allow.
    let mut outputs =
        vec![x.apply(norm.clone())?.cast(scale.dtype())?.times(scale)?.plus_any(c.optional(2)?)?];
    if c.wants(1) || c.wants(2) {
        let shape = [&x.shape()[..axis], &vec![1; x.rank() - axis][..]].concat();
        let mut statistics = x.apply_all(norm.for_gradient(), &[])?.split_off(1);
        let last = statistics.len() - 1;
        statistics[last] =
            statistics[last].plus(epsilon)?.apply(UnaryOp::Sqrt)?.apply(UnaryOp::Rcp)?;
        for statistic in statistics {
            outputs.push(
                statistic.reshape(&shape)?.cast(c.dtype("stash_type")?.unwrap_or(DType::F32))?,
            );
        }
    }
    Ok(outputs)
}

pub fn lp<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let axis = c.axis(x, -1)?;
    let norm = super::window::norm(x, c.integer("p", 2)?, |powers| powers.reduce(Sum, &[axis]))?;
    x.widened()?.over(norm)?.only_where(norm.unequal(0.0)?, 0.0)?.cast(x.dtype())
}

pub fn mean_variance<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (given, listed) = (c.input(0)?, c.integers("axes")?.unwrap_or(&[0, 2, 3]));
    let (x, axes) = (given.widened()?, axes(given, Some(listed.into()), listed.len())?);
    let centred = x.minus(x.reduce(Mean, &axes)?)?;
    let deviation = centred.apply(Activation::Square)?.reduce(Mean, &axes)?.apply(UnaryOp::Sqrt)?;
    centred.over(deviation.plus(c.real("epsilon", 1e-9)?)?)?.cast(given.dtype())
}

pub fn local_response<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, size) = (c.input(0)?, c.size("size")?);
    let norm = Operation::local_response_norm(
        size,
        c.real("alpha", 1e-4)?,
        c.real("beta", 0.75)?,
        c.real("bias", 1.0)?,
    );
    // An even window reaches further up the channels here, and further down in wootz.
    if size % 2 == 0 && x.rank() > 1 {
        x.flipped(1)?.apply(norm)?.flipped(1)
    } else {
        x.apply(norm)
    }
}
