//! Tensor contraction, parallel array algorithms, neural-network layers and fused graphs, on CPUs and GPUs.
//!
//! ```
//! use wootz::View;
//!
//! let a = View::new(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
//! let b = View::new(&[1.0_f32, 0.0, -1.0], &[3])?;
//! let product = wootz::einsum("ij,j->i", &[a, b])?;
//! assert_eq!(product.to_vec::<f32>()?, [-2.0, -2.0]);
//! # Ok::<(), wootz::Error>(())
//! ```
//!
//! - A [`Device`] is a CPU or a GPU, and a [`Stream`] is a queue of work on one.
//! - A [`Tensor`] owns its elements. A [`View`] or a [`ViewMut`] borrows them, with any strides.
//!   A [`Spec`] is a tensor's type and layout, without the elements.
//! - An [`Operation`] says what to compute: an einsum, a reduction or an element-wise formula.
//!   Run it directly, or make a [`Plan`] for given specs and run that.
//! - [`array`](mod@array) has the same for scans, sorts, selections, histograms and their kin.
//! - [`nn`] has it for the layers of neural networks, and their gradients.
//! - [`graph`] joins operations of all three kinds and fuses them, and [`onnx`] runs models with it.
//!
//! Items that these pages hide, such as the module `internal`, are not part of the API, and may change
//! in any release.
//!
//! # Features
//! | feature | default | gives |
//! | --- | --- | --- |
//! | `tensor` | yes | [`einsum`], [`Operation`] and [`Plan`] |
//! | `array` | yes | the module [`array`](mod@array) |
//! | `nn` | yes | the module [`nn`] |
//! | `graph` | yes | the module [`graph`], and the three features above |
//! | `onnx` | yes | the module [`onnx`], and `graph` |
//! | `cuda` | yes | NVIDIA GPUs, found at run time |
//! | `hip` | yes | AMD GPUs, found at run time |
//! | `ndarray` | no | `TryFrom` conversions from array views, and `Tensor::to_ndarray` |

#![cfg_attr(not(feature = "tensor"), allow(dead_code))]

#[cfg(feature = "tensor")]
mod arena;
#[cfg(feature = "array")]
pub mod array;
#[cfg(any(feature = "tensor", feature = "array", feature = "nn"))]
mod cache;
mod device;
mod gpus;
#[cfg(feature = "graph")]
pub mod graph;
#[cfg(any(feature = "cuda", feature = "hip"))]
pub mod kernel;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "nn")]
pub mod nn;
#[cfg(feature = "onnx")]
pub mod onnx;
mod operands;
#[cfg(feature = "tensor")]
mod output_file;
mod owned;
mod promotion;
mod row_major;
mod spec;
#[cfg(any(feature = "array", feature = "nn"))]
mod steps;
mod stream;
#[cfg(feature = "tensor")]
mod tensor;
mod view;
mod workspace;

pub use device::{CpuOptions, Device};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use owned::Tensor;
pub use spec::Spec;
pub use stream::Stream;
#[cfg(feature = "tensor")]
pub use tensor::{Label, Operation, Order, Path, Plan, RunOptions, Subscripts, einsum};
pub use view::{View, ViewMut};
pub use wootz_core::{
    BinaryOp, DType, DeviceKind, Element, Error, Layout, Precision, ReduceOp, Result, Scalar,
    UnaryOp,
};
pub use workspace::Workspace;

/// What wootz's own front doors need beyond the public interface. May change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::gpus::gpu_of;
    #[cfg(feature = "graph")]
    pub use crate::graph::eager::{op_outputs, run_op_into};
    #[cfg(feature = "graph")]
    pub use crate::nn::node::{layer_from_json, layer_to_json};
    #[cfg(feature = "tensor")]
    pub use crate::output_file::{OutputFile, in_file};
    pub use crate::spec::ALLOCATION_ALIGNMENT;
    #[cfg(feature = "tensor")]
    pub use crate::tensor::{OutlineStep, TuningFile, check_limits, outline};
    #[cfg(any(feature = "cuda", feature = "hip"))]
    pub use wootz_gpu::{
        CacheUsage, Finding, Gpu, KernelCache, add_compiler_folder, architectures, diagnose,
        hip_runtime_version,
    };
}

/// The manual's examples.
#[cfg(all(doctest, feature = "onnx"))]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/arrays.md")]
    struct Arrays;
    #[doc = include_str!("../../../docs/cpu.md")]
    struct Cpu;
    #[doc = include_str!("../../../docs/nn.md")]
    struct Layers;
    #[doc = include_str!("../../../docs/onnx.md")]
    struct Onnx;
    #[doc = include_str!("../../../docs/rust.md")]
    struct Rust;
}
