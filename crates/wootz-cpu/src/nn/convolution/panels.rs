//! Packed weights: for each group and panel of lanes, a row for each tap and source channel.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use wootz_core::{DType, Result};

use super::bytes::{self, QUAD};
use super::geometry::{AXES, Geometry, View, packed, piece};
use super::kernel::Form;
use super::mover::{Leg, Mover, legs};
use super::tiles::Tiles;
use crate::backend::Machine;
use crate::threads::Shared;

pub(super) struct Panels {
    geometry: Geometry,
    weights: View,
    mover: Mover,
    width: usize,
    dtype: DType,
    form: Form,
    /// The rows of a tap: the source's channels, or quads or registers of them.
    pub depth: usize,
    /// The bytes of one lane of a row, and of the source's channels that it meets.
    pub source_step: usize,
    /// Quads are followed by a row of totals.
    rows: usize,
}

impl Panels {
    pub fn new(machine: &Machine, geometry: &Geometry, weights: View, tiles: &Tiles) -> Self {
        let in_quads = tiles.dtype == DType::I32;
        let (held, channels) = match tiles.form {
            _ if in_quads => (weights.dtype, QUAD),
            Form::Dots => (tiles.dtype, tiles.register),
            _ => (tiles.dtype, 1),
        };
        let depth = geometry.depth.div_ceil(channels);
        Self {
            geometry: geometry.clone(),
            weights,
            mover: Mover::new(machine.isa, weights.dtype, held),
            width: tiles.width,
            dtype: tiles.dtype,
            form: tiles.form,
            depth,
            source_step: channels * held.size(),
            rows: depth.saturating_mul(geometry.taps()).saturating_add(usize::from(in_quads)),
        }
    }

    pub fn bytes(&self) -> usize {
        [self.geometry.groups, self.geometry.lanes, self.rows]
            .into_iter()
            .fold(self.source_step, usize::saturating_mul)
    }

    /// Where the panel that starts at this lane is.
    pub fn offset(&self, group: usize, lane: usize) -> usize {
        (group * self.geometry.lanes + lane) * self.rows * self.source_step
    }

    /// The strides of so many rows for each tap, in the order of [`Geometry::filter`].
    pub fn strides(&self, lanes: usize, depth: usize) -> [isize; AXES] {
        let [_, a, b, c] = self.geometry.filter(1);
        let [a, b, c, row] = packed([a, b, c, depth], lanes * self.source_step);
        [row, a, b, c]
    }

    /// The sum of each lane's weights, in a panel of quads.
    pub fn totals(&self, panel: *const u8, lanes: usize) -> *const i32 {
        panel.cast::<i32>().wrapping_add((self.rows - 1) * lanes)
    }

    /// # Safety
    /// As for [`wootz_core::Executable::pack`].
    pub unsafe fn pack(&self, machine: &Machine, weights: *const u8, to: *mut u8) -> Result<()> {
        let Geometry { groups, lanes, .. } = self.geometry;
        let panels = lanes.div_ceil(self.width);
        let job = machine.team.job(groups * panels, self.bytes() as f64 / 8.0, 0);
        // SAFETY: these are only pointers.
        let shared = unsafe { Shared::new((weights, to)) };
        machine.team.run(job, &|worker| {
            let &(weights, to) = shared.get();
            while let Some(task) = worker.claim() {
                for step in job.steps_of(task, groups * panels) {
                    let (group, lanes) = (step / panels, piece(step % panels, self.width, lanes));
                    // SAFETY: each panel has a place of its own.
                    unsafe {
                        let to = to.add(self.offset(group, lanes.start));
                        match (self.dtype, self.form) {
                            (DType::I32, _) => self.pack_quads(machine, weights, group, lanes, to),
                            (_, Form::Dots) => self.pack_registers(weights, group, lanes, to),
                            _ => self.pack_block(weights, group, lanes, 0..self.depth, to),
                        }
                    }
                }
            }
        })
    }

    /// All that decides where a weight goes.
    pub fn name(&self) -> String {
        let Geometry { direction, lanewise, .. } = self.geometry;
        format!("{direction:?} {lanewise} {} {}x{}", self.dtype, self.width, self.source_step)
    }

    /// # Safety
    /// As for [`wootz_core::Executable::unpack`].
    pub unsafe fn unpack(&self, machine: &Machine, from: *const u8, weights: *mut u8) {
        let Geometry { groups, lanes, depth, .. } = self.geometry;
        let held = if self.dtype == DType::I32 { self.weights.dtype } else { self.dtype };
        let (mover, channels) =
            (Mover::new(machine.isa, held, self.weights.dtype), self.source_step / held.size());
        let mut strides = self.weights.axes;
        strides[0] = strides[0].wrapping_mul(channels as isize);
        let panels = lanes.div_ceil(self.width);
        for step in 0..groups * panels {
            let (group, lanes) = (step / panels, piece(step % panels, self.width, lanes));
            let (mut panel, mut flipped) =
                (from.wrapping_add(self.offset(group, lanes.start)), vec![]);
            let along = Leg::new(lanes.len(), self.source_step as isize, self.weights.channel);
            // SAFETY: the panel has that many bytes, and each weight goes back to where it came from.
            unsafe {
                if held == DType::U8 {
                    flipped.extend(from_raw_parts(panel, lanes.len() * self.rows * QUAD));
                    bytes::flip(machine.isa, &mut flipped);
                    panel = flipped.as_ptr();
                }
                for channel in 0..channels.min(depth) {
                    let extents = self.geometry.filter((depth - channel).div_ceil(channels));
                    mover.run(
                        panel.add(channel * held.size()),
                        weights.offset(self.weights.offset(group, lanes.start, [channel, 0, 0, 0])),
                        legs(along, extents, self.strides(lanes.len(), self.depth), strides),
                    );
                }
            }
        }
    }

    /// Packs the rows of some source channels of a panel of real numbers.
    ///
    /// # Safety
    /// The weights have these channels, and `to` has room for them.
    pub unsafe fn pack_block(
        &self,
        weights: *const u8,
        group: usize,
        lanes: Range<usize>,
        depth: Range<usize>,
        to: *mut u8,
    ) {
        let (size, extents) = (self.dtype.size(), self.geometry.filter(depth.len()));
        let from = weights.wrapping_offset(self.weights.offset(
            group,
            lanes.start,
            [depth.start, 0, 0, 0],
        ));
        let channels = Leg::new(lanes.len(), self.weights.channel, size as isize);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.mover.run(
                from,
                to,
                legs(channels, extents, self.weights.axes, self.strides(lanes.len(), depth.len())),
            )
        }
    }

    /// # Safety
    /// As for [`Self::pack_block`], with a whole panel whose channels are whole registers.
    unsafe fn pack_registers(
        &self,
        weights: *const u8,
        group: usize,
        lanes: Range<usize>,
        to: *mut u8,
    ) {
        let (size, mut strides) = (self.dtype.size(), self.weights.axes);
        let channels = Leg::new(self.source_step / size, strides[0], size as isize);
        strides[0] = strides[0].wrapping_mul(channels.extent as isize);
        let places = self.strides(lanes.len(), self.depth);
        let legs = legs(channels, self.geometry.filter(self.depth), strides, places);
        for (index, lane) in lanes.enumerate() {
            let from = weights.wrapping_offset(self.weights.offset(group, lane, [0; AXES]));
            // SAFETY: each lane has a register of its own in every row.
            unsafe { self.mover.run(from, to.add(index * self.source_step), legs) };
        }
    }

    /// # Safety
    /// As for [`Self::pack_block`], with a whole panel.
    unsafe fn pack_quads(
        &self,
        machine: &Machine,
        weights: *const u8,
        group: usize,
        lanes: Range<usize>,
        to: *mut u8,
    ) {
        let from = weights.wrapping_offset(self.weights.offset(group, lanes.start, [0; 4]));
        let (count, [channel, taps @ ..]) = (self.rows * lanes.len(), self.weights.axes);
        let places = self.strides(lanes.len(), self.depth);
        let strides = [channel.wrapping_mul(QUAD as isize), taps[0], taps[1], taps[2]];
        let is_unsigned = self.weights.dtype == DType::U8;
        // SAFETY: each byte of the weights goes to its place in the panel, which is filled first.
        unsafe {
            // The channels that fill up the last quad have no weight.
            to.write_bytes(if is_unsigned { 0x80 } else { 0 }, count * QUAD);
            for byte in 0..QUAD.min(self.geometry.depth) {
                let extents = self.geometry.filter((self.geometry.depth - byte).div_ceil(QUAD));
                let channels = Leg::new(lanes.len(), self.weights.channel, QUAD as isize);
                self.mover.run(
                    from.offset(byte as isize * channel),
                    to.add(byte),
                    legs(channels, extents, strides, places),
                );
            }
            if is_unsigned {
                bytes::flip(machine.isa, from_raw_parts_mut(to, count * QUAD));
            }
            bytes::total_weights(machine.isa, from_raw_parts_mut(to.cast(), count), lanes.len());
        }
    }
}
