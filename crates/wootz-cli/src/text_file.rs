//! Reads a file of problems.

use std::io::Read;
use std::path::Path;

use crate::error::{Result, bad_input, in_file};

const LARGEST: u64 = 16 << 20;

/// With every line ended by `\n`, and without the byte-order marks of files that were joined.
pub fn read(path: &Path) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let file = std::fs::File::open(path).map_err(in_file(path))?;
    if file.take(LARGEST + 1).read_to_end(&mut bytes).map_err(in_file(path))? as u64 > LARGEST {
        return Err(bad_input!("{name}: a file of problems may have at most {LARGEST} bytes"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => {
            Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', ""))
        }
        _ => Err(bad_input!("{name}: it is not text; save it as UTF-8")),
    }
}
