//! The stream that a call runs on.

use std::borrow::Cow;

use pyo3::marker::Ungil;
use pyo3::prelude::*;
use wootz::{DType, Device, Spec, Stream, Workspace};

use crate::array::Array;
use crate::devices::Place;
use crate::error::OrRaise;

pub struct Queue<'py> {
    pub py: Python<'py>,
    pub place: Place,
    pub stream: Cow<'static, Stream>,
    pub device: &'static Device,
    /// Whether some array's library would not see this stream's work, so that a run must wait for it.
    pub waits: bool,
}

impl<'py> Queue<'py> {
    /// The current stream of `lead`, once those of the libraries of `arrays` have drained. These
    /// include `lead`, and are all on its device.
    #[inline]
    pub fn join<'a>(
        py: Python<'py>,
        lead: &Array<'py>,
        arrays: impl Iterator<Item = &'a Array<'py>>,
    ) -> PyResult<Self>
    where
        'py: 'a,
    {
        let place = lead.elements.place;
        let device = place.device(py)?;
        let stream = Cow::Borrowed(device.stream());
        let mut queue = Self { py, place, stream, device, waits: false };
        let Some(lead) = lead.library.filter(|_| place != Place::Cpu) else { return Ok(queue) };
        queue.stream = Cow::Owned(lead.current_stream(py, place, device)?);
        for library in arrays.filter_map(|array| array.library) {
            queue.waits |= !library.has_streams;
            if library.has_streams && !library.shares_stream_with(lead) {
                let other = library.current_stream(py, place, device)?;
                if other.as_raw() != queue.stream.as_raw() {
                    py.detach(|| other.synchronize()).or_raise()?;
                    queue.waits = true;
                }
            }
        }
        Ok(queue)
    }

    #[inline]
    pub fn release_unless<T: Ungil>(&self, brief: bool, work: impl FnOnce() -> T + Ungil) -> T {
        if brief { work() } else { self.py.detach(work) }
    }

    /// A GPU's workspace from the library of `like`, whose pool holds the free memory, and the array
    /// to keep until the run is queued or, if this queue waits, done.
    #[inline]
    pub fn workspace(
        &self,
        like: &Array<'py>,
        size: usize,
    ) -> PyResult<Option<(Workspace, Array<'py>)>> {
        if self.place == Place::Cpu || size == 0 {
            return Ok(None);
        }
        let memory = like.empty_like(&Spec::new(DType::U8, &[size]).or_raise()?)?;
        // SAFETY: the bytes are new, and the library reuses them only after this stream's work: it is
        // the library's own stream, or else the caller waits for it before `memory` is dropped.
        let lent = unsafe { Workspace::from_raw(self.device, memory.elements.pointer, size) };
        Ok(Some((lent.or_raise()?, memory)))
    }
}
