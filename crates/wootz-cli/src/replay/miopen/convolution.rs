//! `conv`

use wootz::{DType, Spec, nn};

use super::super::layers::{Layer, packed};
use super::Passes;
use super::flags::{Flags, Table, order};
use crate::error::{Result, bad_input};

#[rustfmt::skip]
pub const FLAGS: Table = &[
    ("n", "batchsize", "100"), ("c", "in_channels", "3"), ("k", "out_channels", "32"), ("g", "group_count", "1"),
    ("_", "spatial_dim", "2"), ("m", "mode", "conv"), ("z", "pad_mode", "default"),
    ("H", "in_h", "32"), ("W", "in_w", "32"), ("!", "in_d", "32"),
    ("y", "fil_h", "3"), ("x", "fil_w", "3"), ("@", "fil_d", "3"),
    ("u", "conv_stride_h", "1"), ("v", "conv_stride_w", "1"), ("#", "conv_stride_d", "1"),
    ("p", "pad_h", "0"), ("q", "pad_w", "0"), ("$", "pad_d", "0"),
    ("l", "dilation_h", "1"), ("j", "dilation_w", "1"), ("^", "dilation_d", "1"),
    ("Y", "trans_output_pad_h", "0"), ("X", "trans_output_pad_w", "0"), ("%", "trans_output_pad_d", "0"),
    ("I", "in_layout", ""), ("f", "fil_layout", ""), ("O", "out_layout", ""),
    ("b", "bias", "0"), ("s", "search", "0"), ("S", "solution", "-1"),
];

pub struct Shape {
    pub batch: usize,
    pub channels: usize,
    pub filters: usize,
    pub taps: Vec<usize>,
    pub strides: Vec<usize>,
    pub is_timed: bool,
    x: Vec<usize>,
    w: Vec<usize>,
    operation: nn::Operation,
}

impl Shape {
    pub fn of(flags: &Flags<'_>) -> Result<Self> {
        let axes = flags.choice("spatial_dim", &[("2", 2), ("3", 3)])?;
        let [batch, channels, filters, groups] =
            ["batchsize", "in_channels", "out_channels", "group_count"]
                .map(|long| flags.count(long, 1));
        let (batch, channels, filters, groups) = (batch?, channels?, filters?, groups?);
        if !channels.is_multiple_of(groups) || !filters.is_multiple_of(groups) {
            return Err(bad_input!(
                "{groups} groups cannot share {channels} and {filters} channels"
            ));
        }
        let [sizes, taps, strides, dilations] =
            ["in", "fil", "conv_stride", "dilation"].map(|stem| flags.spatial(stem, axes, 1));
        let (sizes, taps, strides) = (sizes?, taps?, strides?);
        let (operation, w) = match flags.choice("mode", &[("conv", false), ("trans", true)])? {
            false => (nn::Operation::convolution(), [filters, channels / groups]),
            true => {
                let lengthened = flags.spatial("trans_output_pad", axes, 0)?;
                (
                    nn::Operation::transposed_convolution().output_padding(&lengthened),
                    [channels, filters / groups],
                )
            }
        };
        let operation = operation
            .padding(&flags.padding(&sizes, &taps, &strides)?)
            .stride(&strides)
            .dilation(&dilations?)
            .groups(groups);
        let (x, w) = ([&[batch, channels], &sizes[..]].concat(), [&w, &taps[..]].concat());
        Ok(Self {
            batch,
            channels,
            filters,
            taps,
            strides,
            is_timed: flags.switch("time")?,
            x,
            w,
            operation,
        })
    }

    /// The shape of `y`, or zeros if there is none.
    pub fn outputs(&self) -> Vec<usize> {
        let layer = || {
            Layer::new(
                self.operation.clone(),
                vec![Spec::new(DType::F32, &self.x)?, Spec::new(DType::F32, &self.w)?],
            )
        };
        layer().map_or(vec![0; self.x.len()], |layer| layer.y().shape().into())
    }

    /// How many a pass writes, by its short name.
    pub fn elements(&self, pass: &str) -> f64 {
        let shape = match pass {
            "bwdd" => &self.x,
            "bwdw" => &self.w,
            _ => &self.outputs(),
        };
        shape.iter().map(|&extent| extent as f64).product()
    }
}

pub fn passes(flags: &Flags<'_>, dtype: DType) -> Result<Passes> {
    let (Shape { filters, x, w, operation, .. }, has_bias) =
        (Shape::of(flags)?, flags.switch("bias")?);
    let [of_x, of_w, of_y] =
        ["in_layout", "fil_layout", "out_layout"].map(|long| order(flags.text(long), x.len()));
    let (mut inputs, of_y) = (vec![packed(dtype, &x, &of_x?)?, packed(dtype, &w, &of_w?)?], of_y?);
    inputs.extend(
        has_bias
            .then(|| Spec::new(if dtype == DType::I8 { DType::I32 } else { dtype }, &[filters]))
            .transpose()?,
    );
    let operation = if has_bias { operation.with_bias() } else { operation };
    let layer = || Layer::new(operation.clone(), inputs.clone())?.with_order(&of_y);
    let gradient = |of: &[usize]| Ok(vec![layer()?.gradient(of)?]);
    let mut passes = vec![
        ("forward", layer().map(|layer| vec![layer.inference()])),
        ("data", gradient(&[0])),
        ("weights", gradient(if has_bias { &[1, 2] } else { &[1] })),
    ];
    // Integers have no gradients, so "all" is the forward pass.
    if dtype == DType::I8 && flags.count("forw", 0)? == 0 {
        passes.truncate(1);
    }
    flags.wanted(passes)
}
