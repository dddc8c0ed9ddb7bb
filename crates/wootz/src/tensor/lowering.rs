//! From a schedule to one back-end problem per step, with intermediate results in the workspace.

use smallvec::SmallVec;
use wootz_core::tensor::{Formula, Label, Operand, TensorProblem};
use wootz_core::{DeviceInfo, Expr, invalid};

use super::binding::{Index, Name};
use super::operation::Kind;
use super::schedule::{Draft, Value};
use super::signature::Signature;
use crate::arena::Arena;
use crate::{BinaryOp, DType, ReduceOp, Result, Spec};

/// Where a run finds a step's operand.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Input(usize),
    Output,
    /// At this offset in bytes.
    Workspace(usize),
}

pub(super) struct Lowered {
    pub problem: TensorProblem,
    pub sources: SmallVec<[Place; 3]>,
    pub target: Place,
}

/// The steps, and the bytes that their intermediate results need.
pub(super) fn lower(
    signature: &Signature<'_>,
    drafts: &[Draft],
    device: &DeviceInfo,
) -> Result<(Vec<Lowered>, usize)> {
    let mut input_ops = signature.operation.input_ops.clone();
    input_ops.sort_by_key(|&(input, _)| input);
    let mut lowering =
        Lowering { signature, device, input_ops, arena: Arena::default(), steps: Vec::new() };
    for (position, draft) in drafts.iter().enumerate() {
        let step = lowering.step(draft, position + 1 == drafts.len())?;
        lowering.steps.push(step);
    }
    Ok((lowering.steps, lowering.arena.size))
}

struct Lowering<'a> {
    signature: &'a Signature<'a>,
    device: &'a DeviceInfo,
    /// Sorted by input.
    input_ops: Vec<(usize, crate::UnaryOp)>,
    arena: Arena,
    steps: Vec<Lowered>,
}

impl Lowering<'_> {
    fn step(&mut self, draft: &Draft, is_last: bool) -> Result<Lowered> {
        let Signature { operation, binding, .. } = self.signature;
        let addend = (is_last && operation.addend).then_some(Value::Input(binding.inputs.len()));
        let (mut operands, mut sources, mut values) = (Vec::new(), SmallVec::new(), Vec::new());
        for (slot, &value) in draft.factors.iter().chain(&addend).enumerate() {
            let (operand, source) = self.locate(value);
            operands.push(operand);
            sources.push(source);
            values.push(self.read(value, slot));
        }
        let (output, target) = if is_last {
            (self.operand(&self.signature.output, &draft.modes), Place::Output)
        } else {
            let dtype = self.intermediate_type(&operands, &values);
            let spec = Spec::new(dtype, &binding.shape_of(&draft.modes))
                .map_err(|error| invalid!("an intermediate result is too large: {error}"))?
                .at(0);
            let offset = self.arena.take(spec.span_bytes());
            (self.operand(&spec, &draft.modes), Place::Workspace(offset))
        };
        for source in &sources {
            if let Place::Workspace(offset) = source {
                self.arena.release(*offset);
            }
        }
        let addend = addend.and_then(|_| values.pop());
        let folds = operands.iter().flat_map(|one| &one.labels).any(|l| !output.labels.contains(l));
        let formula = match formula(&operation.kind, values, addend) {
            // A sum of one term starts from +0, and so would lose the sign of a zero.
            Formula::Reduce { op: ReduceOp::Sum, term, epilogue } if !folds => {
                Formula::Map { value: epilogue.with_accumulator(&term) }
            }
            formula => formula,
        };
        let problem = TensorProblem::new(operands, output, formula, operation.precision)?;
        Ok(Lowered { problem, sources, target })
    }

    fn locate(&self, value: Value) -> (Operand, Place) {
        let Signature { operation, inputs, binding, .. } = self.signature;
        match value {
            Value::Result(step) => {
                (self.steps[step].problem.output().clone(), self.steps[step].target)
            }
            Value::Input(input) => {
                let indices = binding.inputs.get(input).unwrap_or(&binding.output);
                let is_output = operation.in_place && input + 1 == inputs.len();
                let place = if is_output { Place::Output } else { Place::Input(input) };
                (self.operand(inputs[input], indices), place)
            }
        }
    }

    /// The kernel's operand `slot`, under the operators that the caller put on `value`.
    fn read(&self, value: Value, slot: usize) -> Expr {
        let Value::Input(input) = value else { return Expr::Input(slot) };
        let first = self.input_ops.partition_point(|&(other, _)| other < input);
        let ops = self.input_ops[first..].iter().take_while(|&&(other, _)| other == input);
        ops.fold(Expr::Input(slot), |expr, &(_, op)| expr.unary(op))
    }

    fn operand(&self, spec: &Spec, indices: &[Index]) -> Operand {
        // The back end's messages show a label as its letter, or else as its number.
        let label = |&index: &Index| match self.signature.binding.names[index] {
            Name::Letter(letter) => Label::from(letter),
            Name::Number(number @ 0..64) => Label(number),
            _ => Label(u32::MAX - index as u32),
        };
        Operand::new(spec.dtype(), spec.layout().clone(), indices.iter().map(label))
            .aligned_to(spec.alignment_on(self.device))
    }

    /// The type that the whole operation computes in, so that storing a step's result rounds
    /// nothing; but real where the factors are, and `bool` where a count could wrap to zero.
    fn intermediate_type(&self, factors: &[Operand], values: &[Expr]) -> DType {
        let Signature { inputs, output, arithmetic, .. } = self.signature;
        // An operator such as a square root can make a real number complex.
        let is_real = factors.iter().all(|factor| !factor.dtype.is_complex())
            && values.iter().all(|value| matches!(value, Expr::Input(_)));
        let is_logical =
            || inputs.iter().copied().chain([output]).all(|spec| spec.dtype() == DType::Bool);
        match arithmetic.dtype() {
            DType::C64 if is_real => DType::F32,
            DType::C128 if is_real => DType::F64,
            DType::U64 if output.dtype() == DType::Bool && is_logical() => DType::Bool,
            dtype => dtype,
        }
    }
}

/// Every step is scaled, if only by one, so that all steps share their GPU kernels.
fn formula(kind: &Kind, values: Vec<Expr>, addend: Option<Expr>) -> Formula {
    let epilogue = Expr::Accumulator.blend(addend);
    let op = match kind {
        Kind::Einsum => ReduceOp::Sum,
        Kind::Reduce(op) => *op,
        Kind::Elementwise(ops) => {
            let scaled = values.into_iter().enumerate().map(|(index, value)| value.scaled(index));
            return Formula::Map { value: join(scaled, ops.iter().copied()) };
        }
    };
    match <[Expr; 2]>::try_from(values) {
        Ok(factors) => Formula::Contract { factors, epilogue },
        Err(values) => {
            let term = join(values.into_iter(), std::iter::repeat(BinaryOp::Mul));
            Formula::Reduce { op, term, epilogue }
        }
    }
}

/// Folds from the left.
fn join(mut values: impl Iterator<Item = Expr>, ops: impl Iterator<Item = BinaryOp>) -> Expr {
    let first = values.next().unwrap_or(Expr::constant(1.0));
    values.zip(ops).fold(first, |left, (right, op)| left.binary(op, right))
}
