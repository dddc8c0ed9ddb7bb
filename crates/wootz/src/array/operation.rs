//! What to compute, before the operands are known.

use std::fmt;
use std::sync::Arc;

use wootz_core::array::Role::{self, *};
use wootz_core::array::{self as core, Algorithm, Bins, Order};

use super::recipe::{Recipe, Work};
use crate::{DType, ReduceOp, Scalar};

/// How two values become one: a [`ReduceOp`], or your own operator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fold(pub(super) core::Fold);

impl Fold {
    /// For a GPU: an associative C++ expression of `a`, the earlier value, and `b`. It need not
    /// commute. A reduction or an exclusive scan with it needs an [initial](Operation::initial) value.
    pub fn cpp(expression: &str) -> Self {
        Self(core::Fold::Custom(expression.into()))
    }
}

impl From<ReduceOp> for Fold {
    fn from(op: ReduceOp) -> Self {
        Self(core::Fold::Builtin(op))
    }
}

/// Towards the start of a sequence, or towards its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Towards the start.
    Left,
    /// Towards the end.
    Right,
}

/// An array algorithm, with its options. Each is documented as `inputs -> outputs`.
///
/// The `run` methods find or make a plan in the device's bounded cache, and run it. The `plan`
/// methods hand it over. Both report mistakes, such as an option that does not suit the algorithm,
/// before anything is written.
///
/// Where an output is called `count`, it has one element and says how many results there are.
/// [`run`](Self::run) waits for it, and cuts the other outputs to that length. Outputs that you
/// give may have any length: results past it are dropped, and items past the results are left.
///
/// A *run* of keys is a longest stretch of equal neighbours. All NaNs are equal there.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Operation {
    pub(super) recipe: Recipe,
    /// The initial value, or a histogram's bounds. Other ones need no other program.
    pub(super) scalars: Arc<[Scalar]>,
    pub(super) trusts_offsets: bool,
}

impl Operation {
    pub(super) fn of(work: Work, inputs: &'static [Role], outputs: &'static [Role]) -> Self {
        let recipe = Recipe::new(work, inputs, outputs);
        Self { recipe, scalars: Arc::default(), trusts_offsets: false }
    }

    fn new(algorithm: Algorithm, inputs: &'static [Role], outputs: &'static [Role]) -> Self {
        Self::of(Work::Core(algorithm), inputs, outputs)
    }

    /// `values -> results`: the fold of the array, or of each row or segment.
    ///
    /// As in NumPy, a sum or product of integers has 64 bits, their mean is an `f64`, and the least
    /// or greatest of an empty row is an error. That of an empty segment is the type's far end.
    pub fn reduce(op: impl Into<Fold>) -> Self {
        Self::new(Algorithm::Reduce { fold: op.into().0, initial: false }, &[Values], &[Values])
    }

    /// `values -> indices`: where the first least value is, or the first NaN. An empty row is an
    /// error, and an empty segment gives -1.
    pub fn argmin() -> Self {
        Self::new(Algorithm::ArgReduce { largest: false }, &[Values], &[Indices])
    }

    /// As [`argmin`](Self::argmin), for the greatest.
    pub fn argmax() -> Self {
        Self::new(Algorithm::ArgReduce { largest: true }, &[Values], &[Indices])
    }

    /// `values -> results`: each value folded with all before it. Types are as in
    /// [`reduce`](Self::reduce).
    pub fn scan(op: impl Into<Fold>) -> Self {
        let fold = op.into().0;
        let scan = Algorithm::Scan { fold, exclusive: false, initial: false, same: None };
        Self::new(scan, &[Values], &[Values])
    }

    /// `keys, values -> results`: a [scan](Self::scan) that starts afresh at each run of keys.
    pub fn scan_by_key(op: impl Into<Fold>) -> Self {
        Self::scan(op).taking(&[Keys, Values], &[Values])
    }

    /// `keys, values -> keys, results, count`: each run's first key, and the fold of its values.
    pub fn reduce_by_key(op: impl Into<Fold>) -> Self {
        let reduce = Algorithm::ReduceByKey { fold: op.into().0, same: None };
        Self::new(reduce, &[Keys, Values], &[Keys, Values, Count])
    }

    /// `keys -> keys`: a stable sort, least first.
    pub fn sort() -> Self {
        Self::new(Algorithm::Sort { order: Order::ASCENDING }, &[Keys], &[Keys])
    }

    /// `keys, values -> keys, values`: a [sort](Self::sort) that carries values along.
    pub fn sort_by_key() -> Self {
        Self::sort().taking(&[Keys, Values], &[Keys, Values])
    }

    /// `keys -> indices`: where each key of the [sorted](Self::sort) order is.
    pub fn argsort() -> Self {
        Self::sort().taking(&[Keys], &[Indices])
    }

    /// `keys -> keys, indices`: the first `k` of a stable descending sort. With segments the outputs
    /// are `[segments, k]`, and a short segment is padded with zeros at index -1.
    pub fn top_k(k: usize) -> Self {
        Self::new(Algorithm::TopK { k, largest: true }, &[Keys], &[Keys, Indices])
    }

    /// As [`top_k`](Self::top_k), of an ascending sort.
    pub fn bottom_k(k: usize) -> Self {
        Self::new(Algorithm::TopK { k, largest: false }, &[Keys], &[Keys, Indices])
    }

    /// `keys, other keys -> keys`: two sorted sequences as one, in which the first wins ties.
    pub fn merge() -> Self {
        Self::new(Algorithm::Merge { order: Order::ASCENDING }, &[Keys, OtherKeys], &[Keys])
    }

    /// `keys, values, other keys, other values -> keys, values`: a [merge](Self::merge) that carries
    /// values along.
    pub fn merge_by_key() -> Self {
        Self::merge().taking(&[Keys, Values, OtherKeys, OtherValues], &[Keys, Values])
    }

    /// `sorted keys, sought keys -> indices`: where each sought key would go, on that side of the
    /// keys that equal it. The indices have the shape of the sought keys.
    pub fn search(side: Side) -> Self {
        let search =
            Algorithm::Search { order: Order::ASCENDING, after_equal: side == Side::Right };
        Self::new(search, &[Keys, OtherKeys], &[Indices])
    }

    /// `values, flags -> values, count`: those whose flag is not zero, in order.
    pub fn select() -> Self {
        Self::choose(None, false)
    }

    /// `values -> values, count`, on a GPU: those that pass `test`, a C++ expression of `x`.
    pub fn select_if(test: &str) -> Self {
        Self::choose(Some(test), false)
    }

    /// As [`select`](Self::select), but the other values fill the output from its end backwards.
    pub fn partition() -> Self {
        Self::choose(None, true)
    }

    /// As [`select_if`](Self::select_if), but the other values fill the output from its end backwards.
    pub fn partition_if(test: &str) -> Self {
        Self::choose(Some(test), true)
    }

    fn choose(test: Option<&str>, partition: bool) -> Self {
        let inputs: &[_] = if test.is_some() { &[Values] } else { &[Values, Flags] };
        let select = Algorithm::Select { test: test.map(Arc::from), partition };
        Self::new(select, inputs, &[Values, Count])
    }

    /// `values -> values, values, values, counts`, on a GPU: in order, those that pass the C++
    /// expression `first` of `x`, those of the others that pass `second`, and the rest.
    pub fn partition3(first: &str, second: &str) -> Self {
        let split = Algorithm::Split { tests: [first.into(), second.into()] };
        Self::new(split, &[Values], &[Numbered(0), Numbered(1), Numbered(2), Count])
    }

    /// `keys -> keys, count`: the first key of each run. Sort first to drop every repeat.
    pub fn unique_consecutive() -> Self {
        Self::new(Algorithm::Runs { repeated_only: false, same: None }, &[Keys], &[Keys, Count])
    }

    /// `keys, values -> keys, values, count`: the first key and value of each run.
    pub fn unique_by_key() -> Self {
        Self::unique_consecutive().taking(&[Keys, Values], &[Keys, Values, Count])
    }

    /// `keys -> keys, lengths, count`: the first key and the length of each run.
    pub fn run_length_encode() -> Self {
        Self::unique_consecutive().taking(&[Keys], &[Keys, Lengths, Count])
    }

    /// `keys -> begins, lengths, count`: the runs of more than one key.
    pub fn repeated_runs() -> Self {
        let runs = Algorithm::Runs { repeated_only: true, same: None };
        Self::new(runs, &[Keys], &[Begins, Lengths, Count])
    }

    /// `values, lengths -> values, count`: each value, as many times as its length says. A negative
    /// length counts as 0. A plan needs a given output or a [capacity](Self::capacity).
    pub fn run_length_decode() -> Self {
        Self::new(Algorithm::DecodeRuns, &[Values, Lengths], &[Values, Count])
    }

    /// `values -> counts`: how many lie in each of `bins` equal bins from `low` up to, but not
    /// including, `high`. With an [axis](Self::axis), each row is a channel, and the bins are the
    /// last axis of the counts.
    pub fn histogram(bins: usize, low: f64, high: f64) -> Self {
        let histogram = Algorithm::Histogram { bins: Bins::Even(DType::F64), closed: false };
        let mut operation = Self::new(histogram, &[Values], &[Count]);
        operation.recipe.bins = bins;
        operation.channel_bounds(&[[low, high]])
    }

    /// `values, edges -> counts`: a [histogram](Self::histogram) whose bins lie between edges that
    /// do not descend. All channels share one row of edges, or each has its own.
    pub fn histogram_with_edges() -> Self {
        let histogram = Algorithm::Histogram { bins: Bins::Edges, closed: false };
        Self::new(histogram, &[Values, Edges], &[Count])
    }

    /// `values -> results`: each value minus its neighbour on that side. The one with no neighbour
    /// is unchanged. Integers wrap.
    pub fn adjacent_difference(side: Side) -> Self {
        Self::of(Work::Difference { side, operator: None }, &[Values], &[Values])
    }

    /// As [`adjacent_difference`](Self::adjacent_difference), on a GPU, with a C++ expression of
    /// the value `a` and its neighbour `b` in place of `a - b`.
    pub fn adjacent_difference_with(side: Side, operator: &str) -> Self {
        Self::of(Work::Difference { side, operator: Some(operator.into()) }, &[Values], &[Values])
    }

    /// `values, begins, targets, lengths -> values`: copies `length` items from each begin to its
    /// target in a given output, and leaves the rest. A range that does not lie inside both arrays
    /// is skipped. Where targets overlap, the values are unspecified.
    pub fn copy_ranges() -> Self {
        Self::new(Algorithm::CopyRanges, &[Values, Begins, Targets, Lengths], &[Values])
    }

    /// `addresses, target addresses, lengths ->`: copies many buffers of bytes.
    ///
    /// # Safety
    /// In every run of this operation and of its plans, each buffer is valid on the device until
    /// the work is done, and no target overlaps another buffer or is used by anything else.
    pub unsafe fn copy_buffers() -> Self {
        Self::new(Algorithm::CopyBuffers, &[Begins, Targets, Lengths], &[])
    }

    /// `a, b, c, d -> results`, on a GPU: a C++ expression of one to four inputs of one shape, and
    /// of the row-major index `i`. The results have the inputs' promoted type.
    pub fn transform(expression: &str) -> Self {
        Self::for_each(&assignment(expression))
    }

    /// `a, b, c, d -> x, y, z, w`, on a GPU: runs C++ statements for each row-major index `i`, in
    /// no set order. They read up to four inputs, and set up to four outputs, of types `X` to `W`.
    /// An input with no axes is the same for every index.
    pub fn for_each(statements: &str) -> Self {
        Self::new(Algorithm::ForEach { body: statements.into(), update: false }, &[], &[])
    }

    fn taking(mut self, inputs: &'static [Role], outputs: &'static [Role]) -> Self {
        (self.recipe.inputs, self.recipe.outputs) = (inputs, outputs);
        self
    }
}

/// What turns an expression, which may end in a comment, into statements that set a for-each's output.
pub(super) const ASSIGNMENT: [&str; 2] = ["x = (", "\n);"];

pub(super) fn assignment(expression: &str) -> String {
    ASSIGNMENT.join(expression)
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.recipe.name())
    }
}
