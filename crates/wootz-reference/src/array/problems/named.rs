//! Short ways to state each algorithm's usual problem.

use wootz_core::array::Role::*;
use wootz_core::array::{Algorithm, ArrayProblem, Bins, Fold, Order};
use wootz_core::{DType, Result};

use super::packed::{INDEX, Item, Part, Shape, packed, sequence, try_edited};
use crate::array::cxx::{Snippet, find_body};

const COUNT: Part = (Count, INDEX, 1);

fn state(
    algorithm: Algorithm,
    shape: impl Into<Shape>,
    from: &[Part],
    to: &[Part],
) -> Result<ArrayProblem> {
    packed(algorithm, &shape.into(), from, to)
}

fn flagged(partition: bool, item: Item, len: usize) -> Result<ArrayProblem> {
    let (values, flags) = ((Values, item, len), (Flags, DType::Bool.into(), len));
    state(Algorithm::Select { test: None, partition }, len, &[values, flags], &[values, COUNT])
}

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {
        /// The same constructors for sizes and types that a user gives, which may be refused.
        pub mod checked {
            use super::*;
            $($(#[$doc])* pub fn $name($($argument: $type),*) -> Result<ArrayProblem> $body)*
        }

        $(
            $(#[$doc])*
            ///
            /// # Panics
            /// If the problem is not valid.
            pub fn $name($($argument: $type),*) -> ArrayProblem {
                checked::$name($($argument),*).expect("a valid problem")
            }
        )*
    };
}

constructors! {
    /// A reduction, from an initial value if the fold is custom.
    reduce(
        fold: Fold,
        from: impl Into<Item>,
        to: impl Into<Item>,
        shape: impl Into<Shape>,
    ) {
        let (shape, initial) = (shape.into(), matches!(fold, Fold::Custom(_)));
        let (from, to) = ((Values, from.into(), shape.len), (Values, to.into(), shape.results()));
        state(Algorithm::Reduce { fold, initial }, shape, &[from], &[to])
    }

    /// An argmin or argmax, with the value.
    arg_reduce(largest: bool, dtype: DType, shape: impl Into<Shape>) {
        let (shape, item) = (shape.into(), dtype.into());
        let (values, results) = ((Values, item, shape.len), shape.results());
        let outputs = [(Values, item, results), (Indices, INDEX, results)];
        state(Algorithm::ArgReduce { largest }, shape, &[values], &outputs)
    }

    /// A scan, from an initial value if it is exclusive and the fold is custom.
    scan(
        fold: Fold,
        exclusive: bool,
        from: impl Into<Item>,
        to: impl Into<Item>,
        shape: impl Into<Shape>,
    ) {
        let (shape, initial) = (shape.into(), exclusive && matches!(fold, Fold::Custom(_)));
        let [from, to] = [from.into(), to.into()].map(|item| (Values, item, shape.len));
        state(Algorithm::Scan { fold, exclusive, initial, same: None }, shape, &[from], &[to])
    }

    /// A [`scan`] of each run of equal keys.
    scan_by_key(
        fold: Fold,
        exclusive: bool,
        key: DType,
        from: impl Into<Item>,
        to: impl Into<Item>,
        len: usize,
    ) {
        try_edited(&scan(fold, exclusive, from, to, len)?, |_, inputs, _| {
            inputs.push(sequence(Keys, key, len))
        })
    }

    /// A reduction of each run of equal keys, with room for every key to differ.
    reduce_by_key(
        fold: Fold,
        key: DType,
        from: impl Into<Item>,
        to: impl Into<Item>,
        len: usize,
    ) {
        let keys = (Keys, key.into(), len);
        let [from, to] = [from.into(), to.into()].map(|item| (Values, item, len));
        state(Algorithm::ReduceByKey { fold, same: None }, len, &[keys, from], &[keys, to, COUNT])
    }

    /// The first key of each run.
    unique(key: DType, len: usize) {
        let keys = (Keys, key.into(), len);
        state(Algorithm::Runs { repeated_only: false, same: None }, len, &[keys], &[keys, COUNT])
    }

    /// Run-length encoding: [`unique`] with the lengths.
    runs(key: DType, len: usize) {
        try_edited(&unique(key, len)?, |_, _, outputs| {
            outputs.insert(1, sequence(Lengths, INDEX, len));
        })
    }

    /// Run-length decoding into `room` items.
    decode_runs(item: impl Into<Item>, runs: usize, room: usize) {
        let item = item.into();
        let inputs = [(Values, item, runs), (Lengths, INDEX, runs)];
        state(Algorithm::DecodeRuns, runs, &inputs, &[(Values, item, room), COUNT])
    }

    /// A selection by `bool` flags.
    select(item: impl Into<Item>, len: usize) {
        flagged(false, item.into(), len)
    }

    /// A partition by `bool` flags.
    partition(item: impl Into<Item>, len: usize) {
        flagged(true, item.into(), len)
    }

    /// A selection by C++.
    select_if(test: &str, item: impl Into<Item>, len: usize) {
        let (values, test) = ((Values, item.into(), len), Some(test.into()));
        state(Algorithm::Select { test, partition: false }, len, &[values], &[values, COUNT])
    }

    /// A three-way partition.
    split(tests: [&str; 2], item: impl Into<Item>, len: usize) {
        let item = item.into();
        let part = |number| (Numbered(number), item, len);
        let outputs = [part(0), part(1), part(2), (Count, INDEX, 3)];
        let tests = tests.map(Into::into);
        state(Algorithm::Split { tests }, len, &[(Values, item, len)], &outputs)
    }

    /// A sort of keys alone.
    sort(order: Order, key: impl Into<Item>, shape: impl Into<Shape>) {
        let shape = shape.into();
        let keys = [(Keys, key.into(), shape.len)];
        state(Algorithm::Sort { order }, shape, &keys, &keys)
    }

    /// A sort of keys and values.
    sort_pairs(
        order: Order,
        key: impl Into<Item>,
        value: impl Into<Item>,
        shape: impl Into<Shape>,
    ) {
        let shape = shape.into();
        let pairs = [(Keys, key.into(), shape.len), (Values, value.into(), shape.len)];
        state(Algorithm::Sort { order }, shape, &pairs, &pairs)
    }

    /// A sort that gives only indices.
    argsort(order: Order, key: impl Into<Item>, shape: impl Into<Shape>) {
        let shape = shape.into();
        let (keys, indices) = ((Keys, key.into(), shape.len), (Indices, INDEX, shape.len));
        state(Algorithm::Sort { order }, shape, &[keys], &[indices])
    }

    /// The `k` least or greatest keys, with their indices.
    top_k(k: usize, largest: bool, key: DType, shape: impl Into<Shape>) {
        let shape = shape.into();
        let (keys, results) = ((Keys, key.into(), shape.len), k.saturating_mul(shape.results()));
        let outputs = [(Keys, key.into(), results), (Indices, INDEX, results)];
        state(Algorithm::TopK { k, largest }, shape, &[keys], &outputs)
    }

    /// A merge of two sequences of these lengths.
    merge(
        order: Order,
        key: impl Into<Item>,
        value: Option<DType>,
        lens: [usize; 2],
    ) {
        let [len, other_len] = lens;
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let values = value.map(|value| (Values, OtherValues, value.into()));
        for (role, other, item) in [(Keys, OtherKeys, key.into())].into_iter().chain(values) {
            inputs.extend([(role, item, len), (other, item, other_len)]);
            outputs.push((role, item, len + other_len));
        }
        state(Algorithm::Merge { order }, len, &inputs, &outputs)
    }

    /// A search of each row for `sought` keys.
    search(
        order: Order,
        after_equal: bool,
        key: impl Into<Item>,
        shape: impl Into<Shape>,
        sought: usize,
    ) {
        let (shape, key) = (shape.into(), key.into());
        let inputs = [(Keys, key, shape.len), (OtherKeys, key, sought)];
        state(Algorithm::Search { order, after_equal }, shape, &inputs, &[(Indices, INDEX, sought)])
    }

    /// A histogram with even `f64` edges, the last of which is included.
    histogram(dtype: DType, bins: usize, shape: impl Into<Shape>) {
        let shape = shape.into();
        let (values, counts) = ((Values, dtype.into(), shape.len), (Count, INDEX, bins));
        state(
            Algorithm::Histogram { bins: Bins::Even(DType::F64), closed: true },
            shape,
            &[values],
            &[counts],
        )
    }

    /// A histogram with given edges, the last of which is included.
    histogram_by_edges(
        dtype: DType,
        edge: DType,
        bins: usize,
        shape: impl Into<Shape>,
    ) {
        let shape = shape.into();
        let inputs = [(Values, dtype.into(), shape.len), (Edges, edge.into(), bins + 1)];
        let algorithm = Algorithm::Histogram { bins: Bins::Edges, closed: true };
        state(algorithm, shape, &inputs, &[(Count, INDEX, bins)])
    }

    /// A copy of ranges between two sequences of `len` items.
    copy_ranges(item: impl Into<Item>, len: usize, ranges: usize) {
        let values = (Values, item.into(), len);
        let [begins, targets, lengths] =
            [Begins, Targets, Lengths].map(|role| (role, INDEX, ranges));
        state(Algorithm::CopyRanges, len, &[values, begins, targets, lengths], &[values])
    }

    /// A copy of buffers that are given by address.
    copy_buffers(count: usize) {
        let inputs = [Begins, Targets, Lengths].map(|role| (role, DType::U64.into(), count));
        state(Algorithm::CopyBuffers, count, &inputs, &[])
    }

    /// A for-each, with as many arrays as `body` names.
    for_each(body: &Snippet, item: impl Into<Item>, shape: impl Into<Shape>) {
        let (body, item, shape) = (body.source.into(), item.into(), shape.into());
        let uses = find_body(&body)?;
        let array = |number| (Numbered(number), item, shape.len);
        let [inputs, outputs] =
            [uses.inputs, uses.outputs].map(|count| Vec::from_iter((0..count).map(array)));
        state(Algorithm::ForEach { body, update: uses.update }, shape, &inputs, &outputs)
    }

    /// A check of `count` segments of `len` items.
    check_segments(len: usize, count: usize) {
        let shape = Shape::segments(len, count);
        state(Algorithm::CheckSegments { len }, shape, &[], &[(Count, INDEX, 2)])
    }
}
