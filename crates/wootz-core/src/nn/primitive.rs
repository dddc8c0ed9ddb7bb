//! What a neural-network problem computes. `?` marks an operand that may be absent.

use std::ops::Range;

use crate::{Expr, Precision};

/// An operation, with the operands that it takes as `inputs -> outputs`.
///
/// Unless said otherwise, operands are `f16`, `bf16`, `f32` or `f64`, all of one type, and are
/// computed in [`super::NnProblem::arithmetic`]. `Mean`, `Variance` and `LogSumExp` have that
/// arithmetic's type. Indices and lengths that are inputs are `i32` or `i64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// See [`Convolution`].
    Convolution(Convolution),
    /// `Q [b, h, l, e], K [b, g, s, e], V [b, g, s, v], Bias? [b, h, l, s] -> Y [b, h, l, v],
    /// LogSumExp? [b, h, l]`: `softmax(scale * Q Kᵀ + Bias) V`, without storing the scores.
    ///
    /// Head `i` uses the keys and values of head `i / (h / g)`. A `bool` bias hides a key where it is
    /// false; any other has the queries' type or the arithmetic's. A query that sees no key gives
    /// zeros, no gradient, and a log-sum-exp of -∞. The weights may be rounded to the operands' type
    /// before they meet `V`. The run's scalars are `scale`, and then those of [`super::Dropping`].
    Attention(Attention),
    /// `Q, K, V, Bias?, Y, LogSumExp, DY -> DQ, DK, DV, DBias? [b, h, l, s]`, with the same scalars.
    AttentionGradient(Attention),
    /// `X [n, c, ..] -> Y [n, c, ..], Indices?`. A maximum also takes integers. Its `i64` index counts
    /// the spatial positions of `X` in row-major order. The first NaN wins, and else the first
    /// greatest. A window with no input gives 0 for an average, and else the least value at -1.
    Pool(Pool),
    /// `DY, Indices -> DX` for a maximum, and `DY -> DX` for an average. An index outside its window
    /// gives unspecified values, but nothing outside `DX` is written.
    PoolGradient(Pool),
    /// `X, Scale?, Shift? -> Y, Mean?, Variance?`: `(X - Mean) / sqrt(Variance + epsilon) * Scale +
    /// Shift`, where the run's scalar is `epsilon` and the variance is the biased one.
    ///
    /// All have one rank. The statistics have extent 1 on the normalised axes. `Scale` and `Shift`
    /// have one shape, with extent 1 where they are broadcast, and one floating-point type.
    Normalize(Normalization),
    /// `X, DY, Mean?, Variance, Scale? -> DX?, DScale?, DShift?`, with the same scalar. There is a
    /// mean if the normalisation is centred.
    NormalizeGradient(Normalization),
    /// `X -> Y`. A row of all -∞ gives NaN, as does one with a NaN or +∞. `Y` may have the
    /// arithmetic's type.
    Softmax {
        /// The axis that is summed over.
        axis: usize,
        /// Whether `Y` is the logarithm.
        log: bool,
    },
    /// `Y, DY -> DX`. `Y` and `DY` may have the arithmetic's type.
    SoftmaxGradient {
        /// As for `Softmax`.
        axis: usize,
        /// As for `Softmax`.
        log: bool,
    },
    /// `X [n, c, m], Indices [n, 1, m] -> Y [n, 1, m]`: minus the logarithm of the softmax over `c`, at
    /// the chosen class, or 0 for an index outside `0..c`. There is at least one class, and `Y` has
    /// the arithmetic's type.
    CrossEntropy,
    /// `X, Indices, DY -> DX`: `DY` times the softmax, less 1 at the chosen class if there is one.
    CrossEntropyGradient,
    /// `X -> Y`: drops elements, numbered in row-major order, by [`super::Dropping`] with the run's
    /// scalars, and scales the rest. A dropped one is +0. It is its own gradient, and may be in place.
    Dropout,
    /// `X [n, c, ..] -> Y [n, c, ..]`. The nearest also takes integers.
    Resample(Resample),
    /// `DY -> DX`.
    ResampleGradient(Resample),
    /// `W [v, d], Indices [n] -> Y [n, d]`, of any type. An index outside `0..v` gives zeros.
    Embedding,
    /// `DY, Indices -> DW`, summed in a fixed order. Indices outside `0..v` are left out.
    EmbeddingGradient {
        /// A row whose gradient stays zero.
        padding: Option<usize>,
    },
    /// `X [n, c, m], Indices [n, m] -> Y [n, m]`: the chosen class's element, or 0 for an index
    /// outside `0..c`.
    Pick,
    /// `DY, Indices -> DX`, which is zero elsewhere.
    PickGradient,
    /// `X [t, n, c], Indices [n, s], Lengths [n], TargetLengths [n] -> Y [n], Occupancy? [t, n, c]`:
    /// connectionist temporal classification on log-probabilities.
    ///
    /// `Y` is each sequence's negative log-likelihood, and +∞ if it has no alignment. The occupancy is
    /// minus its gradient: zero past the sequence's length, and where there is no alignment. Lengths
    /// are clamped to their extents, and a label outside `0..c` has probability 0.
    Ctc {
        /// The class that stands for no label.
        blank: usize,
    },
}

/// Which of a convolution's three tensors is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// `X, W -> Y`.
    Forward,
    /// `DY, W -> DX`, which is also a transposed convolution.
    Data,
    /// `X, DY -> DW`.
    Weights,
}

/// How a kernel slides along one axis: output `o` and tap `t` meet input
/// `o * stride + t * dilation - before`. The extents imply the padding after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// At least 1.
    pub stride: usize,
    /// 1 is dense.
    pub dilation: usize,
    /// The padding before the first input. A negative one crops.
    pub before: isize,
}

/// A convolution over up to three axes, or none, which is a batched matrix product:
/// `X [n, g, c, ..]`, `W [g, k, c, ..]` and `Y [n, g, k, ..]`.
///
/// The two factors are inputs 0 and 1, and have one type. The output may have any real type. Padding is zero.
///
/// Going forward they may instead each be `u8` or `i8`, with zero points `XZero? [n, g]` and
/// `WZero? [g, k]` of their types, which are subtracted first; padding is zero after that. The sum is
/// then exact, wrapping in `i32`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// Which tensor is the output.
    pub direction: Direction,
    /// One for each spatial axis.
    pub windows: Vec<Window>,
    /// From the sum to the output. It reads the run's scalars, and inputs by their index among all:
    /// those with the role `Extra`, which have the output's shape. One may be the output, in place.
    pub epilogue: Expr,
    /// What the factors may be rounded to.
    pub precision: Precision,
    /// Whether a run is given the weights as [`crate::Executable::pack`] left them.
    pub packed: bool,
}

/// The options of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    /// Query `i` sees key `j` only if `j <= i + causal`.
    pub causal: Option<isize>,
    /// Whether weights are dropped. That of key `j` in row `r` of `[b, h, l]` is element
    /// `r * s.next_multiple_of(4) + j`.
    pub dropout: bool,
}

/// What a window gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolKind {
    /// Its greatest input.
    Max,
    /// Its inputs' sum over their number.
    Average,
    /// Their sum over the number of its taps that lie in the input or its padding.
    PaddedAverage,
    /// Their sum over this.
    DividedBy(usize),
}

/// The windows along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolAxis {
    /// Windows of one size.
    Sliding {
        /// Where they are.
        window: Window,
        /// Their taps.
        size: usize,
        /// The padding after the last input. A last window may reach past it.
        after: usize,
    },
    /// See [`PoolAxis::adaptive`].
    Adaptive,
}

impl PoolAxis {
    /// The inputs of an adaptive window.
    pub fn adaptive(output: usize, outputs: usize, inputs: usize) -> Range<usize> {
        let scaled = |output: usize| output as u128 * inputs as u128;
        (scaled(output) / outputs as u128) as usize
            ..scaled(output + 1).div_ceil(outputs as u128) as usize
    }
}

/// Pooling over one to three axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pool {
    /// What a window gives.
    pub kind: PoolKind,
    /// One for each spatial axis.
    pub axes: Vec<PoolAxis>,
}

/// Batch, layer, group, instance or RMS normalisation. Variances are computed in a stable form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Normalization {
    /// A bit for each axis that statistics are taken over.
    pub axes: u64,
    /// If not, the mean is taken to be 0, and the variance is the mean square.
    pub centred: bool,
}

impl Normalization {
    /// Whether statistics are taken over this axis.
    pub fn covers(self, axis: usize) -> bool {
        self.axes >> axis & 1 == 1
    }
}

/// Where output `o` reads, given the axis's `ratio`. As in PyTorch, this is worked out in the
/// problem's arithmetic, rounding after each operation, and is clamped to the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampling {
    /// The input `floor(o * ratio)`.
    Floor,
    /// The input `floor((o + 0.5) * ratio)`.
    Nearest,
    /// Between the two inputs around `(o + 0.5) * ratio - 0.5`.
    LinearCentres,
    /// Between the two inputs around `o * ratio`.
    LinearCorners,
}

/// Resampling over one to three axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resample {
    /// Where each output reads.
    pub sampling: Sampling,
    /// For each spatial axis, the bits of an `f64` that is finite and not negative.
    pub ratios: Vec<u64>,
}

impl Primitive {
    /// The name in messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Convolution(convolution) => match convolution.direction {
                Direction::Forward => "convolution",
                Direction::Data => "convolution's data gradient",
                Direction::Weights => "convolution's weight gradient",
            },
            Self::Attention(_) => "attention",
            Self::AttentionGradient(_) => "attention's gradient",
            Self::Pool(_) => "pooling",
            Self::PoolGradient(_) => "pooling's gradient",
            Self::Normalize(_) => "normalisation",
            Self::NormalizeGradient(_) => "normalisation's gradient",
            Self::Softmax { .. } => "softmax",
            Self::SoftmaxGradient { .. } => "softmax's gradient",
            Self::Dropout => "dropout",
            Self::Resample(_) => "resampling",
            Self::ResampleGradient(_) => "resampling's gradient",
            Self::Embedding => "embedding",
            Self::EmbeddingGradient { .. } => "embedding's gradient",
            Self::CrossEntropy => "cross-entropy",
            Self::CrossEntropyGradient => "cross-entropy's gradient",
            Self::Pick => "choice of classes",
            Self::PickGradient => "gradient of a choice of classes",
            Self::Ctc { .. } => "CTC loss",
        }
    }
}
