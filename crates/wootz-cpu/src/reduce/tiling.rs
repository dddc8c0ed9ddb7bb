//! How a reduction is cut into tiles.

use wootz_core::tensor::{Mode, Reduction, Types};
use wootz_core::{BinaryOp, Expr};

use super::kernels::{Kernels, TermKind, across_short};
use crate::Isa;
use crate::hardware::LINE;
use crate::tile::{Blocks, contiguous_order, input_bytes, is_packed, large_inputs};

/// The least and the most bytes of a tile that is read where it lies. Larger tiles have longer
/// streams, and smaller ones let more threads share a small problem.
const DIRECT_TILE: [f64; 2] = [65536.0, 1048576.0];
/// Within those bounds, an input is cut into half this many tiles or more.
const TILES: f64 = 512.0;
/// The bytes of a tile that is staged, and so must fit in the first-level cache.
const STAGED_TILE: usize = 16 << 10;
/// The most bytes in one row of a tile.
pub(super) const ROW: usize = 8 << 10;
/// The most bytes of results from one tile.
const RESULTS: usize = 16 << 10;
/// The most rows whose starts are tabulated.
const MOST_ROWS: usize = 512;

/// A tile is three groups of modes, nested in this order. Each mode comes with its block.
pub(super) struct Tiling {
    /// Folded modes that are contiguous, and so are folded across rows.
    pub inner: Vec<(Mode, usize)>,
    pub kept: Vec<(Mode, usize)>,
    /// Folded modes that are folded down columns, before the inner ones are.
    pub outer: Vec<(Mode, usize)>,
    /// How terms are read where they lie; otherwise they are staged and evaluated.
    pub direct: Option<Direct>,
    /// The input whose order the tiles follow.
    pub leader: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Direct {
    pub kernels: Kernels,
    pub terms: TermKind,
    pub inputs: [usize; 2],
    pub rows: Rows,
}

/// What the rows of a tile are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rows {
    /// The inner modes, once for each kept index.
    Across,
    /// The inner modes and this many of the kept ones, once for each outer index. The other kept
    /// modes repeat that.
    Down { kept_in_row: usize },
}

/// A reduction's modes as its largest input has them.
struct Nest<'a> {
    modes: Vec<Mode>,
    /// Nearest first, and last those that do not move the input.
    order: Vec<usize>,
    leader: usize,
    types: &'a Types,
}

/// The tilings worth trying, best first.
pub(super) fn tilings(isa: Isa, work: &Reduction, types: &Types) -> Vec<Tiling> {
    let modes = [&work.kept[..], &work.folded].concat();
    let inputs = work.term.inputs();
    let bytes = |&&input: &&usize| input_bytes(&modes, input, types) as u128;
    let leader = inputs.iter().rev().max_by_key(bytes).copied().unwrap_or(0);
    let mut order = contiguous_order(&modes, |mode| mode.inputs[leader]);
    order.extend((0..modes.len()).filter(|&mode| modes[mode].inputs[leader] == 0));
    let nest = Nest { modes, order, leader, types };
    let (staged, direct) = (nest.staged(&inputs), nest.direct(isa, work));
    match direct {
        // Staging pays when it gathers terms that would take a call for every few.
        Some((direct, per_call)) if per_call < 128.min(staged.volume() / 2) => vec![staged, direct],
        Some((direct, _)) => vec![direct, staged],
        None => vec![staged],
    }
}

impl Tiling {
    fn volume(&self) -> usize {
        self.inner.iter().chain(&self.kept).chain(&self.outer).map(|pair| pair.1).product()
    }
}

impl Nest<'_> {
    fn is_kept(&self, mode: usize) -> bool {
        self.modes[mode].output != 0
    }

    fn extent(&self, modes: &[usize]) -> usize {
        modes.iter().fold(1, |product, &mode| product.saturating_mul(self.modes[mode].extent))
    }

    fn is_packed(&self, modes: &[usize], input: usize, step: isize) -> bool {
        let each = modes.iter().map(|&mode| &self.modes[mode]);
        is_packed(each.map(|mode| (mode.extent, mode.inputs[input])), step)
    }

    /// The modes in order that are kept, or that are folded and not among `inner`.
    fn group(&self, kept: bool, inner: &[usize]) -> Vec<usize> {
        let belongs = |mode: &usize| self.is_kept(*mode) == kept && !inner.contains(mode);
        self.order.iter().copied().filter(belongs).collect()
    }

    fn tiling(&self, blocks: &Blocks<'_>, inner: &[usize], direct: Option<Direct>) -> Tiling {
        Tiling {
            inner: blocks.pairs(inner.iter().copied()),
            kept: blocks.pairs(self.group(true, &[])),
            outer: blocks.pairs(self.group(false, inner)),
            direct,
            leader: self.leader,
        }
    }

    fn staged(&self, inputs: &[usize]) -> Tiling {
        let widest = self.types.inputs.iter().map(|dtype| dtype.size());
        let widest = widest.fold(self.types.arithmetic.dtype().size(), usize::max);
        let line = LINE / self.types.inputs.get(self.leader).map_or(1, |dtype| dtype.size());
        let (mut blocks, elements) = (Blocks::new(&self.modes), STAGED_TILE / widest);
        let bytes =
            inputs.first().map_or(0.0, |_| input_bytes(&self.modes, self.leader, self.types));
        let large = large_inputs(&self.modes, inputs, self.types, bytes as usize);
        if let Some(other) = large.iter().find(|input| input.order[0] != self.order[0]) {
            blocks.grow(&self.order, elements.isqrt(), line);
            blocks.fill_up_to(&other.order, elements.isqrt(), elements, other.line);
        } else {
            blocks.grow(&self.order, elements / 4, line);
        }
        // Some depth keeps the cost of joining tiles low.
        blocks.fill_up_to(&self.group(false, &[]), 8, elements, 1);
        blocks.fill(&self.order, elements, line);

        let leading = self.order.iter().take_while(|&&mode| !self.is_kept(mode)).count();
        let inner = &self.order[..leading];
        // Short rows are better transposed as they are staged, and folded down.
        let has_kept = blocks.span(&self.group(true, &[])) > 1;
        self.tiling(&blocks, if blocks.span(inner) >= 32 && has_kept { inner } else { &[] }, None)
    }

    /// The kind of the terms and the inputs that they come from, if kernels might read them.
    fn terms(&self, term: &Expr) -> Option<(TermKind, [usize; 2])> {
        match term {
            &Expr::Input(input) => Some((TermKind::Elements(self.types.inputs[input]), [input; 2])),
            Expr::Binary(BinaryOp::Mul, left, right) => {
                let (&Expr::Input(left), &Expr::Input(right)) = (&**left, &**right) else {
                    return None;
                };
                let other = left + right - self.leader;
                let is_weight = self.modes[self.order[0]].inputs[other] == 0;
                let terms = if is_weight { TermKind::Weighted } else { TermKind::Products };
                let is_own =
                    |input: usize| self.types.inputs[input] == self.types.arithmetic.dtype();
                (is_own(left) && is_own(right)).then_some((terms, [self.leader, other]))
            }
            _ => None,
        }
    }

    /// The tiling whose terms are read in place, and the terms in each call of a kernel.
    fn direct(&self, isa: Isa, work: &Reduction) -> Option<(Tiling, usize)> {
        let arithmetic = self.types.arithmetic;
        let (terms, inputs) = self.terms(&work.term)?;
        let kernels = Kernels::fused(isa, arithmetic, work.fold, terms)?;
        let step = isize::from(terms != TermKind::Weighted);
        let is_row = |modes: &[usize]| {
            self.is_packed(modes, inputs[0], 1) && self.is_packed(modes, inputs[1], step)
        };
        // The longest row: folded modes and then kept ones, contiguous in both operands.
        let length = (1..=self.order.len()).take_while(|&end| is_row(&self.order[..end])).last()?;
        let row = &self.order[..length];
        let inner = &row[..row.iter().take_while(|&&mode| !self.is_kept(mode)).count()];
        let kept_in_row = row[inner.len()..].iter().take_while(|&&mode| self.is_kept(mode)).count();
        let row = &row[..inner.len() + kept_in_row];

        let size = self.types.inputs[self.leader].size();
        let bytes = input_bytes(&self.modes, self.leader, self.types) / TILES;
        let elements =
            (bytes.clamp(DIRECT_TILE[0], DIRECT_TILE[1]) as usize).next_power_of_two() / size;
        let (line, longest) = (LINE / size, ROW / size);
        let (kept, outer) = (self.group(true, &[]), self.group(false, inner));
        let width = self.extent(inner);
        let has_few_rows = self.extent(&kept) < 6 && terms != TermKind::Weighted;
        let stacks = match has_few_rows {
            true => width <= longest,
            false => width < 8 * line && kept_in_row > 0,
        };
        // Rows that are evenly spaced need no table, and so may be many.
        let most_rows = |modes: &[usize], many: usize| match modes.first() {
            Some(&first) if self.modes[first].extent >= MOST_ROWS => {
                many.min(self.modes[first].extent)
            }
            _ => MOST_ROWS,
        };
        let mut blocks = Blocks::new(&self.modes);
        let direct = |rows| Some(Direct { kernels, terms, inputs, rows });

        if inner.is_empty() || stacks && self.extent(&outer) >= 4 {
            blocks.grow(row, longest, line);
            let width = blocks.span(row);
            blocks.grow(&outer, (elements / width).max(16).min(most_rows(&outer, usize::MAX)), 1);
            let per_call = blocks.volume();
            if width == self.extent(row) {
                let repeats = (elements / per_call).min(RESULTS / size / width).min(MOST_ROWS);
                blocks.grow(&kept[kept_in_row..], repeats, 1);
            }
            Some((self.tiling(&blocks, inner, direct(Rows::Down { kept_in_row })), per_call))
        } else if has_few_rows && (width >= 4 * line || kept.is_empty()) {
            // Too few rows to read at once: each is a packed column of its own.
            blocks.grow(inner, elements, line);
            Some((
                self.tiling(&blocks, &[], direct(Rows::Down { kept_in_row: 0 })),
                blocks.volume(),
            ))
        } else {
            let has_own_kernel = terms == TermKind::Elements(arithmetic.dtype())
                && across_short(isa, arithmetic, work.fold, width).is_some()
                && self.extent(&row[inner.len()..]) >= 64;
            blocks.grow(inner, 2 * longest, line);
            let rows = (elements / blocks.span(inner)).max(8).min(most_rows(&kept, RESULTS / size));
            blocks.grow(
                if has_own_kernel { &kept[..kept_in_row] } else { &kept },
                rows,
                if rows >= 4 * line { line } else { 8 },
            );
            // Other rows each take a whole register and a fold of its lanes.
            let pays = has_own_kernel || width >= 6;
            pays.then(|| (self.tiling(&blocks, inner, direct(Rows::Across)), blocks.volume()))
        }
    }
}
