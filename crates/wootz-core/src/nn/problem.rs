//! A neural-network problem that has passed every check.

use std::fmt;

use super::{Convolution, Direction, Dropping, Operand, Primitive, Role, rules};
use crate::overlap::overlaps_itself;
use crate::{Arguments, Arithmetic, DType, Precision, Result, invalid};

/// A [`Primitive`] over given operands.
///
/// A plan's scratch should stay within [`crate::tensor::default_workspace_limit`] plus a copy of a
/// convolution's weights, and takes no notice of [`crate::PlanOptions::workspace_limit`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NnProblem {
    primitive: Primitive,
    inputs: Vec<Operand>,
    outputs: Vec<Operand>,
    arithmetic: Arithmetic,
}

impl NnProblem {
    /// Fails, naming the offending values, unless the problem has one well-defined result.
    /// A run's pointers come in the order of the operands.
    pub fn new(primitive: Primitive, inputs: Vec<Operand>, outputs: Vec<Operand>) -> Result<Self> {
        rules::check(&primitive, &inputs, &outputs)?;
        if let Some(output) = outputs.iter().find(|output| overlaps_itself(&output.layout)) {
            return Err(invalid!(
                "the {}, laid out as {}, overlaps itself",
                output.role,
                output.layout
            ));
        }
        let dtypes = || inputs.iter().map(|input| input.dtype);
        let arithmetic = match &primitive {
            Primitive::Convolution(Convolution { epilogue, precision, .. }) => {
                let arithmetic =
                    Arithmetic::choose(&Vec::from_iter(dtypes()), outputs[0].dtype, *precision)?;
                epilogue.check(arithmetic)?;
                arithmetic
            }
            _ => {
                let data: Vec<_> = dtypes().filter(|dtype| dtype.is_float()).collect();
                Arithmetic::choose(&data, DType::F32, Precision::Full)?
            }
        };
        Ok(Self { primitive, inputs, outputs, arithmetic })
    }

    /// What is computed.
    pub fn primitive(&self) -> &Primitive {
        &self.primitive
    }

    /// The inputs, in the order of a run's pointers.
    pub fn inputs(&self) -> &[Operand] {
        &self.inputs
    }

    /// The outputs, in the order of a run's pointers.
    pub fn outputs(&self) -> &[Operand] {
        &self.outputs
    }

    /// `f64` if an input is, and else `f32`. A convolution's is chosen as a contraction's is; with
    /// integer factors it is that of the epilogue alone.
    pub fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    /// The first input with this role and its index, if there is one.
    pub fn find_input(&self, role: Role) -> Option<(usize, &Operand)> {
        self.inputs.iter().enumerate().find(|(_, input)| input.role == role)
    }

    /// The output with this role and its index, if there is one.
    pub fn find_output(&self, role: Role) -> Option<(usize, &Operand)> {
        self.outputs.iter().enumerate().find(|(_, output)| output.role == role)
    }

    /// An input that the primitive requires.
    pub fn input(&self, role: Role) -> (usize, &Operand) {
        self.find_input(role).expect("required inputs were checked for")
    }

    /// An output that the primitive requires.
    pub fn output(&self, role: Role) -> (usize, &Operand) {
        self.find_output(role).expect("required outputs were checked for")
    }

    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.outputs.iter().all(|output| output.layout.is_empty())
    }

    /// A convolution's tensors in the places of `X`, `W` and `Y`, whatever its direction.
    pub fn convolved(&self, direction: Direction) -> [&Operand; 3] {
        let (first, second, output) = (&self.inputs[0], &self.inputs[1], &self.outputs[0]);
        match direction {
            Direction::Forward => [first, second, output],
            Direction::Data => [output, second, first],
            Direction::Weights => [first, output, second],
        }
    }

    /// The bytes moved if each operand's distinct elements move once.
    pub fn bytes(&self) -> usize {
        let bytes =
            |one: &Operand| one.layout.len().min(one.layout.span().len()) * one.dtype.size();
        self.inputs.iter().chain(&self.outputs).map(bytes).fold(0, usize::saturating_add)
    }

    /// Whether an output may be the very same elements as an input.
    pub fn allows_in_place(&self, input: usize, _output: usize) -> bool {
        self.primitive == Primitive::Dropout || self.inputs[input].role == Role::Extra
    }

    /// The checks on a run that are cheap enough to make every time: counts, scalars, alignment.
    pub fn check_arguments(&self, arguments: &Arguments<'_>) -> Result<()> {
        let scalars = match &self.primitive {
            Primitive::Convolution(convolution) => convolution.epilogue.scalar_count(),
            Primitive::Attention(options) | Primitive::AttentionGradient(options) => {
                1 + 3 * usize::from(options.dropout)
            }
            Primitive::Normalize(_) | Primitive::NormalizeGradient(_) => 1,
            Primitive::Dropout => 3,
            _ => 0,
        };
        let wanted = [self.inputs.len(), self.outputs.len(), scalars];
        let given = [arguments.inputs.len(), arguments.outputs.len(), arguments.scalars.len()];
        if given != wanted {
            return Err(invalid!(
                "the plan takes {wanted:?} inputs, outputs and scalars, but got {given:?}"
            ));
        }
        arguments.scalars.iter().try_for_each(|scalar| scalar.check(self.arithmetic))?;
        if scalars >= 3 && !matches!(self.primitive, Primitive::Convolution(_)) {
            Dropping::new(&arguments.scalars[scalars - 3..])?;
        }
        let outputs = arguments.outputs.iter().map(|pointer| pointer.cast_const());
        let pointers = arguments.inputs.iter().copied().chain(outputs);
        for (operand, pointer) in self.inputs.iter().chain(&self.outputs).zip(pointers) {
            let Operand { role, alignment, layout, .. } = operand;
            if pointer.addr() & (alignment - 1) != 0 && !layout.is_empty() {
                return Err(invalid!(
                    "the {role} is at {pointer:p}, but the plan needs it aligned to {alignment} bytes"
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Display for NnProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |operands: &[Operand]| {
            let one = |one: &Operand| format!("{:?} {} {}", one.role, one.dtype, one.layout);
            Vec::from_iter(operands.iter().map(one)).join(", ")
        };
        write!(f, "{}: {} -> {}", self.primitive.name(), list(&self.inputs), list(&self.outputs))
    }
}
