//! One thread's work on a task: the loops from boxes down to tiles.

mod splits;

use std::ops::Range;
use std::ptr::null;

use super::ahead::Ahead;
use super::config::{COLUMNS, ROWS};
use super::factor::{Factor, Place, Scout};
use super::schedule::Task;
use super::sink::{Sink, Stores, Strip, Sums};
use super::{Run, Tiled};
use crate::hardware::LINE;
use crate::matrix::blend::Update;
use crate::matrix::kernel::{MAX_COLUMNS, MAX_VECTORS, Tile};
use crate::matrix::space::{Bump, part};

/// Every unsafe method needs the hand's room to be real memory, and the promises of a run.
pub(super) struct Hand<'a> {
    plan: &'a Tiled,
    /// By side.
    factors: [Factor<'a>; 2],
    scouts: [Scout<'a>; 2],
    ahead: Ahead,

    sink: Sink<'a>,
    /// Room for the sums of one strip and `Config::staged` slots of rows.
    stage: Sums,
    /// Room for the sums of a pair of boxes.
    buffer: *mut u8,
}

/// Where one block of K's products go.
#[derive(Clone, Copy)]
enum Target {
    /// To the output, through a blend if there is one, or else the epilogue's program.
    Output(Option<Update>),
    /// To the sums of a pair of boxes. After the last block they are written out.
    Buffer { start: *mut u8, first: bool, last: bool },
}

impl<'a> Hand<'a> {
    pub fn new(plan: &'a Tiled, room: &mut Bump) -> Self {
        let config = &plan.config;
        // Writers may read a line on either side of the sums.
        let mut sums = |bytes: usize| room.take::<u8>(bytes + 2 * LINE).wrapping_add(LINE);
        let column_stride = config.staged * config.vector_bytes();
        let stage = Sums { start: sums(column_stride * MAX_COLUMNS), column_stride };
        let buffer =
            sums(if config.buffered && config.splits == 1 { config.pair_bytes() } else { 0 });
        let resident =
            if config.repacks_resident() { config.packed_bytes(config.resident()) } else { 0 };
        let lines = 2 * (config.packed_bytes(config.streamed) + resident) / LINE;
        Self {
            plan,
            stage,
            buffer,
            scouts: [ROWS, COLUMNS].map(|side| Scout::new(plan, side, room)),
            ahead: Ahead::new(
                if config.prefetch { lines.min(plan.machine.caches.l2 / LINE) } else { 0 },
                room,
            ),

            sink: Sink::new(plan, room),
            factors: [ROWS, COLUMNS].map(|side| Factor::new(plan, side, room)),
        }
    }

    fn place(
        &self,
        run: &Run<'_>,
        side: usize,
        batch: usize,
        block: usize,
        depth_block: usize,
    ) -> Place {
        Place { origin: run.input(self.plan.config.sides[side].input, batch), block, depth_block }
    }

    /// Where a resident box lies in the workspace.
    fn in_slab(
        &self,
        run: &Run<'_>,
        task: &Task,
        block: usize,
        depth_block: usize,
    ) -> Option<*mut u8> {
        let config = &self.plan.config;
        let (slab, (first, first_depth)) = config.slab.zip(task.slab)?;
        let index = (depth_block - first_depth) * slab.blocks + block - first;
        Some(run.workspace.wrapping_add(index * config.packed_bytes(config.resident())))
    }

    pub unsafe fn pack_for_all(
        &mut self,
        run: &Run<'_>,
        task: &Task,
        block: usize,
        depth_block: usize,
    ) {
        let side = self.plan.config.resident();
        let place = self.place(run, side, task.batch, block, depth_block);
        if let Some(to) = self.in_slab(run, task, block, depth_block) {
            // SAFETY: the caller's promise is passed on, and the slab has room for the box.
            unsafe { self.factors[side].pack(place, to) };
        }
    }

    pub unsafe fn compute(&mut self, run: &Run<'_>, task: &Task) {
        let config = &self.plan.config;
        let (streamed, resident) = (config.streamed, config.resident());
        for depth_block in task.depth.clone() {
            let depth = config.form.steps(config.depth.block(depth_block).len());
            for block in task.streamed.clone() {
                // SAFETY: the caller's promise is passed on, and the task's boxes exist.
                unsafe {
                    let place = self.place(run, streamed, task.batch, block, depth_block);
                    self.factors[streamed].load(place);
                    if config.prefetch {
                        self.look_ahead(run, task, block, depth_block);
                    }
                    for other in task.resident.clone() {
                        match self.in_slab(run, task, other, depth_block) {
                            Some(packed) => self.factors[resident].point_at(packed),
                            None => {
                                let place =
                                    self.place(run, resident, task.batch, other, depth_block);
                                self.factors[resident].load(place);
                            }
                        }
                        let blocks = if streamed == ROWS { [block, other] } else { [other, block] };
                        self.sink.seek(task.batch, blocks);
                        let target = self.target(run, task, blocks, depth_block);
                        self.multiply(run, depth, target, task.resident.end - other);
                        if depth_block + 1 == task.depth.end {
                            self.add_to_group(run, task, blocks);
                        }
                    }
                }
            }
        }
    }

    /// Lists the lines that the task's next step will load.
    unsafe fn look_ahead(&mut self, run: &Run<'_>, task: &Task, block: usize, depth_block: usize) {
        let config = &self.plan.config;
        self.ahead.clear();
        // The thread goes straight on to the next split of its group.
        let goes_on = !(task.split + 1).is_multiple_of(config.split_step);
        let depth_end = if goes_on { config.depth.blocks() } else { task.depth.end };
        let mut list = |side: usize, block, depth_block| {
            let place = self.place(run, side, task.batch, block, depth_block);
            // SAFETY: the caller's promise is passed on, and the box is one of the task's.
            unsafe { self.scouts[side].list(place, &mut self.ahead) };
        };
        if block + 1 < task.streamed.end {
            list(config.streamed, block + 1, depth_block);
        } else if depth_block + 1 < depth_end {
            list(config.streamed, task.streamed.start, depth_block + 1);
            if task.slab.is_none() {
                list(config.resident(), task.resident.start, depth_block + 1);
            }
        }
    }

    fn target(&self, run: &Run<'_>, task: &Task, blocks: [usize; 2], depth_block: usize) -> Target {
        let config = &self.plan.config;
        let first = depth_block == task.depth.start;
        if config.splits > 1 {
            let pair = config.pair(blocks);
            Target::Buffer {
                start: self.in_splits(run, task.batch, config.place_of(task.split), pair),
                first,
                last: false,
            }
        } else if config.buffered {
            Target::Buffer { start: self.buffer, first, last: depth_block + 1 == task.depth.end }
        } else if depth_block == 0 {
            Target::Output(run.update)
        } else {
            Target::Output(run.update.map(|update| update.continued(run.output)))
        }
    }

    /// Multiplies the two boxes that are held. The prefetches are spread over `pairs` such calls.
    unsafe fn multiply(&mut self, run: &Run<'_>, depth: usize, target: Target, pairs: usize) {
        let config = &self.plan.config;
        let (vector_bytes, arithmetic) = (config.vector_bytes(), self.plan.types.arithmetic);
        let parts = 1 + usize::from(arithmetic.dtype().is_complex());
        let multiplied = config.form.arithmetic(arithmetic).dtype();
        let [slots, strips] = [ROWS, COLUMNS].map(|side| self.sink.slots(side));
        let tiles = slots.div_ceil(config.vectors) * strips * pairs;
        self.ahead.spread_over(tiles);
        let lanes = config.sides[ROWS].width * parts;
        let ragged = self.sink.last_rows() * parts;
        let last_lanes = |rows: &Range<usize>| if rows.end == slots { ragged } else { lanes };
        // Sums of our own are stored as whole vectors, unless those would be read out of bounds.
        let masks = config.sides[ROWS].in_place;
        let mut tile = Tile {
            depth,
            column_step: (config.sides[COLUMNS].width * multiplied.size()) as isize,
            depth_offsets: [self.factors[ROWS].steps, self.factors[COLUMNS].steps],
            last_lanes: lanes,
            complex: multiplied.is_complex(),
            ..Tile::EMPTY
        };

        let column_stride = match target {
            Target::Buffer { .. } => config.sides[ROWS].slots() * vector_bytes,
            Target::Output(_) => self.stage.column_stride,
        };
        let dense_rows: [isize; MAX_VECTORS] =
            std::array::from_fn(|at| (at * vector_bytes) as isize);
        let dense_columns: [isize; MAX_COLUMNS] =
            std::array::from_fn(|at| (at * column_stride) as isize);
        (tile.output_rows, tile.output_columns) = (dense_rows.as_ptr(), dense_columns.as_ptr());

        // SAFETY: the factors hold boxes of these slots and strips, and the sink, the stage and
        // the buffer have a place for each of their sums.
        unsafe {
            match target {
                Target::Output(Some(update)) if self.goes_direct(run, &update) => {
                    (tile.alpha, tile.beta) = (update.alpha.re, update.beta.re);
                    tile.stream = config.stream && update.addend.is_null() && run.is_aligned();

                    self.each_panel(config.vectors, |hand, rows, slot, strip| {
                        let (offset, columns) = hand.sink.columns(strip);
                        tile.output = run.output.wrapping_offset(offset);
                        tile.addend = update.addend_at(offset);
                        tile.output_rows = hand.sink.row_offsets.add(rows.start);
                        tile.output_columns = columns.as_ptr();
                        tile.last_lanes = last_lanes(&rows);
                        if config.far_output && !tile.stream {
                            hand.sink.list_slots(tile.output, &rows, strip, &mut hand.ahead);
                        }
                        hand.call(&mut tile, rows, slot, strip);
                    });
                }
                Target::Output(update) => {
                    let stage = self.stage;
                    self.each_panel(config.staged, |hand, rows, slot, strip| {
                        if config.far_output {
                            let stores = hand.sink.stores(run, &rows, strip, update.as_ref());
                            hand.sink.list_pieces(run, strip, stores, &mut hand.ahead);
                        }
                        let mut first = rows.start;
                        while first < rows.end {
                            let end = rows.end.min(first + config.vectors);
                            tile.output = stage.start.add((first - rows.start) * vector_bytes);
                            if masks {
                                tile.last_lanes = last_lanes(&(first..end));
                            }
                            hand.call(&mut tile, first..end, slot, strip);
                            first = end;
                        }
                        hand.sink.write(run, stage, &rows, strip, update.as_ref());
                    });
                }
                Target::Buffer { start, first, last } => {
                    let strip_bytes = config.strip_bytes();
                    let far = config.pair_bytes() > self.plan.machine.caches.l2 / 4;
                    self.each_panel(config.vectors, |hand, rows, slot, strip| {
                        tile.output = start.add(slot * strip_bytes + rows.start * vector_bytes);
                        tile.addend = if first { null() } else { tile.output };
                        if masks {
                            tile.last_lanes = last_lanes(&rows);
                        }
                        if far {
                            for column in &dense_columns[..strip.inner.len()] {
                                hand.ahead.push(
                                    tile.output.wrapping_offset(*column),
                                    rows.len() * vector_bytes,
                                );
                            }
                        }
                        hand.call(&mut tile, rows, slot, strip);
                    });
                    if last {
                        (0..strips).for_each(|slot| {
                            self.write_strip(run, start.add(slot * strip_bytes), slot)
                        });
                    }
                }
            }
        }
    }

    /// Whether kernels write the output themselves. They cannot join parts of lines for streaming.
    unsafe fn goes_direct(&mut self, run: &Run<'_>, update: &Update) -> bool {
        let (rows, strip) =
            (0..self.plan.config.staged.min(self.sink.slots(ROWS)), self.sink.strip(0));
        // SAFETY: the caller's promise is passed on.
        self.sink.is_direct
            && update.is_real()
            && (run.is_aligned()
                || unsafe { self.sink.stores(run, &rows, &strip, Some(update)) } == Stores::Cached)
    }

    /// Calls `visit(self, slots of rows, slot of columns, strip)` for `step` slots of rows at a time.
    #[inline(always)]
    unsafe fn each_panel(
        &mut self,
        step: usize,
        mut visit: impl FnMut(&mut Self, Range<usize>, usize, &Strip),
    ) {
        let config = &self.plan.config;
        let [slots, strips] = [ROWS, COLUMNS].map(|side| self.sink.slots(side));
        let panels = slots.div_ceil(step);
        let rows_outside = config.rows_outside;
        let (outside, inside) = if rows_outside { (panels, strips) } else { (strips, panels) };
        // A resident box that is not in this core's cache arrives one panel ahead of its use.
        let resident = config.resident();
        let panel_slots = if resident == ROWS { step } else { 1 };
        let panel_bytes = panel_slots * config.slot_stride(resident);
        let fetches = config.far_resident && rows_outside == (resident == ROWS);
        let share = panel_bytes.div_ceil(inside).next_multiple_of(LINE);
        for outer in 0..outside {
            for inner in 0..inside {
                if fetches {
                    // SAFETY: the list has its room, and a box has at least one slot.
                    unsafe {
                        let next =
                            (*self.factors[resident].slots).wrapping_add((outer + 1) * panel_bytes);
                        self.ahead.push(next.wrapping_add(inner * share), share);
                    }
                }
                let (panel, slot) = if rows_outside { (outer, inner) } else { (inner, outer) };
                let strip = self.sink.strip(slot);
                visit(self, part(panel, step, slots), slot, &strip);
            }
        }
    }

    /// Computes one tile, whose output is set already.
    #[inline(always)]
    unsafe fn call(&mut self, tile: &mut Tile, rows: Range<usize>, slot: usize, strip: &Strip) {
        // SAFETY: the caller's promise is passed on, and the slots are the held boxes'.
        unsafe {
            self.ahead.hand_to(tile);
            tile.rows = self.factors[ROWS].slots.add(rows.start);
            tile.columns = *self.factors[COLUMNS].slots.add(slot);
            tile.column_offsets = self.factors[COLUMNS].column_offsets(strip.inner.start);
            self.plan.kernels.get(rows.len(), strip.inner.len())(tile);
        }
    }

    /// Writes out one strip of a pair's buffered sums.
    unsafe fn write_strip(&mut self, run: &Run<'_>, start: *mut u8, slot: usize) {
        let config = &self.plan.config;
        let (slots, strip) = (self.sink.slots(ROWS), self.sink.strip(slot));
        let column_stride = config.sides[ROWS].slots() * config.vector_bytes();
        for panel in 0..slots.div_ceil(config.staged) {
            let rows = part(panel, config.staged, slots);
            let sums = Sums {
                start: start.wrapping_add(rows.start * config.vector_bytes()),
                column_stride,
            };
            // SAFETY: the caller's promise is passed on.
            unsafe { self.sink.write(run, sums, &rows, &strip, run.update.as_ref()) };
        }
    }
}
