//! The user's C++.

use wootz::Error;
use wootz::array::{Fold, Operation, Side};

use super::assert_holds;
use crate::support::{Rig, assert_refused};

on_devices!(expressions_fold_compare_and_choose: emulator, gpu);
on_devices!(statements_run_for_each_index: emulator, gpu);
on_devices!(a_mistake_comes_back_with_the_compilers_message: emulator, gpu);
on_devices!(the_cpu_asks_for_a_closure: cpu);

fn expressions_fold_compare_and_choose(rig: &Rig) {
    let x = rig.vector(&[3, -1, 0, -4, 2]);
    let [held] = rig.compute(Operation::scan(Fold::cpp("b > 0 ? b : a")), &[&x]);
    assert_holds(&held, &[3, 3, 3, 3, 2]);
    let [low, zero, high, _] = rig.compute(Operation::partition3("x < 0", "x == 0"), &[&x]);
    assert_holds(&low, &[-1, -4]);
    assert_holds(&zero, &[0]);
    assert_holds(&high, &[3, 2]);
    let points = rig.tensor(&[3, 4, 0, -9, 1, 1], &[3, 2]);
    let by_length = "a[0] * a[0] + a[1] * a[1] < b[0] * b[0] + b[1] * b[1]";
    let [sorted] = rig.compute(Operation::sort().item_axes(1).comparator(by_length), &[&points]);
    assert_holds(&sorted, &[1, 1, 3, 4, 0, -9]);
}

fn statements_run_for_each_index(rig: &Rig) {
    let (factor, mut x) = (rig.tensor(&[0.5], &[]), rig.tensor(&[2, 4, 6, 8], &[2, 2]));
    let [scaled] = rig.compute(Operation::transform("a * b + i // saxpy"), &[&factor, &x]);
    assert_eq!(scaled.shape(), [2, 2]);
    assert_holds(&scaled, &[1.0, 3.0, 5.0, 7.0]);
    rig.attempt_into(Operation::for_each("x += i;").in_place(), &[], [&mut x]).unwrap();
    let [products] = rig.compute(Operation::adjacent_difference_with(Side::Left, "a * b"), &[&x]);
    assert_holds(&products, &[2, 10, 40, 88]);
}

fn a_mistake_comes_back_with_the_compilers_message(rig: &Rig) {
    let result = rig.attempt::<2>(Operation::select_if("x < treshold"), &[&rig.vector(&[1])]);
    assert!(
        matches!(&result, Err(Error::Compile { log, .. }) if log.contains("treshold")),
        "{result:?}"
    );
}

fn the_cpu_asks_for_a_closure(rig: &Rig) {
    assert_refused(
        rig.attempt::<2>(Operation::select_if("x < 1"), &[&rig.vector(&[1])]),
        "closure",
    );
}
