//! How groups.cuh shares out groups of elements that are folded, mapped, or both.

use wootz_core::tensor::nearness;

use super::loops::{Named, Nest, PACK_BYTES};
use super::tensor::{Axes, Tensor, count, has};
use super::{Recipe, THREADS};
use crate::steps::call::Call;
use crate::target::Target;

const KEPT: usize = 0;
const FOLDED: usize = 1;
/// Neighbouring threads should read this much together.
const LINE_BYTES: usize = 128;
/// A shorter row has too many of its elements in the packs at its ends.
const SHORTEST_RAGGED: usize = 32;
/// The packs that a thread has in flight while it streams.
const BATCH: usize = 4;
/// The threads of a block that holds a part, and the packs of each. Few warps have little to join.
pub(super) const PART_SHAPES: [(usize, usize); 3] = [(128, 16), (256, 8), (128, 8)];

/// A group that fits in a block is done `Whole`. Otherwise each `Part` is folded, their results are
/// `Join`ed in a fixed order, and the map is the `Finish`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Whole,
    Part,
    Join,
    Finish,
}

/// Where a thread keeps its packs between passes over them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hold {
    Registers,
    Shared,
    Nowhere,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tiling {
    hold: Hold,
    /// The threads that share a group, and the packs that each has at once.
    lanes: usize,
    items: usize,
    threads: usize,
    /// A group's packs in each block.
    chunk: usize,
    /// How many blocks should fit on a multiprocessor, or 0 for the compiler's choice.
    resident: usize,
}

pub(super) struct Groups {
    nest: Nest,
    rank: usize,
    /// A group's elements.
    len: usize,
    packs_kept: bool,
    /// The neighbouring threads that take neighbouring groups.
    across: usize,
    streams: usize,
}

/// The fastest folded axes, if they are too short to read by themselves, as a channels-last group's
/// channels are. Parts keep them apart, and the join folds them.
pub(super) fn interleaved(x: &Tensor, folded: Axes) -> Axes {
    let order = x.order(&x.shape);
    let fastest = order.iter().take_while(|&&axis| has(folded, axis)).map(|axis| 1 << axis).sum();
    let is_short = count(&x.shape, fastest) * x.dtype.size() < LINE_BYTES;
    if is_short && count(&x.shape, folded & !fastest) >= 256 { fastest } else { 0 }
}

impl Groups {
    /// The operands start with `a` and `b`.
    pub fn new(shape: &[usize], folded: Axes, operands: &Named<'_>) -> Self {
        Self::with_packs(shape, folded, operands, PACK_BYTES, true)
    }

    pub fn with_packs(
        shape: &[usize],
        folded: Axes,
        operands: &Named<'_>,
        pack_bytes: usize,
        may_be_ragged: bool,
    ) -> Self {
        let mut nest = Nest::new(operands);
        nest.add("kept", shape, !folded);
        nest.add("folded", shape, folded);
        let [kept, member] = [KEPT, FOLDED].map(|field| nest.loops[field].1[0]);
        let packs_kept = nearness(kept.output) < nearness(member.output);
        let (field, along) = if packs_kept { (KEPT, kept) } else { (FOLDED, member) };
        let size = nest.lead().dtype.size();
        let most = if along.output == 1 { (pack_bytes / size).max(1) } else { 1 };
        let width = nest.widest(field, 0, most);
        let is_row = !packs_kept && nest.loops[FOLDED].1.len() == 1;
        nest.ragged = may_be_ragged
            && is_row
            && width < most
            && along.extent >= SHORTEST_RAGGED
            && nest.lead().alignment >= pack_bytes;
        nest.pack(field, 0, if nest.ragged { most } else { width });
        let line = (LINE_BYTES * pack_bytes.max(4) / PACK_BYTES / (size * nest.width)).min(32);
        let across = if packs_kept { nest.size(KEPT).next_power_of_two().min(line) } else { 1 };
        let streams = 1 + usize::from(operands[1].1.is_some());
        Self { nest, rank: shape.len(), len: count(shape, folded), packs_kept, across, streams }
    }

    /// For partial results, which are few: narrow packs spread them over more threads.
    pub fn of_parts(shape: &[usize], folded: Axes, operands: &Named<'_>) -> Self {
        Self::with_packs(shape, folded, operands, 1, false)
    }

    fn packs(&self) -> usize {
        self.nest.size(FOLDED).max(1)
    }

    fn pack_bytes(&self) -> usize {
        self.nest.width * self.nest.lead().dtype.size()
    }

    /// Gives each thread about `items` packs, if a block of `most_threads` allows.
    fn tiling(&self, hold: Hold, items: usize, most_threads: usize) -> Tiling {
        let packs = self.packs();
        let line = if self.packs_kept { 1 } else { (LINE_BYTES / self.pack_bytes()).min(32) };
        let lanes = packs.div_ceil(items).max(line.min(packs)).next_power_of_two();
        let lanes = lanes.min(most_threads / self.across);
        let (items, threads) = (packs.div_ceil(lanes), (lanes * self.across).max(THREADS / 2));
        Tiling { hold, lanes, items, threads, chunk: packs, resident: 0 }
    }

    fn shared_bytes(&self, tiling: Tiling) -> usize {
        let items = if tiling.hold == Hold::Shared { tiling.items } else { 0 };
        items.saturating_mul(tiling.threads * self.streams * self.pack_bytes())
    }

    /// The ways in which a block can hold whole groups, the best first.
    pub fn whole(&self, target: &Target) -> Vec<Tiling> {
        let in_registers = [(4, 256), (2, 512)].into_iter().filter_map(|(items, threads)| {
            let items = if self.pack_bytes() < 8 { 2 * items } else { items };
            Some(self.tiling(Hold::Registers, items, threads)).filter(|one| one.items <= items)
        });
        let fits = |tiling: &Tiling| {
            // Two sums of 8 bytes for each group in each warp, and the gap before the dynamic part.
            let groups = if self.packs_kept { self.across * self.nest.width } else { 1 };
            let joining = 16 * groups * tiling.threads / target.warp_size + 2048;
            self.shared_bytes(*tiling) <= target.shared_per_block - joining
        };
        let in_shared = [8, 4].map(|items| self.tiling(Hold::Shared, items, 512));
        let mut all = Vec::from_iter(in_registers.chain(in_shared.into_iter().filter(fits)));
        all.dedup();
        all
    }

    /// For a block that takes many rows, and keeps sums for each of its threads' elements.
    pub fn accumulating(&self, target: &Target) -> Vec<Tiling> {
        let tiling = |(elements, resident_threads): (usize, usize)| {
            let items = (elements / self.nest.width).min(4);
            let mut tiling = self.tiling(Hold::Registers, items, resident_threads);
            tiling.resident = resident_threads / tiling.threads;
            let fits = !self.packs_kept && tiling.items <= items;
            (fits && resident_threads <= target.threads_per_multiprocessor).then_some(tiling)
        };
        let elements = if self.nest.lead().dtype.size() == 8 { 8 } else { 16 };
        [(elements, 512), (elements / 2, 1024)].into_iter().filter_map(tiling).collect()
    }

    /// Each block holds a part of its groups, for several folds. The shape is one of `PART_SHAPES`.
    pub fn held_parts(&self, (threads, items): (usize, usize)) -> Tiling {
        let tiling = self.tiling(Hold::Shared, items, threads);
        let items = tiling.items.min(items * PACK_BYTES / self.pack_bytes()).min(64);
        Tiling { items, chunk: items * tiling.lanes, ..tiling }
    }

    /// Each block streams through `batches` of packs for each of its threads.
    fn streamed(&self, batches: usize, most_threads: usize) -> Tiling {
        let tiling = self.tiling(Hold::Nowhere, BATCH * batches.min(4), most_threads);
        let chunk = tiling.chunk.min((tiling.lanes * BATCH).saturating_mul(batches));
        Tiling { items: BATCH, chunk, ..tiling }
    }

    /// For one fold, in as few parts as keep the device busy.
    pub fn streamed_parts(&self, target: &Target) -> Tiling {
        let tiling = self.streamed(4, THREADS);
        let splits = (16 * target.multiprocessors / self.blocks(tiling).max(1)).max(1);
        self.streamed(self.packs().div_ceil(splits * tiling.lanes * BATCH).max(4), THREADS)
    }

    pub fn splits(&self, tiling: Tiling) -> usize {
        self.packs().div_ceil(tiling.chunk)
    }

    fn blocks(&self, tiling: Tiling) -> usize {
        self.nest.size(KEPT).div_ceil(tiling.threads / tiling.lanes)
    }

    /// The blocks of an accumulating launch, and the rows that they have at once.
    pub fn staying(&self, tiling: Tiling, target: &Target) -> (usize, usize) {
        let blocks = self.blocks(tiling).div_ceil(4).min(tiling.resident * target.multiprocessors);
        (blocks, blocks * tiling.threads / tiling.lanes)
    }

    pub fn join(self, recipe: &mut Recipe<'_>, call: Call) {
        let tiling = Tiling { items: BATCH, ..self.tiling(Hold::Nowhere, BATCH, 1024) };
        self.launch(recipe, call, Phase::Join, tiling);
    }

    pub fn finish(self, recipe: &mut Recipe<'_>, call: Call) {
        let tiling = self.streamed(2, THREADS);
        self.launch(recipe, call, Phase::Finish, tiling);
    }

    pub fn launch(mut self, recipe: &mut Recipe<'_>, call: Call, phase: Phase, tiling: Tiling) {
        let Tiling { hold, lanes, items, threads, chunk, resident } = tiling;
        let (splits, blocks) = (self.splits(tiling), self.blocks(tiling));
        if matches!(phase, Phase::Whole | Phase::Part) {
            let (width, place) = (self.nest.width, format!("{phase:?} in {hold:?}").to_lowercase());
            recipe.note(format!("{lanes} threads of {items} packs of {width}, {place}"));
        }
        let grid =
            if resident > 0 { self.staying(tiling, recipe.target).0 } else { blocks * splits };
        self.nest.add_axis("splits", self.rank, splits);
        let call = (call.threads(threads).shared_bytes(self.shared_bytes(tiling)))
            .code("enum class Phase { Whole, Part, Join, Finish };")
            .code("enum class Hold { Registers, Shared, Nowhere };")
            .code(format_args!("constexpr Phase PHASE = Phase::{phase:?};"))
            .code(format_args!("constexpr Hold HOLD = Hold::{hold:?};"))
            .constant("BLOCKS", resident)
            .constant("ACROSS", self.across)
            .constant("LANES", lanes)
            .constant("ITEMS", if hold == Hold::Shared { 1 } else { items })
            .flag("PACKS_KEPT", self.packs_kept)
            .number("blocks", blocks)
            .number("chunk", chunk)
            .number("len", self.len);
        recipe.launch(self.nest.describe(call, recipe.problem.arithmetic().dtype()), grid);
    }
}
