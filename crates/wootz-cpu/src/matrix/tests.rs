//! The matrix engine against the reference, on every instruction set.

use fastrand::Rng;

use wootz_core::tensor::{Formula, TensorProblem, Work};
use wootz_core::{
    Allocation, Arguments, Backend, DType, Expr, HostAllocation, PlanOptions, Precision, Problem,
    Scalar, Stream,
};
use wootz_reference::check_every_candidate;
use wootz_reference::problems::{Limits, einsum, random_contraction};

use crate::hardware::Caches;
use crate::simd::Simd;
use crate::tests::{TINY, TYPICAL, cpu};
use crate::{Cpu, Isa};

fn explain(cpu: &Cpu, problem: &TensorProblem, candidate: usize) -> String {
    let options = PlanOptions { candidate, ..PlanOptions::default() };
    cpu.plan(&Problem::Tensor(problem.clone()), &options).unwrap().explain()
}

fn check_random(seed: u64, count: u64, limits: &Limits) {
    let cpus: Vec<_> =
        Isa::available().flat_map(|isa| [cpu(isa, 3, TINY), cpu(isa, 2, TYPICAL)]).collect();
    let mut rng = Rng::with_seed(seed);
    let problems = std::iter::repeat_with(|| random_contraction(&mut rng, limits));
    let contractions =
        problems.filter(|problem| matches!(problem.canonical().work, Work::Contraction(_)));
    for ((problem, cpu), seed) in contractions.zip(cpus.iter().cycle()).zip(0..count) {
        check_every_candidate(cpu, &problem, seed).unwrap();
    }
}

#[test]
fn random_contractions_of_any_types_and_operators_match_the_reference() {
    check_random(1, 360, &Limits::default());
}

#[test]
fn random_plain_contractions_match_the_reference() {
    let dtypes = vec![DType::F32, DType::F64, DType::C64, DType::C128];
    check_random(2, 180, &Limits { max_terms: 100_000, dtypes, plain: true });
}

/// A problem for each way of working, its caches, and words of the explanation that show the way.
const WAYS: &[(&str, &str, Caches, &str)] = &[
    ("bik,bkj->bij", "b=50,i=6,j=7,k=5", TYPICAL, "need no packing"),
    ("bik,bjk->bij", "b=5,i=6,j=19,k=21", TYPICAL, "only x1's are packed"),
    ("bik,bkj->ijb", "b=301,i=4,j=7,k=5", TINY, "interleaved in the output"),
    ("ikcb,cjbk->cijb", "b=17,c=11,i=3,j=2,k=3", TINY, "interleaved in x0 and the output"),
    ("abcde,sbd->asce", "a=9,b=2,c=3,d=2,e=16,s=3", TINY, "read in place"),
    ("ki,kj->ij", "i=5,j=3,k=900", TINY, "read in place"),
    ("bik,bjk->bij", "b=45,i=30,j=31,k=33", TYPICAL, "the matrices are small"),
    ("ikb,kjb->ijb", "b=301,i=4,j=7,k=5", TYPICAL, "along a batch mode"),
    ("ik,jk->ij", "i=9,j=11,k=700", TINY, "K is split"),
    ("dac,bcd->ba", "a=5,b=3,c=90,d=83", TINY, "K is split"),
    ("ik,kj->ij", "i=141,j=153,k=19", TINY, "for all threads"),
    ("dabfe,fc->edcba", "a=24,b=2,c=7,d=2,e=19,f=4", TINY, "past the caches"),
    ("dacfe,fb->edcba", "a=24,b=9,c=3,d=2,e=17,f=4", TINY, "past the caches"),
    ("aged,cbfg->fedcba", "a=23,b=5,c=2,d=6,e=2,f=3,g=3", TINY, "past the caches"),
    ("ae,de->da", "a=16,d=301,e=4", TINY, "read in place"),
    ("be,dea->dba", "a=32,b=3,d=40,e=4", TINY, "read in place"),
];

/// An output that starts on a line lets kernels stream it themselves.
fn aligned_with_addend(problem: &TensorProblem) -> TensorProblem {
    let output = problem.output().clone().aligned_to(64);
    let inputs = [problem.inputs(), std::slice::from_ref(&output)].concat();
    let formula = Formula::Contract {
        factors: [Expr::Input(0), Expr::Input(1)],
        epilogue: Expr::Accumulator.blend(Some(Expr::Input(2))),
    };
    TensorProblem::new(inputs, output, formula, Precision::Full).unwrap()
}

#[test]
fn each_way_of_working_is_reached_and_right() {
    for isa in Isa::available() {
        for &(subscripts, extents, caches, words) in WAYS {
            let cpu = cpu(isa, 3, caches);
            for dtype in [DType::F32, DType::F64, DType::C64, DType::Bf16, DType::I32] {
                let problem = einsum(subscripts, extents, dtype).unwrap();
                let explanation = explain(&cpu, &problem, 0);
                assert!(
                    dtype != DType::F32 || explanation.contains(words),
                    "{subscripts}: {explanation}"
                );
                check_every_candidate(&cpu, &problem, 3).unwrap();
                if matches!(dtype, DType::F32 | DType::C64) {
                    check_every_candidate(&cpu, &aligned_with_addend(&problem), 3).unwrap();
                }
            }
        }
    }
}

#[test]
fn short_complex_sums_take_the_1m_method() {
    for isa in Isa::available() {
        let cpu = cpu(isa, 2, TINY);
        for dtype in [DType::C64, DType::C128] {
            let problem = einsum("ik,kj->ij", "i=257,j=259,k=3", dtype).unwrap();
            assert!(explain(&cpu, &problem, 0).contains("by the 1m method"), "{dtype} with {isa}");
            check_every_candidate(&cpu, &problem, 7).unwrap();
        }
    }
}

#[test]
fn pairs_of_bf16_are_offered_only_where_they_lose_nothing_unasked() {
    use super::pairs::{Level, is_present};
    let Some(isa) = Isa::available().find(|&isa| isa == <Level as Simd>::ISA && is_present())
    else {
        return eprintln!("SKIPPED: this processor has no multiply-add of bf16");
    };
    let cpu = cpu(isa, 2, TINY);
    for (dtype, precision, expected) in [
        (DType::Bf16, Precision::Full, true),
        (DType::F32, Precision::Bf16, true),
        (DType::F32, Precision::Full, false),
        (DType::F16, Precision::Full, false),
    ] {
        let plain = einsum("ik,jk->ij", "i=37,j=70,k=45", dtype).unwrap();
        let problem = TensorProblem::new(
            plain.inputs().to_vec(),
            plain.output().clone(),
            plain.formula().clone(),
            precision,
        )
        .unwrap();
        let offered =
            (0..12).any(|candidate| explain(&cpu, &problem, candidate).contains("pairs of bf16"));
        assert_eq!(offered, expected, "{dtype} at {precision}");
        check_every_candidate(&cpu, &problem, 5).unwrap();
    }
}

/// The output's bits for packed `f32` operands, which is aligned so that tiles can stream.
fn bits(cpu: &Cpu, problem: &TensorProblem, candidate: usize) -> Vec<u32> {
    let mut rng = Rng::with_seed(4);
    let fill = |count| (0..count).map(|_| rng.f32() - 0.5).collect::<Vec<f32>>();
    let inputs: Vec<_> =
        problem.inputs().iter().map(|input| input.layout.len()).map(fill).collect();
    let options = PlanOptions { candidate, ..PlanOptions::default() };
    let plan = cpu.plan(&Problem::Tensor(problem.clone()), &options).unwrap();
    let count = problem.output().layout.len();
    let [output, workspace] =
        [4 * count, plan.workspace_size()].map(|bytes| HostAllocation::new(bytes).unwrap());
    let arguments = Arguments {
        inputs: &[inputs[0].as_ptr().cast(), inputs[1].as_ptr().cast()],
        outputs: &[output.pointer()],
        scalars: &[Scalar::from(0.3)],
        workspace: workspace.pointer(),
    };
    // SAFETY: the buffers have the problem's sizes, and the run writes all of the output.
    unsafe {
        plan.run(&Stream::default(), &arguments).unwrap();
        std::slice::from_raw_parts(output.pointer().cast(), count).to_vec()
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    let larger = [
        ("ik,kj->ij", "i=300,j=270,k=500"),
        ("ki,kj->ij", "i=70,j=50,k=9000"),
        ("ik,jk->ij", "i=130,j=90,k=17000"),
        ("bki,bjk->bij", "b=5,i=90,j=70,k=600"),
    ];
    let ways = WAYS.iter().map(|&(subscripts, extents, caches, _)| (subscripts, extents, caches));
    let best = Isa::available().last().unwrap();
    for (subscripts, extents, caches) in
        ways.chain(larger.map(|(subscripts, extents)| (subscripts, extents, TYPICAL)))
    {
        let problem = einsum(subscripts, extents, DType::F32).unwrap();
        for candidate in 0..3 {
            let expected = bits(&cpu(best, 1, caches), &problem, candidate);
            for threads in [2, 5, 64] {
                let found = bits(&cpu(best, threads, caches), &problem, candidate);
                assert!(found == expected, "{subscripts} {extents} on {threads} threads");
            }
        }
    }
}
