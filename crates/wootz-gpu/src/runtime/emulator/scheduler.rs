//! Runs a grid with each GPU thread as a coroutine.
//!
//! The order is the least forgiving one that a GPU may take: a warp runs as far as it can before
//! the next starts, copies land only when they are waited for, and shared memory starts as NaNs.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CStr, c_char};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::EmulatorOptions;

const STACK_BYTES: usize = 256 << 10;
/// What a kernel may declare, on every GPU.
const STATIC_SHARED_BYTES: usize = 48 << 10;
/// The largest value that lanes exchange: an item of the user's, with a flag and a count.
const GATHER_BYTES: usize = 160;

/// Runs one thread of the kernel.
pub(super) type ThreadEntry = unsafe extern "C" fn(&Thread, *const *const u8);

thread_local!(static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) });

#[derive(Clone, Copy)]
#[repr(align(1024))]
struct Page(#[allow(dead_code, reason = "kernels read it through a pointer")] [u8; 1024]);

/// Memory that kernels read and write through a pointer.
struct Pages(Vec<Cell<Page>>);

impl Pages {
    fn poisoned(bytes: usize) -> Self {
        Self(vec![Cell::new(Page([0xff; 1024])); bytes.div_ceil(1024)])
    }

    fn pointer(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }
}

/// Lets its members go when all have arrived.
#[derive(Default)]
struct Gate {
    arrived: Cell<usize>,
    openings: Cell<usize>,
}

struct Block {
    threads: usize,
    warp_size: usize,
    shared: Pages,
    /// Each static shared object's name, size and memory.
    statics: RefCell<Vec<(*const u8, usize, Pages)>>,
    barriers: [Gate; 16],
    /// Each warp's gate, and two rounds of its lanes' values.
    warps: Vec<(Gate, Pages)>,
    /// Counts everything that a thread does but wait, so that a deadlock shows.
    progress: Cell<usize>,
    fault: RefCell<Option<String>>,
}

struct Copy {
    to: *mut u8,
    /// Null for zeros.
    from: *const u8,
    bytes: usize,
}

/// Starts as `emulator::Thread` in prelude.h does.
#[repr(C)]
pub(super) struct Thread {
    index: u32,
    thread_count: u32,
    block_index: u32,
    block_count: u32,
    shared: *mut u8,
    shared_bytes: usize,
    barrier: extern "C" fn(&Self, u32, u32),
    gather: unsafe extern "C" fn(&Self, *const u8, usize) -> *const u8,
    pause: extern "C" fn(&Self, bool),
    fault: unsafe extern "C" fn(&Self, *const c_char),
    start_copy: extern "C" fn(&Self, *mut u8, *const u8, usize),
    commit_copies: extern "C" fn(&Self),
    await_copies: unsafe extern "C" fn(&Self, usize),
    static_shared: extern "C" fn(&Self, *const u8, usize) -> *mut u8,
    block: Rc<Block>,
    yielder: *const Yielder<(), ()>,
    /// Groups of copies, oldest first. The last is still open.
    copies: RefCell<VecDeque<Vec<Copy>>>,
}

impl Thread {
    /// Lets the other threads run. `idle` says that this one has done nothing since its last pause.
    extern "C" fn pause(&self, idle: bool) {
        self.block.progress.update(|count| count + usize::from(!idle));
        // SAFETY: the yielder belongs to the coroutine that this thread lives in.
        unsafe { &*self.yielder }.suspend(());
    }

    fn pass(&self, gate: &Gate, members: usize) {
        let openings = gate.openings.get();
        gate.arrived.set((gate.arrived.get() + 1) % members);
        gate.openings.set(openings + usize::from(gate.arrived.get() == 0));
        self.pause(false);
        while gate.openings.get() == openings {
            self.pause(true);
        }
    }

    extern "C" fn barrier(&self, number: u32, members: u32) {
        let members = if members == 0 { self.block.threads } else { members as usize };
        self.pass(&self.block.barriers[number as usize], members);
    }

    unsafe extern "C" fn gather(&self, mine: *const u8, bytes: usize) -> *const u8 {
        assert!(bytes <= GATHER_BYTES, "lanes exchange {bytes} bytes");
        let (index, lanes) = (self.index as usize, self.block.warp_size);
        let (gate, values) = &self.block.warps[index / lanes];
        let all = values.pointer().wrapping_add(gate.openings.get() % 2 * lanes * GATHER_BYTES);
        // SAFETY: the kernel passes a value of this size, and each lane has room for one.
        unsafe { std::ptr::copy_nonoverlapping(mine, all.add(index % lanes * bytes), bytes) };
        self.pass(gate, lanes);
        all
    }

    extern "C" fn static_shared(&self, name: *const u8, bytes: usize) -> *mut u8 {
        let mut statics = self.block.statics.borrow_mut();
        let index = statics.iter().position(|object| object.0 == name).unwrap_or_else(|| {
            statics.push((name, bytes, Pages::poisoned(bytes)));
            if statics.iter().map(|object| object.1).sum::<usize>() > STATIC_SHARED_BYTES {
                self.block.fault.replace(Some("too much static shared memory".into()));
            }
            statics.len() - 1
        });
        statics[index].2.pointer()
    }

    /// Never returns: the grid is abandoned.
    unsafe extern "C" fn fault(&self, message: *const c_char) {
        // SAFETY: the kernel passes a string literal.
        let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
        self.block.fault.replace(Some(format!(
            "{message} in thread {} of block {}",
            self.index, self.block_index
        )));
        loop {
            self.pause(true);
        }
    }

    extern "C" fn start_copy(&self, to: *mut u8, from: *const u8, bytes: usize) {
        if let Some(open) = self.copies.borrow_mut().back_mut() {
            open.push(Copy { to, from, bytes });
        }
    }

    extern "C" fn commit_copies(&self) {
        self.copies.borrow_mut().push_back(Vec::new());
    }

    unsafe extern "C" fn await_copies(&self, pending: usize) {
        let mut groups = self.copies.borrow_mut();
        let landed = groups.len().saturating_sub(pending + 1);
        for Copy { to, from, bytes } in groups.drain(..landed).flatten() {
            // SAFETY: the kernel gave these ranges, as it would to the hardware.
            unsafe {
                if from.is_null() {
                    to.write_bytes(0, bytes)
                } else {
                    to.copy_from_nonoverlapping(from, bytes)
                }
            }
        }
    }
}

/// A block that has started. A thread that has finished is `None`.
struct Running {
    index: usize,
    block: Rc<Block>,
    threads: Vec<Option<Coroutine<(), (), ()>>>,
}

impl Running {
    /// Runs each warp until it must wait for another, and says whether any got further.
    fn advance(&mut self) -> Result<bool, String> {
        let progress = &self.block.progress;
        let at_start = progress.get();
        for warp in self.threads.chunks_mut(self.block.warp_size) {
            let mut before = None;
            while before.replace(progress.get()) != Some(progress.get()) {
                for slot in warp.iter_mut() {
                    if let Some(done) =
                        slot.take_if(|thread| thread.resume(()).as_return().is_some())
                    {
                        progress.update(|count| count + 1);
                        STACKS.with_borrow_mut(|stacks| stacks.push(done.into_stack()));
                    }
                }
            }
        }
        self.block.fault.take().map_or(Ok(progress.get() != at_start), Err)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: C++ frames cannot be unwound, and abandoning them only leaks.
        self.threads.iter_mut().flatten().for_each(|thread| unsafe { thread.force_reset() });
    }
}

/// A kernel, and how its threads are scheduled.
pub(super) struct Grid {
    pub entry: ThreadEntry,
    pub threads: usize,
    pub warp_size: usize,
    pub shared_bytes: usize,
    pub options: EmulatorOptions,
}

impl Grid {
    /// # Safety
    /// `parameters` point at the kernel's parameters, and what those point at is valid.
    pub unsafe fn run(&self, blocks: usize, parameters: &[*const u8]) -> Result<(), String> {
        let mut rng = fastrand::Rng::with_seed(self.options.seed);
        let mut waiting: Vec<_> = (0..blocks).rev().collect();
        if self.options.shuffled_starts {
            rng.shuffle(&mut waiting);
        }
        let mut running = Vec::new();
        // So many at the front of `running` have been tried in vain since any block got further.
        let mut stuck = 0;
        loop {
            while running.len() < self.options.blocks_in_flight.max(1)
                && let Some(index) = waiting.pop()
            {
                running.push(self.start(index, blocks, parameters.as_ptr())?);
            }
            let Some(turn) = rng.choice(stuck..running.len()) else {
                let first = running.iter().map(|block| block.index).min();
                return first.map_or(Ok(()), |index| Err(format!("block {index} is deadlocked")));
            };
            if running[turn].advance()? {
                stuck = 0;
                running.retain(|block| block.threads.iter().any(Option::is_some));
            } else {
                running.swap(stuck, turn);
                stuck += 1;
            }
        }
    }

    fn start(
        &self,
        index: usize,
        blocks: usize,
        parameters: *const *const u8,
    ) -> Result<Running, String> {
        let Self { entry, threads, warp_size, shared_bytes, .. } = *self;
        let reversed = self.options.reversed;
        if threads % warp_size != 0 {
            return Err(format!("{threads} threads are not whole warps of {warp_size}"));
        }
        let warp = |_| (Gate::default(), Pages::poisoned(2 * warp_size * GATHER_BYTES));
        let block = Rc::new(Block {
            threads,
            warp_size,
            shared: Pages::poisoned(shared_bytes),
            statics: RefCell::default(),
            barriers: Default::default(),
            warps: (0..threads / warp_size).map(warp).collect(),
            progress: Cell::new(0),
            fault: RefCell::new(None),
        });
        let spawn = |turn: usize| {
            let stack =
                STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
            let block = block.clone();
            let body = move |yielder: &Yielder<(), ()>, ()| {
                let thread = Thread {
                    index: (if reversed { threads - 1 - turn } else { turn }) as u32,
                    thread_count: threads as u32,
                    block_index: index as u32,
                    block_count: blocks as u32,
                    shared: block.shared.pointer(),
                    shared_bytes,
                    barrier: Thread::barrier,
                    gather: Thread::gather,
                    pause: Thread::pause,
                    fault: Thread::fault,
                    start_copy: Thread::start_copy,
                    commit_copies: Thread::commit_copies,
                    await_copies: Thread::await_copies,
                    static_shared: Thread::static_shared,
                    block,
                    yielder,
                    copies: RefCell::new(VecDeque::from([Vec::new()])),
                };
                // SAFETY: `run`'s caller vouches for the parameters, which outlive the coroutine.
                unsafe { entry(&thread, parameters) }
            };
            Ok(Some(Coroutine::with_stack(stack.map_err(|error| error.to_string())?, body)))
        };
        let threads = (0..threads).map(spawn).collect::<Result<_, String>>()?;
        Ok(Running { index, block, threads })
    }
}
