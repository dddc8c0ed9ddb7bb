//! Averages, linear resampling, and all gradients but a maximum's. Each is a weighted sum along
//! each axis, so a piece first blends whole input rows, and then the columns of that one row.

use wootz_core::Result;

use super::taps::Taps;
use super::{Piece, Sweep};
use crate::nn::layer::{Layer, Run};
use crate::nn::view::{Arena, Panel, Region};
use crate::nn::wide::{At, Float, Wide, dispatch, each};
use crate::simd::{Simd, inlined};

pub(in crate::nn) struct Blend<T>(pub Sweep<T>);

impl<T: Float> Layer for Blend<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let sweep @ Sweep { images: [from, to], taps: [depth, height, width], pieces, .. } =
            &self.0;
        let (input, output) = (run.view::<T>(from.role), run.view::<T>(to.role));
        let lengths = [sweep.row_len, sweep.row_len, pieces.area()];
        run.share(
            pieces.len(),
            sweep.nanoseconds(),
            Arena::bytes::<T>(&lengths),
            &|steps, mut arena| {
                let [blended, staged, result] = arena.take::<T, 3>(lengths);
                for piece in pieces.iter(steps) {
                    let ([_, _, d, h, _], reach, mut is_first) =
                        (piece.first, sweep.reach(&piece), true);
                    // SAFETY: the caller vouches for the operands, taps lie in the input, and pieces
                    // are disjoint.
                    unsafe {
                        sweep.each_row(&piece, |first, weight| {
                            let region = from.region(first, piece.channels, reach.len());
                            let row = input.read(region, staged);
                            dispatch!(
                                run.isa,
                                add_row::<T>(blended, (row, region), weight, is_first)
                            );
                            is_first = false;
                        });
                        if is_first {
                            blended.write_bytes(0, reach.len() * piece.channels);
                        }
                        let row = Panel::new(blended, piece.channels).above(reach.start);
                        let divisor = depth.divisors[d] * height.divisors[h];
                        output.write(piece.region(to), result, |result| match piece.channels {
                            1 => dispatch!(
                                run.isa,
                                add_elements::<T>(result.start, row.start, width, &piece, divisor)
                            ),
                            _ => dispatch!(
                                run.isa,
                                add_columns::<T>(result, row, width, &piece, divisor)
                            ),
                        });
                    }
                }
            },
        )
    }

    fn explain(&self) -> String {
        format!("rows and then columns, in {}", self.0.pieces.describe())
    }
}

#[inline(always)]
unsafe fn add_row<S: Simd, T: Float>(
    sums: *mut T,
    (row, region): (Panel<T>, Region),
    weight: T,
    is_first: bool,
) {
    let Region { count, lines, .. } = region;
    let (count, lines) =
        if row.pitch == count as isize { (count * lines, 1) } else { (count, lines) };
    for line in 0..lines {
        // SAFETY: the caller vouches for the processor, the row and the sums.
        unsafe {
            let (sums, terms) = (sums.add(line * count), row.line(line));
            each(
                count,
                inlined!(|at: At<S, T>| {
                    at.prefetch(terms.wrapping_add(count));
                    let sum = if is_first { Wide::splat(T::ZERO) } else { at.load(sums) };
                    at.store(sums, at.load(terms).mul_add(Wide::splat(weight), sum))
                }),
            );
        }
    }
}

/// Blends the columns of one channel.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instructions")]
unsafe fn add_elements<S: Simd, T: Float>(
    result: *mut T,
    row: *const T,
    taps: &Taps<T>,
    piece: &Piece,
    divisor: T,
) {
    // SAFETY: the caller vouches for the piece, and the columns that it reads.
    unsafe {
        let term = |(input, weight): (usize, T)| *row.wrapping_add(input) * weight;
        for (column, &span) in taps.spans[piece.outputs()].iter().enumerate() {
            *result.add(column) = match span.count {
                1 => term(taps.tap(span, 0)),
                2 => term(taps.tap(span, 0)) + term(taps.tap(span, 1)),
                count => (0..count).map(|tap| term(taps.tap(span, tap))).fold(T::ZERO, T::plus),
            };
        }
        for (column, &own) in taps.divisors[piece.outputs()].iter().enumerate() {
            *result.add(column) = *result.add(column) / (divisor * own);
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
