//! `wootz._wootz`, the native half of the Python package.
//!
//! A function parses its `arguments`, reads each operand as an `array` (from `ndarray`'s struct, or
//! through `dlpack` and the array's `library`), and hands them to `call`, which plans and runs.
//! A call that repeats a `recent` one skips all that. Scans, sorts and their kin are written in
//! Python over one class, `algorithm`, and `wootz.nn` over another, `layer`. Given a value of a
//! `graph`, each of them adds a node instead. An einsum that PyTorch must record goes to Python, as
//! an `outline` of its steps.

mod algorithm;
mod arguments;
mod array;
mod call;
mod devices;
mod dlpack;
mod error;
mod functions;
mod graph;
mod layer;
mod library;
mod ndarray;
mod outline;
mod plan;
mod queue;
mod recent;
mod shortcut;

// The GIL guards the table of recent calls, and keeps this crate's locks free at a fork.
#[pyo3::pymodule(gil_used = true)]
mod _wootz {
    use pyo3::prelude::*;

    use crate::error::OrRaise;

    #[pymodule_export]
    use crate::algorithm::{Algorithm, describe, promoted};
    #[pymodule_export]
    use crate::devices::{devices, get_num_threads, set_num_threads};
    #[pymodule_export]
    use crate::functions::{matmul, reduce};
    #[pymodule_export]
    use crate::graph::{Builder, Compiled, Handle, Model, Node, Options, engines};
    #[pymodule_export]
    use crate::layer::{Layer, Packs};
    #[pymodule_export]
    use crate::outline::outline;
    #[pymodule_export]
    use crate::plan::{Plan, plan};

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        wootz_core::log::start().or_raise()?;
        module.add("einsum", crate::shortcut::einsum(module)?)
    }
}
