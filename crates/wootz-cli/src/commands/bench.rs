//! `wootz bench`

use clap::Args;

use crate::device::Planning;
use crate::error::Result;
use crate::measure::{self, ReportOptions, Selection};

#[derive(Args)]
#[command(after_help = "Examples:
  wootz bench
  wootz bench 'ij,jk->ik' i=512 j=512 k=512 --dtype f32,f64
  wootz bench sort n=2^24 segment=1000 --dtype u32
  wootz bench convolution n=8 c=64 size=56 k=64 kernel=3 pad=1
  wootz bench --suite bench/suites/permutation.tsv --plot roofline.svg")]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    planning: Planning,
}

pub fn run(options: &Options) -> Result<()> {
    let device = options.planning.placement.open_device()?;
    let cases = options.selection.cases(device.kind(), options.planning.precision)?;
    measure::run(&device, &options.planning, &cases, &options.report, &mut |_, _| Ok(()))
}
