//! `--pool`, `--bnorm`, `--lnorm` and `--softmax`

use wootz::nn::{self, Activation};
use wootz::{Layout, Spec};

use super::super::layers::{Layer, packed, parameter};
use super::super::{choice, number};
use super::Steps;
use super::attributes::{PostOp, converted, post_ops, refuse_quantisation, separately};
use super::descriptor::{Keys, dimensions, each};
use super::settings::{Direction, Settings};
use crate::error::{Result, bad_input};

const EPSILON: f64 = 1.0 / 16.0;

/// What a layer's gradient reads besides the layer's inputs.
#[derive(Clone, Copy, PartialEq)]
enum Keeps {
    /// What it computes for the purpose.
    Extras,
    Output,
}

/// The layer in the direction that is asked for. The gradients of these inputs are the parameters'.
fn directed(
    layer: wootz::Result<Layer>,
    keeps: Keeps,
    parameters: &[usize],
    fused: &[PostOp],
    settings: &Settings<'_>,
) -> Steps {
    refuse_quantisation(settings)?;
    let (direction, y_type) = (settings.direction("FWD_D")?, settings.types()?[2]);
    let post_ops = [fused, &post_ops(settings)?].concat();
    let forward = |layer: &Layer, step| {
        Ok([
            vec![step],
            separately(&post_ops, layer.y())?,
            converted(layer.y(), y_type).into_iter().collect(),
        ]
        .concat())
    };
    Ok(layer.and_then(|layer| match direction {
        Direction::Inference => forward(&layer, layer.inference()),
        Direction::Forward | Direction::ForwardWithBias => forward(&layer, layer.training()?),
        _ if keeps == Keeps::Output => Ok(vec![layer.gradient_from_y()]),
        Direction::Data => Ok(vec![layer.gradient(&[0])?]),
        _ => Ok(vec![layer.gradient(&[&[0], parameters].concat())?]),
    }))
}

/// Whether each of these letters is among `--flags`.
fn flags<const N: usize>(settings: &Settings<'_>, letters: [char; N]) -> Result<[bool; N]> {
    let given = settings.text("flags").to_ascii_uppercase();
    match given.chars().find(|letter| !letters.contains(letter) && given != "NONE") {
        Some(letter) => Err(bad_input!("unknown flag {letter:?}; this driver's are {letters:?}")),
        None => Ok(letters.map(|letter| given != "NONE" && given.contains(letter))),
    }
}

/// With a scale and a shift if they are wanted, and their positions.
fn with_parameters(
    mut operation: nn::Operation,
    mut inputs: Vec<Spec>,
    vector: &Spec,
    [scales, shifts]: [bool; 2],
) -> (wootz::Result<Layer>, Vec<usize>) {
    let first = inputs.len();
    if scales {
        operation = operation.with_scale();
    }
    if shifts {
        operation = operation.with_bias();
    }
    inputs.resize(first + usize::from(scales) + usize::from(shifts), vector.clone());
    let positions = (first..inputs.len()).collect();
    (Layer::new(operation, inputs), positions)
}

pub fn pool(descriptor: &str, settings: &Settings<'_>) -> Steps {
    let keys = Keys::parse(descriptor, &["mb", "ic"], "iokspd")?;
    let axes = keys.window(false, true)?;
    let (taps, leading) =
        (each(&axes, |axis| axis.taps), [settings.batch(keys.or("mb", 2)?)?, keys.required("ic")?]);
    let algorithm = settings.or("alg", "max").trim_start_matches("pooling_");
    let operation = match choice(
        "algorithm",
        algorithm,
        &[("max", None), ("avg_np", Some(false)), ("avg_p", Some(true))],
    )? {
        None => nn::Operation::max_pool(&taps),
        Some(false) => nn::Operation::average_pool(&taps),
        Some(true) => nn::Operation::average_pool(&taps).count_padding(),
    };
    let operation = operation
        .stride(&each(&axes, |axis| axis.stride))
        .dilation(&each(&axes, |axis| axis.dilation))
        .padding(&each(&axes, |axis| axis.padding.map(|side| side.max(0))));
    let order = settings.image_order("tag", "abx", 2 + axes.len())?;
    let whole = packed(
        settings.types()?[0],
        &[&leading[..], &each(&axes, |axis| axis.inputs)].concat(),
        &order,
    )?;
    // A negative padding leaves out part of the source.
    let used = each(&axes, |axis| {
        axis.inputs.saturating_add_signed(axis.padding[0].min(0) + axis.padding[1].min(0))
    });
    let x = Spec::strided(
        whole.dtype(),
        Layout::new(&[&leading[..], &used].concat(), whole.layout().strides())?,
    );
    directed(
        Layer::new(operation, vec![x]).and_then(|layer| layer.with_order(&order)),
        Keeps::Extras,
        &[],
        &[],
        settings,
    )
}

pub fn batch_norm(descriptor: &str, settings: &Settings<'_>) -> Steps {
    let keys = Keys::parse(descriptor, &["mb", "ic", "eps"], "i")?;
    let shape =
        [vec![settings.batch(keys.or("mb", 2)?)?, keys.required("ic")?], keys.sizes()?].concat();
    let x =
        packed(settings.types()?[0], &shape, &settings.image_order("tag", "abx", shape.len())?)?;
    let [is_given, scales, shifts, rectifies, adds] = flags(settings, ['G', 'C', 'H', 'R', 'A'])?;
    let (vector, epsilon) = (parameter(&x, &shape[1..2])?, keys.epsilon(EPSILON)?);
    let (layer, parameters) = match is_given {
        true => with_parameters(
            nn::Operation::batch_norm_inference(epsilon),
            vec![x, vector.clone(), vector.clone()],
            &vector,
            [scales, shifts],
        ),
        false => {
            with_parameters(nn::Operation::batch_norm(epsilon), vec![x], &vector, [scales, shifts])
        }
    };
    let fused = [
        adds.then_some(PostOp::Sum(1.0)),
        (adds || rectifies).then_some(PostOp::Function(Activation::Relu)),
    ];
    directed(
        layer,
        Keeps::Extras,
        &parameters,
        &Vec::from_iter(fused.into_iter().flatten()),
        settings,
    )
}

pub fn layer_norm(descriptor: &str, settings: &Settings<'_>) -> Steps {
    let shape = dimensions(descriptor)?;
    let x = packed(settings.types()?[0], &shape, &settings.plain_order("tag", shape.len())?)?;
    let [is_given, scales, shifts, is_rms] = flags(settings, ['G', 'C', 'H', 'M'])?;
    if is_given {
        return layer_norm_of_given_statistics(&x, [scales, shifts], settings);
    }
    let operation = if is_rms {
        nn::Operation::rms_norm(1, EPSILON)
    } else {
        nn::Operation::layer_norm(1, EPSILON)
    };
    let vector = parameter(&x, &shape[shape.len() - 1..])?;
    let (layer, parameters) = with_parameters(operation, vec![x], &vector, [scales, shifts]);
    directed(layer, Keeps::Extras, &parameters, &[], settings)
}

/// Each row is a channel of a batch norm. The scale and the shift lie along the other axis, and so
/// are a second one.
fn layer_norm_of_given_statistics(x: &Spec, wanted: [bool; 2], settings: &Settings<'_>) -> Steps {
    let width = x.shape()[x.shape().len() - 1];
    let rows = x.layout().len() / width.max(1);
    let pass = |shape: &[usize], wanted| {
        let (x, vector) = (Spec::new(x.dtype(), shape)?, parameter(x, &shape[1..2])?);
        let (inputs, operation) =
            (vec![x, vector.clone(), vector.clone()], nn::Operation::batch_norm_inference(EPSILON));
        let (layer, parameters) = with_parameters(operation, inputs, &vector, wanted);
        directed(layer, Keeps::Extras, &parameters, &[], settings)
    };
    let first = pass(&[1, rows, width], [false; 2])?;
    let second = if wanted.contains(&true) { pass(&[rows, width], wanted)? } else { Ok(vec![]) };
    Ok(first.and_then(|first| Ok([first, second?].concat())))
}

pub fn softmax(descriptor: &str, settings: &Settings<'_>) -> Steps {
    let (mut shape, axis) = (dimensions(descriptor)?, number("--axis", settings.or("axis", "1"))?);
    shape[0] = settings.batch(shape[0])?;
    let order = settings.image_order("stag", "abx", shape.len())?;
    let operation = match choice(
        "algorithm",
        settings.or("alg", "SOFTMAX"),
        &[("SOFTMAX", false), ("LOGSOFTMAX", true)],
    )? {
        true => nn::Operation::log_softmax(axis),
        false => nn::Operation::softmax(axis),
    };
    let (x, y_order) = (
        packed(settings.types()?[0], &shape, &order)?,
        settings.order("dtag", "any", shape.len())?.unwrap_or(order),
    );
    directed(
        Layer::new(operation, vec![x]).and_then(|layer| layer.with_order(&y_order)),
        Keeps::Output,
        &[],
        &[],
        settings,
    )
}
