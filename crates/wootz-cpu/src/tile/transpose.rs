//! Transposition in registers, for elements of 1, 2, 4 and 8 bytes.

use super::Ahead;
use super::braid::{STEP, braiders};
use crate::Isa;
use crate::simd::{MAX_LANES, Simd, Vector, vectorised, with_simd};
use crate::strip::{Number, Value, from_value};

/// A matrix whose rows are contiguous in the source, and whose columns are in the destination.
pub(super) struct Transposition {
    /// How many rows and columns there are.
    pub shape: [usize; 2],
    /// Where each row starts in the source, in bytes.
    pub rows: Vec<isize>,
    /// Where each column starts in the destination, in bytes.
    pub columns: Vec<isize>,
}

/// What a kernel does besides, if its matrix [`Transposition::is_in_squares`].
#[derive(Clone, Copy, Default)]
pub(super) struct Finish<'a> {
    pub factor: Option<&'a Value>,
    /// Whether whole squares go past the caches. Then every column starts a cache line.
    pub streams: bool,
}

pub(super) type Transpose = unsafe fn(*const u8, *mut u8, &Transposition, Finish<'_>, &mut Ahead);

impl Transposition {
    /// Whether the kernel works on `f32` or `f64` lanes, given that its elements are as large.
    pub fn is_in_squares(&self) -> bool {
        !self.rows.is_empty() && !self.columns.is_empty()
    }
}

/// The kernel for a matrix, unless copying element by element is as good; and the side, 0 for the
/// rows or 1 for the columns, whose table it does not need. `packed` says which sides have no gaps.
pub(super) fn transposer(
    isa: Isa,
    size: usize,
    [rows, columns]: [usize; 2],
    packed: [bool; 2],
) -> Option<(Transpose, Option<usize>)> {
    if !matches!(size, 1 | 2 | 4 | 8) {
        None
    } else if columns <= 4 && rows >= STEP && packed[0] {
        Some((with_simd!(isa, S => braiders::<S>(size, columns)[1]), Some(0)))
    } else if rows <= 4 && columns >= STEP && packed[1] {
        Some((with_simd!(isa, S => braiders::<S>(size, rows)[0]), Some(1)))
    } else if size >= 4 {
        let side = isa.vector_bytes() / size;
        let squares: [Transpose; 2] =
            with_simd!(isa, S => [squares::<S, <S as Simd>::F32>, squares::<S, <S as Simd>::F64>]);
        // A square costs about as much as moving three of its rows one element at a time.
        (rows.min(side) * columns.min(side) >= (3 * side).min(side * side))
            .then_some((squares[size / 8], None))
    } else {
        // These need a whole block, so a small matrix takes narrower registers.
        let fits =
            |isa: &Isa| rows * size >= isa.vector_bytes() && 4 * columns >= isa.vector_bytes();
        let isa = Isa::available().filter(|level| *level <= isa).filter(fits).last()?;
        let blocks: [Transpose; 2] = with_simd!(isa, S => [narrow::<S, u8>, narrow::<S, u16>]);
        Some((blocks[size / 2], None))
    }
}

/// # Safety
/// As for [`super::Transfer::run`].
unsafe fn squares<S: Simd, V: Vector<Scalar: Number>>(
    from: *const u8,
    to: *mut u8,
    matrix: &Transposition,
    finish: Finish<'_>,
    ahead: &mut Ahead,
) {
    // SAFETY: each square is cut down to what is left of the matrix.
    unsafe {
        vectorised!(S, move {
            let mut place = ahead.place();
            let factor = finish.factor.map(from_value);
            for (across, columns) in matrix.columns.chunks(V::LANES).enumerate() {
                for (down, rows) in matrix.rows.chunks(V::LANES).enumerate() {
                    let from = from.add(across * size_of::<V>());
                    let to = to.add(down * size_of::<V>());
                    ahead.step_from(&mut place, rows.len() * columns.len() * size_of::<V::Scalar>());
                    if rows.len() == V::LANES && columns.len() == V::LANES {
                        square::<V, true>(from, to, rows, columns, factor, finish.streams);
                    } else {
                        square::<V, false>(from, to, rows, columns, factor, finish.streams);
                    }
                }
            }
            ahead.resume(place);
        })
    }
}

/// # Safety
/// The rows and columns are valid, and with `WHOLE` there are `V::LANES` of each.
#[inline(always)]
pub(crate) unsafe fn square<V: Vector, const WHOLE: bool>(
    from: *const u8,
    to: *mut u8,
    rows: &[isize],
    columns: &[isize],
    factor: Option<V::Scalar>,
    streams: bool,
) {
    // SAFETY: masks keep every access inside the square.
    unsafe {
        let (row_mask, column_mask) = (V::mask(columns.len()), V::mask(rows.len()));
        let mut vectors = [V::zero(); MAX_LANES];
        for (index, vector) in vectors[..V::LANES].iter_mut().enumerate() {
            if WHOLE {
                *vector = V::load(from.offset(*rows.get_unchecked(index)).cast());
            } else if let Some(&row) = rows.get(index) {
                *vector = V::load_masked(from.offset(row).cast(), row_mask);
            }
        }
        V::transpose(&mut vectors);
        if let Some(factor) = factor {
            for vector in &mut vectors[..V::LANES] {
                *vector = V::splat(factor).mul(*vector);
            }
        }
        if streams && rows.len() == V::LANES {
            for (index, vector) in vectors[..V::LANES].iter().enumerate() {
                if let Some(&column) = columns.get(index) {
                    vector.stream(to.offset(column).cast());
                }
            }
            return;
        }
        for (index, vector) in vectors[..V::LANES].iter().enumerate() {
            if WHOLE {
                vector.store(to.offset(*columns.get_unchecked(index)).cast());
            } else if let Some(&column) = columns.get(index) {
                vector.store_masked(to.offset(column).cast(), column_mask);
            }
        }
    }
}

/// Packs two or four rows into the 32-bit lanes of each register, and transposes those. The last
/// block in each direction overlaps the one before it.
///
/// # Safety
/// As for [`super::Transfer::run`], and the matrix is at least one block.
unsafe fn narrow<S: Simd, Word: Copy + Into<u32>>(
    from: *const u8,
    to: *mut u8,
    Transposition { rows, columns, .. }: &Transposition,
    _: Finish<'_>,
    ahead: &mut Ahead,
) {
    let corners =
        |length: usize, side: usize| (0..length).step_by(side).map(move |at| at.min(length - side));
    // SAFETY: each block lies in the matrix.
    unsafe {
        vectorised!(S, move {
            let (lanes, size, mut place) = (S::F32::LANES, size_of::<Word>(), ahead.place());
            for across in corners(columns.len(), lanes) {
                for down in corners(rows.len(), lanes * 4 / size) {
                    ahead.step_from(&mut place, lanes * lanes * 4);
                    let mut vectors = [S::F32::zero(); MAX_LANES];
                    for (index, vector) in vectors[..lanes].iter_mut().enumerate() {
                        for part in 0..4 / size {
                            let row = *rows.get_unchecked(down + index * 4 / size + part);
                            let row = from.offset(row).cast::<Word>().add(across);
                            let place = if cfg!(target_endian = "big") {
                                4 / size - 1 - part
                            } else {
                                part
                            };
                            let mut words = [0_u32; MAX_LANES];
                            for (lane, word) in words[..lanes].iter_mut().enumerate() {
                                *word = row.add(lane).read_unaligned().into() << (8 * size * place);
                            }
                            *vector = vector.or(S::F32::load(words.as_ptr().cast()));
                        }
                    }
                    S::F32::transpose(&mut vectors);
                    for (index, vector) in vectors[..lanes].iter().enumerate() {
                        let column = to.offset(*columns.get_unchecked(across + index));
                        vector.store(column.add(down * size).cast());
                    }
                }
            }
            ahead.resume(place);
        })
    }
}
