//! A fold cut into splits: each writes its result to the workspace, and a last launch joins them
//! in a fixed order.

use wootz_core::tensor::{MAX_INPUTS, Mode, Reduction, fuse, volume};
use wootz_core::{BinaryOp, Expr};

use super::cost::{L2_RATE, LAUNCH_CYCLES, MEMORY_LATENCY};
use super::{Search, reduce};
use crate::kernel::Operands;
use crate::plan::Recipe;
use crate::target::Target;

/// Keeps the splits' offsets within 32 bits.
const MAX_ELEMENTS: usize = 1 << 30;

/// The most splits whose results fit, for an output of this many elements; at least 1.
pub(crate) fn most_splits(operands: &Operands, outputs: usize) -> usize {
    if operands.inputs.len() == MAX_INPUTS {
        return 1;
    }
    (operands.room_for(operands.arithmetic.dtype()).min(MAX_ELEMENTS) / outputs).max(1)
}

/// What the last launch costs.
pub(super) fn join_cycles(
    operands: &Operands,
    outputs: usize,
    splits: usize,
    target: &Target,
) -> f64 {
    if splits == 1 {
        return 0.0;
    }
    let bytes = (outputs * splits * operands.arithmetic.dtype().size()) as f64;
    LAUNCH_CYCLES + 2.0 * MEMORY_LATENCY + 2.0 * bytes / (L2_RATE * target.multiprocessors as f64)
}

/// The splits' results, packed in the output's order, one split after another.
pub(crate) struct Partials {
    /// For the splits' launch, which writes to the workspace.
    pub operands: Operands,
    /// Elements from one split's results to the next's.
    pub stride: usize,
    kept: Vec<Mode>,
    splits: usize,
}

impl Partials {
    /// `kept` holds every mode of the output.
    pub fn new(operands: &Operands, mut kept: Vec<Mode>, splits: usize) -> Self {
        kept.sort_by_key(|mode| mode.output);
        let (mut operands, stride) = (operands.clone(), volume(&kept));
        operands.output = operands.claim(operands.arithmetic.dtype(), stride * splits);
        Self { operands, stride, kept, splits }
    }

    fn packed_stride(&self, mode: &Mode) -> isize {
        let faster = self.kept.partition_point(|other| other.output < mode.output);
        if mode.output == 0 { 0 } else { volume(&self.kept[..faster]) as isize }
    }

    /// The same loops, writing to the workspace.
    pub fn redirect(&self, modes: &[Mode]) -> Vec<Mode> {
        modes.iter().map(|mode| Mode { output: self.packed_stride(mode), ..*mode }).collect()
    }

    /// The last launch. `whole` holds the real output.
    pub fn join(
        &self,
        whole: &Operands,
        fold: BinaryOp,
        epilogue: &Expr,
        target: &Target,
    ) -> Recipe {
        let (slot, read) = (whole.inputs.len(), epilogue.inputs());
        let mut operands = Operands { scratch: 0..0, bounds: [None, None], ..whole.clone() };
        operands.inputs.push(self.operands.output);
        let with_partials = |mode: &Mode| {
            let mut inputs =
                std::array::from_fn(
                    |input| if read.contains(&input) { mode.inputs[input] } else { 0 },
                );
            inputs[slot] = self.packed_stride(mode);
            Mode { inputs, ..*mode }
        };
        let mut kept = self.kept.iter().map(with_partials).collect();
        fuse(&mut kept);
        let mut across = Mode { extent: self.splits, ..Mode::UNIT };
        across.inputs[slot] = self.stride as isize;
        let work = Reduction {
            kept,
            folded: vec![across],
            fold,
            term: Expr::Input(slot),
            epilogue: epilogue.clone(),
        };
        let recipe = reduce::candidates(work, operands, Search::quick(target))[0].recipe();
        Recipe {
            workspace: self.operands.scratch.start,
            name: format!("a join of {} splits", self.splits),
            ..recipe
        }
    }
}
