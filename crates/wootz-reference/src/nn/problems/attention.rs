//! Attention.

use wootz_core::DType;
use wootz_core::nn::{Attention, NnProblem, Primitive, Role};

use super::{problem, row_major, wide};

/// The shape and options of attention.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    scores: [usize; 4],
    kv_heads: usize,
    width: usize,
    value_width: usize,
    bias: Option<DType>,
    options: Attention,
}

impl Heads {
    /// From `[batch, heads, queries, keys]` and the length of each query.
    pub fn new(scores: [usize; 4], width: usize) -> Self {
        let options = Attention { causal: None, dropout: false };
        Self { scores, kv_heads: scores[1], width, value_width: width, bias: None, options }
    }

    /// Fewer heads of keys and values than of queries.
    pub fn kv_heads(self, kv_heads: usize) -> Self {
        Self { kv_heads, ..self }
    }

    /// The length of each value.
    pub fn value_width(self, value_width: usize) -> Self {
        Self { value_width, ..self }
    }

    /// See [`Attention::causal`].
    pub fn causal(self, offset: isize) -> Self {
        Self { options: Attention { causal: Some(offset), ..self.options }, ..self }
    }

    /// Drops weights.
    pub fn dropout(self) -> Self {
        Self { options: Attention { dropout: true, ..self.options }, ..self }
    }

    /// A mask or a bias for every score.
    pub fn bias(self, dtype: DType) -> Self {
        Self { bias: Some(dtype), ..self }
    }

    /// The forward problem, with its log-sum-exp.
    pub fn problem(&self, dtype: DType) -> NnProblem {
        let Self { scores: [b, h, l, s], kv_heads: g, width: e, value_width: v, .. } = *self;
        let factors = [(Role::Q, [b, h, l, e]), (Role::K, [b, g, s, e]), (Role::V, [b, g, s, v])];
        let mut inputs = factors.map(|(role, shape)| row_major(role, dtype, &shape)).to_vec();
        inputs.extend(self.bias.map(|dtype| row_major(Role::Bias, dtype, &self.scores)));
        let outputs = vec![
            row_major(Role::Y, dtype, &[b, h, l, v]),
            row_major(Role::LogSumExp, wide(dtype), &[b, h, l]),
        ];
        problem(Primitive::Attention(self.options), inputs, outputs)
    }
}
