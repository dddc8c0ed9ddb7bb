//! The arenas of the plans of one model. Each run that is under way has one to itself.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::ThreadId;

use wootz_core::{Buffer, Recording};

use super::program::{Memory, Program};
use crate::{Result, Stream};

/// The most that are kept between runs.
const IDLE_ARENAS: usize = 64;
/// CUDA's and HIP's handle for a stream that is another on each thread.
const PER_THREAD_STREAM: usize = 2;

/// A GPU's arena serves one stream, whose order keeps its runs apart.
type Queue = (usize, Option<ThreadId>);

#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<Lease>>);

/// None if the device could not record the program.
type Recorded = (Weak<Program>, Option<Box<dyn Recording>>);

pub(super) struct Lease {
    /// Each holds the addresses of this arena.
    recordings: Vec<Recorded>,
    buffer: Buffer,
    queue: Queue,
}

impl Pool {
    pub fn take(&self, stream: &Stream, bytes: usize) -> Result<Lease> {
        let handle = stream.raw.handle();
        let queue = (handle, (handle == PER_THREAD_STREAM).then(|| std::thread::current().id()));
        let idle = {
            let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            idle.iter().rposition(|lease| lease.queue == queue).map(|at| idle.remove(at))
        };
        if let Some(lease) = idle.filter(|lease| lease.buffer.size() >= bytes) {
            return Ok(lease);
        }
        // The caller's stream may be gone by the time that this is freed.
        let device = stream.device();
        let buffer = device.stream().allocate(bytes)?;
        device.stream().synchronize()?;
        buffer.keep_alive_for(&stream.raw);
        Ok(Lease { recordings: Vec::new(), buffer, queue })
    }

    pub fn give_back(&self, lease: Lease) {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let _oldest = (idle.len() == IDLE_ARENAS).then(|| idle.remove(0));
        idle.push(lease);
    }
}

impl Lease {
    pub fn pointer(&self) -> *mut u8 {
        self.buffer.pointer()
    }

    /// Queues every kernel, in one call if the device can.
    ///
    /// # Safety
    /// As for [`Memory::queue`]. The memory is of `program`, and has this arena.
    pub unsafe fn queue(
        &mut self,
        program: &Arc<Program>,
        memory: &Memory<'_>,
        stream: &Stream,
    ) -> Result<()> {
        let mut each = |raw: &wootz_core::Stream| {
            // SAFETY: the caller's promise is passed on.
            program.kernels.iter().try_for_each(|kernel| unsafe { memory.queue(kernel, raw) })
        };
        if stream.device.is_host() {
            return each(&stream.raw);
        }
        let known =
            self.recordings.iter().position(|(other, _)| other.as_ptr() == Arc::as_ptr(program));
        let at = known.unwrap_or_else(|| {
            program.weights.iter().for_each(|weights| weights.keep_alive_for(stream));
            self.recordings.retain(|(other, _)| other.strong_count() > 0);
            // Another library's wait for the whole device can spoil a recording. A kernel's own
            // failure comes again below.
            let recorded =
                if program.replays { stream.device.backend.record(&mut each) } else { Ok(None) };
            let recording =
                recorded.inspect_err(|error| tracing::warn!("a graph was not recorded: {error}"));
            self.recordings.push((Arc::downgrade(program), recording.unwrap_or(None)));
            self.recordings.len() - 1
        });
        match &self.recordings[at].1 {
            // SAFETY: it holds the addresses of this arena and of the program's weights alone.
            Some(recording) => unsafe { recording.replay(&stream.raw) },
            None => each(&stream.raw),
        }
    }
}
