//! A real GPU of either vendor: streams, copies, timing and kernels.

use std::ffi::{CString, c_uint};
use std::sync::Arc;
use std::time::Duration;

use wootz_core::{Buffer, DeviceInfo, Recording, Result, Stream, Transfer};

use super::driver::{Context, Handle, Launch, Owned, call};
use super::memory::DeviceMemory;
use super::recording::Graph;
use super::{Entry, Function, Runtime};
use crate::compiler::Toolchain;
use crate::kernel::{TENSOR_MAP_BYTES, TensorMap};
use crate::target::Target;

/// The flag for a stream that does not wait for the default one.
const NON_BLOCKING: c_uint = 1;

pub(super) struct Device {
    pub context: Arc<dyn Context>,
    pub info: DeviceInfo,
    pub target: Target,
    pub toolchain: Toolchain,
}

impl Device {
    fn create_event(&self) -> Result<Owned> {
        let context = &self.context;
        // SAFETY: the call writes one handle.
        Owned::new(context, context.calls().event_destroy, |calls, event| unsafe {
            call!(context, calls.event_create, event, 0)
        })
    }
}

impl Runtime for Device {
    fn describe(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn compile(&self, entry: &str, text: &str) -> Result<Vec<u8>> {
        self.toolchain.binary(entry, text)
    }

    unsafe fn load_image(&self, image: &[u8], kernel: &Entry<'_>) -> Result<Arc<dyn Function>> {
        let context = &self.context;
        // SAFETY: the caller vouches for the image.
        let module = Owned::new(context, context.calls().module_unload, |calls, module| unsafe {
            call!(context, calls.module_load, module, image.as_ptr())
        })?;
        let entry = CString::new(kernel.name).expect("entry points are identifiers");
        let mut handle = 0;
        context.within(|calls| {
            // SAFETY: the module is live, and the call writes one handle.
            unsafe {
                call!(context, calls.module_function, &mut handle, module.handle, entry.as_ptr())
            }?;
            context.allow_shared_memory(handle, kernel.shared_bytes)
        })?;
        let (threads, shared_bytes) = (kernel.threads as c_uint, kernel.shared_bytes as c_uint);
        Ok(Arc::new(LoadedKernel {
            module,
            handle,
            threads,
            shared_bytes,
            starts_early: kernel.starts_early,
        }))
    }

    fn check_compiler(&self) -> Result<()> {
        self.toolchain.check()
    }

    fn create_stream(&self) -> Result<Stream> {
        let context = &self.context;
        // SAFETY: the call writes one handle.
        let stream = Owned::new(context, context.calls().stream_destroy, |calls, stream| unsafe {
            call!(context, calls.stream_create, stream, NON_BLOCKING)
        })?;
        Ok(Stream::owned(stream.handle, Arc::new(stream)))
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Buffer> {
        Ok(Box::new(DeviceMemory::new(&self.context, &self.info, stream, bytes)?))
    }

    unsafe fn copy(
        &self,
        stream: &Stream,
        transfer: Transfer,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.context.within(|calls| {
            let copy = match transfer {
                Transfer::ToDevice => calls.copy_to_device,
                Transfer::ToHost => calls.copy_to_host,
                Transfer::OnDevice => calls.copy_on_device,
            };
            // SAFETY: the caller vouches for both ranges.
            unsafe { call!(self.context, copy, to, from, bytes, stream.handle()) }
        })?;
        // A copy from or to pinned host memory returns before it is done.
        if transfer == Transfer::OnDevice { Ok(()) } else { self.synchronize(stream) }
    }

    fn synchronize(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream is this device's.
        self.context.within(|calls| unsafe {
            call!(self.context, calls.stream_synchronize, stream.handle())
        })
    }

    fn record(
        &self,
        work: &mut dyn FnMut(&Stream) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(Some(Box::new(Graph::capture(&self.context, &self.create_stream()?, work)?)))
    }

    fn time(&self, stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let context = &self.context;
        let (start, end) = (self.create_event()?, self.create_event()?);
        let mut milliseconds = 0.0;
        // SAFETY: the events and the stream are live and this device's.
        context.within(|calls| unsafe {
            call!(context, calls.event_record, start.handle, stream.handle())?;
            work()?;
            call!(context, calls.event_record, end.handle, stream.handle())?;
            call!(context, calls.event_synchronize, end.handle)?;
            call!(context, calls.event_elapsed, &mut milliseconds, start.handle, end.handle)
        })?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds).max(0.0) / 1e3))
    }
}

struct LoadedKernel {
    module: Owned,
    handle: Handle,
    threads: c_uint,
    shared_bytes: c_uint,
    starts_early: bool,
}

impl Function for LoadedKernel {
    fn encode(&self, map: &TensorMap, address: u64) -> Result<[u8; TENSOR_MAP_BYTES]> {
        let context = &self.module.context;
        context.within(|_| context.encode(map, address))
    }

    unsafe fn launch_with(
        &self,
        stream: &Stream,
        blocks: usize,
        values: &[*const u8],
    ) -> Result<()> {
        let Self {
            module: Owned { ref context, .. }, handle: function, threads, shared_bytes, ..
        } = *self;
        let (parameters, extra) = (values.as_ptr().cast_mut().cast(), std::ptr::null_mut());
        let (blocks, stream) = (blocks as c_uint, stream.handle());
        let launch = Launch { function, blocks, threads, shared_bytes, stream, parameters };
        // SAFETY: the driver only copies the values, for which the caller vouches, before it returns.
        context.within(|calls| unsafe {
            self.starts_early.then(|| context.launch_early(&launch)).flatten().unwrap_or_else(
                || {
                    call!(
                        context,
                        calls.launch,
                        function,
                        blocks,
                        1,
                        1,
                        threads,
                        1,
                        1,
                        shared_bytes,
                        stream,
                        parameters,
                        extra
                    )
                },
            )
        })
    }
}
