//! Checks on a slot, and other ways to see its elements.

use std::cmp::Reverse;

use wootz_core::invalid;

use super::{Slot, layout_of};
use crate::{DType, Error, Layout, Result};

/// A packed layout, with its axes ordered in memory as those of `like` are if it has as many.
pub(crate) fn packed(shape: &[usize], like: Option<&Slot>) -> Result<Layout> {
    let Some(like) = like.filter(|like| like.rank() == shape.len()) else {
        return Layout::row_major(shape);
    };
    in_order(shape, &like.order())
}

/// A packed layout with these axes from the slowest to the fastest.
pub(crate) fn in_order(shape: &[usize], order: &[usize]) -> Result<Layout> {
    let sorted = Layout::row_major(&Vec::from_iter(order.iter().map(|&axis| shape[axis])))?;
    let mut strides = vec![0; shape.len()];
    order.iter().zip(sorted.strides()).for_each(|(&axis, &stride)| strides[axis] = stride);
    Layout::new(shape, &strides)
}

/// The shape that both are broadcast to.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let extent =
        |shape: &[usize], back: usize| shape.len().checked_sub(back).map_or(1, |at| shape[at]);
    let common = |back| match (extent(a, back), extent(b, back)) {
        (1, other) | (other, 1) => Ok(other),
        (one, other) if one == other => Ok(one),
        _ => Err(invalid!("the shapes {a:?} and {b:?} cannot be broadcast together")),
    };
    (1..=a.len().max(b.len())).rev().map(common).collect()
}

impl Slot {
    pub(crate) fn rank(&self) -> usize {
        self.layout.rank()
    }

    /// The type that it is computed in.
    pub(crate) fn wide(&self) -> DType {
        self.dtype.promote(DType::F32)
    }

    pub(crate) fn float(self, name: &str) -> Result<Self> {
        if !self.dtype.is_float() {
            return Err(Error::Type(format!("the {name} is {}, not floating point", self.dtype)));
        }
        Ok(self)
    }

    pub(crate) fn typed(self, name: &str, dtype: DType) -> Result<Self> {
        if self.dtype != dtype {
            return Err(Error::Type(format!("the {name} is {}, not {dtype}", self.dtype)));
        }
        Ok(self)
    }

    pub(crate) fn shaped(self, name: &str, shape: &[usize]) -> Result<Self> {
        if self.shape() != shape {
            return Err(invalid!("the {name} has shape {:?}, not {shape:?}", self.shape()));
        }
        Ok(self)
    }

    /// The first extents, and the rest.
    pub(crate) fn leading<const N: usize>(&self, name: &str) -> Result<([usize; N], &[usize])> {
        let parts = self.shape().split_first_chunk().map(|(&first, rest)| (first, rest));
        parts.ok_or_else(|| {
            invalid!("the {name} has shape {:?}, but needs at least {N} axes", self.shape())
        })
    }

    pub(crate) fn extents<const N: usize>(&self, name: &str) -> Result<[usize; N]> {
        let wrong = |_| invalid!("the {name} has shape {:?}, but needs {N} axes", self.shape());
        self.shape().try_into().map_err(wrong)
    }

    pub(crate) fn axis(&self, given: isize) -> Result<usize> {
        crate::steps::axis(given, self.rank())
    }

    /// Whichever has an order in memory to follow, given that an input may be a stand-in.
    pub(crate) fn or_if_broadcast<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.layout.span().len() < self.layout.len() { other } else { self }
    }

    /// The axes, slowest first. Those whose strides say nothing go where the usual orders have them.
    pub(crate) fn order(&self) -> Vec<usize> {
        let (modes, rank) = (self.modes(), self.rank());
        let step = |axis: usize| modes[axis].1.unsigned_abs();
        let moves = |axis: &usize| modes[*axis].0 > 1 && step(*axis) != 0;
        let channels_first = Vec::from_iter(0..rank);
        let mut channels_last = channels_first.clone();
        if rank > 2 {
            channels_last[1..].rotate_left(1);
        }
        let mut usual = [channels_first, channels_last];
        if rank > 2 && step(1) == 1 && step(2) > 1 {
            usual.reverse();
        }
        let fits = |order: &Vec<usize>| {
            order.iter().copied().filter(moves).is_sorted_by_key(|axis| Reverse(step(axis)))
        };
        usual.into_iter().find(fits).unwrap_or_else(|| {
            let mut sorted = Vec::from_iter((0..rank).filter(moves));
            sorted.sort_by_key(|&axis| step(axis));
            let next = |axis| if moves(&axis) { sorted.pop().unwrap_or(axis) } else { axis };
            (0..rank).map(next).collect()
        })
    }

    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Vec<(usize, isize)>)) -> Result<Self> {
        let mut modes = self.modes();
        edit(&mut modes);
        Ok(Self { layout: layout_of(&modes)?, ..*self })
    }

    /// With a new axis of extent 1 at this position.
    pub(crate) fn unit(&self, axis: usize) -> Result<Self> {
        self.edited(|modes| modes.insert(axis, (1, 0)))
    }

    /// With so many more axes of extent 1 at the end.
    pub(crate) fn trailing(&self, count: usize) -> Result<Self> {
        self.edited(|modes| modes.extend(vec![(1, 0); count]))
    }

    pub(crate) fn swapped(&self, a: usize, b: usize) -> Result<Self> {
        self.edited(|modes| modes.swap(a, b))
    }

    /// One index of the first axis.
    pub(crate) fn at(&self, index: usize) -> Result<Self> {
        self.slice(0, index..index + 1)?.edited(|modes| drop(modes.drain(..1)))
    }

    pub(crate) fn reversed(&self, axis: usize) -> Result<Self> {
        let (extent, stride) = self.modes()[axis];
        let last = self.slice(axis, extent.saturating_sub(1)..extent)?;
        last.edited(|modes| modes[axis] = (extent, stride.wrapping_neg()))
    }

    /// Every window of `size` along `axis`, whose taps make a new last axis.
    pub(crate) fn windows(&self, axis: usize, size: usize) -> Result<Self> {
        self.edited(|modes| {
            modes.push((size, modes[axis].1));
            modes[axis].0 -= size - 1;
        })
    }

    /// With `axis` as two, of which the first counts the groups.
    pub(crate) fn grouped(&self, axis: usize, groups: usize) -> Result<Self> {
        let (extent, stride) = self.modes()[axis];
        if groups == 0 || !extent.is_multiple_of(groups) {
            return Err(invalid!("{extent} channels cannot make {groups} groups"));
        }
        let each = extent / groups;
        let outer = if each == 0 { 0 } else { stride * each as isize };
        self.edited(|modes| drop(modes.splice(axis..=axis, [(groups, outer), (each, stride)])))
    }

    /// Repeated to `shape`, as NumPy does it.
    pub(crate) fn broadcast(&self, name: &str, shape: &[usize]) -> Result<Self> {
        if broadcast_shapes(self.shape(), shape).ok().as_deref() != Some(shape) {
            return Err(invalid!(
                "the {name} has shape {:?}, which cannot be broadcast to {shape:?}",
                self.shape()
            ));
        }
        let kept =
            self.modes().into_iter().map(|(extent, stride)| if extent == 1 { 0 } else { stride });
        let strides = Vec::from_iter(vec![0; shape.len() - self.rank()].into_iter().chain(kept));
        Ok(Self { layout: Layout::new(shape, &strides)?, ..*self })
    }

    /// One number, or one for each index along `axis` of `shape`, ready to be broadcast to that.
    pub(crate) fn along(&self, name: &str, axis: usize, shape: &[usize]) -> Result<Self> {
        match (self.shape(), shape.get(axis)) {
            ([] | [1], _) => self.viewed(&[]),
            ([len], Some(extent)) if len == extent => self.trailing(shape.len() - 1 - axis),
            (given, _) => Err(invalid!(
                "the {name} has shape {given:?}, but must be one number or one for each index along axis {axis} of {shape:?}"
            )),
        }
    }

    /// The same elements in row-major order, as a shape with as many. Fails unless strides can say that.
    pub(crate) fn viewed(&self, shape: &[usize]) -> Result<Self> {
        if self.layout.is_empty() {
            return Ok(Self { layout: Layout::row_major(shape)?, ..*self });
        }
        let mut modes = self.modes().into_iter().filter(|mode| mode.0 > 1).rev();
        let (mut strides, (mut left, mut step)) = (vec![0; shape.len()], (1_usize, 1));
        for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
            while !left.is_multiple_of(extent) {
                (left, step) = match modes.next() {
                    Some(mode) if left == 1 => mode,
                    Some((more, next)) if next == step * left as isize => (left * more, step),
                    _ => {
                        return Err(invalid!(
                            "{} cannot be seen as {shape:?} without a copy",
                            self.layout
                        ));
                    }
                };
            }
            *stride = step;
            (left, step) = (left / extent, step * extent as isize);
        }
        Ok(Self { layout: Layout::new(shape, &strides)?, ..*self })
    }
}
