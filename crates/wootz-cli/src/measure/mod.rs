//! What every measuring command shares: cases go through the runner, which asks the verifier
//! before it times anything, and their records go to the reporter.

mod case;
mod report;
mod runner;
mod selection;
mod steps;
mod suite;
mod tour;
mod verifier;

use std::io::{self, Write};

use wootz::Device;

pub use case::{Case, Work, candidates, check_count};
pub use report::ReportOptions;
pub use runner::Outcome;
pub use selection::Selection;
pub use steps::{Pace, Step};
pub use verifier::Rejection;

use crate::device::Planning;
use crate::error::{Error, Result};
use crate::progress;
use report::Reporter;
use runner::Runner;

/// Verifies, times and reports each case. One that fails does not stop the rest. `watch` is
/// given each outcome too, with its case's position.
pub fn run(
    device: &Device,
    planning: &Planning,
    cases: &[Case],
    options: &ReportOptions,
    watch: &mut dyn FnMut(usize, &Outcome) -> Result<()>,
) -> Result<()> {
    let mut reporter = Reporter::start(options, device, planning, cases)?;
    let mut runner = Runner::new(device, planning);
    let bar = progress::bar(cases.len() as u64, "");
    for (position, case) in cases.iter().enumerate() {
        bar.set_message(format!("{} in {}", case.name, case.dtype));
        let outcome = runner.run(case);
        bar.suspend(|| watch(position, reporter.add(case, outcome)?))?;
        bar.inc(1);
    }
    drop(bar);
    reporter.finish()
}

/// Plans each case, and tells how many could be.
pub fn plan_only(device: &Device, cases: &[Case]) -> Result<()> {
    let (bar, mut reasons) = (progress::bar(cases.len() as u64, "planning"), Vec::new());
    for case in cases {
        if let Work::Stated(steps, _) = &case.work
            && let Err(error) = steps::problems(steps, device)
        {
            reasons.push(format!("{} in {}: {error}", case.name, case.dtype));
        }
        bar.inc(1);
    }
    drop(bar);
    let (passed, skipped) = (cases.len() - reasons.len(), reasons.len());
    writeln!(io::stdout(), "{passed} passed, 0 failed, {skipped} skipped")?;
    if skipped == 0 { Ok(()) } else { Err(Error::BadInput(reasons.join("\n"))) }
}
