//! Softmax, its logarithm, and cross-entropy.

use wootz_core::nn::Role;

use super::{Given, Memo, Oracle, Sum, equal};
use crate::nn::tensor::{Tensor, position};

/// What the exponentials of a row are divided by: `exp(greatest) * sum`.
pub(super) struct Denominator {
    pub(super) greatest: f64,
    /// NaN if the row has a NaN or +∞, and 0 if it has nothing but -∞.
    pub(super) sum: f64,
    /// The sum's relative error.
    pub(super) error: f64,
}

impl Denominator {
    /// Takes each element with its error.
    pub(super) fn of(given: &Given<'_>, row: &[[f64; 2]]) -> Self {
        let greatest = row.iter().fold(f64::NEG_INFINITY, |greatest, &[x, _]| greatest.max(x));
        let mut sum = Sum::default();
        for &[x, error] in row.iter().filter(|[x, _]| *x != f64::NEG_INFINITY) {
            let term = (x - greatest).exp();
            sum.add(term, term * (error + given.exponentiating(x, greatest)));
        }
        Self { greatest, sum: sum.value, error: sum.error(given) / sum.value }
    }

    /// The logarithm, and its error.
    pub(super) fn logarithm(&self, given: &Given<'_>) -> [f64; 2] {
        let log = self.sum.ln();
        [self.greatest + log, self.error + given.exponentiating(self.greatest, 2.0 * log)]
    }
}

/// Tells the rows along `axis` apart.
fn row_key(tensor: &Tensor, index: &[usize], axis: usize) -> usize {
    let later: usize = tensor.shape()[axis + 1..].iter().product();
    position(tensor.shape(), index) - index[axis] * later
}

/// Gives each element of `X`'s softmax, and its error if it has one.
fn elements<'a>(
    given: &'a Given<'a>,
    axis: usize,
    log: bool,
) -> impl Fn(&[usize]) -> (f64, Option<f64>) + 'a {
    let (input, rows) = (given.input(Role::X), Memo::new());
    move |index| {
        let row = rows.get(row_key(input, index, axis), || {
            Denominator::of(given, &Vec::from_iter(input.line(index, axis).map(|x| [x, 0.0])))
        });
        let x = input.value(index);
        if row.sum.is_nan() || row.sum == 0.0 {
            return (f64::NAN, None);
        } else if x == f64::NEG_INFINITY {
            return (if log { x } else { 0.0 }, None);
        }
        let error = row.logarithm(given)[1] + given.exponentiating(x, 0.0);
        let y = x - row.greatest - row.sum.ln();
        if log { (y, Some(error)) } else { (y.exp(), Some(y.exp() * error)) }
    }
}

pub(super) fn forward<'a>(given: &'a Given<'a>, axis: usize, log: bool) -> Oracle<'a> {
    let elements = elements(given, axis, log);
    Box::new(move |_, index| {
        let (y, error) = elements(index);
        error.map_or(equal(y), |error| given.near(y, error))
    })
}

pub(super) fn cross_entropy<'a>(given: &'a Given<'a>) -> Oracle<'a> {
    let (logs, classes) = (elements(given, 1, true), given.input(Role::X).shape()[1]);
    Box::new(move |_, index| {
        let class = given.input(Role::Indices).place(index, classes);
        let (log, error) = class.map_or((0.0, None), |class| logs(&[index[0], class, index[2]]));
        error.map_or(equal(-log), |error| given.near(-log, error))
    })
}

pub(super) fn cross_entropy_gradient<'a>(given: &'a Given<'a>) -> Oracle<'a> {
    let chances = elements(given, 1, false);
    Box::new(move |_, index| {
        let ((chance, error), row) = (chances(index), [index[0], 0, index[2]]);
        let is_chosen = given.input(Role::Indices).place(&row, usize::MAX) == Some(index[1]);
        let (dy, chosen) = (given.input(Role::DY).value(&row), f64::from(is_chosen));
        let own = 4.0 * given.unit * (chance + chosen) + 8.0 * given.floats.smallest;
        match chance.is_nan() {
            true => equal(chance),
            false => given.near(dy * (chance - chosen), dy.abs() * (error.unwrap_or(0.0) + own)),
        }
    })
}

pub(super) fn gradient<'a>(given: &'a Given<'a>, axis: usize, log: bool) -> Oracle<'a> {
    let (output, gradient, rows) = (given.input(Role::Y), given.input(Role::DY), Memo::new());
    Box::new(move |_, index| {
        let sum = rows.get(row_key(output, index, axis), || {
            let pairs = output.line(index, axis).zip(gradient.line(index, axis));
            Sum::of(pairs.map(|(y, dy)| if log { dy } else { y * dy }))
        });
        let (y, dy) = (output.value(index), gradient.value(index));
        let own = 4.0 * given.unit * dy.abs();
        if !log {
            return given.near(y * (dy - sum.value), y.abs() * (own + sum.error(given)));
        }
        let spread = sum.error(given) + given.exponentiating(y.max(-1e3), 0.0) * sum.value.abs();
        let underflow = 8.0 * given.floats.smallest * sum.magnitude;
        given.near(dy - y.exp() * sum.value, own + y.exp() * spread + underflow)
    })
}
