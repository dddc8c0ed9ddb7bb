//! Normalisations.

use wootz_core::invalid;
use wootz_core::nn::Role::{DScale, DShift, DX, DY, Mean, Scale, Shift, Variance, X, Y};
use wootz_core::nn::{Normalization, Primitive};

use super::Lowering;
use super::term::{Term, term, total};
use crate::Result;
use crate::nn::Activation;
use crate::nn::recipe::Statistics;
use crate::steps::Slot;

/// The shapes of one normalisation: as the caller has them, and with one rank for the kernel.
struct Shapes {
    options: Normalization,
    data: Vec<usize>,
    parameters: [Vec<usize>; 2],
    statistics: [Vec<usize>; 2],
}

impl Shapes {
    fn new(over: Statistics, x: &Slot) -> Result<Self> {
        if !matches!(over, Statistics::LastAxes { .. }) {
            x.leading::<2>("input")?;
        }
        let (data, parameters, kept) = match over {
            Statistics::LastAxes { count, .. } => {
                let first = x.rank().checked_sub(count).ok_or_else(|| {
                    invalid!("an input of shape {:?} has no {count} last axes", x.shape())
                })?;
                (x.clone(), first..x.rank(), 0..first)
            }
            Statistics::Groups(groups) => (x.grouped(1, groups)?, 1..3, 0..2),
            Statistics::Instances => (x.clone(), 1..2, 0..2),
            Statistics::Batch => (x.clone(), 1..2, 1..2),
        };
        let data = data.shape().to_vec();
        let only = |axes: &std::ops::Range<usize>| {
            let extent = |axis| if axes.contains(&axis) { data[axis] } else { 1 };
            [data[axes.clone()].to_vec(), (0..data.len()).map(extent).collect()]
        };
        let (mut parameters, statistics) = (only(&parameters), only(&kept));
        if let Statistics::Groups(_) = over {
            parameters[0] = vec![x.shape()[1]];
        }
        let axes = (0..data.len()).filter(|axis| !kept.contains(axis)).map(|axis| 1 << axis).sum();
        let centred = !matches!(over, Statistics::LastAxes { centred: false, .. });
        Ok(Self { options: Normalization { axes, centred }, data, parameters, statistics })
    }
}

fn seen(slot: &Option<Slot>, shape: &[usize]) -> Result<Option<Slot>> {
    slot.as_ref().map(|slot| slot.viewed(shape)).transpose()
}

impl Lowering<'_> {
    pub(super) fn norm(&mut self, over: Statistics, epsilon: f64) -> Result<()> {
        let (options, x) = (self.options, self.take_float("input")?);
        let Shapes { options: normalization, data, parameters, statistics } =
            Shapes::new(over, &x)?;
        let scale = self.take_shaped_if(options.scale, "scale", &parameters[0])?;
        let bias = self.take_shaped_if(options.bias, "bias", &parameters[0])?;
        let mut running = Vec::new();
        for name in ["running mean", "running variance"] {
            running.extend(self.take_shaped_if(
                options.momentum.is_some(),
                name,
                &parameters[0],
            )?);
        }
        let y = (!self.is_gradient()).then(|| self.output_like(&x)).transpose()?;
        let mut statistic = |name| match self.saved(name, x.wide(), &statistics[0], None)? {
            None if !running.is_empty() => self.temporary(x.wide(), &statistics[1], None).map(Some),
            saved => seen(&saved, &statistics[1]),
        };
        let mean = if normalization.centred { statistic("mean")? } else { None };
        let variance = statistic("variance")?;
        let (values, factor) = (x.viewed(&data)?, seen(&scale, &parameters[1])?);
        let inputs = [(X, Some(&values)), (Scale, factor.as_ref())];
        let moments = [(Mean, mean.as_ref()), (Variance, variance.as_ref())];
        if let Some(y) = seen(&y, &data)? {
            let shift = seen(&bias, &parameters[1])?;
            let inputs = [&inputs[..], &[(Shift, shift.as_ref())]].concat();
            let outputs = [&[(Y, Some(&y))], &moments[..]].concat();
            self.primitive(Primitive::Normalize(normalization), &inputs, &outputs)?;
            self.pass_scalars(&[epsilon], None)?;
            return self.update_running(&running, mean.iter().chain(&variance), &x);
        }

        let dy = self.take_dy(x.shape())?.viewed(&data)?;
        let mut gradient = |input: Option<Slot>, shape: &[usize]| {
            seen(&input.map(|input| self.gradient_of(&input)).transpose()?.flatten(), shape)
        };
        let dx = gradient(Some(x.clone()), &data)?;
        let (dscale, dshift) = (gradient(scale, &parameters[1])?, gradient(bias, &parameters[1])?);
        let inputs = [&inputs[..], &moments, &[(DY, Some(&dy))]].concat();
        let outputs = [(DX, dx.as_ref()), (DScale, dscale.as_ref()), (DShift, dshift.as_ref())];
        if self.outputs.is_empty() {
            return Ok(());
        }
        self.primitive(Primitive::NormalizeGradient(normalization), &inputs, &outputs)?;
        self.pass_scalars(&[epsilon], None)
    }

    /// Blends the mean and the variance of `x`, averaged over any instances, into the running ones.
    fn update_running<'s>(
        &mut self,
        running: &[Slot],
        moments: impl Iterator<Item = &'s Slot>,
        x: &Slot,
    ) -> Result<()> {
        let Some(momentum) = self.options.momentum.map(|momentum| momentum.get()) else {
            return Ok(());
        };
        for (is_variance, (old, moment)) in
            [false, true].into_iter().zip(running.iter().zip(moments))
        {
            let count = x.layout.len().checked_div(moment.layout.len()).unwrap_or(0) as f64;
            if count < 2.0 {
                return Err(invalid!(
                    "running statistics need more than one value for each channel, but the input has shape {:?}",
                    x.shape()
                ));
            }
            let share = momentum / moment.shape()[0] as f64
                * if is_variance { count / (count - 1.0) } else { 1.0 };
            let (new, axes) = (self.output_like(old)?, x.rank() - 2);
            let blend = total() * share + term(&old.trailing(axes)?) * (1.0 - momentum);
            self.sum_then(&new.trailing(axes)?, moment, blend)?;
        }
        Ok(())
    }

    pub(super) fn batch_norm_inference(&mut self, epsilon: f64) -> Result<()> {
        let x = self.take_float("input")?;
        let ([_, channels], rest) = x.leading("input")?;
        let axes = rest.len();
        let mean = self.take_shaped("mean", &[channels])?.trailing(axes)?;
        let variance = self.take_shaped("variance", &[channels])?.trailing(axes)?;
        let scale = self.take_shaped_if(self.options.scale, "scale", &[channels])?;
        let bias = self.take_shaped_if(self.options.bias, "bias", &[channels])?;
        let deviation = (term(&variance) + epsilon).apply(Activation::Sqrt);
        let factor = self.temporary(x.wide(), mean.shape(), None)?;
        self.set(
            &factor,
            term(1.0).times(seen(&scale, mean.shape())?.as_ref()) / deviation.clone(),
        )?;
        let centred = term(&x) - &mean;
        if !self.is_gradient() {
            let y = self.output_like(&x)?;
            return self.set(&y, (centred * &factor).plus(seen(&bias, mean.shape())?.as_ref()));
        }
        let dy = self.take_dy(x.shape())?;
        if let Some(dscale) = scale.map(|scale| self.gradient_of(&scale)).transpose()?.flatten() {
            self.sum_then(&dscale.trailing(axes)?, centred * &dy, total() / deviation)?;
        }
        self.sum_gradient(bias.as_ref(), axes, &dy)?;
        self.gradient_of(&x)?.map_or(Ok(()), |dx| self.set(&dx, term(&dy) * &factor))
    }

    pub(super) fn local_response_norm(
        &mut self,
        size: usize,
        [alpha, beta, offset]: [f64; 3],
    ) -> Result<()> {
        let x = self.take_float("input")?;
        x.leading::<2>("input")?;
        if size == 0 {
            return Err(invalid!("a local response cannot have a window of size 0"));
        }
        let axes = Vec::from_iter(if self.options.within_channels { 2..x.rank() } else { 1..2 });
        let share = alpha / (size as f64).powi(axes.len() as i32);
        let sums = self.window_sums(&x, term(&x) * &x, &axes, [size / 2, (size - 1) / 2])?;
        let power = |exponent| {
            term(&sums).apply(Activation::Power { shift: offset, scale: share, exponent })
        };
        if !self.is_gradient() {
            let y = self.output_like(&x)?;
            return self.set(&y, power(-beta) * &x);
        }
        let dy = self.take_dy(x.shape())?;
        let Some(dx) = self.gradient_of(&x)? else { return Ok(()) };
        let pulls =
            self.window_sums(&x, power(-beta - 1.0) * &x * &dy, &axes, [(size - 1) / 2, size / 2])?;
        self.set(&dx, power(-beta) * &dy - term(&pulls) * &x * (2.0 * share * beta))
    }

    /// The sums of `terms` over windows that reach so far before and after each element of `like`.
    fn window_sums(
        &mut self,
        like: &Slot,
        terms: Term,
        axes: &[usize],
        [before, after]: [usize; 2],
    ) -> Result<Slot> {
        let mut shape = like.shape().to_vec();
        axes.iter().for_each(|&axis| shape[axis] = shape[axis].saturating_add(before + after));
        let padded = self.temporary(like.wide(), &shape, Some(like))?;
        let (mut inside, mut windows) = (padded.clone(), padded.clone());
        for &axis in axes {
            inside = inside.slice(axis, before..shape[axis] - after)?;
            windows = windows.windows(axis, before + after + 1)?;
        }
        self.set(&padded, 0.0)?;
        self.set(&inside, terms)?;
        let sums = self.temporary(like.wide(), like.shape(), Some(like))?;
        self.sum(&sums.trailing(axes.len())?, &windows)?;
        Ok(sums)
    }
}
