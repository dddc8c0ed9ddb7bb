//! What Hopper's copy engine needs to know of an operand (hopper/tensor_copy.cuh).

use super::{Slot, Traversal};

pub(crate) const TENSOR_MAP_BYTES: usize = 128;

/// A tensor of three modes, the first of them contiguous, that is copied in swizzled boxes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorMap {
    pub slot: Slot,
    pub extents: [u64; 3],
    /// Of the second and third mode, in bytes. Multiples of 16.
    pub strides: [u64; 2],
    /// The extents of a box, which has one index of the third mode.
    pub sides: [u32; 2],
    /// Makes the three modes those of an image, and a box's second side count windows.
    pub traversal: Option<Traversal>,
}

impl TensorMap {
    /// The bytes of a box's first side: 32, 64 or 128.
    pub fn span(&self) -> u32 {
        self.sides[0] * self.slot.dtype.size() as u32
    }

    /// In the form of the kernel's twin, since the driver's own is opaque.
    #[cfg(feature = "emulator")]
    pub fn emulated(&self, address: u64) -> [u8; TENSOR_MAP_BYTES] {
        let head = [address, self.slot.dtype.size() as u64, self.span().into()];
        let words = head
            .into_iter()
            .chain(self.extents)
            .chain(self.strides)
            .chain(self.sides.map(u64::from));
        let windows = self.traversal.into_iter().flat_map(
            |Traversal { images, image_stride, lower, upper, steps }| {
                let small = [lower, upper, steps.map(u32::cast_signed)].into_iter().flatten();
                [images, image_stride]
                    .into_iter()
                    .flat_map(u64::to_le_bytes)
                    .chain(small.flat_map(i32::to_le_bytes))
            },
        );
        let mut bytes = words.flat_map(u64::to_le_bytes).chain(windows);
        std::array::from_fn(|_| bytes.next().unwrap_or(0))
    }
}
