//! What the CUDA driver and the HIP runtime have in common: the same calls under different names.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::RwLock;

use libloading::Library;
use wootz_core::{Error, Result};

use crate::kernel::{TENSOR_MAP_BYTES, TensorMap};

/// A context, stream, event, module or function. Pointer-sized, and never read through.
pub(super) type Handle = usize;
/// 0 is success.
pub(super) type Status = c_int;

// These are the same numbers for both vendors.
pub(super) const OUT_OF_MEMORY: Status = 2;
pub(super) const POINTER_DEVICE_ORDINAL: c_int = 9;

/// A library's function, with its name for error messages.
#[derive(Clone, Copy)]
pub(super) struct Call<F> {
    pub name: &'static str,
    pub function: F,
}

impl<F: Copy> Call<F> {
    /// # Safety
    /// `F` is the function's type, and the library is never closed.
    pub unsafe fn find(library: &Library, name: &'static str) -> Result<Self> {
        // SAFETY: the caller vouches for the type, and for the pointer's lifetime.
        let symbol = unsafe { library.get::<F>(name) }.map_err(|_| {
            Error::Unavailable(format!("the GPU driver has no {name}, so it needs an update"))
        })?;
        Ok(Self { name, function: *symbol })
    }
}

/// Declares a table of calls. `load` asks for the symbol of each field by the field's name.
macro_rules! calls {
    ($(#[$doc:meta])* $table:ident { $($field:ident($($argument:ty),*),)* }) => {
        $(#[$doc])*
        pub(super) struct $table {
            $(pub $field: Call<unsafe extern "C" fn($($argument),*) -> Status>,)*
        }

        impl $table {
            /// # Safety
            /// Each name is that of a function of its field's type, and the library is never closed.
            pub unsafe fn load(
                library: &Library,
                name_of: impl Fn(&'static str) -> &'static str,
            ) -> Result<Self> {
                // SAFETY: the caller vouches for the types and the library.
                Ok(unsafe { Self { $($field: Call::find(library, name_of(stringify!($field)))?,)* } })
            }
        }
    };
}

calls! {
    /// The calls whose arguments are the same for both vendors.
    Calls {
        stream_create(*mut Handle, c_uint),
        stream_destroy(Handle),
        stream_synchronize(Handle),
        device_synchronize(),
        event_create(*mut Handle, c_uint),
        event_destroy(Handle),
        event_record(Handle, Handle),
        event_synchronize(Handle),
        event_elapsed(*mut f32, Handle, Handle),
        allocate(*mut *mut u8, usize),
        free(*mut u8),
        allocate_in_stream(*mut *mut u8, usize, Handle),
        free_in_stream(*mut u8, Handle),
        copy_to_device(*mut u8, *const u8, usize, Handle),
        copy_to_host(*mut u8, *const u8, usize, Handle),
        copy_on_device(*mut u8, *const u8, usize, Handle),
        begin_capture(Handle, c_int),
        end_capture(Handle, *mut Handle),
        graph_destroy(Handle),
        replay_create(*mut Handle, Handle, u64),
        replay_destroy(Handle),
        replay_launch(Handle, Handle),
        module_load(*mut Handle, *const u8),
        module_unload(Handle),
        module_function(*mut Handle, Handle, *const c_char),
        launch(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void),
    }
}

/// Makes a call through a [`Call`], and turns its status into a `Result` with `$explainer.check`.
macro_rules! call {
    ($explainer:expr, $call:expr $(, $argument:expr)* $(,)?) => {{
        let call = $call;
        $explainer.check(call.name, (call.function)($($argument),*))
    }};
}
pub(super) use {call, calls};

/// A one-dimensional grid, ready to be queued.
pub(super) struct Launch {
    pub function: Handle,
    pub blocks: c_uint,
    pub threads: c_uint,
    pub shared_bytes: c_uint,
    pub stream: Handle,
    /// One pointer for each of the kernel's parameters.
    pub parameters: *mut *mut c_void,
}

/// One device of one vendor: the part of driving it that differs between vendors.
pub(super) trait Context: Send + Sync {
    fn calls(&self) -> &'static Calls;

    /// Turns a call's failure into an error, in the driver's words.
    fn check(&self, call: &'static str, status: Status) -> Result<()>;

    /// Makes this the calling thread's device. Returns what `leave` needs to undo that, if anything.
    fn enter(&self) -> Result<Option<Handle>>;

    fn leave(&self, previous: Handle);

    /// Lets a function have this much dynamic shared memory. The context has been entered.
    fn allow_shared_memory(&self, function: Handle, bytes: usize) -> Result<()>;

    /// As [`super::Function::encode`]. The context has been entered.
    fn encode(&self, _map: &TensorMap, _address: u64) -> Result<[u8; TENSOR_MAP_BYTES]> {
        Err(Error::Unavailable("this GPU has no tensor maps".into()))
    }

    /// Queues a grid that may start before the one ahead of it is done, if the device can.
    ///
    /// # Safety
    /// As for [`super::Function::launch`]. The context has been entered.
    unsafe fn launch_early(&self, _launch: &Launch) -> Option<Result<()>> {
        None
    }

    /// Whether memory can be allocated and freed in stream order.
    fn has_memory_pools(&self) -> bool;
}

/// Held to write while a stream is captured, since waiting for the whole device would then fail.
pub(super) static CAPTURE: RwLock<()> = RwLock::new(());

impl dyn Context {
    /// Waits for every stream.
    pub fn synchronize(&self) -> Result<()> {
        let _no_capture = CAPTURE.read();
        // SAFETY: the call takes no arguments.
        self.within(|calls| unsafe { call!(self, calls.device_synchronize) })
    }

    /// Runs `work` on this device, and leaves the thread on the device that it had before.
    pub fn within<T>(&self, work: impl FnOnce(&'static Calls) -> Result<T>) -> Result<T> {
        let previous = self.enter()?;
        let outcome = work(self.calls());
        if let Some(previous) = previous {
            self.leave(previous);
        }
        outcome
    }
}

/// A driver's object, destroyed on drop.
pub(super) struct Owned {
    pub context: std::sync::Arc<dyn Context>,
    pub handle: Handle,
    destroy: Call<unsafe extern "C" fn(Handle) -> Status>,
}

impl Owned {
    /// `create` writes the handle that `destroy` is later given.
    pub fn new(
        context: &std::sync::Arc<dyn Context>,
        destroy: Call<unsafe extern "C" fn(Handle) -> Status>,
        create: impl FnOnce(&'static Calls, &mut Handle) -> Result<()>,
    ) -> Result<Self> {
        let mut handle = 0;
        context.within(|calls| create(calls, &mut handle))?;
        Ok(Self { context: context.clone(), handle, destroy })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // A failure here means that the driver is shutting down, and takes the object with it.
        // SAFETY: the handle is live, and this is its one owner.
        let _ = self.context.within(|_| unsafe { call!(self.context, self.destroy, self.handle) });
    }
}
