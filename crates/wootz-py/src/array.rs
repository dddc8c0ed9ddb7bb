//! An operand, whichever library it came from.

use numpy::PyUntypedArray;

use pyo3::prelude::*;
use smallvec::SmallVec;
use wootz::{DType, Operation, Spec, Stream, UnaryOp, View, ViewMut};

use crate::devices::Place;
use crate::dlpack::Elements;
use crate::error::{OrRaise, type_error, value_error};
use crate::library::{self, Library};
use crate::ndarray;

/// The bits that an adapter's `check` returns.
const CONJUGATED: u8 = 1;
const NEGATED: u8 = 2;

pub struct Array<'py> {
    pub object: Bound<'py, PyAny>,
    /// None for NumPy.
    pub library: Option<&'static Library>,
    pub elements: Elements,
    /// What must be done to the stored elements to get the array's values.
    lazy: u8,
    _capsule: Option<Bound<'py, PyAny>>,
}

impl<'py> Array<'py> {
    /// Reads an array, copying it only if it is byte-swapped or misaligned. None if `object` is
    /// no array of the four libraries.
    #[inline]
    pub fn read(object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let Ok(array) = object.cast::<PyUntypedArray>() else {
            let Some(library) = Library::of(object)? else { return Ok(None) };
            let array = Self::foreign(library, object, false)?;
            if array.elements.pointer.addr().is_multiple_of(array.spec().dtype().alignment()) {
                return Ok(Some(array));
            }
            let copy = library.adapter(object.py()).call_method1("realign", (object,))?;
            return Self::foreign(library, &copy, false).map(Some);
        };
        match ndarray::elements(array)? {
            Some((pointer, spec)) => Ok(Some(Self::numpy(object.clone(), pointer, spec))),
            None => Self::read(&ndarray::plain_copy(array)?),
        }
    }

    /// Reads `out=`. If it cannot be written directly, the result is a copy.
    #[inline]
    pub fn output(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let array = match object.cast::<PyUntypedArray>() {
            Ok(array) if !ndarray::is_writable(array) => Err(value_error!("out is read-only")),
            Ok(_) => Self::read(object),
            Err(_) => Library::of(object)?.map(|of| Self::foreign(of, object, true)).transpose(),
        };
        array?.ok_or_else(|| {
            type_error!("out must be a NumPy, PyTorch or CuPy array, not {}", object.get_type())
        })
    }

    #[inline]
    fn numpy(object: Bound<'py, PyAny>, pointer: *mut u8, spec: Spec) -> Self {
        let elements = Elements { pointer, spec, place: Place::Cpu };
        Self { object, library: None, elements, lazy: 0, _capsule: None }
    }

    fn foreign(library: &'static Library, object: &Bound<'py, PyAny>, out: bool) -> PyResult<Self> {
        Ok(Self { lazy: library.check(object, out)?, ..Self::unchecked(library, object.clone())? })
    }

    /// Reads what a library's allocator has returned.
    pub fn allocated(object: Bound<'py, PyAny>) -> PyResult<Self> {
        let missing = || type_error!("an allocator returned {}", object.get_type());
        Self::unchecked(Library::of(&object)?.ok_or_else(missing)?, object)
    }

    fn unchecked(library: &'static Library, object: Bound<'py, PyAny>) -> PyResult<Self> {
        let (elements, _capsule) = library.elements(&object)?;
        Ok(Self { object, library: Some(library), elements, lazy: 0, _capsule })
    }

    /// Makes an array of a list, a number or a buffer, on the device of `like`.
    #[cold]
    pub fn convert(object: &Bound<'py, PyAny>, like: Option<&Self>) -> PyResult<Self> {
        let py = object.py();
        let mut array = library::adapters(py)?.call_method1("to_numpy", (object,))?;
        if let Some(Self { library: Some(library), object: like, elements, .. }) = like
            && elements.place != Place::Cpu
        {
            let plain = ndarray::plain_copy(array.cast()?)?;
            array = library.adapter(py).call_method1("upload", (like, plain))?;
        }
        Self::read(&array)?.ok_or_else(|| type_error!("{} is not an array", object.get_type()))
    }

    /// A new array of this one's library, on its device, for a packed spec.
    #[inline]
    pub fn empty_like(&self, spec: &Spec) -> PyResult<Self> {
        match self.library {
            None => {
                let (object, pointer) = ndarray::empty(self.object.py(), spec)?;
                Ok(Self::numpy(object, pointer, spec.clone()))
            }
            Some(library) => {
                let allocator = library.kept_allocator(&self.object, self.elements.place, spec)?;
                Self::allocated(library.allocate(&allocator)?)
            }
        }
    }

    /// As [`Self::empty_like`], but in C order if `spec` is not packed.
    pub fn empty_for(&self, spec: &Spec) -> PyResult<Self> {
        let span = spec.layout().span();
        if (span.start, span.len()) == (0, spec.layout().len()) {
            return self.empty_like(spec);
        }
        self.empty_like(&Spec::new(spec.dtype(), spec.shape()).or_raise()?)
    }

    /// Bytes of this one's library, seen as a packed spec of any type, for a call's own use. A GPU's
    /// own pool would give its memory back at each wait, and be slow to get it again.
    pub fn scratch_like(&self, spec: &Spec) -> PyResult<Self> {
        let bytes = Spec::new(DType::U8, &[spec.layout().len() * spec.dtype().size()]);
        let mut scratch = self.empty_like(&bytes.or_raise()?)?;
        scratch.elements.spec = spec.clone();
        Ok(scratch)
    }

    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.elements.spec
    }

    #[inline]
    pub fn is_lazy(&self) -> bool {
        self.lazy != 0
    }

    /// This array, or a copy whose stored elements are its values.
    #[inline]
    pub fn resolved(self) -> PyResult<Self> {
        let Some(library) = self.library.filter(|_| self.is_lazy()) else { return Ok(self) };
        Self::allocated(library.adapter(self.object.py()).call_method1("resolve", (self.object,))?)
    }

    /// Makes `operation` read this array's values, not its stored elements, as its input `position`.
    pub fn resolve_in(&self, mut operation: Operation, position: usize) -> Operation {
        for (flag, op) in [(CONJUGATED, UnaryOp::Conj), (NEGATED, UnaryOp::Neg)] {
            if self.lazy & flag != 0 {
                operation = operation.map_input(position, op);
            }
        }
        operation
    }

    /// `stream` must be on this array's device.
    #[inline]
    pub fn view<'a>(&'a self, stream: &'a Stream) -> PyResult<View<'a>> {
        // SAFETY: the library vouches for the elements, which `self` keeps alive. As with its own
        // functions, not writing them meanwhile from another thread is up to the Python program.
        unsafe { View::from_raw(stream, self.elements.pointer, self.spec().clone()) }.or_raise()
    }

    /// `stream` must be on this array's device, and the array be new or come from [`Self::output`].
    #[inline]
    pub fn view_mut<'a>(&'a self, stream: &'a Stream) -> PyResult<ViewMut<'a>> {
        // SAFETY: as in `view`; such an array is writable.
        unsafe { ViewMut::from_raw(stream, self.elements.pointer, self.spec().clone()) }.or_raise()
    }
}

/// The inputs of a call.
#[derive(Default)]
pub struct Operands<'py> {
    pub arrays: SmallVec<[Array<'py>; 3]>,
    /// The first that was given as an array. The result is of its kind, and on its stream.
    pub lead: usize,
}

impl<'py> Operands<'py> {
    /// Fills this in place, because it is too large to move cheaply.
    #[inline]
    pub fn read<'a>(
        &mut self,
        objects: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
    ) -> PyResult<()> {
        let mut others = Vec::new();
        for (position, object) in objects.enumerate() {
            match Array::read(&object)? {
                Some(array) => self.arrays.push(array),
                None => others.push((position, object)),
            }
        }
        let any_array = !self.arrays.is_empty();
        for (position, object) in others {
            let array = Array::convert(&object, self.arrays.get(self.lead))?;
            self.arrays.insert(position, array);
            self.lead += usize::from(any_array && position <= self.lead);
        }
        Ok(())
    }

    /// Makes `operation` honour the lazy flags of every input.
    #[inline]
    pub fn resolve_in(&self, operation: Operation) -> Operation {
        let lazy = self.arrays.iter().enumerate().filter(|(_, array)| array.is_lazy());
        lazy.fold(operation, |operation, (position, array)| array.resolve_in(operation, position))
    }
}
