//! PyTorch, CuPy and JAX, through the adapters in `wootz/_libraries.py`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dlpark::ffi::DLTensor;
use pyo3::exceptions::{PyBufferError, PyMemoryError, PyRuntimeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use wootz::{Device, Spec, Stream};

use crate::devices::Place;
use crate::dlpack::{self, Elements, Exchange};
use crate::error::type_error;

/// The most allocators that a library keeps.
const KEPT_ALLOCATORS: usize = 1024;

type Allocators = HashMap<(Place, Spec), Py<PyAny>>;

/// How to handle the arrays of one Python type.
pub struct Library {
    kind: Py<PyType>,
    adapter: Py<PyAny>,
    exchange: Option<Exchange>,
    allocators: Mutex<Allocators>,
    /// Whether the library orders its own work, and the reuse of its memory, on a stream that we see.
    pub has_streams: bool,
}

pub fn adapters(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import(intern!(py, "wootz._libraries"))
}

/// By the address of the type, which the entry keeps alive.
fn table() -> MutexGuard<'static, BTreeMap<usize, &'static Library>> {
    static TABLE: Mutex<BTreeMap<usize, &Library>> = Mutex::new(BTreeMap::new());
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Library {
    /// As [`of`](Self::of), if that has met the type of `object` before.
    pub fn known(object: &Bound<'_, PyAny>) -> Option<&'static Self> {
        table().get(&object.get_type_ptr().addr()).copied()
    }

    /// None if `object` is no array of a library with an adapter.
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<&'static Self>> {
        if let Some(library) = Self::known(object) {
            return Ok(Some(library));
        }
        let adapter = adapters(object.py())?.call_method1("library_of", (object,))?;
        if adapter.is_none() {
            return Ok(None);
        }
        let kind = object.get_type();
        let library = Box::leak(Box::new(Self {
            has_streams: adapter.getattr("has_streams")?.extract()?,
            exchange: Exchange::of(&kind),
            allocators: Mutex::default(),
            kind: kind.unbind(),
            adapter: adapter.unbind(),
        }));
        table().insert(object.get_type_ptr().addr(), library);
        Ok(Some(library))
    }

    pub fn adapter<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.adapter.bind(py)
    }

    /// Whether both are one library, whose work is ordered on a stream that we see.
    pub fn shares_stream_with(&self, other: &Self) -> bool {
        self.has_streams && self.adapter.is(&other.adapter)
    }

    /// Refuses an unfit array, and gives the bits for its lazy flags.
    pub fn check(&self, array: &Bound<'_, PyAny>, is_out: bool) -> PyResult<u8> {
        let py = array.py();
        self.adapter(py).call_method1(intern!(py, "check"), (array, is_out))?.extract()
    }

    pub fn note_written(&self, out: &Bound<'_, PyAny>) -> PyResult<()> {
        self.adapter(out.py()).call_method1(intern!(out.py(), "note_written"), (out,)).map(drop)
    }

    /// The array as DLPack describes it, if that needs no Python call.
    pub fn peek(&self, array: &Bound<'_, PyAny>) -> Option<PyResult<DLTensor>> {
        let is_own = array.get_type_ptr().cast() == self.kind.as_ptr();
        // SAFETY: the table came from this very type.
        self.exchange.as_ref().filter(|_| is_own).map(|exchange| unsafe { exchange.peek(array) })
    }

    /// The array's elements, and a capsule that must be kept while they are used.
    pub fn elements<'py>(
        &self,
        array: &Bound<'py, PyAny>,
    ) -> PyResult<(Elements, Option<Bound<'py, PyAny>>)> {
        let py = array.py();
        let read = || match self.peek(array) {
            // SAFETY: the library has just filled in the tensor.
            Some(tensor) => Ok((unsafe { dlpack::describe(&tensor?) }?, None)),
            None => {
                let capsule = self.adapter(py).call_method1(intern!(py, "export"), (array,))?;
                Ok((dlpack::read_capsule(capsule.cast()?)?, Some(capsule)))
            }
        };
        read().map_err(|error| refusal(array, error))
    }

    /// This thread's stream on `device`, which is that of `place`. For use within one call.
    pub fn current_stream(
        &self,
        py: Python<'_>,
        place: Place,
        device: &Device,
    ) -> PyResult<Stream> {
        let handle = match (place, &self.exchange) {
            (Place::Cpu, _) => 0,
            (_, Some(exchange)) => exchange.current_stream(py, place)?,
            (Place::Cuda(ordinal) | Place::Hip(ordinal), None) => self
                .adapter(py)
                .call_method1(intern!(py, "current_stream"), (ordinal,))?
                .extract()?,
        };
        // SAFETY: a library's current stream belongs to the device's primary context, and lives at
        // least while it is current on this thread.
        Ok(unsafe { Stream::from_raw(device, std::ptr::with_exposed_provenance_mut(handle)) })
    }

    /// Calls a function that [`allocator`](Self::allocator) returned.
    pub fn allocate<'py>(&self, allocator: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = allocator.py();
        allocator.call0().or_else(|error| {
            let verdict = self.adapter(py).call_method1("is_out_of_memory", (error.value(py),))?;
            Err(if verdict.is_truthy()? {
                PyMemoryError::new_err(error.value(py).to_string())
            } else {
                error
            })
        })
    }

    /// As [`allocator`](Self::allocator), which takes as long as an allocation, but made only once.
    pub fn kept_allocator<'py>(
        &self,
        like: &Bound<'py, PyAny>,
        place: Place,
        spec: &Spec,
    ) -> PyResult<Bound<'py, PyAny>> {
        // JAX has several devices in one place.
        if !self.has_streams {
            return self.allocator(like, spec);
        }
        let kept = || self.allocators.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (place, spec.clone());
        if let Some(allocator) = kept().get(&key) {
            return Ok(allocator.bind(like.py()).clone());
        }
        let allocator = self.allocator(like, spec)?;
        // Dropping one may run Python, so these outlive the lock.
        let is_full = kept().len() >= KEPT_ALLOCATORS;
        let _evicted = is_full.then(|| std::mem::take(&mut *kept()));
        let _replaced = kept().insert(key, allocator.clone().unbind());
        Ok(allocator)
    }

    /// A function that returns new arrays on the device of `like`. JAX may choose another layout or
    /// a narrower type.
    pub fn allocator<'py>(
        &self,
        like: &Bound<'py, PyAny>,
        spec: &Spec,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = like.py();
        let (shape, strides) =
            (PyTuple::new(py, spec.shape())?, PyTuple::new(py, spec.layout().strides())?);
        let arguments = (like, shape, strides, spec.dtype().numpy_name());
        self.adapter(py).call_method1(intern!(py, "allocator"), arguments)
    }
}

/// A library's refusal to export an array, as for a sparse one, is the caller's mistake.
#[cold]
fn refusal(array: &Bound<'_, PyAny>, error: PyErr) -> PyErr {
    let py = array.py();
    if !error.is_instance_of::<PyRuntimeError>(py) && !error.is_instance_of::<PyBufferError>(py) {
        return error;
    }
    let message = error.value(py).to_string();
    let reason = message.lines().next().unwrap_or_default();
    type_error!("the elements of this {} cannot be read: {reason}", array.get_type())
}
