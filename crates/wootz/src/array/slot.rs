//! The ways to see a slot as sequences.

use std::cmp::Reverse;

use wootz_core::array::{Operand, Role};
use wootz_core::invalid;

use crate::steps::{Slot, layout_of};
use crate::{Layout, Result};

/// What becomes of the axes that are not an item's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Walk {
    /// One sequence, in row-major order.
    Flat,
    /// One sequence, in any order.
    Unordered,
    /// Rows along this axis.
    Along(usize),
    /// Rows of one item each.
    Singly,
}

impl Slot {
    /// The shape without its last `item_axes` axes.
    pub(super) fn outer_shape(&self, item_axes: usize) -> Result<&[usize]> {
        let shape = self.shape();
        let rank = shape.len().checked_sub(item_axes);
        rank.map(|rank| &shape[..rank])
            .ok_or_else(|| invalid!("an item cannot take {item_axes} axes of the shape {shape:?}"))
    }

    /// The same elements, repeated along new leading axes.
    pub(super) fn repeated(&self, rows: &[usize]) -> Result<Self> {
        let strides = [&vec![0; rows.len()], self.layout.strides()].concat();
        Ok(Self { layout: Layout::new(&[rows, self.shape()].concat(), &strides)?, ..*self })
    }

    /// The same items with their first `outer` axes as one, if strides can say that.
    pub(super) fn flattened(&self, outer: usize) -> Result<Option<Self>> {
        let modes = self.modes();
        let Some(fused) = self.fuse(&modes[..outer]) else { return Ok(None) };
        Ok(Some(Self { layout: layout_of(&[&[fused], &modes[outer..]].concat())?, ..*self }))
    }

    /// Sequences of the items that the axes after the first `outer` make, if strides can say that.
    pub(super) fn sequences(
        &self,
        role: Role,
        outer: usize,
        walk: Walk,
    ) -> Result<Option<Operand>> {
        let mut modes = self.modes();
        let Some((width, 1)) = self.fuse(&modes.split_off(outer)) else { return Ok(None) };
        if width == 0 {
            return Err(invalid!("the {role}, of shape {:?}, have empty items", self.shape()));
        }
        if walk == Walk::Unordered {
            modes.sort_by_key(|&(_, stride)| Reverse(stride.unsigned_abs()));
        }
        match walk {
            Walk::Flat | Walk::Unordered => match self.fuse(&modes) {
                Some(fused) => modes = vec![fused],
                None => return Ok(None),
            },
            Walk::Along(axis) => modes[axis..].rotate_left(1),
            Walk::Singly => modes.push((1, 1)),
        }
        let operand = Operand::new(role, self.dtype, layout_of(&modes)?);
        Ok(Some(Operand { width, ..operand.aligned_to(self.alignment) }))
    }
}
