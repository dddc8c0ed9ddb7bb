//! Your own CUDA or HIP kernels, run on wootz's streams and tensors.
//!
//! They may use wootz's header-only library of warp and block collectives.
//!
//! ```no_run
//! use wootz::kernel::{Argument, Block, Kernel};
//! use wootz::{Device, Tensor};
//!
//! let source = r#"extern "C" __global__ void scale(float factor, float* x) { x[threadIdx.x] *= factor; }"#;
//! let device = Device::cuda(0)?;
//! let scale = Kernel::compile(&device, source, "scale", Block::new(32))?;
//! let mut x = Tensor::from_slice(device.stream(), &[1.0_f32; 32], &[32])?;
//! let mut arguments = [Argument::value(2.0_f32), x.view_mut().into()];
//! // SAFETY: these are the kernel's parameters, and each thread has an element.
//! unsafe { scale.launch(device.stream(), 1, &mut arguments) }?;
//! # Ok::<(), wootz::Error>(())
//! ```

use std::path::Path;
use std::{fmt, slice};

use wootz_core::{invalid, io_error};
use wootz_gpu::{CustomKernel, Gpu, HEADERS};

use crate::operands::note_use;
use crate::{Device, Element, Result, Stream, View, ViewMut};

/// Writes the header library as `folder/wootz/*.cuh`, so that `-I folder` gives it to a compiler.
pub fn write_headers(folder: impl AsRef<Path>) -> Result<()> {
    let library = folder.as_ref().join("wootz");
    HEADERS.iter().try_for_each(|(name, text)| {
        let path = folder.as_ref().join(name);
        wootz_gpu::publish(&library, &path, text.as_bytes())
            .map_err(|source| io_error(path, source))
    })
}

/// The size of a kernel's blocks, which are one-dimensional.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Block {
    threads: usize,
    shared_bytes: usize,
}

impl Block {
    /// This many threads, and no dynamic shared memory.
    pub fn new(threads: usize) -> Self {
        Self { threads, shared_bytes: 0 }
    }

    /// With this much dynamic shared memory.
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }
}

/// What one of a kernel's parameters is given. A [`View`] or a [`ViewMut`] converts into a pointer
/// to its element at index zero.
pub struct Argument<'a>(Given<'a>);

enum Given<'a> {
    Value(Vec<u8>),
    Input(View<'a>),
    Output(ViewMut<'a>),
}

impl Argument<'_> {
    /// A number, of the parameter's own type. An address is a `u64`.
    pub fn value<T: Element>(value: T) -> Self {
        // SAFETY: no element type has padding.
        Self::bytes(unsafe { slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) })
    }

    /// The bytes of any parameter, such as a struct.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(Given::Value(bytes.into()))
    }
}

impl<'a> From<View<'a>> for Argument<'a> {
    fn from(view: View<'a>) -> Self {
        Self(Given::Input(view))
    }
}

impl<'a> From<ViewMut<'a>> for Argument<'a> {
    fn from(view: ViewMut<'a>) -> Self {
        Self(Given::Output(view))
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Given::Value(bytes) => write!(f, "Argument({} bytes)", bytes.len()),
            Given::Input(view) => write!(f, "Argument({})", view.spec()),
            Given::Output(view) => write!(f, "Argument(mut {})", view.spec()),
        }
    }
}

/// An `extern "C"` kernel, loaded on one GPU. Clones are cheap. Keep one until its launches are done.
#[derive(Clone)]
pub struct Kernel {
    loaded: CustomKernel,
    device: Device,
    name: String,
}

impl Kernel {
    /// Compiles C++17 with NVRTC or hipRTC, through the kernel cache. A line that starts
    /// `#include "wootz/` gives one of wootz's headers.
    pub fn compile(device: &Device, source: &str, name: &str, block: Block) -> Result<Self> {
        let image = gpu(device)?.compile(source, name)?;
        // SAFETY: the image is the compiler's.
        unsafe { Self::load(device, &image, name, block) }
    }

    /// Loads what nvcc or hipcc has compiled.
    ///
    /// # Safety
    /// `image` is a whole cubin, fat binary, PTX file or code object: a driver trusts what it reads.
    pub unsafe fn load(device: &Device, image: &[u8], name: &str, block: Block) -> Result<Self> {
        let Block { threads, shared_bytes } = block;
        // SAFETY: the caller vouches for the image.
        let loaded = unsafe { gpu(device)?.load_custom(image, name, threads, shared_bytes) }?;
        Ok(Self { loaded, device: device.clone(), name: name.into() })
    }

    /// Queues a one-dimensional grid, unless it has no blocks. Tensors' memory outlives the work.
    ///
    /// # Safety
    /// The arguments match the kernel's parameters in number and size. With them the kernel has no
    /// data race, touches only memory that it may, and writes through no [`View`].
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        blocks: usize,
        arguments: &mut [Argument<'_>],
    ) -> Result<()> {
        let device = self.device.shared();
        device.check_reaches("the stream", Some(&stream.device))?;
        for (index, Argument(given)) in arguments.iter().enumerate() {
            let home = match given {
                Given::Value(_) => continue,
                Given::Input(view) => view.home,
                Given::Output(view) => view.home(),
            };
            let home = home.map(|stream| &*stream.device);
            device.check_reaches(format_args!("argument {index}"), home)?;
        }
        let values = Vec::from_iter(arguments.iter_mut().map(|Argument(given)| match given {
            Given::Value(bytes) => bytes.as_ptr(),
            Given::Input(view) => {
                note_use(stream, slice::from_ref(view), &mut []);
                (&raw const view.pointer).cast()
            }
            Given::Output(view) => {
                note_use(stream, &[], slice::from_mut(view));
                (&raw const view.elements.pointer).cast()
            }
        }));
        // SAFETY: the caller vouches for the kernel and its arguments.
        unsafe { self.loaded.launch(&stream.raw, blocks, &values) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({}, {})", self.name, self.device)
    }
}

fn gpu(device: &Device) -> Result<&Gpu> {
    let gpu = device.shared().gpu.as_deref();
    gpu.ok_or_else(|| invalid!("a kernel needs a GPU, and {device} is none"))
}
