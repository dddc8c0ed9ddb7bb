//! Seeded random problems.

use fastrand::Rng;
use wootz_core::nn::{
    Direction, NnProblem, Normalization, Pool, PoolAxis, PoolKind, Primitive, Role, Sampling,
    Window,
};
use wootz_core::{BinaryOp, DType, Expr, UnaryOp};

use super::layers::pooled;
use super::*;

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// A primitive, or one direction of one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Kind { $($kind),* }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];
        }
    };
}

kinds! {
    Convolution, DataGradient, WeightGradient, Quantized, Attention, AttentionGradient, Pool,
    PoolGradient, Normalize, NormalizeGradient, Softmax, SoftmaxGradient, Dropout, Resample,
    ResampleGradient, Embedding, EmbeddingGradient, Pick, PickGradient, Ctc, CrossEntropy,
    CrossEntropyGradient
}

/// What random problems may be like.
#[derive(Clone, Debug)]
pub struct Limits {
    /// About the most multiply-adds, or elements where there are none.
    pub max_terms: usize,
    /// The floating-point types to choose from.
    pub dtypes: Vec<DType>,
    /// Packed layouts, one floating-point type, no epilogue, no packed weights and no empty extents.
    pub plain: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_terms: 20_000,
            dtypes: vec![DType::F16, DType::Bf16, DType::F32, DType::F64],
            plain: false,
        }
    }
}

/// A random problem of this kind.
pub fn random(rng: &mut Rng, kind: Kind, limits: &Limits) -> NnProblem {
    let dtype = *rng.choice(&limits.dtypes).expect("the limits name a type");
    let format = if rng.bool() { Format::ChannelsFirst } else { Format::ChannelsLast };
    let mut draw = Draw { rng, limits, dtype, format };
    let problem = draw.problem(kind);
    let problem = draw.varied(&problem);
    if draw.at_times(2) { scrambled(rng, &problem) } else { problem }
}

struct Draw<'a> {
    rng: &'a mut Rng,
    limits: &'a Limits,
    dtype: DType,
    format: Format,
}

impl Draw<'_> {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// True once in so many times, and never for plain problems.
    fn at_times(&mut self, odds: u8) -> bool {
        !self.limits.plain && self.rng.u8(..odds) == 0
    }

    /// Extents, each up to its most, whose product with `cost` is within the limit. Many are round.
    fn extents(&mut self, most: &[usize], cost: usize) -> Vec<usize> {
        let mut room = (self.limits.max_terms / cost).max(1);
        let (mut extents, mut order) = (vec![1; most.len()], Vec::from_iter(0..most.len()));
        self.rng.shuffle(&mut order);
        for axis in order {
            let extent = (most[axis].min(room) as f64 + 1.0).powf(self.rng.f64().sqrt()) as usize;
            extents[axis] =
                if extent > 8 && self.rng.u8(..3) == 0 { extent / 8 * 8 } else { extent };
            room /= extents[axis];
        }
        if !most.is_empty() && self.at_times(25) {
            extents[self.rng.usize(..most.len())] = 0;
        }
        extents
    }

    fn array<const N: usize>(&mut self, most: [usize; N], cost: usize) -> [usize; N] {
        self.extents(&most, cost).try_into().expect("as many extents as limits")
    }

    fn any_shape(&mut self) -> Vec<usize> {
        let rank = self.rng.usize(1..=4);
        self.extents(&vec![[usize::MAX, 5000, 300, 40][rank - 1]; rank], 1)
    }

    fn images(&mut self, axes: usize, cost: usize) -> Vec<usize> {
        self.extents(&[3, 70, 40, 20, 8][..2 + axes], cost)
    }

    fn window(&mut self) -> Window {
        let before = if self.at_times(20) { -1 } else { self.one_of(&[0, 0, 1, 1, 2, 3]) };
        Window {
            stride: self.one_of(&[1, 1, 1, 2, 2, 3]),
            dilation: self.one_of(&[1, 1, 1, 1, 2, 3]),
            before,
        }
    }

    fn problem(&mut self, kind: Kind) -> NnProblem {
        let dtype = self.dtype;
        match kind {
            Kind::Convolution => self.convolution(Direction::Forward, false),
            Kind::DataGradient => self.convolution(Direction::Data, false),
            Kind::WeightGradient => self.convolution(Direction::Weights, false),
            Kind::Quantized => self.convolution(Direction::Forward, true),
            Kind::Attention => self.attention(),
            Kind::AttentionGradient => gradient(&self.attention()),
            Kind::Pool => self.pool(),
            Kind::PoolGradient => gradient(&self.pool()),
            Kind::Normalize => self.normalize(),
            Kind::NormalizeGradient => gradient(&self.normalize()),
            Kind::Softmax => {
                let shape = self.any_shape();
                let axis =
                    if self.rng.bool() { shape.len() - 1 } else { self.rng.usize(..shape.len()) };
                softmax(dtype, &shape, axis, self.rng.bool())
            }
            Kind::SoftmaxGradient => gradient(&self.problem(Kind::Softmax)),
            Kind::CrossEntropy => {
                let most = self.one_of(&[[5000, usize::MAX, 1], [40, 300, 300]]);
                let [n, classes, m] = self.array(most, 1);
                cross_entropy(dtype, [n, classes.max(1), m])
            }
            Kind::CrossEntropyGradient => gradient(&self.problem(Kind::CrossEntropy)),
            Kind::Dropout => dropout(dtype, &self.any_shape()),
            Kind::Resample => {
                use Sampling::*;
                let axes = self.rng.usize(1..=3);
                let shape = self.images(axes, 2 << (2 * axes));
                let size = Vec::from_iter(
                    shape[2..].iter().map(|&from| self.rng.usize(from.min(1)..=3 * from)),
                );
                resample(
                    self.one_of(&[Floor, Nearest, LinearCentres, LinearCorners]),
                    dtype,
                    &shape,
                    &size,
                    self.format,
                )
            }
            Kind::ResampleGradient => gradient(&self.problem(Kind::Resample)),
            Kind::Embedding => {
                let [count, width] = self.array([1000, 300], 1);
                embedding(dtype, [self.array([200], width.max(1))[0], width], count)
            }
            Kind::EmbeddingGradient => {
                edited(&gradient(&self.problem(Kind::Embedding)), |primitive, _, _| {
                    *primitive = Primitive::EmbeddingGradient {
                        padding: self.one_of(&[None, Some(0), Some(2)]),
                    };
                })
            }
            Kind::Pick => pick(dtype, self.array([100, 300, 40], 1)),
            Kind::PickGradient => gradient(&self.problem(Kind::Pick)),
            Kind::Ctc => {
                let [steps, batch, labels] = self.array([60, 5, 20], 10);
                let classes = self.rng.usize(2..12);
                edited(&ctc(dtype, [steps, batch, classes], labels), |primitive, _, _| {
                    *primitive = Primitive::Ctc { blank: self.one_of(&[0, classes - 1]) };
                })
            }
        }
    }

    fn convolution(&mut self, direction: Direction, is_quantized: bool) -> NnProblem {
        let axes = self.one_of(&[0, 1, 1, 2, 2, 2, 2, 3]);
        let is_square = self.rng.bool();
        let first = (self.one_of(&[1, 2, 3, 3, 3, 5]), self.window());
        let (taps, windows): (Vec<_>, Vec<_>) = (0..axes)
            .map(|_| {
                if is_square { first } else { (self.one_of(&[1, 1, 2, 3, 3, 4, 7]), self.window()) }
            })
            .unzip();
        // Dense, grouped, depthwise, and depthwise with a multiplier.
        let [g, c, k] = self.one_of(&[
            [1, 80, 80],
            [1, 80, 80],
            [1, 4, 80],
            [4, 20, 20],
            [70, 1, 1],
            [20, 1, 3],
        ]);
        let most = [if axes == 0 { 100 } else { 4 }, g, c, k, 30, 20, 6];
        let extents = self.extents(&most[..4 + axes], taps.iter().product());
        let groups = extents[1].max(1);
        let mut shape =
            Conv::new(extents[0], groups * extents[2], groups * extents[3], &extents[4..], &taps)
                .groups(groups);
        for (axis, window) in windows.iter().enumerate() {
            let after = if self.rng.u8(..4) == 0 { self.rng.isize(0..3) } else { window.before };
            let reach = ((taps[axis] - 1) * window.dilation + 1) as isize;
            shape.after[axis] = after.max(reach - window.before - shape.size[axis] as isize);
        }
        shape.windows = windows;
        let mut problem = shape.problem(direction, self.dtype, self.format);
        let mut extra = if self.at_times(4) { wide(self.dtype) } else { self.dtype };
        if is_quantized {
            let factors = [
                self.one_of(&[DType::U8, DType::I8]),
                self.one_of(&[DType::I8, DType::I8, DType::U8]),
            ];
            let output = if self.at_times(2) {
                self.one_of(&[DType::F32, DType::I8, DType::U8])
            } else {
                DType::I32
            };
            problem = quantized(&problem, factors, output, self.rng.bool());
            extra = if output == DType::I32 { output } else { DType::F32 };
        } else if self.at_times(6) {
            problem = edited(&problem, |_, _, outputs| outputs[0].dtype = wide(self.dtype));
        }
        if self.at_times(2) {
            problem = self.epilogue(&problem, extra);
        }
        if direction != Direction::Weights && self.at_times(4) { packed(&problem) } else { problem }
    }

    fn epilogue(&mut self, problem: &NnProblem, dtype: DType) -> NnProblem {
        let (mut value, mut extras) = (Expr::Accumulator, Vec::new());
        if self.rng.u8(..3) == 0 {
            value = value.scaled(0);
        }
        let scale = self.one_of(&[Spread::One, Spread::Channel]);
        for (op, spread) in [
            (BinaryOp::Mul, scale),
            (BinaryOp::Add, Spread::Channel),
            (BinaryOp::Add, Spread::Full),
        ] {
            if self.rng.bool() {
                value = value.binary(op, Expr::Input(problem.inputs().len() + extras.len()));
                extras.push((dtype, spread));
            }
        }
        let activations = [UnaryOp::Identity, UnaryOp::Relu, UnaryOp::Tanh];
        let is_float = problem.outputs()[0].dtype.is_float();
        with_epilogue(
            problem,
            value.unary(self.one_of(&activations[..2 + usize::from(is_float)])),
            &extras,
        )
    }

    fn attention(&mut self) -> NnProblem {
        let width = self.one_of(&[1, 5, 8, 16, 16, 24, 32, 64]);
        let [b, g, group, l, s] = self.array([2, 3, 3, 150, 300], width);
        let mut heads = Heads::new([b, g * group, l, s], width).kv_heads(g);
        if self.rng.u8(..4) == 0 {
            heads = heads.value_width(self.rng.usize(1..=width + 8));
        }
        if self.rng.bool() {
            heads = heads.causal(self.one_of(&[0, 0, s as isize - l as isize, -2, 3]));
        }
        if self.rng.u8(..3) == 0 {
            let widest = if self.limits.plain { self.dtype } else { wide(self.dtype) };
            heads = heads.bias(self.one_of(&[DType::Bool, self.dtype, widest]));
        }
        if self.rng.u8(..4) == 0 { heads.dropout() } else { heads }.problem(self.dtype)
    }

    fn pool(&mut self) -> NnProblem {
        use PoolKind::*;
        let (count, is_adaptive) = (self.one_of(&[1, 2, 2, 3]), self.rng.u8(..4) == 0);
        let shape = self.images(count, 1 << count);
        let along = |&extent: &usize| {
            if is_adaptive {
                return (PoolAxis::Adaptive, self.rng.usize(1..=extent + 1));
            }
            let (window, size) = (self.window(), self.rng.usize(1..=4));
            let after = self.one_of(&[window.before.max(0) as usize, 0, 1]);
            // In ceil mode, the last window reaches past the padding.
            let past = self.one_of(&[0, window.stride - 1]);
            let outputs = fitting(
                (extent + after + past) as isize + window.before,
                (size - 1) * window.dilation + 1,
                window.stride,
            );
            (PoolAxis::Sliding { window, size, after }, outputs.max(1))
        };
        let (axes, size): (_, Vec<_>) = shape[2..].iter().map(along).unzip();
        let kind = self.one_of(&[Max, Max, Max, Average, PaddedAverage, DividedBy(3)]);
        pooled(Pool { kind, axes }, self.dtype, &shape, &size, self.format)
    }

    fn normalize(&mut self) -> NnProblem {
        let (dtype, axes) = (self.dtype, self.rng.usize(..3));
        match self.rng.u8(..5) {
            choice @ 0..2 => {
                let [rows, width] = self.array([100, 10_000], 1);
                [layer_norm, rms_norm][usize::from(choice)](dtype, rows, width)
            }
            2 => batch_norm(dtype, &self.images(axes, 1), self.format),
            3 => {
                let (groups, mut shape) = (self.rng.usize(1..=4), self.images(axes, 4));
                shape[1] *= groups;
                group_norm(dtype, &shape, groups, self.format)
            }
            _ => {
                let shape = self.any_shape();
                let options = Normalization {
                    axes: self.rng.u64(..1 << shape.len()),
                    centred: self.rng.bool(),
                };
                let parameters =
                    Vec::from_iter(shape.iter().map(|&extent| self.one_of(&[1, extent])));
                normalize(options, operand(Role::X, dtype, &shape, self.format), Some(&parameters))
            }
        }
    }

    /// Leaves out optional operands, and gives others the other types that they may have.
    fn varied(&mut self, problem: &NnProblem) -> NnProblem {
        use Role::*;
        let (widens, narrows) = (self.at_times(3), self.at_times(3));
        let integer = self
            .at_times(6)
            .then(|| self.one_of(&[DType::U8, DType::I8, DType::I16, DType::I32, DType::U64]));
        edited(problem, |primitive, inputs, outputs| {
            inputs.retain(|input| {
                !(matches!(input.role, Scale | Shift | XZero | WZero)
                    && problem.find_input(Extra).is_none()
                    && self.at_times(4))
            });
            let first = outputs.remove(0);
            outputs.retain(|output| matches!(output.role, DK | DV) || !self.at_times(3));
            if outputs.is_empty()
                || !matches!(primitive, Primitive::NormalizeGradient(_))
                || !self.at_times(4)
            {
                outputs.insert(0, first);
            }
            let is_softmax =
                matches!(primitive, Primitive::Softmax { .. } | Primitive::SoftmaxGradient { .. });
            let copies = match primitive {
                Primitive::Pool(pool) => pool.kind == PoolKind::Max,
                Primitive::Resample(options) => {
                    matches!(options.sampling, Sampling::Floor | Sampling::Nearest)
                }
                other => *other == Primitive::Embedding,
            };
            for input in inputs
                .iter_mut()
                .filter(|input| narrows && matches!(input.role, Indices | Lengths | TargetLengths))
            {
                input.dtype = DType::I32;
            }
            for operand in inputs.iter_mut().chain(outputs) {
                operand.dtype = match operand.role {
                    Scale | Shift | DScale | DShift | DBias if widens => wide(operand.dtype),
                    Y | DY if widens && is_softmax => wide(operand.dtype),
                    X | W | Y if copies => integer.unwrap_or(operand.dtype),
                    _ => operand.dtype,
                };
            }
        })
    }
}
