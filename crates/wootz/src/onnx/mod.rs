//! ONNX models, run as [graphs](crate::graph).
//!
//! ```no_run
//! use wootz::graph::Options;
//! use wootz::onnx::Model;
//! use wootz::{Device, View};
//!
//! let device = Device::best()?;
//! let model = Model::load("resnet50.onnx", &device, &Options::new())?;
//! let image = vec![0.5_f32; 3 * 224 * 224];
//! let outputs = model.run(device.stream(), &[("x", View::new(&image, &[1, 3, 224, 224])?)])?;
//! let logits = outputs[0].to_vec::<f32>()?;
//! # Ok::<(), wootz::Error>(())
//! ```

mod body;
mod call;
mod data;
mod data_file;
mod model;
mod operators;
mod port;
mod proto;
mod shapes;
mod symbol;
mod trace;

pub use model::Model;
pub use port::{Extent, Port};
