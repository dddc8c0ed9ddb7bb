//! Problems for tests: stated as an einsum, or drawn at random.

mod formulas;
mod random;
mod shapes;

use wootz_core::tensor::{Formula, Operand, TensorProblem};
use wootz_core::{
    Activation, BinaryOp, DType, Expr, Layout, Precision, ReduceOp, Result, UnaryOp, invalid,
};

pub use random::{Limits, random_contraction, random_map, random_reduction};

/// `alpha` times an explicit einsum of one or two packed row-major inputs aligned to 16 bytes,
/// as in `einsum("ab,bc->ac", "a=2,b=3,c=4", DType::F32)`.
pub fn einsum(subscripts: &str, extents: &str, dtype: DType) -> Result<TensorProblem> {
    let extent = |letter: char| {
        let mut pairs = extents.split(',').filter_map(|pair| pair.split_once('='));
        let found = pairs.find(|(name, _)| name.trim().chars().eq([letter]));
        found
            .and_then(|(_, extent)| extent.trim().parse().ok())
            .ok_or_else(|| invalid!("{extents:?} gives no extent for {letter:?}"))
    };
    let operand = |letters: &str| {
        let shape = letters.chars().map(extent).collect::<Result<Vec<usize>>>()?;
        Ok(Operand::new(dtype, Layout::row_major(&shape)?, letters.chars()).aligned_to(16))
    };
    let (left, right) =
        subscripts.split_once("->").ok_or_else(|| invalid!("{subscripts:?} has no \"->\""))?;
    let inputs = left.split(',').map(operand).collect::<Result<Vec<_>>>()?;
    let epilogue = Expr::Accumulator.blend(None);
    let formula = match inputs.len() {
        1 if left.chars().all(|letter| right.contains(letter)) => {
            Formula::Map { value: Expr::Input(0).blend(None) }
        }
        1 => Formula::Reduce { op: ReduceOp::Sum, term: Expr::Input(0), epilogue },
        2 => Formula::Contract { factors: [Expr::Input(0), Expr::Input(1)], epilogue },
        count => return Err(invalid!("{subscripts:?} has {count} inputs, not one or two")),
    };
    TensorProblem::new(inputs, operand(right)?, formula, Precision::Full)
}

/// The sum of these activations of one vector, and of their gradients for another.
pub fn activations(functions: &[Activation], dtype: DType, len: usize) -> Result<TensorProblem> {
    let operand = Operand::new(dtype, Layout::row_major(&[len])?, ['i']);
    let value = functions.iter().fold(Expr::constant(0.0), |sum, &function| {
        let x = match function {
            Activation::Log | Activation::Sqrt => Expr::Input(0).unary(UnaryOp::Exp),
            _ => Expr::Input(0),
        };
        let gradient = x.clone().activation_gradient(function, Expr::Input(1));
        sum.binary(BinaryOp::Add, x.activate(function)).binary(BinaryOp::Add, gradient)
    });
    let inputs = vec![operand.clone(); 2];
    TensorProblem::new(inputs, operand, Formula::Map { value }, Precision::Full)
}
