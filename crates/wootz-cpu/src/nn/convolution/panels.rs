//! Packed weights: for each group, panel of lanes and block of source channels, a row for each tap
//! and channel. A sweep reads them in that order.

use std::iter::repeat;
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

/// With fewer channels, a block's runs of steps would be too short.
const FEW_CHANNELS: usize = 64;

pub(super) struct Panels {
    geometry: Geometry,
    weights: View,
    mover: Mover,
    width: usize,
    dtype: DType,
    form: Form,
    /// The rows of a tap: the source's channels, or quads or registers of them.
    pub depth: usize,
    /// How much of the depth is summed at once.
    pub block: usize,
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
        let (depth, source_step) = (geometry.depth.div_ceil(channels), channels * held.size());
        let row_bytes =
            geometry.taps().saturating_mul(tiles.width.min(geometry.lanes) * source_step);
        // Nothing prefetches a sweep's first block, so blocks are small.
        let fitting = |share: usize| machine.caches.l2 / share / row_bytes.max(1);
        let most = if in_quads { depth } else { fitting(8).max(fitting(2).min(FEW_CHANNELS)) };
        Self {
            geometry: geometry.clone(),
            weights,
            mover: Mover::new(machine.isa, weights.dtype, held),
            width: tiles.width,
            dtype: tiles.dtype,
            form: tiles.form,
            depth,
            block: depth.div_ceil(depth.div_ceil(most.max(1)).max(1)).max(1),
            source_step,
            rows: depth.saturating_mul(geometry.taps()).saturating_add(usize::from(in_quads)),
        }
    }

    pub fn bytes(&self) -> usize {
        [self.geometry.groups, self.geometry.lanes, self.rows]
            .into_iter()
            .fold(self.source_step, usize::saturating_mul)
    }

    /// Where the panel that starts at this lane is.
    fn offset(&self, group: usize, lane: usize) -> usize {
        (group * self.geometry.lanes + lane) * self.rows * self.source_step
    }

    /// The parts of the depth. There is at least one.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let Self { block, depth, .. } = *self;
        (0..depth.div_ceil(block).max(1)).map(move |index| piece(index, block, depth))
    }

    /// The bytes of so many lanes and so much of the depth.
    pub fn block_bytes(&self, lanes: usize, depth: usize) -> usize {
        self.geometry.taps().saturating_mul(depth * lanes * self.source_step)
    }

    /// Where the block that starts at this depth is.
    pub fn block_offset(&self, group: usize, lanes: &Range<usize>, depth: usize) -> usize {
        self.offset(group, lanes.start) + self.block_bytes(lanes.len(), depth)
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
                    for (depth, lanes) in self.blocks().zip(repeat(lanes)) {
                        // SAFETY: each block has a place of its own.
                        unsafe {
                            let to = to.add(self.block_offset(group, &lanes, depth.start));
                            match (self.dtype, self.form) {
                                (DType::I32, _) => {
                                    self.pack_quads(machine, weights, group, lanes, to)
                                }
                                (_, Form::Dots) => {
                                    self.pack_registers(weights, group, lanes, depth, to)
                                }
                                _ => self.pack_block(weights, group, lanes, depth, to),
                            }
                        }
                    }
                }
            }
        })
    }

    /// All that decides where a weight goes.
    pub fn name(&self) -> String {
        let Geometry { direction, lanewise, .. } = self.geometry;
        let Self { dtype, width, source_step, block, .. } = self;
        format!("{direction:?} {lanewise} {dtype} {width}x{source_step}x{block}")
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
        for (step, rows) in (0..groups * panels).flat_map(|step| repeat(step).zip(self.blocks())) {
            let (group, lanes) = (step / panels, piece(step % panels, self.width, lanes));
            let (mut panel, mut flipped) =
                (from.wrapping_add(self.block_offset(group, &lanes, rows.start)), vec![]);
            let sources = rows.start * channels..depth.min(rows.end * channels);
            let along = Leg::new(lanes.len(), self.source_step as isize, self.weights.channel);
            // SAFETY: the panel has that many bytes, and each weight goes back to where it came from.
            unsafe {
                if held == DType::U8 {
                    flipped.extend(from_raw_parts(panel, lanes.len() * self.rows * QUAD));
                    bytes::flip(machine.isa, &mut flipped);
                    panel = flipped.as_ptr();
                }
                for (index, channel) in sources.clone().take(channels).enumerate() {
                    let extents = self.geometry.filter((sources.end - channel).div_ceil(channels));
                    mover.run(
                        panel.add(index * held.size()),
                        weights.offset(self.weights.offset(group, lanes.start, [channel, 0, 0, 0])),
                        legs(along, extents, self.strides(lanes.len(), rows.len()), strides),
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
    /// As for [`Self::pack_block`], with a depth that counts whole registers.
    unsafe fn pack_registers(
        &self,
        weights: *const u8,
        group: usize,
        lanes: Range<usize>,
        depth: Range<usize>,
        to: *mut u8,
    ) {
        let (size, mut strides) = (self.dtype.size(), self.weights.axes);
        let channels = Leg::new(self.source_step / size, strides[0], size as isize);
        strides[0] = strides[0].wrapping_mul(channels.extent as isize);
        let (places, corner) =
            (self.strides(lanes.len(), depth.len()), [depth.start * channels.extent, 0, 0, 0]);
        let legs = legs(channels, self.geometry.filter(depth.len()), strides, places);
        for (index, lane) in lanes.enumerate() {
            let from = weights.wrapping_offset(self.weights.offset(group, lane, corner));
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
