//! Selection for the reduce engine (reduce.cuh).

use std::rc::Rc;

use wootz_core::tensor::{Mode, Reduction, fuse, nearness, volume};
use wootz_core::{BinaryOp, Expr};

use super::cost::{
    Footprint, ISSUE_RATE, L2_RATE, LAUNCH_CYCLES, MEMORY_LATENCY, operand_bytes, overlapped,
};
use super::packs::{PACK_BYTES, Widths, largest_input, nearest, widest_within_bounds};
use super::partials::{self, Partials};
use super::{Candidate, Scope, Search};
use crate::kernel::{Grid, Operands, Writer};
use crate::plan::Recipe;
use crate::target::Target;

const THREADS: usize = 256;
const KEPT: usize = 0;
const FOLDED: usize = 1;
/// A thread's outputs, and the packs that it loads at once for each.
const THREAD_SHAPES: [(usize, usize); 5] = [(1, 4), (1, 8), (2, 4), (4, 2), (4, 1)];

/// A reduction with its loops in the order that they are walked.
#[derive(Clone)]
struct Arrangement {
    work: Reduction,
    operands: Operands,
    along_fold: bool,
    /// The inputs that a term reads.
    terms: Vec<(usize, Widths)>,
    width: usize,
}

#[derive(Clone, Copy)]
struct Shape {
    outputs: usize,
    unroll: usize,
    /// Neighbouring threads along the axis that packs lie on.
    fast_lanes: usize,
    splits: usize,
}

pub(super) fn candidates(
    work: Reduction,
    operands: Operands,
    search: Search<'_>,
) -> Vec<Candidate<'_>> {
    let arrangement = Rc::new(Arrangement::new(work, operands));
    let mut priced = Vec::new();
    // Under half a warp along a long axis wastes cache lines, so the quick search does not try it.
    let fast =
        if arrangement.along_fold { &arrangement.work.folded } else { &arrangement.work.kept };
    let least_bits = if search.scope == Scope::Quick && volume(fast) >= 1024 { 4 } else { 0 };
    for fast_lanes in (least_bits..=THREADS.ilog2()).map(|bits| 1 << bits) {
        arrangement.price_shapes(fast_lanes, search.target, &mut priced);
    }
    let to_candidate = |(cycles, shape)| {
        let arrangement = arrangement.clone();
        Candidate::new(cycles, move || arrangement.recipe(shape, search.target))
    };
    search.keep_best(priced, |&(cycles, _)| cycles).into_iter().map(to_candidate).collect()
}

impl Arrangement {
    fn new(mut work: Reduction, operands: Operands) -> Self {
        let read = work.term.inputs();
        let lead = largest_input(&read, &operands, &[&work.kept, &work.folded]).unwrap_or(0);
        let stride = |mode: &Mode| mode.inputs[lead];
        // Where the lead is read over and over, or the fold is short, writing costs as much as reading.
        let output_matters =
            volume(&work.folded) < 8 || work.kept.iter().any(|mode| stride(mode) == 0);
        if !output_matters {
            work.kept.sort_by_key(|mode| nearness(stride(mode)));
            fuse(&mut work.kept);
        }
        work.folded.sort_by_key(|mode| nearness(stride(mode)));
        let fastest_kept = nearest(&work.kept[..work.kept.len().min(1)], stride);
        let is_reused =
            work.kept.first().is_some_and(|mode| stride(mode) == 0) && volume(&work.folded) <= 64;
        let along_fold = nearest(&work.folded, stride) <= fastest_kept && !is_reused;

        let (axes, along) =
            ([&work.kept[..], &work.folded], if along_fold { FOLDED } else { KEPT });
        let widths = |input: usize| Widths::of_input(&operands, input, &axes, along);
        let terms: Vec<_> = read.iter().map(|&input| (input, widths(input))).collect();
        let mut others: Vec<_> = terms.iter().map(|&(_, widths)| widths).collect();
        let natural = others.iter().map(|widths| widths.natural()).max().unwrap_or(1);
        // A narrow input's full pack would not fit in registers as wide numbers.
        let natural = natural.min(4 * PACK_BYTES / operands.arithmetic.dtype().size());
        let within_bounds = |factor| widest_within_bounds(&operands, factor, &axes, along);
        let natural = natural.min(within_bounds(0)).min(within_bounds(1));
        if !along_fold {
            others.extend(work.epilogue.inputs().into_iter().map(widths));
            others.push(Widths::of_output(&operands, &axes, KEPT));
        }
        let width = others.iter().fold(natural, |width, widths| width.min(widths.widest()));
        Self { work, operands, along_fold, terms, width }
    }

    /// The kept and the folded indices that one pack from each thread of a block covers.
    fn block_sides(&self, fast_lanes: usize) -> [usize; 2] {
        let (fast, slow) = (fast_lanes * self.width, THREADS / fast_lanes);
        if self.along_fold { [slow, fast] } else { [fast, slow] }
    }

    fn split_length(&self, shape: Shape) -> usize {
        volume(&self.work.folded)
            .div_ceil(shape.splits)
            .next_multiple_of(self.block_sides(shape.fast_lanes)[FOLDED] * shape.unroll)
    }

    fn kept_tiles(&self, shape: Shape) -> usize {
        volume(&self.work.kept).div_ceil(self.block_sides(shape.fast_lanes)[KEPT] * shape.outputs)
    }

    fn kept_width(&self) -> usize {
        if self.along_fold { 1 } else { self.width }
    }

    fn shared_bytes(&self, shape: Shape) -> usize {
        shape.outputs * THREADS * self.kept_width() * self.operands.arithmetic.dtype().size()
    }

    fn price_shapes(&self, fast_lanes: usize, target: &Target, priced: &mut Vec<(f64, Shape)>) {
        let Reduction { kept, folded, .. } = &self.work;
        let (outputs, terms) = (volume(kept), volume(folded));
        let (fast, slow) = if self.along_fold { (folded, kept) } else { (kept, folded) };
        if fast_lanes > 1
            && fast_lanes * self.width >= 2 * volume(fast)
            && THREADS / fast_lanes < 2 * volume(slow)
        {
            return;
        }
        let in_warp = fast_lanes.min(target.warp_size);
        let warp = [(&fast[..], in_warp * self.width), (&slow[..], target.warp_size / in_warp)];
        let block = [(&fast[..], fast_lanes * self.width), (&slow[..], THREADS / fast_lanes)];
        // For one pack in every thread of a block.
        let (mut load_cycles, mut load_instructions, mut pack_bytes) = (0.0, 0, 0);
        let mut bytes = (outputs * self.operands.output.dtype.size()) as f64;
        for &(input, widths) in &self.terms {
            let (stride, size) =
                (|mode: &Mode| mode.inputs[input], self.operands.inputs[input].dtype.size());
            let (by_warp, by_block) =
                (Footprint::new(&warp, stride, size), Footprint::new(&block, stride, size));
            let lines = by_warp.runs
                * (by_warp.run_bytes / 128.0).ceil()
                * widths.instructions(self.width) as f64;
            load_cycles += (lines * (THREADS / target.warp_size) as f64)
                .max(by_block.sector_bytes() / L2_RATE);
            load_instructions += 3 + widths.instructions(self.width);
            pack_bytes += (size * self.width).max(4);
            bytes += operand_bytes(&[kept, folded], stride, size) * by_block.slowdown(12.0);
        }
        let sides = self.block_sides(fast_lanes);
        let fold_lanes = if self.along_fold { fast_lanes } else { THREADS / fast_lanes };
        let words = self.kept_width() * self.operands.arithmetic.dtype().size() / 4;
        let most_splits = partials::most_splits(&self.operands, outputs);

        for (each, unroll) in THREAD_SHAPES {
            let whole = Shape { outputs: each, unroll, fast_lanes, splits: 1 };
            let registers =
                20 + each * unroll * pack_bytes / 4 + each * (2 * words + 3) + 2 * unroll;
            let resident = target.resident_blocks(THREADS, registers, self.shared_bytes(whole));
            if resident == 0 || (registers > 128 && (each, unroll) != THREAD_SHAPES[0]) {
                continue;
            }
            let (tiles, most_rounds) =
                (self.kept_tiles(whole), terms.div_ceil(sides[FOLDED] * unroll));
            let joining = fold_lanes.min(target.warp_size).ilog2() as usize * 3
                + fold_lanes / target.warp_size * 2
                + if fold_lanes > 1 { 6 } else { 0 };
            let fixed = 100 + each * (10 * kept.len() + 30 + 2 * joining * words);
            let per_round = 6 + unroll
                * (8 * folded.len()
                    + each * (load_instructions + 2 * self.width * self.terms.len()));
            let mut previous = 0;
            for waves in [0, 1, 4] {
                let wanted = (waves * resident * target.multiprocessors / tiles)
                    .clamp(1, most_splits.min(most_rounds));
                let rounds = most_rounds.div_ceil(wanted);
                let splits = most_rounds.div_ceil(rounds);
                if std::mem::replace(&mut previous, splits) == splits
                    || tiles * splits > target.max_blocks(THREADS)
                {
                    continue;
                }
                let blocks_each = (tiles * splits).div_ceil(target.multiprocessors) as f64;
                let instructions = fixed as f64 + rounds as f64 * per_round as f64;
                let cycles = overlapped([
                    target.memory_cycles(bytes),
                    blocks_each * (THREADS / target.warp_size) as f64 * instructions / ISSUE_RATE,
                    blocks_each * rounds as f64 * (each * unroll) as f64 * load_cycles,
                    (blocks_each / resident as f64).ceil()
                        * ((rounds + 1) as f64 * MEMORY_LATENCY + 4.0 * instructions),
                ]);
                let join = partials::join_cycles(&self.operands, outputs, splits, target);
                priced.push((LAUNCH_CYCLES + cycles + join, Shape { splits, ..whole }));
            }
        }
    }

    fn recipe(&self, shape: Shape, target: &Target) -> Recipe {
        if shape.splits == 1 {
            return self.launch(shape, 0);
        }
        let partials = Partials::new(&self.operands, self.work.kept.clone(), shape.splits);
        let work = Reduction {
            kept: partials.redirect(&self.work.kept),
            epilogue: Expr::Accumulator,
            ..self.work.clone()
        };
        let splits = Self { work, operands: partials.operands.clone(), ..self.clone() };
        splits.launch(shape, partials.stride).then(partials.join(
            &self.operands,
            self.work.fold,
            &self.work.epilogue,
            target,
        ))
    }

    fn launch(&self, shape: Shape, split_stride: usize) -> Recipe {
        let Reduction { kept, folded, fold, term, epilogue } = &self.work;
        let (axes, kept_width) = ([&kept[..], folded], self.kept_width());
        let mut writer = Writer::new(&self.operands);
        writer.open(
            "Config",
            &[
                ("THREADS", THREADS),
                ("OUTPUTS", shape.outputs),
                ("UNROLL", shape.unroll),
                ("ALONG_FOLD", self.along_fold.into()),
            ],
        );
        writer.output_access(Widths::of_output(&self.operands, &axes, KEPT).access(kept_width));
        writer.close();
        writer.line(match fold {
            BinaryOp::Mul => "using Fold = op::Product;",
            BinaryOp::Min => "using Fold = op::Least;",
            BinaryOp::Max => "using Fold = op::Greatest;",
            _ => "using Fold = op::Sum;",
        });
        let along = if self.along_fold { FOLDED } else { KEPT };
        let access = |input, along, width| {
            Widths::of_input(&self.operands, input, &axes, along).access(width)
        };
        writer.expression("Term", term, self.width, |input| access(input, along, self.width));
        writer
            .expression("Epilogue", epilogue, kept_width, |input| access(input, KEPT, kept_width));

        let tiles = self.kept_tiles(shape);
        let settings =
            [tiles, shape.fast_lanes.ilog2() as usize, self.split_length(shape), split_stride];
        let grid = Grid { blocks: tiles * shape.splits, axes: &axes, settings: &settings };
        Recipe {
            launches: vec![writer.finish(
                "wootz_reduce",
                vec!["reduce.cuh"],
                THREADS,
                self.shared_bytes(shape),
                &grid,
            )],
            workspace: 0,
            name: format!(
                "reduce with {} lanes along the {} modes, packs of {}, {} outputs of {} loads a thread",
                shape.fast_lanes,
                if self.along_fold { "folded" } else { "kept" },
                self.width,
                shape.outputs,
                shape.unroll
            ),
        }
    }
}
