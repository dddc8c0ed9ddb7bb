//! The layers of neural networks, and their gradients.
//!
//! ```
//! use wootz::nn::{Activation, Operation};
//! use wootz::{Device, Tensor};
//!
//! let device = Device::best()?;
//! let stream = device.stream();
//! let x = Tensor::from_slice(stream, &[1.0_f32, -2.0], &[1, 2])?;
//! let w = Tensor::from_slice(stream, &[3.0_f32, 1.0, 0.0, 1.0], &[2, 2])?;
//!
//! let layer = Operation::linear().with_activation(Activation::Relu);
//! let [y] = layer.run(stream, &[x.view(), w.view()])?;
//! assert_eq!(y.to_vec::<f32>()?, [1.0, 0.0]);
//!
//! let dy = Tensor::from_slice(stream, &[1.0_f32, 1.0], &[1, 2])?;
//! let [dx] = layer.gradient(&[0]).run(stream, &[x.view(), w.view(), dy.view()])?;
//! assert_eq!(dx.to_vec::<f32>()?, [3.0, 1.0]);
//! # Ok::<(), wootz::Error>(())
//! ```
//!
//! - Each constructor of [`Operation`] lists its operands as `inputs -> outputs`. An input marked
//!   `?` is added by an option, and keeps its place whatever the order of the options. Outputs in
//!   braces are added by [`for_gradient`](Operation::for_gradient).
//! - Shapes are `[batch, channels, spatial..]` whatever the strides, so channels-last is only a
//!   layout. Outputs that wootz allocates keep the first input's order in memory.
//! - Run an operation directly, or make a [`Plan`] for given specs and run that.

mod lower;
#[cfg(feature = "graph")]
pub(crate) mod node;
mod operation;
mod options;
mod plan;
mod program;
pub(crate) mod recipe;
mod run;

#[cfg(feature = "graph")]
pub(crate) use lower::IndexCheck;
pub use operation::{Cell, Interpolation, Operation, PadMode};
pub use options::{Direction, Reduction};
pub use plan::Plan;
pub(crate) use program::Program;
pub use run::RunOptions;
pub use wootz_core::Activation;
