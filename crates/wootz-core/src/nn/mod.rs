//! Neural-network primitives that are more than a tensor problem.
//!
//! Activations, matrix products, padding and the like are tensor problems, and recurrent layers
//! and losses are made of several problems, so none of those is here.

mod operand;
mod primitive;
mod problem;
mod random;
mod rules;

pub use operand::{Operand, Role, loops};
pub use primitive::{
    Attention, Convolution, Direction, Normalization, Pool, PoolAxis, PoolKind, Primitive,
    Resample, Sampling, Window,
};
pub use problem::NnProblem;
pub use random::{Dropping, PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS, philox};
