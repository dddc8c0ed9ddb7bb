//! Convolutions.

use wootz_core::nn::{Convolution, Direction, NnProblem, Operand, Primitive, Role, Window};
use wootz_core::{DType, Expr, Layout, Precision};

use super::{Format, arranged, edited, fitting, problem, row_major};

/// The shape of a convolution.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conv {
    /// The number of images.
    pub batch: usize,
    /// The input's channels, in all groups.
    pub channels: usize,
    /// The output's channels, in all groups.
    pub filters: usize,
    /// The number of groups.
    pub groups: usize,
    /// The input's spatial extents.
    pub size: Vec<usize>,
    /// The kernel's.
    pub taps: Vec<usize>,
    /// How it slides along each axis.
    pub windows: Vec<Window>,
    /// The padding after each axis.
    pub after: Vec<isize>,
}

impl Conv {
    /// Dense and unpadded, in one group.
    pub fn new(
        batch: usize,
        channels: usize,
        filters: usize,
        size: &[usize],
        taps: &[usize],
    ) -> Self {
        let windows = vec![Window { stride: 1, dilation: 1, before: 0 }; size.len()];
        Self {
            batch,
            channels,
            filters,
            groups: 1,
            size: size.into(),
            taps: taps.into(),
            windows,
            after: vec![0; size.len()],
        }
    }

    /// Along every axis.
    pub fn stride(mut self, stride: usize) -> Self {
        self.windows.iter_mut().for_each(|window| window.stride = stride);
        self
    }

    /// Along every axis.
    pub fn dilation(mut self, dilation: usize) -> Self {
        self.windows.iter_mut().for_each(|window| window.dilation = dilation);
        self
    }

    /// On both sides of every axis.
    pub fn padding(mut self, padding: usize) -> Self {
        self.windows.iter_mut().for_each(|window| window.before = padding as isize);
        self.after.fill(padding as isize);
        self
    }

    /// They must divide the channels and the filters.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The output's spatial extents.
    pub fn output_size(&self) -> Vec<usize> {
        let along = |(axis, window): (usize, &Window)| {
            let padded = self.size[axis] as isize + window.before + self.after[axis];
            fitting(padded, (self.taps[axis] - 1) * window.dilation + 1, window.stride)
        };
        self.windows.iter().enumerate().map(along).collect()
    }

    /// The problem, with no epilogue. The weights' input channels are placed as the format says too.
    pub fn problem(&self, direction: Direction, dtype: DType, format: Format) -> NnProblem {
        let &Self { batch: n, groups: g, channels, filters, .. } = self;
        assert!(channels.is_multiple_of(g) && filters.is_multiple_of(g), "{g} groups in {self:?}");
        let (c, k) = (channels / g, filters / g);
        let x = |role| arranged(role, dtype, &[&[n, g, c], &*self.size].concat(), format, 1..3);
        let w = |role| arranged(role, dtype, &[&[g, k, c], &*self.taps].concat(), format, 2..3);
        let y = |role| {
            arranged(role, dtype, &[&[n, g, k], &*self.output_size()].concat(), format, 1..3)
        };
        let (inputs, output) = match direction {
            Direction::Forward => (vec![x(Role::X), w(Role::W)], y(Role::Y)),
            Direction::Data => (vec![y(Role::DY), w(Role::W)], x(Role::DX)),
            Direction::Weights => (vec![x(Role::X), y(Role::DY)], w(Role::DW)),
        };
        let (windows, epilogue) = (self.windows.clone(), Expr::Accumulator);
        let options =
            Convolution { direction, windows, epilogue, precision: Precision::Full, packed: false };
        problem(Primitive::Convolution(options), inputs, vec![output])
    }
}

pub(super) fn options(primitive: &mut Primitive) -> &mut Convolution {
    match primitive {
        Primitive::Convolution(options) => options,
        other => panic!("{} is no convolution", other.name()),
    }
}

/// The same convolution with packed weights.
pub fn packed(convolution: &NnProblem) -> NnProblem {
    edited(convolution, |primitive, _, _| options(primitive).packed = true)
}

/// The same forward convolution of 8-bit factors, with both zero points or neither.
pub fn quantized(
    convolution: &NnProblem,
    factors: [DType; 2],
    output: DType,
    zero_points: bool,
) -> NnProblem {
    edited(convolution, |_, inputs, outputs| {
        [inputs[0].dtype, inputs[1].dtype, outputs[0].dtype] = [factors[0], factors[1], output];
        for (factor, role) in
            [Role::XZero, Role::WZero].into_iter().enumerate().filter(|_| zero_points)
        {
            inputs.push(row_major(role, factors[factor], &inputs[factor].shape()[..2]));
        }
    })
}

/// How many different values an epilogue's operand has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// One.
    One,
    /// One for each place along the output's second and third axes, as a bias has.
    Channel,
    /// One for each element, laid out as the output is.
    Full,
}

/// The same convolution with an epilogue, whose operands follow the present inputs.
pub fn with_epilogue(
    convolution: &NnProblem,
    epilogue: Expr,
    extras: &[(DType, Spread)],
) -> NnProblem {
    edited(convolution, |primitive, inputs, outputs| {
        options(primitive).epilogue = epilogue;
        let output = &outputs[0];
        for &(dtype, spread) in extras {
            let mut strides = vec![0; output.layout.rank()];
            match spread {
                Spread::One => {}
                Spread::Channel => strides[1..3].copy_from_slice(&[output.shape()[2] as isize, 1]),
                Spread::Full => strides.copy_from_slice(output.layout.strides()),
            }
            let layout =
                Layout::new(output.shape(), &strides).expect("a layout within the output's");
            inputs.push(Operand::new(Role::Extra, dtype, layout).aligned_to(output.alignment));
        }
    })
}
