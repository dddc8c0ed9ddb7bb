//! The part of an operation that its program depends on.

use wootz_core::array::{Algorithm, Role, Source};

use super::{Segments, Side};
use crate::DType;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Work {
    /// One problem for the back end.
    Core(Algorithm),
    /// Subtraction, unless there is an operator.
    Difference { side: Side, operator: Option<Source> },
    /// Converts the input to the output's type.
    Copy,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub(super) work: Work,
    /// Not counting the segments, which follow them. A for-each has any number, and lists none.
    pub(super) inputs: &'static [Role],
    pub(super) outputs: &'static [Role],
    pub(super) axis: Option<isize>,
    pub(super) item_axes: usize,
    pub(super) segments: Option<Segments>,
    pub(super) dtype: Option<DType>,
    pub(super) in_place: bool,
    pub(super) capacity: Option<usize>,
    /// Of a histogram with even bins.
    pub(super) bins: usize,
    pub(super) edge_dtype: Option<DType>,
    /// An option that does not suit the work, which planning reports.
    pub(super) misfit: Option<&'static str>,
}

impl Recipe {
    pub(super) fn new(work: Work, inputs: &'static [Role], outputs: &'static [Role]) -> Self {
        Self {
            work,
            inputs,
            outputs,
            axis: None,
            item_axes: 0,
            segments: None,
            dtype: None,
            in_place: false,
            capacity: None,
            bins: 0,
            edge_dtype: None,
            misfit: None,
        }
    }

    pub(super) fn algorithm(&self) -> Option<&Algorithm> {
        match &self.work {
            Work::Core(algorithm) => Some(algorithm),
            _ => None,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match &self.work {
            Work::Core(algorithm) => algorithm.name(),
            Work::Difference { .. } => "adjacent difference",
            Work::Copy => "copy",
        }
    }

    pub(super) fn takes_segments(&self) -> bool {
        use Algorithm::*;
        match self.algorithm() {
            Some(Scan { .. }) => !self.inputs.contains(&Role::Keys),
            Some(Reduce { .. } | ArgReduce { .. } | Sort { .. } | TopK { .. }) => true,
            _ => false,
        }
    }

    /// Whether the last output says how much of each other one is filled.
    pub(super) fn is_counted(&self) -> bool {
        use Algorithm::*;
        let counted = |algorithm: &_| match *algorithm {
            Select { partition, .. } => !partition,
            ReduceByKey { .. } | Runs { .. } | DecodeRuns | Split { .. } => true,
            _ => false,
        };
        self.algorithm().is_some_and(counted)
    }

    pub(super) fn reads_output(&self, position: usize) -> bool {
        self.in_place && self.outputs.get(position).is_none_or(|role| self.inputs.contains(role))
    }

    /// The output whose present items stand for this input, if one does.
    pub(super) fn stand_in(&self, input: Role) -> Option<usize> {
        self.outputs.iter().position(|&output| self.in_place && output == input)
    }

    /// The roles of the inputs that a run is given, before the segments.
    pub(super) fn given_inputs(&self) -> impl Iterator<Item = Role> {
        self.inputs.iter().copied().filter(|&role| self.stand_in(role).is_none())
    }
}
