//! Finds a compiler's library in the places where installers put it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use wootz_core::environment;

static ADDED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a place to look for GPU compilers: a toolkit's root, the folder of the library itself, or
/// a `site-packages` that holds its wheel.
pub fn add_compiler_folder(folder: PathBuf) {
    let mut added = ADDED.lock().unwrap_or_else(PoisonError::into_inner);
    if !added.contains(&folder) {
        added.push(folder);
    }
}

/// Where a vendor's installers put it.
pub(super) struct Usual {
    pub unix: &'static [&'static str],
    /// Below `Program Files`. It has a folder for each version.
    pub windows: &'static str,
}

impl Usual {
    fn roots(&self) -> Vec<PathBuf> {
        let Some(programs) = environment::program_files().filter(|_| cfg!(windows)) else {
            return self.unix.iter().map(PathBuf::from).collect();
        };
        let parent = [programs.join(self.windows)];
        // The parent is there for the message that says where was searched.
        matches(&parent, &["."], "*").chain(parent.clone()).collect()
    }
}

/// The roots to search, best first: those that the user named, those that the program added,
/// Python environments, the parents of the folders in `PATH`, and the usual ones.
pub(super) fn roots(named: impl IntoIterator<Item = PathBuf>, usual: &Usual) -> Vec<PathBuf> {
    let added = ADDED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let programs = environment::program_folders();
    let beside_programs =
        programs.iter().filter_map(|folder| folder.parent()).map(Path::to_path_buf);
    let all = (named.into_iter().chain(added).chain(environment::python_prefixes()))
        // A relative entry of PATH would load a library from wherever the program was started.
        .chain(beside_programs.filter(|root| root.is_absolute()))
        .chain(usual.roots());
    let mut roots = Vec::new();
    // This drops a separator at the end, which the HIP SDK's installer writes.
    for root in all.map(|root| PathBuf::from_iter(root.components())) {
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

/// The files that match `root/folder/file`, where the last two are patterns. Within a folder the
/// highest version comes first.
pub(super) fn matches<'a>(
    roots: &'a [PathBuf],
    folders: &'a [&str],
    file: &'a str,
) -> impl Iterator<Item = PathBuf> + 'a {
    roots.iter().flat_map(move |root| {
        let root = glob::Pattern::escape(&root.to_string_lossy());
        folders.iter().flat_map(move |folder| {
            let found =
                glob::glob(&format!("{root}/{folder}/{file}")).into_iter().flatten().flatten();
            found.collect::<Vec<_>>().into_iter().rev()
        })
    })
}
