//! Ragged segments: both ways to give them, gaps, and bad offsets.

use wootz::ReduceOp::{Min, Sum};
use wootz::array::Operation;
use wootz::array::Segments::{BeginsAndEnds, Offsets};

use super::assert_holds;
use crate::support::{Rig, assert_refused};

on_every_device!(items_in_no_segment_pass_through, bad_offsets_get_the_same_error_everywhere);

fn items_in_no_segment_pass_through(rig: &Rig) {
    let x = rig.vector(&[9, 3, 1, 8, 6, 5, 0]);
    let inputs = [&x, &rig.vector(&[1, 3, 4]), &rig.vector(&[3, 3, 6])];
    let [sorted, indices] =
        rig.compute(Operation::argsort().with_found().segments(BeginsAndEnds), &inputs);
    assert_holds(&sorted, &[9, 1, 3, 8, 5, 6, 0]);
    assert_holds(&indices, &[0_i64, 2, 1, 3, 5, 4, 6]);
    let scan = Operation::scan(Sum).segments(BeginsAndEnds);
    let [sums] = rig.compute(scan.clone(), &inputs);
    assert_holds(&sums, &[9_i64, 3, 4, 8, 6, 11, 0]);
    let mut given = rig.vector(&[-1_i64; 7]);
    rig.attempt_into(scan.trust_offsets(), &inputs, [&mut given]).unwrap();
    assert_holds(&given, &[-1_i64, 3, 4, -1, 6, 11, -1]);
    let [least] = rig.compute(Operation::reduce(Min).segments(BeginsAndEnds), &inputs);
    assert_holds(&least, &[1, i32::MAX, 5]);
}

fn bad_offsets_get_the_same_error_everywhere(rig: &Rig) {
    let (x, mut sums) = (rig.vector(&[1, 2, 3, 4]), rig.vector(&[-1_i64; 4]));
    for (offsets, cause) in [
        (&[-1, 2, 4][..], "segment 0, from -1 to 2, starts below 0"),
        (&[0, 3, 2], "segment 1, from 3 to 2, ends before it starts"),
        (&[0, 2, 5], "segment 1, from 2 to 5, reaches past the 4 items"),
        (&[], "there are no offsets"),
    ] {
        let (scan, inputs) = (Operation::scan(Sum).segments(Offsets), [&x, &rig.vector(offsets)]);
        assert_refused(rig.attempt::<1>(scan.clone(), &inputs), cause);
        assert_refused(rig.attempt_into(scan, &inputs, [&mut sums]), cause);
    }
    let inputs = [&x, &rig.vector(&[0, 1]), &rig.vector(&[2, 3])];
    let overlapping =
        rig.attempt_into(Operation::scan(Sum).segments(BeginsAndEnds), &inputs, [&mut sums]);
    assert_refused(overlapping, "starts before the previous one's end, 2");
    assert_holds(&sums, &[-1_i64; 4]);
}
