//! Checks the package that the command was installed with.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Error, Result, in_file};

/// Below the prefix. `cargo xtask` writes it.
const CHECKSUMS: &str = "share/wootz/files.sha256";

/// A part of each library's name, and a function that it must have.
const LIBRARIES: [(&str, &str); 3] = [
    ("wootz", "wootz_version"),
    ("hiptensor", "hiptensorGetVersion"),
    ("MIOpen", "miopenGetVersion"),
];

/// None for a command that is by itself, as cargo installs it.
pub fn prefix() -> Option<PathBuf> {
    let command = std::env::current_exe().ok()?.canonicalize().ok()?;
    Some(command.parent()?.parent()?.to_owned()).filter(|prefix| prefix.join(CHECKSUMS).exists())
}

/// Compares each file with its checksum, and then loads each library. Says how many there were.
pub fn check(prefix: &Path) -> Result<String> {
    let list = prefix.join(CHECKSUMS);
    let text = fs::read_to_string(&list).map_err(in_file(&list))?;
    let files = Vec::from_iter(text.lines().filter_map(|line| line.split_once("  ")));
    let mut faults = Vec::from_iter(files.iter().filter_map(|&(checksum, name)| {
        match fs::read(prefix.join(name)) {
            Ok(bytes) if hex::encode(Sha256::digest(&bytes)) == checksum => None,
            Ok(_) => Some(format!("{name} has changed")),
            Err(error) => Some(format!("{name}: {error}")),
        }
    }));
    // A damaged library could do anything when it is loaded.
    if faults.is_empty() {
        faults.extend(LIBRARIES.iter().filter_map(|&(stem, function)| {
            let is_it = |name: &&str| name.contains(stem) && is_shared_library(name);
            match files.iter().map(|&(_, name)| name).find(is_it) {
                Some(name) => load(&prefix.join(name), function).err(),
                None => Some(format!("{CHECKSUMS} names no library of {stem}")),
            }
        }));
    }
    if !faults.is_empty() {
        let (prefix, faults) = (prefix.display(), faults.join("\n  "));
        return Err(Error::WrongResult(format!("install wootz in {prefix} again:\n  {faults}")));
    }
    Ok(format!("{} files are intact, and {} libraries load", files.len(), LIBRARIES.len()))
}

fn is_shared_library(name: &str) -> bool {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
        .ends_with(DLL_SUFFIX)
}

fn load(path: &Path, function: &str) -> Result<(), String> {
    // SAFETY: the file is as it was built, and none of wootz's libraries runs code when loaded.
    // The function is not called.
    let found = unsafe {
        libloading::Library::new(path)
            .and_then(|library| library.get::<*const ()>(function).map(drop))
    };
    found.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        format!("{}: {cause}", path.display())
    })
}
