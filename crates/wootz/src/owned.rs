//! Tensors that own their memory.

use std::fmt;

use wootz_core::{Buffer, Transfer, invalid, out_of_memory};

use crate::row_major::{is_row_major, row_major};
use crate::view::{check_type, packed};
use crate::{DType, Element, Layout, Result, Spec, Stream, View, ViewMut};

/// A tensor that owns its elements, in host or device memory.
///
/// It may be dropped while work on it is queued: the memory lives until that work is done.
///
/// ```
/// use wootz::{Device, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(device.stream(), &[1.0_f64, 2.0, 3.0, 4.0], &[2, 2])?;
/// assert_eq!(x.to_vec::<f64>()?, [1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), wootz::Error>(())
/// ```
pub struct Tensor {
    // Declared before the stream, so that it is freed while its device is still open.
    buffer: Buffer,
    spec: Spec,
    stream: Stream,
}

impl Tensor {
    /// A copy of `data` on the stream's device, packed with the last mode fastest.
    pub fn from_slice<T: Element>(stream: &Stream, data: &[T], shape: &[usize]) -> Result<Self> {
        let spec = Spec::strided(T::DTYPE, packed(data.len(), shape)?);
        // SAFETY: element types have no padding, so the slice is that many initialised bytes.
        let bytes = unsafe { std::slice::from_raw_parts(data.as_ptr().cast(), size_of_val(data)) };
        Self::from_bytes(stream, bytes, &spec)
    }

    /// A copy of `bytes` on the stream's device. They run from the lowest element of `spec` to the
    /// highest, are in the host's byte order, and need no alignment.
    pub fn from_bytes(stream: &Stream, bytes: &[u8], spec: &Spec) -> Result<Self> {
        let size = spec.span_bytes();
        if bytes.len() != size {
            return Err(invalid!("{spec} spans {size} bytes, but the data holds {}", bytes.len()));
        }
        // SAFETY: the copy below initialises every byte.
        let tensor = unsafe { Self::uninit(stream, spec) }?;
        // SAFETY: both sides hold `size` bytes, and the buffer is new.
        unsafe { stream.copy(Transfer::ToDevice, bytes.as_ptr(), tensor.buffer.pointer(), size) }?;
        Ok(tensor)
    }

    /// Zeros on the stream's device.
    pub fn zeros(stream: &Stream, spec: &Spec) -> Result<Self> {
        // SAFETY: the fill below initialises every byte.
        let mut tensor = unsafe { Self::uninit(stream, spec) }?;
        stream.fill(&mut tensor.buffer, 0)?;
        Ok(tensor)
    }

    /// Memory on the stream's device that holds no values yet.
    ///
    /// # Safety
    /// Nothing reads an element before it is written, as by a run that has it as its output.
    /// The methods that copy the tensor read the gaps between elements too.
    pub unsafe fn uninit(stream: &Stream, spec: &Spec) -> Result<Self> {
        let buffer = stream.allocate(spec.span_bytes())?;
        let spec = spec.clone().at(buffer.pointer().addr() + spec.origin_bytes());
        Ok(Self { buffer, spec, stream: stream.clone() })
    }

    /// As [`uninit`](Self::uninit), but with zeros in any gaps between the elements.
    ///
    /// # Safety
    /// Nothing reads an element before it is written.
    pub(crate) unsafe fn for_output(stream: &Stream, spec: &Spec) -> Result<Self> {
        if spec.span_bytes() > spec.element_bytes() {
            return Self::zeros(stream, spec);
        }
        // SAFETY: there are no gaps, and the caller vouches for the elements.
        unsafe { Self::uninit(stream, spec) }
    }

    /// Shortens the first mode to at most `extent`, and keeps the memory.
    #[cfg(feature = "array")]
    pub(crate) fn truncate(&mut self, extent: usize) -> Result<()> {
        let (mut shape, strides) = (self.shape().to_vec(), self.spec.layout().strides());
        if strides[0] < 0 {
            return Err(invalid!("{} runs backwards, so it cannot be cut short", self.spec));
        }
        shape[0] = shape[0].min(extent);
        let spec = Spec::strided(self.dtype(), Layout::new(&shape, strides)?);
        self.spec = spec.at(self.view().pointer.addr());
        Ok(())
    }

    /// Type, layout and alignment.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.spec.dtype()
    }

    /// The extent of each mode.
    pub fn shape(&self) -> &[usize] {
        self.spec.shape()
    }

    /// The stream that made or last wrote this tensor.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Lends the elements, to be an input.
    pub fn view(&self) -> View<'_> {
        let mut view = View::owned_by(&*self.buffer, &self.spec);
        view.home = Some(&self.stream);
        view
    }

    /// Lends the elements, to be an output.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        let elements = View::owned_by(&*self.buffer, &self.spec);
        ViewMut { writer: Some(&mut self.stream), ..ViewMut::over(elements) }
    }

    /// Lends the memory from its element `start` on in another layout: a slice, a reshaping or a
    /// broadcast, on any device. That element becomes the one at the lowest address.
    ///
    /// ```
    /// use wootz::{Device, Layout, Tensor};
    ///
    /// let x = Tensor::from_slice(Device::best()?.stream(), &[0, 1, 2, 3, 4, 5], &[2, 3])?;
    /// let last_column = x.view_as(2, Layout::new(&[2], &[3])?)?;
    /// assert_eq!(wootz::einsum("i", &[last_column])?.to_vec::<i32>()?, [2, 5]);
    /// # Ok::<(), wootz::Error>(())
    /// ```
    pub fn view_as(&self, start: usize, layout: Layout) -> Result<View<'_>> {
        let mut view = View::part_of(&*self.buffer, &self.spec, start, layout)?;
        view.home = Some(&self.stream);
        Ok(view)
    }

    /// As [`view_as`](Self::view_as), to be an output.
    pub fn view_mut_as(&mut self, start: usize, layout: Layout) -> Result<ViewMut<'_>> {
        let elements = View::part_of(&*self.buffer, &self.spec, start, layout)?;
        Ok(ViewMut { writer: Some(&mut self.stream), ..ViewMut::over(elements) })
    }

    /// The elements of a tensor on the CPU that is packed with its last mode fastest. Any other is
    /// an error, and [`to_vec`](Self::to_vec) reads it.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        check_type::<T>(self.dtype())?;
        if !self.stream.device.is_host() {
            let device = &self.stream.device.info;
            return Err(invalid!("the tensor is on {device}; `to_vec` copies it to the host"));
        }
        if !is_row_major(self.spec.layout()) {
            return Err(invalid!("{} is not row-major; `to_vec` puts it in order", self.spec));
        }
        let (start, len) = (self.buffer.pointer(), self.spec.layout().span().len());
        // SAFETY: the buffer is initialised host memory of at least `len` bytes.
        let leading_bytes = unsafe { std::slice::from_raw_parts(start, len) };
        if T::DTYPE == DType::Bool && leading_bytes.iter().any(|&byte| byte > 1) {
            return Err(invalid!("the tensor holds bytes other than 0 and 1; `to_vec` reads them"));
        }
        // SAFETY: the buffer is aligned, and holds `len` valid values of `T`.
        Ok(unsafe { std::slice::from_raw_parts(start.cast(), len) })
    }

    /// The elements on the host, packed with the last mode fastest, whatever the tensor's strides.
    /// Waits for the tensor's stream.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        check_type::<T>(self.dtype())?;
        row_major(self.download()?, self.spec.layout(), 1)
    }

    /// As [`to_vec`](Self::to_vec), for any element type.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        row_major(self.download()?, self.spec.layout(), self.dtype().size())
    }

    /// The memory from the lowest element to the highest, with any gaps: what
    /// [`from_bytes`](Self::from_bytes) takes with this tensor's spec. Waits for the tensor's stream.
    pub fn to_bytes_in_memory_order(&self) -> Result<Vec<u8>> {
        self.download()
    }

    /// A copy on the device of `stream`. Waits for the tensor's own stream.
    pub fn copy_to(&self, stream: &Stream) -> Result<Self> {
        Self::from_bytes(stream, &self.to_bytes_in_memory_order()?, &self.spec)
    }

    /// The memory of a tensor on the CPU, as bytes.
    #[cfg(feature = "graph")]
    pub(crate) fn host_bytes(&self) -> &[u8] {
        assert!(self.stream.device.is_host());
        // SAFETY: the buffer is initialised host memory of that size.
        unsafe { std::slice::from_raw_parts(self.buffer.pointer(), self.spec.span_bytes()) }
    }

    /// The lowest address, on any device.
    #[cfg(feature = "graph")]
    pub(crate) fn first_byte(&self) -> *mut u8 {
        self.buffer.pointer()
    }

    /// Keeps the memory until the work that is ever queued on `stream` is done.
    #[cfg(feature = "graph")]
    pub(crate) fn keep_alive_for(&self, stream: &Stream) {
        self.buffer.keep_alive_for(&stream.raw);
    }

    /// The memory, lowest address first. `T` is the element type or `u8`.
    pub(crate) fn download<T: Element>(&self) -> Result<Vec<T>> {
        let bytes = self.spec.span_bytes();
        let len = bytes / size_of::<T>();
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(len).map_err(|_| out_of_memory(bytes, "cpu"))?;
        let target = values.as_mut_ptr().cast::<u8>();
        // SAFETY: the buffer and the vector's spare room both hold `bytes` bytes.
        unsafe { self.stream.copy(Transfer::ToHost, self.buffer.pointer(), target, bytes) }?;
        self.stream.synchronize()?;
        if T::DTYPE == DType::Bool {
            // SAFETY: the copy initialised these bytes.
            let flags = unsafe { std::slice::from_raw_parts_mut(target, bytes) };
            flags.iter_mut().for_each(|flag| *flag = (*flag).min(1));
        }
        // SAFETY: `len` values are initialised, and only `bool` has invalid bit patterns.
        unsafe { values.set_len(len) };
        Ok(values)
    }
}

impl AsRef<Spec> for Tensor {
    fn as_ref(&self) -> &Spec {
        self.spec()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} on {})", self.spec, self.stream.device.info)
    }
}
