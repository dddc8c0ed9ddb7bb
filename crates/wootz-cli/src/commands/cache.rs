//! `wootz cache`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use clap::{Args, Subcommand};
use wootz::internal::{Gpu, KernelCache, TuningFile};
use wootz::{Device, Precision};
use wootz_core::{PlanOptions, Problem};

use crate::device::precisions;
use crate::error::{Result, bad_input, in_file};
use crate::measure::{Case, Selection, Work, candidates};
use crate::plural::counted;
use crate::progress;
use wootz::internal::OutputFile;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Print where the cache is and what it holds (the default)
    Show,
    /// Delete the cache's kernels and tuning results
    Clear,
    /// Compile GPU kernels ahead of time; needs the compiler, but no GPU
    Warm(Warming),
}

#[derive(Args)]
#[command(
    after_help = "Example: wootz cache warm --arch sm_90a --suite cases.tsv --dtype f32,bf16"
)]
struct Warming {
    /// The GPUs' architectures, separated by commas, as in sm_90a,gfx942
    #[arg(long, required = true, value_name = "NAMES", value_delimiter = ',')]
    arch: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    /// The type to compute in
    #[arg(long, default_value_t, value_parser = precisions(), ignore_case = true)]
    precision: Precision,
    /// Also compile the kernels that tuning would try, and so those of any tuning file
    #[arg(long)]
    every_candidate: bool,
}

pub fn run(options: &Options) -> Result<()> {
    match &options.action {
        None | Some(Action::Show) => {}
        Some(Action::Clear) => clear()?,
        Some(Action::Warm(warming)) => warm(warming)?,
    }
    Ok(writeln!(io::stdout(), "{}", summary()?)?)
}

/// As in `/home/ada/.cache/wootz: 12 kernels (0.4 MB), 3 tuning results`.
pub fn summary() -> Result<String> {
    let cache = KernelCache::from_environment();
    let Some(folder) = cache.folder() else {
        return Ok(NO_FOLDER.into());
    };
    let usage = cache.usage()?;
    Ok(format!(
        "{}: {} ({:.1} MB), {}",
        folder.display(),
        counted(usage.kernels, "kernel"),
        usage.bytes as f64 / 1e6,
        counted(TuningFile::in_cache().map_or(0, |file| file.entry_count()), "tuning result"),
    ))
}

const NO_FOLDER: &str = "there is no cache folder; set WOOTZ_CACHE_DIR";

fn clear() -> Result<()> {
    KernelCache::from_environment().clear()?;
    match TuningFile::in_cache().filter(|file| file.entry_count() > 0) {
        Some(file) => Ok(std::fs::remove_file(file.path()).map_err(in_file(file.path()))?),
        None => Ok(()),
    }
}

fn warm(options: &Warming) -> Result<()> {
    let mut jobs = Vec::new();
    for name in &options.arch {
        let device = Device::from_backend(Arc::new(Gpu::offline(name)?));
        let cases = options.selection.cases(device.kind(), options.precision)?;
        jobs.extend(cases.into_iter().map(|case| (device.clone(), case)));
    }
    // A plan does without a cache that cannot be written, but here that would waste all the work.
    let cache = KernelCache::from_environment();
    let folder = cache.folder().ok_or_else(|| bad_input!("{NO_FOLDER}"))?;
    std::fs::create_dir_all(folder).map_err(in_file(folder))?;
    OutputFile::check(&folder.join("kernel"))?;

    let bar = progress::bar(jobs.len() as u64, "compiling");
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some((device, case)) = jobs.get(next.fetch_add(1, Relaxed)) {
            if let Err(error) = compile(options, device, case) {
                next.store(jobs.len(), Relaxed);
                return Err(bad_input!("{} in {}: {error}", case.name, case.dtype));
            }
            bar.inc(1);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let workers: Vec<_> = (0..count.min(jobs.len())).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("compiling does not panic"))
    })
}

/// A device with no GPU behind it compiles whatever it plans.
fn compile(options: &Warming, device: &Device, case: &Case) -> wootz::Result<()> {
    let every = options.every_candidate;
    match &case.work {
        Work::Tensor(work) => {
            let plan =
                work.plan(device, case.dtype, |operation| operation.precision(options.precision))?;
            plan.steps().filter(|_| every).try_for_each(|(problem, chosen)| {
                candidates(device, &Problem::Tensor(problem.clone()), chosen, every).map(drop)
            })
        }
        Work::Stated(..) => unreachable!("only the replay commands state cases"),
        Work::Named(workload) => {
            candidates(device, &workload.problem(case.dtype)?, PlanOptions::default(), every)
                .map(drop)
        }
    }
}
