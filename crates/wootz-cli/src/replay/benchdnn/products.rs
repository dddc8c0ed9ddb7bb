//! `--conv`, `--deconv`, `--ip` and `--matmul`

use wootz::{DType, Precision, Spec, nn};

use super::super::choice;
use super::super::layers::{Layer, Order, channels_first, channels_last, packed};
use super::Steps;
use super::attributes::{PostOp, post_ops, quantisation, separately};
use super::descriptor::{Keys, dimensions, each};
use super::settings::{Direction, Settings, dtype};
use crate::error::bad_input;

/// A product before its types and attributes are applied.
struct Product {
    operation: nn::Operation,
    /// The shapes and the orders of `x` and `w`.
    factors: [(Vec<usize>, Order); 2],
    y_order: Order,
    channels: usize,
    has_bias: bool,
}

pub fn convolution(descriptor: &str, settings: &Settings<'_>) -> Steps {
    windowed(descriptor, settings, false)
}

pub fn transposed(descriptor: &str, settings: &Settings<'_>) -> Steps {
    windowed(descriptor, settings, true)
}

fn has_bias(direction: Direction) -> bool {
    matches!(direction, Direction::ForwardWithBias | Direction::WeightsAndBias)
}

fn windowed(descriptor: &str, settings: &Settings<'_>, is_transposed: bool) -> Steps {
    choice(
        "algorithm",
        settings.or("alg", "DIRECT"),
        &[("DIRECT", ()), ("WINO", ()), ("AUTO", ())],
    )?;
    let keys = Keys::parse(descriptor, &["g", "mb", "ic", "oc"], "iokspd")?;
    let (groups, inputs, channels) =
        (keys.or("g", 1)?.max(1), keys.required("ic")?, keys.required("oc")?);
    if !inputs.is_multiple_of(groups) || !channels.is_multiple_of(groups) {
        return Err(bad_input!("{groups} groups cannot share {inputs} and {channels} channels"));
    }
    let (axes, direction) = (keys.window(is_transposed, false)?, settings.direction("FWD_B")?);
    let (operation, w) = match is_transposed {
        false => (nn::Operation::convolution(), [channels, inputs / groups]),
        true => (nn::Operation::transposed_convolution(), [inputs, channels / groups]),
    };
    let operation = operation
        .groups(groups)
        .stride(&each(&axes, |axis| axis.stride))
        .dilation(&each(&axes, |axis| axis.dilation))
        .padding(&each(&axes, |axis| axis.padding));
    let x = [vec![settings.batch(keys.or("mb", 2)?)?, inputs], each(&axes, |axis| axis.inputs)]
        .concat();
    let (w, rank) = ([w.into(), each(&axes, |axis| axis.taps)].concat(), x.len());
    // A tag of grouped weights has one axis more, and only the plain one has a like among ours.
    let w_order = match settings.image_order("wtag", "any", rank) {
        Err(_)
            if groups > 1
                && settings.order("wtag", "any", rank + 1)? == Some(channels_first(rank + 1)) =>
        {
            channels_first(rank)
        }
        Err(_) if groups > 1 => channels_last(rank),
        order => order?,
    };
    let factors = [(x, settings.image_order("stag", "any", rank)?), (w, w_order)];
    let y_order = settings.image_order("dtag", "any", rank)?;
    Product { operation, factors, y_order, channels, has_bias: has_bias(direction) }
        .steps(direction, settings)
}

/// The source's spatial positions and the weights' lie in the same order, so they are one axis.
pub fn inner_product(descriptor: &str, settings: &Settings<'_>) -> Steps {
    let (keys, direction) =
        (Keys::parse(descriptor, &["mb", "ic", "oc"], "i")?, settings.direction("FWD_B")?);
    let (sizes, channels) = (keys.sizes()?, keys.required("oc")?);
    let depth = sizes.iter().copied().fold(keys.required("ic")?, usize::saturating_mul);
    let as_matrix = |name, rank| {
        settings
            .plain_order(name, rank)
            .map(|order| if order[rank - 1] == 0 { vec![1, 0] } else { vec![0, 1] })
    };
    let factors = [
        (vec![settings.batch(keys.or("mb", 2)?)?, depth], as_matrix("stag", 2 + sizes.len())?),
        (vec![channels, depth], as_matrix("wtag", 2 + sizes.len())?),
    ];
    let (operation, y_order) = (nn::Operation::linear(), as_matrix("dtag", 2)?);
    Product { operation, factors, y_order, channels, has_bias: has_bias(direction) }
        .steps(direction, settings)
}

pub fn matmul(descriptor: &str, settings: &Settings<'_>) -> Steps {
    let shapes: Vec<_> = descriptor.split(':').map(dimensions).collect::<Result<_, _>>()?;
    let rank = shapes[0].len();
    if !(2..=3).contains(&shapes.len())
        || rank < 2
        || shapes.iter().any(|shape| shape.len() != rank)
    {
        return Err(bad_input!("it is not two or three shapes of one rank, as in 4x8:8x16"));
    }
    let factors = [
        (shapes[0].clone(), settings.plain_order("stag", rank)?),
        (shapes[1].clone(), settings.plain_order("wtag", rank)?),
    ];
    let (operation, y_order) = (nn::Operation::matmul(), settings.plain_order("dtag", rank)?);
    let has_bias = !["", "undef"].contains(&settings.text("bia-dt"));
    Product { operation, factors, y_order, channels: shapes[1][rank - 1], has_bias }
        .steps(Direction::Inference, settings)
}

impl Product {
    fn steps(self, direction: Direction, settings: &Settings<'_>) -> Steps {
        let [x_type, w_type, y_type] = settings.types()?;
        let modes = [
            ("strict", Precision::Full),
            ("tf32", Precision::Tf32),
            ("f16", Precision::F16),
            ("bf16", Precision::Bf16),
            ("any", Precision::Bf16),
        ];
        let precision = choice("fpmath mode", settings.or("attr-fpmath", "strict"), &modes)?;
        let real = if x_type.is_float() { x_type } else { DType::F32 };
        let bias_type = if self.has_bias && !settings.text("bia-dt").is_empty() {
            dtype(settings.text("bia-dt"))?
        } else {
            real
        };
        let (scales, zeros) =
            (quantisation(settings, "attr-scales")?, quantisation(settings, "attr-zero-points")?);
        let post_ops = post_ops(settings)?;
        let gradient: &[usize] = match direction {
            Direction::Data => &[0],
            Direction::Weights => &[1],
            Direction::WeightsAndBias => &[1, 2],
            Direction::DataAndParameters => &[0, 1],
            _ => &[],
        };
        let steps = || {
            let [(x, x_order), (w, w_order)] = &self.factors;
            let mut inputs = vec![packed(x_type, x, x_order)?, packed(w_type, w, w_order)?];
            let mut operation = self.operation.precision(precision);
            let shape = Layer::new(operation.clone(), inputs.clone())?.y().shape().to_vec();
            let vector = |dtype, varies: bool| {
                Spec::new(dtype, if varies { std::slice::from_ref(&self.channels) } else { &[] })
            };
            if zeros[0].or(zeros[1]).is_some() {
                inputs.extend([vector(x_type, false)?, vector(w_type, zeros[1] == Some(true))?]);
                operation = operation.with_zero_points();
            }
            if scales.iter().any(Option::is_some) {
                inputs.push(vector(DType::F32, scales[1] == Some(true))?);
                operation = operation.with_scale();
            }
            if self.has_bias {
                inputs.push(vector(bias_type, true)?);
                operation = operation.with_bias();
            }
            if !gradient.is_empty() {
                return Ok(vec![
                    Layer::new(operation, inputs)?.with_order(&self.y_order)?.gradient(gradient)?,
                ]);
            }
            // The epilogue takes a plain sum and then a function. Anything else follows it.
            let mut rest = &post_ops[..];
            if let [PostOp::Sum(1.0), others @ ..] = rest {
                inputs.push(packed(y_type, &shape, &self.y_order)?);
                (operation, rest) = (operation.with_residual(), others);
            }
            if let [PostOp::Function(function), others @ ..] = rest {
                (operation, rest) = (operation.with_activation(*function), others);
            }
            if y_type.size() == 1 {
                inputs.extend([vector(DType::F32, false)?, vector(y_type, false)?]);
                operation = operation.with_quantized_output();
            } else {
                operation = operation.output_dtype(y_type);
            }
            let layer = Layer::new(operation, inputs)?.with_order(&self.y_order)?;
            Ok([vec![layer.inference()], separately(rest, layer.y())?].concat())
        };
        Ok(steps())
    }
}
