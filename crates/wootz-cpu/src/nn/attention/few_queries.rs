//! A few queries against a long cache, as in decoding. They would leave most of a tile's lanes
//! empty, so here registers run along the keys' width, and threads share the keys of one head.

use std::marker::PhantomData;
use std::ops::Range;

use wootz_core::Result;
use wootz_core::nn::{Attention, NnProblem};

use super::product::{Onto, Product};
use super::scores::{add_bias, scale};
use super::{Context, Segment, Shape};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run};
use crate::nn::view::{Arena, Panel};
use crate::nn::wide::{At, Float, Wide, dispatch, each, greatest, sum};
use crate::simd::{MAX_LANES, Simd, Vector, inlined};
use crate::threads::even_part;

const MOST_ROWS: usize = 4;
/// The keys whose scores are kept at once: whole registers of them.
const BLOCK: usize = 64;

pub(in crate::nn) struct FewQueries<T> {
    shape: Shape,
    /// The runs of a head's keys that are weighed by themselves.
    parts: usize,
    arithmetic: PhantomData<T>,
}

impl<T: Float> FewQueries<T> {
    pub fn new(machine: &Machine, problem: &NnProblem, options: Attention) -> Option<Self> {
        let shape = Shape::new::<T>(machine, problem, options);
        let parts = 64_usize.div_ceil(shape.heads.max(1)).min(shape.keys / (8 * BLOCK)).max(1);
        // Values are read in place, in whole registers.
        (shape.rows() <= MOST_ROWS && shape.widths[1].is_multiple_of(MAX_LANES) && !options.dropout)
            .then_some(Self { shape, parts, arithmetic: PhantomData })
    }

    /// A row's state is its weighted sum of the values, its greatest score and its total weight.
    fn pitch(&self) -> usize {
        self.shape.widths[1] + MAX_LANES
    }

    fn states(&self, workspace: &Arena, head: usize, part: usize) -> Panel<T> {
        let all = Panel::new(workspace.start::<T>(), self.pitch());
        Panel { start: all.line((head * self.parts + part) * self.shape.rows()), ..all }
    }

    /// # Safety
    /// As for [`Context`], and the states are this thread's alone.
    unsafe fn attend(
        &self,
        context: &Context<'_, T>,
        (head, keys): (usize, Range<usize>),
        states: Panel<T>,
        [queries, scores, staged_keys, staged_values, staged_bias]: [*mut T; 5],
    ) {
        let (&Context { isa, shape, q, k, v, .. }, [e, width]) = (context, self.shape.widths);
        let (tile, rows) = (shape.tile(head, 0), shape.rows());
        let (queries, scores) = (Panel::new(queries, e), Panel::new(scores, BLOCK));
        let end = keys.end.min(shape.seen_by(shape.queries - 1));
        // SAFETY: the caller's promise is passed on.
        unsafe {
            context.load_rows(&q, &tile, queries);
            dispatch!(isa, scale::<T>(queries.start, rows * e, context.scale));
            states.start.write_bytes(0, rows * self.pitch());
            (0..rows).for_each(|row| *states.line(row).add(width) = T::FLOOR);
            for first in (keys.start..end).step_by(BLOCK) {
                let block = first..end.min(first + BLOCK);
                let count = block.len();
                let k = k.view.read(k.keys(shape, head, block.clone()), staged_keys);
                let v = v.view.read(v.keys(shape, head, block.clone()), staged_values);
                dispatch!(isa, score::<T>(queries, [k, v], scores, [rows, count], shape.widths));
                for Segment { index: [b, h, _], lane, .. } in shape.segments(&tile) {
                    for query in 0..shape.queries {
                        let (line, state) = (scores.line(lane + query), states.line(lane + query));
                        if let Some(bias) = &context.bias {
                            let region = bias.region([b, h, query], 1, block.clone());
                            let bias = bias.view.read(region, staged_bias).start;
                            dispatch!(isa, add_bias::<T>(line, bias, count, context.hides));
                        }
                        let hidden = shape.seen_by(query).saturating_sub(first)..count;
                        hidden.for_each(|key| *line.add(key) = T::LOWEST);
                        dispatch!(isa, weigh::<T>(line, count, state, width));
                    }
                }
                let (onto, shape) = (Onto::Sums, [rows, count, width]);
                Product { left: scores, transposed: false, right: v, sums: states, onto, shape }
                    .run(isa);
            }
        }
    }

    /// Adds a head's parts to the first, in order, and writes the results.
    ///
    /// # Safety
    /// As for [`Context`], and the head's states are complete and this thread's alone.
    unsafe fn join(&self, context: &Context<'_, T>, workspace: &Arena, head: usize) {
        let (shape, width) = (&self.shape, self.shape.widths[1]);
        let all = self.states(workspace, head, 0);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            for row in 0..shape.rows() {
                let states =
                    (0..self.parts).map(|part| self.states(workspace, head, part).line(row));
                let top_of = |state: *mut T| (*state.add(width)).into();
                let top = states.clone().map(top_of).fold(f64::MIN, f64::max);
                let share = |state| (top_of(state) - top).exp();
                let weights = states.clone().map(|one| share(one) * (*one.add(width + 1)).into());
                let (total, sums): (f64, _) = (weights.sum(), all.line(row));
                for state in states {
                    let by =
                        T::from_constant(if total == 0.0 { 0.0 } else { share(state) / total });
                    dispatch!(context.isa, scale::<T>(state, width, by));
                    if state != sums {
                        (0..width).for_each(|at| *sums.add(at) = *sums.add(at) + *state.add(at));
                    }
                }
                *sums.add(width) = T::from_constant(top + total.ln());
            }
            for segment in shape.segments(&shape.tile(head, 0)) {
                for (tensor, column) in [(Some(context.y), 0), (context.log_sums, width)] {
                    let from = Panel { start: all.line(segment.lane).add(column), ..all };
                    tensor.inspect(|tensor| tensor.view.store(tensor.rows(&segment), from));
                }
            }
        }
    }
}

impl<T: Float> Layer for FewQueries<T> {
    fn workspace_size(&self) -> usize {
        let rows = self.shape.heads * self.parts * self.shape.rows();
        Arena::bytes::<T>(&[rows.saturating_mul(self.pitch())])
    }

    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { ref shape, parts, .. } = *self;
        let (context, workspace, [e, width]) =
            (Context::new(run, shape)?, run.workspace(), shape.widths);
        let lengths = [MOST_ROWS * e, MOST_ROWS * BLOCK, BLOCK * e, BLOCK * width, BLOCK];
        let steps = shape.heads * parts;
        run.share(
            steps,
            shape.nanoseconds(0.25),
            Arena::bytes::<T>(&lengths),
            &|steps, mut arena| {
                let buffers = arena.take(lengths);
                for (head, part) in steps.map(|step| (step / parts, step % parts)) {
                    let keys = even_part(part, parts, shape.keys);
                    let states = self.states(&workspace, head, part);
                    // SAFETY: the caller vouches for the operands, and each step has its own states.
                    unsafe { self.attend(&context, (head, keys), states, buffers) };
                }
            },
        )?;
        run.share(shape.heads, (steps * shape.rows()) as f64 * 40.0, 0, &|heads, _| {
            // SAFETY: every part has been weighed, and each step has its own head.
            heads.for_each(|head| unsafe { self.join(&context, &workspace, head) });
        })
    }

    fn explain(&self) -> String {
        format!("{} queries for each head of keys, in {} parts", self.shape.rows(), self.parts)
    }
}

/// Each row's products with `count` keys, up to a whole register. Asks for those keys' values.
#[inline(always)]
unsafe fn score<S: Simd, T: Float>(
    queries: Panel<T>,
    [k, v]: [Panel<T>; 2],
    scores: Panel<T>,
    [rows, count]: [usize; 2],
    [e, width]: [usize; 2],
) {
    let lanes = Wide::<S, T>::LANES;
    // SAFETY: the caller vouches for the processor and the panels.
    unsafe {
        for (first, row) in
            (0..count.div_ceil(lanes) * rows).map(|at| (at / rows * lanes, at % rows))
        {
            let mut square = [<T::Vector<S>>::zero(); MAX_LANES];
            for (key, terms) in (first..count.min(first + lanes)).zip(&mut square) {
                // The rows take turns, so that memory is busy all along.
                if key & (MOST_ROWS - 1) == row || row == 0 && key & (MOST_ROWS - 1) >= rows {
                    each(e, inlined!(|at: At<S, T>| at.prefetch(k.line(key + lanes))));
                    each(width, inlined!(|at: At<S, T>| at.prefetch(v.line(key))));
                }
                let mut sum = Wide::splat(T::ZERO);
                each(
                    e,
                    inlined!(|at: At<S, T>| {
                        sum = at.load(queries.line(row)).mul_add(at.load(k.line(key)), sum)
                    }),
                );
                *terms = sum.0;
            }
            Vector::transpose(&mut square);
            let mut sums = square[0];
            for terms in &square[1..lanes] {
                sums = sums.add(*terms);
            }
            sums.store(scores.line(row).add(first));
        }
    }
}

/// Turns a row's scores into weights, relative to its greatest score so far, and brings its state
/// up to that.
#[inline(always)]
unsafe fn weigh<S: Simd, T: Float>(scores: *mut T, count: usize, state: *mut T, width: usize) {
    // SAFETY: the caller vouches for the processor, the scores and the state.
    unsafe {
        let (top, total, new) =
            (state.add(width), state.add(width + 1), greatest::<S, T>(scores, count));
        if new > *top {
            let shrunk = Wide::<S, T>::splat(*top - new).decay().0.first();
            scale::<S, T>(state, width, shrunk);
            (*top, *total) = (new, *total * shrunk);
        }
        let [more] = sum(
            count,
            inlined!(|at: At<S, T>| {
                let weight = (at.load(scores) - *top).decay();
                at.store(scores, weight);
                [weight]
            }),
        );
        *total = *total + more.total();
    }
}
