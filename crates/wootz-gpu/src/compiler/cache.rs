//! Compiled kernels on disk. Any number of processes share the folder with no lock: a file
//! appears whole, by a rename, and one that fails its checksum is compiled again.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use wootz_core::{Result, environment, io_error};
use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

/// Names the format: a binary, and then its checksum.
const EXTENSION: &str = "kernel1";

/// A folder of compiled kernels.
#[derive(Clone, Debug)]
pub struct KernelCache {
    /// `None` where the user has no home folder. Kernels are then kept in memory only.
    folder: Option<PathBuf>,
}

/// How much a [`KernelCache`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The number of kernels.
    pub kernels: usize,
    /// Their total size.
    pub bytes: u64,
}

impl KernelCache {
    /// `WOOTZ_CACHE_DIR`, or else `wootz` in the system's cache folder for this user.
    pub fn from_environment() -> Self {
        Self { folder: environment::cache_dir() }
    }

    /// The cache in this folder, which is made when it is first written to.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }

    /// Where the kernels are, unless there is nowhere to keep them.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Counts the kernels.
    pub fn usage(&self) -> Result<CacheUsage> {
        let files = self.files(is_kernel)?;
        let sizes = files.iter().filter_map(|file| Some(file.metadata().ok()?.len()));
        Ok(CacheUsage { kernels: files.len(), bytes: sizes.sum() })
    }

    /// Deletes the kernels and their drafts, and nothing else in the folder.
    pub fn clear(&self) -> Result<()> {
        self.files(|path| is_kernel(path) || is_draft(path))?.into_iter().try_for_each(|path| {
            match std::fs::remove_file(&path) {
                Err(source) if source.kind() != ErrorKind::NotFound => Err(io_error(path, source)),
                _ => Ok(()),
            }
        })
    }

    fn files(&self, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        match folder.read_dir() {
            Ok(entries) => {
                let paths = entries.flatten().map(|entry| entry.path());
                Ok(paths.filter(|path| is_wanted(path)).collect())
            }
            Err(source) if source.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(source) => Err(io_error(folder.clone(), source)),
        }
    }

    /// `key` holds all that the binary depends on. A cache that cannot be written is no error.
    pub(crate) fn get_or_compile(
        &self,
        key: &[&str],
        compile: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return compile() };
        let mut hasher = Xxh3::new();
        for part in key {
            hasher.update(part.as_bytes());
            hasher.update(&[0]);
        }
        let name = hasher.digest128();
        let path = folder.join(format!("{name:032x}.{EXTENSION}"));
        // Seeding with the name also catches a sound file under the wrong name.
        let checksum = |binary: &[u8]| xxh3_128_with_seed(binary, name as u64).to_le_bytes();
        if let Ok(stored) = std::fs::read(&path) {
            match stored.split_last_chunk() {
                Some((binary, sum)) if *sum == checksum(binary) => return Ok(binary.to_vec()),
                _ => tracing::warn!("{} is damaged, so it is compiled again", path.display()),
            }
        }
        let binary = compile()?;
        if let Err(error) = publish(folder, &path, &[&binary[..], &checksum(&binary)].concat()) {
            tracing::warn!("{} could not be written: {error}", path.display());
        }
        Ok(binary)
    }
}

fn is_kernel(path: &Path) -> bool {
    path.extension().is_some_and(|own| own == EXTENSION)
}

/// A write leaves `.NAME.RANDOM` behind if its rename fails, as on Windows while another reads the file.
fn is_draft(path: &Path) -> bool {
    let stem = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix('.'));
    stem.is_some_and(|name| is_kernel(Path::new(name)))
}

/// Writes a file in a folder, whole or not at all.
pub fn publish(folder: &Path, path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    file.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fetch(cache: &KernelCache, key: &str, compiled: &[u8]) -> Vec<u8> {
        cache.get_or_compile(&["compiler", key], || Ok(compiled.to_vec())).unwrap()
    }

    #[test]
    fn a_kernel_is_compiled_once_for_each_key() {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelCache::in_folder(folder.path().join("new"));
        assert_eq!(cache.usage().unwrap(), CacheUsage::default());
        assert_eq!(fetch(&cache, "a", b"first"), b"first");
        assert_eq!(fetch(&cache, "a", b"second"), b"first");
        assert_eq!(fetch(&cache, "b", b"third"), b"third");
        assert_eq!(cache.usage().unwrap().kernels, 2);
    }

    #[test]
    fn any_damage_is_noticed_and_mended() {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelCache::in_folder(folder.path());
        fetch(&cache, "a", b"a binary");
        let file = cache.files(is_kernel).unwrap().remove(0);
        let whole = std::fs::read(&file).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&whole[..position], &flipped] {
                std::fs::write(&file, damaged).unwrap();
                assert_eq!(fetch(&cache, "a", b"a binary"), b"a binary");
                assert_eq!(std::fs::read(&file).unwrap(), whole);
            }
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_costs_only_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = KernelCache::in_folder(file.path().join("below a file"));
        assert_eq!(fetch(&cache, "a", b"first"), b"first");
        assert_eq!(fetch(&cache, "a", b"second"), b"second");
    }

    #[test]
    fn racing_writers_and_a_clearer_never_see_half_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelCache::in_folder(folder.path());
        let binary = vec![7; 1 << 16];
        std::fs::write(folder.path().join("notes.txt"), "the user's").unwrap();
        std::fs::write(folder.path().join(format!(".0.{EXTENSION}.aB3dE9")), "a draft").unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    (0..50).for_each(|_| assert_eq!(fetch(&cache, "a", &binary), binary))
                });
            }
            (0..50).for_each(|_| cache.clear().unwrap());
        });
        cache.clear().unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 1, "only the user's file is left");
    }
}
