//! What an array problem computes. `?` marks an operand that may be absent.

use std::ops::Range;
use std::sync::Arc;

use crate::{DType, ReduceOp};

/// The user's C++, which only a GPU can run.
///
/// An expression sees an item as its C++ type, but `f16` and `bf16` as `float`. An item of several
/// elements is an aggregate that `[]` indexes. `T` names the type.
pub type Source = Arc<str>;

/// How two values become one.
///
/// Values are converted to [`super::ArrayProblem::accumulator`] first, where integers wrap.
/// Floating-point folds are blocked or pairwise, in an order that depends on the problem alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// With no terms: 0, 1, NaN for a mean, and the type's far end (an infinity, if it has one).
    Builtin(ReduceOp),
    /// An associative expression of `a`, the earlier value, and `b`. It need not commute, has no
    /// known identity, and is given only values of the input and folds of neighbouring ones.
    Custom(Source),
}

/// How keys compare. Equal keys always keep their order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// By value. -0 equals +0, and every NaN is equal to the others and above infinity.
    Natural {
        /// Greatest first, which puts NaN first.
        descending: bool,
        /// Compares only these bits of the key's *rank*: the unsigned number of its width that has
        /// the natural order. That is a signed integer with its top bit flipped; a negative float
        /// with every bit flipped, another with its top bit set, -0 as +0, and NaN all ones.
        bits: Option<Range<u32>>,
    },
    /// An expression that is true if `a` goes strictly before `b`. One that is no strict weak order
    /// gives unspecified values, but stays inside the operands.
    Custom(Source),
}

impl Order {
    /// The natural order, least first.
    pub const ASCENDING: Self = Self::Natural { descending: false, bits: None };
    /// The natural order, greatest first.
    pub const DESCENDING: Self = Self::Natural { descending: true, bits: None };
}

/// Where a histogram's bins lie. Samples and edges are compared as `f64`, unless both are integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bins {
    /// At each [`even_edge`] of this floating-point type. The run's scalars are the low and the
    /// high bound: one pair, or one pair for each row.
    Even(DType),
    /// At the input `Edges`, one more than there are bins, which do not descend. Others give
    /// unspecified counts.
    Edges,
}

/// Edge `index` of `bins` equal bins, as `numpy.linspace(low, high, bins + 1, dtype=dtype)` has it.
pub fn even_edge(low: f64, high: f64, bins: usize, index: usize, dtype: DType) -> f64 {
    let edge = if index == bins { high } else { index as f64 * ((high - low) / bins as f64) + low };
    match dtype {
        DType::F16 => half::f16::from_f32(round_to_odd(edge)).into(),
        DType::Bf16 => half::bf16::from_f32(round_to_odd(edge)).into(),
        DType::F32 => f64::from(edge as f32),
        _ => edge,
    }
}

/// Narrows so that rounding again gives the same as rounding once.
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    if f64::from(nearest) == x {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > x.abs())) | 1)
}

/// An operation, with the operands that it takes as `inputs -> outputs`.
///
/// `Indices`, `Count`, and `Begins` and `Lengths` as outputs, are `i64`. As inputs, offsets and
/// lengths are any 32-bit or 64-bit integers.
///
/// Where the number of results depends on the data, an output may have any length: results past
/// it are dropped, items past the results are not written, and `Count` is the full number.
///
/// A *run* is a longest stretch of neighbouring keys that are the same. They are, if they are equal
/// in the natural order; or, given `same`, if that expression holds of `a` and the next key `b`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// `Values, segments? -> Values`: one result for each row or segment.
    Reduce {
        /// The fold.
        fold: Fold,
        /// Whether each fold starts from the run's scalars, one for each element of an item.
        initial: bool,
    },
    /// `Values, segments? -> Values?, Indices`: the first least or greatest value of each row or
    /// segment, where NaN beats every number and -0 ties with +0. An empty one gives index -1 and
    /// the identity of min or max.
    ArgReduce {
        /// The greatest, not the least.
        largest: bool,
    },
    /// `Values, (segments | Keys)? -> Values`: running folds, which start afresh at each row,
    /// segment or run of keys. May be in place.
    Scan {
        /// The fold, which is not a mean.
        fold: Fold,
        /// Whether a result leaves out its own value.
        exclusive: bool,
        /// As for `Reduce`.
        initial: bool,
        /// What makes a run.
        same: Option<Source>,
    },
    /// `Keys, Values -> Keys, Values, Count`: each run's first key, and the fold of its values.
    ReduceByKey {
        /// The fold, which is not a mean.
        fold: Fold,
        /// What makes a run.
        same: Option<Source>,
    },
    /// `Keys, Values? -> Keys?, Values?, Begins?, Lengths?, Count`: each run's first key and value,
    /// position and length.
    Runs {
        /// Whether runs of one item are left out.
        repeated_only: bool,
        /// What makes a run.
        same: Option<Source>,
    },
    /// `Values, Lengths -> Values, Count`: each value, as many times as its length says. A negative
    /// length counts as 0, and `Count` stops at `i64::MAX`.
    DecodeRuns,
    /// `Values, Flags? -> Values, Count`: the chosen values, in order.
    Select {
        /// An expression of `x`, which is the flag if there are flags, and else the value.
        /// Without it, a value is chosen if its flag is not zero.
        test: Option<Source>,
        /// Whether the other values fill the output from its end backwards. It then has the
        /// input's length.
        partition: bool,
    },
    /// `Values -> Numbered(0..3), Count`: in order, the values that pass the first test, those of
    /// the others that pass the second, and the rest. `Count` has three items.
    Split {
        /// Expressions of `x`.
        tests: [Source; 2],
    },
    /// `Keys, Values?, segments? -> Keys?, (Values | Indices)?`: a stable sort of each row or
    /// segment, which keeps every key's bits. `Keys` is left out only for `Indices`. Keys and
    /// values may each be in place.
    Sort {
        /// The order.
        order: Order,
    },
    /// `Keys, segments? -> Keys, Indices`: the first `k` of a stable sort of each row or segment.
    /// Segment `s` has results `s * k..`, and a short one is padded with zeros at index -1.
    TopK {
        /// At most a row's length.
        k: usize,
        /// The greatest, not the least.
        largest: bool,
    },
    /// `Keys, OtherKeys, (Values, OtherValues)? -> Keys, Values?`: two sorted sequences as one, in
    /// which the first wins ties. Unsorted keys give unspecified values.
    Merge {
        /// The order that both are in.
        order: Order,
    },
    /// `Keys, OtherKeys -> Indices`: for each of the others, how many of the row's sorted keys go
    /// before it. Unsorted keys give some index up to their number.
    Search {
        /// The order that the keys are in.
        order: Order,
        /// Whether equal keys count as going before.
        after_equal: bool,
    },
    /// `Values, Edges? -> Count`: how many of a row's values lie in each bin, from its edge up to
    /// but not including the next. Others, NaN among them, are dropped. A channel is a row.
    Histogram {
        /// The edges. There are as many bins as `Count` is long.
        bins: Bins,
        /// Whether the last bin includes the last edge, as NumPy's does.
        closed: bool,
    },
    /// `Values, Begins, Targets, Lengths -> Values`: copies `length` items from each begin to its
    /// target. A range that does not lie inside both sequences is skipped. Where targets overlap,
    /// values are unspecified.
    CopyRanges,
    /// `Begins, Targets, Lengths ->`: copies `length` bytes from each address to its target address.
    /// The run's caller vouches for these, and that no target overlaps another buffer.
    CopyBuffers,
    /// `Numbered(..) -> Numbered(..)`: runs C++ statements once for each index, in no set order.
    /// Up to four inputs are the constants `a`, `b`, `c` and `d`; up to four outputs are the
    /// variables `x`, `y`, `z` and `w`, of types `X` to `W`; and `i` counts indices in row-major
    /// order. An output may be in place on an input.
    ForEach {
        /// The statements.
        body: Source,
        /// Whether the outputs' variables start with their present values.
        update: bool,
    },
    /// `Begins, Ends -> Count`: the first segment that [`super::check_segment`] refuses, or -1; and,
    /// if there is none, the number of items in segments.
    CheckSegments {
        /// The length of the sequence that they cut.
        len: usize,
    },
}

impl Algorithm {
    /// The name in messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Reduce { .. } => "reduce",
            Self::ArgReduce { largest: false } => "argmin",
            Self::ArgReduce { largest: true } => "argmax",
            Self::Scan { .. } => "scan",
            Self::ReduceByKey { .. } => "reduce by key",
            Self::Runs { .. } => "run-length encoding",
            Self::DecodeRuns => "run-length decoding",
            Self::Select { partition: false, .. } => "select",
            Self::Select { partition: true, .. } | Self::Split { .. } => "partition",
            Self::Sort { .. } => "sort",
            Self::TopK { .. } => "top-k",
            Self::Merge { .. } => "merge",
            Self::Search { .. } => "search",
            Self::Histogram { .. } => "histogram",
            Self::CopyRanges | Self::CopyBuffers => "batched copy",
            Self::ForEach { .. } => "for-each",
            Self::CheckSegments { .. } => "segment check",
        }
    }

    /// The fold, if it has one.
    pub fn fold(&self) -> Option<&Fold> {
        match self {
            Self::Reduce { fold, .. }
            | Self::Scan { fold, .. }
            | Self::ReduceByKey { fold, .. } => Some(fold),
            _ => None,
        }
    }

    /// The first piece of the user's C++, if there is any.
    pub fn source(&self) -> Option<&Source> {
        if let Some(Fold::Custom(source)) = self.fold() {
            return Some(source);
        }
        match self {
            Self::Scan { same: source, .. }
            | Self::ReduceByKey { same: source, .. }
            | Self::Runs { same: source, .. }
            | Self::Select { test: source, .. } => source.as_ref(),
            Self::Split { tests: [source, _] }
            | Self::Sort { order: Order::Custom(source) }
            | Self::Merge { order: Order::Custom(source) }
            | Self::Search { order: Order::Custom(source), .. }
            | Self::ForEach { body: source, .. } => Some(source),
            _ => None,
        }
    }
}
