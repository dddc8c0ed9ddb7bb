//! A graph, and how one is built.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustc_hash::FxHashSet;
use wootz_core::invalid;
use wootz_core::overlap::overlaps_itself;

use super::op::Kind;
use super::{Compiler, Constant, Op, Options, Plan};
use crate::{DType, Device, Layout, Result, Scalar, Spec, View};

pub(crate) const MAX_NODES: usize = 1_000_000;

/// A tensor of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    graph: u32,
    pub(super) index: usize,
}

/// Tensors of fixed shapes, and the operations between them.
///
/// A node can only read what came before it, so there are no cycles. A refused call changes nothing.
#[derive(Clone)]
pub struct Graph {
    identity: u32,
    pub(super) values: Vec<Entry>,
    pub(super) nodes: Vec<Node>,
    pub(super) inputs: Vec<Port>,
    pub(super) outputs: Vec<Port>,
    /// Each with whether it is an output's.
    port_names: FxHashSet<(bool, String)>,
    /// The name that new nodes get, if they stand for a node of another graph or of a model.
    pub(crate) scope: Option<Arc<str>>,
    /// The position that new nodes get, if they replace one.
    pub(super) position: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Entry {
    /// Row-major.
    pub spec: Spec,
    pub source: Source,
    /// If it depends on no input, a hash of how it is computed.
    pub recipe: Option<u128>,
}

#[derive(Clone)]
pub(super) enum Source {
    Input,
    Constant(Arc<Constant>),
    Node(usize),
}

#[derive(Clone)]
pub(super) struct Node {
    pub name: Arc<str>,
    pub kind: Kind,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    /// Nodes run in the order of their positions, and then of their indices.
    pub position: usize,
}

/// An input or an output.
#[derive(Clone)]
pub(super) struct Port {
    pub name: String,
    pub value: Value,
    pub spec: Spec,
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        static GRAPHS: AtomicU32 = AtomicU32::new(0);
        Self {
            identity: GRAPHS.fetch_add(1, Relaxed),
            values: Vec::new(),
            nodes: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            port_names: FxHashSet::default(),
            scope: None,
            position: None,
        }
    }

    /// Declares the next input. A run may give it in another layout, which costs a copy.
    pub fn input(&mut self, name: &str, spec: &Spec) -> Result<Value> {
        self.claim(false, name)?;
        let value = self.push(Spec::new(spec.dtype(), spec.shape())?, Source::Input, None);
        let spec = Spec::strided(spec.dtype(), spec.layout().clone());
        self.inputs.push(Port { name: name.into(), value, spec });
        Ok(value)
    }

    /// A copy of `data`, from any device. It is saved under this name.
    pub fn constant(&mut self, name: &str, data: &View<'_>) -> Result<Value> {
        Ok(self.known(Constant::copied(name, data)?))
    }

    /// A constant with no axes. Fails if an integer type does not hold the number.
    pub fn scalar(&mut self, number: impl Into<Scalar>, dtype: DType) -> Result<Value> {
        Ok(self.known(Constant::scalar(number.into(), dtype)?))
    }

    /// Adds a node with one output.
    pub fn apply(&mut self, op: impl Into<Op>, inputs: &[Value]) -> Result<Value> {
        self.add(op.into(), inputs, Some(1)).map(|outputs| outputs[0])
    }

    /// Adds a node with any number of outputs.
    pub fn apply_all(&mut self, op: impl Into<Op>, inputs: &[Value]) -> Result<Vec<Value>> {
        self.add(op.into(), inputs, None)
    }

    /// Makes `value` the next output, packed with the last axis fastest.
    pub fn output(&mut self, name: &str, value: Value) -> Result<()> {
        self.output_as(name, value, self.spec(value)?.layout().clone())
    }

    /// Makes `value` the next output, in this layout.
    pub fn output_as(&mut self, name: &str, value: Value, layout: Layout) -> Result<()> {
        let own = self.spec(value)?;
        if own.shape() != layout.shape() || overlaps_itself(&layout) {
            let shape = own.shape();
            return Err(invalid!(
                "output {name:?}, of shape {shape:?}, cannot be laid out as {layout}"
            ));
        }
        let spec = Spec::strided(own.dtype(), layout);
        self.claim(true, name)?;
        self.outputs.push(Port { name: name.into(), value, spec });
        Ok(())
    }

    /// The type and the shape of a value.
    pub fn spec(&self, value: Value) -> Result<&Spec> {
        let entry = self.values.get(value.index).filter(|_| value.graph == self.identity);
        entry.map(|entry| &entry.spec).ok_or_else(|| invalid!("a value belongs to another graph"))
    }

    /// The names and the specs of the inputs, in a run's order.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, &Spec)> {
        self.inputs.iter().map(Port::described)
    }

    /// The same of the outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, &Spec)> {
        self.outputs.iter().map(Port::described)
    }

    /// Makes the graph ready to run. The plan holds what it needs, so the graph may then be dropped.
    pub fn compile(&self, device: &Device, options: &Options) -> Result<Plan> {
        if self.outputs.is_empty() {
            return Err(invalid!("the graph has no outputs"));
        }
        Compiler::new(device, options)?.compile(self.clone())
    }

    pub(crate) fn shape(&self, value: Value) -> &[usize] {
        self.values[value.index].spec.shape()
    }

    pub(crate) fn dtype(&self, value: Value) -> DType {
        self.values[value.index].spec.dtype()
    }

    /// Whether it depends on no input.
    pub(crate) fn is_constant(&self, value: Value) -> bool {
        self.values[value.index].recipe.is_some()
    }

    /// Which input it is, if any.
    #[cfg(feature = "onnx")]
    pub(crate) fn input_position(&self, value: Value) -> Option<usize> {
        self.inputs.binary_search_by_key(&value.index, |port| port.value.index).ok()
    }

    pub(crate) fn known(&mut self, constant: Arc<Constant>) -> Value {
        let recipe = Some(constant.recipe);
        self.push(constant.spec.clone(), Source::Constant(constant), recipe)
    }

    pub(super) fn constants(&self) -> impl Iterator<Item = (Value, &Arc<Constant>)> {
        let values = (0..self.values.len()).map(|index| Value { graph: self.identity, index });
        values.filter_map(|value| Some((value, self.constant_of(value)?)))
    }

    pub(super) fn producer(&self, value: Value) -> Option<&Node> {
        let Source::Node(node) = self.values[value.index].source else { return None };
        Some(&self.nodes[node])
    }

    /// The nodes that these values need, in the order that they run in.
    pub(super) fn needed_for(&self, values: impl IntoIterator<Item = Value>) -> Vec<usize> {
        let (mut waiting, mut seen) = (Vec::from_iter(values), FxHashSet::default());
        while let Some(value) = waiting.pop() {
            if let Source::Node(node) = self.values[value.index].source
                && seen.insert(node)
            {
                waiting.extend(&self.nodes[node].inputs);
            }
        }
        let mut nodes = Vec::from_iter(seen);
        nodes.sort_unstable_by_key(|&node| (self.nodes[node].position, node));
        nodes
    }

    pub(super) fn live_nodes(&self) -> Vec<usize> {
        self.needed_for(self.outputs.iter().map(|port| port.value))
    }

    fn claim(&mut self, is_output: bool, name: &str) -> Result<()> {
        if !self.port_names.insert((is_output, name.into())) {
            let side = if is_output { "outputs" } else { "inputs" };
            return Err(invalid!("two {side} are named {name:?}"));
        }
        Ok(())
    }

    fn push(&mut self, spec: Spec, source: Source, recipe: Option<u128>) -> Value {
        self.values.push(Entry { spec, source, recipe });
        Value { graph: self.identity, index: self.values.len() - 1 }
    }

    fn add(&mut self, op: Op, inputs: &[Value], count: Option<usize>) -> Result<Vec<Value>> {
        let (Op { mut kind, name }, index) = (op, self.nodes.len());
        if let Some(Ok(first)) = inputs.first().map(|&x| self.spec(x)) {
            kind.normalize_axes(first.shape().len());
        }
        if index >= MAX_NODES && self.position.is_none() {
            return Err(invalid!("a graph may have at most {MAX_NODES} nodes"));
        }
        let name = name.or_else(|| self.scope.clone()).unwrap_or_else(|| index.to_string().into());
        let position = self.position.unwrap_or(index);
        let mut node = Node { name, kind, inputs: inputs.into(), outputs: Vec::new(), position };
        let specs = self.infer(&node, count).map_err(|error| error.within(&node))?;
        let recipe = self.recipe_of(&node);
        for (at, spec) in specs.into_iter().enumerate() {
            node.outputs.push(self.push(
                spec,
                Source::Node(index),
                recipe.map(|hash| hash ^ at as u128),
            ));
        }
        let outputs = node.outputs.clone();
        self.nodes.push(node);
        Ok(outputs)
    }

    fn infer(&self, node: &Node, count: Option<usize>) -> Result<Vec<Spec>> {
        let inputs: Vec<_> =
            node.inputs.iter().map(|&x| self.spec(x).cloned()).collect::<Result<_>>()?;
        let outputs = node.kind.fragment(&Device::shared_cpu()?.shared().info, &inputs)?.outputs;
        if count.is_some_and(|count| count != outputs.len()) {
            return Err(invalid!("it has {} outputs, so add it with `apply_all`", outputs.len()));
        }
        outputs.iter().map(|spec| Spec::new(spec.dtype(), spec.shape())).collect()
    }

    fn recipe_of(&self, node: &Node) -> Option<u128> {
        let inputs = node.inputs.iter().map(|x| self.values[x.index].recipe);
        let mut parts: Vec<_> = inputs.collect::<Option<_>>()?;
        parts.push(node.kind.runs_on_the_host().then(|| node.kind.fingerprint())?);
        Some(xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&parts)))
    }
}

impl Port {
    pub fn described(&self) -> (&str, &Spec) {
        (&self.name, &self.spec)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {:?} ({})", self.name, self.kind.name())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [inputs, nodes, outputs] = [self.inputs.len(), self.nodes.len(), self.outputs.len()];
        write!(f, "Graph(inputs: {inputs}, nodes: {nodes}, outputs: {outputs})")
    }
}
