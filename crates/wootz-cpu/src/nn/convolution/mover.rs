//! Copies of boxes whose shapes are known only during a run, since padding clips them.

use std::array::from_fn;
use std::mem::MaybeUninit;

use wootz_core::DType;

use super::geometry::AXES;
use crate::Isa;
use crate::simd::{MAX_LANES, Simd, Vector, vectorised, with_simd};
use crate::strip::{Convert, converter, copy_strided, gather};
use crate::tile::square;

/// One loop, with strides in bytes: the source's, the destination's, and those of any others.
#[derive(Clone, Copy)]
pub(super) struct Leg<const N: usize = 2> {
    pub extent: usize,
    pub strides: [isize; N],
}

impl Leg {
    pub fn new(extent: usize, from: isize, to: isize) -> Self {
        Self { extent, strides: [from, to] }
    }
}

/// The channels' loop, and those of the axes.
pub(super) fn legs(
    channels: Leg,
    extents: [usize; AXES],
    from: [isize; AXES],
    to: [isize; AXES],
) -> [Leg; AXES + 1] {
    from_fn(|at| if at == AXES { channels } else { Leg::new(extents[at], from[at], to[at]) })
}

/// Cuts a nest into planes. The first side of each is the destination's fastest loop, and the
/// second is the source's fastest among the rest.
pub(super) fn planes<const N: usize>(
    mut legs: [Leg<N>; AXES + 1],
    mut visit: impl FnMut([isize; N], [Leg<N>; 2]),
) {
    if legs.iter().any(|leg| leg.extent == 0) {
        return;
    }
    legs.sort_unstable_by_key(|leg| (leg.extent == 1, leg.strides[1].unsigned_abs()));
    let (mut nest, mut last) = ([Leg { extent: 1, strides: [0; N] }; AXES + 1], 0);
    nest[0] = legs[0];
    for leg in legs[1..].iter().filter(|leg| leg.extent > 1) {
        let inner = &mut nest[last];
        if inner.strides.map(|stride| stride.wrapping_mul(inner.extent as isize)) == leg.strides {
            inner.extent *= leg.extent;
        } else {
            last += 1;
            nest[last] = *leg;
        }
    }
    let fastest = (1..=last).min_by_key(|&at| nest[at].strides[0].unsigned_abs().wrapping_sub(1));
    nest.swap(1, fastest.unwrap_or(1));
    let [first, second, a, b, c] = nest;
    for k in 0..c.extent as isize {
        for j in 0..b.extent as isize {
            for i in 0..a.extent as isize {
                visit(
                    from_fn(|at| i * a.strides[at] + j * b.strides[at] + k * c.strides[at]),
                    [first, second],
                );
            }
        }
    }
}

type CopyPlane = unsafe fn(*const u8, *mut u8, [Leg; 2]);

/// Copies elements of one type to another.
#[derive(Clone, Copy)]
pub(super) struct Mover {
    sizes: [usize; 2],
    convert: Option<Convert>,
    runs: CopyPlane,
    transpose: Option<CopyPlane>,
}

impl Mover {
    /// The types are the same, or a pair that [`converter`] takes.
    pub fn new(isa: Isa, from: DType, to: DType) -> Self {
        let transpose = with_simd!(isa, S => match to.size() {
            4 => Some(transpose::<S, <S as Simd>::F32> as CopyPlane),
            8 => Some(transpose::<S, <S as Simd>::F64> as CopyPlane),
            _ => None,
        });
        Self {
            sizes: [from.size(), to.size()],
            convert: (from != to).then(|| converter(isa, from, to)),
            runs: with_simd!(isa, S => runs::<S> as CopyPlane),
            transpose,
        }
    }

    /// # Safety
    /// The nest is readable at `from` and writable at `to`, and the two do not overlap.
    pub unsafe fn run(&self, from: *const u8, to: *mut u8, legs: [Leg; AXES + 1]) {
        // SAFETY: each plane lies in the nest.
        planes(legs, |[source, place], sides| unsafe {
            self.plane(from.offset(source), to.offset(place), sides)
        });
    }

    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn plane(&self, from: *const u8, to: *mut u8, [a, b]: [Leg; 2]) {
        const LENGTH: usize = 64;
        let [narrow, wide] = self.sizes.map(|size| size as isize);
        // SAFETY: every line and piece lies in the plane, and a piece fits in the local arrays.
        unsafe {
            let Some(convert) = self.convert else { return self.copy(from, to, [a, b]) };
            if a.strides == [narrow, wide] {
                for line in 0..b.extent as isize {
                    convert(
                        from.offset(line * b.strides[0]),
                        to.offset(line * b.strides[1]),
                        a.extent,
                    );
                }
                return;
            }
            let [along, across] =
                if b.strides[0] == narrow || b.extent > a.extent { [b, a] } else { [a, b] };
            let mut room = MaybeUninit::<[[u64; LENGTH]; 1 + MAX_LANES]>::uninit();
            let (gathered, pitch) = (room.as_mut_ptr().cast::<u8>(), 8 * LENGTH);
            let converted = gathered.add(pitch);
            for first in (0..across.extent).step_by(MAX_LANES) {
                for start in (0..along.extent).step_by(LENGTH) {
                    let (lines, count) =
                        (MAX_LANES.min(across.extent - first), LENGTH.min(along.extent - start));
                    let offset = |side: usize, line: usize| {
                        (first + line) as isize * across.strides[side]
                            + start as isize * along.strides[side]
                    };
                    for line in 0..lines {
                        let mut strip = from.offset(offset(0, line));
                        if along.strides[0] != narrow {
                            gather(self.sizes[0], strip, along.strides[0], gathered, count);
                            strip = gathered;
                        }
                        convert(strip, converted.add(line * pitch), count);
                    }
                    let sides = [
                        Leg::new(lines, pitch as isize, across.strides[1]),
                        Leg::new(count, wide, along.strides[1]),
                    ];
                    self.copy(converted, to.offset(offset(1, 0)), sides);
                }
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`], with the destination's type on both sides.
    unsafe fn copy(&self, from: *const u8, to: *mut u8, [a, b]: [Leg; 2]) {
        let size = self.sizes[1];
        let unit = size as isize;
        // SAFETY: each kernel keeps to the plane, and was chosen for this processor.
        unsafe {
            if a.strides == [unit; 2] && a.extent >= 4 && (a.extent * size).is_multiple_of(4) {
                return (self.runs)(from, to, [Leg { extent: a.extent * size / 4, ..a }, b]);
            }
            if let Some(transpose) = self.transpose
                && [a.strides[1], b.strides[0]] == [unit; 2]
                && a.extent.min(b.extent) >= 4
            {
                return transpose(from, to, [a, b]);
            }
            let [along, across] = if a.extent < b.extent.min(16) { [b, a] } else { [a, b] };
            for line in 0..across.extent as isize {
                let (from, to) =
                    (from.offset(line * across.strides[0]), to.offset(line * across.strides[1]));
                copy_strided(size, from, along.strides[0], to, along.strides[1], along.extent);
            }
        }
    }
}

/// # Safety
/// As for [`Mover::run`], with contiguous words of 4 bytes along the first side.
unsafe fn runs<S: Simd>(from: *const u8, to: *mut u8, [words, lines]: [Leg; 2]) {
    // SAFETY: whole registers and then single words cover each line.
    unsafe {
        vectorised!(S, move {
            let (width, bytes) = (size_of::<S::F32>(), 4 * words.extent);
            for line in 0..lines.extent as isize {
                let (from, to) = (from.offset(line * lines.strides[0]), to.offset(line * lines.strides[1]));
                let mut at = 0;
                while at + width <= bytes {
                    to.add(at).cast::<S::F32>().write_unaligned(from.add(at).cast::<S::F32>().read_unaligned());
                    at = crate::strip::keep_rolled(at + width);
                }
                while at < bytes {
                    to.add(at).copy_from_nonoverlapping(from.add(at), 4);
                    at = crate::strip::keep_rolled(at + 4);
                }
            }
        })
    }
}

/// # Safety
/// As for [`Mover::run`]. The rows are contiguous in the destination, and the columns in the source.
unsafe fn transpose<S: Simd, V: Vector>(from: *const u8, to: *mut u8, [rows, columns]: [Leg; 2]) {
    let size = size_of::<V::Scalar>();
    let table = |stride: isize| from_fn::<_, MAX_LANES, _>(|at| stride.wrapping_mul(at as isize));
    let (sources, places) = (table(rows.strides[0]), table(columns.strides[1]));
    // SAFETY: each square is cut down to what is left of the plane.
    unsafe {
        vectorised!(S, move {
            for down in (0..rows.extent).step_by(V::LANES) {
                for across in (0..columns.extent).step_by(V::LANES) {
                    let from = from.offset(down as isize * rows.strides[0]).add(across * size);
                    let to = to.offset(across as isize * columns.strides[1]).add(down * size);
                    let sources = &sources[..V::LANES.min(rows.extent - down)];
                    let places = &places[..V::LANES.min(columns.extent - across)];
                    if sources.len() == V::LANES && places.len() == V::LANES {
                        square::<V, true>(from, to, sources, places, None, false);
                    } else {
                        square::<V, false>(from, to, sources, places, None, false);
                    }
                }
            }
        })
    }
}
