//! A layer as a node of a graph: its steps, and its spelling in a saved one.

use serde_json::Value as Json;
use wootz_core::{DeviceInfo, invalid};

use super::lower::Lowering;
use super::recipe::Layer::{self, *};
use super::recipe::Product::{Convolution, Linear, Matmul, Transposed};
use super::recipe::Statistics::*;
use super::recipe::{Options, Real, Recipe};
use super::{Cell, Direction, Interpolation, Operation, PadMode, Reduction};
use crate::graph::Fragment;
use crate::graph::file::attributes::{Attributes, Field, named, spellings};
use crate::{Result, Spec};

named!(Cell: Tanh "tanh", Relu "relu", Lstm "lstm", Gru "gru");
named!(Direction: Forward "forward", Reverse "reverse", Both "both");
named!(Interpolation: Floor "floor", NearestExact "nearest_exact", Linear "linear", LinearCorners "linear_corners");
named!(PadMode: Constant "constant", Reflect "reflect", Replicate "replicate", Circular "circular");
named!(Reduction: None "none", Sum "sum", Mean "mean");

impl Field for Real {
    fn write(&self) -> Json {
        self.get().write()
    }

    fn read(json: Json) -> Result<Self> {
        f64::read(json).map(Into::into)
    }
}

spellings! { Layer:
    "nn.activation" => (Activation(function)) [function],
    "nn.prelu" => (Prelu) [],
    "nn.convolution" => (Product(Convolution)) [],
    "nn.transposed_convolution" => (Product(Transposed)) [],
    "nn.linear" => (Product(Linear)) [],
    "nn.matmul" => (Product(Matmul)) [],
    "nn.quantize" => (Quantize { axis }) [axis],
    "nn.dequantize" => (Dequantize { axis }) [axis],
    "nn.attention" => (Attention) [],
    "nn.max_pool" => (Pool { is_max: true, is_adaptive: false, sizes: size }) [size],
    "nn.average_pool" => (Pool { is_max: false, is_adaptive: false, sizes: size }) [size],
    "nn.adaptive_max_pool" => (Pool { is_max: true, is_adaptive: true, sizes: outputs }) [outputs],
    "nn.adaptive_average_pool" => (Pool { is_max: false, is_adaptive: true, sizes: outputs }) [outputs],
    "nn.layer_norm" => (Norm { over: LastAxes { count: last_axes, centred: true }, epsilon }) [last_axes, epsilon],
    "nn.rms_norm" => (Norm { over: LastAxes { count: last_axes, centred: false }, epsilon }) [last_axes, epsilon],
    "nn.group_norm" => (Norm { over: Groups(groups), epsilon }) [groups, epsilon],
    "nn.instance_norm" => (Norm { over: Instances, epsilon }) [epsilon],
    "nn.batch_norm" => (Norm { over: Batch, epsilon }) [epsilon],
    "nn.batch_norm_inference" => (BatchNormInference { epsilon }) [epsilon],
    "nn.local_response_norm" => (LocalResponseNorm { size, alpha, beta, offset }) [size, alpha, beta, offset],
    "nn.softmax" => (Softmax { axis, log: false }) [axis],
    "nn.log_softmax" => (Softmax { axis, log: true }) [axis],
    "nn.dropout" => (Dropout) [],
    "nn.resample" => (Resample { sizes, interpolation }) [sizes, interpolation],
    "nn.concat" => (Concat { axis }) [axis],
    "nn.pad" => (Pad(mode)) [mode],
    "nn.channel_shuffle" => (ChannelShuffle { groups }) [groups],
    "nn.embedding" => (Embedding) [],
    "nn.cross_entropy" => (ClassLoss { takes_logits: true }) [],
    "nn.nll_loss" => (ClassLoss { takes_logits: false }) [],
    "nn.ctc_loss" => (Ctc { blank }) [blank],
    "nn.recurrent" => (Recurrent(cell)) [cell],
}

/// The options that are saved under the names of their fields.
macro_rules! saved_options {
    ($($field:ident),*) => {
        fn put_options(options: &Options, attributes: &mut Attributes) {
            let Options { misfit: _, packed: _, dropout: _, $($field),* } = options;
            $(attributes.put_unless_default(stringify!($field), $field);)*
        }

        fn take_options(attributes: &mut Attributes) -> Result<Options> {
            Ok(Options { misfit: None, packed: false, dropout: None, $($field: attributes.take_or_default(stringify!($field))?),* })
        }
    };
}
saved_options! {
    gradient, for_gradient, stride, dilation, padding, output_padding, groups, ceil, count_padding,
    divisor, zero_points, scale, bias, residual, activation, quantized_output, output_dtype,
    precision, mask, causal, score_scale, momentum, within_channels, scale_factors, fill,
    ignore, weights, smoothing, reduction, zero_infinity, layers, direction, lengths
}

/// Its name and its attributes in a saved graph, as a pair.
pub fn layer_to_json(layer: &Operation) -> Json {
    let mut attributes = Attributes::default();
    let name = layer.spell(&mut attributes);
    serde_json::json!([name, attributes.0])
}

/// Reads what [`layer_to_json`] gave.
pub fn layer_from_json(json: Json) -> Result<Operation> {
    let unfit = || invalid!("{json} is not a layer");
    let mut attributes = Attributes::read(json[1].clone())?;
    let layer = Operation::spelled(json[0].as_str().ok_or_else(unfit)?, &mut attributes)?;
    attributes.finish().and(layer.ok_or_else(unfit))
}

impl Operation {
    pub(crate) fn fragment(
        &self,
        device: &DeviceInfo,
        inputs: &[Spec],
        outputs: Option<&[Spec]>,
    ) -> Result<Fragment> {
        let Lowering { outputs, steps, scalars, checks, .. } =
            Lowering::new(&self.recipe, device, inputs, outputs)?;
        let mut fragment = Fragment { checks, ..Fragment::new(steps, outputs.into_values()) };
        for (step, scalars) in scalars {
            fragment.steps[step].1 = scalars.seeded(self.seed)?.into_vec();
        }
        Ok(fragment)
    }

    pub(crate) fn spell(&self, attributes: &mut Attributes) -> Option<&'static str> {
        put_options(&self.recipe.options, attributes);
        let key = if self.recipe.layer == Dropout { "probability" } else { "dropout" };
        attributes.put_unless_default(key, &self.recipe.options.dropout);
        attributes.put_unless_default("seed", &self.seed);
        spell(&self.recipe.layer, attributes)
    }

    pub(crate) fn spelled(name: &str, attributes: &mut Attributes) -> Result<Option<Self>> {
        let Some(layer) = spelled(name, attributes)? else { return Ok(None) };
        let dropout = match layer {
            Dropout => Some(attributes.take("probability")?),
            _ => attributes.take("dropout")?,
        };
        let recipe = Recipe { layer, options: Options { dropout, ..take_options(attributes)? } };
        Ok(Some(Self { recipe, seed: attributes.take("seed")? }))
    }
}
