//! The one expression type: operand operators, scaling and epilogues.

use std::fmt;

use crate::{Activation, Arithmetic, BinaryOp, Error, Result, UnaryOp};

/// The index of `alpha` among a run's scalars, in [`Expr::blend`].
pub const ALPHA: usize = 0;
/// The index of `beta` among a run's scalars, in [`Expr::blend`].
pub const BETA: usize = 1;

/// An element-wise computation. Every value in it has the problem's [`Arithmetic`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// The element of the input with this index.
    Input(usize),
    /// In an epilogue, the finished sum or fold.
    Accumulator,
    /// A real constant, as the bits of an `f64` so that expressions can be hashed.
    Constant(u64),
    /// The run's scalar with this index times the value. A zero scalar gives +0 and the inputs
    /// under it are not read; a scalar of one gives the value unchanged.
    Scaled(usize, Box<Self>),
    /// An operator on one value.
    Unary(UnaryOp, Box<Self>),
    /// An operator on two values.
    Binary(BinaryOp, Box<Self>, Box<Self>),
    /// An activation of a value. Only real floating-point arithmetic has it.
    Activate(Activation, Box<Self>),
    /// An activation's slope at the first value times the second, and 0 where the slope is.
    ActivationGradient(Activation, Box<Self>, Box<Self>),
}

impl Expr {
    /// A real constant.
    pub fn constant(value: f64) -> Self {
        Self::Constant(value.to_bits())
    }

    /// This value times the run's scalar with that index.
    pub fn scaled(self, scalar: usize) -> Self {
        Self::Scaled(scalar, Box::new(self))
    }

    /// `op` applied to this value.
    pub fn unary(self, op: UnaryOp) -> Self {
        if op == UnaryOp::Identity { self } else { Self::Unary(op, Box::new(self)) }
    }

    /// `op` applied to this value and `right`.
    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        Self::Binary(op, Box::new(self), Box::new(right))
    }

    /// `function` of this value, as a plain operator if there is one.
    pub fn activate(self, function: Activation) -> Self {
        match function.as_operator() {
            Some(op) => self.unary(op),
            None => Self::Activate(function, Box::new(self)),
        }
    }

    /// The gradient of this value, given the gradient `dy` of `function` of it.
    pub fn activation_gradient(self, function: Activation, dy: Self) -> Self {
        Self::ActivationGradient(function, Box::new(self), Box::new(dy))
    }

    /// `alpha * self + beta * addend`, or `alpha * self` without an addend.
    pub fn blend(self, addend: Option<Self>) -> Self {
        let scaled = self.scaled(ALPHA);
        match addend {
            Some(addend) => scaled.binary(BinaryOp::Add, addend.scaled(BETA)),
            None => scaled,
        }
    }

    /// The value and the addend, if [`Expr::blend`] would build this expression from them.
    pub fn as_blend(&self) -> Option<(&Self, Option<&Self>)> {
        match self {
            Self::Scaled(ALPHA, value) => Some((value, None)),
            Self::Binary(BinaryOp::Add, left, right) => match (&**left, &**right) {
                (Self::Scaled(ALPHA, value), Self::Scaled(BETA, addend)) => {
                    Some((value, Some(addend)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Calls `visitor` on every node, parents first.
    pub fn visit(&self, visitor: &mut impl FnMut(&Self)) {
        visitor(self);
        match self {
            Self::Input(_) | Self::Accumulator | Self::Constant(_) => {}
            Self::Scaled(_, value) | Self::Unary(_, value) | Self::Activate(_, value) => {
                value.visit(visitor)
            }
            Self::Binary(_, left, right) | Self::ActivationGradient(_, left, right) => {
                left.visit(visitor);
                right.visit(visitor);
            }
        }
    }

    /// Whether any node equals `leaf`.
    pub fn contains(&self, leaf: &Self) -> bool {
        let mut found = false;
        self.visit(&mut |node| found |= node == leaf);
        found
    }

    /// The indices of the inputs that this reads, ascending.
    pub fn inputs(&self) -> Vec<usize> {
        let mut inputs = Vec::new();
        self.visit(&mut |node| {
            if let Self::Input(index) = node {
                inputs.push(*index);
            }
        });
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    /// One more than the highest scalar index, or 0.
    pub fn scalar_count(&self) -> usize {
        let mut count = 0;
        self.visit(&mut |node| {
            if let Self::Scaled(index, _) = node {
                count = count.max(index + 1);
            }
        });
        count
    }

    /// Rebuilds the tree from the leaves up, passing each rebuilt node through `rule`.
    pub fn rewrite(&self, rule: &impl Fn(Self) -> Self) -> Self {
        rule(match self {
            Self::Input(_) | Self::Accumulator | Self::Constant(_) => self.clone(),
            Self::Scaled(index, value) => value.rewrite(rule).scaled(*index),
            Self::Unary(op, value) => value.rewrite(rule).unary(*op),
            Self::Binary(op, left, right) => left.rewrite(rule).binary(*op, right.rewrite(rule)),
            Self::Activate(function, value) => value.rewrite(rule).activate(*function),
            Self::ActivationGradient(function, x, dy) => {
                x.rewrite(rule).activation_gradient(*function, dy.rewrite(rule))
            }
        })
    }

    /// This epilogue with `value` in the accumulator's place.
    pub fn with_accumulator(&self, value: &Self) -> Self {
        self.rewrite(&|node| if node == Self::Accumulator { value.clone() } else { node })
    }

    /// This expression with `value` of each input's index in that input's place.
    pub fn with_inputs(&self, value: impl Fn(usize) -> Self) -> Self {
        self.rewrite(&|node| if let Self::Input(at) = node { value(at) } else { node })
    }

    /// Drops the operators that change nothing in `arithmetic`, so that fast paths see plain inputs.
    pub(crate) fn simplified(&self, arithmetic: Arithmetic) -> Self {
        let dtype = arithmetic.dtype();
        self.rewrite(&|node| match node {
            Self::Unary(UnaryOp::Conj, value) if !dtype.is_complex() => *value,
            Self::Unary(UnaryOp::Ceil | UnaryOp::Floor, value) if dtype.is_integral() => *value,
            other => other,
        })
    }

    /// Fails, naming it, if an operator has no meaning in `arithmetic`.
    pub(crate) fn check(&self, arithmetic: Arithmetic) -> Result<()> {
        let mut undefined = None;
        self.visit(&mut |node| match node {
            Self::Unary(op, _) if !op.is_defined_for(arithmetic) => undefined = Some(op.name()),
            Self::Binary(op, ..) if !op.is_defined_for(arithmetic) => undefined = Some(op.name()),
            Self::Activate(function, _) | Self::ActivationGradient(function, ..)
                if !arithmetic.dtype().is_float() =>
            {
                undefined = Some(function.name())
            }
            _ => {}
        });
        undefined.map_or(Ok(()), |name| Err(undefined_operator(name, arithmetic)))
    }
}

pub(crate) fn undefined_operator(name: &str, arithmetic: Arithmetic) -> Error {
    let kind = match arithmetic {
        Arithmetic::F32 | Arithmetic::F64 => "floating-point",
        Arithmetic::C64 | Arithmetic::C128 => "complex",
        Arithmetic::I64 | Arithmetic::U64 => "integer",
    };
    Error::Type(format!("{name} is not defined for {kind} operands"))
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(index) => write!(f, "x{index}"),
            Self::Accumulator => write!(f, "acc"),
            Self::Constant(bits) => write!(f, "{}", f64::from_bits(*bits)),
            Self::Scaled(index, value) => write!(f, "s{index}*{value}"),
            Self::Unary(op, value) => write!(f, "{op}({value})"),
            Self::Binary(op, left, right) => write!(f, "{op}({left}, {right})"),
            Self::Activate(function, value) => write!(f, "{function}({value})"),
            Self::ActivationGradient(function, x, dy) => write!(f, "{function}'({x})*{dy}"),
        }
    }
}
