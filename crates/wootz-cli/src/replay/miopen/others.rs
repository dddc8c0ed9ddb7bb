//! `pool`, `bnorm`, `activ`, `softmax`, `lrn` and `gemm`

use wootz::nn::{self, Activation};
use wootz::{DType, Layout, Operation, Spec};

use super::super::layers::{Layer, blend, packed, parameter};
use super::super::number;
use super::Passes;
use super::flags::{Flags, Table, order};
use crate::error::{Result, bad_input};
use crate::measure::Step;

/// That of MIOpen's driver.
const EPSILON: f64 = 1e-3;
const MOMENTUM: f64 = 0.1;

#[rustfmt::skip]
pub const POOL: Table = &[
    ("W", "input", "100x3x32x32,NCHW"), ("m", "mode", "max"), ("z", "pad_mode", "default"),
    ("y", "win_h", "3"), ("x", "win_w", "3"), ("Z", "win_d", "3"),
    ("v", "pool_stride_h", "1"), ("u", "pool_stride_w", "1"), ("s", "pool_stride_d", "1"),
    ("p", "pad_h", "0"), ("q", "pad_w", "0"), ("o", "pad_d", "0"),
    ("M", "index_position", "0"), ("I", "index_type", "miopenIndexUint8"),
];
#[rustfmt::skip]
pub const BATCH_NORM: Table = &[
    ("n", "batchsize", "32"), ("c", "in_channels", "3"), ("H", "in_h", "32"), ("W", "in_w", "32"), ("D", "in_d", "0"),
    ("b", "back", "0"), ("m", "mode", "0"), ("s", "save", "0"), ("r", "run", "0"), ("L", "layout", ""),
    ("A", "alpha", "1"), ("B", "beta", "0"), ("i", "iter", "1"),
];
#[rustfmt::skip]
pub const ACTIVATION: Table = &[
    ("n", "batchsize", "100"), ("c", "in_channels", "3"), ("H", "in_h", "32"), ("W", "in_w", "32"),
    ("m", "mode", "3"), ("A", "alpha", "1"), ("B", "beta", "1"), ("G", "gamma", "1"),
];
#[rustfmt::skip]
pub const SOFTMAX: Table = &[
    ("n", "batchsize", "100"), ("c", "in_channels", "3"), ("H", "in_h", "32"), ("W", "in_w", "32"),
    ("a", "algorithm", "1"), ("m", "mode", "1"), ("A", "alpha", "1"), ("B", "beta", "0"),
];
#[rustfmt::skip]
pub const RESPONSE_NORM: Table = &[
    ("n", "batchsize", "100"), ("c", "in_channels", "3"), ("H", "in_h", "32"), ("W", "in_w", "32"),
    ("N", "lrnN", "5"), ("A", "alpha", "0.001"), ("B", "beta", "0.75"), ("K", "lrnK", "1"),
    ("m", "mode", "within"), ("b", "back", "1"),
];
#[rustfmt::skip]
pub const PRODUCT: Table = &[
    ("m", "a_h", "256"), ("n", "b_w", "256"), ("k", "a_w", "256"), ("b", "batch_count", "1"),
    ("u", "transA", "0"), ("v", "transB", "0"), ("C", "isColMajor", "0"), ("A", "alpha", "1"), ("B", "beta", "0"),
];

fn images(flags: &Flags<'_>) -> Result<Vec<usize>> {
    ["batchsize", "in_channels", "in_h", "in_w"]
        .into_iter()
        .map(|long| flags.count(long, 1))
        .collect()
}

/// Each image as one row.
fn flattened(shape: &[usize]) -> [usize; 2] {
    [shape[0], shape[1..].iter().copied().fold(1, usize::saturating_mul)]
}

/// Whether the result is scaled, or added to what was there.
fn is_blended(flags: &Flags<'_>) -> Result<bool> {
    Ok((flags.number("alpha")?, flags.number("beta")?) != (1.0, 0.0))
}

fn both_ways(flags: &Flags<'_>, operation: nn::Operation, x: Spec) -> Result<Passes> {
    let (layer, trains) =
        (|| Layer::new(operation.clone(), vec![x.clone()]), flags.count("forw", 0)? != 1);
    let forward =
        layer().and_then(|layer| if trains { layer.training() } else { Ok(layer.inference()) });
    let backward = layer().and_then(|layer| layer.gradient(&[0]));
    flags.wanted([
        ("forward", forward.map(|one| vec![one])),
        ("backward", backward.map(|one| vec![one])),
    ])
}

pub fn pool(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let input = flags.text("input");
    let (lengths, layout) = input.split_once(',').unwrap_or((input, ""));
    let shape: Vec<usize> =
        lengths.split(['x', 'X']).map(|one| number("an extent", one)).collect::<Result<_>>()?;
    if !(4..=5).contains(&shape.len()) {
        return Err(bad_input!("--input needs 4 or 5 extents, not {lengths:?}"));
    }
    // A log has strides in the layout's place.
    let x = if layout.starts_with(|first: char| first.is_ascii_digit()) {
        let strides: Vec<isize> =
            layout.split(['x', 'X']).map(|one| number("a stride", one)).collect::<Result<_>>()?;
        Spec::strided(dtype, Layout::new(&shape, &strides)?)
    } else {
        packed(dtype, &shape, &order(layout, shape.len())?)?
    };
    let (taps, strides) = (
        flags.spatial("win", shape.len() - 2, 1)?,
        flags.spatial("pool_stride", shape.len() - 2, 1)?,
    );
    let operation = match flags
        .choice("mode", &[("max", None), ("avg", Some(false)), ("avg_in", Some(true))])?
    {
        None => nn::Operation::max_pool(&taps),
        Some(false) => nn::Operation::average_pool(&taps),
        Some(true) => nn::Operation::average_pool(&taps).count_padding(),
    };
    both_ways(
        flags,
        operation.stride(&strides).padding(&flags.padding(&shape[2..], &taps, &strides)?),
        x,
    )
}

pub fn batch_norm(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let mut shape = images(flags)?;
    if let depth @ 1.. = flags.count("in_d", 0)? {
        shape.insert(2, depth);
    }
    let order = order(flags.text("layout"), shape.len())?;
    let x = match flags.choice("mode", &[("0", false), ("1", true)])? {
        true => packed(dtype, &shape, &order)?,
        false => Spec::new(dtype, &flattened(&shape))?,
    };
    let vector = parameter(&x, &x.shape()[1..2])?;
    let layer = |operation: nn::Operation, vectors| {
        Layer::new(
            operation.with_scale().with_bias(),
            [vec![x.clone()], vec![vector.clone(); vectors]].concat(),
        )
    };
    let (training, is_backward) = (nn::Operation::batch_norm(EPSILON), flags.switch("back")?);
    let mut passes = match flags.choice("forw", &[("0", 0), ("1", 1), ("2", 2)])? {
        0 if is_backward => vec![],
        2 if flags.switch("run")? => vec![(
            "inference",
            layer(nn::Operation::batch_norm_inference(EPSILON), 4).map(|one| one.inference()),
        )],
        2 => vec![("inference", layer(training.clone(), 2).map(|one| one.inference()))],
        _ if flags.switch("run")? => vec![(
            "training",
            layer(training.clone().with_running_statistics(MOMENTUM), 4).map(|one| one.inference()),
        )],
        _ if flags.switch("save")? => {
            vec![("training", layer(training.clone(), 2).and_then(|one| one.training()))]
        }
        _ => vec![("training", layer(training.clone(), 2).map(|one| one.inference()))],
    };
    passes.extend(
        is_backward
            .then(|| ("backward", layer(training, 2).and_then(|one| one.gradient(&[0, 1, 2])))),
    );
    let blended = is_blended(flags)?.then(|| blend(&x));
    Ok(passes
        .into_iter()
        .map(|(name, step)| {
            (name, step.map(|step| [step].into_iter().chain(blended.clone()).collect()))
        })
        .collect())
}

pub fn activation(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    use Activation::*;
    let (alpha, beta, gamma) =
        (flags.number("alpha")?, flags.number("beta")?, flags.number("gamma")?);
    let functions = [
        ("0", Identity),
        ("1", Sigmoid),
        ("2", ScaledTanh { scale: beta, slope: alpha }),
        ("3", Relu),
        ("4", Softplus { beta: 1.0, threshold: f64::INFINITY }),
        ("5", Abs),
        ("6", Power { shift: alpha, scale: beta, exponent: gamma }),
        ("7", Clip { low: 0.0, high: alpha }),
        ("8", LeakyRelu { slope: alpha }),
        ("9", Elu { alpha }),
    ];
    both_ways(
        flags,
        nn::Operation::activation(flags.choice("mode", &functions)?),
        Spec::new(dtype, &images(flags)?)?,
    )
}

pub fn softmax(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let x = match flags.choice("mode", &[("0", false), ("1", true)])? {
        true => Spec::new(dtype, &images(flags)?)?,
        false => Spec::new(dtype, &flattened(&images(flags)?))?,
    };
    let operation = match flags.choice("algorithm", &[("0", false), ("1", false), ("2", true)])? {
        true => nn::Operation::log_softmax(1),
        false => nn::Operation::softmax(1),
    };
    let blended = is_blended(flags)?.then(|| blend(&x));
    let pass = |step: fn(&Layer) -> Step| {
        Layer::new(operation.clone(), vec![x.clone()])
            .map(|layer| [step(&layer)].into_iter().chain(blended.clone()).collect())
    };
    flags.wanted([("forward", pass(Layer::inference)), ("backward", pass(Layer::gradient_from_y))])
}

pub fn response_norm(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let operation = nn::Operation::local_response_norm(
        flags.count("lrnN", 1)?,
        flags.number("alpha")?,
        flags.number("beta")?,
        flags.number("lrnK")?,
    );
    let is_within = flags.choice("mode", &[("within", true), ("cross", false)])?;
    both_ways(
        flags,
        if is_within { operation.within_channels() } else { operation },
        Spec::new(dtype, &images(flags)?)?,
    )
}

pub fn product(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let [batch, m, n, k] = ["batch_count", "a_h", "b_w", "a_w"].map(|long| flags.count(long, 1));
    let ((batch, m, n, k), by_columns) = ((batch?, m?, n?, k?), flags.switch("isColMajor")?);
    let matrices = |rows, columns, is_transposed: bool| {
        packed(
            dtype,
            &[batch, rows, columns],
            if is_transposed == by_columns { &[0, 1, 2] } else { &[0, 2, 1] },
        )
    };
    let (mut operation, c) = (Operation::einsum("bik,bkj->bij"), matrices(m, n, false)?);
    let mut inputs =
        vec![matrices(m, k, flags.switch("transA")?)?, matrices(k, n, flags.switch("transB")?)?];
    if flags.number::<f64>("beta")? != 0.0 {
        inputs.push(c.clone());
        operation = operation.with_addend();
    }
    Ok(vec![("forward", Ok(vec![Step::Tensor(operation, inputs, c)]))])
}
