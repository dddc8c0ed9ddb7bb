//! The operands of one launch, which may be the problem's own or lie in its workspace.

use std::ops::Range;
use std::rc::Rc;

use wootz_core::tensor::Canonical;
use wootz_core::{Arithmetic, DType, Precision};

use super::Sliding;

/// Workspace operands start at multiples of this.
const SCRATCH_ALIGNMENT: usize = 256;

/// Which of a run's pointers an operand is reached from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Input(usize),
    Output,
    Workspace,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub dtype: DType,
    /// In bytes, of the address where the loops start.
    pub alignment: usize,
    pub base: Base,
    /// In bytes, from the base.
    pub offset: isize,
}

impl Slot {
    /// The same operand, starting this many elements on.
    pub fn advanced(self, elements: isize) -> Self {
        let shift = elements * self.dtype.size() as isize;
        let alignment = 1 << (shift as usize | self.alignment).trailing_zeros();
        Self { alignment, offset: self.offset + shift, ..self }
    }
}

/// The edges of a factor that a window slides over, as `Bounds` in nest.cuh tests them.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    /// The input, never read, whose strides move the coordinates.
    pub coordinates: usize,
    pub origin: isize,
    pub last: isize,
    pub signs: isize,
    /// If Hopper's copy engine can read the windows.
    pub sliding: Option<Rc<Sliding>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Operands {
    pub inputs: Vec<Slot>,
    pub output: Slot,
    /// Of inputs 0 and 1.
    pub bounds: [Option<Bounds>; 2],
    pub arithmetic: Arithmetic,
    pub precision: Precision,
    /// The bytes of the workspace that nothing has claimed.
    pub scratch: Range<usize>,
}

impl Operands {
    pub fn new(Canonical { types, origin, .. }: &Canonical, workspace_limit: usize) -> Self {
        let slot = |dtype, alignment, base| Slot { dtype, alignment, base, offset: 0 };
        let input =
            |(index, &dtype)| slot(dtype, origin.input_alignments[index], Base::Input(index));
        Self {
            inputs: types.inputs.iter().enumerate().map(input).collect(),
            output: slot(types.output, origin.output_alignment, Base::Output),
            bounds: [None, None],
            arithmetic: types.arithmetic,
            precision: types.precision,
            scratch: 0..workspace_limit / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT,
        }
    }

    /// Takes room in the workspace, which the caller has seen to be there.
    pub fn claim(&mut self, dtype: DType, elements: usize) -> Slot {
        let offset = self.scratch.start as isize;
        self.scratch.start += (elements * dtype.size()).next_multiple_of(SCRATCH_ALIGNMENT);
        Slot { dtype, alignment: 16, base: Base::Workspace, offset }
    }

    /// How many more elements the workspace has room for.
    pub fn room_for(&self, dtype: DType) -> usize {
        self.scratch.len() / dtype.size()
    }
}
