//! Packed weights: for each group and panel of lanes, a row for each source channel and tap.

use std::ops::Range;
use std::slice::from_raw_parts_mut;

use wootz_core::{DType, Result};

use super::bytes::{self, QUAD};
use super::geometry::{Geometry, View, packed, piece};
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
    /// The source's channels, or quads of them.
    pub depth: usize,
    /// Quads are followed by a row of totals.
    rows: usize,
}

impl Panels {
    pub fn new(machine: &Machine, geometry: &Geometry, weights: View, tiles: &Tiles) -> Self {
        let in_quads = tiles.dtype == DType::I32;
        let depth = geometry.depth.div_ceil(if in_quads { QUAD } else { 1 });
        Self {
            geometry: geometry.clone(),
            weights,
            mover: Mover::new(
                machine.isa,
                weights.dtype,
                if in_quads { weights.dtype } else { tiles.dtype },
            ),
            width: tiles.width(),
            dtype: tiles.dtype,
            depth,
            rows: depth.saturating_mul(geometry.taps()).saturating_add(usize::from(in_quads)),
        }
    }

    pub fn bytes(&self) -> usize {
        [self.geometry.groups, self.geometry.lanes, self.rows]
            .into_iter()
            .fold(self.dtype.size(), usize::saturating_mul)
    }

    /// Where the panel that starts at this lane is.
    pub fn offset(&self, group: usize, lane: usize) -> usize {
        (group * self.geometry.lanes + lane) * self.rows * self.dtype.size()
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
                        match self.dtype {
                            DType::I32 => self.pack_quads(machine, weights, group, lanes, to),
                            _ => self.pack_block(weights, group, lanes, 0..self.depth, to),
                        }
                    }
                }
            }
        })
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
                legs(channels, extents, self.weights.axes, packed(extents, lanes.len() * size)),
            )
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
        let places = packed(self.geometry.filter(self.depth), lanes.len() * QUAD);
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
