//! Every environment variable that wootz reads, but for hipTensor's own. An empty value counts as unset.

use std::path::PathBuf;

use crate::{Result, invalid};

fn text(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `WOOTZ_LOG`: the level of the log that the command and the Python package write to stderr.
pub fn log_level() -> Option<String> {
    text("WOOTZ_LOG")
}

/// `WOOTZ_NUM_THREADS`, or else the outermost level of `OMP_NUM_THREADS`.
///
/// A malformed value of the first is an error. The second belongs to other programs too, so a
/// malformed one is passed over.
pub fn thread_count() -> Result<Option<usize>> {
    let positive = |value: &str| value.trim().parse().ok().filter(|&count: &usize| count > 0);
    match text("WOOTZ_NUM_THREADS") {
        Some(value) => positive(&value)
            .map(Some)
            .ok_or_else(|| invalid!("WOOTZ_NUM_THREADS is {value:?}, not a positive whole number")),
        None => Ok(text("OMP_NUM_THREADS").and_then(|levels| positive(levels.split(',').next()?))),
    }
}

/// `WOOTZ_MAX_ISA`: the widest instruction set that CPU kernels may use.
pub fn max_isa() -> Option<String> {
    text("WOOTZ_MAX_ISA")
}

/// Where compiled GPU kernels and tuning results are kept: `WOOTZ_CACHE_DIR`, or else `wootz` in
/// the user's cache folder. None for a user without one.
pub fn cache_dir() -> Option<PathBuf> {
    path("WOOTZ_CACHE_DIR").or_else(|| Some(dirs::cache_dir()?.join("wootz")))
}

/// `WOOTZ_TUNING_FILE`: the tuning results that every plan follows.
pub fn tuning_file() -> Option<PathBuf> {
    path("WOOTZ_TUNING_FILE")
}

/// `WOOTZ_PLUGIN_PATH`: the folders of graph engines, separated as in `PATH`.
pub fn plugin_folders() -> Vec<PathBuf> {
    let list = std::env::var_os("WOOTZ_PLUGIN_PATH").unwrap_or_default();
    std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// `CUDA_PATH`: the folder of a CUDA toolkit.
pub fn cuda_path() -> Option<PathBuf> {
    path("CUDA_PATH")
}

/// `ROCM_PATH` and `HIP_PATH`: the folders of a ROCm install.
pub fn rocm_paths() -> Vec<PathBuf> {
    ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(path).collect()
}

/// `ProgramFiles`: where installers put things on Windows.
pub fn program_files() -> Option<PathBuf> {
    path("ProgramFiles")
}

/// `CONDA_PREFIX` and `VIRTUAL_ENV`: the active Python environments, which may hold a GPU compiler.
pub fn python_prefixes() -> Vec<PathBuf> {
    ["CONDA_PREFIX", "VIRTUAL_ENV"].into_iter().filter_map(path).collect()
}

/// The folders of `PATH`, beside which a toolkit's or an interpreter's libraries may lie.
pub fn program_folders() -> Vec<PathBuf> {
    std::env::var_os("PATH").map(|list| std::env::split_paths(&list).collect()).unwrap_or_default()
}
