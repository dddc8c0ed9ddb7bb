//! Constant folding.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Source;
use super::op::Kind;
use super::view::Rearrangement;
use super::{Constant, Graph, Plan, Value};
use crate::{Device, Result};

/// A constant of up to so many elements is cheap to copy and to keep.
const FEW_ELEMENTS: usize = 64;

/// The folded constants that some plan still holds, by their recipes, for the next plan to share.
#[derive(Default)]
pub(crate) struct Folded(Mutex<FxHashMap<u128, Weak<Constant>>>);

impl Folded {
    /// Makes a constant of a value that depends on no input.
    pub fn evaluate(&self, graph: &mut Graph, root: Value) -> Result<Arc<Constant>> {
        let (mut waiting, mut passed) = (vec![(root, false)], Vec::new());
        while let Some((value, is_ready)) = waiting.pop() {
            let Source::Node(node) = graph.values[value.index].source else { continue };
            let recipe = graph.values[value.index].recipe.expect("the value is constant");
            let constant = match self.table().get(&recipe).and_then(Weak::upgrade) {
                Some(known) => Some(known),
                None if !is_ready => {
                    waiting.push((value, true));
                    waiting.extend(graph.nodes[node].inputs.iter().map(|&input| (input, false)));
                    continue;
                }
                None => None,
            };
            let constant = match constant {
                Some(known) => known,
                None if value != root && graph.is_large_view(value) => continue,
                None => self.compute(graph, value, recipe)?,
            };
            graph.values[value.index].source = Source::Constant(constant);
            passed.push((value, node));
        }
        // What was only on the way would otherwise stay in memory as long as the graph.
        for (value, node) in passed {
            if value != root && graph.len(value) > FEW_ELEMENTS {
                graph.values[value.index].source = Source::Node(node);
            }
        }
        Ok(graph.constant_of(root).expect("the root was computed last").clone())
    }

    /// Evaluates what the rest of the graph reads of its constant part. Views of weights stay views.
    pub(super) fn fold(&self, graph: &mut Graph) -> Result<()> {
        let nodes = graph.live_nodes().into_iter().map(|node| &graph.nodes[node]);
        let varying = nodes.filter(|node| !node.outputs.iter().all(|&y| graph.is_constant(y)));
        let read = varying.flat_map(|node| node.inputs.iter().copied());
        let read = read.chain(graph.outputs.iter().map(|port| port.value));
        let mut seen = FxHashSet::default();
        for mut value in Vec::from_iter(read.filter(|&value| graph.is_constant(value))) {
            while seen.insert(value) {
                match graph.producer(value).filter(|_| graph.is_large_view(value)) {
                    Some(view) => value = view.inputs[0],
                    None => drop(self.evaluate(graph, value)?),
                }
            }
        }
        self.table().retain(|_, constant| constant.strong_count() > 0);
        Ok(())
    }

    fn compute(&self, graph: &Graph, value: Value, recipe: u128) -> Result<Arc<Constant>> {
        let device = Device::shared_cpu()?;
        let tensor = Plan::of_constant(graph, value, device)?.run(device.stream(), &[])?.remove(0);
        let name = graph.producer(value).map_or("", |node| &node.name);
        let constant = Constant::new(name, tensor, Some(recipe), true);
        self.table().insert(recipe, Arc::downgrade(&constant));
        Ok(constant)
    }

    fn table(&self) -> std::sync::MutexGuard<'_, FxHashMap<u128, Weak<Constant>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Graph {
    pub(crate) fn len(&self, value: Value) -> usize {
        self.shape(value).iter().product()
    }

    pub(super) fn constant_of(&self, value: Value) -> Option<&Arc<Constant>> {
        let Source::Constant(constant) = &self.values[value.index].source else { return None };
        Some(constant)
    }

    /// Whether strides can stand for it, and a copy would cost something.
    fn is_large_view(&self, value: Value) -> bool {
        let is_view =
            |value| self.producer(value).is_some_and(|node| matches!(node.kind, Kind::View(_)));
        self.len(value) > FEW_ELEMENTS
            && self.producer(value).is_some_and(|node| match node.kind {
                Kind::View(Rearrangement::Reshape(_)) => !is_view(node.inputs[0]),
                _ => is_view(value),
            })
    }
}
