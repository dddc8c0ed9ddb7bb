//! One thread's work on a sweep.

use std::array::from_fn;
use std::ops::Range;
use std::ptr::null;
use std::slice::from_raw_parts_mut;

use wootz_core::{Arguments, DType};

use super::super::bytes::{self, WIDEST};
use super::super::epilogue::Sums;
use super::super::geometry::{AXES, Region, View, packed, piece, repeat, tabulate, volume};
use super::super::tiles::{Ahead, Product};
use super::super::tune;
use super::{LANEWISE_CHUNK, Packing, Sweep};
use crate::strip::Bound;

pub(super) struct Hand<'a> {
    plan: &'a Sweep,
    arguments: &'a Arguments<'a>,
    bound: &'a Bound<'a>,
    weights: *const u8,
    /// The output, if the sums are gathered there.
    holder: Option<View>,
    patch_room: *mut u8,
    sums_room: *mut u8,
    weights_room: *mut u8,
    strips: *mut u8,
    /// The group and region that the patch holds, and where its offsets count from.
    fetched: Option<usize>,
    source: *const u8,
    product: Product,
    /// The phase and the number of lanes that the product's tables are for, and its taps.
    tabulated: Option<([usize; AXES], usize)>,
    taps: usize,
}

impl<'a> Hand<'a> {
    pub fn new(
        plan: &'a Sweep,
        arguments: &'a Arguments<'a>,
        bound: &'a Bound<'a>,
        weights: *const u8,
        scratch: *mut u8,
    ) -> Self {
        let [patch_room, sums_room, weights_room, strips, tables @ ..] =
            plan.rooms.map(|room| scratch.wrapping_add(room));
        let [a, b, c, d] = tables.map(<*mut u8>::cast);
        let product = Product {
            lanes: 0,
            rows: null(),
            source: null(),
            sums: sums_room,
            adds: false,
            steps: 0,
            step_offsets: [a, b],
            columns: 0,
            column_offsets: [c, d],
        };
        let holder = plan.epilogue.holder(arguments, plan.geometry.lanes);
        Self {
            plan,
            arguments,
            bound,
            weights,
            holder,
            patch_room,
            sums_room,
            weights_room,
            strips,
            fetched: None,
            source: null(),
            product,
            tabulated: None,
            taps: 0,
        }
    }

    /// # Safety
    /// This hand was made of a run's arguments, its weights as the plan takes them, and its scratch.
    pub unsafe fn work(&mut self, task: usize) {
        let Sweep { geometry, regions, tiles, .. } = self.plan;
        let chunks = geometry.lanes.div_ceil(self.plan.chunk);
        let (place, chunk) = (task / chunks, piece(task % chunks, self.plan.chunk, geometry.lanes));
        let (group, region) = (place / regions.len(), regions.get(place % regions.len()));
        let multiplies = self.bound.reads_accumulator();
        // SAFETY: the task's box lies in the output, and the rooms were sized for the largest.
        unsafe {
            let is_new = self.fetched != Some(place);
            if multiplies && (is_new || geometry.lanewise) {
                self.fetch(
                    group,
                    if geometry.lanewise { chunk.clone() } else { 0..geometry.depth },
                    &region,
                );
            }
            if is_new {
                (self.fetched, self.tabulated) = (Some(place), None);
            }
            for lane in chunk.clone().step_by(tiles.width()) {
                let channels = lane..chunk.end.min(lane + tiles.width());
                let (first, strides) = match self.holder {
                    Some(output) => (
                        self.arguments.outputs[0].offset(output.offset(group, lane, region.corner)),
                        output.axes,
                    ),
                    None => (
                        self.sums_room,
                        packed(region.extents, channels.len() * tiles.dtype.size()),
                    ),
                };
                let sums = Sums { first, strides, group, channels, region };
                if multiplies {
                    let skipped = if geometry.lanewise {
                        (lane - chunk.start) * tiles.dtype.size()
                    } else {
                        0
                    };
                    self.panel(
                        &sums,
                        self.source.wrapping_add(skipped),
                        is_new && lane == chunk.start,
                    );
                }
                self.plan.epilogue.finish(self.bound, self.arguments, &sums, self.strips);
            }
        }
    }

    /// # Safety
    /// As for [`Self::work`].
    unsafe fn fetch(&mut self, group: usize, channels: Range<usize>, region: &Region) {
        let Sweep { patch, machine, geometry, .. } = self.plan;
        let (room, bytes, image) = (self.patch_room, patch.bytes(), region.corner[0]);
        // SAFETY: the room holds the patch, and is filled before it is read as a whole.
        unsafe {
            let fetch =
                || patch.fetch(self.arguments.inputs[0], group, channels.clone(), region, room);
            match self.plan.zeros {
                Some([zeros, _]) if !geometry.lanewise => {
                    room.write_bytes(zeros.get(self.arguments, [image, group]) as u8, bytes);
                    self.source = fetch();
                    if zeros.is_signed {
                        bytes::flip(machine.isa, from_raw_parts_mut(room, bytes));
                    }
                    return;
                }
                Some([zeros, _]) if zeros.is_given() => {
                    room.write_bytes(0, bytes);
                    self.source = fetch();
                    let zero = |at: usize| {
                        zeros.get(
                            self.arguments,
                            [image, (channels.start + at).min(channels.end - 1)],
                        ) as f32
                    };
                    let zeros: [f32; LANEWISE_CHUNK] = from_fn(zero);
                    bytes::centre(
                        machine.isa,
                        from_raw_parts_mut(room.cast(), bytes / 4),
                        patch.pitch / 4,
                        &zeros,
                    );
                }
                _ => self.source = fetch(),
            }
            patch.pad(region, room);
        }
    }

    /// Computes the sums of one panel. `is_first` says that the source has not been read yet.
    ///
    /// # Safety
    /// As for [`Self::work`], and `source` is the patch at the panel's first channel.
    unsafe fn panel(&mut self, sums: &Sums, source: *const u8, is_first: bool) {
        let plan @ Sweep { geometry, panels, tiles, .. } = self.plan;
        let (size, lanes) = (tiles.dtype.size(), sums.channels.len());
        let row_bytes = geometry.taps() * lanes * size;
        let phases: [usize; AXES] =
            from_fn(|at| sums.region.extents[at].min(geometry.axes[at].divisor as usize));
        for block in 0..panels.depth.div_ceil(plan.block).max(1) {
            let depth = piece(block, plan.block, panels.depth);
            // SAFETY: the block lies in the panel, and the tables lead into the patch and the sums.
            unsafe {
                let (rows, mut ahead) = (self.rows(sums, depth.clone()), Ahead::default());
                if plan.packing != Packing::AsNeeded
                    && panels.bytes() > plan.machine.caches.l2 / 2
                    && tune("PW", 1) == 1
                {
                    let bytes = depth.len() * row_bytes;
                    ahead.run = (rows.wrapping_add(bytes), bytes);
                }
                if is_first
                    && plan.are_far[0]
                    && !plan.patch.is_copied()
                    && !geometry.lanewise
                    && tune("PS", 1) == 1
                {
                    ahead.columns[0] = depth.len() * size;
                }
                if block == 0
                    && plan.are_far[1]
                    && self.holder.is_some()
                    && !geometry.lanewise
                    && tune("PO", 1) == 1
                {
                    ahead.columns[1] = lanes * size;
                }
                // The phases with the most taps tend to come last, and they prefetch the weights.
                for mut rest in (0..volume(phases)).rev() {
                    let phase = phases.map(|count| {
                        let index = rest % count;
                        rest /= count;
                        index
                    });
                    if self.tabulated != Some((phase, lanes)) {
                        self.tabulate(sums, phase);
                    }
                    if self.taps == 0 && block > 0 {
                        continue;
                    }
                    let start = (0..AXES).map(|at| phase[at] as isize * sums.strides[at]).sum();
                    let product = Product {
                        lanes,
                        rows,
                        source: source.wrapping_add(depth.start * size),
                        sums: sums.first.offset(start),
                        adds: block > 0,
                        steps: depth.len() * self.taps,
                        ..self.product
                    };
                    tiles.multiply(&product, if self.taps == 0 { Ahead::default() } else { ahead });
                    if self.taps > 0 {
                        ahead.run.1 = 0;
                    }
                    self.remove_zeros(sums, &product);
                }
            }
        }
    }

    /// The packed weights of a block.
    ///
    /// # Safety
    /// As for [`Self::work`].
    unsafe fn rows(&self, sums: &Sums, depth: Range<usize>) -> *const u8 {
        let Sweep { geometry, panels, tiles, machine, .. } = self.plan;
        let (lanes, room) = (sums.channels.clone(), self.weights_room);
        let row = geometry.taps() * lanes.len();
        // SAFETY: the room holds a block, and a lanewise panel is only one.
        unsafe {
            let rows = if self.plan.packing == Packing::AsNeeded {
                panels.pack_block(self.weights, sums.group, lanes.clone(), depth, room);
                room
            } else {
                self.weights.wrapping_add(
                    panels.offset(sums.group, lanes.start) + depth.start * row * tiles.dtype.size(),
                )
            };
            match self.plan.zeros {
                Some([_, zeros]) if geometry.lanewise && zeros.is_given() => {
                    room.copy_from(rows, row * size_of::<f32>());
                    let zero = |at: usize| {
                        zeros.get(
                            self.arguments,
                            [(lanes.start + at).min(lanes.end - 1), sums.group],
                        ) as f32
                    };
                    bytes::centre(
                        machine.isa,
                        from_raw_parts_mut(room.cast(), row),
                        lanes.len(),
                        &from_fn::<_, WIDEST, _>(zero),
                    );
                    room
                }
                _ => rows,
            }
        }
    }

    /// Lists the positions of one phase, which all use the same taps, and those taps' steps.
    ///
    /// # Safety
    /// As for [`Self::work`].
    unsafe fn tabulate(&mut self, sums: &Sums, phase: [usize; AXES]) {
        let Sweep { geometry, patch, tiles, block, .. } = self.plan;
        let (Region { corner, extents }, size) = (sums.region, tiles.dtype.size());
        let divisors = geometry.axes.map(|axis| axis.divisor);
        let counts = from_fn(|at| (extents[at] - phase[at]).div_ceil(divisors[at] as usize));
        let strides = packed(geometry.filter(1), sums.channels.len() * size);
        let (Product { step_offsets: [rows, sources], column_offsets, .. }, mut taps) =
            (self.product, 0);
        let met = |at: usize| {
            let meeting = move |tap| {
                Some([tap as isize * strides[at], patch.offset(at, corner[at], phase[at], tap)?])
            };
            (0..geometry.axes[at].taps).filter_map(meeting)
        };
        // SAFETY: the tables have room for a region's positions, and for a block of all taps.
        unsafe {
            tabulate(column_offsets[0], counts, patch.steps());
            tabulate(
                column_offsets[1],
                counts,
                from_fn(|at| sums.strides[at].wrapping_mul(divisors[at])),
            );
            for (a, b) in met(0).flat_map(|a| met(1).map(move |b| (a, b))) {
                for (c, d) in met(2).flat_map(|c| met(3).map(move |d| (c, d))) {
                    rows.add(taps).write(a[0] + b[0] + c[0] + d[0]);
                    sources.add(taps).write(a[1] + b[1] + c[1] + d[1]);
                    taps += 1;
                }
            }
            repeat(rows, taps, *block, strides[0]);
            repeat(sources, taps, *block, size as isize);
        }
        (self.product.columns, self.taps, self.tabulated) =
            (volume(counts), taps, Some((phase, sums.channels.len())));
    }

    /// Turns the sums of bytes into those of the contract.
    ///
    /// # Safety
    /// As for [`Self::work`], and the product has been computed.
    unsafe fn remove_zeros(&self, sums: &Sums, product: &Product) {
        let (Some([source, weights]), isa) = (self.plan.zeros, self.plan.machine.isa) else {
            return;
        };
        // SAFETY: sums of bytes have one block and one phase, and the indices are the task's.
        unsafe {
            if self.plan.tiles.dtype != DType::I32 {
                return bytes::to_integers(isa, product);
            }
            let source_zero = source.get(self.arguments, [sums.region.corner[0], sums.group])
                + 128 * i32::from(source.is_signed);
            let mut weight_zeros = [0; WIDEST];
            for (zero, lane) in weight_zeros.iter_mut().zip(sums.channels.clone()) {
                *zero = weights.get(self.arguments, [sums.group, lane])
                    - 128 * i32::from(!weights.is_signed);
            }
            bytes::correct(isa, product, source_zero, &weight_zeros);
        }
    }
}
