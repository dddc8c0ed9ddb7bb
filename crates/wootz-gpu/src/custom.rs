//! Kernels that users wrote.

use std::sync::Arc;

use wootz_core::{Result, Stream, invalid};

use crate::Gpu;
use crate::kernel::expand;
use crate::runtime::{Entry, Function};

/// Of every GPU.
const MAX_THREADS: usize = 1024;

/// One entry point of a user's binary, with the size of its blocks.
#[derive(Clone)]
pub struct CustomKernel {
    function: Arc<dyn Function>,
    max_blocks: usize,
}

impl Gpu {
    /// Compiles text that may include our headers, unless its binary is in the cache.
    pub fn compile(&self, source: &str, entry: &str) -> Result<Vec<u8>> {
        check_name(entry)?;
        // The headers are pasted in, so the compiler is told where it is after each.
        let numbered = source.lines().zip(2..).map(|(line, next)| {
            if line.starts_with("#include \"wootz/") {
                format!("{line}\n#line {next}\n")
            } else {
                format!("{line}\n")
            }
        });
        self.runtime().compile(entry, &expand(&String::from_iter(numbered)))
    }

    /// # Safety
    /// `image` is a whole binary from a compiler: a driver reads it without knowing its length.
    pub unsafe fn load_custom(
        &self,
        image: &[u8],
        name: &str,
        threads: usize,
        shared_bytes: usize,
    ) -> Result<CustomKernel> {
        check_name(name)?;
        let target = self.target();
        if image.is_empty() {
            return Err(invalid!("the binary for {name} is empty"));
        }
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(invalid!("a block has 1 to {MAX_THREADS} threads, not {threads}"));
        }
        if shared_bytes > target.shared_per_block {
            let (architecture, most) = (target.name(), target.shared_per_block);
            return Err(invalid!(
                "a block has at most {most} bytes of shared memory on {architecture}, not {shared_bytes}"
            ));
        }
        let entry = Entry { name, threads, shared_bytes, starts_early: false };
        // PTX is text, which must end in a NUL.
        let image = [image, &[0]].concat();
        // SAFETY: the caller vouches for the image.
        let function = unsafe { self.runtime().load_image(&image, &entry) }?;
        Ok(CustomKernel { function, max_blocks: target.max_blocks(threads) })
    }
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(invalid!("{name:?} is not the name of a kernel"));
    }
    Ok(())
}

impl CustomKernel {
    /// Queues a grid, unless it has no blocks.
    ///
    /// # Safety
    /// `arguments` point at the values of the kernel's parameters, and the kernel is sound with them.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        blocks: usize,
        arguments: &[*const u8],
    ) -> Result<()> {
        match blocks {
            0 => Ok(()),
            _ if blocks > self.max_blocks => {
                Err(invalid!("a grid has at most {} such blocks, not {blocks}", self.max_blocks))
            }
            // SAFETY: the caller makes the same promise.
            _ => unsafe { self.function.launch_with(stream, blocks, arguments) },
        }
    }
}
