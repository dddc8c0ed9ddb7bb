//! Linear-time checks of sums and compactions, a chunk at a time.
//!
//! Both work from *marks*: the positions where a row, segment or run starts, or an item is chosen.
//! A first pass finds what each chunk hands on to the next, and a second compares the results.

use std::ops::Range;

use wootz_core::DType;
use wootz_core::array::Role::{self, Count, Flags, Keys, Lengths, Values};

use super::source::{Source, bits, convert, number, ranks};
use super::{Task, Trial};
use crate::number::Number;
use crate::verify::Fault;

/// What comes before some position.
#[derive(Clone, Copy, Default)]
struct Prefix {
    marks: usize,
    sum: i64,
    /// The position of the last mark, and the sum before it.
    last: (usize, i64),
}

impl Source {
    /// Whether the number of results depends on the data.
    pub(super) fn compacts(&self) -> bool {
        use Task::{ReduceByKey, RunLengths, Select, SelectIf, Unique};
        matches!(self.workload.task, ReduceByKey | Select | SelectIf | Unique | RunLengths)
    }

    /// An empty segment at the very end has its mark in the last chunk.
    fn marks(&self, chunk: Range<usize>) -> Vec<usize> {
        let dtype = self.problem.inputs()[0].dtype;
        let chosen = |role, test: fn(DType, u64) -> bool| {
            let items = chunk.clone().zip(self.items(role, chunk.clone()));
            items.filter(|&(_, item)| test(dtype, item)).map(|(position, _)| position).collect()
        };
        match self.workload.task {
            Task::Select | Task::Partition => chosen(Flags, |_, flag| flag != 0),
            Task::SelectIf if dtype.is_integral() => chosen(Values, |_, value| value & 1 != 0),
            Task::SelectIf => {
                chosen(Values, |dtype, value| number(dtype, value).to_complex().re > 0.0)
            }
            Task::Reduce | Task::Scan => {
                let starts = &self.bounds[..self.bounds.len() - 1];
                let end = chunk.end + usize::from(chunk.end == self.workload.items);
                let [first, last] =
                    [chunk.start, end].map(|at| starts.partition_point(|&start| start < at));
                starts[first..last].to_vec()
            }
            _ => {
                let from = chunk.start.saturating_sub(1);
                let keys =
                    ranks(self.problem.input(Keys).dtype, &self.items(Keys, from..chunk.end));
                chunk.filter(|&at| at == 0 || keys[at - from] != keys[at - from - 1]).collect()
            }
        }
    }

    /// The sum before each position of a chunk and before its end; zeros, if nothing is summed.
    fn sums(&self, chunk: Range<usize>, mut sum: i64) -> Vec<i64> {
        if self.problem.algorithm().fold().is_none() {
            return vec![0; chunk.len() + 1];
        }
        let values = self.items(Values, chunk).into_iter().chain([0]);
        let dtype = self.problem.input(Values).dtype;
        let mut sums = convert(
            dtype,
            values,
            #[inline(always)]
            |dtype, value| match number(dtype, value) {
                Number::Integer(value) => value as i64,
                Number::Float(value) => value.re as i64,
            },
        );
        for term in &mut sums {
            (*term, sum) = (sum, sum.wrapping_add(*term));
        }
        sums
    }
}

impl Trial<'_> {
    pub(super) fn certify_sums(&self) -> Result<(), Fault> {
        let source = &self.source;
        let parts = self.in_chunks(source.workload.items, |chunk| {
            let (marks, sums) = (source.marks(chunk.clone()), source.sums(chunk.clone(), 0));
            let last = marks.last().map_or((0, 0), |&mark| (mark, sums[mark - chunk.start]));
            Ok::<_, Fault>((
                chunk.start,
                Prefix { marks: marks.len(), sum: sums[chunk.len()], last },
            ))
        })?;
        let (mut prefixes, mut all) = (Vec::new(), Prefix::default());
        for (start, Prefix { marks, sum, last }) in parts {
            prefixes.push((start, all));
            let last = if marks == 0 { all.last } else { (last.0, last.1.wrapping_add(all.sum)) };
            all = Prefix { marks: all.marks + marks, sum: all.sum.wrapping_add(sum), last };
        }
        if self.problem().find_output(Count).is_some() {
            self.expect(Count, 0, &[all.marks as u64])?;
        }
        self.in_chunks(source.workload.items, |chunk| {
            let index = prefixes.partition_point(|&(start, _)| start < chunk.start);
            self.certify_chunk(chunk, prefixes[index].1)
        })
        .map(drop)
    }

    fn certify_chunk(&self, chunk: Range<usize>, before: Prefix) -> Result<(), Fault> {
        let (source, items) = (&self.source, self.source.workload.items);
        let (marks, sums) = (source.marks(chunk.clone()), source.sums(chunk.clone(), before.sum));
        let chosen =
            |role| self.expect(role, before.marks, &source.items(role, marks.iter().copied()));
        // Each mark ends the piece before it, as the end of the items does the last.
        let end = (chunk.end == items).then_some(items);
        let ends = marks.iter().copied().chain(end).map(|at| (at, sums[at - chunk.start]));
        let edges: Vec<_> =
            (before.marks > 0).then_some(before.last).into_iter().chain(ends).collect();
        let pieces = |role, measure: fn(&[(usize, i64)]) -> i64| {
            self.expect_integers(
                role,
                before.marks.saturating_sub(1),
                edges.windows(2).map(measure),
            )
        };
        let totals = || pieces(Values, |piece| piece[1].1.wrapping_sub(piece[0].1));
        match source.workload.task {
            Task::Reduce => totals(),
            Task::ReduceByKey => chosen(Keys).and_then(|()| totals()),
            Task::Unique => chosen(Keys),
            Task::RunLengths => chosen(Keys)
                .and_then(|()| pieces(Lengths, |piece| (piece[1].0 - piece[0].0) as i64)),
            Task::Select | Task::SelectIf => chosen(Values),
            Task::Partition => {
                let mut left = marks.iter().rev().peekable();
                let others = chunk.clone().rev().filter(|at| left.next_if_eq(&at).is_none());
                let first = items - (chunk.end - before.marks - marks.len());
                self.expect(Values, first, &source.items(Values, others))
                    .and_then(|()| chosen(Values))
            }
            _ => {
                let (mut left, mut base) = (marks.iter().peekable(), before.last.1);
                let running = chunk.clone().zip(sums.windows(2)).map(|(at, sums)| {
                    while left.next_if_eq(&&at).is_some() {
                        base = sums[0];
                    }
                    sums[1].wrapping_sub(base)
                });
                self.expect_integers(Values, chunk.start, running)
            }
        }
    }

    fn expect_integers(
        &self,
        role: Role,
        first: usize,
        integers: impl Iterator<Item = i64>,
    ) -> Result<(), Fault> {
        let dtype = self.problem().output(role).dtype;
        let items = convert(
            dtype,
            integers,
            #[inline(always)]
            |dtype, integer| {
                bits(
                    dtype,
                    if dtype.is_float() {
                        Number::real(integer as f64)
                    } else {
                        Number::Integer(integer.into())
                    },
                )
            },
        );
        self.expect(role, first, &items)
    }
}
