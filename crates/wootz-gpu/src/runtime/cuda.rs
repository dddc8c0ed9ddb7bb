//! NVIDIA's driver, opened at run time. Signatures and constants are those of `cuda.h`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Arc, OnceLock};

use libloading::Library;
use wootz_core::{Error, Result, driver_error};

use super::Runtime;
use super::device::Device;
use super::driver::{
    Call, Calls, Context, Handle, Launch, POINTER_DEVICE_ORDINAL, Status, call, calls,
};
use crate::KernelCache;
use crate::compiler::{self, Toolchain};
use crate::kernel::{TENSOR_MAP_BYTES, TensorMap};
use crate::target::{Architecture, Target};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const DRIVER_ADVICE: &str = if cfg!(target_os = "linux") {
    "Install the driver (`sudo ubuntu-drivers install` on Ubuntu), or start a container with `--gpus all`"
} else {
    "It comes with NVIDIA's display driver"
};

const MULTIPROCESSOR_COUNT: c_int = 16;
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;
const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: c_int = 81;
const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
const MEMORY_POOLS_SUPPORTED: c_int = 115;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;

const PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;
/// The first driver that can capture such a launch in a graph.
const EARLY_LAUNCH_DRIVER: (u32, u32) = (12, 3);

const DATA_TYPE_UINT8: c_int = 0;
const DATA_TYPE_UINT16: c_int = 1;
const DATA_TYPE_TFLOAT32: c_int = 11;
const INTERLEAVE_NONE: c_int = 0;
const L2_PROMOTION_128B: c_int = 2;
const FILL_WITH_ZEROS: c_int = 0;

#[repr(C, align(128))]
pub(super) struct EncodedMap([u8; TENSOR_MAP_BYTES]);

#[repr(C)]
pub(super) struct LaunchConfig {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: Handle,
    attributes: *const LaunchAttribute,
    attribute_count: c_uint,
}

#[repr(C)]
struct LaunchAttribute {
    id: c_int,
    value: [u64; 8],
}

calls! {
    /// The calls that HIP does not share.
    OwnCalls {
        init(c_uint),
        version(*mut c_int),
        error_string(Status, *mut *const c_char),
        device_count(*mut c_int),
        device(*mut c_int, c_int),
        device_name(*mut c_char, c_int, c_int),
        device_attribute(*mut c_int, c_int, c_int),
        retain_primary_context(*mut Handle, c_int),
        current_context(*mut Handle),
        set_current_context(Handle),
        context_device(*mut c_int),
        pointer_attribute(*mut c_int, c_int, u64),
        set_function_attribute(Handle, c_int, c_int),
        launch_with(*const LaunchConfig, Handle, *mut *mut c_void, *mut *mut c_void),
        encode_tensor_map(*mut EncodedMap, c_int, c_uint, u64, *const u64, *const u64, *const u32, *const u32, c_int, c_int, c_int, c_int),
        encode_window_map(*mut EncodedMap, c_int, c_uint, u64, *const u64, *const u64, *const c_int, *const c_int, u32, u32, *const u32, c_int, c_int, c_int, c_int),
    }
}

fn symbol(field: &'static str) -> &'static str {
    match field {
        "init" => "cuInit",
        "version" => "cuDriverGetVersion",
        "error_string" => "cuGetErrorString",
        "device_count" => "cuDeviceGetCount",
        "device" => "cuDeviceGet",
        "device_name" => "cuDeviceGetName",
        "device_attribute" => "cuDeviceGetAttribute",
        "retain_primary_context" => "cuDevicePrimaryCtxRetain",
        "current_context" => "cuCtxGetCurrent",
        "set_current_context" => "cuCtxSetCurrent",
        "context_device" => "cuCtxGetDevice",
        "pointer_attribute" => "cuPointerGetAttribute",
        "set_function_attribute" => "cuFuncSetAttribute",
        "encode_tensor_map" => "cuTensorMapEncodeTiled",
        "encode_window_map" => "cuTensorMapEncodeIm2col",
        "stream_create" => "cuStreamCreate",
        "stream_destroy" => "cuStreamDestroy_v2",
        "stream_synchronize" => "cuStreamSynchronize",
        "device_synchronize" => "cuCtxSynchronize",
        "event_create" => "cuEventCreate",
        "event_destroy" => "cuEventDestroy_v2",
        "event_record" => "cuEventRecord",
        "event_synchronize" => "cuEventSynchronize",
        "event_elapsed" => "cuEventElapsedTime",
        "allocate" => "cuMemAlloc_v2",
        "free" => "cuMemFree_v2",
        "allocate_in_stream" => "cuMemAllocAsync",
        "free_in_stream" => "cuMemFreeAsync",
        "copy_to_device" => "cuMemcpyHtoDAsync_v2",
        "copy_to_host" => "cuMemcpyDtoHAsync_v2",
        "copy_on_device" => "cuMemcpyDtoDAsync_v2",
        "begin_capture" => "cuStreamBeginCapture_v2",
        "end_capture" => "cuStreamEndCapture",
        "graph_destroy" => "cuGraphDestroy",
        "replay_create" => "cuGraphInstantiateWithFlags",
        "replay_destroy" => "cuGraphExecDestroy",
        "replay_launch" => "cuGraphLaunch",
        "module_load" => "cuModuleLoadData",
        "module_unload" => "cuModuleUnload",
        "module_function" => "cuModuleGetFunction",
        "launch" => "cuLaunchKernel",
        "launch_with" => "cuLaunchKernelEx",
        other => other,
    }
}

struct Driver {
    calls: Calls,
    own: OwnCalls,
}

impl Driver {
    fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let driver = DRIVER.get_or_init(|| Self::load().map_err(|error| error.to_string()));
        driver.as_ref().map_err(|reason| Error::Unavailable(reason.clone()))
    }

    fn load() -> Result<Self> {
        // SAFETY: loading the driver runs only its own initialisers.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|_| {
            Error::Unavailable(format!(
                "no NVIDIA driver was found: {LIBRARY} is not on the system's library path. {DRIVER_ADVICE}"
            ))
        })?;
        let library = &*std::mem::ManuallyDrop::new(library);
        // SAFETY: `symbol` names functions of the fields' types, and the library is never closed.
        unsafe {
            let driver = Self {
                calls: Calls::load(library, symbol)?,
                own: OwnCalls::load(library, symbol)?,
            };
            call!(driver, driver.own.init, 0)?;
            Ok(driver)
        }
    }

    fn reason(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: on success the call writes a pointer to a static C string.
        unsafe {
            match (self.own.error_string.function)(status, &mut text) {
                0 => format!("{} (CUDA error {status})", CStr::from_ptr(text).to_string_lossy()),
                _ => format!("CUDA error {status}"),
            }
        }
    }

    fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(driver_error(call, self.reason(status))) }
    }

    fn attribute(&self, device: c_int, attribute: c_int) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the call writes one number.
        unsafe { call!(self, self.own.device_attribute, &mut value, attribute, device) }?;
        Ok(value as usize)
    }

    fn describe(&self, device: c_int) -> Result<(String, Target)> {
        let mut name = [0_u8; 256];
        // SAFETY: the call writes at most the length given, which leaves a final zero.
        unsafe { call!(self, self.own.device_name, name.as_mut_ptr().cast(), 255, device) }?;
        let name =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let attribute = |attribute| self.attribute(device, attribute);
        let sm = 10 * attribute(COMPUTE_CAPABILITY_MAJOR)? + attribute(COMPUTE_CAPABILITY_MINOR)?;
        let target = Target {
            multiprocessors: attribute(MULTIPROCESSOR_COUNT)?,
            shared_per_block: attribute(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            shared_per_multiprocessor: attribute(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            ..Target::nvidia(sm as u32)?
        };
        Ok((name, target))
    }
}

/// The newest version of CUDA that the driver runs, as major and minor.
pub(crate) fn driver_version() -> Result<(u32, u32)> {
    let (driver, mut version) = (Driver::get()?, 0);
    // SAFETY: the call writes one number.
    unsafe { call!(driver, driver.own.version, &mut version) }?;
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}

/// How many NVIDIA GPUs there are. Fails, saying why, if there is no driver.
pub fn cuda_device_count() -> Result<usize> {
    let (driver, mut count) = (Driver::get()?, 0);
    // SAFETY: the call writes one number.
    unsafe { call!(driver, driver.own.device_count, &mut count) }?;
    Ok(count as usize)
}

/// The NVIDIA GPU that some memory belongs to or, with no pointer, that is current on this thread.
pub fn cuda_device_of(pointer: Option<*const c_void>) -> Option<usize> {
    let (own, mut ordinal) = (&Driver::get().ok()?.own, 0);
    // SAFETY: each call writes one number, and the address is only looked up.
    let status = unsafe {
        match pointer {
            Some(at) => (own.pointer_attribute.function)(
                &mut ordinal,
                POINTER_DEVICE_ORDINAL,
                at.addr() as u64,
            ),
            None => (own.context_device.function)(&mut ordinal),
        }
    };
    usize::try_from(ordinal).ok().filter(|_| status == 0)
}

/// The primary context is kept for the life of the process, as CUDA's runtime keeps it.
pub(crate) fn open(ordinal: usize) -> Result<Arc<dyn Runtime>> {
    let count = cuda_device_count()?;
    if ordinal >= count {
        return Err(Error::Unavailable(format!(
            "there is no cuda:{ordinal}: the driver sees {count} GPUs"
        )));
    }
    let (driver, mut device, mut context) = (Driver::get()?, 0, 0);
    // SAFETY: each call writes one value, and the context is never released.
    unsafe {
        call!(driver, driver.own.device, &mut device, ordinal as c_int)?;
        call!(driver, driver.own.retain_primary_context, &mut context, device)?;
        open_in_context(std::ptr::with_exposed_provenance_mut(context))
    }
}

/// # Safety
/// `context` is a `CUcontext` that outlives the runtime and everything made with it.
pub(crate) unsafe fn open_in_context(context: *mut c_void) -> Result<Arc<dyn Runtime>> {
    let (driver, handle, mut device) = (Driver::get()?, context.expose_provenance(), 0);
    let probe: &dyn Context =
        &CudaContext { driver, handle, has_memory_pools: false, launches_early: false };
    // SAFETY: the call writes one number.
    probe.within(|_| unsafe { call!(driver, driver.own.context_device, &mut device) })?;
    let (name, target) = driver.describe(device)?;
    let has_memory_pools = driver.attribute(device, MEMORY_POOLS_SUPPORTED)? != 0;
    let launches_early = matches!(target.architecture, Architecture::Sm(90..))
        && driver_version()? >= EARLY_LAUNCH_DRIVER;
    Ok(Arc::new(Device {
        context: Arc::new(CudaContext { driver, handle, has_memory_pools, launches_early }),
        info: super::describe(&target, device as usize, name),
        toolchain: Toolchain::new(
            &target,
            Some(compiler::Driver { major: driver_version()?.0, folder: None }),
            KernelCache::from_environment(),
        ),
        target,
    }))
}

struct CudaContext {
    driver: &'static Driver,
    handle: Handle,
    has_memory_pools: bool,
    launches_early: bool,
}

impl Context for CudaContext {
    fn calls(&self) -> &'static Calls {
        &self.driver.calls
    }

    fn check(&self, call: &'static str, status: Status) -> Result<()> {
        self.driver.check(call, status)
    }

    fn enter(&self) -> Result<Option<Handle>> {
        let mut previous = 0;
        // SAFETY: the first call writes one handle, and ours is a live context.
        unsafe {
            call!(self, self.driver.own.current_context, &mut previous)?;
            if previous == self.handle {
                return Ok(None);
            }
            call!(self, self.driver.own.set_current_context, self.handle)?;
        }
        Ok(Some(previous))
    }

    fn leave(&self, previous: Handle) {
        // SAFETY: `previous` was this thread's context a moment ago, or null for none.
        unsafe { (self.driver.own.set_current_context.function)(previous) };
    }

    fn allow_shared_memory(&self, function: Handle, bytes: usize) -> Result<()> {
        let set = self.driver.own.set_function_attribute;
        // SAFETY: the function is live.
        unsafe { call!(self, set, function, MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as c_int) }
    }

    fn encode(&self, map: &TensorMap, address: u64) -> Result<[u8; TENSOR_MAP_BYTES]> {
        let data_type = match map.slot.dtype.size() {
            1 => DATA_TYPE_UINT8,
            2 => DATA_TYPE_UINT16,
            _ => DATA_TYPE_TFLOAT32,
        };
        // Spans of 32, 64 and 128 bytes are numbered 1, 2 and 3.
        let swizzle = map.span().ilog2() as c_int - 4;
        let (sides, steps) = ([map.sides[0], map.sides[1], 1], [1; 3]);
        let mut encoded = EncodedMap([0; TENSOR_MAP_BYTES]);
        if let Some(windows) = &map.traversal {
            let ([channels, width, height], [across, down]) = (map.extents, map.strides);
            let (extents, strides) =
                ([channels, width, height, windows.images], [across, down, windows.image_stride]);
            let steps = [1, windows.steps[0], windows.steps[1], 1];
            // SAFETY: each array is as long as a rank of 4 needs, and the call writes one map.
            unsafe {
                call!(
                    self,
                    self.driver.own.encode_window_map,
                    &mut encoded,
                    data_type,
                    4,
                    address,
                    extents.as_ptr(),
                    strides.as_ptr(),
                    windows.lower.as_ptr(),
                    windows.upper.as_ptr(),
                    map.sides[0],
                    map.sides[1],
                    steps.as_ptr(),
                    INTERLEAVE_NONE,
                    swizzle,
                    L2_PROMOTION_128B,
                    FILL_WITH_ZEROS
                )
            }?;
            return Ok(encoded.0);
        }
        // SAFETY: each array is as long as a rank of 3 needs, and the call writes one map.
        unsafe {
            call!(
                self,
                self.driver.own.encode_tensor_map,
                &mut encoded,
                data_type,
                3,
                address,
                map.extents.as_ptr(),
                map.strides.as_ptr(),
                sides.as_ptr(),
                steps.as_ptr(),
                INTERLEAVE_NONE,
                swizzle,
                L2_PROMOTION_128B,
                FILL_WITH_ZEROS
            )
        }?;
        Ok(encoded.0)
    }

    unsafe fn launch_early(&self, launch: &Launch) -> Option<Result<()>> {
        let &Launch { function, blocks, threads, shared_bytes, stream, parameters } = launch;
        let allowed = LaunchAttribute {
            id: PROGRAMMATIC_STREAM_SERIALIZATION,
            value: [1, 0, 0, 0, 0, 0, 0, 0],
        };
        let config = LaunchConfig {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes,
            stream,
            attributes: &allowed,
            attribute_count: 1,
        };
        // SAFETY: the configuration outlives the call, and the caller vouches for the rest.
        self.launches_early.then(|| unsafe {
            call!(
                self,
                self.driver.own.launch_with,
                &config,
                function,
                parameters,
                std::ptr::null_mut()
            )
        })
    }

    fn has_memory_pools(&self) -> bool {
        self.has_memory_pools
    }
}
