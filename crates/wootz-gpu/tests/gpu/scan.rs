//! The scan engine: folds, selections and runs.

use wootz_core::DType::*;
use wootz_core::array::{Algorithm, ArrayProblem, Fold, Role};
use wootz_core::{Backend, Error, PlanOptions, Problem, ReduceOp};
use wootz_gpu::{EmulatorOptions, Gpu, KernelCache};
use wootz_reference::array::problems::{self, Kind, Limits, Shape};
use wootz_reference::array::{self, Data, Distribution, Lengths, cxx};

use crate::{in_parallel, skip};

const SUM: Fold = Fold::Builtin(ReduceOp::Sum);
const KINDS: [Kind; 9] = [
    Kind::Reduce,
    Kind::ArgReduce,
    Kind::Scan,
    Kind::ReduceByKey,
    Kind::Runs,
    Kind::DecodeRuns,
    Kind::Select,
    Kind::Split,
    Kind::CheckSegments,
];

/// A small problem's last candidate looks back, as a large one's first does.
fn looking_back() -> PlanOptions {
    PlanOptions { candidate: usize::MAX, ..PlanOptions::default() }
}

fn repeated_runs(len: usize) -> ArrayProblem {
    problems::edited(&problems::runs(F32, len), |algorithm, inputs, outputs| {
        *algorithm = Algorithm::Runs { repeated_only: true, same: None };
        inputs.push(problems::sequence(Role::Values, (U32, 5), len));
        outputs.push(problems::sequence(Role::Values, (U32, 5), len));
        outputs.push(problems::sequence(Role::Begins, I64, len));
    })
}

/// A problem of about `len` items for each way through the kernels.
fn every_path(len: usize) -> Vec<ArrayProblem> {
    let affine = || cxx::PACKED_AFFINE.fold();
    vec![
        problems::scan(SUM, false, F32, F32, len),
        problems::scan(affine(), true, U32, U32, Shape::rows(7, len / 7)),
        problems::scan(SUM, true, U8, U64, Shape::segments(len, len / 20)),
        problems::scan(affine(), false, U32, U32, Shape::columns(len / 37, 37)),
        problems::scan_by_key(SUM, false, I16, F16, F16, len),
        problems::reduce(SUM, F32, F32, len),
        problems::reduce(affine(), U32, U32, Shape::rows(len / 9, 9)),
        problems::reduce(affine(), U32, U32, Shape::columns(len / 3, 3)),
        problems::arg_reduce(true, F32, Shape::rows(len / 50, 50)),
        problems::arg_reduce(false, F64, Shape::segments(len, len)),
        problems::reduce_by_key(affine(), U32, U32, U32, len),
        problems::partition(U32, len),
        problems::split([cxx::SMALL.source, cxx::ODD.source], I32, len),
        problems::runs(U8, len),
        repeated_runs(len),
        problems::decode_runs(U16, len / 4, len),
        problems::check_segments(len, len / 2),
    ]
}

fn emulator(warp_size: usize, reversed: bool) -> Gpu {
    let (warp_size, seed) = (Some(warp_size), u64::from(reversed));
    let options = EmulatorOptions { shuffled_starts: true, ..EmulatorOptions::default() };
    Gpu::emulated(EmulatorOptions { warp_size, reversed, seed, ..options }).unwrap()
}

#[test]
fn every_path_matches_the_reference_in_the_emulator() {
    for (warp_size, options) in [(32, PlanOptions::default()), (64, looking_back())] {
        in_parallel(&every_path(20_011), |problem| {
            array::check(&emulator(warp_size, false), problem, &options, 1).unwrap();
            array::check_with(&emulator(warp_size, true), problem, &options, &Data::new(2))
                .unwrap();
        });
    }
}

#[test]
fn the_vendors_compile_every_path() {
    let problems = every_path(1 << 26);
    for (turn, architecture) in ["sm_90a", "sm_75", "gfx942", "gfx1100"].into_iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelCache::in_folder(folder.path());
        let gpu = Gpu::offline_with_cache(architecture, cache).unwrap();
        // Each problem goes to both vendors.
        for problem in problems.iter().skip(turn % 2).step_by(2) {
            match gpu.plan(&Problem::Array(problem.clone()), &PlanOptions::default()) {
                Ok(plan) => assert!(plan.workspace_size() <= problem.workspace_limit()),
                Err(Error::Unavailable(reason)) => {
                    skip(&format!("compiling scans for {architecture}"), reason);
                    break;
                }
                Err(error) => panic!("{problem} for {architecture}: {error}"),
            }
        }
    }
}

mod card {
    use super::*;
    use crate::card::card;

    #[test]
    fn every_path_matches_the_reference_over_many_tiles() {
        let Some(gpu) = card("large scans on a card") else { return };
        in_parallel(&every_path(5_000_011), |problem| {
            let data = Data { distribution: Distribution::Few(3), ..Data::new(1) };
            array::check_with(&gpu, problem, &PlanOptions::default(), &data).unwrap();
            let data = Data { lengths: Lengths::Mixed, ..Data::new(2) };
            array::check_with(&gpu, problem, &looking_back(), &data).unwrap();
        });
    }

    #[test]
    fn random_problems_match_the_reference() {
        let Some(gpu) = card("random scans on a card") else { return };
        let limits = Limits { max_items: 300_000, cxx: true, ..Limits::default() };
        in_parallel(&Vec::from_iter(0..270), |&seed| {
            let kind = KINDS[seed as usize % KINDS.len()];
            let problem = problems::random(&mut fastrand::Rng::with_seed(seed), kind, &limits);
            let options = if seed % 2 == 0 { looking_back() } else { PlanOptions::default() };
            array::check(&gpu, &problem, &options, seed).unwrap();
        });
    }
}
