//! Folds from left to right, which keep track of how far another order of folding may stray.

use num_complex::Complex64;
use wootz_core::array::{ArrayProblem, Fold};
use wootz_core::{DType, ReduceOp, Result, Scalar};

use super::cxx::{Operator, find_operator};
use super::expected::{Demand, Expected};
use super::items::Items;
use super::order::natural;
use crate::number::{Number, whole_number_limit};

/// The least and the greatest value of a real type.
#[inline(always)]
pub(super) fn far_ends(dtype: DType) -> [Number; 2] {
    let bits = if dtype == DType::Bool { 1 } else { 8 * dtype.size() };
    if !dtype.is_integral() {
        [f64::NEG_INFINITY, f64::INFINITY].map(Number::real)
    } else if dtype.is_signed_integer() {
        [-1 << (bits - 1), (1 << (bits - 1)) - 1].map(Number::Integer)
    } else {
        [0, (1 << bits) - 1].map(Number::Integer)
    }
}

/// The fold of the terms so far.
#[derive(Clone)]
pub(super) struct Running {
    accumulator: DType,
    state: State,
}

#[derive(Clone)]
enum State {
    Custom(Operator, Option<Vec<Number>>),
    /// Integers, and the least or greatest of anything: the order makes no difference.
    Exact(ReduceOp, Number),
    Rounded(Rounded),
}

impl Running {
    /// With no terms, but for `initial` if it is not empty.
    pub(super) fn new(problem: &ArrayProblem, fold: &Fold, initial: &[Scalar]) -> Result<Self> {
        let accumulator = problem.accumulator();
        let state = match *fold {
            Fold::Custom(ref source) => State::Custom(find_operator(source)?, None),
            Fold::Builtin(op @ (ReduceOp::Min | ReduceOp::Max)) => {
                State::Exact(op, far_ends(accumulator)[usize::from(op == ReduceOp::Min)])
            }
            Fold::Builtin(op) if accumulator.is_integral() => {
                State::Exact(op, Number::Integer((op == ReduceOp::Prod).into()))
            }
            Fold::Builtin(op) => State::Rounded(Rounded::new(op)),
        };
        let mut running = Self { accumulator, state };
        if !initial.is_empty() {
            let number = |scalar: &Scalar| match scalar.to_integer() {
                Some(integer) if accumulator.is_integral() => Number::Integer(integer),
                _ => Number::Float(scalar.to_complex()),
            };
            running.push_item(&Vec::from_iter(initial.iter().map(number)));
        }
        Ok(running)
    }

    pub(super) fn push(&mut self, values: &Items, index: usize) {
        match values.width {
            1 => self.push_item(&[values.number(index)]),
            _ => self.push_item(&values.numbers(index)),
        }
    }

    fn push_item(&mut self, item: &[Number]) {
        let convert = |number: &Number| number.stored_as(self.accumulator);
        match &mut self.state {
            State::Custom(operator, value) => {
                let item: Vec<_> = item.iter().map(convert).collect();
                *value = Some(match value {
                    Some(earlier) => operator(earlier, &item).iter().map(convert).collect(),
                    None => item,
                });
            }
            State::Exact(op, value) => *value = convert(&join(*op, *value, convert(&item[0]))),
            State::Rounded(rounded) => rounded.push(convert(&item[0]).to_complex()),
        }
    }

    pub(super) fn store(&self, output: &mut Expected, index: usize) {
        match &self.state {
            State::Custom(_, value) => {
                let value = value.as_ref().expect("a custom fold of no terms has an initial value");
                output.put(index, value, Demand::Value);
            }
            &State::Exact(_, value) => output.put(index, &[value], Demand::Value),
            State::Rounded(rounded) => {
                let (center, error) = rounded.result(self.accumulator);
                let demand = error.map_or(Demand::Anything, |error| Demand::Near { center, error });
                output.put(index, &[Number::Float(center)], demand);
            }
        }
    }
}

fn join(op: ReduceOp, a: Number, b: Number) -> Number {
    let is_positive = |number: Number| number.to_complex().re.is_sign_positive();
    let order = natural(a, b).then(is_positive(a).cmp(&is_positive(b)));
    match op {
        ReduceOp::Sum => Number::Integer(a.to_integer() + b.to_integer()),
        ReduceOp::Prod => Number::Integer(a.to_integer().wrapping_mul(b.to_integer())),
        _ if a.is_nan() => a,
        _ if b.is_nan() => b,
        _ if order.is_lt() == (op == ReduceOp::Min) => a,
        _ => b,
    }
}

/// A floating-point sum, mean or product.
#[derive(Clone)]
struct Rounded {
    op: ReduceOp,
    value: Complex64,
    terms: f64,
    /// Of a sum, the finite terms' magnitudes; of a product, those of their binary logarithms.
    size: f64,
    /// Whether all terms of a sum are whole, or all of a product are powers of two.
    simple: bool,
}

impl Rounded {
    fn new(op: ReduceOp) -> Self {
        let value = f64::from(op == ReduceOp::Prod).into();
        Self { op, value, terms: 0.0, size: 0.0, simple: true }
    }

    fn push(&mut self, term: Complex64) {
        let size = if self.op == ReduceOp::Prod {
            // A complex product would turn the zero beside a real infinity into NaN.
            let is_real = self.value.im == 0.0 && term.im == 0.0;
            self.value = if is_real { (self.value.re * term.re).into() } else { self.value * term };
            self.simple &= is_real && term.re.to_bits() << 12 == 0;
            term.norm().log2().abs()
        } else {
            self.value += term;
            self.simple &= term.re.round() == term.re && term.im.round() == term.im;
            term.l1_norm()
        };
        self.terms += 1.0;
        self.size += if size.is_finite() { size } else { 0.0 };
    }

    /// The value and its textbook error bound, unless some order of folding may overflow.
    fn result(&self, accumulator: DType) -> (Complex64, Option<f64>) {
        let limit = whole_number_limit(accumulator);
        let most_exponent = if limit > 1e10 { 1020.0 } else { 124.0 };
        // The reference's own rounding counts too.
        let unit = 1.0 / limit + f64::EPSILON / 2.0;
        let relative = |roundings: f64| (roundings * unit).exp_m1();
        let (value, error, exponent) = if self.op == ReduceOp::Prod {
            let roundings = self.terms * if accumulator.is_complex() { 3.0 } else { 1.0 };
            let error = if self.simple { 0.0 } else { relative(roundings) * self.value.norm() };
            (self.value, error, self.size)
        } else {
            let is_exact = self.simple && self.size <= limit;
            let error = if is_exact { 0.0 } else { relative(self.terms) * self.size };
            (self.value, error, self.size.log2())
        };
        let (value, error) = if self.op == ReduceOp::Mean {
            (value / self.terms, (error + relative(3.0) * value.l1_norm()) / self.terms)
        } else {
            (value, error)
        };
        let error = if error.is_finite() { error } else { 0.0 };
        let value = if accumulator.is_complex() { value } else { value.re.into() };
        // Which parts of a complex product an infinity or NaN spoils depends on the order.
        // A mean's complex division spoils both, as NumPy's does.
        let is_spoilt = self.op != ReduceOp::Sum && accumulator.is_complex() && !value.is_finite();
        (value, (exponent <= most_exponent && !is_spoilt).then_some(error))
    }
}
