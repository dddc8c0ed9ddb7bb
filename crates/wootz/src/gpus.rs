//! Each vendor's GPUs, opened once and kept, because they hold the loaded kernels.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use crate::{Device, DeviceKind, Error, Result};

pub(crate) static CUDA: Vendor = Vendor {
    name: "cuda",
    #[cfg(feature = "cuda")]
    driver: Some(Driver {
        count: wootz_gpu::cuda_device_count,
        device_of: wootz_gpu::cuda_device_of,
        open: |ordinal| ready(wootz_gpu::Gpu::cuda(ordinal)?),
    }),
    #[cfg(not(feature = "cuda"))]
    driver: None,
    open: Mutex::new(BTreeMap::new()),
};

pub(crate) static HIP: Vendor = Vendor {
    name: "hip",
    #[cfg(feature = "hip")]
    driver: Some(Driver {
        count: wootz_gpu::hip_device_count,
        device_of: wootz_gpu::hip_device_of,
        open: |ordinal| ready(wootz_gpu::Gpu::hip(ordinal)?),
    }),
    #[cfg(not(feature = "hip"))]
    driver: None,
    open: Mutex::new(BTreeMap::new()),
};

#[cfg(any(feature = "cuda", feature = "hip"))]
fn ready(gpu: wootz_gpu::Gpu) -> Result<Device> {
    gpu.check_compiler()?;
    Ok(Device::from_gpu(gpu))
}

/// The GPU that some memory belongs to or, with no pointer, that is current on this thread.
pub fn gpu_of(pointer: Option<*const c_void>) -> Option<(DeviceKind, usize)> {
    let vendors = [(DeviceKind::Cuda, &CUDA), (DeviceKind::Hip, &HIP)];
    vendors
        .into_iter()
        .find_map(|(kind, one)| Some((kind, (one.driver.as_ref()?.device_of)(pointer)?)))
}

struct Driver {
    count: fn() -> Result<usize>,
    device_of: fn(Option<*const c_void>) -> Option<usize>,
    open: fn(usize) -> Result<Device>,
}

pub(crate) struct Vendor {
    /// Of its devices, and of the feature that it needs.
    name: &'static str,
    /// `None` if that feature is off.
    driver: Option<Driver>,
    open: Mutex<BTreeMap<usize, Device>>,
}

impl Vendor {
    /// Of the GPUs present, as in `cuda:0`.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let count = self.driver.as_ref().and_then(|driver| (driver.count)().ok()).unwrap_or(0);
        (0..count).map(|ordinal| format!("{}:{ordinal}", self.name))
    }

    pub fn open(&self, ordinal: usize) -> Result<Device> {
        let name = self.name;
        let driver = self.driver.as_ref().ok_or_else(|| {
            Error::Unavailable(format!(
                "{name}:{ordinal} needs wootz built with the feature `{name}`"
            ))
        })?;
        match self.open.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(entry) => Ok(entry.get().clone()),
            Entry::Vacant(entry) => Ok(entry.insert((driver.open)(ordinal)?).clone()),
        }
    }
}
