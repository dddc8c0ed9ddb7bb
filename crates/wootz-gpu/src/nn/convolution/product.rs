//! A piece of a convolution as a contraction whose factors have bounds.

use std::rc::Rc;

use wootz_core::tensor::{Contraction, MAX_INPUTS, Map, Mode, Reduction, Work, coalesce};
use wootz_core::{BinaryOp, Expr};

use super::pieces::{self, Stretch};
use super::tensors::{LEADING_AXES, Loop, Tensors};
use super::{CANDIDATES, Queued, Recipe, sliding};
use crate::kernel::{Bounds, Operands};
use crate::tensor::ranked;

/// Keeps the offsets of windows that hang far over the edge within an `isize`.
const FURTHEST_OFFSET: usize = 1 << 56;

/// The launches of every piece, unless the engines cannot take one.
pub(super) fn launches(recipe: &mut Recipe<'_>, tensors: &Tensors<'_>) -> Option<Vec<Queued>> {
    if !stays_near(tensors) {
        return None;
    }
    let state = |piece: Vec<Stretch>| Product::new(tensors, &piece, recipe.room());
    let products = pieces::cut(tensors)?.into_iter().map(state).collect::<Option<Vec<_>>>()?;
    let rank = recipe.choose(&CANDIDATES);
    let breadth = if rank == 0 { 1 } else { CANDIDATES.len() };
    let select = |product: Product| {
        let (work, operands) = product.work(tensors);
        let all = ranked(&work, &operands, recipe.target, breadth);
        all.into_iter().take(rank + 1).next_back().map(|(launches, _)| tensors.queued(launches))
    };
    products.into_iter().map(select).collect()
}

/// The epilogue alone, over inputs that have the output's shape.
pub(super) fn map(recipe: &Recipe<'_>, tensors: &Tensors<'_>) -> Option<Queued> {
    let (output, read) = (&tensors.output.operand, tensors.epilogue.inputs());
    let mode = |(axis, &extent): (usize, &usize)| {
        let mut mode = Mode { extent, output: output.stride(axis), ..Mode::UNIT };
        read.iter()
            .for_each(|&input| mode.inputs[input] = tensors.inputs[input].operand.stride(axis));
        mode
    };
    let mut product =
        Product { groups: Default::default(), origin: Mode::UNIT, operands: tensors.operands(0) };
    product.groups[0] = output.shape().iter().enumerate().map(mode).collect();
    let ([modes, ..], operands) = product.tidied();
    let work = Work::Map(Map { modes, value: tensors.epilogue.clone() });
    ranked(&work, &operands, recipe.target, 1).pop().map(|(launches, _)| tensors.queued(launches))
}

fn stays_near(tensors: &Tensors<'_>) -> bool {
    tensors.windows.iter().enumerate().all(|(axis, window)| {
        let longest = tensors.sizes(axis).into_iter().fold(1, usize::max);
        let reach = (window.stride + window.dilation).saturating_mul(longest);
        let operands =
            tensors.inputs.iter().chain([&tensors.output]).map(|located| &located.operand);
        let strides = operands.map(|operand| operand.stride(LEADING_AXES + axis).unsigned_abs());
        let widest = strides.fold(1, usize::max);
        reach.saturating_add(window.before.unsigned_abs()).saturating_mul(widest) < FURTHEST_OFFSET
    })
}

struct Product {
    /// The batch, the rows, the columns and the depth.
    groups: [Vec<Mode>; 4],
    /// The offsets where the loops start.
    origin: Mode,
    operands: Operands,
}

impl Product {
    /// `None` if there is no room for the coordinates.
    fn new(tensors: &Tensors<'_>, piece: &[Stretch], room: usize) -> Option<Self> {
        let mut product = Self {
            groups: tensors.leading().map(|(one, axes)| vec![tensors.mode(one, axes)]),
            origin: Mode::UNIT,
            operands: tensors.operands(room),
        };
        for (axis, stretch) in piece.iter().enumerate() {
            let mode = |one| tensors.mode(one, [LEADING_AXES + axis; 3]);
            product.start_further(mode(Loop { extent: 1, steps: stretch.start }));
            for (group, one) in product.groups[1..].iter_mut().zip(stretch.loops) {
                group.push(mode(one));
            }
        }
        if product.has_terms() {
            (0..2).try_for_each(|factor| product.bound(factor, tensors, piece))?;
            if let Some(bounds) = &mut product.operands.bounds[0] {
                bounds.sliding =
                    sliding::describe(tensors, piece, &product.groups, bounds.coordinates)
                        .map(Rc::new);
            }
        }
        Some(product)
    }

    fn has_terms(&self) -> bool {
        self.groups[3].iter().all(|mode| mode.extent > 0)
    }

    fn start_further(&mut self, by: Mode) {
        self.origin.output += by.output;
        self.origin.inputs.iter_mut().zip(by.inputs).for_each(|(origin, by)| *origin += by);
    }

    /// Gives a factor coordinates, if windows overlap or skip, with a field for each axis that they leave.
    fn bound(&mut self, factor: usize, tensors: &Tensors<'_>, piece: &[Stretch]) -> Option<()> {
        let size = |axis: usize| tensors.sizes(axis)[factor] as isize;
        let leaves = |&(axis, stretch): &(usize, &Stretch)| {
            let [least, greatest] = stretch.range(factor);
            least < 0 || greatest >= size(axis)
        };
        let left = Vec::from_iter(piece.iter().enumerate().filter(leaves));
        let slides = |stretch: &Stretch| {
            stretch.loops.iter().map(|one| one.steps[0].unsigned_abs()).sum::<usize>() > 1
        };
        if left.is_empty() && !(factor == 0 && piece.iter().any(slides)) {
            return Some(());
        }
        let coordinates = Some(self.operands.inputs.len()).filter(|&free| free < MAX_INPUTS)?;
        let (mut bounds, mut shift) =
            (Bounds { coordinates, origin: 0, last: 0, signs: 0, sliding: None }, 0);
        for (axis, stretch) in left {
            let [least, greatest] = stretch.range(factor);
            let bits = (greatest.max(size(axis)) - least.min(0) + 1).ilog2() + 2;
            if shift + bits > isize::BITS - 2 {
                return None;
            }
            self.origin.inputs[coordinates] += stretch.start[factor] << shift;
            for (group, one) in self.groups[1..].iter_mut().zip(stretch.loops) {
                group[1 + axis].inputs[coordinates] = one.steps[factor] << shift;
            }
            bounds.last += (size(axis) - 1) << shift;
            shift += bits;
            bounds.signs |= 1 << (shift - 1);
        }
        self.operands.bounds[factor] = Some(bounds);
        self.operands.inputs.push(self.operands.inputs[factor]);
        Some(())
    }

    /// In the form that the engines take: loops that go up the output, and as few as can be.
    fn tidied(mut self) -> ([Vec<Mode>; 4], Operands) {
        let has_terms = self.has_terms();
        let groups = std::mem::take(&mut self.groups).map(|mut modes| {
            modes.retain(|mode| mode.extent > 1);
            for mode in &mut modes {
                if !has_terms {
                    mode.inputs[..2].fill(0);
                }
                if mode.output < 0 {
                    self.start_further(mode.stepped(mode.extent as isize - 1, 1));
                    *mode = mode.stepped(-1, mode.extent);
                }
            }
            coalesce(modes)
        });
        let Self { mut origin, mut operands, .. } = self;
        operands.output = operands.output.advanced(origin.output);
        for bounds in operands.bounds.iter_mut().flatten() {
            bounds.origin = std::mem::take(&mut origin.inputs[bounds.coordinates]);
        }
        for (slot, start) in operands.inputs.iter_mut().zip(origin.inputs) {
            *slot = slot.advanced(start);
        }
        (groups, operands)
    }

    fn work(self, tensors: &Tensors<'_>) -> (Work, Operands) {
        let has_terms = self.has_terms();
        let (groups, operands) = self.tidied();
        let kept = coalesce(groups[..3].concat());
        let ([batch, m, n, k], epilogue) = (groups, tensors.epilogue.clone());
        let factors = [Expr::Input(0), Expr::Input(1)];
        let work = if !has_terms {
            Work::Map(Map { modes: kept, value: epilogue.with_accumulator(&Expr::constant(0.0)) })
        } else if tensors.term.is_some() || m.is_empty() || n.is_empty() || k.is_empty() {
            let [first, second] = factors;
            let folded = if k.is_empty() { vec![Mode::UNIT] } else { k };
            let term = tensors.term.clone().unwrap_or(first.binary(BinaryOp::Mul, second));
            Work::Reduction(Reduction { kept, folded, fold: BinaryOp::Add, term, epilogue })
        } else {
            Work::Contraction(Contraction { batch, m, n, k, factors, epilogue })
        };
        (work, operands)
    }
}
