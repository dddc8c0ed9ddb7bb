//! Embeddings, the choice of classes, and their gradients.

use std::marker::PhantomData;

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Operand, Role};

use super::layer::{Layer, Run};
use super::view::{Arena, Panel, Region};
use super::wide::Float;
use crate::strip::copy_strided;

/// Zero, of any type.
const ZERO: &[u8; 16] = &[0; 16];

fn strides<const N: usize>(operand: &Operand) -> [isize; N] {
    std::array::from_fn(|axis| operand.stride(axis))
}

fn within(index: i64, extent: usize) -> Option<isize> {
    usize::try_from(index).ok().filter(|&index| index < extent).map(|index| index as isize)
}

pub(super) struct Embedding;

impl Layer for Embedding {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let (table, y) = (run.problem.input(Role::W).1, run.problem.output(Role::Y).1);
        let (indices, step) =
            (run.view::<i64>(Role::Indices), run.problem.input(Role::Indices).1.stride(0));
        let (size, [from, to]) = (y.dtype.size(), [table, y].map(strides::<2>));
        let (rows, width, [input, output]) =
            (y.shape()[0], y.shape()[1], [Role::W, Role::Y].map(|role| run.raw(role)));
        run.share(rows, rows as f64 * (10.0 + (width * size) as f64 * 0.1), 0, &|rows, _| {
            // SAFETY: the caller vouches for the operands, and indices are checked.
            rows.map(|row| row as isize).for_each(|row| unsafe {
                let (source, stride) = match within(indices.get(row * step), table.shape()[0]) {
                    Some(index) => (input.address(index * from[0]).cast_const(), from[1]),
                    None => (ZERO.as_ptr(), 0),
                };
                let [stride, to_stride] = [stride, to[1]].map(|stride| stride * size as isize);
                copy_strided(size, source, stride, output.address(row * to[0]), to_stride, width);
            });
        })
    }

    fn explain(&self) -> String {
        "a copy for each row".into()
    }
}

/// Sorts the indices, so that each row is summed by one thread, in the order of its terms.
pub(super) struct EmbeddingGradient<T> {
    count: usize,
    padding: Option<usize>,
    arithmetic: PhantomData<T>,
}

impl<T: Float> EmbeddingGradient<T> {
    pub fn new(problem: &NnProblem, padding: Option<usize>) -> Self {
        Self { count: problem.input(Role::Indices).1.shape()[0], padding, arithmetic: PhantomData }
    }
}

impl<T: Float> Layer for EmbeddingGradient<T> {
    fn workspace_size(&self) -> usize {
        Arena::bytes::<[usize; 2]>(&[self.count])
    }

    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let (dy, table) = (run.problem.input(Role::DY).1, run.problem.output(Role::DW).1);
        let (indices, step) =
            (run.view::<i64>(Role::Indices), run.problem.input(Role::Indices).1.stride(0));
        let (rows, width, [from, to]) =
            (table.shape()[0], table.shape()[1], [dy, table].map(strides::<2>));
        let (list, mut listed) = (run.workspace().start::<[usize; 2]>(), 0);
        // SAFETY: the caller vouches for the indices, and the workspace has an entry for each.
        let list = unsafe {
            for term in 0..self.count {
                let row = within(indices.get(term as isize * step), rows).map(|row| row as usize);
                if let Some(row) = row.filter(|_| row != self.padding) {
                    list.add(listed).write([row, term]);
                    listed += 1;
                }
            }
            if listed == 0 { &mut [] } else { std::slice::from_raw_parts_mut(list, listed) }
        };
        list.sort_unstable_by_key(|&[row, term]| (row as u128) << 64 | term as u128);
        let (terms, output) = (run.view::<T>(Role::DY), run.view::<T>(Role::DW));
        let time = (rows + listed) as f64 * (10.0 + width as f64 * 0.4);
        run.share(rows, time, Arena::bytes::<T>(&[width; 2]), &|rows, mut arena| {
            let [sums, staged] = arena.take::<T, 2>([width; 2]);
            let mut list =
                list[list.partition_point(|entry| entry[0] < rows.start)..].iter().peekable();
            // SAFETY: the caller vouches for the operands, and each step has its own row.
            rows.for_each(|row| unsafe {
                output.write(
                    Region::line(row as isize * to[0], width, to[1]),
                    sums,
                    |Panel { start: sums, .. }| {
                        sums.write_bytes(0, width);
                        while let Some(&[_, term]) = list.next_if(|entry| entry[0] == row) {
                            let term = terms
                                .read(Region::line(term as isize * from[0], width, from[1]), staged)
                                .start;
                            (0..width).for_each(|at| *sums.add(at) = *sums.add(at) + *term.add(at));
                        }
                    },
                );
            });
        })
    }

    fn explain(&self) -> String {
        "the indices are sorted, and each row sums its terms in order".into()
    }
}

/// The choice of classes, or its gradient.
pub(super) struct Pick;

impl Layer for Pick {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let problem = run.problem;
        let back = problem.find_output(Role::DX).is_some();
        let (all, chosen) = match back {
            true => (problem.output(Role::DX).1, problem.input(Role::DY).1),
            false => (problem.input(Role::X).1, problem.output(Role::Y).1),
        };
        let ([samples, classes, places], size) =
            ([0, 1, 2].map(|axis| all.shape()[axis]), all.dtype.size());
        let (x, [y, steps]) =
            (strides::<3>(all), [chosen, problem.input(Role::Indices).1].map(strides::<2>));
        let (indices, [all, chosen]) =
            (run.view::<i64>(Role::Indices), [all, chosen].map(|one| run.raw(one.role)));
        let time =
            (samples * places) as f64 * (10.0 + if back { classes as f64 * 0.3 } else { 0.0 });
        run.share(samples, time, 0, &|samples, _| {
            // SAFETY: the caller vouches for the operands, and indices are checked.
            samples.map(|n| n as isize).for_each(|n| unsafe {
                let mut loops = [(classes, x[1]), (places, x[2])];
                loops
                    .sort_unstable_by_key(|&(extent, stride)| (extent == 1, stride.unsigned_abs()));
                let [(count, step), (lines, line_step)] = loops;
                for line in 0..if back { lines as isize } else { 0 } {
                    let to = all.address(n * x[0] + line * line_step);
                    copy_strided(size, ZERO.as_ptr(), 0, to, step * size as isize, count);
                }
                for m in 0..places as isize {
                    let class = within(indices.get(n * steps[0] + m * steps[1]), classes);
                    let element =
                        class.map(|class| all.address(n * x[0] + class * x[1] + m * x[2]));
                    let own = chosen.address(n * y[0] + m * y[1]);
                    match (back, element) {
                        (false, _) => own.copy_from(element.map_or(ZERO.as_ptr(), |at| at), size),
                        (true, Some(element)) => element.copy_from(own, size),
                        (true, None) => {}
                    }
                }
            });
        })
    }

    fn explain(&self) -> String {
        "a copy for each index".into()
    }
}
