//! Short ways to state packed, well-aligned problems. Each panics if its problem is not valid.

use wootz_core::array::Role::{self, *};
use wootz_core::array::{Algorithm, ArrayProblem, Bins, Fold, Operand, Order};
use wootz_core::{DType, Layout, Result};

use crate::array::cxx::{Snippet, find_body};
use crate::verify::region::GOOD_ALIGNMENT;

/// An item's type: a [`DType`], or one with a width.
#[derive(Clone, Copy, Debug)]
pub struct Item(pub DType, pub usize);

impl From<DType> for Item {
    fn from(dtype: DType) -> Self {
        Self(dtype, 1)
    }
}

impl From<(DType, usize)> for Item {
    fn from((dtype, width): (DType, usize)) -> Self {
        Self(dtype, width)
    }
}

/// One sequence, which a `usize` converts to, or several.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// The extents of the rows' modes.
    pub rows: Vec<usize>,
    /// The items in each row.
    pub len: usize,
    /// Whether the sequence's mode is the slowest in memory.
    pub transposed: bool,
    /// How many segments there are.
    pub segments: Option<usize>,
}

impl From<usize> for Shape {
    fn from(len: usize) -> Self {
        Self { len, ..Self::default() }
    }
}

impl Shape {
    /// The rows of a row-major matrix.
    pub fn rows(rows: usize, len: usize) -> Self {
        Self { rows: vec![rows], ..len.into() }
    }

    /// The columns of a row-major matrix.
    pub fn columns(len: usize, columns: usize) -> Self {
        Self { transposed: true, ..Self::rows(columns, len) }
    }

    /// One sequence in `count` segments, with `i64` offsets.
    pub fn segments(len: usize, count: usize) -> Self {
        Self { segments: Some(count), ..len.into() }
    }

    /// The results of a reduction in each row.
    fn results(&self) -> usize {
        self.segments.unwrap_or(1)
    }

    fn operand(&self, role: Role, Item(dtype, width): Item, len: usize) -> Result<Operand> {
        let shape = [&self.rows[..], &[len]].concat();
        let pack = if self.transposed { Layout::column_major } else { Layout::row_major };
        let strides: Vec<_> =
            pack(&shape)?.strides().iter().map(|items| items * width as isize).collect();
        let operand = Operand::new(role, dtype, Layout::new(&shape, &strides)?);
        Ok(Operand { width, ..operand.aligned_to(GOOD_ALIGNMENT) })
    }
}

const INDEX: Item = Item(DType::I64, 1);
const COUNT: Part = (Count, INDEX, 1);

/// An operand's role, item and length.
pub type Part = (Role, Item, usize);

/// Any problem with packed operands. The offsets of the shape's segments follow `inputs`.
pub fn packed(
    algorithm: Algorithm,
    shape: &Shape,
    inputs: &[Part],
    outputs: &[Part],
) -> Result<ArrayProblem> {
    let operands = |parts: &[Part]| -> Result<_> {
        parts.iter().map(|&(role, item, len)| shape.operand(role, item, len)).collect()
    };
    let offsets =
        shape.segments.iter().flat_map(|&count| [Begins, Ends].map(|role| (role, INDEX, count)));
    let inputs: Vec<_> = inputs.iter().copied().chain(offsets).collect();
    ArrayProblem::new(algorithm, operands(&inputs)?, operands(outputs)?)
}

fn valid(
    algorithm: Algorithm,
    shape: impl Into<Shape>,
    from: &[Part],
    to: &[Part],
) -> ArrayProblem {
    packed(algorithm, &shape.into(), from, to).expect("a valid problem")
}

/// The same problem, but for what `edit` does to its algorithm, inputs and outputs.
pub fn edited(
    problem: &ArrayProblem,
    edit: impl FnOnce(&mut Algorithm, &mut Vec<Operand>, &mut Vec<Operand>),
) -> ArrayProblem {
    let (inputs, outputs) = problem.stated();
    let (mut inputs, mut outputs) = (inputs.to_vec(), outputs.to_vec());
    let mut algorithm = problem.algorithm().clone();
    edit(&mut algorithm, &mut inputs, &mut outputs);
    ArrayProblem::new(algorithm, inputs, outputs).expect("a valid problem")
}

/// A packed operand of one sequence.
pub fn sequence(role: Role, item: impl Into<Item>, len: usize) -> Operand {
    Shape::default().operand(role, item.into(), len).expect("a valid layout")
}

/// A reduction, from an initial value if the fold is custom.
pub fn reduce(
    fold: Fold,
    from: impl Into<Item>,
    to: impl Into<Item>,
    shape: impl Into<Shape>,
) -> ArrayProblem {
    let (shape, initial) = (shape.into(), matches!(fold, Fold::Custom(_)));
    let (from, to) = ((Values, from.into(), shape.len), (Values, to.into(), shape.results()));
    valid(Algorithm::Reduce { fold, initial }, shape, &[from], &[to])
}

/// An argmin or argmax, with the value.
pub fn arg_reduce(largest: bool, dtype: DType, shape: impl Into<Shape>) -> ArrayProblem {
    let (shape, item) = (shape.into(), dtype.into());
    let (values, results) = ((Values, item, shape.len), shape.results());
    let outputs = [(Values, item, results), (Indices, INDEX, results)];
    valid(Algorithm::ArgReduce { largest }, shape, &[values], &outputs)
}

/// A scan, from an initial value if it is exclusive and the fold is custom.
pub fn scan(
    fold: Fold,
    exclusive: bool,
    from: impl Into<Item>,
    to: impl Into<Item>,
    shape: impl Into<Shape>,
) -> ArrayProblem {
    let (shape, initial) = (shape.into(), exclusive && matches!(fold, Fold::Custom(_)));
    let [from, to] = [from.into(), to.into()].map(|item| (Values, item, shape.len));
    valid(Algorithm::Scan { fold, exclusive, initial, same: None }, shape, &[from], &[to])
}

/// A [`scan`] of each run of equal keys.
pub fn scan_by_key(
    fold: Fold,
    exclusive: bool,
    key: DType,
    from: impl Into<Item>,
    to: impl Into<Item>,
    len: usize,
) -> ArrayProblem {
    edited(&scan(fold, exclusive, from, to, len), |_, inputs, _| {
        inputs.push(sequence(Keys, key, len))
    })
}

/// A reduction of each run of equal keys, with room for every key to differ.
pub fn reduce_by_key(
    fold: Fold,
    key: DType,
    from: impl Into<Item>,
    to: impl Into<Item>,
    len: usize,
) -> ArrayProblem {
    let keys = (Keys, key.into(), len);
    let [from, to] = [from.into(), to.into()].map(|item| (Values, item, len));
    valid(Algorithm::ReduceByKey { fold, same: None }, len, &[keys, from], &[keys, to, COUNT])
}

/// The first key of each run.
pub fn unique(key: DType, len: usize) -> ArrayProblem {
    let keys = (Keys, key.into(), len);
    valid(Algorithm::Runs { repeated_only: false, same: None }, len, &[keys], &[keys, COUNT])
}

/// Run-length encoding: [`unique`] with the lengths.
pub fn runs(key: DType, len: usize) -> ArrayProblem {
    edited(&unique(key, len), |_, _, outputs| outputs.insert(1, sequence(Lengths, INDEX, len)))
}

/// Run-length decoding into `room` items.
pub fn decode_runs(item: impl Into<Item>, runs: usize, room: usize) -> ArrayProblem {
    let item = item.into();
    let inputs = [(Values, item, runs), (Lengths, INDEX, runs)];
    valid(Algorithm::DecodeRuns, runs, &inputs, &[(Values, item, room), COUNT])
}

fn flagged(partition: bool, item: Item, len: usize) -> ArrayProblem {
    let (values, flags) = ((Values, item, len), (Flags, DType::Bool.into(), len));
    valid(Algorithm::Select { test: None, partition }, len, &[values, flags], &[values, COUNT])
}

/// A selection by `bool` flags.
pub fn select(item: impl Into<Item>, len: usize) -> ArrayProblem {
    flagged(false, item.into(), len)
}

/// A partition by `bool` flags.
pub fn partition(item: impl Into<Item>, len: usize) -> ArrayProblem {
    flagged(true, item.into(), len)
}

/// A selection by C++.
pub fn select_if(test: &str, item: impl Into<Item>, len: usize) -> ArrayProblem {
    let (values, test) = ((Values, item.into(), len), Some(test.into()));
    valid(Algorithm::Select { test, partition: false }, len, &[values], &[values, COUNT])
}

/// A three-way partition.
pub fn split(tests: [&str; 2], item: impl Into<Item>, len: usize) -> ArrayProblem {
    let item = item.into();
    let part = |number| (Numbered(number), item, len);
    let outputs = [part(0), part(1), part(2), (Count, INDEX, 3)];
    valid(Algorithm::Split { tests: tests.map(Into::into) }, len, &[(Values, item, len)], &outputs)
}

/// A sort of keys alone.
pub fn sort(order: Order, key: impl Into<Item>, shape: impl Into<Shape>) -> ArrayProblem {
    let shape = shape.into();
    let keys = [(Keys, key.into(), shape.len)];
    valid(Algorithm::Sort { order }, shape, &keys, &keys)
}

/// A sort of keys and values.
pub fn sort_pairs(
    order: Order,
    key: impl Into<Item>,
    value: impl Into<Item>,
    shape: impl Into<Shape>,
) -> ArrayProblem {
    let shape = shape.into();
    let pairs = [(Keys, key.into(), shape.len), (Values, value.into(), shape.len)];
    valid(Algorithm::Sort { order }, shape, &pairs, &pairs)
}

/// A sort that gives only indices.
pub fn argsort(order: Order, key: impl Into<Item>, shape: impl Into<Shape>) -> ArrayProblem {
    let shape = shape.into();
    let (keys, indices) = ((Keys, key.into(), shape.len), (Indices, INDEX, shape.len));
    valid(Algorithm::Sort { order }, shape, &[keys], &[indices])
}

/// The `k` least or greatest keys, with their indices.
pub fn top_k(k: usize, largest: bool, key: DType, shape: impl Into<Shape>) -> ArrayProblem {
    let shape = shape.into();
    let (keys, results) = ((Keys, key.into(), shape.len), k * shape.results());
    let outputs = [(Keys, key.into(), results), (Indices, INDEX, results)];
    valid(Algorithm::TopK { k, largest }, shape, &[keys], &outputs)
}

/// A merge of two sequences of these lengths.
pub fn merge(
    order: Order,
    key: impl Into<Item>,
    value: Option<DType>,
    [len, other_len]: [usize; 2],
) -> ArrayProblem {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    let values = value.map(|value| (Values, OtherValues, value.into()));
    for (role, other, item) in [(Keys, OtherKeys, key.into())].into_iter().chain(values) {
        inputs.extend([(role, item, len), (other, item, other_len)]);
        outputs.push((role, item, len + other_len));
    }
    valid(Algorithm::Merge { order }, len, &inputs, &outputs)
}

/// A search of each row for `sought` keys.
pub fn search(
    order: Order,
    after_equal: bool,
    key: impl Into<Item>,
    shape: impl Into<Shape>,
    sought: usize,
) -> ArrayProblem {
    let (shape, key) = (shape.into(), key.into());
    let inputs = [(Keys, key, shape.len), (OtherKeys, key, sought)];
    valid(Algorithm::Search { order, after_equal }, shape, &inputs, &[(Indices, INDEX, sought)])
}

/// A histogram with even `f64` edges, the last of which is included.
pub fn histogram(dtype: DType, bins: usize, shape: impl Into<Shape>) -> ArrayProblem {
    let shape = shape.into();
    let (values, counts) = ((Values, dtype.into(), shape.len), (Count, INDEX, bins));
    valid(
        Algorithm::Histogram { bins: Bins::Even(DType::F64), closed: true },
        shape,
        &[values],
        &[counts],
    )
}

/// A histogram with given edges, the last of which is included.
pub fn histogram_by_edges(
    dtype: DType,
    edge: DType,
    bins: usize,
    shape: impl Into<Shape>,
) -> ArrayProblem {
    let shape = shape.into();
    let inputs = [(Values, dtype.into(), shape.len), (Edges, edge.into(), bins + 1)];
    let algorithm = Algorithm::Histogram { bins: Bins::Edges, closed: true };
    valid(algorithm, shape, &inputs, &[(Count, INDEX, bins)])
}

/// A copy of ranges between two sequences of `len` items.
pub fn copy_ranges(item: impl Into<Item>, len: usize, ranges: usize) -> ArrayProblem {
    let values = (Values, item.into(), len);
    let [begins, targets, lengths] = [Begins, Targets, Lengths].map(|role| (role, INDEX, ranges));
    valid(Algorithm::CopyRanges, len, &[values, begins, targets, lengths], &[values])
}

/// A copy of buffers that are given by address.
pub fn copy_buffers(count: usize) -> ArrayProblem {
    let inputs = [Begins, Targets, Lengths].map(|role| (role, DType::U64.into(), count));
    valid(Algorithm::CopyBuffers, count, &inputs, &[])
}

/// A for-each, with as many arrays as `body` names.
pub fn for_each(body: &Snippet, item: impl Into<Item>, shape: impl Into<Shape>) -> ArrayProblem {
    let (body, item, shape) = (body.source.into(), item.into(), shape.into());
    let uses = find_body(&body).expect("the statements of a for-each");
    let [inputs, outputs] = [uses.inputs, uses.outputs]
        .map(|count| Vec::from_iter((0..count).map(|number| (Numbered(number), item, shape.len))));
    valid(Algorithm::ForEach { body, update: uses.update }, shape, &inputs, &outputs)
}

/// A check of `count` segments of `len` items.
pub fn check_segments(len: usize, count: usize) -> ArrayProblem {
    valid(Algorithm::CheckSegments { len }, Shape::segments(len, count), &[], &[(Count, INDEX, 2)])
}
