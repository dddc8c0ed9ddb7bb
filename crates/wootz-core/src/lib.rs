//! The vocabulary that wootz's back ends and front doors share.
//!
//! This crate is an implementation detail of `wootz` and may change in any release.
//!
//! A [`Problem`] is checked once, when it is made. A [`Backend`] canonicalises it, selects a
//! kernel and returns an [`Executable`], which runs any number of times on [`Arguments`].

mod activation;
mod arithmetic;
pub mod array;
mod backend;
mod dtype;
pub mod environment;
mod error;
mod expr;
mod layout;
#[cfg(feature = "log")]
pub mod log;
mod memory;
pub mod nn;
mod operator;
pub mod overlap;
mod scalar;
pub mod tensor;

pub use activation::{ACTIVATIONS, Activation};
pub use arithmetic::{Arithmetic, Precision};
pub use backend::{
    Arguments, Backend, DeviceInfo, DeviceKind, Executable, PlanOptions, Problem, Recording,
    Roofline,
};
pub use dtype::{DType, Element};
pub use error::{
    Error, Result, compile_error, driver_error, io_error, out_of_memory, plugin_error,
};
pub use expr::{ALPHA, BETA, Expr};
pub use layout::{Layout, MAX_RANK};
pub use memory::{Allocation, Buffer, HostAllocation, Stream, Transfer};
pub use operator::{BinaryOp, ReduceOp, UnaryOp};
pub use scalar::Scalar;
