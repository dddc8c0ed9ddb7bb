//! Runs a compiled graph or a model on a dictionary of arrays.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use wootz::graph::Plan;
use wootz::onnx::{self, Extent, Port};
use wootz::{Device, DeviceKind, Stream, View};

use super::Options;
use super::builder::{Described, described};
use crate::algorithm::operands::to_array;
use crate::array::Array;
use crate::devices::Place;
use crate::error::{OrRaise, value_error};
use crate::queue::Queue;

/// The nodes, the operation and the seconds of each kernel.
type Profile = Vec<(Vec<String>, String, f64)>;

type Named<'a> = [(&'a str, View<'a>)];

/// What gives a plan for some inputs.
trait Planner: Sync {
    fn device(&self) -> Device;

    fn bind<'a>(
        &self,
        stream: &Stream,
        inputs: &Named<'a>,
        seed: &'a mut [u64; 1],
    ) -> wootz::Result<(Plan, Vec<View<'a>>)>;
}

/// The arrays of a call, and where it runs.
struct Call<'py> {
    names: Vec<String>,
    arrays: Vec<Array<'py>>,
    /// The results are of its kind, and on its device: the first on a GPU, or else the first.
    lead: usize,
    queue: Queue<'py>,
}

impl<'py> Call<'py> {
    fn new(inputs: &Bound<'py, PyDict>, device: &Device) -> PyResult<Self> {
        let (py, mut names, mut arrays) = (inputs.py(), Vec::new(), Vec::new());
        for (name, object) in inputs {
            names.push(name.extract::<String>()?);
            arrays.push(to_array(&object)?.0.resolved()?);
        }
        if arrays.is_empty() {
            arrays.push(to_array(&0_i64.into_pyobject(py)?.into_any())?.0);
        }
        let is_on_gpu = |array: &&Array<'_>| array.elements.place != Place::Cpu;
        let mut on_gpus =
            arrays.iter().enumerate().filter(|(_, array)| is_on_gpu(array)).peekable();
        let lead = on_gpus.peek().map_or(0, |&(at, _)| at);
        if let Some((at, stray)) =
            on_gpus.find(|(_, array)| array.elements.place.to_string() != device.to_string())
        {
            return Err(value_error!(
                "the input {:?} is on {}, but the work runs on {device}",
                names[at],
                stray.elements.place
            ));
        }
        let queue = Queue::join(py, &arrays[lead], arrays.iter().filter(is_on_gpu))?;
        Ok(Self { names, arrays, lead, queue })
    }

    /// Gives `act` the plan, the stream, and the inputs in the plan's order.
    fn bound<T>(
        &self,
        planner: &impl Planner,
        act: impl FnOnce(&Plan, &Stream, &[View<'_>]) -> PyResult<T>,
    ) -> PyResult<T> {
        let (own, device) = (&*self.queue.stream, planner.device());
        let stream = if self.queue.place == Place::Cpu { device.stream() } else { own };
        let host = Place::Cpu.device(self.queue.py)?.stream();
        let mut named = Vec::new();
        for (name, array) in self.names.iter().zip(&self.arrays) {
            named.push((
                name.as_str(),
                array.view(if array.elements.place == Place::Cpu { host } else { own })?,
            ));
        }
        let mut seed = [0];
        let seed = &mut seed;
        let (plan, inputs) =
            self.queue.py.detach(|| planner.bind(stream, &named, seed)).or_raise()?;
        act(&plan, stream, &inputs)
    }

    fn run(&self, planner: &impl Planner) -> PyResult<Bound<'py, PyDict>> {
        let Self { queue, arrays, lead, .. } = self;
        self.bound(planner, |plan, stream, inputs| {
            let outputs: Vec<_> = plan
                .outputs()
                .map(|(_, spec)| arrays[*lead].empty_for(spec))
                .collect::<PyResult<_>>()?;
            let views = outputs.iter().map(|array| Ok(array.view_mut(&queue.stream)?.into_new()));
            let (mut views, waits) = (
                views.collect::<PyResult<Vec<_>>>()?,
                queue.waits && plan.device().kind() != DeviceKind::Cpu,
            );
            let run = || {
                plan.run_into(stream, inputs, &mut views)
                    .and_then(|()| if waits { stream.synchronize() } else { Ok(()) })
            };
            queue.py.detach(run).or_raise()?;
            let results = PyDict::new(queue.py);
            plan.outputs()
                .zip(&outputs)
                .try_for_each(|((name, _), array)| results.set_item(name, &array.object))?;
            Ok(results)
        })
    }

    fn profile(&self, planner: &impl Planner) -> PyResult<Profile> {
        let times = self.bound(planner, |plan, stream, inputs| {
            self.queue.py.detach(|| plan.profile(stream, inputs)).or_raise()
        })?;
        Ok(times
            .into_iter()
            .map(|kernel| (kernel.nodes, kernel.operation, kernel.time.as_secs_f64()))
            .collect())
    }
}

#[pyclass(frozen, module = "wootz._wootz")]
pub struct Compiled(pub(super) Plan);

impl Planner for Plan {
    fn device(&self) -> Device {
        self.device()
    }

    fn bind<'a>(
        &self,
        _: &Stream,
        inputs: &Named<'a>,
        _: &'a mut [u64; 1],
    ) -> wootz::Result<(Plan, Vec<View<'a>>)> {
        Ok((self.clone(), self.in_order(inputs)?))
    }
}

#[pymethods]
impl Compiled {
    fn run<'py>(&self, inputs: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        Call::new(inputs, &self.0.device())?.run(&self.0)
    }

    fn profile(&self, inputs: &Bound<'_, PyDict>) -> PyResult<Profile> {
        Call::new(inputs, &self.0.device())?.profile(&self.0)
    }

    fn explain(&self, as_dot: bool) -> String {
        if as_dot { self.0.to_dot() } else { self.0.to_string() }
    }

    fn ports(&self) -> [Vec<Described>; 2] {
        [self.0.inputs().map(described).collect(), self.0.outputs().map(described).collect()]
    }

    /// The count of kernels, and the bytes of the weights and of the arena.
    fn sizes(&self) -> [usize; 3] {
        [self.0.kernel_count(), self.0.weights_size(), self.0.arena_size()]
    }
}

#[pyclass(frozen, module = "wootz._wootz")]
pub struct Model(onnx::Model);

impl Planner for onnx::Model {
    fn device(&self) -> Device {
        self.device()
    }

    fn bind<'a>(
        &self,
        stream: &Stream,
        inputs: &Named<'a>,
        seed: &'a mut [u64; 1],
    ) -> wootz::Result<(Plan, Vec<View<'a>>)> {
        self.bind(stream, inputs, seed)
    }
}

#[derive(IntoPyObject)]
enum Length {
    Fixed(usize),
    Symbolic(String),
}

type Declared = (String, Option<&'static str>, Option<Vec<Length>>);

#[pymethods]
impl Model {
    /// From a path or from `bytes`.
    #[new]
    fn new(
        source: &Bound<'_, PyAny>,
        options: &Options,
        cache_size: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (py, Options { device, options }) = (source.py(), options);
        let cache_size = crate::arguments::count(cache_size, "cache_size")?;
        let model = match source.cast::<PyBytes>().map(|bytes| bytes.as_bytes()) {
            Ok(bytes) => py.detach(|| onnx::Model::from_bytes(bytes, device, options)),
            Err(_) => {
                let path: PathBuf = source.extract()?;
                py.detach(|| onnx::Model::load(path, device, options))
            }
        };
        Ok(Self(model.or_raise()?.with_cache_size(cache_size)))
    }

    fn run<'py>(&self, inputs: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        Call::new(inputs, &self.0.device())?.run(&self.0)
    }

    fn profile(&self, inputs: &Bound<'_, PyDict>) -> PyResult<Profile> {
        Call::new(inputs, &self.0.device())?.profile(&self.0)
    }

    fn plan(&self, inputs: &Bound<'_, PyDict>) -> PyResult<Compiled> {
        Call::new(inputs, &self.0.device())?.bound(&self.0, |plan, _, _| Ok(Compiled(plan.clone())))
    }

    fn cached_plans(&self) -> usize {
        self.0.cached_plans()
    }

    fn ports(&self) -> [Vec<Declared>; 2] {
        let length = |extent: &Extent| match extent {
            Extent::Fixed(length) => Length::Fixed(*length),
            other => Length::Symbolic(other.to_string()),
        };
        let declared = |port: &Port| {
            let shape = port.shape().map(|shape| shape.iter().map(length).collect());
            (port.name().into(), port.dtype().map(wootz::DType::numpy_name), shape)
        };
        [self.0.inputs(), self.0.outputs()].map(|ports| ports.iter().map(declared).collect())
    }
}
