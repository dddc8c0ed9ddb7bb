//! What is free to choose in a tiling, and which choices are worth pricing.

use super::arrangement::{Arrangement, COLUMNS, COLUMNS_OF_FACTOR, DEPTHS, DEPTHS_OF_ROWS, ROWS};
use super::core::Shape;
use crate::target::Target;
use crate::tensor::packs::PACK_BYTES;

const COLUMN_BOXES: &[usize] = &[4, 8, 12, 16, 24, 32];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Choice {
    pub shape: Shape,
    pub is_common: bool,
    /// The length of a tile along `COLUMNS_OF_FACTOR`; 1 for no box.
    pub column_box: usize,
    /// Of one step.
    pub depth: usize,
    /// How many are wanted. A short depth takes fewer, and Hopper's ring all that fit.
    pub stages: usize,
    /// Copies one element at a time where a factor must be turned, instead of going through
    /// registers in packs, and uses no tensor map.
    pub prefers_copies: bool,
    /// Whether to cut the depth when there are too few tiles to fill the device.
    pub may_split: bool,
}

impl Choice {
    /// Each shape, with no box and the likeliest pipeline.
    pub fn first_guesses(arrangement: &Arrangement, target: &Target) -> impl Iterator<Item = Self> {
        likeliest_depth(arrangement).into_iter().flat_map(|depth| {
            arrangement.job.core.shapes(target).map(move |(shape, is_common)| Self {
                shape,
                is_common,
                column_box: 1,
                depth,
                stages: 3,
                prefers_copies: false,
                may_split: true,
            })
        })
    }

    /// The same with each box that suits the shape, if the arrangement's columns are a box.
    pub fn boxes(self, arrangement: &Arrangement) -> impl Iterator<Item = Self> {
        let element_bytes = arrangement.job.operands.inputs[1].dtype.size();
        let least_side = (PACK_BYTES / element_bytes).min(8);
        let sides = if arrangement.has_column_box() { COLUMN_BOXES } else { &[1] };
        let suits = move |&&side: &&usize| {
            side == 1
                || (side.is_multiple_of(least_side)
                    && self.shape.columns.is_multiple_of(least_side.max(4) * side))
        };
        sides.iter().filter(suits).map(move |&column_box| Self { column_box, ..self })
    }

    /// Along the rows and along the columns.
    pub fn tile_counts(self, Arrangement { sizes, .. }: &Arrangement) -> [usize; 2] {
        let boxes = sizes[COLUMNS_OF_FACTOR].div_ceil(self.column_box);
        [
            sizes[ROWS].div_ceil(self.shape.rows),
            boxes * sizes[COLUMNS].div_ceil(self.shape.columns / self.column_box),
        ]
    }
}

/// The first in the core's order that is nearly as cheap as the cheapest.
fn likeliest_depth(arrangement: &Arrangement) -> Option<usize> {
    let depths = arrangement.job.core.step_depths();
    // Each step has a fixed cost too, of about an eighth of the usual one.
    let price = |depth: usize| Some(steps(arrangement, depth)? * (depth + depths[0] / 8));
    let cheapest = depths.iter().filter_map(|&depth| price(depth)).min()?;
    depths
        .iter()
        .copied()
        .find(|&depth| price(depth).is_some_and(|price| price <= cheapest + cheapest / 16))
}

/// The length of a step along `DEPTHS_OF_ROWS`: one full pack, and on the other side what is left.
pub(super) fn depth_box(arrangement: &Arrangement, depth: usize) -> Option<usize> {
    let side = (PACK_BYTES / arrangement.job.core.stored.size()).max(4);
    if arrangement.has_depth_box() {
        depth.is_multiple_of(4 * side).then_some(side)
    } else {
        Some(1)
    }
}

pub(super) fn steps(arrangement: &Arrangement, depth: usize) -> Option<usize> {
    let (side, sizes) = (depth_box(arrangement, depth)?, arrangement.sizes);
    Some(sizes[DEPTHS_OF_ROWS].div_ceil(side) * sizes[DEPTHS].div_ceil(depth / side))
}
