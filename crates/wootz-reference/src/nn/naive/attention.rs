//! Attention and its gradient, one score at a time.

use wootz_core::DType;
use wootz_core::nn::{Attention, Role};

use super::softmax::Denominator;
use super::{Given, Memo, Oracle, Sum, equal};
use crate::nn::tensor::{Tensor, position};
use crate::number::whole_number_limit;

const FEATURES: usize = 3;

struct Scores<'a> {
    given: &'a Given<'a>,
    causal: Option<isize>,
    q: &'a Tensor,
    k: &'a Tensor,
    v: &'a Tensor,
    bias: Option<&'a Tensor>,
    scale: f64,
    /// The heads of queries for each head of keys.
    group: usize,
    keys: usize,
    /// The relative error of rounding a weight to the operands' type...
    weight_unit: f64,
    /// ...and the absolute error, where it is subnormal.
    weight_floor: f64,
}

impl<'a> Scores<'a> {
    fn new(given: &'a Given<'a>, options: Attention) -> Self {
        let [q, k, v] = [Role::Q, Role::K, Role::V].map(|role| given.input(role));
        Self {
            given,
            causal: options.causal,
            q,
            k,
            v,
            bias: given.find(Role::Bias),
            scale: given.scalar(0),
            group: q.shape()[1] / k.shape()[1].max(1),
            keys: k.shape()[2],
            weight_unit: 1.0 / whole_number_limit(q.dtype()),
            weight_floor: match q.dtype() {
                DType::F16 => 2_f64.powi(-24),
                _ => 8.0 * given.floats.smallest,
            },
        }
    }

    fn row_number(&self, row: [usize; 3]) -> usize {
        position(self.q.shape(), &row)
    }

    fn key(&self, [b, h, _]: [usize; 3], j: usize) -> [usize; 3] {
        [b, h / self.group, j]
    }

    fn kept(&self, row: [usize; 3], j: usize) -> f64 {
        self.given.kept(self.row_number(row) * self.keys.next_multiple_of(4) + j)
    }

    /// Tensor cores truncate, which doubles the error of a sum.
    fn dot(&self, a: &Tensor, i: [usize; 3], b: &Tensor, j: [usize; 3]) -> Sum {
        let sum = Sum::of(a.line(&i, FEATURES).zip(b.line(&j, FEATURES)).map(|(x, y)| x * y));
        Sum { inherited: sum.error(self.given), ..sum }
    }

    /// The score and its error. It is -∞ where the key is hidden.
    fn score(&self, row @ [b, h, i]: [usize; 3], j: usize) -> [f64; 2] {
        let bias = match self.bias.map(|bias| (bias.dtype(), bias.value(&[b, h, i, j]))) {
            Some((DType::Bool, allowed)) => allowed.ln(),
            other => other.map_or(0.0, |(_, bias)| bias),
        };
        if bias == f64::NEG_INFINITY
            || self.causal.is_some_and(|causal| j as isize - i as isize > causal)
        {
            return [f64::NEG_INFINITY, 0.0];
        }
        let dot = self.dot(self.q, row, self.k, self.key(row, j));
        let error = self.scale.abs() * dot.error(self.given) + 4.0 * self.given.unit * bias.abs();
        [self.scale * dot.value + bias, error]
    }

    /// `exp(score - log_sum)`, and its error once it is rounded.
    fn weight(&self, [score, error]: [f64; 2], [log_sum, log_error]: [f64; 2]) -> [f64; 2] {
        if score == f64::NEG_INFINITY || log_sum == f64::NEG_INFINITY {
            return [0.0; 2];
        }
        let weight = (score - log_sum).exp();
        let relative =
            error + log_error + self.given.exponentiating(score, log_sum) + self.weight_unit;
        [weight, weight * relative + self.weight_floor]
    }

    /// The sum of some values, each times an estimate.
    fn combine(&self, terms: impl Iterator<Item = ([f64; 2], f64)>) -> super::Expected {
        let mut sum = Sum::default();
        for ([weight, error], value) in terms.filter(|(weight, _)| *weight != [0.0; 2]) {
            sum.add(weight * value, error * value.abs());
        }
        sum.inherited = sum.error(self.given);
        sum.expected(self.given)
    }
}

pub(super) fn forward<'a>(given: &'a Given<'a>, options: Attention) -> Oracle<'a> {
    let (scores, rows) = (Scores::new(given, options), Memo::new());
    Box::new(move |role, index| {
        let row @ [b, h, _] = [index[0], index[1], index[2]];
        let shared = rows.get(scores.row_number(row), || {
            let all = Vec::from_iter((0..scores.keys).map(|j| scores.score(row, j)));
            let log_sum = Denominator::of(given, &all).logarithm(given);
            let weight = |j| scores.weight(all[j], log_sum).map(|part| part * scores.kept(row, j));
            (log_sum, Vec::from_iter((0..scores.keys).map(weight)))
        });
        match (role, &*shared) {
            (Role::Y, (_, weights)) => {
                let values = scores.v.line(&[b, h / scores.group, 0, index[3]], 2);
                scores.combine(weights.iter().copied().zip(values))
            }
            (_, &([log_sum, _], _)) if !log_sum.is_finite() => equal(log_sum),
            (_, &([log_sum, error], _)) => given.near(log_sum, error),
        }
    })
}

/// What one query and one key add to the gradients. Each part comes with its error.
#[derive(Clone, Copy)]
struct Pair {
    /// After dropout.
    weight: [f64; 2],
    /// The gradient of the score.
    score: [f64; 2],
    /// That of the product of the query and the key.
    product: [f64; 2],
}

pub(super) fn gradient<'a>(given: &'a Given<'a>, options: Attention) -> Oracle<'a> {
    let scores = Scores::new(given, options);
    let [y, dy, log_sums] = [Role::Y, Role::DY, Role::LogSumExp].map(|role| given.input(role));
    let (means, rows, columns) = (Memo::new(), Memo::new(), Memo::new());
    Box::new(move |role, index| {
        let pair = |row: [usize; 3], j: usize| {
            let [p, p_error] = scores.weight(scores.score(row, j), [log_sums.value(&row), 0.0]);
            if p_error == 0.0 {
                return Pair { weight: [0.0; 2], score: [0.0; 2], product: [0.0; 2] };
            }
            let mean = means.get(scores.row_number(row), || scores.dot(dy, row, y, row));
            let (kept, dp) =
                (scores.kept(row, j), scores.dot(dy, row, scores.v, scores.key(row, j)));
            let excess = kept * dp.value - mean.value;
            // The mean may instead be taken over the weights, which leaves out the rounding of Y.
            let excess_error =
                kept * dp.error(given) + mean.error(given) + scores.weight_unit * mean.magnitude;
            let ds = p * excess;
            let error = p_error * excess.abs()
                + (p + p_error) * excess_error
                + scores.weight_unit * ds.abs()
                + scores.weight_floor;
            let product = [ds * scores.scale, error * scores.scale.abs() + scores.weight_floor];
            Pair { weight: [p * kept, p_error * kept], score: [ds, error], product }
        };
        let (place @ [b, head, j], last) = ([index[0], index[1], index[2]], index[3]);
        if matches!(role, Role::DQ | Role::DBias) {
            let row = rows.get(scores.row_number(place), || {
                Vec::from_iter((0..scores.keys).map(|j| pair(place, j)))
            });
            if role == Role::DBias {
                return scores.combine([(row[last].score, 1.0)].into_iter());
            }
            let keys = scores.k.line(&[b, head / scores.group, 0, last], 2);
            return scores.combine(row.iter().map(|pair| pair.product).zip(keys));
        }
        let heads = head * scores.group..(head + 1) * scores.group;
        let queries = heads.flat_map(|h| (0..scores.q.shape()[2]).map(move |i| [b, h, i]));
        let column = columns.get(position(scores.k.shape(), &place), || {
            Vec::from_iter(queries.clone().map(|row| pair(row, j)))
        });
        scores.combine(column.iter().zip(queries).map(|(pair, [b, h, i])| match role {
            Role::DK => (pair.product, scores.q.value(&[b, h, i, last])),
            _ => (pair.weight, dy.value(&[b, h, i, last])),
        }))
    })
}
