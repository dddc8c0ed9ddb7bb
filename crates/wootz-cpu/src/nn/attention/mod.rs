//! Attention and its gradient, in the flash manner.
//!
//! The queries that share a head of keys are *rows*, cut into *tiles*. Each lane of a register is
//! another row, so a block of scores has a line for each key. Then keys and values are broadcast
//! from where they lie, and a softmax needs no sum across lanes.

mod backward;
mod few_queries;
mod forward;
mod product;
mod scores;

use std::ops::Range;

use wootz_core::Result;
use wootz_core::nn::{Attention, Dropping, NnProblem, Role};

pub(super) use self::backward::Backward;
pub(super) use self::few_queries::FewQueries;
pub(super) use self::forward::Forward;
use self::product::transpose;
use super::layer::{Run, operand};
use super::view::{Panel, Region, View};
use super::wide::Float;
use crate::Isa;
use crate::backend::Machine;
use crate::simd::MAX_LANES;

/// The most tiles that meet a block of keys while it is in the caches.
const BAND: usize = 4;

/// A problem's extents, and how they are cut.
struct Shape {
    /// The heads of keys, over the whole batch and in one sample.
    heads: usize,
    key_heads: usize,
    /// The heads of queries for each of those.
    group: usize,
    queries: usize,
    keys: usize,
    /// The widths of a key and of a value.
    widths: [usize; 2],
    options: Attention,
    /// The most rows in a tile, which is also the pitch of its panels.
    tile: usize,
    /// The most keys in a block; a multiple of 4, as dropout's words come in fours.
    block: usize,
}

/// Some rows of one head of keys.
#[derive(Clone)]
struct Tile {
    head: usize,
    rows: Range<usize>,
}

/// Those rows of a tile that belong to one head of queries.
struct Segment {
    /// The first one's sample, head and query.
    index: [usize; 3],
    /// Its place in the tile.
    lane: usize,
    count: usize,
}

impl Shape {
    fn new<T: Float>(machine: &Machine, problem: &NnProblem, options: Attention) -> Self {
        let [q, v] = [Role::Q, Role::V].map(|role| problem.input(role).1.shape());
        let (group, lanes) =
            (q[1].checked_div(v[1]).unwrap_or(0), machine.isa.vector_bytes() / size_of::<T>());
        let tile = (4 * lanes)
            .max(MAX_LANES)
            .min((group * q[2]).next_multiple_of(MAX_LANES).max(MAX_LANES));
        let block = (machine.caches.l1 / 2 / (tile * size_of::<T>()) / 12).clamp(1, 8) * 12;
        let (heads, widths) = (q[0] * v[1], [q[3], v[3]]);
        Self {
            heads,
            key_heads: v[1],
            group,
            queries: q[2],
            keys: v[2],
            widths,
            options,
            tile,
            block,
        }
    }

    fn rows(&self) -> usize {
        self.group * self.queries
    }

    fn tiles(&self) -> usize {
        self.rows().div_ceil(self.tile)
    }

    fn tile(&self, head: usize, index: usize) -> Tile {
        Tile { head, rows: index * self.tile..self.rows().min((index + 1) * self.tile) }
    }

    /// How many tiles to take at once, so that there are still enough tasks. It changes no bit.
    fn band(&self, machine: &Machine) -> usize {
        (self.heads * self.tiles() / (4 * machine.team.threads())).clamp(1, BAND)
    }

    fn segments(&self, tile: &Tile) -> impl Iterator<Item = Segment> {
        let (sample, first) = (tile.head / self.key_heads, tile.head % self.key_heads * self.group);
        let Range { start, end } = tile.rows;
        (start / self.queries..end.div_ceil(self.queries)).map(move |head| {
            let rows = start.max(head * self.queries)..end.min((head + 1) * self.queries);
            let index = [sample, first + head, rows.start - head * self.queries];
            Segment { index, lane: rows.start - start, count: rows.len() }
        })
    }

    /// How many keys a query sees, going by causality.
    fn seen_by(&self, query: usize) -> usize {
        let seen = |causal: isize| (query + 1).saturating_add_signed(causal).min(self.keys);
        self.options.causal.map_or(self.keys, seen)
    }

    /// Those keys of the block from `first` on that some row of the tile sees.
    fn visible(&self, tile: &Tile, first: usize) -> Range<usize> {
        let Range { start, end } = tile.rows;
        let last = (start % self.queries + (end - start)).min(self.queries) - 1;
        first..self.seen_by(last).clamp(first, first + self.block)
    }

    /// One thread's time for so many products of each width.
    fn nanoseconds(&self, products: f64) -> f64 {
        let rows = (self.heads * self.tiles() * self.tile) as f64;
        rows * (self.keys + 16) as f64 * (self.widths[0] + self.widths[1] + 16) as f64 * products
            / 30.0
    }

    fn describe(&self) -> String {
        format!("tiles of {} queries by {} keys", self.tile, self.block)
    }
}

/// An operand of three or four axes.
#[derive(Clone, Copy)]
struct Tensor<T> {
    view: View<T>,
    strides: [isize; 4],
    width: usize,
}

impl<T: Float> Tensor<T> {
    fn find(run: &Run<'_>, role: Role) -> Option<Self> {
        let operand = operand(run.problem, role)?;
        let strides = std::array::from_fn(|axis| {
            if axis < operand.layout.rank() { operand.stride(axis) } else { 0 }
        });
        Some(Self {
            view: run.view(role),
            strides,
            width: operand.shape().get(3).copied().unwrap_or(1),
        })
    }

    fn new(run: &Run<'_>, role: Role) -> Self {
        Self::find(run, role).expect("required operands were checked for")
    }

    fn region(&self, [b, h, row]: [usize; 3], lines: usize, columns: Range<usize>) -> Region {
        let offset = [b, h, row, columns.start]
            .into_iter()
            .zip(self.strides)
            .map(|(index, stride)| index as isize * stride);
        Region::line(offset.sum(), columns.len(), self.strides[3]).repeated(lines, self.strides[2])
    }

    fn rows(&self, segment: &Segment) -> Region {
        self.region(segment.index, segment.count, 0..self.width)
    }

    fn keys(&self, shape: &Shape, head: usize, keys: Range<usize>) -> Region {
        self.region(
            [head / shape.key_heads, head % shape.key_heads, keys.start],
            keys.len(),
            0..self.width,
        )
    }
}

/// What both directions know in a run.
///
/// # Safety
/// The methods need the operands to be valid, and each buffer to be as large as [`Shape`] implies.
struct Context<'a, T> {
    isa: Isa,
    shape: &'a Shape,
    q: Tensor<T>,
    k: Tensor<T>,
    v: Tensor<T>,
    y: Tensor<T>,
    log_sums: Option<Tensor<T>>,
    bias: Option<Tensor<T>>,
    /// Whether the bias is `bool`.
    hides: bool,
    scale: T,
    dropping: Option<Dropping>,
}

impl<'a, T: Float> Context<'a, T> {
    fn new(run: &Run<'_>, shape: &'a Shape) -> Result<Self> {
        let [q, k, v, y] = [Role::Q, Role::K, Role::V, Role::Y].map(|role| Tensor::new(run, role));
        let [log_sums, bias] = [Role::LogSumExp, Role::Bias].map(|role| Tensor::find(run, role));
        let hides = operand(run.problem, Role::Bias).is_some_and(|bias| !bias.dtype.is_float());
        let dropping = shape.options.dropout.then(|| Dropping::new(&run.arguments.scalars[1..]));
        let (scale, dropping) = (T::from_constant(run.scalar(0)), dropping.transpose()?);
        Ok(Self { isa: run.isa, shape, q, k, v, y, log_sums, bias, hides, scale, dropping })
    }

    /// A panel with a lane for each row of a tile.
    fn panel(&self, start: *mut T) -> Panel<T> {
        Panel::new(start, self.shape.tile)
    }

    /// Copies a tile's rows into lines, with zeros up to the pitch.
    unsafe fn load_rows(&self, tensor: &Tensor<T>, tile: &Tile, to: Panel<T>) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if to.pitch as usize > tensor.width {
                to.start.write_bytes(0, tile.rows.len() * to.pitch as usize);
            }
            for segment in self.shape.segments(tile) {
                tensor
                    .view
                    .load(tensor.rows(&segment), Panel { start: to.line(segment.lane), ..to });
            }
        }
    }

    /// Turns a line for each row into a lane for each, with zeros in the other lanes.
    unsafe fn turn(&self, tile: &Tile, from: Panel<T>, to: *mut T, width: usize) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if tile.rows.len() < self.shape.tile {
                to.write_bytes(0, width * self.shape.tile);
            }
            transpose(self.isa, from, self.panel(to), tile.rows.len(), width);
        }
    }

    /// Writes these columns of a tile's rows, from a lane for each.
    unsafe fn store_lanes(
        &self,
        tensor: &Tensor<T>,
        tile: &Tile,
        columns: Range<usize>,
        from: *mut T,
        spare: *mut T,
    ) {
        for Segment { index, lane, count } in self.shape.segments(tile) {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                tensor.view.write(tensor.region(index, count, columns.clone()), spare, |to| {
                    transpose(self.isa, self.panel(from.add(lane)), to, columns.len(), count)
                });
            }
        }
    }
}
