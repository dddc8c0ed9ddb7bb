//! Known answers for the layers that are made of several problems.

use std::f64::consts::LN_2;

use wootz::DType::{F32, I8, I32, I64, U8};
use wootz::Spec;
use wootz::nn::{Activation, Cell, Operation, PadMode, Reduction};

use super::{assert_near, floats, of, ones, run, run_all};
use crate::support::{Array, Rig};

on_layer_devices!(
    slopes_at_kinks_are_pytorchs,
    gates_are_accurate_far_into_their_tails,
    elements_are_moved,
    quantisation_rounds_to_even_and_saturates,
    quantised_products_use_every_parameter,
    statistics_run_and_are_applied,
    losses_are_weighted_and_reduced,
    cross_entropy_keeps_no_copy_of_the_logits,
    gates_are_in_pytorchs_order,
    channels_last_stays_so,
    empty_batches_give_zero_gradients,
);

fn slopes_at_kinks_are_pytorchs(rig: &Rig) {
    let (x, [low, high]) = (floats(&[4], &[-3.0, 0.0, 3.0, f64::NAN]), [-3.0, 3.0]);
    for (function, slopes) in [
        (Activation::Relu, [0.0, 0.0, 1.0]),
        (Activation::LeakyRelu { slope: 0.5 }, [0.5, 0.5, 1.0]),
        (Activation::Abs, [-1.0, 0.0, 1.0]),
        (Activation::Clip { low, high }, [0.0, 1.0, 0.0]),
        (Activation::HardSigmoid { low, high }, [0.0, 1.0 / 6.0, 0.0]),
        (Activation::HardSwish { low, high }, [0.0, 0.5, 1.0]),
        (Activation::SoftShrink { lambda: 3.0 }, [0.0; 3]),
    ] {
        let layer = Operation::activation(function);
        let dx = run(rig, &layer.gradient(&[0]), &[x.clone(), ones(&[4])]).reals();
        assert_near(&dx[..3], &slopes);
        assert!(dx[3].is_nan() && run(rig, &layer, std::slice::from_ref(&x)).reals()[3].is_nan());
    }
    let behind_a_zero = [floats(&[1], &[-1.0]), floats(&[1], &[f64::INFINITY])];
    assert_eq!(
        run(rig, &Operation::activation(Activation::Relu).gradient(&[0]), &behind_a_zero).reals(),
        [0.0]
    );
}

/// The bound is that of docs/numerics.md.
fn gates_are_accurate_far_into_their_tails(rig: &Rig) {
    type Formula = fn(f64) -> f64;
    let formulas: [(Activation, Formula); 4] = [
        (Activation::Gelu, |x| x * libm::erfc(-x / 2.0_f64.sqrt()) / 2.0),
        (Activation::Sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
        (Activation::Silu, |x| x / (1.0 + (-x).exp())),
        (Activation::Mish, |x| x * x.exp().ln_1p().tanh()),
    ];
    let xs = Vec::from_iter((-8000..8000).map(|at| f64::from(at as f32 / 97.0)));
    let (roundoff, least) = (f64::from(f32::EPSILON) / 2.0, f64::from(f32::MIN_POSITIVE));
    for (function, exact) in formulas {
        let ys = run(rig, &Operation::activation(function), &[floats(&[xs.len()], &xs)]).reals();
        for (&x, y) in xs.iter().zip(ys) {
            let drift = (exact(x * (1.0 + 4.0 * roundoff)) - exact(x)).abs();
            let bound = 24.0 * roundoff * exact(x).abs() + drift + least;
            assert!((y - exact(x)).abs() <= bound, "{function} of {x} is {y}, not {}", exact(x));
        }
    }
}

fn elements_are_moved(rig: &Rig) {
    let moved = |layer, inputs: &[Array], expected: &[i32]| {
        assert_eq!(
            run(rig, &layer, inputs).reals(),
            Vec::from_iter(expected.iter().copied().map(f64::from))
        );
    };
    let row = [of(I32, &[3], &[1, 2, 3])];
    moved(Operation::pad(&[[2, 1]], PadMode::Constant).fill(9.0), &row, &[9, 9, 1, 2, 3, 9]);
    moved(Operation::pad(&[[2, 2]], PadMode::Reflect), &row, &[3, 2, 1, 2, 3, 2, 1]);
    moved(Operation::pad(&[[-2, 2]], PadMode::Reflect), &row, &[3, 2, 1]);
    moved(Operation::pad(&[[2, 2]], PadMode::Replicate), &row, &[1, 1, 1, 2, 3, 3, 3]);
    moved(Operation::pad(&[[2, 2]], PadMode::Circular), &row, &[2, 3, 1, 2, 3, 1, 2]);
    moved(Operation::pad(&[[-4, 2]], PadMode::Constant), &row, &[0]);
    let square = of(I32, &[2, 2], &[1, 2, 3, 4]);
    let corner = [[1, 0], [0, 1]];
    moved(
        Operation::pad(&corner, PadMode::Circular),
        std::slice::from_ref(&square),
        &[3, 4, 3, 1, 2, 1, 3, 4, 3],
    );
    moved(Operation::concat(-1), &[square, of(F32, &[2, 1], &[5, 6])], &[1, 2, 5, 3, 4, 6]);
    moved(Operation::channel_shuffle(2), &[Array::counting(I32, &[1, 6])], &[0, 3, 1, 4, 2, 5]);
    moved(
        Operation::prelu(),
        &[of(F32, &[2, 2], &[-1, -1, 1, -2]), of(F32, &[2], &[2, 3])],
        &[-2, -3, 1, -6],
    );
}

fn quantisation_rounds_to_even_and_saturates(rig: &Rig) {
    let parameters = [floats(&[2], &[1.0, 0.5]), of(I8, &[2], &[0, 100])];
    let x = floats(&[2, 3], &[0.5, 1.5, -200.0, 1.25, 20.0, -1.0]);
    let q = run(rig, &Operation::quantize(0), &[&[x], &parameters[..]].concat());
    assert_eq!((q.dtype, q.reals()), (I8, vec![0.0, 2.0, -128.0, 102.0, 127.0, 98.0]));
    let back = run(rig, &Operation::dequantize(0), &[&[q], &parameters[..]].concat());
    assert_eq!(back.reals(), [0.0, 2.0, -128.0, 1.0, 13.5, -1.0]);
}

fn quantised_products_use_every_parameter(rig: &Rig) {
    // Less their zero points, x is [1, 2] and the rows of w are [1, 1] and [3, -2].
    let parameters = [
        of(U8, &[], &[10]),
        of(I8, &[2], &[0, 1]),
        floats(&[2], &[2.0, 4.0]),
        floats(&[2], &[1.0, -1.0]),
    ];
    let last = [floats(&[], &[0.5]), of(U8, &[], &[3])];
    for (layer, x, w) in [
        (Operation::linear(), &[1, 2][..], &[2, 2][..]),
        (Operation::convolution(), &[1, 2, 1], &[2, 2, 1]),
    ] {
        let layer = layer.with_zero_points().with_scale().with_bias();
        let inputs = [&[of(U8, x, &[11, 12]), of(I8, w, &[1, 1, 4, -1])], &parameters[..]].concat();
        assert_eq!(run(rig, &layer, &inputs).reals(), [7.0, -5.0]);
        let layer = layer.with_activation(Activation::Relu).with_quantized_output();
        assert_eq!(run(rig, &layer, &[&inputs[..], &last].concat()).reals(), [17.0, 3.0]);
        let y = run(rig, &layer.with_residual(), &[&inputs[..], &[ones(x)], &last].concat());
        assert_eq!((y.dtype, y.reals()), (U8, vec![19.0, 3.0]));
    }
    let batches = [Array::counting(U8, &[2, 1, 1, 2]), Array::counting(I8, &[2, 2, 1])];
    assert_eq!(run(rig, &Operation::matmul(), &batches).reals(), [1.0, 3.0, 3.0, 13.0]);
}

fn statistics_run_and_are_applied(rig: &Rig) {
    let inputs = [of(F32, &[2, 1, 2], &[1, 3, 5, 7]), ones(&[1]), ones(&[1])];
    for (norm, running) in [
        (Operation::batch_norm(0.0), [2.5, 23.0 / 6.0]),
        (Operation::instance_norm(0.0), [2.5, 1.5]),
    ] {
        let outputs = run_all(rig, &norm.with_running_statistics(0.5), &inputs);
        assert_near(&[outputs[1].reals(), outputs[2].reals()].concat(), &running);
    }
    let given = [inputs[0].clone(), ones(&[1]), of(F32, &[1], &[3])];
    assert_near(
        &run(rig, &Operation::batch_norm_inference(1.0), &given).reals(),
        &[0.0, 1.0, 2.0, 3.0],
    );
    let local = run(
        rig,
        &Operation::local_response_norm(2, 2.0, 1.0, 1.0),
        &[of(F32, &[1, 3], &[1, 2, 3])],
    );
    assert_near(&local.reals(), &[0.5, 2.0 / 6.0, 3.0 / 14.0]);
}

fn losses_are_weighted_and_reduced(rig: &Rig) {
    // The probabilities are 1/2, 1/4 and 1/4.
    let logits = floats(&[3, 3], &[LN_2, 0.0, 0.0].repeat(3));
    let inputs = [logits, of(I64, &[3], &[0, 1, 2]), of(F32, &[3], &[1, 2, 3])];
    let loss = Operation::cross_entropy().with_weights().ignore(2);
    let bits = |loss: Operation, inputs: &[Array]| {
        Vec::from_iter(run(rig, &loss, inputs).reals().iter().map(|nats| nats / LN_2))
    };
    assert_near(&bits(loss.clone().reduction(Reduction::None), &inputs), &[1.0, 4.0, 0.0]);
    assert_near(&bits(loss.clone(), &inputs), &[5.0 / 3.0]);
    assert_near(
        &bits(loss.smoothing(0.3).reduction(Reduction::Sum), &inputs),
        &[0.7 * 5.0 + 0.2 * 11.0],
    );

    // Of four paths, one spells "ab", three spell "a", and none spells "aa".
    let counts =
        [of(I32, &[3, 2], &[1, 2, 1, 0, 1, 1]), of(I32, &[3], &[2; 3]), of(I32, &[3], &[2, 1, 2])];
    let inputs = [&[Array::filled(F32, &[2, 3, 3], -LN_2)], &counts[..]].concat();
    let each = [2.0, 2.0 - 3_f64.log2(), f64::INFINITY];
    assert_near(&bits(Operation::ctc_loss(0).reduction(Reduction::None), &inputs), &each);
    assert_near(&bits(Operation::ctc_loss(0).zero_infinity(), &inputs), &[(1.0 + each[1]) / 3.0]);
}

fn cross_entropy_keeps_no_copy_of_the_logits(rig: &Rig) {
    let specs = [(F32, &[64, 50_000][..]), (I64, &[64]), (F32, &[])];
    let inputs = specs.map(|(dtype, shape)| Spec::new(dtype, shape).unwrap());
    let loss = Operation::cross_entropy().smoothing(0.1);
    for (operation, inputs) in [(loss.clone(), &inputs[..2]), (loss.gradient(&[0]), &inputs)] {
        let plan = operation.plan(&rig.device, inputs).unwrap();
        assert!(plan.workspace_size() < 64 * 50_000 / 5, "{plan}");
    }
}

fn gates_are_in_pytorchs_order(rig: &Rig) {
    let (sigmoid, one) = (|x: f64| 1.0 / (1.0 + (-x).exp()), ones(&[1, 1, 1]));
    let weights =
        |gates: usize| [floats(&[gates, 1], &[0.1, 0.2, 0.3, 0.4][..gates]), ones(&[gates, 1])];
    let lstm = run_all(
        rig,
        &Operation::recurrent(Cell::Lstm),
        &[&vec![one.clone(); 3][..], &weights(4)].concat(),
    );
    let cell = sigmoid(1.2) + sigmoid(1.1) * 1.3_f64.tanh();
    assert_near(&[lstm[0].reals(), lstm[2].reals()].concat(), &[sigmoid(1.4) * cell.tanh(), cell]);
    let gru =
        run(rig, &Operation::recurrent(Cell::Gru), &[&vec![one; 2][..], &weights(3)].concat());
    assert_near(&gru.reals(), &[(1.0 - sigmoid(1.2)) * (0.3 + sigmoid(1.1)).tanh() + sigmoid(1.2)]);
}

fn channels_last_stays_so(rig: &Rig) {
    let (x, w) = (ones(&[2, 3, 4, 4]).strided(&[48, 1, 12, 3]), ones(&[3, 3, 1, 1]));
    for (layer, inputs) in [
        (Operation::convolution(), vec![x.clone(), w.clone()]),
        (Operation::convolution().gradient(&[0]), vec![x.clone(), w, ones(x.shape())]),
        (Operation::group_norm(3, 1e-5), vec![x.clone()]),
        (Operation::activation(Activation::Silu), vec![x.clone()]),
        (Operation::adaptive_max_pool(&[4]), vec![x.clone()]),
        (
            Operation::pad(&[[1, 2]; 2], PadMode::Constant),
            vec![ones(&[2, 3, 1, 1]).strided(&[3, 1, 3, 3])],
        ),
    ] {
        let plan =
            layer.plan(&rig.device, &Vec::from_iter(inputs.iter().map(Array::spec))).unwrap();
        assert_eq!(plan.outputs()[0].layout(), &x.layout, "{plan}");
    }
}

fn empty_batches_give_zero_gradients(rig: &Rig) {
    for (layer, x, w, y) in [
        (Operation::convolution(), &[0, 2, 4][..], &[3, 2, 2][..], &[0, 3, 3][..]),
        (Operation::linear(), &[0, 2], &[3, 2], &[0, 3]),
    ] {
        let inputs = [x, w, &[3], y].map(ones);
        assert_eq!(run(rig, &layer.clone().with_bias(), &inputs[..3]).shape(), y);
        let gradients = run_all(rig, &layer.with_bias().gradient(&[0, 1, 2]), &inputs);
        assert!(gradients.iter().flat_map(Array::reals).all(|value| value == 0.0));
    }
}
