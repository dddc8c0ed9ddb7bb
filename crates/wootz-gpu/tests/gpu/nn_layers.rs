//! Every layer but convolution and attention: in the emulator, through the compilers and on a card.

use wootz_core::DType::{Bf16, F16, F32, F64};
use wootz_core::nn::{NnProblem, PoolKind, Role, Sampling};
use wootz_core::{Backend, Error, PlanOptions, Problem};
use wootz_gpu::{EmulatorOptions, Gpu, KernelCache};
use wootz_reference::nn::problems::Format::{ChannelsFirst, ChannelsLast};
use wootz_reference::nn::problems::{self, Kind, Limits, gradient};
use wootz_reference::nn::{self, Data, Inputs};

use crate::card::card;
use crate::{in_parallel, skip};

const KINDS: [Kind; 16] = [
    Kind::Pool,
    Kind::PoolGradient,
    Kind::Normalize,
    Kind::NormalizeGradient,
    Kind::Softmax,
    Kind::SoftmaxGradient,
    Kind::Dropout,
    Kind::Resample,
    Kind::ResampleGradient,
    Kind::Embedding,
    Kind::EmbeddingGradient,
    Kind::Pick,
    Kind::PickGradient,
    Kind::Ctc,
    Kind::CrossEntropy,
    Kind::CrossEntropyGradient,
];

/// A problem for each way of sharing out groups, and words in its plan's name.
fn folds() -> Vec<(NnProblem, &'static str)> {
    let grouped = problems::group_norm(Bf16, &[2, 24, 17, 19], 3, ChannelsLast);
    vec![
        (problems::layer_norm(Bf16, 5, 2104), "whole in registers"),
        (gradient(&problems::layer_norm(Bf16, 21, 760)), "packs of 8, whole in registers"),
        (problems::softmax(F16, &[3, 9001], 1, false), "packs of 8, whole in shared"),
        (gradient(&problems::softmax(F32, &[2, 37, 20], 1, true)), "whole in registers"),
        (problems::softmax(F64, &[2, 30_001], 1, true), "part in shared"),
        (gradient(&grouped), "part"),
        (grouped, "part in shared"),
        (gradient(&problems::cross_entropy(Bf16, [11, 77, 1])), "packs of 8, whole in registers"),
        (problems::cross_entropy(F16, [3, 5, 24]), "packs of 8, whole in registers"),
        (problems::cross_entropy(F64, [6, 30_001, 1]), "part in shared"),
    ]
}

fn others() -> Vec<(NnProblem, &'static str)> {
    let maximum = problems::pool(PoolKind::Max, Bf16, &[2, 8, 9, 12], [3, 2, 1], ChannelsLast);
    let global =
        problems::adaptive_pool(PoolKind::Average, F32, &[2, 5, 7, 7], &[1, 1], ChannelsFirst);
    let linear =
        problems::resample(Sampling::LinearCentres, F32, &[1, 4, 5, 9], &[11, 4], ChannelsFirst);
    vec![
        (gradient(&maximum), "4 places"),
        (problems::without(&maximum, Role::Indices), "8 channels"),
        (maximum, "4 channels"),
        (gradient(&global), ""),
        (global, "part"),
        (gradient(&linear), "4 channels"),
        (problems::dropout(Bf16, &[5, 24]), "packs of 8"),
        (problems::embedding(F16, [9, 16], 20), "packs of 8"),
        (gradient(&problems::embedding(F32, [3, 8], 500)), "sort"),
        (problems::ctc(F32, [12, 3, 5], 4), "sequences"),
    ]
}

fn check_paths(gpu: &Gpu, paths: &[(NnProblem, &str)]) {
    in_parallel(paths, |(problem, words)| {
        let options = PlanOptions::default();
        let name = &gpu.candidate_names(&Problem::Nn(problem.clone()), &options)[0];
        assert!(name.contains(words), "{problem}: {name}");
        for data in [Data::Special, Data::Uniform] {
            nn::check_inputs(gpu, problem, &options, &Inputs::new(problem, data, 1)).unwrap();
        }
    });
}

fn check_random(gpu: &Gpu, seeds: std::ops::Range<u64>) {
    in_parallel(&Vec::from_iter(seeds), |&seed| {
        let (mut rng, kind) = (fastrand::Rng::with_seed(seed), KINDS[seed as usize % KINDS.len()]);
        let problem = problems::random(&mut rng, kind, &Limits::default());
        nn::check(gpu, &problem, &PlanOptions::default(), seed).unwrap();
    });
}

#[test]
fn every_path_matches_the_reference() {
    check_paths(&Gpu::emulated(EmulatorOptions::default()).unwrap(), &[folds(), others()].concat());
}

#[test]
fn random_problems_match_the_reference_in_wide_warps() {
    let options =
        EmulatorOptions { reversed: true, warp_size: Some(64), ..EmulatorOptions::default() };
    check_random(&Gpu::emulated(options).unwrap(), 0..16);
}

#[test]
fn each_vendor_compiles_the_kernels() {
    let folder = tempfile::tempdir().unwrap();
    for architecture in ["sm_90a", "gfx942"] {
        let cache = KernelCache::in_folder(folder.path());
        let gpu = Gpu::offline_with_cache(architecture, cache).unwrap();
        if let Err(Error::Unavailable(reason)) = gpu.check_compiler() {
            skip(&format!("compiling layers for {architecture}"), reason);
            continue;
        }
        let loss = problems::without(&problems::ctc(F32, [12, 3, 5], 4), Role::Occupancy);
        let (folds, others) = (folds(), others());
        let chosen = [
            &folds[1].0,
            &folds[2].0,
            &folds[7].0,
            &others[0].0,
            &others[1].0,
            &others[6].0,
            &loss,
        ];
        in_parallel(&chosen, |&problem| {
            gpu.plan(&Problem::Nn(problem.clone()), &PlanOptions::default()).unwrap();
        });
    }
}

#[test]
fn folds_match_the_reference_on_a_card() {
    let Some(gpu) = card("norms and softmax on a card") else { return };
    check_paths(&gpu, &folds());
}

#[test]
fn other_layers_match_the_reference_on_a_card() {
    let Some(gpu) = card("layers on a card") else { return };
    check_paths(&gpu, &others());
}

#[test]
fn random_problems_match_the_reference_on_a_card() {
    let Some(gpu) = card("random layers on a card") else { return };
    check_random(&gpu, 100..116);
}
