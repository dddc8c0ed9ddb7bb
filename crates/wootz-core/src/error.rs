//! The one error type of every crate.

use std::path::PathBuf;

/// Why a call failed. A refused call leaves its outputs untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense; the text names the offending values.
    #[error("{0}")]
    Invalid(String),
    /// An element type does not suit the operation; the text names both.
    #[error("{0}")]
    Type(String),
    /// An allocation failed.
    #[error("out of memory: could not allocate {bytes} bytes on {device}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size that was asked for.
        bytes: usize,
        /// The device, as in `cpu` or `cuda:0`.
        device: String,
    },
    /// A device, driver or compiler is absent; the text says how to get it.
    #[error("{0}")]
    Unavailable(String),
    /// The GPU compiler rejected a kernel.
    #[error("kernel {kernel} did not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's entry point.
        kernel: String,
        /// The compiler's own message.
        log: String,
    },
    /// The GPU driver reported a failure.
    #[error("{call} failed: {reason}")]
    #[non_exhaustive]
    Driver {
        /// The driver function.
        call: &'static str,
        /// The driver's own message.
        reason: String,
    },
    /// A graph engine's plugin is unfit, or reported a failure.
    #[error("plugin {}: {reason}", path.display())]
    #[non_exhaustive]
    Plugin {
        /// The plugin's library.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: std::io::Error,
    },
}

impl Error {
    /// The same error, saying where it arose if it is about the request.
    #[doc(hidden)]
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Invalid(text) => Self::Invalid(format!("{place}: {text}")),
            Self::Type(text) => Self::Type(format!("{place}: {text}")),
            Self::Unavailable(text) => Self::Unavailable(format!("{place}: {text}")),
            other => other,
        }
    }
}

// The variants with fields may gain more, so other crates make them here. These are not methods,
// which `wootz` would export with the type.

/// An [`Error::OutOfMemory`].
pub fn out_of_memory(bytes: usize, device: impl Into<String>) -> Error {
    Error::OutOfMemory { bytes, device: device.into() }
}

/// An [`Error::Compile`].
pub fn compile_error(kernel: impl Into<String>, log: impl Into<String>) -> Error {
    Error::Compile { kernel: kernel.into(), log: log.into() }
}

/// An [`Error::Driver`].
pub fn driver_error(call: &'static str, reason: String) -> Error {
    Error::Driver { call, reason }
}

/// An [`Error::Plugin`].
pub fn plugin_error(path: impl Into<PathBuf>, reason: String) -> Error {
    Error::Plugin { path: path.into(), reason }
}

/// An [`Error::Io`].
pub fn io_error(path: impl Into<PathBuf>, source: std::io::Error) -> Error {
    Error::Io { path: path.into(), source }
}

/// A value, or the reason why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Builds an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($text:tt)*) => { $crate::Error::Invalid(format!($($text)*)) };
}
