//! The layers.

use super::Activation;
use super::recipe::{Layer, Options, Product, Recipe, Statistics};

/// A layer with its options, or the [gradient](Self::gradient) of one.
///
/// An option that does not suit the layer is an error when the operation is planned. A negative
/// axis counts from the last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Operation {
    pub(crate) recipe: Recipe,
    pub(crate) seed: Option<[u64; 2]>,
}

/// Where [`Operation::resample`] reads for output `o`, with `r` inputs for each output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The input `floor(o * r)`: PyTorch's "nearest".
    Floor,
    /// The input `floor((o + 0.5) * r)`: PyTorch's "nearest-exact".
    NearestExact,
    /// Between the inputs around `(o + 0.5) * r - 0.5`.
    Linear,
    /// Linear, with the first and last outputs on the first and last inputs.
    LinearCorners,
}

/// What [`Operation::pad`] puts around `1 2 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PadMode {
    /// `0 0 1 2 3 0 0`, or another [value](Operation::fill).
    Constant,
    /// `3 2 1 2 3 2 1`
    Reflect,
    /// `1 1 1 2 3 3 3`
    Replicate,
    /// `2 3 1 2 3 1 2`
    Circular,
}

/// One step of a [recurrent layer](Operation::recurrent). Formulas and the order of gates are PyTorch's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cell {
    /// One gate, with tanh.
    Tanh,
    /// One gate, with relu.
    Relu,
    /// Input, forget, cell and output gates.
    Lstm,
    /// Reset, update and new gates. The reset comes after the product with the state.
    Gru,
}

impl Operation {
    fn of(layer: Layer) -> Self {
        Self { recipe: Recipe { layer, options: Options::default() }, seed: None }
    }

    /// `x -> y`
    pub fn activation(function: Activation) -> Self {
        Self::of(Layer::Activation(function))
    }

    /// `x, slope -> y`: a leaky relu with one slope, or one for each channel.
    pub fn prelu() -> Self {
        Self::of(Layer::Prelu)
    }

    /// `x [n, c, ..], w [k, c / groups, ..], x_zero?, w_zero?, scale?, bias?, residual?, y_scale?,
    /// y_zero? -> y [n, k, ..]`, over one to three axes.
    ///
    /// `y` is `activation(scale * sum + bias + residual)`, rounded once. The scale, the bias and the
    /// zero point of `w` are one number, or one for each channel of `y`.
    ///
    /// `x` and `w` have one floating-point type, or are each `u8` or `i8`. Integers are summed
    /// exactly in `i32`, which `y` then is unless something that follows needs floating point. They
    /// have no gradients.
    pub fn convolution() -> Self {
        Self::of(Layer::Product(Product::Convolution))
    }

    /// As [`convolution`](Self::convolution), with `w [c, k / groups, ..]`. Not for integers.
    pub fn transposed_convolution() -> Self {
        Self::of(Layer::Product(Product::Transposed))
    }

    /// `x [.., i], w [o, i], .. -> y [.., o]`, with the further inputs of a
    /// [`convolution`](Self::convolution). The scale, bias and residual are broadcast to `y`.
    pub fn linear() -> Self {
        Self::of(Layer::Product(Product::Linear))
    }

    /// As [`linear`](Self::linear), for `x [.., m, k], w [.., k, n] -> y [.., m, n]`. The leading
    /// axes are broadcast.
    pub fn matmul() -> Self {
        Self::of(Layer::Product(Product::Matmul))
    }

    /// `x, scale, zero -> y`: `round(x / scale) + zero` in the type of `zero`, saturating, with ties
    /// to even. Each parameter is one number, or one for each index along `axis`.
    pub fn quantize(axis: isize) -> Self {
        Self::of(Layer::Quantize { axis })
    }

    /// `x, scale, zero -> y`: `(x - zero) * scale` in the type of `scale`.
    pub fn dequantize(axis: isize) -> Self {
        Self::of(Layer::Dequantize { axis })
    }

    /// `q [b, h, l, e], k [b, g, s, e], v [b, g, s, w], mask? -> y [b, h, l, w], {log_sum_exp}`,
    /// without storing the scores. The gradient needs both outputs.
    ///
    /// Each of the `g` heads of keys serves `h / g` heads of queries. A query that sees no key gives zeros.
    pub fn attention() -> Self {
        Self::of(Layer::Attention)
    }

    /// `x -> y, {indices}`, over windows of this size. NaN wins. An `i64` index counts the spatial
    /// positions of `x` in row-major order.
    pub fn max_pool(size: &[usize]) -> Self {
        Self::of(Layer::Pool { is_max: true, is_adaptive: false, sizes: size.into() })
    }

    /// `x -> y`, over windows of this size.
    pub fn average_pool(size: &[usize]) -> Self {
        Self::of(Layer::Pool { is_max: false, is_adaptive: false, sizes: size.into() })
    }

    /// As [`max_pool`](Self::max_pool), with windows that give so many outputs.
    pub fn adaptive_max_pool(outputs: &[usize]) -> Self {
        Self::of(Layer::Pool { is_max: true, is_adaptive: true, sizes: outputs.into() })
    }

    /// As [`average_pool`](Self::average_pool), with windows that give so many outputs.
    pub fn adaptive_average_pool(outputs: &[usize]) -> Self {
        Self::of(Layer::Pool { is_max: false, is_adaptive: true, sizes: outputs.into() })
    }

    fn norm(over: Statistics, epsilon: f64) -> Self {
        Self::of(Layer::Norm { over, epsilon: epsilon.into() })
    }

    /// `x, scale?, bias? -> y, {mean, variance}`, over the last axes, whose shape the parameters
    /// have. The variance is the biased one, and statistics are at least `f32`.
    pub fn layer_norm(last_axes: usize, epsilon: f64) -> Self {
        Self::norm(Statistics::LastAxes { count: last_axes, centred: true }, epsilon)
    }

    /// As [`layer_norm`](Self::layer_norm), taking the mean to be zero: `-> y, {mean_square}`.
    pub fn rms_norm(last_axes: usize, epsilon: f64) -> Self {
        Self::norm(Statistics::LastAxes { count: last_axes, centred: false }, epsilon)
    }

    /// `x, scale? [c], bias? [c] -> y, {mean [n, groups], variance}`
    pub fn group_norm(groups: usize, epsilon: f64) -> Self {
        Self::norm(Statistics::Groups(groups), epsilon)
    }

    /// As [`batch_norm`](Self::batch_norm), with statistics `[n, c]`.
    pub fn instance_norm(epsilon: f64) -> Self {
        Self::norm(Statistics::Instances, epsilon)
    }

    /// `x, scale? [c], bias? [c] -> y, {mean [c], variance}`, by the batch's own statistics. See also
    /// [`with_running_statistics`](Self::with_running_statistics).
    pub fn batch_norm(epsilon: f64) -> Self {
        Self::norm(Statistics::Batch, epsilon)
    }

    /// `x, mean [c], variance [c], scale? [c], bias? [c] -> y`
    pub fn batch_norm_inference(epsilon: f64) -> Self {
        Self::of(Layer::BatchNormInference { epsilon: epsilon.into() })
    }

    /// `x -> y`: `x / (offset + alpha * m)^beta`, where `m` is the mean of the squares in a window of
    /// `size` channels, with zeros past the ends.
    pub fn local_response_norm(size: usize, alpha: f64, beta: f64, offset: f64) -> Self {
        let [alpha, beta, offset] = [alpha, beta, offset].map(Into::into);
        Self::of(Layer::LocalResponseNorm { size, alpha, beta, offset })
    }

    /// `x -> y`. The gradient needs `y`.
    pub fn softmax(axis: isize) -> Self {
        Self::of(Layer::Softmax { axis, log: false })
    }

    /// The logarithm of [`softmax`](Self::softmax).
    pub fn log_softmax(axis: isize) -> Self {
        Self::of(Layer::Softmax { axis, log: true })
    }

    /// `x -> y`: zeroes each element with this probability, and scales up the rest. It needs a
    /// [`seed`](Self::seed).
    pub fn dropout(probability: f64) -> Self {
        Self::of(Layer::Dropout).with_dropout(probability)
    }

    /// `x [n, c, ..] -> y [n, c, sizes..]`
    pub fn resample(sizes: &[usize], interpolation: Interpolation) -> Self {
        Self::of(Layer::Resample { sizes: sizes.into(), interpolation })
    }

    /// `x0, x1, .. -> y`, in the inputs' promoted type.
    pub fn concat(axis: isize) -> Self {
        Self::of(Layer::Concat { axis })
    }

    /// `x -> y`, with so much before and after each of the last axes. A negative amount crops.
    pub fn pad(padding: &[[isize; 2]], mode: PadMode) -> Self {
        Self::of(Layer::Pad(mode)).padding(padding)
    }

    /// `x -> y`: sees the channels as a matrix with a row for each group, and transposes it.
    pub fn channel_shuffle(groups: usize) -> Self {
        Self::of(Layer::ChannelShuffle { groups })
    }

    /// `table [v, d], indices [..] -> y [.., d]`
    pub fn embedding() -> Self {
        Self::of(Layer::Embedding)
    }

    /// `logits [n, c, ..], targets, weights? [c] -> loss`. The targets are classes `[n, ..]`, or
    /// probabilities with the shape of the logits.
    pub fn cross_entropy() -> Self {
        Self::of(Layer::ClassLoss { takes_logits: true })
    }

    /// As [`cross_entropy`](Self::cross_entropy), from log-probabilities.
    pub fn nll_loss() -> Self {
        Self::of(Layer::ClassLoss { takes_logits: false })
    }

    /// `log_probabilities [t, n, c], targets [n, s], lengths [n], target_lengths [n] -> loss,
    /// {occupancy [t, n, c]}`: connectionist temporal classification.
    ///
    /// A sequence with no alignment has an infinite loss, and no gradient.
    pub fn ctc_loss(blank: usize) -> Self {
        Self::of(Layer::Ctc { blank })
    }

    /// `x [t, n, i], h0 [layers * directions, n, h], c0, lengths? [n], weights.. ->
    /// y [t, n, directions * h], hn, cn, {reserve}`, where only an LSTM has `c0` and `cn`.
    ///
    /// The weights are `w_ih [gates * h, inputs], w_hh [gates * h, h], b_ih?, b_hh?` for each
    /// direction of each layer. The gradient takes those of `y`, `hn` and `cn`.
    pub fn recurrent(cell: Cell) -> Self {
        Self::of(Layer::Recurrent(cell))
    }
}
