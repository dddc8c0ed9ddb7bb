//! Awkward layouts for array problems.

use fastrand::Rng;
use wootz_core::array::{ArrayProblem, Operand, Role};

use super::edited;
use crate::scramble::{random_alignment, scramble_layout};

/// The same problem with strided, reversed, padded, broadcast and barely aligned operands.
/// Half of the outputs that could be in place keep their input's layout.
pub fn scrambled(rng: &mut Rng, problem: &ArrayProblem) -> ArrayProblem {
    edited(problem, |_, inputs, outputs| {
        for input in inputs.iter_mut() {
            let is_offsets =
                matches!(input.role, Role::Begins | Role::Ends | Role::Targets | Role::Lengths);
            let may_broadcast = !is_offsets && rng.u8(..6) == 0;
            scramble(rng, input, may_broadcast);
        }
        for output in outputs {
            let twin = inputs.iter().find(|input| {
                let moves = !input.layout.strides().contains(&0);
                let kind = |one: &Operand| (one.role, one.dtype, one.layout.shape().to_vec());
                moves && kind(input) == kind(output)
            });
            match twin {
                Some(twin) if rng.bool() => output.clone_from(twin),
                _ => scramble(rng, output, false),
            }
        }
    })
}

fn scramble(rng: &mut Rng, operand: &mut Operand, may_broadcast: bool) {
    operand.alignment = random_alignment(rng, operand.dtype);
    scramble_layout(rng, &mut operand.layout, operand.width, may_broadcast);
}
