//! CUDA and HIP graphs.

use std::ffi::c_int;
use std::sync::Arc;

use wootz_core::{Recording, Result, Stream};

use super::driver::{CAPTURE, Context, Owned, call};

/// The mode of capture that lets other threads allocate meanwhile. The same for both vendors.
const RELAXED: c_int = 2;

pub(super) struct Graph(Owned);

impl Graph {
    /// Nothing else uses `stream`.
    pub fn capture(
        context: &Arc<dyn Context>,
        stream: &Stream,
        work: &mut dyn FnMut(&Stream) -> Result<()>,
    ) -> Result<Self> {
        let mut queued = Ok(());
        // SAFETY: the stream is live and this device's, and ending the capture writes one handle.
        let graph = Owned::new(context, context.calls().graph_destroy, |calls, graph| unsafe {
            let _capturing = CAPTURE.write();
            call!(context, calls.begin_capture, stream.handle(), RELAXED)?;
            queued = work(stream);
            call!(context, calls.end_capture, stream.handle(), graph)
        });
        let graph = queued.and(graph)?;
        // SAFETY: the graph is live, and the call writes one handle that does not depend on it.
        let replay = Owned::new(context, context.calls().replay_destroy, |calls, replay| unsafe {
            call!(context, calls.replay_create, replay, graph.handle, 0)
        });
        replay.map(Self)
    }
}

impl Recording for Graph {
    unsafe fn replay(&self, stream: &Stream) -> Result<()> {
        let Owned { context, handle, .. } = &self.0;
        // SAFETY: both handles are live, and the caller vouches for what the kernels touch.
        context.within(|calls| unsafe {
            call!(context, calls.replay_launch, *handle, stream.handle())
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // A failure here means that the driver is shutting down.
        let _ = self.0.context.synchronize();
    }
}
