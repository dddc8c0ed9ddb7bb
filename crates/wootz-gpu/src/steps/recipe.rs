//! The steps that a problem takes, while they are being chosen. Nothing here needs a GPU.

use wootz_core::tensor::{Formula, TensorProblem};
use wootz_core::{DType, Expr, Precision, Problem, Result};

use super::call::{Call, Parameter};
use super::place::{Address, Array, Base};
use crate::kernel::Kernel;
use crate::target::Target;

/// Arrays in the workspace start at multiples of this.
pub(crate) const SCRATCH_ALIGNMENT: usize = 256;
const CLEAR_THREADS: usize = 256;

pub(crate) enum Step {
    Launch {
        kernel: Kernel,
        blocks: usize,
        parameter: Parameter,
    },
    Nested {
        problem: Box<Problem>,
        inputs: Vec<Address>,
        outputs: Vec<Address>,
    },
    /// Launches of the tensor engines, whose slots count from these addresses.
    Engines {
        recipe: crate::plan::Recipe,
        inputs: Vec<Address>,
        output: Address,
    },
}

/// A kind of problem that is planned in this way.
pub(crate) trait Stepwise: std::fmt::Display + Sized {
    fn moved_bytes(&self) -> usize;

    fn most_workspace(&self) -> usize;

    fn add_steps(recipe: &mut Recipe<'_, Self>) -> Result<()>;
}

pub(crate) struct Recipe<'a, P> {
    pub(crate) problem: &'a P,
    pub(crate) target: &'a Target,
    pub(crate) steps: Vec<Step>,
    /// The bytes of the workspace that are taken.
    pub workspace: usize,
    /// What puts a convolution's weights into their packed form.
    pub(crate) packing: Option<TensorProblem>,
    pub(crate) notes: Vec<String>,
    candidate: usize,
    pub(crate) candidate_count: usize,
}

impl<'a, P: Stepwise> Recipe<'a, P> {
    /// Past the last candidate means the last.
    pub fn select(problem: &'a P, target: &'a Target, candidate: usize) -> Result<Self> {
        let (steps, notes) = Default::default();
        let mut recipe = Self {
            problem,
            target,
            steps,
            workspace: 0,
            packing: None,
            notes,
            candidate,
            candidate_count: 1,
        };
        P::add_steps(&mut recipe)?;
        Ok(recipe)
    }

    /// The name of each candidate.
    pub fn names(problem: &'a P, target: &'a Target) -> Vec<String> {
        let recipe = |candidate| Self::select(problem, target, candidate).ok();
        let count = recipe(0).map_or(0, |recipe| recipe.candidate_count);
        (0..count).filter_map(recipe).map(|recipe| recipe.name()).collect()
    }

    /// Tells this candidate from the problem's others, in words that people can read.
    pub fn name(&self) -> String {
        self.notes.join("; ")
    }

    /// Adds a phrase to the name.
    pub(crate) fn note(&mut self, phrase: impl Into<String>) {
        self.notes.push(phrase.into());
    }

    /// The configuration for the candidate that was asked for. The default is first.
    pub(crate) fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        self.candidate_count = self.candidate_count.max(choices.len());
        choices[self.candidate.min(choices.len() - 1)].clone()
    }

    /// Takes uninitialised room for `len` items of `width` elements. Each array follows the last.
    pub(crate) fn scratch(&mut self, dtype: DType, width: usize, len: usize) -> Array {
        let address = Address { base: Base::Workspace, offset: self.workspace as isize };
        self.workspace += (dtype.size() * width * len).next_multiple_of(SCRATCH_ALIGNMENT);
        Array::packed(address, dtype, width, len)
    }

    /// Takes room for a packed copy of an array.
    pub(crate) fn scratch_like(&mut self, array: &Array) -> Array {
        let extents: Vec<_> = array.rows.iter().map(|&(extent, _)| extent).collect();
        self.scratch(array.dtype, array.width, array.row_count() * array.len)
            .cut_into(&extents, array.len)
    }

    /// The bytes of the workspace that may still be taken.
    pub(crate) fn room(&self) -> usize {
        self.problem.most_workspace().saturating_sub(self.workspace + SCRATCH_ALIGNMENT)
    }

    /// Queues a kernel, unless there are no blocks.
    pub(crate) fn launch(&mut self, call: Call, blocks: usize) {
        if blocks > 0 {
            let (kernel, parameter) = call.finish();
            self.steps.push(Step::Launch { kernel, blocks, parameter });
        }
    }

    /// Zeroes the scratch arrays from `first` to `last`, in one launch.
    pub(crate) fn clear(&mut self, first: &Array, last: &Array) {
        let bytes =
            (last.address.offset - first.address.offset) as usize + last.len * last.item_bytes();
        let (words, packs) = (Array::packed(first.address, DType::U32, 1, 0), bytes.div_ceil(16));
        let call = Call::new("wootz_clear", "clear.cuh", CLEAR_THREADS);
        let blocks = packs.div_ceil(CLEAR_THREADS).min(8 * self.target.multiprocessors);
        self.launch(call.pointer("words", &words).number("count", packs), blocks);
    }

    /// Has the tensor engines map or reduce one array into another. A reduction folds each row.
    pub(crate) fn tensor(&mut self, formula: Formula, from: &Array, to: &Array) -> Result<()> {
        let output = to.tensor(matches!(formula, Formula::Map { .. }))?;
        let problem =
            TensorProblem::new(vec![from.tensor(true)?], output, formula, Precision::Full)?;
        self.nest(Problem::Tensor(problem), vec![from.address], vec![to.address]);
        Ok(())
    }

    /// Queues a smaller problem, which sees the run's scalars and takes its scratch after everything here.
    pub(crate) fn nest(&mut self, problem: Problem, inputs: Vec<Address>, outputs: Vec<Address>) {
        self.steps.push(Step::Nested { problem: problem.into(), inputs, outputs });
    }

    /// Queues launches of the tensor engines, which take their scratch after everything here.
    pub(crate) fn engines(
        &mut self,
        mut recipe: crate::plan::Recipe,
        inputs: Vec<Address>,
        output: Address,
    ) {
        for launch in &mut recipe.launches {
            launch.kernel = launch.kernel.starting_early().into();
        }
        if !recipe.name.is_empty() && !self.notes.contains(&recipe.name) {
            self.note(&recipe.name);
        }
        self.steps.push(Step::Engines { recipe, inputs, output });
    }

    /// Copies every bit, between any two layouts of one shape.
    pub(crate) fn copy(&mut self, from: &Array, to: &Array) -> Result<()> {
        let [from, to] = Array::opaque([from.clone(), to.clone()]);
        self.tensor(Formula::Map { value: Expr::Input(0) }, &from, &to)
    }
}
