//! A convolution's operands, where its launches find them.

use wootz_core::nn::{Convolution, Direction, NnProblem, Operand, Role, Window};
use wootz_core::tensor::{self, Formula, Label, Mode, TensorProblem, nearness};
use wootz_core::{Arithmetic, DType, Expr, Layout, Precision, Result};

use crate::kernel::{self, Operands, Slot};
use crate::steps::SCRATCH_ALIGNMENT;
use crate::steps::place::{Address, Base};

/// Every tensor has this many axes before the spatial ones.
pub(super) const LEADING_AXES: usize = 3;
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

#[derive(Clone)]
pub(super) struct Tensors<'a> {
    pub direction: Direction,
    pub windows: &'a [Window],
    pub epilogue: Expr,
    pub inputs: Vec<Located>,
    pub output: Located,
    pub arithmetic: Arithmetic,
    precision: Precision,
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

    /// A loop along these axes, in strides. The epilogue's operands move with the output.
    pub fn mode(&self, Loop { extent, steps }: Loop, axes: Each<usize>) -> Mode {
        let output = steps[2] * self.output.operand.stride(axes[2]);
        let mut mode = Mode { extent, output, ..Mode::UNIT };
        for input in [0, 1].into_iter().chain(self.epilogue.inputs()) {
            let place = input.min(2);
            mode.inputs[input] = steps[place] * self.inputs[input].operand.stride(axes[place]);
        }
        mode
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
        let copy = map_problem([&given], &packed, Expr::Input(0))?;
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
        bounds: [None; 2],
        arithmetic,
        precision: Precision::Full,
        scratch: 0..0,
    }
}

/// An aligned and packed tensor, with its axes in `order` from the fastest.
pub(super) fn laid_out(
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

/// Over tensors of one shape.
pub(super) fn map_problem<'a>(
    inputs: impl IntoIterator<Item = &'a Operand>,
    output: &Operand,
    value: Expr,
) -> Result<TensorProblem> {
    let labelled = |operand: &Operand| {
        let labels = (0..operand.shape().len() as u32).map(Label);
        tensor::Operand::new(operand.dtype, operand.layout.clone(), labels)
            .aligned_to(operand.alignment)
    };
    let inputs = inputs.into_iter().map(labelled).collect();
    TensorProblem::new(inputs, labelled(output), Formula::Map { value }, Precision::Full)
}
