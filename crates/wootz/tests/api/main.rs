//! The public API, on every kind of device.
//!
//! Most tests exist three times, as `cpu`, `emulator` and `gpu`: `cargo test -p wootz ::gpu` runs
//! those for a real GPU.

#![cfg(feature = "tensor")]

#[macro_use]
mod support;

mod allocation;
#[cfg(feature = "array")]
mod array;
mod einsum;
#[cfg(feature = "graph")]
mod graph;
mod kernels;
mod ndarrays;
mod networks;
#[cfg(feature = "nn")]
mod nn;
mod operations;
mod pitfalls;
mod processes;
mod promises;
mod refusals;
mod tuning;
