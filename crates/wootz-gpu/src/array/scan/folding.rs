//! A problem's fold, as folds.cuh takes it.

use wootz_core::array::{Algorithm, Fold, Role};
use wootz_core::{DType, ReduceOp, Result};

use super::{Array, Call, EngineCall, Recipe, index_type, user};

pub(super) struct Folding {
    pub reduces: bool,
    pub commutes: bool,
    /// The size of `State`.
    pub state_bytes: usize,
    /// No position or number of a result is larger.
    pub count: usize,
    definitions: String,
    flags: [(&'static str, bool); 8],
    initial: Option<(DType, usize)>,
}

impl Folding {
    pub fn new(recipe: &Recipe<'_>) -> Result<Self> {
        let (problem, values) = (recipe.problem, recipe.input(Role::Values));
        let segments = problem.segments().map_or(1, |[begins, _]| begins.len);
        let count = problem.row_count() * values.len.max(segments).max(1);
        let algorithm = problem.algorithm();
        let (exclusive, initial) = match *algorithm {
            Algorithm::Scan { exclusive, initial, .. } => (exclusive, initial),
            Algorithm::Reduce { initial, .. } => (false, initial),
            _ => (false, false),
        };
        let finds_position = algorithm.fold().is_none();
        let (fold, accumulator) = match *algorithm {
            Algorithm::ArgReduce { largest } => {
                let is_narrow = matches!(values.dtype, DType::F16 | DType::Bf16);
                let op = if largest { ReduceOp::Max } else { ReduceOp::Min };
                (&Fold::Builtin(op), if is_narrow { DType::F32 } else { values.dtype })
            }
            _ => (algorithm.fold().expect("the others have a fold"), problem.accumulator()),
        };
        let is_custom = matches!(fold, Fold::Custom(_));
        let dtype = if accumulator == DType::Bool && !is_custom { DType::U8 } else { accumulator };
        let number = Array { dtype, ..values.clone() };
        let operator = match fold {
            Fold::Custom(source) => user::fold("Operator", &number.item_type(), source)?,
            Fold::Builtin(ReduceOp::Prod) => "using Operator = op::Product;".into(),
            Fold::Builtin(ReduceOp::Min) => "using Operator = op::Least;".into(),
            Fold::Builtin(ReduceOp::Max) => "using Operator = op::Greatest;".into(),
            Fold::Builtin(_sum_or_mean) => "using Operator = op::Sum;".into(),
        };
        let (kind, state_bytes) = if finds_position {
            ("ArgFold", paired(values.item_bytes(), index_type(count).size()))
        } else if is_custom || (dtype.is_complex() && *fold == Fold::Builtin(ReduceOp::Prod)) {
            ("OptionalFold", (number.item_bytes() + 4).next_multiple_of(dtype.alignment().max(4)))
        } else {
            ("PlainFold", dtype.size())
        };

        let results = recipe.find_output(Role::Values);
        let (input, output) = (values.item_type(), results.as_ref().unwrap_or(&values).item_type());
        let definitions = format!(
            "using Input = {input};\nusing Number = {};\nusing Output = {output};\n{operator}\n#define WOOTZ_FOLD {kind}",
            number.item_type()
        );
        let is_exact = matches!(fold, Fold::Builtin(ReduceOp::Min | ReduceOp::Max));
        let flags = [
            ("EXCLUSIVE", exclusive),
            ("HAS_INITIAL", initial),
            ("STARTS_FROM_IDENTITY", exclusive || matches!(algorithm, Algorithm::Reduce { .. })),
            ("IS_CUSTOM", is_custom),
            ("IS_MEAN", *fold == Fold::Builtin(ReduceOp::Mean)),
            ("ROUNDS", !dtype.is_integral() && !is_exact),
            ("FINDS_POSITION", finds_position),
            ("HAS_RESULTS", results.is_some()),
        ];
        Ok(Self {
            reduces: !matches!(algorithm, Algorithm::Scan { .. }),
            commutes: !is_custom,
            state_bytes,
            count,
            definitions,
            flags,
            initial: initial.then_some((accumulator, values.width)),
        })
    }

    /// Adds the definitions and the initial value, and the outputs as `arrange` gives them.
    pub fn describe(
        &self,
        call: Call,
        recipe: &Recipe<'_>,
        arrange: impl Fn(Array) -> Array,
    ) -> Call {
        let mut call =
            call.code(&self.definitions).index(self.count).switch("WOOTZ_REDUCES", self.reduces);
        call = self.flags.iter().fold(call, |call, &(name, value)| call.flag(name, value));
        if let Some((dtype, width)) = self.initial {
            call = call.scalars("initial", dtype, 0..width);
        }
        for (name, role) in [("results", Role::Values), ("indices", Role::Indices)] {
            call = call.optional(name, recipe.find_output(role).map(&arrange).as_ref());
        }
        call
    }
}

/// No less than the size of a struct of two fields of these sizes.
pub(super) fn paired(first: usize, second: usize) -> usize {
    (first + second).next_multiple_of(1 << (first | 8).trailing_zeros()).next_multiple_of(second)
}
