//! Depthwise kernels for small square windows. They walk along one or two rows with the weights
//! at hand, loading each source once for all its taps.

#![allow(clippy::needless_range_loop, reason = "loops over registers must stay simple to unroll")]

use std::ops::Range;

use super::geometry::{AXES, Axis, Geometry};
use super::kernel::{Product, Tile, as_integers};
use super::spreading;
use crate::Isa;
use crate::simd::{Simd, Vector, inlined, vectorised, with_simd};

/// The axes that a window slides along: the last two.
pub(super) const SLIDING: Range<usize> = AXES - 2..AXES;

/// One of those axes of a region. Steps are in bytes.
pub(super) struct Side {
    pub positions: usize,
    /// The sources that are not padding, counted from the first position's nearest.
    pub inside: Range<usize>,
    /// 1 if a divisor puts the first position's nearest tap between two sources, and otherwise 0.
    pub skew: usize,
    pub source_step: isize,
    pub sums_step: isize,
    /// From the weights of the nearest tap to those of the next.
    pub tap_step: isize,
}

/// What each column of a [`Product`] is the corner of.
pub(super) struct Plane {
    pub sides: [Side; 2],
    /// For a source of bytes, whether they are signed, and their zero point.
    pub bytes: (bool, i32),
}

/// # Safety
/// The processor has the kernel's instructions, and the product is valid for the whole plane.
pub(super) type Slide = unsafe fn(&Product, &Plane);

/// The kernel for lanes of `f32`, if there is one. It can take a source of `bytes` in whole registers.
pub(super) fn kernel(isa: Isa, geometry: &Geometry, bytes: bool) -> Option<Slide> {
    fn wide<S: Simd>(window: (usize, isize, bool)) -> Option<Slide> {
        Some(match window {
            (3, 1, false) => slide::<S, 2, 2, 3, 1, false>,
            (3, 2, false) => slide::<S, 2, 2, 3, 2, false>,
            (3, 1, true) => slide::<S, 2, 2, 3, 1, true>,
            (3, 2, true) => slide::<S, 2, 2, 3, 2, true>,
            (5, 1, false) => slide::<S, 1, 1, 5, 1, false>,
            (5, 2, false) => slide::<S, 1, 1, 5, 2, false>,
            _ => return None,
        })
    }
    /// Reading whole cache lines of each position gains more than keeping the weights in registers.
    fn narrow<S: Simd>(window: (usize, isize, bool)) -> Option<Slide> {
        Some(match window {
            (3, 1, false) => slide::<S, 4, 1, 3, 1, false>,
            (3, 2, false) => slide::<S, 4, 1, 3, 2, false>,
            (3, 1, true) => slide::<S, 1, 2, 3, 1, true>,
            (3, 2, true) => slide::<S, 2, 2, 3, 2, true>,
            (5, 1, false) => slide::<S, 2, 1, 5, 1, false>,
            (5, 2, false) => slide::<S, 2, 1, 5, 2, false>,
            _ => return None,
        })
    }
    let [_, depth, height, width] = geometry.axes;
    let window = |axis: Axis| (axis.taps, axis.stride, axis.dilation.abs(), axis.divisor);
    let is_square = window(height) == window(width) && width.dilation.abs() == 1;
    let is_flat = depth.taps == 1 && depth.divisor == 1 && !depth.is_padded();
    if !(geometry.lanewise && is_flat && is_square) {
        return None;
    }
    match width.divisor {
        1 => with_simd!(isa, S => match const { size_of::<<S as Simd>::F32>() } {
            64 => wide::<S>((width.taps, width.stride, bytes)),
            _ => narrow::<S>((width.taps, width.stride, bytes)),
        }),
        2 if !bytes => spreading::kernel(isa, width.taps),
        _ => None,
    }
}

/// The [`Slide`] for `V` vectors by `ROWS` rows.
unsafe fn slide<
    S: Simd,
    const V: usize,
    const ROWS: usize,
    const TAPS: usize,
    const STRIDE: usize,
    const BYTES: bool,
>(
    product: &Product,
    plane: &Plane,
) {
    let ([down, _], width) = (&plane.sides, S::F32::LANES);
    // SAFETY: the caller vouches for the processor and the product. A walk keeps to its lanes, and
    // to the rows that are inside and that its positions meet.
    unsafe {
        for column in 0..product.columns {
            let [source, place] = product.column_offsets.map(|table| *table.add(column));
            for first in (0..down.positions).step_by(ROWS) {
                let (rows, start) = (ROWS.min(down.positions - first), first * STRIDE);
                let below = |bound: usize| {
                    (1 << bound.saturating_sub(start).min((rows - 1) * STRIDE + TAPS)) - 1
                };
                let band = Band {
                    product,
                    plane,
                    source: source.wrapping_add(down.source_step.wrapping_mul(start as isize)),
                    place: place + first as isize * down.sums_step,
                    rows,
                    inside: below(down.inside.end) & !below(down.inside.start),
                };
                let mut whole = product.lanes - product.lanes % (V * width);
                vectorised!(
                    S,
                    for lane in (0..whole).step_by(V * width) {
                        band.walk::<S, V, ROWS, TAPS, STRIDE, BYTES, false>(lane);
                    }
                );
                if const { V > 2 } && product.lanes - whole >= 2 * width {
                    vectorised!(S, band.walk::<S, 2, ROWS, TAPS, STRIDE, BYTES, false>(whole));
                    whole += 2 * width;
                }
                for lane in (whole..product.lanes).step_by(width) {
                    vectorised!(S, band.walk::<S, 1, ROWS, TAPS, STRIDE, BYTES, true>(lane));
                }
            }
        }
    }
}

/// A few rows of positions.
struct Band<'a> {
    product: &'a Product,
    plane: &'a Plane,
    source: isize,
    place: isize,
    rows: usize,
    /// A bit for each row of sources that is to be read.
    inside: u32,
}

impl Band<'_> {
    /// As unsafe as a [`Slide`].
    #[inline(always)]
    unsafe fn walk<
        S: Simd,
        const V: usize,
        const ROWS: usize,
        const TAPS: usize,
        const STRIDE: usize,
        const BYTES: bool,
        const MASKED: bool,
    >(
        &self,
        lane: usize,
    ) {
        let (&Self { product, rows, inside, .. }, [down, along]) = (self, &self.plane.sides);
        let (width, lag) = (S::F32::LANES, (TAPS - 1) / STRIDE);
        let end = along.inside.end.min((along.positions - 1) * STRIDE + TAPS);
        let (columns, is_plain) = (along.inside.start..end, product.finish.is_none());
        let (row_step, column_step) = (down.source_step, along.source_step);
        let (below, beside, output) = (down.sums_step, along.sums_step, product.sums);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let mask = S::F32::mask(if MASKED { width.min(product.lanes - lane) } else { width });
            let tile = Tile::<S::F32, V, ROWS> { product, skipped: size_of::<f32>() * lane, mask };
            // A byte that is put into the last bits of 2^23 is added to it.
            let (is_signed, zero) = self.plane.bytes;
            let flip = S::F32::splat(8_388_608.0 + if is_signed { 128.0 } else { 0.0 });
            let shift = S::F32::splat(-flip.first() - zero as f32);
            let load = inlined!(|from: *const u8, i: usize| match BYTES {
                true => S::load_bytes(from.add(i * width)).xor(flip).add(shift),
                false => tile.load(from, i, MASKED),
            });
            let mut weights = [[[S::F32::zero(); V]; TAPS]; TAPS];
            for y in 0..TAPS {
                for x in 0..TAPS {
                    let tap = y as isize * down.tap_step + x as isize * along.tap_step;
                    for i in 0..V {
                        weights[y][x][i] =
                            tile.load(product.rows.offset(tap).add(tile.skipped), i, MASKED);
                    }
                }
            }
            // The sums of the position that starts at this step, of the one before it, and so on.
            let mut sums = [[[S::F32::zero(); V]; ROWS]; TAPS];
            let skipped = if BYTES { lane } else { tile.skipped };
            let (mut from, mut place) =
                (product.source.wrapping_offset(self.source).wrapping_add(skipped), self.place);
            for step in 0..along.positions + lag {
                for phase in 0..STRIDE {
                    if columns.contains(&(step * STRIDE + phase)) {
                        // Written out, because the compiler leaves a loop of this size rolled.
                        macro_rules! take {
                            ($($line:literal)*) => {$(
                                if $line < (ROWS - 1) * STRIDE + TAPS && inside & 1 << $line != 0 {
                                    for i in 0..V {
                                        let value = load(from.wrapping_offset(row_step.wrapping_mul($line)), i);
                                        for row in 0..ROWS {
                                            let y = usize::wrapping_sub($line, row * STRIDE);
                                            for age in 0..TAPS {
                                                let x = age * STRIDE + phase;
                                                if y < TAPS && x < TAPS {
                                                    sums[age][row][i] = value.mul_add(weights[y][x][i], sums[age][row][i]);
                                                }
                                            }
                                        }
                                    }
                                }
                            )*};
                        }
                        take!(0 1 2 3 4);
                    }
                    from = from.wrapping_offset(column_step);
                }
                if step >= lag {
                    let places = inlined!(|row: usize| place + row as isize * below);
                    if BYTES {
                        for sum in sums[lag].as_flattened_mut() {
                            *sum = as_integers(*sum);
                        }
                    }
                    match is_plain || BYTES {
                        true => tile.put(output, sums[lag], rows, places, !MASKED),
                        false => tile.store(sums[lag], rows, places, !MASKED),
                    }
                    place = place.wrapping_add(beside);
                }
                for age in (0..lag).rev() {
                    sums[age + 1] = sums[age];
                }
                sums[0] = [[S::F32::zero(); V]; ROWS];
            }
        }
    }
}
