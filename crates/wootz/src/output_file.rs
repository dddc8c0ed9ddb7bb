//! Files that are written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use wootz_core::io_error;

use crate::{Error, Result};

/// For `map_err`: names the file that an error is about.
pub fn in_file(path: &Path) -> impl Fn(io::Error) -> Error {
    move |source| io_error(path, source)
}

/// A place that could be written to when it was checked.
pub struct OutputFile<'a>(&'a Path);

impl<'a> OutputFile<'a> {
    /// Fails now, rather than after the work, if `path` cannot be written. Changes nothing.
    pub fn check(path: &'a Path) -> Result<Self> {
        if !is_stream(path) {
            draft_for(path).map_err(in_file(path))?;
        }
        Ok(Self(path))
    }

    /// Replaces the file once `contents` has written all of the new one.
    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            contents(&mut writer)?;
            writer.flush()
        };
        let written = if is_stream(self.0) {
            File::create(self.0).and_then(|stream| fill(&stream))
        } else {
            draft_for(self.0).and_then(|draft| fill(draft.as_file()).and_then(|()| draft.commit()))
        };
        written.map_err(in_file(self.0))
    }
}

/// A pipe or a device, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// What will replace the file that `path` leads to. On Linux it has no name until then, so that a
/// kill leaves nothing behind.
fn draft_for(path: &Path) -> io::Result<AtomicWriteFile> {
    // Opening it refuses a file that is read-only, which a rename would not.
    AtomicWriteFile::open(match File::options().write(true).open(path) {
        Ok(_) => path.canonicalize()?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path)?,
        Err(error) => return Err(error),
    })
}
