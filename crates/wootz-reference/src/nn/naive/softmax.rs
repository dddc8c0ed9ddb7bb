//! Softmax and its logarithm.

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

pub(super) fn forward<'a>(given: &'a Given<'a>, axis: usize, log: bool) -> Oracle<'a> {
    let (input, rows) = (given.input(Role::X), Memo::new());
    Box::new(move |_, index| {
        let row = rows.get(row_key(input, index, axis), || {
            Denominator::of(given, &Vec::from_iter(input.line(index, axis).map(|x| [x, 0.0])))
        });
        let x = input.value(index);
        if row.sum.is_nan() || row.sum == 0.0 {
            return equal(f64::NAN);
        } else if x == f64::NEG_INFINITY {
            return equal(if log { x } else { 0.0 });
        }
        let error = row.logarithm(given)[1] + given.exponentiating(x, 0.0);
        let y = x - row.greatest - row.sum.ln();
        if log { given.near(y, error) } else { given.near(y.exp(), y.exp() * error) }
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
