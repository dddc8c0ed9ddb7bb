//! Every primitive that is bound by memory: all but convolution and attention.

mod ctc;
mod dropout;
mod gather;
mod groups;
mod look_up;
mod loops;
mod statistics;
mod sums;
mod tensor;

pub(super) use ctc::ctc;
pub(super) use dropout::dropout;
pub(super) use gather::{pool, resample};
pub(super) use look_up::{embedding, embedding_gradient, pick};
pub(super) use statistics::{cross_entropy, normalize, softmax};
pub(super) use sums::{normalize_gradient, softmax_gradient};

use super::Recipe;

/// Of a block, unless its work calls for another number.
const THREADS: usize = 256;
