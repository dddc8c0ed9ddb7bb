//! Where ROCm's libraries are installed.

use std::path::PathBuf;

use wootz_core::environment;

use super::search::{self, Usual};

/// The oldest major version whose runtime has every call that wootz makes.
pub(crate) const OLDEST_MAJOR: u32 = 6;
/// The newest that a library's name is tried with.
pub(crate) const NEWEST_MAJOR: u32 = 9;

const USUAL: Usual = Usual { unix: &["/opt/rocm", "/usr"], windows: r"AMD\ROCm" };

/// Below ROCm's root, a conda or virtual environment, or a `site-packages`. PyTorch's wheels either
/// hold the libraries or depend on AMD's wheel of them.
const FOLDERS: &[&str] = if cfg!(windows) {
    &[".", "bin", "_rocm_sdk_core/bin", "Lib/site-packages/_rocm_sdk_core/bin"]
} else {
    &[
        ".",
        "lib",
        "lib64",
        "lib/*-linux-gnu",
        "_rocm_sdk_core/lib",
        "torch/lib",
        "lib/python3*/*-packages/_rocm_sdk_core/lib",
        "lib/python3*/*-packages/torch/lib",
    ]
};

/// The roots to search, best first.
pub(crate) struct Places(Vec<PathBuf>);

impl Places {
    pub fn starting_with(first: Option<PathBuf>) -> Self {
        let named = first.into_iter().chain(environment::rocm_paths());
        Self(search::roots(named, &USUAL))
    }

    /// The first root's file that matches one of the patterns, which are best first.
    pub fn find(&self, files: &[String]) -> Option<PathBuf> {
        self.0.chunks(1).find_map(|root| {
            files.iter().find_map(|file| search::matches(root, FOLDERS, file).next())
        })
    }

    /// The end of a message that says that a library is missing.
    pub fn advice(&self) -> String {
        let roots: Vec<_> = self.0.iter().map(|root| root.display().to_string()).collect();
        let (roots, [product, variable]) = (
            roots.join(", "),
            match cfg!(windows) {
                true => ["AMD's HIP SDK", "HIP_PATH"],
                false => ["ROCm", "ROCM_PATH"],
            },
        );
        let command = match cfg!(target_os = "linux") {
            true => " (`sudo amdgpu-install --usecase=hip`)",
            false => "",
        };
        format!(
            "Install {product} {OLDEST_MAJOR} or later{command}, or set {variable} to it. Looked under {roots}."
        )
    }
}

/// The names of a Linux library, newest first. PyTorch's wheels leave the version out.
pub(crate) fn library_names(stem: &str, newest_major: u32) -> Vec<String> {
    let versioned =
        (OLDEST_MAJOR..=newest_major).rev().map(|major| format!("lib{stem}.so.{major}"));
    versioned.chain([format!("lib{stem}.so")]).collect()
}
