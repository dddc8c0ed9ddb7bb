//! Which cases a command works on.

use std::path::PathBuf;

use clap::Args;
use wootz::{DType, DeviceKind, Precision};

use super::{Case, suite, tour};
use crate::error::{Result, bad_input};

#[derive(Args)]
pub struct Selection {
    /// An einsum of packed row-major operands, or a name such as sort or convolution [default: a
    /// short tour of every family]
    expression: Option<String>,
    /// The extent of each letter, as in i=512, or an algorithm's settings, as in n=2^24
    #[arg(value_name = "NAME=VALUE")]
    extents: Vec<String>,
    /// A table of cases, with the columns name, einsum and extents (or algorithm and settings);
    /// may be repeated
    #[arg(long, value_name = "FILE.tsv", conflicts_with = "expression")]
    suite: Vec<PathBuf>,
    /// Only the cases whose name contains this; may be repeated
    #[arg(long, value_name = "NAME")]
    filter: Vec<String>,
    /// Element types, separated by commas [default: each case's own, or f32]
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    dtype: Vec<DType>,
}

impl Selection {
    /// The device and the precision matter only to the tour.
    pub fn cases(&self, device: DeviceKind, precision: Precision) -> Result<Vec<Case>> {
        let mut cases = self.gather(device, precision)?;
        if !self.filter.is_empty() {
            let mut names: Vec<_> = cases.iter().map(|case| case.name.clone()).collect();
            names.dedup();
            cases.retain(|case| self.filter.iter().any(|part| case.name.contains(part)));
            if cases.is_empty() {
                let (filter, names) = (&self.filter, names.join(", "));
                return Err(bad_input!(
                    "no case's name contains any of {filter:?}; there are {names}"
                ));
            }
        }
        if !self.dtype.is_empty() {
            cases.dedup_by(|next, kept| next.is_like(kept));
            let in_each_type = |case: &Case| {
                self.dtype.iter().map(|&dtype| case.in_type(dtype)).collect::<Vec<_>>()
            };
            cases = cases.iter().flat_map(in_each_type).collect();
        }
        Ok(cases)
    }

    fn gather(&self, device: DeviceKind, precision: Precision) -> Result<Vec<Case>> {
        if let Some(expression) = &self.expression {
            return Ok(vec![Case::parse(expression, &self.extents, DType::F32)?]);
        }
        if self.suite.is_empty() {
            return tour::cases(device, precision);
        }
        let suites = self.suite.iter().map(|path| suite::read(path));
        Ok(suites.collect::<Result<Vec<_>>>()?.concat())
    }
}
