//! A GPU that the host imitates: the same kernel text, compiled by g++, run one thread at a time.

mod scheduler;

use std::io::Write;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use libloading::Library;
use wootz_core::{
    Buffer, DeviceInfo, Error, HostAllocation, Result, Stream, Transfer, compile_error,
    driver_error, io_error,
};

use super::{Entry, Function, Runtime};
use crate::KernelCache;
use crate::kernel::{TENSOR_MAP_BYTES, TensorMap};
use crate::target::Target;
use scheduler::{Grid, ThreadEntry};

const FLAGS: &[&str] = &[
    "-std=c++17",
    "-O1",
    "-shared",
    "-fPIC",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-w",
];

/// Which GPU is imitated, and in which order its threads run.
#[derive(Clone, Debug)]
pub struct EmulatorOptions {
    /// As in `sm_90a`.
    pub architecture: String,
    /// Few, so that small problems take several waves.
    pub multiprocessors: usize,
    /// Overrides the architecture's, and so turns its matrix cores off.
    pub warp_size: Option<usize>,
    /// Runs a block's last thread first. A missing barrier often shows in only one order.
    pub reversed: bool,
    /// Decides how blocks interleave.
    pub seed: u64,
    /// How many blocks have started and not yet finished.
    pub blocks_in_flight: usize,
    /// Starts blocks in any order, where hardware goes by their indices.
    pub shuffled_starts: bool,
}

impl Default for EmulatorOptions {
    fn default() -> Self {
        Self {
            architecture: "sm_90a".into(),
            multiprocessors: 4,
            warp_size: None,
            reversed: false,
            seed: 0,
            blocks_in_flight: 3,
            shuffled_starts: false,
        }
    }
}

pub(crate) struct Emulator {
    info: DeviceInfo,
    target: Target,
    options: EmulatorOptions,
    cache: KernelCache,
}

impl Emulator {
    pub fn new(options: EmulatorOptions) -> Result<Self> {
        static IS_POSSIBLE: LazyLock<bool> = LazyLock::new(|| {
            cfg!(target_os = "linux") && Command::new("g++").arg("--version").output().is_ok()
        });
        if !*IS_POSSIBLE {
            return Err(Error::Unavailable("the emulator needs Linux and g++".into()));
        }
        let mut target = Target {
            multiprocessors: options.multiprocessors,
            ..Target::named(&options.architecture)?
        };
        if let Some(warp_size) = options.warp_size {
            target = Target { warp_size, half_matrix_rate: 0.0, f64_matrix_rate: 0.0, ..target };
        }
        // Beside the test program, so that `cargo clean` takes these too.
        let program = std::env::current_exe().map_err(|source| io_error("the program", source))?;
        let cache = KernelCache::in_folder(program.with_file_name("emulated-kernels"));
        Ok(Self { info: super::describe(&target, 0, "emulator".into()), target, options, cache })
    }

    fn library(&self, entry: &str, text: &str) -> Result<Vec<u8>> {
        let warp_size = self.target.warp_size;
        let text = format!(
            "#define WOOTZ_WARP_SIZE {warp_size}\n{}{text}\n\
             namespace wootz {{ constexpr auto wootz_entry = {entry}; }}\n\
             extern \"C\" const size_t wootz_parameter_bytes = parameter_bytes(wootz::wootz_entry);\n\
             extern \"C\" void wootz_thread(emulator::Thread* thread, const void* const* values) {{ run_thread(wootz::wootz_entry, thread, values); }}\n",
            include_str!("prelude.h"),
        );
        self.cache.get_or_compile(&[&FLAGS.join(" "), &text], || compile(entry, &text))
    }

    fn open(&self, library: &[u8], entry: &Entry<'_>) -> Result<EmulatedKernel> {
        let Entry { name: entry, threads, shared_bytes, .. } = *entry;
        let (file, warp_size) = (scratch_file(".so", library)?, self.target.warp_size);
        let unloadable = |error: libloading::Error| compile_error(entry, format!("{error:?}"));
        // SAFETY: the library is our own kernel, with no initialisers, and its symbols have these types.
        let (entry, parameter_bytes, library) = unsafe {
            let library = Library::new(&*file).map_err(unloadable)?;
            let bytes =
                **library.get::<*const usize>("wootz_parameter_bytes").map_err(unloadable)?;
            (*library.get::<ThreadEntry>("wootz_thread").map_err(unloadable)?, bytes, library)
        };
        let grid = Grid { entry, threads, warp_size, shared_bytes, options: self.options.clone() };
        Ok(EmulatedKernel { grid, parameter_bytes, _library: library })
    }
}

fn scratch_file(suffix: &str, bytes: &[u8]) -> Result<tempfile::TempPath> {
    let write = || {
        let mut file = tempfile::NamedTempFile::with_suffix(suffix)?;
        file.write_all(bytes)?;
        Ok(file.into_temp_path())
    };
    write().map_err(|source| io_error(std::env::temp_dir(), source))
}

fn compile(entry: &str, text: &str) -> Result<Vec<u8>> {
    let (source, library) = (scratch_file(".cpp", text.as_bytes())?, scratch_file(".so", &[])?);
    let run = Command::new("g++").args(FLAGS).arg(&source).arg("-o").arg(&library).output();
    let run = run.map_err(|source| io_error("g++", source))?;
    if !run.status.success() {
        return Err(compile_error(entry, String::from_utf8_lossy(&run.stderr)));
    }
    std::fs::read(&library).map_err(|source| io_error(library.to_path_buf(), source))
}

impl Runtime for Emulator {
    fn describe(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn compile(&self, entry: &str, text: &str) -> Result<Vec<u8>> {
        self.library(entry, text)
    }

    unsafe fn load_image(&self, image: &[u8], entry: &Entry<'_>) -> Result<Arc<dyn Function>> {
        Ok(Arc::new(self.open(image, entry)?))
    }

    fn allocate(&self, _: &Stream, bytes: usize) -> Result<Buffer> {
        Ok(Box::new(HostAllocation::new(bytes)?))
    }

    unsafe fn copy(
        &self,
        _: &Stream,
        _: Transfer,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: both sides are host memory, and the caller vouches for the ranges.
        unsafe { std::ptr::copy_nonoverlapping(from, to, bytes) };
        Ok(())
    }

    fn time(&self, _: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        work()?;
        Ok(start.elapsed())
    }
}

/// A kernel's text, compiled for the host. A stand-in for a driver runs its launches with this.
pub struct EmulatedKernel {
    grid: Grid,
    parameter_bytes: usize,
    _library: Library,
}

impl EmulatedKernel {
    /// `text` is what a vendor's compiler would be given, and the sizes are those of one block.
    pub fn new(
        options: EmulatorOptions,
        entry: &str,
        text: &str,
        threads: usize,
        shared_bytes: usize,
    ) -> Result<Self> {
        let emulator = Emulator::new(options)?;
        let entry = Entry { name: entry, threads, shared_bytes, starts_early: false };
        emulator.open(&emulator.library(entry.name, text)?, &entry)
    }

    /// The size of the kernel's one parameter.
    pub fn parameter_bytes(&self) -> usize {
        self.parameter_bytes
    }

    /// Runs a grid to its end.
    ///
    /// # Safety
    /// `parameters` holds the kernel's parameter, and what that points at is valid.
    pub unsafe fn run(&self, blocks: usize, parameters: &[u8]) -> Result<()> {
        assert!(parameters.len() >= self.parameter_bytes, "a driver would read past the parameter");
        // SAFETY: the caller vouches for the parameter.
        unsafe { self.launch_with(&Stream::default(), blocks, &[parameters.as_ptr()]) }
    }
}

impl Function for EmulatedKernel {
    fn encode(&self, map: &TensorMap, address: u64) -> Result<[u8; TENSOR_MAP_BYTES]> {
        Ok(map.emulated(address))
    }

    unsafe fn launch(&self, _: &Stream, blocks: usize, parameters: &[u8]) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.run(blocks, parameters) }
    }

    unsafe fn launch_with(&self, _: &Stream, blocks: usize, values: &[*const u8]) -> Result<()> {
        // SAFETY: the library is open, and the caller vouches for the values.
        unsafe { self.grid.run(blocks, values) }
            .map_err(|reason| driver_error("the emulator", reason))
    }
}
