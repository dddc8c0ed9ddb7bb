//! Mistakes are named, and leave the outputs untouched.

use std::mem::MaybeUninit;

use wootz::DType::{Bool, I16, I32};
use wootz::ReduceOp::{Max, Sum};
use wootz::array::{Operation, RunOptions, Segments, Side};
use wootz::{Layout, Spec, View, ViewMut, Workspace};

use super::assert_holds;
use crate::support::{Rig, assert_refused};

on_devices!(mistakes_are_named: cpu);
on_devices!(outputs_overlap_only_exactly_in_place: cpu);

fn mistakes_are_named(rig: &Rig) {
    let (x, matrix, empty) =
        (rig.vector(&[2, 1]), rig.tensor(&[0; 6], &[2, 3]), rig.tensor::<i32>(&[], &[2, 0]));
    let sort = Operation::sort;
    for (operation, inputs, cause) in [
        (sort().axis(-3), &[&matrix][..], "axis -3 is out of bounds"),
        (sort().exclusive(), &[&x], "option exclusive does not suit this sort"),
        (sort().descending().comparator("a < b"), &[&x], "option comparator"),
        (sort().bits(8..40), &[&x], "bits 8..40"),
        (sort().item_axes(2), &[&x], "cannot take 2 axes"),
        (sort().in_place(), &[], "needs to be given its outputs"),
        (sort().segments(Segments::Offsets), &[&x], "takes [keys, offsets] as its inputs"),
        (sort().segments(Segments::Offsets), &[&matrix, &x], "segments cut an array of one axis"),
        (Operation::sort_by_key(), &[&matrix, &x], "values have shape [2], but the keys [2, 3]"),
        (Operation::sort_by_key(), &[&x, &empty], "empty items"),
        (Operation::sort_by_key(), &[&x, &x], "gives 2 outputs, not 1"),
        (Operation::reduce(Max).axis(1), &[&empty], "no least or greatest"),
        (Operation::argmin(), &[&empty], "no least or greatest"),
        (Operation::scan(Sum).output_dtype(I16), &[&x], "i32 cannot be folded into i16"),
        (Operation::scan(Sum).initial(0.5), &[&x], "0.5 is no i64"),
        (Operation::top_k(usize::MAX), &[&x], "only 2 keys"),
        (Operation::histogram(0, 0.0, 1.0), &[&x], "at least one bin"),
        (Operation::histogram(2, 1.0, 1.0), &[&x], "finite range that rises"),
        (Operation::search(Side::Left).axis(1), &[&matrix, &x], "other keys have shape [2]"),
        (Operation::copy_ranges().axis(1), &[&matrix, &x, &x, &x], "option axis"),
        (Operation::copy_ranges(), &[&x; 4], "needs to be given its outputs"),
        (Operation::transform("a"), &[&x; 5], "up to 4 inputs"),
        (Operation::transform("a"), &[&matrix, &x], "has an operand of [2]"),
        (Operation::adjacent_difference(Side::Left), &[&rig.vector(&[true])], "cannot be bool"),
    ] {
        assert_refused(rig.attempt::<1>(operation, inputs), cause);
    }

    let mut given = rig.vector(&[7; 3]);
    assert_refused(
        rig.attempt_into(sort(), &[&x], [&mut given]),
        "has shape [3], but the result has [2]",
    );
    let difference = Operation::adjacent_difference(Side::Left).in_place();
    let mut workspace = Workspace::new(rig.stream(), 1).unwrap();
    let options = RunOptions::new().workspace(&mut workspace);
    let short = difference.run_with(rig.stream(), &[], &mut [given.view_mut()], options);
    assert_refused(short, "the workspace has 1 bytes");
    assert_holds(&given, &[7; 3]);
    let mut memory = [MaybeUninit::<i32>::uninit(); 2];
    let output = ViewMut::uninit(&mut memory, Layout::row_major(&[2]).unwrap()).unwrap();
    assert_refused(sort().in_place().run_into(rig.stream(), &[], &mut [output]), "uninitialised");
    let (bytes, mut flags) =
        (View::from_bytes(&[2, 0], Spec::new(Bool, &[2]).unwrap()), [false; 2]);
    let outputs = &mut [ViewMut::new(&mut flags, &[2]).unwrap()];
    assert_refused(sort().run_into(rig.stream(), &[bytes.unwrap()], outputs), "other than 0 and 1");
}

fn outputs_overlap_only_exactly_in_place(rig: &Rig) {
    let (stream, spec) = (rig.stream(), Spec::new(I32, &[3]).unwrap());
    let mut memory = rig.vector(&[3, 1, 2, 0]);
    let start = memory.view_mut().as_mut_ptr();
    let run = |operation: Operation, inputs: usize, shifts: &[usize]| {
        // SAFETY: three elements lie at each address, and `memory` is not used meanwhile.
        let (input, outputs) = unsafe {
            let output =
                |&shift| ViewMut::from_raw(stream, start.add(4 * shift), spec.clone()).unwrap();
            (View::from_raw(stream, start, spec.clone()).unwrap(), shifts.iter().map(output))
        };
        operation.run_into(stream, &vec![input; inputs], &mut Vec::from_iter(outputs))
    };
    assert_refused(run(Operation::sort(), 1, &[1]), "output 0 overlaps input 0");
    assert_refused(run(Operation::adjacent_difference(Side::Right), 1, &[0]), "overlaps input 0");
    assert_refused(run(Operation::sort_by_key().in_place(), 0, &[0, 1]), "overlaps output 0");
    run(Operation::sort(), 1, &[0]).unwrap();
    assert_holds(&memory, &[1, 2, 3, 0]);
}
