//! Windows that slide over images with their channels last, in the terms of Hopper's copy engine
//! (hopper/window_copy.cuh). Each pair is for the axis across and then the one down.

use wootz_core::tensor::{Mode, fuse};

/// A loop's extent, its stride in the factor, and its stride in the factor's coordinates.
pub(crate) type Walk = (usize, isize, isize);

/// The part that a tensor map holds, beyond the extents and strides of one image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traversal {
    pub images: u64,
    /// In bytes.
    pub image_stride: u64,
    /// How far the first window's corner is from the first pixel, and the last one's from the last.
    pub lower: [i32; 2],
    pub upper: [i32; 2],
    /// From one window to the next.
    pub steps: [u32; 2],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sliding {
    /// Elements from where the loops start to the first pixel.
    pub first_pixel: isize,
    /// The channels, and an image's two sides.
    pub extents: [u64; 3],
    /// In bytes.
    pub strides: [u64; 2],
    pub traversal: Traversal,
    /// How far the first tap is from its window's corner, and each from the one before.
    pub first_tap: [isize; 2],
    pub dilations: [isize; 2],
    /// The loops across, down and over the images; and over the channels, across and down.
    pub windows: [Walk; 3],
    pub taps: [Walk; 3],
}

impl Sliding {
    /// Whether an axis goes the way of these loops. `inputs` are the factor and its coordinates.
    pub fn is_walked_by(loops: [Walk; 3], axis: &[Mode], inputs: [usize; 2]) -> bool {
        let fused = |walks: &mut dyn Iterator<Item = Walk>| {
            let to_mode = |(extent, stride, coordinates): Walk| {
                let mut mode = Mode { extent, output: stride, ..Mode::UNIT };
                mode.inputs[0] = coordinates;
                mode
            };
            let mut modes = walks.filter(|walk| walk.0 > 1).map(to_mode).collect();
            fuse(&mut modes);
            modes
        };
        let walk = |mode: &Mode| (mode.extent, mode.inputs[inputs[0]], mode.inputs[inputs[1]]);
        fused(&mut loops.into_iter()) == fused(&mut axis.iter().map(walk))
    }

    /// For `WindowCopier`, after the matrix engine's own.
    pub fn settings(&self) -> impl Iterator<Item = usize> {
        let extents = |loops: [Walk; 3]| [loops[0].0 as isize, loops[1].0 as isize];
        let pairs = [
            extents(self.windows),
            extents(self.taps),
            self.traversal.lower.map(|lower| lower as isize),
            self.traversal.steps.map(|step| step as isize),
            self.first_tap,
            self.dilations,
        ];
        pairs.into_iter().flatten().map(isize::cast_unsigned)
    }
}
