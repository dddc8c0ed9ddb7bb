//! The loops over one patch, whose rows lie along its lines or down its columns.

use crate::nn::view::{Panel, Sink};
use crate::nn::wide::{At, Float, Wide, each, greatest, sum};
use crate::simd::{Simd, inlined};

/// The most columns that are worked on side by side.
pub(super) const COLUMNS: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Work<T> {
    pub input: Panel<T>,
    pub dy: Panel<T>,
    pub output: Sink<T>,
    /// Room for the exponentials: the output itself, unless that is streamed.
    pub weights: Panel<T>,
    pub targets: Option<Targets<T>>,
    pub count: usize,
    pub lines: usize,
    pub log: bool,
}

/// What cross-entropy has for each row of a patch.
#[derive(Clone, Copy)]
pub(super) struct Targets<T> {
    pub classes: *mut i64,
    /// The losses, or their gradients.
    pub values: *mut T,
}

impl<T: Float> Targets<T> {
    /// # Safety
    /// The patch has this row.
    #[inline(always)]
    unsafe fn class(self, row: usize, classes: usize) -> Option<usize> {
        // SAFETY: the caller vouches for the row.
        usize::try_from(unsafe { *self.classes.add(row) }).ok().filter(|&class| class < classes)
    }

    /// Takes the total off the chosen class's weight, and gives what the row's weights are scaled by.
    ///
    /// # Safety
    /// The patch has this row, and `weight` locates each of its classes.
    #[inline(always)]
    unsafe fn scale(
        self,
        row: usize,
        classes: usize,
        total: T,
        weight: impl Fn(usize) -> *mut T,
    ) -> T {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if let Some(chosen) = self.class(row, classes).map(weight) {
                *chosen = *chosen - total;
            }
            *self.values.add(row) * reciprocal(total)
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
fn logarithm<S: Simd, T: Float>(rest: T, greatest: T) -> T {
    (rest + (greatest - T::ONE)).log_1p::<S>()
}

#[inline(always)]
fn reciprocal<T: Float>(total: T) -> T {
    T::from_constant(total.into().recip())
}

#[inline(always)]
pub(super) unsafe fn rows<S: Simd, T: Float>(
    Work { input, output, weights, targets, count, lines, log, .. }: Work<T>,
) {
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
                let by = logarithm::<S, T>(rest.total(), greatest.total());
                if let Some(targets) = targets {
                    let loss = |class| by - (*x.add(class) - top);
                    *targets.values.add(line) = targets.class(line, count).map_or(T::ZERO, loss);
                    continue;
                }
                by
            } else {
                let terms = inlined!(|at: At<S, T>| {
                    let weight = lowered(&at).decay();
                    at.store(y, weight);
                    [weight]
                });
                let total = sum(count, terms)[0].total();
                match targets {
                    Some(targets) => targets.scale(line, count, total, |class| y.add(class)),
                    None => reciprocal(total),
                }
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
pub(super) unsafe fn columns<S: Simd, T: Float>(
    Work { input, output, weights, targets, count, lines, log, .. }: Work<T>,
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
        for column in 0..if log { count } else { 0 } {
            *total.add(column) = logarithm::<S, T>(*total.add(column), *greatest.add(column));
        }
        for column in 0..if log { 0 } else { count } {
            let (sum, weight) = (*total.add(column), |class| weights.line(class).add(column));
            *total.add(column) = match targets {
                Some(targets) => targets.scale(column, lines, sum, weight),
                None => reciprocal(sum),
            };
        }
        if let Some(targets) = targets.filter(|_| log) {
            for column in 0..count {
                let loss = |class| *total.add(column) - *weights.line(class).add(column);
                *targets.values.add(column) = targets.class(column, lines).map_or(T::ZERO, loss);
            }
            return;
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
pub(super) unsafe fn gradient_rows<S: Simd, T: Float>(work: Work<T>) {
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
pub(super) unsafe fn gradient_columns<S: Simd, T: Float>(work: Work<T>) {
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
