//! NumPy's arrays, read straight from their structs and allocated through NumPy's C interface.

use std::ffi::c_int;
use std::ptr::null_mut;

use numpy::npyffi::{
    NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, PyArrayObject,
    PyArrayObject_fields, get_type_object,
};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use smallvec::SmallVec;
use wootz::{DType, Layout, Spec};

use crate::error::{OrRaise, type_error};

/// NumPy's numbers for types from other packages start here.
const FIRST_USER_TYPE: c_int = 256;
/// NumPy aligns to 16 bytes only, and kernels write up to 1.6 times faster on whole cache lines.
/// A result of this many bytes is worth a second array object, which aligns it.
const ALIGNED_FROM: usize = 16 << 10;
const CACHE_LINE: usize = 64;

/// The element at index zero and the array's spec, or none if the elements are byte-swapped or
/// misaligned.
#[inline]
pub fn elements(array: &Bound<'_, PyUntypedArray>) -> PyResult<Option<(*mut u8, Spec)>> {
    if exact_fields(array).is_none() {
        refuse_mask(array)?;
    }
    let descriptor = array.dtype();
    let dtype = dtype_of(&descriptor)?;
    // SAFETY: `array` is a live NumPy array.
    let pointer = unsafe { (*array.as_array_ptr()).fields.data }.cast::<u8>();
    let (shape, byte_strides) = (array.shape(), array.strides());
    let moving = shape.iter().zip(byte_strides).filter(|&(&extent, _)| extent > 1);
    let stride_bits = moving.fold(0, |bits, (_, stride)| bits | stride.cast_unsigned());
    if descriptor.is_native_byteorder() == Some(false)
        || pointer.addr() & (dtype.alignment() - 1) != 0
        || stride_bits & (dtype.size() - 1) != 0
    {
        return Ok(None);
    }
    let shift = dtype.size().trailing_zeros();
    let strides: SmallVec<[isize; 8]> = byte_strides.iter().map(|bytes| bytes >> shift).collect();
    Ok(Some((pointer, Spec::strided(dtype, Layout::new(shape, &strides).or_raise()?))))
}

#[cold]
fn refuse_mask(array: &Bound<'_, PyUntypedArray>) -> PyResult<()> {
    if array.is_instance(&array.py().import("numpy.ma")?.getattr("MaskedArray")?)? {
        return Err(type_error!(
            "wootz would ignore the mask of a masked array; pass array.filled()"
        ));
    }
    Ok(())
}

/// The struct of an `ndarray` that is of no subclass.
#[inline]
pub fn exact_fields<'a>(object: &'a Bound<'_, PyAny>) -> Option<&'a PyArrayObject_fields> {
    // SAFETY: an object of NumPy's array type has its struct.
    unsafe {
        let is_array =
            object.get_type_ptr() == get_type_object(object.py(), NpyTypes::PyArray_Type);
        is_array.then(|| &(*object.as_ptr().cast::<PyArrayObject>()).fields)
    }
}

pub fn is_writable(array: &Bound<'_, PyUntypedArray>) -> bool {
    // SAFETY: `array` is a live NumPy array.
    unsafe { (*array.as_array_ptr()).fields.flags & NPY_ARRAY_WRITEABLE != 0 }
}

/// A packed copy in the host's byte order.
#[cold]
pub fn plain_copy<'py>(array: &Bound<'py, PyUntypedArray>) -> PyResult<Bound<'py, PyAny>> {
    let native = descriptor_of(array.py(), dtype_of(&array.dtype())?)?;
    array.py().import("numpy")?.call_method1("array", (array, native))
}

/// The array, or its element if it has no modes, as NumPy returns results.
#[inline]
pub fn array_or_scalar(array: Bound<'_, PyAny>) -> PyResult<Bound<'_, PyAny>> {
    let py = array.py();
    // SAFETY: NumPy takes over the reference, and passes any other object through.
    unsafe {
        Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Return(py, array.into_ptr().cast()))
    }
}

/// A new array for a packed spec, and its first element.
#[inline]
pub fn empty<'py>(py: Python<'py>, spec: &Spec) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
    let (dtype, shape, strides) = (spec.dtype(), spec.shape(), spec.layout().strides());
    let size = spec.layout().len() * dtype.size();
    // SAFETY: a layout's size fits in `isize`, with room to spare. An array over `aligned` lies
    // within `buffer`, and takes over its reference before anything else sees it.
    unsafe {
        if size < ALIGNED_FROM {
            return new_array(py, dtype, shape, strides, null_mut());
        }
        let (buffer, start) = new_array(py, DType::U8, &[size + CACHE_LINE], &[1], null_mut())?;
        let aligned = start.map_addr(|address| address.next_multiple_of(CACHE_LINE));
        let (array, _) = new_array(py, dtype, shape, strides, aligned)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), buffer.into_ptr()) {
            0 => Ok((array, aligned)),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// A packed array over `data`, or over memory of its own if that is null, and its first element.
///
/// # Safety
/// Each extent fits in `isize`, and the strides are packed. Unless it is null, `data` holds the
/// elements while the array lives.
#[inline]
unsafe fn new_array<'py>(
    py: Python<'py>,
    dtype: DType,
    shape: &[usize],
    strides: &[isize],
    data: *mut u8,
) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
    let descriptor = descriptor_of(py, dtype)?.clone();
    // NumPy works out the strides of C and Fortran order itself.
    let is_permuted = !strides.is_sorted() && !strides.iter().rev().is_sorted();
    let in_bytes = strides.iter().map(|stride| stride * dtype.size() as isize);
    let mut permuted = is_permuted.then(|| in_bytes.collect::<Vec<_>>());
    let column_major = !is_permuted && strides.first() < strides.last();
    let order = if column_major { NPY_ARRAY_F_CONTIGUOUS } else { 0 };
    // With no data, any flag at all asks for Fortran order.
    let access = if data.is_null() { 0 } else { NPY_ARRAY_WRITEABLE };
    // SAFETY: NumPy takes over the descriptor's reference, only reads the extents, and returns an array.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            permuted.as_mut().map_or(null_mut(), Vec::as_mut_ptr),
            data.cast(),
            order | access,
            null_mut(),
        );
        let pointer = array.cast::<PyArrayObject>();
        Ok((Bound::from_owned_ptr_or_err(py, array)?, (*pointer).fields.data.cast()))
    }
}

#[inline]
pub fn dtype_of(descriptor: &Bound<'_, PyArrayDescr>) -> PyResult<DType> {
    use DType::*;
    if descriptor.num() >= FIRST_USER_TYPE {
        let bfloat16 = descriptor_of(descriptor.py(), Bf16);
        let is_bfloat16 = bfloat16.is_ok_and(|known| known.num() == descriptor.num());
        return if is_bfloat16 { Ok(Bf16) } else { Err(unsupported(descriptor)) };
    }
    Ok(match (descriptor.kind(), descriptor.itemsize()) {
        (b'b', 1) => Bool,
        (b'u', 1) => U8,
        (b'u', 2) => U16,
        (b'u', 4) => U32,
        (b'u', 8) => U64,
        (b'i', 1) => I8,
        (b'i', 2) => I16,
        (b'i', 4) => I32,
        (b'i', 8) => I64,
        (b'f', 2) => F16,
        (b'f', 4) => F32,
        (b'f', 8) => F64,
        (b'c', 8) => C64,
        (b'c', 16) => C128,
        _ => return Err(unsupported(descriptor)),
    })
}

#[cold]
pub fn unsupported(dtype: impl std::fmt::Display) -> PyErr {
    let names: Vec<_> = DType::ALL.iter().map(|dtype| dtype.numpy_name()).collect();
    type_error!("unsupported element type {dtype}; the types are {}", names.join(", "))
}

#[inline]
pub fn descriptor_of<'py>(
    py: Python<'py>,
    dtype: DType,
) -> PyResult<&'py Bound<'py, PyArrayDescr>> {
    static DESCRIPTORS: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len()] =
        [const { PyOnceLock::new() }; _];
    let find = || {
        if dtype == DType::Bf16 {
            py.import("ml_dtypes").map_err(|error| {
                type_error!("a NumPy array of bfloat16 needs the package ml_dtypes: {error}")
            })?;
        }
        PyArrayDescr::new(py, dtype.numpy_name()).map(Bound::unbind)
    };
    Ok(DESCRIPTORS[dtype as usize].get_or_try_init(py, find)?.bind(py))
}
