//! The micro-kernel: a tile of sums held in registers.
//!
//! A tile is a few vectors of *rows* by a few *columns*. Each step along K loads the rows' vectors
//! and broadcasts one number per column. Complex tiles are real tiles with twice the rows and
//! columns, whose pairs of columns are combined at the end.

use std::ptr::{null, null_mut};

use wootz_core::Arithmetic;

use crate::Isa;
use crate::simd::{Real, Simd, Vector, inlined, prefetch_far, vectorised, with_simd};
use crate::strip::keep_rolled;

/// The most vectors in a tile.
pub(crate) const MAX_VECTORS: usize = 4;
/// The most real columns in a tile.
pub(crate) const MAX_COLUMNS: usize = 8;

/// The steps in one trip of a [`Layout::Packed`] kernel's loop.
pub(super) const UNROLL: usize = 4;

/// What one call of a kernel works on. Offsets and steps are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The steps along K.
    pub depth: usize,
    /// Where each vector of rows starts.
    pub rows: *const *const u8,
    /// The real numbers in the last vector. Only a [`Layout::Strided`] kernel loads no others.
    pub last_lanes: usize,
    pub columns: *const u8,
    /// For [`Layout::Strided`], each column's offset from `columns`.
    pub column_offsets: *const isize,
    /// For [`Layout::Packed`], the bytes from one step to the next.
    pub column_step: isize,
    /// For [`Layout::Strided`], each step's offset in the rows and columns.
    pub depth_offsets: [*const isize; 2],
    pub complex: bool,
    /// Addresses to prefetch, `ahead_burst` at a time and `ahead_gap` steps apart. The gap is a
    /// multiple of [`UNROLL`].
    pub ahead: *const *const u8,
    pub ahead_count: usize,
    pub ahead_burst: usize,
    pub ahead_gap: usize,
    /// A vector goes to `output` plus its entry in each of the next two tables.
    pub output: *mut u8,
    pub output_rows: *const isize,
    pub output_columns: *const isize,
    /// Laid out like the output; null if it is not to be read.
    pub addend: *const u8,
    pub alpha: f64,
    pub beta: f64,
    /// Whether whole vectors are aligned, and to be stored past the caches.
    pub stream: bool,
}

impl Tile {
    /// No work yet, and sums stored as they are.
    pub const EMPTY: Self = Self {
        depth: 0,
        rows: null(),
        last_lanes: 0,
        columns: null(),
        column_offsets: null(),
        column_step: 0,
        depth_offsets: [null(); 2],
        complex: false,
        ahead: null(),
        ahead_gap: 0,
        ahead_count: 0,
        ahead_burst: 0,
        output: null_mut(),
        output_rows: null(),
        output_columns: null(),
        addend: null(),
        alpha: 1.0,
        beta: 1.0,
        stream: false,
    };
}

/// Stores `alpha * sums + beta * addend`.
///
/// # Safety
/// The processor has the kernel's instructions, and the tile's pointers are valid for its shape.
pub(super) type Kernel = unsafe fn(&Tile);

/// Where a kernel finds its operands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Both are packed, and the slots of columns are as wide as the registers allow.
    Widest,
    /// Both are packed.
    Packed,
    /// The columns and the steps are anywhere, as in operands that were not packed.
    Strided,
}

const WIDEST: u8 = Layout::Widest as u8;
const PACKED: u8 = Layout::Packed as u8;
const STRIDED: u8 = Layout::Strided as u8;

/// The most real columns that fit in the registers beside this many vectors.
pub(crate) const fn real_columns(isa: Isa, vectors: usize) -> usize {
    match (isa, vectors) {
        (Isa::Avx512 | Isa::Neon, 1..=3) => 8,
        (Isa::Avx512 | Isa::Neon, 4) | (Isa::Avx2, 1..=2) => 6,
        (Isa::Avx2, 3) | (Isa::Portable, 1..=2) => 4,
        _ => 0,
    }
}

/// The most columns that a tile of this many vectors can have; 0 if there is no such tile.
pub(super) fn most_columns(isa: Isa, arithmetic: Arithmetic, vectors: usize) -> usize {
    match arithmetic {
        Arithmetic::F32 | Arithmetic::F64 => real_columns(isa, vectors),
        Arithmetic::C64 | Arithmetic::C128 => real_columns(isa, vectors) / 2,
        Arithmetic::I64 | Arithmetic::U64 if vectors <= 2 => 4,
        Arithmetic::I64 | Arithmetic::U64 => 0,
    }
}

/// The kernels of every tile shape, for one arithmetic.
pub(super) struct Kernels([[Option<Kernel>; MAX_COLUMNS]; MAX_VECTORS]);

/// A table of `$kernel`, as the caller's type `Kernel`, for each `$vectors` and `$columns` for which
/// `$exists`.
macro_rules! table {
    (|$vectors:ident, $columns:ident| $exists:expr => $kernel:expr) => {
        table!(@rows $vectors $columns ($exists) ($kernel) [1 2 3 4])
    };
    (@rows $vectors:ident $columns:ident $exists:tt $kernel:tt [$($count:literal)*]) => {
        [$({
            const $vectors: usize = $count;
            table!(@row $columns $exists $kernel [1 2 3 4 5 6 7 8])
        }),*]
    };
    (@row $columns:ident $exists:tt $kernel:tt [$($count:literal)*]) => {
        [$({
            const $columns: usize = $count;
            if const { $exists } { Some($kernel as Kernel) } else { None }
        }),*]
    };
}
pub(crate) use table;

impl Kernels {
    /// Integer kernels take only packed columns, whole vectors, and `alpha` and `beta` of one.
    pub fn new(isa: Isa, arithmetic: Arithmetic, layout: Layout) -> Self {
        let mut table = match arithmetic {
            Arithmetic::F32 | Arithmetic::C64 => with_simd!(isa, S => reals::<S, f32>(layout)),
            Arithmetic::F64 | Arithmetic::C128 => with_simd!(isa, S => reals::<S, f64>(layout)),
            Arithmetic::I64 | Arithmetic::U64 => with_simd!(isa, S => integers::<S>()),
        };
        if arithmetic.dtype().is_complex() {
            table = table.map(|row| std::array::from_fn(|at| row.get(2 * at + 1).copied()?));
        }
        Self(table)
    }

    /// For packed boxes of `f32` that have been squeezed into pairs of `bf16`.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    pub fn for_pairs() -> Self {
        use super::pairs::{Level, Pairs};
        Self(
            table!(|V, N| N <= real_columns(Level::ISA, V) => real::<Level, f32, Pairs, V, N, PACKED>),
        )
    }

    /// `columns` is within [`most_columns`].
    #[inline]
    pub fn get(&self, vectors: usize, columns: usize) -> Kernel {
        self.0[vectors - 1][columns - 1].expect("plans keep to the shapes that fit the registers")
    }
}

type Table = [[Option<Kernel>; MAX_COLUMNS]; MAX_VECTORS];

fn reals<S: Simd, T: Float>(layout: Layout) -> Table {
    const fn most<S: Simd>(vectors: usize) -> usize {
        real_columns(S::ISA, vectors)
    }
    if layout == Layout::Strided {
        return table!(|V, N| N <= most::<S>(V) => real::<S, T, Fused, V, N, STRIDED>);
    }
    let mut table = table!(|V, N| N <= most::<S>(V) => real::<S, T, Fused, V, N, PACKED>);
    if layout == Layout::Widest {
        // Only the widest tiles do enough of the work to be worth unrolling.
        let widest = table!(|V, N| V > 1 && N == most::<S>(V) => real::<S, T, Fused, V, N, WIDEST>);
        for (kernel, unrolled) in table.as_flattened_mut().iter_mut().zip(widest.as_flattened()) {
            *kernel = unrolled.or(*kernel);
        }
    }
    table
}

fn integers<S: Simd>() -> Table {
    table!(|V, N| V <= 2 && N <= 4 => integer::<S, V, N>)
}

/// What the matrix engine needs of a [`Real`] besides its vectors.
pub(super) trait Float: Real {
    /// -1 and 1 by turns: times swapped pairs, they multiply complex numbers by i.
    const SIGNS: &[Self; 16];

    fn nearest(value: f64) -> Self;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Float for $float {
            const SIGNS: &[Self; 16] =
                &[-1., 1., -1., 1., -1., 1., -1., 1., -1., 1., -1., 1., -1., 1., -1., 1.];

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
floats!(f32, f64);

/// The instruction at the heart of a kernel.
pub(crate) trait Product<X> {
    /// # Safety
    /// The processor has it.
    unsafe fn add_to(sum: X, left: X, right: X) -> X;
}

pub(crate) struct Fused;

impl<X: Vector> Product<X> for Fused {
    #[inline(always)]
    unsafe fn add_to(sum: X, left: X, right: X) -> X {
        // SAFETY: the caller's promise is passed on.
        unsafe { sum.accumulate(left, right) }
    }
}

/// The [`Kernel`] for `V` vectors by `N` real columns.
unsafe fn real<
    S: Simd,
    T: Float,
    P: Product<T::Vector<S>>,
    const V: usize,
    const N: usize,
    const LAYOUT: u8,
>(
    tile: &Tile,
) {
    // SAFETY: the caller vouches for the processor and the tile.
    unsafe {
        vectorised!(S, {
            let sums = multiply::<T::Vector<S>, P, V, N, LAYOUT>(tile);
            store::<T, T::Vector<S>, V, N>(tile, sums);
        });
    }
}

#[inline(always)]
unsafe fn multiply<X: Vector, P: Product<X>, const V: usize, const N: usize, const LAYOUT: u8>(
    tile: &Tile,
) -> [[X; V]; N] {
    // SAFETY: the caller vouches for the processor and the tile.
    unsafe {
        let size = size_of::<X::Scalar>();
        let rows = tile.rows.cast::<[*const u8; V]>().read();
        let mut columns = [tile.columns; N];
        for j in 0..N {
            columns[j] = match (LAYOUT != STRIDED, tile.complex) {
                (true, _) => tile.columns.add(j * size),
                (false, true) => {
                    tile.columns.offset(*tile.column_offsets.add(j / 2)).add(j % 2 * size)
                }
                (false, false) => tile.columns.offset(*tile.column_offsets.add(j)),
            };
        }
        let mut sums = [[X::zero(); V]; N];
        let column_step = if LAYOUT == WIDEST { (N * size) as isize } else { tile.column_step };
        let (mask, [row_offsets, column_offsets]) = (X::mask(tile.last_lanes), tile.depth_offsets);
        let mut step = inlined!(|at: usize, masked: bool| {
            let (row_at, column_at) = match LAYOUT {
                STRIDED => (*row_offsets.add(at), *column_offsets.add(at)),
                _ => ((at * size_of::<X>()) as isize, at as isize * column_step),
            };
            let mut vectors = [X::zero(); V];
            for i in 0..V {
                let from = rows[i].offset(row_at).cast();
                vectors[i] =
                    if masked && i == V - 1 { X::load_masked(from, mask) } else { X::load(from) };
            }
            for j in 0..N {
                let factor = X::splat(columns[j].offset(column_at).cast::<X::Scalar>().read());
                for i in 0..V {
                    sums[j][i] = P::add_to(sums[j][i], vectors[i], factor);
                }
            }
        });
        let (mut ahead, end) = (tile.ahead, tile.ahead.wrapping_add(tile.ahead_count));
        let mut steps = inlined!(|masked: bool| {
            let mut at = 0;
            while at < tile.depth {
                // A long burst of prefetches would hold up the loads, so they come between steps.
                let mut pause = tile.depth;
                if ahead != end {
                    let stop = end.min(ahead.wrapping_add(tile.ahead_burst));
                    while ahead < stop {
                        prefetch_far(*ahead);
                        ahead = ahead.add(keep_rolled(1));
                    }
                    pause = pause.min(at + tile.ahead_gap);
                }
                while LAYOUT == WIDEST && at + UNROLL <= pause {
                    // Written out, because the compiler leaves a loop of this size rolled.
                    step(at, false);
                    step(at + 1, false);
                    step(at + 2, false);
                    step(at + UNROLL - 1, false);
                    at += UNROLL;
                }
                while at < pause {
                    step(at, masked);
                    at += 1;
                }
            }
        });
        if LAYOUT == STRIDED && tile.last_lanes < X::LANES {
            steps(true)
        } else {
            steps(false)
        }
        sums
    }
}

#[inline(always)]
unsafe fn store<T: Float, X: Vector<Scalar = T>, const V: usize, const N: usize>(
    tile: &Tile,
    mut sums: [[X; V]; N],
) {
    // SAFETY: the caller vouches for the processor and the tile.
    unsafe {
        let complex = N.is_multiple_of(2) && tile.complex;
        if complex {
            let signs = X::load(T::SIGNS.as_ptr());
            for j in 0..N {
                if 2 * j + 1 < N {
                    let (real, imaginary) = (sums[2 * j % N], sums[(2 * j + 1) % N]);
                    for i in 0..V {
                        sums[j][i] = imaginary[i].swap_pairs().mul_add(signs, real[i]);
                    }
                }
            }
        }
        if tile.alpha != 1.0 {
            let alpha = X::splat(T::nearest(tile.alpha));
            for j in 0..N {
                for i in 0..V {
                    sums[j][i] = sums[j][i].mul(alpha);
                }
            }
        }
        let rows = tile.output_rows.cast::<[isize; V]>().read();
        let mask = X::mask(tile.last_lanes);
        if !tile.addend.is_null() {
            let beta = X::splat(T::nearest(tile.beta));
            for j in 0..N {
                if !complex || 2 * j < N {
                    let column = tile.addend.offset(*tile.output_columns.add(j));
                    for i in 0..V {
                        let from = column.offset(rows[i]).cast();
                        let old =
                            if i == V - 1 { X::load_masked(from, mask) } else { X::load(from) };
                        sums[j][i] = old.mul_add(beta, sums[j][i]);
                    }
                }
            }
        }
        let whole = tile.last_lanes == X::LANES;
        macro_rules! each_vector {
            (|$i:ident, $sum:ident, $to:ident| $body:expr) => {
                for j in 0..N {
                    if !complex || 2 * j < N {
                        let column = tile.output.offset(*tile.output_columns.add(j));
                        for $i in 0..V {
                            let ($sum, $to) = (sums[j][$i], column.offset(rows[$i]).cast());
                            $body
                        }
                    }
                }
            };
        }
        if tile.stream && whole {
            each_vector!(|i, sum, to| sum.stream(to));
        } else {
            each_vector!(|i, sum, to| if i < V - 1 || whole {
                sum.store(to)
            } else {
                sum.store_masked(to, mask)
            });
        }
    }
}

/// The [`Kernel`] for `V` vectors by `N` columns of wrapping 64-bit integers. No instruction set
/// multiplies those quickly, so the vectors are left to the compiler.
unsafe fn integer<S: Simd, const V: usize, const N: usize>(tile: &Tile) {
    let lanes = S::F64::LANES;
    // SAFETY: the caller vouches for the processor and the tile.
    unsafe {
        vectorised!(S, {
            for i in 0..V {
                let mut sums = [[0_u64; 8]; N];
                for at in 0..tile.depth as isize {
                    let rows = (*tile.rows.add(i)).cast::<u64>().offset(at * lanes as isize);
                    let columns = tile.columns.offset(at * tile.column_step).cast::<u64>();
                    for (j, sums) in sums.iter_mut().enumerate() {
                        for (lane, sum) in sums[..lanes].iter_mut().enumerate() {
                            *sum =
                                sum.wrapping_add((*rows.add(lane)).wrapping_mul(*columns.add(j)));
                        }
                    }
                }
                for (j, sums) in sums.iter().enumerate() {
                    let offset = *tile.output_rows.add(i) + *tile.output_columns.add(j);
                    for (lane, sum) in sums[..lanes].iter().enumerate() {
                        let old = match tile.addend.is_null() {
                            true => 0,
                            false => *tile.addend.offset(offset).cast::<u64>().add(lane),
                        };
                        tile.output
                            .offset(offset)
                            .cast::<u64>()
                            .add(lane)
                            .write(sum.wrapping_add(old));
                    }
                }
            }
        });
    }
}
