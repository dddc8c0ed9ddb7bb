//! The naive array algorithms on results that are known beforehand.

use wootz_core::DType::{F32, F64, I32, I64, U8};
use wootz_core::array::Role::{self, *};
use wootz_core::array::{Algorithm, ArrayProblem, Fold, Order};
use wootz_core::{Element, ReduceOp};
use wootz_reference::Reference;
use wootz_reference::array::problems::{self, Shape, edited};
use wootz_reference::array::{Data, Inputs, Outputs, cxx, run};

const SUM: Fold = Fold::Builtin(ReduceOp::Sum);

/// The results for one input, and for whatever else `set` gives.
fn solve<T: Element>(
    problem: ArrayProblem,
    role: Role,
    items: &[T],
    set: impl FnOnce(&mut Inputs),
) -> Outputs {
    let mut inputs = Inputs::new(&problem, &Data::new(0));
    inputs.set(role, items);
    set(&mut inputs);
    run(&Reference, &problem, &inputs).unwrap()
}

fn bits(floats: &[f32]) -> Vec<u32> {
    floats.iter().map(|float| float.to_bits()).collect()
}

#[test]
fn sums_widen_and_start_afresh() {
    let widened = solve(problems::scan(SUM, false, I32, I64, 3), Values, &[3, 4, i32::MAX], |_| ());
    assert_eq!(widened.get::<i64>(Values), [3, 7, (1 << 31) + 6]);
    let keys = |inputs: &mut Inputs| inputs.set(Keys, &[f32::NAN, -f32::NAN, 0.0, -0.0, 1.0]);
    let scanned =
        solve(problems::scan_by_key(SUM, true, F32, I32, I32, 5), Values, &[1, 2, 3, 4, 5], keys);
    assert_eq!(scanned.get::<i32>(Values), [0, 1, 0, 3, 0]);
    let reduced =
        solve(problems::reduce_by_key(SUM, F32, I32, I32, 5), Values, &[1, 2, 3, 4, 5], keys);
    assert_eq!(
        (&reduced.get::<i32>(Values)[..3], reduced.get::<i64>(Count)[0]),
        (&[3, 7, 5][..], 3)
    );
}

#[test]
fn the_zeros_tie_and_every_nan_is_last() {
    let keys = [-f32::NAN, 0.0, -0.0, f32::INFINITY, 0.0, f32::NAN, -1.0];
    let problem = problems::sort_pairs(Order::ASCENDING, F32, I32, 7);
    let sorted = solve(problem, Keys, &keys, |inputs| inputs.set(Values, &[0, 1, 2, 3, 4, 5, 6]));
    assert_eq!(sorted.get::<i32>(Values), [6, 1, 2, 4, 3, 0, 5]);
    assert_eq!(bits(&sorted.get(Keys)), bits(&[6, 1, 2, 4, 3, 0, 5].map(|index| keys[index])));
    let by_sign = Order::Natural { descending: true, bits: Some(31..32) };
    let sorted = solve(problems::argsort(by_sign, F32, 7), Keys, &keys, |_| ());
    assert_eq!(sorted.get::<i64>(Indices), [0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn the_top_goes_to_nan_and_then_to_the_first() {
    let mut keys = [f32::INFINITY; 10];
    (keys[0], keys[3]) = (f32::NAN, 3.0);
    for (largest, index) in [(false, 3), (true, 0)] {
        let top = solve(problems::top_k(1, largest, F32, 10), Keys, &keys, |_| ());
        assert_eq!(top.get::<i64>(Indices), [index]);
    }
    let least = solve(problems::arg_reduce(false, F32, 10), Values, &keys, |_| ());
    assert_eq!(least.get::<i64>(Indices), [0]);
    let rows = [2_i64, 3, 0, 3, 3, 1, 3, 1, 3, 1];
    let greatest = solve(problems::arg_reduce(true, I64, Shape::rows(2, 5)), Values, &rows, |_| ());
    assert_eq!(greatest.get::<i64>(Indices), [1, 1]);
}

#[test]
fn an_empty_segment_s_top_is_padding() {
    let problem = problems::top_k(2, true, I32, Shape::segments(7, 3));
    let top = solve(problem, Keys, &[5, 1, 3, 2, 9, 4, 7], |inputs| {
        inputs.set(Begins, &[0_i64, 3, 3]);
        inputs.set(Ends, &[3_i64, 3, 7]);
    });
    assert_eq!(top.get::<i32>(Keys), [5, 3, 0, 0, 9, 7]);
    assert_eq!(top.get::<i64>(Indices), [0, 2, -1, -1, 4, 6]);
}

#[test]
fn samples_on_an_edge_go_into_the_bin_above() {
    let up_to = |high: i32| move |inputs: &mut Inputs| inputs.scalars = vec![0.into(), high.into()];
    let samples = [2, 6, 7, 2, 3, 0, 2, 2, 6, 999, 12];
    for closed in [false, true] {
        let problem = edited(&problems::histogram(I32, 7, 11), |algorithm, _, _| {
            *algorithm = Algorithm::Histogram { bins: wootz_core::array::Bins::Even(F64), closed };
        });
        let counts = solve(problem, Values, &samples, up_to(12));
        assert_eq!(counts.get::<i64>(Count), [1, 5, 0, 2, 1, 0, closed.into()]);
    }
    let counts = solve(problems::histogram(F64, 126, 1), Values, &[33.0], up_to(126));
    assert_eq!(counts.get::<i64>(Count)[33], 1);
}

#[test]
fn compactions_and_their_inverse() {
    let flags = |inputs: &mut Inputs| inputs.set(Flags, &[false, true, false, true, false]);
    let parted = solve(problems::partition(I32, 5), Values, &[1, 2, 3, 4, 5], flags);
    assert_eq!(parted.get::<i32>(Values), [2, 4, 5, 3, 1]);
    let problem = problems::split([cxx::SMALL.source, cxx::ODD.source], I32, 5);
    let split = solve(problem, Values, &[1, 2, 3, 4, 6], |_| ());
    assert_eq!(split.get::<i64>(Count), [1, 1, 3]);
    let runs = solve(problems::runs(U8, 5), Keys, &[7_u8, 7, 8, 7, 7], |_| ());
    assert_eq!(runs.get::<i64>(Lengths)[..3], [2, 1, 2]);
    let lengths = |inputs: &mut Inputs| inputs.set(Lengths, &[2, -1, i64::MAX]);
    let decoded = solve(problems::decode_runs(I32, 3, 4), Values, &[7, 8, 9], lengths);
    assert_eq!((decoded.get(Values), decoded.get(Count)), (vec![7, 7, 9, 9], vec![i64::MAX]));
}

#[test]
fn ties_in_a_merge_and_a_search() {
    let others = |inputs: &mut Inputs| inputs.set(OtherKeys, &[-0.0_f32, 2.0]);
    let merged =
        solve(problems::merge(Order::ASCENDING, F32, None, [2, 2]), Keys, &[0.0_f32, 1.0], others);
    assert_eq!(bits(&merged.get(Keys)), bits(&[0.0, -0.0, 1.0, 2.0]));
    for (after_equal, expected) in [(false, [0, 2]), (true, [1, 2])] {
        let problem = problems::search(Order::ASCENDING, after_equal, F32, 2, 2);
        assert_eq!(solve(problem, Keys, &[0.0_f32, 1.0], others).get::<i64>(Indices), expected);
    }
}
