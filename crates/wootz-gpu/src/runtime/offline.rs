//! A runtime with no device, which fills the kernel cache ahead of time.

use std::sync::Arc;
use std::time::Duration;

use wootz_core::{Buffer, DeviceInfo, Error, Result, Stream, Transfer};

use super::{Entry, Function, Runtime};
use crate::KernelCache;
use crate::compiler::Toolchain;
use crate::kernel::{TENSOR_MAP_BYTES, TensorMap};
use crate::target::Target;

pub(crate) struct Offline {
    info: DeviceInfo,
    target: Target,
    toolchain: Toolchain,
}

impl Offline {
    pub fn new(target: Target, cache: KernelCache) -> Self {
        let info = super::describe(&target, 0, "no device".into());
        Self { info, toolchain: Toolchain::new(&target, None, cache), target }
    }
}

fn refusal<T>() -> Result<T> {
    Err(Error::Unavailable("kernels compiled ahead of time have no device to run on".into()))
}

impl Runtime for Offline {
    fn describe(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn compile(&self, entry: &str, text: &str) -> Result<Vec<u8>> {
        self.toolchain.binary(entry, text)
    }

    unsafe fn load_image(&self, _: &[u8], _: &Entry<'_>) -> Result<Arc<dyn Function>> {
        Ok(Arc::new(Unloaded))
    }

    fn allocate(&self, _: &Stream, _: usize) -> Result<Buffer> {
        refusal()
    }

    unsafe fn copy(
        &self,
        _: &Stream,
        _: Transfer,
        _: *const u8,
        _: *mut u8,
        _: usize,
    ) -> Result<()> {
        refusal()
    }

    fn time(&self, _: &Stream, _: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        refusal()
    }
}

struct Unloaded;

impl Function for Unloaded {
    fn encode(&self, _: &TensorMap, _: u64) -> Result<[u8; TENSOR_MAP_BYTES]> {
        refusal()
    }

    unsafe fn launch_with(&self, _: &Stream, _: usize, _: &[*const u8]) -> Result<()> {
        refusal()
    }
}
