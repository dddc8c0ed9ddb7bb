//! Which pieces Hopper's copy engine can read the windows of.

use wootz_core::nn::Direction;
use wootz_core::tensor::Mode;

use super::pieces::Stretch;
use super::tensors::{CHANNELS, LEADING_AXES, Tensors};
use crate::kernel::{Sliding, Traversal};

/// What the engine's strides are multiples of.
const PACK_BYTES: usize = 16;
const LONGEST_STEP: u32 = 8;
/// Some drivers write a wrong map for a smaller tensor.
const LEAST_BYTES: usize = 1 << 17;

/// For the first factor. `groups` are the piece's batch, rows, columns and depth, each with its
/// leading loop first, and `coordinates` is that factor's input of them.
pub(super) fn describe(
    tensors: &Tensors<'_>,
    piece: &[Stretch],
    groups: &[Vec<Mode>; 4],
    coordinates: usize,
) -> Option<Sliding> {
    let image = tensors.each()[0];
    let (shape, size) = (image.shape(), image.dtype.size());
    let is_plain = (1..=2).contains(&piece.len())
        && shape[1] == 1
        && image.stride(CHANNELS) == 1
        && image.alignment >= PACK_BYTES
        && image.layout.span().len() * size >= LEAST_BYTES
        && shape.iter().all(|&extent| extent < 1 << 30);
    if !is_plain {
        return None;
    }
    let byte_stride = |axis: usize| {
        let bytes = usize::try_from(image.stride(axis)).ok()? * size;
        let bytes = if shape[axis] == 1 { PACK_BYTES } else { bytes };
        ((1..1 << 40).contains(&bytes) && bytes.is_multiple_of(PACK_BYTES)).then_some(bytes as u64)
    };
    let walk = |mode: &Mode| (mode.extent, mode.inputs[0], mode.inputs[coordinates]);
    // Their places among a stretch's loops.
    let (windows, taps) = if tensors.direction == Direction::Weights { (2, 0) } else { (0, 2) };
    let (window_modes, tap_modes, unit) = (&groups[1 + windows], &groups[1 + taps], (1, 0, 0));
    let mut sliding = Sliding {
        first_pixel: 0,
        extents: [shape[CHANNELS] as u64, 1, 1],
        strides: [PACK_BYTES as u64; 2],
        traversal: Traversal {
            images: shape[0] as u64,
            image_stride: byte_stride(0)?,
            lower: [0; 2],
            upper: [0; 2],
            steps: [1; 2],
        },
        first_tap: [0; 2],
        dilations: [0; 2],
        windows: [unit, unit, walk(&window_modes[0])],
        taps: [walk(&tap_modes[0]), unit, unit],
    };
    for (side, (axis, stretch)) in piece.iter().enumerate().rev().enumerate() {
        let (window, tap, extent) =
            (stretch.loops[windows], stretch.loops[taps], shape[LEADING_AXES + axis]);
        let reach = u8::try_from(tap.steps[0].unsigned_abs() * (tap.extent - 1)).ok()?;
        let lower = stretch.range(0)[0];
        let upper = lower + window.steps[0] * (window.extent as isize - 1) - (extent as isize - 1);
        sliding.traversal.lower[side] = i8::try_from(lower).ok()?.into();
        sliding.traversal.upper[side] = i8::try_from(upper).ok()?.into();
        sliding.traversal.steps[side] =
            u32::try_from(window.steps[0].max(1)).ok().filter(|&step| step <= LONGEST_STEP)?;
        sliding.first_pixel -= stretch.start[0] * image.stride(LEADING_AXES + axis);
        (sliding.extents[1 + side], sliding.strides[side]) =
            (extent as u64, byte_stride(LEADING_AXES + axis)?);
        sliding.first_tap[side] = if tap.steps[0] < 0 { reach.into() } else { 0 };
        sliding.dilations[side] = tap.steps[0];
        sliding.windows[side] = walk(&window_modes[1 + axis]);
        sliding.taps[1 + side] = walk(&tap_modes[1 + axis]);
    }
    Some(sliding)
}
