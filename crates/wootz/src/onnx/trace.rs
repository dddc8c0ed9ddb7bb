//! Builds a graph from a model, for given inputs.
//!
//! Shapes are known throughout, so what a model computes from them is constant. Where it needs the
//! elements of another tensor, for a shape or a branch, it asks the caller.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_core::invalid;

use super::body::{Body, Loaded};
use super::call::Call;
use super::symbol::Symbol;
use crate::graph::{Compiler, Constant, Graph, MAX_NODES, Value};
use crate::{DType, Element, Result, Scalar, Spec, Tensor, View};

/// The hidden last input of a model that draws random numbers.
pub const SEED: &str = "wootz.seed";

/// Gives the elements that a value of this graph has in the present run, row-major on the host.
pub type Probe<'a> = &'a dyn Fn(&Graph, Value) -> Result<Arc<Tensor>>;

/// What a name of the model stands for.
#[derive(Clone)]
pub enum Item {
    Tensor(Value),
    Sequence(Rc<Vec<Value>>),
}

pub struct Trace<'a> {
    pub graph: RefCell<Graph>,
    pub seed: Option<Value>,
    compiler: &'a Compiler,
    probe: Probe<'a>,
    items: RefCell<Vec<Option<Item>>>,
    probed: RefCell<FxHashMap<Value, Arc<Tensor>>>,
    /// The nodes and the bodies that have been gone through, which a loop may make any number.
    pub steps: Cell<usize>,
}

/// `inputs` are in the model's order.
pub fn trace(
    model: &Loaded,
    inputs: &[Spec],
    compiler: &Compiler,
    probe: Probe<'_>,
) -> Result<Graph> {
    let mut graph = Graph::new();
    let names = model.inputs.iter().map(|port| port.name()).chain([SEED]);
    let values: Vec<_> =
        names.zip(inputs).map(|(name, spec)| graph.input(name, spec)).collect::<Result<_>>()?;
    let trace = Trace {
        graph: graph.into(),
        seed: values.get(model.inputs.len()).copied(),
        compiler,
        probe,
        items: vec![None; model.names].into(),
        probed: Default::default(),
        steps: Cell::new(0),
    };
    let declared = values.iter().zip(&model.inputs).map(|(&value, port)| {
        let given = trace.symbol(value);
        Ok(Some(given.cast(port.dtype().unwrap_or(given.dtype()))?.into()))
    });
    let outputs = trace.body(&model.body, declared.collect::<Result<_>>()?)?;
    let mut graph = trace.graph.into_inner();
    graph.scope = None;
    for (port, item) in model.outputs.iter().zip(outputs) {
        let Item::Tensor(value) = item else {
            return Err(invalid!("the output {port} is a sequence"));
        };
        graph.output(port.name(), value)?;
    }
    Ok(graph)
}

impl<'a> Trace<'a> {
    pub fn body(&self, body: &Body, inputs: Vec<Option<Item>>) -> Result<Vec<Item>> {
        self.steps.set(self.steps.get() + 1 + body.nodes.len());
        if self.steps.get() > 2 * MAX_NODES {
            return Err(invalid!("its loops come to more than {} nodes", 2 * MAX_NODES));
        }
        if inputs.len() > body.inputs.len() {
            return Err(invalid!(
                "its body takes {} inputs, not {}",
                body.inputs.len(),
                inputs.len()
            ));
        }
        let set = |name: usize, item| self.items.borrow_mut()[name] = item;
        let get = |name: usize| self.items.borrow()[name].clone();
        body.inputs
            .iter()
            .zip(inputs.into_iter().chain(std::iter::repeat(None)))
            .for_each(|(&name, item)| set(name, item));
        for (name, constant) in &body.constants {
            set(*name, Some(self.known(constant.clone()).into()));
        }
        let outer = self.graph.borrow().scope.clone();
        for node in &body.nodes {
            self.graph.borrow_mut().scope = Some(node.name.clone());
            let call = Call {
                trace: self,
                node,
                inputs: node.inputs.iter().map(|name| get((*name)?)).collect(),
            };
            let mut outputs = call
                .run()
                .map_err(|error| blamed(error, &node.name, &node.operator_name))?
                .into_iter();
            for name in &node.outputs {
                match (name, outputs.next()) {
                    (Some(name), item @ Some(_)) => set(*name, item),
                    (Some(_), None) => {
                        return Err(blamed(
                            invalid!("it has too many outputs"),
                            &node.name,
                            &node.operator_name,
                        ));
                    }
                    (None, _) => {}
                }
            }
        }
        self.graph.borrow_mut().scope = outer;
        body.outputs
            .iter()
            .map(|&name| {
                get(name).ok_or_else(|| invalid!("an output is an input that was left out"))
            })
            .collect()
    }

    pub fn symbol(&'a self, value: Value) -> Symbol<'a> {
        Symbol { trace: self, value }
    }

    pub fn known(&'a self, constant: Arc<Constant>) -> Symbol<'a> {
        self.symbol(self.graph.borrow_mut().known(constant))
    }

    pub fn scalar(&'a self, number: impl Into<Scalar>, dtype: DType) -> Result<Symbol<'a>> {
        Ok(self.known(Constant::scalar(number.into(), dtype)?))
    }

    pub fn table<T: Element>(&'a self, elements: &[T], shape: &[usize]) -> Result<Symbol<'a>> {
        let host = crate::Device::shared_cpu()?.stream();
        Ok(self.known(Constant::new(
            "table",
            Tensor::from_slice(host, elements, shape)?,
            None,
            false,
        )))
    }

    /// 0, 1, 2 and so on as `i64`, with so many more axes of extent 1 after theirs.
    pub fn positions(&'a self, count: usize, trailing: usize) -> Result<Symbol<'a>> {
        self.known(Constant::positions(count)?)
            .reshape(&[&[count], &vec![1; trailing][..]].concat())
    }

    /// The elements that a value has in the present run.
    pub fn elements<T: Element>(&self, value: Value) -> Result<Vec<T>> {
        let mut graph = self.graph.borrow_mut();
        let known = self.probed.borrow().get(&value).cloned();
        let tensor = match known {
            Some(tensor) => tensor,
            None if graph.is_constant(value) => {
                self.compiler.folded.evaluate(&mut graph, value)?.original()?
            }
            None => self
                .probed
                .borrow_mut()
                .entry(value)
                .or_insert((self.probe)(&graph, value)?)
                .clone(),
        };
        if tensor.dtype() == T::DTYPE {
            return tensor.to_vec();
        }
        let view: View<'_> = tensor.view();
        crate::Operation::einsum("...")
            .output_dtype(T::DTYPE)
            .run(tensor.stream(), &[view])?
            .to_vec()
    }
}

/// Names the model's node, in place of the graph's node that stands for a part of it.
fn blamed(error: crate::Error, name: &str, operator: &str) -> crate::Error {
    let inner = format!("node {name:?} (");
    let bare = |text: String| {
        text.strip_prefix(&inner)
            .and_then(|rest| Some(rest.split_once("): ")?.1.to_owned()))
            .unwrap_or(text)
    };
    match error {
        crate::Error::Invalid(text) => crate::Error::Invalid(bare(text)),
        crate::Error::Type(text) => crate::Error::Type(bare(text)),
        other => other,
    }
    .within(format_args!("{inner}{operator})"))
}
