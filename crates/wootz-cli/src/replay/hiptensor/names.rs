//! The names of hipTensor's enumerators, in either version and any letter case.

use serde::Deserialize;
use wootz::{BinaryOp, DType, Precision, ReduceOp, UnaryOp};

use super::super::choice;
use crate::error::{Error, Result, bad_input};

/// A name that is known, with its spelling in capitals.
macro_rules! names {
    ($($(#[$doc:meta])* $type:ident($meaning:ty) after $prefixes:expr, $parse:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $type(pub $meaning, pub String);

        impl TryFrom<String> for $type {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                let text = text.trim().to_ascii_uppercase();
                let name = $prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
                let parse: fn(&str) -> Result<$meaning> = $parse;
                Ok(Self(parse(name.unwrap_or(&text))?, text))
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.1)
            }
        }
    )*};
}

names! {
    /// None for an operand that is left out.
    Type(Option<DType>) after ["HIPTENSOR_", "HIP_"], |name| {
        use DType::*;
        let types = [("R_16F", F16), ("R_16BF", Bf16), ("R_32F", F32), ("R_64F", F64), ("C_32F", C64), ("C_64F", C128)];
        if name == "NONE_TYPE" { Ok(None) } else { choice("type", name, &types).map(Some) }
    };
    Operator(Result<UnaryOp, (BinaryOp, ReduceOp)>) after ["HIPTENSOR_OP_"], |name| match name {
        "ADD" => Ok(Err((BinaryOp::Add, ReduceOp::Sum))),
        "MUL" => Ok(Err((BinaryOp::Mul, ReduceOp::Prod))),
        "MAX" => Ok(Err((BinaryOp::Max, ReduceOp::Max))),
        "MIN" => Ok(Err((BinaryOp::Min, ReduceOp::Min))),
        _ => name.parse().map(Ok).map_err(|_| bad_input!("unknown operator {name:?}")),
    };
    /// The cost model chooses for each of them.
    Algorithm(()) after ["HIPTENSOR_ALGO_"], |name| {
        choice("algorithm", name, &[("DEFAULT", ()), ("DEFAULT_PATIENT", ()), ("ACTOR_CRITIC", ())])
    };
    /// Whether it is the least.
    Workspace(bool) after ["HIPTENSOR_WORKSPACE_"], |name| {
        choice("workspace", name, &[("MIN", true), ("DEFAULT", false), ("RECOMMENDED", false), ("MAX", false)])
    };
    /// Whether the last mode is the fastest.
    MemoryLayout(bool) after ["HIPTENSOR_MEMORY_LAYOUT_"], |name| {
        choice("layout", name, &[("DEFAULT", false), ("COLUMN_MAJOR", false), ("ROW_MAJOR", true)])
    };
    LogLevel(u32) after ["HIPTENSOR_LOG_LEVEL_"], |name| {
        let levels = [("OFF", 0), ("ERROR", 1), ("PERF_TRACE", 2), ("PERF_HINT", 4), ("HEURISTICS_TRACE", 8), ("API_TRACE", 16)];
        choice("log level", name, &levels)
    };
}

impl Type {
    pub fn dtype(&self) -> Result<DType> {
        self.0.ok_or_else(|| bad_input!("only C may have NONE_TYPE"))
    }

    /// As a compute type.
    pub fn precision(&self) -> Result<Precision> {
        Ok(match self.dtype()? {
            DType::F16 => Precision::F16,
            DType::Bf16 => Precision::Bf16,
            DType::F32 | DType::C64 => Precision::F32,
            _ => Precision::F64,
        })
    }
}

impl Operator {
    pub fn unary(&self) -> Result<UnaryOp> {
        self.0.map_err(|_| bad_input!("{self:?} stands where a unary operator belongs"))
    }

    /// As it joins two operands, and as it folds one.
    pub fn binary(&self) -> Result<(BinaryOp, ReduceOp)> {
        self.0.err().ok_or_else(|| bad_input!("{self:?} stands where a binary operator belongs"))
    }
}
