//! Attention's gradient, which works each block's weights out again from the log-sum-exp.
//!
//! With enough heads, a task takes one whole. Otherwise some tasks take queries and others keys,
//! which costs two more products but adds every sum in the same order.

use std::marker::PhantomData;
use std::ops::Range;

use wootz_core::Result;
use wootz_core::nn::{Attention, NnProblem, Role};

use super::product::{Onto, Product};
use super::scores::scale;
use super::{BAND, Context, Shape, Tensor, Tile};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run};
use crate::nn::view::{Arena, Panel};
use crate::nn::wide::{At, Float, Wide, dispatch, each, sum};
use crate::simd::{MAX_LANES, Simd, inlined};

pub(in crate::nn) struct Backward<T> {
    shape: Shape,
    /// The widths of a key and of a value, in whole registers.
    pitches: [usize; 2],
    band: usize,
    /// The keys of a task, unless it takes a whole head.
    span: Option<usize>,
    arithmetic: PhantomData<T>,
}

struct Gradients<T> {
    dy: Tensor<T>,
    dq: Tensor<T>,
    dk: Tensor<T>,
    dv: Tensor<T>,
    dbias: Option<Tensor<T>>,
}

/// What is kept of a tile while the keys go by.
struct State<T> {
    tile: Tile,
    /// The scaled queries and `DY`, with a line for each row, and then with a lane for each.
    lines: [Panel<T>; 2],
    lanes: [*mut T; 2],
    dq: *mut T,
    log_sums: *mut T,
    /// Each row's sum of `DY * Y`.
    dots: *mut T,
}

/// One thread's means.
struct Hand<'a, T> {
    plan: &'a Backward<T>,
    context: &'a Context<'a, T>,
    gradients: &'a Gradients<T>,
    states: *mut T,
    /// The sums for `DK` and `DV`.
    sums: [*mut T; 2],
    staged: [*mut T; 2],
    weights: *mut T,
    slopes: *mut T,
    spare: [*mut T; 2],
}

impl<T: Float> Backward<T> {
    pub fn new(machine: &Machine, problem: &NnProblem, options: Attention) -> Self {
        const MOST_SUMS: usize = 16 << 20;
        let (shape, threads) = (Shape::new::<T>(machine, problem, options), machine.team.threads());
        let pitches = shape.widths.map(|width| width.next_multiple_of(MAX_LANES));
        let key_bytes = (pitches[0] + pitches[1]).max(1) * size_of::<T>();
        let fills_threads = 5 * shape.heads.next_multiple_of(threads) <= 7 * shape.heads;
        let is_whole = fills_threads && shape.keys <= MOST_SUMS / key_bytes;
        let cached = machine.caches.l2 / 2 / key_bytes;
        let span =
            (shape.heads * shape.keys / threads).min(cached).max(1).next_multiple_of(shape.block);
        let band = if is_whole { BAND } else { shape.band(machine) };
        Self { shape, pitches, band, span: (!is_whole).then_some(span), arithmetic: PhantomData }
    }

    /// The lengths of the parts of a [`State`].
    fn state(&self) -> [usize; 7] {
        let ([e, v], [key, value]) = (self.shape.widths, self.pitches);
        [key, value, e, v, e, 1, 1].map(|width| width * self.shape.tile)
    }
}

impl<T: Float> Layer for Backward<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { ref shape, pitches, band, span, .. } = *self;
        let context = &Context::new(run, shape)?;
        let [dy, dq, dk, dv] =
            [Role::DY, Role::DQ, Role::DK, Role::DV].map(|role| Tensor::new(run, role));
        let gradients = &Gradients { dy, dq, dk, dv, dbias: Tensor::find(run, Role::DBias) };
        let (tiles, owned) = (shape.tiles(), span.unwrap_or(shape.keys));
        let mut lengths = [shape.spare(); 9];
        lengths[..3].copy_from_slice(&[
            band * self.state().iter().sum::<usize>(),
            owned * pitches[0],
            owned * pitches[1],
        ]);
        let spans = span.map_or(1, |span| shape.keys.div_ceil(span));
        let each = spans + span.map_or(0, |_| tiles.div_ceil(band));
        run.share(
            shape.heads * each,
            shape.nanoseconds(2.5),
            Arena::bytes::<T>(&lengths),
            &|steps, mut arena| {
                let [states, dk, dv, k, v, weights, slopes, spare @ ..] = arena.take(lengths);
                let hand = Hand {
                    plan: self,
                    context,
                    gradients,
                    states,
                    sums: [dk, dv],
                    staged: [k, v],
                    weights,
                    slopes,
                    spare,
                };
                for (head, part) in steps.map(|step| (step / each, step % each)) {
                    let nth = |index: usize, size: usize, end: usize| {
                        index * size..end.min((index + 1) * size)
                    };
                    // SAFETY: the caller vouches for the operands, and one step writes each gradient.
                    unsafe {
                        match part < spans {
                            true => hand.sweep(
                                head,
                                0..tiles,
                                nth(part, owned, shape.keys),
                                [span.is_none(), true],
                            ),
                            false => hand.sweep(
                                head,
                                nth(each - 1 - part, band, tiles),
                                0..shape.keys,
                                [true, false],
                            ),
                        }
                    }
                }
            },
        )
    }

    fn explain(&self) -> String {
        let tasks = if self.span.is_some() { "queries and keys apart" } else { "head by head" };
        format!("{}, {tasks}", self.shape.describe())
    }
}

/// The methods' safety is as for [`Context`].
impl<T: Float> Hand<'_, T> {
    fn state(&self, head: usize, index: usize, place: usize) -> State<T> {
        let (plan, lengths) = (self.plan, self.plan.state());
        let start = self.states.wrapping_add(place * lengths.iter().sum::<usize>());
        let [q, dy, turned_q, turned_dy, dq, log_sums, dots] = Arena(start.cast()).take(lengths);
        let lines = [Panel::new(q, plan.pitches[0]), Panel::new(dy, plan.pitches[1])];
        State {
            tile: plan.shape.tile(head, index),
            lines,
            lanes: [turned_q, turned_dy],
            dq,
            log_sums,
            dots,
        }
    }

    unsafe fn prepare(&self, State { tile, lines, lanes, dq, log_sums, dots }: State<T>) {
        let Self { context, gradients, spare, .. } = *self;
        let (isa, Shape { widths: [e, width], tile: pitch, .. }, rows) =
            (context.isa, context.shape, tile.rows.len());
        // SAFETY: the caller's promise is passed on. The last three parts of a state are adjacent.
        unsafe {
            context.load_rows(&context.q, &tile, lines[0]);
            dispatch!(
                isa,
                scale::<T>(lines[0].start, rows * lines[0].pitch as usize, context.scale)
            );
            context.turn(&tile, lines[0], lanes[0], *e);
            context.load_rows(&gradients.dy, &tile, lines[1]);
            context.turn(&tile, lines[1], lanes[1], *width);
            dq.write_bytes(0, (e + 2) * pitch);
            context
                .log_sums
                .inspect(|sums| context.load_rows(sums, &tile, Panel::new(log_sums, 1)));
            let y = Panel::new(spare[0], *width);
            context.load_rows(&context.y, &tile, y);
            for row in 0..rows {
                *dots.add(row) = dispatch!(isa, dot::<T>(y.line(row), lines[1].line(row), *width));
            }
            for lane in (0..*pitch).filter(|&lane| lane >= rows || *log_sums.add(lane) == T::LOWEST)
            {
                // This makes every weight 0.
                *log_sums.add(lane) = T::HIGHEST;
            }
        }
    }

    /// Meets these tiles with these keys, and writes the gradients of either or both.
    unsafe fn sweep(
        &self,
        head: usize,
        tiles: Range<usize>,
        keys: Range<usize>,
        [of_queries, of_keys]: [bool; 2],
    ) {
        let Self { plan, context, gradients, spare, .. } = *self;
        let (shape, Context { k, v, .. }) = (&plan.shape, context);
        let sums = |key: usize| {
            [0, 1].map(|at| {
                Panel::new(
                    self.sums[at].wrapping_add((key - keys.start) * plan.pitches[at]),
                    plan.pitches[at],
                )
            })
        };
        // SAFETY: the caller's promise is passed on.
        unsafe {
            for at in 0..if of_keys { 2 } else { 0 } {
                self.sums[at].write_bytes(0, keys.len() * plan.pitches[at]);
            }
            for first in tiles.clone().step_by(plan.band) {
                let states = (first..tiles.end.min(first + plan.band))
                    .map(|index| self.state(head, index, index - first));
                let states = states.filter(|state| {
                    of_queries || !shape.visible(&state.tile, keys.start).is_empty()
                });
                states.clone().for_each(|state| self.prepare(state));
                for first in keys.clone().step_by(shape.block) {
                    let (block, mut read) = (first..keys.end.min(first + shape.block), None);
                    for state in states.clone() {
                        let seen = shape.visible(&state.tile, first);
                        if !seen.is_empty() {
                            let read = *read.get_or_insert_with(|| {
                                [(k, 0), (v, 1)].map(|(one, at)| {
                                    one.view
                                        .read(one.keys(shape, head, block.clone()), self.staged[at])
                                })
                            });
                            self.meet(
                                &state,
                                seen.clone(),
                                read,
                                of_queries,
                                of_keys.then(|| sums(first)),
                            );
                        }
                        if let Some(dbias) = gradients.dbias.filter(|_| of_queries) {
                            self.slopes
                                .add(seen.len() * shape.tile)
                                .write_bytes(0, (block.end - seen.end) * shape.tile);
                            context.store_lanes(
                                &dbias,
                                &state.tile,
                                block.clone(),
                                self.slopes,
                                spare[0],
                            );
                        }
                    }
                }
                for State { tile, dq, .. } in states.filter(|_| of_queries) {
                    dispatch!(
                        context.isa,
                        scale::<T>(dq, shape.widths[0] * shape.tile, context.scale)
                    );
                    context.store_lanes(&gradients.dq, &tile, 0..shape.widths[0], dq, spare[0]);
                }
            }
            for (tensor, sums) in
                [gradients.dk, gradients.dv].iter().zip(sums(keys.start)).filter(|_| of_keys)
            {
                tensor.view.store(tensor.keys(shape, head, keys.clone()), sums);
            }
        }
    }

    /// One tile and one block. Leaves the scores' gradient in `slopes`.
    unsafe fn meet(
        &self,
        state: &State<T>,
        keys: Range<usize>,
        [k, v]: [Panel<T>; 2],
        of_queries: bool,
        sums: Option<[Panel<T>; 2]>,
    ) {
        let Self { context, spare, .. } = *self;
        let (isa, &Shape { widths: [e, width], tile: lanes, .. }) = (context.isa, context.shape);
        let (weights, slopes) = (context.panel(self.weights), context.panel(self.slopes));
        let (count, rows) = (keys.len(), state.tile.rows.len());
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let multiply = |left, transposed, right, sums, onto, shape| {
                Product { left, transposed, right, sums, onto, shape }.run(isa)
            };
            context.score((&state.tile, state.lanes[0]), (keys.clone(), k), weights.start, spare);
            multiply(
                v,
                false,
                context.panel(state.lanes[1]),
                slopes,
                Onto::Zero,
                [count, width, lanes],
            );
            let masks = context.dropping.map(|dropping| {
                context.draw(dropping, &state.tile, keys, spare);
                (context.panel(spare[1]), T::from_constant(dropping.scale))
            });
            dispatch!(isa, differentiate::<T>([weights, slopes], count, state, masks));
            if let Some([dk, dv]) = sums {
                multiply(weights, false, state.lines[1], dv, Onto::Sums, [count, rows, width]);
                multiply(slopes, false, state.lines[0], dk, Onto::Sums, [count, rows, e]);
            }
            if of_queries {
                multiply(k, true, slopes, context.panel(state.dq), Onto::Sums, [e, count, lanes]);
            }
        }
    }
}

#[inline(always)]
pub(super) unsafe fn dot<S: Simd, T: Float>(a: *const T, b: *const T, count: usize) -> T {
    // SAFETY: the caller vouches for the processor and the runs.
    unsafe { sum(count, inlined!(|at: At<S, T>| [at.load(a) * at.load(b)]))[0].total() }
}

/// Turns scores into the weights that met the values, and those weights' gradient into the scores'.
#[inline(always)]
unsafe fn differentiate<S: Simd, T: Float>(
    [weights, slopes]: [Panel<T>; 2],
    keys: usize,
    state: &State<T>,
    masks: Option<(Panel<T>, T)>,
) {
    // SAFETY: the caller vouches for the processor and the lines.
    unsafe {
        each(
            weights.pitch as usize,
            inlined!(|at: At<S, T>| {
                let (log_sum, dot) = (at.load(state.log_sums), at.load(state.dots));
                for key in 0..keys {
                    let weight = (at.load(weights.line(key)) - log_sum).decay();
                    let dropped = inlined!(|value: Wide<S, T>| match masks {
                        Some((masks, scale)) => (value * scale).and(at.load(masks.line(key))),
                        None => value,
                    });
                    at.store(weights.line(key), dropped(weight));
                    at.store(slopes.line(key), weight * (dropped(at.load(slopes.line(key))) - dot));
                }
            }),
        );
    }
}
