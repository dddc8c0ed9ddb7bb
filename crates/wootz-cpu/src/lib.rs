//! The CPU back end of wootz.
//!
//! This crate is an implementation detail of `wootz` and may change in any release.
//!
//! [`Cpu`] hands each canonical problem to the matrix, map or reduce engine. The engines share
//! one vector trait, one thread team and one evaluator of expressions.

#![cfg_attr(not(all(feature = "array", feature = "nn")), allow(dead_code, unused_imports))]

#[cfg(feature = "array")]
mod array;
mod backend;
mod bandwidth;
mod hardware;
mod isa;
mod map;
mod matrix;
#[cfg(feature = "nn")]
mod nn;
mod reduce;
mod simd;
mod strip;
#[cfg(test)]
mod tests;
mod threads;
mod tile;

#[cfg(feature = "array")]
pub use array::ScanKind;
pub use backend::{Cpu, CpuOptions};
pub use isa::Isa;
pub use threads::Pool;
