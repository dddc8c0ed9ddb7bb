//! Convolutions of several tiles, blocks and tasks. Random ones are among the other layers' tests.

use wootz_core::DType::{Bf16, F32, F64, I8, I32, U8};
use wootz_core::nn::Direction::{Data, Forward, Weights};
use wootz_core::nn::NnProblem;
use wootz_core::{BinaryOp, Expr, UnaryOp};
use wootz_reference::nn::problems::Format::{ChannelsFirst, ChannelsLast};
use wootz_reference::nn::problems::{self, Conv, Spread};

use crate::nn::tests::check_on_any_threads;

fn layers() -> [Conv; 7] {
    [
        Conv::new(1, 40, 70, &[9, 11], &[3, 3]).padding(1),
        Conv::new(2, 3, 20, &[30, 28], &[7, 7]).stride(2).padding(3),
        Conv::new(1, 136, 72, &[14, 14], &[1, 1]).stride(2),
        Conv::new(2, 40, 40, &[21, 23], &[3, 3]).padding(1).groups(40),
        Conv::new(2, 72, 72, &[21, 23], &[3, 3]).stride(2).padding(1).groups(72),
        Conv::new(1, 16, 24, &[5, 8, 9], &[2, 3, 3]).dilation(2).padding(2).groups(2),
        Conv::new(21, 400, 80, &[], &[]),
    ]
}

fn with_bias_residual_and_relu(problem: &NnProblem) -> NnProblem {
    let add = |sum: Expr, input| sum.binary(BinaryOp::Add, Expr::Input(input));
    let first = problem.inputs().len();
    let epilogue = add(add(Expr::Accumulator, first), first + 1).unary(UnaryOp::Relu);
    problems::with_epilogue(problem, epilogue, &[(F32, Spread::Channel), (F32, Spread::Full)])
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
            conv.problem(Weights, F32, ChannelsLast),
            conv.problem(Weights, F64, ChannelsFirst),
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
        ]
    }));
}
