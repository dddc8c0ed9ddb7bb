//! A block of scores, with its bias, its causal mask and its dropout.

use std::ops::Range;

use wootz_core::nn::Dropping;

use super::product::{Onto, Product, transpose};
use super::{Context, Segment, Shape, Tile};
use crate::nn::dropout::{SLACK, draw};
use crate::nn::view::Panel;
use crate::nn::wide::{At, Float, Wide, dispatch, each};
use crate::simd::{Simd, inlined};

impl Shape {
    /// The length of a buffer for any block, tile of rows or block of keys.
    pub(super) fn spare(&self) -> usize {
        self.tile.max(self.block) * self.widths[0].max(self.widths[1]).max(self.block) + SLACK
    }
}

impl<T: Float> Context<'_, T> {
    /// Fills `scores` from a tile's turned queries and a block's keys.
    pub(super) unsafe fn score(
        &self,
        (tile, queries): (&Tile, *mut T),
        (keys, k): (Range<usize>, Panel<T>),
        scores: *mut T,
        spare: [*mut T; 2],
    ) {
        let (shape, count, scores) = (self.shape, keys.len(), self.panel(scores));
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let (right, extents) = (self.panel(queries), [count, shape.widths[0], shape.tile]);
            Product {
                left: k,
                transposed: false,
                right,
                sums: scores,
                onto: Onto::Zero,
                shape: extents,
            }
            .run(self.isa);
            if let Some(bias) = self.bias.filter(|bias| bias.strides[2] == 0) {
                for Segment { index, lane, count: rows } in shape.segments(tile) {
                    let from = bias.view.read(bias.region(index, 1, keys.clone()), spare[0]).start;
                    let some = self.panel(scores.start.add(lane));
                    dispatch!(self.isa, add_to_keys::<T>(some, from, [count, rows], self.hides));
                }
            } else if let Some(bias) = &self.bias {
                if tile.rows.len() < shape.tile {
                    spare[1].write_bytes(0, count * shape.tile);
                }
                for Segment { index, lane, count: rows } in shape.segments(tile) {
                    let from = bias.view.read(bias.region(index, rows, keys.clone()), spare[0]);
                    transpose(self.isa, from, self.panel(spare[1].add(lane)), rows, count);
                }
                dispatch!(
                    self.isa,
                    add_bias::<T>(scores.start, spare[1], count * shape.tile, self.hides)
                );
            }
            let Some(causal) = shape.options.causal else { return };
            for Segment { index: [_, _, first], lane, count: rows } in shape.segments(tile) {
                for key in shape.seen_by(first).max(keys.start)..keys.end {
                    let blind = (key.saturating_sub_signed(causal) - first).min(rows);
                    std::slice::from_raw_parts_mut(scores.line(key - keys.start).add(lane), blind)
                        .fill(T::LOWEST);
                }
            }
        }
    }

    /// Draws a block's masks for dropout, into `spare[1]`.
    pub(super) unsafe fn draw(
        &self,
        dropping: Dropping,
        tile: &Tile,
        keys: Range<usize>,
        spare: [*mut T; 2],
    ) {
        let shape = self.shape;
        // SAFETY: the caller's promise is passed on. What a row writes past its end, the next one
        // overwrites.
        unsafe {
            for (lane, row) in tile.rows.clone().enumerate() {
                let row = (tile.head * shape.rows() + row) as u64;
                let first = row * shape.keys.next_multiple_of(4) as u64 + keys.start as u64;
                dispatch!(
                    self.isa,
                    draw::<T>(dropping, first, keys.len(), spare[0].add(lane * keys.len()))
                );
            }
            self.turn(tile, Panel::new(spare[0], keys.len()), spare[1], keys.len());
        }
    }
}

/// A score with its bias, which is 0 or 1 if it `hides`.
#[inline(always)]
fn biased<S: Simd, T: Float>(score: Wide<S, T>, bias: Wide<S, T>, hides: bool) -> Wide<S, T> {
    // A `bool` becomes the infinity that caps its score.
    if hides { ((bias - T::from_constant(0.5)) * T::HIGHEST).min(score) } else { score + bias }
}

#[inline(always)]
pub(super) unsafe fn add_bias<S: Simd, T: Float>(
    scores: *mut T,
    bias: *const T,
    count: usize,
    hides: bool,
) {
    // SAFETY: the caller vouches for the processor and the runs.
    unsafe {
        each(
            count,
            inlined!(|at: At<S, T>| at.store(scores, biased(at.load(scores), at.load(bias), hides))),
        );
    }
}

/// Applies one bias for each key to all rows. Most of a padding mask changes nothing.
#[inline(always)]
unsafe fn add_to_keys<S: Simd, T: Float>(
    scores: Panel<T>,
    bias: *const T,
    [keys, rows]: [usize; 2],
    hides: bool,
) {
    let neutral = if hides { T::ONE } else { T::ZERO };
    // SAFETY: the caller vouches for the processor, the panel and the run.
    unsafe {
        for key in (0..keys).filter(|&key| *bias.add(key) != neutral) {
            let (line, bias) = (scores.line(key), Wide::splat(*bias.add(key)));
            each(rows, inlined!(|at: At<S, T>| at.store(line, biased(at.load(line), bias, hides))));
        }
    }
}

/// Multiplies a run by a number.
#[inline(always)]
pub(super) unsafe fn scale<S: Simd, T: Float>(run: *mut T, count: usize, by: T) {
    // SAFETY: the caller vouches for the processor and the run.
    unsafe { each(count, inlined!(|at: At<S, T>| at.store(run, at.load(run) * by))) }
}
