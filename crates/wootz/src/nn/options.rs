//! What can be said of a layer.

use super::recipe::Layer::*;
use super::recipe::Product::{Convolution, Transposed};
use super::recipe::Statistics::{Batch, Instances};
use super::{Operation, PadMode};
use crate::{DType, Precision};

/// What becomes of a batch's losses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Each is given.
    None,
    /// Their sum.
    Sum,
    /// Their mean. It is weighted by the target classes' weights, and for CTC each loss is first
    /// divided by its target's length.
    #[default]
    Mean,
}

/// Which way a recurrent layer reads its sequences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Direction {
    /// From the first step.
    #[default]
    Forward,
    /// From each sequence's own last step.
    Reverse,
    /// Forward and in reverse, with the results side by side.
    Both,
}

/// Each option, the layers that it suits, and the field that it sets.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) for $suited:pat => $field:ident = $value:expr;)*) => {
        impl Operation {$(
            $(#[$doc])*
            pub fn $name(mut self $(, $argument: $type)*) -> Self {
                if !matches!(self.recipe.layer, $suited) {
                    self.recipe.options.misfit.get_or_insert(stringify!($name));
                }
                self.recipe.options.$field = $value;
                self
            }
        )*}
    };
}

options! {
    /// The step from one window to the next: 1 by default, and a pool's size. Here and below, a
    /// list has one entry for each spatial axis, or one for all.
    stride(steps: &[usize]) for Product(Convolution | Transposed) | Pool { is_adaptive: false, .. }
        => stride = steps.into();
    /// The step from one tap of a window to the next; 1 is dense.
    dilation(steps: &[usize]) for Product(Convolution | Transposed) | Pool { is_adaptive: false, .. }
        => dilation = steps.into();
    /// The padding before and after each spatial axis. For a convolution, a negative amount crops.
    padding(amounts: &[[isize; 2]])
        for Product(Convolution | Transposed) | Pool { is_adaptive: false, .. } | Pad(_)
        => padding = amounts.into();
    /// Lengthens the output of a transposed convolution.
    output_padding(amounts: &[usize]) for Product(Transposed) => output_padding = amounts.into();
    /// Convolves so many groups of channels apart. One group for each channel is depthwise.
    groups(count: usize) for Product(Convolution | Transposed) => groups = Some(count);
    /// Lets a pool's last window reach past the padding, if it starts before the input ends.
    ceil() for Pool { is_adaptive: false, .. } => ceil = true;
    /// Counts the padding among the terms of an average.
    count_padding() for Pool { is_max: false, is_adaptive: false, .. } => count_padding = true;
    /// Divides each window's sum by this.
    divisor(count: usize) for Pool { is_max: false, .. } => divisor = Some(count);

    /// Adds the inputs `x_zero` and `w_zero`, which are subtracted from integer factors of their types.
    with_zero_points() for Product(_) => zero_points = true;
    /// Adds the input `scale`. For quantised factors it is the product of their scales.
    with_scale() for Product(_) | Norm { .. } | BatchNormInference { .. } => scale = true;
    /// Adds the input `bias`, or a recurrent layer's two.
    with_bias() for Product(_) | Norm { .. } | BatchNormInference { .. } | Recurrent(_) => bias = true;
    /// Adds the input `residual`, which may be the output itself.
    with_residual() for Product(_) => residual = true;
    /// Ends a product with an activation. The gradient then computes the product again.
    with_activation(function: super::Activation) for Product(_) => activation = Some(function);
    /// Adds the inputs `y_scale` and `y_zero`, by which the output is [quantised](Self::quantize).
    with_quantized_output() for Product(_) => quantized_output = true;
    /// The type of `y`. A softmax can only widen to `f32`.
    output_dtype(dtype: DType) for Product(_) | Dequantize { .. } | Softmax { .. }
        => output_dtype = Some(dtype);
    /// Allows a product a lower precision, or asks for a higher one.
    precision(precision: Precision) for Product(_) | Recurrent(_) => precision = precision;

    /// Adds the input `mask`, which is broadcast to the scores `[b, h, l, s]`. A `bool` one hides a
    /// key where it is false, and any other is added.
    with_mask() for Attention => mask = true;
    /// Query `i` sees key `j` only if `j <= i + offset`. Against a cache, the offset is `s - l`.
    causal(offset: isize) for Attention => causal = Some(offset);
    /// What the scores are multiplied by, in place of `1 / sqrt(e)`.
    score_scale(scale: f64) for Attention => score_scale = Some(scale.into());
    /// Drops the weights of attention, or what one recurrent layer passes to the next. It needs a
    /// [`seed`](Self::seed).
    with_dropout(probability: f64) for Attention | Recurrent(_) | Dropout
        => dropout = Some(probability.into());

    /// Adds a running mean and variance `[c]` as the last inputs, and their new values as the last
    /// outputs: `(1 - momentum) * old + momentum * new`, with the unbiased variance.
    with_running_statistics(momentum: f64) for Norm { over: Batch | Instances, .. }
        => momentum = Some(momentum.into());
    /// Takes a local response's windows over the spatial axes.
    within_channels() for LocalResponseNorm { .. } => within_channels = true;
    /// The outputs for each input, in place of the quotient of the sizes.
    scale_factors(factors: &[f64]) for Resample { .. }
        => scale_factors = factors.iter().map(|&factor| factor.into()).collect();
    /// Pads with this, in place of zero.
    fill(value: f64) for Pad(PadMode::Constant) => fill = value.into();

    /// A target that adds nothing to a loss, or a row of an embedding that gets no gradient.
    ignore(index: i64) for ClassLoss { .. } | Embedding => ignore = Some(index);
    /// Adds the input `weights`, with one for each class.
    with_weights() for ClassLoss { .. } => weights = true;
    /// Spreads this share of each target evenly over the classes.
    smoothing(share: f64) for ClassLoss { .. } => smoothing = share.into();
    /// What becomes of the losses; by default, their mean.
    reduction(reduction: Reduction) for ClassLoss { .. } | Ctc { .. } => reduction = reduction;
    /// Counts an infinite CTC loss as zero.
    zero_infinity() for Ctc { .. } => zero_infinity = true;

    /// Stacks so many recurrent layers.
    layers(count: usize) for Recurrent(_) => layers = Some(count);
    /// Which way the sequences are read.
    direction(direction: Direction) for Recurrent(_) => direction = direction;
    /// Adds the input `lengths`. Past its length, a sequence's `x` is ignored and its `y` is zero.
    with_lengths() for Recurrent(_) => lengths = true;
}

impl Operation {
    /// Gives the outputs in braces too, which the gradient needs.
    pub fn for_gradient(mut self) -> Self {
        self.recipe.options.for_gradient = true;
        self
    }

    /// The operation whose outputs are the gradients of the inputs at these positions.
    ///
    /// Its inputs are the layer's, then the outputs that it needs, then the gradient of `y`. It needs
    /// those in braces, and `y` itself for softmax and attention. An input whose values do not matter
    /// to it, such as the `x` of pooling, is not read, so a broadcast number may stand in.
    pub fn gradient(&self, of_inputs: &[usize]) -> Self {
        let mut gradient = self.clone();
        let options = &mut gradient.recipe.options;
        options.for_gradient = false;
        if options.gradient.replace(of_inputs.into()).is_some() {
            options.misfit.get_or_insert("gradient");
        }
        gradient
    }

    /// Chooses what dropout drops: the same for the same two numbers, on every device. Give each
    /// run another `offset`, and its gradient the same. Neither makes a new plan.
    pub fn seed(self, seed: u64, offset: u64) -> Self {
        Self { seed: Some([seed, offset]), ..self }
    }
}
