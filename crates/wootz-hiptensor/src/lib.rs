//! `libhiptensor`. The headers in `include/` describe each entry point, and what it takes on trust.
//!
//! Every object owns what it needs, so they may be destroyed in any order.

#![allow(non_snake_case, reason = "the names are hipTensor's")]
#![allow(clippy::too_many_arguments, reason = "so are the arguments")]

mod attributes;
mod create;
mod execute;
mod handle;
mod logger;
mod numbers;
mod plan;
mod problem;
mod status;
mod tensor;
