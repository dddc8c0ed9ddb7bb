//! Tiles: boxes over several modes, small enough for the first-level cache.
//!
//! The map and reduce engines cut their loops into a [`Grid`] of tiles. A tile's operands are
//! brought into one order by [`Transfer`]s, after which an expression sees plain strips. All the
//! offsets inside a tile are tabulated at plan time, once for each shape that occurs.

mod ahead;
mod blocks;
mod braid;
mod grid;
mod runs;
mod stage;
mod transfer;
mod transpose;
mod writer;

pub(crate) use ahead::{Ahead, Footprint};
pub(crate) use blocks::{Blocks, contiguous_order, input_bytes, large_inputs};
pub(crate) use grid::{Cursor, Grid, Pointers, Seam, in_bytes};
pub(crate) use runs::Stores;
pub(crate) use stage::{Reader, Room, Setting};
pub(crate) use transfer::Transfer;
pub(crate) use transpose::square;
pub(crate) use writer::{Outlook, Writer};

/// The offset of every index of a nest of `(extent, stride)` loops, the first loop fastest.
pub(crate) fn offsets(loops: impl IntoIterator<Item = (usize, isize)>) -> Vec<isize> {
    let mut table = vec![0];
    for (extent, stride) in loops {
        let inner = table.len();
        table.resize(inner * extent, 0);
        let (first, rest) = table.split_at_mut(inner);
        for (trip, copy) in (1..).zip(rest.chunks_exact_mut(inner)) {
            copy.iter_mut().zip(&*first).for_each(|(offset, base)| *offset = base + trip * stride);
        }
    }
    table
}

/// Whether a nest of `(extent, stride)` loops visits 0, `step`, 2 `step` and so on, in order.
pub(crate) fn is_packed(loops: impl IntoIterator<Item = (usize, isize)>, mut step: isize) -> bool {
    loops.into_iter().all(|(extent, stride)| {
        let continues = extent == 1 || stride == step;
        step = step.wrapping_mul(extent as isize);
        continues
    })
}
