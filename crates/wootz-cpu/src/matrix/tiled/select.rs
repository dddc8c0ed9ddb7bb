//! Choosing tiles, boxes and tasks: a pure function of the problem and the machine.
//!
//! What follows from the thread count changes only who computes an element, and when.

use wootz_core::tensor::{Contraction, Mode, volume};

use super::boxes::even_step;
use super::choice::Choice;
use super::config::{COLUMNS, Config, Form, ROWS, Side, Slab};
use super::depth::{count_splits, cut_depth, is_swept};
use crate::backend::Request;
use crate::hardware::LINE;
use crate::matrix::blend::Blend;
use crate::matrix::kernel::most_columns;
use crate::matrix::space::{Space, Walk};
use crate::matrix::{is_native, nanoseconds};

/// The memory that threads and workspace may take together, unless the caller gives more.
pub(super) const ALLOWANCE: usize = 30_000_000;

pub(super) fn configure(
    request: &Request<'_>,
    work: &Contraction,
    choice: Choice,
    recut: Option<Recut>,
) -> Config {
    Selector { recut, ..Selector::new(request, work, choice) }.configure()
}

/// Smaller boxes than the caches call for.
#[derive(Clone, Copy)]
pub(super) struct Recut {
    /// The most indices in a streamed box, and in a resident one.
    pub most: [usize; 2],
    /// As many as with the first boxes, since they decide the result's bits.
    pub splits: usize,
}

/// What is decided before M and N are cut. Fields mean what they do in a [`Config`].
struct Outline {
    depth: Space,
    batches: usize,
    streamed: usize,
    /// For one batch, as is the time in nanoseconds.
    input_bytes: f64,
    output_bytes: f64,
    batch_time: f64,
    threads: usize,
    /// As many as are wanted; fewer may fit.
    splits: usize,
    buffered: bool,
    prefetch: bool,
    in_place: [bool; 2],
}

/// Arrays are indexed by [`ROWS`] and [`COLUMNS`].
pub(super) struct Selector<'a> {
    request: &'a Request<'a>,
    pub work: &'a Contraction,
    choice: Choice,
    pub recut: Option<Recut>,
    /// Bytes in an element of the arithmetic.
    pub size: usize,
    pub vectors: usize,
    inputs: [usize; 2],
    pub modes: [&'a [Mode]; 2],
    pub lengths: [usize; 2],
    pub widths: [usize; 2],
}

impl<'a> Selector<'a> {
    pub fn new(request: &'a Request<'a>, work: &'a Contraction, choice: Choice) -> Self {
        let (isa, arithmetic) = (request.machine.isa, request.types.arithmetic);
        let size = arithmetic.dtype().size();
        let inputs = [choice.rows, 1 - choice.rows];
        let modes = inputs.map(|input| &[&work.m, &work.n][input][..]);
        let lengths = modes.map(volume);
        let columns = most_columns(isa, choice.form.arithmetic(arithmetic), choice.vectors)
            .min(lengths[COLUMNS]);
        Self {
            request,
            work,
            choice,
            recut: None,
            size,
            vectors: choice.vectors,
            inputs,
            modes,
            lengths,
            widths: [isa.vector_bytes() / size, columns],
        }
    }

    pub fn walk(&self, side: usize) -> Walk {
        Walk::input(self.request.types, self.inputs[side])
    }

    pub fn output(&self) -> Walk {
        Walk::output(self.request.types)
    }

    /// The cost model: one thread's cycles for one batch.
    pub fn cycles(&self) -> f64 {
        let multiplied = self.choice.form.arithmetic(self.request.types.arithmetic).dtype();
        let parts = if multiplied.is_complex() { 2.0 } else { 1.0 };
        let depth = volume(&self.work.k) as f64 * self.choice.form.growth(ROWS) as f64;
        // A long panel of rows does not stay in the nearest cache.
        let from_afar = if depth > 128.0 { 0.15 } else { 0.0 };
        let tile = |vectors: usize, columns: usize| {
            let (vectors, columns) = (vectors as f64, columns as f64 * parts);
            // Two multiply-adds or loads a cycle, and four cycles of latency.
            let step = (vectors * columns / 2.0).max((vectors + columns + 2.0) / 2.0).max(4.0);
            depth * (step + 0.04 * (vectors + columns) + from_afar * vectors) + 30.0 + 4.0 * columns
        };
        let cut = |length: usize, step: usize| {
            [(length / step, step), (usize::from(!length.is_multiple_of(step)), length % step)]
        };
        let slots = self.lengths[ROWS].div_ceil(self.widths[ROWS]);
        let mut cycles = 0.0;
        for (panels, vectors) in cut(slots, self.choice.vectors) {
            for (across, columns) in cut(self.lengths[COLUMNS], self.widths[COLUMNS]) {
                cycles += panels as f64 * across as f64 * tile(vectors, columns);
            }
        }
        let run = self.output().run(self.modes[ROWS]).min(self.lengths[ROWS]);
        let pieces = self.lengths[ROWS] as f64 / run as f64 * self.lengths[COLUMNS] as f64;
        cycles + 8.0 * pieces * (depth / 256.0).max(1.0).sqrt()
    }

    /// Whether kernels can read this side's boxes where they lie.
    fn can_stay_in_place(&self, side: usize, depth: &Space) -> bool {
        let run = self.walk(side).run(self.modes[side]);
        is_native(self.work, self.request.types, self.inputs[side])
            && self.choice.form == Form::Plain
            && depth.outer.length == 1
            && (side == COLUMNS
                || run.is_multiple_of(self.widths[ROWS])
                || run == self.lengths[ROWS])
    }

    /// Whether they should: the copy that packing makes must be used often enough to pay for itself.
    fn prefers_in_place(&self, side: usize, depth: &Space) -> bool {
        let (step, others) =
            (self.walk(side).distance(&depth.inner.modes[0]), self.lengths[1 - side]);
        // Long steps of a power of two would fall into a few sets of the cache.
        let spread = step < LINE || side == ROWS && !step.is_multiple_of(1024);
        let few_uses = others <= self.widths[1 - side] * if side == COLUMNS { 8 } else { 2 };
        few_uses || spread && others <= if side == COLUMNS { 128 } else { 32 }
    }

    /// Whether a side comes as a few long streams, with too little work between their lines to
    /// hide prefetches of our own.
    fn is_left_to_hardware(&self, side: usize, depth: &Space) -> bool {
        let (walk, free, depth) = (self.walk(side), self.modes[side], &depth.inner.modes[..]);
        let run = walk.run(&[depth, free].concat()).max(walk.run(&[free, depth].concat()));
        is_swept(self.request, self.work) || self.lengths[1 - side] <= 6 && run * walk.size >= 4096
    }

    /// The hardware also prefetches an output that is written as a few long streams.
    fn writes_few_streams(&self, streamed: usize) -> bool {
        let run = self.output().run(self.modes[ROWS]);
        match streamed {
            ROWS => self.lengths[COLUMNS] <= 8 && run * self.size >= 4 * LINE,
            _ => {
                let one_panel = self.lengths[ROWS] <= self.vectors * self.widths[ROWS];
                one_panel
                    && run == self.lengths[ROWS]
                    && self.modes[COLUMNS][0].output == run as isize
            }
        }
    }

    fn outline(&self) -> Outline {
        let Self { request, work, choice, size, lengths, .. } = *self;
        let (depth, batches) = (cut_depth(request, work, choice.form), volume(&work.batch));
        let streamed = if lengths[COLUMNS] > lengths[ROWS] { COLUMNS } else { ROWS };

        let [rows, columns, terms] =
            [lengths[ROWS], lengths[COLUMNS], depth.len()].map(|length| length as f64);
        let parts = if request.types.arithmetic.dtype().is_complex() { 2.0 } else { 1.0 };
        let vectors = lengths[ROWS].div_ceil(self.widths[ROWS]) as f64 * parts;
        let input_bytes = (rows + columns) * terms * size as f64;
        let output_bytes = rows * columns * self.output().size as f64;
        let batch_time =
            300.0 + nanoseconds(vectors * columns * terms, 2.0 * input_bytes + output_bytes);

        // Adding a block to an output that must be converted or scattered would cost too much.
        let adds_in_output = Blend::recognise(work, request.types).is_some()
            && self.output().run(self.modes[ROWS]) >= 4;
        let splits = count_splits(work, &depth);
        let far = input_bytes * batches as f64 > request.machine.caches.l2 as f64 * 2.0;
        // Beside a long resident side, the wait for a box hardly counts.
        let waits = far && lengths[1 - streamed] * size <= 4096;
        Outline {
            batches,
            streamed,
            input_bytes,
            output_bytes,
            batch_time,
            threads: request.machine.team.threads_for(batch_time * batches as f64),
            splits,
            buffered: depth.blocks() > 1 && (splits > 1 || !adds_in_output),
            prefetch: (waits && !self.is_left_to_hardware(streamed, &depth))
                != choice.flip_prefetch,
            in_place: [ROWS, COLUMNS].map(|side| {
                // A resident box that is packed once and kept costs nothing.
                let kept = side != streamed && depth.blocks() == 1 && batches == 1;
                let flipped = choice.flip_in_place && side == streamed;
                self.can_stay_in_place(side, &depth)
                    && !kept
                    && self.prefers_in_place(side, &depth) != flipped
            }),
            depth,
        }
    }

    /// The boxes of both sides, and the bytes of a slab if the threads should share one.
    fn cut_sides(&self, outline: &Outline) -> ([Space; 2], Option<usize>) {
        let Outline { ref depth, batches, streamed, threads, splits, buffered, prefetch, .. } =
            *outline;
        let (caches, size, lengths) = (self.request.machine.caches, self.size, self.lengths);
        let (resident, caps) = (1 - streamed, self.recut.map_or([usize::MAX; 2], |cut| cut.most));
        let bytes = |side: usize| size * self.choice.form.growth(side);
        let per_index = depth.block_len() * bytes(streamed);
        // A thread may hold a box of each side and their sums. With splits, the boxes decide how
        // many of those fit, and so must not follow the thread count.
        let allowance = ALLOWANCE.max(self.request.workspace_limit);
        let share = allowance / 10 * 3 / if splits > 1 { 12 } else { threads };

        // A prefetched box shares the cache with the one before and the one after.
        let room = share.min(if prefetch { caches.l2 / 4 } else { caches.l2 * 11 / 20 });
        let most = (room / per_index).min(if buffered { 512 } else { 4096 }).min(caps[0]);
        let snug =
            if prefetch { (caches.l2 / 8 / per_index).max(2 * lengths[resident]) } else { most };
        let wanted = if threads == 1 || splits > 1 { 1 } else { (4 * threads).div_ceil(batches) };
        let fair = lengths[streamed].div_ceil(wanted).max(lengths[resident].min(128));
        let streamed_space = self.cut_side(streamed, most, snug.min(fair));

        let per_index = depth.block_len() * bytes(resident);
        let sums_per_index = if buffered { streamed_space.block_len() * size } else { 0 };
        let widest = (share.min(2 * caches.l2) / per_index.max(sums_per_index)).min(8192);
        let packed_once = depth.blocks() == 1 && lengths[resident] <= widest;
        let slab_share = allowance / 10 * if self.recut.is_some() { 5 } else { 6 };
        let slab_bytes =
            self.request.workspace_limit.min(slab_share).min(caches.l3.max(8 << 20) / 2);
        let slab_per_index =
            if buffered { depth.len().saturating_mul(bytes(resident)) } else { per_index };
        let shared = splits == 1
            && !outline.in_place[resident]
            && !(packed_once && lengths[streamed] / threads >= 512)
            && batches < 2 * threads
            && outline.input_bytes + outline.output_bytes > caches.l2 as f64
            && slab_per_index.saturating_mul(2 * lengths[resident].min(widest)) <= slab_bytes;

        // Too few boxes on the streamed side are made up for on the other.
        let fair = lengths[resident].div_ceil(wanted.div_ceil(streamed_space.blocks())).max(64);
        let most = if shared && !buffered { widest.min(256) } else { widest };
        let most = most.min(caps[1]);
        let mut spaces = [streamed_space, self.cut_side(resident, most, fair)];
        spaces.swap(0, streamed);
        (spaces, shared.then_some(slab_bytes))
    }

    fn configure(&self) -> Config {
        let Self { request, work, choice, size, .. } = *self;
        let outline = self.outline();
        let ([rows, columns], slab_bytes) = self.cut_sides(&outline);
        let Outline { depth, batches, streamed, threads, splits, in_place, .. } = outline;
        let (caches, resident) = (request.machine.caches, 1 - streamed);

        let side = |side: usize, space| Side {
            input: self.inputs[side],
            space,
            width: self.widths[side],
            in_place: in_place[side],
        };
        let output_exceeds = |bytes: usize| outline.output_bytes * batches as f64 > bytes as f64;
        let written_once = Blend::recognise(work, request.types).is_some() && depth.blocks() == 1;
        let worth_streaming = output_exceeds((caches.l3 / 4).max(2 * caches.l2 * threads.min(4)))
            && self.output().run(self.modes[ROWS]) >= LINE / 2 / size;
        let mut config = Config {
            size,
            staged: self.staged_slots(&rows),
            aligned: self.is_output_aligned(&rows),
            sides: [side(ROWS, rows), side(COLUMNS, columns)],
            depth,
            batches,
            vectors: choice.vectors,
            form: choice.form,
            streamed,
            prefetch: outline.prefetch,
            far_output: output_exceeds(caches.l2 * threads / 2)
                && !self.writes_few_streams(streamed),
            stream: written_once && worth_streaming != choice.flip_stream,
            buffered: outline.buffered,
            batch_step: (4000.0 / outline.batch_time).max(1.0) as usize,
            threads,
            // The rest follow from the sizes of packed boxes.
            splits: 1,
            split_step: 1,
            slab: None,
            rows_outside: false,
            far_resident: false,
            shares: 1,
            resident_shares: 1,
        };
        if let Some(cut) = self.recut {
            config.splits = cut.splits;
        } else if splits > 1 {
            let room = request.workspace_limit.min(ALLOWANCE / 2).saturating_sub(2 * LINE);
            config.splits = splits.min(room / (batches * config.split_bytes())).max(1);
        }
        config.slab = slab_bytes.and_then(|bytes| self.cut_slab(&config, bytes));
        config.rows_outside = self.rows_outside(&config);
        let resident_boxes = config.slab.map_or(1, |slab| slab.blocks * slab.depth_blocks);
        config.far_resident =
            !in_place[resident] && resident_boxes * config.packed_bytes(resident) > caches.l2 / 3;
        config.cut_tasks();
        config
    }

    /// A small resident box stays in the nearest cache while the other passes by once. Otherwise
    /// each of its panels is fetched once, and meets all of the streamed box.
    fn rows_outside(&self, config: &Config) -> bool {
        let small =
            config.packed_bytes(config.resident()) <= self.request.machine.caches.l1 * 3 / 4;
        // With short sums what counts is writing, which is worked out once for a panel of rows.
        if config.stream && config.depth.len() <= 32 && !small && !config.is_strided() {
            return true;
        }
        (config.sides[config.streamed].in_place || small) == (config.streamed == ROWS)
    }

    /// As many of the resident side's packed boxes as fit in `bytes`.
    fn cut_slab(&self, config: &Config, bytes: usize) -> Option<Slab> {
        let resident = config.resident();
        let (across, deep) = (config.sides[resident].space.blocks(), config.depth.blocks());
        let fit = bytes / config.packed_bytes(resident);
        // Sums in a thread's buffer do not outlive a slab, so it must then hold all of K.
        let least_depth = if config.buffered { deep } else { 1 };
        (fit >= least_depth).then(|| {
            let blocks = even_step(across, fit / least_depth, 1);
            Slab { blocks, depth_blocks: even_step(deep, fit / blocks, 1) }
        })
    }
}
