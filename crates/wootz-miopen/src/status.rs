//! Status codes, and the frame of every entry point.

use std::ffi::{CStr, c_char};

use wootz::{Error, Result};
use wootz_ffi::Out;

pub type Status = i32;

const SUCCESS: Status = 0;
const BAD_PARAMETER: Status = 3;
const ALLOCATION_FAILED: Status = 4;
const INTERNAL_ERROR: Status = 5;
const UNKNOWN_ERROR: Status = 7;

const NAMES: [&CStr; 11] = [
    c"miopenStatusSuccess",
    c"miopenStatusNotInitialized",
    c"miopenStatusInvalidValue",
    c"miopenStatusBadParm",
    c"miopenStatusAllocFailed",
    c"miopenStatusInternalError",
    c"miopenStatusNotImplemented",
    c"miopenStatusUnknownError",
    c"miopenStatusUnsupportedOp",
    c"miopenStatusGpuOperationsSkipped",
    c"miopenStatusVersionMismatch",
];

/// The interface has no place for a failure's cause, so that goes to the log.
pub fn call(work: impl FnOnce() -> Result<()>) -> Status {
    let (status, cause) = match wootz_ffi::contained(work) {
        Ok(Ok(())) => return SUCCESS,
        Ok(Err(error @ (Error::Invalid(_) | Error::Type(_)))) => (BAD_PARAMETER, error.to_string()),
        Ok(Err(error @ Error::OutOfMemory { .. })) => (ALLOCATION_FAILED, error.to_string()),
        Ok(Err(error)) => (UNKNOWN_ERROR, error.to_string()),
        Err(bug) => (INTERNAL_ERROR, bug),
    };
    tracing::error!("{cause}");
    status
}

pub fn destroy<T>(object: Option<Box<T>>) -> Status {
    call(|| {
        drop(object);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetErrorString(status: Status) -> *const c_char {
    NAMES.get(status as usize).unwrap_or(&c"an unknown status").as_ptr()
}

/// That of the interface. Any of the three may be null.
#[unsafe(no_mangle)]
extern "C" fn miopenGetVersion(
    major: Out<'_, usize>,
    minor: Out<'_, usize>,
    patch: Out<'_, usize>,
) -> Status {
    for (to, number) in [(major, 3), (minor, 3), (patch, 0)] {
        to.map(|to| to.write(number));
    }
    SUCCESS
}
