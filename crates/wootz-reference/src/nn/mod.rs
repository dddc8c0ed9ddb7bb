//! Neural-network primitives done naively, data that fits them, and their verification.
//!
//! ```
//! use wootz_core::{DType, PlanOptions, nn::Direction};
//! use wootz_reference::Reference;
//! use wootz_reference::nn::check;
//! use wootz_reference::nn::problems::{Conv, Format};
//!
//! let shape = Conv::new(2, 4, 6, &[9, 9], &[3, 3]).stride(2).padding(1);
//! let problem = shape.problem(Direction::Data, DType::Bf16, Format::ChannelsLast);
//! check(&Reference, &problem, &PlanOptions::default(), 1)?;
//! # Ok::<(), wootz_reference::Failure>(())
//! ```

mod backend;
mod check;
mod inputs;
mod naive;
pub mod problems;
mod rig;
mod tensor;
mod trial;
mod workload;

pub(crate) use backend::plan;
pub use check::{Outputs, check, check_every_candidate, check_inputs, check_malformed, run};
pub use inputs::{Data, Inputs};
pub use trial::Trial;
pub use workload::{Workload, operations};
