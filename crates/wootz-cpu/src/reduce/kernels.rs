//! The two folds of a matrix of terms: down its columns, and across its rows.
//!
//! Both read many rows at once, spaced as far apart as the matrix allows, because memory is
//! fastest when several streams are followed together.

use wootz_core::{Arithmetic, BinaryOp, DType};

use super::register::{Portion, Register, Wide};
use super::terms::{Halves, Plain, Products, Terms, Weighted};
use crate::Isa;
use crate::simd::{Real, Simd, inlined, vectorised, with_simd};
use crate::strip::{Fold, Greatest, Least, Number, Product, Sum, keep_rolled, with_fold};

/// The rows that [`Kernels::down`] reads at once. Zen 4 reads 16 streams a third slower than 8.
const ROWS_DOWN: usize = 8;
/// The rows that [`Kernels::across`] reads at once.
const ROWS_ACROSS: usize = 8;
/// The longest rows that have a kernel for their very length.
const SHORT: usize = 8;

/// Where the rows of one operand start, in bytes from `base`.
#[derive(Clone, Copy)]
pub(super) struct Starts {
    pub base: *const u8,
    /// One entry for each row. If null, rows are `stride` apart.
    pub table: *const isize,
    pub stride: isize,
}

impl Starts {
    pub fn even(base: *const u8, stride: usize) -> Self {
        Self { base, table: std::ptr::null(), stride: stride as isize }
    }

    /// Whether all rows are one, as a vector's are when it multiplies a matrix.
    fn is_repeated(&self) -> bool {
        self.table.is_null() && self.stride == 0
    }

    /// # Safety
    /// The matrix has this row.
    #[inline(always)]
    pub unsafe fn row(&self, row: usize) -> *const u8 {
        if self.table.is_null() {
            return self.base.wrapping_offset(row as isize * self.stride);
        }
        // SAFETY: a table has an entry for each row.
        self.base.wrapping_offset(unsafe { *self.table.add(row) })
    }
}

/// Rows of contiguous terms. The second operand matters only if terms are products.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub operands: [Starts; 2],
    pub rows: usize,
    pub width: usize,
}

impl Matrix {
    /// Packed rows of elements of `size` bytes.
    pub fn packed(base: *const u8, rows: usize, width: usize, size: usize) -> Self {
        Self { operands: [Starts::even(base, width * size); 2], rows, width }
    }
}

/// Folds a matrix, which is not empty, into a strip that does not overlap it.
pub(super) type Kernel = unsafe fn(&Matrix, to: *mut u8);

/// The kernels for one fold and one kind of term.
#[derive(Clone, Copy)]
pub(super) struct Kernels {
    /// Gives one value for each column.
    pub down: Kernel,
    /// Gives one value for each row.
    pub across: Kernel,
}

/// The terms that kernels read where they lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TermKind {
    /// Elements of this type.
    Elements(DType),
    /// Products of two rows.
    Products,
    /// Products of a row and one number.
    Weighted,
}

impl Kernels {
    /// The kernels for values of the arithmetic's own type.
    pub fn plain(isa: Isa, arithmetic: Arithmetic, op: BinaryOp) -> Self {
        with_simd!(isa, S => match arithmetic {
            Arithmetic::F32 => Self::real::<S, f32>(op),
            Arithmetic::F64 => Self::real::<S, f64>(op),
            _ => with_fold!(arithmetic, op, F => Self::of::<S, Portion<F>, Plain>();
                (C64, Add) Sum<Complex<f32>>, (C64, _) Product<Complex<f32>>,
                (C128, Add) Sum<Complex<f64>>, (C128, _) Product<Complex<f64>>,
                (_, Add) Sum<u64>, (_, Mul) Product<u64>,
                (I64, Min) Least<i64>, (I64, _) Greatest<i64>,
                (_, Min) Least<u64>, (_, _) Greatest<u64>),
        })
    }

    /// The kernels for these terms, if there are any.
    pub fn fused(isa: Isa, arithmetic: Arithmetic, op: BinaryOp, terms: TermKind) -> Option<Self> {
        use Arithmetic::{F32, F64};
        type Sums<S, T> = Wide<S, Sum<T>>;
        Some(with_simd!(isa, S => match (arithmetic, terms) {
            _ if terms == TermKind::Elements(arithmetic.dtype()) => Self::plain(isa, arithmetic, op),
            _ if op != BinaryOp::Add => return None,
            (F32, TermKind::Elements(DType::F16)) => Self::of::<S, Sums<S, f32>, Halves<false>>(),
            (F32, TermKind::Elements(DType::Bf16)) => Self::of::<S, Sums<S, f32>, Halves<true>>(),
            (F32, TermKind::Products) => Self::of::<S, Sums<S, f32>, Products>(),
            (F64, TermKind::Products) => Self::of::<S, Sums<S, f64>, Products>(),
            (F32, TermKind::Weighted) => Self::of::<S, Sums<S, f32>, Weighted>(),
            (F64, TermKind::Weighted) => Self::of::<S, Sums<S, f64>, Weighted>(),
            _ => return None,
        }))
    }

    fn real<S: Simd, T: Real + Number>(op: BinaryOp) -> Self {
        match op {
            BinaryOp::Add => Self::of::<S, Wide<S, Sum<T>>, Plain>(),
            BinaryOp::Mul => Self::of::<S, Wide<S, Product<T>>, Plain>(),
            BinaryOp::Min => Self::of::<S, Wide<S, Least<T>>, Plain>(),
            _ => Self::of::<S, Wide<S, Greatest<T>>, Plain>(),
        }
    }

    fn of<S: Simd, R: Register, T: Terms<R>>() -> Self {
        Self { down: down::<S, R, T>, across: across::<S, R, T> }
    }
}

/// Like [`Kernels::across`], for packed rows of this width, if it has a kernel of its own.
pub(super) fn across_short(
    isa: Isa,
    arithmetic: Arithmetic,
    op: BinaryOp,
    width: usize,
) -> Option<Kernel> {
    fn select<S: Simd, F: Fold>(width: usize) -> Option<Kernel> {
        let kernels: [Kernel; SHORT - 1] = [
            short::<S, F, 2>,
            short::<S, F, 3>,
            short::<S, F, 4>,
            short::<S, F, 5>,
            short::<S, F, 6>,
            short::<S, F, 7>,
            short::<S, F, 8>,
        ];
        kernels.get(width.checked_sub(2)?).copied()
    }
    with_simd!(isa, S => match (arithmetic, op) {
        (Arithmetic::F32, BinaryOp::Add) => select::<S, Sum<f32>>(width),
        (Arithmetic::F32, BinaryOp::Min) => select::<S, Least<f32>>(width),
        (Arithmetic::F32, BinaryOp::Max) => select::<S, Greatest<f32>>(width),
        (Arithmetic::F64, BinaryOp::Add) => select::<S, Sum<f64>>(width),
        _ => None,
    })
}

/// # Safety
/// As for [`Kernel`].
unsafe fn down<S: Simd, R: Register, T: Terms<R>>(matrix: &Matrix, to: *mut u8) {
    let (Matrix { operands, rows, width }, to) = (*matrix, to.cast::<R::Value>());
    // SAFETY: every row is below `rows`, and every register is cut down to `width`.
    unsafe {
        vectorised!(S, move {
            let passes = rows.div_ceil(ROWS_DOWN);
            for pass in 0..passes {
                let mut starts = [[std::ptr::null(); 2]; ROWS_DOWN];
                let (mut count, mut row) = (0, pass);
                while row < rows {
                    *starts.get_unchecked_mut(count) = T::row(&operands, row);
                    (count, row) = (count + 1, keep_rolled(row + passes));
                }
                let (starts, mut at) = (starts.get_unchecked(..count), 0);
                while at + 4 * R::LANES <= width {
                    columns::<R, T, 4>(starts, at, None, to, pass == 0);
                    at += 4 * R::LANES;
                }
                while at < width {
                    let part = R::part(R::LANES.min(width - at));
                    columns::<R, T, 1>(starts, at, Some(part), to, pass == 0);
                    at = keep_rolled(at + R::LANES);
                }
            }
        })
    }
}

/// Folds `N` registers of each row from column `at` on, and joins them to what is at `to`.
///
/// # Safety
/// The rows and `to` have those columns, or with `part` the lanes that it chooses.
#[inline(always)]
unsafe fn columns<R: Register, T: Terms<R>, const N: usize>(
    rows: &[[*const u8; 2]],
    at: usize,
    part: Option<R::Part>,
    to: *mut R::Value,
    is_first: bool,
) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let (mut folds, mut row) = ([R::identity(); N], 0);
        while row < rows.len() {
            for (index, fold) in folds.iter_mut().enumerate() {
                *fold = T::join(*fold, *rows.get_unchecked(row), at + index * R::LANES, part);
            }
            row = keep_rolled(row + 1);
        }
        for (index, fold) in folds.into_iter().enumerate() {
            let to = to.add(at + index * R::LANES);
            (if is_first { fold } else { fold.join(R::load(to, part)) }).store(to, part);
        }
    }
}

/// # Safety
/// As for [`Kernel`].
unsafe fn across<S: Simd, R: Register, T: Terms<R>>(matrix: &Matrix, to: *mut u8) {
    let (Matrix { mut operands, rows, width }, to) = (*matrix, to.cast::<R::Value>());
    if T::IS_SYMMETRIC && operands[0].is_repeated() {
        operands.swap(0, 1);
    }
    let shares_second = T::IS_SYMMETRIC && operands[1].is_repeated();
    // SAFETY: every row is below `rows`, and the last register is cut down to `width`.
    unsafe {
        vectorised!(S, move {
            if rows == 1 {
                return to.write(one_row::<R, T>(T::row(&operands, 0), width));
            }
            let passes = rows.div_ceil(ROWS_ACROSS);
            let part = R::part(width % R::LANES);
            for pass in 0..passes {
                // Where the rows run out, the pass's first is simply done again.
                let mut indices = [pass; ROWS_ACROSS];
                let mut starts = [[std::ptr::null(); 2]; ROWS_ACROSS];
                for lane in 0..ROWS_ACROSS {
                    if pass + lane * passes < rows {
                        indices[lane] += lane * passes;
                    }
                    starts[lane] = T::row(&operands, indices[lane]);
                }
                let (mut folds, mut at) = ([R::identity(); ROWS_ACROSS], 0);
                // Loads bound this, and here the compiler sees that the rows can share one.
                while shares_second && at + R::LANES <= width {
                    for lane in 0..ROWS_ACROSS {
                        folds[lane] = T::join(folds[lane], [starts[lane][0], starts[0][1]], at, None);
                    }
                    at = keep_rolled(at + R::LANES);
                }
                while at + R::LANES <= width {
                    for lane in 0..ROWS_ACROSS {
                        folds[lane] = T::join(folds[lane], starts[lane], at, None);
                    }
                    at = keep_rolled(at + R::LANES);
                }
                if at < width {
                    for lane in 0..ROWS_ACROSS {
                        folds[lane] = T::join(folds[lane], starts[lane], at, Some(part));
                    }
                }
                for lane in 0..ROWS_ACROSS {
                    to.add(indices[lane]).write(folds[lane].total());
                }
            }
        })
    }
}

/// # Safety
/// The row has `width` terms.
#[inline(always)]
unsafe fn one_row<R: Register, T: Terms<R>>(row: [*const u8; 2], width: usize) -> R::Value {
    // SAFETY: every register is cut down to `width`.
    unsafe {
        let (mut folds, mut at) = ([R::identity(); 4], 0);
        while at + 4 * R::LANES <= width {
            for (index, fold) in folds.iter_mut().enumerate() {
                *fold = T::join(*fold, row, at + index * R::LANES, None);
            }
            at = keep_rolled(at + 4 * R::LANES);
        }
        let mut fold = folds[0].join(folds[1]).join(folds[2].join(folds[3]));
        while at < width {
            fold = T::join(fold, row, at, Some(R::part(R::LANES.min(width - at))));
            at = keep_rolled(at + R::LANES);
        }
        fold.total()
    }
}

/// With the width a constant, the compiler turns this into shuffles of whole registers.
///
/// # Safety
/// As for [`Kernel`], and the matrix is packed and `WIDTH` wide.
unsafe fn short<S: Simd, F: Fold, const WIDTH: usize>(matrix: &Matrix, to: *mut u8) {
    const STEP: usize = 16;
    let (from, to) = (matrix.operands[0].base.cast::<[F::Value; WIDTH]>(), to.cast::<F::Value>());
    let rows = matrix.rows;
    // SAFETY: every row is below `rows`.
    unsafe {
        vectorised!(S, move {
            let total = inlined!(|row: usize| {
                let terms = &*from.add(row);
                let mut total = terms[0];
                for &term in &terms[1..] {
                    total = F::join(total, term);
                }
                total
            });
            let steps = rows / STEP;
            let passes = steps.div_ceil(ROWS_DOWN);
            for pass in 0..passes {
                let mut step = pass;
                while step < steps {
                    let mut totals = [F::IDENTITY; STEP];
                    for (lane, result) in totals.iter_mut().enumerate() {
                        *result = total(step * STEP + lane);
                    }
                    to.add(step * STEP).cast::<[_; STEP]>().write(totals);
                    step = keep_rolled(step + passes);
                }
            }
            let mut row = steps * STEP;
            while row < rows {
                to.add(row).write(total(row));
                row = keep_rolled(row + 1);
            }
        })
    }
}
