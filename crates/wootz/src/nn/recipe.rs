//! All that a plan depends on, besides its operands.

use super::{Activation, Cell, Direction, Interpolation, PadMode, Reduction};
use crate::{DType, Precision};

/// An `f64` that can be hashed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Real(u64);

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        Self(value.to_bits())
    }
}

impl Real {
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Layer {
    Activation(Activation),
    Prelu,
    Product(Product),
    Quantize { axis: isize },
    Dequantize { axis: isize },
    Attention,
    Pool { is_max: bool, is_adaptive: bool, sizes: Vec<usize> },
    Norm { over: Statistics, epsilon: Real },
    BatchNormInference { epsilon: Real },
    LocalResponseNorm { size: usize, alpha: Real, beta: Real, offset: Real },
    Softmax { axis: isize, log: bool },
    Dropout,
    Resample { sizes: Vec<usize>, interpolation: Interpolation },
    Concat { axis: isize },
    Pad(PadMode),
    ChannelShuffle { groups: usize },
    Embedding,
    ClassLoss { takes_logits: bool },
    Ctc { blank: usize },
    Recurrent(Cell),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Product {
    Convolution,
    Transposed,
    Linear,
    Matmul,
}

/// What a normalisation takes each mean and variance over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistics {
    LastAxes { count: usize, centred: bool },
    Groups(usize),
    Instances,
    Batch,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub(crate) layer: Layer,
    pub(crate) options: Options,
}

/// Each is as the method of its name sets it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    /// The first option that does not suit the layer.
    pub misfit: Option<&'static str>,
    pub gradient: Option<Vec<usize>>,
    pub for_gradient: bool,
    /// Whether input 1 is given as a back end packed it, after the other inputs.
    pub packed: bool,

    pub stride: Vec<usize>,
    pub dilation: Vec<usize>,
    pub padding: Vec<[isize; 2]>,
    pub output_padding: Vec<usize>,
    pub groups: Option<usize>,
    pub ceil: bool,
    pub count_padding: bool,
    pub divisor: Option<usize>,

    pub zero_points: bool,
    pub scale: bool,
    pub bias: bool,
    pub residual: bool,
    pub activation: Option<Activation>,
    pub quantized_output: bool,
    pub output_dtype: Option<DType>,
    pub precision: Precision,

    pub mask: bool,
    pub causal: Option<isize>,
    pub score_scale: Option<Real>,
    pub dropout: Option<Real>,

    pub momentum: Option<Real>,
    pub within_channels: bool,
    pub scale_factors: Vec<Real>,
    pub fill: Real,

    pub ignore: Option<i64>,
    pub weights: bool,
    pub smoothing: Real,
    pub reduction: Reduction,
    pub zero_infinity: bool,

    pub layers: Option<usize>,
    pub direction: Direction,
    pub lengths: bool,
}

impl Recipe {
    pub(crate) fn name(&self) -> String {
        let name = match self.layer {
            Layer::Activation(function) => function.name(),
            Layer::Prelu => "PReLU",
            Layer::Product(Product::Convolution) => "convolution",
            Layer::Product(Product::Transposed) => "transposed convolution",
            Layer::Product(Product::Linear) => "linear layer",
            Layer::Product(Product::Matmul) => "matrix product",
            Layer::Quantize { .. } => "quantisation",
            Layer::Dequantize { .. } => "dequantisation",
            Layer::Attention => "attention",
            Layer::Pool { .. } => "pooling",
            Layer::Norm { .. }
            | Layer::BatchNormInference { .. }
            | Layer::LocalResponseNorm { .. } => "normalisation",
            Layer::Softmax { .. } => "softmax",
            Layer::Dropout => "dropout",
            Layer::Resample { .. } => "resampling",
            Layer::Concat { .. } => "concatenation",
            Layer::Pad(_) => "padding",
            Layer::ChannelShuffle { .. } => "channel shuffle",
            Layer::Embedding => "embedding",
            Layer::ClassLoss { .. } => "loss",
            Layer::Ctc { .. } => "CTC loss",
            Layer::Recurrent(_) => "recurrent layer",
        };
        format!("{name}{}", if self.options.gradient.is_some() { "'s gradient" } else { "" })
    }
}
