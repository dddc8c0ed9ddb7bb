//! Turns a recipe and its operands' specs into problems for the back end.

use wootz_core::array::{Algorithm, ArrayProblem, Operand, Role};
use wootz_core::tensor::{self, Formula, Label, TensorProblem};
use wootz_core::{DeviceInfo, Expr, Problem, invalid};

use super::recipe::{Recipe, Work};
use super::slot::{Base, Place, Slot, Walk};
use crate::spec::ALLOCATION_ALIGNMENT;
use crate::{DType, Precision, Result, Spec};

/// One step of a program.
pub(super) struct Lowered {
    pub problem: Problem,
    pub inputs: Vec<Place>,
    pub outputs: Vec<Place>,
}

/// An operand of an array problem, and where it is.
pub(super) type Bound = (Operand, Place);

impl Lowered {
    pub fn array(algorithm: Algorithm, inputs: Vec<Bound>, outputs: Vec<Bound>) -> Result<Self> {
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
    pub steps: Vec<Lowered>,
    /// Of the segments' offsets. It is no step, since its verdict has to be waited for.
    pub check: Option<Lowered>,
    /// The workspace's bytes that hold copies of inputs, or that verdict.
    pub reserved_bytes: usize,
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
        let (outputs, steps) = (Vec::new(), Vec::new());
        let mut this = Self {
            recipe,
            device,
            inputs,
            given_outputs,
            outputs,
            steps,
            check: None,
            reserved_bytes: 0,
        };
        if recipe.in_place {
            this.required_outputs()?;
        }
        match &recipe.work {
            Work::Core(algorithm @ Algorithm::ForEach { .. }) => this.for_each(algorithm),
            Work::Core(algorithm) => this.over_sequences(algorithm.clone()),
            Work::Difference { side, operator } => this.difference(*side, operator.as_deref()),
            Work::Copy => {
                let (from, dtype) = (this.input(0), inputs[0].dtype());
                this.output(dtype, from.shape()).and_then(|to| this.copy(&from, &to))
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
        let axis = if given < 0 { rank.checked_add_signed(given) } else { Some(given as usize) };
        match axis.filter(|&axis| axis < rank) {
            Some(axis) => Ok((rank > 1).then_some(axis)),
            None => Err(invalid!("axis {given} is out of bounds for an array of {rank} axes")),
        }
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
        let copy = self.packed_copy(slot)?;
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

    /// Room in the workspace for a packed tensor.
    pub fn reserve(&mut self, dtype: DType, shape: &[usize]) -> Result<Slot> {
        let spec = Spec::new(dtype, shape)?.aligned_to(ALLOCATION_ALIGNMENT)?;
        let place = Place(Base::Workspace, self.reserved_bytes as isize);
        // A sum that saturates is refused when the workspace is allocated.
        let bytes = spec.span_bytes().next_multiple_of(ALLOCATION_ALIGNMENT);
        self.reserved_bytes = self.reserved_bytes.saturating_add(bytes);
        Ok(Slot { place, ..Slot::new(Base::Workspace, &spec, self.device) })
    }

    pub fn packed_copy(&mut self, slot: &Slot) -> Result<Slot> {
        let copy = self.reserve(slot.dtype, slot.shape())?;
        self.copy(slot, &copy)?;
        Ok(copy)
    }

    /// Converts to the target's type. Within one type it moves integers, which keeps a NaN's bits.
    pub fn copy(&mut self, from: &Slot, to: &Slot) -> Result<()> {
        let is_word = |word: &&DType| {
            (word.size(), word.alignment()) == (to.dtype.size(), to.dtype.alignment())
        };
        let word = [DType::U8, DType::U16, DType::U32, DType::U64].iter().find(is_word);
        let [from, to] = [from, to].map(|slot| match word {
            Some(&dtype) if from.dtype == to.dtype => Slot { dtype, ..slot.clone() },
            _ => slot.clone(),
        });
        self.map(Expr::Input(0), &[&from], &to)
    }

    /// An element-wise step over slots of one shape.
    pub fn map(&mut self, value: Expr, inputs: &[&Slot], output: &Slot) -> Result<()> {
        let operand = |slot: &Slot| {
            let labels = (0..slot.layout.rank() as u32).map(Label);
            tensor::Operand::new(slot.dtype, slot.layout.clone(), labels).aligned_to(slot.alignment)
        };
        let operands = inputs.iter().copied().map(operand).collect();
        let formula = Formula::Map { value };
        let problem = TensorProblem::new(operands, operand(output), formula, Precision::Full)?;
        self.steps.push(Lowered {
            problem: Problem::Tensor(problem),
            inputs: inputs.iter().map(|slot| slot.place).collect(),
            outputs: vec![output.place],
        });
        Ok(())
    }
}
