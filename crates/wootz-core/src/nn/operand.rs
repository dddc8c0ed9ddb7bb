//! The tensors of a neural-network problem.

use std::fmt;

use crate::tensor::{Mode, coalesce};
use crate::{DType, Layout};

/// What an operand is for. Each [`super::Primitive`] lists those that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "`Display` names them, and a leading D means a gradient")]
pub enum Role {
    X,
    Y,
    W,
    DX,
    DY,
    DW,
    XZero,
    WZero,
    /// What an epilogue reads. There may be several.
    Extra,
    Scale,
    Shift,
    DScale,
    DShift,
    Mean,
    Variance,
    Q,
    K,
    V,
    Bias,
    DQ,
    DK,
    DV,
    DBias,
    LogSumExp,
    Indices,
    Lengths,
    TargetLengths,
    Occupancy,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X => "input",
            Self::Y => "output",
            Self::W => "weight",
            Self::DX => "input's gradient",
            Self::DY => "output's gradient",
            Self::DW => "weight's gradient",
            Self::XZero => "input's zero point",
            Self::WZero => "weight's zero point",
            Self::Extra => "epilogue's operand",
            Self::Scale => "scale",
            Self::Shift => "shift",
            Self::DScale => "scale's gradient",
            Self::DShift => "shift's gradient",
            Self::Mean => "mean",
            Self::Variance => "variance",
            Self::Q => "query",
            Self::K => "key",
            Self::V => "value",
            Self::Bias => "mask",
            Self::DQ => "query's gradient",
            Self::DK => "key's gradient",
            Self::DV => "value's gradient",
            Self::DBias => "mask's gradient",
            Self::LogSumExp => "log-sum-exp",
            Self::Indices => "tensor of indices",
            Self::Lengths => "tensor of lengths",
            Self::TargetLengths => "tensor of target lengths",
            Self::Occupancy => "occupancy",
        })
    }
}

/// One tensor. An input is broadcast by strides of zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// What it is for.
    pub role: Role,
    /// The element type.
    pub dtype: DType,
    /// Extents and strides.
    pub layout: Layout,
    /// A power of two that every run's pointer will be a multiple of, in bytes.
    pub alignment: usize,
}

impl Operand {
    /// An operand that promises only its element's alignment.
    pub fn new(role: Role, dtype: DType, layout: Layout) -> Self {
        Self { role, dtype, layout, alignment: dtype.alignment() }
    }

    /// The same operand, promising more alignment.
    pub fn aligned_to(self, alignment: usize) -> Self {
        Self { alignment: alignment.max(self.dtype.alignment()), ..self }
    }

    /// The extent of each mode.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The stride of a mode in elements, or 0 if its extent is 1.
    pub fn stride(&self, axis: usize) -> isize {
        if self.shape()[axis] == 1 { 0 } else { self.layout.strides()[axis] }
    }
}

/// The fewest loops over these axes of up to nine operands of one rank, sorted by the stride of
/// `first`, which has the extents and takes the place of [`Mode::output`]. Strides keep their signs.
pub fn loops(
    axes: impl IntoIterator<Item = usize>,
    first: &Operand,
    others: &[&Operand],
) -> Vec<Mode> {
    let mode = |axis: usize| {
        let inputs =
            std::array::from_fn(|index| others.get(index).map_or(0, |other| other.stride(axis)));
        Mode { extent: first.shape()[axis], output: first.stride(axis), inputs }
    };
    coalesce(axes.into_iter().map(mode).filter(|mode| mode.extent != 1).collect())
}
