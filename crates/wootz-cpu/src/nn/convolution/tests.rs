//! Convolutions of several tiles, blocks and tasks. Random ones are among the other layers' tests.

use wootz_core::DType::{Bf16, F32, F64, I8, I32, U8};
use wootz_core::nn::Direction::{Data, Forward, Weights};
use wootz_core::nn::{NnProblem, Role};
use wootz_core::{BinaryOp, Expr, Layout, UnaryOp};
use wootz_reference::nn::problems::Format::{ChannelsFirst, ChannelsLast};
use wootz_reference::nn::problems::{self, Conv, Spread};

use crate::nn::tests::check_on_any_threads;

fn layers() -> [Conv; 14] {
    [
        Conv::new(1, 40, 70, &[9, 11], &[3, 3]).padding(1),
        Conv::new(2, 3, 20, &[30, 28], &[7, 7]).stride(2).padding(3),
        Conv::new(1, 136, 72, &[14, 14], &[1, 1]).stride(2),
        Conv::new(2, 56, 56, &[21, 23], &[3, 3]).padding(1).groups(56),
        Conv::new(2, 88, 88, &[21, 23], &[3, 3]).stride(2).padding(1).groups(88),
        Conv::new(1, 16, 24, &[5, 8, 9], &[2, 3, 3]).dilation(2).padding(2).groups(2),
        Conv::new(1, 48, 48, &[13, 9], &[5, 5]).padding(2).groups(48),
        Conv::new(2, 32, 32, &[14, 17], &[5, 5]).stride(2).padding(1).groups(32),
        Conv::new(1, 544, 544, &[7, 8], &[3, 3]).padding(1).groups(544),
        Conv::new(1, 32, 32, &[9, 6], &[3, 3]).stride(2).padding(4).groups(32),
        Conv::new(1, 37, 37, &[16, 15], &[4, 4]).stride(2).padding(1).groups(37),
        Conv::new(1, 3, 32, &[19, 18], &[5, 5]).stride(2).padding(2),
        Conv::new(2, 48, 2, &[11, 10], &[3, 3]).padding(1),
        Conv::new(21, 400, 80, &[], &[]),
    ]
}

fn with_bias_residual_and_relu(problem: &NnProblem) -> NnProblem {
    let add = |sum: Expr, input| sum.binary(BinaryOp::Add, Expr::Input(input));
    let first = problem.inputs().len();
    let epilogue = add(add(Expr::Accumulator, first), first + 1).unary(UnaryOp::Relu);
    problems::with_epilogue(problem, epilogue, &[(F32, Spread::Channel), (F32, Spread::Full)])
}

/// The source's zero point is the same for all images and groups.
fn with_one_zero_point(problem: &NnProblem) -> NnProblem {
    problems::edited(problem, |_, inputs, _| {
        let zeros = inputs.iter_mut().find(|input| input.role == Role::XZero).unwrap();
        zeros.layout = Layout::new(zeros.shape(), &[0, 0]).unwrap();
    })
}

#[test]
fn each_direction_gives_the_same_bits_on_any_number_of_threads() {
    check_on_any_threads(layers().into_iter().flat_map(|conv| {
        [
            conv.problem(Forward, Bf16, ChannelsFirst),
            with_bias_residual_and_relu(&problems::packed(&conv.problem(
                Forward,
                F32,
                ChannelsLast,
            ))),
            conv.problem(Data, F32, ChannelsLast),
            with_bias_residual_and_relu(&conv.problem(Data, F32, ChannelsLast)),
            conv.problem(Data, Bf16, ChannelsFirst),
            conv.problem(Data, F64, ChannelsFirst),
            conv.problem(Weights, F32, ChannelsLast),
            conv.problem(Weights, F64, ChannelsFirst),
            conv.problem(Forward, F32, ChannelsFirst),
        ]
    }));
}

#[test]
fn bytes_are_exact_on_any_number_of_threads() {
    check_on_any_threads(layers().into_iter().flat_map(|conv| {
        let forward = conv.problem(Forward, F32, ChannelsLast);
        [
            problems::packed(&problems::quantized(&forward, [U8, I8], I32, false)),
            with_bias_residual_and_relu(&problems::quantized(&forward, [I8, U8], F32, true)),
            with_one_zero_point(&problems::quantized(&forward, [I8, I8], I32, true)),
            with_one_zero_point(&problems::quantized(&forward, [U8, U8], I32, true)),
        ]
    }));
}
