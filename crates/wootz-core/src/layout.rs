//! Where a tensor's elements lie in memory.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use crate::{Result, invalid};

/// The most modes that one tensor may have.
pub const MAX_RANK: usize = 64;

/// Offsets and counts stay below this, so that they still fit in `isize` when counted in bytes
/// of the widest element, and when two of them are added.
const MAX_ELEMENTS: usize = isize::MAX as usize / 32;

/// Extents and strides, in elements. Strides may be zero or negative.
///
/// Checked once here, so no kernel checks again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: SmallVec<[usize; 6]>,
    strides: SmallVec<[isize; 6]>,
}

impl Layout {
    /// Fails, naming the values, if there are more than 64 modes or an offset would overflow.
    pub fn new(shape: &[usize], strides: &[isize]) -> Result<Self> {
        if shape.len() != strides.len() {
            return Err(invalid!(
                "shape {shape:?} has {} modes, but there are {} strides",
                shape.len(),
                strides.len()
            ));
        }
        check_shape(shape)?;
        let mut reach = 0_usize;
        for (axis, (&extent, &stride)) in shape.iter().zip(strides).enumerate() {
            reach = reach
                .saturating_add(extent.saturating_sub(1).saturating_mul(stride.unsigned_abs()));
            if reach > MAX_ELEMENTS {
                return Err(invalid!(
                    "axis {axis}, of extent {extent} and stride {stride}, reaches past the address space"
                ));
            }
        }
        Ok(Self { shape: shape.into(), strides: strides.into() })
    }

    /// Packed, with the last mode fastest (C order).
    pub fn row_major(shape: &[usize]) -> Result<Self> {
        Self::packed(shape, (0..shape.len()).rev())
    }

    /// Packed, with the first mode fastest (Fortran order).
    pub fn column_major(shape: &[usize]) -> Result<Self> {
        Self::packed(shape, 0..shape.len())
    }

    /// Packed, with the axes in this order, which lists each once.
    #[doc(hidden)]
    pub fn in_order(shape: &[usize], slowest_first: &[usize]) -> Result<Self> {
        Self::packed(shape, slowest_first.iter().rev().copied())
    }

    fn packed(shape: &[usize], fastest_first: impl Iterator<Item = usize>) -> Result<Self> {
        check_shape(shape)?;
        let mut strides = SmallVec::from_elem(0, shape.len());
        let mut stride = 1;
        for axis in fastest_first {
            strides[axis] = stride as isize;
            stride *= shape[axis].max(1);
        }
        Ok(Self { shape: shape.into(), strides })
    }

    /// The extent of each mode.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The stride of each mode, in elements.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The number of modes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether some extent is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The offsets from the first element that enclose every element; a negative stride reaches
    /// below zero. Empty if the tensor is.
    #[inline]
    pub fn span(&self) -> Range<isize> {
        if self.is_empty() {
            return 0..0;
        }
        let mut span = 0..1;
        for (extent, stride) in self.moving_modes() {
            let end = if stride < 0 { &mut span.start } else { &mut span.end };
            *end += (extent - 1) as isize * stride;
        }
        span
    }

    /// Extent and stride of each mode longer than one. The others' strides mean nothing.
    pub(crate) fn moving_modes(&self) -> impl Iterator<Item = (usize, isize)> + '_ {
        self.shape
            .iter()
            .copied()
            .zip(self.strides.iter().copied())
            .filter(|&(extent, _)| extent > 1)
    }
}

fn check_shape(shape: &[usize]) -> Result<()> {
    if shape.len() > MAX_RANK {
        return Err(invalid!("a tensor has {} modes, and the limit is {MAX_RANK}", shape.len()));
    }
    checked_count(shape.iter().copied())
        .map(drop)
        .ok_or_else(|| invalid!("shape {shape:?} has too many elements to address"))
}

/// The product of `extents`, unless that of the non-zero ones is too large to index.
pub(crate) fn checked_count(extents: impl Iterator<Item = usize>) -> Option<usize> {
    let (mut count, mut empty) = (1_usize, false);
    for extent in extents {
        empty |= extent == 0;
        count = count.checked_mul(extent.max(1)).filter(|&count| count <= MAX_ELEMENTS)?;
    }
    Some(if empty { 0 } else { count })
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}:{:?}", self.shape(), self.strides())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_span_encloses_negative_and_zero_strides() {
        assert_eq!(Layout::new(&[3, 4], &[4, -1]).unwrap().span(), -3..9);
        assert_eq!(Layout::new(&[5, 1], &[0, isize::MIN]).unwrap().span(), 0..1);
        assert_eq!(Layout::row_major(&[2, 0, 3]).unwrap().span(), 0..0);
        assert_eq!(Layout::column_major(&[2, 3]).unwrap().strides(), [1, 2]);
    }

    #[test]
    fn overflow_and_excess_rank_are_errors() {
        assert!(Layout::new(&[3, 3], &[1, isize::MIN]).unwrap_err().to_string().contains("axis 1"));
        assert!(Layout::row_major(&[1 << 40, 0, 1 << 40]).is_err());
        assert!(Layout::row_major(&[1; 65]).unwrap_err().to_string().contains("65 modes"));
    }
}
