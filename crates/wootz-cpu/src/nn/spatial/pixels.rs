//! Maximum pooling and its gradient with a lane for each channel. Indices are kept as
//! floating-point numbers, so that they have the same lanes as the values.

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Role};

use super::taps::Taps;
use super::{Image, Piece, Sweep};
use crate::nn::layer::{Layer, Run, operand};
use crate::nn::view::{Arena, Panel, Sink};
use crate::nn::wide::{At, Float, Wide, dispatch, each};
use crate::simd::{Simd, inlined};

pub(in crate::nn) struct PixelMaximum<T> {
    sweep: Sweep<T>,
    indices: Option<Image>,
}

/// One row that a piece reads.
struct Row<'a, T> {
    piece: &'a Piece,
    taps: &'a Taps<T>,
    /// With a line for each column, counted from the row's start.
    values: Panel<T>,
    /// The index of the first column of this row, or in a gradient of the piece's row.
    origin: usize,
}

impl<T: Float> PixelMaximum<T> {
    /// Whether the channels are worth a register, and `f32` holds every index.
    pub fn suits(problem: &NnProblem) -> bool {
        let [from, to] = Image::pair(problem);
        let plane =
            |image: Image| image.shape[2..].iter().map(|&extent| extent as f64).product::<f64>();
        problem.inputs()[0].dtype.is_float()
            && from.favours_channels(to.shape[4])
            && plane(from).max(plane(to)) <= f64::from(1 << f32::MANTISSA_DIGITS)
    }

    pub fn new(sweep: Sweep<T>, problem: &NnProblem) -> Self {
        Self { sweep, indices: operand(problem, Role::Indices).map(Image::new) }
    }

    unsafe fn forward(&self, run: &Run<'_>) -> Result<()> {
        let sweep @ Sweep { images: [x, y], taps: [_, _, taps], pieces, .. } = &self.sweep;
        let (input, output) = (run.view::<T>(Role::X), run.view::<T>(Role::Y));
        let (indices, area) = (self.indices.zip(run.find::<i64>(Role::Indices)), pieces.area());
        let lengths = [sweep.row_len, area, area];
        let scratch = Arena::bytes::<T>(&lengths) + Arena::bytes::<i64>(&[area]);
        run.share(pieces.len(), sweep.nanoseconds(), scratch, &|steps, mut arena| {
            let ([staged, best, places], [whole]) =
                (arena.take::<T, 3>(lengths), arena.take::<i64, 1>([area]));
            // SAFETY: the caller vouches for the operands, taps lie in the input, and pieces are
            // disjoint.
            pieces.iter(steps).for_each(|piece| unsafe {
                let (reach, Piece { channels, columns, .. }) = (sweep.reach(&piece), piece);
                let (places, mut is_first) = (indices.map(|_| Panel::new(places, channels)), true);
                output.write(y.pixels(piece.first, channels, columns), best, |best| {
                    sweep.each_row(&piece, |first @ [_, _, d, h, w], _| {
                        let values = input.read(x.pixels(first, channels, reach.len()), staged);
                        let origin = (d * x.shape[3] + h) * x.shape[4];
                        let row = Row { piece: &piece, taps, values: values.above(w), origin };
                        dispatch!(run.isa, contest::<T>(&row, best, places, is_first));
                        is_first = false;
                    });
                    for at in 0..if is_first { channels * columns } else { 0 } {
                        *best.line(at / channels).add(at % channels) = T::LOWEST;
                        places.inspect(|places| *places.start.add(at) = -T::ONE);
                    }
                });
                if let Some(((image, view), places)) = indices.zip(places) {
                    view.write(image.pixels(piece.first, channels, columns), whole, |to| {
                        dispatch!(run.isa, to_integers::<T>(places, to, &piece))
                    });
                }
            });
        })
    }

    unsafe fn backward(&self, run: &Run<'_>, indices: &Image) -> Result<()> {
        let sweep @ Sweep { images: [dy, dx], taps: [_, _, taps], pieces, .. } = &self.sweep;
        let [terms, places, output] =
            [Role::DY, Role::Indices, Role::DX].map(|role| run.view::<T>(role));
        let lengths = [sweep.row_len, sweep.row_len, pieces.area(), pieces.area()];
        run.share(
            pieces.len(),
            sweep.nanoseconds(),
            Arena::bytes::<T>(&lengths),
            &|steps, mut arena| {
                let [staged, staged_places, sums, result] = arena.take::<T, 4>(lengths);
                // SAFETY: as in `forward`. Indices are only compared.
                pieces.iter(steps).for_each(|piece| unsafe {
                    let (reach, Piece { first: [_, _, d, h, _], channels, columns }) =
                        (sweep.reach(&piece), piece);
                    let (origin, sums) =
                        ((d * dx.shape[3] + h) * dx.shape[4], Panel::new(sums, channels));
                    sums.start.write_bytes(0, channels * columns);
                    sweep.each_row(&piece, |first, _| {
                        let values = terms.read(dy.pixels(first, channels, reach.len()), staged);
                        let places = places
                            .read(indices.pixels(first, channels, reach.len()), staged_places);
                        let row =
                            Row { piece: &piece, taps, values: values.above(reach.start), origin };
                        dispatch!(run.isa, claim::<T>(&row, places.above(reach.start), sums));
                    });
                    output.emit(dx.pixels(piece.first, channels, columns), result, |to| {
                        dispatch!(run.isa, deliver::<T>(sums, to, &piece))
                    });
                });
            },
        )
    }
}

impl<T: Float> Layer for PixelMaximum<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match &self.indices {
                Some(indices) if self.sweep.images[0].role == Role::DY => {
                    self.backward(run, indices)
                }
                _ => self.forward(run),
            }
        }
    }

    fn explain(&self) -> String {
        format!("one row after another, in {}", self.sweep.pieces.describe())
    }
}

/// Lets a row's values replace the best so far, of which there is none before the first row.
#[inline(always)]
unsafe fn contest<S: Simd, T: Float>(
    row: &Row<'_, T>,
    best: Panel<T>,
    places: Option<Panel<T>>,
    is_first: bool,
) {
    let &Row { piece, taps, values, origin } = row;
    // SAFETY: the caller vouches for the processor, the piece, and the columns that it reads.
    unsafe {
        let step = T::from_constant(taps.step as f64);
        for (column, span) in taps.spans[piece.outputs()].iter().enumerate() {
            let first = if span.count > 0 { (origin + span.first) as isize } else { -1 };
            let first = Wide::splat(T::from_constant(first as f64));
            let (best, places) =
                (best.line(column), places.map(inlined!(|all: Panel<T>| all.line(column))));
            each(
                piece.channels,
                inlined!(|at: At<S, T>| {
                    let mut top = if is_first { Wide::splat(T::LOWEST) } else { at.load(best) };
                    let (mut here, mut place) = match places {
                        Some(places) if !is_first => (first, at.load(places)),
                        _ => (first, first),
                    };
                    for tap in 0..span.count {
                        let value = at.load(values.line(span.first + tap * taps.step));
                        // Only a NaN exceeds itself, and the first one stays.
                        let wins = value.exceeds(top).unless(top.exceeds(top));
                        top = value.choose(wins, top);
                        if places.is_some() {
                            (place, here) = (here.choose(wins, place), here + step);
                        }
                    }
                    at.store(best, top);
                    if let Some(places) = places {
                        at.store(places, place);
                    }
                }),
            );
        }
    }
}

#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instructions")]
unsafe fn to_integers<S: Simd, T: Float>(places: Panel<T>, to: Panel<i64>, piece: &Piece) {
    for column in 0..piece.columns {
        for at in 0..piece.channels {
            // SAFETY: the caller vouches for the panels, and each place is a small whole number.
            unsafe {
                let place: f64 = (*places.line(column).add(at)).into();
                *to.line(column).add(at) = place.to_int_unchecked();
            }
        }
    }
}

/// Adds to each element of a piece those of a row's gradients whose index is its own.
#[inline(always)]
unsafe fn claim<S: Simd, T: Float>(row: &Row<'_, T>, places: Panel<T>, sums: Panel<T>) {
    let &Row { piece, taps, values, origin } = row;
    // SAFETY: the caller vouches for the processor, the piece, and the columns that it reads.
    unsafe {
        for (column, span) in taps.spans[piece.outputs()].iter().enumerate() {
            let own = (origin + piece.first[4] + column) as isize;
            let own = Wide::splat(T::from_constant(own as f64));
            for reader in (0..span.count).map(|tap| span.first + tap * taps.step) {
                each(
                    piece.channels,
                    inlined!(|at: At<S, T>| {
                        let (place, term) =
                            (at.load(places.line(reader)), at.load(values.line(reader)));
                        let term = term.unless(place.exceeds(own)).unless(own.exceeds(place));
                        at.store(sums.line(column), at.load(sums.line(column)) + term);
                    }),
                );
            }
        }
    }
}

#[inline(always)]
unsafe fn deliver<S: Simd, T: Float>(from: Panel<T>, to: Sink<T>, piece: &Piece) {
    for line in 0..piece.columns {
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            to.fill(line, piece.channels, inlined!(|at: &At<S, T>| at.load(from.line(line))))
        };
    }
}
