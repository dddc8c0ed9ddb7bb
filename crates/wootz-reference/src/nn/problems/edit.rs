//! One problem from another.

use fastrand::Rng;
use wootz_core::nn::Role::{self, *};
use wootz_core::nn::{NnProblem, Operand, Primitive};

use super::{problem, row_major, with_role};
use crate::scramble::{random_alignment, scramble_layout};

/// The problem after `edit` has changed its primitive, inputs and outputs.
pub fn edited(
    original: &NnProblem,
    edit: impl FnOnce(&mut Primitive, &mut Vec<Operand>, &mut Vec<Operand>),
) -> NnProblem {
    let mut primitive = original.primitive().clone();
    let (mut inputs, mut outputs) = (original.inputs().to_vec(), original.outputs().to_vec());
    edit(&mut primitive, &mut inputs, &mut outputs);
    problem(primitive, inputs, outputs)
}

/// The same problem without an optional operand.
pub fn without(original: &NnProblem, role: Role) -> NnProblem {
    edited(original, |_, inputs, outputs| {
        inputs.retain(|input| input.role != role);
        outputs.retain(|output| output.role != role);
    })
}

/// Every gradient of a forward problem that has all its results. Each is laid out as its operand is.
pub fn gradient(forward: &NnProblem) -> NnProblem {
    let (primitive, from, to): (_, &[_], &[_]) = match forward.primitive().clone() {
        Primitive::Attention(options) => (
            Primitive::AttentionGradient(options),
            &[Q, K, V, Bias, Y, LogSumExp],
            &[(Q, DQ), (K, DK), (V, DV), (Bias, DBias)],
        ),
        Primitive::Pool(options) => (Primitive::PoolGradient(options), &[Indices], &[(X, DX)]),
        Primitive::Normalize(options) => (
            Primitive::NormalizeGradient(options),
            &[X, Mean, Variance, Scale],
            &[(X, DX), (Scale, DScale), (Shift, DShift)],
        ),
        Primitive::Softmax { axis, log } => {
            (Primitive::SoftmaxGradient { axis, log }, &[Y], &[(X, DX)])
        }
        Primitive::Resample(options) => (Primitive::ResampleGradient(options), &[], &[(X, DX)]),
        Primitive::Embedding => {
            (Primitive::EmbeddingGradient { padding: None }, &[Indices], &[(W, DW)])
        }
        Primitive::CrossEntropy => (Primitive::CrossEntropyGradient, &[X, Indices], &[(X, DX)]),
        Primitive::Pick => (Primitive::PickGradient, &[Indices], &[(X, DX)]),
        other => panic!("{} has no gradient problem of its own", other.name()),
    };
    let find = |role| forward.find_input(role).or(forward.find_output(role)).map(|(_, one)| one);
    let mut inputs = Vec::from_iter(from.iter().filter_map(|&role| find(role).cloned()));
    inputs.push(with_role(DY, forward.output(Y).1));
    let output = |&(of, role): &(Role, Role)| {
        let of = find(of).filter(|of| of.dtype.is_float())?;
        let is_broadcast = wootz_core::overlap::overlaps_itself(&of.layout);
        Some(if is_broadcast { row_major(role, of.dtype, of.shape()) } else { with_role(role, of) })
    };
    problem(primitive, inputs, to.iter().filter_map(output).collect())
}

/// The same problem with strided, reversed, padded, broadcast and barely aligned operands.
/// Half of the inputs that could be in place take the output's layout.
pub fn scrambled(rng: &mut Rng, original: &NnProblem) -> NnProblem {
    let scramble = |rng: &mut Rng, operand: &mut Operand, may_broadcast| {
        operand.alignment = random_alignment(rng, operand.dtype);
        scramble_layout(rng, &mut operand.layout, 1, may_broadcast);
    };
    edited(original, |_, inputs, outputs| {
        outputs.iter_mut().for_each(|output| scramble(rng, output, false));
        for (index, input) in inputs.iter_mut().enumerate() {
            let is_result = matches!(input.role, Y | LogSumExp | Mean | Variance | Indices);
            let odds = if matches!(input.role, Extra | Bias | XZero | WZero) { 2 } else { 6 };
            let may_broadcast = !is_result && rng.u8(..odds) == 0;
            if original.allows_in_place(index, 0) && input.dtype == outputs[0].dtype && rng.bool() {
                *input = with_role(input.role, &outputs[0]);
            } else {
                scramble(rng, input, may_broadcast);
            }
        }
    })
}
