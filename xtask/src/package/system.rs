//! A tree as a .deb or an .rpm.

use anyhow::{Context, Result, bail};
use rpm::{BuildConfig, CompressionWithLevel, Dependency, FileOptions, PackageBuilder};

use super::archives::tar_gz;
use super::contents::GENERATED;
use super::target::Target;
use super::tree::{Entry, PLAIN, Tree};
use super::{SUMMARY, VERSION};

/// ROCm's packages own files of the same names, in /usr or in /opt/rocm.
const HOME: &str = "opt/wootz";

/// The tree in its home, with links to what has wootz's own name.
fn placed(tree: &Tree) -> Tree {
    let mut placed = tree.under(HOME);
    let generated = GENERATED.iter().map(|&(_, path)| path);
    for path in generated.filter(|path| !path.starts_with("share/wootz")).chain(["bin/wootz"]) {
        placed.add(&format!("usr/{path}"), Entry::Link(format!("/{HOME}/{path}")));
    }
    placed
}

/// The newest version of glibc that a binary asks for.
fn glibc(tree: &Tree) -> Result<String> {
    let binaries = tree.files().filter(|(_, bytes)| bytes.starts_with(b"\x7fELF"));
    let names = binaries.flat_map(|(_, bytes)| bytes.split(|&byte| byte == 0));
    let minors = names.filter_map(|name| {
        str::from_utf8(name.strip_prefix(b"GLIBC_2.")?).ok()?.parse::<u32>().ok()
    });
    Ok(format!("2.{}", minors.max().context("no binary names a version of glibc")?))
}

/// Gives its name too.
pub fn deb(tree: &Tree, target: &Target) -> Result<(String, Vec<u8>)> {
    let architecture = match target.processor() {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => bail!("Debian's name for {other} is not known here"),
    };
    let (glibc, bytes) = (glibc(tree)?, tree.files().map(|(_, bytes)| bytes.len()).sum::<usize>());
    let description = format!(
        "Package: wootz
Version: {VERSION}
Architecture: {architecture}
Maintainer: The wootz project
Installed-Size: {}
Depends: libc6 (>= {glibc}), libgcc-s1
Section: science
Priority: optional
Description: {SUMMARY}
 The command, libwootz, and drop-in libraries for hipTensor and MIOpen, in /{HOME}.
",
        bytes.div_ceil(1024)
    );
    let mut control = Tree::default();
    control.add_file("control", description, PLAIN);
    let mut archive = ar::Builder::new(Vec::new());
    for (name, bytes) in [
        ("debian-binary", b"2.0\n".into()),
        ("control.tar.gz", tar_gz(&control)?),
        ("data.tar.gz", tar_gz(&placed(tree))?),
    ] {
        let mut header = ar::Header::new(name.into(), bytes.len() as u64);
        header.set_mode(PLAIN);
        archive.append(&header, &*bytes)?;
    }
    Ok((format!("wootz_{VERSION}_{architecture}.deb"), archive.into_inner()?))
}

/// Gives its name too.
pub fn rpm(tree: &Tree, target: &Target) -> Result<(String, Vec<u8>)> {
    let (processor, licence) = (target.processor(), env!("CARGO_PKG_LICENSE"));
    let mut package = PackageBuilder::new("wootz", VERSION, licence, processor, SUMMARY);
    package.using_config(BuildConfig::v4().compression(CompressionWithLevel::Gzip(6)));
    package.requires(Dependency::any(format!("libc.so.6(GLIBC_{})(64bit)", glibc(tree)?)));
    package.requires(Dependency::any("libgcc_s.so.1()(64bit)"));
    for (relative, entry) in placed(tree).0 {
        let path = format!("/{relative}");
        match entry {
            Entry::File { bytes, mode } => package
                .with_file_contents(&*bytes, FileOptions::new(path).permissions(mode as u16))?,
            Entry::Link(to) => package.with_symlink(FileOptions::symlink(path, to))?,
            Entry::Folder if relative.starts_with(HOME) => {
                package.with_dir_entry(FileOptions::dir(path))?
            }
            // The system's own folders belong to its packages.
            Entry::Folder => continue,
        };
    }
    let mut bytes = Vec::new();
    package.build()?.write(&mut bytes)?;
    Ok((format!("wootz-{VERSION}-1.{processor}.rpm"), bytes))
}
