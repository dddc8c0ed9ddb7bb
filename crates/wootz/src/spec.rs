//! What a plan needs to know of a tensor.

use std::fmt;

use wootz_core::{DeviceInfo, invalid};

use crate::{DType, DeviceKind, Layout, Result};

/// The alignment of every tensor and workspace that wootz allocates, in bytes.
pub const ALLOCATION_ALIGNMENT: usize = 64;

/// A tensor's element type, layout and alignment, without its elements.
///
/// A plan for a GPU is faster on aligned tensors. So a spec that states no alignment is taken to be
/// aligned as a fresh allocation is on a GPU, and only as its element type is on the CPU.
/// The spec of a view or a tensor states its real alignment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    dtype: DType,
    layout: Layout,
    alignment: Option<usize>,
}

impl Spec {
    /// Packed, with the last mode fastest.
    pub fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::strided(dtype, Layout::row_major(shape)?))
    }

    /// With any strides.
    #[inline]
    pub fn strided(dtype: DType, layout: Layout) -> Self {
        Self { dtype, layout, alignment: None }
    }

    /// Promises that the element at index zero lies at a multiple of `bytes`, and no more than that.
    pub fn aligned_to(self, bytes: usize) -> Result<Self> {
        if !bytes.is_power_of_two() {
            return Err(invalid!("an alignment of {bytes} bytes is not a power of two"));
        }
        Ok(Self { alignment: Some(bytes), ..self })
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Extents and strides.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The extent of each mode.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The same, stating the alignment that `address` has.
    #[inline]
    pub(crate) fn at(self, address: usize) -> Self {
        let address = if self.layout.is_empty() { 0 } else { address };
        Self { alignment: Some(1 << (address | ALLOCATION_ALIGNMENT).trailing_zeros()), ..self }
    }

    /// The alignment to plan for: no more than can matter, so that plans are shared.
    #[inline]
    pub(crate) fn alignment_on(&self, device: &DeviceInfo) -> usize {
        let unstated = if device.kind == DeviceKind::Cpu { 1 } else { ALLOCATION_ALIGNMENT };
        self.alignment.unwrap_or(unstated).min(device.useful_alignment).max(self.dtype.alignment())
    }

    /// The bytes from the lowest element to just past the highest.
    pub(crate) fn span_bytes(&self) -> usize {
        self.layout.span().len() * self.dtype.size()
    }

    /// The bytes of the elements, not counting gaps or what a zero stride repeats.
    pub(crate) fn element_bytes(&self) -> usize {
        self.span_bytes().min(self.layout.len() * self.dtype.size())
    }

    /// The bytes from the lowest element to the one at index zero.
    pub(crate) fn origin_bytes(&self) -> usize {
        self.layout.span().start.unsigned_abs() * self.dtype.size()
    }

    /// Whether both put elements of one type at the same offsets.
    #[inline]
    pub(crate) fn is_laid_out_like(&self, other: &Self) -> bool {
        let strides = self.layout.strides().iter().zip(other.layout.strides());
        self.dtype == other.dtype
            && self.shape() == other.shape()
            && (self.shape().iter().zip(strides).all(|(&extent, (a, b))| a == b || extent == 1)
                || self.layout.is_empty())
    }
}

impl AsRef<Spec> for Spec {
    fn as_ref(&self) -> &Spec {
        self
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} with strides {:?}", self.dtype, self.shape(), self.layout.strides())
    }
}
