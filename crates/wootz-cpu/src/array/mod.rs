//! Array algorithms on the host.

mod arg_reduce;
mod bits;
mod closures;
mod columns;
mod compress;
mod folder;
mod histogram;
mod items;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod lanes;
mod line;
mod order;
mod pieces;
mod ranges;
mod reduce;
mod relay;
mod runs;
mod scan;
mod select;
mod sink;

use wootz_core::array::{Algorithm, ArrayProblem, Role};
use wootz_core::{Arguments, Executable, PlanOptions, Result, Stream};

pub use self::closures::ScanKind;
use self::folder::Builtin;
use self::items::Run;
use crate::backend::Machine;

/// What is particular to one algorithm's plan.
trait Method: Send + Sync + 'static {
    fn workspace_size(&self) -> usize {
        0
    }

    /// Is not called if there are no rows.
    ///
    /// # Safety
    /// As for [`Executable::run`], and the problem and the machine are those planned for.
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()>;

    /// How the work is done, for people.
    fn explain(&self) -> String;
}

struct Plan {
    machine: Machine,
    problem: ArrayProblem,
    method: Box<dyn Method>,
}

pub(crate) fn plan(
    machine: &Machine,
    problem: &ArrayProblem,
    _options: &PlanOptions,
) -> Result<Box<dyn Executable>> {
    problem.check_for_host()?;
    let method: Box<dyn Method> = match *problem.algorithm() {
        Algorithm::Reduce { initial, .. } => {
            Box::new(reduce::Reduce::new(machine, problem, initial)?)
        }
        Algorithm::ArgReduce { largest } => {
            Box::new(arg_reduce::ArgReduce::new(machine, problem, largest))
        }
        Algorithm::Scan { exclusive, initial, .. } => {
            Box::new(scan::BuiltinScan::new(machine, problem, exclusive, initial))
        }
        Algorithm::ReduceByKey { .. } => {
            Box::new(runs::ReduceByKey(Builtin::of(machine.isa, problem)))
        }
        Algorithm::Runs { repeated_only, .. } => Box::new(runs::Runs { repeated_only }),
        Algorithm::DecodeRuns => Box::new(ranges::DecodeRuns),
        Algorithm::Select { partition, .. } => Box::new(select::Select { partition }),
        Algorithm::Histogram { bins, closed } => {
            Box::new(histogram::Histogram::new(machine, problem, bins, closed))
        }
        Algorithm::CopyRanges | Algorithm::CopyBuffers => Box::new(ranges::Copies),
        Algorithm::CheckSegments { len } => Box::new(CheckSegments { len }),
        Algorithm::Sort { .. }
        | Algorithm::TopK { .. }
        | Algorithm::Merge { .. }
        | Algorithm::Search { .. } => order::plan(machine, problem),
        Algorithm::Split { .. } | Algorithm::ForEach { .. } => unreachable!("C++ was refused"),
    };
    Ok(Box::new(Plan { machine: machine.clone(), problem: problem.clone(), method }))
}

impl Executable for Plan {
    fn workspace_size(&self) -> usize {
        self.method.workspace_size()
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        if self.problem.row_count() == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.method.run(&self.machine, Run { problem: &self.problem, arguments }) }
    }

    fn explain(&self) -> String {
        format!("scan engine, {}, {}\n{}", self.machine.isa, self.problem, self.method.explain())
    }
}

struct CheckSegments {
    len: usize,
}

impl Method for CheckSegments {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let segments = [Role::Begins, Role::Ends].map(|role| run.input(role).first);
        let count = run.output(Role::Count).first;
        // SAFETY: the caller vouches for the operands, and the count has two items.
        unsafe {
            let found = pieces::survey(machine, segments, self.len)?;
            count.set_index(0, found.map_or_else(|bad| bad as i64, |_| -1));
            count.set_index(1, found.unwrap_or(0) as i64);
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "one pass over the offsets".into()
    }
}
