//! Array problems for tests and benchmarks: packed ones by name, and random ones from a seed.

mod layouts;
mod packed;
mod random;

pub use layouts::scrambled;
pub use packed::*;
pub use random::{Kind, Limits, random};
