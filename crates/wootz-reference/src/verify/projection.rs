//! Checks every element of a huge exact result in time proportional to the operands' size.
//!
//! Each index of each output label gets a random odd weight, and an element weighs the product
//! of its indices' weights. The weighted sum of a sum of products factorises, so the inputs give
//! it without the result being formed. Sums are taken modulo 2^64, where one wrong element always
//! shows and several almost never cancel.

use std::num::Wrapping;
use std::ops::Range;

use num_complex::Complex;
use wootz_core::tensor::{Formula, Label, MAX_INPUTS, Operand, TensorProblem};
use wootz_core::{BinaryOp, DType, Expr, ReduceOp};

use super::data::PERIOD;
use crate::algebra::Algebra;
use crate::evaluate::Evaluator;
use crate::number::Number;
use crate::walk::step;

pub(super) type Sum = Complex<Wrapping<i64>>;

fn wrapping(value: Complex<i64>) -> Sum {
    Complex::new(Wrapping(value.re), Wrapping(value.im))
}

const ONE: Sum = Complex::new(Wrapping(1), Wrapping(0));

/// A function of one input, as a table like that input's.
struct Factor {
    input: usize,
    values: Vec<Sum>,
}

/// A coefficient times one or two factors, perhaps summed over the folded labels.
struct Monomial {
    coefficient: Sum,
    factors: Vec<Factor>,
    folded: bool,
}

/// One loop of a weighted sum, which moves up to two operands.
struct Axis {
    indices: Range<usize>,
    /// Seeds the weights. A folded label has none: its weights are all one.
    salt: Option<u64>,
    steps: [isize; 2],
}

pub(super) struct Projection<'a> {
    problem: &'a TensorProblem,
    monomials: Vec<Monomial>,
    seed: u64,
}

impl<'a> Projection<'a> {
    /// `None` unless the output is a sum of products of exact whole numbers.
    pub(super) fn new<A: Algebra>(
        problem: &'a TensorProblem,
        evaluator: &Evaluator<'_, A, impl Fn(usize, isize) -> A::Value>,
        seed: u64,
    ) -> Option<Self> {
        let mut monomials = Vec::new();
        expand(evaluator, problem.formula().parts().1, ONE, false, &mut monomials)?;
        let applies = problem.output().dtype != DType::Bool && problem.term_count() > 0;
        applies.then_some(Self { problem, monomials, seed })
    }

    /// The box of all output indices.
    pub(super) fn everything(&self) -> Vec<Range<usize>> {
        self.problem.kept().iter().map(|&(_, extent)| 0..extent).collect()
    }

    /// The row-major position of an element that is not the exact result, if the whole output
    /// does not project to `expected`. It is found by halving the box.
    pub(super) fn suspect(&self, image: &[u8], expected: Sum) -> Option<usize> {
        let dtype = self.problem.output().dtype;
        let lost_bits = if dtype.is_integral() { 64 - 8 * dtype.size() } else { 0 };
        let differs = |within: &[Range<usize>], expected: Sum| {
            let difference = self.of_output(image, within) - expected;
            (difference.re << lost_bits | difference.im).0 != 0
        };
        let mut within = self.everything();
        if !differs(&within, expected) {
            return None;
        }
        while let Some(axis) = within.iter().position(|indices| indices.len() > 1) {
            let Range { start, end } = within[axis];
            within[axis].end = start.midpoint(end);
            if !differs(&within, self.of_inputs(&within)) {
                within[axis] = start.midpoint(end)..end;
            }
        }
        let digits = within.iter().zip(self.problem.kept());
        Some(digits.fold(0, |position, (indices, (_, extent))| position * extent + indices.start))
    }

    /// What a box of the output must project to.
    pub(super) fn of_inputs(&self, within: &[Range<usize>]) -> Sum {
        let project =
            |monomial: &Monomial| monomial.coefficient * self.of_product(monomial, within);
        self.monomials.iter().map(project).sum()
    }

    fn of_product(&self, monomial: &Monomial, within: &[Range<usize>]) -> Sum {
        let inputs = self.problem.inputs();
        let operands: Vec<_> = monomial.factors.iter().map(|one| &inputs[one.input]).collect();
        // Grouped by the factors that they move: neither, the first, the second, both.
        let mut groups: [Vec<Axis>; 4] = Default::default();
        for axis in self.axes(within, monomial.folded, &operands) {
            groups[usize::from(axis.steps[0] != 0) + 2 * usize::from(axis.steps[1] != 0)]
                .push(axis);
        }
        groups.iter_mut().for_each(|group| group.sort_by_key(|axis| axis.indices.len()));
        let lowest: Vec<_> = operands.iter().map(|operand| operand.layout.span().start).collect();
        let both = weighted_sum(&groups[3], [0; 2], &|start| {
            let sums = monomial.factors.iter().enumerate().map(|(side, factor)| {
                let value =
                    |at: [isize; 2]| factor.values[(at[side] - lowest[side]) as usize % PERIOD];
                weighted_sum(&groups[1 + side], start, &value)
            });
            sums.product()
        });
        let idle = groups[0].chunks(1).map(|axis| weighted_sum(axis, [0; 2], &|_| ONE));
        both * idle.product::<Sum>()
    }

    fn of_output(&self, image: &[u8], within: &[Range<usize>]) -> Sum {
        let output = self.problem.output();
        let mut axes = self.axes(within, false, &[output]);
        axes.sort_by_key(|axis| axis.steps[0].unsigned_abs().wrapping_neg());
        // A fraction or a NaN must not pass for the whole number that it converts to.
        let part = |x: f64| if x == x as i64 as f64 { x as i64 } else { x.to_bits() as i64 | 1 };
        let (dtype, size) = (output.dtype, output.dtype.size());
        weighted_sum(&axes, [-output.layout.span().start, 0], &|[at, _]| {
            wrapping(match Number::read(dtype, &image[at as usize * size..]) {
                Number::Integer(value) => Complex::new(value as i64, 0),
                Number::Float(value) => Complex::new(part(value.re), part(value.im)),
            })
        })
    }

    fn axes(&self, within: &[Range<usize>], folded: bool, operands: &[&Operand]) -> Vec<Axis> {
        let axis = |label: Label, indices, salt| {
            let steps = [0, 1].map(|side| operands.get(side).map_or(0, |one| step(one, label)));
            Axis { indices, salt, steps }
        };
        let kept = self.problem.kept().iter().zip(within).map(|(&(label, _), indices)| {
            axis(label, indices.clone(), Some(scramble(self.seed ^ u64::from(label.0))))
        });
        let folded = self.problem.folded().iter().filter(|_| folded);
        kept.chain(folded.map(|&(label, extent)| axis(label, 0..extent, None))).collect()
    }
}

fn scramble(bits: u64) -> u64 {
    let product = u128::from(bits) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

fn weighted_sum(axes: &[Axis], start: [isize; 2], value: &impl Fn([isize; 2]) -> Sum) -> Sum {
    match axes {
        [] => value(start),
        [axis] => axis.sum(start, value),
        [axis, inner @ ..] => axis.sum(start, &|at| weighted_sum(inner, at, value)),
    }
}

impl Axis {
    #[inline(always)]
    fn sum(&self, start: [isize; 2], value: &impl Fn([isize; 2]) -> Sum) -> Sum {
        let mut sum = Sum::default();
        for index in self.indices.clone() {
            let weight = self.salt.map_or(1, |salt| scramble(salt ^ index as u64) | 1);
            let along = |side: usize| start[side] + index as isize * self.steps[side];
            sum += value([along(0), along(1)]).scale(Wrapping(weight as i64));
        }
        sum
    }
}

/// Appends `coefficient * expr` to `monomials`, if it can be written as such.
fn expand<A: Algebra>(
    evaluator: &Evaluator<'_, A, impl Fn(usize, isize) -> A::Value>,
    expr: &Expr,
    coefficient: Sum,
    folded: bool,
    monomials: &mut Vec<Monomial>,
) -> Option<()> {
    let factors = match (expr, evaluator.problem.formula()) {
        (Expr::Scaled(index, _), _) if evaluator.scalars[*index].is_zero() => return Some(()),
        (Expr::Scaled(index, value), _) => {
            let scalar = wrapping(evaluator.algebra.whole(evaluator.scalar(*index))?);
            return expand(evaluator, value, coefficient * scalar, folded, monomials);
        }
        (Expr::Binary(BinaryOp::Add, left, right), _) => {
            expand(evaluator, left, coefficient, folded, monomials)?;
            return expand(evaluator, right, coefficient, folded, monomials);
        }
        (Expr::Accumulator, Formula::Reduce { op: ReduceOp::Sum, term, .. }) => {
            return expand(evaluator, term, coefficient, true, monomials);
        }
        (Expr::Accumulator, Formula::Contract { factors, .. }) => factors.iter().collect(),
        (Expr::Binary(BinaryOp::Mul, left, right), _) => vec![&**left, &**right],
        _ => vec![expr],
    };
    let factors = factors.into_iter().map(|factor| tabulate(evaluator, factor));
    let folded = folded || *expr == Expr::Accumulator;
    monomials.push(Monomial { coefficient, factors: factors.collect::<Option<_>>()?, folded });
    Some(())
}

fn tabulate<A: Algebra>(
    evaluator: &Evaluator<'_, A, impl Fn(usize, isize) -> A::Value>,
    expr: &Expr,
) -> Option<Factor> {
    let (&[input], false) = (&expr.inputs()[..], expr.contains(&Expr::Accumulator)) else {
        return None;
    };
    let offsets = evaluator.problem.inputs()[input].layout.span().take(PERIOD);
    let values = offsets.map(|offset| {
        evaluator.algebra.whole(evaluator.term(expr, &[offset; MAX_INPUTS])).map(wrapping)
    });
    Some(Factor { input, values: values.collect::<Option<_>>()? })
}
