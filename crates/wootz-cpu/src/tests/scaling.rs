//! Plans have the tasks to keep 64 threads busy. Nothing is run: the tasks' costs are dealt out as
//! the threads would claim them.

use wootz_core::DType;
use wootz_core::tensor::{TensorProblem, Work, volume};
use wootz_reference::problems::einsum;

use crate::backend::{Machine, Request};
use crate::hardware::Caches;
use crate::threads::{Job, Team};
use crate::tile::{Grid, Pointers};
use crate::{Isa, map, matrix, reduce};

const THREADS: usize = 64;
/// The least share of the threads' time that must go on work that one thread would also do.
const LEAST_BUSY: f64 = 0.85;
/// The memory allowed leaves each thread small boxes, which some problems must pack more often.
const LEAST_WITH_SMALL_BOXES: f64 = 0.8;
/// Where K is far longer than M and N, it also limits the parts into which K is split.
const LEAST_ON_LONG_SUMS: f64 = 0.55;
/// Of a server with that many cores.
const CACHES: Caches = Caches { l1: 48 << 10, l2: 1 << 20, l3: 64 << 20 };

/// Tasks that must all end before the next phase's begin.
pub(crate) struct Phase {
    pub threads: usize,
    /// Their costs, in the order in which they are claimed, and in any one unit.
    pub tasks: Vec<f64>,
}

impl Phase {
    /// A job that shares out steps of these costs.
    pub fn of_steps(job: Job, steps: &[f64]) -> Self {
        let cost = |task| steps[job.steps_of(task, steps.len())].iter().sum();
        Self { threads: job.threads, tasks: (0..job.tasks).map(cost).collect() }
    }

    fn duration(&self) -> f64 {
        let mut ends = vec![0.0_f64; self.threads];
        for cost in &self.tasks {
            *ends.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap() += cost;
        }
        ends.into_iter().fold(0.0, f64::max)
    }
}

/// The elements in each tile of a grid.
pub(crate) fn tile_volumes(grid: &Grid) -> Vec<f64> {
    let volumes: Vec<_> = grid.shapes().map(|modes| volume(&modes) as f64).collect();
    let origin = Pointers { inputs: [std::ptr::null(); _], output: std::ptr::null_mut() };
    (0..grid.len()).map(|index| volumes[grid.cursor(&origin, index).shape]).collect()
}

fn duration(problem: &TensorProblem, threads: usize) -> f64 {
    let canonical = problem.canonical();
    // Nothing runs, so this processor need not have the instructions.
    let isa = Isa::Avx512;
    let request = Request {
        machine: &Machine { isa, caches: CACHES, team: Team::new(threads, None).into() },
        types: &canonical.types,
        origin: &canonical.origin,
        workspace_limit: problem.default_workspace_limit(),
        candidate: 0,
    };
    let phases = match &canonical.work {
        Work::Contraction(work) => matrix::phases(&request, work),
        Work::Map(work) => map::phases(&request, work),
        Work::Reduction(work) => reduce::phases(&request, work),
        Work::Nothing => unreachable!("no case is empty"),
    };
    phases.iter().map(Phase::duration).sum()
}

/// `cases` has a line for each, as a suite does.
fn check(cases: &str, least: f64) {
    let mut idle = Vec::new();
    for case in cases.lines().filter(|line| line.contains("->")) {
        let [.., subscripts, extents] = case.split_whitespace().collect::<Vec<_>>()[..] else {
            unreachable!("a case has subscripts and extents")
        };
        for dtype in [DType::Bf16, DType::F32, DType::F64] {
            let problem = einsum(subscripts, extents, dtype).unwrap();
            let least = match &problem.canonical().work {
                Work::Contraction(work)
                    if volume(&work.k) > 16 * volume(&work.m).max(volume(&work.n)) =>
                {
                    LEAST_ON_LONG_SUMS
                }
                Work::Contraction(_) if dtype == DType::Bf16 => LEAST_WITH_SMALL_BOXES,
                _ => least,
            };
            let [alone, together] = [1, THREADS].map(|threads| duration(&problem, threads));
            let busy = alone / together / THREADS as f64;
            if busy < least {
                idle.push(format!("{case} in {dtype}: {busy:.2}"));
            }
        }
    }
    assert!(idle.is_empty(), "too little of the threads' time is used:\n{}", idle.join("\n"));
}

#[test]
fn the_contraction_suite_keeps_64_threads_busy() {
    check(include_str!("../../../../bench/suites/contraction-cpu.tsv"), LEAST_BUSY);
}

#[test]
fn other_kinds_of_contraction_keep_64_threads_busy() {
    check(
        "ik,kj->ij i=2048,j=2048,k=2048
         ik,kj->ij i=3000,j=3000,k=3000
         ik,jk->ij i=10000,j=9000,k=8000
         ik,kj->ij i=5000,j=5000,k=40
         ik,kj->ij i=500,j=700,k=100000
         ik,kj->ij i=1100,j=1100,k=50000
         ki,kj->ij i=64,j=64,k=1000000
         ik,kj->ij i=1000000,j=30,k=50
         ik,kj->ij i=16,j=100000,k=4000
         bik,bjk->bij b=200,i=500,j=500,k=500
         bik,bkj->bij b=12,i=1500,j=1500,k=1500",
        LEAST_WITH_SMALL_BOXES,
    );
}

#[test]
fn the_permutation_suite_keeps_64_threads_busy() {
    check(include_str!("../../../../bench/suites/permutation.tsv"), LEAST_BUSY);
}

#[test]
fn the_reduction_suite_keeps_64_threads_busy() {
    check(include_str!("../../../../bench/suites/reduction.tsv"), LEAST_BUSY);
}
