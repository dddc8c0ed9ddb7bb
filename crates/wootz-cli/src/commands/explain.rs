//! `wootz explain`

use std::io::{self, Write};

use clap::Args;
use wootz::DType;
use wootz_core::PlanOptions;

use crate::device::{Planning, describe};
use crate::error::Result;
use crate::measure::{Case, Work};
use crate::progress;

#[derive(Args)]
#[command(after_help = "Examples:
  wootz explain 'ij,jk->ik' i=512 j=512 k=512
  wootz explain top-k n=2^24 k=100")]
pub struct Options {
    /// An einsum of packed row-major operands, or a name such as sort or convolution
    expression: String,
    /// The extent of each letter, as in i=512, or an algorithm's settings, as in n=2^24
    #[arg(value_name = "NAME=VALUE")]
    extents: Vec<String>,
    /// The operands' element type
    #[arg(long, value_name = "TYPE", default_value = "f32")]
    dtype: DType,
    #[command(flatten)]
    planning: Planning,
}

pub fn run(options: &Options) -> Result<()> {
    let case = Case::parse(&options.expression, &options.extents, options.dtype)?;
    let device = options.planning.placement.open_device()?;
    let bar = progress::bar(1, "planning");
    let plan = match &case.work {
        Work::Tensor(work) => work
            .plan(&device, case.dtype, |operation| options.planning.apply_to(operation))?
            .to_string(),
        Work::Stated(..) => unreachable!("only the replay commands state cases"),
        Work::Named(workload) => {
            let plan =
                device.backend().plan(&workload.problem(case.dtype)?, &PlanOptions::default())?;
            let problem = workload.describe(case.dtype)?;
            format!("{problem}\n{}\nworkspace: {} bytes", plan.explain(), plan.workspace_size())
        }
    };
    drop(bar);
    Ok(writeln!(io::stdout(), "{}\n{plan}", describe(&device))?)
}
