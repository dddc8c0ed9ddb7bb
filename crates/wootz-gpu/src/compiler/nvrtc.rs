//! NVIDIA's run-time compiler: where it is installed, and its flags.

use std::path::Path;

use wootz_core::{Error, Result, environment};

use super::rtc::{Compiler, Dialect};
use super::search::{self, Usual};
use crate::target::Target;

const DIALECT: Dialect = Dialect { prefix: "nvrtc", binary: "CUBIN" };

const USUAL: Usual = Usual {
    unix: &["/usr/local/cuda", "/opt/cuda", "/usr"],
    windows: r"NVIDIA GPU Computing Toolkit\CUDA",
};

/// Below a toolkit, a conda or virtual environment, or a `site-packages`.
const FOLDERS: &[&str] = if cfg!(windows) {
    &[
        ".",
        "bin/x64",
        "bin",
        "Library/bin",
        "nvidia/*/bin/x86_64",
        "nvidia/*/bin",
        "Lib/site-packages/nvidia/*/bin/x86_64",
        "Lib/site-packages/nvidia/*/bin",
    ]
} else {
    &[
        ".",
        "lib64",
        "lib",
        "lib/*-linux-gnu",
        "nvidia/*/lib",
        "lib/python3*/*-packages/nvidia/*/lib",
    ]
};
const LIBRARY: &str = if cfg!(windows) { "nvrtc64_1[0-9]0_0.dll" } else { "libnvrtc.so.1[0-9]" };
const BUILT_INS: &str =
    if cfg!(windows) { "nvrtc-builtins64_{major}*.dll" } else { "libnvrtc-builtins.so.{major}.*" };

/// The first of CUDA 12 or later whose binaries a driver of that major version runs.
pub(crate) fn find(driver_major: Option<u32>) -> Result<Compiler> {
    let roots = search::roots(environment::cuda_path(), &USUAL);
    let mut unfit = Vec::new();
    for path in search::matches(&roots, FOLDERS, LIBRARY) {
        let major = major_version(&path);
        if !(12..=driver_major.unwrap_or(u32::MAX)).contains(&major) {
            unfit.push(path.display().to_string());
            continue;
        }
        // The library does not look for its built-ins beside itself.
        let (beside, pattern) =
            ([path.with_file_name("")], BUILT_INS.replace("{major}", &major.to_string()));
        return Compiler::new(
            DIALECT,
            &path,
            search::matches(&beside, &["."], &pattern).take(1).collect(),
        );
    }
    let wanted = driver_major
        .map_or("12 or later".into(), |major| format!("12 to {major}, for this driver"));
    let roots: Vec<_> = roots.iter().map(|root| root.display().to_string()).collect();
    let others = if unfit.is_empty() {
        String::new()
    } else {
        format!(" Other versions: {}.", unfit.join(", "))
    };
    Err(Error::Unavailable(format!(
        "NVRTC ({wanted}), which compiles GPU kernels, was not found. Run `pip install 'wootz[cuda]'`, \
         or set CUDA_PATH to a CUDA toolkit. Looked under {}.{others}",
        roots.join(", ")
    )))
}

/// From a name that [`LIBRARY`] matches.
fn major_version(path: &Path) -> u32 {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let digits = name.trim_start_matches("libnvrtc.so.").trim_start_matches("nvrtc64_");
    digits.get(..2).and_then(|major| major.parse().ok()).unwrap_or(0)
}

pub(super) fn flags(target: &Target) -> Vec<String> {
    // Generic lambdas need `-default-device`. The last flag puts registers and spills in the log.
    let common = ["-std=c++17", "-default-device", "-w", "--ptxas-options=-v"];
    [format!("-arch={}", target.name())].into_iter().chain(common.map(String::from)).collect()
}
