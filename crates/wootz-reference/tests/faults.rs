//! Verification must be able to fail: each test plants one fault in the reference.

mod faulty;

use std::sync::atomic::{AtomicU32, Ordering};

use wootz_core::tensor::{Formula, Operand, TensorProblem};
use wootz_core::{Arguments, DType, Expr, Layout, PlanOptions, Precision};
use wootz_reference::problems::einsum;
use wootz_reference::{check, check_every_candidate};

use faulty::{Fault, Faulty, WORKSPACE, floats};

#[track_caller]
fn assert_caught(problem: &TensorProblem, fault: Fault, expected: &str) {
    let failure = check(&Faulty(fault), problem, &PlanOptions::default(), 7).unwrap_err();
    let message = failure.to_string();
    assert!(message.contains(expected) && message.contains("a planted fault"), "{message}");
    assert!(failure.into_error().is_err(), "a wrong result is not a refusal");
}

fn product(extents: &str) -> TensorProblem {
    einsum("ik,jk->ij", extents, DType::F32).unwrap()
}

/// `alpha * x0 + beta * x1` on four elements, two apart.
fn strided_blend() -> TensorProblem {
    let operand = Operand::new(DType::F32, Layout::new(&[4], &[2]).unwrap(), ['i']);
    let value = Expr::Input(0).blend(Some(Expr::Input(1)));
    TensorProblem::new(vec![operand.clone(); 2], operand, Formula::Map { value }, Precision::Full)
        .unwrap()
}

#[test]
fn zeros_for_a_long_sum() {
    let zeros: Fault = |arguments, _| floats(arguments.outputs[0], 0, 4).fill(0.0);
    assert_caught(&product("i=2,j=2,k=200000"), zeros, "must be exactly");
}

#[test]
fn one_dropped_term() {
    let dropped: Fault = |arguments, run| {
        floats(arguments.inputs[0], 49_999, 1).fill(0.0);
        run(arguments);
    };
    assert_caught(&product("i=2,j=2,k=50000"), dropped, "element [0, 0] is");
}

#[test]
fn tf32_offered_as_f32_but_not_as_tf32() {
    let truncating: Fault = |arguments, run| {
        let cut = |value: &f32| f32::from_bits(value.to_bits() & !0x1fff);
        let copies = [0, 1].map(|side| -> Vec<f32> {
            floats(arguments.inputs[side], 0, 16 * 32).iter().map(cut).collect()
        });
        run(&Arguments {
            inputs: &copies.each_ref().map(|copy| copy.as_ptr().cast()),
            ..*arguments
        });
    };
    let full = product("i=16,j=16,k=32");
    assert_caught(&full, truncating, "must be within");

    let (inputs, output) = (full.inputs().to_vec(), full.output().clone());
    let tf32 = TensorProblem::new(inputs, output, full.formula().clone(), Precision::Tf32).unwrap();
    check(&Faulty(truncating), &tf32, &PlanOptions::default(), 7).unwrap();
}

#[test]
fn one_wrong_element_of_a_huge_result() {
    let problem = product("i=700,j=700,k=20");
    let off_by_one: Fault = |arguments, run| {
        run(arguments);
        floats(arguments.outputs[0], 123 * 700 + 456, 1)[0] += 1.0;
    };
    assert_caught(&problem, off_by_one, "element [123, 456]");
    assert_caught(&problem, off_by_one, "found by projection");
}

#[test]
fn writes_out_of_bounds() {
    fn stray<const AT: isize>(arguments: &Arguments<'_>, run: &dyn Fn(&Arguments<'_>)) {
        run(arguments);
        floats(arguments.outputs[0], AT, 1).fill(0.0);
    }
    assert_caught(&strided_blend(), stray::<-1>, "byte -4, outside the output");
    assert_caught(&strided_blend(), stray::<7>, "byte 28, outside the output");
    assert_caught(&strided_blend(), stray::<3>, "byte 12, in a gap");
    let overrun: Fault = |arguments, run| {
        run(arguments);
        floats(arguments.workspace, 0, WORKSPACE / 4 + 1).fill(0.0);
    };
    assert_caught(&strided_blend(), overrun, "byte 64, outside the workspace");
}

#[test]
fn reads_of_what_must_not_be_read() {
    fn leak(arguments: &Arguments<'_>, run: &dyn Fn(&Arguments<'_>), from: *const u8, at: isize) {
        let leaked = 0.0 * floats(from, at, 1)[0];
        run(arguments);
        floats(arguments.outputs[0], 0, 1)[0] += leaked;
    }
    let problem = strided_blend();
    assert_caught(&problem, |with, run| leak(with, run, with.inputs[0], 1), "is NaN");
    assert_caught(&problem, |with, run| leak(with, run, with.workspace, 0), "is NaN");
    assert_caught(&problem, |with, run| leak(with, run, with.outputs[0], 0), "is NaN");
    assert_caught(&problem, |with, run| leak(with, run, with.inputs[1], 0), ", 0]");
}

#[test]
fn clearing_the_output_first_breaks_working_in_place() {
    let clearing: Fault = |arguments, run| {
        floats(arguments.outputs[0], 0, 1).fill(0.0);
        run(arguments);
    };
    assert_caught(&strided_blend(), clearing, "in place over x0");
}

#[test]
fn a_last_bit_that_changes_between_runs() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let flickering: Fault = |arguments, run| {
        run(arguments);
        let first = &mut floats(arguments.outputs[0], 0, 1)[0];
        if first.fract() != 0.0 {
            *first = f32::from_bits(first.to_bits() + RUNS.fetch_add(1, Ordering::Relaxed));
        }
    };
    assert_caught(&product("i=2,j=2,k=64"), flickering, "differs between two runs");
}

#[test]
fn a_workspace_over_the_limit() {
    let backend = Faulty(|arguments, run| run(arguments));
    let failure = check_every_candidate(&backend, &strided_blend(), 7).unwrap_err();
    assert!(failure.to_string().contains("64 bytes is over the limit of 0"), "{failure}");
}

#[test]
fn operands_are_no_better_aligned_than_promised() {
    let backend = Faulty(|arguments, run| {
        assert_eq!([arguments.inputs[0].addr() % 32, arguments.outputs[0].addr() % 32], [16, 16]);
        run(arguments);
    });
    check(&backend, &product("i=3,j=3,k=3"), &PlanOptions::default(), 7).unwrap();
}
