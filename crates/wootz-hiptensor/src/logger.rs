//! The process's log: a stream, a callback and a mask of levels.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::io::Write;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use wootz_core::invalid;
use wootz_ffi::{given, text};

use crate::status::{Status, call};

const ALL_LEVELS: i32 = 31;

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Error = 1,
    Performance = 2,
    Hint = 4,
    Heuristics = 8,
    Api = 16,
}

type Callback = unsafe extern "C" fn(i32, *const c_char, *const c_char);

enum Stream {
    Standard,
    Lent(NonNull<libc::FILE>),
    Own(File),
}

// SAFETY: C's streams may be used from any thread.
unsafe impl Send for Stream {}

static MASK: AtomicI32 = AtomicI32::new(0);
static IS_DISABLED: AtomicBool = AtomicBool::new(false);
static SINKS: Mutex<(Stream, Option<Callback>)> = Mutex::new((Stream::Standard, None));

fn sinks() -> MutexGuard<'static, (Stream, Option<Callback>)> {
    SINKS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn log(level: Level, function: &str, message: impl FnOnce() -> String) {
    if MASK.load(Relaxed) & level as i32 == 0 || IS_DISABLED.load(Relaxed) {
        return;
    }
    let (process, time) =
        (std::process::id(), humantime::format_rfc3339_seconds(SystemTime::now()));
    let line = format!("[{process}][{time}][hipTensor][{level:?}][{function}] {}\n", message());
    let [line, function] = [&line, function].map(|text| CString::new(text).unwrap_or_default());
    let mut sinks = sinks();
    // SAFETY: the texts are C strings, and a lent stream stays open while it is set.
    unsafe {
        match &mut sinks.0 {
            // Through C's buffer, so that the lines keep their place among the program's own.
            Stream::Standard => _ = libc::printf(c"%s".as_ptr(), line.as_ptr()),
            Stream::Lent(file) => _ = libc::fputs(line.as_ptr(), file.as_ptr()),
            Stream::Own(file) => _ = file.write_all(line.as_bytes()),
        }
        // The callback may call the library.
        let callback = sinks.1;
        drop(sinks);
        callback.inspect(|callback| callback(level as i32, function.as_ptr(), line.as_ptr()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorLoggerSetCallback(callback: Option<Callback>) -> Status {
    call("hiptensorLoggerSetCallback", || {
        sinks().1 = callback;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorLoggerSetFile(file: Option<NonNull<libc::FILE>>) -> Status {
    call("hiptensorLoggerSetFile", || {
        sinks().0 = Stream::Lent(given("the file", file)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorLoggerOpenFile(path: *const c_char) -> Status {
    call("hiptensorLoggerOpenFile", || {
        // SAFETY: the caller gives a C string.
        let path = unsafe { text("the path", path) }?;
        let file = File::create(path).map_err(|error| invalid!("{path}: {error}"))?;
        sinks().0 = Stream::Own(file);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorLoggerSetLevel(level: i32) -> Status {
    call("hiptensorLoggerSetLevel", || match level.count_ones() {
        0 | 1 => set_mask(level),
        _ => Err(invalid!("{level} is not one level").into()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorLoggerSetMask(mask: i32) -> Status {
    call("hiptensorLoggerSetMask", || set_mask(mask))
}

fn set_mask(mask: i32) -> crate::status::Result {
    if !(0..=ALL_LEVELS).contains(&mask) {
        return Err(invalid!("the levels are from 0 to {ALL_LEVELS}, not {mask}").into());
    }
    MASK.store(mask, Relaxed);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorLoggerForceDisable() -> Status {
    call("hiptensorLoggerForceDisable", || {
        IS_DISABLED.store(true, Relaxed);
        Ok(())
    })
}
