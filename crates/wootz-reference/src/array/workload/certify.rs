//! Linear-time checks of a workload's results, which never compute a sort themselves.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wootz_core::DType;
use wootz_core::array::Role::{self, Count, Indices, Keys, OtherKeys, Values};
use wootz_core::array::even_edge;

use super::source::{convert, number, ranks};
use super::{Task, Trial};
use crate::array::data::hash;
use crate::verify::Fault;

fn wrong<T>(role: Role, position: usize, what: &str) -> Result<T, Fault> {
    Err(Fault::Wrong(format!("item {position} of the output's {role} {what}")))
}

impl Trial<'_> {
    pub(super) fn certify(&self) -> Result<(), Fault> {
        match self.source.workload.task {
            Task::Sort | Task::SortPairs | Task::Merge => self.certify_sort(),
            Task::ArgSort => self.certify_argsort(),
            Task::TopK => self.certify_greatest(Keys, self.source.workload.k),
            Task::ArgMax => self.certify_greatest(Values, 1),
            Task::Search => self.certify_search(),
            Task::Histogram => self.certify_histogram(),
            _ => self.certify_sums(),
        }
    }

    /// Fails unless an output holds these bits from position `first` on.
    pub(super) fn expect(&self, role: Role, first: usize, wanted: &[u64]) -> Result<(), Fault> {
        let found = self.fetch(role, first..first + wanted.len())?;
        let Some(at) = found.iter().zip(wanted).position(|(found, wanted)| found != wanted) else {
            return Ok(());
        };
        let [found, wanted] =
            [found[at], wanted[at]].map(|bits| number(self.problem().output(role).dtype, bits));
        wrong(role, first + at, &format!("is {found}, but should be {wanted}"))
    }

    fn key_type(&self) -> DType {
        self.problem().inputs()[0].dtype
    }

    fn key_ranks(&self, role: Role, positions: impl Iterator<Item = usize>) -> Vec<u64> {
        ranks(self.key_type(), &self.source.items(role, positions))
    }

    /// Fails unless each of a chunk's items, and the one before them, is `in_order` with the next.
    fn certify_order(
        &self,
        role: Role,
        chunk: Range<usize>,
        in_order: impl Fn(usize) -> bool,
    ) -> Result<(), Fault> {
        let mut followers = self
            .source
            .spans(chunk)
            .flat_map(|(number, span)| span.start.max(self.source.bounds[number] + 1)..span.end);
        followers.find(|&at| !in_order(at)).map_or(Ok(()), |at| wrong(role, at, "is out of order"))
    }

    /// The results ascend, and have the same checksum as the inputs in each sequence.
    fn certify_sort(&self) -> Result<(), Fault> {
        let (source, task) = (&self.source, self.source.workload.task);
        let first_len = self.problem().input(Keys).len * self.problem().row_count();
        // Values are positions, which show whether ties kept their order unless they wrapped.
        let shows_ties = source.workload.values.size() == 8 || first_len as u64 <= 1 << 32;
        let differences = self.in_chunks(source.workload.items, |chunk| {
            let wide = chunk.start.saturating_sub(1)..chunk.end;
            let mut keys = source.items(Keys, chunk.start..chunk.end.min(first_len));
            if task == Task::Merge {
                keys.extend(source.items(
                    OtherKeys,
                    (chunk.start.max(first_len)..chunk.end).map(|at| at - first_len),
                ));
            }
            let sorted = self.fetch(Keys, wide.clone())?;
            let (values, carried) = match task {
                Task::SortPairs => {
                    (source.items(Values, chunk.clone()), self.fetch(Values, wide.clone())?)
                }
                _ => (vec![0; chunk.len()], vec![0; wide.len()]),
            };
            let ranks = ranks(self.key_type(), &sorted);
            let order = |at: usize| {
                (ranks[at - wide.start], if shows_ties { carried[at - wide.start] } else { 0 })
            };
            self.certify_order(Keys, chunk.clone(), |at| order(at - 1) <= order(at))?;
            let mut difference = 0_u64;
            for (number, span) in source.spans(chunk.clone()) {
                let sum = |keys: &[u64], values: &[u64], first: usize| {
                    let pairs = keys[span.start - first..][..span.len()]
                        .iter()
                        .zip(&values[span.start - first..]);
                    pairs
                        .map(|(&key, &value)| hash(hash(key, number), value as usize))
                        .fold(0, u64::wrapping_add)
                };
                difference = (difference.wrapping_add(sum(&keys, &values, chunk.start)))
                    .wrapping_sub(sum(&sorted, &carried, wide.start));
            }
            Ok::<_, Fault>(difference)
        })?;
        match differences.into_iter().fold(0, u64::wrapping_add) {
            0 => Ok(()),
            _ => Err(Fault::Wrong(
                "the results ascend, but are not the items that were given".into(),
            )),
        }
    }

    /// The position that an index in some row or segment stands for, if it lies in there.
    fn locate(&self, sequence: usize, index: u64) -> Option<usize> {
        let span = self.source.bounds[sequence]..self.source.bounds[sequence + 1];
        let base = if self.problem().segments().is_some() { 0 } else { span.start };
        base.checked_add(index as usize).filter(|position| span.contains(position))
    }

    /// Keys and then indices rise strictly, so no index comes twice.
    fn certify_argsort(&self) -> Result<(), Fault> {
        let check = |chunk: Range<usize>| {
            let wide = chunk.start.saturating_sub(1)..chunk.end;
            let (indices, mut positions) = (self.fetch(Indices, wide.clone())?, Vec::new());
            for (number, span) in self.source.spans(wide.clone()) {
                for at in span {
                    let Some(position) = self.locate(number, indices[at - wide.start]) else {
                        return wrong(Indices, at, "points outside its sequence");
                    };
                    positions.push(position);
                }
            }
            let ranks = self.key_ranks(Keys, positions.iter().copied());
            let order = |at: usize| (ranks[at - wide.start], positions[at - wide.start]);
            self.certify_order(Indices, chunk, |at| order(at - 1) < order(at))
        };
        self.in_chunks(self.source.workload.items, check).map(drop)
    }

    /// The results fall strictly, and no other item beats the last of them.
    fn certify_greatest(&self, role: Role, k: usize) -> Result<(), Fault> {
        let bounds = &self.source.bounds;
        let indices = self.fetch(Indices, 0..k * (bounds.len() - 1))?;
        let (mut targets, mut positions) = (Vec::new(), Vec::new());
        for (at, &index) in indices.iter().enumerate() {
            let is_padding = at % k >= bounds[at / k + 1] - bounds[at / k];
            match self.locate(at / k, index) {
                None if is_padding && index == u64::MAX => continue,
                Some(position) if !is_padding => positions.push(position),
                _ => return wrong(Indices, at, "points outside its sequence"),
            }
            targets.push(at);
        }
        let (found, keys) = (
            self.fetch(role, 0..indices.len())?,
            self.source.items(role, positions.iter().copied()),
        );
        let mut worst = vec![None; bounds.len() - 1];
        for (index, rank) in ranks(self.key_type(), &keys).into_iter().enumerate() {
            let (at, order) = (targets[index], Some((!rank, positions[index])));
            if found[at] != keys[index] || order <= std::mem::replace(&mut worst[at / k], order) {
                return wrong(role, at, "is out of order, or not the item at its index");
            }
        }
        let counts = self.in_chunks(self.source.workload.items, |chunk| {
            let ranks = self.key_ranks(role, chunk.clone());
            let as_good = self.source.spans(chunk.clone()).map(|(number, span)| {
                span.filter(|&at| Some((!ranks[at - chunk.start], at)) <= worst[number]).count()
            });
            Ok::<usize, Fault>(as_good.sum())
        })?;
        match counts.iter().sum::<usize>() - positions.len() {
            0 => Ok(()),
            missed => Err(Fault::Wrong(format!("{missed} items that beat a result were left out"))),
        }
    }

    /// The key before each index is less than what was sought, and the one at it is not.
    fn certify_search(&self) -> Result<(), Fault> {
        let len = self.source.workload.items;
        let check = |chunk: Range<usize>| {
            let (sought, indices) =
                (self.key_ranks(OtherKeys, chunk.clone()), self.fetch(Indices, chunk.clone())?);
            let [before, after] = [1, 0].map(|back| {
                let inside = |&index: &u64| (index as usize).saturating_sub(back).min(len - 1);
                self.key_ranks(Keys, indices.iter().filter(|_| len > 0).map(inside))
            });
            let is_right = |at: usize| match indices[at] as usize {
                index if index > len => false,
                index => {
                    (index == 0 || before[at] < sought[at])
                        && (index == len || sought[at] <= after[at])
                }
            };
            (0..chunk.len())
                .find(|&at| !is_right(at))
                .map_or(Ok(()), |at| wrong(Indices, chunk.start + at, "is misplaced"))
        };
        self.in_chunks(self.source.workload.k, check).map(drop)
    }

    fn certify_histogram(&self) -> Result<(), Fault> {
        let ([low, high], bins) = (self.source.range(), self.source.workload.bins);
        let edges: Vec<_> =
            (0..=bins).map(|index| even_edge(low, high, bins, index, DType::F64)).collect();
        let totals: Vec<_> = (0..bins).map(|_| AtomicU64::new(0)).collect();
        self.in_chunks(self.source.workload.items, |chunk| {
            let values = self.source.items(Values, chunk).into_iter();
            let samples = convert(
                self.key_type(),
                values,
                #[inline(always)]
                |dtype, value| number(dtype, value).to_complex().re,
            );
            let mut counts = vec![0; bins];
            for sample in samples.into_iter().filter(|sample| (low..=high).contains(sample)) {
                let guess = (((sample - low) / (high - low) * bins as f64) as usize).min(bins - 1);
                let is_right = (edges[guess]..edges[guess + 1]).contains(&sample);
                counts[if is_right {
                    guess
                } else {
                    edges[1..bins].partition_point(|&edge| edge <= sample)
                }] += 1;
            }
            totals
                .iter()
                .zip(counts)
                .for_each(|(total, count)| _ = total.fetch_add(count, Relaxed));
            Ok::<_, Fault>(())
        })?;
        self.expect(Count, 0, &Vec::from_iter(totals.into_iter().map(AtomicU64::into_inner)))
    }
}
