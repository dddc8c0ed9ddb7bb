//! Files, links and folders by their relative paths, and the list of their checksums.

use std::collections::BTreeMap;
use std::rc::Rc;

use sha2::{Digest, Sha256};

pub const PLAIN: u32 = 0o644;
pub const EXECUTABLE: u32 = 0o755;

/// In the form that `sha256sum --check` reads. `wootz doctor --check` reads it too.
pub const CHECKSUMS: &str = "share/wootz/files.sha256";
const CHECKSUMS_HEADER: &str = "# wootz files 1\n";

#[derive(Clone)]
pub enum Entry {
    Folder,
    File { bytes: Rc<[u8]>, mode: u32 },
    Link(String),
}

/// Each folder comes before what it holds.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, Entry>);

impl Tree {
    pub fn add(&mut self, path: &str, entry: Entry) {
        for (end, _) in path.match_indices('/') {
            self.0.insert(path[..end].into(), Entry::Folder);
        }
        self.0.insert(path.into(), entry);
    }

    pub fn add_file(&mut self, path: &str, bytes: impl Into<Vec<u8>>, mode: u32) {
        self.add(path, Entry::File { bytes: bytes.into().into(), mode });
    }

    pub fn under(&self, folder: &str) -> Self {
        let mut moved = Self::default();
        for (path, entry) in &self.0 {
            moved.add(&format!("{folder}/{path}"), entry.clone());
        }
        moved
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().filter_map(|(path, entry)| match entry {
            Entry::File { bytes, .. } => Some((path.as_str(), &**bytes)),
            _ => None,
        })
    }

    pub fn add_checksums(&mut self) {
        let line = |(path, bytes)| format!("{}  {path}\n", hex::encode(Sha256::digest(bytes)));
        let lines = String::from_iter(self.files().map(line));
        self.add_file(CHECKSUMS, format!("{CHECKSUMS_HEADER}{lines}"), PLAIN);
    }
}

/// The files that a list of checksums names.
pub fn listed(checksums: &str) -> impl Iterator<Item = &str> {
    checksums.lines().filter_map(|line| Some(line.split_once("  ")?.1))
}
