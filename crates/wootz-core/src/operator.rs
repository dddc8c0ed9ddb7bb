//! The operators of element-wise expressions and reductions.

use std::fmt;
use std::str::FromStr;

use crate::{Arithmetic, Error, invalid};

macro_rules! operators {
    ($(#[$doc:meta])* $set:ident { $($variant:ident $name:literal $meaning:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $set {
            $(#[doc = $meaning] $variant,)*
        }

        impl $set {
            /// Every operator.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that [`FromStr`] takes.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl fmt::Display for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $set {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let found = Self::ALL.iter().find(|op| op.name().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    invalid!("unknown operator {text:?}; the choices are {}", [$($name),*].join(", "))
                })
            }
        }
    };
}

operators! {
    /// An operator on one element.
    ///
    /// Real floating-point types have them all. Complex types have `Identity`, `Conj`, `Neg`,
    /// `Abs`, `Rcp`, `Sqrt`, `Exp` and `Log`; integers have `Identity`, `Conj`, `Neg`, `Abs`,
    /// `Relu`, `Ceil` and `Floor`.
    UnaryOp {
        Identity "identity" "`x`",
        Conj "conj" "The complex conjugate; real numbers pass unchanged.",
        Neg "neg" "`-x`",
        Abs "abs" "The magnitude.",
        Relu "relu" "`max(x, 0)`; NaN stays NaN.",
        Ceil "ceil" "Rounds up.",
        Floor "floor" "Rounds down.",
        Rcp "rcp" "`1 / x`",
        Sqrt "sqrt" "The principal square root.",
        Exp "exp" "`e^x`",
        Log "log" "The principal natural logarithm.",
        Sigmoid "sigmoid" "`1 / (1 + e^-x)`",
        Sin "sin" "Sine.",
        Cos "cos" "Cosine.",
        Tan "tan" "Tangent.",
        Sinh "sinh" "Hyperbolic sine.",
        Cosh "cosh" "Hyperbolic cosine.",
        Tanh "tanh" "Hyperbolic tangent.",
        Asin "asin" "Inverse sine.",
        Acos "acos" "Inverse cosine.",
        Atan "atan" "Inverse tangent.",
        Asinh "asinh" "Inverse hyperbolic sine.",
        Acosh "acosh" "Inverse hyperbolic cosine.",
        Atanh "atanh" "Inverse hyperbolic tangent.",
        Erf "erf" "The error function.",
        Expm1 "expm1" "`e^x - 1`",
        Log1p "log1p" "`ln(1 + x)`",
    }
}

operators! {
    /// An operator on two elements. Complex types have `Add`, `Sub`, `Mul` and `Div`.
    BinaryOp {
        Add "add" "`x + y`",
        Mul "mul" "`x * y`",
        Div "div" "`x / y`; not for integers.",
        Min "min" "The lesser, or NaN if either is; -0 is less than +0.",
        Max "max" "The greater, or NaN if either is; +0 is greater than -0.",
        Sub "sub" "`x - y`",
        Pow "pow" "`x^y`. Among integers, a negative power is 0 unless `x` is 1 or -1.",
        Quot "quot" "`x / y` rounded towards zero, or 0 if `y` is; only for integers.",
        Rem "rem" "What that quotient leaves, with the sign of `x`. If `y` is 0, NaN or an integer 0.",
        Equal "equal" "1 if `x == y`, and else 0.",
        NotEqual "not_equal" "1 if `x != y`, and else 0.",
        Less "less" "1 if `x < y`, and else 0.",
        LessEqual "less_equal" "1 if `x <= y`, and else 0.",
        Mask "mask" "`y` if `x` is not zero, and else -0, which changes no sum.",
        BitAnd "bit_and" "`x & y`; only for integers, as are those below.",
        BitOr "bit_or" "`x | y`",
        BitXor "bit_xor" "`x ^ y`",
        ShiftLeft "shift_left" "`x << y`. A shift outside `0..64` moves every bit out.",
        ShiftRight "shift_right" "`x >> y`, keeping the sign.",
    }
}

operators! {
    /// How a reduction folds its terms.
    ReduceOp {
        Sum "sum" "The sum; 0 for no terms.",
        Mean "mean" "The sum over the count; NaN for no terms. Needs a floating-point or complex output.",
        Prod "prod" "The product; 1 for no terms.",
        Min "min" "The least by [`BinaryOp::Min`]; an error for no terms.",
        Max "max" "The greatest by [`BinaryOp::Max`]; an error for no terms.",
    }
}

impl UnaryOp {
    pub(crate) fn is_defined_for(self, arithmetic: Arithmetic) -> bool {
        let dtype = arithmetic.dtype();
        match self {
            Self::Identity | Self::Conj | Self::Neg | Self::Abs => true,
            Self::Relu | Self::Ceil | Self::Floor => !dtype.is_complex(),
            Self::Rcp | Self::Sqrt | Self::Exp | Self::Log => !dtype.is_integral(),
            _ => dtype.is_float(),
        }
    }
}

impl BinaryOp {
    pub(crate) fn is_defined_for(self, arithmetic: Arithmetic) -> bool {
        match self {
            Self::Add | Self::Sub | Self::Mul => true,
            Self::Div => !arithmetic.dtype().is_integral(),
            Self::Quot
            | Self::BitAnd
            | Self::BitOr
            | Self::BitXor
            | Self::ShiftLeft
            | Self::ShiftRight => arithmetic.dtype().is_integral(),
            _ => !arithmetic.dtype().is_complex(),
        }
    }

    /// Whether it gives only 0 and 1.
    #[doc(hidden)]
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessEqual)
    }
}

impl ReduceOp {
    /// The operator that joins two terms; a mean divides afterwards.
    pub(crate) fn fold(self) -> BinaryOp {
        match self {
            Self::Sum | Self::Mean => BinaryOp::Add,
            Self::Prod => BinaryOp::Mul,
            Self::Min => BinaryOp::Min,
            Self::Max => BinaryOp::Max,
        }
    }
}
