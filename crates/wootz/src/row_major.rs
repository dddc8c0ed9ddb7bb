//! Puts a tensor's memory on the host in the order of its indices.

use wootz_core::out_of_memory;

use crate::{Layout, Result};

/// Whether the elements are packed with the last mode fastest.
pub(crate) fn is_row_major(layout: &Layout) -> bool {
    let next =
        |step: isize, (extent, stride): (isize, isize)| (stride == step).then(|| step * extent);
    layout.is_empty() || moving_modes(layout).rev().try_fold(1, next).is_some()
}

/// `memory` runs from the lowest element to the highest, and each element is `width` values of it.
pub(crate) fn row_major<T: Copy>(memory: Vec<T>, layout: &Layout, width: usize) -> Result<Vec<T>> {
    if is_row_major(layout) {
        return Ok(memory);
    }
    let (mut packed, len) = (Vec::new(), layout.len() * width);
    packed.try_reserve_exact(len).map_err(|_| out_of_memory(len * size_of::<T>(), "cpu"))?;
    let width = width as isize;
    let modes = moving_modes(layout).map(|(extent, stride)| (extent, stride * width));
    let modes = Vec::from_iter(modes.chain((width > 1).then_some((width, 1))));
    gather(&memory, -layout.span().start * width, &modes, &mut packed);
    Ok(packed)
}

/// Extents and strides. The stride of a mode of one index means nothing, and may be anything.
fn moving_modes(layout: &Layout) -> impl DoubleEndedIterator<Item = (isize, isize)> {
    let modes = layout.shape().iter().zip(layout.strides());
    modes.map(|(&extent, &stride)| (extent as isize, stride)).filter(|&(extent, _)| extent > 1)
}

fn gather<T: Copy>(memory: &[T], first: isize, modes: &[(isize, isize)], packed: &mut Vec<T>) {
    let [(extent, stride), inner @ ..] = modes else { return packed.push(memory[first as usize]) };
    let starts = (0..*extent).map(|index| first + index * stride);
    match inner {
        [] => packed.extend(starts.map(|at| memory[at as usize])),
        _ => starts.for_each(|start| gather(memory, start, inner, packed)),
    }
}
