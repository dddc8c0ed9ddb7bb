//! Scratch memory.

use std::fmt;
use std::sync::Arc;

use wootz_core::{Buffer, invalid};

use crate::device::Shared;
use crate::spec::ALLOCATION_ALIGNMENT;
use crate::{Device, Result, Stream};

/// Scratch memory for runs. Any plans may share one, as long as they run on one stream.
pub struct Workspace {
    /// None if the memory is the caller's.
    buffer: Option<Buffer>,
    pointer: *mut u8,
    size: usize,
    device: Arc<Shared>,
}

// SAFETY: the memory is this value's alone, and is used only through `&mut self`.
unsafe impl Send for Workspace {}
// SAFETY: as for `Send`.
unsafe impl Sync for Workspace {}

impl Workspace {
    /// `size` bytes on the stream's device.
    pub fn new(stream: &Stream, size: usize) -> Result<Self> {
        let buffer = stream.allocate(size)?;
        let device = stream.device.clone();
        Ok(Self { pointer: buffer.pointer(), buffer: Some(buffer), size, device })
    }

    /// The caller's own memory. Fails unless it is aligned to 64 bytes.
    ///
    /// # Safety
    /// `size` bytes at `pointer` are valid to write on `device`, and are used for nothing else,
    /// while this value lives and until the work queued on it is done.
    pub unsafe fn from_raw(device: &Device, pointer: *mut u8, size: usize) -> Result<Self> {
        if size > 0 && (pointer.is_null() || !pointer.addr().is_multiple_of(ALLOCATION_ALIGNMENT)) {
            return Err(invalid!(
                "a workspace cannot lie at {pointer:p}: it needs a non-null multiple of {ALLOCATION_ALIGNMENT} bytes"
            ));
        }
        Ok(Self { buffer: None, pointer, size, device: device.shared().clone() })
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

/// The workspace of one run: the caller's, or else its own.
pub(crate) enum Scratch<'a> {
    Unneeded,
    Lent(&'a Workspace),
    Own(Buffer),
}

impl<'a> Scratch<'a> {
    /// At least `size` bytes that last as long as the work that is queued on `stream` next.
    #[inline]
    pub fn new(stream: &Stream, lent: Option<&'a Workspace>, size: usize) -> Result<Self> {
        let Some(lent) = lent else {
            return if size == 0 {
                Ok(Self::Unneeded)
            } else {
                stream.allocate(size).map(Self::Own)
            };
        };
        stream.device.check_reaches("the workspace", Some(&lent.device))?;
        if lent.size < size {
            return Err(invalid!(
                "the workspace has {} bytes, but the plan needs {size}",
                lent.size
            ));
        }
        lent.buffer.iter().for_each(|buffer| buffer.keep_alive_for(&stream.raw));
        Ok(Self::Lent(lent))
    }

    #[inline]
    pub fn pointer(&self) -> *mut u8 {
        match self {
            Self::Unneeded => std::ptr::null_mut(),
            Self::Lent(workspace) => workspace.pointer,
            Self::Own(buffer) => buffer.pointer(),
        }
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Workspace({} bytes on {})", self.size, self.device.info)
    }
}
