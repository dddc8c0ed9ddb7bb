//! The forward problems other than convolution and attention.

use wootz_core::DType;
use wootz_core::nn::{
    NnProblem, Normalization, Operand, Pool, PoolAxis, PoolKind, Primitive, Resample, Role,
    Sampling, Window,
};

use super::{Format, arranged, fitting, operand, problem, row_major, wide, with_role};

/// Pooling with the same `[size, stride, padding]` along each spatial axis. A maximum gives indices.
pub fn pool(
    kind: PoolKind,
    dtype: DType,
    shape: &[usize],
    [size, stride, padding]: [usize; 3],
    format: Format,
) -> NnProblem {
    let window = Window { stride, dilation: 1, before: padding as isize };
    let outputs =
        shape[2..].iter().map(|extent| fitting((extent + 2 * padding) as isize, size, stride));
    let axes = vec![PoolAxis::Sliding { window, size, after: padding }; shape.len() - 2];
    pooled(Pool { kind, axes }, dtype, shape, &Vec::from_iter(outputs), format)
}

/// Pooling into these spatial extents. A maximum gives indices.
pub fn adaptive_pool(
    kind: PoolKind,
    dtype: DType,
    shape: &[usize],
    size: &[usize],
    format: Format,
) -> NnProblem {
    pooled(Pool { kind, axes: vec![PoolAxis::Adaptive; size.len()] }, dtype, shape, size, format)
}

pub(super) fn pooled(
    pool: Pool,
    dtype: DType,
    shape: &[usize],
    size: &[usize],
    format: Format,
) -> NnProblem {
    let output = |role, dtype| operand(role, dtype, &[&shape[..2], size].concat(), format);
    let mut outputs = vec![output(Role::Y, dtype)];
    outputs.extend((pool.kind == PoolKind::Max).then(|| output(Role::Indices, DType::I64)));
    problem(Primitive::Pool(pool), vec![operand(Role::X, dtype, shape, format)], outputs)
}

/// Resampling into these spatial extents, with PyTorch's ratios.
pub fn resample(
    sampling: Sampling,
    dtype: DType,
    shape: &[usize],
    size: &[usize],
    format: Format,
) -> NnProblem {
    let ends = usize::from(sampling == Sampling::LinearCorners);
    let ratio = |(&from, &to): (&usize, &usize)| match to.saturating_sub(ends) {
        0 => 0.0,
        to => from.saturating_sub(ends) as f64 / to as f64,
    };
    let ratios = shape[2..].iter().zip(size).map(ratio).map(f64::to_bits).collect();
    let y = operand(Role::Y, dtype, &[&shape[..2], size].concat(), format);
    problem(
        Primitive::Resample(Resample { sampling, ratios }),
        vec![operand(Role::X, dtype, shape, format)],
        vec![y],
    )
}

/// Normalisation with its statistics, and with a scale of this shape, and a shift if it is centred.
pub fn normalize(options: Normalization, x: Operand, parameters: Option<&[usize]>) -> NnProblem {
    let extent = |(axis, &extent): (usize, &usize)| if options.covers(axis) { 1 } else { extent };
    let kept = Vec::from_iter(x.shape().iter().enumerate().map(extent));
    let (mut inputs, mut outputs) = (vec![with_role(Role::X, &x)], vec![with_role(Role::Y, &x)]);
    let statistics = [Role::Mean, Role::Variance].into_iter().skip(usize::from(!options.centred));
    outputs.extend(statistics.map(|role| row_major(role, wide(x.dtype), &kept)));
    for role in [Role::Scale, Role::Shift].into_iter().take(1 + usize::from(options.centred)) {
        inputs.extend(parameters.map(|shape| row_major(role, x.dtype, shape)));
    }
    problem(Primitive::Normalize(options), inputs, outputs)
}

/// Of each row.
pub fn layer_norm(dtype: DType, rows: usize, width: usize) -> NnProblem {
    let x = row_major(Role::X, dtype, &[rows, width]);
    normalize(Normalization { axes: 0b10, centred: true }, x, Some(&[1, width]))
}

/// Of each row.
pub fn rms_norm(dtype: DType, rows: usize, width: usize) -> NnProblem {
    let x = row_major(Role::X, dtype, &[rows, width]);
    normalize(Normalization { axes: 0b10, centred: false }, x, Some(&[1, width]))
}

/// In training.
pub fn batch_norm(dtype: DType, shape: &[usize], format: Format) -> NnProblem {
    let mut channels = vec![1; shape.len()];
    channels[1] = shape[1];
    let options = Normalization { axes: ((1 << shape.len()) - 1) & !0b10, centred: true };
    normalize(options, operand(Role::X, dtype, shape, format), Some(&channels))
}

/// Its operands have the shape `[batch, groups, channels / groups, ..]`.
pub fn group_norm(dtype: DType, shape: &[usize], groups: usize, format: Format) -> NnProblem {
    let shape = [&[shape[0], groups, shape[1] / groups], &shape[2..]].concat();
    let mut channels = vec![1; shape.len()];
    channels[1..3].copy_from_slice(&shape[1..3]);
    let options = Normalization { axes: ((1 << shape.len()) - 1) & !0b11, centred: true };
    normalize(options, arranged(Role::X, dtype, &shape, format, 1..3), Some(&channels))
}

fn same_shape(primitive: Primitive, dtype: DType, shape: &[usize]) -> NnProblem {
    problem(
        primitive,
        vec![row_major(Role::X, dtype, shape)],
        vec![row_major(Role::Y, dtype, shape)],
    )
}

/// Along this axis.
pub fn softmax(dtype: DType, shape: &[usize], axis: usize, log: bool) -> NnProblem {
    same_shape(Primitive::Softmax { axis, log }, dtype, shape)
}

/// Over the middle axis.
pub fn cross_entropy(dtype: DType, shape @ [n, _, m]: [usize; 3]) -> NnProblem {
    let inputs =
        vec![row_major(Role::X, dtype, &shape), row_major(Role::Indices, DType::I64, &[n, 1, m])];
    problem(
        Primitive::CrossEntropy,
        inputs,
        vec![row_major(Role::Y, super::wide(dtype), &[n, 1, m])],
    )
}

/// Dropout.
pub fn dropout(dtype: DType, shape: &[usize]) -> NnProblem {
    same_shape(Primitive::Dropout, dtype, shape)
}

/// Of `count` rows from a table of this shape.
pub fn embedding(dtype: DType, table: [usize; 2], count: usize) -> NnProblem {
    let inputs =
        vec![row_major(Role::W, dtype, &table), row_major(Role::Indices, DType::I64, &[count])];
    problem(Primitive::Embedding, inputs, vec![row_major(Role::Y, dtype, &[count, table[1]])])
}

/// The choice of classes.
pub fn pick(dtype: DType, shape @ [n, _, m]: [usize; 3]) -> NnProblem {
    let inputs =
        vec![row_major(Role::X, dtype, &shape), row_major(Role::Indices, DType::I64, &[n, m])];
    problem(Primitive::Pick, inputs, vec![row_major(Role::Y, dtype, &[n, m])])
}

/// With the occupancy, class 0 for the blank, and room for so many labels.
pub fn ctc(dtype: DType, shape @ [_, n, _]: [usize; 3], labels: usize) -> NnProblem {
    let mut inputs =
        vec![row_major(Role::X, dtype, &shape), row_major(Role::Indices, DType::I64, &[n, labels])];
    inputs
        .extend([Role::Lengths, Role::TargetLengths].map(|role| row_major(role, DType::I64, &[n])));
    let outputs = vec![row_major(Role::Y, dtype, &[n]), row_major(Role::Occupancy, dtype, &shape)];
    problem(Primitive::Ctc { blank: 0 }, inputs, outputs)
}
