//! Attention and its gradient.

use wootz_core::DType::*;
use wootz_core::nn::NnProblem;
use wootz_core::{Backend, Error, PlanOptions, Problem};
use wootz_gpu::{EmulatorOptions, Gpu};
use wootz_reference::nn::problems::{self, Heads, Kind, Limits, gradient};
use wootz_reference::nn::{self, Data, Inputs};

use crate::{card::card, in_parallel, skip};

/// Problems for Hopper's tensor cores, with ragged tiles.
fn hopper() -> Vec<NnProblem> {
    let plain = Heads::new([1, 2, 200, 270], 24).kv_heads(1).value_width(8).causal(-5);
    let rich = Heads::new([1, 2, 200, 134], 72).value_width(8).causal(5).dropout().bias(F32);
    let forward = [plain.problem(Bf16), rich.problem(F16)];
    forward.iter().map(gradient).chain(forward.clone()).collect()
}

/// Problems for the tensor cores that TMA cannot feed, and one of a single query.
fn mma() -> Vec<NnProblem> {
    let heads = Heads::new([1, 2, 70, 135], 8).kv_heads(1).value_width(13).causal(80);
    let cache = Heads::new([1, 6, 1, 700], 40).kv_heads(2).causal(650).dropout().bias(F16);
    let wide = Heads::new([1, 1, 40, 33], 200).value_width(70);
    vec![
        gradient(&heads.problem(F16)),
        heads.bias(Bool).problem(Bf16),
        gradient(&wide.problem(Bf16)),
        cache.problem(F16),
    ]
}

/// Problems for any device, each with a word of its plan.
fn portable() -> Vec<(NnProblem, &'static str)> {
    let wide = Heads::new([1, 2, 70, 67], 9).kv_heads(1).value_width(130).causal(2);
    let wide = wide.dropout().bias(F32).problem(F32);
    let masked = Heads::new([2, 1, 20, 70], 8).bias(Bool).problem(F64);
    let cache = Heads::new([1, 3, 2, 700], 40).kv_heads(1).causal(690).dropout().bias(Bool);
    vec![
        (gradient(&wide), "fma"),
        (wide, "fma"),
        (problems::scrambled(&mut fastrand::Rng::with_seed(1), &masked), "fma"),
        (cache.problem(Bf16), "splits"),
    ]
}

fn check_path(gpu: &Gpu, problem: &NnProblem, word: &str) {
    let options = PlanOptions::default();
    let name = &gpu.candidate_names(&Problem::Nn(problem.clone()), &options)[0];
    assert!(name.split("; ").all(|part| part.contains(word)), "{problem}: {name}");
    for data in [Data::Uniform, Data::Special] {
        nn::check_inputs(gpu, problem, &options, &Inputs::new(problem, data, 1)).unwrap();
    }
}

#[test]
fn tensor_cores_match_the_reference_in_the_emulator() {
    let gpu = Gpu::emulated(EmulatorOptions { multiprocessors: 2, ..Default::default() }).unwrap();
    in_parallel(&hopper(), |problem| check_path(&gpu, problem, "wgmma"));
    in_parallel(&mma(), |problem| check_path(&gpu, problem, "mma.sync"));
}

#[test]
fn portable_kernels_match_the_reference_in_the_emulator() {
    let wide = EmulatorOptions { warp_size: Some(64), reversed: true, ..Default::default() };
    let gpu = Gpu::emulated(wide).unwrap();
    in_parallel(&portable(), |(problem, word)| check_path(&gpu, problem, word));
}

#[test]
fn the_vendors_compile_the_kernels() {
    let heads = Heads::new([1, 1, 256, 256], 128).problem(Bf16);
    let cache = Heads::new([1, 1, 1, 4096], 128).problem(F16);
    let cases = [
        ("sm_90a", gradient(&heads)),
        ("sm_90a", heads.clone()),
        ("gfx942", heads),
        ("sm_75", cache),
    ];
    in_parallel(&cases, |(architecture, problem)| {
        let gpu = Gpu::offline(architecture).unwrap();
        match gpu.plan(&Problem::Nn(problem.clone()), &PlanOptions::default()) {
            Err(Error::Unavailable(reason)) => skip("compiling attention", reason),
            plan => drop(plan.unwrap()),
        }
    });
}

fn check_on_card(problems: &[NnProblem]) {
    let Some(gpu) = card("attention on a card") else { return };
    in_parallel(problems, |problem| nn::check_every_candidate(&gpu, problem, 1).unwrap());
}

/// More tiles than a card has multiprocessors, and more steps than stages.
fn long_heads() -> [NnProblem; 2] {
    let many = Heads::new([3, 24, 260, 200], 8).kv_heads(12).causal(0);
    [Heads::new([1, 1, 300, 700], 128).problem(Bf16), many.problem(F16)]
}

#[test]
fn attention_matches_the_reference_on_a_card() {
    let widest = Heads::new([1, 1, 130, 200], 192).value_width(256).problem(Bf16);
    check_on_card(&[&long_heads()[..], &[widest]].concat());
}

#[test]
fn gradients_match_the_reference_on_a_card() {
    check_on_card(&long_heads().each_ref().map(gradient));
}

#[test]
fn every_option_matches_the_reference_on_a_card() {
    let Some(gpu) = card("attention's options on a card") else { return };
    let all = Vec::from_iter(
        hopper().into_iter().chain(mma()).chain(portable().into_iter().map(|case| case.0)),
    );
    in_parallel(&all, |problem| nn::check(&gpu, problem, &PlanOptions::default(), 1).unwrap());
}

#[test]
fn random_problems_match_the_reference_on_a_card() {
    let random = |(seed, kind)| {
        problems::random(&mut fastrand::Rng::with_seed(seed), kind, &Limits::default())
    };
    check_on_card(&Vec::from_iter(
        (0..).zip([Kind::Attention, Kind::AttentionGradient].repeat(2)).map(random),
    ));
}
