//! One thread's view of one factor: the box that it holds, ready for the kernels.

use super::config::{COLUMNS, ROWS, Side};

use super::Tiled;
use super::ahead::Ahead;
use crate::matrix::pack::Parcel;
use crate::matrix::space::{Bump, Tables, Walk};

/// A box of a factor in one batch.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub origin: *const u8,
    pub block: usize,
    pub depth_block: usize,
}

pub(super) struct Factor<'a> {
    plan: &'a Tiled,
    side: usize,
    free: Tables<'a>,
    depth: Tables<'a>,
    /// This thread's own room for a packed box.
    buffer: *mut u8,
    operator_scratch: *mut u8,
    held: Option<Place>,
    /// Where each slot of the box starts.
    pub slots: *mut *const u8,
    /// The offset of each step along K, for kernels that read factors in place.
    pub steps: *const isize,
}

impl<'a> Factor<'a> {
    pub fn new(plan: &'a Tiled, side: usize, room: &mut Bump) -> Self {
        let config = &plan.config;
        let walk = Walk::input(&plan.types, config.sides[side].input);
        let shared = side != config.streamed && config.slab.is_some();
        let packs = !shared && (!config.sides[side].in_place || side == ROWS);
        Self {
            plan,
            side,
            free: Tables::new(walk, &config.sides[side].space, room),
            depth: Tables::new(walk, &config.depth, room),
            buffer: room.take(if packs { config.packed_bytes(side) } else { 0 }),
            operator_scratch: room
                .take(plan.operators[side].as_ref().map_or(0, |program| program.scratch_size())),
            held: None,
            slots: room.take(config.sides[side].slots()),
            steps: std::ptr::null(),
        }
    }

    fn shape(&self) -> &'a Side {
        &self.plan.config.sides[self.side]
    }

    /// # Safety
    /// The factor's room is real memory, and the place is in the operand; here and below.
    unsafe fn seek(&mut self, place: Place) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.free.seek(&self.shape().space.block(place.block));
            self.depth.seek(&self.plan.config.depth.block(place.depth_block));
        }
    }

    /// Packs a box and applies the factor's operator. `to` has room for it.
    pub unsafe fn pack(&mut self, place: Place, to: *mut u8) {
        let (plan, width) = (self.plan, self.shape().width);
        let slot_stride = plan.config.slot_stride(self.side);
        // SAFETY: the caller's promise is passed on; the operator stays inside each slot.
        unsafe {
            self.seek(place);
            let parcel = Parcel {
                from: place.origin,
                side: self.free.views(),
                depth: self.depth.views(),
                to,
                width,
                slot_stride,
            };
            plan.packers[self.side].pack(&parcel);
            if let Some(operator) = &plan.operators[self.side] {
                let (operator, unread) = (operator.bind(&[]), [std::ptr::null(); _]);
                for slot in 0..self.free.slots(width) {
                    let slot = to.add(slot * slot_stride);
                    operator.evaluate(
                        &unread,
                        slot,
                        slot,
                        self.depth.len() * width,
                        self.operator_scratch,
                    );
                }
            }
            if let Some(reform) = plan.reforms[self.side] {
                for slot in 0..self.free.slots(width) {
                    reform(to.add(slot * slot_stride), self.depth.len(), width);
                }
            }
        }
    }

    /// Points the slots at a box that is packed already.
    pub unsafe fn point_at(&mut self, packed: *const u8) {
        let (config, shape) = (&self.plan.config, self.shape());
        let slot_stride = config.slot_stride(self.side);
        for slot in 0..shape.slots() {
            // SAFETY: the table has an entry for each slot.
            unsafe { self.slots.add(slot).write(packed.wrapping_add(slot * slot_stride)) };
        }
        self.steps = self.plan.packed_steps[self.side].as_ptr();
    }

    /// Makes a box ready, unless it is the one held.
    pub unsafe fn load(&mut self, place: Place) {
        if self.held.replace(place) == Some(place) {
            return;
        }
        let width = self.shape().width;
        // SAFETY: the caller's promise is passed on, and the buffer holds a box if one is packed.
        unsafe {
            if self.shape().in_place {
                self.seek(place);
                let inner = &self.free.inner;
                // Kernels can mask the last vector of a tile's rows, and no other.
                let whole = self.free.outer.offsets().len() == 1
                    || inner.offsets().len().is_multiple_of(width);
                if self.side == COLUMNS || whole && inner.view().is_contiguous_in(width) {
                    return self.point_in_place(place.origin);
                }
            }
            self.pack(place, self.buffer);
            self.point_at(self.buffer);
        }
    }

    /// A slot of rows starts at its first element, and one of columns where the entries of
    /// [`Self::column_offsets`] count from.
    unsafe fn point_in_place(&mut self, origin: *const u8) {
        let width = self.shape().width;
        self.steps = self.depth.inner.offsets().as_ptr();
        let mut slot = self.slots;
        for outer in self.free.outer.offsets() {
            for inner in self.free.inner.offsets().iter().step_by(width) {
                let offset = outer + if self.side == ROWS { *inner } else { 0 };
                // SAFETY: the table has an entry for each slot.
                unsafe {
                    slot.write(origin.wrapping_offset(offset));
                    slot = slot.add(1);
                }
            }
        }
    }

    /// The offsets of a slot's columns, from the held box's inner index `first` on.
    #[inline]
    pub fn column_offsets(&self, first: usize) -> *const isize {
        match self.shape().in_place {
            true => self.free.inner.offsets().as_ptr().wrapping_add(first),
            false => self.plan.packed_columns.as_ptr(),
        }
    }
}

/// Finds the lines of a box that a [`Factor`] will load next.
pub(super) struct Scout<'a> {
    plan: &'a Tiled,
    side: &'a Side,
    free: Tables<'a>,
    depth: Tables<'a>,
}

impl<'a> Scout<'a> {
    pub fn new(plan: &'a Tiled, side: usize, room: &mut Bump) -> Self {
        let side = &plan.config.sides[side];
        let walk = Walk::input(&plan.types, side.input);
        let (free, depth) =
            (Tables::new(walk, &side.space, room), Tables::new(walk, &plan.config.depth, room));
        Self { plan, side, free, depth }
    }

    /// # Safety
    /// The scout's and the list's rooms are real memory, and the place is in the operand.
    pub unsafe fn list(&mut self, place: Place, ahead: &mut Ahead) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.free.seek(&self.side.space.block(place.block));
            self.depth.seek(&self.plan.config.depth.block(place.depth_block));
            ahead.add(
                place.origin,
                self.plan.types.inputs[self.side.input].size(),
                self.free.views(),
                self.depth.views(),
            );
        }
    }
}
