//! Which operands each primitive takes, and of what types and shapes.

use super::Role::{self, *};
use super::{
    Convolution, Direction, Normalization, Operand, Pool, PoolAxis, PoolKind, Primitive, Resample,
    Sampling, Window,
};
use crate::tensor::{MAX_INPUTS, MAX_SCALARS};
use crate::{DType, Error, Result, invalid};

const MOST_SPATIAL_AXES: usize = 3;
/// Keeps every position that a window reaches within an `isize`.
const FURTHEST_REACH: usize = 1 << 60;

pub(super) fn check(primitive: &Primitive, inputs: &[Operand], outputs: &[Operand]) -> Result<()> {
    let side = |operands| Side { primitive: primitive.name(), left: Vec::from_iter(operands) };
    let (mut from, mut to) = (side(inputs), side(outputs));
    match primitive {
        Primitive::Convolution(options) => convolution(options, inputs, &mut from, &mut to)?,
        Primitive::Attention(_) => attention(false, &mut from, &mut to)?,
        Primitive::AttentionGradient(_) => attention(true, &mut from, &mut to)?,
        Primitive::Pool(options) => {
            let (x, y) = (from.required(X)?, to.required(Y)?);
            pool(options, x, y)?;
            if options.kind == PoolKind::Max {
                to.optional(Indices, |indices| indices.of(&[DType::I64])?.shaped(y.shape()))?;
            }
        }
        Primitive::PoolGradient(options) => {
            let dy = from.required(DY)?.float()?;
            pool(options, to.required(DX)?, dy)?;
            if options.kind == PoolKind::Max {
                from.required(Indices)?.index()?.shaped(dy.shape())?;
            }
        }
        Primitive::Normalize(options) => normalize(*options, false, &mut from, &mut to)?,
        Primitive::NormalizeGradient(options) => normalize(*options, true, &mut from, &mut to)?,
        &Primitive::Softmax { axis, .. } => {
            let x = from.required(X)?.float()?.with_axis(axis)?;
            to.required(Y)?.of(&[x.dtype, x.wide()])?.shaped(x.shape())?;
        }
        &Primitive::SoftmaxGradient { axis, .. } => {
            let dx = to.required(DX)?.float()?.with_axis(axis)?;
            let y = from.required(Y)?.of(&[dx.dtype, dx.wide()])?.shaped(dx.shape())?;
            from.required(DY)?.like(y)?;
        }
        Primitive::CrossEntropy => {
            cross_entropy(from.required(X)?, from.required(Indices)?, to.required(Y)?)?
        }
        Primitive::CrossEntropyGradient => {
            let x = to.required(DX)?.like(from.required(X)?)?;
            cross_entropy(x, from.required(Indices)?, from.required(DY)?)?
        }
        Primitive::Dropout => drop(to.required(Y)?.like(from.required(X)?.float()?)?),
        Primitive::Resample(options) => resample(options, from.required(X)?, to.required(Y)?)?,
        Primitive::ResampleGradient(options) => {
            resample(options, to.required(DX)?.float()?, from.required(DY)?)?
        }
        Primitive::Embedding => {
            embedding(from.required(W)?, from.required(Indices)?, to.required(Y)?)?
        }
        Primitive::EmbeddingGradient { .. } => {
            embedding(to.required(DW)?.float()?, from.required(Indices)?, from.required(DY)?)?;
        }
        Primitive::Pick => pick(from.required(X)?, from.required(Indices)?, to.required(Y)?)?,
        Primitive::PickGradient => {
            pick(to.required(DX)?, from.required(Indices)?, from.required(DY)?)?
        }
        &Primitive::Ctc { blank } => {
            let x = from.required(X)?.float()?;
            let [_, n, classes] = x.extents()?;
            if blank >= classes {
                return Err(invalid!("the blank is class {blank}, but there are only {classes}"));
            }
            let targets = from.required(Indices)?.index()?;
            targets.shaped(&[n, targets.extents::<2>()?[1]])?;
            for role in [Lengths, TargetLengths] {
                from.required(role)?.index()?.shaped(&[n])?;
            }
            to.required(Y)?.of(&[x.dtype])?.shaped(&[n])?;
            to.optional(Occupancy, |occupancy| occupancy.like(x))?;
        }
    }
    from.finish().and(to.finish())
}

fn convolution<'a>(
    options: &Convolution,
    inputs: &[Operand],
    from: &mut Side<'a>,
    to: &mut Side<'a>,
) -> Result<()> {
    let Convolution { direction, windows, epilogue, packed, .. } = options;
    let [first, second, result] = match direction {
        Direction::Forward => [X, W, Y],
        Direction::Data => [DY, W, DX],
        Direction::Weights => [X, DY, DW],
    };
    let (a, b, output) =
        (from.required(first)?, from.required(second)?, to.required(result)?.real()?);
    let is_extra = |index: usize| inputs.get(index).is_some_and(|input| input.role == Extra);
    if [inputs[0].role, inputs[1].role] != [first, second]
        || !epilogue.inputs().into_iter().all(is_extra)
    {
        return Err(invalid!(
            "a convolution's factors come first, and {epilogue} may read only its own operands"
        ));
    }
    if inputs.len() > MAX_INPUTS || epilogue.scalar_count() > MAX_SCALARS {
        return Err(invalid!(
            "a convolution has at most {MAX_INPUTS} inputs and {MAX_SCALARS} scale factors"
        ));
    }
    if *packed && second != W {
        return Err(invalid!("a weight gradient has no weights to pack"));
    }
    let [x, w, y] = match direction {
        Direction::Forward => [a, b, output],
        Direction::Data => [output, b, a],
        Direction::Weights => [a, output, b],
    };
    let ([n, g, c], _) = x.split(windows.len(), 0)?;
    let ([_, k, _], taps) = w.split(windows.len(), 0)?;
    let ([..], outputs) = y.split::<3>(windows.len(), 0)?;
    w.shaped(&[&[g, k, c], taps].concat())?;
    y.shaped(&[&[n, g, k], outputs].concat())?;
    for (axis, &window) in windows.iter().enumerate() {
        check_window(window, taps[axis], outputs[axis])?;
    }
    if *direction == Direction::Forward && a.dtype.is_integral() {
        for (factor, role, shape) in [(a, XZero, [n, g]), (b, WZero, [g, k])] {
            factor.of(&[DType::U8, DType::I8])?;
            from.optional(role, |zero| zero.of(&[factor.dtype])?.shaped(&shape))?;
        }
    } else {
        b.of(&[a.float()?.dtype])?;
    }
    while from.optional(Extra, |extra| extra.real()?.shaped(output.shape()))?.is_some() {}
    Ok(())
}

fn check_window(
    Window { stride, dilation, before }: Window,
    taps: usize,
    outputs: usize,
) -> Result<()> {
    let reaches = [
        stride.saturating_mul(outputs.max(1)),
        dilation.saturating_mul(taps),
        before.unsigned_abs(),
    ];
    if stride == 0
        || dilation == 0
        || taps == 0
        || reaches.iter().any(|&reach| reach > FURTHEST_REACH)
    {
        return Err(invalid!(
            "a window cannot have {taps} taps, stride {stride}, dilation {dilation} and padding {before}"
        ));
    }
    Ok(())
}

fn attention<'a>(is_gradient: bool, from: &mut Side<'a>, to: &mut Side<'a>) -> Result<()> {
    let (q, k, v) = (from.required(Q)?.float()?, from.required(K)?, from.required(V)?);
    let ([b, h, l, e], [_, g, s, _], [.., width]) = (q.extents()?, k.extents()?, v.extents::<4>()?);
    k.of(&[q.dtype])?.shaped(&[b, g, s, e])?;
    v.of(&[q.dtype])?.shaped(&[b, g, s, width])?;
    if !h.is_multiple_of(g) {
        return Err(invalid!("{h} heads of queries cannot share {g} heads of keys"));
    }
    let scores = [b, h, l, s];
    from.optional(Bias, |bias| bias.of(&[DType::Bool, q.dtype, q.wide()])?.shaped(&scores))?;
    let results = if is_gradient { &mut *from } else { &mut *to };
    let y = results.required(Y)?.of(&[q.dtype])?.shaped(&[b, h, l, width])?;
    let sums = results.optional(LogSumExp, |sums| sums.of(&[q.wide()])?.shaped(&[b, h, l]))?;
    if is_gradient {
        sums.ok_or_else(|| from.missing(LogSumExp))?;
        from.required(DY)?.like(y)?;
        for (role, of) in [(DQ, q), (DK, k), (DV, v)] {
            to.required(role)?.like(of)?;
        }
        to.optional(DBias, |bias| bias.of(&[q.dtype, q.wide()])?.shaped(&scores))?;
    }
    Ok(())
}

/// The spatial extents of two tensors that agree on their type, batch and channels.
fn spatial<'a>(axes: usize, x: &'a Operand, y: &'a Operand) -> Result<[&'a [usize]; 2]> {
    let ((leading, inputs), (_, outputs)) = (x.split::<2>(axes, 1)?, y.split::<2>(axes, 1)?);
    y.of(&[x.real()?.dtype])?.shaped(&[&leading, outputs].concat())?;
    Ok([inputs, outputs])
}

fn pool(Pool { kind, axes }: &Pool, x: &Operand, y: &Operand) -> Result<()> {
    let [_, outputs] = spatial(axes.len(), x, y)?;
    if *kind == PoolKind::DividedBy(0) {
        return Err(invalid!("an average cannot be divided by 0"));
    } else if *kind != PoolKind::Max {
        x.float()?;
    }
    axes.iter().zip(outputs).try_for_each(|(axis, &outputs)| match *axis {
        PoolAxis::Sliding { after, .. } if after > FURTHEST_REACH => {
            Err(invalid!("padding {after} is too large"))
        }
        PoolAxis::Sliding { window, size, .. } => check_window(window, size, outputs),
        PoolAxis::Adaptive => Ok(()),
    })
}

fn resample(Resample { sampling, ratios }: &Resample, x: &Operand, y: &Operand) -> Result<()> {
    let [inputs, _] = spatial(ratios.len(), x, y)?;
    if matches!(sampling, Sampling::LinearCentres | Sampling::LinearCorners) {
        x.float()?;
    }
    if inputs.contains(&0) && !y.layout.is_empty() {
        return Err(invalid!("an input of size {inputs:?} has nothing to resample"));
    }
    match ratios
        .iter()
        .map(|&bits| f64::from_bits(bits))
        .find(|ratio| !(0.0..=f64::from(f32::MAX)).contains(ratio))
    {
        Some(ratio) => Err(invalid!("{ratio} inputs for each output make no sense")),
        None => Ok(()),
    }
}

fn normalize<'a>(
    options: Normalization,
    is_gradient: bool,
    from: &mut Side<'a>,
    to: &mut Side<'a>,
) -> Result<()> {
    let x = from.required(X)?.float()?;
    options.axes.checked_ilog2().map(|last| x.with_axis(last as usize)).transpose()?;
    let kept = x
        .shape()
        .iter()
        .enumerate()
        .map(|(axis, &extent)| if options.covers(axis) { 1 } else { extent });
    let kept = Vec::from_iter(kept);
    let statistics = if is_gradient { &mut *from } else { &mut *to };
    for role in [Variance, Mean].into_iter().take(1 + usize::from(options.centred)) {
        let found = statistics.optional(role, |one| one.of(&[x.wide()])?.shaped(&kept))?;
        if is_gradient && found.is_none() {
            return Err(statistics.missing(role));
        }
    }
    let mut parameters = vec![from.optional(Scale, Ok)?];
    if is_gradient {
        from.required(DY)?.like(x)?;
        to.optional(DX, |dx| dx.like(x))?;
        parameters.extend([to.optional(DScale, Ok)?, to.optional(DShift, Ok)?]);
    } else {
        to.required(Y)?.like(x)?;
        parameters.push(from.optional(Shift, Ok)?);
    }
    let mut parameters = parameters.into_iter().flatten();
    let Some(first) = parameters.next() else { return Ok(()) };
    let broadcast = |(axis, &extent): (usize, &usize)| {
        if first.shape().get(axis) == Some(&1) { 1 } else { extent }
    };
    first
        .of(&[x.dtype, x.wide()])?
        .shaped(&Vec::from_iter(x.shape().iter().enumerate().map(broadcast)))?;
    parameters.try_for_each(|other| other.like(first).map(drop))
}

fn embedding(table: &Operand, indices: &Operand, rows: &Operand) -> Result<()> {
    let ([_, width], [count]) = (table.extents()?, indices.index()?.extents()?);
    rows.of(&[table.dtype])?.shaped(&[count, width]).map(drop)
}

fn cross_entropy(x: &Operand, indices: &Operand, y: &Operand) -> Result<()> {
    let [n, classes, m] = x.float()?.extents()?;
    if classes == 0 {
        return Err(invalid!("cross-entropy needs at least one class"));
    }
    indices.index()?.shaped(&[n, 1, m])?;
    y.of(&[x.wide()])?.shaped(&[n, 1, m]).map(drop)
}

fn pick(x: &Operand, indices: &Operand, y: &Operand) -> Result<()> {
    let [n, _, m] = x.float()?.extents()?;
    indices.index()?.shaped(&[n, m])?;
    y.of(&[x.dtype])?.shaped(&[n, m]).map(drop)
}

/// The inputs or the outputs that no rule has taken yet.
struct Side<'a> {
    primitive: &'static str,
    left: Vec<&'a Operand>,
}

impl<'a> Side<'a> {
    fn optional(
        &mut self,
        role: Role,
        check: impl FnOnce(&'a Operand) -> Result<&'a Operand>,
    ) -> Result<Option<&'a Operand>> {
        let place = self.left.iter().position(|operand| operand.role == role);
        place.map(|place| check(self.left.remove(place))).transpose()
    }

    fn required(&mut self, role: Role) -> Result<&'a Operand> {
        self.optional(role, Ok)?.ok_or_else(|| self.missing(role))
    }

    fn missing(&self, role: Role) -> Error {
        invalid!("the {} needs the {role}", self.primitive)
    }

    fn finish(self) -> Result<()> {
        let unused = |operand: &&Operand| {
            Err(invalid!("this {} has no use for the {}", self.primitive, operand.role))
        };
        self.left.first().map_or(Ok(()), unused)
    }
}

/// Each check hands the operand back, so that checks chain.
impl Operand {
    /// The type that it is computed in.
    fn wide(&self) -> DType {
        self.dtype.promote(DType::F32)
    }

    fn mistyped(&self, wanted: &str) -> Error {
        Error::Type(format!("the {} is {}, not {wanted}", self.role, self.dtype))
    }

    fn of(&self, dtypes: &[DType]) -> Result<&Self> {
        if dtypes.contains(&self.dtype) {
            return Ok(self);
        }
        let mut names = Vec::from_iter(dtypes.iter().map(|dtype| dtype.name()));
        names.dedup();
        Err(self.mistyped(&names.join(" or ")))
    }

    fn float(&self) -> Result<&Self> {
        self.of(&[DType::F16, DType::Bf16, DType::F32, DType::F64])
    }

    fn index(&self) -> Result<&Self> {
        self.of(&[DType::I32, DType::I64])
    }

    fn real(&self) -> Result<&Self> {
        if self.dtype.is_complex() { Err(self.mistyped("real")) } else { Ok(self) }
    }

    fn shaped(&self, shape: &[usize]) -> Result<&Self> {
        if self.shape() != shape {
            return Err(invalid!("the {} has shape {:?}, not {shape:?}", self.role, self.shape()));
        }
        Ok(self)
    }

    fn like(&self, other: &Self) -> Result<&Self> {
        self.of(&[other.dtype])?.shaped(other.shape())
    }

    fn with_axis(&self, axis: usize) -> Result<&Self> {
        if axis >= self.layout.rank() {
            return Err(invalid!(
                "the {}, of shape {:?}, has no axis {axis}",
                self.role,
                self.shape()
            ));
        }
        Ok(self)
    }

    fn extents<const N: usize>(&self) -> Result<[usize; N]> {
        self.split(0, 0).map(|(extents, _)| extents)
    }

    /// The first extents, and then `spatial` more, of which there must be `fewest` to three.
    fn split<const N: usize>(
        &self,
        spatial: usize,
        fewest: usize,
    ) -> Result<([usize; N], &[usize])> {
        if !(fewest..=MOST_SPATIAL_AXES).contains(&spatial) {
            return Err(invalid!(
                "there are {spatial} spatial axes, not {fewest} to {MOST_SPATIAL_AXES}"
            ));
        }
        let parts = self.shape().split_first_chunk().filter(|(_, rest)| rest.len() == spatial);
        parts.map(|(&first, rest)| (first, rest)).ok_or_else(|| {
            invalid!(
                "the {} has shape {:?}, but needs {} axes",
                self.role,
                self.shape(),
                N + spatial
            )
        })
    }
}
