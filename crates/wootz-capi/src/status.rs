//! Status codes, and the frame of every entry point.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use wootz::{Error, Result};

pub type Status = i32;

const OK: Status = 0;
const INTERNAL: Status = 9;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub fn call(work: impl FnOnce() -> Result<()>) -> Status {
    let (status, cause) = match wootz_ffi::contained(work) {
        Ok(Ok(())) => return OK,
        Ok(Err(error)) => (status_of(&error), error.to_string()),
        Err(bug) => (INTERNAL, bug),
    };
    // A thread that is ending has nowhere to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&cause)));
    status
}

fn status_of(error: &Error) -> Status {
    match error {
        Error::Invalid(_) => 1,
        Error::Type(_) => 2,
        Error::OutOfMemory { .. } => 3,
        Error::Unavailable(_) => 4,
        Error::Compile { .. } => 5,
        Error::Driver { .. } => 6,
        Error::Io { .. } => 7,
        Error::Plugin { .. } => 8,
        _ => INTERNAL,
    }
}

pub fn destroy<T>(object: Option<Box<T>>) {
    let _ = wootz_ffi::contained(|| drop(object));
}

/// A model's names may hold any character.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn wootz_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn wootz_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
