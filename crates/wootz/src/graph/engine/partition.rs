//! Replaces the subgraphs that a plugin takes by one node each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_core::{DeviceInfo, Executable};

use super::abi::Part;
use super::plugin::Plugin;
use crate::graph::builder::Source;
use crate::graph::op::Kind;
use crate::graph::{Graph, Value};
use crate::{Result, Spec};

/// A subgraph, as a plugin has compiled it.
pub(crate) struct Taken {
    pub executable: Arc<dyn Executable>,
    pub can_be_recorded: bool,
    pub outputs: Vec<Spec>,
    /// The names and the operations of its nodes.
    pub nodes: Vec<(Arc<str>, String)>,
}

impl fmt::Debug for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.nodes).finish()
    }
}

/// Tells whether the plugin took anything.
pub(super) fn offer(
    graph: &mut Graph,
    plugin: &Arc<Plugin>,
    device: &DeviceInfo,
    knobs: &[String],
) -> Result<bool> {
    let (live, mut readers) = (graph.live_nodes(), FxHashMap::<Value, usize>::default());
    let read = live.iter().flat_map(|&node| &graph.nodes[node].inputs);
    for &value in read.chain(graph.outputs.iter().map(|port| &port.value)) {
        *readers.entry(value).or_default() += 1;
    }
    let is_free = |&node: &usize| !matches!(graph.nodes[node].kind, Kind::Engine(_));
    let offered = part(graph, live.iter().copied().filter(is_free).collect(), &readers);
    let mut groups = BTreeMap::<u32, Vec<usize>>::new();
    for (group, &node) in
        plugin.choose(graph, &offered, device, knobs)?.into_iter().zip(&offered.nodes)
    {
        groups.entry(group).or_default().push(node);
    }
    groups.remove(&0);
    let leaders = FxHashMap::from_iter(
        groups.values().flat_map(|nodes| nodes.iter().map(|&node| (node, nodes[0]))),
    );
    let cycle = || plugin.failure("chose a subgraph that a path leaves and comes back to");
    let order =
        order(graph, &live, |node| *leaders.get(&node).unwrap_or(&node)).ok_or_else(cycle)?;
    for node in live {
        graph.nodes[node].position = order[leaders.get(&node).unwrap_or(&node)];
    }

    let mut has_taken = false;
    for nodes in groups.into_values() {
        let part = part(graph, nodes, &readers);
        let Some(compiled) = plugin.compile(graph, &part, device, knobs)? else { continue };
        let taken = Taken {
            executable: Arc::new(compiled),
            can_be_recorded: plugin.can_be_recorded,
            outputs: part.outputs.iter().map(|y| graph.values[y.index].spec.clone()).collect(),
            nodes: part
                .nodes
                .iter()
                .map(|&node| &graph.nodes[node])
                .map(|node| (node.name.clone(), node.kind.name()))
                .collect(),
        };
        // The first node becomes the whole subgraph, and gives the very same values.
        for output in &part.outputs {
            (graph.values[output.index].source, graph.values[output.index].recipe) =
                (Source::Node(part.nodes[0]), None);
        }
        let first = &mut graph.nodes[part.nodes[0]];
        (first.kind, first.inputs, first.outputs) =
            (Kind::Engine(taken.into()), part.inputs, part.outputs);
        has_taken = true;
    }
    Ok(has_taken)
}

fn part(graph: &Graph, nodes: Vec<usize>, readers: &FxHashMap<Value, usize>) -> Part {
    let made =
        Vec::from_iter(nodes.iter().flat_map(|&node| graph.nodes[node].outputs.iter().copied()));
    let (mut own_readers, mut seen) =
        (FxHashMap::<Value, usize>::default(), FxHashSet::from_iter(made.iter().copied()));
    let mut inputs = Vec::new();
    for &value in nodes.iter().flat_map(|&node| &graph.nodes[node].inputs) {
        *own_readers.entry(value).or_default() += 1;
        inputs.extend(seen.insert(value).then_some(value));
    }
    let outputs =
        made.into_iter().filter(|value| readers.get(value) > own_readers.get(value)).collect();
    Part { nodes, inputs, outputs }
}

/// A position for each leader, when all that it leads run at once. None if there is a cycle.
fn order(
    graph: &Graph,
    live: &[usize],
    leader: impl Fn(usize) -> usize,
) -> Option<FxHashMap<usize, usize>> {
    let mut followers = FxHashMap::<usize, Vec<usize>>::default();
    let mut waits = FxHashMap::from_iter(live.iter().map(|&node| (leader(node), 0)));
    for &node in live {
        for input in &graph.nodes[node].inputs {
            if let Source::Node(source) = graph.values[input.index].source
                && leader(source) != leader(node)
            {
                followers.entry(leader(source)).or_default().push(leader(node));
                *waits.get_mut(&leader(node))? += 1;
            }
        }
    }
    let earliest = |node: usize| Reverse((graph.nodes[node].position, node));
    let mut ready = BinaryHeap::from_iter(
        waits.iter().filter(|(_, waits)| **waits == 0).map(|(&node, _)| earliest(node)),
    );
    let mut positions = FxHashMap::default();
    while let Some(Reverse((_, node))) = ready.pop() {
        positions.insert(node, positions.len());
        for follower in followers.remove(&node).unwrap_or_default() {
            let left = waits.get_mut(&follower)?;
            *left -= 1;
            ready.extend((*left == 0).then(|| earliest(follower)));
        }
    }
    (positions.len() == waits.len()).then_some(positions)
}
