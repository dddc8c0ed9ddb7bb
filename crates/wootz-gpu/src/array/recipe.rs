//! The steps that an array problem takes, while they are being chosen. Nothing here needs a GPU.

use wootz_core::array::{ArrayProblem, Role};
use wootz_core::tensor::{Formula, TensorProblem};
use wootz_core::{DType, Expr, Precision, Result};

use super::call::{Call, Parameter};
use super::place::{Address, Array, Base};
use crate::kernel::Kernel;
use crate::target::Target;

/// Arrays in the workspace start at multiples of this.
pub(super) const SCRATCH_ALIGNMENT: usize = 256;
const CLEAR_THREADS: usize = 256;

pub(super) enum Step {
    Launch { kernel: Kernel, blocks: usize, parameter: Parameter },
    Tensor { problem: Box<TensorProblem>, input: Address, output: Address },
}

pub(crate) struct Recipe<'a> {
    pub(super) problem: &'a ArrayProblem,
    pub(super) target: &'a Target,
    pub(super) steps: Vec<Step>,
    /// The bytes of the workspace that are taken.
    pub workspace: usize,
    pub(super) notes: Vec<String>,
    candidate: usize,
    pub(super) candidate_count: usize,
}

impl<'a> Recipe<'a> {
    pub(super) fn empty(problem: &'a ArrayProblem, target: &'a Target, candidate: usize) -> Self {
        let (steps, notes) = Default::default();
        Self { problem, target, steps, workspace: 0, notes, candidate, candidate_count: 1 }
    }

    /// Tells this candidate from the problem's others, in words that people can read.
    pub fn name(&self) -> String {
        self.notes.join("; ")
    }

    pub fn candidate_count(&self) -> usize {
        self.candidate_count
    }

    /// Adds a phrase to the name.
    pub(super) fn note(&mut self, phrase: impl Into<String>) {
        self.notes.push(phrase.into());
    }

    /// The configuration for the candidate that was asked for. The default is first.
    pub(super) fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        self.candidate_count = self.candidate_count.max(choices.len());
        choices[self.candidate.min(choices.len() - 1)].clone()
    }

    pub(super) fn find_input(&self, role: Role) -> Option<Array> {
        let input = self.problem.find_input(role)?;
        Some(Array::new(Base::Input(input.index), input, self.problem.rows()))
    }

    pub(super) fn find_output(&self, role: Role) -> Option<Array> {
        let output = self.problem.find_output(role)?;
        Some(Array::new(Base::Output(output.index), output, self.problem.rows()))
    }

    pub(super) fn input(&self, role: Role) -> Array {
        self.find_input(role).expect("required inputs were checked for")
    }

    pub(super) fn output(&self, role: Role) -> Array {
        self.find_output(role).expect("required outputs were checked for")
    }

    /// The begins and the ends of the segments, if there are any.
    pub(super) fn segments(&self) -> Option<[Array; 2]> {
        Some([self.find_input(Role::Begins)?, self.find_input(Role::Ends)?])
    }

    /// Takes uninitialised room for `len` items of `width` elements. Each array follows the last.
    pub(super) fn scratch(&mut self, dtype: DType, width: usize, len: usize) -> Array {
        let address = Address { base: Base::Workspace, offset: self.workspace as isize };
        self.workspace += (dtype.size() * width * len).next_multiple_of(SCRATCH_ALIGNMENT);
        Array::packed(address, dtype, width, len)
    }

    /// Takes room for a packed copy of an array.
    pub(super) fn scratch_like(&mut self, array: &Array) -> Array {
        let extents: Vec<_> = array.rows.iter().map(|&(extent, _)| extent).collect();
        self.scratch(array.dtype, array.width, array.row_count() * array.len)
            .cut_into(&extents, array.len)
    }

    /// The bytes of the workspace that may still be taken.
    pub(super) fn room(&self) -> usize {
        self.problem.workspace_limit().saturating_sub(self.workspace + SCRATCH_ALIGNMENT)
    }

    /// Queues a kernel, unless there are no blocks.
    pub(super) fn launch(&mut self, call: Call, blocks: usize) {
        if blocks > 0 {
            let (kernel, parameter) = call.finish();
            self.steps.push(Step::Launch { kernel, blocks, parameter });
        }
    }

    /// Zeroes the scratch arrays from `first` to `last`, in one launch.
    pub(super) fn clear(&mut self, first: &Array, last: &Array) {
        let bytes =
            (last.address.offset - first.address.offset) as usize + last.len * last.item_bytes();
        let (words, packs) = (Array::packed(first.address, DType::U32, 1, 0), bytes.div_ceil(16));
        let call = Call::new("wootz_clear", "clear.cuh", CLEAR_THREADS);
        let blocks = packs.div_ceil(CLEAR_THREADS).min(8 * self.target.multiprocessors);
        self.launch(call.pointer("words", &words).number("count", packs), blocks);
    }

    /// Has the tensor engines map or reduce one array into another. A reduction folds each row.
    /// They take their scratch after everything here.
    pub(super) fn tensor(&mut self, formula: Formula, from: &Array, to: &Array) -> Result<()> {
        let output = to.tensor(matches!(formula, Formula::Map { .. }))?;
        let problem =
            TensorProblem::new(vec![from.tensor(true)?], output, formula, Precision::Full)?;
        self.steps.push(Step::Tensor {
            problem: problem.into(),
            input: from.address,
            output: to.address,
        });
        Ok(())
    }

    /// Copies every bit, between any two layouts of one shape.
    pub(super) fn copy(&mut self, from: &Array, to: &Array) -> Result<()> {
        let [from, to] = Array::opaque([from.clone(), to.clone()]);
        self.tensor(Formula::Map { value: Expr::Input(0) }, &from, &to)
    }
}
