//! A batch norm with given statistics, as the scale and the bias of the convolution before it.
//!
//! The kernel applies both as it stores, so the weights are neither copied nor rounded again.

use super::Matcher;
use crate::graph::{Op, Value};
use crate::nn::recipe::{Layer, Options, Product};
use crate::{BinaryOp, DType, UnaryOp};

pub(super) fn fold(matcher: &mut Matcher<'_>, root: Value) -> Option<Value> {
    let (Layer::BatchNormInference { epsilon }, norm, &[x, ref parameters @ ..]) =
        matcher.layer(root)?
    else {
        return None;
    };
    let (
        Layer::Product(Product::Convolution | Product::Transposed),
        options,
        &[image, w, ref given @ ..],
    ) = matcher.layer(x)?
    else {
        return None;
    };
    let Options {
        scale: false,
        residual: false,
        activation: None,
        quantized_output: false,
        zero_points: false,
        ..
    } = options
    else {
        return None;
    };
    if !matcher.has_readers(x, 1) || !matcher.graph.dtype(image).is_float() {
        return None;
    }
    let kind = matcher
        .graph
        .producer(x)?
        .kind
        .with_options(|options| (options.scale, options.bias) = (true, true));
    let (epsilon, has_scale, has_shift, bias) =
        (epsilon.get(), norm.scale, norm.bias, given.first().copied());
    let wide = matcher.graph.dtype(x).promote(DType::F32);
    let parameters =
        Vec::from(parameters).into_iter().map(|one| matcher.add(Op::cast(wide), &[one]));
    let parameters: Vec<_> = parameters.collect::<Option<_>>()?;

    let [epsilon, zero, one] =
        [epsilon, 0.0, 1.0].map(|number| matcher.graph.scalar(number, wide).ok());
    let padded = matcher.add(BinaryOp::Add, &[parameters[1], epsilon?])?;
    let deviation = matcher.add(UnaryOp::Sqrt, &[padded])?;
    let scale =
        matcher.add(BinaryOp::Div, &[if has_scale { parameters[2] } else { one? }, deviation])?;
    let centred = matcher.add(BinaryOp::Sub, &[bias.or(zero)?, parameters[0]])?;
    let mut shift = matcher.add(BinaryOp::Mul, &[centred, scale])?;
    if has_shift {
        shift = matcher.add(BinaryOp::Add, &[shift, *parameters.last()?])?;
    }
    matcher.add(kind, &[image, w, scale, shift])
}
