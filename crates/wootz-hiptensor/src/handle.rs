//! The handle, which holds the plan cache.
//!
//! Untuned plans follow from the problem alone and are kept by the device. So this cache has only
//! the winners of tuning, and its file is a tuning file.

use std::ffi::c_char;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;
use wootz::internal::{OutputFile, TuningFile, in_file};
use wootz_core::invalid;
use wootz_ffi::{Out, given, put, text};

use crate::status::{Result, Status, call, call_on};

const USUAL_ENTRIES: usize = 128;

pub struct Handle {
    is_caching: bool,
    cache: Mutex<Cache>,
}

struct Cache {
    entries: usize,
    /// Plans keep it too, and add to it when they tune.
    winners: Option<Arc<TempPath>>,
}

/// Every handle is listed, because published samples give `hiptensorDestroy` the address of one.
fn living() -> MutexGuard<'static, Vec<Arc<Handle>>> {
    static LIVING: Mutex<Vec<Arc<Handle>>> = Mutex::new(Vec::new());
    LIVING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether one of hipTensor's environment variables has this value, in any letter case.
pub fn is_set(variable: &str, value: &str) -> bool {
    std::env::var(variable).is_ok_and(|given| given.trim().eq_ignore_ascii_case(value))
}

impl Handle {
    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The file for a new plan to follow, if there is one or the plan will add to it.
    pub fn winners(&self, tunes: bool) -> Result<Option<Arc<TempPath>>> {
        let mut cache = self.cache();
        if self.is_caching && tunes && cache.winners.is_none() {
            cache.replace(&[])?;
        }
        Ok(cache.winners.clone())
    }
}

impl Cache {
    /// Those of the cache and then `more`, as many of the last as it may hold.
    fn lines(&self, more: &[&str]) -> Result<Vec<String>> {
        let own = self.winners.as_ref().map(|path| TuningFile::named(path.to_path_buf()));
        let own = own.transpose()?;
        let all = own.iter().flat_map(TuningFile::entries).chain(more.iter().copied());
        let mut lines = Vec::from_iter(all.map(|line| format!("{line}\n")));
        Ok(lines.split_off(lines.len().saturating_sub(self.entries)))
    }

    /// The file is a new one, because a device keeps the plans that followed the old one.
    fn replace(&mut self, more: &[&str]) -> Result {
        let (text, folder) = (self.lines(more)?.concat(), std::env::temp_dir());
        let mut file = tempfile::NamedTempFile::new_in(&folder).map_err(in_file(&folder))?;
        file.write_all(text.as_bytes()).map_err(in_file(&folder))?;
        self.winners = Some(file.into_temp_path().into());
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorCreate(place: Out<'_, *const Handle>) -> Status {
    call("hiptensorCreate", || {
        let is_caching = !is_set("HIPTENSOR_DISABLE_PLAN_CACHE", "ON");
        let cache = Cache { entries: USUAL_ENTRIES, winners: None }.into();
        let handle = Arc::new(Handle { is_caching, cache });
        put("the place for the handle", place, Arc::as_ptr(&handle))?;
        living().push(handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorDestroy(handle: *const Handle) -> Status {
    call("hiptensorDestroy", || {
        let mut living = living();
        match living.iter().position(|known| std::ptr::eq(&**known, handle)) {
            Some(at) => drop(living.swap_remove(at)),
            None if handle.is_null() => {}
            None => return Err(invalid!("{handle:p} is not a handle").into()),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorHandleResizePlanCache(handle: Option<&Handle>, entries: u32) -> Status {
    call_on("hiptensorHandleResizePlanCache", handle, |handle| {
        if entries == 0 {
            return Err(invalid!("a plan cache needs at least one entry").into());
        }
        handle.cache().entries = entries as usize;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorHandleWritePlanCacheToFile(
    handle: Option<&Handle>,
    path: *const c_char,
) -> Status {
    call_on("hiptensorHandleWritePlanCacheToFile", handle, |handle| {
        // SAFETY: the caller gives a C string.
        let path = Path::new(unsafe { text("the path", path) }?);
        let text = handle.cache().lines(&[])?.concat();
        Ok(OutputFile::check(path)?.write(|to| to.write_all(text.as_bytes()))?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorHandleReadPlanCacheFromFile(
    handle: Option<&Handle>,
    path: *const c_char,
    lines_read: Out<'_, u32>,
) -> Status {
    call_on("hiptensorHandleReadPlanCacheFromFile", handle, |handle| {
        // SAFETY: the caller gives a C string.
        let path = Path::new(unsafe { text("the path", path) }?);
        let lines_read = given("the place for the count", lines_read)?;
        path.metadata().map_err(in_file(path))?;
        let file = TuningFile::named(path.into())?;
        let lines = Vec::from_iter(file.entries().filter(|_| handle.is_caching));
        if !lines.is_empty() {
            handle.cache().replace(&lines)?;
        }
        lines_read.write(lines.len() as u32);
        Ok(())
    })
}

/// Compiled kernels are always kept, in wootz's cache folder.
#[unsafe(no_mangle)]
extern "C" fn hiptensorWriteKernelCacheToFile(handle: Option<&Handle>, _: *const c_char) -> Status {
    call_on("hiptensorWriteKernelCacheToFile", handle, |_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorReadKernelCacheFromFile(
    handle: Option<&Handle>,
    _: *const c_char,
) -> Status {
    call_on("hiptensorReadKernelCacheFromFile", handle, |_| Ok(()))
}
