//! What loads and runs kernels: a vendor's driver, the emulator, or nothing at all.

pub(crate) mod cuda;
mod device;
mod driver;
#[cfg(feature = "emulator")]
pub(crate) mod emulator;
pub(crate) mod hip;
mod memory;
pub(crate) mod offline;
mod recording;

use std::sync::Arc;
use std::time::Duration;

use wootz_core::{Buffer, DeviceInfo, DeviceKind, Recording, Result, Stream, Transfer};

use crate::kernel::{Kernel, TENSOR_MAP_BYTES, TensorMap};
use crate::target::{Architecture, Target};

/// A kernel in a binary, and how it is launched. The fields are those of a [`Kernel`].
pub(crate) struct Entry<'a> {
    pub name: &'a str,
    pub threads: usize,
    pub shared_bytes: usize,
    pub starts_early: bool,
}

/// One GPU. The methods that `Backend` has too keep its contracts.
pub(crate) trait Runtime: Send + Sync {
    fn describe(&self) -> &DeviceInfo;

    fn target(&self) -> &Target;

    /// The binary of a whole translation unit, from the cache if it is there.
    fn compile(&self, entry: &str, text: &str) -> Result<Vec<u8>>;

    /// Makes one of a binary's kernels ready to launch.
    ///
    /// # Safety
    /// `image` is a whole binary.
    unsafe fn load_image(&self, image: &[u8], entry: &Entry<'_>) -> Result<Arc<dyn Function>>;

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Function>> {
        let Kernel { entry: name, threads, shared_bytes, starts_early, .. } = *kernel;
        let image = self.compile(name, &kernel.text())?;
        // SAFETY: the image is a whole binary from the compiler, or passed the cache's checksum.
        unsafe { self.load_image(&image, &Entry { name, threads, shared_bytes, starts_early }) }
    }

    /// Fails, saying how to get one, if `load` would find no compiler.
    fn check_compiler(&self) -> Result<()> {
        Ok(())
    }

    fn create_stream(&self) -> Result<Stream> {
        Ok(Stream::default())
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Buffer>;

    unsafe fn copy(
        &self,
        stream: &Stream,
        transfer: Transfer,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()>;

    fn synchronize(&self, _stream: &Stream) -> Result<()> {
        Ok(())
    }

    fn record(
        &self,
        _work: &mut dyn FnMut(&Stream) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }

    fn time(&self, stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration>;
}

/// A loaded kernel.
pub(crate) trait Function: Send + Sync {
    /// A tensor map for the operand at this address, in the form that the kernel takes.
    fn encode(&self, map: &TensorMap, address: u64) -> Result<[u8; TENSOR_MAP_BYTES]>;

    /// Queues a grid of blocks.
    ///
    /// # Safety
    /// `parameters` holds the kernel's one parameter, and all that it points at stays valid until
    /// the grid is done.
    unsafe fn launch(&self, stream: &Stream, blocks: usize, parameters: &[u8]) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.launch_with(stream, blocks, &[parameters.as_ptr()]) }
    }

    /// The same, for a kernel of any number of parameters.
    ///
    /// # Safety
    /// As for `launch`, with a pointer to the value of each.
    unsafe fn launch_with(
        &self,
        stream: &Stream,
        blocks: usize,
        values: &[*const u8],
    ) -> Result<()>;
}

fn describe(target: &Target, ordinal: usize, name: String) -> DeviceInfo {
    DeviceInfo {
        kind: match target.architecture {
            Architecture::Sm(_) => DeviceKind::Cuda,
            Architecture::Gfx(_) => DeviceKind::Hip,
        },
        ordinal,
        name,
        architecture: target.name(),
        parallelism: target.multiprocessors,
        useful_alignment: 16,
    }
}
