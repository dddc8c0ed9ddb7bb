//! Why the command failed, and the exit status for that.

use std::io;
use std::process::ExitCode;

pub use wootz::internal::in_file;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    WrongResult(String),
    #[error(transparent)]
    Library(#[from] wootz::Error),
    /// From standard output. A file's errors name the file: see [`in_file`].
    #[error("cannot write the results: {0}")]
    Output(#[from] io::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the reader has had enough, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(
            self,
            Self::Output(source) | Self::Library(wootz::Error::Io { source, .. })
                if source.kind() == io::ErrorKind::BrokenPipe
        )
    }

    /// A message may quote megabytes of input, so a long line keeps only its two ends.
    pub fn abridged(&self) -> String {
        const KEPT_BYTES: usize = 1000;
        let abridge = |line: &str| match line.len() > 3 * KEPT_BYTES {
            true => {
                let cuts =
                    [KEPT_BYTES, line.len() - KEPT_BYTES].map(|at| line.floor_char_boundary(at));
                format!("{} [...] {}", &line[..cuts[0]], &line[cuts[1]..])
            }
            false => line.into(),
        };
        Vec::from_iter(self.to_string().split('\n').map(abridge)).join("\n")
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if matches!(self, Self::WrongResult(_)) { 1 } else { 2 })
    }
}

macro_rules! bad_input {
    ($($text:tt)*) => { $crate::error::Error::BadInput(format!($($text)*)) };
}
pub(crate) use bad_input;
