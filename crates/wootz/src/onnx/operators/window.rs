//! Convolution and pooling.

use wootz_core::invalid;

use crate::nn::{Activation, Operation};
use crate::onnx::call::{Call, counts, missing};
use crate::onnx::symbol::Symbol;
use crate::{BinaryOp, ReduceOp, Result, UnaryOp};

/// No size, stride or dilation is larger, which keeps the arithmetic on them far from overflow.
const LARGEST: usize = 1 << 30;

struct Windows {
    inputs: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    /// From the first tap to just past the last.
    spans: Vec<usize>,
    padding: Vec<[isize; 2]>,
    automatic: &'static str,
}

impl Windows {
    fn new(c: &Call<'_>, x: Symbol<'_>, taps: &[usize]) -> Result<Self> {
        let inputs = x.shape().get(2..).unwrap_or_default().to_vec();
        let axes = inputs.len();
        let list = |name: &str, usual: usize, len: usize| match c
            .integers(name)?
            .map(counts)
            .transpose()?
        {
            Some(list)
                if list.len() != len || list.iter().any(|one| !(usual..=LARGEST).contains(one)) =>
            {
                Err(invalid!("its {name} are {list:?}, for an input of shape {:?}", x.shape()))
            }
            given => Ok(given.unwrap_or_else(|| vec![usual; len])),
        };
        if taps.len() != axes || taps.iter().any(|taps| !(1..=LARGEST).contains(taps)) {
            return Err(invalid!(
                "a window of {taps:?} does not suit an input of shape {:?}",
                x.shape()
            ));
        }
        let (strides, dilations) = (list("strides", 1, axes)?, list("dilations", 1, axes)?);
        let automatic =
            c.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""])?;
        let pads =
            if automatic == "VALID" { vec![0; 2 * axes] } else { list("pads", 0, 2 * axes)? };
        let mut this = Self {
            spans: taps
                .iter()
                .zip(&dilations)
                .map(|(taps, dilation)| (taps - 1) * dilation + 1)
                .collect(),
            padding: (0..axes)
                .map(|axis| [pads[axis], pads[axes + axis]].map(|amount| amount as isize))
                .collect(),
            inputs,
            strides,
            dilations,
            automatic,
        };
        for axis in (0..axes).filter(|_| automatic.starts_with("SAME")) {
            let (extent, stride) = (this.inputs[axis], this.strides[axis]);
            let reach = extent.div_ceil(stride).saturating_sub(1) * stride + this.spans[axis];
            this.padding[axis] =
                shared(reach.saturating_sub(extent) as isize, automatic == "SAME_UPPER");
        }
        Ok(this)
    }

    fn apply(&self, operation: Operation) -> Operation {
        operation.stride(&self.strides).dilation(&self.dilations).padding(&self.padding)
    }
}

/// Before and after.
fn shared(total: isize, is_more_after: bool) -> [isize; 2] {
    let half = total.div_euclid(2);
    if is_more_after { [half, total - half] } else { [total - half, half] }
}

fn taps(w: Symbol<'_>) -> Vec<usize> {
    w.shape().get(2..).unwrap_or_default().into()
}

fn groups(c: &Call<'_>) -> Result<usize> {
    crate::onnx::call::count(c.integer("group", 1)?)
}

/// The operation of a node of any kind of convolution.
pub fn convolving(c: &Call<'_>, x: Symbol<'_>, w: Symbol<'_>) -> Result<Operation> {
    Ok(Windows::new(c, x, &taps(w))?.apply(Operation::convolution()).groups(groups(c)?))
}

fn with_bias<'a>(c: &Call<'a>, operation: Operation) -> Result<Symbol<'a>> {
    let (x, w) = (c.input(0)?, c.input(1)?);
    match c.optional(2)? {
        Some(bias) => x.with(operation.with_bias(), &[w, bias]),
        None => x.with(operation, &[w]),
    }
}

pub fn convolution<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    with_bias(c, convolving(c, c.input(0)?, c.input(1)?)?)
}

pub fn transposed_convolution<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let mut windows = Windows::new(c, c.input(0)?, &taps(c.input(1)?))?;
    let more = c.integers("output_padding")?.map_or(Ok(Vec::new()), counts)?;
    let same = || {
        windows
            .inputs
            .iter()
            .zip(&windows.strides)
            .map(|(extent, stride)| extent.saturating_mul(*stride))
            .collect()
    };
    let wanted = c
        .integers("output_shape")?
        .map(counts)
        .transpose()?
        .or(windows.automatic.starts_with("SAME").then(same));
    for (axis, &wanted) in (0..windows.inputs.len()).rev().zip(wanted.iter().flatten().rev()) {
        let whole = (windows.inputs[axis] as i128 - 1) * windows.strides[axis] as i128
            + windows.spans[axis] as i128;
        let total = (whole + *more.get(axis).unwrap_or(&0) as i128 - wanted as i128) as isize;
        windows.padding[axis] =
            if total < 0 { [0, total] } else { shared(total, windows.automatic == "SAME_UPPER") };
    }
    with_bias(
        c,
        windows.apply(Operation::transposed_convolution()).output_padding(&more).groups(groups(c)?),
    )
}

fn pooling(c: &Call<'_>, kind: fn(&[usize]) -> Operation) -> Result<Operation> {
    let taps = counts(c.integers("kernel_shape")?.ok_or_else(|| missing("kernel_shape"))?)?;
    let windows = Windows::new(c, c.input(0)?, &taps)?;
    let operation = windows.apply(kind(&taps));
    Ok(if c.flag("ceil_mode", false)? { operation.ceil() } else { operation })
}

pub fn average_pool<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let operation = pooling(c, Operation::average_pool)?;
    c.input(0)?.apply(if c.flag("count_include_pad", false)? {
        operation.count_padding()
    } else {
        operation
    })
}

pub fn max_pool<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let (x, operation) = (c.input(0)?, pooling(c, Operation::max_pool)?);
    if !c.wants(1) {
        return x.apply_all(operation, &[]);
    }
    let [y, mut indices] = x.apply_all(operation.for_gradient(), &[])?[..] else {
        unreachable!("it has two")
    };
    let shape = x.shape();
    let (planes, extents) = shape.split_at(2);
    if c.flag("storage_order", false)? {
        indices = (0..extents.len()).rev().try_fold(indices.times(0.0)?, |sum, axis| {
            let index = indices
                .over(extents[axis + 1..].iter().product::<usize>())?
                .binary(BinaryOp::Rem, extents[axis])?;
            sum.times(extents[axis])?.plus(index)
        })?;
    }
    let plane = c.trace.positions(planes[0] * planes[1], extents.len())?.regrouped(0..1, planes)?;
    Ok(vec![y, plane.times(extents.iter().product::<usize>())?.plus(indices)?])
}

/// The `p`-norm, given how to sum.
pub fn norm<'a>(
    x: Symbol<'a>,
    p: i64,
    sum: impl FnOnce(Symbol<'a>) -> Result<Symbol<'a>>,
) -> Result<Symbol<'a>> {
    let (wide, power) = (x.widened()?, |exponent| Activation::Pow { scale: 1.0, exponent });
    match p {
        1 => sum(wide.apply(UnaryOp::Abs)?),
        2 => sum(wide.apply(Activation::Square)?)?.apply(UnaryOp::Sqrt),
        _ => sum(wide.apply(UnaryOp::Abs)?.apply(power(p as f64))?)?.apply(power(1.0 / p as f64)),
    }
}

pub fn lp_pool<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, sum) = (c.input(0)?, pooling(c, Operation::average_pool)?.divisor(1));
    norm(x, c.integer("p", 2)?, |powers| powers.apply(sum))?.cast(x.dtype())
}

pub fn global_pool<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let x = c.input(0)?;
    let axes = Vec::from_iter(2..x.rank());
    match &*c.node.operator_name {
        "GlobalAveragePool" => x.reduce(ReduceOp::Mean, &axes),
        "GlobalMaxPool" => x.reduce(ReduceOp::Max, &axes),
        _ => norm(x, c.integer("p", 2)?, |powers| powers.reduce(ReduceOp::Sum, &axes))?
            .cast(x.dtype()),
    }
}
