//! Each thread's own memory, kept from one run to the next.

use std::cell::Cell;

use wootz_core::{Allocation, HostAllocation, Result};

thread_local! {
    static KEPT: Cell<Option<HostAllocation>> = const { Cell::new(None) };
}

/// A thread's memory while it is in use. A run nested in another gets a block of its own.
pub(crate) struct Scratch(Option<HostAllocation>);

impl Scratch {
    /// Allocates only if this thread has never needed so much.
    pub fn take(bytes: usize) -> Result<Self> {
        let kept = KEPT.try_with(Cell::take).ok().flatten();
        match kept.filter(|block| block.size() >= bytes) {
            Some(block) => Ok(Self(Some(block))),
            None => HostAllocation::new(bytes).map(|block| Self(Some(block))),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_ref().map_or(std::ptr::null_mut(), Allocation::pointer)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is exiting has nowhere to keep the block, and frees it.
        let _ = KEPT.try_with(|kept| kept.set(self.0.take()));
    }
}
