//! Attention, with a running maximum and sum for each row.

use std::marker::PhantomData;
use std::ops::Range;

use wootz_core::Result;
use wootz_core::nn::{Attention, NnProblem};

use super::product::{Onto, Product};
use super::scores::scale;
use super::{Context, Shape};
use crate::backend::Machine;
use crate::nn::dropout::keep;
use crate::nn::layer::{Layer, Run};
use crate::nn::view::{Arena, Panel};
use crate::nn::wide::{At, Float, Wide, dispatch, each};
use crate::simd::{Simd, inlined};

pub(in crate::nn) struct Forward<T> {
    shape: Shape,
    band: usize,
    arithmetic: PhantomData<T>,
}

impl<T: Float> Forward<T> {
    pub fn new(machine: &Machine, problem: &NnProblem, options: Attention) -> Self {
        let shape = Shape::new::<T>(machine, problem, options);
        Self { band: shape.band(machine), shape, arithmetic: PhantomData }
    }

    /// A tile's state is lines of lanes: its queries, its sums, and the three that [`weigh`] keeps.
    fn state(&self) -> usize {
        (self.shape.widths[0] + self.shape.widths[1] + 3) * self.shape.tile
    }

    /// # Safety
    /// As for [`Context`], and the tiles are this thread's alone.
    unsafe fn attend(
        &self,
        context: &Context<'_, T>,
        head: usize,
        tiles: Range<usize>,
        buffers: [*mut T; 6],
    ) {
        let (&Context { isa, shape, q, k, v, y, .. }, [e, width]) = (context, self.shape.widths);
        let [states, scores, staged_keys, staged_values, spare @ ..] = buffers;
        let tiles = tiles.enumerate().map(|(place, index)| {
            let state = context.panel(states.wrapping_add(place * self.state()));
            let running = [0, 1, 2].map(|line| state.line(e + width + line));
            (shape.tile(head, index), state.start, context.panel(state.line(e)), running)
        });
        // SAFETY: the caller's promise is passed on.
        unsafe {
            for (tile, queries, sums, [tops, ..]) in tiles.clone() {
                context.load_rows(&q, &tile, Panel::new(spare[0], e));
                context.turn(&tile, Panel::new(spare[0], e), queries, e);
                dispatch!(isa, scale::<T>(queries, e * shape.tile, context.scale));
                sums.start.write_bytes(0, (width + 3) * shape.tile);
                (0..shape.tile).for_each(|lane| *tops.add(lane) = T::FLOOR);
            }
            for first in (0..shape.keys).step_by(shape.block) {
                let end = tiles.clone().map(|(tile, ..)| shape.visible(&tile, first).end).max();
                let Some(end) = end.filter(|&end| end > first) else { break };
                let k = k.view.read(k.keys(shape, head, first..end), staged_keys);
                let v = v.view.read(v.keys(shape, head, first..end), staged_values);
                for (tile, queries, sums, running) in tiles.clone() {
                    let keys = shape.visible(&tile, first);
                    if keys.is_empty() {
                        continue;
                    }
                    context.score((&tile, queries), (keys.clone(), k), scores, spare);
                    let right = context.panel(scores);
                    dispatch!(isa, weigh::<T>(right, keys.len(), running));
                    if let Some(dropping) = context.dropping {
                        context.draw(dropping, &tile, keys.clone(), spare);
                        dispatch!(
                            isa,
                            keep::<T>(scores, spare[1], T::ONE, scores, keys.len() * shape.tile)
                        );
                    }
                    let (onto, shape) =
                        (Onto::Rescaled(running[2]), [width, keys.len(), shape.tile]);
                    Product { left: v, transposed: true, right, sums, onto, shape }.run(isa);
                }
            }
            let kept = T::from_constant(context.dropping.map_or(1.0, |dropping| dropping.scale));
            for (tile, _, sums, [tops, totals, shares]) in tiles {
                for lane in 0..shape.tile {
                    let total = *totals.add(lane);
                    *shares.add(lane) = if total == T::ZERO { total } else { kept / total };
                }
                dispatch!(isa, rescale::<T>(sums, width, shares));
                context.store_lanes(&y, &tile, 0..width, sums.start, spare[0]);
                if let Some(log_sums) = &context.log_sums {
                    for lane in 0..tile.rows.len() {
                        *tops.add(lane) =
                            *tops.add(lane) + T::from_constant((*totals.add(lane)).into().ln());
                    }
                    context.store_lanes(log_sums, &tile, 0..1, tops, spare[0]);
                }
            }
        }
    }
}

impl<T: Float> Layer for Forward<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { ref shape, band, .. } = *self;
        let (context, bands) = (Context::new(run, shape)?, shape.tiles().div_ceil(band));
        let mut lengths = [shape.spare(); 6];
        lengths[0] = band * self.state();
        run.share(
            shape.heads * bands,
            shape.nanoseconds(1.0),
            Arena::bytes::<T>(&lengths),
            &|steps, mut arena| {
                let buffers = arena.take(lengths);
                for step in steps {
                    // Later queries see more keys, so they go first.
                    let first = (bands - 1 - step % bands) * band;
                    // SAFETY: the caller vouches for the operands, and each step has its own tiles.
                    unsafe {
                        self.attend(
                            &context,
                            step / bands,
                            first..shape.tiles().min(first + band),
                            buffers,
                        )
                    };
                }
            },
        )
    }

    fn explain(&self) -> String {
        self.shape.describe()
    }
}

/// Turns scores into weights, relative to each row's greatest score so far. Updates that and the
/// total, and gives the factor by which the earlier weights have shrunk.
#[inline(always)]
unsafe fn weigh<S: Simd, T: Float>(
    scores: Panel<T>,
    keys: usize,
    [tops, totals, shrinkage]: [*mut T; 3],
) {
    // SAFETY: the caller vouches for the processor and the lines.
    unsafe {
        each(
            scores.pitch as usize,
            inlined!(|at: At<S, T>| {
                let (old, mut total) = (at.load(tops), Wide::splat(T::ZERO));
                let mut top = old;
                for key in (0..keys).step_by(2) {
                    let pair = at
                        .load(scores.line(key))
                        .max(at.load(scores.line((key + 1).min(keys - 1))));
                    top = pair.max(top);
                }
                for key in 0..keys {
                    let weight = (at.load(scores.line(key)) - top).decay();
                    at.store(scores.line(key), weight);
                    total = total + weight;
                }
                let shrunk = (old - top).decay();
                at.store(tops, top);
                at.store(totals, at.load(totals).mul_add(shrunk, total));
                at.store(shrinkage, shrunk);
            }),
        );
    }
}

#[inline(always)]
unsafe fn rescale<S: Simd, T: Float>(sums: Panel<T>, lines: usize, by: *const T) {
    for line in (0..lines).map(|line| sums.line(line)) {
        // SAFETY: the caller vouches for the processor and the lines.
        unsafe {
            each(
                sums.pitch as usize,
                inlined!(|at: At<S, T>| at.store(line, at.load(line) * at.load(by))),
            )
        };
    }
}
