//! One thread's work on a sweep.

use std::array::from_fn;
use std::ops::Range;
use std::ptr::null;
use std::slice::from_raw_parts_mut;

use wootz_core::{Arguments, DType};

use super::super::bytes::{self, Zeros};
use super::super::classes::{Class, Classes};
use super::super::epilogue::Sums;
use super::super::geometry::{AXES, Region, View, packed, tabulate, volume};
use super::super::kernel::{Finish, Form, Product, Runs};
use super::super::sliding::{Plane, SLIDING, Side};
use super::super::tiles::Ahead;
use super::choice::Kernels;
use super::{Packing, Sweep};
use crate::matrix::kernel::MAX_COLUMNS;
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
    run_tables: [*mut isize; 2],
    /// The columns of one class after another.
    column_tables: [*mut isize; 2],
    /// The group and region that the patch and the classes are of.
    place: Option<usize>,
    /// Where the patch's offsets count from.
    source: *const u8,
    classes: Classes,
    next_step: usize,
    /// The strides of the sums that the columns' tables are for.
    tabulated: Option<[isize; AXES]>,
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
        Self {
            plan,
            arguments,
            bound,
            weights,
            holder: plan.epilogue.holder(arguments, plan.geometry.lanes),
            patch_room,
            sums_room,
            weights_room,
            strips,
            run_tables: [a, b],
            column_tables: [c, d],
            place: None,
            source: null(),
            classes: Classes::default(),
            next_step: 0,
            tabulated: None,
        }
    }

    /// `next_step` is only a hint.
    ///
    /// # Safety
    /// This hand was made of a run's arguments, its weights as the plan takes them, and its scratch.
    pub unsafe fn work(&mut self, step: usize, next_step: usize) {
        let Sweep { geometry, regions, kernels: Kernels { tiles, .. }, patch, epilogue, .. } =
            self.plan;
        let (place, group, channels) = self.plan.locate(step);
        let region = regions.get(place % regions.len());
        self.next_step = next_step;
        // SAFETY: the step's box lies in the output, and the rooms were sized for the largest.
        unsafe {
            let (first, strides) = match self.holder {
                Some(output) => {
                    let offset = output.offset(group, channels.start, region.corner);
                    (self.arguments.outputs[0].offset(offset), output.axes)
                }
                None => {
                    (self.sums_room, packed(region.extents, channels.len() * tiles.dtype.size()))
                }
            };
            let sums = Sums { first, strides, group, channels, region };
            let fuses = self.holder.is_some() && tiles.form != Form::Dots;
            let finish = epilogue.fused(self.arguments, &sums).filter(|_| fuses);
            if self.bound.reads_accumulator() {
                let is_new = self.place.replace(place) != Some(place);
                if is_new {
                    self.classes.sort(geometry, patch, &region, self.plan.kernels.slide.is_some());
                    self.tabulated = None;
                }
                if geometry.lanewise {
                    self.fetch(group, sums.channels.clone(), &region);
                } else if is_new {
                    self.fetch(group, 0..geometry.depth, &region);
                }
                if self.tabulated.replace(strides) != Some(strides) {
                    self.tabulate_columns(strides);
                }
                let as_integers = geometry.lanewise && self.plan.zeros.is_some();
                self.panel(&sums, finish.unwrap_or(Finish { as_integers, ..Finish::NONE }), is_new);
            }
            if finish.is_none() {
                epilogue.finish(self.bound, self.arguments, &sums, self.strips);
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
                Some([zeros, _]) if zeros.is_given() && patch.is_copied() => {
                    room.write_bytes(0, bytes);
                    self.source = fetch();
                    let zero = |lane| zeros.get(self.arguments, [image, lane]);
                    let values = from_raw_parts_mut(room.cast(), bytes / 4);
                    bytes::centre(machine.isa, values, patch.pitch / 4, channels.clone().map(zero));
                }
                _ => self.source = fetch(),
            }
            patch.pad(region, room);
        }
    }

    /// # Safety
    /// As for [`Self::work`].
    unsafe fn tabulate_columns(&mut self, strides: [isize; AXES]) {
        let Sweep { geometry, patch, .. } = self.plan;
        let steps = from_fn(|at| strides[at].wrapping_mul(geometry.axes[at].divisor));
        let mut tables = self.column_tables;
        for class in self.classes.iter() {
            // SAFETY: the classes share out the region's positions, for which the tables have room.
            unsafe {
                tabulate(tables[0], class.source(), class.positions(), patch.steps());
                tabulate(tables[1], class.first_position(strides), class.positions(), steps);
                tables = tables.map(|table| table.add(volume(class.positions())));
            }
        }
    }

    /// Computes the sums of one panel. `is_first` says that the source has not been read yet.
    ///
    /// # Safety
    /// As for [`Self::work`], and the patch, the classes and the tables are those of the sums.
    unsafe fn panel(&self, sums: &Sums, finish: Finish, is_first: bool) {
        let plan @ Sweep { geometry, panels, patch, .. } = self.plan;
        // A run goes along the channels, so these come last.
        let turned = |[_, a, b, c]: [isize; AXES], channel| [a, b, c, channel];
        let source_strides = turned(patch.tap_steps(), panels.source_step as isize);
        // Most positions of a strided data gradient may have no taps, and no time to prefetch in.
        let busy = |class: &Class| volume(class.positions()) * volume(class.taps()).min(1);
        let all_busy = self.classes.iter().map(|class| busy(&class)).sum::<usize>().max(1);
        for depth in panels.blocks() {
            // SAFETY: the block lies in the panel, and the tables lead into the patch and the sums.
            unsafe {
                let (rows, strides) = self.rows(sums, depth.clone());
                let steps =
                    from_fn(|at| strides[at].wrapping_mul(geometry.axes[at].tap_step as isize));
                let row_strides = turned(steps, strides[0]);
                let (mut ahead, bytes) = self.ahead(sums, &depth, is_first);
                let each = bytes.div_ceil(all_busy);
                let mut column_offsets = self.column_tables;
                for class in self.classes.iter() {
                    let [_, a, b, c] = class.taps();
                    let extents = [a, b, c, depth.len()];
                    let product = Product {
                        lanes: sums.channels.len(),
                        rows: rows.wrapping_offset(class.first_tap(strides)),
                        source: self.source.wrapping_add(depth.start * panels.source_step),
                        sums: sums.first,
                        adds: depth.start > 0,
                        prefetches_sums: plan.waits_for_stores && self.holder.is_some(),
                        runs: Runs::new(self.run_tables, extents, [row_strides, source_strides]),
                        columns: volume(class.positions()),
                        column_offsets,
                        finish: if depth.end == panels.depth { finish } else { Finish::NONE },
                    };
                    match plan.kernels.slide {
                        Some(slide) => slide(&product, &self.plane(sums, strides)),
                        None => plan.kernels.tiles.multiply(&product, (ahead, each * busy(&class))),
                    }
                    self.remove_zeros(sums, &product, rows);
                    ahead = ahead.wrapping_add(each * busy(&class));
                    column_offsets = column_offsets.map(|table| table.add(product.columns));
                }
            }
        }
    }

    /// A region's planes, for weights with these strides.
    ///
    /// # Safety
    /// As for [`Self::work`].
    unsafe fn plane(&self, sums: &Sums, strides: [isize; AXES]) -> Plane {
        let Sweep { geometry, patch, zeros, .. } = self.plan;
        let side = |at: usize| {
            let axis = &geometry.axes[at];
            let reach = axis.reach(sums.region.corner[at], axis.outermost_taps()[0]);
            let nearest = axis.source(reach);
            let [start, end] =
                [0, axis.sources as isize].map(|bound| (bound - nearest).max(0) as usize);
            Side {
                positions: sums.region.extents[at],
                inside: start..end,
                skew: (nearest * axis.divisor - reach) as usize,
                source_step: patch.tap_steps()[at] * axis.dilation,
                sums_step: sums.strides[at],
                tap_step: strides[at] * axis.dilation,
            }
        };
        let of_source = |[zeros, _]: [Zeros; 2]| {
            // SAFETY: the image is the task's.
            (zeros.is_signed, unsafe { zeros.get(self.arguments, [sums.region.corner[0], 0]) })
        };
        Plane {
            sides: from_fn(|index| side(SLIDING.start + index)),
            bytes: zeros.map_or((false, 0), of_source),
        }
    }

    /// What to prefetch during a block: the source if it is new, and else this thread's next block.
    ///
    /// # Safety
    /// As for [`Self::panel`].
    unsafe fn ahead(&self, sums: &Sums, depth: &Range<usize>, is_first: bool) -> Ahead {
        let plan @ Sweep { geometry, panels, patch, .. } = self.plan;
        let pixel = panels.depth * panels.source_step;
        let is_linear = geometry.taps() == 1 && patch.steps()[AXES - 1] == pixel as isize;
        if is_first
            && plan.source_is_far
            && is_linear
            && !patch.is_copied()
            && panels.block >= panels.depth
        {
            // SAFETY: a region has a position.
            let first = self.source.wrapping_offset(unsafe { *self.column_tables[0] });
            return (first.wrapping_add(MAX_COLUMNS * pixel), volume(sums.region.extents) * pixel);
        }
        if !plan.prefetches_weights() {
            return (self.weights, 0);
        }
        let (_, group, lanes) = plan.locate(self.next_step);
        let (group, lanes, start) = match depth.end < panels.depth {
            true => (sums.group, &sums.channels, depth.end),
            false => (group, &lanes, 0),
        };
        let bytes = panels.block_bytes(lanes.len(), panels.block.min(panels.depth - start));
        (self.weights.wrapping_add(panels.block_offset(group, lanes, start)), bytes)
    }

    /// The packed weights of a block, and their strides.
    ///
    /// # Safety
    /// As for [`Self::work`].
    unsafe fn rows(&self, sums: &Sums, depth: Range<usize>) -> (*const u8, [isize; AXES]) {
        let Sweep { geometry, panels, machine, .. } = self.plan;
        let (lanes, room) = (sums.channels.clone(), self.weights_room);
        let strides = panels.strides(lanes.len(), depth.len());
        // SAFETY: the room holds a block, and a lanewise panel is only one.
        unsafe {
            let mut rows = if self.plan.packing == Packing::AsNeeded {
                panels.pack_block(self.weights, sums.group, lanes.clone(), depth.clone(), room);
                room.cast_const()
            } else {
                self.weights.wrapping_add(panels.block_offset(sums.group, &lanes, depth.start))
            };
            if let Some([_, zeros]) = self.plan.zeros
                && geometry.lanewise
                && zeros.is_given()
            {
                let count = geometry.taps() * lanes.len();
                room.copy_from(rows, count * size_of::<f32>());
                let zero = |lane| zeros.get(self.arguments, [lane, sums.group]);
                let values = from_raw_parts_mut(room.cast(), count);
                bytes::centre(machine.isa, values, lanes.len(), lanes.map(zero));
                rows = room;
            }
            (rows, strides)
        }
    }

    /// Takes the zero points out of sums of quads.
    ///
    /// # Safety
    /// As for [`Self::work`], and the product has been computed from this panel.
    unsafe fn remove_zeros(&self, sums: &Sums, product: &Product, panel: *const u8) {
        let Sweep { zeros, machine, panels, kernels, .. } = self.plan;
        let (Some([source, weights]), DType::I32) = (zeros, kernels.tiles.dtype) else { return };
        // SAFETY: sums of bytes have one block, and the indices are the task's.
        unsafe {
            let source_zero = source.get(self.arguments, [sums.region.corner[0], sums.group])
                + 128 * i32::from(source.is_signed);
            if source_zero == 0 && weights.is_signed && !weights.is_given() {
                return;
            }
            let mut weight_zeros = [0; bytes::WIDEST];
            for (zero, lane) in weight_zeros.iter_mut().zip(sums.channels.clone()) {
                *zero = weights.get(self.arguments, [sums.group, lane])
                    - 128 * i32::from(!weights.is_signed);
            }
            let totals = panels.totals(panel, product.lanes);
            bytes::correct(machine.isa, product, totals, source_zero, &weight_zeros);
        }
    }
}
