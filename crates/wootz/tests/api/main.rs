//! The public API, on every kind of device.
//!
//! Most tests exist three times, as `cpu`, `emulator` and `gpu`: `cargo test -p wootz ::gpu` runs
//! those for a real GPU.

#![cfg(any(feature = "tensor", feature = "array", feature = "nn"))]
#![cfg_attr(not(feature = "graph"), allow(dead_code, unused_imports, unused_macros))]

#[macro_use]
mod support;

#[cfg(feature = "tensor")]
mod allocation;
#[cfg(feature = "array")]
mod array;
#[cfg(feature = "tensor")]
mod einsum;
#[cfg(feature = "graph")]
mod graph;
mod kernels;
#[cfg(feature = "tensor")]
mod large;
#[cfg(feature = "tensor")]
mod ndarrays;
#[cfg(feature = "tensor")]
mod networks;
#[cfg(feature = "nn")]
mod nn;
#[cfg(feature = "tensor")]
mod operations;
#[cfg(feature = "tensor")]
mod pitfalls;
#[cfg(feature = "tensor")]
mod processes;
#[cfg(feature = "tensor")]
mod promises;
#[cfg(feature = "tensor")]
mod refusals;
#[cfg(feature = "tensor")]
mod tuning;
