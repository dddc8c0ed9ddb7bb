//! AMD's HIP runtime, opened at run time. Signatures and constants are those of
//! `hip_runtime_api.h`, and are the same in ROCm 6 and 7.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use libloading::Library;
use wootz_core::{Error, Result, driver_error};

use super::Runtime;
use super::device::Device;
use super::driver::{Call, Calls, Context, Handle, POINTER_DEVICE_ORDINAL, Status, call, calls};
use crate::KernelCache;
use crate::compiler::rocm::{self, Places};
use crate::compiler::{Driver, Toolchain, open_library};
use crate::target::Target;

const NO_DEVICE: Status = 100;

const MULTIPROCESSOR_COUNT: c_int = 63;
const MAX_SHARED_MEMORY_PER_BLOCK: c_int = 74;

/// `hipDeviceProp_tR0600`, the one source of the architecture's name. The suffix of the call that
/// fills it fixes the layout: another layout gets another call.
#[repr(C, align(8))]
struct Properties {
    name: [u8; 256],
    _between: [u8; 904],
    /// `gcnArchName`, as in `gfx90a:sramecc+:xnack-`.
    architecture: [u8; 256],
    _rest: [u8; 56],
}

const _: () = assert!(
    size_of::<Properties>() == 1472 && std::mem::offset_of!(Properties, architecture) == 1160
);

calls! {
    /// The calls that CUDA does not share.
    OwnCalls {
        version(*mut c_int),
        init(c_uint),
        take_last_error(),
        device_count(*mut c_int),
        device_properties(*mut u8, c_int),
        device_attribute(*mut c_int, c_int, c_int),
        current_device(*mut c_int),
        set_current_device(c_int),
        pointer_attribute(*mut c_int, c_int, *const c_void),
    }
}

fn symbol(field: &'static str) -> &'static str {
    match field {
        "version" => "hipRuntimeGetVersion",
        "init" => "hipInit",
        "take_last_error" => "hipGetLastError",
        "device_count" => "hipGetDeviceCount",
        "device_properties" => "hipGetDevicePropertiesR0600",
        "device_attribute" => "hipDeviceGetAttribute",
        "current_device" => "hipGetDevice",
        "set_current_device" => "hipSetDevice",
        "pointer_attribute" => "hipPointerGetAttribute",
        "stream_create" => "hipStreamCreateWithFlags",
        "stream_destroy" => "hipStreamDestroy",
        "stream_synchronize" => "hipStreamSynchronize",
        "device_synchronize" => "hipDeviceSynchronize",
        "event_create" => "hipEventCreateWithFlags",
        "event_destroy" => "hipEventDestroy",
        "event_record" => "hipEventRecord",
        "event_synchronize" => "hipEventSynchronize",
        "event_elapsed" => "hipEventElapsedTime",
        "allocate" => "hipMalloc",
        "free" => "hipFree",
        "allocate_in_stream" => "hipMallocAsync",
        "free_in_stream" => "hipFreeAsync",
        "copy_to_device" => "hipMemcpyHtoDAsync",
        "copy_to_host" => "hipMemcpyDtoHAsync",
        "copy_on_device" => "hipMemcpyDtoDAsync",
        "begin_capture" => "hipStreamBeginCapture",
        "end_capture" => "hipStreamEndCapture",
        "graph_destroy" => "hipGraphDestroy",
        "replay_create" => "hipGraphInstantiateWithFlags",
        "replay_destroy" => "hipGraphExecDestroy",
        "replay_launch" => "hipGraphLaunch",
        "module_load" => "hipModuleLoadData",
        "module_unload" => "hipModuleUnload",
        "module_function" => "hipModuleGetFunction",
        "launch" => "hipModuleLaunchKernel",
        other => other,
    }
}

/// A copy that the process has loaded comes first, since a second would not know its streams.
fn find_library() -> Result<Library> {
    let names = if cfg!(windows) {
        let majors = (rocm::OLDEST_MAJOR..=rocm::NEWEST_MAJOR).rev();
        majors.map(|major| format!("amdhip64_{major}.dll")).collect()
    } else {
        rocm::library_names("amdhip64", rocm::NEWEST_MAJOR)
    };
    if let Some(library) = names.iter().find_map(|name| system::already_loaded(name)) {
        return Ok(library);
    }
    let by_name = || names.iter().find_map(|name| open_library(name.as_ref()).ok());
    // On Windows the display driver brings the copy that suits it.
    if let Some(library) = cfg!(windows).then(by_name).flatten() {
        return Ok(library);
    }
    let places = Places::starting_with(None);
    if let Some(path) = places.find(&names) {
        return open_library(&path)
            .map_err(|reason| Error::Unavailable(format!("AMD's HIP runtime at {reason}")));
    }
    by_name().ok_or_else(|| {
        let advice = match cfg!(windows) {
            true => "It comes with AMD's display driver, which puts it in System32.".into(),
            false => places.advice(),
        };
        Error::Unavailable(format!("AMD's HIP runtime was not found. {advice}"))
    })
}

#[cfg(unix)]
mod system {
    use std::ffi::{CStr, OsStr, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use libloading::os::unix::Library;

    pub fn already_loaded(name: &str) -> Option<libloading::Library> {
        // SAFETY: with this flag nothing is loaded, so no initialiser runs.
        let library = unsafe { Library::open(Some(name), libc::RTLD_NOLOAD | libc::RTLD_LAZY) };
        library.ok().map(Into::into)
    }

    /// The folder of the library that a function is in.
    pub fn folder_of(function: *const c_void) -> Option<PathBuf> {
        // SAFETY: zeros are a valid `Dl_info`, and on success its file name is a C string.
        let file = unsafe {
            let mut info = std::mem::zeroed();
            (libc::dladdr(function, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
        };
        Some(Path::new(OsStr::from_bytes(file.to_bytes())).parent()?.into())
    }
}

#[cfg(windows)]
mod system {
    pub fn already_loaded(name: &str) -> Option<libloading::Library> {
        libloading::os::windows::Library::open_already_loaded(name).ok().map(Into::into)
    }

    /// The runtime comes with the display driver, apart from the compiler.
    pub fn folder_of(_function: *const std::ffi::c_void) -> Option<std::path::PathBuf> {
        None
    }
}

struct Hip {
    calls: Calls,
    own: OwnCalls,
    error_string: Call<unsafe extern "C" fn(Status) -> *const c_char>,
}

impl Hip {
    fn get() -> Result<&'static Self> {
        static HIP: OnceLock<Result<Hip, String>> = OnceLock::new();
        let hip = HIP.get_or_init(|| Self::load().map_err(|error| error.to_string()));
        hip.as_ref().map_err(|reason| Error::Unavailable(reason.clone()))
    }

    fn load() -> Result<Self> {
        let library = &*std::mem::ManuallyDrop::new(find_library()?);
        // SAFETY: the names are those of functions of these types, and the library is never closed.
        unsafe {
            Ok(Self {
                own: OwnCalls::load(library, symbol)?,
                calls: Calls::load(library, symbol)?,
                error_string: Call::find(library, "hipGetErrorString")?,
            })
        }
    }

    fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: neither call takes a pointer, and the second returns a static C string.
        let text = unsafe {
            // HIP remembers a thread's last failure, which its next user would take for its own.
            (self.own.take_last_error.function)();
            CStr::from_ptr((self.error_string.function)(status)).to_string_lossy()
        };
        Err(driver_error(call, format!("{text} (HIP error {status})")))
    }

    fn attribute(&self, device: c_int, attribute: c_int) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the call writes one number.
        unsafe { call!(self, self.own.device_attribute, &mut value, attribute, device) }?;
        Ok(value as usize)
    }

    fn describe(&self, device: c_int) -> Result<(String, Target)> {
        // SAFETY: the struct is all bytes, and has the size and alignment of the one that is filled.
        let properties = unsafe {
            let mut properties: Properties = std::mem::zeroed();
            call!(self, self.own.device_properties, (&raw mut properties).cast(), device)?;
            properties
        };
        let text = |bytes| CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy();
        let target = Target {
            multiprocessors: self.attribute(device, MULTIPROCESSOR_COUNT)?,
            shared_per_block: self.attribute(device, MAX_SHARED_MEMORY_PER_BLOCK)?,
            ..Target::named(&text(&properties.architecture))?
        };
        let shared_per_multiprocessor =
            target.shared_per_multiprocessor.max(target.shared_per_block);
        Ok((text(&properties.name).into_owned(), Target { shared_per_multiprocessor, ..target }))
    }
}

/// The runtime's version, as major and minor, and its folder. Neither needs a GPU.
pub(crate) fn installation() -> Result<((u32, u32), Option<PathBuf>)> {
    let (hip, mut version) = (Hip::get()?, 0);
    // SAFETY: the call writes one number.
    unsafe { call!(hip, hip.own.version, &mut version) }?;
    let version = (version as u32 / 10_000_000, version as u32 / 100_000 % 100);
    Ok((version, system::folder_of(hip.own.version.function as *const _)))
}

/// How many AMD GPUs there are. Fails, saying why, if there is no HIP runtime.
pub fn hip_device_count() -> Result<usize> {
    let (hip, mut count) = (Hip::get()?, 0);
    // SAFETY: the second call writes one number.
    let status = unsafe {
        (hip.own.init.function)(0);
        (hip.own.device_count.function)(&mut count)
    };
    match hip.check(hip.own.device_count.name, status) {
        Err(_) if status == NO_DEVICE => Ok(0),
        outcome => outcome.map(|()| count as usize),
    }
}

/// The AMD GPU that some memory belongs to or, with no pointer, that is current on this thread.
pub fn hip_device_of(pointer: Option<*const c_void>) -> Option<usize> {
    let (hip, mut ordinal) = (Hip::get().ok()?, 0);
    // SAFETY: each call writes one number, and the address is only looked up.
    let outcome = unsafe {
        match pointer {
            Some(at) => {
                call!(hip, hip.own.pointer_attribute, &mut ordinal, POINTER_DEVICE_ORDINAL, at)
            }
            None => call!(hip, hip.own.current_device, &mut ordinal),
        }
    };
    outcome.ok().and_then(|()| usize::try_from(ordinal).ok())
}

/// As the HIP runtime gives it, if there is one.
pub fn hip_runtime_version() -> Option<i32> {
    let (hip, mut version) = (Hip::get().ok()?, 0);
    // SAFETY: the call writes one number.
    unsafe { call!(hip, hip.own.version, &mut version) }.ok().map(|()| version)
}

pub(crate) fn open(ordinal: usize) -> Result<Arc<dyn Runtime>> {
    let count = hip_device_count()?;
    if ordinal >= count {
        return Err(Error::Unavailable(format!(
            "there is no hip:{ordinal}: the HIP runtime sees {count} GPUs"
        )));
    }
    let (hip, device) = (Hip::get()?, ordinal as c_int);
    let (name, target) = hip.describe(device)?;
    let ((major, _), folder) = installation()?;
    let driver = Some(Driver { major, folder });
    Ok(Arc::new(Device {
        context: Arc::new(HipContext { hip, device }),
        info: super::describe(&target, ordinal, name),
        toolchain: Toolchain::new(&target, driver, KernelCache::from_environment()),
        target,
    }))
}

/// HIP has one context for each device, so a device's ordinal stands for it.
struct HipContext {
    hip: &'static Hip,
    device: c_int,
}

impl Context for HipContext {
    fn calls(&self) -> &'static Calls {
        &self.hip.calls
    }

    fn check(&self, call: &'static str, status: Status) -> Result<()> {
        self.hip.check(call, status)
    }

    fn enter(&self) -> Result<Option<Handle>> {
        let mut previous = 0;
        // SAFETY: the first call writes one number, and the second takes no pointer.
        unsafe {
            call!(self, self.hip.own.current_device, &mut previous)?;
            if previous == self.device {
                return Ok(None);
            }
            call!(self, self.hip.own.set_current_device, self.device)?;
        }
        Ok(Some(previous as Handle))
    }

    fn leave(&self, previous: Handle) {
        // SAFETY: the call takes no pointer.
        unsafe { (self.hip.own.set_current_device.function)(previous as c_int) };
    }

    /// A launch may ask for all the shared memory that a block can have.
    fn allow_shared_memory(&self, _function: Handle, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// HIP's pools are still in beta, and as late as ROCm 7.2 are reported to zero live memory
    /// and to crash when memory runs out.
    fn has_memory_pools(&self) -> bool {
        false
    }
}
