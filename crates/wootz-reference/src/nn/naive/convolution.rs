//! Convolution, in all three directions.

use wootz_core::nn::{Convolution, Direction, Role, Window};
use wootz_core::tensor::MAX_INPUTS;

use super::{Expected, Given, Oracle};
use crate::algebra::{Algebra, Integers};
use crate::evaluate::Terms;
use crate::number::Number;

/// The offsets that the two factors move by, for each term along one axis.
type Steps = Vec<[isize; 2]>;

pub(super) fn oracle<'a>(given: &'a Given<'a>, options: &'a Convolution) -> Oracle<'a> {
    let (a, b, direction) = (&given.tensors[0], &given.tensors[1], options.direction);
    let [x, w, y] = given.problem.convolved(direction).map(|operand| operand.shape());
    // For each spatial axis, and each of the output's places along it.
    let along = |(axis, &Window { stride, dilation, before }): (usize, &Window)| {
        let mut steps = vec![Steps::new(); given.problem.outputs()[0].shape()[axis]];
        for (o, t) in (0..y[axis]).flat_map(|o| (0..w[axis]).map(move |t| (o, t))) {
            let i = (o * stride + t * dilation).wrapping_sub(before as usize);
            let [place, first, second] = match direction {
                Direction::Forward => [o, i, t],
                Direction::Data => [i, o, t],
                Direction::Weights => [t, i, o],
            };
            if i < x[axis] {
                let moves = [
                    first as isize * a.operand.stride(axis),
                    second as isize * b.operand.stride(axis),
                ];
                steps[place].push(moves);
            }
        }
        steps
    };
    let is_empty = given.problem.is_empty();
    let spatial = Vec::from_iter((3..).zip(&options.windows).filter(|_| !is_empty).map(along));
    let summed = match direction {
        Direction::Forward => [2, 2],
        Direction::Data => [2, 1],
        Direction::Weights => [0, 0],
    };
    let (depth, strides) =
        (a.shape()[summed[0]] as isize, [a.operand.stride(summed[0]), b.operand.stride(summed[1])]);
    Box::new(move |_, index| {
        let (p, q, r) = (index[0], index[1], index[2]);
        let starts = match direction {
            Direction::Forward => [a.offset(&[p, q]), b.offset(&[q, r])],
            Direction::Data => [a.offset(&[p, q]), b.offset(&[q, 0, r])],
            Direction::Weights => [a.offset(&[0, p, r]), b.offset(&[0, p, q])],
        };
        let steps =
            |axis: usize| spatial.get(axis).map_or(&[[0; 2]][..], |all| &all[index[3 + axis]]);
        let moved = |at: [isize; 2], axis| {
            steps(axis).iter().map(move |step| [at[0] + step[0], at[1] + step[1]])
        };
        let factors = moved(starts, 0)
            .flat_map(|at| moved(at, 1))
            .flat_map(|at| moved(at, 2))
            .flat_map(|at| {
                (0..depth).map(move |k| {
                    [a.value_at(at[0] + k * strides[0]), b.value_at(at[1] + k * strides[1])]
                })
            });
        if a.dtype().is_float() {
            return Expected::Near(epilogue(
                given,
                options,
                &given.floats,
                index,
                given.floats.dot(factors),
            ));
        }
        let zeros = [(Role::XZero, [p, q]), (Role::WZero, [q, r])]
            .map(|(role, index)| given.find(role).map_or(0.0, |zero| zero.value(&index)));
        let products = factors.map(|[x, w]| ((x - zeros[0]) * (w - zeros[1])) as i32);
        let sum = Number::Integer(products.fold(0, i32::wrapping_add).into());
        if given.problem.arithmetic().dtype().is_float() {
            return Expected::Near(epilogue(
                given,
                options,
                &given.floats,
                index,
                given.floats.load(sum),
            ));
        }
        let integers = Integers::new(given.problem.arithmetic());
        Expected::Exactly(Number::Integer(epilogue(
            given,
            options,
            &integers,
            index,
            integers.load(sum),
        )))
    })
}

fn epilogue<A: Algebra>(
    given: &Given<'_>,
    options: &Convolution,
    algebra: &A,
    index: &[usize],
    sum: A::Value,
) -> A::Value {
    let load = |input: usize, _| algebra.load(given.tensors[input].number(index));
    let terms = Terms { algebra, scalars: given.scalars, load };
    terms.expression(&options.epilogue, &[0; MAX_INPUTS], Some(sum))
}
