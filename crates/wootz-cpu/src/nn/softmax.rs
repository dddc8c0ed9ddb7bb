//! Softmax and its gradient, on patches that span the whole axis.

use std::marker::PhantomData;

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Role};
use wootz_core::tensor::nearness;

use super::layer::{Layer, Run, operand, patch_area};
use super::nest::{Loop, Nest, Patches};
use super::view::{Arena, Panel, Sink};
use super::wide::{At, Float, Wide, dispatch, each, greatest, sum};
use crate::backend::Machine;
use crate::simd::{MAX_LANES, Simd, inlined};

/// The most columns that are worked on side by side.
const COLUMNS: usize = 512;

pub(super) struct Softmax<T> {
    /// `X` or `Y`, then `DY` in a gradient, and the output.
    roles: [Role; 3],
    patches: Patches<3>,
    /// Whether the axis runs down a patch's columns, rather than along its lines.
    in_columns: bool,
    /// Whether a patch is a small part of the second-level cache.
    is_cached: bool,
    log: bool,
    arithmetic: PhantomData<T>,
}

#[derive(Clone, Copy)]
struct Work<T> {
    input: Panel<T>,
    dy: Panel<T>,
    output: Sink<T>,
    /// Room for the exponentials: the output itself, unless that is streamed.
    weights: Panel<T>,
    count: usize,
    lines: usize,
    log: bool,
}

impl<T: Float> Softmax<T> {
    pub fn new(machine: &Machine, problem: &NnProblem, axis: usize, log: bool) -> Self {
        let roles = match problem.find_input(Role::X) {
            Some(_) => [Role::X, Role::DY, Role::Y],
            None => [Role::Y, Role::DY, Role::DX],
        };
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
        Self { roles, patches, in_columns, is_cached, log, arithmetic: PhantomData }
    }
}

impl<T: Float> Layer for Softmax<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { roles, ref patches, in_columns, log, .. } = *self;
        let views = roles.map(|role| run.find::<T>(role));
        let (input, dy, output) = (run.view::<T>(roles[0]), views[1], run.view::<T>(roles[2]));
        // A row must fit the caches, to be made ready there.
        let output = if self.is_cached { output } else { output.through_caches() };
        let mut staged = [0, 1, 2].map(|at| {
            let region = patches.get([0; 3], 0).region(at);
            let is_staged = views[at].is_some_and(|view| view.in_place(region).is_none());
            if is_staged { patches.area() } else { 0 }
        });
        if output.may_stream() {
            staged[2] = patches.area();
        }
        let time = (patches.len() * patches.area()) as f64 * 0.5;
        run.share(patches.len(), time, Arena::bytes::<T>(&staged), &|steps, mut arena| {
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
                        let work = Work { input, dy, output, weights, count, lines, log };
                        match (gradient.is_some(), in_columns) {
                            (false, false) => dispatch!(run.isa, rows::<T>(work)),
                            (false, true) => dispatch!(run.isa, columns::<T>(work)),
                            (true, false) => dispatch!(run.isa, gradient_rows::<T>(work)),
                            (true, true) => dispatch!(run.isa, gradient_columns::<T>(work)),
                        }
                    });
                }
            }
        })
    }

    fn explain(&self) -> String {
        match (self.in_columns, self.patches.shape) {
            (true, [columns, _]) => format!("{columns} columns side by side"),
            (false, [_, rows]) => format!("along {rows} rows at a time"),
        }
    }
}

/// An exponential as what is summed of it, and as a count. For logarithms the greatest elements are
/// only counted, since beside their 1 the others may be lost, and they are all of the result.
#[inline(always)]
unsafe fn parts<S: Simd, T: Float>(lowered: Wide<S, T>, weight: Wide<S, T>) -> [Wide<S, T>; 2] {
    // SAFETY: the caller vouches for the processor.
    let is_below = unsafe { Wide::splat(T::ZERO) }.exceeds(lowered);
    [weight.and(is_below), weight.unless(is_below)]
}

/// The logarithm of the sum with these parts.
#[inline(always)]
fn logarithm<T: Float>(rest: T, greatest: T) -> T {
    T::from_constant((rest.into() + (greatest.into() - 1.0)).ln_1p())
}

#[inline(always)]
fn reciprocal<T: Float>(total: T) -> T {
    T::from_constant(total.into().recip())
}

#[inline(always)]
unsafe fn rows<S: Simd, T: Float>(Work { input, output, weights, count, lines, log, .. }: Work<T>) {
    // Where the output is streamed, every line can use the same room.
    let weights = if output.cached().is_some() { weights } else { Panel { pitch: 0, ..weights } };
    for line in 0..lines {
        let (x, y) = (input.line(line), weights.line(line));
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            let top = greatest::<S, T>(x, count);
            let lowered = inlined!(|at: &At<S, T>| {
                at.prefetch(input.line(line + 1));
                at.prefetch(weights.line(line + 1));
                at.load(x) - top
            });
            let by = if log {
                let terms = inlined!(|at: At<S, T>| {
                    let lowered = lowered(&at);
                    parts(lowered, lowered.decay())
                });
                let [rest, greatest] = sum(count, terms);
                logarithm(rest.total(), greatest.total())
            } else {
                let terms = inlined!(|at: At<S, T>| {
                    let weight = lowered(&at).decay();
                    at.store(y, weight);
                    [weight]
                });
                reciprocal(sum(count, terms)[0].total())
            };
            output.fill(
                line,
                count,
                inlined!(|at: &At<S, T>| {
                    if log { at.load(x) - top - by } else { at.load(y) * by }
                }),
            );
        }
    }
}

#[inline(always)]
unsafe fn columns<S: Simd, T: Float>(
    Work { input, output, weights, count, lines, log, .. }: Work<T>,
) {
    let (mut tops, mut totals) = ([T::LOWEST; COLUMNS], [T::ZERO; COLUMNS]);
    let mut counts = [T::ZERO; COLUMNS];
    let (top, total, greatest) = (tops.as_mut_ptr(), totals.as_mut_ptr(), counts.as_mut_ptr());
    // SAFETY: the caller vouches for the processor and the panels, which are no wider than these.
    unsafe {
        for line in 0..lines {
            each(
                count,
                inlined!(|at: At<S, T>| {
                    at.store(top, at.load(top).max(at.load(input.line(line))))
                }),
            );
        }
        for line in 0..lines {
            each(
                count,
                inlined!(|at: At<S, T>| {
                    let lowered = at.load(input.line(line)) - at.load(top);
                    let mut weight = lowered.decay();
                    at.store(weights.line(line), if log { lowered } else { weight });
                    if log {
                        let [rest, counted] = parts(lowered, weight);
                        at.store(greatest, at.load(greatest) + counted);
                        weight = rest;
                    }
                    at.store(total, at.load(total) + weight);
                }),
            );
        }
        for column in 0..count {
            let (sum, counted) = (*total.add(column), *greatest.add(column));
            *total.add(column) = if log { logarithm(sum, counted) } else { reciprocal(sum) };
        }
        for line in 0..lines {
            output.fill(
                line,
                count,
                inlined!(|at: &At<S, T>| {
                    let (y, by) = (at.load(weights.line(line)), at.load(total));
                    if log { y - by } else { y * by }
                }),
            );
        }
    }
}

impl<T: Float> Work<T> {
    /// What a gradient sums over the axis.
    #[inline(always)]
    unsafe fn term<S: Simd>(&self, line: usize, at: &At<S, T>) -> Wide<S, T> {
        // SAFETY: the caller vouches for the panels.
        let (y, dy) = unsafe { (at.load(self.input.line(line)), at.load(self.dy.line(line))) };
        if self.log { dy } else { y * dy }
    }

    /// The gradient, given that sum.
    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, line: usize, at: &At<S, T>, total: Wide<S, T>) -> Wide<S, T> {
        // SAFETY: the caller vouches for the panels.
        unsafe {
            let (y, dy) = (at.load(self.input.line(line)), at.load(self.dy.line(line)));
            if self.log { dy - y.exp() * total } else { y * (dy - total) }
        }
    }
}

#[inline(always)]
unsafe fn gradient_rows<S: Simd, T: Float>(work: Work<T>) {
    let soon = work.output.cached().unwrap_or(work.input);
    for line in 0..work.lines {
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            let [total] = sum(
                work.count,
                inlined!(|at: At<S, T>| {
                    at.prefetch(soon.line(line));
                    [work.term(line, &at)]
                }),
            );
            let total = Wide::splat(total.total());
            work.output.fill(
                line,
                work.count,
                inlined!(|at: &At<S, T>| {
                    at.prefetch(work.input.line(line + 1));
                    at.prefetch(work.dy.line(line + 1));
                    work.finish(line, at, total)
                }),
            );
        }
    }
}

#[inline(always)]
unsafe fn gradient_columns<S: Simd, T: Float>(work: Work<T>) {
    let mut totals = [T::ZERO; COLUMNS];
    let total = totals.as_mut_ptr();
    // SAFETY: the caller vouches for the processor and the panels, which are no wider than this.
    unsafe {
        for line in 0..work.lines {
            each(
                work.count,
                inlined!(|at: At<S, T>| { at.store(total, at.load(total) + work.term(line, &at)) }),
            );
        }
        for line in 0..work.lines {
            let finish = inlined!(|at: &At<S, T>| work.finish(line, at, at.load(total)));
            work.output.fill(line, work.count, finish);
        }
    }
}
