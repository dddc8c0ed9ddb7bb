//! The arrays of a call.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use wootz::{Stream, Tensor};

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
    /// Fills this in place, because it is too large to move cheaply.
    pub fn read(
        &mut self,
        inputs: &Bound<'py, PyTuple>,
        hosted: usize,
        out: Option<&Bound<'py, PyTuple>>,
        workspace: Keyword<'_, 'py>,
    ) -> PyResult<()> {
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
        match staying.chain(self.given()).find(|array| array.elements.place != place) {
            Some(stray) => Err(value_error!(
                "one array is on {place}, but another on {}",
                stray.elements.place
            )),
            None => Ok(()),
        }
    }

    /// New arrays are of its kind, and the work goes on its stream.
    pub fn lead(&self) -> &Array<'py> {
        let input = self.lead.map(|position| &self.inputs[position]);
        input.or_else(|| self.given().next()).unwrap_or_else(|| &self.inputs[0])
    }

    pub fn queue(&self) -> PyResult<Queue<'py>> {
        let lead = self.lead();
        let inputs = self.inputs.iter().filter(|input| input.elements.place == lead.elements.place);
        Queue::join(lead.object.py(), lead, inputs.chain(self.given()))
    }

    /// Copies of the inputs that are on the host while the work is not, with their positions.
    pub fn upload(&self, queue: &Queue<'py>) -> PyResult<Vec<(usize, Tensor)>> {
        let inputs = self.inputs.iter().enumerate();
        let hosted = inputs.filter(|(_, input)| input.elements.place != queue.place);
        hosted.map(|(position, input)| Ok((position, upload(input, &queue.stream)?))).collect()
    }

    fn given(&self) -> impl Iterator<Item = &Array<'py>> {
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

#[cold]
fn upload(array: &Array<'_>, stream: &Stream) -> PyResult<Tensor> {
    let py = array.object.py();
    let host = Place::Cpu.device(py)?.stream();
    let view = array.view(host)?;
    py.detach(|| wootz::Operation::einsum("...").run(host, &[view])?.copy_to(stream)).or_raise()
}
