//! Turns a recipe and its operands' specs into problems for the back end.
//!
//! Each layer takes its inputs in order, and then lowers either itself or its gradient.

mod attention;
mod elementwise;
mod indices;
mod loss;
mod norm;
mod product;
mod rearrange;
mod recurrent;
mod recurrent_gradient;
mod term;
mod windows;

use std::collections::BTreeMap;

use smallvec::SmallVec;
use wootz_core::nn::{NnProblem, Operand, Primitive, Role};
use wootz_core::{DeviceInfo, Problem, invalid};

pub(crate) use self::indices::IndexCheck;
use super::recipe::{Layer, Options, Recipe};
use crate::steps::{Base, Lowered, Slot, Steps, views};
use crate::{DType, Error, Result, Scalar, Spec};

/// Those of one step.
#[derive(Default)]
pub(super) struct Scalars {
    pub given: Vec<Scalar>,
    /// If the run's seed and offset follow, which of the run's draws this is.
    pub draw: Option<u64>,
}

impl Scalars {
    pub fn seeded(&self, seed: Option<[u64; 2]>) -> Result<SmallVec<[Scalar; 4]>> {
        /// An odd number with mixed bits, which keeps the keys of a run's several draws apart.
        const KEY_STEP: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut scalars = SmallVec::from_slice(&self.given);
        if let Some(draw) = self.draw {
            let [seed, offset] = seed.ok_or_else(|| invalid!("dropout needs a seed"))?;
            scalars.extend([seed ^ draw.wrapping_mul(KEY_STEP), offset].map(Scalar::from));
        }
        Ok(scalars)
    }
}

pub(super) struct Lowering<'a> {
    recipe: &'a Recipe,
    options: &'a Options,
    inputs: &'a [Spec],
    /// How many inputs the layer has asked for.
    taken: usize,
    given_outputs: Option<&'a [Spec]>,
    /// Temporaries that stand in for outputs, to which they are copied last.
    stand_ins: Vec<[Slot; 2]>,
    /// Those that have been settled, by position.
    pub outputs: BTreeMap<usize, Spec>,
    pub steps: Steps<'a>,
    /// By the position of their step.
    pub scalars: BTreeMap<usize, Scalars>,
    pub checks: Vec<(IndexCheck, Lowered)>,
}

/// The operands of a primitive, of which some may be absent.
type Roles<'a> = &'a [(Role, Option<&'a Slot>)];

impl<'a> Lowering<'a> {
    pub fn new(
        recipe: &'a Recipe,
        device: &'a DeviceInfo,
        inputs: &'a [Spec],
        given_outputs: Option<&'a [Spec]>,
    ) -> Result<Self> {
        let (options, name) = (&recipe.options, recipe.name());
        if let Some(option) = options.misfit {
            return Err(invalid!("the option {option} does not suit this {name}"));
        }
        let mut this = Self {
            recipe,
            options,
            inputs,
            taken: 0,
            given_outputs,
            stand_ins: Vec::new(),
            outputs: BTreeMap::new(),
            steps: Steps::new(device),
            scalars: BTreeMap::new(),
            checks: Vec::new(),
        };
        this.layer()?;
        for [from, to] in std::mem::take(&mut this.stand_ins) {
            this.steps.copy(&from, &to)?;
        }
        let mut wanted = options.gradient.iter().flatten().enumerate();
        if let Some((_, input)) = wanted.find(|(at, _)| !this.outputs.contains_key(at)) {
            return Err(invalid!("input {input} has no gradient here, or it is asked for twice"));
        }
        let used = [this.taken, this.outputs.len()];
        let given = [inputs.len(), given_outputs.map_or(used[1], <[_]>::len)];
        if given != used {
            return Err(invalid!("this {name} takes {used:?} inputs and outputs, not {given:?}"));
        }
        Ok(this)
    }

    fn layer(&mut self) -> Result<()> {
        match self.recipe.layer {
            Layer::Activation(function) => self.activation(function),
            Layer::Prelu => self.prelu(),
            Layer::Product(kind) => self.product(kind),
            Layer::Quantize { axis } => self.quantize(axis, false),
            Layer::Dequantize { axis } => self.quantize(axis, true),
            Layer::Attention => self.attention(),
            Layer::Pool { is_max, is_adaptive, ref sizes } => self.pool(is_max, is_adaptive, sizes),
            Layer::Norm { over, epsilon } => self.norm(over, epsilon.get()),
            Layer::BatchNormInference { epsilon } => self.batch_norm_inference(epsilon.get()),
            Layer::LocalResponseNorm { size, alpha, beta, offset } => {
                self.local_response_norm(size, [alpha.get(), beta.get(), offset.get()])
            }
            Layer::Softmax { axis, log } => self.softmax(axis, log),
            Layer::Dropout => self.dropout(),
            Layer::Resample { ref sizes, interpolation } => self.resample(sizes, interpolation),
            Layer::Concat { axis } => self.concat(axis),
            Layer::Pad(mode) => self.pad(mode),
            Layer::ChannelShuffle { groups } => self.channel_shuffle(groups),
            Layer::Embedding => self.embedding(),
            Layer::ClassLoss { takes_logits } => self.class_loss(takes_logits),
            Layer::Ctc { blank } => self.ctc(blank),
            Layer::Recurrent(cell) => self.recurrent(cell),
        }
    }

    fn is_gradient(&self) -> bool {
        self.options.gradient.is_some()
    }

    /// The next input.
    fn take(&mut self, name: &str) -> Result<Slot> {
        let (position, count) = (self.taken, self.inputs.len());
        let spec = self.inputs.get(position).ok_or_else(|| {
            invalid!(
                "this {} needs the {name} as input {position}, but there are only {count}",
                self.recipe.name()
            )
        })?;
        if spec.dtype().is_complex() {
            return Err(Error::Type(format!("the {name} is {}, not real", spec.dtype())));
        }
        self.taken += 1;
        let in_a_run = match position {
            1 if self.options.packed => count - 1,
            2.. if self.options.packed => position - 1,
            _ => position,
        };
        Ok(Slot::new(Base::Input(in_a_run), spec, self.steps.device))
    }

    fn take_float(&mut self, name: &str) -> Result<Slot> {
        self.take(name)?.float(name)
    }

    fn take_shaped(&mut self, name: &str, shape: &[usize]) -> Result<Slot> {
        self.take_float(name)?.shaped(name, shape)
    }

    fn take_shaped_if(
        &mut self,
        present: bool,
        name: &str,
        shape: &[usize],
    ) -> Result<Option<Slot>> {
        present.then(|| self.take_shaped(name, shape)).transpose()
    }

    fn take_dy(&mut self, shape: &[usize]) -> Result<Slot> {
        self.take_shaped("output's gradient", shape)
    }

    /// Settles the next output: the given one, or a packed one with the memory order of `like`.
    fn output(&mut self, dtype: DType, shape: &[usize], like: Option<&Slot>) -> Result<Slot> {
        self.output_at(self.outputs.len(), dtype, shape, like)
    }

    fn output_like(&mut self, like: &Slot) -> Result<Slot> {
        self.output(like.dtype, like.shape(), Some(like))
    }

    fn output_at(
        &mut self,
        position: usize,
        dtype: DType,
        shape: &[usize],
        like: Option<&Slot>,
    ) -> Result<Slot> {
        let spec = match self.given_outputs.and_then(|given| given.get(position)) {
            Some(given) => given.clone(),
            None => Spec::strided(dtype, views::packed(shape, like)?),
        };
        if (spec.dtype(), spec.shape()) != (dtype, shape) {
            return Err(invalid!(
                "output {position} is {spec}, but the result is {dtype} {shape:?}"
            ));
        }
        if wootz_core::overlap::overlaps_itself(spec.layout()) {
            return Err(invalid!("output {position}, which is {spec}, overlaps itself"));
        }
        let slot = Slot::new(Base::Output(position), &spec, self.steps.device);
        self.outputs.insert(position, spec);
        Ok(slot)
    }

    /// What the gradient needs of the layer: its next input, or else the next output if asked for.
    fn saved(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &[usize],
        like: Option<&Slot>,
    ) -> Result<Option<Slot>> {
        if self.is_gradient() {
            return self.take(name)?.typed(name, dtype)?.shaped(name, shape).map(Some);
        }
        self.options.for_gradient.then(|| self.output(dtype, shape, like)).transpose()
    }

    /// The output that is the gradient of this input, if there is one.
    fn gradient_of(&mut self, input: &Slot) -> Result<Option<Slot>> {
        self.gradient_ordered(input, input)
    }

    fn gradient_ordered(&mut self, input: &Slot, like: &Slot) -> Result<Option<Slot>> {
        let mut wanted = self.options.gradient.iter().flatten();
        let position = wanted.position(|&at| input.place.0 == Base::Input(at));
        let position = position.filter(|_| input.dtype.is_float());
        position.map(|at| self.output_at(at, input.dtype, input.shape(), Some(like))).transpose()
    }

    /// Room in the workspace, in the memory order of `like`.
    fn temporary(&mut self, dtype: DType, shape: &[usize], like: Option<&Slot>) -> Result<Slot> {
        Ok(Slot { layout: views::packed(shape, like)?, ..self.steps.reserve(dtype, shape)? })
    }

    /// An input in another shape, through a packed copy if need be.
    fn read_as(&mut self, slot: &Slot, shape: &[usize]) -> Result<Slot> {
        slot.viewed(shape).or_else(|_| self.steps.packed_copy(slot)?.viewed(shape))
    }

    /// An output in another shape, through a packed stand-in if need be.
    fn write_as(&mut self, slot: &Slot, shape: &[usize]) -> Result<Slot> {
        slot.viewed(shape).or_else(|_| {
            let stand_in = self.steps.reserve(slot.dtype, slot.shape())?;
            self.stand_ins.push([stand_in.clone(), slot.clone()]);
            stand_in.viewed(shape)
        })
    }

    fn primitive(
        &mut self,
        primitive: Primitive,
        inputs: Roles<'_>,
        outputs: Roles<'_>,
    ) -> Result<()> {
        let side = |roles: Roles<'_>| -> (Vec<_>, Vec<_>) {
            let present = roles.iter().filter_map(|&(role, slot)| Some((role, slot?)));
            let operand = |role, slot: &Slot| {
                Operand::new(role, slot.dtype, slot.layout.clone()).aligned_to(slot.alignment)
            };
            present.map(|(role, slot)| (operand(role, slot), slot.place)).unzip()
        };
        let ((from, inputs), (to, outputs)) = (side(inputs), side(outputs));
        let problem = Problem::Nn(NnProblem::new(primitive, from, to)?);
        self.steps.list.push(Lowered { problem, inputs, outputs });
        Ok(())
    }

    /// Gives the last step these scalars, and with a `draw` those of dropout after them.
    fn pass_scalars(&mut self, given: &[f64], draw: Option<u64>) -> Result<()> {
        let probability = self.options.dropout.filter(|_| draw.is_some()).map(|p| p.get());
        if let Some(p) = probability.filter(|p| !(0.0..=1.0).contains(p)) {
            return Err(invalid!("the probability of dropout is {p}, not from 0 to 1"));
        }
        let given = given.iter().copied().chain(probability).map(Scalar::from).collect();
        self.scalars.insert(self.steps.list.len() - 1, Scalars { given, draw });
        Ok(())
    }
}
