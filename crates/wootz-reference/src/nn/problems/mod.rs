//! Problems for tests: named, edited, scrambled, or drawn at random.
//!
//! Named problems are packed and well aligned. Every function here panics if its problem is invalid.

mod attention;
mod convolution;
mod edit;
mod layers;
mod random;

pub use attention::Heads;
pub use convolution::{Conv, Spread, packed, quantized, with_epilogue};
pub use edit::{edited, gradient, scrambled, without};
pub use layers::{
    adaptive_pool, batch_norm, cross_entropy, ctc, dropout, embedding, group_norm, layer_norm,
    normalize, pick, pool, resample, rms_norm, softmax,
};
pub use random::{Kind, Limits, random};
use wootz_core::nn::{NnProblem, Operand, Primitive, Role};
use wootz_core::{DType, Layout};

use crate::verify::region::GOOD_ALIGNMENT;

/// The order of a tensor's axes in memory. Its shape is `[batch, channels, ..]` either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Row-major.
    ChannelsFirst,
    /// The channels are the fastest axis.
    ChannelsLast,
}

/// A packed operand.
pub fn operand(role: Role, dtype: DType, shape: &[usize], format: Format) -> Operand {
    arranged(role, dtype, shape, format, 1..2)
}

/// A packed operand whose channels are these axes.
fn arranged(
    role: Role,
    dtype: DType,
    shape: &[usize],
    format: Format,
    channels: std::ops::Range<usize>,
) -> Operand {
    let mut slowest_first = Vec::from_iter(0..shape.len());
    slowest_first.sort_by_key(|axis| format == Format::ChannelsLast && channels.contains(axis));
    let (mut strides, mut stride) = (vec![0; shape.len()], 1);
    for axis in slowest_first.into_iter().rev() {
        strides[axis] = stride;
        stride *= shape[axis].max(1) as isize;
    }
    let layout = Layout::new(shape, &strides).expect("a valid shape");
    Operand::new(role, dtype, layout).aligned_to(GOOD_ALIGNMENT)
}

fn row_major(role: Role, dtype: DType, shape: &[usize]) -> Operand {
    operand(role, dtype, shape, Format::ChannelsFirst)
}

fn with_role(role: Role, operand: &Operand) -> Operand {
    Operand { role, ..operand.clone() }
}

/// The type that `dtype` is computed in.
fn wide(dtype: DType) -> DType {
    dtype.promote(DType::F32)
}

fn problem(primitive: Primitive, inputs: Vec<Operand>, outputs: Vec<Operand>) -> NnProblem {
    NnProblem::new(primitive, inputs, outputs).expect("a valid problem")
}

/// How many windows of this reach fit into an extent that includes its padding.
fn fitting(extent: isize, reach: usize, stride: usize) -> usize {
    usize::try_from(extent - reach as isize).map_or(0, |room| room / stride + 1)
}
