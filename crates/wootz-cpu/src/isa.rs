//! The instruction sets that kernels are built for, and the choice among them.

use std::fmt;
use std::str::FromStr;

use wootz_core::{Error, Result, invalid};

/// A level of vector instructions. The order is that of width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// Whatever the compiler's target always has.
    Portable,
    /// AArch64's vectors.
    Neon,
    /// AVX2, FMA, F16C and the rest of x86-64-v3.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Isa {
    const ALL: [Self; 4] = [Self::Portable, Self::Neon, Self::Avx2, Self::Avx512];

    /// The levels that this processor has, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|isa| isa.is_present())
    }

    /// The name that [`FromStr`] takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// Bytes in a vector register.
    pub(crate) const fn vector_bytes(self) -> usize {
        match self {
            Self::Portable | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn is_present(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Portable => true,
            Self::Neon => false,
            Self::Avx2 => {
                let counts_bits = has!("popcnt") && has!("lzcnt") && has!("bmi1") && has!("bmi2");
                has!("avx2") && has!("fma") && has!("f16c") && counts_bits
            }
            Self::Avx512 => {
                let parts = has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                Self::Avx2.is_present() && has!("avx512f") && parts
            }
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn is_present(self) -> bool {
        self == Self::Portable || self == Self::Neon && cfg!(target_arch = "aarch64")
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|isa| isa.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            invalid!("unknown instruction set {text:?}; the choices are {names}")
        })
    }
}
