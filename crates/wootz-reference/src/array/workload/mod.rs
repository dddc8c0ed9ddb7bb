//! Array problems to be timed: stated in a few words, and quick to fill and verify at any size.

mod certify;
mod source;
mod sums;
mod trial;

use std::fmt;

use wootz_core::array::{ArrayProblem, Fold, Order};
use wootz_core::{DType, Error, ReduceOp, Result, invalid};

use super::problems::{Shape, checked as problems};
use super::{Distribution, cxx};
use crate::settings::Settings;
pub use trial::Trial;

macro_rules! tasks {
    ($($task:ident $name:literal $($setting:literal)*,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum Task {
            $($task,)*
        }

        /// Each task's name, and its settings beside `n`.
        const TASKS: &[(Task, &str, &[&str])] = &[$((Task::$task, $name, &[$($setting),*]),)*];
    };
}
tasks! {
    Reduce "reduce" "row" "column" "segment" "lengths" "into",
    ArgMax "argmax" "row" "column" "segment" "lengths" "data" "distinct",
    Scan "scan" "row" "column" "segment" "lengths" "into",
    ReduceByKey "reduce-by-key" "run" "into",
    ScanByKey "scan-by-key" "run" "into",
    Select "select" "percent",
    SelectIf "select-if" "data" "distinct",
    Partition "partition" "percent",
    Unique "unique-consecutive" "run",
    RunLengths "run-lengths" "run",
    Sort "sort" "row" "column" "segment" "lengths" "data" "distinct",
    SortPairs "sort-by-key" "row" "column" "segment" "lengths" "data" "distinct" "values",
    ArgSort "argsort" "row" "column" "segment" "lengths" "data" "distinct",
    TopK "top-k" "k" "row" "column" "segment" "lengths" "data" "distinct",
    Merge "merge",
    Search "search" "k",
    Histogram "histogram" "bins" "data" "distinct",
}

/// How the items are cut into sequences, each of about so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cut {
    Whole,
    Rows(usize),
    Columns(usize),
    Segments(usize, Spread),
}

/// Of segments' lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spread {
    Equal,
    /// Uniform, up to twice the mean.
    Random,
    /// Uniform in the logarithm, up to twelve times the mean.
    Mixed,
}

/// An algorithm and its settings, such as `sort` and `n=1048576,segment=32`, for any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    task: Task,
    /// As given, separated by commas.
    settings: String,
    items: usize,
    cut: Cut,
    distribution: Distribution,
    /// How many keys a top-k keeps, or a search looks for.
    k: usize,
    bins: usize,
    /// The mean length of a run of equal keys.
    run: usize,
    /// Of flags that are set.
    percent: usize,
    /// The type of a sum, if it is not that of its terms.
    into: Option<DType>,
    /// The type of the values that a sort carries.
    values: DType,
}

impl Workload {
    /// Every algorithm's name.
    pub fn algorithms() -> impl Iterator<Item = &'static str> {
        TASKS.iter().map(|&(_, name, _)| name)
    }

    /// Each of `settings` is a name, `=` and a value.
    pub fn parse(algorithm: &str, settings: &[&str]) -> Result<Self> {
        let known = TASKS.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(algorithm));
        let &(task, _, allowed) = known.ok_or_else(|| {
            let names = Vec::from_iter(Self::algorithms()).join(", ");
            invalid!("unknown algorithm {algorithm:?}; the choices are {names}")
        })?;
        let given = Settings::parse(algorithm, settings, &[&["n"], allowed].concat())?;
        let items = given.count("n", 0..=usize::MAX)?;
        let items = items
            .ok_or_else(|| invalid!("{algorithm} needs a number of items, as in n=1048576"))?;
        let spreads =
            [("equal", Spread::Equal), ("random", Spread::Random), ("mixed", Spread::Mixed)];
        let spread = given.choice("lengths", &spreads)?;
        let [row, column, segment] =
            ["row", "column", "segment"].map(|name| given.count(name, 1..=items.max(1)));
        let cut = match (row?, column?, segment?, spread) {
            (None, None, None, None) => Cut::Whole,
            (Some(len), None, None, None) | (None, Some(len), None, None) if items % len != 0 => {
                return Err(invalid!("{items} items are no whole number of sequences of {len}"));
            }
            (Some(len), None, None, None) => Cut::Rows(len),
            (None, Some(len), None, None) => Cut::Columns(len),
            (None, None, Some(len), spread) => Cut::Segments(len, spread.unwrap_or(Spread::Equal)),
            _ => {
                return Err(invalid!(
                    "give one of row, column and segment, and lengths only with segment"
                ));
            }
        };
        use Distribution::{Constant, Few, Reversed, Skewed, Sorted, Uniform};
        let distributions = [
            ("uniform", Uniform),
            ("sorted", Sorted),
            ("reversed", Reversed),
            ("constant", Constant),
            ("skewed", Skewed),
        ];
        let distribution =
            match (given.choice("data", &distributions)?, given.count("distinct", 1..=1 << 30)?) {
                (named, None) => named.unwrap_or(Uniform),
                (None, Some(count)) => Few(count as u32),
                _ => return Err(invalid!("give either data or distinct")),
            };
        let default_k = if task == Task::Search { items } else { 1 };
        Ok(Self {
            task,
            settings: settings.join(","),
            items,
            cut,
            distribution,
            k: given.count("k", 0..=usize::MAX)?.unwrap_or(default_k),
            bins: given.count("bins", 1..=1 << 24)?.unwrap_or(256),
            run: given.count("run", 1..=usize::MAX)?.unwrap_or(8),
            percent: given.count("percent", 0..=100)?.unwrap_or(50),
            into: given.text("into").map(str::parse).transpose()?,
            values: given
                .choice("values", &[("u32", DType::U32), ("u64", DType::U64)])?
                .unwrap_or(DType::U32),
        })
    }

    /// The algorithm's name.
    pub fn algorithm(&self) -> &'static str {
        TASKS[self.task as usize].1
    }

    /// The settings, separated by commas.
    pub fn settings(&self) -> &str {
        &self.settings
    }

    /// What a rate counts: the items, or the keys that a search looks for.
    pub fn items(&self) -> usize {
        if self.task == Task::Search { self.k } else { self.items }
    }

    /// The problem on packed operands of `dtype`, which is the values' type in a fold by key.
    pub fn problem(&self, dtype: DType) -> Result<ArrayProblem> {
        let (len, shape, into) = (self.items, self.shape(), self.into.unwrap_or(dtype));
        if dtype.is_complex() || dtype == DType::Bool {
            return Err(Error::Type(format!(
                "{} is timed on real numbers, not {dtype}",
                self.algorithm()
            )));
        }
        if into.is_complex() || into.is_float() != dtype.is_float() {
            return Err(Error::Type(format!(
                "sums of {dtype} into {into} cannot be verified exactly"
            )));
        }
        let (sum, order) = (Fold::Builtin(ReduceOp::Sum), Order::ASCENDING);
        match self.task {
            Task::Reduce => problems::reduce(sum, dtype, into, shape),
            Task::ArgMax => problems::arg_reduce(true, dtype, shape),
            Task::Scan => problems::scan(sum, false, dtype, into, shape),
            Task::ReduceByKey => problems::reduce_by_key(sum, DType::U32, dtype, into, len),
            Task::ScanByKey => problems::scan_by_key(sum, false, DType::U32, dtype, into, len),
            Task::Select => problems::select(dtype, len),
            Task::SelectIf if dtype.is_integral() => {
                problems::select_if(cxx::ODD.source, dtype, len)
            }
            Task::SelectIf => problems::select_if(cxx::POSITIVE.source, dtype, len),
            Task::Partition => problems::partition(dtype, len),
            Task::Unique => problems::unique(dtype, len),
            Task::RunLengths => problems::runs(dtype, len),
            Task::Sort => problems::sort(order, dtype, shape),
            Task::SortPairs => problems::sort_pairs(order, dtype, self.values, shape),
            Task::ArgSort => problems::argsort(order, dtype, shape),
            Task::TopK => problems::top_k(self.k, true, dtype, shape),
            Task::Merge => problems::merge(order, dtype, None, [len / 2, len - len / 2]),
            Task::Search => problems::search(order, false, dtype, len, self.k),
            Task::Histogram => problems::histogram(dtype, self.bins, len),
        }
    }

    fn shape(&self) -> Shape {
        match self.cut {
            Cut::Whole => self.items.into(),
            Cut::Rows(len) => Shape::rows(self.items / len, len),
            Cut::Columns(len) => Shape::columns(len, self.items / len),
            Cut::Segments(len, _) => Shape::segments(self.items, self.items.div_ceil(len)),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.algorithm(), self.settings)
    }
}
