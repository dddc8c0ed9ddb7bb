//! NumPy's rules for the type of a result.

use crate::{DType, ReduceOp};

/// The narrowest type that holds them all, as `numpy.result_type` has it. Promoting in pairs would
/// depend on the order: `i8` and `u8` give `i16`, which `f16` does not hold, though it holds both.
pub(crate) fn promoted(dtypes: &[DType]) -> DType {
    let holds_all = |wide: &DType| dtypes.iter().all(|dtype| dtype.converts_safely_to(*wide));
    DType::ALL.iter().copied().find(holds_all).unwrap_or(DType::C128)
}

/// NumPy's type for a reduction of `dtype`.
pub(crate) fn widened(op: ReduceOp, dtype: DType) -> DType {
    match op {
        _ if !dtype.is_integral() => dtype,
        ReduceOp::Mean => DType::F64,
        ReduceOp::Sum | ReduceOp::Prod if dtype.is_signed_integer() || dtype == DType::Bool => {
            DType::I64
        }
        ReduceOp::Sum | ReduceOp::Prod => DType::U64,
        _ => dtype,
    }
}
