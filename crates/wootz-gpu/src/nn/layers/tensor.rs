//! A layer's operands and scratch, as strides over the axes of its problem.

use wootz_core::nn::{Operand, Role};
use wootz_core::tensor::{self, Formula, Label, TensorProblem, nearness};
use wootz_core::{DType, Expr, Layout, Precision, Problem, Result};

use super::Recipe;
use crate::steps::place::{Address, Base};

/// A bit for each axis. A problem has up to 64, and its partial results one more.
pub(super) type Axes = u128;

pub(super) fn axes_where(rank: usize, holds: impl Fn(usize) -> bool) -> Axes {
    (0..rank).filter(|&axis| holds(axis)).map(|axis| 1 << axis).sum()
}

pub(super) fn has(axes: Axes, axis: usize) -> bool {
    axes >> axis & 1 == 1
}

/// The shape with extent 1 on these axes.
pub(super) fn collapsed(shape: &[usize], axes: Axes) -> Vec<usize> {
    (0..shape.len()).map(|axis| if has(axes, axis) { 1 } else { shape[axis] }).collect()
}

/// The elements along these axes.
pub(super) fn count(shape: &[usize], axes: Axes) -> usize {
    collapsed(shape, !axes).into_iter().fold(1, usize::saturating_mul)
}

#[derive(Clone)]
pub(super) struct Tensor {
    pub address: Address,
    pub dtype: DType,
    pub alignment: usize,
    pub shape: Vec<usize>,
    /// In elements, and 0 where the extent is 1.
    pub strides: Vec<isize>,
}

impl Tensor {
    fn new(base: Base, operand: &Operand) -> Self {
        let &Operand { dtype, alignment, .. } = operand;
        let shape = operand.shape().to_vec();
        let strides = (0..shape.len()).map(|axis| operand.stride(axis)).collect();
        Self { address: Address { base, offset: 0 }, dtype, alignment, shape, strides }
    }

    /// Has no memory: a kernel wants only its offsets.
    pub fn counter(shape: &[usize], strides: Vec<isize>) -> Self {
        let address = Address { base: Base::Workspace, offset: 0 };
        Self { address, dtype: DType::U8, alignment: 16, shape: shape.to_vec(), strides }
    }

    /// A counter whose offset is the place along one axis.
    pub fn coordinate(shape: &[usize], axis: usize) -> Self {
        Self::counter(shape, (0..shape.len()).map(|other| isize::from(other == axis)).collect())
    }

    /// It is broadcast along any further axes.
    pub fn stride(&self, axis: usize) -> isize {
        self.strides.get(axis).copied().unwrap_or(0)
    }

    /// No offset is further from 0.
    pub fn reach(&self) -> usize {
        let reaches = self.shape.iter().zip(&self.strides);
        let reach =
            |(&extent, stride): (&usize, &isize)| stride.unsigned_abs().saturating_mul(extent);
        reaches.map(reach).fold(0, usize::saturating_add)
    }

    /// The axes of `shape` that are loops, from this tensor's fastest.
    pub fn order(&self, shape: &[usize]) -> Vec<usize> {
        let mut axes = Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] != 1));
        axes.sort_by_key(|&axis| nearness(self.stride(axis)));
        axes
    }

    /// The same memory over other axes: for each, the one of these that it is, if any.
    pub fn over(&self, axes: &[Option<usize>]) -> Self {
        let mode =
            |axis: &Option<usize>| axis.map_or((1, 0), |at| (self.shape[at], self.strides[at]));
        let (shape, strides) = axes.iter().map(mode).unzip();
        Self { shape, strides, ..*self }
    }
}

impl Recipe<'_> {
    /// The input or output with this role.
    pub(super) fn find(&self, role: Role) -> Option<Tensor> {
        let input = self.problem.find_input(role).map(|(at, one)| (Base::Input(at), one));
        let output = self.problem.find_output(role).map(|(at, one)| (Base::Output(at), one));
        input.or(output).map(|(base, operand)| Tensor::new(base, operand))
    }

    pub(super) fn required(&self, role: Role) -> Tensor {
        self.find(role).expect("required operands were checked for")
    }

    /// `N` tensors in the arithmetic's type, whose axes lie in the order of `like`'s. One more axis,
    /// the slowest, counts as many copies as `copies` asks for once it has seen them.
    pub(super) fn partials<const N: usize>(
        &mut self,
        shape: &[usize],
        like: &Tensor,
        copies: impl FnOnce(&[Tensor; N]) -> usize,
    ) -> [Tensor; N] {
        let dtype = self.problem.arithmetic().dtype();
        let (mut strides, mut len) = (vec![0; shape.len()], 1);
        for axis in like.order(shape) {
            (strides[axis], len) = (len as isize, len * shape[axis]);
        }
        let len = len.next_multiple_of(4);
        strides.push((N * len) as isize);
        let start = self.scratch(dtype, 1, 0);
        let mut tensors = std::array::from_fn(|index| Tensor {
            address: start.slice(index * len, 0).address,
            dtype,
            alignment: 16,
            shape: [shape, &[1]].concat(),
            strides: strides.clone(),
        });
        let copies = copies(&tensors);
        self.scratch(dtype, N * len, copies);
        tensors.iter_mut().for_each(|tensor| tensor.shape[shape.len()] = copies);
        tensors
    }

    /// Two tensors as `partials` gives them, without the axis of copies.
    pub(super) fn totals(&mut self, shape: &[usize], like: &Tensor) -> [Tensor; 2] {
        let axes = Vec::from_iter((0..shape.len()).map(Some));
        self.partials(shape, like, |_| 1).map(|tensor| tensor.over(&axes))
    }

    pub(super) fn fill_with_zeros(&mut self, output: &Tensor) -> Result<()> {
        self.map(Expr::constant(0.0), &[], output)
    }

    /// Has the map engine work out each element. The inputs are broadcast.
    pub(super) fn map(&mut self, value: Expr, inputs: &[&Tensor], output: &Tensor) -> Result<()> {
        let operand = |one: &Tensor| -> Result<_> {
            let (layout, rank) = (Layout::new(&output.shape, &one.strides)?, output.shape.len());
            let labels = (0..rank as u32).map(Label);
            Ok(tensor::Operand::new(one.dtype, layout, labels).aligned_to(one.alignment))
        };
        let operands = inputs.iter().map(|input| operand(input)).collect::<Result<_>>()?;
        let problem = TensorProblem::new(
            operands,
            operand(output)?,
            Formula::Map { value },
            Precision::Full,
        )?;
        let addresses = inputs.iter().map(|input| input.address).collect();
        self.nest(Problem::Tensor(problem), addresses, vec![output.address]);
        Ok(())
    }
}
