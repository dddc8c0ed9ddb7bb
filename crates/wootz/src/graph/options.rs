//! The caller's say in how a graph is compiled.

use std::path::PathBuf;

use crate::Precision;

/// How to compile a graph.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) precision: Precision,
    pub(super) checks_indices: Option<bool>,
    pub(super) plugin_folders: Vec<PathBuf>,
    pub(super) engine: Option<String>,
    pub(super) knobs: Vec<(String, String)>,
}

impl Options {
    /// Full precision, and the best engines for each part.
    pub fn new() -> Self {
        Self::default()
    }

    /// The precision of the `f32` convolutions and matrix products. With `F16` or `Bf16` on a GPU,
    /// they and attention take that type, and what follows from them is stored in it. The graph's
    /// inputs and outputs keep their types.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Whether a run fails if an index, a target or a length is out of range. Checking waits for a
    /// GPU, so by default it is done only where some input is on the host. Unchecked, such a value
    /// gives unspecified results, but nothing outside the tensors is read or written.
    pub fn check_indices(self, checks: bool) -> Self {
        Self { checks_indices: Some(checks), ..self }
    }

    /// Loads every library in this folder as a plugin, as for the folders of `WOOTZ_PLUGIN_PATH`.
    /// That is code which runs in your process.
    pub fn plugin_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plugin_folders.push(folder.into());
        self
    }

    /// Offers the graph to this [engine](super::engines) alone, whatever its rank. The built-in one,
    /// `wootz`, takes what it leaves. Compiling fails if it takes nothing.
    pub fn engine(self, name: &str) -> Self {
        Self { engine: Some(name.into()), ..self }
    }

    /// Sets a [knob](super::Knob), which is named as in `wootz.fuse`.
    pub fn knob(mut self, name: &str, value: impl ToString) -> Self {
        self.knobs.push((name.into(), value.to_string()));
        self
    }
}
