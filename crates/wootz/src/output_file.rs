//! Files that are written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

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
            draft_for(self.0).and_then(|(draft, target)| {
                fill(draft.as_file())?;
                draft.as_file().sync_all()?;
                draft.persist(target).map(drop).map_err(|failure| failure.error)
            })
        };
        written.map_err(in_file(self.0))
    }
}

/// A pipe or a device, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// An empty file beside the one that `path` leads to, with its permissions, and that file's path.
fn draft_for(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let (target, permissions) = match File::options().write(true).open(path) {
        Ok(existing) => (path.canonicalize()?, Some(existing.metadata()?.permissions())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(error) => return Err(error),
    };
    let folder = target.parent().unwrap_or(&target);
    let draft =
        tempfile::Builder::new().prefix(".wootz").make_in(folder, |at| File::create_new(at))?;
    permissions.map_or(Ok(()), |permissions| draft.as_file().set_permissions(permissions))?;
    Ok((draft, target))
}
