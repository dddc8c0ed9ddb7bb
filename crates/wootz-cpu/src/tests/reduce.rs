//! The reduce engine.

use fastrand::Rng;
use wootz_core::tensor::{Formula, TensorProblem};
use wootz_core::{DType, Expr, PlanOptions, Precision, ReduceOp};
use wootz_reference::check;
use wootz_reference::problems::{einsum, random_reduction};

use super::{TINY, TYPICAL, check_random, compute, cpu, explain};
use crate::Isa;

#[test]
fn small_random_reductions_match_the_reference() {
    check_random(random_reduction, 900, 2000);
}

#[test]
fn random_reductions_of_many_tiles_match_the_reference() {
    check_random(random_reduction, 180, 150_000);
}

/// A problem for each way of working, and words of the explanation that show it for `f32`.
const WAYS: &[(&str, &str, &str)] = &[
    ("a->", "a=100003", "parts"),
    ("ab->a", "a=21,b=1030", "in place, folded across"),
    ("ab->a", "a=5003,b=6", "in place, folded across"),
    ("ab->b", "a=41,b=2603", "in place, folded down"),
    ("ab->b", "a=15001,b=6", "rows of 6"),
    ("abcd->bd", "a=7,b=5,c=9,d=70", "in place, folded down"),
    ("abcd->ac", "a=3,b=19,c=21,d=18", "and then across"),
    ("abc->ac", "a=301,b=3,c=5", "evaluated"),
    ("abc->ac", "a=203,b=17,c=19", "in place, folded down"),
    ("nij,nj->ni", "n=301,i=7,j=9", "in place, folded across"),
    ("a,a->", "a=70001", "in place"),
    ("ab,b->a", "a=37,b=301", "in place, folded across"),
    ("ab,a->b", "a=37,b=301", "in place, folded down"),
    ("ab,ba->", "a=150,b=131", "transposed"),
];

fn with_fold(problem: &TensorProblem, op: ReduceOp) -> TensorProblem {
    let formula = Formula::Reduce { op, term: Expr::Input(0), epilogue: Expr::Accumulator };
    let (inputs, output) = (problem.inputs().to_vec(), problem.output().clone());
    TensorProblem::new(inputs, output, formula, Precision::Full).unwrap()
}

#[test]
fn each_way_of_working_is_reached_and_right() {
    let others = [DType::F64, DType::F16, DType::Bf16, DType::C64, DType::I64];
    let mut others = others.into_iter().cycle();
    for isa in Isa::available() {
        let cpu = cpu(isa, 3, TINY);
        for &(subscripts, extents, words) in WAYS {
            let problem = einsum(subscripts, extents, DType::F32).unwrap();
            let explanation = explain(&cpu, &problem);
            assert!(explanation.contains(words), "{subscripts} {extents}: {explanation}");
            for dtype in others.by_ref().take(2).chain([DType::F32]) {
                let problem = einsum(subscripts, extents, dtype).unwrap();
                check(&cpu, &problem, &PlanOptions::default(), 1).unwrap();
            }
        }
    }
}

/// The ways that have one input, each with its count of elements.
fn plain_ways() -> impl Iterator<Item = (TensorProblem, usize)> {
    let problems = WAYS.iter().map(|way| einsum(way.0, way.1, DType::F32).unwrap());
    let plain = problems.filter(|problem| problem.inputs().len() == 1);
    plain.map(|problem| (problem.clone(), problem.inputs()[0].layout.len()))
}

#[test]
fn the_bits_depend_on_neither_the_threads_nor_the_workspace() {
    let mut rng = Rng::with_seed(1);
    let long = (einsum("ab->b", "a=9001,b=75", DType::F32).unwrap(), 9001 * 75);
    // Its parts' results are many enough to be joined in several runs.
    let wide = (einsum("ab->b", "a=1500,b=2000", DType::F32).unwrap(), 1500 * 2000);
    for (problem, count) in plain_ways().chain([long, wide]) {
        let input: Vec<_> = (0..count).map(|_| rng.f32() - 0.5).collect();
        let bits = |threads, workspace_limit| {
            let options = PlanOptions { workspace_limit, candidate: 0 };
            let sums = compute(&cpu(Isa::Avx512, threads, TYPICAL), &problem, options, &input);
            sums.into_iter().map(f32::to_bits).collect::<Vec<_>>()
        };
        let alone = bits(1, None);
        for (threads, limit) in [(2, None), (3, Some(0)), (5, Some(1000)), (16, None)] {
            assert_eq!(bits(threads, limit), alone, "{threads} threads, {limit:?}: {problem}");
        }
    }
}

#[test]
fn one_nan_or_zero_of_the_other_sign_decides_an_extreme() {
    let mut rng = Rng::with_seed(2);
    let cases = [
        (ReduceOp::Max, f32::INFINITY, -f32::NAN),
        (ReduceOp::Min, -3.0, f32::NAN),
        (ReduceOp::Max, -0.0, 0.0),
        (ReduceOp::Min, 0.0, -0.0),
    ];
    for cpu in Isa::available().map(|isa| cpu(isa, 2, TYPICAL)) {
        for (problem, count) in plain_ways() {
            for (op, usual, odd) in cases {
                let mut input = vec![usual; count];
                input[[0, count - 1, rng.usize(..count)][rng.usize(..3)]] = odd;
                let mut output =
                    compute(&cpu, &with_fold(&problem, op), PlanOptions::default(), &input);
                output.retain(|value| value.to_bits() != usual.to_bits());
                let is_odd = |value: f32| {
                    if odd.is_nan() { value.is_nan() } else { value.to_bits() == odd.to_bits() }
                };
                assert!(matches!(output[..], [one] if is_odd(one)), "{output:?} from {problem}");
            }
        }
    }
}

#[test]
fn a_long_sum_is_far_more_accurate_than_one_in_sequence() {
    const COUNT: usize = 3_000_000;
    let input = vec![0.1_f32; COUNT];
    for (subscripts, extents) in [
        ("a->", "a=3000000"),
        ("ab->a", "a=10,b=300000"),
        ("ab->b", "a=1000000,b=3"),
        ("ab->b", "a=30000,b=100"),
    ] {
        let problem = einsum(subscripts, extents, DType::F32).unwrap();
        let exact = f64::from(0.1_f32) * problem.term_count() as f64;
        for isa in Isa::available() {
            for sum in compute(&cpu(isa, 2, TYPICAL), &problem, PlanOptions::default(), &input) {
                // In sequence, the error on these is from 3e-4 to 1e-2.
                let error = (f64::from(sum) / exact - 1.0).abs();
                assert!(error < 1e-5, "{isa}, {subscripts} {extents}: {error:e}");
            }
        }
    }
}
