//! AMD's run-time compiler: where it is installed, which GPUs it knows, and its flags.
//!
//! hipRTC is a thin layer over the code object manager, comgr, which holds LLVM.

use std::ffi::{CStr, c_char, c_int};

use wootz_core::{Error, Result, io_error};

use super::rocm::{self, Places};
use super::rtc::{Compiler, Dialect};
use super::{Driver, search};
use crate::target::Target;

const DIALECT: Dialect = Dialect { prefix: "hiprtc", binary: "Code" };
const COMGR: &str = if cfg!(windows) { "amd_comgr*.dll" } else { "libamd_comgr.so*" };
/// What each name in comgr's list of instruction sets starts with.
const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// The one beside the runtime, or else the first that is no newer than the runtime.
pub(crate) fn find(driver: Option<&Driver>) -> Result<Compiler> {
    let newest = driver.map_or(rocm::NEWEST_MAJOR, |driver| driver.major);
    let names = if cfg!(windows) {
        (rocm::OLDEST_MAJOR..=newest).rev().map(|major| format!("hiprtc{major:02}??.dll")).collect()
    } else {
        rocm::library_names("hiprtc", newest)
    };
    let places = Places::starting_with(driver.and_then(|driver| driver.folder.clone()));
    let path = places.find(&names).ok_or_else(|| {
        Error::Unavailable(format!(
            "hipRTC, which compiles kernels for AMD GPUs, was not found. {}",
            places.advice()
        ))
    })?;
    // hipRTC aborts the process if it cannot open comgr.
    let comgr = search::matches(&[path.with_file_name("")], &["."], COMGR).next();
    let comgr = comgr
        .ok_or_else(|| Error::Unavailable(format!("{} needs {COMGR} beside it", path.display())))?;
    Compiler::new(DIALECT, &path, vec![comgr])
}

/// The names of the GPUs that it compiles for, as in `gfx942`.
fn architectures(compiler: &Compiler) -> Result<Vec<String>> {
    // SAFETY: these are the calls' types in amd_comgr.h. Each writes one value, and on success the
    // second's is a static C string.
    unsafe {
        let count_of: unsafe extern "C" fn(*mut usize) -> c_int =
            compiler.companion_symbol("amd_comgr_get_isa_count")?;
        let name_of: unsafe extern "C" fn(usize, *mut *const c_char) -> c_int =
            compiler.companion_symbol("amd_comgr_get_isa_name")?;
        let mut count = 0;
        count_of(&mut count);
        let name = |index| {
            let mut name = std::ptr::null();
            let name = (name_of(index, &mut name) == 0).then(|| CStr::from_ptr(name))?;
            Some(name.to_str().ok()?.strip_prefix(TRIPLE)?.to_owned())
        };
        Ok((0..count).filter_map(name).collect())
    }
}

/// hipRTC crashes on an architecture that it does not know, so this comes before any compile.
pub(super) fn check_knows(compiler: &Compiler, target: &Target) -> Result<()> {
    let (known, name) = (architectures(compiler)?, target.name());
    if known.contains(&name) {
        return Ok(());
    }
    Err(Error::Unavailable(format!(
        "{} cannot compile for {name}, which may need a newer ROCm. It knows {}",
        compiler.path().display(),
        known.join(", ")
    )))
}

/// Its file's full name tells the version, for which `hiprtcVersion` gives a constant.
pub(crate) fn describe(compiler: &Compiler) -> Result<String> {
    let path = compiler.path();
    let file = path.canonicalize().map_err(|source| io_error(path, source))?;
    Ok(format!("{}, for {} architectures", file.display(), architectures(compiler)?.len()))
}

/// With no `xnack` or `sramecc` after the name, the code runs whichever way the device has them.
pub(super) fn flags(target: &Target) -> Vec<String> {
    let common = ["-std=c++17", "-O3", "-fno-strict-aliasing", "-w"];
    let architecture = format!("--offload-arch={}", target.name());
    [architecture].into_iter().chain(common.map(String::from)).collect()
}
