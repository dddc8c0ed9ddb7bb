//! Planning on every core, since compiling takes far longer than timing.

use std::sync::Mutex;

use wootz_core::{Backend, Executable, PlanOptions, Problem, Result};

type Plan = Result<Box<dyn Executable>>;

/// Each problem's candidates, in the back end's order.
pub fn every_candidate(backend: &dyn Backend, problems: &[Problem]) -> Vec<Vec<Plan>> {
    let firsts = plan_all(backend, problems.iter().map(|problem| (problem, 0)).collect());
    let counts: Vec<_> = firsts
        .iter()
        .map(|first| first.as_ref().map_or(1, |plan| plan.candidate_count()))
        .collect();
    let jobs = problems
        .iter()
        .zip(&counts)
        .flat_map(|(problem, &count)| (1..count).map(move |rank| (problem, rank)));
    let mut others = plan_all(backend, jobs.collect()).into_iter();
    let gather = |(first, count): (Plan, usize)| {
        [first].into_iter().chain(others.by_ref().take(count - 1)).collect()
    };
    firsts.into_iter().zip(counts).map(gather).collect()
}

fn plan_all(backend: &dyn Backend, jobs: Vec<(&Problem, usize)>) -> Vec<Plan> {
    let mut plans: Vec<_> = jobs.iter().map(|_| None).collect();
    let queue = Mutex::new(jobs.into_iter().zip(&mut plans));
    let next = || queue.lock().expect("taking the next job does not panic").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(((problem, candidate), plan)) = next() {
                    *plan = Some(
                        backend.plan(problem, &PlanOptions { candidate, ..PlanOptions::default() }),
                    );
                }
            });
        }
    });
    plans.into_iter().flatten().collect()
}
