//! The report for people.

use super::{Record, count};
use crate::measure::Case;
use crate::measure::runner::Measurement;

/// A column of figures: its header and width, whether it applies to a case, and its cell.
type Figure = (&'static str, usize, fn(&Case) -> bool, fn(&Measurement) -> String);

const FIGURES: [Figure; 5] = [
    ("time", 9, |_| true, |measured| duration(measured.seconds)),
    ("GFLOP/s", 8, |case| !case.is_array(), |measured| rate(measured.gigaflops())),
    ("Mitem/s", 8, Case::is_array, |measured| rate(measured.operations_per_second() / 1e6)),
    ("GB/s", 7, |_| true, |measured| rate(measured.gigabytes_per_second())),
    ("roofline", 8, |_| true, |measured| percent(measured.roofline_share())),
];
const DEFAULT_SHARE: Figure =
    ("default", 7, |_| true, |measured| measured.default_share().map(percent).unwrap_or_default());

pub struct Table {
    /// The header and the width of the names and of the expressions.
    labels: [(&'static str, usize); 2],
    figures: Vec<Figure>,
}

impl Table {
    pub fn for_cases(cases: &[Case], tuned: bool) -> Self {
        let column = |header: &'static str, text: fn(&Case) -> &str| {
            let widths = cases.iter().map(|case| text(case).chars().count());
            // Formatting takes no width above 16 bits.
            (header, widths.fold(header.len(), usize::max).min(u16::MAX.into()))
        };
        let expression = if cases.iter().all(Case::is_einsum) { "einsum" } else { "operation" };
        let figures = FIGURES.into_iter().filter(|(_, _, applies, _)| cases.iter().any(applies));
        Self {
            labels: [
                column("case", |case| &case.name),
                column(expression, |case| &case.expression),
            ],
            figures: figures.chain(tuned.then_some(DEFAULT_SHARE)).collect(),
        }
    }

    pub fn header(&self) -> String {
        let [(name, _), (expression, _)] = self.labels;
        self.line([name, expression, "type"], |&(header, ..)| header.into(), "result")
    }

    pub fn row(&self, record: &Record<'_>) -> String {
        let cell = |(_, _, applies, cell): &Figure| match &record.outcome {
            Ok(measured) if applies(record.case) => cell(measured),
            _ => "-".into(),
        };
        let Case { name, expression, dtype, .. } = record.case;
        self.line([name, expression, dtype.name()], cell, record.result())
    }

    fn line(
        &self,
        [name, expression, dtype]: [&str; 3],
        cell: impl Fn(&Figure) -> String,
        result: &str,
    ) -> String {
        let [(_, name_width), (_, expression_width)] = self.labels;
        let figures: String =
            self.figures.iter().map(|figure| format!(" {:>1$}", cell(figure), figure.1)).collect();
        format!("{name:name_width$}  {expression:expression_width$}  {dtype:4}{figures}  {result}")
    }
}

/// The ceilings that the shares refer to, and the tally.
pub fn summary(records: &[Record<'_>]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for record in records {
        let Ok(measured) = &record.outcome else { continue };
        let line = format!(
            "{} roofline: {} GFLOP/s peak, {} GB/s copy",
            record.case.dtype,
            rate(measured.ceilings.operations_per_second / 1e9),
            rate(measured.ceilings.bytes_per_second / 1e9)
        );
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.extend(default_against_tuned(records));
    let tally = ["passed", "failed", "skipped"]
        .map(|result| format!("{} {result}", count(records, result)));
    lines.push(tally.join(", "));
    lines.join("\n")
}

fn default_against_tuned(records: &[Record<'_>]) -> Option<String> {
    let share = |record: &Record<'_>| record.outcome.as_ref().ok()?.default_share();
    let shares: Vec<_> = records.iter().filter_map(|one| Some((share(one)?, one.case))).collect();
    let (worst, Case { name, dtype, .. }) = shares.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let mean = shares.iter().map(|(share, _)| share.ln()).sum::<f64>() / shares.len() as f64;
    Some(format!(
        "the default choice has {} of the tuned speed (geometric mean), and at worst {} ({name} in {dtype})",
        percent(mean.exp()),
        percent(*worst)
    ))
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-6 => (seconds * 1e9, "ns"),
        ..1e-3 => (seconds * 1e6, "us"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s "),
    };
    format!("{} {unit}", rate(value))
}

/// About three significant digits.
pub fn rate(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
