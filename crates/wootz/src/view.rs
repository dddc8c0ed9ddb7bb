//! Borrowed tensors.

use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use wootz_core::overlap::Placed;
use wootz_core::{Allocation, invalid};

use crate::{DType, Element, Layout, Result, Spec, Stream};

/// A borrowed tensor to read, with any strides, in host or device memory.
///
/// ```
/// use wootz::{Layout, View};
///
/// let data = [0_i32, 1, 2, 3, 4, 5];
/// let mirrored = View::strided(&data, Layout::new(&[2, 3], &[3, -1])?)?;
/// assert_eq!(wootz::einsum("ij", &[mirrored])?.to_vec::<i32>()?, [2, 1, 0, 5, 4, 3]);
/// # Ok::<(), wootz::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a> {
    pub(crate) spec: Spec,
    /// The element at index zero.
    pub(crate) pointer: *const u8,
    /// The stream that last wrote the elements; none for a Rust slice.
    pub(crate) home: Option<&'a Stream>,
    /// The memory to keep alive for queued work, if wootz owns it.
    pub(crate) allocation: Option<&'a dyn Allocation>,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a view is a shared borrow of plain numbers.
unsafe impl Send for View<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// All of `data`, packed with the last mode fastest.
    pub fn new<T: Element>(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Self::strided(data, packed(data.len(), shape)?)
    }

    /// Elements of `data`, whose first is the one at the lowest address.
    pub fn strided<T: Element>(data: &'a [T], layout: Layout) -> Result<Self> {
        Self::within(data.as_ptr().cast(), size_of_val(data), Spec::strided(T::DTYPE, layout))
    }

    /// As [`strided`](Self::strided), for a type chosen at run time. The bytes are in the host's
    /// order, and aligned as that type needs.
    pub fn from_bytes(bytes: &'a [u8], spec: Spec) -> Result<Self> {
        Self::within(bytes.as_ptr(), bytes.len(), spec)
    }

    /// Values of any plain type, as `u8` with one row for each. An array operation that carries
    /// values along moves each row as one item.
    #[cfg(feature = "array")]
    pub fn from_pod<T: bytemuck::Pod>(data: &'a [T]) -> Result<Self> {
        Self::new::<u8>(bytemuck::cast_slice(data), &[data.len(), size_of::<T>()])
    }

    /// The caller's own memory on the device of `stream`. `pointer` is to the element at index
    /// zero. Fails if it is not aligned as the element type needs.
    ///
    /// # Safety
    /// Every element is valid to read on that device, and is not written to by others, for `'a`
    /// and until the work queued on the view is done.
    #[inline]
    pub unsafe fn from_raw(stream: &'a Stream, pointer: *const u8, spec: Spec) -> Result<Self> {
        Ok(Self { home: Some(stream), ..Self::checked(pointer, spec)? })
    }

    /// Type, layout and alignment.
    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The element at index zero. The host cannot read a GPU's memory.
    pub fn as_ptr(&self) -> *const u8 {
        self.pointer
    }

    /// The caller lends the `size` bytes at `start` for `'a`.
    fn within(start: *const u8, size: usize, spec: Spec) -> Result<Self> {
        if spec.span_bytes() > size {
            return Err(invalid!(
                "{spec} spans {} elements, but the data holds {}",
                spec.layout().span().len(),
                size / spec.dtype().size()
            ));
        }
        Self::checked(start.wrapping_add(spec.origin_bytes()), spec)
    }

    /// The caller lends the elements for `'a`.
    #[inline]
    pub(crate) fn checked(pointer: *const u8, spec: Spec) -> Result<Self> {
        let dtype = spec.dtype();
        let misplaced = pointer.is_null() || pointer.addr() & (dtype.alignment() - 1) != 0;
        if misplaced && !spec.layout().is_empty() {
            return Err(invalid!(
                "{dtype} elements cannot lie at {pointer:p}: they need a non-null multiple of {} bytes",
                dtype.alignment()
            ));
        }
        let spec = spec.at(pointer.addr());
        Ok(Self { spec, pointer, home: None, allocation: None, borrow: PhantomData })
    }

    /// The elements of `allocation`, which spans them exactly.
    pub(crate) fn owned_by(allocation: &'a dyn Allocation, spec: &Spec) -> Self {
        Self {
            spec: spec.clone(),
            pointer: allocation.pointer().wrapping_add(spec.origin_bytes()),
            home: None,
            allocation: Some(allocation),
            borrow: PhantomData,
        }
    }

    /// Some of the memory that `whole` spans in `allocation`, from its element `start` on.
    pub(crate) fn part_of(
        allocation: &'a dyn Allocation,
        whole: &Spec,
        start: usize,
        layout: Layout,
    ) -> Result<Self> {
        let (dtype, length) = (whole.dtype(), whole.layout().span().len());
        let left = length.checked_sub(start).ok_or_else(|| {
            invalid!("a view cannot start at element {start} of a tensor that spans {length}")
        })?;
        let lowest = allocation.pointer().wrapping_add(start * dtype.size());
        let view = Self::within(lowest, left * dtype.size(), Spec::strided(dtype, layout))?;
        Ok(Self { allocation: Some(allocation), ..view })
    }

    #[inline]
    pub(crate) fn placed(&self) -> Placed<'_> {
        Placed {
            address: self.pointer.addr(),
            dtype: self.spec.dtype(),
            layout: self.spec.layout(),
        }
    }
}

/// A borrowed tensor to write, with any strides, in host or device memory.
pub struct ViewMut<'a> {
    /// Made from a mutable pointer, and never handed out: its elements may be uninitialised.
    pub(crate) elements: View<'a>,
    pub(crate) initialised: bool,
    /// An owned tensor's note of the stream that last wrote it.
    pub(crate) writer: Option<&'a mut Stream>,
}

impl<'a> ViewMut<'a> {
    /// All of `data`, packed with the last mode fastest.
    pub fn new<T: Element>(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        let layout = packed(data.len(), shape)?;
        Self::strided(data, layout)
    }

    /// Elements of `data`, whose first is the one at the lowest address.
    pub fn strided<T: Element>(data: &'a mut [T], layout: Layout) -> Result<Self> {
        let (size, spec) = (size_of_val(data), Spec::strided(T::DTYPE, layout));
        View::within(data.as_mut_ptr().cast(), size, spec).map(Self::over)
    }

    /// As [`strided`](Self::strided), for memory that holds no values yet. A successful run
    /// initialises every element of the layout, but for those that an array operation says it
    /// leaves. One that would read them is refused.
    pub fn uninit<T: Element>(data: &'a mut [MaybeUninit<T>], layout: Layout) -> Result<Self> {
        let (size, spec) = (size_of_val(data), Spec::strided(T::DTYPE, layout));
        let elements = View::within(data.as_mut_ptr().cast(), size, spec)?;
        Ok(Self { initialised: false, ..Self::over(elements) })
    }

    /// As [`View::from_bytes`].
    pub fn from_bytes(bytes: &'a mut [u8], spec: Spec) -> Result<Self> {
        View::within(bytes.as_mut_ptr(), bytes.len(), spec).map(Self::over)
    }

    /// As [`View::from_pod`].
    #[cfg(feature = "array")]
    pub fn from_pod<T: bytemuck::Pod>(data: &'a mut [T]) -> Result<Self> {
        let shape = [data.len(), size_of::<T>()];
        Self::new::<u8>(bytemuck::cast_slice_mut(data), &shape)
    }

    /// As [`View::from_raw`].
    ///
    /// # Safety
    /// Every element is valid to write on that device, and is not used by others, for `'a` and
    /// until the work queued on the view is done. It is initialised if an operation reads it.
    /// The inputs of the same call may overlap it: the call checks that.
    #[inline]
    pub unsafe fn from_raw(stream: &'a Stream, pointer: *mut u8, spec: Spec) -> Result<Self> {
        // SAFETY: the caller vouches for the elements.
        unsafe { View::from_raw(stream, pointer, spec) }.map(Self::over)
    }

    /// Type, layout and alignment.
    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.elements.spec
    }

    /// The element at index zero. The host cannot write a GPU's memory.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.elements.pointer.cast_mut()
    }

    /// Whether some byte belongs to both, which only views made `from_raw` can bring about.
    /// Slices that merely interleave do not overlap.
    pub fn overlaps(&self, other: &View<'_>) -> bool {
        self.elements.placed().overlaps(&other.placed())
    }

    /// The same, for memory that holds nothing worth keeping if a run fails. For front doors too.
    #[doc(hidden)]
    pub fn into_new(self) -> Self {
        Self { initialised: false, ..self }
    }

    /// `elements` must come from a mutable borrow.
    #[inline]
    pub(crate) fn over(elements: View<'a>) -> Self {
        Self { elements, initialised: true, writer: None }
    }

    pub(crate) fn home(&self) -> Option<&Stream> {
        self.writer.as_deref().or(self.elements.home)
    }
}

/// The row-major layout of `shape`, which must have exactly `len` elements.
pub(crate) fn packed(len: usize, shape: &[usize]) -> Result<Layout> {
    let layout = Layout::row_major(shape)?;
    if layout.len() != len {
        return Err(invalid!(
            "shape {shape:?} has {} elements, but the data holds {len}",
            layout.len()
        ));
    }
    Ok(layout)
}

/// Fails unless `T` is the Rust type of `dtype`.
pub(crate) fn check_type<T: Element>(dtype: DType) -> Result<()> {
    if T::DTYPE == dtype {
        return Ok(());
    }
    Err(crate::Error::Type(format!("the tensor holds {dtype}, not {}", T::DTYPE)))
}

impl AsRef<Spec> for View<'_> {
    #[inline]
    fn as_ref(&self) -> &Spec {
        self.spec()
    }
}

impl AsRef<Spec> for ViewMut<'_> {
    #[inline]
    fn as_ref(&self) -> &Spec {
        self.spec()
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View({} at {:p})", self.spec, self.pointer)
    }
}

impl fmt::Debug for ViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ViewMut({} at {:p})", self.spec(), self.elements.pointer)
    }
}
