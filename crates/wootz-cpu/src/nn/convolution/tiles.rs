//! A panel of channels times any number of columns, in the matrix engine's register tiles.

use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ptr::null;

use wootz_core::{Arithmetic, DType};

use super::geometry::Geometry;
use crate::Isa;
use crate::hardware::LINE;
use crate::matrix::kernel::{
    Kernels, LANEWISE_VECTORS, Layout, MAX_VECTORS, Tile, UNROLL, most_columns,
};

/// The most lines that one tile prefetches.
const MOST_AHEAD: usize = 512;

pub(super) struct Tiles {
    pub kernels: Kernels,
    /// The type of a lane, or `I32` for one that holds four bytes.
    pub dtype: DType,
    pub vector_bytes: usize,
    /// The most vectors, and the most columns beside each number of them.
    pub vectors: usize,
    pub columns: [usize; MAX_VECTORS],
}

/// `sums[column][lane] = Σ rows[step][lane] * source[column][step]`. Tables are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub lanes: usize,
    pub rows: *const u8,
    pub source: *const u8,
    pub sums: *mut u8,
    /// Whether the sums are added to.
    pub adds: bool,
    pub steps: usize,
    /// Each step's offset in the rows and in the source.
    pub step_offsets: [*mut isize; 2],
    pub columns: usize,
    /// Each column's offset in the source and in the sums.
    pub column_offsets: [*mut isize; 2],
}

/// What is prefetched during a [`Product`].
#[derive(Clone, Copy, Default)]
pub(super) struct Ahead {
    /// A start and a number of bytes.
    pub run: (*const u8, usize),
    /// So many bytes of the next tile's columns, in the source and in the sums.
    pub columns: [usize; 2],
}

impl Tiles {
    pub fn for_reals(isa: Isa, arithmetic: Arithmetic, geometry: &Geometry) -> Self {
        let (layout, vectors) = match isa {
            _ if geometry.lanewise => (Layout::Lanewise, LANEWISE_VECTORS),
            Isa::Avx512 => (Layout::Strided, 4),
            _ => (Layout::Strided, 2),
        };
        Self {
            kernels: Kernels::new(isa, arithmetic, layout),
            dtype: arithmetic.dtype(),
            vector_bytes: isa.vector_bytes(),
            vectors,
            columns: from_fn(|at| most_columns(isa, arithmetic, at + 1)),
        }
    }

    /// The most lanes of a panel.
    pub fn width(&self) -> usize {
        self.vectors * self.vector_bytes / self.dtype.size()
    }

    /// Roughly how long one thread takes.
    pub fn nanoseconds(&self, geometry: &Geometry) -> f64 {
        let lanes = self.vector_bytes / self.dtype.size();
        let vectors = geometry.multiply_adds() * geometry.lanes.div_ceil(lanes) as f64
            / geometry.lanes as f64;
        vectors
            / if geometry.lanewise {
                2.0
            } else if self.dtype == DType::I32 {
                16.0
            } else {
                5.0
            }
    }

    /// # Safety
    /// The pointers and tables are valid, and there are 1 to [`Self::width`] lanes.
    pub unsafe fn multiply(&self, product: &Product, ahead: Ahead) {
        let Product { source, sums, steps, columns, column_offsets, .. } = *product;
        let bytes = product.lanes * self.dtype.size();
        let vectors = bytes.div_ceil(self.vector_bytes);
        let places: [isize; MAX_VECTORS] = from_fn(|at| (at * self.vector_bytes) as isize);
        let rows = places.map(|place| product.rows.wrapping_offset(place));
        let mut lines = [MaybeUninit::<*const u8>::uninit(); MOST_AHEAD];
        let mut tile = Tile {
            depth: steps,
            rows: rows.as_ptr(),
            last_lanes: (bytes - (vectors - 1) * self.vector_bytes) / self.dtype.size(),
            columns: source,
            depth_offsets: product.step_offsets.map(<*mut isize>::cast_const),
            output: sums,
            output_rows: places.as_ptr(),
            addend: if product.adds { sums } else { null() },
            ..Tile::EMPTY
        };
        let count = columns.div_ceil(self.columns[vectors - 1]).max(1);
        let (narrow, wider) = (columns / count, columns % count);
        let (mut run, share) = (ahead.run.0, ahead.run.1.div_ceil(LINE * count));
        let (mut first, pauses) = (0, (steps / (4 * UNROLL)).max(1));
        let prefetches = share + ahead.columns[0] + ahead.columns[1] > 0;
        // SAFETY: the tiles share out the columns, and no more lines are read than were listed.
        unsafe {
            for index in 0..count.min(columns) {
                let width = narrow + usize::from(index < wider);
                [tile.column_offsets, tile.output_columns] =
                    column_offsets.map(|table| table.add(first).cast_const());
                first += width;
                if prefetches {
                    let mut listed = 0;
                    let mut list = |start: *const u8, count: usize| {
                        let count = count.min(MOST_AHEAD - listed);
                        for (at, line) in lines[listed..listed + count].iter_mut().enumerate() {
                            line.write(start.wrapping_add(at * LINE));
                        }
                        listed += count;
                    };
                    for (side, start) in [source, sums]
                        .into_iter()
                        .enumerate()
                        .filter(|&(side, _)| ahead.columns[side] > 0)
                    {
                        for column in first..columns.min(first + width) {
                            list(
                                start.wrapping_offset(*column_offsets[side].add(column)),
                                ahead.columns[side].div_ceil(LINE),
                            );
                        }
                    }
                    list(run, share);
                    run = run.wrapping_add(share * LINE);
                    (tile.ahead, tile.ahead_count) = (lines.as_ptr().cast(), listed);
                    (tile.ahead_burst, tile.ahead_gap) = (listed.div_ceil(pauses), 4 * UNROLL);
                }
                self.kernels.get(vectors, width)(&tile);
            }
        }
    }
}
