//! The operations that only change how elements are seen.

use wootz_core::invalid;

use crate::steps::Slot;
use crate::{DType, Error, Layout, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rearrangement {
    Reshape(Vec<usize>),
    Permute(Vec<isize>),
    Slice { axis: isize, start: usize, count: usize, step: isize },
    Broadcast(Vec<usize>),
    Bitcast(DType),
}

impl Rearrangement {
    /// If this works on a row-major slot and fails on another, that one needs a copy.
    pub fn of(&self, slot: &Slot) -> Result<Slot> {
        let from = slot.shape();
        match *self {
            Self::Reshape(ref shape) if Layout::row_major(shape)?.len() != slot.layout.len() => {
                Err(invalid!("the shape {from:?} has not as many elements as {shape:?}"))
            }
            Self::Reshape(ref shape) => slot.viewed(shape),
            Self::Permute(ref axes) => {
                let is_listed = |axis| axes.contains(&(axis as isize));
                if axes.len() != from.len() || !(0..from.len()).all(is_listed) {
                    return Err(invalid!("{axes:?} is not an order of the axes of {from:?}"));
                }
                slot.permuted(&Vec::from_iter(axes.iter().map(|&axis| axis as usize)))
            }
            Self::Slice { axis, start, count, step } => {
                let axis = slot.axis(axis)?;
                let last = start as i128 + (count as i128 - 1).saturating_mul(step as i128);
                match from[axis] {
                    _ if count == 0 => slot.slice(axis, 0..0),
                    extent if start < extent && (0..extent as i128).contains(&last) => slot
                        .slice(axis, start..start + 1)?
                        .edited(|modes| modes[axis] = (count, modes[axis].1.wrapping_mul(step))),
                    _ => Err(invalid!(
                        "axis {axis} of {from:?} has no {count} indices from {start} in steps of {step}"
                    )),
                }
            }
            Self::Broadcast(ref shape) => slot.broadcast("input", shape),
            Self::Bitcast(dtype) => {
                if dtype.size() != slot.dtype.size() || dtype.alignment() > slot.dtype.alignment() {
                    return Err(Error::Type(format!("{} cannot be seen as {dtype}", slot.dtype)));
                }
                Ok(Slot { dtype, ..slot.clone() })
            }
        }
    }
}

impl Slot {
    pub(super) fn permuted(&self, axes: &[usize]) -> Result<Self> {
        self.edited(|modes| *modes = axes.iter().map(|&axis| modes[axis]).collect())
    }

    /// The axes longer than one from the slowest, if the elements fill a block from the first on.
    pub(super) fn dense_order(&self) -> Option<Vec<usize>> {
        let (shape, strides) = (self.shape(), self.layout.strides());
        let mut axes = Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] != 1));
        axes.sort_by_key(|&axis| std::cmp::Reverse(strides[axis]));
        let next = |step: isize, &axis: &usize| {
            (strides[axis] == step).then(|| step * shape[axis] as isize)
        };
        axes.iter().rev().try_fold(1, next).map(|_| axes)
    }
}
