//! Every primitive against the reference.

use fastrand::Rng;
use wootz_core::DType::{Bf16, Bool, F32, F64};
use wootz_core::PlanOptions;
use wootz_core::nn::{NnProblem, PoolKind};
use wootz_reference::nn::problems::{self, Format, Heads, Kind, Limits, gradient};
use wootz_reference::nn::{self, Data, Inputs};

use crate::hardware::Caches;
use crate::tests::{TINY, TYPICAL, cpu};
use crate::{Cpu, Isa};

/// Rows of a few hundred elements fit these, and tensors of ten thousand do not.
const SMALL: Caches = Caches { l1: 4 << 10, l2: 8 << 10, l3: 16 << 10 };

fn cpus() -> Vec<Cpu> {
    let some = |isa| [cpu(isa, 3, TINY), cpu(isa, 1, TINY), cpu(isa, 2, TYPICAL)];
    Isa::available().flat_map(some).collect()
}

fn check_random(kinds: &[Kind]) {
    let cpus = cpus();
    for &kind in kinds {
        for (seed, cpu) in (0..144).zip(cpus.iter().cycle()) {
            let limits = Limits { max_terms: 6000, plain: seed % 4 == 0, ..Limits::default() };
            let problem = problems::random(&mut Rng::with_seed(seed), kind, &limits);
            nn::check(cpu, &problem, &PlanOptions::default(), seed).unwrap();
        }
    }
}

#[test]
fn random_norms_and_softmaxes_match_the_reference() {
    check_random(&[Kind::Normalize, Kind::NormalizeGradient, Kind::Softmax, Kind::SoftmaxGradient]);
}

#[test]
fn random_cross_entropies_match_the_reference() {
    check_random(&[Kind::CrossEntropy, Kind::CrossEntropyGradient]);
}

#[test]
fn random_convolutions_match_the_reference() {
    check_random(&[Kind::Convolution, Kind::DataGradient, Kind::WeightGradient, Kind::Quantized]);
}

#[test]
fn random_attention_matches_the_reference() {
    check_random(&[Kind::Attention, Kind::AttentionGradient]);
}

#[test]
fn a_few_queries_against_a_long_cache_match_the_reference() {
    let shapes = [
        Heads::new([2, 4, 1, 1100], 20).kv_heads(1).value_width(16).bias(Bool),
        Heads::new([1, 2, 3, 1030], 16).causal(500),
        Heads::new([1, 2, 2, 70], 5).kv_heads(1).value_width(80).bias(F32).causal(-1),
        Heads::new([1, 1, 1, 0], 16),
    ];
    for (cpu, dtype) in cpus().iter().zip([F32, F64, Bf16, F32].into_iter().cycle()) {
        for heads in shapes {
            let heads = if dtype == F32 { heads } else { heads.bias(Bool) };
            nn::check(cpu, &heads.problem(dtype), &PlanOptions::default(), 1).unwrap();
        }
    }
}

#[test]
fn outputs_beyond_the_caches_match_the_reference() {
    let last = Format::ChannelsLast;
    let problems = [
        problems::layer_norm(F32, 40, 301),
        problems::layer_norm(F64, 300, 32),
        problems::softmax(F32, &[300, 32], 1, false),
        problems::softmax(F32, &[40, 301], 1, true),
        problems::softmax(F64, &[40, 4, 32], 1, false),
        problems::cross_entropy(F32, [40, 301, 1]),
        problems::cross_entropy(F64, [40, 4, 32]),
        problems::batch_norm(F32, &[2, 32, 13, 13], last),
        problems::pool(PoolKind::Max, F32, &[1, 32, 18, 18], [3, 2, 1], last),
    ];
    for isa in Isa::available() {
        for problem in problems.iter().flat_map(|one| [one.clone(), gradient(one)]) {
            nn::check(&cpu(isa, 2, SMALL), &problem, &PlanOptions::default(), 1).unwrap();
        }
    }
}

#[test]
fn random_pools_and_resamplings_match_the_reference() {
    check_random(&[Kind::Pool, Kind::PoolGradient, Kind::Resample, Kind::ResampleGradient]);
}

#[test]
fn random_lookups_dropouts_and_losses_match_the_reference() {
    use Kind::*;
    check_random(&[Embedding, EmbeddingGradient, Pick, PickGradient, Dropout, Ctc]);
}

#[test]
fn wild_indices_stay_inside_a_maximums_gradient() {
    for format in [Format::ChannelsFirst, Format::ChannelsLast] {
        let pool = problems::pool(PoolKind::Max, F32, &[2, 19, 9, 9], [3, 2, 1], format);
        nn::check_malformed(&cpus()[0], &gradient(&pool), &PlanOptions::default(), 1).unwrap();
    }
}

/// Problems of several tiles, parts and tasks, each followed by its gradient.
fn larger() -> impl Iterator<Item = NnProblem> {
    let mut all = vec![
        problems::layer_norm(F32, 150, 300),
        problems::rms_norm(Bf16, 5, 9000),
        problems::softmax(F32, &[7, 5000], 1, false),
        problems::softmax(F64, &[2, 20, 700], 1, true),
        Heads::new([1, 2, 150, 170], 8)
            .kv_heads(1)
            .value_width(5)
            .causal(20)
            .dropout()
            .problem(F32),
        Heads::new([2, 2, 70, 100], 4).bias(F32).problem(F32),
        Heads::new([1, 2, 1, 2500], 20).kv_heads(1).bias(Bool).dropout().problem(Bf16),
        Heads::new([1, 1, 3, 1500], 16).causal(1200).problem(F32),
        Heads::new([1, 2, 2, 1100], 7).kv_heads(1).value_width(32).bias(Bool).problem(F64),
    ];
    for format in [Format::ChannelsFirst, Format::ChannelsLast] {
        all.push(problems::batch_norm(F32, &[4, 20, 19, 21], format));
        all.push(problems::group_norm(F32, &[2, 36, 20, 20], 6, format));
        for kind in [PoolKind::Max, PoolKind::Average] {
            all.push(problems::pool(kind, F32, &[1, 20, 20, 70], [3, 2, 1], format));
        }
    }
    all.into_iter().flat_map(|problem| [gradient(&problem), problem])
}

#[test]
fn larger_problems_give_the_same_bits_on_any_number_of_threads() {
    check_on_any_threads(larger());
}

/// Each problem, on each instruction set, is right and has the same bits on 1 and 3 threads.
pub(super) fn check_on_any_threads(problems: impl Iterator<Item = NnProblem>) {
    for (problem, isa) in
        problems.flat_map(|one| Isa::available().map(move |isa| (one.clone(), isa)))
    {
        let inputs = Inputs::new(&problem, Data::Uniform, 7);
        let [one, several] = [1, 3].map(|threads| {
            let outputs = nn::run(&cpu(isa, threads, TYPICAL), &problem, &inputs).unwrap();
            let values = problem.outputs().iter().flat_map(|output| outputs.get(output.role));
            Vec::from_iter(values.map(f64::to_bits))
        });
        assert!(one == several, "{problem}");
    }
}
