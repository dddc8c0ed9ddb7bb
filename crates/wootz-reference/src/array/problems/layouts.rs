//! Awkward layouts for array problems.

use fastrand::Rng;
use wootz_core::Layout;
use wootz_core::array::{ArrayProblem, Operand, Role};

use super::edited;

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
    operand.alignment = operand.dtype.alignment() << [0, 0, 1, 4][rng.usize(..4)];
    if rng.u8(..3) == 0 {
        return;
    }
    let shape = operand.layout.shape();
    let mut fastest_first: Vec<_> = (0..shape.len()).rev().collect();
    if rng.bool() {
        rng.shuffle(&mut fastest_first);
    }
    let (mut strides, mut reach) = (vec![0; shape.len()], operand.width.max(1));
    for axis in fastest_first {
        if may_broadcast && rng.bool() {
            continue;
        }
        let stride = [reach, reach, reach + rng.usize(1..=3), reach * 2][rng.usize(..4)];
        strides[axis] = stride as isize * if rng.u8(..4) == 0 { -1 } else { 1 };
        reach = stride * shape[axis].max(1);
    }
    operand.layout = Layout::new(shape, &strides).expect("a small layout");
}
