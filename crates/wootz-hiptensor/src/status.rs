//! Status codes, and the frame of every entry point.

use std::ffi::{CStr, c_char};

use wootz::Error;

use crate::handle::Handle;
use crate::logger::{self, Level};

pub type Status = i32;

macro_rules! statuses {
    ($($name:ident = $number:literal,)*) => {
        $(#[allow(dead_code, reason = "some are only named")] pub const $name: Status = $number;)*

        fn name(status: Status) -> &'static CStr {
            let name = match status {
                $($number => concat!("HIPTENSOR_STATUS_", stringify!($name), "\0"),)*
                _ => "HIPTENSOR_STATUS_UNKNOWN\0",
            };
            CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default()
        }
    };
}

statuses! {
    SUCCESS = 0,
    NOT_INITIALIZED = 1,
    ALLOC_FAILED = 3,
    INVALID_VALUE = 7,
    ARCH_MISMATCH = 8,
    EXECUTION_FAILED = 13,
    INTERNAL_ERROR = 14,
    NOT_SUPPORTED = 15,
    CK_ERROR = 17,
    HIP_ERROR = 18,
    INSUFFICIENT_WORKSPACE = 19,
    INSUFFICIENT_DRIVER = 20,
    IO_ERROR = 21,
}

/// A status, and the cause for the log.
pub struct Failure(pub Status, pub String);

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) | Error::Type(_) => INVALID_VALUE,
            Error::OutOfMemory { .. } => ALLOC_FAILED,
            Error::Unavailable(_) => INSUFFICIENT_DRIVER,
            Error::Driver { .. } => HIP_ERROR,
            Error::Io { .. } => IO_ERROR,
            _ => INTERNAL_ERROR,
        };
        Self(status, error.to_string())
    }
}

/// Refuses a null handle, descriptor or plan.
pub fn object<T>(name: &str, argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| Failure(NOT_INITIALIZED, format!("{name} is null")))
}

pub fn call(function: &'static str, work: impl FnOnce() -> Result) -> Status {
    let logged = || {
        logger::log(Level::Api, function, || "called".into());
        work()
    };
    let outcome = wootz_ffi::contained(logged);
    let Err(Failure(status, cause)) =
        outcome.unwrap_or_else(|bug| Err(Failure(INTERNAL_ERROR, bug)))
    else {
        return SUCCESS;
    };
    logger::log(Level::Error, function, || format!("{cause} ({})", name(status).to_string_lossy()));
    status
}

/// For an entry point that takes a handle.
pub fn call_on(
    function: &'static str,
    handle: Option<&Handle>,
    work: impl FnOnce(&Handle) -> Result,
) -> Status {
    call(function, || work(object("the handle", handle)?))
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorGetErrorString(status: Status) -> *const c_char {
    name(status).as_ptr()
}

/// That of the interface: 2.4.0.
#[unsafe(no_mangle)]
extern "C" fn hiptensorGetVersion() -> usize {
    2_004_000
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorGetHiprtVersion() -> i32 {
    wootz_ffi::contained(wootz::internal::hip_runtime_version).ok().flatten().unwrap_or(-1)
}
