//! Results that are known from elsewhere.

use wootz_core::DType::{F32, F64, I8, I32, U8};
use wootz_core::nn::{Direction, NnProblem, PoolKind, Role, Sampling, Window};
use wootz_core::{BinaryOp, DType, Expr, Layout, Scalar};
use wootz_reference::Reference;
use wootz_reference::nn::problems::Format::{ChannelsFirst, ChannelsLast};
use wootz_reference::nn::problems::{self, Conv, Heads, Spread};
use wootz_reference::nn::{Data, Inputs, Outputs, run};

const NEVER: f64 = f64::NEG_INFINITY;

fn results(problem: &NnProblem, values: &[(Role, &[f64])], scalars: &[Scalar]) -> Outputs {
    let mut inputs = Inputs::new(problem, Data::Uniform, 1);
    values.iter().for_each(|(role, values)| inputs.set(*role, values));
    inputs.scalars = scalars.into();
    run(&Reference, problem, &inputs).unwrap()
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &[f64]) {
    let agree = actual.iter().zip(expected).all(|(a, b)| a == b || (a - b).abs() < 1e-5);
    assert!(agree && actual.len() == expected.len(), "{actual:?}, not {expected:?}");
}

#[test]
fn groups_keep_to_their_own_channels() {
    let shape = Conv::new(1, 4, 16, &[1, 1], &[1, 1]).groups(2);
    let problem = shape.problem(Direction::Forward, F32, ChannelsLast);
    let y = results(&problem, &[(Role::X, &[0.0, 0.0, 0.0, 1.0]), (Role::W, &[1.0])], &[]);
    assert_eq!(y.get(Role::Y), [[0.0; 8], [1.0; 8]].concat());
}

#[test]
fn a_dilated_depthwise_convolution_with_a_bias() {
    let shape = Conv::new(1, 4, 4, &[5, 5], &[3, 3]).groups(4).dilation(2).padding(2);
    let biased = Expr::Accumulator.binary(BinaryOp::Add, Expr::Input(2));
    let problem = shape.problem(Direction::Forward, F32, ChannelsFirst);
    let problem = problems::with_epilogue(&problem, biased, &[(F32, Spread::Channel)]);
    let y = results(
        &problem,
        &[(Role::X, &[1.0]), (Role::W, &[1.0 / 9.0]), (Role::Extra, &[1.0])],
        &[],
    );
    let taps = [2.0, 2.0, 3.0, 2.0, 2.0];
    let expected = (0..100).map(|at| 1.0 + taps[at / 5 % 5] * taps[at % 5] / 9.0);
    assert_near(&y.get(Role::Y), &Vec::from_iter(expected));
}

#[test]
fn a_kernel_is_not_flipped_and_padding_may_be_uneven() {
    let windows = vec![Window { stride: 2, dilation: 1, before: 1 }];
    let shape = Conv { windows, ..Conv::new(1, 1, 1, &[4], &[3]) };
    let problem = problems::packed(&shape.problem(Direction::Forward, F64, ChannelsFirst));
    let y =
        results(&problem, &[(Role::X, &[1.0, 2.0, 3.0, 4.0]), (Role::W, &[100.0, 10.0, 1.0])], &[]);
    assert_eq!(y.get(Role::Y), [12.0, 234.0]);
}

#[test]
fn a_data_gradient_reaches_its_last_elements() {
    let problem =
        Conv::new(2, 32, 32, &[1, 18, 18], &[1; 3]).problem(Direction::Data, F32, ChannelsFirst);
    let dx = results(&problem, &[(Role::DY, &[1.0]), (Role::W, &[1.0])], &[]).get(Role::DX);
    assert_eq!(dx, vec![32.0; 2 * 32 * 18 * 18]);
}

#[test]
fn products_of_bytes_do_not_saturate() {
    let product = Conv::new(1, 2, 1, &[], &[]).problem(Direction::Forward, F32, ChannelsFirst);
    let values: [(_, &[f64]); 4] =
        [(Role::X, &[255.0]), (Role::W, &[127.0]), (Role::XZero, &[5.0]), (Role::WZero, &[-3.0])];
    for (given, expected) in [(2, 64770.0), (4, 65000.0)] {
        let problem = problems::quantized(&product, [U8, I8], I32, given == 4);
        assert_eq!(results(&problem, &values[..given], &[]).get(Role::Y), [expected]);
    }
}

#[test]
fn a_last_window_counts_padding_but_not_what_lies_beyond() {
    let problem =
        problems::pool(PoolKind::PaddedAverage, F32, &[1, 1, 9], [7, 3, 3], ChannelsFirst);
    let ceiled =
        problems::edited(&problem, |_, _, y| y[0].layout = Layout::row_major(&[1, 1, 4]).unwrap());
    let y = results(&ceiled, &[(Role::X, &Vec::from_iter((1..10).map(f64::from)))], &[]);
    assert_near(&y.get(Role::Y), &[10.0 / 7.0, 4.0, 39.0 / 7.0, 4.0]);
}

#[test]
fn the_first_nan_or_the_first_greatest_wins_a_window() {
    let problem = problems::pool(PoolKind::Max, F32, &[1, 1, 8], [2, 2, 0], ChannelsFirst);
    let pooled = results(
        &problem,
        &[(Role::X, &[f64::NAN, f64::NAN, 0.0, f64::NAN, 3.0, 3.0, NEVER, NEVER])],
        &[],
    );
    assert_eq!(format!("{:?}", pooled.get(Role::Y)), "[NaN, NaN, 3.0, -inf]");
    assert_eq!(pooled.get(Role::Indices), [0.0, 3.0, 4.0, 6.0]);
}

#[test]
fn adaptive_windows_overlap_and_resampling_clamps() {
    let x: [(_, &[f64]); 1] = [(Role::X, &[1.0, 2.0, 4.0])];
    let adaptive = problems::adaptive_pool(PoolKind::Average, F32, &[1, 1, 3], &[2], ChannelsFirst);
    assert_near(&results(&adaptive, &x, &[]).get(Role::Y), &[1.5, 3.0]);
    for (sampling, expected) in [
        (Sampling::Floor, [1.0, 1.0, 2.0, 2.0, 4.0]),
        (Sampling::Nearest, [1.0, 1.0, 2.0, 4.0, 4.0]),
        (Sampling::LinearCentres, [1.0, 1.4, 2.0, 3.2, 4.0]),
        (Sampling::LinearCorners, [1.0, 1.5, 2.0, 3.0, 4.0]),
    ] {
        let problem = problems::resample(sampling, F32, &[1, 1, 3], &[5], ChannelsFirst);
        assert_near(&results(&problem, &x, &[]).get(Role::Y), &expected);
    }
}

#[test]
fn a_query_that_sees_no_key_gives_zeros() {
    let mask = Vec::from_iter((0..64).map(|at| f64::from(at / 8 < 4 && at % 8 < 4)));
    let values = Vec::from_iter((0..64).map(|at| f64::from(at / 8)));
    let heads = Heads::new([1, 1, 8, 8], 8).bias(DType::Bool);
    let given: [(_, &[f64]); 3] = [(Role::Bias, &mask), (Role::K, &[0.0]), (Role::V, &values)];
    let attended = results(&heads.problem(F32), &given, &[Scalar::ONE]);
    assert_near(&attended.get(Role::Y), &[[1.5; 32], [0.0; 32]].concat());
    assert_near(&attended.get(Role::LogSumExp), &[[4_f64.ln(); 4], [NEVER; 4]].concat());
    let causal = results(&heads.causal(-1).problem(F32), &given, &[Scalar::ONE]).get(Role::Y);
    assert_near(&causal[..32], &[[0.0; 8], [0.0; 8], [0.5; 8], [1.0; 8]].concat());
}

#[test]
fn a_norm_survives_a_large_mean_and_a_single_element() {
    let given: [(_, &[f64]); 3] = [
        (Role::X, &[40000.0, 40001.0, 40002.0, 40003.0]),
        (Role::Scale, &[1.0]),
        (Role::Shift, &[0.0]),
    ];
    let layer = results(&problems::layer_norm(F32, 1, 4), &given, &[1e-5.into()]);
    assert_near(&layer.get(Role::Y), &[-1.34164, -0.44721, 0.44721, 1.34164]);
    let batch = results(
        &problems::batch_norm(F32, &[1, 3, 1, 1], ChannelsFirst),
        &[(Role::Shift, &[7.0])],
        &[1e-5.into()],
    );
    assert_eq!([batch.get(Role::Y), batch.get(Role::Variance)], [[7.0; 3], [0.0; 3]]);
}

#[test]
fn softmax_of_a_row_that_is_hidden_until_its_end() {
    let x = [vec![NEVER; 32766], vec![0.0; 2]].concat();
    let y = results(&problems::softmax(F32, &[32768], 0, false), &[(Role::X, &x)], &[]);
    assert_eq!(y.get(Role::Y), [vec![0.0; 32766], vec![0.5; 2]].concat());
}

#[test]
fn ctc_counts_the_alignments() {
    // Of the 8 paths of 3 steps: 6 spell "a", 1 spells "aa", and 1 nothing. 2 steps cannot spell "aa".
    let given: [(_, &[f64]); 4] = [
        (Role::X, &[0.5_f64.ln()]),
        (Role::Indices, &[1.0]),
        (Role::Lengths, &[3.0, 3.0, 9.0, 2.0]),
        (Role::TargetLengths, &[1.0, 2.0, 0.0, 2.0]),
    ];
    let losses = results(&problems::ctc(F64, [3, 4, 2], 2), &given, &[]).get(Role::Y);
    assert_near(&losses, &[6.0, 1.0, 1.0, 0.0].map(|paths: f64| -(paths / 8.0).ln()));
}
