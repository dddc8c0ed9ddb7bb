//! A tree as a folder, which may hold other software or an earlier install.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::tree::{CHECKSUMS, Entry, Tree, listed};
use super::write_whole;

/// Changes nothing if a file that is not wootz's own is in the way.
pub fn install(tree: &Tree, prefix: &Path) -> Result<()> {
    let earlier = fs::read_to_string(prefix.join(CHECKSUMS)).unwrap_or_default();
    let own = BTreeSet::from_iter(listed(&earlier).chain([CHECKSUMS]));
    for (name, entry) in &tree.0 {
        let path = prefix.join(name);
        // What an interrupted install has written is in place already.
        let is_in_place = match entry {
            Entry::Folder => path.is_dir(),
            Entry::Link(to) => path.read_link().is_ok_and(|found| found == Path::new(to)),
            Entry::File { bytes, .. } => fs::read(&path).is_ok_and(|found| found == **bytes),
        };
        ensure!(
            is_in_place || own.contains(&**name) || path.symlink_metadata().is_err(),
            "{} is not from wootz, so nothing was installed; choose another prefix",
            path.display()
        );
    }
    for (name, entry) in &tree.0 {
        let path = prefix.join(name);
        let made = match entry {
            Entry::Folder => fs::create_dir_all(&path),
            Entry::Link(_) if path.is_symlink() => continue,
            Entry::Link(to) => link(to, &path),
            Entry::File { bytes, mode } => Ok(write_whole(&path, bytes, *mode)?),
        };
        made.with_context(|| format!("cannot make {}", path.display()))?;
    }
    let outdated = own.iter().filter(|name| !tree.0.contains_key(**name) && !name.contains(".."));
    for path in outdated.map(|name| prefix.join(name)) {
        if path.starts_with(prefix) && path.is_file() {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn link(to: &str, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(to, path)
}

#[cfg(windows)]
fn link(to: &str, path: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(to, path)
}

#[cfg(test)]
mod tests {
    use super::super::tree::PLAIN;
    use super::*;

    fn tree(files: &[(&str, &str)]) -> Tree {
        let mut tree = Tree::default();
        files.iter().for_each(|(path, text)| tree.add_file(path, *text, PLAIN));
        tree.add_checksums();
        tree
    }

    #[test]
    fn an_upgrade_replaces_and_removes_only_its_own_files() {
        let prefix = tempfile::tempdir().unwrap();
        let text = |name: &str| fs::read_to_string(prefix.path().join(name)).ok();
        install(&tree(&[("lib/kept", "1"), ("lib/dropped", "1")]), prefix.path()).unwrap();
        fs::write(prefix.path().join("lib/other"), "theirs").unwrap();
        install(&tree(&[("lib/kept", "2")]), prefix.path()).unwrap();
        let found = ["lib/kept", "lib/dropped", "lib/other"].map(text);
        assert_eq!(found, [Some("2".into()), None, Some("theirs".into())]);

        let refusal = install(&tree(&[("lib/kept", "3"), ("lib/other", "3")]), prefix.path());
        assert!(refusal.unwrap_err().to_string().contains("other is not from wootz"));
        assert_eq!(["lib/kept", "lib/dropped", "lib/other"].map(text), found);
    }
}
