//! Where and how a graph is compiled.

use std::path::PathBuf;

use pyo3::prelude::*;
use wootz::{Device, graph};

use crate::devices;
use crate::error::OrRaise;

#[pyclass(frozen, module = "wootz._wootz")]
pub struct Options {
    pub(super) device: Device,
    pub(super) options: graph::Options,
}

#[pymethods]
impl Options {
    #[new]
    fn new(
        py: Python<'_>,
        device: &str,
        precision: Option<&str>,
        check_indices: Option<bool>,
        plugins: Vec<PathBuf>,
        engine: Option<&str>,
        knobs: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let mut options =
            graph::Options::new().precision(precision.unwrap_or("full").parse().or_raise()?);
        options = check_indices.into_iter().fold(options, graph::Options::check_indices);
        options = plugins.into_iter().fold(options, graph::Options::plugin_folder);
        options = engine.into_iter().fold(options, graph::Options::engine);
        options =
            knobs.into_iter().fold(options, |options, (name, value)| options.knob(&name, value));
        Ok(Self { device: devices::open(py, device)?, options })
    }
}

/// A name, a rank, a path, and each knob's name, value and help.
type Engine = (String, i32, Option<PathBuf>, Vec<[String; 3]>);

#[pyfunction]
pub fn engines(options: &Options) -> PyResult<Vec<Engine>> {
    let knob = |knob: &graph::Knob| [knob.name(), knob.value(), knob.help()].map(Into::into);
    let engine = |one: graph::Engine| {
        (
            one.name().into(),
            one.rank(),
            one.path().map(Into::into),
            one.knobs().iter().map(knob).collect(),
        )
    };
    Ok(graph::engines(&options.options).or_raise()?.into_iter().map(engine).collect())
}
