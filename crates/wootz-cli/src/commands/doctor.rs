//! `wootz doctor`

use std::env::consts::{ARCH, OS};
use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use wootz::Device;
use wootz::internal::{Finding, architectures, diagnose};

use super::cache;
use crate::device::{Placement, describe, particulars};
use crate::error::Result;
use crate::{checkup, installation};

#[derive(Args)]
#[command(after_help = "Example: wootz doctor --check > report.txt")]
pub struct Options {
    /// Also verify the installed files, and a device on random problems, for a report to send with a bug
    #[arg(long)]
    check: bool,
    /// About how long the check takes
    #[arg(long, default_value_t = 60, requires = "check")]
    seconds: u32,
    /// Draw other problems for the check
    #[arg(long, default_value_t = 0, requires = "check")]
    seed: u32,
    /// Print only the targets of the GPUs present, one a line, as compilers name them
    #[arg(long, conflicts_with = "check")]
    arch: bool,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(options: &Options) -> Result<()> {
    let mut out = io::stdout();
    if options.arch {
        return Ok(architectures()?.iter().try_for_each(|name| writeln!(out, "{name}"))?);
    }
    let mut findings = vec![Finding::new("cpu", Device::cpu().map(|cpu| particulars(&cpu)))];
    findings.extend(diagnose());
    findings.push(Finding::new("cache", cache::summary()));

    writeln!(out, "wootz {} for {ARCH} {OS}", env!("CARGO_PKG_VERSION"))?;
    let width = findings.iter().map(|finding| finding.subject.len()).max().unwrap_or(0);
    for Finding { subject, found, detail } in findings {
        writeln!(out, "{:7}  {subject:width$}  {detail}", if found { "found" } else { "missing" })?;
    }
    let device = options.placement.open_device()?;
    writeln!(out, "\nworking on {}", describe(&device))?;
    if options.check {
        if let Some(prefix) = installation::prefix() {
            writeln!(out, "in {}, {}", prefix.display(), installation::check(&prefix)?)?;
        }
        checkup::run(&device, Duration::from_secs(options.seconds.into()), options.seed)?;
    }
    Ok(())
}
