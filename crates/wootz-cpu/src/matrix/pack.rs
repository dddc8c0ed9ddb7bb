//! Copying a box of a factor, straight from its strides, into the order that kernels read.
//!
//! A packed box is a row of *slots*. A slot holds `width` consecutive indices of the box's inner
//! axis, side by side, for each step along K: one vector of rows, or one tile's columns.

use std::marker::PhantomData;
use std::mem::{MaybeUninit, transmute_copy};

use wootz_core::{Arithmetic, DType};

use super::space::View;
use crate::Isa;
use crate::hardware::LINE;
use crate::simd::{MAX_LANES, Real, Simd, Vector, inlined, vectorised, with_simd};
use crate::strip::{self, Convert};

/// A box to pack, and where to.
pub(super) struct Parcel<'a> {
    /// The factor's origin in this batch.
    pub from: *const u8,
    /// The inner and the outer axis of each.
    pub side: [View<'a>; 2],
    pub depth: [View<'a>; 2],
    pub to: *mut u8,
    /// Elements side by side in a slot.
    pub width: usize,
    /// Bytes from one slot to the next.
    pub slot_stride: usize,
}

/// Rewrites a packed slot of `depth` steps, each of `width` elements, for kernels of another kind.
///
/// # Safety
/// The processor has the function's instructions, and the slot has room for the result.
pub(super) type Reform = unsafe fn(slot: *mut u8, depth: usize, width: usize);

/// Packs one factor.
pub(super) struct Packer {
    pack: unsafe fn(&Parcel<'_>, &Source),
    source: Source,
}

struct Source {
    dtype: DType,
    /// To the arithmetic's type, unless the factor has that already.
    convert: Option<Convert>,
}

impl Packer {
    pub fn new(isa: Isa, from: DType, arithmetic: Arithmetic) -> Self {
        fn of<T: Real, const PARTS: usize>(
            isa: Isa,
            converts: bool,
        ) -> unsafe fn(&Parcel<'_>, &Source) {
            match converts {
                true => with_simd!(isa, S => pack::<S, T, PARTS, true>),
                false => with_simd!(isa, S => pack::<S, T, PARTS, false>),
            }
        }
        let to = arithmetic.dtype();
        let convert = (from != to).then(|| strip::converter(isa, from, to));
        // Packing only moves bits, so any type of the right size will do.
        let pack = match to.size() {
            4 => of::<f32, 1>(isa, convert.is_some()),
            8 => of::<f64, 1>(isa, convert.is_some()),
            _ => of::<f64, 2>(isa, convert.is_some()),
        };
        Self { pack, source: Source { dtype: from, convert } }
    }

    /// The lanes of a slot that the box does not fill get harmless numbers, or are left alone if
    /// they are columns beyond the last vector that it touches.
    ///
    /// # Safety
    /// The parcel's tables give elements of the factor, and `to` has room for its slots.
    pub unsafe fn pack(&self, parcel: &Parcel<'_>) {
        // SAFETY: the caller's promise is passed on, and `new` was given this processor's level.
        unsafe { (self.pack)(parcel, &self.source) }
    }
}

/// An axis of the box other than the one across the slots' lanes.
#[derive(Clone, Copy)]
struct Along<'a> {
    offsets: &'a [isize],
    runs: &'a [u32],
    /// Bytes in the packed box from one index to the next.
    step: usize,
}

impl<'a> Along<'a> {
    fn new(View { offsets, runs }: View<'a>, step: usize) -> Self {
        Self { offsets, runs, step }
    }

    /// The axis that an operand has closest together goes innermost.
    fn distance(&self) -> usize {
        match self.offsets {
            [first, second, ..] if first != second => second.abs_diff(*first),
            _ => usize::MAX,
        }
    }
}

/// Room for the elements of one vector, of any type.
#[repr(align(64))]
struct Spare(MaybeUninit<[u8; MAX_LANES * 16]>);

/// An element is `PARTS` numbers of type `T`.
unsafe fn pack<S: Simd, T: Real, const PARTS: usize, const CONVERT: bool>(
    parcel: &Parcel<'_>,
    source: &Source,
) {
    let (lanes, depth) = (parcel.side[0], parcel.depth);
    let step = parcel.width * PARTS * size_of::<T>();
    let slots = lanes.offsets.len().div_ceil(parcel.width);
    let mut axes = [
        Along::new(depth[0], step),
        Along::new(depth[1], step * depth[0].offsets.len()),
        Along::new(parcel.side[1], slots * parcel.slot_stride),
    ];
    axes.sort_unstable_by_key(Along::distance);
    let longest = |runs: &[u32]| {
        let second = runs.get(runs[0] as usize).unwrap_or(&0);
        (runs[0].max(*second) as usize).min(<T::Vector<S>>::LANES)
    };
    let (across, along) = (longest(lanes.runs).min(parcel.width), longest(axes[0].runs));
    let mover =
        Mover::<S, T::Vector<S>, PARTS, CONVERT> { parcel, source, axes, vector: PhantomData };
    // SAFETY: the caller vouches for the processor and the parcel.
    unsafe {
        if PARTS == 1 && along >= 2 * across {
            vectorised!(S, mover.transpose());
        } else if lanes.is_contiguous_in(parcel.width) && parcel.width <= mover.lanes() {
            vectorised!(S, mover.copy_slots());
        } else if across > 2 {
            vectorised!(S, mover.copy_runs());
        } else {
            vectorised!(S, mover.gather());
        }
    }
}

/// The ways to pack. Every method needs the promises of [`Packer::pack`].
struct Mover<'a, S, X, const PARTS: usize, const CONVERT: bool> {
    parcel: &'a Parcel<'a>,
    source: &'a Source,
    /// Nearest first.
    axes: [Along<'a>; 3],
    vector: PhantomData<(S, X)>,
}

impl<S: Simd, X: Vector, const PARTS: usize, const CONVERT: bool> Mover<'_, S, X, PARTS, CONVERT> {
    const SIZE: usize = PARTS * size_of::<X::Scalar>();

    /// Elements in a vector.
    #[inline(always)]
    fn lanes(&self) -> usize {
        X::LANES / PARTS
    }

    /// `count` consecutive elements, and zeros.
    #[inline(always)]
    unsafe fn load(&self, mut from: *const u8, count: usize) -> X {
        let mut spare = Spare(MaybeUninit::uninit());
        // SAFETY: the elements are the factor's, and `spare` holds a vector.
        unsafe {
            if CONVERT && Self::SIZE == 4 && count == self.lanes() {
                // These are common enough to be spared a call. With this size, `X` is `S::F32`.
                match self.source.dtype {
                    DType::F16 => return transmute_copy(&S::load_f16(from.cast())),
                    DType::Bf16 => return transmute_copy(&S::load_bf16(from.cast())),
                    _ => {}
                }
            }
            if let (true, Some(convert)) = (CONVERT, self.source.convert) {
                convert(from, spare.0.as_mut_ptr().cast(), count);
                from = spare.0.as_ptr().cast();
            }
            if size_of::<X>() < LINE && count == self.lanes() {
                X::load(from.cast())
            } else {
                X::load_masked(from.cast(), X::mask(count * PARTS))
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&self, vector: X, to: *mut u8, count: usize) {
        // SAFETY: the elements are inside a slot.
        unsafe {
            if size_of::<X>() < LINE && count == self.lanes() {
                vector.store(to.cast());
            } else {
                vector.store_masked(to.cast(), X::mask(count * PARTS));
            }
        }
    }

    /// Calls `visit(first, count, room, to)` for the lanes of each slot, a vector's worth at a
    /// time: `count` indices from `first` go to the offset `to`, where the slot has `room` lanes.
    #[inline(always)]
    fn each_vector(&self, mut visit: impl FnMut(usize, usize, usize, usize)) {
        let Parcel { width, slot_stride, side, .. } = *self.parcel;
        let length = side[0].offsets.len();
        let (mut first, mut lane, mut slot) = (0, 0, 0);
        while first < length {
            let room = self.lanes().min(width - lane);
            visit(first, room.min(length - first), room, slot + lane * Self::SIZE);
            (first, lane) = (first + room, lane + room);
            if lane == width {
                (lane, slot) = (0, slot + slot_stride);
            }
        }
    }

    /// Calls `visit(from, to)` at each index of the two farther axes.
    #[inline(always)]
    fn each_line(&self, mut visit: impl FnMut(*const u8, *mut u8)) {
        let [_, middle, far] = self.axes;
        for (far_at, far_offset) in far.offsets.iter().enumerate() {
            for (at, offset) in middle.offsets.iter().enumerate() {
                let to = self.parcel.to.wrapping_add(far_at * far.step + at * middle.step);
                visit(self.parcel.from.wrapping_offset(far_offset + offset), to);
            }
        }
    }

    /// For a factor that is contiguous along another axis: squares turned in registers.
    #[inline(always)]
    unsafe fn transpose(&self) {
        let (near, offsets) = (self.axes[0], self.parcel.side[0].offsets);
        self.each_vector(inlined!(|first: usize, count: usize, room: usize, slot: usize| {
            // Lanes past the end read other elements, which saves a branch for each.
            let lanes: [isize; MAX_LANES] = match offsets[first..].first_chunk() {
                Some(lanes) => *lanes,
                None => std::array::from_fn(|lane| offsets[first + lane.min(count - 1)]),
            };
            self.each_line(inlined!(|from: *const u8, to: *mut u8| {
                let mut at = 0;
                while at < near.offsets.len() {
                    let run = X::LANES.min(near.runs[at] as usize);
                    let from = from.wrapping_offset(near.offsets[at]);
                    // SAFETY: each lane has `run` consecutive elements here, and each of those
                    // has a place in the slot.
                    unsafe {
                        let mut square = [X::zero(); MAX_LANES];
                        for lane in 0..X::LANES {
                            square[lane] = self.load(from.wrapping_offset(lanes[lane]), run);
                        }
                        X::transpose(&mut square);
                        let to = to.add(slot + at * near.step);
                        for (index, &vector) in square[..X::LANES].iter().enumerate() {
                            if index < run {
                                self.store(vector, to.add(index * near.step), room);
                            }
                        }
                    }
                    at += run;
                }
            }));
        }));
    }

    /// For slots that are each one load.
    #[inline(always)]
    unsafe fn copy_slots(&self) {
        let Parcel { width, slot_stride, side, .. } = *self.parcel;
        let (near, offsets) = (self.axes[0], side[0].offsets);
        let (whole, rest) = (offsets.len() / width, offsets.len() % width);
        self.each_line(inlined!(|from: *const u8, to: *mut u8| {
            for (at, &offset) in near.offsets.iter().enumerate() {
                let (from, to) = (from.wrapping_offset(offset), to.wrapping_add(at * near.step));
                // SAFETY: each slot's elements are consecutive, and start inside the table.
                unsafe {
                    let copy = inlined!(|slot: usize, count| {
                        let from = from.wrapping_offset(*offsets.get_unchecked(slot * width));
                        self.store(self.load(from, count), to.add(slot * slot_stride), width);
                    });
                    for slot in 0..whole {
                        copy(slot, width);
                    }
                    if rest > 0 {
                        copy(whole, rest);
                    }
                }
            }
        }));
    }

    /// For slots that are a few runs of consecutive elements.
    #[inline(always)]
    unsafe fn copy_runs(&self) {
        let (near, lanes) = (self.axes[0], self.parcel.side[0]);
        self.each_vector(inlined!(|first: usize, count: usize, room: usize, slot: usize| {
            let mut done = 0;
            while done < count {
                let run = (count - done).min(lanes.runs[first + done] as usize);
                let start = lanes.offsets[first + done];
                self.each_line(inlined!(|from: *const u8, to: *mut u8| {
                    for (at, &offset) in near.offsets.iter().enumerate() {
                        // SAFETY: the run's elements are consecutive, and the slot has the room.
                        unsafe {
                            let vector = self.load(from.wrapping_offset(offset + start), run);
                            let to = to.add(slot + at * near.step + done * Self::SIZE);
                            self.store(vector, to, room - done);
                        }
                    }
                }));
                done += run;
            }
        }));
    }

    /// For any strides: one element at a time.
    #[inline(always)]
    unsafe fn gather(&self) {
        let (near, offsets) = (self.axes[0], self.parcel.side[0].offsets);
        self.each_vector(inlined!(|first: usize, count: usize, room: usize, slot: usize| {
            let lanes = &offsets[first..first + count];
            self.each_line(inlined!(|from: *const u8, to: *mut u8| {
                for (at, &offset) in near.offsets.iter().enumerate() {
                    let from = from.wrapping_offset(offset);
                    // SAFETY: the offsets are of elements, and the slot and `spare` have the room.
                    unsafe {
                        let to = to.add(slot + at * near.step);
                        if CONVERT {
                            let mut spare = Spare(MaybeUninit::uninit());
                            let raw = spare.0.as_mut_ptr().cast();
                            gather_elements(self.source.dtype.size(), from, lanes, raw);
                            self.store(self.load(raw, count), to, room);
                        } else {
                            self.store(X::zero(), to, room);
                            gather_elements(Self::SIZE, from, lanes, to);
                        }
                    }
                }
            }));
        }));
    }
}

/// Copies the elements of `size` bytes at `offsets` from `from` to consecutive places.
///
/// # Safety
/// Each offset gives an element, and `to` has room for them all.
#[inline(always)]
pub(super) unsafe fn gather_elements(size: usize, from: *const u8, offsets: &[isize], to: *mut u8) {
    let each = inlined!(|size: usize| {
        for (at, &offset) in offsets.iter().enumerate() {
            // SAFETY: the caller vouches for both places.
            unsafe {
                to.add(at * size).copy_from_nonoverlapping(from.wrapping_offset(offset), size)
            };
        }
    });
    // A constant size turns each copy into a move.
    match size {
        1 => each(1),
        2 => each(2),
        4 => each(4),
        8 => each(8),
        _ => each(16),
    }
}
