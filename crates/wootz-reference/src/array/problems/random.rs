//! Random array problems. Half of them are packed and well aligned, so as to reach the fast paths.

use fastrand::Rng;
use wootz_core::array::Role::*;
use wootz_core::array::{Algorithm, ArrayProblem, Bins, Fold, Order, Source};
use wootz_core::{DType, ReduceOp};

use super::packed::INDEX;
use super::{Item, Part, Shape, edited, for_each, packed, scrambled};
use crate::array::cxx::{self, Snippet};

macro_rules! kinds {
    ($($kind:ident)*) => {
        /// An [`Algorithm`], with its parameters left to chance.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $(#[doc = concat!("[`Algorithm::", stringify!($kind), "`]")] $kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];
        }
    };
}
kinds!(Reduce ArgReduce Scan ReduceByKey Runs DecodeRuns Select Split Sort TopK Merge Search
    Histogram CopyRanges CopyBuffers ForEach CheckSegments);

impl Kind {
    /// Whether every problem of this kind holds C++.
    pub fn needs_cxx(self) -> bool {
        matches!(self, Self::Split | Self::ForEach)
    }
}

/// What random problems may be.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The most items in an operand, roughly.
    pub max_items: usize,
    /// The element types to draw from, of which one must be real.
    pub dtypes: Vec<DType>,
    /// Whether half of the problems hold C++.
    pub cxx: bool,
    /// One type a problem, items of one element, `i64` offsets and packed layouts, which keeps the
    /// number of GPU kernel variants low.
    pub plain: bool,
}

impl Default for Limits {
    /// Every type, with those of 32 bits drawn most often, and no C++.
    fn default() -> Self {
        use DType::{F32, I32, U32};
        let dtypes = [DType::ALL, &[U32, U32, I32, F32, F32]].concat();
        Self { max_items: 20_000, dtypes, cxx: false, plain: false }
    }
}

/// A problem of one kind, with any types, shape, layouts and optional operands.
pub fn random(rng: &mut Rng, kind: Kind, limits: &Limits) -> ArrayProblem {
    let cxx = kind.needs_cxx() || (limits.cxx && rng.bool());
    let problem = loop {
        let dtype = pick(rng, &limits.dtypes);
        let (inputs, outputs) = (Vec::new(), Vec::new());
        if let Some(problem) = (Draw { rng, limits, cxx, dtype, inputs, outputs }).problem(kind) {
            break problem;
        }
    };
    if limits.plain {
        return problem;
    }
    let problem = edited(&problem, |_, inputs, _| {
        let offsets = [DType::I64, DType::I64, DType::U64, DType::I32, DType::U32];
        let segments = pick(rng, &offsets);
        for input in inputs.iter_mut() {
            input.dtype = match input.role {
                Begins | Targets if kind == Kind::CopyBuffers => pick(rng, &offsets[..3]),
                Begins | Ends => segments,
                Targets | Lengths => pick(rng, &offsets),
                _ => input.dtype,
            };
        }
        rng.shuffle(inputs);
    });
    if rng.bool() { problem } else { scrambled(rng, &problem) }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// One attempt, which fails if the types do not suit the algorithm.
struct Draw<'a> {
    rng: &'a mut Rng,
    limits: &'a Limits,
    cxx: bool,
    /// The only type of a plain problem.
    dtype: DType,
    inputs: Vec<Part>,
    outputs: Vec<Part>,
}

impl Draw<'_> {
    fn problem(mut self, kind: Kind) -> Option<ArrayProblem> {
        use Kind::*;
        let may_have_segments = matches!(kind, Reduce | ArgReduce | Scan | Sort | TopK);
        let may_have_rows = may_have_segments || matches!(kind, Search | Histogram | ForEach);
        let mut shape = self.shape(may_have_rows, may_have_segments);
        let (len, results) = (shape.len, shape.segments.unwrap_or(1));
        let most_in_row = self.limits.max_items / shape.rows.iter().product::<usize>().max(1);
        let algorithm = match kind {
            Reduce => Algorithm::Reduce { fold: self.fold(len, results)?, initial: self.chance(3) },
            ArgReduce => {
                let item = self.number();
                self.inputs.push((Values, item, len));
                self.maybe((Values, item, results));
                self.outputs.push((Indices, INDEX, results));
                Algorithm::ArgReduce { largest: self.rng.bool() }
            }
            Scan => {
                let by_key = shape.rows.is_empty() && shape.segments.is_none() && self.chance(3);
                let same = if by_key { self.keys_in_runs(len)?.1 } else { None };
                let fold = self.fold(len, len)?;
                Algorithm::Scan { fold, exclusive: self.rng.bool(), initial: self.chance(3), same }
            }
            ReduceByKey => {
                let ((key, same), room) = (self.keys_in_runs(len)?, self.room(len));
                self.outputs.extend([(Keys, key, room), (Count, INDEX, 1)]);
                Algorithm::ReduceByKey { fold: self.fold(len, room)?, same }
            }
            Runs => {
                let (key, same) = self.keys_in_runs(len)?;
                for (role, item) in [(Keys, key), (Begins, INDEX), (Lengths, INDEX)] {
                    let room = self.room(len);
                    self.maybe((role, item, room));
                }
                if self.chance(3) {
                    let room = self.room(len);
                    self.carry(len, room);
                }
                self.outputs.push((Count, INDEX, 1));
                Algorithm::Runs { repeated_only: self.chance(3), same }
            }
            DecodeRuns => {
                let room = self.size(most_in_row);
                self.carry(len, room);
                self.inputs.push((Lengths, INDEX, len));
                self.outputs.push((Count, INDEX, 1));
                Algorithm::DecodeRuns
            }
            Select => {
                let partition = self.chance(3);
                let room = if partition { len } else { self.room(len) };
                let mut tested = self.carry(len, room);
                if !self.cxx || self.rng.bool() {
                    tested = if self.rng.bool() { self.item() } else { DType::Bool.into() };
                    self.inputs.push((Flags, tested, len));
                }
                self.outputs.push((Count, INDEX, 1));
                Algorithm::Select { test: self.maybe_source(cxx::TESTS, tested)?, partition }
            }
            Split => {
                let item = self.item();
                self.inputs.push((Values, item, len));
                for number in 0..3 {
                    let room = self.room(len);
                    self.outputs.push((Numbered(number), item, room));
                }
                self.outputs.push((Count, INDEX, 3));
                let mut test = || self.maybe_source(cxx::TESTS, item).flatten();
                Algorithm::Split { tests: [test()?, test()?] }
            }
            Sort => {
                let (key, order) = self.ordered_keys(len)?;
                let form = self.rng.u8(..6);
                self.outputs.extend((form != 0).then_some((Keys, key, len)));
                self.outputs.extend((form < 2).then_some((Indices, INDEX, len)));
                if form > 3 {
                    self.carry(len, len);
                }
                Algorithm::Sort { order }
            }
            TopK => {
                let most = shape.segments.map_or(len, |count| most_in_row / count.max(1));
                let (key, k) = (self.number(), self.size(most));
                let k = if self.rng.bool() { k % 40 } else { k };
                self.inputs.push((Keys, key, len));
                self.outputs.extend([(Keys, key, k * results), (Indices, INDEX, k * results)]);
                Algorithm::TopK { k, largest: self.rng.bool() }
            }
            Merge => {
                let ((key, order), other_len) = (self.ordered_keys(len)?, self.size(most_in_row));
                self.inputs.push((OtherKeys, key, other_len));
                self.outputs.push((Keys, key, len + other_len));
                if self.rng.bool() {
                    let value = self.carry(len, len + other_len);
                    self.inputs.push((OtherValues, value, other_len));
                }
                Algorithm::Merge { order }
            }
            Search => {
                let ((key, order), sought) = (self.ordered_keys(len)?, self.size(most_in_row));
                self.inputs.push((OtherKeys, key, sought));
                self.outputs.push((Indices, INDEX, sought));
                Algorithm::Search { order, after_equal: self.rng.bool() }
            }
            Histogram => {
                let (sample, edge) = (self.number(), self.number());
                let most = if self.chance(4) { most_in_row } else { most_in_row.min(300) };
                let count = self.size(most).max(1);
                self.inputs.push((Values, sample, len));
                self.outputs.push((Count, INDEX, count));
                let bins = if self.chance(3) {
                    self.inputs.push((Edges, edge, count + 1));
                    Bins::Edges
                } else {
                    Bins::Even(if edge.0.is_float() { edge.0 } else { DType::F64 })
                };
                Algorithm::Histogram { bins, closed: self.rng.bool() }
            }
            CopyRanges | CopyBuffers => {
                let ranges = self.size(len / 8 + 2);
                self.inputs.extend([Begins, Targets, Lengths].map(|role| (role, INDEX, ranges)));
                if kind == CopyBuffers {
                    Algorithm::CopyBuffers
                } else {
                    let room = self.room(len);
                    self.carry(len, room);
                    Algorithm::CopyRanges
                }
            }
            ForEach => {
                let item = self.item();
                return Some(for_each(&self.snippet(cxx::BODIES, item)?, item, shape));
            }
            CheckSegments => {
                shape.segments = Some(self.size(most_in_row));
                self.outputs.push((Count, INDEX, 2));
                Algorithm::CheckSegments { len }
            }
        };
        packed(algorithm, &shape, &self.inputs, &self.outputs).ok()
    }

    fn chance(&mut self, one_in: u8) -> bool {
        self.rng.u8(..one_in) == 0
    }

    /// Often tiny, or beside a power of two, where tiles end.
    fn size(&mut self, most: usize) -> usize {
        let power = 1 << self.rng.u32(..=most.max(1).ilog2());
        most.min(match self.rng.u8(..16) {
            0 => self.rng.usize(..2),
            1..5 => power + self.rng.usize(..3) - 1,
            5..9 => self.rng.usize(power..2 * power),
            _ => self.rng.usize(..=most),
        })
    }

    /// The length of an output that may be too short for the results.
    fn room(&mut self, len: usize) -> usize {
        if self.chance(4) { self.size(len + 3) } else { len }
    }

    fn shape(&mut self, may_have_rows: bool, may_have_segments: bool) -> Shape {
        let mut most = self.limits.max_items;
        let mut shape = Shape::from(self.size(most));
        match self.rng.u8(..3) {
            0 if may_have_segments => {
                let most = (shape.len >> self.rng.u8(..10)) + 3;
                shape.segments = Some(self.size(most));
            }
            1 if may_have_rows => {
                for _ in 0..pick(self.rng, &[2, 2, 2, 3, 4]) {
                    let share = self.size(most).isqrt() << self.rng.u8(..3);
                    shape.rows.push(share.min(most));
                    most /= share.clamp(1, most.max(1));
                }
                shape.rows[0] *= most.max(1).div_ceil(self.rng.usize(1..4));
                self.rng.shuffle(&mut shape.rows);
                shape.len = shape.rows.pop().unwrap_or(0);
                shape.transposed = !self.limits.plain && self.chance(3);
            }
            _ => {}
        }
        shape
    }

    fn number(&mut self) -> Item {
        if self.limits.plain { self.dtype } else { pick(self.rng, &self.limits.dtypes) }.into()
    }

    fn item(&mut self) -> Item {
        let width = if self.limits.plain { 1 } else { pick(self.rng, &[1, 1, 1, 1, 2, 2, 3, 5]) };
        Item(self.number().0, width)
    }

    fn maybe(&mut self, output: Part) {
        if !self.chance(3) {
            self.outputs.push(output);
        }
    }

    /// Adds values that are only moved.
    fn carry(&mut self, len: usize, room: usize) -> Item {
        let item = self.item();
        self.inputs.push((Values, item, len));
        self.outputs.push((Values, item, room));
        item
    }

    fn snippet(&mut self, choices: &[Snippet], Item(dtype, width): Item) -> Option<Snippet> {
        Some(pick(self.rng, choices)).filter(|snippet| snippet.suits(dtype, width))
    }

    /// `Some(None)` if the problem is to hold no C++.
    fn maybe_source(&mut self, choices: &[Snippet], item: Item) -> Option<Option<Source>> {
        if self.cxx { Some(Some(self.snippet(choices, item)?.source.into())) } else { Some(None) }
    }

    /// Adds the values and their results.
    fn fold(&mut self, len: usize, results: usize) -> Option<Fold> {
        let from = if self.cxx { self.item() } else { self.number() };
        let to = if self.chance(3) { Item(self.number().0, from.1) } else { from };
        self.inputs.push((Values, from, len));
        self.outputs.push((Values, to, results));
        let op = if self.rng.bool() { ReduceOp::Sum } else { pick(self.rng, ReduceOp::ALL) };
        Some(self.maybe_source(cxx::FOLDS, to)?.map_or(Fold::Builtin(op), Fold::Custom))
    }

    fn keys(&mut self, len: usize) -> Item {
        let key = if self.cxx { self.item() } else { self.number() };
        self.inputs.push((Keys, key, len));
        key
    }

    fn keys_in_runs(&mut self, len: usize) -> Option<(Item, Option<Source>)> {
        let key = self.keys(len);
        Some((key, self.maybe_source(cxx::SAME, key)?))
    }

    fn ordered_keys(&mut self, len: usize) -> Option<(Item, Order)> {
        let key = self.keys(len);
        let [a, b] = [(); 2].map(|()| self.rng.u32(..=8 * key.0.size() as u32));
        let bits = self.chance(5).then(|| a.min(b)..a.max(b));
        let natural = Order::Natural { descending: self.chance(3), bits };
        Some((key, self.maybe_source(cxx::ORDERS, key)?.map_or(natural, Order::Custom)))
    }
}
