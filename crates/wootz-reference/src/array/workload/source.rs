//! A workload's inputs. Each item is a function of its position, so the host keeps no copy.

use std::ops::Range;

use wootz_core::array::{ArrayProblem, Role};
use wootz_core::{DType, Result, Scalar, out_of_memory};

use super::{Cut, Spread, Task, Workload};
use crate::array::Distribution;
use crate::array::data::hash;
use crate::array::fold::far_ends;
use crate::array::order::rank;
use crate::number::Number;

/// Maps items, with loops of their own for the types that large workloads have.
#[inline(always)]
pub(super) fn convert<T, U>(
    dtype: DType,
    items: impl Iterator<Item = T>,
    convert: impl Fn(DType, T) -> U,
) -> Vec<U> {
    match dtype {
        DType::U32 => items.map(|item| convert(DType::U32, item)).collect(),
        DType::F32 => items.map(|item| convert(DType::F32, item)).collect(),
        _ => items.map(|item| convert(dtype, item)).collect(),
    }
}

#[inline(always)]
pub(super) fn number(dtype: DType, bits: u64) -> Number {
    Number::read(dtype, &bits.to_le_bytes())
}

#[inline(always)]
pub(super) fn bits(dtype: DType, number: Number) -> u64 {
    let mut bytes = [0; 8];
    number.write(dtype, &mut bytes);
    u64::from_le_bytes(bytes)
}

pub(super) fn ranks(dtype: DType, keys: &[u64]) -> Vec<u64> {
    convert(
        dtype,
        keys.iter(),
        #[inline(always)]
        |dtype, key| rank(dtype, &key.to_le_bytes()[..dtype.size()]),
    )
}

pub(super) struct Source {
    pub(super) workload: Workload,
    pub(super) problem: ArrayProblem,
    /// Where each row or segment starts, and then where the last one ends.
    pub(super) bounds: Vec<usize>,
}

impl Source {
    pub(super) fn new(workload: &Workload, problem: ArrayProblem) -> Result<Self> {
        let (items, shape) = (workload.items, workload.shape());
        let count = shape.segments.unwrap_or(problem.row_count());
        let mut bounds = vec![0_usize];
        let bytes = count.saturating_mul(size_of::<usize>());
        bounds.try_reserve_exact(count).map_err(|_| out_of_memory(bytes, "cpu"))?;
        for index in 0..count {
            let random = hash(0, index) as usize;
            let len = match workload.cut {
                _ if index + 1 == count => items,
                Cut::Segments(mean, Spread::Equal) => mean,
                Cut::Segments(mean, Spread::Random) => random % (2 * mean + 1),
                Cut::Segments(mean, Spread::Mixed) => {
                    (random % (12 * mean + 1)) >> (hash(1, index) % 12)
                }
                _ => shape.len,
            };
            bounds.push(items.min(bounds[index] + len));
        }
        Ok(Self { workload: workload.clone(), problem, bounds })
    }

    /// The bits of an input's items. Positions count through one row after another.
    pub(super) fn items(&self, role: Role, mut positions: impl Iterator<Item = usize>) -> Vec<u64> {
        let Workload { task, run, percent, distribution, .. } = self.workload;
        let input = self.problem.input(role);
        let len = input.len * self.problem.row_count();
        let draw = |distribution: Distribution, seed, indices: &mut dyn Iterator<Item = usize>| {
            convert(
                input.dtype,
                indices,
                #[inline(always)]
                |dtype, index| {
                    let mut bytes = [0; 8];
                    distribution.write(dtype, seed, [index, len], &mut bytes[..dtype.size()]);
                    u64::from_le_bytes(bytes)
                },
            )
        };
        match (task, role) {
            (_, Role::Begins) => positions.map(|index| self.bounds[index] as u64).collect(),
            (_, Role::Ends) => positions.map(|index| self.bounds[index + 1] as u64).collect(),
            (_, Role::Flags) => {
                positions.map(|index| u64::from(hash(2, index) % 100 < percent as u64)).collect()
            }
            (Task::SortPairs, Role::Values) => {
                positions.map(|index| bits(input.dtype, Number::Integer(index as i128))).collect()
            }
            (Task::ReduceByKey | Task::ScanByKey | Task::Unique | Task::RunLengths, Role::Keys) => {
                // One run starts at a random place in each stretch of `run` items.
                let number = |index: usize| {
                    index / run + usize::from(index % run >= hash(3, index / run) as usize % run)
                };
                draw(distribution, 4, &mut positions.map(number))
            }
            (Task::Merge, Role::OtherKeys) => draw(Distribution::Sorted, 5, &mut positions),
            (Task::Merge | Task::Search, Role::Keys) => {
                draw(Distribution::Sorted, 6, &mut positions)
            }
            // Their sums stay small, and so are exact in any order.
            _ if self.problem.algorithm().fold().is_some() && input.dtype.is_float() => {
                draw(Distribution::Few(7), 7, &mut positions)
            }
            _ => draw(distribution, 8, &mut positions),
        }
    }

    /// Each row or segment that has items in `chunk`: its number, and the positions of those items.
    pub(super) fn spans(&self, chunk: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let first = self.bounds.partition_point(|&bound| bound <= chunk.start) - 1;
        let spans = (first..).zip(self.bounds[first..].windows(2));
        spans
            .take_while(move |(_, span)| span[0] < chunk.end)
            .map(move |(number, span)| (number, span[0].max(chunk.start)..span[1].min(chunk.end)))
    }

    /// A histogram's bounds, which enclose all of the data.
    pub(super) fn range(&self) -> [f64; 2] {
        let dtype = self.problem.inputs()[0].dtype;
        let [least, most] = far_ends(dtype).map(|end| end.to_complex().re);
        match self.workload.distribution {
            Distribution::Few(count) => {
                let low = least.max(-f64::from(count / 2));
                [low, low + f64::from(count)]
            }
            _ if dtype.is_float() => [-1.0, 1.0],
            _ => [least, most + 1.0],
        }
    }

    pub(super) fn scalars(&self) -> Vec<Scalar> {
        let has_bounds = self.workload.task == Task::Histogram;
        self.range().into_iter().filter(|_| has_bounds).map(Scalar::from).collect()
    }
}
