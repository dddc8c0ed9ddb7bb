//! Saved graphs: a JSON file, and the constants in safetensors beside it.

pub(crate) mod attributes;
mod hipdnn;
mod limits;
mod operations;
mod weights;

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use wootz_core::invalid;

use self::attributes::{Attributes, Field};
use super::op::Kind;
use super::{Graph, Op, Value};
use crate::output_file::OutputFile;
use crate::{Layout, Result, Spec};

const FORMAT: &str = "wootz graph";
const VERSION: u64 = 1;

fn weights_path(path: &Path) -> PathBuf {
    path.with_added_extension("safetensors")
}

impl Graph {
    /// Writes the graph to `path` as JSON, and any constants to that name with `.safetensors` added.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, beside) = (path.as_ref(), weights_path(path.as_ref()));
        let (file, (constants, stored)) = (OutputFile::check(path)?, weights::store(self)?);
        let ids = |values: &[Value]| Vec::from_iter(values.iter().map(|value| value.index));
        let port = |port: &super::builder::Port, is_input: bool| {
            let mut keys = described(&port.name, port.value, is_input.then_some(&port.spec));
            if Layout::row_major(port.spec.shape()).ok().as_ref() != Some(port.spec.layout()) {
                keys.put("strides", &port.spec.layout().strides().to_vec());
            }
            keys
        };
        let node = |node: &super::builder::Node| {
            let (mut keys, (op, attributes)) = (Attributes::default(), node.kind.spell());
            keys.put("name", &node.name);
            keys.put("op", &op.to_owned());
            keys.put("inputs", &ids(&node.inputs));
            keys.put("outputs", &ids(&node.outputs));
            if !attributes.0.is_empty() {
                keys.put("attributes", &attributes);
            }
            keys
        };
        let mut text =
            format!("{{\n  \"format\": {},\n  \"version\": {VERSION}", Json::from(FORMAT));
        if !constants.is_empty() {
            text += &format!(",\n  \"weights_hash\": \"{}\"", weights::hash(&stored));
        }
        for (key, entries) in [
            ("inputs", Vec::from_iter(self.inputs.iter().map(|input| port(input, true)))),
            ("constants", constants),
            ("nodes", self.nodes.iter().map(node).collect()),
            ("outputs", self.outputs.iter().map(|output| port(output, false)).collect()),
        ] {
            // One line for each, so that two versions of a graph can be compared.
            let lines = Vec::from_iter(
                entries.into_iter().map(|entry| format!("\n    {}", Json::from(entry.0))),
            );
            text += &format!(",\n  \"{key}\": [{}\n  ]", lines.join(","));
        }
        // The graph's file takes its place only once the weights have theirs.
        file.write(|to| {
            writeln!(to, "{text}\n}}")?;
            to.flush()?;
            if stored.is_empty() {
                return Ok(());
            }
            OutputFile::check(&beside)
                .and_then(|file| file.write(|to| to.write_all(&stored)))
                .map_err(std::io::Error::other)
        })
    }

    /// Reads what [`save`](Self::save) wrote, or a graph in hipDNN's JSON.
    ///
    /// A saved array operation may hold C++, which a GPU will run: load only what you trust.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, bytes) = (path.as_ref(), limits::read(path.as_ref())?);
        let read = || {
            let json = serde_json::from_slice(&bytes);
            let mut keys =
                Attributes::read(json.map_err(|error| invalid!("it is not JSON: {error}"))?)?;
            match keys.take::<Option<String>>("format")?.as_deref() {
                Some(FORMAT) => Self::read(keys, path),
                None if keys.0.contains_key("tensors") => hipdnn::read(keys),
                _ => Err(invalid!("it is a graph of neither wootz nor hipDNN")),
            }
        };
        read().map_err(|error| error.within(path.display()))
    }

    fn read(mut keys: Attributes, path: &Path) -> Result<Self> {
        let version: u64 = keys.take("version")?;
        if version != VERSION {
            return Err(invalid!(
                "it has version {version} of the format, and this wootz reads {VERSION}"
            ));
        }
        let (mut graph, mut values) = (Self::new(), Values::default());
        each(&mut keys, "inputs", |name, entry| {
            let (dtype, shape): (_, Vec<_>) = (entry.take("dtype")?, entry.take("shape")?);
            let spec = Spec::strided(dtype, layout(&shape, entry)?);
            values.define(entry.take("id")?, graph.input(name, &spec)?)
        })?;
        let has_constants =
            keys.0.get("constants").and_then(Json::as_array).is_some_and(|list| !list.is_empty());
        let hash: Option<String> = keys.take("weights_hash")?;
        let stored = has_constants.then(|| weights::read(&weights_path(path), hash)).transpose()?;
        let tensors = stored.as_deref().map(weights::parse).transpose()?;
        each(&mut keys, "constants", |name, entry| {
            let spec = Spec::new(entry.take("dtype")?, &entry.take::<Vec<_>>("shape")?)?;
            let constant =
                weights::constant(tensors.as_ref().expect("there are constants"), name, &spec)?;
            values.define(entry.take("id")?, graph.known(constant))
        })?;
        each(&mut keys, "nodes", |name, entry| {
            let kind =
                Kind::spelled(&entry.take::<String>("op")?, entry.take_or_default("attributes")?)?;
            let inputs: Vec<_> = entry
                .take::<Vec<_>>("inputs")?
                .into_iter()
                .map(|id| values.get(id))
                .collect::<Result<_>>()?;
            let (outputs, ids) = (
                graph.apply_all(Op::from(kind).named(name), &inputs)?,
                entry.take::<Vec<_>>("outputs")?,
            );
            if ids.len() != outputs.len() {
                return Err(invalid!("it has {} outputs, not {}", outputs.len(), ids.len()));
            }
            ids.into_iter().zip(outputs).try_for_each(|(id, value)| values.define(id, value))
        })?;
        each(&mut keys, "outputs", |name, entry| {
            let value = values.get(entry.take("id")?)?;
            graph.output_as(name, value, layout(graph.shape(value), entry)?)
        })?;
        keys.finish().map(|()| graph)
    }
}

/// The keys that name a value, and perhaps its type and shape.
fn described(name: &str, value: Value, spec: Option<&Spec>) -> Attributes {
    let mut keys = Attributes::default();
    keys.put("name", &name.to_owned());
    keys.put("id", &value.index);
    if let Some(spec) = spec {
        keys.put("dtype", &spec.dtype());
        keys.put("shape", &spec.shape().to_vec());
    }
    keys
}

fn layout(shape: &[usize], keys: &mut Attributes) -> Result<Layout> {
    keys.take::<Option<Vec<_>>>("strides")?
        .map_or_else(|| Layout::row_major(shape), |strides| Layout::new(shape, &strides))
}

/// Has `read` use up each object of a list, given its name.
fn each(
    keys: &mut Attributes,
    list: &str,
    mut read: impl FnMut(&str, &mut Attributes) -> Result<()>,
) -> Result<()> {
    for (at, mut entry) in keys.take_or_default::<Vec<Attributes>>(list)?.into_iter().enumerate() {
        let name: String = entry
            .take("name")
            .map_err(|error| error.within(format_args!("entry {at} of {list:?}")))?;
        read(&name, &mut entry)
            .and_then(|()| entry.finish())
            .map_err(|error| error.within(format_args!("{name:?} in {list:?}")))?;
    }
    Ok(())
}

/// By their numbers in a file.
#[derive(Default)]
struct Values(FxHashMap<i64, Value>);

impl Values {
    fn define(&mut self, id: i64, value: Value) -> Result<()> {
        self.0.insert(id, value).map_or(Ok(()), |_| Err(invalid!("tensor {id} is defined twice")))
    }

    fn get(&self, id: i64) -> Result<Value> {
        self.0.get(&id).copied().ok_or_else(|| {
            invalid!("tensor {id} is not defined before it is read, or is part of a cycle")
        })
    }
}
