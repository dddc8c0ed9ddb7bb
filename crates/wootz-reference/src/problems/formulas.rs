//! Random types and expressions.

use fastrand::Rng;
use wootz_core::tensor::{Formula, Label, Operand, TensorProblem};
use wootz_core::{
    ACTIVATIONS, Activation, Arithmetic, BinaryOp, DType, Expr, Layout, Precision, UnaryOp,
};

use super::Limits;

/// The types of one problem, and whether it may have operators.
pub(super) struct Recipe {
    pub(super) inputs: [DType; 3],
    pub(super) output: DType,
    pub(super) precision: Precision,
    pub(super) plain: bool,
}

impl Recipe {
    pub(super) fn draw(rng: &mut Rng, limits: &Limits) -> Self {
        let dtype = |rng: &mut Rng| *rng.choice(&limits.dtypes).expect("the limits name a type");
        let common = dtype(rng);
        loop {
            let (mut inputs, mut output, mut precision) = ([common; 3], common, Precision::Full);
            if !limits.plain {
                match rng.usize(..8) {
                    0 => output = dtype(rng),
                    1 => [inputs[rng.usize(..3)], output] = [dtype(rng), dtype(rng)],
                    2 => inputs[rng.usize(..3)] = dtype(rng),
                    _ => {}
                }
                if rng.usize(..4) == 0 {
                    precision = *rng.choice(Precision::ALL).expect("there are precisions");
                }
            }
            if Arithmetic::choose(&inputs, output, precision).is_ok() {
                return Self { inputs, output, precision, plain: limits.plain || rng.bool() };
            }
        }
    }

    /// `value`, or half of the time an operator on it.
    pub(super) fn operator_on(&self, rng: &mut Rng, value: Expr) -> Expr {
        if self.plain || rng.bool() {
            return value;
        }
        if let Some(function) = self.activation(rng) {
            return value.activate(function);
        }
        value.unary(self.defined(rng, UnaryOp::ALL, |op| Expr::constant(1.0).unary(op)))
    }

    /// A random binary operator on the two.
    pub(super) fn join(&self, rng: &mut Rng, left: Expr, right: Expr) -> Expr {
        if let Some(function) = self.activation(rng) {
            return left.activation_gradient(function, right);
        }
        let probe = |op| Expr::constant(1.0).binary(op, Expr::constant(1.0));
        left.binary(self.defined(rng, BinaryOp::ALL, probe), right)
    }

    /// Scales `value` and adds `addend`, or at times does something more general with them.
    pub(super) fn epilogue(&self, rng: &mut Rng, value: Expr, addend: Option<Expr>) -> Expr {
        let addend = addend.map(|addend| self.operator_on(rng, addend));
        match (if self.plain { 0 } else { rng.usize(..5) }, addend) {
            (0..2, addend) => value.blend(addend),
            (2, None) => value,
            (2, Some(addend)) => self.join(rng, value.scaled(0), addend.scaled(1)),
            (3, addend) => self.operator_on(rng, value.blend(addend)),
            (_, addend) => {
                let other = addend.unwrap_or_else(|| Expr::constant(rng.u8(1..4).into()));
                let joined = self.join(rng, value, other);
                self.operator_on(rng, joined)
            }
        }
    }

    /// A third of the time, if the arithmetic has activations, one of them.
    fn activation(&self, rng: &mut Rng) -> Option<Activation> {
        let arithmetic = Arithmetic::choose(&self.inputs, self.output, self.precision).ok()?;
        let is_real = arithmetic.dtype().is_float() && self.output.is_float();
        (is_real && rng.usize(..3) == 0).then(|| *rng.choice(ACTIVATIONS).expect("there are some"))
    }

    /// One of `choices` that has a meaning in this recipe's arithmetic.
    fn defined<Op: Copy>(&self, rng: &mut Rng, choices: &[Op], probe: fn(Op) -> Expr) -> Op {
        let scalar = Layout::row_major(&[]).expect("a scalar's layout is valid");
        let output = Operand::new(self.output, scalar, [Label(0); 0]);
        loop {
            let op = choices[rng.usize(..choices.len())];
            let formula = Formula::Map { value: probe(op) };
            if TensorProblem::new(Vec::new(), output.clone(), formula, Precision::Full).is_ok() {
                return op;
            }
        }
    }
}
