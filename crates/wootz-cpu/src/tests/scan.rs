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
