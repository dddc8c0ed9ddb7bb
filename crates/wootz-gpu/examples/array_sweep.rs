//! Verifies and times every candidate of each case in some suites of arrays or of layers.
//!
//!     cargo run --release -p wootz-gpu --example array_sweep -- bench/suites/array-gpu.tsv sort
//!
//! An argument that does not end in `.tsv` keeps only the cases whose name contains it. It prints
//! one tab-separated line for each candidate: case, rank, microseconds, rate, verdict, name. The rate is in
//! billions of items a second for arrays, TFLOP/s for convolution and attention, and else GB/s.
//! With no GPU it compiles for `sm_90a` and leaves the times out.

mod planning;

use std::error::Error;

use wootz_core::{DType, Executable, Problem};
use wootz_gpu::Gpu;
use wootz_reference::workload::{Trial, Workload};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Runs are queued back to back for this many seconds, as `bench/cub.cu` queues its own.
const SAMPLE_SECONDS: f64 = 3e-3;
const MOST_RUNS: u32 = 100;
const SAMPLES: usize = 3;

struct Case {
    name: String,
    workload: Workload,
    dtype: DType,
}

fn main() -> Result<()> {
    let (suites, filters): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.ends_with(".tsv"));
    let mut cases = Vec::new();
    for suite in &suites {
        for line in std::fs::read_to_string(suite)?.lines().skip(1) {
            cases.push(parse(line)?);
        }
    }
    cases.retain(|case| filters.is_empty() || filters.iter().any(|part| case.name.contains(part)));
    if cases.is_empty() {
        return Err("usage: array_sweep SUITE.tsv... [PART_OF_NAME...]".into());
    }
    let (gpu, has_card) = match Gpu::cuda(0) {
        Ok(gpu) => (gpu, true),
        Err(_) => (Gpu::offline("sm_90a")?, false),
    };
    let problems = cases.iter().map(|case| case.workload.problem(case.dtype));
    let problems = problems.collect::<wootz_core::Result<Vec<_>>>()?;
    let plans = planning::every_candidate(&gpu, &problems);
    let mut all_passed = true;
    for ((Case { name, workload, dtype }, problem), plans) in cases.iter().zip(&problems).zip(plans)
    {
        let wanted = has_card && plans.iter().any(|plan| plan.is_ok());
        let mut trial = wanted.then(|| Trial::new(&gpu, workload, *dtype));
        let work = match problem {
            Problem::Nn(_) if workload.multiplies() => workload.operations(*dtype)? / 1e12,
            Problem::Nn(problem) => problem.bytes() as f64 / 1e9,
            _ => workload.operations(*dtype)? / 1e9,
        };
        for (rank, plan) in plans.into_iter().enumerate() {
            let line = plan.map_err(Box::from).and_then(|plan| {
                let figures = match &mut trial {
                    Some(Ok(trial)) => measure(trial, &*plan, work, &mut all_passed)?,
                    Some(Err(failure)) => return Err(failure.to_string().into()),
                    None => "\t\tcompiled".into(),
                };
                Result::Ok(format!("{figures}\t{}", plan.configuration_name().replace('\n', "; ")))
            });
            all_passed &= line.is_ok();
            let line = line.unwrap_or_else(|error| format!("\t\tERROR\t{:?}", error.to_string()));
            println!("{name}\t{rank}\t{line}");
        }
    }
    if all_passed { Ok(()) } else { Err("not every candidate passed".into()) }
}

fn parse(line: &str) -> Result<Case> {
    let [name, algorithm, dtype, settings] = line.split('\t').collect::<Vec<_>>()[..] else {
        return Err(format!("{line:?} does not have four columns").into());
    };
    let workload = Workload::parse(algorithm, &Vec::from_iter(settings.split(',')))?;
    Ok(Case { name: name.into(), workload, dtype: dtype.parse()? })
}

/// The time, the rate and the verdict. A wrong result is still timed, and explained on stderr.
fn measure(
    trial: &mut Trial<'_>,
    plan: &dyn Executable,
    work: f64,
    all_passed: &mut bool,
) -> Result<String> {
    // SAFETY: the trial's back end planned the trial's problem.
    let verdict = unsafe { trial.verify(plan) }.inspect_err(|failure| eprintln!("{failure}"));
    *all_passed &= verdict.is_ok();
    // SAFETY: as above.
    let mut time = |runs| unsafe { trial.time(plan, runs) }.map(|time| time.as_secs_f64());
    let runs = ((SAMPLE_SECONDS / time(1)?) as u32).clamp(2, MOST_RUNS);
    let best =
        (0..SAMPLES).try_fold(f64::INFINITY, |best, _| time(runs).map(|time| time.min(best)))?;
    let verdict = if verdict.is_ok() { "passed" } else { "WRONG" };
    Ok(format!("{:.2}\t{:.2}\t{verdict}", best * 1e6, work / best))
}
