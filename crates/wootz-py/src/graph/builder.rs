//! Builds a graph.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wootz::graph::{Graph, Op, Value};
use wootz::{Layout, Spec};

use super::{Compiled, Options};
use crate::algorithm::operands::to_array;
use crate::arguments;
use crate::error::OrRaise;
use crate::queue::Queue;

/// A name, NumPy's name of a type, and a shape.
pub type Described = (String, &'static str, Vec<usize>);

pub fn described((name, spec): (&str, &Spec)) -> Described {
    (name.into(), spec.dtype().numpy_name(), spec.shape().into())
}

/// An operation by its name in a saved graph, with its attributes as JSON.
#[pyclass(frozen, module = "wootz._wootz")]
pub struct Node(pub(super) Op);

#[pymethods]
impl Node {
    #[new]
    fn new(name: &str, attributes: &str) -> PyResult<Self> {
        Op::parse(name, attributes).map(Self).or_raise()
    }
}

/// A value of a graph. Its subclass has the attribute `graph`, whose method `_add` adds a node.
#[pyclass(frozen, subclass, module = "wootz._wootz")]
pub struct Handle {
    value: Value,
    pub spec: Spec,
}

#[pymethods]
impl Handle {
    #[new]
    fn new(other: &Self) -> Self {
        Self { value: other.value, spec: other.spec.clone() }
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.spec.shape())
    }

    /// NumPy's name for the type, as in "float32".
    #[getter]
    fn dtype(&self) -> &'static str {
        self.spec.dtype().numpy_name()
    }
}

#[pyclass(module = "wootz._wootz")]
#[derive(Default)]
pub struct Builder(Graph);

impl Builder {
    fn handle(&self, value: Value) -> PyResult<Handle> {
        Ok(Handle { value, spec: self.0.spec(value).or_raise()?.clone() })
    }
}

fn layout(shape: &[usize], strides: Option<Vec<isize>>) -> PyResult<Layout> {
    strides
        .map_or_else(|| Layout::row_major(shape), |strides| Layout::new(shape, &strides))
        .or_raise()
}

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| Graph::load(path)).map(Self).or_raise()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).or_raise()
    }

    fn input(
        &mut self,
        name: &str,
        shape: &Bound<'_, PyTuple>,
        dtype: &Bound<'_, PyAny>,
        strides: Option<Vec<isize>>,
    ) -> PyResult<Handle> {
        let spec =
            Spec::strided(arguments::dtype(dtype)?, layout(&arguments::shape(shape)?, strides)?);
        self.0.input(name, &spec).or_raise().and_then(|value| self.handle(value))
    }

    fn constant(&mut self, name: &str, data: &Bound<'_, PyAny>) -> PyResult<Handle> {
        let array = to_array(data)?.0.resolved()?;
        let queue = Queue::join(data.py(), &array, [&array].into_iter())?;
        self.0
            .constant(name, &array.view(&queue.stream)?)
            .or_raise()
            .and_then(|value| self.handle(value))
    }

    fn scalar(&mut self, number: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>) -> PyResult<Handle> {
        let value = self.0.scalar(arguments::scalar(number, "a number")?, arguments::dtype(dtype)?);
        self.handle(value.or_raise()?)
    }

    fn add(
        &mut self,
        node: &Node,
        inputs: Vec<PyRef<'_, Handle>>,
        name: Option<&str>,
    ) -> PyResult<Vec<Handle>> {
        let (op, inputs) = (
            name.into_iter().fold(node.0.clone(), Op::named),
            Vec::from_iter(inputs.iter().map(|x| x.value)),
        );
        self.0
            .apply_all(op, &inputs)
            .or_raise()?
            .into_iter()
            .map(|value| self.handle(value))
            .collect()
    }

    fn output(&mut self, name: &str, value: &Handle, strides: Option<Vec<isize>>) -> PyResult<()> {
        self.0.output_as(name, value.value, layout(value.spec.shape(), strides)?).or_raise()
    }

    /// The inputs and the outputs.
    fn ports(&self) -> [Vec<Described>; 2] {
        [self.0.inputs().map(described).collect(), self.0.outputs().map(described).collect()]
    }

    fn compile(&self, py: Python<'_>, options: &Options) -> PyResult<Compiled> {
        py.detach(|| self.0.compile(&options.device, &options.options)).map(Compiled).or_raise()
    }
}
