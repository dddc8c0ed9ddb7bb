//! The matrix engine's register tile, with loops that suit a window: a sum is a few runs of evenly
//! spaced steps, and one call does a whole row of tiles.

#![allow(clippy::needless_range_loop, reason = "loops over registers must stay simple to unroll")]

use std::ops::Range;
use std::ptr::null;

use super::geometry::{AXES, tabulate};
use crate::hardware::LINE;
use crate::matrix::kernel::Product as Instruction;
use crate::simd::{
    MAX_LANES, Real, Simd, Vector, inlined, prefetch_far, prefetch_near, vectorised,
};

/// What a step multiplies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// Every lane by one number of each column.
    Broadcast,
    /// Each lane by its own number of each column.
    Lanewise,
    /// A vector for each of a few lanes by a vector of each column. These are added up at the end.
    Dots,
}

const BROADCAST: u8 = Form::Broadcast as u8;
const LANEWISE: u8 = Form::Lanewise as u8;
const DOTS: u8 = Form::Dots as u8;

/// `sums[column][lane] = Σ rows[step][lane] * source[column][step]`. Offsets are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub lanes: usize,
    pub rows: *const u8,
    pub source: *const u8,
    pub sums: *mut u8,
    /// Whether the sums are added to.
    pub adds: bool,
    /// Whether each tile asks for the lines that the next one stores to.
    pub prefetches_sums: bool,
    pub runs: Runs,
    pub columns: usize,
    /// Each column's offset in the source and in the sums.
    pub column_offsets: [*mut isize; 2],
    pub finish: Finish,
}

/// The steps of a sum. Each pair is for the rows and the source.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub count: usize,
    pub starts: [*mut isize; 2],
    pub length: usize,
    pub steps: [isize; 2],
}

impl Runs {
    /// The steps of a nest, the last axis fastest, in the longest runs that there are.
    ///
    /// # Safety
    /// Each of `starts` has room for the nest's volume, or that of all but its last axis.
    pub unsafe fn new(
        starts: [*mut isize; 2],
        mut extents: [usize; AXES],
        strides: [[isize; AXES]; 2],
    ) -> Self {
        let (mut length, mut steps) = (1, [0; 2]);
        for axis in (0..AXES).rev() {
            let own = strides.map(|strides| strides[axis]);
            if length == 1 {
                steps = own;
            } else if extents[axis] != 1 && own != steps.map(|step| step * length as isize) {
                break;
            }
            length *= std::mem::replace(&mut extents[axis], 1);
        }
        // SAFETY: the last axis is always part of a run.
        (0..2).for_each(|side| unsafe { tabulate(starts[side], 0, extents, strides[side]) });
        let count = if length == 0 { 0 } else { extents.iter().product() };
        Self { count, starts, length, steps }
    }
}

/// `relu(sum * scale + addend + addend)`, or any part of it, on the way out of the registers.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    /// One for each lane, or null.
    pub scale: *const u8,
    /// Null, or one for each lane, or with the flag laid out like the sums.
    pub addends: [(*const u8, bool); 2],
    pub relu: bool,
    /// Whether the sums are whole numbers in `f32`, to be stored as `i32`.
    pub as_integers: bool,
}

impl Finish {
    pub const NONE: Self =
        Self { scale: null(), addends: [(null(), false); 2], relu: false, as_integers: false };

    pub fn is_none(&self) -> bool {
        self.scale.is_null() && self.addends[0].0.is_null() && !self.relu && !self.as_integers
    }
}

/// An address that is prefetched at each step, and moves on by so many bytes.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub at: *const u8,
    pub step: usize,
}

/// Computes some lanes of some columns, which are whole tiles. Only a [`Form::Lanewise`] kernel
/// takes more lanes than its tile has, and then they too are whole tiles.
///
/// # Safety
/// The processor has the kernel's instructions, and the product's pointers and tables are valid.
pub(super) type Kernel = unsafe fn(&Product, Range<usize>, Range<usize>, &mut Cursor);

/// The [`Kernel`] for `V` vectors by `N` columns.
pub(super) unsafe fn tiles<
    S: Simd,
    T: Real,
    P: Instruction<T::Vector<S>>,
    const V: usize,
    const N: usize,
    const FORM: u8,
>(
    product: &Product,
    lanes: Range<usize>,
    columns: Range<usize>,
    cursor: &mut Cursor,
) {
    let width = V * T::Vector::<S>::LANES;
    // SAFETY: the caller vouches for the processor and the product.
    unsafe {
        vectorised!(S, {
            let missing = if FORM == DOTS { 0 } else { width.saturating_sub(lanes.len()) };
            let (mask, mut ahead) = (T::Vector::<S>::mask(width / V - missing), *cursor);
            for first in columns.step_by(N) {
                let [sources, places] =
                    product.column_offsets.map(|table| table.add(first).cast::<[isize; N]>());
                if FORM == BROADCAST && product.prefetches_sums && first + 2 * N <= product.columns
                {
                    for &place in &*places.add(1) {
                        for line in (0..width * size_of::<T>()).step_by(LINE) {
                            prefetch_near(product.sums.wrapping_offset(place).wrapping_add(line));
                        }
                    }
                }
                for lane in lanes.clone().step_by(width) {
                    let skipped = if FORM == LANEWISE { lane * size_of::<T>() } else { 0 };
                    let tile = Tile::<T::Vector<S>, V, N> { product, skipped, mask };
                    let sums = match missing {
                        0 => tile.multiply::<P, FORM, false>(*sources, &mut ahead),
                        _ => tile.multiply::<P, FORM, true>(*sources, &mut ahead),
                    };
                    match FORM {
                        DOTS => tile.store_totals(sums, &*places),
                        _ => tile.store(sums, N, inlined!(|j: usize| (*places)[j]), missing == 0),
                    }
                    if FORM != LANEWISE {
                        break;
                    }
                }
            }
            *cursor = ahead;
        });
    }
}

/// Its methods are as unsafe as a [`Kernel`].
pub(super) struct Tile<'a, X: Vector, const V: usize, const N: usize> {
    pub product: &'a Product,
    /// The bytes of the lanes before this tile's.
    pub skipped: usize,
    /// The lanes of the last vector.
    pub mask: X::Mask,
}

impl<X: Vector, const V: usize, const N: usize> Tile<'_, X, V, N> {
    #[inline(always)]
    pub unsafe fn load(&self, start: *const u8, vector: usize, is_masked: bool) -> X {
        // SAFETY: the caller vouches for the lanes.
        unsafe {
            let from = start.add(vector * size_of::<X>()).cast();
            if is_masked && vector == V - 1 {
                X::load_masked(from, self.mask)
            } else {
                X::load(from)
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply<P: Instruction<X>, const FORM: u8, const MASKED: bool>(
        &self,
        sources: [isize; N],
        ahead: &mut Cursor,
    ) -> [[X; V]; N] {
        let &Product { rows, source, runs: Runs { count, starts, length, steps }, .. } =
            self.product;
        // SAFETY: the caller vouches for the processor, and the tables lead to the operands.
        unsafe {
            let columns = sources.map(|at| source.wrapping_offset(at).wrapping_add(self.skipped));
            let mut sums = [[X::zero(); V]; N];
            for run in 0..count {
                let mut row = rows.offset(*starts[0].add(run)).add(self.skipped);
                let (mut at, mut left) = (*starts[1].add(run), length);
                loop {
                    let mut vectors = [X::zero(); V];
                    for i in 0..V {
                        vectors[i] = self.load(row, i, MASKED);
                    }
                    for j in 0..N {
                        let column = columns[j].wrapping_offset(at);
                        let factor = match FORM {
                            BROADCAST => X::splat(column.cast::<X::Scalar>().read_unaligned()),
                            DOTS => X::load(column.cast()),
                            _ => X::zero(),
                        };
                        for i in 0..V {
                            sums[j][i] = match FORM {
                                LANEWISE => {
                                    self.load(column, i, MASKED).mul_add(vectors[i], sums[j][i])
                                }
                                _ => P::add_to(sums[j][i], vectors[i], factor),
                            };
                        }
                    }
                    if FORM == BROADCAST {
                        prefetch_far(ahead.at);
                        ahead.at = ahead.at.wrapping_add(ahead.step);
                    }
                    // Left alone, the compiler gives each column a counter of its own.
                    at = crate::strip::keep_rolled(at.wrapping_add(steps[1]) as usize) as isize;
                    (row, left) = (row.wrapping_offset(steps[0]), left - 1);
                    if left == 0 {
                        break;
                    }
                }
            }
            sums
        }
    }

    /// Stores the first `count` columns, each at its offset in the sums.
    #[inline(always)]
    pub unsafe fn store(
        &self,
        mut sums: [[X; V]; N],
        count: usize,
        place: impl Fn(usize) -> isize,
        is_whole: bool,
    ) {
        let &Product { sums: output, adds, ref finish, .. } = self.product;
        // SAFETY: the caller vouches for the processor, and the mask keeps to the lanes.
        unsafe {
            macro_rules! update {
                (|$sum:ident, $i:pat_param, $place:pat_param| $value:expr) => {
                    for j in 0..N {
                        for i in 0..V {
                            let ($sum, $i, $place) = (sums[j][i], i, place(j.min(count - 1)));
                            sums[j][i] = $value;
                        }
                    }
                };
            }
            let load = inlined!(|start: *const u8, place: isize, i: usize| {
                self.load(start.offset(place).add(self.skipped), i, true)
            });
            if adds {
                update!(|sum, i, place| sum.add(load(output, place, i)));
            }
            if !finish.scale.is_null() {
                update!(|sum, i, _| sum.mul(load(finish.scale, 0, i)));
            }
            for &(addend, is_full) in finish.addends.iter().take_while(|addend| !addend.0.is_null())
            {
                update!(|sum, i, place| sum.add(load(addend, place & -isize::from(is_full), i)));
            }
            if finish.relu {
                update!(|sum, _, _| rectified(sum));
            }
            if finish.as_integers {
                update!(|sum, _, _| as_integers(sum));
            }
            self.put(output, sums, count, place, is_whole);
        }
    }

    /// As [`Self::store`], with the sums as they are.
    #[inline(always)]
    pub unsafe fn put(
        &self,
        output: *mut u8,
        sums: [[X; V]; N],
        count: usize,
        place: impl Fn(usize) -> isize,
        is_whole: bool,
    ) {
        // SAFETY: the caller vouches for the processor, and the mask keeps to the lanes.
        unsafe {
            for j in 0..N {
                if j == count {
                    break;
                }
                for i in 0..V {
                    let to = output.offset(place(j)).add(self.skipped + i * size_of::<X>()).cast();
                    match i < V - 1 || is_whole {
                        true => sums[j][i].store(to),
                        false => sums[j][i].store_masked(to, self.mask),
                    }
                }
            }
        }
    }

    /// Takes no [`Finish`].
    #[inline(always)]
    unsafe fn store_totals(&self, sums: [[X; V]; N], places: &[isize; N]) {
        // SAFETY: the caller vouches for the processor, and each column has `V` sums.
        unsafe {
            for j in 0..N {
                for i in 0..V {
                    let mut total = sums[j][i];
                    for distance in [8, 4, 2, 1] {
                        if distance < X::LANES {
                            total = total.add(total.exchange(distance));
                        }
                    }
                    let to = self.product.sums.offset(places[j]).cast::<X::Scalar>().add(i);
                    *to = if self.product.adds { *to + total.first() } else { total.first() };
                }
            }
        }
    }
}

/// # Safety
/// The processor has the vector's instructions, and each lane is an `f32` that an `i32` holds.
#[inline(always)]
pub(super) unsafe fn as_integers<X: Vector>(value: X) -> X {
    let mut lanes = [0_f32; MAX_LANES];
    // SAFETY: the array holds any vector, and the caller vouches for the numbers.
    unsafe {
        value.store(lanes.as_mut_ptr().cast());
        let mut integers = [0_i32; MAX_LANES];
        for at in 0..size_of::<X>() / size_of::<f32>() {
            integers[at] = lanes[at].to_int_unchecked();
        }
        X::load(integers.as_ptr().cast())
    }
}

/// # Safety
/// The processor has the vector's instructions.
#[inline(always)]
pub(super) unsafe fn rectified<X: Vector>(value: X) -> X {
    // SAFETY: the caller's promise is passed on. This order keeps a NaN, and adding zero makes -0 positive.
    unsafe { X::zero().pick_greater(value).add(X::zero()) }
}
