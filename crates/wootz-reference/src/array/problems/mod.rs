//! Array problems for tests and benchmarks: packed ones by name, and random ones from a seed.

mod layouts;
mod named;
mod packed;
mod random;

pub use layouts::scrambled;
pub use named::*;
pub use packed::{Item, Part, Shape, edited, packed, sequence};
pub use random::{Kind, Limits, random};
