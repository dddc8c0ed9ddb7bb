//! Plans and times cases, and sets their times against the device's ceilings.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use wootz::{DType, Device, Precision};
use wootz_core::{PlanOptions, Problem, Roofline};
use wootz_reference::workload::Workload;

use super::case::{Case, TensorWork, Work};
use super::steps::{self, Pace, Step};
use super::verifier::{Rejection, Verified};
use crate::device::Planning;

/// Short runs are queued back to back for this long, so that the clock's grain does not count.
const SAMPLE_TIME: Duration = Duration::from_millis(5);
const MOST_RUNS_A_SAMPLE: u32 = 2000;
/// Samples are taken for this long, and the best is kept.
const STEP_TIME: Duration = Duration::from_millis(150);
const FEWEST_SAMPLES: usize = 3;

/// One run of a case; for a plan of several steps, the sums over them.
#[derive(Clone)]
pub struct Measurement {
    pub seconds: f64,
    /// When tuning, the time with the cost model's own choices.
    pub default_seconds: Option<f64>,
    /// Outside products, one for each term, item or element.
    pub operations: f64,
    pub bytes: f64,
    /// The time at the device's ceilings.
    pub roofline_seconds: f64,
    pub ceilings: Roofline,
}

fn least_seconds(ceilings: &Roofline, operations: f64, bytes: f64) -> f64 {
    f64::max(operations / ceilings.operations_per_second, bytes / ceilings.bytes_per_second)
}

impl Measurement {
    pub fn gigaflops(&self) -> f64 {
        self.operations_per_second() / 1e9
    }

    pub fn operations_per_second(&self) -> f64 {
        self.operations / self.seconds
    }

    pub fn gigabytes_per_second(&self) -> f64 {
        self.bytes / self.seconds / 1e9
    }

    pub fn roofline_share(&self) -> f64 {
        self.roofline_seconds / self.seconds
    }

    /// The speed of the cost model's choice, as a share of the tuned one's.
    pub fn default_share(&self) -> Option<f64> {
        self.default_seconds.map(|default| self.seconds / default)
    }
}

pub type Outcome = Result<Measurement, Rejection>;

pub struct Runner<'a> {
    device: &'a Device,
    planning: &'a Planning,
    ceilings: HashMap<DType, Roofline>,
    /// Crossed lists state the same steps many times.
    stated: HashMap<(Vec<Step>, Pace), Measurement>,
}

impl<'a> Runner<'a> {
    pub fn new(device: &'a Device, planning: &'a Planning) -> Self {
        Self { device, planning, ceilings: HashMap::new(), stated: HashMap::new() }
    }

    pub fn run(&mut self, case: &Case) -> Outcome {
        match &case.work {
            Work::Tensor(work) => self.run_tensor(work, case.dtype),
            Work::Named(workload) => self.run_workload(workload, case.dtype),
            Work::Stated(steps, pace) => self.run_stated((steps.clone(), *pace), case.dtype),
        }
    }

    fn run_stated(&mut self, work: (Vec<Step>, Pace), dtype: DType) -> Outcome {
        if let Some(known) = self.stated.get(&work) {
            return Ok(known.clone());
        }
        let (problems, pace) = (steps::problems(&work.0, self.device)?, work.1);
        let ceilings = self.ceilings(dtype)?;
        let [mut seconds, mut operations, mut bytes, mut roofline_seconds] = [0.0; 4];
        for (problem, options, count) in &problems {
            let mut verified = Verified::problem(self.device, problem, &[*options], pace.verifies)?;
            if pace.untimed_runs > 0 {
                verified.time(0, pace.untimed_runs)?;
            }
            let time = verified.time(0, pace.timed_runs)?.max(Duration::from_nanos(1));
            let (own_operations, own_bytes) = match problem {
                Problem::Tensor(problem) => (problem.operations(), problem.bytes() as f64),
                Problem::Nn(problem) => {
                    (wootz_reference::nn::operations(problem), problem.bytes() as f64)
                }
                Problem::Array(_) => (0.0, 0.0),
            };
            let least = least_seconds(&ceilings, own_operations, own_bytes);
            let count = *count as f64;
            seconds += count * time.as_secs_f64();
            operations += count * own_operations;
            bytes += count * own_bytes;
            roofline_seconds += count * least;
        }
        let measured = Measurement {
            seconds,
            default_seconds: None,
            operations,
            bytes,
            roofline_seconds,
            ceilings,
        };
        Ok(self.stated.entry(work).or_insert(measured).clone())
    }

    fn run_workload(&mut self, workload: &Workload, dtype: DType) -> Outcome {
        let tune = self.planning.tune;
        let (mut verified, bytes) = Verified::workload(self.device, workload, dtype, tune)?;
        let times = best_times(&mut verified)?;
        drop(verified);
        let ceilings = self.ceilings(dtype)?;
        let operations = workload.operations(dtype)?;
        let multiplying = if workload.multiplies() { operations } else { 0.0 };
        Ok(Measurement {
            seconds: times.iter().map(Duration::as_secs_f64).fold(f64::INFINITY, f64::min),
            default_seconds: tune.then_some(times[0].as_secs_f64()),
            operations,
            bytes: bytes as f64,
            roofline_seconds: least_seconds(&ceilings, multiplying, bytes as f64),
            ceilings,
        })
    }

    fn run_tensor(&mut self, work: &TensorWork, dtype: DType) -> Outcome {
        let Self { device, planning, .. } = *self;
        let plan = work.plan(device, dtype, |operation| match planning.apply_to(operation) {
            operation if planning.tune => operation.retune(),
            operation => operation,
        })?;
        let ceilings = self.ceilings(dtype)?;
        let (mut seconds, mut default_seconds, mut roofline_seconds) = (0.0, 0.0, 0.0);
        for (problem, options) in plan.steps() {
            let mut contenders = vec![options];
            if planning.tune && options.candidate != 0 {
                contenders.push(PlanOptions { candidate: 0, ..options });
            }
            let step = Problem::Tensor(problem.clone());
            let times = best_times(&mut Verified::problem(device, &step, &contenders, true)?)?;
            seconds += times[0].as_secs_f64();
            default_seconds += times[times.len() - 1].as_secs_f64();
            roofline_seconds +=
                least_seconds(&ceilings, problem.operations(), problem.bytes() as f64);
        }
        let (operations, bytes) = (plan.operations(), plan.bytes() as f64);
        let default_seconds = planning.tune.then_some(default_seconds);
        Ok(Measurement { seconds, default_seconds, operations, bytes, roofline_seconds, ceilings })
    }

    fn ceilings(&mut self, dtype: DType) -> wootz::Result<Roofline> {
        if let Some(known) = self.ceilings.get(&dtype) {
            return Ok(*known);
        }
        let precision = if dtype.is_integral() { Precision::Full } else { self.planning.precision };
        let mut ceilings = self.device.backend().measure_roofline(dtype, precision)?;
        // Bandwidth does not depend on the type, and one figure keeps the types comparable.
        if let Some(earlier) = self.ceilings.values().next() {
            ceilings.bytes_per_second = earlier.bytes_per_second;
        }
        self.ceilings.insert(dtype, ceilings);
        Ok(ceilings)
    }
}

/// The step's candidates take turns, so that drift in the device's speed hits all alike.
fn best_times(step: &mut Verified<'_>) -> wootz::Result<Vec<Duration>> {
    let started = Instant::now();
    let mut times = vec![Duration::MAX; step.candidate_count()];
    for sample in 1.. {
        for (candidate, best) in times.iter_mut().enumerate() {
            let runs = (SAMPLE_TIME.div_duration_f64(*best) as u32).clamp(1, MOST_RUNS_A_SAMPLE);
            // Rates divide by this, and an empty problem may take no measurable time.
            *best = step.time(candidate, runs)?.clamp(Duration::from_nanos(1), *best);
        }
        if sample >= FEWEST_SAMPLES && started.elapsed() >= STEP_TIME {
            break;
        }
    }
    Ok(times)
}
