//! Which inputs each output reads along one axis, and with what weights.

use std::ops::Range;

use num_integer::Integer;
use wootz_core::nn::{Pool, PoolAxis, PoolKind, Resample, Sampling, Window};
use wootz_core::{Result, out_of_memory};

use super::Image;
use crate::nn::wide::Float;

/// One output's taps.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub first: usize,
    pub count: usize,
    /// Where its first weight is.
    weight: usize,
}

pub(super) struct Taps<T> {
    pub spans: Vec<Span>,
    /// From one tap's input to the next one's, and likewise for their weights.
    pub step: usize,
    weight_step: usize,
    weights: Vec<T>,
    /// What each output is divided by.
    pub divisors: Vec<T>,
}

fn table<E>(length: usize, entry: impl FnMut(usize) -> E) -> Result<Vec<E>> {
    let (mut table, bytes) = (Vec::new(), length.saturating_mul(size_of::<E>()));
    table.try_reserve_exact(length).map_err(|_| out_of_memory(bytes, "cpu"))?;
    table.extend((0..length).map(entry));
    Ok(table)
}

/// Those `i` of `0..count` for which `origin + i * step` lies in `0..end`.
pub(super) fn inside(origin: isize, step: usize, count: usize, end: isize) -> Range<usize> {
    let reaching = |bound: isize| ((bound - origin).max(0) as usize).div_ceil(step).min(count);
    reaching(0)..reaching(end).max(reaching(0))
}

/// The taps of depth, height and width, of which the problem has the last `given`.
fn three<T: Float>(
    given: usize,
    [x, y]: [&Image; 2],
    taps: &dyn Fn(usize, usize, usize) -> Result<Taps<T>>,
) -> Result<[Taps<T>; 3]> {
    let one = |axis: usize| match (axis + given).checked_sub(3) {
        Some(index) => taps(index, x.shape[2 + axis], y.shape[2 + axis]),
        None => Taps::unweighted(vec![Span { count: 1, ..Span::default() }], 1),
    };
    Ok([one(0)?, one(1)?, one(2)?])
}

impl<T: Float> Taps<T> {
    fn unweighted(spans: Vec<Span>, step: usize) -> Result<Self> {
        let divisors = table(spans.len(), |_| T::ONE)?;
        Ok(Self { spans, step, weight_step: 0, weights: vec![T::ONE], divisors })
    }

    /// An output's inputs and their weights.
    #[inline(always)]
    pub fn of(&self, output: usize) -> impl Iterator<Item = (usize, T)> {
        let span = self.spans[output];
        (0..span.count).map(move |tap| self.tap(span, tap))
    }

    /// One of those.
    #[inline(always)]
    pub fn tap(&self, Span { first, weight, .. }: Span, tap: usize) -> (usize, T) {
        (first + tap * self.step, self.weights[weight + tap * self.weight_step])
    }

    /// The inputs from the first to the last that these outputs read.
    pub fn reach(&self, outputs: Range<usize>) -> Range<usize> {
        let spans = self.spans[outputs].iter().filter(|span| span.count > 0);
        let end = spans.clone().map(|span| span.first + (span.count - 1) * self.step + 1).max();
        spans.map(|span| span.first).min().unwrap_or(0)..end.unwrap_or(0)
    }

    /// For each input, the outputs that read it. They must be evenly spaced.
    fn readers(&self, inputs: usize) -> Result<Vec<Span>> {
        let mut readers = table(inputs, |_| Span::default())?;
        for output in (0..self.spans.len()).rev() {
            for (input, _) in self.of(output) {
                readers[input] =
                    Span { first: output, count: readers[input].count + 1, weight: output };
            }
        }
        Ok(readers)
    }

    /// From `X` to `Y`, or else back.
    pub fn pool(pool: &Pool, images: [&Image; 2], back: bool) -> Result<[Self; 3]> {
        three(pool.axes.len(), images, &|index, inputs, outputs| {
            let window = |output: usize, end: isize, padded: bool| match pool.axes[index] {
                PoolAxis::Adaptive => {
                    let some = PoolAxis::adaptive(output, outputs, inputs);
                    Span { first: some.start, count: some.len(), weight: 0 }
                }
                PoolAxis::Sliding { window: Window { stride, dilation, before }, size, after } => {
                    let (origin, end) = match padded {
                        true => ((output * stride) as isize, end + before + after as isize),
                        false => ((output * stride) as isize - before, end),
                    };
                    let taps = inside(origin, dilation, size, end);
                    let first = (origin + (taps.start * dilation) as isize).max(0) as usize;
                    Span { first, count: taps.len(), weight: 0 }
                }
            };
            let (stride, step) = match pool.axes[index] {
                PoolAxis::Adaptive => (1, 1),
                PoolAxis::Sliding { window, .. } => (window.stride, window.dilation),
            };
            let spans = table(outputs, |output| window(output, inputs as isize, false))?;
            let mut taps = Self::unweighted(spans, step)?;
            for (output, divisor) in taps.divisors.iter_mut().enumerate() {
                let count = match pool.kind {
                    PoolKind::DividedBy(divisor) if index == 0 => divisor,
                    PoolKind::DividedBy(_) | PoolKind::Max => 1,
                    kind => window(output, inputs as isize, kind == PoolKind::PaddedAverage).count,
                };
                *divisor = T::from_constant(count.max(1) as f64);
            }
            if !back {
                return Ok(taps);
            }
            let step = step / step.gcd(&stride);
            let weights = table(outputs, |output| T::ONE / taps.divisors[output])?;
            Ok(Self {
                weights,
                weight_step: step,
                ..Self::unweighted(taps.readers(inputs)?, step)?
            })
        })
    }

    /// From `X` to `Y`, or else back.
    pub fn resample(options: &Resample, images: [&Image; 2], back: bool) -> Result<[Self; 3]> {
        three(options.ratios.len(), images, &|index, inputs, outputs| {
            let [ratio, half] = [f64::from_bits(options.ratios[index]), 0.5].map(T::from_constant);
            let is_linear = !matches!(options.sampling, Sampling::Floor | Sampling::Nearest);
            let mut weights = table(outputs.saturating_mul(2), |_| T::ONE)?;
            let spans = table(outputs, |output| {
                let own = T::from_constant(output as f64);
                let place: f64 = match options.sampling {
                    Sampling::Floor | Sampling::LinearCorners => own * ratio,
                    Sampling::Nearest => (own + half) * ratio,
                    Sampling::LinearCentres => (own + half) * ratio - half,
                }
                .into();
                let first = (place as usize).min(inputs.saturating_sub(1));
                let count = inputs.min(1) + usize::from(is_linear && first + 1 < inputs);
                if count == 2 {
                    let share = T::from_constant((place - first as f64).max(0.0));
                    weights[2 * output..][..2].copy_from_slice(&[T::ONE - share, share]);
                }
                Span { first, count, weight: 2 * output }
            })?;
            let taps = Self { weights, weight_step: 1, ..Self::unweighted(spans, 1)? };
            if !back {
                return Ok(taps);
            }
            let (mut readers, mut weights) =
                (taps.readers(inputs)?, table(2 * outputs, |_| T::ZERO)?);
            let mut used = 0;
            for (input, span) in readers.iter_mut().enumerate() {
                span.weight = used;
                for read in &taps.spans[span.first..][..span.count] {
                    weights[used] = taps.weights[read.weight + input - read.first];
                    used += 1;
                }
            }
            Ok(Self { weights, weight_step: 1, ..Self::unweighted(readers, 1)? })
        })
    }
}
