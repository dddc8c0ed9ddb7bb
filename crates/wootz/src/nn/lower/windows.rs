//! Sliding windows, pooling and resampling.

use wootz_core::invalid;
use wootz_core::nn::Role::{DX, DY, Indices, X, Y};
use wootz_core::nn::{Pool, PoolAxis, PoolKind, Primitive, Resample, Sampling, Window};

use super::Lowering;
use super::term::{term, total};
use crate::nn::Interpolation;
use crate::nn::recipe::Options;
use crate::steps::Slot;
use crate::{DType, DeviceKind, Result};

/// Keeps the arithmetic on extents far from overflow.
const LONGEST_STEP: usize = 1 << 60;

/// An option's entry for one of so many axes, if it was given.
pub(super) fn entry<T: Copy>(
    name: &str,
    list: &[T],
    axis: usize,
    axes: usize,
) -> Result<Option<T>> {
    match list {
        [] | [_] => Ok(list.first().copied()),
        _ if list.len() == axes => Ok(Some(list[axis])),
        _ => Err(invalid!("the {name} has {} entries, for {axes} spatial axes", list.len())),
    }
}

/// The batch and the channels, and then the spatial extents.
pub(super) fn spatial(x: &Slot) -> Result<([usize; 2], &[usize])> {
    match x.leading("input")? {
        parts @ (_, [_] | [_, _] | [_, _, _]) => Ok(parts),
        _ => Err(invalid!(
            "the input has shape {:?}, but needs a batch, channels and 1 to 3 more axes",
            x.shape()
        )),
    }
}

/// A kernel's way along one axis.
pub(super) struct Slide {
    pub window: Window,
    after: isize,
    /// From the first tap to the last, less the padding.
    reach: i128,
}

impl Slide {
    pub fn new(
        options: &Options,
        [axis, axes]: [usize; 2],
        taps: usize,
        usual_stride: usize,
    ) -> Result<Self> {
        let stride = entry("stride", &options.stride, axis, axes)?.unwrap_or(usual_stride);
        let dilation = entry("dilation", &options.dilation, axis, axes)?.unwrap_or(1);
        let [before, after] = entry("padding", &options.padding, axis, axes)?.unwrap_or_default();
        if [taps, stride, dilation].iter().any(|number| !(1..=LONGEST_STEP).contains(number)) {
            return Err(invalid!(
                "a window cannot have {taps} taps, stride {stride} and dilation {dilation}"
            ));
        }
        let reach = dilation as i128 * (taps as i128 - 1) + 1 - before as i128 - after as i128;
        Ok(Self { window: Window { stride, dilation, before }, after, reach })
    }

    pub fn outputs(&self, inputs: usize, ceil: bool) -> Result<usize> {
        let (inputs, stride) = (inputs as i128, self.window.stride as i128);
        let mut last = (inputs - self.reach + if ceil { stride - 1 } else { 0 }).div_euclid(stride);
        if ceil && last * stride >= inputs + self.window.before as i128 {
            last -= 1;
        }
        if last < 0 {
            return Err(invalid!(
                "a window needs at least {} inputs with this padding, but there are {inputs}",
                self.reach
            ));
        }
        counted(inputs, last + 1)
    }

    /// Of a transposed convolution, which is lengthened by `more`.
    pub fn transposed_outputs(&self, inputs: usize, more: usize) -> Result<usize> {
        let count = (inputs as i128 - 1) * self.window.stride as i128 + self.reach + more as i128;
        counted(inputs as i128, count)
    }
}

fn counted(inputs: i128, outputs: i128) -> Result<usize> {
    usize::try_from(outputs)
        .map_err(|_| invalid!("an axis of {inputs} inputs would have {outputs} outputs"))
}

impl Lowering<'_> {
    pub(super) fn pool(&mut self, is_max: bool, is_adaptive: bool, sizes: &[usize]) -> Result<()> {
        let (options, x) = (self.options, self.take("input")?);
        let (leading, inputs) = spatial(&x)?;
        let (mut shape, mut axes) = (leading.to_vec(), Vec::new());
        for (axis, &extent) in inputs.iter().enumerate() {
            let size = size(sizes, axis, inputs.len())?;
            if is_adaptive {
                shape.push(size);
                axes.push(PoolAxis::Adaptive);
                continue;
            }
            let slide = Slide::new(options, [axis, inputs.len()], size, size)?;
            let Slide { window, after, .. } = slide;
            if window.before.min(after) < 0 {
                return Err(invalid!(
                    "a pool cannot have the padding {:?}",
                    [window.before, after]
                ));
            }
            shape.push(slide.outputs(extent, options.ceil)?);
            axes.push(PoolAxis::Sliding { window, size, after: after as usize });
        }
        let kind = match options.divisor {
            _ if is_max => PoolKind::Max,
            Some(divisor) => PoolKind::DividedBy(divisor),
            None if options.count_padding => PoolKind::PaddedAverage,
            None => PoolKind::Average,
        };
        let y =
            (!self.is_gradient()).then(|| self.output(x.dtype, &shape, Some(&x))).transpose()?;
        let indices = if is_max {
            self.saved("tensor of indices", DType::I64, &shape, Some(&x))?
        } else {
            None
        };
        let (pool, indices) = (Pool { kind, axes }, (Indices, indices.as_ref()));
        // The CPU's pools go row by row, and a global one's rows are a few elements long.
        let is_mean = (is_adaptive, kind, self.steps.device.kind)
            == (true, PoolKind::Average, DeviceKind::Cpu)
            && x.dtype.is_float()
            && !x.layout.is_empty()
            && shape[2..].iter().all(|&extent| extent == 1);
        let count = is_mean.then(|| x.shape()[2..].iter().product::<usize>() as f64);
        match (&y, count) {
            (Some(y), Some(count)) => return self.sum_then(y, &x, total() / count),
            (Some(y), None) => {
                let outputs = [(Y, Some(y)), indices];
                return self.primitive(Primitive::Pool(pool), &[(X, Some(&x))], &outputs);
            }
            (None, _) => {}
        }
        let dy = self.take_dy(&shape)?;
        let Some(dx) = self.gradient_ordered(&x, x.or_if_broadcast(&dy))? else { return Ok(()) };
        if let Some(count) = count {
            let share = self.computed(&dy, term(&dy) / count)?;
            return self.set(&dx, &share);
        }
        self.primitive(
            Primitive::PoolGradient(pool),
            &[(DY, Some(&dy)), indices],
            &[(DX, Some(&dx))],
        )
    }

    pub(super) fn resample(&mut self, sizes: &[usize], interpolation: Interpolation) -> Result<()> {
        let x = self.take("input")?;
        let (leading, inputs) = spatial(&x)?;
        let (mut shape, mut ratios) = (leading.to_vec(), Vec::new());
        let sampling = match interpolation {
            Interpolation::Floor => Sampling::Floor,
            Interpolation::NearestExact => Sampling::Nearest,
            Interpolation::Linear => Sampling::LinearCentres,
            Interpolation::LinearCorners => Sampling::LinearCorners,
        };
        for (axis, &extent) in inputs.iter().enumerate() {
            let size = size(sizes, axis, inputs.len())?;
            let factor = entry("scale factor", &self.options.scale_factors, axis, inputs.len())?;
            let ratio = match (sampling, factor) {
                (Sampling::LinearCorners, _) if size <= 1 => 0.0,
                (Sampling::LinearCorners, _) => extent.saturating_sub(1) as f64 / (size - 1) as f64,
                (_, Some(factor)) => 1.0 / factor.get(),
                (_, None) => extent as f64 / size.max(1) as f64,
            };
            shape.push(size);
            ratios.push(ratio.to_bits());
        }
        let resample = Resample { sampling, ratios };
        if !self.is_gradient() {
            let y = self.output(x.dtype, &shape, Some(&x))?;
            return self.primitive(
                Primitive::Resample(resample),
                &[(X, Some(&x))],
                &[(Y, Some(&y))],
            );
        }
        let dy = self.take_dy(&shape)?;
        let Some(dx) = self.gradient_ordered(&x, x.or_if_broadcast(&dy))? else { return Ok(()) };
        self.primitive(
            Primitive::ResampleGradient(resample),
            &[(DY, Some(&dy))],
            &[(DX, Some(&dx))],
        )
    }
}

fn size(sizes: &[usize], axis: usize, axes: usize) -> Result<usize> {
    entry("size", sizes, axis, axes)?.ok_or_else(|| invalid!("the size has no entries"))
}
