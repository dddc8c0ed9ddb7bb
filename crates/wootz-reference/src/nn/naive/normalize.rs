//! Normalisation over any axes, and its gradient.

use wootz_core::nn::{Normalization, Role};

use super::{Given, Memo, Oracle, Sum};
use crate::nn::tensor::{for_each_index, position};

/// Visits the indices of `shape` that a tensor of shape `kept` would broadcast `index` to.
fn for_each_member(
    shape: &[usize],
    kept: &[usize],
    index: &[usize],
    mut visit: impl FnMut(&[usize]),
) {
    let spread =
        Vec::from_iter(shape.iter().zip(kept).map(|(&all, &kept)| if kept == 1 { all } else { 1 }));
    let mut member = index.to_vec();
    for_each_index(&spread, |inner| {
        (0..shape.len())
            .filter(|&axis| kept[axis] == 1)
            .for_each(|axis| member[axis] = inner[axis]);
        visit(&member);
    });
}

/// The shape of the statistics.
fn kept(shape: &[usize], options: Normalization) -> Vec<usize> {
    (0..shape.len()).map(|axis| if options.covers(axis) { 1 } else { shape[axis] }).collect()
}

pub(super) fn forward<'a>(given: &'a Given<'a>, options: Normalization) -> Oracle<'a> {
    let input = given.input(Role::X);
    let (kept, groups) = (kept(input.shape(), options), Memo::new());
    Box::new(move |role, index| {
        let [mean, mean_error, variance, variance_error] =
            *groups.get(position(&kept, index), || {
                let mut values = Vec::new();
                for_each_member(input.shape(), &kept, index, |member| {
                    values.push(input.value(member))
                });
                let (count, growth) = (values.len() as f64, given.summing(values.len()));
                let mean = if options.centred { values.iter().sum::<f64>() / count } else { 0.0 };
                let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count;
                if !options.centred {
                    return [0.0, 0.0, variance, growth * variance];
                }
                // Covers two passes, a shift by any one element, and Welford's updates.
                let furthest =
                    values.iter().fold(0.0, |furthest, x| (x - mean).abs().max(furthest));
                let mean_error = growth * (mean.abs() + 2.0 * furthest);
                let spread = variance + 3.0 * furthest.powi(2) + variance.sqrt() * mean.abs();
                [mean, mean_error, variance, growth * spread + mean_error.powi(2)]
            });
        match role {
            Role::Mean => return given.near(mean, mean_error),
            Role::Variance => return given.near(variance, variance_error),
            _ => {}
        }
        let [factor, greatest] = [variance, (variance - variance_error).max(0.0)]
            .map(|variance| (variance + given.scalar(0)).sqrt().recip());
        let [scale, shift] = [(Role::Scale, 1.0), (Role::Shift, 0.0)]
            .map(|(role, absent)| given.find(role).map_or(absent, |tensor| tensor.value(index)));
        let x = input.value(index);
        // The mean may be scaled by itself, to be folded into the shift.
        let centring = mean_error + 12.0 * given.unit * (x.abs() + mean.abs());
        let error = centring * greatest + (x - mean).abs() * (greatest - factor);
        given.near(
            (x - mean) * factor * scale + shift,
            error * scale.abs() + 4.0 * given.unit * shift.abs(),
        )
    })
}

pub(super) fn gradient<'a>(given: &'a Given<'a>, options: Normalization) -> Oracle<'a> {
    let [input, gradient, variances] =
        [Role::X, Role::DY, Role::Variance].map(|role| given.input(role));
    let (means, scales, groups) = (given.find(Role::Mean), given.find(Role::Scale), Memo::new());
    let factor = move |index: &[usize]| (variances.value(index) + given.scalar(0)).sqrt().recip();
    // The normalised input, and its size if the mean is only taken off after summing.
    let normalised = move |index: &[usize]| {
        let (x, mean) = (input.value(index), means.map_or(0.0, |means| means.value(index)));
        [x - mean, x.abs() + mean.abs()].map(|part| part * factor(index))
    };
    let scaled = move |index: &[usize]| {
        gradient.value(index) * scales.map_or(1.0, |scales| scales.value(index))
    };
    // The sums of `term`, and of it times the normalised input.
    let sums = move |kept: &[usize], index: &[usize], term: &dyn Fn(&[usize]) -> f64| {
        let [mut plain, mut weighted] = [Sum::default(); 2];
        let mut reach = 0.0;
        for_each_member(input.shape(), kept, index, |member| {
            let (term, [x, size]) = (term(member), normalised(member));
            plain.add(term, 0.0);
            weighted.add(term * x, 8.0 * given.unit * (term * size).abs());
            reach += (term * size).abs();
        });
        [plain, Sum { magnitude: reach, ..weighted }]
    };
    Box::new(move |role, index| {
        if role != Role::DX {
            let sums = sums(given.output_shape(role), index, &|member| gradient.value(member));
            return sums[usize::from(role == Role::DScale)].expected(given);
        }
        let kept = variances.shape();
        let [plain, weighted] = *groups.get(position(kept, index), || sums(kept, index, &scaled));
        let plain = if options.centred { plain } else { Sum::default() };
        let (count, dy, [x, size]) = (weighted.terms as f64, scaled(index), normalised(index));
        let shared = plain.error(given) + x.abs() * weighted.error(given);
        let rounded = dy.abs() + (plain.value.abs() + size * weighted.value.abs()) / count;
        let dx = dy - (plain.value + x * weighted.value) / count;
        given.near(
            factor(index) * dx,
            factor(index) * (shared / count + 32.0 * given.unit * rounded),
        )
    })
}
