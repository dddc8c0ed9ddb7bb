//! The activation functions of neural networks.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::UnaryOp;

macro_rules! activations {
    ($($variant:ident $({ $($field:ident = $usual:expr),* })? $name:literal $meaning:literal,)*) => {
        /// A function of one real floating-point element, with its parameters.
        ///
        /// NaN gives NaN. Slopes at kinks are PyTorch's, and where the slope is zero so is the
        /// gradient, whatever the output's gradient.
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "each formula explains its parameters")]
        pub enum Activation {
            $(#[doc = $meaning] $variant $({ $($field: f64),* })?,)*
        }

        /// Every function, with parameters that suit tests.
        pub const ACTIVATIONS: &[Activation] = &[$(Activation::$variant $({ $($field: $usual),* })?),*];

        impl Activation {
            /// The function's name, without its parameters.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant { .. } => $name,)* }
            }

            /// The same function with other parameters, if it takes so many.
            #[doc(hidden)]
            pub fn with_parameters(self, given: &[f64]) -> Option<Self> {
                match (self, given) {
                    $((Self::$variant { .. }, &[$($($field),*)?]) => Some(Self::$variant $({ $($field),* })?),)*
                    _ => None,
                }
            }

            /// The parameters in order, and then zeros.
            #[doc(hidden)]
            pub fn parameters(self) -> [f64; 3] {
                let given: &[f64] = match self {
                    $(Self::$variant $({ $($field),* })? => &[$($($field),*)?],)*
                };
                std::array::from_fn(|index| given.get(index).copied().unwrap_or(0.0))
            }
        }
    };
}

activations! {
    Identity "identity" "`x`",
    Relu "relu" "`max(x, 0)`",
    LeakyRelu { slope = 0.01 } "leaky_relu" "`x` above zero, and else `slope * x`.",
    Clip { low = 0.0, high = 6.0 } "clip" "`min(max(x, low), high)`: relu6 and hardtanh.",
    Elu { alpha = 1.5 } "elu" "`x` above zero, and else `alpha * (e^x - 1)`.",
    Selu "selu" "1.0507 times the `Elu` whose `alpha` is 1.6733.",
    Celu { alpha = 1.5 } "celu" "`x` above zero, and else `alpha * (e^(x / alpha) - 1)`.",
    Gelu "gelu" "`x` times the normal distribution function of `x`.",
    GeluTanh "gelu_tanh" "`x / 2 * (1 + tanh(sqrt(2 / π) * (x + 0.044715 x³)))`",
    Silu "silu" "`x * sigmoid(x)`",
    Swish { beta = 1.702 } "swish" "`x * sigmoid(beta * x)`",
    Mish "mish" "`x * tanh(ln(1 + e^x))`",
    Softplus { beta = 2.0, threshold = 20.0 } "softplus"
        "`ln(1 + e^(beta * x)) / beta`, or `x` where `beta * x > threshold`.",
    LogSigmoid "log_sigmoid" "`ln(sigmoid(x))`",
    Softsign "softsign" "`x / (1 + |x|)`",
    HardSigmoid { low = -3.0, high = 3.0 } "hard_sigmoid"
        "0 up to `low`, 1 from `high`, and straight between. PyTorch's are -3 and 3.",
    HardSwish { low = -3.0, high = 3.0 } "hard_swish" "`x` times that `HardSigmoid`.",
    Tanh "tanh" "Hyperbolic tangent.",
    ScaledTanh { scale = 1.7, slope = 0.6 } "scaled_tanh" "`scale * tanh(slope * x)`",
    Sigmoid "sigmoid" "`1 / (1 + e^-x)`",
    Square "square" "`x²`",
    Abs "abs" "`|x|`",
    Sqrt "sqrt" "The square root.",
    Linear { scale = 2.0, shift = -0.5 } "linear" "`scale * x + shift`",
    Exp "exp" "`e^x`",
    Log "log" "The natural logarithm.",
    Pow { scale = 0.5, exponent = 3.0 } "pow" "`scale * x^exponent`",
    Power { shift = 8.0, scale = 0.5, exponent = -0.75 } "power" "`(shift + scale * x)^exponent`",
    Round "round" "The nearest whole number, and the even one at a tie.",
    HardShrink { lambda = 1.0 } "hard_shrink" "0 where `|x| <= lambda`, and else `x`.",
    SoftShrink { lambda = 1.0 } "soft_shrink" "`x` moved towards zero by at most `lambda`.",
    TanhShrink "tanh_shrink" "`x - tanh(x)`",
    Threshold { threshold = 1.0, value = -2.0 } "threshold" "`x` above `threshold`, and else `value`.",
}

impl Activation {
    /// The operator with the same values, which fast paths already know.
    pub(crate) fn as_operator(self) -> Option<UnaryOp> {
        Some(match self {
            Self::Identity => UnaryOp::Identity,
            Self::Relu => UnaryOp::Relu,
            Self::Tanh => UnaryOp::Tanh,
            Self::Sigmoid => UnaryOp::Sigmoid,
            Self::Abs => UnaryOp::Abs,
            Self::Sqrt => UnaryOp::Sqrt,
            Self::Exp => UnaryOp::Exp,
            Self::Log => UnaryOp::Log,
            _ => return None,
        })
    }

    fn key(self) -> (&'static str, [u64; 3]) {
        (self.name(), self.parameters().map(f64::to_bits))
    }
}

/// Parameters are compared by their bits.
impl PartialEq for Activation {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Activation {}

impl Hash for Activation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
