//! Each gradient against finite differences of its layer, in `f64` and with scattered operands.

use fastrand::Rng;
use wootz::DType::{F64, I32, I64};
use wootz::nn::{Activation, Cell, Direction, Interpolation, Operation, PadMode, Reduction};

use super::{of, random, run_all};
use crate::support::{Array, Rig};

on_layer_devices!(
    of_products,
    of_activations_and_moves,
    of_norms,
    of_windows_and_attention,
    of_losses,
    of_recurrent_layers
);

/// Random inputs of these shapes.
fn shaped(shapes: &[&[usize]]) -> Vec<Array> {
    let rng = &mut Rng::with_seed(shapes.concat().iter().sum::<usize>() as u64);
    shapes.iter().map(|shape| random(rng, F64, shape)).collect()
}

/// Checks the gradient of each floating-point input.
fn check(rig: &Rig, layer: Operation, inputs: Vec<Array>) {
    let wanted = Vec::from_iter((0..inputs.len()).filter(|&at| inputs[at].dtype == F64));
    check_some(rig, layer, inputs, &wanted, false);
}

/// Compares each gradient with the change of a random projection, in a random direction.
fn check_some(rig: &Rig, layer: Operation, inputs: Vec<Array>, wanted: &[usize], needs_y: bool) {
    const STEP: f64 = 1e-6;
    let rng = &mut Rng::with_seed(7);
    let inputs = Vec::from_iter(inputs.into_iter().map(|input| input.scattered(rng)));
    let dot =
        |a: &Array, b: &Array| a.reals().iter().zip(b.reals()).map(|(a, b)| a * b).sum::<f64>();
    let results = run_all(rig, &layer, &inputs);
    let dys = Vec::from_iter(results.iter().map(|y| random(rng, F64, y.shape()).scattered(rng)));
    let saved = run_all(rig, &layer.clone().for_gradient(), &inputs);
    let saved = &saved[if needs_y { 0 } else { results.len() }..];
    let operands = [&inputs[..], saved, &dys].concat();
    let gradients = run_all(rig, &layer.gradient(wanted), &operands);
    for (&at, gradient) in wanted.iter().zip(&gradients) {
        assert_eq!(gradient.shape(), inputs[at].shape());
        let direction = random(rng, F64, gradient.shape());
        let [above, below] = [STEP, -STEP].map(|step| {
            let mut moved = inputs.clone();
            moved[at].values.iter_mut().zip(&direction.values).for_each(|(x, d)| *x += step * d);
            run_all(rig, &layer, &moved).iter().zip(&dys).map(|(y, dy)| dot(y, dy)).sum::<f64>()
        });
        let (ours, estimate) = (dot(gradient, &direction), (above - below) / (2.0 * STEP));
        assert!(
            (ours - estimate).abs() <= 1e-6 * (1.0 + ours.abs()),
            "input {at}: {ours}, not {estimate}, for {layer:?}"
        );
    }
    let last = wanted.len() - 1;
    let alone = run_all(rig, &layer.gradient(&wanted[last..]), &operands);
    super::assert_near(&alone[0].reals(), &gradients[last].reals());
}

fn of_products(rig: &Rig) {
    let fused = |layer: Operation| {
        layer.with_scale().with_bias().with_residual().with_activation(Activation::Gelu)
    };
    let convolution =
        Operation::convolution().groups(2).stride(&[2, 1]).padding(&[[1, 2], [-1, 1]]);
    check(
        rig,
        fused(convolution),
        shaped(&[&[2, 4, 5, 4], &[6, 2, 3, 2], &[], &[6], &[2, 6, 3, 3]]),
    );
    let transposed = Operation::transposed_convolution().groups(2).stride(&[3]).dilation(&[2]);
    check(
        rig,
        transposed.output_padding(&[1]).with_bias(),
        shaped(&[&[2, 4, 3], &[4, 3, 2], &[6]]),
    );
    check(rig, fused(Operation::linear()), shaped(&[&[2, 3, 4], &[5, 4], &[5], &[5], &[3, 1]]));
    check(rig, Operation::linear(), shaped(&[&[4], &[1, 4]]));
    check(rig, Operation::matmul().with_bias(), shaped(&[&[2, 1, 3, 4], &[3, 4, 5], &[3, 1]]));
}

fn of_activations_and_moves(rig: &Rig) {
    check(rig, Operation::activation(Activation::Mish), shaped(&[&[3, 5]]));
    check(rig, Operation::prelu(), shaped(&[&[2, 3, 4], &[3]]));
    check(rig, Operation::prelu(), shaped(&[&[7], &[1]]));
    check(rig, Operation::dropout(0.4).seed(1, 2), shaped(&[&[4, 5]]));
    check_some(rig, Operation::log_softmax(-2), shaped(&[&[2, 3, 4]]), &[0], true);
    check(rig, Operation::concat(1), shaped(&[&[2, 3], &[2, 0], &[2, 1]]));
    check(rig, Operation::channel_shuffle(2), shaped(&[&[2, 6, 2]]));
    for mode in [PadMode::Constant, PadMode::Reflect, PadMode::Replicate, PadMode::Circular] {
        check(rig, Operation::pad(&[[2, 1], [0, 3]], mode), shaped(&[&[2, 3, 4]]));
        check(rig, Operation::pad(&[[-1, 2]], mode), shaped(&[&[2, 4]]));
    }
    let inputs = [shaped(&[&[4, 3]]), vec![of(I32, &[2, 3], &[0, 3, 3, 1, 0, 3])]];
    check(rig, Operation::embedding(), inputs.concat());
}

fn of_norms(rig: &Rig) {
    let x = &[2, 6, 3, 2][..];
    for (norm, parameters) in [
        (Operation::layer_norm(2, 1e-3), &[3, 2][..]),
        (Operation::rms_norm(1, 1e-3), &[2]),
        (Operation::group_norm(2, 1e-3), &[6]),
        (Operation::instance_norm(1e-3), &[6]),
        (Operation::batch_norm(1e-3), &[6]),
    ] {
        check(rig, norm.with_scale().with_bias(), shaped(&[x, parameters, parameters]));
    }
    let inference = Operation::batch_norm_inference(1.5).with_scale().with_bias();
    check_some(rig, inference, shaped(&[x, &[6], &[6], &[6], &[6]]), &[4, 0, 3], false);
    check(rig, Operation::local_response_norm(4, 0.5, 0.75, 2.0), shaped(&[x]));
    check(rig, Operation::local_response_norm(3, 0.5, 0.75, 1.0).within_channels(), shaped(&[x]));
}

fn of_windows_and_attention(rig: &Rig) {
    for layer in [
        Operation::max_pool(&[3, 2]).stride(&[2]).padding(&[[1, 1]]).ceil(),
        Operation::adaptive_average_pool(&[3]),
        Operation::resample(&[7, 3], Interpolation::Linear),
    ] {
        check(rig, layer, shaped(&[&[2, 2, 5, 4]]));
    }
    let attention = Operation::attention().with_mask().causal(2).with_dropout(0.25).seed(3, 4);
    let inputs = shaped(&[&[2, 4, 3, 4], &[2, 2, 5, 4], &[2, 2, 5, 3], &[3, 5]]);
    check_some(rig, attention, inputs, &[0, 1, 2, 3], true);
}

fn of_losses(rig: &Rig) {
    let [x, probabilities, weights] = shaped(&[&[3, 4, 2], &[3, 4, 2], &[4]]).try_into().unwrap();
    let (weights, classes) =
        (weights.map(|weight| weight + 2.0), of(I64, &[3, 2], &[0, 3, -100, 1, 2, 2]));
    for reduction in [Reduction::None, Reduction::Mean] {
        for loss in [Operation::cross_entropy().smoothing(0.2), Operation::nll_loss()] {
            for (targets, wanted) in [(&classes, &[0][..]), (&probabilities, &[0, 1])] {
                let loss = loss.clone().with_weights().ignore(-100).reduction(reduction);
                let inputs = vec![x.clone(), targets.clone(), weights.clone()];
                check_some(rig, loss, inputs, wanted, false);
            }
        }
        let lists = vec![
            of(I32, &[2, 3], &[1, 1, 2, 3, -1, -1]),
            of(I32, &[2], &[6, 4]),
            of(I32, &[2], &[3, 1]),
        ];
        check(
            rig,
            Operation::ctc_loss(0).reduction(reduction),
            [shaped(&[&[6, 2, 4]]), lists].concat(),
        );
    }
}

fn of_recurrent_layers(rig: &Rig) {
    for (cell, gates) in [(Cell::Tanh, 1), (Cell::Relu, 1), (Cell::Lstm, 4), (Cell::Gru, 3)] {
        let (rows, states) = (2 * gates, if cell == Cell::Lstm { 2 } else { 1 });
        let first =
            |sweeps| [shaped(&[&[4, 3, 5]]), shaped(&vec![&[sweeps, 3, 2][..]; states])].concat();
        check(
            rig,
            Operation::recurrent(cell),
            [first(1), shaped(&[&[rows, 5], &[rows, 2]])].concat(),
        );

        let layer = |width| -> Vec<Array> {
            shaped(&[&[rows, width][..], &[rows, 2], &[rows], &[rows]].repeat(2))
        };
        let deep = Operation::recurrent(cell).layers(2).direction(Direction::Both).with_bias();
        let inputs = [first(4), vec![of(I64, &[3], &[2, 4, 0])], layer(5), layer(4)];
        check(rig, deep.with_lengths().with_dropout(0.3).seed(5, 6), inputs.concat());
    }
}
