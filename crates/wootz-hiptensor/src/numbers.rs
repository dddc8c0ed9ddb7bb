//! hipTensor's numbers for types and operators.

use std::ffi::c_void;

use wootz::{BinaryOp, Complex, DType, Precision, ReduceOp, Scalar, UnaryOp, bf16, f16};
use wootz_core::invalid;

use crate::status::{Failure, NOT_SUPPORTED, Result};

const DATA_TYPES: [(i32, DType); 6] = {
    use DType::*;
    [(0, F32), (1, F64), (2, F16), (4, C64), (5, C128), (14, Bf16)]
};

pub fn dtype(number: i32) -> Result<DType> {
    let found = DATA_TYPES.iter().find(|entry| entry.0 == number);
    Ok(found
        .ok_or_else(|| invalid!("the data type {number} is not real or complex floating point"))?
        .1)
}

pub fn number_of(dtype: DType) -> i32 {
    DATA_TYPES.iter().find(|entry| entry.1 == dtype).map_or(-1, |entry| entry.0)
}

/// The type of the scalars, and the precision.
pub fn compute(number: i32) -> Result<(DType, Precision)> {
    match number {
        1 => Ok((DType::F16, Precision::F16)),
        4 => Ok((DType::F32, Precision::F32)),
        16 => Ok((DType::F64, Precision::F64)),
        1024 => Ok((DType::Bf16, Precision::Bf16)),
        2048 => Ok((DType::C64, Precision::F32)),
        4096 => Ok((DType::C128, Precision::F64)),
        64 | 128 | 256 | 512 => Err(Failure(NOT_SUPPORTED, "no compute type is an integer".into())),
        _ => Err(invalid!("{number} is no compute type").into()),
    }
}

pub fn unary(number: i32) -> Result<UnaryOp> {
    use UnaryOp::*;
    const FROM_8: [UnaryOp; 5] = [Relu, Conj, Rcp, Sigmoid, Tanh];
    const FROM_22: [UnaryOp; 17] = [
        Exp, Log, Abs, Neg, Sin, Cos, Tan, Sinh, Cosh, Asin, Acos, Atan, Asinh, Acosh, Atanh, Ceil,
        Floor,
    ];
    match number {
        1 => Ok(Identity),
        2 => Ok(Sqrt),
        8..=12 => Ok(FROM_8[number as usize - 8]),
        22..=38 => Ok(FROM_22[number as usize - 22]),
        _ => Err(invalid!("{number} is no unary operator").into()),
    }
}

/// As it joins two operands, and as it folds one.
pub fn binary(number: i32) -> Result<(BinaryOp, ReduceOp)> {
    match number {
        3 => Ok((BinaryOp::Add, ReduceOp::Sum)),
        5 => Ok((BinaryOp::Mul, ReduceOp::Prod)),
        6 => Ok((BinaryOp::Max, ReduceOp::Max)),
        7 => Ok((BinaryOp::Min, ReduceOp::Min)),
        _ => Err(invalid!("{number} is no binary operator").into()),
    }
}

/// # Safety
/// `from` is null, or points to one number of this type on the host.
pub unsafe fn scalar(name: &str, from: *const c_void, dtype: DType) -> Result<Scalar> {
    wootz_ffi::not_null(name, from)?;
    // SAFETY: the caller vouches for the type.
    Ok(unsafe {
        match dtype {
            DType::F16 => from.cast::<f16>().read_unaligned().to_f64().into(),
            DType::Bf16 => from.cast::<bf16>().read_unaligned().to_f64().into(),
            DType::F32 => from.cast::<f32>().read_unaligned().into(),
            DType::F64 => from.cast::<f64>().read_unaligned().into(),
            DType::C64 => from.cast::<Complex<f32>>().read_unaligned().into(),
            _ => from.cast::<Complex<f64>>().read_unaligned().into(),
        }
    })
}
