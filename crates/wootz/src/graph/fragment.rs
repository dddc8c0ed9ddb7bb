//! The steps of one node, over its own inputs and outputs.

use wootz_core::tensor::{Formula, Label, Operand, TensorProblem};
use wootz_core::{DeviceInfo, Expr, Problem, invalid};

use super::op::Kind;
use crate::nn::IndexCheck;
use crate::promotion::{promoted, widened};
use crate::steps::views::{broadcast_shapes, packed};
use crate::steps::{Base, Lowered, Slot, Steps};
use crate::{BinaryOp, DType, Error, Precision, ReduceOp, Result, Scalar, Spec};

pub(crate) struct Fragment {
    pub steps: Vec<(Lowered, Vec<Scalar>)>,
    pub outputs: Vec<Spec>,
    pub reserved_bytes: usize,
    /// What the first outputs must hold beforehand, where the steps leave some elements.
    pub fills: Vec<Fill>,
    pub checks: Vec<(IndexCheck, Lowered)>,
}

pub(crate) enum Fill {
    Zeros,
    Input(usize),
    /// 0, 1, 2 and so on.
    Positions,
}

impl Fragment {
    pub fn new(steps: Steps<'_>, outputs: impl IntoIterator<Item = Spec>) -> Self {
        Self {
            steps: steps.list.into_iter().map(|step| (step, Vec::new())).collect(),
            outputs: outputs.into_iter().collect(),
            reserved_bytes: steps.reserved_bytes,
            fills: Vec::new(),
            checks: Vec::new(),
        }
    }
}

impl Kind {
    /// That of a view has only its output.
    pub fn fragment(&self, device: &DeviceInfo, inputs: &[Spec]) -> Result<Fragment> {
        let arity = match self {
            Self::Tensor(operation) => return operation.fragment(device, inputs),
            Self::Array(operation) => return operation.fragment(device, inputs),
            Self::Nn(operation) => return operation.fragment(device, inputs, None),
            Self::Engine(taken) => {
                return Ok(Fragment::new(Steps::new(device), taken.outputs.clone()));
            }
            Self::Binary(_) => 2,
            Self::Where => 3,
            _ => 1,
        };
        if inputs.len() != arity {
            return Err(invalid!("it takes {arity} inputs, not {}", inputs.len()));
        }
        let slot = |(at, spec)| Slot::new(Base::Input(at), spec, device);
        let slots = Vec::from_iter(inputs.iter().enumerate().map(slot));
        let mut steps = Steps::new(device);
        let output = match self {
            Self::View(view) => view.of(&slots[0]).and_then(|y| Spec::new(y.dtype, y.shape()))?,
            Self::Reduce(op, axes) => reduce(&mut steps, *op, axes, &slots[0])?,
            _ => {
                let (value, dtype) =
                    self.formula(&Vec::from_iter(inputs.iter().map(Spec::dtype)))?;
                map(&mut steps, value, dtype, &slots)?
            }
        };
        Ok(Fragment::new(steps, [output]))
    }

    /// The value and the type of an element-wise node.
    fn formula(&self, dtypes: &[DType]) -> Result<(Expr, DType)> {
        let [x, y, z] = [0, 1, 2].map(Expr::Input);
        let is_mixed = |dtypes: &[DType]| {
            dtypes.iter().all(|dtype| dtype.is_integral()) && !promoted(dtypes).is_integral()
        };
        Ok(match *self {
            Self::Unary(op) => (x.unary(op), dtypes[0]),
            Self::Binary(op) if op.is_comparison() && is_mixed(dtypes) => {
                return Err(Error::Type(format!(
                    "{} and {} cannot be compared",
                    dtypes[0], dtypes[1]
                )));
            }
            Self::Binary(op) if op.is_comparison() => (x.binary(op, y), DType::Bool),
            Self::Binary(op) => (x.binary(op, y), promoted(dtypes)),
            Self::Where if dtypes[0] != DType::Bool => {
                return Err(Error::Type(format!("the condition is {}, not bool", dtypes[0])));
            }
            Self::Where => {
                let otherwise = x.clone().binary(BinaryOp::Equal, Expr::constant(0.0));
                let [y, z] = [x.binary(BinaryOp::Mask, y), otherwise.binary(BinaryOp::Mask, z)];
                (y.binary(BinaryOp::Add, z), promoted(&dtypes[1..]))
            }
            Self::Cast(dtype) | Self::Narrow(dtype) => (x, dtype),
            _ => unreachable!("the other kinds are not element-wise"),
        })
    }
}

fn map(steps: &mut Steps<'_>, value: Expr, dtype: DType, inputs: &[Slot]) -> Result<Spec> {
    let shape = inputs.iter().try_fold(vec![], |shape, x| broadcast_shapes(&shape, x.shape()))?;
    let inputs: Vec<_> =
        inputs.iter().map(|x| x.broadcast("input", &shape)).collect::<Result<_>>()?;
    let distinct = |x: &&Slot| x.layout.span().len().min(x.layout.len());
    let output = Spec::strided(dtype, packed(&shape, inputs.iter().rev().max_by_key(distinct))?);
    steps.map(
        value,
        &Vec::from_iter(&inputs),
        &Slot::new(Base::Output(0), &output, steps.device),
    )?;
    Ok(output)
}

fn reduce(steps: &mut Steps<'_>, op: ReduceOp, axes: &[isize], x: &Slot) -> Result<Spec> {
    let mut shape = x.shape().to_vec();
    let axes: Vec<_> = axes.iter().map(|&axis| x.axis(axis)).collect::<Result<_>>()?;
    if !axes.is_sorted_by(|a, b| a < b) {
        return Err(invalid!("{axes:?} are not distinct axes of {shape:?}"));
    }
    axes.iter().for_each(|&axis| shape[axis] = 1);
    let output = Spec::strided(widened(op, x.dtype), packed(&shape, Some(x))?);
    let kept = Vec::from_iter((0..shape.len()).filter(|axis| !axes.contains(axis)));
    let y = Slot::new(Base::Output(0), &output, steps.device).permuted(&kept)?;
    let (from, to) = (labelled(x, 0..shape.len()), labelled(&y, kept));
    let formula = Formula::Reduce { op, term: Expr::Input(0), epilogue: Expr::Accumulator };
    let problem = Problem::Tensor(TensorProblem::new(vec![from], to, formula, Precision::Full)?);
    steps.list.push(Lowered { problem, inputs: vec![x.place], outputs: vec![y.place] });
    Ok(output)
}

fn labelled(slot: &Slot, axes: impl IntoIterator<Item = usize>) -> Operand {
    let labels = axes.into_iter().map(|axis| Label(axis as u32));
    Operand::new(slot.dtype, slot.layout.clone(), labels).aligned_to(slot.alignment)
}
