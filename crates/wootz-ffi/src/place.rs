//! The device of a call that names none.

use std::ffi::c_void;
use std::sync::OnceLock;

use wootz::internal::ALLOCATION_ALIGNMENT;
use wootz::{Device, DeviceKind, Result, Stream, Workspace};
use wootz_core::invalid;

/// The CPU, with one cache of plans for the process.
pub fn host() -> Result<Device> {
    static HOST: OnceLock<Device> = OnceLock::new();
    match HOST.get() {
        Some(device) => Ok(device.clone()),
        None => Device::cpu().map(|device| HOST.get_or_init(|| device).clone()),
    }
}

/// Where this thread's work will probably run: on its current GPU, or else on the CPU.
pub fn current_device() -> Result<Device> {
    open(wootz::internal::gpu_of(None))
}

/// The GPU whose driver knows these operands, or the CPU if none does. Null ones are passed over.
pub fn device_holding(operands: &[(&str, *const c_void)]) -> Result<Device> {
    let present = operands.iter().filter(|(_, pointer)| !pointer.is_null());
    let mut homes = present.map(|&(name, pointer)| (name, wootz::internal::gpu_of(Some(pointer))));
    let Some((first, home)) = homes.next() else { return host() };
    let place = |home| match home {
        Some((DeviceKind::Cuda, ordinal)) => format!("cuda:{ordinal}"),
        Some((_, ordinal)) => format!("hip:{ordinal}"),
        None => "the host".into(),
    };
    match homes.find(|other| other.1 != home) {
        Some((name, other)) => {
            Err(invalid!("{first} is on {}, but {name} is on {}", place(home), place(other)))
        }
        None => open(home),
    }
}

/// The CPU has no streams, and passes over the caller's.
///
/// # Safety
/// On a GPU, as for [`Stream::from_raw`].
pub unsafe fn stream_on(device: &Device, handle: *mut c_void) -> Stream {
    match device.kind() {
        DeviceKind::Cpu => device.stream().clone(),
        // SAFETY: the caller's promise is passed on.
        _ => unsafe { Stream::from_raw(device, handle) },
    }
}

fn open(gpu: Option<(DeviceKind, usize)>) -> Result<Device> {
    match gpu {
        Some((DeviceKind::Cuda, ordinal)) => Device::cuda(ordinal),
        Some((_, ordinal)) => Device::hip(ordinal),
        None => host(),
    }
}

/// The scratch memory that a caller offers.
#[derive(Clone, Copy)]
pub struct Scratch {
    /// It may be null.
    pub start: *mut c_void,
    /// How many bytes there are.
    pub bytes: usize,
}

impl Scratch {
    /// No memory.
    pub const NONE: Self = Self { start: std::ptr::null_mut(), bytes: 0 };

    /// What to ask a caller for, whose allocator may align less than a plan needs.
    pub fn size_for(needed: usize) -> usize {
        if needed == 0 { 0 } else { needed.saturating_add(ALLOCATION_ALIGNMENT) }
    }

    /// None if it does not serve, and then the run allocates its own. A size is asked for before the
    /// operands show which device it is for, so that is no error.
    ///
    /// # Safety
    /// The memory is the run's alone until its work is done.
    pub unsafe fn lend(self, device: &Device, needed: usize) -> Option<Workspace> {
        let skipped = self.start.addr().wrapping_neg() % ALLOCATION_ALIGNMENT;
        let fits =
            !self.start.is_null() && needed > 0 && self.bytes.checked_sub(skipped)? >= needed;
        let is_here = || {
            let home = wootz::internal::gpu_of(Some(self.start));
            home.unwrap_or((DeviceKind::Cpu, 0)) == (device.kind(), device.ordinal())
        };
        // SAFETY: the part lies in the caller's memory, which is on this device.
        (fits && is_here())
            .then(|| unsafe {
                Workspace::from_raw(device, self.start.add(skipped).cast(), needed)
            })?
            .ok()
    }
}
