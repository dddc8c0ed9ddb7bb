//! ONNX's operators, each written as nodes of a graph.

mod attention;
mod control;
mod elementwise;
mod generate;
mod index;
mod norm;
mod product;
mod quantize;
mod recurrent;
mod reduce;
mod resize;
mod sequence;
mod shape;
mod signal;
mod window;

use super::call::Call;
use super::symbol::Symbol;
use super::trace::Item;
use crate::nn::Activation;
use crate::{BinaryOp, ReduceOp, Result, UnaryOp};

#[derive(Clone, Copy)]
pub enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
    One(for<'a> fn(&Call<'a>) -> Result<Symbol<'a>>),
    Many(for<'a> fn(&Call<'a>) -> Result<Vec<Symbol<'a>>>),
    /// For operands that may be sequences.
    Items(fn(&Call<'_>) -> Result<Vec<Item>>),
}

/// A call of one of the model's own functions.
pub const FUNCTION: Operator = Operator::Items(|c| c.trace.body(c.body("body")?, c.inputs.clone()));

/// Fails with what to list as not supported.
pub fn find(name: &str, opset: i64) -> Result<Operator, String> {
    use Operator::*;
    if matches!((name, opset), ("Resize", ..11) | ("Scan", ..9) | ("Tile" | "Reshape", ..6)) {
        return Err(format!("{name} of opset {opset}"));
    }
    Ok(match name {
        "Abs" | "Acos" | "Acosh" | "Asin" | "Asinh" | "Atan" | "Atanh" | "Ceil" | "Cos"
        | "Cosh" | "Erf" | "Exp" | "Expm1" | "Floor" | "Log" | "Log1p" | "Neg" | "Relu"
        | "Sigmoid" | "Sin" | "Sinh" | "Sqrt" | "Tan" | "Tanh" => {
            Unary(name.parse().map_err(|_| name)?)
        }
        "Reciprocal" => Unary(UnaryOp::Rcp),
        "Add" | "Equal" | "Less" | "Mul" | "Sub" => Binary(name.parse().map_err(|_| name)?),
        "And" => Binary(BinaryOp::Min),
        "Or" => Binary(BinaryOp::Max),
        "Xor" => Binary(BinaryOp::NotEqual),
        "BitwiseAnd" => Binary(BinaryOp::BitAnd),
        "BitwiseOr" => Binary(BinaryOp::BitOr),
        "BitwiseXor" => Binary(BinaryOp::BitXor),
        "LessOrEqual" => Binary(BinaryOp::LessEqual),
        "Greater" => One(|c| c.input(1)?.less(c.input(0)?)),
        "GreaterOrEqual" => One(|c| c.input(1)?.at_most(c.input(0)?)),
        "Div" => One(|c| c.input(0)?.over(c.input(1)?)),
        "Not" => One(|c| c.input(0)?.equal(0.0)),
        "BitwiseNot" => One(|c| c.input(0)?.apply(UnaryOp::Neg)?.minus(1.0)),
        "IsNaN" => One(|c| c.input(0)?.unequal(c.input(0)?)),
        "Where" => One(|c| c.input(1)?.only_where(c.input(0)?, c.input(2)?)),
        "CastLike" => One(|c| c.input(0)?.cast(c.input(1)?.dtype())),
        "Max" => One(|c| elementwise::fold(c, BinaryOp::Max)),
        "Min" => One(|c| elementwise::fold(c, BinaryOp::Min)),
        "Sum" => One(|c| elementwise::fold(c, BinaryOp::Add)),
        "Mean" => One(|c| elementwise::fold(c, BinaryOp::Add)?.over(c.inputs.len())),
        "Round" => One(|c| c.input(0)?.apply(Activation::Round)),
        "BitCast" | "Cast" => One(elementwise::cast),
        "BitShift" => One(elementwise::shift),
        "Clip" => One(elementwise::clip),
        "IsInf" => One(elementwise::is_infinite),
        "Mod" => One(elementwise::modulo),
        "Pow" => One(elementwise::power),
        "PRelu" => One(elementwise::prelu),
        "Shrink" => One(elementwise::shrink),
        "Sign" => One(elementwise::sign),
        "Celu" | "Elu" | "GeGLU" | "Gelu" | "HardSigmoid" | "HardSwish" | "LeakyRelu" | "Mish"
        | "Selu" | "Softplus" | "Softsign" | "SwiGLU" | "Swish" | "ThresholdedRelu" => {
            One(elementwise::activation)
        }
        "Dropout" => Many(elementwise::dropout),

        "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMax"
        | "ReduceMean" | "ReduceMin" | "ReduceProd" | "ReduceSum" | "ReduceSumSquare" => {
            One(reduce::reduce)
        }
        "ArgMax" => One(|c| reduce::position(c, true)),
        "ArgMin" => One(|c| reduce::position(c, false)),
        "CumSum" => One(|c| reduce::scan(c, ReduceOp::Sum)),
        "CumProd" => One(|c| reduce::scan(c, ReduceOp::Prod)),
        "TopK" => Many(reduce::top_k),
        "Hardmax" | "LogSoftmax" | "Softmax" => One(reduce::softmax),
        "NegativeLogLikelihoodLoss" => One(|c| reduce::loss(c, c.input(0)?)),
        "SoftmaxCrossEntropyLoss" => Many(reduce::cross_entropy),

        "Identity" => Items(|c| Ok(vec![c.item(0)?.clone()])),
        "Size" => One(|c| c.trace.table(&[c.input(0)?.len() as i64], &[])),
        "CenterCropPad" => One(shape::centre),
        "Concat" => One(shape::concat),
        "DepthToSpace" | "SpaceToDepth" => One(shape::blocks),
        "Expand" => One(shape::expand),
        "Flatten" => One(shape::flatten),
        "Pad" => One(shape::pad),
        "Reshape" => One(shape::reshape),
        "Shape" => One(shape::shape),
        "Slice" => One(shape::slice),
        "Split" => Many(shape::split),
        "Squeeze" => One(shape::squeeze),
        "Tile" => One(shape::tile),
        "Transpose" => One(shape::transpose),
        "Unsqueeze" => One(shape::unsqueeze),

        "Constant" => One(generate::constant),
        "ConstantOfShape" => One(generate::filled),
        "EyeLike" => One(generate::eye),
        "OneHot" => One(generate::one_hot),
        "Range" => One(generate::range),
        "RandomNormal" | "RandomNormalLike" | "RandomUniform" | "RandomUniformLike" => {
            One(generate::random)
        }
        "Trilu" => One(generate::triangle),

        "Compress" => One(index::compress),
        "Gather" => One(index::gather),
        "GatherElements" => One(index::gather_elements),
        "GatherND" => One(index::gather_slices),
        "NonZero" => One(index::nonzero),
        "ReverseSequence" => One(index::reverse_sequence),
        "Scatter" | "ScatterElements" => One(index::scatter_elements),
        "ScatterND" => One(index::scatter_slices),
        "TensorScatter" => One(index::write_cache),

        "Einsum" => One(product::einsum),
        "Gemm" => One(product::gemm),
        "MatMul" => One(|c| product::matmul(c.input(0)?, c.input(1)?, None)),
        "Conv" => One(window::convolution),
        "ConvTranspose" => One(window::transposed_convolution),
        "AveragePool" => One(window::average_pool),
        "LpPool" => One(window::lp_pool),
        "MaxPool" => Many(window::max_pool),
        "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => One(window::global_pool),
        "GridSample" => One(resize::grid_sample),
        "Resize" | "Upsample" => One(resize::resize),

        "BatchNormalization" => Many(norm::batch),
        "GroupNormalization" => One(norm::group),
        "InstanceNormalization" => One(norm::instance),
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => {
            Many(norm::layer)
        }
        "LpNormalization" => One(norm::lp),
        "LRN" => One(norm::local_response),
        "MeanVarianceNormalization" => One(norm::mean_variance),

        "Attention" => Many(attention::attention),
        "RotaryEmbedding" => One(attention::rotary),
        "GRU" | "LSTM" | "RNN" => Many(recurrent::recurrent),

        "ConvInteger" => One(|c| quantize::convolution(c, [0, 1, 2, 3])),
        "MatMulInteger" => One(|c| quantize::matmul(c, [0, 1, 2, 3])),
        "DequantizeLinear" => One(quantize::dequantize),
        "DynamicQuantizeLinear" => Many(quantize::dynamic),
        "QLinearConv" | "QLinearMatMul" => One(quantize::requantized),
        "QuantizeLinear" => One(quantize::quantize),

        "BlackmanWindow" | "HammingWindow" | "HannWindow" => One(signal::window),
        "DFT" => One(signal::transform),
        "STFT" => One(signal::short_time),

        "If" => Items(control::branch),
        "Loop" => Items(control::repeat),
        "Scan" => Items(control::scan),
        "ConcatFromSequence" => One(sequence::concat),
        "SequenceAt" => One(sequence::at),
        "SequenceLength" => One(sequence::length),
        "SequenceConstruct" | "SequenceEmpty" | "SequenceErase" | "SequenceInsert"
        | "SplitToSequence" => Items(sequence::make),
        _ => return Err(name.into()),
    })
}
