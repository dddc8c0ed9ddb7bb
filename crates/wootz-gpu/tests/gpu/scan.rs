//! The scan engine: folds, selections and runs.

use wootz_core::DType::*;
use wootz_core::array::{Algorithm, ArrayProblem, Fold, Role};
use wootz_core::{Backend, PlanOptions, Problem, ReduceOp};
use wootz_gpu::{EmulatorOptions, Gpu};
use wootz_reference::array::problems::{self, Kind, Limits, Shape};
use wootz_reference::array::{self, Data, Lengths, cxx};

use crate::blockwise::with_compiler;
use crate::in_parallel;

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
        // CUDA 13.0 assembled this one wrongly: see masks.cuh.
        problems::reduce_by_key(SUM, Bf16, U32, U32, len),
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

fn check(gpu: &Gpu, problem: &ArrayProblem, options: &PlanOptions, seed: u64) {
    array::check(gpu, problem, options, seed).unwrap();
    array::check_malformed(gpu, problem, options, seed).unwrap();
}

fn check_random(gpu: &Gpu, seed: u64, max_items: usize) {
    let limits = Limits { max_items, cxx: true, ..Limits::default() };
    let kind = KINDS[seed as usize % KINDS.len()];
    let problem = problems::random(&mut fastrand::Rng::with_seed(seed), kind, &limits);
    let options = if seed.is_multiple_of(2) { looking_back() } else { PlanOptions::default() };
    check(gpu, &problem, &options, seed);
}

#[test]
fn every_path_matches_the_reference() {
    for (warp_size, options) in [(32, looking_back()), (64, PlanOptions::default())] {
        in_parallel(&every_path(20_011), |problem| {
            check(&emulator(warp_size, false), problem, &options, 1);
            let reversed = emulator(warp_size, true);
            array::check_with(&reversed, problem, &options, &Data::new(2)).unwrap();
        });
    }
}

#[test]
fn random_problems_match_the_reference() {
    in_parallel(&Vec::from_iter(0..9), |&seed| check_random(&emulator(32, false), seed, 20_000));
}

#[test]
fn what_goes_before_a_tile_is_found_through_every_level() {
    // Items this wide make the smallest tiles.
    let scan = |len| problems::scan(cxx::FIRST.fold(), false, (U64, 16), (U64, 16), len);
    let sum = |len| problems::scan(SUM, false, U8, C128, len);
    let cases = [
        (32, scan(5000), PlanOptions::default()),
        (32, sum(1100 * 384), looking_back()),
        (64, sum(200 * 384), looking_back()),
    ];
    in_parallel(&cases, |(warp_size, problem, options)| {
        array::check_with(&emulator(*warp_size, true), problem, options, &Data::new(1)).unwrap();
    });
}

#[test]
fn a_crowd_of_empty_segments_or_runs_is_passed_over() {
    let lengths = Lengths::Cycle([vec![0; 9000], vec![3, 7000, 1]].concat());
    let data = Data { lengths, ..Data::new(1) };
    let shape = || Shape::segments(20_011, 27_000);
    for problem in [
        problems::scan(SUM, true, U8, U64, shape()),
        problems::arg_reduce(false, F64, shape()),
        problems::decode_runs(U16, 27_000, 20_011),
    ] {
        array::check_with(&emulator(32, false), &problem, &looking_back(), &data).unwrap();
    }
}

#[test]
fn the_vendors_compile_every_path() {
    let problems = every_path(1 << 26);
    for (turn, architecture) in ["sm_90a", "sm_75", "gfx942", "gfx1100"].into_iter().enumerate() {
        // Each problem goes to both vendors.
        let problems = Vec::from_iter(problems.iter().skip(turn % 2).step_by(2));
        with_compiler(architecture, |gpu| {
            in_parallel(&problems, |&problem| {
                let plan = gpu.plan(&Problem::Array(problem.clone()), &PlanOptions::default());
                assert!(plan.unwrap().workspace_size() <= problem.workspace_limit());
            });
        });
    }
}

mod card {
    use wootz_core::{Arguments, Stream, Transfer};
    use wootz_reference::array::{Distribution, Inputs};

    use super::*;
    use crate::card::card;
    use crate::skip;

    #[test]
    fn every_path_matches_the_reference_over_many_tiles() {
        let Some(gpu) = card("large scans on a card") else { return };
        in_parallel(&every_path(5_000_011), |problem| {
            let data = Data { distribution: Distribution::Few(3), ..Data::new(1) };
            array::check_with(&gpu, problem, &PlanOptions::default(), &data).unwrap();
        });
    }

    #[test]
    fn every_path_matches_the_reference_over_few_tiles() {
        let Some(gpu) = card("small scans on a card") else { return };
        in_parallel(&every_path(300_007), |one| check(&gpu, one, &PlanOptions::default(), 1));
    }

    #[test]
    fn random_problems_match_the_reference() {
        let Some(gpu) = card("random scans on a card") else { return };
        in_parallel(&Vec::from_iter(100..127), |&seed| check_random(&gpu, seed, 1_000_000));
    }

    #[test]
    fn a_float_scan_counts_past_its_precision() {
        const LEN: usize = 1 << 25;
        let Some(gpu) = card("a long float scan") else { return };
        let problem = problems::scan(SUM, false, F32, F32, LEN);
        let mut inputs = Inputs::new(&problem, &Data::new(1));
        inputs.set(Role::Values, &vec![1.0_f32; LEN]);
        let sums = array::run(&gpu, &problem, &inputs).unwrap().get::<f32>(Role::Values);
        // One step of an `f32` is 2 here.
        assert!((1_i64..).zip(sums).all(|(count, sum)| (sum as i64 - count).abs() <= 2));
    }

    /// # Safety
    /// The pointers are valid for the problem.
    unsafe fn run(gpu: &Gpu, problem: ArrayProblem, input: *mut i64, outputs: &[*mut i64]) {
        let stream = Stream::default();
        let plan = gpu.plan(&Problem::Array(problem), &PlanOptions::default()).unwrap();
        let workspace = gpu.allocate(&stream, plan.workspace_size()).unwrap();
        let arguments = Arguments {
            inputs: &[input.cast()],
            outputs: &Vec::from_iter(outputs.iter().map(|output| output.cast())),
            scalars: &[],
            workspace: workspace.pointer(),
        };
        // SAFETY: the caller vouches for the operands, and the workspace is as large as was asked.
        unsafe { plan.run(&stream, &arguments) }.unwrap();
        gpu.synchronize(&stream).unwrap();
    }

    #[test]
    fn positions_go_past_32_bits() {
        const LEN: usize = (1 << 32) + 1;
        let Some(gpu) = card("a scan of 32 GiB") else { return };
        let stream = Stream::default();
        let buffer = match gpu.allocate(&stream, 8 * (LEN + 128)) {
            Ok(buffer) => buffer,
            Err(reason) => return skip("a scan of 32 GiB", reason),
        };
        let at = |index: usize| buffer.pointer().cast::<i64>().wrapping_add(index);
        let copy = |transfer, from: *const i64, to: *mut i64, len: usize| {
            // SAFETY: every range below lies in the buffer or in a local.
            unsafe { gpu.copy(&stream, transfer, from.cast(), to.cast(), 8 * len) }.unwrap();
            gpu.synchronize(&stream).unwrap();
        };
        let read = |from: *mut i64| {
            let mut items = [0; 3];
            copy(Transfer::ToHost, from, items.as_mut_ptr(), 3);
            items
        };
        copy(Transfer::ToDevice, &0, at(0), 1);
        (0..32).for_each(|bits| copy(Transfer::OnDevice, at(0), at(1 << bits), 1 << bits));
        [1, LEN - 1].into_iter().for_each(|index| copy(Transfer::ToDevice, &1, at(index), 1));

        let results = [32, 64, 96].map(|index| at(LEN - 1 + index));
        let runs = problems::edited(&problems::runs(I64, LEN), |_, _, outputs| {
            outputs[0] = problems::sequence(Role::Keys, I64, 3);
            outputs[1] = problems::sequence(Role::Lengths, I64, 3);
        });
        // SAFETY: the buffer holds the items, and then room for each small result.
        unsafe {
            run(&gpu, problems::scan(SUM, false, I64, I64, LEN), at(0), &[at(0)]);
            run(&gpu, runs, at(0), &results);
            assert_eq!(results.map(read)[..2], [[0, 1, 2], [1, LEN as i64 - 2, 1]]);
            assert_eq!(read(results[2])[0], 3);
            run(&gpu, problems::arg_reduce(true, I64, LEN), at(0), &results[..2]);
        }
        assert_eq!([read(results[0])[0], read(results[1])[0]], [2, LEN as i64 - 1]);
    }
}
