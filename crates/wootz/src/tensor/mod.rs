//! Einsum, permutation, reduction and element-wise operations.
//!
//! An [`Operation`] is checked against its operands' specs (`signature`, `binding`), cut into steps
//! (`schedule`, `path`), lowered to one back-end problem per step (`lowering`), and planned step
//! by step (`program`). A [`Plan`] is a shared handle on the result.

mod binding;
mod lowering;
#[cfg(feature = "graph")]
mod node;
mod operation;
mod outline;
mod path;
mod plan;
mod program;
mod run;
mod schedule;
mod signature;
mod subscripts;
mod tune;

pub use operation::{Operation, Order};
pub use outline::{OutlineStep, outline};
pub use path::Path;
pub use plan::Plan;
pub(crate) use program::Program;
pub use run::RunOptions;
pub use subscripts::{Label, Subscripts, check_limits};
pub use tune::TuningFile;

use crate::{Device, Result, Tensor, View};

/// Evaluates NumPy's einsum language into a new tensor, on the first operand's stream, or on
/// [`Device::cpu`] if that operand is a Rust slice. [`Operation::einsum`] has the options.
///
/// ```
/// let x = wootz::View::new(&[1, 2, 3, 4], &[2, 2])?;
/// assert_eq!(wootz::einsum("ii", &[x.clone()])?.to_vec::<i32>()?, [5]);
/// assert_eq!(wootz::einsum("ij,jk,kl", &[x.clone(), x.clone(), x])?.shape(), [2, 2]);
/// # Ok::<(), wootz::Error>(())
/// ```
pub fn einsum(subscripts: impl Into<Subscripts>, operands: &[View<'_>]) -> Result<Tensor> {
    let stream = match operands.first().and_then(|first| first.home) {
        Some(stream) => stream,
        None => Device::shared_cpu()?.stream(),
    };
    Operation::einsum(subscripts).run(stream, operands)
}
