//! A tensor at its place in a run's memory, and the ways to see it as sequences.

use std::cmp::Reverse;
use std::ops::Range;

use wootz_core::array::{Operand, Role};
use wootz_core::{DeviceInfo, invalid};

use crate::{DType, Layout, Result, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Input(usize),
    Output(usize),
    Workspace,
}

/// Where the element at index zero is: so many bytes from one of a run's pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place(pub Base, pub isize);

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

#[derive(Clone)]
pub(super) struct Slot {
    pub place: Place,
    pub dtype: DType,
    pub layout: Layout,
    pub alignment: usize,
}

impl Slot {
    pub fn new(base: Base, spec: &Spec, device: &DeviceInfo) -> Self {
        let (dtype, layout) = (spec.dtype(), spec.layout().clone());
        Self { place: Place(base, 0), dtype, layout, alignment: spec.alignment_on(device) }
    }

    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The shape without its last `item_axes` axes.
    pub fn outer_shape(&self, item_axes: usize) -> Result<&[usize]> {
        let shape = self.shape();
        let rank = shape.len().checked_sub(item_axes);
        rank.map(|rank| &shape[..rank])
            .ok_or_else(|| invalid!("an item cannot take {item_axes} axes of the shape {shape:?}"))
    }

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        let mut shape = self.shape().to_vec();
        shape[axis] = range.len();
        let layout = Layout::new(&shape, self.layout.strides())?;
        let skipped = if layout.is_empty() { 0 } else { range.start as isize };
        let bytes = skipped * layout.strides()[axis] * self.dtype.size() as isize;
        let alignment = 1 << (self.alignment | bytes.unsigned_abs()).trailing_zeros();
        let place = Place(self.place.0, self.place.1 + bytes);
        Ok(Self { place, dtype: self.dtype, layout, alignment })
    }

    /// The same elements, repeated along new leading axes.
    pub fn repeated(&self, rows: &[usize]) -> Result<Self> {
        let strides = [&vec![0; rows.len()], self.layout.strides()].concat();
        Ok(Self { layout: Layout::new(&[rows, self.shape()].concat(), &strides)?, ..*self })
    }

    /// The same items with their first `outer` axes as one, if strides can say that.
    pub fn flattened(&self, outer: usize) -> Result<Option<Self>> {
        let modes = self.modes();
        let Some(fused) = self.fuse(&modes[..outer]) else { return Ok(None) };
        Ok(Some(Self { layout: layout_of(&[&[fused], &modes[outer..]].concat())?, ..*self }))
    }

    /// Sequences of the items that the axes after the first `outer` make, if strides can say that.
    pub fn sequences(&self, role: Role, outer: usize, walk: Walk) -> Result<Option<Operand>> {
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

    fn modes(&self) -> Vec<(usize, isize)> {
        self.shape().iter().copied().zip(self.layout.strides().iter().copied()).collect()
    }

    /// One mode that visits the same elements in the same order.
    fn fuse(&self, modes: &[(usize, isize)]) -> Option<(usize, isize)> {
        if self.layout.is_empty() {
            return Some((modes.iter().map(|&(extent, _)| extent).product(), 1));
        }
        let mut moving = modes.iter().copied().filter(|&(extent, _)| extent > 1).rev();
        let fastest = moving.next().unwrap_or((1, 1));
        moving.try_fold(fastest, |(len, step), (extent, stride)| {
            (step.checked_mul(len as isize) == Some(stride)).then_some((len * extent, step))
        })
    }
}

fn layout_of(modes: &[(usize, isize)]) -> Result<Layout> {
    let (shape, strides): (Vec<_>, Vec<_>) = modes.iter().copied().unzip();
    Layout::new(&shape, &strides)
}
