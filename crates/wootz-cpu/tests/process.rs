//! What concerns the whole process: its allocator, its environment and `fork`. These checks share
//! one test, so that no other thread is running meanwhile.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wootz_core::array::Fold;
use wootz_core::{Arguments, Backend, DType, PlanOptions, Problem, ReduceOp, Scalar, Stream};
use wootz_cpu::{Cpu, CpuOptions};
use wootz_reference::array::problems::{self, Shape};
use wootz_reference::problems::einsum;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// One for each engine, large enough for threads.
const PROBLEMS: [(&str, &str); 3] =
    [("ab->ba", "a=300,b=300"), ("ab->b", "a=3000,b=40"), ("ik,kj->ij", "i=90,j=90,k=90")];

fn cpu(threads: usize) -> Cpu {
    Cpu::new(CpuOptions { threads: Some(threads), ..CpuOptions::default() }).unwrap()
}

#[test]
fn the_back_end_is_a_good_guest() {
    repeated_runs_do_not_allocate();
    the_environment_sets_the_defaults();
    #[cfg(unix)]
    threads_work_again_after_fork();
}

fn repeated_runs_do_not_allocate() {
    const LEN: usize = 100_000;
    let tensors =
        PROBLEMS.map(|(subscripts, extents)| einsum(subscripts, extents, DType::F32).unwrap());
    let tensors = tensors.map(|one| (one.bytes(), [one.inputs().len(), 1], Problem::Tensor(one)));
    let sum = Fold::Builtin(ReduceOp::Sum);
    let arrays = [
        problems::scan(sum.clone(), true, DType::F32, DType::F32, Shape::rows(100, LEN / 100)),
        problems::reduce_by_key(sum, DType::I32, DType::F32, DType::F32, LEN),
        problems::partition(DType::F32, LEN),
        problems::histogram(DType::F32, 100, LEN),
        problems::decode_runs(DType::F32, LEN, LEN),
    ];
    let arrays = arrays
        .map(|one| (one.bytes(), [one.inputs().len(), one.outputs().len()], Problem::Array(one)));
    for (threads, (bytes, [inputs, outputs], problem)) in
        [1, 2].into_iter().flat_map(|n| tensors.iter().chain(&arrays).map(move |one| (n, one)))
    {
        let (cpu, stream) = (cpu(threads), Stream::default());
        let plan = cpu.plan(problem, &PlanOptions::default()).unwrap();
        let [input, workspace, results @ ..] =
            [*bytes, plan.workspace_size(), *bytes, *bytes, *bytes]
                .map(|bytes| cpu.allocate(&stream, bytes).unwrap());
        let arguments = Arguments {
            inputs: &[input.pointer().cast_const(); 2][..*inputs],
            outputs: &results.each_ref().map(|result| result.pointer())[..*outputs],
            scalars: &[2, 3].map(Scalar::from),
            workspace: workspace.pointer(),
        };
        // SAFETY: each buffer is larger than any operand.
        unsafe { input.pointer().write_bytes(0, input.size()) };
        // A helper allocates as it starts and in its first run, whenever those happen to be.
        let allocating_runs = (0..20).filter(|_| {
            let before = ALLOCATIONS.load(Relaxed);
            // SAFETY: as above.
            unsafe { plan.run(&stream, &arguments) }.unwrap();
            ALLOCATIONS.load(Relaxed) > before
        });
        assert!(
            allocating_runs.count() <= 1 + 4 * (threads - 1),
            "{} on {threads}",
            plan.explain()
        );
    }
}

fn the_environment_sets_the_defaults() {
    let open = |threads: &str, openmp: &str, isa: &str| {
        for (name, value) in
            [("WOOTZ_NUM_THREADS", threads), ("OMP_NUM_THREADS", openmp), ("WOOTZ_MAX_ISA", isa)]
        {
            // SAFETY: no other thread reads the environment.
            unsafe { std::env::set_var(name, value) };
        }
        Cpu::new(CpuOptions::default())
            .map(|cpu| cpu.describe().clone())
            .map_err(|why| why.to_string())
    };
    assert_eq!(open("5", "3", "").unwrap().parallelism, 5);
    assert_eq!(open("", "3,2", "").unwrap().parallelism, 3);
    assert_eq!(open("", "", "Portable").unwrap().architecture, "portable");
    assert!(open("many", "", "").unwrap_err().contains("WOOTZ_NUM_THREADS"));
    assert!(open("", "", "sse9").unwrap_err().contains("WOOTZ_MAX_ISA: unknown instruction set"));
    let allowed = std::thread::available_parallelism().unwrap().get();
    assert_eq!(open("", "", "").unwrap().parallelism, allowed);
}

#[cfg(unix)]
fn threads_work_again_after_fork() {
    let cpu = cpu(3);
    let all_right = || {
        PROBLEMS.iter().all(|(subscripts, extents)| {
            let problem = einsum(subscripts, extents, DType::F64).unwrap();
            wootz_reference::check(&cpu, &problem, &PlanOptions::default(), 1).is_ok()
        })
    };
    assert!(all_right());
    let mut status = -1;
    // SAFETY: the child computes and exits at once; the alarm ends it if it hangs instead.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            let is_right = all_right();
            // Linux lists a process's threads, which shows that the child has helpers of its own.
            let has_helpers =
                std::fs::read_dir("/proc/self/task").ok().is_none_or(|list| list.count() > 1);
            drop(cpu);
            libc::_exit(i32::from(!(is_right && has_helpers)));
        }
        assert_eq!(libc::waitpid(child, &raw mut status, 0), child);
    }
    assert_eq!(status, 0);
    assert!(all_right());
}
