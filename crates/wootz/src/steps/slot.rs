//! A tensor at its place in a run's memory.

use std::ops::Range;

use wootz_core::DeviceInfo;

use crate::{DType, Layout, Result, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Input(usize),
    Output(usize),
    Workspace,
}

/// Where the element at index zero is: so many bytes from one of a run's pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(pub Base, pub isize);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slot {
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

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        let mut shape = self.shape().to_vec();
        shape[axis] = range.len();
        let layout = Layout::new(&shape, self.layout.strides())?;
        let skipped = if layout.is_empty() { 0 } else { range.start as isize };
        let bytes = skipped * layout.strides()[axis] * self.dtype.size() as isize;
        let alignment = 1 << (self.alignment | bytes.unsigned_abs()).trailing_zeros();
        let place = Place(self.place.0, self.place.1.wrapping_add(bytes));
        Ok(Self { place, dtype: self.dtype, layout, alignment })
    }

    pub fn modes(&self) -> Vec<(usize, isize)> {
        self.shape().iter().copied().zip(self.layout.strides().iter().copied()).collect()
    }

    /// One mode that visits the same elements in the same order.
    #[cfg(feature = "array")]
    pub fn fuse(&self, modes: &[(usize, isize)]) -> Option<(usize, isize)> {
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

pub(crate) fn layout_of(modes: &[(usize, isize)]) -> Result<Layout> {
    let (shape, strides): (Vec<_>, Vec<_>) = modes.iter().copied().unzip();
    Layout::new(&shape, &strides)
}
