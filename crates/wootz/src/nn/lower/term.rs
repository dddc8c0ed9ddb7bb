//! Formulas over slots, and the tensor problems that compute them.
//!
//! Slots are broadcast as in NumPy. A sum is over the axes that its output lacks or has one index of.

use std::ops::{Add, Div, Mul, Sub};

use wootz_core::Expr;
use wootz_core::tensor::{Formula, Label, Operand, TensorProblem};
use wootz_core::{Activation, Problem};

use super::Lowering;
use crate::steps::{Lowered, Slot};
use crate::{BinaryOp, Precision, ReduceOp, Result, UnaryOp};

/// An expression, with the slots that its inputs stand for.
#[derive(Clone)]
pub(super) struct Term {
    expr: Expr,
    pub slots: Vec<Slot>,
}

/// The finished sum, in an epilogue.
pub(super) fn total() -> Term {
    Term { expr: Expr::Accumulator, slots: Vec::new() }
}

pub(super) fn term(value: impl Into<Term>) -> Term {
    value.into()
}

impl From<&Slot> for Term {
    fn from(slot: &Slot) -> Self {
        Self { expr: Expr::Input(0), slots: vec![slot.clone()] }
    }
}

impl From<f64> for Term {
    fn from(value: f64) -> Self {
        Self { expr: Expr::constant(value), slots: Vec::new() }
    }
}

impl Term {
    pub fn apply(self, function: Activation) -> Self {
        Self { expr: self.expr.activate(function), ..self }
    }

    pub fn negated(self) -> Self {
        Self { expr: self.expr.unary(UnaryOp::Neg), ..self }
    }

    /// The gradient of this, given that of `function` of it.
    pub fn back(self, function: Activation, dy: impl Into<Self>) -> Self {
        self.join(dy.into(), |x, dy| x.activation_gradient(function, dy))
    }

    /// This where `condition` is positive, and elsewhere zero even in place of a NaN.
    pub fn only_where(self, condition: impl Into<Self>) -> Self {
        condition.into().back(Activation::Relu, self)
    }

    /// This times a factor that may be absent.
    pub fn times(self, factor: Option<&Slot>) -> Self {
        factor.into_iter().fold(self, Mul::mul)
    }

    /// This plus an addend that may be absent.
    pub fn plus(self, addend: Option<&Slot>) -> Self {
        addend.into_iter().fold(self, Add::add)
    }

    /// The expression, for inputs that are numbered from `first`.
    pub fn numbered_from(&self, first: usize) -> Expr {
        renumbered(&self.expr, |at| first + at)
    }

    /// The same formula over another view of each slot.
    pub fn with_views(self, view: impl FnMut(&Slot) -> Result<Slot>) -> Result<Self> {
        Ok(Self { slots: self.slots.iter().map(view).collect::<Result<_>>()?, ..self })
    }

    fn join(mut self, right: Self, join: impl FnOnce(Expr, Expr) -> Expr) -> Self {
        let mut place = |slot: Slot| {
            self.slots.iter().position(|known| *known == slot).unwrap_or_else(|| {
                self.slots.push(slot);
                self.slots.len() - 1
            })
        };
        let places = Vec::from_iter(right.slots.into_iter().map(&mut place));
        Self { expr: join(self.expr, renumbered(&right.expr, |at| places[at])), ..self }
    }
}

fn renumbered(expr: &Expr, number: impl Fn(usize) -> usize) -> Expr {
    expr.with_inputs(|at| Expr::Input(number(at)))
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<Right: Into<Term>> $trait<Right> for Term {
            type Output = Term;

            fn $method(self, right: Right) -> Term {
                self.join(right.into(), |x, y| x.binary(BinaryOp::$op, y))
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);

impl Lowering<'_> {
    pub(super) fn set(&mut self, output: &Slot, value: impl Into<Term>) -> Result<()> {
        let Term { expr, slots } = value.into();
        self.tensor(&slots, output, Formula::Map { value: expr }, Precision::Full)
    }

    /// A new temporary with this value, and the shape and order of `like`, in its arithmetic's type.
    pub(super) fn computed(&mut self, like: &Slot, value: Term) -> Result<Slot> {
        let slot = self.temporary(like.wide(), like.shape(), Some(like))?;
        self.set(&slot, value)?;
        Ok(slot)
    }

    pub(super) fn sum(&mut self, output: &Slot, terms: impl Into<Term>) -> Result<()> {
        self.sum_then(output, terms, total())
    }

    pub(super) fn sum_then(
        &mut self,
        output: &Slot,
        terms: impl Into<Term>,
        epilogue: Term,
    ) -> Result<()> {
        self.fold(ReduceOp::Sum, output, terms.into(), epilogue)
    }

    pub(super) fn fold(
        &mut self,
        op: ReduceOp,
        output: &Slot,
        Term { expr: term, mut slots }: Term,
        epilogue: Term,
    ) -> Result<()> {
        let formula = Formula::Reduce { op, term, epilogue: epilogue.numbered_from(slots.len()) };
        slots.extend(epilogue.slots);
        self.tensor(&slots, output, formula, Precision::Full)
    }

    /// If the gradient of `input` is wanted, sums `terms` into it, seen with so many more axes.
    pub(super) fn sum_gradient(
        &mut self,
        input: Option<&Slot>,
        trailing: usize,
        terms: impl Into<Term>,
    ) -> Result<()> {
        match input.map(|input| self.gradient_of(input)).transpose()?.flatten() {
            Some(gradient) => self.sum(&gradient.trailing(trailing)?, terms),
            None => Ok(()),
        }
    }

    pub(super) fn contract(
        &mut self,
        output: &Slot,
        factors: [&Slot; 2],
        epilogue: Term,
    ) -> Result<()> {
        let formula = Formula::Contract {
            factors: [0, 1].map(Expr::Input),
            epilogue: epilogue.numbered_from(2),
        };
        let slots = Vec::from_iter(factors.into_iter().cloned().chain(epilogue.slots));
        self.tensor(&slots, output, formula, self.options.precision)
    }

    /// `y [.., o] = epilogue(x [.., i] * w [o, i])`
    pub(super) fn affine(&mut self, y: &Slot, x: &Slot, w: &Slot, epilogue: Term) -> Result<()> {
        let epilogue = epilogue.with_views(|slot| slot.trailing(1))?;
        self.contract(&y.trailing(1)?, [&x.unit(x.rank() - 1)?, w], epilogue)
    }

    fn tensor(
        &mut self,
        inputs: &[Slot],
        output: &Slot,
        formula: Formula,
        precision: Precision,
    ) -> Result<()> {
        let operand = |slot: &Slot| {
            let labels = (0..slot.rank() as u32).rev().map(Label);
            let kept = labels.zip(slot.modes()).filter(|(_, mode)| mode.0 != 1);
            let (labels, modes): (Vec<_>, Vec<_>) = kept.unzip();
            let layout = crate::steps::layout_of(&modes)?;
            Ok(Operand::new(slot.dtype, layout, labels).aligned_to(slot.alignment))
        };
        let operands = inputs.iter().map(operand).collect::<Result<_>>()?;
        let problem = TensorProblem::new(operands, operand(output)?, formula, precision)?;
        self.steps.list.push(Lowered {
            problem: Problem::Tensor(problem),
            inputs: inputs.iter().map(|slot| slot.place).collect(),
            outputs: vec![output.place],
        });
        Ok(())
    }
}
