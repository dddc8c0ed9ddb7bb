//! The GPU back end: kernels in C++ text, compiled on first use by the vendor's run-time compiler.
//!
//! This crate is an implementation detail of `wootz` and may change in any release.
//!
//! `tensor` selects launches for a problem from a `target` alone. `kernel` writes their text and
//! parameters, `compiler` turns the text into cached binaries, and a `runtime` loads and runs them.

mod array;
mod backend;
mod compiler;
mod custom;
mod diagnose;
mod kernel;
mod nn;
mod plan;
mod roofline;
mod runtime;
mod steps;
mod target;
mod tensor;

pub use backend::Gpu;
pub use compiler::{CacheUsage, KernelCache, add_compiler_folder, publish};
pub use custom::CustomKernel;
pub use diagnose::{Finding, architectures, diagnose};
pub use kernel::HEADERS;
pub use runtime::cuda::{cuda_device_count, cuda_device_of};
#[cfg(feature = "emulator")]
pub use runtime::emulator::{EmulatedKernel, EmulatorOptions};
pub use runtime::hip::{hip_device_count, hip_device_of, hip_runtime_version};
