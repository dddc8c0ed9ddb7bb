//! Scans, sorts, selections, histograms and their kin.
//!
//! ```
//! use wootz::array::Operation;
//! use wootz::{Device, ReduceOp, Tensor};
//!
//! let device = Device::best()?;
//! let stream = device.stream();
//! let x = Tensor::from_slice(stream, &[3, 1, 2, 9, 7, 8], &[2, 3])?;
//!
//! let [sorted] = Operation::sort().axis(1).run(stream, &[x.view()])?;
//! assert_eq!(sorted.to_vec::<i32>()?, [1, 2, 3, 7, 8, 9]);
//! let [sums] = Operation::scan(ReduceOp::Sum).run(stream, &[sorted.view()])?;
//! assert_eq!(sums.to_vec::<i64>()?, [1, 3, 6, 13, 21, 30]);
//! # Ok::<(), wootz::Error>(())
//! ```
//!
//! - An [`Operation`] works on the whole array in row-major order, on each row along an
//!   [axis](Operation::axis), or on each of some ragged [segments](Operation::segments).
//! - Run it directly, or make a [`Plan`] for given specs and run that.
//! - Sorts are stable, put NaN last and treat -0 as 0. Ties go to the lowest index. Every run of a
//!   plan gives the same bits.
//! - Indices and counts are `i64`. Offsets and lengths may be any 32-bit or 64-bit integers.
//! - Values that follow keys or flags may have further axes. These make one *item*, which moves as
//!   a whole; [`View::from_pod`](crate::View::from_pod) sees any plain type in that way.
//!
//! # Your own operators
//! On a GPU, an operator, a predicate or a comparator is a C++ expression, which is compiled when
//! the operation is planned. A mistake in it is an [`Error::Compile`](crate::Error::Compile) with
//! the compiler's message. It sees `f16` and `bf16` as `float`, an item of several elements as an
//! aggregate that `[]` indexes, and the item's type as `T`. It is code that runs in your process,
//! so do not take it from someone you do not trust.
//!
//! On the CPU they are Rust closures: see [`Closures`].

mod closures;
mod difference;
mod each;
mod lowering;
#[cfg(feature = "graph")]
mod node;
mod operation;
mod options;
mod plan;
mod program;
mod recipe;
mod run;
mod segments;
mod sequences;
mod slot;
#[cfg(feature = "graph")]
mod spelling;

pub use closures::Closures;
pub use operation::{Fold, Operation, Side};
pub use plan::Plan;
pub(crate) use program::Program;
pub use run::RunOptions;
pub use segments::Segments;
pub use wootz_cpu::ScanKind;
