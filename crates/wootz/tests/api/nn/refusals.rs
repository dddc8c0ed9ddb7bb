//! Bad operands and options get errors that name them.

use wootz::DType::{F64, I8, I32, I64};
use wootz::nn::{Cell, Interpolation, Operation, PadMode};

use super::{of, ones, try_run};
use crate::support::{Array, Rig, assert_refused};

on_devices!(an_embedding_refuses_a_bad_index: reference, cpu, emulator, gpu);
on_layer_devices!(targets_and_lengths_are_checked);

fn an_embedding_refuses_a_bad_index(rig: &Rig) {
    for index in [3, -1] {
        let result =
            try_run(rig, &Operation::embedding(), &[ones(&[3, 2]), of(I32, &[2], &[2, index])]);
        assert_refused(result, &format!("index {index} at position 1 is out of the range 0..3"));
    }
}

fn targets_and_lengths_are_checked(rig: &Rig) {
    let list = |values: &[i32]| of(I64, &[values.len()], values);
    let ctc = |label, length, count| {
        vec![ones(&[2, 1, 3]), of(I64, &[1, 1], &[label]), list(&[length]), list(&[count])]
    };
    let (state, weight) = (ones(&[1, 1, 1]), ones(&[1, 1]));
    for (layer, inputs, message) in [
        (
            Operation::cross_entropy().ignore(-1),
            vec![ones(&[2, 3]), list(&[-1, 3])],
            "target 3 at position 1",
        ),
        (Operation::ctc_loss(0), ctc(3, 2, 1), "target 3"),
        (Operation::ctc_loss(0), ctc(1, 3, 1), "length 3"),
        (Operation::ctc_loss(0), ctc(1, 2, 2), "target length 2"),
        (
            Operation::recurrent(Cell::Tanh).with_lengths(),
            vec![state.clone(), state, list(&[2]), weight.clone(), weight],
            "length 2",
        ),
    ] {
        assert_refused(try_run(rig, &layer, &inputs), message);
    }
}

#[test]
fn misfits_are_named() {
    let rig = Rig::cpu().unwrap();
    let (x, w, convolution) = (&[1, 4, 5][..], &[2, 4, 3][..], Operation::convolution);
    for (layer, shapes, message) in [
        (convolution().ceil(), &[x, w][..], "the option ceil does not suit this convolution"),
        (convolution().with_bias(), &[x, w], "needs the bias as input 2"),
        (convolution(), &[x, w, w], "takes [2, 1] inputs and outputs, not [3, 1]"),
        (convolution().with_bias(), &[x, w, &[3]], "the bias has shape [3]"),
        (
            convolution().groups(2),
            &[x, w],
            "does not suit a weight of shape [2, 4, 3], with groups = 2",
        ),
        (convolution().groups(0), &[x, w], "cannot make 0 groups"),
        (convolution().stride(&[0]), &[x, w], "stride 0"),
        (convolution().stride(&[1, 1]), &[x, w], "2 entries, for 1 spatial axes"),
        (convolution().dilation(&[3]), &[x, w], "at least 7 inputs"),
        (convolution().padding(&[[isize::MAX; 2]]), &[x, w], "outputs"),
        (
            convolution().gradient(&[0]),
            &[x, w, x],
            "the output's gradient has shape [1, 4, 5], not [1, 2, 3]",
        ),
        (convolution().gradient(&[2]), &[x, w, &[1, 2, 3]], "input 2 has no gradient"),
        (Operation::matmul(), &[&[2, 1, 1], &[3, 1, 1]], "cannot be broadcast"),
        (Operation::max_pool(&[]), &[x], "no entries"),
        (Operation::resample(&[usize::MAX], Interpolation::Floor), &[x], "too many elements"),
        (Operation::softmax(3), &[x], "axis 3"),
        (Operation::layer_norm(4, 0.0), &[x], "no 4 last axes"),
        (Operation::dropout(1.5), &[x], "1.5, not from 0 to 1"),
        (Operation::pad(&[[5, 0]], PadMode::Reflect), &[x], "too short"),
        (Operation::pad(&[[isize::MIN, 0]], PadMode::Constant), &[x], "cannot be padded"),
        (Operation::concat(0), &[x, w], "cannot be joined"),
        (Operation::concat(0), &[], "needs the input"),
        (Operation::recurrent(Cell::Gru).layers(0), &[x], "0 layers"),
    ] {
        assert_refused(
            try_run(&rig, &layer, &Vec::from_iter(shapes.iter().copied().map(ones))),
            message,
        );
    }
    for dtype in [F64, I8] {
        assert_refused(
            try_run(&rig, &convolution(), &[ones(x), Array::filled(dtype, w, 1.0)]),
            "cannot take f32 and",
        );
    }
}
