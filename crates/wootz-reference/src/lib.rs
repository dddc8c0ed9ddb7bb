//! The naive back end, and the verification of every other back end against it.
//!
//! This crate is an implementation detail of `wootz` and may change in any release.
//!
//! Everything here works from a problem's stated operands, in `f64`, complex `f64` or exact
//! integers, and shares no indexing with the fast back ends.
//!
//! ```
//! use wootz_core::{DType, PlanOptions};
//! use wootz_reference::{Reference, check, problems};
//!
//! let problem = problems::einsum("ab,bc->ac", "a=2,b=3,c=4", DType::F32)?;
//! check(&Reference, &problem, &PlanOptions::default(), 1)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod activation;
mod algebra;
pub mod array;
mod backend;
pub mod differential;
mod evaluate;
mod floats;
pub mod nn;
mod number;
pub mod problems;
mod scramble;
mod settings;
mod verify;
mod walk;
pub mod workload;

pub use backend::Reference;
pub use verify::{Failure, Fence, Trial, check, check_every_candidate};
