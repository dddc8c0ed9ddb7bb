//! Resize and GridSample.

use wootz_core::invalid;

use super::shape::axes;
use crate::nn::{Activation, Interpolation, Operation};
use crate::onnx::call::{Call, counts, unsupported};
use crate::onnx::symbol::{Operand, Symbol};
use crate::{BinaryOp, DType, ReduceOp, Result, UnaryOp};

/// Of the taps of all the outputs of one axis.
const LARGEST_TABLE: usize = 1 << 26;

/// How one axis is resized.
struct Axis {
    index: usize,
    inputs: usize,
    outputs: usize,
    scale: f64,
    /// The part of the input that is kept, from 0 to 1.
    region: [f64; 2],
}

struct Method {
    mode: &'static str,
    coordinates: &'static str,
    rounding: &'static str,
    cubic: f64,
    antialiases: bool,
    excludes_outside: bool,
}

pub fn resize<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (x, is_old) = (c.input(0)?, c.node.operator_name == "Upsample");
    let method = Method {
        mode: c.choice("mode", &["nearest", "linear", "cubic"])?,
        coordinates: match is_old {
            true => "asymmetric",
            false => c.choice(
                "coordinate_transformation_mode",
                &[
                    "half_pixel",
                    "half_pixel_symmetric",
                    "pytorch_half_pixel",
                    "align_corners",
                    "asymmetric",
                    "tf_half_pixel_for_nn",
                    "tf_crop_and_resize",
                ],
            )?,
        },
        rounding: if is_old {
            "floor"
        } else {
            c.choice("nearest_mode", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])?
        },
        cubic: c.real("cubic_coeff_a", -0.75)?,
        antialiases: c.flag("antialias", false)?,
        excludes_outside: c.flag("exclude_outside", false)?,
    };
    let all = resized_axes(c, x, is_old, method.coordinates == "tf_crop_and_resize")?;
    if let Some(operation) = method.as_layer(x, &all) {
        return x.apply(operation);
    }
    let is_real = x.dtype().is_float() || method.mode == "nearest";
    let mut y = if is_real { x } else { x.cast(DType::F64)? };
    let mut inside = Vec::new();
    for axis in &all {
        y = method.along(y, axis)?;
        if method.coordinates == "tf_crop_and_resize" {
            let is_inside =
                |output| (0.0..=axis.inputs as f64 - 1.0).contains(&method.source(axis, output));
            inside.push(
                c.trace
                    .table(&Vec::from_iter((0..axis.outputs).map(is_inside)), &[axis.outputs])?
                    .trailing(x.rank() - axis.index - 1)?,
            );
        }
    }
    let outside = c.real("extrapolation_value", 0.0)?;
    y = inside.into_iter().try_fold(y, |y, inside| y.only_where(inside, outside))?;
    if is_real { Ok(y) } else { y.apply(Activation::Round)?.cast(x.dtype()) }
}

/// Those that change.
fn resized_axes(c: &Call<'_>, x: Symbol<'_>, is_old: bool, crops: bool) -> Result<Vec<Axis>> {
    let given =
        |position| Ok::<_, crate::Error>(c.optional(position)?.filter(|list| list.len() > 0));
    let (shape, listed) = (x.shape(), c.integers("axes")?.map(Vec::from));
    let entries = listed.as_ref().map_or(shape.len(), Vec::len);
    let indices = axes(x, listed, entries)?;
    let region = given(1)?
        .filter(|_| crops)
        .map_or_else(|| Ok([vec![0.0; entries], vec![1.0; entries]].concat()), Symbol::reals)?;
    let sizes = given(3)?.map(|sizes| counts(&sizes.integers()?)).transpose()?;
    let mut scales = match (&sizes, c.reals("scales")?) {
        (Some(sizes), _) => sizes
            .iter()
            .zip(&indices)
            .map(|(&size, &axis)| size as f64 / shape[axis].max(1) as f64)
            .collect(),
        (_, Some(scales)) => scales.to_vec(),
        _ => c.input(if is_old { 1 } else { 2 })?.reals()?,
    };
    if scales.len() != entries
        || region.len() != 2 * entries
        || !scales.iter().all(|scale| (0.0..f64::INFINITY).contains(scale))
    {
        return Err(invalid!("the shape {shape:?} cannot be scaled by {scales:?}"));
    }
    let policy = c.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
    if sizes.is_some() && policy != "stretch" {
        let common =
            scales.iter().copied().reduce(if policy == "not_larger" { f64::min } else { f64::max });
        scales.fill(common.unwrap_or(1.0));
    }
    let axis = |at: usize| {
        let (index, scale) = (indices[at], scales[at]);
        let outputs = match &sizes {
            Some(sizes) if policy == "stretch" => sizes[at],
            Some(_) => (shape[index] as f64 * scale).round() as usize,
            // Scales are `f32`, and so is this product in other runtimes.
            None => (shape[index] as f64 * scale) as f32 as usize,
        };
        Axis {
            index,
            inputs: shape[index],
            outputs,
            scale,
            region: [region[at], region[entries + at]],
        }
    };
    Ok((0..entries)
        .map(axis)
        .filter(|axis| {
            axis.outputs != axis.inputs
                || axis.scale != 1.0 && axis.inputs > 0
                || axis.region != [0.0, 1.0]
        })
        .collect())
}

impl Method {
    /// wootz's own resampling, where that is the same.
    fn as_layer(&self, x: Symbol<'_>, all: &[Axis]) -> Option<Operation> {
        let interpolation = match (self.mode, self.coordinates, self.rounding) {
            ("nearest", "asymmetric", "floor")
                if all.iter().all(|axis| {
                    axis.scale.fract() == 0.0 && (axis.scale as usize).is_power_of_two()
                }) =>
            {
                Interpolation::Floor
            }
            ("linear", "half_pixel" | "pytorch_half_pixel", _) if x.dtype().is_float() => {
                Interpolation::Linear
            }
            ("linear", "align_corners", _) if x.dtype().is_float() => Interpolation::LinearCorners,
            _ => return None,
        };
        let suits = (3..=5).contains(&x.rank()) && !self.antialiases && !all.is_empty();
        let (mut sizes, mut scales) = (x.shape(), vec![1.0; x.rank()]);
        all.iter()
            .for_each(|axis| (sizes[axis.index], scales[axis.index]) = (axis.outputs, axis.scale));
        (suits && all.iter().all(|axis| axis.index >= 2 && axis.outputs > 1))
            .then(|| Operation::resample(&sizes[2..], interpolation).scale_factors(&scales[2..]))
    }

    /// Where an output reads.
    fn source(&self, axis: &Axis, output: usize) -> f64 {
        let (&Axis { scale, region: [start, end], .. }, at, inputs) =
            (axis, output as f64, axis.inputs as f64);
        let (last, exact) = (inputs - 1.0, inputs * scale);
        let share = if axis.outputs == 1 { 0.0 } else { at / (axis.outputs as f64 - 1.0) };
        match self.coordinates {
            "half_pixel_symmetric" => {
                inputs / 2.0 * (1.0 - axis.outputs as f64 / exact) + (at + 0.5) / scale - 0.5
            }
            "pytorch_half_pixel" if axis.outputs == 1 => 0.0,
            "align_corners" => share * last,
            "asymmetric" => at / scale,
            "tf_half_pixel_for_nn" => (at + 0.5) / scale,
            "tf_crop_and_resize" if axis.outputs == 1 => (start + end) / 2.0 * last,
            "tf_crop_and_resize" => (start + share * (end - start)) * last,
            _ => (at + 0.5) / scale - 0.5,
        }
    }

    fn weight(&self, distance: f64) -> f64 {
        let (d, a) = (distance.abs(), self.cubic);
        match self.mode {
            "linear" => (1.0 - d).max(0.0),
            _ if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            _ if d < 2.0 => a * (((d - 5.0) * d + 8.0) * d - 4.0),
            _ => 0.0,
        }
    }

    fn along<'a>(&self, x: Symbol<'a>, axis: &Axis) -> Result<Symbol<'a>> {
        let stretch = if self.antialiases { axis.scale.clamp(1e-9, 1.0) } else { 1.0 };
        let reach = (if self.mode == "linear" { 1.0 } else { 2.0 } / stretch).ceil() as i64;
        let (taps, last) =
            (if self.mode == "nearest" { 1 } else { 2 * reach as usize }, axis.inputs as i64 - 1);
        if axis.outputs.saturating_mul(taps) > LARGEST_TABLE {
            return Err(unsupported(format_args!(
                "resizing an axis from {} to {}",
                axis.inputs, axis.outputs
            )));
        }
        let (mut indices, mut weights) = (Vec::new(), Vec::new());
        for source in (0..axis.outputs).map(|output| self.source(axis, output).clamp(-1e15, 1e15)) {
            if self.mode == "nearest" {
                indices.push(match self.rounding {
                    "round_prefer_floor" => (source - 0.5).ceil(),
                    "round_prefer_ceil" => (source + 0.5).floor(),
                    "floor" => source.floor(),
                    _ => source.ceil(),
                } as i64);
                continue;
            }
            let around = source.floor() as i64 - reach + 1..=source.floor() as i64 + reach;
            let counts = |input: i64| !self.excludes_outside || (0..=last).contains(&input);
            let own = Vec::from_iter(around.clone().map(|input| {
                if counts(input) { self.weight((input as f64 - source) * stretch) } else { 0.0 }
            }));
            let total: f64 = own.iter().sum();
            weights.extend(own.iter().map(|weight| weight / total));
            indices.extend(around);
        }
        indices.iter_mut().for_each(|index| *index = (*index).min(last).max(0));
        let chosen = x.gather(axis.index, x.trace.table(&indices, &[axis.outputs, taps])?)?;
        let blended = if self.mode == "nearest" {
            chosen
        } else {
            let shape = [&[axis.outputs, taps], &vec![1; x.rank() - axis.index - 1][..]].concat();
            let wide = chosen.widened()?;
            wide.times(x.trace.table(&weights, &shape)?.cast(wide.dtype())?)?
                .reduce(ReduceOp::Sum, &[axis.index + 1])?
        };
        blended.regrouped(axis.index + 1..axis.index + 2, &[])?.cast(x.dtype())
    }
}

pub fn grid_sample<'a>(c: &Call<'a>) -> Result<Symbol<'a>> {
    let (given, grid, on_corners) =
        (c.input(0)?, c.input(1)?.widened()?, c.flag("align_corners", false)?);
    let is_nearest = c.choice("mode", &["linear", "bilinear", "nearest"])? == "nearest";
    let (padding, shape, places) = (
        c.choice("padding_mode", &["zeros", "border", "reflection"])?,
        given.shape(),
        grid.shape(),
    );
    if !(3..=5).contains(&shape.len())
        || places.len() != shape.len()
        || places.last() != Some(&(shape.len() - 2))
    {
        return Err(invalid!(
            "a grid of shape {places:?} does not suit an input of shape {shape:?}"
        ));
    }
    let (extents, last) = (&shape[2..], shape.len() - 1);
    let rows = given
        .cast(grid.dtype())?
        .moved(1, last)?
        .reshape(&[shape[0] * extents.iter().product::<usize>(), shape[1]])?;
    // For each corner of the cell around a place, its row and its weight.
    let mut corners = vec![(c.trace.positions(shape[0], extents.len())?, 1.0.beside(grid)?)];
    for (axis, &extent) in extents.iter().enumerate() {
        let (top, unit) =
            (extent as f64 - 1.0, grid.at(last, extents.len() - 1 - axis)?.plus(1.0)?);
        let (low, span) = if on_corners { (0.0, top) } else { (-0.5, extent as f64) };
        let mut offset = unit.times(span / 2.0)?;
        if padding == "reflection" && span > 0.0 {
            let folded = offset.apply(UnaryOp::Abs)?.binary(BinaryOp::Rem, 2.0 * span)?;
            offset = folded.min((2.0 * span).beside(folded)?.minus(folded)?)?;
        }
        let place = if padding == "zeros" {
            offset.plus(low)?
        } else {
            offset.plus(low)?.max(0.0)?.min(top)?
        };
        let below = place.apply(UnaryOp::Floor)?;
        let (share, one) = (place.minus(below)?, 1.0.beside(place)?);
        let sides = if is_nearest {
            vec![(place.apply(Activation::Round)?, one)]
        } else {
            vec![(below, one.minus(share)?), (below.plus(1.0)?, share)]
        };
        let mut next = Vec::new();
        for (index, weight) in sides {
            let within = index.max(0.0)?.min(top)?;
            let (weight, within) =
                (weight.only_where(within.equal(index)?, 0.0)?, within.cast(DType::I64)?);
            for (row, so_far) in &corners {
                next.push((row.times(extent)?.plus(within)?, so_far.times(weight)?));
            }
        }
        corners = next;
    }
    let mut sum = None;
    for (row, weight) in corners {
        sum = Some(rows.gather(0, row)?.times(weight.unit(last)?)?.plus_any(sum)?);
    }
    sum.expect("there is a corner").moved(last, 1)?.cast(given.dtype())
}
