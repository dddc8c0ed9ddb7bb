//! Awkward layouts and alignments.

use fastrand::Rng;
use wootz_core::{DType, Layout};

pub(crate) fn random_alignment(rng: &mut Rng, dtype: DType) -> usize {
    dtype.alignment() << [0, 0, 1, 4][rng.usize(..4)]
}

/// Two times in three, permutes, pads and reverses the axes of items that are `width` elements long.
pub(crate) fn scramble_layout(
    rng: &mut Rng,
    layout: &mut Layout,
    width: usize,
    may_broadcast: bool,
) {
    if rng.u8(..3) == 0 {
        return;
    }
    let shape = layout.shape();
    let mut fastest_first: Vec<_> = (0..shape.len()).rev().collect();
    if rng.bool() {
        rng.shuffle(&mut fastest_first);
    }
    let (mut strides, mut reach) = (vec![0; shape.len()], width.max(1));
    for axis in fastest_first {
        if may_broadcast && rng.bool() {
            continue;
        }
        let stride = [reach, reach, reach + rng.usize(1..=3), reach * 2][rng.usize(..4)];
        strides[axis] = stride as isize * if rng.u8(..4) == 0 { -1 } else { 1 };
        reach = stride * shape[axis].max(1);
    }
    *layout = Layout::new(shape, &strides).expect("a small layout");
}
