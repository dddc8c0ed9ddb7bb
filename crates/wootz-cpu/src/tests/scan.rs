//! The scan engine's algorithms against the reference.

use std::sync::Arc;

use fastrand::Rng;
use wootz_core::DType::{self, *};
use wootz_core::array::{Algorithm, ArrayProblem, Fold, Role};
use wootz_core::{PlanOptions, ReduceOp};
use wootz_reference::array::problems::{self, Kind, Limits, Shape};
use wootz_reference::array::{self, Data, Distribution, Inputs, Lengths};

use super::{TINY, TYPICAL, cpu};
use crate::{Cpu, CpuOptions, Isa};

const SUM: Fold = Fold::Builtin(ReduceOp::Sum);

/// Each instruction set, with several thread counts and sizes of caches.
pub(super) fn cpus() -> Vec<Cpu> {
    let each = |isa| [cpu(isa, 3, TINY), cpu(isa, 1, TINY), cpu(isa, 2, TYPICAL)];
    Isa::available().flat_map(each).collect()
}

/// Its pool runs the jobs one after another.
pub(super) fn cpu_with_serial_pool() -> Cpu {
    let pool = Arc::new(|count, job: &(dyn Fn() + Sync)| (0..count).for_each(|_| job()));
    let options = CpuOptions { threads: Some(5), pool: Some(pool), max_isa: None };
    Cpu::new(options).unwrap().with_caches(TINY)
}

fn check_random(kind: Kind, count: u64) {
    for (seed, cpu) in (0..count).zip(cpus().iter().cycle()) {
        // A few are long enough for several threads.
        let max_items = if seed % 10 == 0 { 150_000 } else { 3000 };
        let limits = Limits { max_items, cxx: false, ..Limits::default() };
        let problem = problems::random(&mut Rng::with_seed(seed), kind, &limits);
        array::check(cpu, &problem, &PlanOptions::default(), seed).unwrap();
        if seed % 4 == 1 {
            array::check_malformed(cpu, &problem, &PlanOptions::default(), seed).unwrap();
        }
    }
}

macro_rules! random_tests {
    ($($name:ident $kind:ident $count:literal,)*) => {$(
        #[test]
        fn $name() {
            check_random(Kind::$kind, $count);
        }
    )*};
}
random_tests! {
    random_scans_match Scan 600,
    random_reductions_match Reduce 400,
    random_arg_reductions_match ArgReduce 400,
    random_reductions_by_key_match ReduceByKey 200,
    random_encodings_match Runs 200,
    random_decodings_match DecodeRuns 150,
    random_selections_match Select 200,
    random_histograms_match Histogram 400,
    random_range_copies_match CopyRanges 100,
    random_buffer_copies_match CopyBuffers 50,
    random_segment_checks_match CheckSegments 100,
}

/// Problems that take several threads, in each way that work is shared.
fn long_problems(dtype: DType) -> Vec<ArrayProblem> {
    const LEN: usize = 100_000;
    let mut all = vec![
        problems::scan_by_key(SUM, true, I32, dtype, dtype, LEN),
        problems::reduce_by_key(SUM, U8, dtype, dtype, LEN),
        problems::runs(dtype, LEN),
        problems::edited(&problems::runs(dtype, LEN), |algorithm, _, _| {
            *algorithm = Algorithm::Runs { repeated_only: true, same: None };
        }),
        problems::partition(dtype, LEN),
        problems::decode_runs(dtype, LEN / 10, LEN),
        problems::copy_ranges(dtype, LEN, 500),
        problems::histogram(dtype, 100, Shape::columns(LEN / 3, 3)),
        problems::histogram_by_edges(dtype, F64, 3000, LEN),
    ];
    for shape in [
        LEN.into(),
        Shape::segments(LEN, 900),
        Shape::columns(LEN / 5, 5),
        Shape::columns(500, 200),
    ] {
        all.push(problems::scan(SUM, all.len() % 2 == 0, dtype, dtype, shape.clone()));
        all.push(problems::arg_reduce(true, dtype, shape.clone()));
        all.push(problems::reduce(SUM, dtype, dtype, shape));
    }
    all
}

#[test]
fn long_problems_match_on_several_threads() {
    let mut cpus: Vec<_> = Isa::available().map(|isa| cpu(isa, 3, TINY)).collect();
    cpus.extend([cpu(Isa::Avx512, 2, TYPICAL), cpu_with_serial_pool()]);
    let problems = [F32, I64].into_iter().flat_map(long_problems);
    for ((seed, problem), cpu) in (0..).zip(problems).zip(cpus.iter().cycle()) {
        array::check(cpu, &problem, &PlanOptions::default(), seed).unwrap();
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    let cpus = [cpu(Isa::Avx512, 1, TINY), cpu(Isa::Avx512, 7, TINY), cpu_with_serial_pool()];
    let data =
        Data { distribution: Distribution::Uniform, lengths: Lengths::Around(700), ..Data::new(1) };
    for problem in long_problems(F32).iter().filter(|problem| problem.algorithm().fold().is_some())
    {
        let inputs = Inputs::new(problem, &data);
        let [first, others @ ..] = cpus.each_ref().map(|cpu| {
            let results = array::run(cpu, problem, &inputs).unwrap().get::<f32>(Role::Values);
            Vec::from_iter(results.into_iter().map(f32::to_bits))
        });
        assert!(others.iter().all(|bits| *bits == first), "{problem}");
    }
}

#[test]
fn samples_at_and_beside_each_edge_fall_into_the_right_bin() {
    let spacings: [fn(f32) -> f32; 5] = [
        |at| at * 0.1 - 3.0,
        |at| at + 0.3 * at.sin(),
        |at| (at / 8.0).exp(),
        |at| (at / 3.0).floor().powi(2),
        |at| if at < 90.0 { at } else { f32::INFINITY },
    ];
    for (spacing, bins) in
        spacings.into_iter().flat_map(|spacing| [1, 90, 600].map(|bins| (spacing, bins)))
    {
        let edges = Vec::from_iter((0..=bins).map(|at| spacing(at as f32)));
        let near = edges.iter().flat_map(|&edge| [edge.next_down(), edge, edge.next_up()]);
        let samples = Vec::from_iter(near.chain([f32::NAN, f32::MIN, -0.0]).cycle().take(2500));
        let problem = problems::histogram_by_edges(F32, F32, bins, samples.len());
        let mut inputs = Inputs::new(&problem, &Data::new(1));
        inputs.set(Role::Values, &samples);
        inputs.set(Role::Edges, &edges);
        for isa in Isa::available() {
            array::run(&cpu(isa, 1, TYPICAL), &problem, &inputs).unwrap();
        }
    }
}

#[test]
fn integers_too_large_for_f64_are_binned_exactly() {
    let problem = problems::histogram_by_edges(U64, U64, 3, 5);
    let mut inputs = Inputs::new(&problem, &Data::new(1));
    inputs.set(Role::Values, &[4, 3, 2, 2, 0].map(|below| u64::MAX - below));
    inputs.set(Role::Edges, &[3, 2, 1, 0].map(|below| u64::MAX - below));
    let outputs = array::run(&cpu(Isa::Avx512, 1, TYPICAL), &problem, &inputs).unwrap();
    assert_eq!(outputs.get::<i64>(Role::Count), [1, 2, 1]);
}
