//! Every instruction set against the reference, and the closure forms against the standard library.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use wootz_core::DType::*;
use wootz_core::PlanOptions;
use wootz_core::array::{ArrayProblem, Order, Role};
use wootz_reference::array::problems::{self, Kind, Limits, Shape};
use wootz_reference::array::{self, Data, Distribution, Inputs};

use crate::hardware::Caches;
use crate::tests::{TINY, TYPICAL, cpu};
use crate::{Cpu, Isa};

const SMALL: Caches = Caches { l1: 4 << 10, l2: 32 << 10, l3: 64 << 10 };

fn cpus() -> Vec<Cpu> {
    Isa::available()
        .flat_map(|isa| [cpu(isa, 3, TINY), cpu(isa, 1, SMALL), cpu(isa, 2, TYPICAL)])
        .collect()
}

fn check(cpu: &Cpu, problem: &ArrayProblem, seed: u64, distribution: Distribution) {
    let data = Data { distribution, ..Data::new(seed) };
    array::check_with(cpu, problem, &PlanOptions::default(), &data).unwrap();
}

fn check_random(kind: Kind, count: u64) {
    for (seed, cpu) in (0..count).zip(cpus().iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let problem = problems::random(&mut rng, kind, &Limits::default());
        check(cpu, &problem, seed, rng.choice(Distribution::ALL).unwrap().to_owned());
        if seed % 8 == 0 {
            array::check_malformed(cpu, &problem, &PlanOptions::default(), seed).unwrap();
        }
    }
}

#[test]
fn random_sorts_match_the_reference() {
    check_random(Kind::Sort, 700);
}

#[test]
fn random_top_k_match_the_reference() {
    check_random(Kind::TopK, 500);
}

#[test]
fn a_top_k_of_no_segments_keeps_to_the_workspace_limit() {
    let problem = problems::top_k(12_000, false, Bool, Shape::segments(12_000, 0));
    cpus().iter().for_each(|cpu| check(cpu, &problem, 1, Distribution::Uniform));
}

#[test]
fn random_merges_match_the_reference() {
    check_random(Kind::Merge, 250);
}

#[test]
fn random_searches_match_the_reference() {
    check_random(Kind::Search, 250);
}

#[test]
fn every_length_of_network_sorts() {
    for isa in Isa::available() {
        let cpu = cpu(isa, 1, TYPICAL);
        for len in 0..=270 {
            let problem = problems::sort(Order::ASCENDING, U32, Shape::rows(3, len));
            check(&cpu, &problem, len as u64, Distribution::Uniform);
        }
    }
}

#[test]
fn long_sequences_of_every_distribution_match_the_reference() {
    let long = [
        problems::sort(Order::ASCENDING, F32, 40_000),
        problems::sort(Order::DESCENDING, I64, 20_000),
        problems::sort(Order::DESCENDING, I8, 20_000),
        problems::sort(Order::ASCENDING, U8, Shape::columns(70, 67)),
        problems::top_k(3, true, F16, Shape::columns(300, 40)),
        problems::argsort(Order::ASCENDING, F64, Shape::segments(30_000, 5)),
        problems::sort_pairs(Order::ASCENDING, U16, (U8, 3), Shape::columns(700, 21)),
        problems::top_k(10, true, F32, 100_000),
        problems::top_k(9000, false, F64, 30_000),
    ];
    let cpus = cpus();
    let mut cpus = cpus.iter().cycle();
    for problem in &long {
        for (seed, distribution) in (0..).zip(Distribution::ALL) {
            check(cpus.next().unwrap(), problem, seed, distribution.to_owned());
        }
    }
}

#[test]
fn long_sequences_of_16_bits_are_counted() {
    let cpu = cpu(Isa::available().last().unwrap(), 2, TYPICAL);
    for (dtype, distribution) in
        [(I16, Distribution::Uniform), (Bf16, Distribution::Skewed), (F16, Distribution::Special)]
    {
        check(&cpu, &problems::sort(Order::DESCENDING, dtype, 540_000), 1, distribution);
    }
}

#[test]
fn close_ranks_are_counted_unless_one_strays() {
    let (problem, mut rng) = (problems::sort(Order::ASCENDING, I32, 30_000), Rng::with_seed(5));
    let mut keys = Vec::from_iter((0..30_000).map(|_| rng.i32(-40..40)));
    let mut inputs = Inputs::new(&problem, &Data::new(1));
    for last in [151, 152, -104, -105, i32::MIN] {
        keys[29_999] = last;
        inputs.set(Role::Keys, &keys);
        for isa in Isa::available() {
            array::check_inputs(&cpu(isa, 2, SMALL), &problem, &PlanOptions::default(), &inputs)
                .unwrap();
        }
    }
}

#[test]
fn smooth_keys_are_dealt_into_bins() {
    let medium = Caches { l2: 128 << 10, ..SMALL };
    for isa in Isa::available() {
        let problem = problems::argsort(Order::DESCENDING, F64, 60_000);
        check(&cpu(isa, 2, medium), &problem, 1, Distribution::Uniform);
        let problem = problems::sort_pairs(Order::ASCENDING, U32, U16, 150_000);
        check(&cpu(isa, 2, medium), &problem, 2, Distribution::Uniform);
    }
    let portable = |caches| cpu(Isa::Portable, 2, caches);
    check(
        &portable(medium),
        &problems::sort(Order::ASCENDING, F32, 100_000),
        3,
        Distribution::Skewed,
    );
    // This has more buckets than there can be bins.
    let problem = problems::sort_pairs(Order::ASCENDING, U64, (U64, 7), 300_000);
    check(&portable(TINY), &problem, 4, Distribution::Uniform);
}

#[test]
fn clusters_within_clusters_sort() {
    // These differ only below the bits of a code, and defeat pivots from the bounds.
    let mut rng = Rng::with_seed(1);
    let keys =
        Vec::from_iter((0..9000).map(|_| (1_u64 << rng.u32(..64)) | rng.u64(..4) << rng.u32(..40)));
    let problem = problems::argsort(Order::ASCENDING, U64, Shape::rows(3, 3000));
    let mut inputs = Inputs::new(&problem, &Data::new(1));
    inputs.set(Role::Keys, &keys);
    for cpu in cpus() {
        array::check_inputs(&cpu, &problem, &PlanOptions::default(), &inputs).unwrap();
    }
}

/// Few distinct keys, each with its position.
fn numbered(rng: &mut Rng, len: usize) -> Vec<(u8, usize)> {
    (0..len).map(|at| (rng.u8(..50), at)).collect()
}

fn less(a: &(u8, usize), b: &(u8, usize)) -> bool {
    a.0 < b.0
}

fn filled<T: Copy>(len: usize, fill: impl FnOnce(&mut [MaybeUninit<T>])) -> Vec<T> {
    let mut items = Box::new_uninit_slice(len);
    fill(&mut items);
    // SAFETY: each closure form fills its output.
    unsafe { items.assume_init() }.into_vec()
}

#[test]
fn closures_sort_segments_stably() {
    let mut rng = Rng::with_seed(2);
    for (threads, len) in [(1, 0), (1, 1), (1, 500), (2, 30_000), (5, 70_001)] {
        let cpu = cpu(Isa::Portable, threads, TYPICAL);
        let mut whole = numbered(&mut rng, len);
        let (mut keys, mut values): (Vec<u8>, Vec<usize>) = whole.iter().copied().unzip();
        let mut offsets =
            Vec::from_iter((0..60).map(|_| rng.usize(..=len) >> rng.u32(1..12)).chain([len]));
        offsets.sort();
        let mut expected = whole.clone();
        offsets.windows(2).for_each(|ends| expected[ends[0]..ends[1]].sort());
        cpu.sort_pairs_by(&mut keys, &mut values, Some(&offsets), u8::lt).unwrap();
        assert_eq!(Vec::from_iter(keys.into_iter().zip(values)), expected);
        expected.sort();
        cpu.sort_by(&mut whole, None, less).unwrap();
        assert_eq!(whole, expected);
    }
}

#[test]
fn closures_merge_and_search() {
    let (cpu, mut rng) = (cpu(Isa::Portable, 3, TYPICAL), Rng::with_seed(3));
    for (len, cut) in [(0, 0), (9, 0), (9, 9), (100, 1), (40_000, 13_000)] {
        let mut all = numbered(&mut rng, len);
        let (first, second) = all.split_at_mut(cut);
        first.sort();
        second.sort();
        let merged = filled(len, |to| cpu.merge_by([first, second], to, less).unwrap());
        for after_equal in [false, true] {
            let found = filled(second.len(), |to| {
                cpu.search_by(first, second, after_equal, to, less).unwrap()
            });
            let count = |key: &(u8, _)| {
                first.partition_point(|probe| probe.0 < key.0 + u8::from(after_equal))
            };
            assert_eq!(found, Vec::from_iter(second.iter().map(|key| count(key) as i64)));
        }
        all.sort();
        assert_eq!(merged, all);
    }
}

#[test]
fn a_bad_comparator_leaves_items_of_the_input() {
    let (cpu, input) = (cpu(Isa::Portable, 3, TYPICAL), numbered(&mut Rng::with_seed(4), 30_000));
    for patience in [0, 100_000, 400_000, usize::MAX] {
        let (mut keys, calls) = (input.clone(), AtomicUsize::new(0));
        let fickle = |_: &_, _: &_| {
            let call = calls.fetch_add(1, Relaxed);
            assert!(call != patience, "the comparator gives up");
            call.count_ones() % 3 != 0
        };
        let outcome =
            catch_unwind(AssertUnwindSafe(|| cpu.sort_by(&mut keys, None, fickle).unwrap()));
        assert_eq!(outcome.is_err(), calls.into_inner() > patience);
        assert!(keys.iter().all(|key| input[key.1] == *key));
    }
}

#[test]
fn closure_forms_refuse_what_does_not_fit() {
    let (cpu, mut keys) = (cpu(Isa::Portable, 1, TYPICAL), [3, 2, 1]);
    for (result, cause) in [
        (cpu.sort_by(&mut keys, Some(&[0, 2, 4]), i32::lt), "reaches past the 3 items"),
        (cpu.sort_pairs_by(&mut keys, &mut [0; 2], None, i32::lt), "have 2 items, not 3"),
        (cpu.merge_by([&keys, &keys], &mut [], i32::lt), "have 0 items, not 6"),
        (cpu.search_by(&keys, &keys, false, &mut [], i32::lt), "have 0 items, not 3"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(keys, [3, 2, 1]);
}
