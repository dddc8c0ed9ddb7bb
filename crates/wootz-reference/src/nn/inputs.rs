//! Inputs and scalars that fit a problem.

use fastrand::Rng;
use wootz_core::nn::{NnProblem, Operand, PoolKind, Primitive, Role};
use wootz_core::overlap::overlaps_itself;
use wootz_core::{Backend, DType, Layout, PlanOptions, Scalar};

use super::rig::{Rig, plan};
use super::tensor::{Tensor, find};
use crate::Reference;
use crate::number::{Number, whole_number_limit};
use crate::verify::Fault;

/// Larger inputs repeat after this many elements. It is prime, so that no extent divides it.
const PERIOD: usize = 262_139;

/// A kind of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// Small whole numbers, which sum exactly and often tie.
    Integers,
    /// Random numbers around zero.
    Uniform,
    /// The same with what the primitive has rules for: NaN and infinities, hidden rows, a large
    /// mean, indices and lengths out of range.
    Special,
}

/// One run's inputs and scalars.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// The run's scalars.
    pub scalars: Vec<Scalar>,
    pub(super) tensors: Vec<Tensor>,
    pub(super) data: Data,
    pub(super) seed: u64,
    problem: NnProblem,
}

impl Inputs {
    /// Random inputs. Those of a gradient agree with a forward pass.
    pub fn new(problem: &NnProblem, data: Data, seed: u64) -> Self {
        let mut inputs = Self::underived(problem, data, seed);
        inputs.derive();
        inputs
    }

    pub(super) fn underived(problem: &NnProblem, data: Data, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let tensors = problem.inputs().iter().map(|input| draw(problem, input, data, &mut rng));
        let tensors = tensors.collect();
        Self {
            scalars: scalars(problem, data, &mut rng),
            tensors,
            data,
            seed,
            problem: problem.clone(),
        }
    }

    /// Sets the first input with this role, in row-major order. The values repeat if they are too few.
    ///
    /// # Panics
    /// If there is no such input, or it has elements and there are no values.
    pub fn set(&mut self, role: Role, values: &[f64]) {
        let mut values = values.iter().cycle();
        let tensor = &mut self.tensors[self.problem.input(role).0];
        tensor.set_all(|_| Number::real(*values.next().expect("a value")));
    }

    /// An input's elements in row-major order.
    ///
    /// # Panics
    /// If there is no such input.
    pub fn get(&self, role: Role) -> Vec<f64> {
        super::check::values(&self.tensors, role)
    }

    /// Works out afresh the inputs of a gradient that are results of the forward pass.
    ///
    /// # Panics
    /// If the scalars do not fit the problem.
    pub fn derive(&mut self) {
        assert!(self.derive_on(&Reference).is_ok(), "the reference refused a forward pass");
    }

    /// [`Self::derive`], by this back end's forward pass.
    pub(super) fn derive_on(&mut self, backend: &dyn Backend) -> Result<(), Fault> {
        let Some(forward) = forward_pass(&self.problem) else { return Ok(()) };
        let data = match forward.primitive() {
            Primitive::Softmax { .. } => Data::Uniform,
            _ => self.data,
        };
        let mut inputs = Self::underived(&forward, data, !self.seed);
        inputs.scalars.clone_from(&self.scalars);
        for tensor in &mut inputs.tensors {
            find(&self.tensors, tensor.operand.role).inspect(|ours| tensor.clone_from(ours));
        }
        let plan = plan(backend, &forward, &PlanOptions::default())?;
        let mut rig = Rig::new(backend, &forward, 1)?;
        rig.load(&inputs, &*plan)?;
        rig.run(&*plan, &inputs.scalars, 0, None)?;
        for (index, output) in forward.outputs().iter().enumerate() {
            let Some((input, operand)) = self.problem.find_input(output.role) else { continue };
            let result = rig.output(index)?;
            if operand == output {
                self.tensors[input] = result;
            } else {
                self.tensors[input].set_all(|index| result.number(index));
            }
        }
        Ok(())
    }

    /// Makes the indices wild.
    pub(super) fn malform(&mut self) {
        let mut rng = Rng::with_seed(self.seed);
        if let Some((input, _)) = self.problem.find_input(Role::Indices) {
            self.tensors[input].set_all(|_| Number::Integer(wild(&mut rng, 100)));
        }
    }
}

/// The problem whose results this gradient reads.
fn forward_pass(problem: &NnProblem) -> Option<NnProblem> {
    use Role::*;
    let (primitive, from, to): (_, &[_], &[_]) = match problem.primitive() {
        &Primitive::AttentionGradient(options) => (
            Primitive::Attention(options),
            &[(Q, Q), (K, K), (V, V), (Bias, Bias)],
            &[(Y, Y), (LogSumExp, LogSumExp)],
        ),
        Primitive::PoolGradient(options) if options.kind == PoolKind::Max => {
            (Primitive::Pool(options.clone()), &[(DX, X)], &[(DY, Y), (Indices, Indices)])
        }
        &Primitive::NormalizeGradient(options) => (
            Primitive::Normalize(options),
            &[(X, X)],
            &[(DY, Y), (Mean, Mean), (Variance, Variance)],
        ),
        &Primitive::SoftmaxGradient { axis, log } => {
            (Primitive::Softmax { axis, log }, &[(DX, X)], &[(Y, Y)])
        }
        _ => return None,
    };
    let like = |&(model, role): &(Role, Role)| {
        let (_, model) = problem.find_input(model).or(problem.find_output(model))?;
        Some(Operand { role, ..model.clone() })
    };
    let writable = |mut output: Operand| {
        if overlaps_itself(&output.layout) {
            output.layout = Layout::row_major(output.shape()).expect("a valid shape");
        }
        match output.role {
            Indices => {
                Operand::new(Indices, DType::I64, output.layout).aligned_to(output.alignment)
            }
            _ => output,
        }
    };
    let outputs = to.iter().filter_map(like).map(writable).collect();
    let forward = NnProblem::new(primitive, from.iter().filter_map(like).collect(), outputs);
    Some(forward.expect("a valid gradient has a valid forward pass"))
}

fn scalars(problem: &NnProblem, data: Data, rng: &mut Rng) -> Vec<Scalar> {
    let probability = match data {
        Data::Special => [0.0, 1.0, 0.9][rng.usize(..3)],
        Data::Integers => 0.5,
        Data::Uniform => 0.1 + 0.3 * rng.f64(),
    };
    let dropping = [probability.into(), rng.u64(..).into(), rng.u64(..).into()];
    match problem.primitive() {
        Primitive::Convolution(convolution) => {
            let is_whole = data == Data::Integers || problem.arithmetic().dtype().is_integral();
            let scalar = |_| match is_whole {
                true => Scalar::from(rng.u8(1..4)),
                false => Scalar::from(0.25 + rng.f32()),
            };
            (0..convolution.epilogue.scalar_count()).map(scalar).collect()
        }
        Primitive::Attention(options) | Primitive::AttentionGradient(options) => {
            // Scores that spread widely let a few keys dominate even a long row, so that each matters.
            let spread = match data {
                Data::Integers => 0.5,
                Data::Uniform => 6.0,
                Data::Special => 100.0,
            };
            let scale = spread / (problem.input(Role::Q).1.shape()[3].max(1) as f32).sqrt();
            [scale.into()]
                .into_iter()
                .chain(dropping.into_iter().filter(|_| options.dropout))
                .collect()
        }
        Primitive::Normalize(_) | Primitive::NormalizeGradient(_) => {
            vec![if data == Data::Integers { 0.25 } else { 1e-5 }.into()]
        }
        Primitive::Dropout => dropping.into(),
        _ => Vec::new(),
    }
}

/// Often just outside `0..count`, or far outside it but inside once it is cut to 32 bits.
fn wild(rng: &mut Rng, count: usize) -> i128 {
    let outside =
        [-1, -100, count as i128, i32::MAX.into(), i32::MIN.into(), 1 << 32, i64::MAX.into()];
    if rng.u8(..4) == 0 {
        outside[rng.usize(..outside.len())]
    } else {
        rng.usize(..count.max(1)) as i128
    }
}

fn draw(problem: &NnProblem, operand: &Operand, data: Data, rng: &mut Rng) -> Tensor {
    let (dtype, count) = (operand.dtype, operand.layout.span().len().min(PERIOD));
    let mut bytes = vec![0; count * dtype.size()];
    let element = recipe(problem, operand, data, rng);
    bytes.chunks_mut(dtype.size()).for_each(|bytes| element(rng).write(dtype, bytes));
    let mut tensor = Tensor::new(operand, bytes);
    if data == Data::Special && count > 0 {
        spoil_rows(problem, &mut tensor, rng);
    }
    tensor
}

/// How each element of an input is drawn.
fn recipe(
    problem: &NnProblem,
    operand: &Operand,
    data: Data,
    rng: &mut Rng,
) -> Box<dyn Fn(&mut Rng) -> Number> {
    let (dtype, is_special) = (operand.dtype, data == Data::Special);
    let extent = |role, axis: usize| {
        problem
            .find_input(role)
            .or(problem.find_output(role))
            .map_or(0, |(_, one)| one.shape()[axis])
    };
    let below = |count: usize, first: usize| -> Box<dyn Fn(&mut Rng) -> Number> {
        Box::new(move |rng| match is_special {
            true => Number::Integer(wild(rng, count)),
            false => Number::Integer(rng.usize(first..count.max(first + 1)) as i128),
        })
    };
    // The numbers' centre and spread, and how often one of some others stands in.
    let (centre, spread, share, others): (f64, f64, f64, &[f64]) =
        match (problem.primitive(), operand.role) {
            (Primitive::Embedding, Role::Indices) => return below(extent(Role::W, 0), 0),
            (Primitive::EmbeddingGradient { .. }, Role::Indices) => {
                return below(extent(Role::DW, 0), 0);
            }
            (
                Primitive::Pick | Primitive::CrossEntropy | Primitive::CrossEntropyGradient,
                Role::Indices,
            ) => return below(extent(Role::X, 1), 0),
            (Primitive::PickGradient, Role::Indices) => return below(extent(Role::DX, 1), 0),
            (&Primitive::Ctc { blank }, Role::Indices) => {
                let classes = extent(Role::X, 2);
                let (label, next) =
                    (below(classes, 0), Number::Integer(((blank + 1) % classes) as i128));
                return Box::new(move |rng| {
                    Some(label(rng)).filter(|one| one.to_integer() != blank as i128).unwrap_or(next)
                });
            }
            (_, Role::Lengths) => return below(extent(Role::X, 0) + 1, extent(Role::X, 0) / 2),
            (_, Role::TargetLengths) => return below(extent(Role::Indices, 1) + 1, 0),
            (_, Role::Bias) if dtype == DType::Bool => {
                return Box::new(|rng| Number::Integer((rng.u8(..4) > 0).into()));
            }
            (_, Role::Bias) => (0.0, 2.0, 0.25, &[f64::NEG_INFINITY]),
            (Primitive::Ctc { .. }, _) => (-2.0, 2.0, 0.03, &[f64::NEG_INFINITY]),
            _ if softmax_axis(problem, operand.role).is_some() && is_special => {
                ([-200.0, 200.0][rng.usize(..2)], 60.0, 0.25, &[f64::NEG_INFINITY])
            }
            _ if softmax_axis(problem, operand.role).is_some() => (0.0, 4.0, 0.0, &[]),
            // The square of this mean leaves no digits for the variance.
            (Primitive::Normalize(options), Role::X) if is_special && options.centred => (
                (whole_number_limit(dtype) / 16.0)
                    .min(2.0 * whole_number_limit(dtype.promote(DType::F32)).sqrt()),
                2.0,
                0.0,
                &[],
            ),
            (Primitive::Normalize(_) | Primitive::NormalizeGradient(_), Role::X) => {
                (0.5, 2.0, 0.0, &[])
            }
            // A gradient with a mean shows up a missing sum.
            (
                Primitive::NormalizeGradient(_) | Primitive::SoftmaxGradient { .. },
                Role::DY | Role::Scale,
            ) => (0.5, 1.0, 0.0, &[]),
            (Primitive::Pool(options), _) if options.kind == PoolKind::Max => (
                -1.0,
                1.0,
                0.3,
                &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY],
            ),
            (Primitive::Dropout | Primitive::Embedding | Primitive::Pick, _) => {
                (0.0, 1.0, 0.2, &[f64::NAN, f64::INFINITY])
            }
            _ => (0.0, 1.0, 0.0, &[]),
        };
    let is_wide_extra = operand.role == Role::Extra && dtype.size() > 1;
    Box::new(move |rng| match data {
        Data::Special if rng.f64() < share => Number::real(others[rng.usize(..others.len())]),
        _ if dtype == DType::Bool => Number::Integer(rng.bool().into()),
        Data::Integers if dtype.is_integral() && !dtype.is_signed_integer() => {
            Number::Integer(rng.i128(0..=3))
        }
        Data::Integers => Number::Integer(centre as i128 + rng.i128(-2..=2)),
        _ if dtype.is_integral() && is_wide_extra => Number::Integer(rng.i128(0..1000)),
        _ if dtype.is_integral() => Number::Integer(rng.i64(..).into()),
        _ => Number::real(centre + spread * (2.0 * rng.f64() - 1.0)),
    })
}

/// The axis that a softmax of this input is taken along.
fn softmax_axis(problem: &NnProblem, role: Role) -> Option<usize> {
    match (problem.primitive(), role) {
        (&Primitive::Softmax { axis, .. }, _) => Some(axis),
        (Primitive::CrossEntropy | Primitive::CrossEntropyGradient, Role::X) => Some(1),
        _ => None,
    }
}

/// Hides a few rows, wholly or up to some place, and puts NaN or +∞ into a few rows of a softmax.
fn spoil_rows(problem: &NnProblem, tensor: &mut Tensor, rng: &mut Rng) {
    let role = tensor.operand.role;
    let (axis, strays): (_, &[f64]) = match (softmax_axis(problem, role), role) {
        (Some(axis), _) => (axis, &[f64::NAN, f64::INFINITY]),
        (_, Role::Bias) => (3, &[]),
        _ => return,
    };
    let shape = tensor.shape().to_vec();
    let hidden = Number::real(if tensor.dtype() == DType::Bool { 0.0 } else { f64::NEG_INFINITY });
    let hide = [shape[axis] - 1, shape[axis], rng.usize(..shape[axis])].map(|end| (0..end, hidden));
    let places = strays.iter().map(|&stray| (rng.usize(..shape[axis]), Number::real(stray)));
    let strays = Vec::from_iter(places.map(|(place, stray)| (place..place + 1, stray)));
    let rows = tensor.operand.layout.len() / shape[axis];
    for (places, number) in hide.into_iter().chain(strays).take(rows) {
        let mut index = Vec::from_iter(shape.iter().map(|&extent| rng.usize(..extent)));
        for place in places {
            index[axis] = place;
            tensor.set(&index, number);
        }
    }
}
