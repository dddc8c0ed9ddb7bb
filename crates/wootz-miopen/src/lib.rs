//! `libMIOpen`, as far as convolutions go. The header in `include/` describes each entry point, and
//! what it takes on trust.

#![allow(non_snake_case, reason = "the names are MIOpen's")]
#![allow(clippy::too_many_arguments, reason = "so are the arguments")]

mod bias;
mod directions;
mod handle;
mod problem;
mod status;
mod tensor;
mod window;
