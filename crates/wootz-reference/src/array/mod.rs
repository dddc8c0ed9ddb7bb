//! Array algorithms done naively, data that fits them, and their verification.
//!
//! ```
//! use wootz_core::{DType, PlanOptions, array::Order};
//! use wootz_reference::Reference;
//! use wootz_reference::array::{check, problems};
//!
//! let problem = problems::argsort(Order::DESCENDING, DType::F32, problems::Shape::rows(3, 100));
//! check(&Reference, &problem, &PlanOptions::default(), 1)?;
//! # Ok::<(), wootz_reference::Failure>(())
//! ```

mod backend;
mod check;
pub mod cxx;
mod data;
mod expected;
mod fold;
mod inputs;
mod items;
mod naive;
mod order;
pub mod problems;
pub mod workload;

pub(crate) use backend::plan;
pub use check::{
    Outputs, check, check_every_candidate, check_inputs, check_malformed, check_with, run,
};
pub use data::{Data, Distribution, Lengths};
pub use inputs::Inputs;
