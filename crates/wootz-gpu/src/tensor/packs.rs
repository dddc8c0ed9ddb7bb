//! How wide a pack each operand allows along an axis.

use wootz_core::tensor::{Mode, nearness};

use crate::kernel::{Access, Operands, Slot};

/// The most that one instruction moves.
pub(super) const PACK_BYTES: usize = 16;
const MAX_WIDTH: usize = 8;

/// The greatest power of two that divides a number, up to [`MAX_WIDTH`].
pub(super) fn dividing_width(number: usize) -> usize {
    1 << (number | MAX_WIDTH).trailing_zeros()
}

/// The widest pack for each way of reaching one operand; 0 where there is none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Widths {
    packed: usize,
    broadcast: usize,
    strided: usize,
    element_bytes: usize,
}

impl Widths {
    /// Packs lie along `axes[along]`. `axes` holds every loop of the launch.
    pub fn new(
        slot: &Slot,
        stride: impl Fn(&Mode) -> isize,
        axes: &[&[Mode]],
        along: usize,
    ) -> Self {
        let (axis, element_bytes) = (axes[along], slot.dtype.size());
        // A pack may straddle modes that continue one another.
        let (run, joined) = contiguous_prefix(axis, &stride);
        let others = axes
            .iter()
            .enumerate()
            .flat_map(|(index, axis)| &axis[if index == along { joined } else { 0 }..]);
        let common = others.fold(run, |common, mode| common | stride(mode).unsigned_abs());
        let by_alignment =
            if slot.alignment >= PACK_BYTES { MAX_WIDTH } else { slot.alignment / element_bytes };
        let still = axis.iter().take_while(|mode| stride(mode) == 0);
        Self {
            packed: dividing_width(common).min(by_alignment),
            broadcast: dividing_width(still.map(|mode| mode.extent).product()),
            strided: dividing_width(axis.first().map_or(1, |mode| mode.extent)),
            element_bytes,
        }
    }

    pub fn of_input(operands: &Operands, input: usize, axes: &[&[Mode]], along: usize) -> Self {
        Self::new(&operands.inputs[input], |mode| mode.inputs[input], axes, along)
    }

    pub fn of_output(operands: &Operands, axes: &[&[Mode]], along: usize) -> Self {
        Self::new(&operands.output, |mode| mode.output, axes, along)
    }

    /// The width that moves most in one instruction.
    pub fn natural(self) -> usize {
        self.packed.min(PACK_BYTES / self.element_bytes).max(1)
    }

    /// The widest that can be reached in any way.
    pub fn widest(self) -> usize {
        self.packed.max(self.broadcast).max(self.strided)
    }

    /// For a width up to [`Self::widest`].
    pub fn access(self, width: usize) -> Access {
        match width {
            _ if width <= self.packed => Access::Packed,
            _ if width <= self.broadcast && width > 1 => Access::Broadcast,
            _ => Access::Strided,
        }
    }

    /// The loads or stores for one pack.
    pub fn instructions(self, width: usize) -> usize {
        match self.access(width) {
            Access::Packed => (width * self.element_bytes).div_ceil(PACK_BYTES),
            Access::Broadcast => 1,
            Access::Strided | Access::Turned => width,
        }
    }
}

/// The widest pack of a factor that lies wholly on one side of its bounds.
pub(super) fn widest_within_bounds(
    operands: &Operands,
    factor: usize,
    axes: &[&[Mode]],
    along: usize,
) -> usize {
    operands.bounds[factor].as_ref().map_or(MAX_WIDTH, |bounds| {
        Widths::of_input(operands, bounds.coordinates, axes, along).broadcast
    })
}

/// How many elements, and modes, at the start of an axis lie side by side.
pub(super) fn contiguous_prefix(axis: &[Mode], stride: impl Fn(&Mode) -> isize) -> (usize, usize) {
    let (mut run, mut modes) = (1, 0);
    while axis.get(modes).is_some_and(|mode| stride(mode) == run as isize) {
        run *= axis[modes].extent;
        modes += 1;
    }
    (run, modes)
}

/// The shortest of some modes' strides, by [`nearness`].
pub(super) fn nearest(modes: &[Mode], stride: impl Fn(&Mode) -> isize) -> usize {
    modes.iter().map(|mode| nearness(stride(mode))).min().unwrap_or(usize::MAX)
}

/// The input, among these, with the most bytes.
pub(super) fn largest_input(
    inputs: &[usize],
    operands: &Operands,
    axes: &[&[Mode]],
) -> Option<usize> {
    let bytes = |input: usize| {
        super::cost::operand_bytes(
            axes,
            |mode| mode.inputs[input],
            operands.inputs[input].dtype.size(),
        )
    };
    inputs.iter().copied().rev().max_by(|&a, &b| bytes(a).total_cmp(&bytes(b)))
}
