//! Depthwise kernels for the data gradient of stride 2. They compute all four phases of the stride
//! together, from the same few sources, and so write the output in order.

#![allow(clippy::needless_range_loop, reason = "loops over registers must stay simple to unroll")]

use super::kernel::{Product, Tile};
use super::sliding::{Plane, Side, Slide};
use crate::Isa;
use crate::simd::{Simd, Vector, inlined, vectorised, with_simd};

/// The most sources that a position meets along one axis.
const REACH: usize = 3;

/// The kernel for lanes of `f32` and a square window, if there is one.
pub(super) fn kernel(isa: Isa, taps: usize) -> Option<Slide> {
    with_simd!(isa, S => Some(match taps {
        3 => spread::<S, 3> as Slide,
        4 => spread::<S, 4>,
        5 => spread::<S, 5>,
        _ => return None,
    }))
}

/// Two neighbouring positions along one axis. The second meets the even taps, counted from the
/// nearest, and the first the odd ones. Tap `t` meets the pair's source `t / 2`.
#[derive(Clone, Copy)]
struct Pair {
    source: isize,
    /// Of the second position.
    place: isize,
    /// Whether the region has the position for each remainder of a tap.
    is_wanted: [bool; 2],
    is_inside: [bool; REACH],
}

impl Pair {
    #[inline(always)]
    fn each(side: &Side, taps: usize) -> impl Iterator<Item = Self> {
        let end = side.inside.end.min((side.positions + taps - 2 - side.skew) / 2 + 1);
        (0..(side.positions - side.skew) / 2 + 1).map(move |index| {
            let second = 2 * index + side.skew;
            Self {
                source: side.source_step.wrapping_mul(index as isize),
                place: side.sums_step.wrapping_mul(second as isize),
                is_wanted: [second < side.positions, second > 0],
                is_inside: [0, 1, 2].map(|at| (side.inside.start..end).contains(&(index + at))),
            }
        })
    }

    #[inline(always)]
    fn is_whole(&self, taps: usize) -> bool {
        self.is_wanted == [true; 2] && self.is_inside[0] && self.is_inside[(taps - 1) / 2]
    }
}

/// A [`Slide`].
unsafe fn spread<S: Simd, const TAPS: usize>(product: &Product, plane: &Plane) {
    let ([down, along], width) = (&plane.sides, S::F32::LANES);
    // SAFETY: the caller vouches for the processor and the product. A square keeps to its lanes, to
    // the sources that are inside and to the positions that are wanted.
    unsafe {
        vectorised!(S, {
            let product = &{ *product };
            let whole = if product.finish.is_none() { product.lanes / (2 * width) } else { 0 };
            for column in 0..product.columns {
                let corner = product.column_offsets.map(|table| *table.add(column));
                for rows in Pair::each(down, TAPS) {
                    for columns in Pair::each(along, TAPS) {
                        let square = Square { product, plane, corner, pairs: [rows, columns] };
                        let is_whole = rows.is_whole(TAPS) && columns.is_whole(TAPS);
                        let quick = if is_whole { whole } else { 0 };
                        for index in 0..quick {
                            square.compute::<S::F32, 2, TAPS, false>(index * 2 * width);
                        }
                        for lane in (quick * 2 * width..product.lanes).step_by(width) {
                            square.compute::<S::F32, 1, TAPS, true>(lane);
                        }
                    }
                }
            }
        });
    }
}

/// Two by two positions.
struct Square<'a> {
    product: &'a Product,
    plane: &'a Plane,
    /// The plane's offsets in the source and in the sums.
    corner: [isize; 2],
    pairs: [Pair; 2],
}

impl Square<'_> {
    /// As unsafe as a [`Slide`]. Unless it is `CAREFUL`, the pairs and the vectors are whole, and
    /// there is nothing to finish.
    #[inline(always)]
    unsafe fn compute<X: Vector, const V: usize, const TAPS: usize, const CAREFUL: bool>(
        &self,
        lane: usize,
    ) {
        let &Self { product, corner, pairs: [rows, columns], .. } = self;
        let ([down, along], lanes) = (&self.plane.sides, X::LANES.min(product.lanes - lane));
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let skipped = size_of::<f32>() * lane;
            let tile = Tile::<X, V, 1> { product, skipped, mask: X::mask(lanes) };
            let load = inlined!(|start: *const u8, offset: isize, i: usize| {
                tile.load(start.wrapping_offset(offset).wrapping_add(skipped), i, CAREFUL)
            });
            let first = corner[0].wrapping_add(rows.source).wrapping_add(columns.source);
            let mut sums = [[[X::zero(); V]; 2]; 2];
            for y in 0..TAPS {
                for x in 0..TAPS {
                    if CAREFUL && !(rows.is_inside[y / 2] && columns.is_inside[x / 2]) {
                        continue;
                    }
                    let tap = y as isize * down.tap_step + x as isize * along.tap_step;
                    let source = first
                        .wrapping_add(down.source_step.wrapping_mul(y as isize / 2))
                        .wrapping_add(along.source_step.wrapping_mul(x as isize / 2));
                    for i in 0..V {
                        let sum = &mut sums[y % 2][x % 2][i];
                        *sum = load(product.source, source, i)
                            .mul_add(load(product.rows, tap, i), *sum);
                    }
                }
            }
            let second = corner[1].wrapping_add(rows.place).wrapping_add(columns.place);
            for y in [1, 0] {
                for x in [1, 0] {
                    let back = y as isize * down.sums_step + x as isize * along.sums_step;
                    let place = inlined!(|_| second.wrapping_sub(back));
                    if !CAREFUL {
                        tile.put(product.sums, [sums[y][x]], 1, place, true);
                    } else if rows.is_wanted[y] && columns.is_wanted[x] {
                        tile.store([sums[y][x]], 1, place, lanes == X::LANES);
                    }
                }
            }
        }
    }
}
