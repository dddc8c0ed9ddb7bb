//! Matrix products.

use wootz_core::invalid;

use crate::onnx::call::{Call, missing};
use crate::onnx::symbol::{Operand, Symbol};
use crate::{Result, nn};

/// As `numpy.matmul`. With `zeros`, the factors are bytes, and those are their zero points.
pub fn matmul<'a>(
    a: Symbol<'a>,
    b: Symbol<'a>,
    zeros: Option<[Symbol<'a>; 2]>,
) -> Result<Symbol<'a>> {
    if a.rank() == 0 || b.rank() == 0 {
        return Err(invalid!("the shapes {:?} and {:?} have no product", a.shape(), b.shape()));
    }
    let (x, w) =
        (if a.rank() == 1 { a.unit(0)? } else { a }, if b.rank() == 1 { b.unit(1)? } else { b });
    let y = match zeros {
        Some([x_zero, w_zero]) => {
            x.with(nn::Operation::matmul().with_zero_points(), &[w, x_zero, w_zero])
        }
        None if x.dtype().is_float() => x.with(nn::Operation::matmul(), &[w]),
        None if x.shape().last() != w.shape().get(w.rank() - 2) => {
            Err(invalid!("the shapes {:?} and {:?} have no product", a.shape(), b.shape()))
        }
        None => x.with(crate::Operation::einsum("...ik,...kj->...ij"), &[w.beside(x)?]),
    }?;
    let (rank, shape) = (y.rank(), y.shape());
    y.regrouped(
        rank - 2..rank,
        &shape[rank - 2 + usize::from(a.rank() == 1)..rank - usize::from(b.rank() == 1)],
    )
}

pub fn gemm<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let factor = |position, name| match c.input(position)? {
        x if c.flag(name, false)? && x.rank() > 1 => x.moved(x.rank() - 1, x.rank() - 2),
        x => Ok(x),
    };
    let (y, beta) = (
        matmul(factor(0, "transA")?, factor(1, "transB")?, None)?.scaled(c.real("alpha", 1.0)?)?,
        c.real("beta", 1.0)?,
    );
    match c.optional(2)?.filter(|_| beta != 0.0) {
        Some(addend) => y.plus(addend.scaled(beta)?.broadcast(&y.shape())?),
        None => Ok(y),
    }
}

pub fn einsum<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let equation =
        c.texts("equation")?.and_then(<[_]>::first).ok_or_else(|| missing("equation"))?;
    c.input(0)?.with(crate::Operation::einsum(equation), &c.all()?[1..])
}
