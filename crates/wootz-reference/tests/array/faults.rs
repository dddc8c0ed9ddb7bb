//! Verification of array algorithms must be able to fail: each test plants one fault.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::faulty::{Fault, Faulty, WORKSPACE, floats};
use wootz_core::DType::{F32, U32};
use wootz_core::array::{ArrayProblem, Fold, Order};
use wootz_core::{Layout, PlanOptions, ReduceOp};
use wootz_reference::array::problems::{self, edited};
use wootz_reference::array::{Data, Distribution, check, check_with, cxx};

const LEN: usize = 1000;
const SUM: Fold = Fold::Builtin(ReduceOp::Sum);

#[track_caller]
fn assert_caught(problem: &ArrayProblem, fault: Fault, expected: &str) {
    let failure = check(&Faulty(fault), problem, &PlanOptions::default(), 7).unwrap_err();
    let message = failure.to_string();
    assert!(message.contains(expected) && message.contains("a planted fault"), "{message}");
}

#[test]
fn an_unstable_sort() {
    let unstable: Fault = |arguments, run| {
        run(arguments);
        let [keys, values] = [0, 1].map(|output| floats(arguments.outputs[output], 0, LEN));
        if let Some(tie) = keys.windows(2).position(|pair| pair[0] == pair[1]) {
            values.swap(tie, tie + 1);
        }
    };
    let problem = problems::sort_pairs(Order::ASCENDING, F32, F32, LEN);
    assert_caught(&problem, unstable, "of the output's values is");
}

#[test]
fn a_sort_by_bits_that_splits_the_zeros_and_the_nans() {
    let by_bits: Fault = |arguments, run| {
        run(arguments);
        floats(arguments.outputs[0], 0, LEN).sort_by(f32::total_cmp);
    };
    let problem = problems::sort(Order::ASCENDING, F32, LEN);
    let passes = |distribution| {
        let data = Data { distribution, ..Data::new(1) };
        check_with(&Faulty(by_bits), &problem, &PlanOptions::default(), &data).is_ok()
    };
    assert!(passes(Distribution::Uniform) && !passes(Distribution::Special));
}

#[test]
fn a_long_sum_that_is_one_too_large() {
    let one_more: Fault = |arguments, run| {
        run(arguments);
        floats(arguments.outputs[0], 0, 1)[0] += 1.0;
    };
    assert_caught(&problems::reduce(SUM, F32, F32, 50_000), one_more, "within 0e0 of");
}

#[test]
fn a_scan_that_loses_precision() {
    let truncating: Fault = |arguments, run| {
        run(arguments);
        for sum in floats(arguments.outputs[0], 0, 20) {
            *sum = f32::from_bits(sum.to_bits() & !0xff);
        }
    };
    assert_caught(&problems::scan(SUM, false, F32, F32, 20), truncating, "should be within");
}

#[test]
fn an_operator_that_is_taken_to_commute() {
    let swapped: Fault = |arguments, run| {
        let values = floats(arguments.inputs[0], 0, LEN);
        values.swap(300, 301);
        run(arguments);
        values.swap(300, 301);
    };
    assert_caught(
        &problems::reduce(cxx::PACKED_AFFINE.fold(), U32, U32, LEN),
        swapped,
        "item 0 in row 0",
    );
}

#[test]
fn a_write_past_the_results() {
    let cleared: Fault = |arguments, run| {
        floats(arguments.outputs[0], 0, LEN).fill(0.0);
        run(arguments);
    };
    assert_caught(&problems::unique(F32, LEN), cleared, "should be left unwritten");
}

#[test]
fn stray_writes() {
    let problem = edited(&problems::sort(Order::ASCENDING, F32, 4), |_, _, outputs| {
        outputs[0].layout = Layout::new(&[4], &[2]).unwrap();
    });
    macro_rules! after_running {
        (|$arguments:ident| $place:expr, $offset:expr) => {
            |$arguments, run| {
                run($arguments);
                floats($place, $offset, 1)[0] = 7.5;
            }
        };
    }
    let faults: [(Fault, _); 4] = [
        (after_running!(|given| given.outputs[0], 1), "in a gap of the output's keys"),
        (after_running!(|given| given.outputs[0], 7), "outside the output's keys"),
        (after_running!(|given| given.inputs[0], 2), "of the input's keys"),
        (after_running!(|given| given.workspace, WORKSPACE as isize / 4), "outside the workspace"),
    ];
    faults.into_iter().for_each(|(fault, place)| assert_caught(&problem, fault, place));
}

#[test]
fn a_sum_whose_last_bit_varies() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let varying: Fault = |arguments, run| {
        run(arguments);
        let sum = &mut floats(arguments.outputs[0], 0, 1)[0];
        if sum.fract() != 0.0 {
            *sum = f32::from_bits(sum.to_bits() ^ (RUNS.fetch_add(1, Ordering::Relaxed) & 1));
        }
    };
    assert_caught(&problems::reduce(SUM, F32, F32, LEN), varying, "differs between two runs");
}

#[test]
fn a_scan_that_cannot_work_in_place() {
    let clearing: Fault = |arguments, run| {
        floats(arguments.outputs[0], 0, LEN).fill(0.0);
        run(arguments);
    };
    assert_caught(&problems::scan(SUM, true, F32, F32, LEN), clearing, "in place");
}
