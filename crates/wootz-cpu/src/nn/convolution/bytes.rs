//! Factors of 8 bits.
//!
//! A lane holds four neighbouring channels: unsigned ones of the source, and signed weights. The
//! other kinds get there by a flip of the top bit, which also moves their zero points. Those are
//! taken out of the finished sums, as `Σ x w - zx Σ w - zw Σ (x - zx)`.
//! Lanewise convolutions instead subtract the zero points first, and add up in `f32`.

use std::array::from_fn;

use wootz_core::nn::{NnProblem, Role};
use wootz_core::{Arguments, DType};

use super::kernel::{Product, Runs};
use super::tiles;
use crate::Isa;
use crate::simd::{vectorised, with_simd};

/// The channels in a lane.
pub(super) const QUAD: usize = 4;
/// The most lanes of a panel of quads.
pub(super) const WIDEST: usize = 64;
const TOP_BIT: u8 = 0x80;

/// The zero points of one factor.
#[derive(Clone, Copy)]
pub(super) struct Zeros {
    pub is_signed: bool,
    /// Which input they are, and their strides.
    input: Option<(usize, [isize; 2])>,
}

impl Zeros {
    /// The source's and the weights', if those are bytes.
    pub fn of(problem: &NnProblem) -> Option<[Self; 2]> {
        let factors = problem.inputs();
        factors[0].dtype.is_integral().then(|| {
            from_fn(|factor| Self {
                is_signed: factors[factor].dtype == DType::I8,
                input: problem
                    .find_input([Role::XZero, Role::WZero][factor])
                    .map(|(index, zeros)| (index, [zeros.stride(0), zeros.stride(1)])),
            })
        })
    }

    pub fn is_given(&self) -> bool {
        self.input.is_some()
    }

    pub fn varies_along(&self, axis: usize) -> bool {
        self.input.is_some_and(|(_, strides)| strides[axis] != 0)
    }

    /// # Safety
    /// The arguments are those of a run, and the index is within the zero points' shape.
    #[inline]
    pub unsafe fn get(&self, arguments: &Arguments<'_>, [i, j]: [usize; 2]) -> i32 {
        let Some((input, strides)) = self.input else { return 0 };
        // SAFETY: the caller vouches for the index.
        let byte = unsafe {
            *arguments.inputs[input].offset(i as isize * strides[0] + j as isize * strides[1])
        };
        if self.is_signed { i32::from(byte as i8) } else { i32::from(byte) }
    }
}

/// Turns signed bytes into unsigned ones that are greater by 128, or back.
pub(super) fn flip(isa: Isa, bytes: &mut [u8]) {
    // SAFETY: a plan's instruction set is the processor's.
    with_simd!(isa, S => unsafe { vectorised!(S, bytes.iter_mut().for_each(|byte| *byte ^= TOP_BIT)) });
}

/// Puts the sum of each lane's weights into the last row of a panel.
pub(super) fn total_weights(isa: Isa, panel: &mut [i32], lanes: usize) {
    let (rows, totals) = panel.split_at_mut(panel.len() - lanes);
    totals.fill(0);
    // SAFETY: a plan's instruction set is the processor's.
    with_simd!(isa, S => unsafe {
        vectorised!(S, for row in rows.chunks_exact(lanes) {
            for (total, &quad) in totals.iter_mut().zip(row) {
                *total = total.wrapping_add((quad << 24 >> 24) + (quad << 16 >> 24) + (quad << 8 >> 24) + (quad >> 24));
            }
        })
    });
}

/// Subtracts `zeros` from the start of each row of `pitch` values.
pub(super) fn centre(isa: Isa, values: &mut [f32], pitch: usize, zeros: impl Iterator<Item = i32>) {
    let mut listed = [0.0; tiles::WIDEST];
    listed.iter_mut().zip(zeros).for_each(|(place, zero)| *place = zero as f32);
    // SAFETY: a plan's instruction set is the processor's.
    with_simd!(isa, S => unsafe {
        vectorised!(S, for row in values.chunks_exact_mut(pitch) {
            row.iter_mut().zip(&listed).for_each(|(value, zero)| *value -= zero);
        })
    });
}

/// Replaces each lane of each column's sums by `update(sum, lane, prepare(column))`.
///
/// # Safety
/// The product is valid and its sums are written, and the processor has `isa`.
#[inline(always)]
unsafe fn update_sums(
    isa: Isa,
    product: &Product,
    prepare: impl Fn(usize) -> i32,
    update: impl Fn(i32, usize, i32) -> i32,
) {
    // SAFETY: the caller's promise is passed on.
    with_simd!(isa, S => unsafe {
        vectorised!(S, for column in 0..product.columns {
            let (sums, own) = (product.sums.offset(*product.column_offsets[1].add(column)).cast::<i32>(), prepare(column));
            let mut at = 0;
            // Loading a whole vector before storing any of it lets the compiler vectorise.
            while at + 16 <= product.lanes {
                sums.add(at).cast::<[i32; 16]>().write(from_fn(|lane| update(*sums.add(at + lane), at + lane, own)));
                at += 16;
            }
            (at..product.lanes).for_each(|lane| *sums.add(lane) = update(*sums.add(lane), lane, own));
        })
    });
}

/// Takes the zero points out of sums of quads.
///
/// # Safety
/// As for [`update_sums`]. `totals` has each lane's sum of weights, and the product has every
/// step unless the source's zero point is 0.
pub(super) unsafe fn correct(
    isa: Isa,
    product: &Product,
    totals: *const i32,
    source_zero: i32,
    weight_zeros: &[i32; WIDEST],
) {
    let is_symmetric = weight_zeros.iter().all(|&zero| zero == 0);
    if is_symmetric && source_zero == 0 {
        return;
    }
    // SAFETY: each lane has a total, and the tables lead to quads of the source.
    unsafe {
        let shifts: [i32; WIDEST] =
            from_fn(|lane| (*totals.add(lane.min(product.lanes - 1))).wrapping_mul(source_zero));
        if is_symmetric {
            return update_sums(
                isa,
                product,
                |_| 0,
                |sum, lane, _| sum.wrapping_sub(*shifts.get_unchecked(lane)),
            );
        }
        let centred_total = |column: usize| {
            let first = product.source.wrapping_offset(*product.column_offsets[0].add(column));
            let Runs { count, starts, length, steps } = product.runs;
            let run = |run: usize| {
                (0..length as isize).map(move |at| *starts[1].add(run) + at * steps[1])
            };
            (0..count).flat_map(run).fold(0_i32, |total, step| {
                let quad = first.wrapping_offset(step).cast::<[u8; QUAD]>().read();
                total.wrapping_add(quad.iter().map(|&byte| i32::from(byte) - source_zero).sum())
            })
        };
        update_sums(isa, product, centred_total, |sum, lane, total| {
            sum.wrapping_sub(*shifts.get_unchecked(lane))
                .wrapping_sub(weight_zeros.get_unchecked(lane).wrapping_mul(total))
        });
    }
}
