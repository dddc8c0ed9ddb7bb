//! A loaded model, and its runs.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use super::Port;
use super::body::{self, Loaded};
use super::data::Source;
use super::shapes::Shapes;
use crate::graph::names::in_order;
use crate::graph::{Compiler, KernelTime, Options, Plan};
use crate::{DType, Device, Precision, Result, Stream, Tensor, View};

const USUAL_CACHE_SIZE: usize = 32;

/// An ONNX model on one device. It may run on many threads at once.
///
/// The first run with given shapes of inputs compiles a [`Plan`] for them. The plans share the
/// weights and the arenas.
pub struct Model {
    loaded: Loaded,
    compiler: Compiler,
    shapes: Shapes,
}

impl Model {
    /// Reads a model and its external data, which must be inside its folder. One error lists all the
    /// operators and types that are not supported.
    ///
    /// Large weights are read when a plan needs them, so the files must not be changed in place.
    pub fn load(path: impl AsRef<Path>, device: &Device, options: &Options) -> Result<Self> {
        let (path, compiler) = (path.as_ref(), Compiler::new(device, options)?);
        let loaded = Source::open(path).and_then(|source| body::load(&source));
        Ok(Self::new(loaded.map_err(|error| error.within(path.display()))?, compiler))
    }

    /// As [`load`](Self::load), for a model with no external data.
    pub fn from_bytes(bytes: &[u8], device: &Device, options: &Options) -> Result<Self> {
        let compiler = Compiler::new(device, options)?;
        let loaded = Source::in_memory(bytes).and_then(|source| body::load(&source));
        Ok(Self::new(loaded.map_err(|error| error.within("the model"))?, compiler))
    }

    fn new(loaded: Loaded, compiler: Compiler) -> Self {
        Self { loaded, compiler, shapes: Shapes::new(USUAL_CACHE_SIZE) }
    }

    /// Keeps the plans of so many shapes, those used last, in place of 32. It keeps at least one.
    #[must_use]
    pub fn with_cache_size(mut self, plans: usize) -> Self {
        self.shapes.capacity = plans.max(1);
        self
    }

    /// How many plans it keeps now.
    pub fn cached_plans(&self) -> usize {
        self.shapes.len()
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        self.compiler.device.clone()
    }

    /// What a run must be given.
    pub fn inputs(&self) -> &[Port] {
        &self.loaded.inputs
    }

    /// What a run gives, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.loaded.outputs
    }

    /// Computes new tensors on the device, from inputs that are named in any order. An input may
    /// have any layout, and may be on the host while the work is on a GPU. With a 16-bit
    /// [precision](Options::precision), it may have that type in place of `f32`.
    pub fn run(&self, stream: &Stream, inputs: &[(&str, View<'_>)]) -> Result<Vec<Tensor>> {
        self.bind(stream, inputs, &mut [0]).and_then(|(plan, inputs)| plan.run(stream, &inputs))
    }

    /// The plan that [`run`](Self::run) would use, compiled if need be.
    pub fn plan(&self, stream: &Stream, inputs: &[(&str, View<'_>)]) -> Result<Plan> {
        self.bind(stream, inputs, &mut [0]).map(|(plan, _)| plan)
    }

    /// As [`Plan::profile`], with the model's names for the nodes.
    pub fn profile(&self, stream: &Stream, inputs: &[(&str, View<'_>)]) -> Result<Vec<KernelTime>> {
        self.bind(stream, inputs, &mut [0]).and_then(|(plan, inputs)| plan.profile(stream, &inputs))
    }

    /// The plan, and the inputs in its order, among which may be a new `seed`. For front doors too.
    #[doc(hidden)]
    pub fn bind<'a>(
        &self,
        stream: &Stream,
        inputs: &[(&str, View<'a>)],
        seed: &'a mut [u64; 1],
    ) -> Result<(Plan, Vec<View<'a>>)> {
        self.compiler.device.shared().check_reaches("the stream", Some(&stream.device))?;
        let narrow = match self.compiler.options.precision {
            Precision::F16 => Some(DType::F16),
            Precision::Bf16 => Some(DType::Bf16),
            _ => None,
        };
        let ports = self.inputs().iter();
        let names = Vec::from_iter(ports.clone().map(Port::name));
        let mut views = in_order(&names, inputs, || ports.clone().map(Port::to_string).collect())?;
        ports.zip(&views).try_for_each(|(port, view)| port.check(view.spec(), narrow))?;
        if self.loaded.is_random {
            *seed = [RandomState::new().hash_one(0)];
            views.push(View::new(seed, &[])?);
        }
        Ok((self.shapes.plan(&self.loaded, &self.compiler, stream, &views)?, views))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |ports: &[Port]| Vec::from_iter(ports.iter().map(Port::to_string)).join(", ");
        write!(f, "Model({} -> {} on {})", list(self.inputs()), list(self.outputs()), self.device())
    }
}
