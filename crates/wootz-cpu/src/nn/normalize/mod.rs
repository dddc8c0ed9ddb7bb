//! Normalisation and its gradient. [`rows`] takes any problem, one group after another,
//! [`columns`] those whose groups are interleaved in memory, and [`lines`] short groups.

mod columns;
mod lines;
mod rows;
mod sums;

use std::ops::Range;

use wootz_core::nn::{NnProblem, Normalization, Role};
use wootz_core::tensor::nearness;

use super::layer::{Layer, Run, operand};
use super::nest::{Loop, Nest};
use super::view::{Panel, Region, View};
use super::wide::Float;
use crate::backend::Machine;

// The places of strides in a loop. `OUT` is `Y` or `DX`, and `SHIFT` is `Shift` or `DShift`.
const X: usize = 0;
const OUT: usize = 1;
const DY: usize = 2;
const MEAN: usize = 3;
const VARIANCE: usize = 4;
const SCALE: usize = 5;
const SHIFT: usize = 6;
const DSCALE: usize = 7;
/// The parameters, numbered in the order of `X`'s memory.
const PARAMETER: usize = 8;
/// The groups that share their statistics, numbered likewise.
const GROUP: usize = 9;
const N: usize = 10;

pub(super) fn plan<T: Float>(
    machine: &Machine,
    problem: &NnProblem,
    options: Normalization,
) -> Box<dyn Layer> {
    let shape = Shape::new(problem, options);
    if let Some(columns) = columns::Columns::<T>::new(machine, &shape) {
        return Box::new(columns);
    }
    match lines::Lines::<T>::new(machine, &shape) {
        Some(lines) => Box::new(lines),
        None => Box::new(rows::Rows::<T>::new(machine, shape)),
    }
}

#[derive(Clone)]
struct Shape {
    /// Every axis, in the order of `X`'s memory. The normalised ones stay in one `GROUP`.
    axes: Vec<Loop<N>>,
    parameters: Nest<N>,
    /// The elements of a group, and of `X`.
    members: usize,
    elements: usize,
    centred: bool,
    /// Whether a parameter's gradient is wanted.
    sums: bool,
}

impl Shape {
    fn new(problem: &NnProblem, options: Normalization) -> Self {
        let find = |role| operand(problem, role);
        let (out, shift) =
            (find(Role::Y).or(find(Role::DX)), find(Role::Shift).or(find(Role::DShift)));
        let [x, dy, mean, variance, scale, dscale] =
            [Role::X, Role::DY, Role::Mean, Role::Variance, Role::Scale, Role::DScale].map(find);
        let operands = [x, out, dy, mean, variance, scale, shift, dscale, None, None];
        let x = problem.input(Role::X).1;
        let mut order = Vec::from_iter(0..x.layout.rank());
        order.sort_by_key(|&axis| nearness(x.stride(axis)));
        let (mut axes, mut parameters) = (Vec::new(), Vec::new());
        let [mut groups, mut members, mut numbered] = [1_usize; 3];
        for axis in order {
            let mut one = Loop::of(axis, operands);
            if axis < 64 && options.covers(axis) {
                members = members.saturating_mul(one.extent);
            } else {
                one.strides[GROUP] = groups as isize;
                groups = groups.saturating_mul(one.extent.max(1));
            }
            if scale.or(shift).or(dscale).is_some_and(|first| first.shape()[axis] != 1) {
                one.strides[PARAMETER] = numbered as isize;
                numbered = numbered.saturating_mul(one.extent.max(1));
                parameters.push(one);
            }
            axes.push(one);
        }
        let sums = dscale.or(find(Role::DShift)).is_some();
        let (parameters, elements) = (Nest::fused(parameters), x.layout.len());
        Self { axes, parameters, members, elements, centred: options.centred, sums }
    }

    /// The normalised axes among these, and the others.
    fn split(axes: &[Loop<N>]) -> [Nest<N>; 2] {
        let some = |kept| axes.iter().copied().filter(move |one| (one.strides[GROUP] != 0) == kept);
        [Nest::fused(some(false)), Nest::fused(some(true))]
    }

    fn nanoseconds(&self) -> f64 {
        self.elements as f64 * 0.4
    }
}

/// The operands of a run.
struct Operands<T> {
    x: View<T>,
    out: Option<View<T>>,
    dy: Option<View<T>>,
    mean: Option<View<T>>,
    variance: Option<View<T>>,
    scale: Option<View<T>>,
    shift: Option<View<T>>,
    dscale: Option<View<T>>,
    dshift: Option<View<T>>,
    epsilon: f64,
}

impl<T: Float> Operands<T> {
    fn new(run: &Run<'_>) -> Self {
        Self {
            x: run.view(Role::X),
            out: run.find(Role::Y).or(run.find(Role::DX)),
            dy: run.find(Role::DY),
            mean: run.find(Role::Mean),
            variance: run.find(Role::Variance),
            scale: run.find(Role::Scale),
            shift: run.find(Role::Shift),
            dscale: run.find(Role::DScale),
            dshift: run.find(Role::DShift),
            epsilon: run.scalar(0),
        }
    }

    fn standard(&self, mean: T, variance: f64) -> Standard<T> {
        Standard { mean, gain: T::from_constant((variance + self.epsilon).sqrt().recip()) }
    }

    /// Writes the statistics of the group at these offsets.
    #[inline(always)]
    unsafe fn publish(&self, at: &[isize; N], moments: Moments) -> Standard<T> {
        let (mean, variance) = (T::from_constant(moments.mean), moments.squares / moments.count);
        // SAFETY: the caller vouches for the offsets.
        unsafe {
            self.mean.inspect(|view| view.set(at[MEAN], mean));
            self.variance.inspect(|view| view.set(at[VARIANCE], T::from_constant(variance)));
        }
        self.standard(mean, variance)
    }

    /// Reads the statistics of the group at these offsets.
    #[inline]
    unsafe fn recall(&self, at: &[isize; N]) -> Standard<T> {
        // SAFETY: the caller vouches for the offsets.
        let get = |view: Option<View<T>>, at| view.map_or(T::ZERO, |view| unsafe { view.get(at) });
        self.standard(get(self.mean, at[MEAN]), get(self.variance, at[VARIANCE]).into())
    }

    /// Writes some parameters' gradients. The lines of `sums` hold all the scale's and the shift's.
    unsafe fn store_sums(&self, parameters: &Nest<N>, mut some: Range<usize>, sums: Panel<T>) {
        let first = parameters.0.first().unwrap_or(&Loop::UNIT);
        while !some.is_empty() {
            let at = parameters.advance([0; N], some.start);
            let count = some.len().min(first.extent - some.start % first.extent);
            for (line, (view, place)) in (0..).zip([(self.dscale, DSCALE), (self.dshift, SHIFT)]) {
                let region = Region::line(at[place], count, first.strides[place]);
                let from = Panel::new(sums.line(line).wrapping_add(some.start), 0);
                // SAFETY: the caller vouches for the parameters and their sums.
                view.inspect(|view| unsafe { view.store(region, from) });
            }
            some.start += count;
        }
    }
}

/// A group's elements become `(x - mean) * gain`.
#[derive(Clone, Copy)]
struct Standard<T> {
    mean: T,
    gain: T,
}

/// Of some elements: their number, their mean, and the sum of their squared distances from it.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// Chan, Golub and LeVeque's update.
    #[inline]
    fn join(self, other: Self) -> Self {
        if self.count == 0.0 {
            return other;
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let moved = gap * (other.count / count);
        let squares = self.squares + other.squares + gap * moved * self.count;
        Self { count, mean: self.mean + moved, squares }
    }
}
