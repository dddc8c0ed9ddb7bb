//! Graphs of operations: declare tensors and nodes, compile once, and run many times.
//!
//! ```
//! use wootz::graph::{Graph, Options};
//! use wootz::{BinaryOp, DType, Device, Spec, UnaryOp, View, nn};
//!
//! let mut graph = Graph::new();
//! let x = graph.input("x", &Spec::new(DType::F32, &[1, 2])?)?;
//! let w = graph.constant("w", &View::new(&[3.0_f32, 1.0, 0.0, 1.0], &[2, 2])?)?;
//! let product = graph.apply(nn::Operation::linear(), &[x, w])?;
//! let sum = graph.apply(BinaryOp::Add, &[product, x])?;
//! let y = graph.apply(UnaryOp::Relu, &[sum])?;
//! graph.output("y", y)?;
//!
//! let device = Device::best()?;
//! let plan = graph.compile(&device, &Options::new())?;
//! assert_eq!(plan.kernel_count(), 1);
//! let outputs = plan.run(device.stream(), &[View::new(&[1.0_f32, -2.0], &[1, 2])?])?;
//! assert_eq!(outputs[0].to_vec::<f32>()?, [2.0, 0.0]);
//! # Ok::<(), wootz::Error>(())
//! ```
//!
//! - A [`Graph`] has fixed shapes. Each node is checked when it is added, and its outputs' types
//!   and shapes are inferred. An [`Op`] is any operation of the other modules, an element-wise
//!   operator or a view.
//! - A [`Value`] that is not an output is virtual: the compiler chooses its layout, or never
//!   stores it.
//! - A [`Plan`] is immutable, and may run on many threads at once. Printing it explains it.

mod builder;
mod compiler;
mod constant;
pub(crate) mod eager;
mod engine;
mod explain;
pub(crate) mod file;
mod fold;
mod fragment;
mod fuse;
mod lower;
pub(crate) mod names;
mod op;
mod options;
mod passes;
mod plan;
mod pool;
mod program;
mod view;

pub(crate) use builder::MAX_NODES;
pub use builder::{Graph, Value};
pub(crate) use compiler::Compiler;
pub(crate) use constant::Constant;
#[cfg(feature = "onnx")]
pub(crate) use constant::relaid;
pub use engine::{Engine, Knob, PLUGIN_HEADER, engines};
pub(crate) use fragment::{Fill, Fragment};
pub use op::Op;
pub use options::Options;
pub use plan::{KernelTime, Plan};
