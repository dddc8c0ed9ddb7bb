//! The engines that run a graph: the built-in one, and those of plugins.

mod abi;
mod partition;
mod plugin;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use wootz_core::{DeviceInfo, environment, invalid};

pub(super) use self::partition::Taken;
use self::plugin::Plugin;
use super::{Graph, Options};
use crate::Result;

/// The text of `wootz_plugin.h`, which a plugin is built against.
pub const PLUGIN_HEADER: &str = include_str!("../../../include/wootz_plugin.h");

const BUILT_IN: &str = "wootz";

/// Something that runs graphs, or parts of them.
#[derive(Clone, Debug)]
pub struct Engine {
    name: String,
    rank: i32,
    knobs: Vec<Knob>,
    plugin: Option<Arc<Plugin>>,
}

/// A setting of an [`Engine`].
#[derive(Clone, Debug)]
pub struct Knob {
    name: String,
    help: String,
    value: String,
    kind: KnobKind,
    range: RangeInclusive<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum KnobKind {
    Integer,
    Real,
    Text,
}

impl Engine {
    /// What [`Options::engine`] takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Higher ranks choose first. The built-in engine has 0, and takes whatever is left.
    pub fn rank(&self) -> i32 {
        self.rank
    }

    /// Its settings.
    pub fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    /// The plugin that it comes from; none for the built-in one.
    pub fn path(&self) -> Option<&Path> {
        self.plugin.as_ref().map(|plugin| &*plugin.path)
    }

    fn built_in() -> Self {
        let switch = |name: &str, help: &str| Knob {
            name: name.into(),
            help: help.into(),
            value: "1".into(),
            kind: KnobKind::Integer,
            range: 0.0..=1.0,
        };
        let knobs = vec![
            switch("fuse", "0 runs every node by itself"),
            switch(
                "replay",
                "0 launches a GPU's kernels one by one, and not as one CUDA or HIP graph",
            ),
        ];
        Self { name: BUILT_IN.into(), rank: 0, knobs, plugin: None }
    }
}

impl Knob {
    /// [`Options::knob`] takes it after the engine's name and a dot.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// Its setting in the options, or else its default.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The value as the engine is given it.
    fn checked(&self, given: &str) -> Result<String> {
        let word = given.trim().to_ascii_lowercase();
        let switch =
            ["false", "true"].iter().position(|&switch| switch == word).map(|at| at as i64);
        let (number, kind) = match self.kind {
            KnobKind::Text => return Ok(given.into()),
            KnobKind::Integer => (
                switch.or(word.parse().ok()).map(|whole| (whole as f64, whole.to_string())),
                "a whole number",
            ),
            KnobKind::Real => (word.parse().ok().map(|real| (real, word)), "a number"),
        };
        let (least, most) = (self.range.start(), self.range.end());
        let fitting = number.filter(|number| self.range.contains(&number.0));
        fitting
            .map(|number| number.1)
            .ok_or_else(|| invalid!("{given:?} is not {kind} from {least} to {most}"))
    }
}

/// The engines that these options find, the highest rank first, with their knobs set.
pub fn engines(options: &Options) -> Result<Vec<Engine>> {
    let (mut engines, mut folders) = (vec![Engine::built_in()], Vec::new());
    for folder in options.plugin_folders.iter().cloned().chain(environment::plugin_folders()) {
        let folder = folder.canonicalize().map_err(crate::output_file::in_file(&folder))?;
        if !folders.contains(&folder) {
            engines.extend(plugin::load_folder(&folder)?);
            folders.push(folder);
        }
    }
    for (at, engine) in engines.iter().enumerate() {
        if let Some(plugin) = &engine.plugin
            && engines[..at].iter().any(|other| other.name.eq_ignore_ascii_case(&engine.name))
        {
            return Err(plugin.failure("has the name of another"));
        }
    }
    engines.sort_by_key(|engine| std::cmp::Reverse(engine.rank));
    for (name, value) in &options.knobs {
        let knobs = engines.iter_mut().flat_map(|engine| {
            engine.knobs.iter_mut().map(|knob| (format!("{}.{}", engine.name, knob.name), knob))
        });
        let knob = named("knob", name, knobs.collect())?;
        knob.value =
            knob.checked(value).map_err(|error| error.within(format_args!("the knob {name}")))?;
    }
    Ok(engines)
}

fn named<T>(what: &str, name: &str, mut choices: Vec<(String, T)>) -> Result<T> {
    let Some(at) = choices.iter().position(|choice| choice.0.eq_ignore_ascii_case(name.trim()))
    else {
        let names = Vec::from_iter(choices.into_iter().map(|choice| choice.0));
        return Err(invalid!("unknown {what} {name:?}; the choices are {}", names.join(", ")));
    };
    Ok(choices.swap_remove(at).1)
}

/// Those that a compilation uses.
pub(super) struct Engines {
    /// In the order that they choose in.
    plugins: Vec<Engine>,
    is_named: bool,
    built_in: Engine,
}

impl Engines {
    pub fn new(options: &Options) -> Result<Self> {
        let mut all = engines(options)?;
        let at = all.iter().position(|engine| engine.plugin.is_none()).expect("one is built in");
        let built_in = all[at].clone();
        match &options.engine {
            Some(name) => {
                all = vec![named(
                    "engine",
                    name,
                    all.into_iter().map(|one| (one.name.clone(), one)).collect(),
                )?]
            }
            None => all.truncate(at),
        }
        Ok(Self { plugins: all, is_named: options.engine.is_some(), built_in })
    }

    pub fn is_on(&self, knob: &str) -> bool {
        self.built_in.knobs.iter().any(|own| own.name == knob && own.value == "1")
    }

    /// Lets each plugin take what it wants of the graph.
    pub fn offer(&self, graph: &mut Graph, device: &DeviceInfo) -> Result<()> {
        for engine in &self.plugins {
            let Some(plugin) = &engine.plugin else { continue };
            let knobs = Vec::from_iter(engine.knobs.iter().map(|knob| knob.value.clone()));
            if !partition::offer(graph, plugin, device, &knobs)? && self.is_named {
                return Err(invalid!(
                    "the engine {:?} takes no part of this graph on {device}",
                    engine.name
                ));
            }
        }
        Ok(())
    }
}
