//! Maximum pooling and its gradient.

use std::marker::PhantomData;

use wootz_core::nn::{NnProblem, Pool, PoolAxis, Role, Window};
use wootz_core::{DType, Result};

use super::taps::{Taps, inside};
use super::{Image, Pieces};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run, operand, patch_area};
use crate::nn::view::{Arena, Panel, Region};
use crate::nn::wide::{Float, dispatch};
use crate::simd::{MAX_LANES, Simd};
use crate::strip::Number;

pub(in crate::nn) struct Maximum<T> {
    images: [Image; 2],
    indices: Option<Image>,
    taps: [Taps<f32>; 3],
    pieces: Pieces,
    /// The windows along a row and their size, if lanes are columns rather than channels.
    sliding: Option<(Window, usize)>,
    /// What an empty window gives.
    least: T,
}

impl<T: Number + PartialOrd> Maximum<T> {
    pub fn new(machine: &Machine, problem: &NnProblem, pool: &Pool) -> Result<Self> {
        let images @ [x, y] = Image::pair(problem);
        let sliding = match pool.axes.last() {
            Some(&PoolAxis::Sliding { window, size, .. }) if size <= x.shape[4] => {
                (!x.favours_channels(y.shape[4])).then_some((window, size))
            }
            _ => None,
        };
        let area = patch_area::<T>(machine);
        let channels = if sliding.is_some() { 1 } else { x.shape[1].min(area / 4).max(1) };
        let least = match problem.inputs()[0].dtype {
            DType::I8 => T::from_constant(i8::MIN.into()),
            DType::I16 => T::from_constant(i16::MIN.into()),
            DType::I32 => T::from_constant(i32::MIN.into()),
            _ => T::LOWEST,
        };
        Ok(Self {
            images,
            indices: operand(problem, Role::Indices).map(Image::new),
            taps: Taps::pool(pool, [&x, &y], false)?,
            pieces: Pieces::new(&y, channels, area / channels),
            sliding,
            least,
        })
    }
}

impl<T: Number + PartialOrd> Layer for Maximum<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { images: [x, y], taps: [depth, height, width], pieces, .. } = self;
        let (input, output) = (run.view::<T>(Role::X), run.view::<T>(Role::Y));
        let indices = self.indices.zip(run.find::<i64>(Role::Indices));
        let (area, time) = (pieces.area(), x.elements() + y.elements());
        let scratch = Arena::bytes::<T>(&[area; 2]) + Arena::bytes::<i64>(&[area]);
        run.share(pieces.len(), time, scratch, &|steps, mut arena| {
            let ([best, staged], [places]) =
                (arena.take::<T, 2>([area; 2]), arena.take::<i64, 1>([area]));
            // SAFETY: the caller vouches for the operands, taps lie in the input, pieces are
            // disjoint, and no line is longer than a piece.
            pieces.iter(steps).for_each(|piece| unsafe {
                let ([_, _, d, h, first], lanes) = (piece.first, piece.channels);
                (0..lanes * piece.columns)
                    .for_each(|at| (*best.add(at), *places.add(at)) = (self.least, -1));
                let rows = depth.of(d).flat_map(|(d, _)| height.of(h).map(move |(h, _)| (d, h)));
                for (d, h) in rows {
                    // Lanes from `to` on meet the inputs from column `w` on.
                    let meet = |to: usize, w: usize, count: usize, axis: usize, step: usize| {
                        let region = Region::line(
                            x.offset(piece.at([d, h, w])),
                            count,
                            x.strides[axis] * step as isize,
                        );
                        let values = input.read(region, staged).start;
                        let place = ((d * x.shape[3] + h) * x.shape[4] + w) as i64;
                        let places =
                            (places.add(to), place, if axis == 4 { step as i64 } else { 0 });
                        dispatch!(run.isa, contest::<T>(best.add(to), places, values, count));
                    };
                    let Some((Window { stride, dilation, before }, size)) = self.sliding else {
                        for (column, output) in piece.outputs().enumerate() {
                            width
                                .of(output)
                                .for_each(|(w, _)| meet(column * lanes, w, lanes, 1, 1));
                        }
                        continue;
                    };
                    for tap in 0..size {
                        let origin = (first * stride + tap * dilation) as isize - before;
                        let some = inside(origin, stride, piece.columns, x.shape[4] as isize);
                        if !some.is_empty() {
                            let w = (origin + (some.start * stride) as isize) as usize;
                            meet(
                                some.start,
                                w,
                                some.len(),
                                4,
                                if some.len() > 1 { stride } else { 1 },
                            );
                        }
                    }
                }
                output.store(piece.region(y), Panel::new(best, lanes));
                if let Some((image, view)) = &indices {
                    view.store(piece.region(image), Panel::new(places, lanes));
                }
            });
        })
    }

    fn explain(&self) -> String {
        format!("one tap after another, in {}", self.pieces.describe())
    }
}

/// Lets each value, whose place is `first + lane * step`, replace the best so far.
#[inline(always)]
#[allow(
    clippy::eq_op,
    clippy::extra_unused_type_parameters,
    reason = "only a NaN differs from itself"
)]
unsafe fn contest<S: Simd, T: Number + PartialOrd>(
    best: *mut T,
    (places, first, step): (*mut i64, i64, i64),
    values: *const T,
    count: usize,
) {
    for lane in 0..count {
        // SAFETY: the caller vouches for `count` of each.
        unsafe {
            let (old, place, new) = (*best.add(lane), *places.add(lane), *values.add(lane));
            let wins = (place < 0) | (new > old) | ((new != new) & (old == old));
            *best.add(lane) = std::hint::select_unpredictable(wins, new, old);
            *places.add(lane) =
                std::hint::select_unpredictable(wins, first + lane as i64 * step, place);
        }
    }
}

/// Each step adds up whole planes of a few channels, in scratch.
pub(in crate::nn) struct MaximumGradient<T> {
    /// `DY`, the indices and `DX`.
    images: [Image; 3],
    channels: usize,
    arithmetic: PhantomData<T>,
}

impl<T: Float> MaximumGradient<T> {
    pub fn new(machine: &Machine, problem: &NnProblem) -> Self {
        let ([dy, dx], indices) =
            (Image::pair(problem), Image::new(problem.input(Role::Indices).1));
        let plane = dx.shape[2..].iter().product::<usize>() * size_of::<T>();
        let cached = (machine.caches.l2 / 2 / plane / MAX_LANES).clamp(1, 8) * MAX_LANES;
        let side_by_side = dx.favours_channels(dx.shape[4]) && plane <= 1 << 19;
        let channels = if side_by_side { cached.min(dx.shape[1]) } else { 1 };
        Self { images: [dy, indices, dx], channels, arithmetic: PhantomData }
    }
}

impl<T: Float> Layer for MaximumGradient<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let [dy, indices, dx] = &self.images;
        let (terms, output) = (run.view::<T>(Role::DY), run.view::<T>(Role::DX));
        let (places, [batch, channels, depth, height, width]) =
            (run.view::<i64>(Role::Indices), dx.shape);
        let (plane, bands, row) =
            (depth * height * width, channels.div_ceil(self.channels), dy.shape[4] * self.channels);
        let lengths = [plane * self.channels, row];
        let scratch = Arena::bytes::<T>(&lengths) + Arena::bytes::<i64>(&[row]);
        run.share(batch * bands, dx.elements() + dy.elements(), scratch, &|steps, mut arena| {
            let ([sums, staged], [staged_places]) =
                (arena.take::<T, 2>(lengths), arena.take::<i64, 1>([row]));
            // SAFETY: the caller vouches for the operands, steps have their own planes, and indices
            // are checked.
            steps.for_each(|step| unsafe {
                let (n, c) = (step / bands, step % bands * self.channels);
                let lanes = self.channels.min(channels - c);
                let rows = |image: &Image| {
                    let [_, _, depth, height, width] = image.shape;
                    (0..if width == 0 { 0 } else { depth * height })
                        .map(move |row| [n, c, row / height, row % height, 0])
                };
                sums.write_bytes(0, plane * lanes);
                for first in rows(dy) {
                    let region = dy.region(first, lanes, dy.shape[4]);
                    let terms = terms.read(region, staged);
                    let places =
                        places.read(indices.region(first, lanes, dy.shape[4]), staged_places);
                    for line in 0..region.lines {
                        for at in 0..region.count {
                            let place = *places.line(line).add(at) as u64;
                            if place < plane as u64 {
                                let sum = sums
                                    .add(place as usize * lanes + if lanes == 1 { 0 } else { at });
                                *sum = *sum + *terms.line(line).add(at);
                            }
                        }
                    }
                }
                for (row, first) in rows(dx).enumerate() {
                    output.store(
                        dx.region(first, lanes, width),
                        Panel::new(sums.add(row * width * lanes), lanes),
                    );
                }
            });
        })
    }

    fn explain(&self) -> String {
        format!("whole planes of {} channels, added up in scratch", self.channels)
    }
}
