//! Turns a recipe and its operands' specs into problems for the back end.

use wootz_core::array::{Algorithm, ArrayProblem, Operand, Role};
use wootz_core::{DeviceInfo, Problem, invalid};

use super::recipe::{Recipe, Work};
use super::slot::Walk;
use crate::steps::{Base, Lowered, Place, Slot, Steps};
use crate::{DType, Result, Spec};

/// An operand of an array problem, and where it is.
pub(super) type Bound = (Operand, Place);

impl Lowered {
    pub(super) fn array(
        algorithm: Algorithm,
        inputs: Vec<Bound>,
        outputs: Vec<Bound>,
    ) -> Result<Self> {
        let ((from, inputs), (to, outputs)) =
            (inputs.into_iter().unzip(), outputs.into_iter().unzip());
        Ok(Self {
            problem: Problem::Array(ArrayProblem::new(algorithm, from, to)?),
            inputs,
            outputs,
        })
    }
}

pub(super) struct Lowering<'a> {
    pub recipe: &'a Recipe,
    pub device: &'a DeviceInfo,
    pub inputs: &'a [Spec],
    pub given_outputs: Option<&'a [Spec]>,
    /// Those that have been settled.
    pub outputs: Vec<Spec>,
    pub steps: Steps<'a>,
    /// Of the segments' offsets. It is no step, since its verdict has to be waited for.
    pub check: Option<Lowered>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        recipe: &'a Recipe,
        device: &'a DeviceInfo,
        inputs: &'a [Spec],
        given_outputs: Option<&'a [Spec]>,
    ) -> Result<Self> {
        if let Some(option) = recipe.misfit {
            return Err(invalid!("the option {option} does not suit this {}", recipe.name()));
        }
        let (outputs, steps) = (Vec::new(), Steps::new(device));
        let mut this = Self { recipe, device, inputs, given_outputs, outputs, steps, check: None };
        if recipe.in_place {
            this.required_outputs()?;
        }
        match &recipe.work {
            Work::Core(algorithm @ Algorithm::ForEach { .. }) => this.for_each(algorithm),
            Work::Core(algorithm) => this.over_sequences(algorithm.clone()),
            Work::Difference { side, operator } => this.difference(*side, operator.as_deref()),
            Work::Copy => {
                let (from, dtype) = (this.input(0), inputs[0].dtype());
                this.output(dtype, from.shape()).and_then(|to| this.steps.copy(&from, &to))
            }
        }?;
        Ok(this)
    }

    pub fn input(&self, position: usize) -> Slot {
        Slot::new(Base::Input(position), &self.inputs[position], self.device)
    }

    pub fn required_outputs(&self) -> Result<&'a [Spec]> {
        let name = self.recipe.name();
        self.given_outputs.ok_or_else(|| invalid!("this {name} needs to be given its outputs"))
    }

    /// Each input that the recipe lists, once the number of operands is checked.
    pub fn listed_inputs(&self) -> Result<Vec<(Role, Slot)>> {
        let recipe = self.recipe;
        let segments = recipe.segments.map_or(&[][..], |segments| segments.input_names());
        let names = recipe.given_inputs().map(|role| role.to_string());
        let names = names.chain(segments.iter().map(|&name| name.into())).collect();
        self.check_count("inputs", names, self.inputs.len())?;
        if let Some(given) = self.given_outputs {
            let names = recipe.outputs.iter().map(Role::to_string).collect();
            self.check_count("outputs", names, given.len())?;
        }
        let mut positions = 0..;
        let slot = |&role: &Role| match recipe.stand_in(role).zip(self.given_outputs) {
            Some((at, given)) => (role, Slot::new(Base::Output(at), &given[at], self.device)),
            None => (role, self.input(positions.next().unwrap_or_default())),
        };
        Ok(recipe.inputs.iter().map(slot).collect())
    }

    fn check_count(&self, side: &str, names: Vec<String>, given: usize) -> Result<()> {
        if names.len() == given {
            return Ok(());
        }
        let (name, names) = (self.recipe.name(), names.join(", "));
        Err(invalid!("this {name} takes [{names}] as its {side}, but there are {given}"))
    }

    /// The axis of the rows; none if the whole array is one sequence.
    pub fn axis(&self, rank: usize) -> Result<Option<usize>> {
        let Some(given) = self.recipe.axis else { return Ok(None) };
        Ok(Some(crate::steps::axis(given, rank)?).filter(|_| rank > 1))
    }

    /// The spec that the caller gave for the next output.
    pub fn next_given(&self) -> Option<&'a Spec> {
        self.given_outputs.map(|given| &given[self.outputs.len()])
    }

    /// Settles the next output: the given one, which must have this shape, or a packed one.
    pub fn output(&mut self, dtype: DType, shape: &[usize]) -> Result<Slot> {
        let position = self.outputs.len();
        let spec = self.next_given().cloned().map_or_else(|| Spec::new(dtype, shape), Ok)?;
        if spec.shape() != shape {
            let given = spec.shape();
            return Err(invalid!(
                "output {position} has shape {given:?}, but the result has {shape:?}"
            ));
        }
        let slot = Slot::new(Base::Output(position), &spec, self.device);
        self.outputs.push(spec);
        Ok(slot)
    }

    /// An input as sequences, through a packed copy if need be.
    pub fn read(&mut self, slot: &Slot, role: Role, outer: usize, walk: Walk) -> Result<Bound> {
        if let Some(operand) = slot.sequences(role, outer, walk)? {
            return Ok((operand, slot.place));
        }
        let copy = self.steps.packed_copy(slot)?;
        self.write(&copy, role, outer, walk)
    }

    /// An output as sequences.
    pub fn write(&self, slot: &Slot, role: Role, outer: usize, walk: Walk) -> Result<Bound> {
        let operand = slot.sequences(role, outer, walk)?.ok_or_else(|| {
            invalid!(
                "the output's {role}, laid out as {}, must be packed in this case",
                slot.layout
            )
        })?;
        Ok((operand, slot.place))
    }
}
