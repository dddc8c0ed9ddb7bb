//! Operands that touch the edge of their memory, so that even a stray read is caught.
//!
//! Guard zones show stray writes, and stray reads that reach the result. A read whose value is
//! thrown away shows only where there is nothing to read.

use std::cell::Cell;

use wootz_core::{Backend, Buffer, Result, Stream};

/// Which end of each operand touches the edge, and what lies beyond it.
#[derive(Clone, Copy, Debug)]
pub struct Fence {
    pub(super) is_after: bool,
    is_in_host_memory: bool,
}

thread_local!(static CURRENT: Cell<Option<Fence>> = const { Cell::new(None) });

impl Fence {
    /// A page that may not be touched, for a device whose memory is the host's. Even seeds put it
    /// after the operands. Outside Unix there is no such page.
    pub fn of_pages(seed: u64) -> Self {
        Self { is_after: seed.is_multiple_of(2), is_in_host_memory: true }
    }

    /// The end of the back end's own allocation, which a GPU's memory checker watches.
    pub fn of_allocations(seed: u64) -> Self {
        Self { is_in_host_memory: false, ..Self::of_pages(seed) }
    }

    /// Fences the operands and workspaces of the checks that `work` makes on this thread.
    pub fn around<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(self));
        let outcome = work();
        CURRENT.set(outer);
        outcome
    }

    pub(super) fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// At least so many bytes, which reach from one edge to the other.
    pub(super) fn allocate(self, backend: &dyn Backend, bytes: usize) -> Result<Buffer> {
        match self.is_in_host_memory {
            #[cfg(unix)]
            true => Ok(Box::new(pages::Pages::new(bytes)?)),
            _ => backend.allocate(&Stream::default(), bytes),
        }
    }
}

#[cfg(unix)]
mod pages {
    use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
    use wootz_core::{Allocation, Result, out_of_memory};

    /// Address space that faults on either side, since a stray stride may jump over one page.
    const MOAT: usize = 1 << 20;

    pub(super) struct Pages {
        mapping: usize,
        size: usize,
    }

    impl Pages {
        pub(super) fn new(bytes: usize) -> Result<Self> {
            let refused = || out_of_memory(bytes, "cpu");
            // SAFETY: this only asks.
            let size =
                bytes.next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
            let (anywhere, flags) = (std::ptr::null_mut(), MAP_PRIVATE | MAP_ANONYMOUS);
            // SAFETY: a new mapping at an address of the system's choice replaces nothing.
            let mapping = unsafe { libc::mmap(anywhere, size + 2 * MOAT, PROT_NONE, flags, -1, 0) };
            if mapping == MAP_FAILED {
                return Err(refused());
            }
            let pages = Self { mapping: mapping.expose_provenance(), size };
            // SAFETY: the range lies in that mapping.
            match unsafe { libc::mprotect(pages.pointer().cast(), size, PROT_READ | PROT_WRITE) } {
                0 => Ok(pages),
                _ => Err(refused()),
            }
        }
    }

    impl Allocation for Pages {
        fn pointer(&self) -> *mut u8 {
            std::ptr::with_exposed_provenance_mut(self.mapping + MOAT)
        }

        fn size(&self) -> usize {
            self.size
        }
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: this is the mapping that `new` made, and its work is done.
            unsafe { libc::munmap(self.pointer().sub(MOAT).cast(), self.size + 2 * MOAT) };
        }
    }
}
