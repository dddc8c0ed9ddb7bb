//! What a back end offers: devices that plan, and plans that run.

use std::fmt;
use std::time::{Duration, Instant};

use crate::array::ArrayProblem;
use crate::nn::NnProblem;
use crate::tensor::TensorProblem;
use crate::{Buffer, DType, Precision, Result, Scalar, Stream, Transfer};

/// A checked description of work: layouts, types and expressions, but no pointers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Problem {
    /// A contraction, reduction, permutation or element-wise operation.
    Tensor(TensorProblem),
    /// A scan, sort, selection or other algorithm over sequences.
    Array(ArrayProblem),
    /// A convolution, attention or other layer.
    Nn(NnProblem),
}

impl Problem {
    /// The checks on a run that are cheap enough to make every time: counts, scalars, alignment.
    pub fn check_arguments(&self, arguments: &Arguments<'_>) -> Result<()> {
        match self {
            Self::Tensor(problem) => problem.check_arguments(arguments),
            Self::Array(problem) => problem.check_arguments(arguments),
            Self::Nn(problem) => problem.check_arguments(arguments),
        }
    }
}

/// The caller's say in how a problem is planned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PlanOptions {
    /// The most scratch bytes that the plan may ask for. Zero always works, perhaps slowly.
    /// By default, [`TensorProblem::default_workspace_limit`]. An array problem ignores this, and
    /// takes what it needs within [`ArrayProblem::workspace_limit`].
    pub workspace_limit: Option<usize>,
    /// Which of the back end's candidates to take, in the cost model's order; 0 is its choice.
    /// Tuning and tests walk `0..Executable::candidate_count()`. Past the end means the last.
    pub candidate: usize,
}

/// The family of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
    /// An AMD GPU.
    Hip,
}

/// What a front door needs to know of a device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// The family.
    pub kind: DeviceKind,
    /// The index among the devices of that family.
    pub ordinal: usize,
    /// The maker's name for it.
    pub name: String,
    /// The instruction set that kernels use, as in `avx2` or `sm_90a`.
    pub architecture: String,
    /// Threads on a CPU, multiprocessors on a GPU.
    pub parallelism: usize,
    /// The largest operand alignment, in bytes, that can change a plan. Front doors promise no
    /// more than this, so that plans are shared where alignment does not matter.
    pub useful_alignment: usize,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            DeviceKind::Cpu => write!(f, "cpu"),
            DeviceKind::Cuda => write!(f, "cuda:{}", self.ordinal),
            DeviceKind::Hip => write!(f, "hip:{}", self.ordinal),
        }
    }
}

/// A device's measured ceilings.
#[derive(Clone, Copy, Debug)]
pub struct Roofline {
    /// Real operations a second, from a loop of the matrix engine's instruction on registers.
    pub operations_per_second: f64,
    /// Bytes read plus bytes written a second, in a copy much larger than the caches.
    pub bytes_per_second: f64,
}

/// What one run works on. Each pointer is to the operand's element at index zero.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    /// One pointer per input of the problem. One that is not read may dangle.
    pub inputs: &'a [*const u8],
    /// One pointer per output. They may be uninitialised.
    pub outputs: &'a [*mut u8],
    /// The factors that `Expr::Scaled` names, or an array problem's initial value or bounds.
    pub scalars: &'a [Scalar],
    /// [`Executable::workspace_size`] uninitialised bytes, aligned to 64.
    pub workspace: *mut u8,
}

/// One device.
pub trait Backend: Send + Sync {
    /// What this device is.
    fn describe(&self) -> &DeviceInfo;

    /// A queue of its own, beside the default [`Stream`].
    fn create_stream(&self) -> Result<Stream> {
        Ok(Stream::default())
    }

    /// Uninitialised memory, ready for the work queued on `stream` after this call.
    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Buffer>;

    /// Copies bytes in stream order. The host's side may be reused as soon as this returns.
    /// The default is for a device whose memory is the host's.
    ///
    /// # Safety
    /// Both ranges are valid, on the sides that `transfer` names, and do not overlap.
    unsafe fn copy(
        &self,
        _stream: &Stream,
        _transfer: Transfer,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: both sides are host memory, and the caller vouches for the ranges.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        Ok(())
    }

    /// Waits for everything queued on `stream`.
    fn synchronize(&self, _stream: &Stream) -> Result<()> {
        Ok(())
    }

    /// How long the device takes over what `work` queues on `stream`. Waits for it.
    fn time(&self, _stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        work()?;
        Ok(start.elapsed())
    }

    /// Records what `work` queues on the stream that it is given, without doing it. None if this
    /// device has no such thing.
    fn record(
        &self,
        _work: &mut dyn FnMut(&Stream) -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }

    /// Measures the ceilings for contractions of `dtype`. Takes a fraction of a second.
    fn measure_roofline(&self, dtype: DType, precision: Precision) -> Result<Roofline>;

    /// Selects, and if need be compiles, a kernel. No valid problem is refused as unsupported.
    fn plan(&self, problem: &Problem, options: &PlanOptions) -> Result<Box<dyn Executable>>;
}

/// Work that is queued in one call: a CUDA or HIP graph. Dropping it waits for that work.
pub trait Recording: Send + Sync {
    /// Queues the work.
    ///
    /// # Safety
    /// The executables that were recorded are alive, and their arguments are as valid as a run needs.
    unsafe fn replay(&self, stream: &Stream) -> Result<()>;
}

/// A planned problem. It gives the same bits on every run, whatever the thread count.
pub trait Executable: Send + Sync {
    /// The scratch bytes that a run needs.
    fn workspace_size(&self) -> usize;

    /// Queues the work, without compiling, allocating or waiting for the device.
    ///
    /// # Safety
    /// `arguments` has passed the problem's `check_arguments`. Its pointers are valid on this
    /// device for the problem's layouts until the work is done, and nothing else writes to them
    /// or reads an output meanwhile. An output overlaps no other operand, except an input for
    /// which the problem's `allows_in_place` holds and that coincides with it.
    unsafe fn run(&self, stream: &Stream, arguments: &Arguments<'_>) -> Result<()>;

    /// The bytes of a convolution's packed weights, if it was planned for such.
    fn packed_size(&self) -> usize {
        0
    }

    /// Queues putting weights into the form that runs then take in their place.
    ///
    /// # Safety
    /// `weights` is valid for the problem's layout of them, and `packed` for
    /// [`Executable::packed_size`] bytes aligned to 64, until the work is done.
    unsafe fn pack(&self, _stream: &Stream, _weights: *const u8, _packed: *mut u8) -> Result<()> {
        Err(crate::invalid!("this plan takes no packed weights"))
    }

    /// Names the form of the packed weights, if [`Executable::unpack`] undoes it. Plans that give one
    /// name for one layout of weights can share them.
    fn packing_name(&self) -> Option<String> {
        None
    }

    /// Queues the reverse of [`Executable::pack`].
    ///
    /// # Safety
    /// As for that, and the weights do not overlap themselves.
    unsafe fn unpack(&self, _stream: &Stream, _packed: *const u8, _weights: *mut u8) -> Result<()> {
        Err(crate::invalid!("this plan cannot unpack its weights"))
    }

    /// The kernel, its configuration and why it was chosen, in a few lines for people.
    fn explain(&self) -> String;

    /// How many configurations the back end offers for this problem.
    fn candidate_count(&self) -> usize {
        1
    }

    /// Tells this candidate from the problem's others in a tuning file, so it should outlast a
    /// change of the cost model: the kernel and its parameters, and no estimate or rank.
    fn configuration_name(&self) -> String {
        self.explain()
    }
}
