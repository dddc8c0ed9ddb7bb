//! Puts the collectives' headers where maturin takes them into the package.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let from = "../wootz-gpu/include/wootz";
    println!("cargo::rerun-if-changed={from}");
    let to = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("include/wootz");
    if to.exists() {
        fs::remove_dir_all(&to)?;
    }
    fs::create_dir_all(&to)?;
    for header in fs::read_dir(from)? {
        let header = header?;
        fs::copy(header.path(), to.join(header.file_name()))?;
    }
    Ok(())
}
