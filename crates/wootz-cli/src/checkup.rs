//! Verifies a device against the reference, on as many random problems as there is time for.
//!
//! Each family's row is printed when it is done, so that a crash leaves a useful report too.

use std::io::{self, Write};
use std::iter::once;
use std::time::{Duration, Instant};

use wootz::Device;
use wootz_core::Backend;
use wootz_reference::Failure;
use wootz_reference::differential::{FAMILIES, Family};

use crate::error::{Error, Result};
use crate::plural::counted;
use crate::progress;

/// Enough for several tiles of a kernel, and few enough for the reference to be quick.
const MAX_TERMS: usize = 300_000;
/// More would only lengthen the report.
const MAX_FAILURES_A_FAMILY: usize = 2;

pub fn run(device: &Device, budget: Duration, series: u32) -> Result<()> {
    let (started, mut out) = (Instant::now(), io::stdout());
    let (mut all_passed, mut all_failed) = (0, 0);
    let bar = progress::bar(FAMILIES.len() as u64, "");
    for (family, left) in FAMILIES.iter().zip((1..=FAMILIES.len() as u32).rev()) {
        let name = family.name();
        bar.set_message(name);
        let share = budget.saturating_sub(started.elapsed()) / left;
        let (passed, failures) =
            verify(family, &**device.backend(), Instant::now() + share, series);
        bar.suspend(|| {
            writeln!(out, "{name:20} {passed:6} passed, {} failed", failures.len())?;
            failures.iter().try_for_each(|failure| writeln!(out, "\n{failure}\n"))
        })?;
        bar.inc(1);
        (all_passed, all_failed) = (all_passed + passed, all_failed + failures.len());
    }
    drop(bar);
    writeln!(out, "{all_passed} passed, {all_failed} failed")?;
    if all_failed > 0 {
        let failed = counted(all_failed, "problem");
        return Err(Error::WrongResult(format!(
            "{device} failed on {failed}; please send us this report"
        )));
    }
    Ok(())
}

/// How many problems passed, and those that did not.
fn verify(
    family: &Family,
    backend: &dyn Backend,
    deadline: Instant,
    series: u32,
) -> (usize, Vec<Failure>) {
    let (mut passed, mut failures) = (0, Vec::new());
    let random = (u64::from(series) << 32..).map(|seed| family.check(backend, MAX_TERMS, seed));
    // The staple comes first, since a slow compiler may leave time for little else.
    for outcome in once(family.check_staple(backend)).chain(random) {
        match outcome {
            Ok(()) => passed += 1,
            Err(failure) => failures.push(failure),
        }
        if Instant::now() >= deadline || failures.len() == MAX_FAILURES_A_FAMILY {
            break;
        }
    }
    (passed, failures)
}
