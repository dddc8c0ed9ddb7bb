//! Builds the stand-in for ROCm and loads it, as PyTorch would have loaded the real one.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::Library;
use wootz_gpu::{EmulatedKernel, EmulatorOptions};

struct Launch {
    kernel: EmulatedKernel,
    blocks: usize,
    parameter: Vec<u8>,
}

unsafe extern "C" fn prepare(
    architecture: *const c_char,
    text: *const c_char,
    entry: *const c_char,
    blocks: c_uint,
    threads: c_uint,
    shared_bytes: c_uint,
    parameter: *const u8,
) -> Box<Launch> {
    let strings = [architecture, text, entry];
    // SAFETY: the stand-in passes C strings.
    let [architecture, text, entry] =
        strings.map(|s| unsafe { CStr::from_ptr(s) }.to_str().unwrap());
    let options = EmulatorOptions { architecture: architecture.into(), ..Default::default() };
    let kernel =
        EmulatedKernel::new(options, entry, text, threads as usize, shared_bytes as usize).unwrap();
    // SAFETY: a launch points at the whole of its kernel's parameter.
    let parameter = unsafe { std::slice::from_raw_parts(parameter, kernel.parameter_bytes()) };
    Box::new(Launch { kernel, blocks: blocks as usize, parameter: parameter.to_vec() })
}

/// A graph runs a launch many times, so none is ever freed.
extern "C" fn run(launch: &Launch) {
    // SAFETY: the parameter points into the stand-in's memory, which is never given back.
    unsafe { launch.kernel.run(launch.blocks, &launch.parameter) }.unwrap();
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in-rocm")
}

fn build(source: &str, library: &str) -> Result<PathBuf, String> {
    let path = folder().join(library);
    let mut command = Command::new("g++");
    command.args(["-std=c++17", "-shared", "-fPIC", &format!("-Wl,-soname,{library}"), "-o"]);
    command.arg(&path).arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hip").join(source));
    let run = command.output().map_err(|error| format!("the stand-in needs g++: {error}"))?;
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    Ok(path)
}

fn load() -> Result<Library, String> {
    std::fs::create_dir_all(folder()).unwrap();
    let compiler = build("compiler.cpp", "libhiprtc.so.7")?;
    std::fs::copy(compiler, folder().join("libamd_comgr.so.3")).unwrap();
    let runtime = build("runtime.cpp", "libamdhip64.so.7")?;
    let cache = folder().join("cache");
    wootz_gpu::KernelCache::in_folder(&cache).clear().unwrap();
    // SAFETY: every other test is waiting for this one. The library is our own, and `connect`
    // has this type.
    unsafe {
        std::env::set_var("WOOTZ_CACHE_DIR", cache);
        let library = Library::new(&runtime).unwrap();
        let connect = library.get::<extern "C" fn(*const (), *const ())>("stand_in_connect");
        connect.unwrap()(prepare as *const (), run as *const ());
        Ok(library)
    }
}

/// One test's turn with the stand-in. At its end nothing may have been misused or leaked.
pub struct StandIn {
    library: &'static Library,
    _turn: MutexGuard<'static, ()>,
}

impl StandIn {
    /// `None`, having said so, if it cannot be built here.
    pub fn get() -> Option<Self> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // Past the harness's capture, so that a skip is never silent.
        let skip = |reason: &&String| {
            std::io::stderr().write_all(format!("SKIPPED HIP: {reason}\n").as_bytes()).unwrap();
        };
        let library = LIBRARY.get_or_init(load).as_ref().inspect_err(skip).ok()?;
        Some(Self { library, _turn: turn })
    }

    fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the methods below give each function its type in runtime.cpp.
        *unsafe { self.library.get::<F>(name) }.unwrap()
    }

    /// Makes the next call of this name fail.
    pub fn doom(&self, call: &CStr) {
        self.function::<extern "C" fn(*const c_char)>("stand_in_doom")(call.as_ptr());
    }

    pub fn kernels_run(&self) -> c_int {
        self.function::<extern "C" fn() -> c_int>("stand_in_kernels_run")()
    }

    pub fn replays_queued(&self) -> c_int {
        self.function::<extern "C" fn() -> c_int>("stand_in_replays_queued")()
    }

    pub fn modules(&self) -> c_int {
        self.function::<extern "C" fn() -> c_int>("stand_in_modules")()
    }

    pub fn current_device(&self) -> c_int {
        let mut device = -1;
        self.function::<extern "C" fn(&mut c_int) -> c_int>("hipGetDevice")(&mut device);
        device
    }

    pub fn set_current_device(&self, device: c_int) {
        assert_eq!(self.function::<extern "C" fn(c_int) -> c_int>("hipSetDevice")(device), 0);
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let report = self.function::<extern "C" fn() -> *const c_char>("stand_in_report")();
        let last_error = self.function::<extern "C" fn() -> c_int>("hipGetLastError")();
        if !std::thread::panicking() {
            // SAFETY: the report is a C string until the next one is asked for.
            assert_eq!(unsafe { CStr::from_ptr(report) }, c"");
            assert_eq!(last_error, 0, "HIP's next user would see our error");
        }
    }
}
