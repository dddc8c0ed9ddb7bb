//! Pooling, resampling and their gradients, in which each result gathers from a few places.

use wootz_core::nn::{Pool, PoolAxis, PoolKind, Resample, Role, Sampling, Window};
use wootz_core::tensor::Mode;
use wootz_core::{BinaryOp, DType, Expr, Result};

use super::loops::{Nest, PACK_BYTES};
use super::tensor::{Tensor, axes_where};
use super::{Recipe, THREADS, sums};
use crate::steps::call::Call;

/// The axes before the spatial ones.
const LEADING: usize = 2;
const AXES: usize = 3;
const MOST_UNROLLED_TAPS: usize = 27;
/// Of a gradient, in one thread.
const MOST_OWN_PLACES: usize = 9;

/// One spatial axis, as links.cuh takes it.
#[derive(Clone, Default)]
struct Links {
    /// Its type in C++.
    kind: String,
    /// A thread's own places, if they are several.
    span: Option<usize>,
    before: isize,
    after: usize,
    ratio_bits: u64,
    /// The greatest number that working out the taps meets.
    reach: usize,
}

/// What is read and what is written.
struct Sides {
    from: Tensor,
    to: Tensor,
    is_gradient: bool,
}

impl Sides {
    fn new(recipe: &Recipe<'_>) -> Self {
        let is_gradient = recipe.find(Role::DX).is_some();
        let roles = if is_gradient { [Role::DY, Role::DX] } else { [Role::X, Role::Y] };
        let [from, to] = roles.map(|role| {
            let tensor = recipe.required(role);
            Tensor {
                dtype: if tensor.dtype == DType::Bool { DType::U8 } else { tensor.dtype },
                ..tensor
            }
        });
        Self { from, to, is_gradient }
    }

    /// The forward problem's inputs and outputs along a spatial axis.
    fn extents(&self, axis: usize) -> [usize; 2] {
        let [from, to] = [&self.from, &self.to].map(|tensor| tensor.shape[LEADING + axis]);
        if self.is_gradient { [to, from] } else { [from, to] }
    }

    /// The channels that a thread may take, the best first.
    fn widths(&self, has_indices: bool) -> [usize; 3] {
        let is_packed = self.to.strides[..LEADING].contains(&1) && !has_indices;
        match (PACK_BYTES / self.to.dtype.size()).min(8) {
            8 if is_packed => [8, 4, 2],
            2 if is_packed => [2, 4, 1],
            _ => [4, 2, 8],
        }
    }

    fn launch(&self, recipe: &mut Recipe<'_>, call: Call, axes: &[Links], width: usize) {
        let (mut shape, mut from, mut to) =
            (self.to.shape.clone(), self.from.clone(), self.to.clone());
        let mut indices = recipe.find(Role::Indices);
        let mut cells = [None, None, None];
        let mut kinds = ["NoAxis"; AXES];
        let mut geometry = [[1, 1, 0, 0, 0]; AXES];
        let unmoved =
            Nest::new(&[("y", Some(&to)), ("x", Some(&from)), ("indices", indices.as_ref())]);
        let mut steps = vec![Mode::UNIT; AXES];
        // The loops move `to` from cell to cell, and the kernel moves `from` from tap to tap.
        for (index, links) in axes.iter().enumerate() {
            let (axis, slot) = (LEADING + index, AXES - axes.len() + index);
            let ([inputs, outputs], span) = (self.extents(index), links.span.unwrap_or(1));
            shape[axis] =
                (shape[axis] + links.before.rem_euclid(span as isize) as usize).div_ceil(span);
            to.strides[axis] *= span as isize;
            from.strides[axis] = 0;
            indices.iter_mut().filter(|_| self.is_gradient).for_each(|one| one.strides[axis] = 0);
            cells[slot] = Some(Tensor::coordinate(&shape, axis));
            (kinds[slot], steps[slot]) = (&links.kind, unmoved.mode(axis, 1));
            geometry[slot] = [
                inputs as u64,
                outputs as u64,
                links.before as u64,
                links.after as u64,
                links.ratio_bits,
            ];
        }
        let mut nest = Nest::new(&[
            ("y", Some(&to)),
            ("x", Some(&from)),
            ("indices", indices.as_ref()),
            ("cell0", cells[0].as_ref()),
            ("cell1", cells[1].as_ref()),
            ("cell2", cells[2].as_ref()),
        ]);
        nest.add("loops", &shape, !0);
        nest.loops.push(("steps", steps));
        let positions =
            (0..axes.len()).map(|axis| self.extents(axis)[0]).fold(1, usize::saturating_mul);
        let reaches = axes.iter().map(|links| links.reach).chain([positions]);
        nest.reach = reaches.chain(unmoved.reaches()).max().unwrap_or(0);
        let first_cell = 1 + usize::from(indices.is_some());
        let is_channels = |mode: &Mode| mode.inputs[first_cell..].iter().all(|&step| step == 0);
        if let Some(position) = nest.loops[0].1.iter().position(is_channels) {
            nest.pack(0, position, nest.widest(0, position, width));
        }
        let own = axes.iter().filter_map(|links| links.span).product::<usize>();
        recipe.note(format!("a thread gathers {} channels of {own} places", nest.width));
        let call = nest.describe(call, recipe.problem.arithmetic().dtype());
        let call = call.code("#include \"nn/layers/links.cuh\"");
        let call =
            (0..AXES).fold(call, |call, slot| call.alias(&format!("Axis{slot}"), kinds[slot]));
        let call = call.record("Item<Geometry, 3>", "axes", None, geometry.into_iter().flatten());
        recipe.launch(call, nest.size(0).div_ceil(THREADS));
    }
}

fn call(is_greatest: bool, divisor: usize) -> Call {
    Call::new("wootz_gather", "nn/layers/gather.cuh", THREADS)
        .flag("GREATEST", is_greatest)
        .code(format_args!("constexpr u64 DIVISOR = {divisor}ull;"))
}

/// What an average is divided by, if it has one window, which is the whole input.
fn global_divisor(Pool { kind, axes }: &Pool, sides: &Sides) -> Option<usize> {
    let covers = |(index, axis): (usize, &PoolAxis)| match (*axis, sides.extents(index)) {
        (PoolAxis::Adaptive, [inputs, outputs]) => inputs > 0 && outputs == 1,
        (PoolAxis::Sliding { window, size, .. }, extents) => {
            (window.before, window.dilation, extents) == (0, 1, [size, 1])
        }
    };
    let is_global = axes.iter().enumerate().all(covers);
    match *kind {
        PoolKind::Max => None,
        PoolKind::DividedBy(divisor) => isize::try_from(divisor).is_ok().then_some(divisor),
        _ => Some((0..axes.len()).map(|axis| sides.extents(axis)[0]).product()),
    }
    .filter(|_| is_global)
}

pub(in crate::nn) fn pool(recipe: &mut Recipe<'_>, options: &Pool) -> Result<()> {
    let sides = Sides::new(recipe);
    if let Some(divisor) = global_divisor(options, &sides) {
        if sides.is_gradient {
            let share = Expr::Input(0).binary(BinaryOp::Mul, Expr::constant(1.0 / divisor as f64));
            return recipe.map(share, &[&sides.from], &sides.to);
        }
        let spatial = axes_where(sides.from.shape.len(), |axis| axis >= LEADING);
        sums::average(recipe, &sides.from, spatial, divisor, &sides.to);
        return Ok(());
    }
    let (counted, divisor) = match options.kind {
        PoolKind::Max => ("Counted::Nothing", 1),
        PoolKind::Average => ("Counted::Inputs", 1),
        PoolKind::PaddedAverage => ("Counted::Padding", 1),
        PoolKind::DividedBy(divisor) => ("Counted::Nothing", divisor),
    };
    let [best, next, last] = sides.widths(recipe.find(Role::Indices).is_some());
    let third = if sides.is_gradient { (best, false) } else { (last, true) };
    let (width, spans_last) = recipe.choose(&[(best, true), (next, true), third]);
    let (mut taps_left, mut places_left) = (MOST_UNROLLED_TAPS, MOST_OWN_PLACES);
    let mut axes = vec![Links::default(); options.axes.len()];
    for (index, links) in axes.iter_mut().enumerate().rev() {
        let [inputs, outputs] = sides.extents(index);
        let over = if sides.is_gradient { "Over" } else { "" };
        let PoolAxis::Sliding { window, size, after } = options.axes[index] else {
            links.kind = format!("Adaptive{over}<{counted}>");
            links.reach = (inputs + 1).saturating_mul(outputs + 1);
            continue;
        };
        let Window { stride, dilation, before } = window;
        let taps =
            if sides.is_gradient { ((size - 1) * dilation + 1).div_ceil(stride) } else { size };
        let taps = if taps <= taps_left { taps } else { 0 };
        taps_left /= taps.max(1);
        let arguments = format!("{size}, {stride}, {dilation}, {counted}, {taps}");
        let is_wanted = sides.is_gradient && (spans_last || index + 1 < options.axes.len());
        let span = if is_wanted && stride <= places_left.min(3) { stride } else { 1 };
        places_left /= span;
        let kind = match sides.is_gradient {
            true => format!("WindowsOver<{arguments}, {span}>"),
            false => format!("Window<{arguments}>"),
        };
        let reaches =
            [inputs, after, before.unsigned_abs(), stride * (outputs + 1), size * dilation];
        let reach = reaches.into_iter().fold(0, usize::saturating_add);
        *links = Links { kind, span: Some(span), before, after, ratio_bits: 0, reach };
    }
    let is_greatest = options.kind == PoolKind::Max && !sides.is_gradient;
    sides.launch(recipe, call(is_greatest, divisor), &axes, width);
    Ok(())
}

pub(in crate::nn) fn resample(recipe: &mut Recipe<'_>, options: &Resample) -> Result<()> {
    let sides = Sides::new(recipe);
    let (taps, is_centred) = match options.sampling {
        Sampling::Floor => (1, false),
        Sampling::Nearest => (1, true),
        Sampling::LinearCorners => (2, false),
        Sampling::LinearCentres => (2, true),
    };
    let name = if sides.is_gradient { "SamplesOver" } else { "Sample" };
    let links = |(axis, &ratio_bits): (usize, &u64)| Links {
        kind: format!("{name}<{taps}, {is_centred}>"),
        ratio_bits,
        reach: sides.extents(axis)[1],
        ..Links::default()
    };
    let axes = Vec::from_iter(options.ratios.iter().enumerate().map(links));
    let width = recipe.choose(&sides.widths(false));
    // The greatest of one tap is that tap, in any type.
    sides.launch(recipe, call(taps == 1 && !sides.is_gradient, 1), &axes, width);
    Ok(())
}
