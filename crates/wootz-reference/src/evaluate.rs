//! One output element, straight from the formula.

use wootz_core::tensor::{Formula, MAX_INPUTS, TensorProblem};
use wootz_core::{BinaryOp, Expr, MAX_RANK, ReduceOp, Scalar};

use crate::algebra::Algebra;
use crate::number::Number;
use crate::walk::Walk;

/// What gives expressions their values.
pub(crate) struct Terms<'a, A, Load> {
    pub(crate) algebra: &'a A,
    pub(crate) scalars: &'a [Scalar],
    /// Takes an input's index and an offset in elements.
    pub(crate) load: Load,
}

/// A problem with its scalars and a way to read its inputs.
pub(crate) struct Evaluator<'a, A, Load> {
    pub(crate) problem: &'a TensorProblem,
    terms: Terms<'a, A, Load>,
    kept: Walk,
    folded: Walk,
}

impl<'a, A, Load> std::ops::Deref for Evaluator<'a, A, Load> {
    type Target = Terms<'a, A, Load>;

    fn deref(&self) -> &Self::Target {
        &self.terms
    }
}

impl<'a, A: Algebra, Load: Fn(usize, isize) -> A::Value> Evaluator<'a, A, Load> {
    pub(crate) fn new(
        problem: &'a TensorProblem,
        algebra: &'a A,
        scalars: &'a [Scalar],
        load: Load,
    ) -> Self {
        let mut folded = problem.folded().to_vec();
        folded.retain(|&(_, extent)| extent != 1);
        let folded = Walk::new(&folded, problem.inputs());
        let kept = Walk::new(problem.kept(), problem.inputs());
        Self { problem, terms: Terms { algebra, scalars, load }, kept, folded }
    }

    /// The output element that comes at `position` in row-major order.
    pub(crate) fn element(&self, position: usize) -> A::Value {
        let mut offsets = [0; MAX_INPUTS];
        let offsets = &mut offsets[..self.problem.inputs().len()];
        for (input, offset) in offsets.iter_mut().enumerate() {
            *offset = self.kept.offset(input, position);
        }
        match self.problem.formula() {
            Formula::Map { value } => self.expression(value, offsets, None),
            Formula::Reduce { op, term, epilogue } => {
                let folded = self.fold(*op, offsets, |at| self.term(term, at));
                self.expression(epilogue, offsets, Some(folded))
            }
            Formula::Contract { factors, epilogue } => self.contract(factors, epilogue, offsets),
        }
    }

    fn contract(&self, [a, b]: &[Expr; 2], epilogue: &Expr, offsets: &mut [isize]) -> A::Value {
        let algebra = self.algebra;
        let product = |at: &_| algebra.product(self.term(a, at), self.term(b, at));
        let sum = self.fold(ReduceOp::Sum, offsets, product);
        let result = self.expression(epilogue, offsets, Some(sum));
        // A device may scale and add each block of the sum by itself, so an exact sum makes a
        // blend no more accurate, unless the whole blend is exact.
        let spoilt = algebra.whole(sum).is_some() && algebra.whole(result).is_none();
        if !spoilt || epilogue.as_blend().is_none() {
            return result;
        }
        let sum = self.fold(ReduceOp::Sum, offsets, |at| algebra.inexact(product(at)));
        self.expression(epilogue, offsets, Some(sum))
    }

    /// Goes once round the folded labels, which brings `offsets` back to where they were.
    fn fold(
        &self,
        op: ReduceOp,
        offsets: &mut [isize],
        term: impl Fn(&[isize]) -> A::Value,
    ) -> A::Value {
        let count = self.folded.len();
        // A count that fits in `usize` has fewer than 64 factors above one.
        let mut index = [0; MAX_RANK];
        let index = &mut index[..if count == 0 { 0 } else { self.folded.rank() }];
        let terms = (0..count).map(|_| {
            let value = term(offsets);
            self.folded.advance(index, offsets);
            value
        });
        self.algebra.fold(op, terms)
    }
}

impl<A: Algebra, Load: Fn(usize, isize) -> A::Value> Terms<'_, A, Load> {
    /// An expression with no accumulator in it.
    #[inline(always)]
    pub(crate) fn term(&self, expr: &Expr, offsets: &[isize]) -> A::Value {
        match expr {
            Expr::Input(input) => (self.load)(*input, offsets[*input]),
            _ => self.expression(expr, offsets, None),
        }
    }

    /// The scalar with this index.
    pub(crate) fn scalar(&self, index: usize) -> A::Value {
        let scalar = self.scalars[index];
        let number =
            scalar.to_integer().map_or(Number::Float(scalar.to_complex()), Number::Integer);
        self.algebra.load(number)
    }

    pub(crate) fn expression(
        &self,
        expr: &Expr,
        at: &[isize],
        accumulator: Option<A::Value>,
    ) -> A::Value {
        let inner = |expr| self.expression(expr, at, accumulator);
        match expr {
            Expr::Input(input) => (self.load)(*input, at[*input]),
            Expr::Accumulator => accumulator.expect("only an epilogue reads the accumulator"),
            Expr::Constant(bits) => self.algebra.load(Number::real(f64::from_bits(*bits))),
            Expr::Scaled(index, _) if self.scalars[*index].is_zero() => {
                self.algebra.load(Number::Integer(0))
            }
            Expr::Scaled(index, value) if self.scalars[*index].is_one() => inner(value),
            Expr::Scaled(index, value) => {
                self.algebra.binary(BinaryOp::Mul, self.scalar(*index), inner(value))
            }
            Expr::Unary(op, value) => self.algebra.unary(*op, inner(value)),
            Expr::Binary(op, left, right) => self.algebra.binary(*op, inner(left), inner(right)),
            Expr::Activate(function, x) => self.algebra.activation(*function, inner(x), None),
            Expr::ActivationGradient(function, x, dy) => {
                self.algebra.activation(*function, inner(x), Some(inner(dy)))
            }
        }
    }
}

/// Which inputs a run with these scalars may read.
pub(crate) fn inputs_read(problem: &TensorProblem, scalars: &[Scalar]) -> Vec<usize> {
    let (terms, last) = problem.formula().parts();
    let all_terms = terms
        .iter()
        .cloned()
        .fold(Expr::constant(1.0), |product, term| product.binary(BinaryOp::Mul, term));
    let without_zeros = last.with_accumulator(&all_terms).rewrite(&|node| match node {
        Expr::Scaled(index, _) if scalars[index].is_zero() => Expr::constant(0.0),
        other => other,
    });
    without_zeros.inputs()
}
