//! Attention.

use wootz_core::nn::Role::{Bias, DBias, DK, DQ, DV, DY, K, LogSumExp, Q, V, Y};
use wootz_core::nn::{Attention, Primitive};

use super::Lowering;
use crate::Result;
use crate::steps::Slot;

impl Lowering<'_> {
    pub(super) fn attention(&mut self) -> Result<()> {
        let options = self.options;
        let (q, k, v) = (self.take_float("query")?, self.take("key")?, self.take("value")?);
        let [b, h, l, e] = q.extents("query")?;
        let ([_, _, s, _], [_, _, _, width]) = (k.extents("key")?, v.extents("value")?);
        let (scores, shape) = ([b, h, l, s], [b, h, l, width]);
        let mask = options.mask.then(|| self.take("mask")).transpose()?;
        let bias = mask.as_ref().map(|mask| mask.broadcast("mask", &scores)).transpose()?;
        let scale = options.score_scale.map_or(1.0 / (e.max(1) as f64).sqrt(), |scale| scale.get());
        let dropout = options.dropout.is_some_and(|p| p.get() != 0.0);
        let attention = Attention { causal: options.causal, dropout };

        let y = match self.is_gradient() {
            true => self.take_shaped("output", &shape)?,
            false => self.output(q.dtype, &shape, Some(&q))?,
        };
        let sums = self.saved("log-sum-exp", q.wide(), &[b, h, l], None)?;
        let inputs = [(Q, Some(&q)), (K, Some(&k)), (V, Some(&v)), (Bias, bias.as_ref())];
        let results = [(Y, Some(&y)), (LogSumExp, sums.as_ref())];
        if !self.is_gradient() {
            self.primitive(Primitive::Attention(attention), &inputs, &results)?;
            return self.pass_scalars(&[scale], dropout.then_some(0));
        }

        let dy = self.take_dy(&shape)?;
        let [dq, dk, dv] =
            [self.gradient_or_room(&q)?, self.gradient_or_room(&k)?, self.gradient_or_room(&v)?];
        let dmask = mask.map(|mask| self.gradient_of(&mask)).transpose()?.flatten();
        let dbias = match &dmask {
            Some(dmask) if dmask.shape() != scores => {
                Some(self.temporary(q.wide(), &scores, None)?)
            }
            whole => whole.clone(),
        };
        let inputs = [&inputs[..], &results, &[(DY, Some(&dy))]].concat();
        let outputs = [(DQ, Some(&dq)), (DK, Some(&dk)), (DV, Some(&dv)), (DBias, dbias.as_ref())];
        self.primitive(Primitive::AttentionGradient(attention), &inputs, &outputs)?;
        self.pass_scalars(&[scale], dropout.then_some(0))?;
        match dmask.zip(dbias) {
            Some((dmask, dbias)) if dmask != dbias => self.sum(&dmask, &dbias),
            _ => Ok(()),
        }
    }

    /// The kernel computes all three gradients, wanted or not.
    fn gradient_or_room(&mut self, input: &Slot) -> Result<Slot> {
        self.gradient_of(input)?
            .map_or_else(|| self.temporary(input.dtype, input.shape(), Some(input)), Ok)
    }
}
