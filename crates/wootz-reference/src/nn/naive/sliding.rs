//! Pooling and resampling: along each axis, an output is linked to a few inputs.

use wootz_core::DType;
use wootz_core::nn::{Pool, PoolAxis, PoolKind, Resample, Role, Sampling};

use super::{Expected, Given, Oracle, Sum};
use crate::nn::tensor::{Tensor, for_each_index, position};
use crate::number::Number;

/// For each spatial axis and each place along it: places on the other side, with their weights.
struct Links(Vec<Vec<Vec<(usize, f64)>>>);

impl Links {
    /// From the outputs to the inputs, as `linked(axis, output)` says.
    fn new(y: &[usize], linked: impl Fn(usize, usize) -> Vec<(usize, f64)>) -> Self {
        let places = |axis: usize| if y[..2].contains(&0) { 0 } else { y[axis] };
        Self(
            (2..y.len()).map(|axis| (0..places(axis)).map(|o| linked(axis, o)).collect()).collect(),
        )
    }

    fn reversed(self, x: &[usize]) -> Self {
        let reverse = |(outputs, &extent): (Vec<Vec<(usize, f64)>>, &usize)| {
            let mut inputs = vec![Vec::new(); extent];
            for (o, links) in outputs.into_iter().enumerate() {
                links.into_iter().for_each(|(i, weight)| inputs[i].push((o, weight)));
            }
            inputs
        };
        Self(self.0.into_iter().zip(&x[2..]).map(reverse).collect())
    }

    /// Visits the indices that `index` is linked to, in row-major order, with their weights.
    fn visit(&self, index: &[usize], mut visit: impl FnMut(&[usize], f64)) {
        let lists =
            Vec::from_iter(self.0.iter().zip(&index[2..]).map(|(axis, &place)| &axis[place]));
        let mut other = index.to_vec();
        for_each_index(&Vec::from_iter(lists.iter().map(|list| list.len())), |choice| {
            let mut weight = 1.0;
            for ((place, list), &chosen) in other[2..].iter_mut().zip(&lists).zip(choice) {
                *place = list[chosen].0;
                weight *= list[chosen].1;
            }
            visit(&other, weight);
        });
    }

    /// The weighted sum. Each weight may be off by `slack` roundings of 1.
    fn sum<'a>(self, given: &'a Given<'a>, from: &'a Tensor, slack: f64) -> Oracle<'a> {
        Box::new(move |_, index| {
            let mut sum = Sum::default();
            self.visit(index, |other, weight| {
                let value = from.value(other);
                sum.add(weight * value, slack * given.unit * value.abs());
            });
            sum.expected(given)
        })
    }
}

fn windows(Pool { kind, axes }: &Pool, x: &[usize], y: &[usize]) -> Links {
    Links::new(y, |axis, o| {
        let extent = x[axis] as isize;
        // Its taps in the input and the padding.
        let taps: Vec<isize> = match axes[axis - 2] {
            PoolAxis::Sliding { window, size, after } => (0..size)
                .map(|t| (o * window.stride + t * window.dilation) as isize - window.before)
                .take_while(|&i| i < extent + after as isize)
                .collect(),
            PoolAxis::Adaptive => {
                let [from, to] = [o, o + 1].map(|o| (o * x[axis]) as f64 / y[axis] as f64);
                (from.floor() as isize..to.ceil() as isize).collect()
            }
        };
        let inputs = taps.iter().filter(|i| (0..extent).contains(i));
        let divisor = match *kind {
            PoolKind::Average => inputs.clone().count(),
            PoolKind::PaddedAverage => taps.len(),
            PoolKind::DividedBy(divisor) if axis == 2 => divisor,
            PoolKind::DividedBy(_) | PoolKind::Max => 1,
        };
        inputs.map(|&i| (i as usize, 1.0 / divisor as f64)).collect()
    })
}

pub(super) fn pool<'a>(given: &'a Given<'a>, options: &Pool) -> Oracle<'a> {
    let input = given.input(Role::X);
    let windows = windows(options, input.shape(), given.output_shape(Role::Y));
    if options.kind != PoolKind::Max {
        return windows.sum(given, input, 0.0);
    }
    Box::new(move |role, index| {
        let (mut best, mut place) = (Number::real(f64::NEG_INFINITY), -1);
        windows.visit(index, |other, _| {
            let number = input.number(other);
            let is_greater = match (number, best) {
                (Number::Integer(number), Number::Integer(best)) => number > best,
                _ => number.is_nan() || number.to_complex().re > best.to_complex().re,
            };
            if place < 0 || is_greater && !best.is_nan() {
                (best, place) = (number, position(&input.shape()[2..], &other[2..]) as i128);
            }
        });
        Expected::Exactly(match role {
            Role::Y if place < 0 && input.dtype() == DType::Bool => Number::Integer(0),
            Role::Y => best,
            _ => Number::Integer(place),
        })
    })
}

pub(super) fn pool_gradient<'a>(given: &'a Given<'a>, options: &Pool) -> Oracle<'a> {
    let (gradient, x) = (given.input(Role::DY), given.output_shape(Role::DX));
    let windows = windows(options, x, gradient.shape()).reversed(x);
    let Some(indices) = given.find(Role::Indices) else { return windows.sum(given, gradient, 0.0) };
    Box::new(move |_, index| {
        let (mut sum, place) = (Sum::default(), position(&x[2..], &index[2..]) as i128);
        windows.visit(index, |other, _| {
            if indices.number(other).to_integer() == place {
                sum.add(gradient.value(other), 0.0);
            }
        });
        sum.expected(given)
    })
}

fn samples(
    given: &Given<'_>,
    Resample { sampling, ratios }: &Resample,
    x: &[usize],
    y: &[usize],
) -> Links {
    let dtype = given.problem.arithmetic().dtype();
    let round = |value: f64| Number::real(value).stored_as(dtype).to_complex().re;
    Links::new(y, |axis, o| {
        let (o, ratio) = (round(o as f64), round(f64::from_bits(ratios[axis - 2])));
        let source = match sampling {
            Sampling::Floor | Sampling::LinearCorners => round(o * ratio),
            Sampling::Nearest => round(round(o + 0.5) * ratio),
            Sampling::LinearCentres => round(round(round(o + 0.5) * ratio) - 0.5),
        };
        let Some(last) = x[axis].checked_sub(1) else { return Vec::new() };
        let source = source.clamp(0.0, last as f64);
        let (below, fraction) = (source as usize, source.fract());
        match sampling {
            Sampling::Floor | Sampling::Nearest => vec![(below, 1.0)],
            _ => vec![(below, 1.0 - fraction), (last.min(below + 1), fraction)],
        }
    })
}

/// For the form `a + (b - a) * t`, along each axis.
const INTERPOLATION_SLACK: f64 = 8.0;

pub(super) fn resample<'a>(given: &'a Given<'a>, options: &Resample) -> Oracle<'a> {
    let input = given.input(Role::X);
    let samples = samples(given, options, input.shape(), given.output_shape(Role::Y));
    if !matches!(options.sampling, Sampling::Floor | Sampling::Nearest) {
        return samples.sum(given, input, INTERPOLATION_SLACK);
    }
    Box::new(move |_, index| {
        let mut number = Number::Integer(0);
        samples.visit(index, |other, _| number = input.number(other));
        Expected::Exactly(number)
    })
}

pub(super) fn resample_gradient<'a>(given: &'a Given<'a>, options: &Resample) -> Oracle<'a> {
    let (gradient, x) = (given.input(Role::DY), given.output_shape(Role::DX));
    samples(given, options, x, gradient.shape()).reversed(x).sum(
        given,
        gradient,
        INTERPOLATION_SLACK,
    )
}
