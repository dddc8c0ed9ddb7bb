//! The devices that arrays lie on, and the CPU's thread count.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use wootz::{CpuOptions, Device};

use crate::error::{OrRaise, value_error};
use crate::library;

/// Where an array's elements are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Cpu,
    Cuda(u32),
    Hip(u32),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => write!(f, "cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
            Self::Hip(ordinal) => write!(f, "hip:{ordinal}"),
        }
    }
}

/// The device that `set_num_threads` last chose, or null. Points to a leaked value.
static CURRENT_CPU: AtomicPtr<Device> = AtomicPtr::new(std::ptr::null_mut());

/// None until the CPU is first used.
#[inline]
pub fn current_cpu() -> Option<&'static Device> {
    // SAFETY: the pointer is null, or was made from a `&'static Device`.
    unsafe { CURRENT_CPU.load(Ordering::Acquire).as_ref() }
}

impl Place {
    #[inline]
    pub fn device(self, py: Python<'_>) -> PyResult<&'static Device> {
        match current_cpu() {
            Some(device) if self == Self::Cpu => Ok(device),
            _ if self == Self::Cpu => choose_cpu(py, None),
            _ => keep(py, (self, None), || open(py, &self.to_string())),
        }
    }
}

/// Lets the GPU back end find a compiler that came in a wheel.
fn add_compiler_wheels(py: Python<'_>) -> PyResult<()> {
    let folders: Vec<PathBuf> =
        library::adapters(py)?.call_method0("compiler_folders")?.extract()?;
    folders.into_iter().for_each(wootz::internal::add_compiler_folder);
    Ok(())
}

/// Opens a device by a name that `devices` lists.
pub fn open(py: Python<'_>, name: &str) -> PyResult<Device> {
    if name.trim().eq_ignore_ascii_case("cpu") {
        return Place::Cpu.device(py).cloned();
    }
    add_compiler_wheels(py)?;
    name.parse().or_raise()
}

/// A place, and on the CPU the thread count that was asked for.
type Key = (Place, Option<usize>);

/// Each device is opened once and kept, so that a call borrows it without counting references.
fn keep(
    _attached: Python<'_>,
    key: Key,
    open: impl FnOnce() -> PyResult<Device>,
) -> PyResult<&'static Device> {
    static OPEN: Mutex<BTreeMap<Key, &Device>> = Mutex::new(BTreeMap::new());
    let table = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(device) = table().get(&key) {
        return Ok(device);
    }
    let device = open()?;
    Ok(table().entry(key).or_insert_with(|| Box::leak(Box::new(device))))
}

#[cold]
fn choose_cpu(py: Python<'_>, threads: Option<usize>) -> PyResult<&'static Device> {
    let options = threads.map_or(CpuOptions::new(), |count| CpuOptions::new().threads(count));
    let device = keep(py, (Place::Cpu, threads), || Device::cpu_with(options).or_raise())?;
    CURRENT_CPU.store(std::ptr::from_ref(device).cast_mut(), Ordering::Release);
    Ok(device)
}

/// The names of the devices present, the CPU first, as in `["cpu", "cuda:0"]`.
#[pyfunction]
pub fn devices(py: Python<'_>) -> PyResult<Vec<String>> {
    add_compiler_wheels(py)?;
    Ok(Device::list())
}

/// Sets the most threads that a call on the CPU uses, the calling one included.
#[pyfunction]
#[pyo3(signature = (n, /))]
pub fn set_num_threads(n: &Bound<'_, PyAny>) -> PyResult<()> {
    match crate::arguments::count(n, "the thread count")? {
        0 => Err(value_error!("the thread count is 0, and must be at least 1")),
        count => choose_cpu(n.py(), Some(count)).map(drop),
    }
}

/// The most threads that a call on the CPU uses.
#[pyfunction]
pub fn get_num_threads(py: Python<'_>) -> PyResult<usize> {
    Ok(Place::Cpu.device(py)?.parallelism())
}
