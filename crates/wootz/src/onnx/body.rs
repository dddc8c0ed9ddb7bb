//! A model as it is loaded: checked, with numbers for names, and its nodes in an order that runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use prost::bytes::Bytes;
use rustc_hash::FxHashMap;
use wootz_core::invalid;

use super::data::{self, Source};
use super::operators::{self, Operator};
use super::{Port, proto};
use crate::Result;
use crate::graph::{Constant, MAX_NODES};

const NEWEST_OPSET: i64 = 29;
/// Of subgraphs and functions in one another.
const DEEPEST: usize = 32;

/// A name of some graph of the model. No two graphs share one.
pub type Name = usize;

pub struct Loaded {
    pub body: Body,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub names: usize,
    pub is_random: bool,
}

/// A graph, a subgraph or a function.
#[derive(Default)]
pub struct Body {
    pub inputs: Vec<Name>,
    pub constants: Vec<(Name, Arc<Constant>)>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Name>,
}

pub struct Node {
    pub name: Arc<str>,
    pub operator_name: String,
    pub operator: Operator,
    pub opset: i64,
    pub inputs: Vec<Option<Name>>,
    pub outputs: Vec<Option<Name>>,
    pub attributes: Vec<(String, Attribute)>,
}

pub enum Attribute {
    Reals(Vec<f64>),
    Integers(Vec<i64>),
    Texts(Vec<String>),
    Tensor(Arc<Constant>),
    Body(Body),
}

struct Loader<'a> {
    source: &'a Source,
    functions: FxHashMap<[&'a str; 3], &'a proto::Function>,
    names: usize,
    nodes: usize,
    /// Every name that a node has read so far, so that a node knows what its subgraphs read.
    reads: Vec<Name>,
    unsupported: BTreeSet<String>,
    is_random: bool,
}

/// What a body inherits.
#[derive(Clone, Copy)]
struct Scope<'a> {
    names: Option<&'a Names<'a>>,
    opset: i64,
    /// Those of the call, in a function.
    attributes: &'a [proto::Attribute],
    depth: usize,
}

struct Names<'a> {
    own: FxHashMap<String, Name>,
    outer: Option<&'a Names<'a>>,
}

impl Names<'_> {
    fn find(&self, name: &str) -> Result<Name> {
        let outer = || self.outer.ok_or_else(|| invalid!("nothing is named {name:?}"))?.find(name);
        self.own.get(name).copied().map_or_else(outer, Ok)
    }
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn opset(opsets: &[proto::Opset]) -> Option<i64> {
    opsets.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version)
}

pub fn load(source: &Source) -> Result<Loaded> {
    let proto::Model { graph, opsets, functions } = proto::decode(source.bytes.clone())?;
    let graph = graph.filter(|graph| !graph.outputs.is_empty());
    let graph =
        graph.ok_or_else(|| invalid!("it is not an ONNX model: it has no graph with outputs"))?;
    let mut loader = Loader {
        source,
        functions: functions
            .iter()
            .map(|one| ([&*one.domain, &one.name, &one.overload], one))
            .collect(),
        names: 0,
        nodes: 0,
        reads: Vec::new(),
        unsupported: BTreeSet::new(),
        is_random: false,
    };
    let scope = Scope {
        names: None,
        opset: opset(&opsets).unwrap_or(NEWEST_OPSET),
        attributes: &[],
        depth: 0,
    };
    let (body, inputs) = loader.graph(&graph, scope)?;
    let mut ports = |infos: Vec<&proto::ValueInfo>| {
        Vec::from_iter(infos.into_iter().filter_map(|info| loader.supported(Port::new(info))))
    };
    let (inputs, outputs) = (ports(inputs), ports(graph.outputs.iter().collect()));
    if !loader.unsupported.is_empty() {
        return Err(invalid!(
            "it has what is not supported: {}",
            Vec::from_iter(loader.unsupported).join(", ")
        ));
    }
    Ok(Loaded { body, inputs, outputs, names: loader.names, is_random: loader.is_random })
}

impl Loader<'_> {
    fn supported<T>(&mut self, outcome: Result<T, String>) -> Option<T> {
        outcome.map_err(|what| self.unsupported.insert(what)).ok()
    }

    fn define(&mut self, names: &mut Names<'_>, name: &str) -> Result<Name> {
        self.names += 1;
        match names.own.insert(name.into(), self.names - 1) {
            Some(_) => Err(invalid!("two tensors are named {name:?}")),
            None => Ok(self.names - 1),
        }
    }

    fn tensor(&mut self, tensor: &proto::Tensor) -> Result<Option<Arc<Constant>>> {
        let dtype = self.supported(data::dtype(tensor.data_type.into()));
        let constant = dtype.map(|dtype| self.source.constant(tensor, dtype)).transpose();
        constant.map_err(|error| error.within(format_args!("tensor {:?}", tensor.name)))
    }

    fn count(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MAX_NODES {
            return Err(invalid!("a model may have at most {MAX_NODES} nodes and initialisers"));
        }
        Ok(())
    }

    /// With the inputs that have no initialiser.
    fn graph<'g>(
        &mut self,
        graph: &'g proto::Graph,
        scope: Scope<'_>,
    ) -> Result<(Body, Vec<&'g proto::ValueInfo>)> {
        let (mut names, mut body) =
            (Names { own: FxHashMap::default(), outer: scope.names }, Body::default());
        self.count(graph.nodes.len() + graph.initializers.len())?;
        if !graph.sparse_initializers.is_empty() {
            return Err(invalid!("it has what is not supported: sparse initialisers"));
        }
        for bytes in &graph.initializers {
            let tensor: proto::Tensor = proto::decode(bytes.clone())?;
            let name = self.define(&mut names, &tensor.name)?;
            body.constants.extend(self.tensor(&tensor)?.map(|constant| (name, constant)));
        }
        let inputs = Vec::from_iter(
            graph.inputs.iter().filter(|input| !names.own.contains_key(&input.name)),
        );
        body.inputs = inputs
            .iter()
            .map(|input| self.define(&mut names, &input.name))
            .collect::<Result<_>>()?;
        let outputs = graph.outputs.iter().map(|output| &*output.name);
        self.fill(&mut body, names, &graph.nodes, outputs, scope)?;
        Ok((body, inputs))
    }

    fn function(
        &mut self,
        function: &proto::Function,
        given: Vec<proto::Attribute>,
        scope: Scope<'_>,
    ) -> Result<Body> {
        let (mut names, mut body) =
            (Names { own: FxHashMap::default(), outer: None }, Body::default());
        self.count(function.nodes.len())?;
        body.inputs = function
            .inputs
            .iter()
            .map(|input| self.define(&mut names, input))
            .collect::<Result<_>>()?;
        let attributes = &[given, function.defaults.clone()].concat();
        let scope =
            Scope { opset: opset(&function.opsets).unwrap_or(scope.opset), attributes, ..scope };
        self.fill(
            &mut body,
            names,
            &function.nodes,
            function.outputs.iter().map(String::as_str),
            scope,
        )?;
        Ok(body)
    }

    fn fill<'n>(
        &mut self,
        body: &mut Body,
        mut names: Names<'_>,
        nodes: &[Bytes],
        outputs: impl Iterator<Item = &'n str>,
        scope: Scope<'_>,
    ) -> Result<()> {
        if scope.depth >= DEEPEST {
            return Err(invalid!(
                "subgraphs and functions are nested over {DEEPEST} deep, or a function calls itself"
            ));
        }
        if scope.opset > NEWEST_OPSET {
            self.unsupported
                .insert(format!("opset {} (the newest is {NEWEST_OPSET})", scope.opset));
        }
        let nodes: Vec<proto::Node> =
            nodes.iter().cloned().map(proto::decode).collect::<Result<_>>()?;
        let mut writers = FxHashMap::default();
        for (at, node) in nodes.iter().enumerate() {
            for output in node.outputs.iter().filter(|output| !output.is_empty()) {
                writers.insert(self.define(&mut names, output)?, at);
            }
        }
        let scope = Scope { names: Some(&names), depth: scope.depth + 1, ..scope };
        let (mut loaded, mut sources) = (Vec::new(), Vec::new());
        for node in nodes {
            let name = if node.name.is_empty() {
                node.outputs.first().unwrap_or(&node.operator)
            } else {
                &node.name
            };
            let (name, first_read) = (Arc::<str>::from(&**name), self.reads.len());
            // Naming every enclosing node would bury the cause.
            let within = |error: crate::Error| {
                if scope.depth == 1 { error.within(format_args!("node {name:?}")) } else { error }
            };
            loaded.push(Some(self.node(name.clone(), node, &names, scope).map_err(within)?));
            sources.push(Vec::from_iter(
                self.reads[first_read..].iter().filter_map(|read| writers.get(read).copied()),
            ));
        }
        let order = sorted(sources).map_err(|at| {
            invalid!(
                "node {:?} is part of a cycle",
                loaded[at].as_ref().map_or("", |node| &node.name)
            )
        })?;
        body.nodes = order.into_iter().filter_map(|at| loaded[at].take()).collect();
        body.outputs = outputs.map(|output| names.find(output)).collect::<Result<_>>()?;
        self.reads.extend(&body.outputs);
        Ok(())
    }

    fn node(
        &mut self,
        name: Arc<str>,
        node: proto::Node,
        names: &Names<'_>,
        scope: Scope<'_>,
    ) -> Result<Node> {
        let find = |list: &[String]| -> Result<Vec<_>> {
            list.iter()
                .map(|name| (!name.is_empty()).then(|| names.find(name)).transpose())
                .collect()
        };
        let (inputs, outputs) = (find(&node.inputs)?, find(&node.outputs)?);
        self.reads.extend(inputs.iter().flatten());
        let given = Vec::from_iter(node.attributes.into_iter().filter_map(|attribute| {
            match &*attribute.reference {
                "" => Some(attribute),
                reference => Some(proto::Attribute {
                    name: attribute.name,
                    ..scope.attributes.iter().find(|one| one.name == reference)?.clone()
                }),
            }
        }));
        let mut attributes = Vec::new();
        let operator =
            match self.functions.get(&[&*node.domain, &node.operator, &node.overload]).copied() {
                Some(function) => {
                    attributes.push((
                        "body".into(),
                        Attribute::Body(self.function(function, given, scope)?),
                    ));
                    Ok(operators::FUNCTION)
                }
                None => {
                    for attribute in given {
                        let value = self.attribute(&attribute, &node.operator, scope)?;
                        attributes.extend(value.map(|value| (attribute.name, value)));
                    }
                    match is_standard(&node.domain) {
                        true => operators::find(&node.operator, scope.opset),
                        false => Err(format!("{}.{}", node.domain, node.operator)),
                    }
                }
            };
        self.is_random |= node.operator.starts_with("Random");
        let operator = self
            .supported(operator.map_err(|name| name.escape_debug().to_string()))
            .unwrap_or(operators::FUNCTION);
        Ok(Node {
            name,
            operator_name: node.operator,
            operator,
            opset: scope.opset,
            inputs,
            outputs,
            attributes,
        })
    }

    fn attribute(
        &mut self,
        attribute: &proto::Attribute,
        operator: &str,
        scope: Scope<'_>,
    ) -> Result<Option<Attribute>> {
        let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
        if matches!(&*attribute.name, "to" | "dtype" | "output_dtype") && attribute.integer != 0 {
            self.supported(data::dtype(attribute.integer));
        }
        // Before opset 7 that moved an operand's axes.
        if attribute.name == "broadcast" && operator != "Gemm" {
            self.unsupported.insert(format!("{operator} of opset {}", scope.opset));
        }
        Ok(Some(match attribute.kind {
            1 => Attribute::Reals(vec![attribute.real.into()]),
            2 => Attribute::Integers(vec![attribute.integer]),
            3 => Attribute::Texts(vec![text(&attribute.text)]),
            4 => {
                return Ok(self
                    .tensor(&proto::decode(attribute.tensor.clone())?)?
                    .map(Attribute::Tensor));
            }
            5 => Attribute::Body(self.graph(&proto::decode(attribute.graph.clone())?, scope)?.0),
            6 => Attribute::Reals(attribute.reals.iter().map(|&real| real.into()).collect()),
            7 => Attribute::Integers(attribute.integers.clone()),
            8 => Attribute::Texts(attribute.texts.iter().map(text).collect()),
            _ => {
                return Ok(self
                    .supported(Err(format!("the attribute {:?} of {operator}", attribute.name))));
            }
        }))
    }
}

/// The nodes in their own order, but each after its sources. Fails with a node of a cycle.
fn sorted(mut sources: Vec<Vec<usize>>) -> Result<Vec<usize>, usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Done,
    }
    let (mut order, mut marks) = (Vec::new(), vec![Mark::New; sources.len()]);
    for first in 0..sources.len() {
        let mut path = Vec::from_iter((marks[first] == Mark::New).then_some(first));
        while let Some(&node) = path.last() {
            marks[node] = Mark::Open;
            match sources[node].pop() {
                Some(source) if marks[source] == Mark::Open => return Err(source),
                Some(source) => path.extend((marks[source] == Mark::New).then_some(source)),
                None => {
                    marks[node] = Mark::Done;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
}
