//! The reports for programs. CSV's columns are the keys of a case in JSON.

use serde_json::{Map, Value, json};
use wootz::{Device, Precision};

use super::{Record, count};
use crate::measure::runner::Measurement;

type Column = (&'static str, fn(&Record<'_>) -> Value);

const COLUMNS: &[Column] = &[
    ("name", |record| json!(record.case.name)),
    ("einsum", |record| json!(record.case.is_einsum().then_some(&record.case.expression))),
    ("extents", |record| json!(record.case.extents)),
    ("dtype", |record| json!(record.case.dtype.name())),
    ("result", |record| json!(record.result())),
    ("seconds", |record| figure(record, |measured| measured.seconds)),
    ("operations", |record| figure(record, |measured| measured.operations)),
    ("bytes", |record| figure(record, |measured| measured.bytes)),
    ("gflops", |record| figure(record, Measurement::gigaflops)),
    ("gbytes_per_second", |record| figure(record, Measurement::gigabytes_per_second)),
    ("roofline_share", |record| figure(record, Measurement::roofline_share)),
    ("peak_gflops", |record| {
        figure(record, |measured| measured.ceilings.operations_per_second / 1e9)
    }),
    ("copy_gbytes_per_second", |record| {
        figure(record, |measured| measured.ceilings.bytes_per_second / 1e9)
    }),
    ("default_seconds", |record| figure(record, |measured| measured.default_seconds)),
    ("default_share", |record| figure(record, Measurement::default_share)),
    ("reason", |record| json!(record.reason())),
    ("algorithm", |record| json!((!record.case.is_einsum()).then_some(&record.case.expression))),
    ("items_per_second", |record| match record.case.is_array() {
        true => figure(record, Measurement::operations_per_second),
        false => Value::Null,
    }),
];

fn figure<T: Into<Value>>(record: &Record<'_>, of: fn(&Measurement) -> T) -> Value {
    record.outcome.as_ref().ok().map(of).into()
}

pub fn json(device: &Device, precision: Precision, records: &[Record<'_>]) -> Value {
    let case = |record| -> Map<_, _> {
        COLUMNS.iter().map(|(key, value)| ((*key).to_owned(), value(record))).collect()
    };
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "device": {
            "id": device.to_string(),
            "name": device.name(),
            "architecture": device.architecture(),
            "parallelism": device.parallelism(),
        },
        "precision": precision.name(),
        "cases": records.iter().map(case).collect::<Vec<_>>(),
        "passed": count(records, "passed"),
        "failed": count(records, "failed"),
        "skipped": count(records, "skipped"),
    })
}

pub fn csv_header() -> Vec<u8> {
    csv_line(COLUMNS.iter().map(|(key, _)| (*key).to_owned()))
}

pub fn csv_row(record: &Record<'_>) -> Vec<u8> {
    csv_line(COLUMNS.iter().map(|(_, value)| match value(record) {
        Value::Null => String::new(),
        // A spreadsheet would run such text as a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Value::String(text) => text,
        number => number.to_string(),
    }))
}

fn csv_line(cells: impl Iterator<Item = String>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells).expect("memory takes any line");
    writer.into_inner().expect("memory needs no flush")
}
