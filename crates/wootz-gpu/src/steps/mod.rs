//! Plans that are a list of launches with parameters of their own, and of smaller problems.

pub(crate) mod call;
pub(crate) mod place;
mod plan;
mod recipe;

pub(crate) use plan::Plan;
pub(crate) use recipe::{Recipe, SCRATCH_ALIGNMENT, Stepwise};
