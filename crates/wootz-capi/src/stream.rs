//! Streams.

use std::ffi::{CString, c_char, c_void};

use wootz::{Device, DeviceKind, Result, Stream};
use wootz_ffi::{Out, give, given, put, text};

use crate::status::{Status, c_string, call, destroy};

pub struct Streams {
    pub own: Stream,
    /// For the views that are on the host.
    pub host: Stream,
    device: CString,
}

pub fn streams(stream: Option<&Streams>) -> Result<&Streams> {
    given("the stream", stream)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_stream_create(
    device: *const c_char,
    native: *mut c_void,
    stream: Out<'_, Box<Streams>>,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let name = (!device.is_null()).then(|| unsafe { text("the device", device) });
        let device = name.transpose()?.map_or_else(Device::best, str::parse)?;
        let host = wootz_ffi::host()?;
        let device = if device.kind() == DeviceKind::Cpu { host.clone() } else { device };
        // SAFETY: the caller gives a stream of that device.
        let own = unsafe { wootz_ffi::stream_on(&device, native) };
        let new =
            Streams { own, host: host.stream().clone(), device: c_string(&device.to_string()) };
        give("the place for the stream", stream, new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_stream_device(
    stream: Option<&Streams>,
    device: Out<'_, *const c_char>,
) -> Status {
    call(|| put("the place for the name", device, streams(stream)?.device.as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn wootz_stream_synchronize(stream: Option<&Streams>) -> Status {
    call(|| streams(stream)?.own.synchronize())
}

#[unsafe(no_mangle)]
extern "C" fn wootz_stream_destroy(stream: Option<Box<Streams>>) {
    destroy(stream);
}
