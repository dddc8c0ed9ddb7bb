//! Concatenation, padding and the channel shuffle, which only move elements.

use std::ops::Range;

use wootz_core::invalid;

use super::Lowering;
use super::term::total;
use crate::Result;
use crate::nn::PadMode;
use crate::steps::Slot;

/// Each axis that is padded from the input triples the steps.
const MOST_PADDED_AXES: usize = 5;

/// A stretch of one padded axis, and the inputs that fill it. One input is repeated.
#[derive(Clone)]
struct Piece {
    to: Range<usize>,
    from: Range<usize>,
    is_reversed: bool,
}

/// The pieces before, of and after an axis of `len` inputs, less what is cropped. Constants have none.
fn pieces(mode: PadMode, len: usize, [before, after]: [isize; 2]) -> Result<Vec<Piece>> {
    let (n, b, a) = (len as i128, before as i128, after as i128);
    let (first, end) = if mode == PadMode::Circular { ((-b).max(0), n + a.min(0)) } else { (0, n) };
    let (most, step, starts) = match mode {
        PadMode::Constant => (i128::MAX, 0, None),
        PadMode::Reflect => (n - 1, -1, Some([b, n - 2])),
        PadMode::Replicate => (if n > 0 { i128::MAX } else { 0 }, 0, Some([0, n - 1])),
        PadMode::Circular => (end - first, 1, Some([end - b, first])),
    };
    if b.max(a) > most.max(0) {
        return Err(invalid!(
            "an axis of {len} is too short for {mode:?} padding of {:?}",
            [before, after]
        ));
    }
    let edges = starts.map(|[left, right]| [(0, b, left, step), (b + n, b + n + a, right, step)]);
    let piece = |(start, stop, source, step): (i128, i128, i128, i128)| {
        let (low, high) = (start.max(0), stop.min(b + n + a));
        let ends = [low, high - 1].map(|at| (source + (at - start) * step) as usize);
        (low < high).then(|| Piece {
            to: low as usize..high as usize,
            from: ends[0].min(ends[1])..ends[0].max(ends[1]) + 1,
            is_reversed: step < 0,
        })
    };
    Ok([(b, b + n, 0, 1)]
        .into_iter()
        .chain(edges.into_iter().flatten())
        .filter_map(piece)
        .collect())
}

impl Lowering<'_> {
    pub(super) fn concat(&mut self, axis: isize) -> Result<()> {
        let count = self.inputs.len().saturating_sub(self.is_gradient().into()).max(1);
        let parts: Vec<_> = (0..count).map(|_| self.take("input")).collect::<Result<_>>()?;
        let (first, axis) = (&parts[0], parts[0].axis(axis)?);
        let (mut shape, mut dtype, mut ranges) = (first.shape().to_vec(), first.dtype, Vec::new());
        shape[axis] = 0;
        for (position, part) in parts.iter().enumerate() {
            let agrees = |at: usize| at == axis || part.shape()[at] == shape[at];
            if part.rank() != shape.len() || !(0..shape.len()).all(agrees) {
                let shapes = [first.shape(), part.shape()];
                return Err(invalid!(
                    "inputs 0 and {position}, of shapes {shapes:?}, cannot be joined along axis {axis}"
                ));
            }
            let end = shape[axis].saturating_add(part.shape()[axis]);
            ranges.push(std::mem::replace(&mut shape[axis], end)..end);
            dtype = dtype.promote(part.dtype);
        }
        let whole = if self.is_gradient() {
            self.take_dy(&shape)
        } else {
            self.output(dtype, &shape, Some(first))
        }?;
        for (part, range) in parts.iter().zip(ranges) {
            let stretch = whole.slice(axis, range)?;
            if !self.is_gradient() {
                self.steps.copy(part, &stretch)?;
            } else if let Some(gradient) =
                self.gradient_ordered(part, part.or_if_broadcast(&whole))?
            {
                self.steps.copy(&stretch, &gradient)?;
            }
        }
        Ok(())
    }

    pub(super) fn channel_shuffle(&mut self, groups: usize) -> Result<()> {
        let x = self.take("input")?;
        x.leading::<2>("input")?;
        let each = x.grouped(1, groups)?.shape()[2];
        let shuffled = |y: &Slot| y.grouped(1, each.max(1))?.swapped(1, 2);
        let (from, to) = if self.is_gradient() {
            let dy = self.take_dy(x.shape())?;
            let Some(dx) = self.gradient_ordered(&x, x.or_if_broadcast(&dy))? else {
                return Ok(());
            };
            (shuffled(&dy)?, dx.grouped(1, groups)?)
        } else {
            (x.grouped(1, groups)?, shuffled(&self.output_like(&x)?)?)
        };
        if each == 0 { Ok(()) } else { self.steps.copy(&from, &to) }
    }

    pub(super) fn pad(&mut self, mode: PadMode) -> Result<()> {
        let (padding, x) = (&self.options.padding, self.take("input")?);
        let first = x.rank().checked_sub(padding.len()).ok_or_else(|| {
            invalid!("an input of shape {:?} has no {} axes to pad", x.shape(), padding.len())
        })?;
        if mode != PadMode::Constant
            && padding.iter().filter(|&&amounts| amounts != [0, 0]).count() > MOST_PADDED_AXES
        {
            return Err(invalid!("{mode:?} padding takes at most {MOST_PADDED_AXES} axes"));
        }
        let (mut shape, mut axes) = (x.shape().to_vec(), Vec::new());
        for (axis, &[before, after]) in (first..).zip(padding) {
            let len = shape[axis];
            shape[axis] =
                usize::try_from(len as i128 + before as i128 + after as i128).map_err(|_| {
                    invalid!("an axis of {len} cannot be padded by {:?}", [before, after])
                })?;
            axes.push((axis, pieces(mode, len, [before, after])?));
        }
        if !self.is_gradient() {
            let y = self.output(x.dtype, &shape, Some(&x))?;
            if mode == PadMode::Constant {
                self.fill_outside(&y, &axes, self.options.fill.get())?;
            }
            return blocks(&x, &y, &axes)?
                .iter()
                .try_for_each(|[from, to]| self.steps.copy(from, to));
        }
        let dy = self.take_dy(&shape)?;
        let Some(dx) = self.gradient_ordered(&x, x.or_if_broadcast(&dy))? else { return Ok(()) };
        let is_cropped = padding.iter().flatten().any(|&amount| amount < 0);
        if is_cropped {
            self.set(&dx, 0.0)?;
        }
        for (at, [to, from]) in blocks(&dx, &dy, &axes)?.iter().enumerate() {
            // The first block is the whole input, unless some is cropped.
            self.sum_then(to, from, if at == 0 && !is_cropped { total() } else { total() + to })?;
        }
        Ok(())
    }

    /// Fills what the axes' only pieces leave of `y`.
    fn fill_outside(&mut self, y: &Slot, axes: &[(usize, Vec<Piece>)], value: f64) -> Result<()> {
        let mut rest = y.clone();
        for (axis, pieces) in axes {
            let inside = pieces.first().map_or(0..0, |piece| piece.to.clone());
            for edge in [0..inside.start, inside.end..y.shape()[*axis]] {
                if !edge.is_empty() {
                    self.set(&rest.slice(*axis, edge)?, value)?;
                }
            }
            rest = rest.slice(*axis, inside)?;
        }
        Ok(())
    }
}

/// For every choice of a piece on each axis, that part of `x` and of `y`.
fn blocks(x: &Slot, y: &Slot, axes: &[(usize, Vec<Piece>)]) -> Result<Vec<[Slot; 2]>> {
    axes.iter().try_fold(vec![[x.clone(), y.clone()]], |blocks, (axis, pieces)| {
        let cut = |[x, y]: &[Slot; 2], piece: &Piece| {
            let (from, to) =
                (x.slice(*axis, piece.from.clone())?, y.slice(*axis, piece.to.clone())?);
            Ok([if piece.is_reversed { from.reversed(*axis)? } else { from }, to])
        };
        blocks.iter().flat_map(|block| pieces.iter().map(move |piece| cut(block, piece))).collect()
    })
}
