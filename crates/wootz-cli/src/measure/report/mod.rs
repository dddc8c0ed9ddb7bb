//! Turns outcomes into a table, CSV or JSON on stdout, a plot, and the exit status.

mod data;
mod plot;
mod table;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use wootz::{Device, Precision};

use super::Case;
use super::runner::Outcome;
use super::verifier::Rejection;
use crate::device::{Planning, describe};
use crate::error::{Error, Result};
use wootz::internal::OutputFile;

#[derive(Args, Clone)]
#[command(next_help_heading = "Report")]
pub struct ReportOptions {
    /// Print JSON instead of a table
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV instead of a table
    #[arg(long)]
    csv: bool,
    /// Also draw the roofline, with each case on it
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// The results whose rows the table leaves out.
    #[arg(skip)]
    pub omitted: Vec<&'static str>,
}

impl ReportOptions {
    pub fn is_table(&self) -> bool {
        !self.json && !self.csv
    }
}

struct Record<'a> {
    case: &'a Case,
    outcome: Outcome,
}

impl Record<'_> {
    fn result(&self) -> &'static str {
        match self.outcome {
            Ok(_) => "passed",
            Err(Rejection::Failed(_)) => "failed",
            Err(Rejection::Skipped(_)) => "skipped",
        }
    }

    /// Why it did not pass.
    fn reason(&self) -> Option<String> {
        self.outcome.as_ref().err().map(Rejection::to_string)
    }
}

/// Rows of the table and of CSV are printed as they come, so an interrupted run keeps them.
pub struct Reporter<'a> {
    options: &'a ReportOptions,
    device: &'a Device,
    precision: Precision,
    plot: Option<OutputFile<'a>>,
    table: table::Table,
    records: Vec<Record<'a>>,
}

impl<'a> Reporter<'a> {
    pub fn start(
        options: &'a ReportOptions,
        device: &'a Device,
        planning: &Planning,
        cases: &[Case],
    ) -> Result<Self> {
        let plot = options.plot.as_deref().map(OutputFile::check).transpose()?;
        let (table, precision) =
            (table::Table::for_cases(cases, planning.tune), planning.precision);
        let reporter = Self { options, device, precision, plot, table, records: Vec::new() };
        if options.csv {
            io::stdout().write_all(&data::csv_header())?;
        } else if !options.json {
            writeln!(io::stdout(), "{}\n{}", reporter.title(), reporter.table.header())?;
        }
        Ok(reporter)
    }

    pub fn add(&mut self, case: &'a Case, outcome: Outcome) -> Result<&Outcome> {
        let record = Record { case, outcome };
        if self.options.csv {
            io::stdout().write_all(&data::csv_row(&record))?;
        } else if !self.options.json && !self.options.omitted.contains(&record.result()) {
            writeln!(io::stdout(), "{}", self.table.row(&record))?;
        }
        self.records.push(record);
        Ok(&self.records[self.records.len() - 1].outcome)
    }

    /// An error, with every reason, unless all cases passed.
    pub fn finish(mut self) -> Result<()> {
        if self.options.json {
            writeln!(io::stdout(), "{:#}", data::json(self.device, self.precision, &self.records))?;
        } else if !self.options.csv {
            writeln!(io::stdout(), "{}", table::summary(&self.records))?;
        }
        if let Some(file) = self.plot.take().filter(|_| count(&self.records, "passed") > 0) {
            file.write(|to| to.write_all(plot::draw(&self.title(), &self.records)?.as_bytes()))?;
        }
        verdict(&self.records)
    }

    fn title(&self) -> String {
        match self.precision {
            Precision::Full => describe(self.device),
            precision => format!("{}, at precision {precision}", describe(self.device)),
        }
    }
}

fn count(records: &[Record<'_>], result: &str) -> usize {
    records.iter().filter(|record| record.result() == result).count()
}

fn verdict(records: &[Record<'_>]) -> Result<()> {
    let explain = |record: &Record<'_>| {
        let Case { name, dtype, .. } = record.case;
        Some(format!("{name} in {dtype}: {}", record.reason()?))
    };
    let reasons = records.iter().filter_map(explain).collect::<Vec<_>>().join("\n");
    match (count(records, "failed"), count(records, "skipped")) {
        (0, 0) => Ok(()),
        (0, _) => Err(Error::BadInput(reasons)),
        _ => Err(Error::WrongResult(reasons)),
    }
}

#[cfg(test)]
mod tests {
    use std::process::ExitCode;

    use super::*;

    #[test]
    fn a_wrong_result_outranks_a_skipped_case() {
        let case = &Case::einsum("i->", "i=2", wootz::DType::F32).unwrap();
        let records = [
            Record { case, outcome: Err(wootz::Error::Invalid("too large".into()).into()) },
            Record { case, outcome: Err(Rejection::Failed("element [] is 3".into())) },
        ];
        assert_eq!(verdict(&records[..1]).unwrap_err().exit_code(), ExitCode::from(2));
        let error = verdict(&records).unwrap_err();
        assert_eq!(error.exit_code(), ExitCode::from(1));
        assert_eq!(error.to_string(), "i-> in f32: too large\ni-> in f32: element [] is 3");
        assert!(table::summary(&records).ends_with("0 passed, 1 failed, 1 skipped"));
    }
}
