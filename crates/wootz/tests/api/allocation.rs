//! Given a workspace, a repeated call allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use wootz::DType::F32;
use wootz::{CpuOptions, Device, Operation, RunOptions, Tensor, Workspace};

use crate::support::{Array, views};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static COUNTING: Counting = Counting;

#[test]
fn a_repeated_call_allocates_nothing() {
    // With one thread, all of the work is counted.
    let device = Device::cpu_with(CpuOptions::new().threads(1)).unwrap();
    let stream = device.stream();
    for side in [4, 300] {
        for subscripts in ["ij->ji", "ij->j", "ij,ji->ij", "ik,kj->ij", "ij,jk,kl->li"] {
            let ones = Array::filled(F32, &[side, side], 1.0);
            let inputs: Vec<_> = subscripts.split(',').map(|_| ones.upload(stream)).collect();
            let inputs = views(&inputs);
            let plan = Operation::einsum(subscripts).plan(&device, &inputs).unwrap();
            let mut output = Tensor::zeros(stream, plan.output()).unwrap();
            let mut workspace = Workspace::new(stream, plan.workspace_size()).unwrap();
            let [_first, second] = [(); 2].map(|()| {
                let (before, options) =
                    (ALLOCATIONS.get(), RunOptions::new().workspace(&mut workspace));
                Operation::einsum(subscripts)
                    .run_with(stream, &inputs, output.view_mut(), options)
                    .unwrap();
                ALLOCATIONS.get() - before
            });
            assert_eq!(second, 0, "{plan}");
        }
    }
}

#[cfg(feature = "array")]
#[test]
fn a_repeated_array_call_allocates_nothing() {
    use wootz::array::{Operation, RunOptions};

    let device = Device::cpu_with(CpuOptions::new().threads(1)).unwrap();
    let stream = device.stream();
    let x = Array::counting(F32, &[300, 300]).strided(&[1, 300]).upload(stream);
    for operation in [
        Operation::sort(),
        Operation::argsort().axis(0),
        Operation::scan(wootz::ReduceOp::Sum).initial(1),
        Operation::top_k(5),
        Operation::unique_consecutive(),
        Operation::histogram(10, 0.0, 1e5),
    ] {
        let plan = operation.plan(&device, &[&x]).unwrap();
        let zeros = plan.outputs().iter().map(|spec| Tensor::zeros(stream, spec).unwrap());
        let mut outputs: Vec<_> = zeros.collect();
        let mut outputs: Vec<_> = outputs.iter_mut().map(Tensor::view_mut).collect();
        let mut workspace = Workspace::new(stream, plan.workspace_size()).unwrap();
        let [_first, second] = [(); 2].map(|()| {
            let (before, options) =
                (ALLOCATIONS.get(), RunOptions::new().workspace(&mut workspace));
            operation.run_with(stream, &[x.view()], &mut outputs, options).unwrap();
            ALLOCATIONS.get() - before
        });
        assert_eq!(second, 0, "{plan}");
    }
}

#[cfg(feature = "nn")]
#[test]
fn a_repeated_layer_allocates_nothing() {
    use wootz::nn::{Operation, RunOptions};

    let device = Device::cpu_with(CpuOptions::new().threads(1)).unwrap();
    let stream = device.stream();
    let x = Array::filled(F32, &[8, 8, 8, 8], 1.0).upload(stream);
    let classes = Array::filled(wootz::DType::I64, &[8, 8, 8], 1.0).upload(stream);
    let copies = |count| vec![x.view(); count];
    for (operation, inputs) in [
        (Operation::nll_loss(), vec![x.view(), classes.view()]),
        (Operation::convolution(), copies(2)),
        (Operation::attention().with_dropout(0.5).seed(1, 2), copies(3)),
        (Operation::group_norm(2, 1e-5), copies(1)),
        (Operation::cross_entropy(), copies(2)),
    ] {
        let plan = operation.plan(&device, &inputs).unwrap();
        let mut y = Tensor::zeros(stream, &plan.outputs()[0]).unwrap();
        let mut workspace = Workspace::new(stream, plan.workspace_size()).unwrap();
        let [_first, second] = [(); 2].map(|()| {
            let (before, options) =
                (ALLOCATIONS.get(), RunOptions::new().workspace(&mut workspace));
            operation.run_with(stream, &inputs, &mut [y.view_mut()], options).unwrap();
            ALLOCATIONS.get() - before
        });
        assert_eq!(second, 0, "{plan}");
    }
}
