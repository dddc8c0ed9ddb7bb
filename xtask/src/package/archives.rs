//! A tree as a .tar.gz or a .zip.

use std::io::{Cursor, Write};
use std::time::SystemTime;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::tree::{EXECUTABLE, Entry, Tree};

pub fn tar_gz(tree: &Tree) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    for (path, entry) in &tree.0 {
        let (kind, mode, bytes) = match entry {
            Entry::Folder => (EntryType::Directory, EXECUTABLE, &[][..]),
            Entry::File { bytes, mode } => (EntryType::Regular, *mode, &**bytes),
            Entry::Link(_) => (EntryType::Symlink, 0o777, &[][..]),
        };
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(bytes.len() as u64);
        header.set_mtime(now);
        header.set_uid(0);
        header.set_gid(0);
        match entry {
            Entry::Link(to) => archive.append_link(&mut header, path, to)?,
            _ => archive.append_data(&mut header, path, bytes)?,
        }
    }
    Ok(archive.into_inner()?.finish()?)
}

pub fn zip(tree: &Tree) -> Result<Vec<u8>> {
    let (mut archive, options) =
        (ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for (path, entry) in &tree.0 {
        match entry {
            Entry::Folder => archive.add_directory(path, options)?,
            Entry::Link(to) => archive.add_symlink(path, to, options)?,
            Entry::File { bytes, mode } => {
                archive.start_file(path, options.unix_permissions(*mode))?;
                archive.write_all(bytes)?;
            }
        }
    }
    Ok(archive.finish()?.into_inner())
}
