//! The element-wise operators that are more than one of wootz's.

use crate::BinaryOp::{self, *};
use crate::graph::Op;
use crate::nn::Activation;
use crate::onnx::call::{Call, missing, unsupported};
use crate::onnx::symbol::{Operand, Symbol};
use crate::{DType, Result, UnaryOp};

pub fn fold<'a>(c: &Call<'a>, op: BinaryOp) -> Result<Symbol<'a>> {
    c.all()?[1..].iter().try_fold(c.input(0)?, |result, &x| result.binary(op, x))
}

pub fn cast<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, dtype) = (c.input(0)?, c.dtype("to")?.ok_or_else(|| missing("to"))?);
    if c.node.operator_name == "BitCast" { x.apply(Op::bitcast(dtype)) } else { x.cast(dtype) }
}

pub fn shift<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let op =
        if c.choice("direction", &["LEFT", "RIGHT"])? == "LEFT" { ShiftLeft } else { ShiftRight };
    c.input(0)?.binary(op, c.input(1)?)
}

pub fn clip<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    [("min", Max, 1), ("max", Min, 2)].into_iter().try_fold(
        c.input(0)?,
        |x, (name, op, position)| match (c.reals(name)?, c.optional(position)?) {
            (Some(&[bound]), _) => x.binary(op, bound),
            (_, Some(bound)) => x.binary(op, bound.reshape(&[])?),
            _ => Ok(x),
        },
    )
}

pub fn is_infinite<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    match (c.flag("detect_negative", true)?, c.flag("detect_positive", true)?) {
        (true, true) => x.apply(UnaryOp::Abs)?.equal(f64::INFINITY),
        (true, false) => x.equal(f64::NEG_INFINITY),
        (false, true) => x.equal(f64::INFINITY),
        (false, false) => x.less(x),
    }
}

pub fn modulo<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, y) = (c.input(0)?, c.input(1)?);
    if c.flag("fmod", false)? { x.binary(Rem, y) } else { floored_remainder(x, y) }
}

/// With the sign of the divisor.
pub fn floored_remainder<'a>(x: Symbol<'a>, y: Symbol<'a>) -> Result<Symbol<'a>> {
    let rest = x.binary(Rem, y)?;
    let is_astray = rest.less(0.0)?.unequal(y.less(0.0)?)?.min(rest.unequal(0.0)?)?;
    rest.plus(y)?.only_where(is_astray, rest)
}

pub fn power<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, mut y) = (c.input(0)?, c.input(1)?);
    if x.dtype() != y.dtype() && (x.dtype().is_float() || y.dtype().is_integral()) {
        y =
            y.cast(x.dtype().promote(if x.dtype().is_float() { DType::F32 } else { DType::Bool }))?;
    }
    x.with(Pow, &[y])?.cast(x.dtype())
}

pub fn prelu<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    x.times(c.input(1)?)?.only_where(x.less(0.0)?, x)
}

pub fn shrink<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (given, bias, lambda) = (c.input(0)?, c.real("bias", 0.0)?, c.real("lambd", 0.5)?);
    let x = given.cast(given.dtype().promote(DType::F32))?;
    let above = x.minus(bias)?.only_where(lambda.beside(x)?.less(x)?, 0.0)?;
    x.plus(bias)?.only_where(x.less(-lambda)?, above)?.cast(given.dtype())
}

pub fn sign<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let [zero, one] = [0.0.beside(x)?, 1.0.beside(x)?];
    one.only_where(zero.less(x)?, one.apply(UnaryOp::Neg)?.only_where(x.less(zero)?, x)?)
}

/// The activation with this name, which recurrent layers may have too.
pub fn activated<'a>(
    x: Symbol<'a>,
    name: &str,
    mut parameter: impl FnMut(&str, f64) -> Result<f64>,
) -> Result<Symbol<'a>> {
    use Activation::*;
    x.apply(match &*name.to_ascii_lowercase() {
        "affine" => Linear { scale: parameter("alpha", 1.0)?, shift: parameter("beta", 0.0)? },
        "celu" => Celu { alpha: parameter("alpha", 1.0)? },
        "elu" => Elu { alpha: parameter("alpha", 1.0)? },
        "hardsigmoid" => {
            let line = Linear { scale: parameter("alpha", 0.2)?, shift: parameter("beta", 0.5)? };
            return x.apply(line)?.apply(Clip { low: 0.0, high: 1.0 });
        }
        "hardswish" => HardSwish { low: -3.0, high: 3.0 },
        "leakyrelu" => LeakyRelu { slope: parameter("alpha", 0.01)? },
        "mish" => Mish,
        "relu" => Relu,
        "scaledtanh" => {
            ScaledTanh { scale: parameter("alpha", 1.0)?, slope: parameter("beta", 1.0)? }
        }
        "selu" => {
            let elu = Elu { alpha: parameter("alpha", 1.673_263_242_354_377_2)? };
            return x
                .apply(elu)?
                .apply(Linear { scale: parameter("gamma", 1.050_700_987_355_480_5)?, shift: 0.0 });
        }
        "sigmoid" => Sigmoid,
        "softplus" => Softplus { beta: 1.0, threshold: f64::INFINITY },
        "softsign" => Softsign,
        "swish" | "swiglu" => Swish { beta: parameter("alpha", 1.0)? },
        "tanh" => Tanh,
        "thresholdedrelu" => Threshold { threshold: parameter("alpha", 1.0)?, value: 0.0 },
        _ => return Err(unsupported(format_args!("the activation {name:?}"))),
    })
}

pub fn activation<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, name) = (c.input(0)?, &*c.node.operator_name);
    let y = match name {
        "Gelu" | "GeGLU" if c.choice("approximate", &["none", "tanh"])? == "tanh" => {
            x.apply(Activation::GeluTanh)
        }
        "Gelu" | "GeGLU" => x.apply(Activation::Gelu),
        _ => activated(x, name, |parameter, usual| c.real(parameter, usual)),
    }?;
    if name.ends_with("GLU") { y.times(c.input(1)?) } else { Ok(y) }
}

pub fn dropout<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let x = c.input(0)?;
    if c.optional(2)?.map_or(Ok(0), Symbol::integer)? != 0
        && c.optional(1)?.map_or(Ok(0.5), Symbol::real)? != 0.0
    {
        return Err(unsupported("Dropout in training mode"));
    }
    let kept = c.trace.scalar(1, if c.node.opset < 10 { x.dtype() } else { DType::Bool })?;
    Ok(vec![x, kept.broadcast(&x.shape())?])
}
