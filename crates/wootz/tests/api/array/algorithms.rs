//! Each operation's operands, types and options, on known answers.

use wootz::ReduceOp::{Max, Mean, Sum};
use wootz::array::{Operation, Side};
use wootz::{DType, Device, View, ViewMut};

use super::assert_holds;
use crate::support::Rig;

on_every_device!(
    folds_widen_unless_told_otherwise,
    sorts_take_a_direction_and_bits,
    sorted_sequences_merge_and_are_searched,
    selections_are_cut_to_their_count,
    runs_are_encoded_and_decoded,
    channels_have_bins_of_their_own,
    differences_go_either_way_and_in_place,
    ranges_and_buffers_are_copied,
);

fn folds_widen_unless_told_otherwise(rig: &Rig) {
    let x = rig.vector(&[200_u8, 100, 3]);
    let one = |operation| rig.compute::<1>(operation, &[&x]).into_iter().next().unwrap();
    assert_holds(&one(Operation::reduce(Sum).initial(1000)), &[1303_u64]);
    assert_holds(&one(Operation::reduce(Sum).initial(7)), &[310_u64]);
    assert_holds(&one(Operation::reduce(Mean)), &[101.0]);
    assert_holds(&one(Operation::scan(Sum).exclusive()), &[0_u64, 200, 300]);
    assert_holds(&one(Operation::scan(Sum).output_dtype(DType::U8)), &[200_u8, 44, 47]);
    let [least, index] = rig.compute(Operation::argmin().with_found(), &[&x]);
    assert!(least.shape().is_empty());
    assert_holds(&least, &[3_u8]);
    assert_holds(&index, &[2_i64]);
    let [nothing] = rig.compute(Operation::reduce(Max).initial(5), &[&rig.vector::<u8>(&[])]);
    assert_holds(&nothing, &[5_u8]);
}

fn sorts_take_a_direction_and_bits(rig: &Rig) {
    let mut keys = rig.vector(&[0x12, 0x21, 0x32, 0x03]);
    let [sorted, indices] =
        rig.compute(Operation::argsort().descending().bits(0..4).with_found(), &[&keys]);
    assert_holds(&sorted, &[0x03, 0x12, 0x32, 0x21]);
    assert_holds(&indices, &[3_i64, 0, 2, 1]);
    let mut points = rig.tensor(&[1_u8, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4], &[4, 3]);
    rig.attempt_into(Operation::sort_by_key().in_place(), &[], [&mut keys, &mut points]).unwrap();
    assert_holds(&keys, &[0x03, 0x12, 0x21, 0x32]);
    assert_holds(&points, &[4_u8, 4, 4, 1, 1, 1, 2, 2, 2, 3, 3, 3]);
}

#[test]
fn values_of_any_plain_type_are_carried() {
    let (keys, values) = ([2.5, -1.0], [[1_u16, 2, 3], [4, 5, 6]]);
    let (mut sorted, mut carried) = ([0.0; 2], [[0_u16; 3]; 2]);
    let inputs = [View::new(&keys, &[2]), View::from_pod(&values)].map(Result::unwrap);
    let outputs = [ViewMut::new(&mut sorted, &[2]), ViewMut::from_pod(&mut carried)];
    let device = Device::cpu().unwrap();
    Operation::sort_by_key()
        .run_into(device.stream(), &inputs, &mut outputs.map(Result::unwrap))
        .unwrap();
    assert_eq!((sorted, carried), ([-1.0, 2.5], [[4, 5, 6], [1, 2, 3]]));
}

fn sorted_sequences_merge_and_are_searched(rig: &Rig) {
    let (keys, others) = (rig.vector(&[1, 3, 3]), rig.vector(&[0, 3]));
    let inputs = [&keys, &rig.vector(&[10, 11, 12]), &others, &rig.vector(&[20, 21])];
    let [merged, values] = rig.compute(Operation::merge_by_key(), &inputs);
    assert_holds(&merged, &[0, 1, 3, 3, 3]);
    assert_holds(&values, &[20, 10, 11, 12, 21]);
    let sought = rig.tensor(&[3, 0, 9, 1], &[2, 2]);
    for (side, expected) in [(Side::Left, [1_i64, 0, 3, 0]), (Side::Right, [3, 0, 3, 1])] {
        let [indices] = rig.compute(Operation::search(side), &[&keys, &sought]);
        assert_eq!(indices.shape(), [2, 2]);
        assert_holds(&indices, &expected);
    }
}

fn selections_are_cut_to_their_count(rig: &Rig) {
    let (mut values, flags) =
        (rig.vector(&[1, 2, 3, 4, 5]), rig.vector(&[true, false, true, false, true]));
    let [chosen, mut count] = rig.compute(Operation::select(), &[&values, &flags]);
    assert_holds(&chosen, &[1, 3, 5]);
    let [first, all] = rig.compute(Operation::select().capacity(2), &[&values, &flags]);
    assert_holds(&first, &[1, 3]);
    assert_holds(&all, &[3_i64]);
    let [parts, _] = rig.compute(Operation::partition(), &[&values, &flags]);
    assert_holds(&parts, &[1, 3, 5, 4, 2]);
    rig.attempt_into(Operation::select().in_place(), &[&flags], [&mut values, &mut count]).unwrap();
    assert_holds(&values, &[1, 3, 5, 4, 5]);
    let [none, _] =
        rig.compute(Operation::select(), &[&rig.vector::<i32>(&[]), &rig.vector::<bool>(&[])]);
    assert_eq!(none.shape(), [0]);
}

fn runs_are_encoded_and_decoded(rig: &Rig) {
    let (keys, values) = (rig.vector(&[7, 7, 2, 7, 7, 7]), rig.vector(&[1, 2, 3, 4, 5, 6]));
    let [firsts, lengths, _] = rig.compute(Operation::run_length_encode(), &[&keys]);
    assert_holds(&lengths, &[2_i64, 1, 3]);
    let [decoded, _] = rig.compute(Operation::run_length_decode(), &[&firsts, &lengths]);
    assert_holds(&decoded, &[7, 7, 2, 7, 7, 7]);
    let [begins, lengths, _] = rig.compute(Operation::repeated_runs(), &[&keys]);
    assert_holds(&begins, &[0_i64, 3]);
    assert_holds(&lengths, &[2_i64, 3]);
    let [_, first_values, _] = rig.compute(Operation::unique_by_key(), &[&keys, &values]);
    assert_holds(&first_values, &[1, 3, 4]);
    let [firsts, sums, _] = rig.compute(Operation::reduce_by_key(Sum), &[&keys, &values]);
    assert_holds(&firsts, &[7, 2, 7]);
    assert_holds(&sums, &[3_i64, 3, 15]);
}

fn channels_have_bins_of_their_own(rig: &Rig) {
    let pixels = rig.tensor(&[0_u8, 10, 3, 30, 4, 25], &[3, 2]);
    let even = Operation::histogram(2, 0.0, 1.0).axis(0).channel_bounds(&[[0.0, 4.0], [0.0, 40.0]]);
    let [counts] = rig.compute(even.closed(), &[&pixels]);
    assert_holds(&counts, &[1_i64, 2, 1, 2]);
    let edges = rig.vector(&[0, 4, 11, 30]);
    let [counts] = rig.compute(Operation::histogram_with_edges().axis(0), &[&pixels, &edges]);
    assert_eq!(counts.shape(), [2, 3]);
    assert_holds(&counts, &[2_i64, 1, 0, 0, 1, 1]);
}

fn differences_go_either_way_and_in_place(rig: &Rig) {
    let mut x = rig.vector(&[5_u8, 7, 4, 4]);
    let [right] = rig.compute(Operation::adjacent_difference(Side::Right), &[&x]);
    assert_holds(&right, &[254_u8, 3, 0, 4]);
    let left = Operation::adjacent_difference(Side::Left);
    let [wide] = rig.compute(left.clone().output_dtype(DType::I16), &[&x]);
    assert_holds(&wide, &[5_i16, 2, -3, 0]);
    rig.attempt_into(left.in_place(), &[], [&mut x]).unwrap();
    assert_holds(&x, &[5_u8, 2, 253, 0]);
}

fn ranges_and_buffers_are_copied(rig: &Rig) {
    let (values, mut copies) = (rig.vector(&[1, 2, 3, 4]), rig.vector(&[0; 6]));
    let ranges =
        [&values, &rig.vector(&[2, 0, 3]), &rig.vector(&[0, 5, 3]), &rig.vector(&[2, 1, 2])];
    rig.attempt_into(Operation::copy_ranges(), &ranges, [&mut copies]).unwrap();
    assert_holds(&copies, &[3, 4, 0, 0, 0, 1]);
    let from = rig.vector(&[values.view().as_ptr().expose_provenance() as u64]);
    let to = rig.vector(&[copies.view_mut().as_mut_ptr().expose_provenance() as u64 + 8]);
    // SAFETY: 12 bytes lie at both addresses, in tensors that outlive the run.
    let copy = unsafe { Operation::copy_buffers() };
    let [] = rig.compute(copy, &[&from, &to, &rig.vector(&[12])]);
    assert_holds(&copies, &[3, 4, 1, 2, 3, 1]);
}
