//! Any one element of any output, straight from its formula, with a bound on a device's error.
//!
//! Elements are worked out on demand, so a sample of a huge result costs little. Bounds are to first
//! order in the unit roundoff, with room for the usual rearrangements of each formula.

mod attention;
mod convolution;
mod ctc;
mod lookup;
mod normalize;
mod sliding;
mod softmax;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use wootz_core::nn::{Dropping, NnProblem, Primitive, Role};
use wootz_core::{DType, Expr, Precision, Result, Scalar};

use super::tensor::{Tensor, find};
use crate::algebra::Algebra;
use crate::floats::{Estimate, Floats};
use crate::number::Number;

/// What an element must be.
#[derive(Clone, Copy, Debug)]
pub(super) enum Expected {
    /// These very bits once it is stored, or any NaN for a NaN.
    Exactly(Number),
    Near(Estimate),
}

impl Expected {
    pub(super) fn number(self) -> Number {
        match self {
            Self::Exactly(number) => number,
            Self::Near(estimate) => Number::Float(estimate.value),
        }
    }
}

/// Gives the element of the output with this role, at this index.
pub(super) type Oracle<'a> = Box<dyn Fn(Role, &[usize]) -> Expected + 'a>;

/// A problem, with one run's inputs and scalars.
pub(super) struct Given<'a> {
    problem: &'a NnProblem,
    tensors: &'a [Tensor],
    scalars: &'a [Scalar],
    dropping: Option<Dropping>,
    floats: Floats,
    /// The relative error of one operation.
    unit: f64,
}

impl<'a> Given<'a> {
    pub(super) fn new(
        problem: &'a NnProblem,
        tensors: &'a [Tensor],
        scalars: &'a [Scalar],
    ) -> Result<Self> {
        let (precision, dropping) = match problem.primitive() {
            Primitive::Convolution(convolution) => (convolution.precision, None),
            _ => (Precision::Full, scalars.last_chunk::<3>().map(|last| Dropping::new(last))),
        };
        let stored = [problem.inputs()[0].dtype];
        let floats = Floats::of(problem.arithmetic().dtype(), precision, &stored, true);
        let (unit, dropping) = (floats.unit, dropping.transpose()?);
        Ok(Self { problem, tensors, scalars, dropping, floats, unit })
    }

    pub(super) fn oracle(&self) -> Oracle<'_> {
        match self.problem.primitive() {
            Primitive::Convolution(options) => convolution::oracle(self, options),
            &Primitive::Attention(options) => attention::forward(self, options),
            &Primitive::AttentionGradient(options) => attention::gradient(self, options),
            Primitive::Pool(options) => sliding::pool(self, options),
            Primitive::PoolGradient(options) => sliding::pool_gradient(self, options),
            &Primitive::Normalize(options) => normalize::forward(self, options),
            &Primitive::NormalizeGradient(options) => normalize::gradient(self, options),
            &Primitive::Softmax { axis, log } => softmax::forward(self, axis, log),
            &Primitive::SoftmaxGradient { axis, log } => softmax::gradient(self, axis, log),
            Primitive::CrossEntropy => softmax::cross_entropy(self),
            Primitive::CrossEntropyGradient => softmax::cross_entropy_gradient(self),
            Primitive::Dropout => lookup::dropout(self),
            Primitive::Resample(options) => sliding::resample(self, options),
            Primitive::ResampleGradient(options) => sliding::resample_gradient(self, options),
            Primitive::Embedding => lookup::embedding(self),
            &Primitive::EmbeddingGradient { padding } => lookup::embedding_gradient(self, padding),
            Primitive::Pick => lookup::pick(self),
            Primitive::PickGradient => lookup::pick_gradient(self),
            &Primitive::Ctc { blank } => ctc::oracle(self, blank),
        }
    }

    /// What is wrong with `actual`, in words.
    pub(super) fn objection(
        &self,
        expected: Expected,
        dtype: DType,
        actual: Number,
    ) -> Option<String> {
        let wanted = match expected {
            Expected::Near(estimate) if self.floats.accepts(estimate, dtype, actual) => {
                return None;
            }
            Expected::Near(estimate) => self.floats.describe(estimate, dtype),
            Expected::Exactly(number) => {
                let number = number.stored_as(dtype);
                let sign = |number: Number| number.to_complex().re.is_sign_negative();
                if number == actual && sign(number) == sign(actual)
                    || number.is_nan() && actual.is_nan()
                {
                    return None;
                }
                format!("exactly {number}")
            }
        };
        Some(format!("is {actual}, but must be {wanted}"))
    }

    fn find(&self, role: Role) -> Option<&'a Tensor> {
        find(self.tensors, role)
    }

    fn input(&self, role: Role) -> &'a Tensor {
        &self.tensors[self.problem.input(role).0]
    }

    fn output_shape(&self, role: Role) -> &'a [usize] {
        self.problem.output(role).1.shape()
    }

    fn scalar(&self, index: usize) -> f64 {
        self.scalars[index].to_complex().re
    }

    /// What dropout multiplies this element by.
    fn kept(&self, element: usize) -> f64 {
        self.dropping.map_or(1.0, |one| if one.keeps(element as u64) { one.scale } else { 0.0 })
    }

    /// The relative error of a sum of so many terms and of a few operations around it. The worst case
    /// of a long sum would hide real faults, so that grows as a random walk does, with a wide margin.
    fn summing(&self, terms: usize) -> f64 {
        let terms = terms as f64;
        (terms.min(32.0 * terms.sqrt()) + 8.0) * self.unit
    }

    /// The relative error of `exp(x - shift)`, where each may be scaled to base 2 by itself.
    fn exponentiating(&self, x: f64, shift: f64) -> f64 {
        (8.0 + 4.0 * (x.abs() + shift.abs())) * self.unit
    }

    /// `value`, give or take `error` and an underflow. An error that is NaN allows anything.
    fn near(&self, value: f64, error: f64) -> Expected {
        let error = if error.is_nan() { f64::INFINITY } else { error + 8.0 * self.floats.smallest };
        Expected::Near(Estimate { value: value.into(), error })
    }
}

/// `value`, or for 0 the other zero.
fn equal(value: f64) -> Expected {
    Expected::Near(Estimate { value: value.into(), error: 0.0 })
}

/// Whether a run with these scalars may read this input.
pub(super) fn reads(problem: &NnProblem, scalars: &[Scalar], input: usize) -> bool {
    match problem.primitive() {
        Primitive::Convolution(convolution) if problem.inputs()[input].role == Role::Extra => {
            let without_zeros = convolution.epilogue.rewrite(&|node| match node {
                Expr::Scaled(index, _) if scalars[index].is_zero() => Expr::constant(0.0),
                other => other,
            });
            without_zeros.contains(&Expr::Input(input))
        }
        _ => true,
    }
}

/// A real sum, with the sum of its terms' magnitudes and of their errors.
#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    magnitude: f64,
    inherited: f64,
    terms: usize,
}

impl Sum {
    fn of(terms: impl Iterator<Item = f64>) -> Self {
        let mut sum = Self::default();
        terms.for_each(|term| sum.add(term, 0.0));
        sum
    }

    #[inline]
    fn add(&mut self, term: f64, error: f64) {
        self.value += term;
        self.magnitude += term.abs();
        self.inherited += error;
        self.terms += 1;
    }

    fn error(&self, given: &Given<'_>) -> f64 {
        self.inherited + given.summing(self.terms) * self.magnitude
    }

    fn expected(&self, given: &Given<'_>) -> Expected {
        match self.magnitude + self.inherited {
            reach if reach == 0.0 || !self.value.is_finite() => equal(self.value),
            _ => given.near(self.value, self.error(given)),
        }
    }
}

/// What several elements share, such as a row's sum, worked out once.
struct Memo<T>(RefCell<HashMap<usize, Rc<T>>>);

impl<T> Memo<T> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn get(&self, key: usize, make: impl FnOnce() -> T) -> Rc<T> {
        self.0.borrow_mut().entry(key).or_insert_with(|| Rc::new(make())).clone()
    }
}
