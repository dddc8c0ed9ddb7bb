//! Post-ops, scales and zero points.

use wootz::nn::{self, Activation};
use wootz::{BinaryOp, DType, Layout, Operation, Spec};

use super::super::layers::{Layer, blend};
use super::super::{choice, number};
use super::settings::{Settings, dtype};
use crate::error::{Result, bad_input};
use crate::measure::Step;

#[derive(Clone, Copy)]
pub enum PostOp {
    /// With its scale.
    Sum(f64),
    Function(Activation),
    /// With another tensor, which varies along the axes whose bits are set.
    Binary(BinaryOp, DType, u32),
}

fn entries<'a>(settings: &Settings<'a>, name: &str) -> impl Iterator<Item = Vec<&'a str>> {
    settings.text(name).split('+').filter(|one| !one.is_empty()).map(|one| one.split(':').collect())
}

/// A number, or a policy's name.
fn mask(text: &str) -> Result<u32> {
    let text = text.to_ascii_lowercase();
    match text.strip_prefix("per_dim_") {
        Some(axes) => axes
            .split("")
            .filter(|one| !one.is_empty())
            .try_fold(0, |mask, axis| Ok(mask | 1 << number::<u8>("an axis", axis)?)),
        None => text.parse().or_else(|_| {
            choice("policy", &text, &[("common", 0), ("per_oc", 2), ("per_tensor", u32::MAX)])
        }),
    }
}

pub fn post_ops(settings: &Settings<'_>) -> Result<Vec<PostOp>> {
    entries(settings, "attr-post-ops").map(|parts| post_op(&parts)).collect()
}

fn post_op(parts: &[&str]) -> Result<PostOp> {
    use Activation::*;
    use BinaryOp::{Add, Div, Equal, Less, LessEqual, Max, Min, Mul, NotEqual, Sub};
    let joins = [
        ("add", Add),
        ("sub", Sub),
        ("mul", Mul),
        ("div", Div),
        ("max", Max),
        ("min", Min),
        ("eq", Equal),
        ("ne", NotEqual),
        ("lt", Less),
        ("le", LessEqual),
        ("gt", Less),
        ("ge", LessEqual),
    ];
    if let Ok(join) = choice("", parts[0], &joins) {
        return Ok(PostOp::Binary(
            join,
            dtype(parts.get(1).unwrap_or(&"f32"))?,
            mask(parts.get(2).unwrap_or(&"0"))?,
        ));
    }
    let parameter = |at: usize, usual| {
        parts.get(at).map_or(Ok(usual), |text| number("a post-op's parameter", text))
    };
    if parts[0].eq_ignore_ascii_case("sum") {
        return parameter(1, 1.0).map(PostOp::Sum);
    }
    let (alpha, beta) = (parameter(1, 0.0)?, parameter(2, 0.0)?);
    let (low, high) = (-beta / alpha, (1.0 - beta) / alpha);
    let functions = [
        ("relu", if alpha == 0.0 { Relu } else { LeakyRelu { slope: alpha } }),
        ("tanh", Tanh),
        ("elu", Elu { alpha }),
        ("square", Square),
        ("abs", Abs),
        ("sqrt", Sqrt),
        ("linear", Linear { scale: alpha, shift: beta }),
        ("soft_relu", Softplus { beta: alpha, threshold: f64::INFINITY }),
        ("hardsigmoid", HardSigmoid { low, high }),
        ("logistic", Sigmoid),
        ("exp", Exp),
        ("gelu_tanh", GeluTanh),
        ("swish", Swish { beta: alpha }),
        ("log", Log),
        ("clip", Clip { low: alpha, high: beta }),
        ("clip_v2", Clip { low: alpha, high: beta }),
        ("pow", Pow { scale: alpha, exponent: beta }),
        ("gelu_erf", Gelu),
        ("round", Round),
        ("mish", Mish),
        ("hardswish", HardSwish { low, high }),
    ];
    choice("post-op", parts[0].trim_start_matches("eltwise_"), &functions).map(PostOp::Function)
}

/// For the source, the weights and the destination: none, or whether it varies along the channels.
pub fn quantisation(settings: &Settings<'_>, name: &str) -> Result<[Option<bool>; 3]> {
    let mut found = [None; 3];
    for parts in entries(settings, name) {
        let at: usize = choice("argument", parts[0], &[("src", 0), ("wei", 1), ("dst", 2)])?;
        found[at] = Some(mask(parts.get(1).unwrap_or(&"common"))? != 0);
    }
    Ok(found)
}

/// Each as a kernel of its own, on a result like `y`.
pub fn separately(post_ops: &[PostOp], y: &Spec) -> wootz::Result<Vec<Step>> {
    let step = |post_op: &PostOp| match *post_op {
        PostOp::Sum(_) => Ok(blend(y)),
        PostOp::Function(function) => {
            Ok(Layer::new(nn::Operation::activation(function), vec![y.clone()])?.inference())
        }
        PostOp::Binary(join, dtype, mask) => {
            let extent = |(axis, &extent): (usize, &usize)| {
                if mask >> axis.min(31) & 1 == 1 { extent } else { 1 }
            };
            let other =
                Layout::row_major(&Vec::from_iter(y.shape().iter().enumerate().map(extent)))?;
            let inputs = vec![y.clone(), Spec::strided(dtype, other)];
            Ok(Step::Tensor(Operation::elementwise(&[join], "...,...->..."), inputs, y.clone()))
        }
    };
    post_ops.iter().map(step).collect()
}

/// A conversion of the result, if it needs one.
pub fn converted(y: &Spec, dtype: DType) -> Option<Step> {
    let output = Spec::strided(dtype, y.layout().clone());
    (y.dtype() != dtype).then(|| Step::Tensor(Operation::einsum("..."), vec![y.clone()], output))
}

pub fn refuse_quantisation(settings: &Settings<'_>) -> Result<()> {
    match ["attr-scales", "attr-zero-points"]
        .into_iter()
        .find(|name| !settings.text(name).is_empty())
    {
        Some(name) => Err(bad_input!("--{name} is only for conv, deconv, ip and matmul")),
        None => Ok(()),
    }
}
