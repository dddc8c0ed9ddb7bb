//! Plans, workspaces and copies.

use wootz::DType::{F32, I32};
use wootz::array::{Operation, RunOptions};
use wootz::{Device, Layout, ReduceOp, Spec, Tensor, Workspace};

use super::assert_holds;
use crate::support::{Rig, assert_refused};

on_every_device!(a_plan_runs_on_many_threads_in_the_callers_workspaces);

fn a_plan_runs_on_many_threads_in_the_callers_workspaces(rig: &Rig) {
    let (stream, len) = (rig.stream(), 20_000);
    let plan = Operation::sort().plan(&rig.device, &[Spec::new(I32, &[len]).unwrap()]).unwrap();
    assert!(plan.to_string().contains("sort of (i32 [20000])"), "{plan}");
    assert!(plan.workspace_size() <= 4 * len * 21 / 20 + (64 << 10), "{plan}");
    let sort = |shift: i32| {
        let keys = rig.vector(&Vec::from_iter((0..len as i32).rev().map(|key| key + shift)));
        let mut sorted = Tensor::zeros(stream, &plan.outputs()[0]).unwrap();
        let mut workspace = Workspace::new(stream, plan.workspace_size()).unwrap();
        let options = RunOptions::new().workspace(&mut workspace);
        plan.run_with(stream, &[keys.view()], &mut [sorted.view_mut()], options).unwrap();
        assert_holds(&sorted, &Vec::from_iter(shift..shift + len as i32));
    };
    std::thread::scope(|scope| (0..3).for_each(|shift| drop(scope.spawn(move || sort(shift)))));
    assert_refused(
        plan.run::<1>(stream, &[rig.vector(&[1]).view()]),
        "but the plan is for i32 [20000]",
    );
}

#[test]
fn an_input_is_copied_only_if_its_order_needs_that() {
    let device = Device::cpu().unwrap();
    let copies = |operation: Operation, strides: &[isize]| {
        let spec = Spec::strided(F32, Layout::new(&[3, 4], strides).unwrap());
        operation.plan(&device, &[spec]).unwrap().to_string().contains("a packed copy")
    };
    assert!(!copies(Operation::sort(), &[-8, -2]));
    assert!(copies(Operation::sort(), &[1, 3]));
    assert!(!copies(Operation::sort().axis(1), &[1, 3]));
    assert!(!copies(Operation::reduce(ReduceOp::Sum), &[1, 3]));
    assert!(copies(Operation::reduce(ReduceOp::Sum), &[5, 1]));
}
