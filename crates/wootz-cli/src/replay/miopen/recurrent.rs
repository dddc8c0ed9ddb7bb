//! `rnn`

use wootz::nn::{self, Cell, Direction};
use wootz::{DType, Spec};

use super::super::layers::Layer;
use super::super::number;
use super::Passes;
use super::flags::{Flags, Table};
use crate::error::{Result, bad_input};

/// Of layers times steps, each of which is planned.
const MOST_CELLS: usize = 100_000;

#[rustfmt::skip]
pub const FLAGS: Table = &[
    ("m", "mode", "tanh"), ("l", "num_layer", "1"), ("k", "seq_len", "1"), ("n", "batchsize", "4"),
    ("W", "in_h", "32"), ("H", "hid_h", "32"), ("r", "bidirection", "0"), ("b", "bias", "0"),
    ("p", "inputmode", "0"), ("q", "use_padding", "0"), ("c", "fwdtype", "0"),
    ("U", "use_dropout", "0"), ("P", "dropout", "0"), ("i", "iter", "1"),
];

pub fn passes(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let cells = [
        ("relu", (Cell::Relu, 1)),
        ("tanh", (Cell::Tanh, 1)),
        ("lstm", (Cell::Lstm, 4)),
        ("gru", (Cell::Gru, 3)),
    ];
    let (cell, gates) = flags.choice("mode", &cells)?;
    let [layers, steps, width, hidden] =
        ["num_layer", "seq_len", "in_h", "hid_h"].map(|long| flags.count(long, 1));
    let (layers, steps, width, hidden) = (layers?, steps?, width?, hidden?);
    if layers * steps > MOST_CELLS {
        return Err(bad_input!(
            "{layers} layers of {steps} steps are more than {MOST_CELLS} cells"
        ));
    }
    let batches: Vec<usize> = flags
        .text("batchsize")
        .split(',')
        .map(|one| number("a batch", one))
        .collect::<Result<_>>()?;
    let (directions, has_bias) =
        (1 + usize::from(flags.switch("bidirection")?), flags.switch("bias")?);

    let mut operation = nn::Operation::recurrent(cell)
        .layers(layers)
        .direction(if directions == 2 { Direction::Both } else { Direction::Forward });
    let mut inputs = vec![Spec::new(dtype, &[steps, batches[0], width])?];
    inputs.resize(
        2 + usize::from(cell == Cell::Lstm),
        Spec::new(dtype, &[layers * directions, batches[0], hidden])?,
    );
    let data = Vec::from_iter(0..inputs.len());
    if batches.iter().any(|&batch| batch != batches[0]) {
        inputs.push(Spec::new(DType::I64, &batches[..1])?);
        operation = operation.with_lengths();
    }
    let (first_weight, rows) = (inputs.len(), gates * hidden);
    for layer in (0..layers * directions).map(|part| part / directions) {
        inputs
            .push(Spec::new(dtype, &[rows, if layer == 0 { width } else { directions * hidden }])?);
        inputs.push(Spec::new(dtype, &[rows, hidden])?);
        inputs.resize(inputs.len() + 2 * usize::from(has_bias), Spec::new(dtype, &[rows])?);
    }
    if has_bias {
        operation = operation.with_bias();
    }
    if flags.switch("use_dropout")? {
        operation = operation.with_dropout(flags.number("dropout")?).seed(0, 0);
    }
    // A first layer that skips its input weights runs as one whose weights are identities.
    if flags.switch("inputmode")? && width != hidden {
        return Err(bad_input!("with -p 1, the input's {width} must equal the state's {hidden}"));
    }
    let layer = || Layer::new(operation.clone(), inputs.clone());
    if flags.switch("fwdtype")? {
        return Ok(vec![("inference", layer().map(|layer| vec![layer.inference()]))]);
    }
    let gradient = |of: &[usize]| Ok(vec![layer()?.gradient(of)?]);
    flags.wanted([
        ("forward", layer().and_then(|layer| Ok(vec![layer.training()?]))),
        ("data", gradient(&data)),
        ("weights", gradient(&Vec::from_iter(first_weight..inputs.len()))),
    ])
}
