//! Averages, linear resampling, and all gradients but a maximum's. Each is a weighted sum along
//! each axis, so a piece first blends whole input rows, and then the columns of that one row.

use std::ops::Range;

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Pool, Resample, Role};

use super::taps::Taps;
use super::{Image, Piece, Pieces};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run, patch_area};
use crate::nn::view::{Arena, Panel, Region};
use crate::nn::wide::{At, Float, Wide, dispatch, each};
use crate::simd::{Simd, inlined};

pub(in crate::nn) struct Blend<T> {
    images: [Image; 2],
    taps: [Taps<T>; 3],
    pieces: Pieces,
    /// The input columns of each piece of a row.
    reaches: Vec<Range<usize>>,
    /// The most of those.
    reach: usize,
}

impl<T: Float> Blend<T> {
    pub fn pool(machine: &Machine, problem: &NnProblem, pool: &Pool) -> Result<Self> {
        Self::new(machine, problem, |images, back| Taps::pool(pool, images, back))
    }

    pub fn resample(machine: &Machine, problem: &NnProblem, options: &Resample) -> Result<Self> {
        Self::new(machine, problem, |images, back| Taps::resample(options, images, back))
    }

    fn new(
        machine: &Machine,
        problem: &NnProblem,
        taps: impl Fn([&Image; 2], bool) -> Result<[Taps<T>; 3]>,
    ) -> Result<Self> {
        let images @ [from, to] = Image::pair(problem);
        let back = from.role == Role::DY;
        let taps = taps(if back { [&to, &from] } else { [&from, &to] }, back)?;
        let (width, area) = (to.shape[4], 2 * patch_area::<T>(machine));
        let channels = if from.favours_channels(width) { from.shape[1].min(area / 16) } else { 1 };
        let shrinkage = from.shape[4].div_ceil(width).max(1);
        let pieces = Pieces::new(&to, channels, area / channels.max(1) / shrinkage);
        let firsts = (0..width).step_by(pieces.columns);
        let reaches = Vec::from_iter(
            firsts.map(|first| taps[2].reach(first..width.min(first + pieces.columns))),
        );
        let reach = reaches.iter().map(Range::len).max().unwrap_or(0);
        Ok(Self { images, taps, pieces, reaches, reach })
    }
}

impl<T: Float> Layer for Blend<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { images: [from, to], taps: [depth, height, width], pieces, reaches, reach } =
            self;
        let (input, output) = (run.view::<T>(from.role), run.view::<T>(to.role));
        let lengths = [reach * pieces.channels, reach * pieces.channels, pieces.area()];
        let time = from.elements() + to.elements();
        run.share(pieces.len(), time, Arena::bytes::<T>(&lengths), &|steps, mut arena| {
            let [blended, staged, result] = arena.take::<T, 3>(lengths);
            for piece in pieces.iter(steps) {
                let [_, _, d, h, w] = piece.first;
                let reach = &reaches[w / pieces.columns];
                // SAFETY: the caller vouches for the operands, taps lie in the input, and pieces
                // are disjoint.
                unsafe {
                    blended.write_bytes(0, reach.len() * piece.channels);
                    for (d, near) in depth.of(d).filter(|_| !reach.is_empty()) {
                        for (h, weight) in height.of(h) {
                            let region = from.region(
                                piece.at([d, h, reach.start]),
                                piece.channels,
                                reach.len(),
                            );
                            let row = input.read(region, staged);
                            dispatch!(run.isa, add_row::<T>(blended, row, region, near * weight));
                        }
                    }
                    let row = blended.wrapping_sub(reach.start * piece.channels);
                    let (row, divisor) =
                        (Panel::new(row, piece.channels), depth.divisors[d] * height.divisors[h]);
                    output.write(piece.region(to), result, |result| {
                        dispatch!(run.isa, add_columns::<T>(result, row, width, &piece, divisor))
                    });
                }
            }
        })
    }

    fn explain(&self) -> String {
        format!("rows and then columns, in {}", self.pieces.describe())
    }
}

#[inline(always)]
unsafe fn add_row<S: Simd, T: Float>(sums: *mut T, row: Panel<T>, region: Region, weight: T) {
    let Region { count, lines, .. } = region;
    let (count, lines) =
        if row.pitch == count as isize { (count * lines, 1) } else { (count, lines) };
    for line in 0..lines {
        // SAFETY: the caller vouches for the processor, the row and the sums.
        unsafe {
            let sums = sums.add(line * count);
            each(
                count,
                inlined!(|at: At<S, T>| {
                    at.store(
                        sums,
                        at.load(row.line(line)).mul_add(Wide::splat(weight), at.load(sums)),
                    )
                }),
            );
        }
    }
}

#[inline(always)]
unsafe fn add_columns<S: Simd, T: Float>(
    result: Panel<T>,
    row: Panel<T>,
    taps: &Taps<T>,
    piece: &Piece,
    divisor: T,
) {
    // SAFETY: the caller vouches for the processor, the piece, and the columns that it reads.
    unsafe {
        for (column, output) in piece.outputs().enumerate() {
            let divisor = divisor * taps.divisors[output];
            if piece.channels == 1 {
                let terms =
                    taps.of(output).map(|(input, weight)| *row.start.wrapping_add(input) * weight);
                *result.start.add(column) = terms.fold(T::ZERO, T::plus) / divisor;
                continue;
            }
            let result = result.line(column);
            each(
                piece.channels,
                inlined!(|at: At<S, T>| {
                    let mut sum = Wide::splat(T::ZERO);
                    for (input, weight) in taps.of(output) {
                        sum = at.load(row.line(input)).mul_add(Wide::splat(weight), sum);
                    }
                    at.store(result, sum);
                }),
            );
            for channel in 0..if divisor == T::ONE { 0 } else { piece.channels } {
                *result.add(channel) = *result.add(channel) / divisor;
            }
        }
    }
}
