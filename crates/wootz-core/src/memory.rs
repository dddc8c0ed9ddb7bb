//! Owned memory and queues of work, on any device.

use std::alloc;
use std::any::Any;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::{Error, Result};

/// A queue of work. On the CPU, work is done before the call that queues it returns.
#[derive(Clone, Default)]
pub struct Stream {
    handle: usize,
    /// Destroys the handle when the last clone goes.
    _owner: Option<Arc<dyn Any + Send + Sync>>,
}

impl Stream {
    /// A stream that lives as long as `owner`.
    pub fn owned(handle: usize, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self { handle, _owner: Some(owner) }
    }

    /// Somebody else's stream.
    ///
    /// # Safety
    /// The caller keeps `handle` a valid stream of the device that it is used with, for as long
    /// as this value, its clones and the buffers allocated on it live.
    pub unsafe fn borrowed(handle: usize) -> Self {
        Self { handle, _owner: None }
    }

    /// The driver's handle; 0 is the default stream.
    pub fn handle(&self) -> usize {
        self.handle
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:#x})", self.handle)
    }
}

/// The direction of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// From host memory to the device.
    ToDevice,
    /// From the device to host memory.
    ToHost,
    /// Within the device.
    OnDevice,
}

/// A back end's block of uninitialised memory, freed on drop once the work that uses it is done.
pub trait Allocation: Send + Sync {
    /// The first byte, aligned to at least 64. The host may not be able to read it.
    fn pointer(&self) -> *mut u8;

    /// The size in bytes.
    fn size(&self) -> usize;

    /// Notes that work queued on `stream` uses this memory, so that it outlives that work.
    fn keep_alive_for(&self, _stream: &Stream) {}
}

/// Owned memory on some device.
pub type Buffer = Box<dyn Allocation>;

const LINE_BYTES: usize = 64;

/// Host memory, aligned to a cache line.
///
/// It aligns itself within a longer block. Asked for the alignment, glibc wants more room than a
/// freed block of the same size has, so the heap would grow by each temporary.
pub struct HostAllocation {
    block: NonNull<u8>,
    layout: alloc::Layout,
}

// SAFETY: the block is owned, and this type never reads or writes it.
unsafe impl Send for HostAllocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostAllocation {}

impl HostAllocation {
    /// Fails instead of aborting when there is not enough memory.
    pub fn new(size: usize) -> Result<Self> {
        let out_of_memory = || Error::OutOfMemory { bytes: size, device: "cpu".into() };
        let layout = alloc::Layout::array::<u8>(size.saturating_add(LINE_BYTES));
        let layout = layout.map_err(|_| out_of_memory())?;
        // SAFETY: the layout's size is not zero.
        let block = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(out_of_memory)?;
        Ok(Self { block, layout })
    }
}

impl Allocation for HostAllocation {
    fn pointer(&self) -> *mut u8 {
        self.block.as_ptr().map_addr(|start| start.next_multiple_of(LINE_BYTES))
    }

    fn size(&self) -> usize {
        self.layout.size() - LINE_BYTES
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        // SAFETY: `new` got this pointer from the global allocator with this layout.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) }
    }
}
