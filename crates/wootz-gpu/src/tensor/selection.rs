//! A problem's ranked recipes. The first comes from a quick search, since every new shape waits
//! for it. The others, which only tuning wants, come from a broad one.

use wootz_core::tensor::{Canonical, TensorProblem, Work};

use super::{Candidate, Search, map, matrix, reduce};
use crate::kernel::Operands;
use crate::plan::Recipe;
use crate::target::Target;

/// More would help no problem that fits a GPU, and one grid can always fill this much.
const MAX_WORKSPACE: usize = 1 << 34;

pub(crate) struct Selection {
    pub canonical: Canonical,
    target: Target,
    workspace_limit: usize,
    breadth: usize,
}

/// A recipe, and the cycles that the cost model expects it to take.
pub(crate) type Priced = (Recipe, f64);

impl Selection {
    /// `breadth` is the most recipes to offer.
    pub fn new(
        problem: &TensorProblem,
        workspace_limit: Option<usize>,
        target: &Target,
        breadth: usize,
    ) -> Self {
        let workspace_limit =
            workspace_limit.unwrap_or(problem.default_workspace_limit()).min(MAX_WORKSPACE);
        Self { canonical: problem.canonical(), target: target.clone(), workspace_limit, breadth }
    }

    /// There is one, unless the output outgrows a grid: on AMD from about 2^34 elements, and on
    /// NVIDIA only past any card's memory.
    pub fn best(&self) -> Option<Priced> {
        ranked(&self.canonical.work, &self.operands(), &self.target, 1).pop()
    }

    /// Best first.
    pub fn all(&self) -> Vec<Priced> {
        ranked(&self.canonical.work, &self.operands(), &self.target, self.breadth)
    }

    fn operands(&self) -> Operands {
        Operands::new(&self.canonical, self.workspace_limit)
    }
}

/// Up to `breadth` recipes, best first.
pub(crate) fn ranked(
    work: &Work,
    operands: &Operands,
    target: &Target,
    breadth: usize,
) -> Vec<Priced> {
    let find = |search| {
        let candidates = match work.clone() {
            Work::Nothing => vec![Candidate::new(0.0, Recipe::default)],
            Work::Map(work) => map::candidates(work, operands.clone(), search),
            Work::Reduction(work) => reduce::candidates(work, operands.clone(), search),
            Work::Contraction(work) => matrix::candidates(work, operands.clone(), search),
        };
        candidates.into_iter().map(|candidate| (candidate.recipe(), candidate.cycles))
    };
    let mut all = Vec::from_iter(find(Search::quick(target)).next());
    if breadth > 1 {
        for priced in find(Search::broad(target, breadth)) {
            if all.len() < breadth && all.iter().all(|known| known.0.name != priced.0.name) {
                all.push(priced);
            }
        }
    }
    all
}
