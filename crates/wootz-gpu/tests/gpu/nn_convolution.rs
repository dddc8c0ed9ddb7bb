//! Convolutions, in the emulator, through the compilers and on a card.

use wootz_core::nn::Direction::{self, Data, Forward, Weights};
use wootz_core::nn::{NnProblem, Window};
use wootz_core::{Backend, BinaryOp, DType, Error, Expr, PlanOptions, Problem};
use wootz_gpu::{EmulatorOptions, Gpu, KernelCache};
use wootz_reference::nn::problems::Format::{self, ChannelsFirst, ChannelsLast};
use wootz_reference::nn::problems::{self, Conv, Kind, Limits, Spread};
use wootz_reference::nn::{self, Inputs};

use crate::card::card;
use crate::{in_parallel, skip};

const DIRECTIONS: [Direction; 3] = [Forward, Data, Weights];

fn with_bias_and_residual(problem: &NnProblem) -> NnProblem {
    let add = |sum: Expr, input| sum.binary(BinaryOp::Add, Expr::Input(input));
    let (first, dtype) = (problem.inputs().len(), problem.outputs()[0].dtype);
    let epilogue = add(add(Expr::Accumulator, first), first + 1);
    problems::with_epilogue(problem, epilogue, &[(dtype, Spread::Channel), (dtype, Spread::Full)])
}

/// Large enough for Hopper's copy engine, and with nothing alike on its two axes.
fn lopsided(batch: usize) -> Conv {
    let mut conv = Conv::new(batch, 64, 64, &[23, 26], &[3, 2]).padding(1);
    conv.windows[0].stride = 2;
    conv.windows[1] = Window { stride: 1, dilation: 3, before: 2 };
    conv
}

/// A problem for each path, and a word in the name of the candidate that takes it.
fn kinds() -> Vec<(NnProblem, &'static str)> {
    let half = |conv: &Conv, direction| conv.problem(direction, DType::Bf16, ChannelsLast);
    let single =
        |conv: &Conv, direction, format: Format| conv.problem(direction, DType::F32, format);
    let dense = Conv::new(2, 64, 64, &[9, 13], &[3, 3]).padding(1);
    let large = lopsided(4);
    let small = Conv::new(2, 6, 10, &[4, 7, 6], &[2, 3, 3]).padding(2).dilation(2).groups(2);
    let strided_volume = small.clone().dilation(1).stride(2);
    let first_layer = Conv::new(2, 3, 32, &[24, 20], &[7, 7]).stride(2).padding(3);
    let sparse = Conv::new(3, 40, 24, &[11], &[2]).stride(3);
    let depthwise = Conv::new(5, 24, 24, &[11, 9], &[3, 3]).padding(1).groups(24);
    let strided = depthwise.clone().stride(2);
    let bytes = [DType::U8, DType::I8];
    // These operands leave no room for coordinates.
    let extras = [(DType::F32, Spread::One); 6];
    let crowded = problems::with_epilogue(
        &single(&strided_volume, Data, ChannelsLast),
        Expr::Accumulator,
        &extras,
    );
    vec![
        (with_bias_and_residual(&problems::packed(&half(&dense, Forward))), "wgmma"),
        (half(&large, Forward), "TMA of windows"),
        (half(&large, Weights), "TMA of windows"),
        (half(&large, Data), "TMA of windows"),
        (half(&first_layer, Forward), "a copy"),
        (half(&first_layer, Weights), "a copy"),
        (half(&first_layer, Data), "mma"),
        (single(&small, Forward, ChannelsFirst), "FMA"),
        (single(&depthwise.clone().dilation(2), Weights, ChannelsLast), "reduce"),
        (half(&sparse, Data), "map"),
        (with_bias_and_residual(&single(&strided, Forward, ChannelsFirst)), "depthwise"),
        (half(&strided, Data), "depthwise"),
        (half(&Conv::new(3, 8, 8, &[37], &[4]).padding(3).groups(8), Forward), "depthwise"),
        (half(&depthwise, Weights), "depthwise"),
        (
            with_bias_and_residual(&problems::quantized(
                &half(&dense, Forward),
                bytes,
                DType::F32,
                true,
            )),
            "wgmma",
        ),
        (crowded, "each sum"),
    ]
}

fn options_for(gpu: &Gpu, problem: &NnProblem, word: &str) -> PlanOptions {
    let names = gpu.candidate_names(&Problem::Nn(problem.clone()), &PlanOptions::default());
    let candidate = names.iter().position(|name| name.contains(word));
    let candidate = candidate.unwrap_or_else(|| panic!("{problem}: no {word} among {names:#?}"));
    PlanOptions { candidate, ..PlanOptions::default() }
}

fn check_random(gpu: &Gpu, seeds: std::ops::Range<u64>) {
    in_parallel(&Vec::from_iter(seeds), |&seed| {
        let kinds = [Kind::Convolution, Kind::DataGradient, Kind::WeightGradient, Kind::Quantized];
        let mut rng = fastrand::Rng::with_seed(seed);
        let problem = problems::random(&mut rng, kinds[seed as usize % 4], &Limits::default());
        nn::check(gpu, &problem, &PlanOptions::default(), seed).unwrap();
    });
}

#[test]
fn every_path_matches_the_reference() {
    let gpu = Gpu::emulated(EmulatorOptions::default()).unwrap();
    in_parallel(&kinds(), |(problem, word)| {
        let inputs = Inputs::new(problem, nn::Data::Integers, 1);
        nn::check_inputs(&gpu, problem, &options_for(&gpu, problem, word), &inputs).unwrap();
    });
}

#[test]
fn random_problems_match_the_reference() {
    let options = EmulatorOptions { reversed: true, ..EmulatorOptions::default() };
    check_random(&Gpu::emulated(options).unwrap(), 0..8);
}

#[test]
fn each_vendor_compiles_every_kernel() {
    let folder = tempfile::tempdir().unwrap();
    for architecture in ["sm_90a", "gfx942"] {
        let cache = KernelCache::in_folder(folder.path());
        let gpu = Gpu::offline_with_cache(architecture, cache).unwrap();
        if let Err(Error::Unavailable(reason)) = gpu.check_compiler() {
            skip(&format!("compiling convolutions for {architecture}"), reason);
            continue;
        }
        let mut kinds = kinds();
        kinds[2].0 = lopsided(64).problem(Data, DType::Bf16, ChannelsLast);
        in_parallel(&[2, 10, 14], |&index| {
            gpu.plan(&Problem::Nn(kinds[index].0.clone()), &PlanOptions::default()).unwrap();
        });
    }
}

#[test]
fn layers_match_the_reference_on_a_card() {
    let Some(gpu) = card("convolutions on a card") else { return };
    let dense = Conv::new(4, 64, 72, &[27, 29], &[3, 3]).padding(1);
    let layers = DIRECTIONS.map(|direction| dense.problem(direction, DType::F16, ChannelsFirst));
    let all = Vec::from_iter(kinds().into_iter().map(|(problem, _)| problem).chain(layers));
    in_parallel(&all, |problem| nn::check(&gpu, problem, &PlanOptions::default(), 1).unwrap());
}

#[test]
fn windows_by_tma_match_the_reference_on_a_card() {
    let Some(gpu) = card("windows by TMA on a card") else { return };
    if gpu.describe().architecture != "sm_90a" {
        return skip("windows by TMA on a card", "it is not a Hopper");
    }
    in_parallel(&DIRECTIONS, |&direction| {
        let problem = lopsided(64).problem(direction, DType::Bf16, ChannelsLast);
        let options = options_for(&gpu, &problem, "TMA of windows");
        nn::check_inputs(&gpu, &problem, &options, &Inputs::new(&problem, nn::Data::Integers, 1))
            .unwrap();
    });
}

#[test]
fn random_problems_match_the_reference_on_a_card() {
    let Some(gpu) = card("random convolutions on a card") else { return };
    check_random(&gpu, 100..116);
}
