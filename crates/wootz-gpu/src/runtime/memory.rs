//! Device memory that outlives the work queued on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use wootz_core::{Allocation, DeviceInfo, Result, Stream, out_of_memory};

use super::driver::{Context, OUT_OF_MEMORY, call};

pub(super) struct DeviceMemory {
    context: Arc<dyn Context>,
    address: usize,
    size: usize,
    /// The stream that it was allocated on, and is freed on.
    home: Stream,
    used_elsewhere: AtomicBool,
}

impl DeviceMemory {
    pub fn new(
        context: &Arc<dyn Context>,
        info: &DeviceInfo,
        stream: &Stream,
        size: usize,
    ) -> Result<Self> {
        let mut pointer = std::ptr::null_mut();
        context.within(|calls| {
            // SAFETY: each call writes one pointer, and the stream is this device's.
            let (name, status) = unsafe {
                if context.has_memory_pools() {
                    let call = calls.allocate_in_stream;
                    (call.name, (call.function)(&mut pointer, size.max(1), stream.handle()))
                } else {
                    (calls.allocate.name, (calls.allocate.function)(&mut pointer, size.max(1)))
                }
            };
            context.check(name, status).map_err(|error| match status {
                OUT_OF_MEMORY => out_of_memory(size, info.to_string()),
                _ => error,
            })
        })?;
        Ok(Self {
            context: context.clone(),
            address: pointer.expose_provenance(),
            size,
            home: stream.clone(),
            used_elsewhere: AtomicBool::new(false),
        })
    }
}

impl Allocation for DeviceMemory {
    fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    fn size(&self) -> usize {
        self.size
    }

    fn keep_alive_for(&self, stream: &Stream) {
        if stream.handle() != self.home.handle() {
            self.used_elsewhere.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let context = &self.context;
        // SAFETY: this is the block's one owner, and the work that uses it comes before the free.
        let freed = context.within(|calls| unsafe {
            // The other streams may be gone by now, so all that can be waited for is the device.
            if self.used_elsewhere.load(Ordering::Relaxed) || !context.has_memory_pools() {
                context.synchronize()?;
            }
            if context.has_memory_pools() {
                call!(context, calls.free_in_stream, self.pointer(), self.home.handle())
            } else {
                call!(context, calls.free, self.pointer())
            }
        });
        if let Err(error) = freed {
            tracing::debug!("device memory was not freed: {error}");
        }
    }
}
