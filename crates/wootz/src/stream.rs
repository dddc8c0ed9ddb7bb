//! Queues of work.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use wootz_core::{Buffer, Transfer};

use crate::device::Shared;
use crate::{Device, Result};

/// A queue of work on one device. Clones are the same queue.
///
/// On a GPU a call returns once its work is queued, and each stream does its work in order.
/// Different streams are not ordered: [`synchronize`](Self::synchronize) the stream that uses a
/// tensor before using it on another, unless both only read it. On the CPU, work is done before
/// the call returns.
#[derive(Clone)]
pub struct Stream {
    pub(crate) device: Arc<Shared>,
    pub(crate) raw: wootz_core::Stream,
}

impl Stream {
    /// A new queue, beside the device's default [`stream`](Device::stream).
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { device: device.shared().clone(), raw: device.backend().create_stream()? })
    }

    /// The caller's own stream.
    ///
    /// # Safety
    /// `handle` is a `CUstream` of the device's context, or null for the default stream. It
    /// outlives this value, its clones, and the tensors and workspaces used on it.
    pub unsafe fn from_raw(device: &Device, handle: *mut c_void) -> Self {
        // SAFETY: the caller keeps the handle valid.
        let raw = unsafe { wootz_core::Stream::borrowed(handle.expose_provenance()) };
        Self { device: device.shared().clone(), raw }
    }

    /// The driver's handle; null for the default stream and on the CPU.
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.raw.handle())
    }

    /// The device that does the work.
    pub fn device(&self) -> Device {
        Device::from_shared(self.device.clone())
    }

    /// Waits for everything queued so far.
    pub fn synchronize(&self) -> Result<()> {
        self.device.backend.synchronize(&self.raw)
    }

    /// The back end's stream, for tests and tools.
    #[doc(hidden)]
    pub fn backend_stream(&self) -> &wootz_core::Stream {
        &self.raw
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.device.backend.allocate(&self.raw, bytes)
    }

    /// # Safety
    /// As for `Backend::copy`.
    pub(crate) unsafe fn copy(
        &self,
        transfer: Transfer,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.device.backend.copy(&self.raw, transfer, from, to, bytes) }
    }

    /// Waits for the work queued so far, and reads the device's bytes. For front doors too.
    ///
    /// # Safety
    /// As many bytes as `to` has are valid to read at `from`, on this device.
    #[doc(hidden)]
    pub unsafe fn download(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the source, and `to` is borrowed until the copy is done.
        unsafe { self.copy(Transfer::ToHost, from, to.as_mut_ptr(), to.len()) }?;
        self.synchronize()
    }

    /// Sets every byte of a buffer of this device; on a GPU by copies, which need no kernel compiled.
    pub(crate) fn fill(&self, buffer: &mut Buffer, byte: u8) -> Result<()> {
        let (start, size) = (buffer.pointer(), buffer.size());
        if self.device.is_host() {
            // SAFETY: the buffer is host memory of that size, and is borrowed mutably.
            unsafe { start.write_bytes(byte, size) };
            return Ok(());
        }
        let seed = [byte; 4096];
        let mut filled = size.min(seed.len());
        // SAFETY: both the seed and the buffer hold `filled` bytes.
        unsafe { self.copy(Transfer::ToDevice, seed.as_ptr(), start, filled) }?;
        while filled < size {
            let more = filled.min(size - filled);
            // SAFETY: the first `more` bytes end before `filled`, and the target within the buffer.
            unsafe { self.copy(Transfer::OnDevice, start, start.wrapping_add(filled), more) }?;
            filled += more;
        }
        Ok(())
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({}, {:p})", self.device.info, self.as_raw())
    }
}
