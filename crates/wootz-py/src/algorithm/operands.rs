//! The arrays of a call.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use wootz_core::Transfer;

use crate::arguments::Keyword;
use crate::array::Array;
use crate::devices::Place;
use crate::error::{OrRaise, value_error};
use crate::queue::Queue;

/// An array that the caller gave to be written.
pub struct Given<'py> {
    pub object: Bound<'py, PyAny>,
    pub array: Array<'py>,
}

impl<'py> Given<'py> {
    fn read(object: Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self { array: Array::output(&object)?, object })
    }

    /// Whether writing the array's stored elements sets the object's values.
    pub fn is_direct(&self) -> bool {
        self.array.object.is(&self.object) && !self.array.is_lazy()
    }
}

#[derive(Default)]
pub struct Operands<'py> {
    pub inputs: SmallVec<[Array<'py>; 2]>,
    /// Empty, or one for each output.
    pub outputs: Vec<Option<Given<'py>>>,
    pub workspace: Option<Given<'py>>,
    /// The first input that was given as an array, unless it may be on the host.
    lead: Option<usize>,
}

impl<'py> Operands<'py> {
    /// Fills this in place, because it is too large to move cheaply. Uploads the inputs that are on
    /// the host while the work is not.
    pub fn read(
        &mut self,
        inputs: &Bound<'py, PyTuple>,
        hosted: usize,
        out: Option<&Bound<'py, PyTuple>>,
        workspace: Keyword<'_, 'py>,
    ) -> PyResult<Queue<'py>> {
        let mut must_stay = SmallVec::<[bool; 8]>::new();
        for (position, object) in inputs.iter_borrowed().enumerate() {
            let (array, was_array) = to_array(&object)?;
            must_stay.push(was_array && position + hosted < inputs.len());
            self.inputs.push(array.resolved()?);
        }
        self.lead = must_stay.iter().position(|&stays| stays);
        for object in out.into_iter().flatten() {
            self.outputs.push((!object.is_none()).then(|| Given::read(object)).transpose()?);
        }
        self.workspace = workspace.cloned().map(Given::read).transpose()?;
        if self.inputs.is_empty() && self.given().next().is_none() {
            return Err(value_error!("there must be at least one array"));
        }

        let place = self.lead().elements.place;
        let stays =
            |&(array, &stays): &(&Array<'_>, &bool)| stays || array.elements.place != Place::Cpu;
        let staying = self.inputs.iter().zip(&must_stay).filter(stays).map(|(array, _)| array);
        let arrays = staying.chain(self.given());
        if let Some(stray) = arrays.clone().find(|array| array.elements.place != place) {
            return Err(value_error!(
                "one array is on {place}, but another on {}",
                stray.elements.place
            ));
        }
        let queue = Queue::join(inputs.py(), self.lead(), arrays)?;
        for position in 0..self.inputs.len() {
            if self.inputs[position].elements.place != place {
                self.inputs[position] = upload(&self.inputs[position], self.lead(), &queue)?;
            }
        }
        Ok(queue)
    }

    /// New arrays are of its kind, and the work goes on its stream.
    pub fn lead(&self) -> &Array<'py> {
        let input = self.lead.map(|position| &self.inputs[position]);
        input.or_else(|| self.given().next()).unwrap_or_else(|| &self.inputs[0])
    }

    fn given(&self) -> impl Iterator<Item = &Array<'py>> + Clone {
        self.outputs.iter().flatten().chain(&self.workspace).map(|given| &given.array)
    }
}

/// An array, and whether `object` was one. Anything else becomes one of NumPy's.
pub fn to_array<'py>(object: &Bound<'py, PyAny>) -> PyResult<(Array<'py>, bool)> {
    match Array::read(object)? {
        Some(array) => Ok((array, true)),
        None => Ok((Array::convert(object, None)?, false)),
    }
}

/// A packed copy of a host array, on the device of `like`.
#[cold]
fn upload<'py>(array: &Array<'py>, like: &Array<'py>, queue: &Queue<'py>) -> PyResult<Array<'py>> {
    let host = Place::Cpu.device(queue.py)?.stream();
    let packed = wootz::Operation::einsum("...").run(host, &[array.view(host)?]).or_raise()?;
    let copy = like.scratch_like(packed.spec())?;
    let (from, mut to) = (packed.view(), copy.view_mut(&queue.stream)?);
    let bytes = packed.spec().layout().len() * packed.dtype().size();
    let (backend, stream) = (queue.device.backend(), queue.stream.backend_stream());
    if bytes > 0 {
        // SAFETY: both sides are packed and hold `bytes` bytes, and the target is new.
        let send = || unsafe {
            backend.copy(stream, Transfer::ToDevice, from.as_ptr(), to.as_mut_ptr(), bytes)
        };
        queue.py.detach(send).or_raise()?;
    }
    Ok(copy)
}
