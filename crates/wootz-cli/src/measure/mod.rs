//! What every measuring command shares: cases go through the runner, which asks the verifier
//! before it times anything, and their records go to the reporter.

mod case;
mod report;
mod runner;
mod selection;
mod suite;
mod tour;
mod verifier;

use wootz::Device;

pub use case::{Case, Work, candidates};
pub use report::ReportOptions;
pub use selection::Selection;

use crate::device::Planning;
use crate::error::Result;
use crate::progress;
use report::Reporter;
use runner::Runner;

/// Verifies, times and reports each case. One that fails does not stop the rest.
pub fn run(
    device: &Device,
    planning: &Planning,
    cases: &[Case],
    options: &ReportOptions,
) -> Result<()> {
    let mut reporter = Reporter::start(options, device, planning, cases)?;
    let mut runner = Runner::new(device, planning);
    let bar = progress::bar(cases.len() as u64, "");
    for case in cases {
        bar.set_message(format!("{} in {}", case.name, case.dtype));
        let outcome = runner.run(case);
        bar.suspend(|| reporter.add(case, outcome))?;
        bar.inc(1);
    }
    drop(bar);
    reporter.finish()
}
