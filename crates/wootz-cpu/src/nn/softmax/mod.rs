//! Softmax and its gradient, on patches that span the whole axis. Cross-entropy shares both the
//! patches and the kernels.

mod cross_entropy;
mod kernels;

use std::marker::PhantomData;

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Role};
use wootz_core::tensor::nearness;

use super::layer::{Layer, Run, operand, patch_area};
use super::nest::{Loop, Nest, Patches};
use super::view::{Arena, Panel, View};
use super::wide::{Float, dispatch};
use crate::backend::Machine;
use crate::simd::MAX_LANES;
pub(super) use cross_entropy::CrossEntropy;
use kernels::{COLUMNS, Work, columns, gradient_columns, gradient_rows, rows};

/// How `N` operands are cut into whole rows along an axis.
struct Cut<T, const N: usize> {
    patches: Patches<N>,
    /// Whether the axis runs down a patch's columns, rather than along its lines.
    in_columns: bool,
    /// Whether a patch is a small part of the second-level cache.
    is_cached: bool,
    arithmetic: PhantomData<T>,
}

impl<T: Float, const N: usize> Cut<T, N> {
    fn new(machine: &Machine, problem: &NnProblem, roles: [Role; N], axis: usize) -> Self {
        let along = |axis| Loop::of(axis, roles.map(|role| operand(problem, role)));
        let rank = problem.inputs()[0].layout.rank();
        let mut others = Nest::sorted((0..rank).filter(|&other| other != axis).map(along));
        let (summed, cached) = (along(axis), machine.caches.l2 / 4 / size_of::<T>());
        let in_columns = others.0.first().is_some_and(|first| {
            let is_nearer = nearness(first.strides[0]) < nearness(summed.strides[0]);
            (is_nearer || summed.extent < 8) && first.extent >= 4 && summed.extent <= 1 << 16
        });
        let patches = if in_columns {
            let width = (cached / summed.extent / MAX_LANES).max(1) * MAX_LANES;
            let first = others.pop();
            others.0.insert(0, summed);
            Patches::new(first, others, width.min(COLUMNS), usize::MAX)
        } else {
            Patches::new(summed, others, usize::MAX, patch_area::<T>(machine))
        };
        let is_cached = patches.area() <= cached;
        Self { patches, in_columns, is_cached, arithmetic: PhantomData }
    }

    /// A row must fit the caches, to be made ready there before it is streamed.
    fn output(&self, view: View<T>) -> View<T> {
        if self.is_cached { view } else { view.through_caches() }
    }

    /// The elements of scratch that a patch of an operand takes.
    fn room(&self, at: usize, view: View<T>) -> usize {
        let region = self.patches.get([0; N], 0).region(at);
        if view.may_stream() || view.in_place(region).is_none() { self.patches.area() } else { 0 }
    }

    fn nanoseconds(&self) -> f64 {
        (self.patches.len() * self.patches.area()) as f64 * 0.5
    }

    fn explain(&self) -> String {
        match (self.in_columns, self.patches.shape) {
            (true, [columns, _]) => format!("{columns} columns side by side"),
            (false, [_, rows]) => format!("along {rows} rows at a time"),
        }
    }
}

pub(super) struct Softmax<T> {
    /// `X` or `Y`, then `DY` in a gradient, and the output.
    roles: [Role; 3],
    cut: Cut<T, 3>,
    log: bool,
}

impl<T: Float> Softmax<T> {
    pub fn new(machine: &Machine, problem: &NnProblem, axis: usize, log: bool) -> Self {
        let roles = match problem.find_input(Role::X) {
            Some(_) => [Role::X, Role::DY, Role::Y],
            None => [Role::Y, Role::DY, Role::DX],
        };
        Self { roles, cut: Cut::new(machine, problem, roles, axis), log }
    }
}

impl<T: Float> Layer for Softmax<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { roles, ref cut, log } = *self;
        let (input, dy) = (run.view::<T>(roles[0]), run.find::<T>(roles[1]));
        let (output, patches) = (cut.output(run.view(roles[2])), &cut.patches);
        let staged = [cut.room(0, input), dy.map_or(0, |dy| cut.room(1, dy)), cut.room(2, output)];
        run.share(
            patches.len(),
            cut.nanoseconds(),
            Arena::bytes::<T>(&staged),
            &|steps, mut arena| {
                let buffers = arena.take(staged);
                for patch in steps.map(|step| patches.get([0; 3], step)) {
                    // SAFETY: the caller vouches for the operands, and patches are disjoint.
                    unsafe {
                        let input = input.read(patch.region(0), buffers[0]);
                        let gradient = dy.map(|dy| dy.read(patch.region(1), buffers[1]));
                        output.emit(patch.region(2), buffers[2], |output| {
                            let (dy, count, lines) =
                                (gradient.unwrap_or(input), patch.count, patch.lines);
                            let weights = output.cached().unwrap_or(Panel::new(buffers[2], count));
                            let work = Work {
                                input,
                                dy,
                                output,
                                weights,
                                targets: None,
                                count,
                                lines,
                                log,
                            };
                            match (gradient.is_some(), cut.in_columns) {
                                (false, false) => dispatch!(run.isa, rows::<T>(work)),
                                (false, true) => dispatch!(run.isa, columns::<T>(work)),
                                (true, false) => dispatch!(run.isa, gradient_rows::<T>(work)),
                                (true, true) => dispatch!(run.isa, gradient_columns::<T>(work)),
                            }
                        });
                    }
                }
            },
        )
    }

    fn explain(&self) -> String {
        self.cut.explain()
    }
}
