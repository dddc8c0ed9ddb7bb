//! Activations, quantisation, softmax and dropout.

use wootz_core::nn::Primitive;
use wootz_core::nn::Role::{DX, DY, X, Y};

use super::Lowering;
use super::term::{Term, term};
use crate::nn::Activation;
use crate::steps::Slot;
use crate::{Error, Result};

/// What a store into the type of `zero` then saturates.
pub(super) fn quantized(value: Term, scale: &Slot, zero: &Slot) -> Result<Term> {
    if !zero.dtype.is_integral() {
        return Err(Error::Type(format!("a zero point is an integer, not {}", zero.dtype)));
    }
    Ok((value / scale).apply(Activation::Round) + zero)
}

impl Lowering<'_> {
    pub(super) fn activation(&mut self, function: Activation) -> Result<()> {
        let x = self.take_float("input")?;
        if !self.is_gradient() {
            let y = self.output_like(&x)?;
            return self.set(&y, term(&x).apply(function));
        }
        let dy = self.take_dy(x.shape())?;
        self.gradient_of(&x)?.map_or(Ok(()), |dx| self.set(&dx, term(&x).back(function, &dy)))
    }

    pub(super) fn prelu(&mut self) -> Result<()> {
        let (x, given) = (self.take_float("input")?, self.take_float("slope")?);
        let slope = given.along("slope", 1, x.shape())?;
        let below = term(&x).apply(Activation::Clip { low: f64::NEG_INFINITY, high: 0.0 });
        if !self.is_gradient() {
            let y = self.output_like(&x)?;
            return self.set(&y, term(&x).apply(Activation::Relu) + below * &slope);
        }
        let dy = self.take_dy(x.shape())?;
        if let Some(dx) = self.gradient_of(&x)? {
            let is_above = term(1.0).only_where(&x);
            self.set(&dx, (is_above.clone() + (term(1.0) - is_above) * &slope) * &dy)?;
        }
        self.sum_gradient(Some(&given), slope.rank().saturating_sub(1), below * &dy)
    }

    pub(super) fn quantize(&mut self, axis: isize, is_inverse: bool) -> Result<()> {
        let x = self.take("input")?;
        let parameters = [self.take_float("scale")?, self.take("zero point")?];
        if self.is_gradient() {
            return Ok(());
        }
        let is_per_tensor = parameters.iter().all(|one| one.layout.len() == 1);
        let axis = if is_per_tensor { 0 } else { x.axis(axis)? };
        let scale = parameters[0].along("scale", axis, x.shape())?;
        let zero = parameters[1].along("zero point", axis, x.shape())?;
        let (dtype, value) = match is_inverse {
            true => (self.options.output_dtype.unwrap_or(scale.dtype), (term(&x) - &zero) * &scale),
            false => (zero.dtype, quantized(term(&x), &scale, &zero)?),
        };
        let y = self.output(dtype, x.shape(), Some(&x))?;
        self.set(&y, value)
    }

    pub(super) fn softmax(&mut self, axis: isize, log: bool) -> Result<()> {
        let x = self.take_float("input")?;
        let axis = x.axis(axis)?;
        if !self.is_gradient() {
            let y =
                self.output(self.options.output_dtype.unwrap_or(x.dtype), x.shape(), Some(&x))?;
            return self.primitive(
                Primitive::Softmax { axis, log },
                &[(X, Some(&x))],
                &[(Y, Some(&y))],
            );
        }
        let (y, dy) = (self.take_shaped("output", x.shape())?, self.take_dy(x.shape())?);
        let Some(dx) = self.gradient_ordered(&x, &y)? else { return Ok(()) };
        let inputs = [(Y, Some(&y)), (DY, Some(&dy))];
        self.primitive(Primitive::SoftmaxGradient { axis, log }, &inputs, &[(DX, Some(&dx))])
    }

    pub(super) fn dropout(&mut self) -> Result<()> {
        let x = self.take_float("input")?;
        if !self.is_gradient() {
            let y = self.output_like(&x)?;
            return self.drop_into(&y, &x, 0);
        }
        let dy = self.take_dy(x.shape())?;
        self.gradient_ordered(&x, &dy)?.map_or(Ok(()), |dx| self.drop_into(&dx, &dy, 0))
    }

    pub(super) fn drop_into(&mut self, y: &Slot, x: &Slot, draw: u64) -> Result<()> {
        self.primitive(Primitive::Dropout, &[(X, Some(x))], &[(Y, Some(y))])?;
        self.pass_scalars(&[], Some(draw))
    }
}
