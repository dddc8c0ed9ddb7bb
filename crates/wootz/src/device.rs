//! The processors that work runs on.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use wootz_core::{Backend, DeviceInfo, invalid};

use crate::{DeviceKind, Error, Result, Stream, gpus};

/// A CPU or a GPU. Clones are cheap, and share one cache of plans.
///
/// ```
/// let device: wootz::Device = "cpu".parse()?;
/// println!("{device} is a {} with {} threads", device.name(), device.parallelism());
/// # Ok::<(), wootz::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    default_stream: Stream,
}

/// What a device's clones and streams share.
pub(crate) struct Shared {
    pub backend: Arc<dyn Backend>,
    /// The back end again, if it is a GPU.
    #[cfg(any(feature = "cuda", feature = "hip"))]
    pub gpu: Option<Arc<wootz_gpu::Gpu>>,
    pub info: DeviceInfo,
    /// The back end again, if it is the CPU's: a call with a closure cannot go through a trait object.
    #[cfg_attr(not(feature = "array"), allow(dead_code))]
    pub cpu: Option<Arc<wootz_cpu::Cpu>>,
    #[cfg(feature = "tensor")]
    pub plans: crate::cache::PlanCache<crate::tensor::Program>,
    #[cfg(feature = "array")]
    pub array_plans: crate::cache::PlanCache<crate::array::Program>,
    #[cfg(feature = "nn")]
    pub nn_plans: crate::cache::PlanCache<crate::nn::Program>,
}

/// How a CPU device uses threads, for [`Device::cpu_with`].
#[derive(Clone, Default)]
#[must_use]
pub struct CpuOptions(wootz_cpu::CpuOptions);

impl CpuOptions {
    /// The settings of [`Device::cpu`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses at most this many threads, the calling one included.
    pub fn threads(mut self, count: usize) -> Self {
        self.0.threads = Some(count);
        self
    }

    /// Works on the caller's threads, and starts none. `run(count, job)` should call `job` `count`
    /// times in parallel. Fewer calls, or calls in turn, are slower but give the same result.
    ///
    /// With rayon, `run` is `|count, job| (0..count).into_par_iter().for_each(|_| job())`.
    ///
    /// ```
    /// let options = wootz::CpuOptions::new().threads(4).pool(|count, job| {
    ///     std::thread::scope(|scope| (0..count).for_each(|_| drop(scope.spawn(job))));
    /// });
    /// let device = wootz::Device::cpu_with(options)?;
    /// # Ok::<(), wootz::Error>(())
    /// ```
    pub fn pool(mut self, run: impl Fn(usize, &(dyn Fn() + Sync)) + Send + Sync + 'static) -> Self {
        self.0.pool = Some(Arc::new(run));
        self
    }
}

impl fmt::Debug for CpuOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CpuOptions").field("threads", &self.0.threads).finish_non_exhaustive()
    }
}

impl Device {
    /// The host's processor. It uses `WOOTZ_NUM_THREADS` threads, or else `OMP_NUM_THREADS`, or
    /// else as many as the process may run at once.
    pub fn cpu() -> Result<Self> {
        Self::shared_cpu().cloned()
    }

    pub(crate) fn shared_cpu() -> Result<&'static Self> {
        static CPU: OnceLock<Device> = OnceLock::new();
        match CPU.get() {
            Some(device) => Ok(device),
            None => Self::cpu_with(CpuOptions::new()).map(|device| CPU.get_or_init(|| device)),
        }
    }

    /// The host's processor, with a thread count or thread pool of the caller's choice.
    /// Tensors move freely between CPU devices.
    pub fn cpu_with(options: CpuOptions) -> Result<Self> {
        let cpu = Arc::new(wootz_cpu::Cpu::new(options.0)?);
        Ok(Self::from_shared(Arc::new(Shared { cpu: Some(cpu.clone()), ..Shared::new(cpu) })))
    }

    /// An NVIDIA GPU, in its primary context: the one that CUDA's runtime and PyTorch use.
    /// Fails, saying what is missing, if there is no driver, no such GPU or no compiler.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        gpus::CUDA.open(ordinal)
    }

    /// An NVIDIA GPU, in the caller's context. Keep the device: it holds the loaded kernels.
    ///
    /// # Safety
    /// `context` is a `CUcontext` that outlives the device and everything made with it.
    #[cfg(feature = "cuda")]
    pub unsafe fn cuda_in_context(context: *mut std::ffi::c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the context.
        Ok(Self::from_gpu(unsafe { wootz_gpu::Gpu::cuda_in_context(context) }?))
    }

    /// An AMD GPU. Fails, saying what is missing, if there is no HIP runtime, no such GPU or no
    /// compiler for it. This back end has not yet run on hardware.
    pub fn hip(ordinal: usize) -> Result<Self> {
        gpus::HIP.open(ordinal)
    }

    /// The first GPU if it can be used, or else the CPU.
    pub fn best() -> Result<Self> {
        Self::cuda(0).or_else(|_| Self::hip(0)).or_else(|_| Self::cpu())
    }

    /// The names of the devices present, the CPU first, as `parse` takes them. Opens none.
    pub fn list() -> Vec<String> {
        ["cpu".to_owned()].into_iter().chain(gpus::CUDA.names()).chain(gpus::HIP.names()).collect()
    }

    /// The default stream.
    pub fn stream(&self) -> &Stream {
        &self.default_stream
    }

    /// The family.
    pub fn kind(&self) -> DeviceKind {
        self.shared().info.kind
    }

    /// The index among the devices of that family.
    pub fn ordinal(&self) -> usize {
        self.shared().info.ordinal
    }

    /// The maker's name for it.
    pub fn name(&self) -> &str {
        &self.shared().info.name
    }

    /// The instruction set that kernels use, as in `avx2`, `sm_90a` or `gfx942`.
    pub fn architecture(&self) -> &str {
        &self.shared().info.architecture
    }

    /// Threads on a CPU, multiprocessors on a GPU.
    pub fn parallelism(&self) -> usize {
        self.shared().info.parallelism
    }

    /// A device on any back end, for tests and tools.
    #[doc(hidden)]
    pub fn from_backend(backend: Arc<dyn Backend>) -> Self {
        Self::from_shared(Arc::new(Shared::new(backend)))
    }

    /// The same for a GPU, which can then run users' kernels too.
    #[doc(hidden)]
    #[cfg(any(feature = "cuda", feature = "hip"))]
    pub fn from_gpu(gpu: wootz_gpu::Gpu) -> Self {
        let gpu = Arc::new(gpu);
        Self::from_shared(Arc::new(Shared { gpu: Some(gpu.clone()), ..Shared::new(gpu) }))
    }

    /// The back end, for tests and tools.
    #[doc(hidden)]
    pub fn backend(&self) -> &Arc<dyn Backend> {
        &self.shared().backend
    }

    pub(crate) fn from_shared(device: Arc<Shared>) -> Self {
        Self { default_stream: Stream { device, raw: Default::default() } }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.default_stream.device
    }
}

impl Shared {
    fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            info: backend.describe().clone(),
            backend,
            #[cfg(any(feature = "cuda", feature = "hip"))]
            gpu: None,
            cpu: None,
            #[cfg(feature = "tensor")]
            plans: Default::default(),
            #[cfg(feature = "array")]
            array_plans: Default::default(),
            #[cfg(feature = "nn")]
            nn_plans: Default::default(),
        }
    }

    pub fn is_host(&self) -> bool {
        self.info.kind == DeviceKind::Cpu
    }

    /// Fails unless this device can reach the memory of `home`, which is `None` for a Rust slice.
    pub fn check_reaches(&self, what: impl fmt::Display, home: Option<&Self>) -> Result<()> {
        let here = &self.info;
        match home.filter(|home| !home.is_host()) {
            None if self.is_host() => Ok(()),
            Some(home) if std::ptr::eq(home, self) => Ok(()),
            None => Err(invalid!("{what} is on cpu, but the work runs on {here}")),
            Some(home) if (home.info.kind, home.info.ordinal) == (here.kind, here.ordinal) => {
                Err(invalid!("{what} belongs to another context of {here} than the work"))
            }
            Some(home) => Err(invalid!("{what} is on {}, but the work runs on {here}", home.info)),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    /// Opens `cpu`, `cuda`, `cuda:N`, `hip` or `hip:N`, in any letter case.
    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        match name.split_once(':').map_or((&*name, Ok(0)), |(kind, n)| (kind, n.parse())) {
            ("cpu", Ok(0)) => Self::cpu(),
            ("cuda", Ok(ordinal)) => Self::cuda(ordinal),
            ("hip", Ok(ordinal)) => Self::hip(ordinal),
            _ => Err(invalid!("unknown device {text:?}; the choices are cpu, cuda:N and hip:N")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.shared().info.to_string())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self}, {})", self.name())
    }
}
