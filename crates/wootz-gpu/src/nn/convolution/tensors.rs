//! A convolution's operands, where its launches find them.

use wootz_core::nn::{Convolution, Direction, NnProblem, Operand, Role, Window};
use wootz_core::tensor::{self, Formula, Label, Mode, TensorProblem, nearness};
use wootz_core::{Arithmetic, DType, Expr, Layout, Precision, Result};

use super::{Queued, Recipe};
use crate::kernel::{self, Operands, Slot};
use crate::plan;
use crate::steps::SCRATCH_ALIGNMENT;
use crate::steps::place::{Address, Base};

/// Every tensor has this many axes before the spatial ones.
pub(super) const LEADING_AXES: usize = 3;
/// The axis of the channels, in every tensor but the weights.
pub(super) const CHANNELS: usize = 2;
/// No access is wider.
const USEFUL_ALIGNMENT: usize = 16;

/// One number for the first factor, the second, and the output.
pub(super) type Each<T> = [T; 3];

/// A loop over the indices of one axis of each tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Loop {
    pub extent: usize,
    /// How far each tensor's index moves.
    pub steps: Each<isize>,
}

#[derive(Clone)]
pub(super) struct Located {
    pub operand: Operand,
    pub address: Address,
}

impl Located {
    /// Room for a packed tensor of this shape, with its axes in `order` from the fastest.
    pub fn scratch(
        recipe: &mut Recipe<'_>,
        dtype: DType,
        shape: &[usize],
        order: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let operand = laid_out(Role::Extra, dtype, shape, order)?;
        Ok(Self { address: recipe.scratch(dtype, 1, operand.layout.len()).address, operand })
    }

    /// The same, with the axes in the order of another tensor's memory.
    pub fn scratch_like(
        recipe: &mut Recipe<'_>,
        like: &Operand,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        let mut order = Vec::from_iter(0..shape.len());
        order.sort_by_key(|&axis| nearness(like.stride(axis)));
        Self::scratch(recipe, dtype, shape, order.into_iter())
    }

    /// `count` indices of an axis, from `first` on.
    pub fn part(&self, axis: usize, first: usize, count: usize) -> Self {
        let Self { mut operand, mut address } = self.clone();
        let shift = first as isize * operand.stride(axis) * operand.dtype.size() as isize;
        let mut shape = operand.shape().to_vec();
        shape[axis] = count;
        operand.layout =
            Layout::new(&shape, operand.layout.strides()).expect("it is within the whole");
        operand.alignment = 1 << (operand.alignment | shift.unsigned_abs()).trailing_zeros();
        address.offset += shift;
        Self { operand, address }
    }
}

#[derive(Clone)]
pub(super) struct Tensors<'a> {
    pub direction: Direction,
    pub windows: &'a [Window],
    /// What is summed, if it is not the factors' product.
    pub term: Option<Expr>,
    pub epilogue: Expr,
    pub inputs: Vec<Located>,
    pub output: Located,
    pub arithmetic: Arithmetic,
    pub precision: Precision,
}

impl<'a> Tensors<'a> {
    pub fn new(problem: &NnProblem, options: &'a Convolution) -> Self {
        let located = |operand: &Operand, base| Located {
            operand: operand.clone(),
            address: Address { base, offset: 0 },
        };
        let input = |(index, input)| located(input, Base::Input(index));
        Self {
            direction: options.direction,
            windows: &options.windows,
            term: None,
            epilogue: options.epilogue.clone(),
            inputs: problem.inputs().iter().enumerate().map(input).collect(),
            output: located(&problem.outputs()[0], Base::Output(0)),
            arithmetic: problem.arithmetic(),
            precision: options.precision,
        }
    }

    pub fn each(&self) -> Each<&Operand> {
        [&self.inputs[0].operand, &self.inputs[1].operand, &self.output.operand]
    }

    /// The extents of a spatial axis.
    pub fn sizes(&self, axis: usize) -> Each<usize> {
        self.each().map(|tensor| tensor.shape()[LEADING_AXES + axis])
    }

    /// The loops that are not spatial, each with its axis in every tensor that it moves: the
    /// groups, the first factor's lines, the second's, and the one that is summed over.
    pub fn leading(&self) -> [(Loop, Each<usize>); 4] {
        let axes = match self.direction {
            Direction::Forward => [[1, 0, 1], [0, 0, 0], [0, 1, 2], [2, 2, 0]],
            Direction::Data => [[1, 0, 1], [0, 0, 0], [0, 2, 2], [2, 1, 0]],
            Direction::Weights => [[1, 1, 0], [2, 0, 2], [0, 2, 1], [0, 0, 0]],
        };
        std::array::from_fn(|index| {
            let (steps, axes) = ([[1, 1, 1], [1, 0, 1], [0, 1, 1], [1, 1, 0]][index], axes[index]);
            let factor = usize::from(steps[0] == 0);
            (Loop { extent: self.each()[factor].shape()[axes[factor]], steps }, axes)
        })
    }

    /// A loop along these axes, in strides. All but the factors move with the output.
    pub fn mode(&self, Loop { extent, steps }: Loop, axes: Each<usize>) -> Mode {
        let output = steps[2] * self.output.operand.stride(axes[2]);
        let mut mode = Mode { extent, output, ..Mode::UNIT };
        let read = self.term.iter().chain([&self.epilogue]).flat_map(Expr::inputs);
        for input in [0, 1].into_iter().chain(read) {
            let place = input.min(2);
            mode.inputs[input] = steps[place] * self.inputs[input].operand.stride(axes[place]);
        }
        mode
    }

    /// For the map that takes finished sums through the epilogue. They take the first factor's place.
    pub fn finishing(mut self, sums: Located) -> Self {
        self.inputs[0] = sums;
        Self { epilogue: self.epilogue.with_accumulator(&Expr::Input(0)), ..self }
    }

    pub fn queued(&self, launches: plan::Recipe) -> Queued {
        let inputs = self.inputs.iter().map(|input| input.address).collect();
        Queued { launches, inputs, output: self.output.address }
    }

    /// For launches that may take `room` bytes of scratch.
    pub fn operands(&self, room: usize) -> Operands {
        let inputs = self.inputs.iter().map(|input| &input.operand);
        Operands {
            precision: self.precision,
            scratch: 0..room / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT,
            ..operands_of(inputs, &self.output.operand, self.arithmetic)
        }
    }

    /// Lays the weights out so that each sum reads them in the order of the other factor's memory,
    /// and returns the copy that does so.
    pub fn pack_weights(&mut self) -> Result<TensorProblem> {
        let [(_, groups), _, (lines, own), (summed, depth)] = self.leading();
        let [image, weights, _] = self.each();
        let spatial = (LEADING_AXES..weights.shape().len()).map(|axis| [axis; 3]);
        let mut order = Vec::from_iter(spatial.chain([depth]));
        let is_depthwise = lines.extent == 1 && summed.extent == 1;
        order.extend(is_depthwise.then_some(groups));
        order.sort_by_key(|axes| nearness(image.stride(axes[0])));
        order.push(own);
        order.extend((!is_depthwise).then_some(groups));

        let (role, dtype) = (weights.role, weights.dtype);
        let packed = laid_out(role, dtype, weights.shape(), order.iter().map(|axes| axes[1]))?;
        let given = Operand::new(role, dtype, weights.layout.clone());
        let copy = copy_problem(&given, &packed)?;
        self.inputs[1].operand = packed;
        Ok(copy)
    }
}

/// For launches with no scratch.
pub(super) fn operands_of<'a>(
    inputs: impl IntoIterator<Item = &'a Operand>,
    output: &Operand,
    arithmetic: Arithmetic,
) -> Operands {
    let slot = |operand: &Operand, base| {
        let alignment = operand.alignment.min(USEFUL_ALIGNMENT);
        Slot { dtype: operand.dtype, alignment, base, offset: 0 }
    };
    let input = |(index, input)| slot(input, kernel::Base::Input(index));
    Operands {
        inputs: inputs.into_iter().enumerate().map(input).collect(),
        output: slot(output, kernel::Base::Output),
        bounds: [None, None],
        arithmetic,
        precision: Precision::Full,
        scratch: 0..0,
    }
}

/// An aligned and packed tensor, with its axes in `order` from the fastest.
fn laid_out(
    role: Role,
    dtype: DType,
    shape: &[usize],
    order: impl Iterator<Item = usize>,
) -> Result<Operand> {
    let (mut strides, mut stride) = (vec![0; shape.len()], 1_isize);
    for axis in order {
        strides[axis] = stride;
        stride = stride.saturating_mul(shape[axis].max(1) as isize);
    }
    Ok(Operand::new(role, dtype, Layout::new(shape, &strides)?).aligned_to(USEFUL_ALIGNMENT))
}

pub(super) fn copy_problem(from: &Operand, to: &Operand) -> Result<TensorProblem> {
    let labelled = |operand: &Operand| {
        let labels = (0..operand.shape().len() as u32).map(Label);
        tensor::Operand::new(operand.dtype, operand.layout.clone(), labels)
            .aligned_to(operand.alignment)
    };
    let formula = Formula::Map { value: Expr::Input(0) };
    TensorProblem::new(vec![labelled(from)], labelled(to), formula, Precision::Full)
}
