//! The handle, which holds a stream and the last time measured.

use std::cell::Cell;
use std::ffi::c_void;
use std::time::Duration;

use wootz::{Result, Stream};
use wootz_ffi::{Out, give, given, put};

use crate::status::{Status, call, destroy};

/// As with MIOpen, one thread uses it at a time.
pub struct Handle {
    stream: *mut c_void,
    is_profiling: bool,
    last_time: Cell<Duration>,
}

impl Handle {
    /// Its stream, on the device that holds these operands.
    ///
    /// # Safety
    /// The stream is null or one of that device.
    pub unsafe fn stream_for(&self, operands: &[(&str, *const c_void)]) -> Result<Stream> {
        for &(name, pointer) in operands {
            wootz_ffi::not_null(name, pointer)?;
        }
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { wootz_ffi::stream_on(&wootz_ffi::device_holding(operands)?, self.stream) })
    }

    /// Queues work, and times it if the handle is profiling.
    pub fn run(&self, stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if self.is_profiling {
            time(stream, work).map(|time| self.last_time.set(time))
        } else {
            work()
        }
    }
}

/// Waits for the work.
pub fn time(stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
    stream.device().backend().time(stream.backend_stream(), work)
}

pub fn milliseconds(time: Duration) -> f32 {
    time.as_secs_f32() * 1e3
}

#[unsafe(no_mangle)]
extern "C" fn miopenCreate(handle: Out<'_, Box<Handle>>) -> Status {
    miopenCreateWithStream(handle, std::ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn miopenCreateWithStream(handle: Out<'_, Box<Handle>>, stream: *mut c_void) -> Status {
    let new = Handle { stream, is_profiling: false, last_time: Cell::default() };
    call(|| give("the place for the handle", handle, new))
}

#[unsafe(no_mangle)]
extern "C" fn miopenDestroy(handle: Option<Box<Handle>>) -> Status {
    destroy(handle)
}

#[unsafe(no_mangle)]
extern "C" fn miopenSetStream(handle: Option<&mut Handle>, stream: *mut c_void) -> Status {
    call(|| given("the handle", handle).map(|handle| handle.stream = stream))
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetStream(handle: Option<&Handle>, stream: Out<'_, *mut c_void>) -> Status {
    call(|| put("the place for the stream", stream, given("the handle", handle)?.stream))
}

#[unsafe(no_mangle)]
extern "C" fn miopenEnableProfiling(handle: Option<&mut Handle>, enable: bool) -> Status {
    call(|| given("the handle", handle).map(|handle| handle.is_profiling = enable))
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetKernelTime(handle: Option<&Handle>, time: Out<'_, f32>) -> Status {
    call(|| {
        put(
            "the place for the time",
            time,
            milliseconds(given("the handle", handle)?.last_time.get()),
        )
    })
}
