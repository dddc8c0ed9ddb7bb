//! What becomes one kernel, and that it still gives the same.

use wootz::BinaryOp::*;
use wootz::DType::{self, F32};
use wootz::UnaryOp::{Erf, Exp, Log, Rcp, Relu, Sigmoid, Sqrt, Tanh};
use wootz::graph::{Op, Options, Value};
use wootz::nn::{Operation, PadMode};
use wootz::{Precision, ReduceOp};

use super::{Bench, assert_close};
use crate::support::{Array, Rig};

on_every_device!(
    a_residual_block_is_its_convolutions,
    spelled_out_forms_are_recognised,
    attention_is_recognised_with_each_kind_of_mask,
    a_mask_of_the_lowest_number_may_hide_every_key,
    an_exported_mask_is_as_small_as_what_it_says,
    fusion_keeps_what_a_store_would_do,
    a_gradient_that_is_mapped_in_place_may_be_read_on,
    padding_is_not_folded_into_a_pool,
    a_product_of_bytes_takes_its_scale,
    a_narrow_precision_halves_the_weights_on_a_gpu,
);

/// Gives the explanation.
#[track_caller]
fn check(rig: &Rig, mut bench: Bench, y: Value, kernels: usize) -> String {
    bench.output(y);
    let (plan, outputs) = bench.run(rig, &Options::new());
    assert_close(&outputs[0].reals(), &bench.unfused()[0].reals(), 1e-5, &plan);
    assert_eq!(plan.kernel_count(), kernels, "{plan}");
    plan.to_string()
}

fn a_residual_block_is_its_convolutions(rig: &Rig) {
    let mut b = Bench::new(F32);
    let normalised = |b: &mut Bench, x, channels| {
        let (w, [bias, mean, root, scale, shift]) =
            (b.weights(&[8, channels, 3, 3]), [(); 5].map(|()| b.weights(&[8])));
        let (y, variance) = (
            b.apply(Operation::convolution().padding(&[[1, 1]]).with_bias(), &[x, w, bias]),
            b.apply(Exp, &[root]),
        );
        b.apply(
            Operation::batch_norm_inference(1e-5).with_scale().with_bias(),
            &[y, mean, variance, scale, shift],
        )
    };
    let image = b.input(&[2, 3, 6, 5]);
    let x = normalised(&mut b, image, 3);
    let x = b.apply(Relu, &[x]);
    let y = normalised(&mut b, x, 8);
    let y = b.apply(Add, &[x, y]);
    let gate = b.apply(Sigmoid, &[y]);
    let y = b.apply(Mul, &[y, gate]);
    let y = b.apply(Op::permute(&[0, 2, 3, 1]), &[y]);
    assert!(check(rig, b, y, 2).contains("2 x batch norm after a convolution"));
}

fn spelled_out_forms_are_recognised(rig: &Rig) {
    type Form = fn(&mut Bench, Value) -> Value;
    fn gelu(b: &mut Bench, x: Value, root: f64) -> Value {
        let z = b.with(Div, x, root);
        let curve = b.apply(Erf, &[z]);
        let gate = b.with(Add, curve, 1.0);
        let product = b.apply(Mul, &[x, gate]);
        b.with(Mul, product, 0.5)
    }
    fn over_deviation(b: &mut Bench, d: Value, square: Value) -> Value {
        let variance = b.apply(Op::reduce(ReduceOp::Mean, &[1]), &[square]);
        let padded = b.with(Add, variance, 1e-3);
        let (deviation, scale, bias) =
            (b.apply(Sqrt, &[padded]), b.weights(&[1, 20]), b.weights(&[20]));
        let inverse = b.apply(Rcp, &[deviation]);
        let y = b.apply(Mul, &[inverse, d]);
        let y = b.apply(Mul, &[scale, y]);
        b.apply(Add, &[y, bias])
    }
    let forms: [(&str, Form); 6] = [
        ("1 x GELU", |b, x| gelu(b, x, 2_f64.sqrt())),
        ("erf + add", |b, x| gelu(b, x, 1.42)),
        ("1 x GELU", |b, x| {
            let cube = b.with(Pow, x, 3.0);
            let cube = b.with(Mul, cube, 0.044_715);
            let z = b.apply(Add, &[x, cube]);
            let z = b.with(Mul, z, std::f64::consts::FRAC_2_PI.sqrt());
            let (curve, half) = (b.apply(Tanh, &[z]), b.with(Mul, x, 0.5));
            let gate = b.with(Add, curve, 1.0);
            b.apply(Mul, &[half, gate])
        }),
        ("layer_norm [6, 20]", |b, x| {
            let mean = b.apply(Op::reduce(ReduceOp::Mean, &[1]), &[x]);
            let d = b.apply(Sub, &[x, mean]);
            let square = b.with(Pow, d, 2.0);
            over_deviation(b, d, square)
        }),
        ("rms_norm [6, 20]", |b, x| {
            let square = b.apply(Mul, &[x, x]);
            over_deviation(b, x, square)
        }),
        ("log_softmax [6, 20]", |b, x| {
            let top = b.apply(Op::reduce(ReduceOp::Max, &[0]), &[x]);
            let d = b.apply(Sub, &[x, top]);
            let weights = b.apply(Exp, &[d]);
            let total = b.apply(Op::reduce(ReduceOp::Sum, &[0]), &[weights]);
            let logarithm = b.apply(Log, &[total]);
            b.apply(Sub, &[d, logarithm])
        }),
    ];
    for (expected, form) in forms {
        let mut b = Bench::new(F32);
        let x = b.input(&[6, 20]);
        let y = form(&mut b, x);
        let explanation = check(rig, b, y, 1);
        assert!(explanation.contains(expected), "{explanation}");
    }
}

/// Of 5 queries and 7 keys, in 2 batches of 4 heads that share 2 heads of keys.
fn attention(b: &mut Bench, hide: impl FnOnce(&mut Bench, Value) -> Value) -> Value {
    let q = b.input(&[2, 4, 5, 8]);
    let [k, v] = [(); 2].map(|()| {
        let shared = b.input(&[2, 2, 7, 8]);
        let views = [
            Op::reshape(&[2, 2, 1, 7, 8]),
            Op::broadcast(&[2, 2, 2, 7, 8]),
            Op::reshape(&[2, 4, 7, 8]),
        ];
        views.into_iter().fold(shared, |x, view| b.apply(view, &[x]))
    });
    let (q, k) = (b.with(Mul, q, 0.7), b.apply(Op::permute(&[0, 1, 3, 2]), &[k]));
    let scores = b.apply(Operation::matmul(), &[q, k]);
    let scores = hide(b, scores);
    let weights = b.apply(Operation::softmax(-1), &[scores]);
    b.apply(Operation::matmul(), &[weights, v])
}

fn attention_is_recognised_with_each_kind_of_mask(rig: &Rig) {
    let masks: [fn(&mut Bench, Value) -> Value; 3] = [
        |b, scores| b.with(Div, scores, 3.0),
        |b, scores| {
            let mask = b.input(&[2, 1, 1, 7]);
            b.apply(Add, &[mask, scores])
        },
        |b, scores| {
            let is_seen = b.known(&Array::new(
                DType::Bool,
                &[5, 7],
                (0..35).map(|at| f64::from(at % 7 <= at / 7)),
            ));
            let (bias, low) = (b.weights(&[4, 5, 7]), b.number(f64::NEG_INFINITY));
            let scores = b.apply(Add, &[scores, bias]);
            let scores = b.with(Mul, scores, 2.0);
            b.apply(Op::where_(), &[is_seen, scores, low])
        },
    ];
    for hide in masks {
        let mut b = Bench::new(F32);
        let y = attention(&mut b, hide);
        assert!(check(rig, b, y, 1).contains("1 x attention"));
    }
}

/// Every score is then that number, so the weights are even.
fn a_mask_of_the_lowest_number_may_hide_every_key(rig: &Rig) {
    let mut b = Bench::new(F32);
    let y = attention(&mut b, |b, scores| {
        let mask = b.given(Array::new(
            F32,
            &[2, 1, 1, 7],
            (0..14).map(|at| if at < 9 { f64::from(f32::MIN) } else { 0.0 }),
        ));
        b.apply(Add, &[scores, mask])
    });
    check(rig, b, y, 1);
}

fn an_exported_mask_is_as_small_as_what_it_says(rig: &Rig) {
    let flags = |shape: &[usize], is_set: fn(usize) -> bool| {
        Array::new(DType::Bool, shape, (0..shape.iter().product()).map(|at| f64::from(is_set(at))))
    };
    let explain = |queries: Array, keys: Option<Array>| {
        let (mut b, kernels) = (Bench::new(F32), 1 + usize::from(keys.is_some()));
        let y = attention(&mut b, |b, scores| {
            let mut is_seen = b.known(&queries);
            if let Some(keys) = keys {
                let keys = b.given(keys);
                is_seen = b.apply(Min, &[is_seen, keys]);
            }
            let is_seen = b.apply(Op::broadcast(&[2, 1, 5, 7]), &[is_seen]);
            let (zero, low) = (b.number(0.0), b.number(f32::MIN.into()));
            let mask = b.apply(Op::where_(), &[is_seen, zero, low]);
            b.apply(Add, &[scores, mask])
        });
        check(rig, b, y, kernels)
    };
    let (all, some) = (|| flags(&[5, 1], |_| true), || flags(&[5, 1], |at| at != 4));
    let padding = || Some(flags(&[2, 1, 1, 7], |at| at < 11));
    assert!(explain(all(), padding()).contains("where [2, 7]"));
    assert!(explain(some(), padding()).contains("where [2, 5, 7]"));
    assert!(!explain(all(), None).contains("Bias"));
    explain(some(), None);
}

fn fusion_keeps_what_a_store_would_do(rig: &Rig) {
    let mut b = Bench::new(F32);
    let x = b.given(Array::new(F32, &[3], [2049.0, 200.0, -0.0]));
    for through in [DType::F16, DType::U8] {
        let narrow = b.apply(Op::cast(through), &[x]);
        let narrow = if through == DType::U8 { b.apply(Add, &[narrow, narrow]) } else { narrow };
        let y = b.apply(Op::cast(F32), &[narrow]);
        b.output(y);
    }
    let (is_zero, nan) = (b.with(Equal, x, 0.0), b.number(f64::NAN));
    let y = b.apply(Op::where_(), &[is_zero, x, nan]);
    let y = b.apply(Rcp, &[y]);
    b.output(y);
    let outputs = Vec::from_iter(b.run(rig, &Options::new()).1.iter().map(Array::reals));
    assert_eq!(outputs[..2], [[2048.0, 200.0, 0.0], [254.0, 144.0, 0.0]]);
    assert_eq!(format!("{:?}", outputs[2]), "[NaN, NaN, -inf]");
}

fn a_gradient_that_is_mapped_in_place_may_be_read_on(rig: &Rig) {
    for smoothing in [0.0, 0.2] {
        let mut b = Bench::new(F32);
        let (x, dy) = (b.input(&[3, 5]), b.input(&[]));
        let (x, targets) =
            (b.apply(Exp, &[x]), b.given(Array::new(DType::I64, &[3], [4.0, 0.0, 2.0])));
        let loss = Operation::cross_entropy().smoothing(smoothing);
        let dx = b.apply(loss.gradient(&[0]), &[x, targets, dy]);
        let y = b.apply(Mul, &[dx, x]);
        b.output(y);
        let (plan, outputs) = b.run(rig, &Options::new());
        assert_close(&outputs[0].reals(), &b.unfused()[0].reals(), 1e-5, &plan);
    }
}

fn padding_is_not_folded_into_a_pool(rig: &Rig) {
    let mut b = Bench::new(F32);
    let image = b.given(Array::filled(F32, &[1, 1, 4, 4], -1.0));
    let padded = b.apply(Operation::pad(&[[1, 1], [1, 1]], PadMode::Constant), &[image]);
    let y = b.apply(Operation::max_pool(&[3]), &[padded]);
    b.output(y);
    for fuses in [true, false] {
        assert_eq!(b.run(rig, &Options::new().knob("wootz.fuse", fuses)).1[0].reals(), [0.0; 4]);
    }
}

fn a_product_of_bytes_takes_its_scale(rig: &Rig) {
    let mut b = Bench::new(F32);
    let x = b.given(Array::counting(DType::U8, &[3, 20]));
    let w = b.known(&Array::new(DType::I8, &[20, 5], (0..100).map(|at| f64::from(at - 50))));
    let sums = b.apply(Operation::matmul(), &[x, w]);
    let (sums, scale) = (b.apply(Op::cast(F32), &[sums]), b.weights(&[5]));
    let y = b.apply(Mul, &[sums, scale]);
    check(rig, b, y, 1);
}

fn a_narrow_precision_halves_the_weights_on_a_gpu(rig: &Rig) {
    let mut b = Bench::new(F32);
    let (x, w, bias) = (b.input(&[8, 64]), b.weights(&[64, 64]), b.weights(&[64]));
    let hidden = b.apply(Operation::linear(), &[x, w]);
    let hidden = b.apply(Add, &[hidden, bias]);
    let hidden = b.apply(Operation::layer_norm(1, 1e-5), &[hidden]);
    let y = b.apply(Operation::linear(), &[hidden, w]);
    b.output(y);
    let (plan, outputs) = b.run(rig, &Options::new().precision(Precision::Bf16));
    assert_eq!(outputs[0].spec().dtype(), F32);
    assert_close(&outputs[0].reals(), &b.unfused()[0].reals(), 0.02, &plan);
    let bytes = if rig.device.kind() == wootz::DeviceKind::Cpu { 4 } else { 2 };
    assert_eq!(plan.weights_size(), 64 * 64 * bytes + 64 * 4, "{plan}");
}
