//! How a graph or a model is compiled.

use std::ffi::c_char;
use std::str::FromStr;

use wootz::{Result, graph};
use wootz_core::invalid;
use wootz_ffi::{Out, give, given, text};

use crate::status::{Status, call, destroy};

#[derive(Clone, Default)]
pub struct Options {
    pub graph: graph::Options,
    pub cache_size: Option<usize>,
}

impl Options {
    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let graph = self.graph.clone();
        match &*name.trim().to_ascii_lowercase() {
            "precision" => self.graph = graph.precision(value.parse()?),
            "check_indices" => {
                self.graph = graph.check_indices(parse(name, value, "true or false")?)
            }
            "plugins" => self.graph = graph.plugin_folder(value),
            "engine" => self.graph = graph.engine(value),
            "cache_size" => self.cache_size = Some(parse(name, value, "a count")?),
            knob if knob.contains('.') => self.graph = graph.knob(name, value),
            _ => {
                return Err(invalid!(
                    "unknown option {name:?}; there are precision, check_indices, plugins, engine, cache_size and the knobs"
                ));
            }
        }
        Ok(())
    }
}

fn parse<T: FromStr>(name: &str, value: &str, kind: &str) -> Result<T> {
    value
        .trim()
        .to_ascii_lowercase()
        .parse()
        .map_err(|_| invalid!("{name} is {kind}, not {value:?}"))
}

#[unsafe(no_mangle)]
extern "C" fn wootz_options_create(options: Out<'_, Box<Options>>) -> Status {
    call(|| give("the place for the options", options, Options::default()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_options_set(
    options: Option<&mut Options>,
    name: *const c_char,
    value: *const c_char,
) -> Status {
    // SAFETY: the caller gives C strings.
    call(|| unsafe {
        given("the set of options", options)?
            .set(text("the name", name)?, text("the value", value)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_options_destroy(options: Option<Box<Options>>) {
    destroy(options);
}
