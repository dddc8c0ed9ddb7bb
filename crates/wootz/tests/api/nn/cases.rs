//! Cases that other libraries have got wrong.

use fastrand::Rng;
use wootz::DType::{Bool, F32, I8, I32, U8};
use wootz::nn::{Cell, Direction, Operation};

use super::{assert_near, floats, of, ones, random, run, run_all};
use crate::support::{Array, Rig, assert_refused};

on_devices!(groups_read_their_own_channels: reference, cpu, emulator, gpu);
on_devices!(a_small_convolution_of_a_batch: cpu, emulator, gpu);
on_layer_devices!(
    a_dilated_depthwise_convolution,
    a_transposed_convolution_with_unequal_axes,
    a_data_gradient_reaches_the_last_elements,
    the_last_average_counts_only_real_padding,
    nan_wins_a_max_pool,
    queries_that_see_no_key_give_zeros,
    a_large_mean_keeps_its_variance,
    one_value_for_each_channel_gives_no_nan,
    bytes_are_summed_without_saturating,
    a_softmax_that_is_nearly_all_masked,
    a_reverse_gru_starts_at_each_sequences_end,
    filters_as_large_as_the_input_or_larger,
);

fn groups_read_their_own_channels(rig: &Rig) {
    let inputs = [of(F32, &[1, 4, 1, 1], &[0, 0, 0, 1]), ones(&[16, 2, 1, 1])];
    let y = run(rig, &Operation::convolution().groups(2), &inputs);
    assert_eq!(y.reals(), [[0.0; 8], [1.0; 8]].concat());
}

/// Several processes run this at once, on one cache of kernels.
fn a_small_convolution_of_a_batch(rig: &Rig) {
    let batch = if rig.is_emulated() { 1 } else { 20 };
    let y = run(rig, &Operation::convolution(), &[ones(&[batch, 2, 50, 50]), ones(&[28, 2, 3, 3])]);
    assert_eq!(y.shape(), [batch, 28, 48, 48]);
    assert!(y.reals().iter().all(|&sum| sum == 18.0));
}

fn a_dilated_depthwise_convolution(rig: &Rig) {
    let layer = Operation::convolution().groups(4).dilation(&[2]).padding(&[[2, 2]]).with_bias();
    let inputs = [ones(&[1, 4, 5, 5]), Array::filled(F32, &[4, 1, 3, 3], 1.0 / 9.0), ones(&[4])];
    let taps = [2.0, 2.0, 3.0, 2.0, 2.0];
    let channel = taps.map(|i| taps.map(|j| 1.0 + i * j / 9.0)).concat();
    assert_near(&run(rig, &layer, &inputs).reals(), &channel.repeat(4));
}

fn a_transposed_convolution_with_unequal_axes(rig: &Rig) {
    let layer = Operation::transposed_convolution().stride(&[2, 1]).dilation(&[3, 1]);
    let inputs = [ones(&[1, 1, 50, 50]), ones(&[1, 3, 3, 5])];
    let y = run(rig, &layer.padding(&[[4, 4], [2, 2]]), &inputs);
    assert_eq!(y.shape(), [1, 3, 97, 50]);
    assert_eq!(y.reals()[10 * 50..][..3], [6.0, 8.0, 10.0]);
}

fn a_data_gradient_reaches_the_last_elements(rig: &Rig) {
    let volume = ones(&[8, 32, 1, 18, 18]);
    let inputs = [volume.clone(), ones(&[32, 32, 1, 1, 1]), volume];
    let dx = run(rig, &Operation::convolution().gradient(&[0]), &inputs);
    assert!(dx.reals().iter().all(|&sum| sum == 32.0));
}

fn the_last_average_counts_only_real_padding(rig: &Rig) {
    let pool = Operation::average_pool(&[7]).stride(&[3]).padding(&[[3, 3]]).ceil().count_padding();
    let y = run(rig, &pool, &[Array::new(F32, &[1, 1, 9], (1..).map(f64::from))]);
    assert_near(&y.reals(), &[10.0 / 7.0, 4.0, 39.0 / 7.0, 4.0]);
}

fn nan_wins_a_max_pool(rig: &Rig) {
    let x = floats(&[2, 1, 2], &[f64::NAN, f64::NAN, 0.0, f64::NAN]);
    let y = run(rig, &Operation::max_pool(&[2]), &[x]);
    assert!(y.shape() == [2, 1, 1] && y.reals().iter().all(|value| value.is_nan()));
}

fn queries_that_see_no_key_give_zeros(rig: &Rig) {
    let mask = Array::new(Bool, &[8, 8], (0..64).map(|at| f64::from(at / 8 < 4 && at % 8 < 4)));
    let shape = [1, 1, 8, 8];
    let inputs = [ones(&shape), ones(&shape), Array::counting(F32, &shape), mask];
    let means = Vec::from_iter((12..20).map(f64::from));
    let y = run(rig, &Operation::attention().with_mask(), &inputs);
    assert_near(&y.reals(), &[means.repeat(4), vec![0.0; 32]].concat());
}

fn a_large_mean_keeps_its_variance(rig: &Rig) {
    let inputs = [of(F32, &[4], &[40000, 40001, 40002, 40003]), ones(&[4]), of(F32, &[4], &[0; 4])];
    let y = run(rig, &Operation::layer_norm(1, 1e-5).with_scale().with_bias(), &inputs);
    assert_near(&y.reals(), &[-1.34164, -0.44721, 0.44721, 1.34164]);
}

fn one_value_for_each_channel_gives_no_nan(rig: &Rig) {
    let (norm, x) = (Operation::batch_norm(1e-5), Array::counting(F32, &[1, 3, 1, 1]));
    assert_eq!(run(rig, &norm.clone().with_bias(), &[x.clone(), ones(&[3])]).reals(), [1.0; 3]);
    let running =
        super::try_run(rig, &norm.with_running_statistics(0.1), &[x, ones(&[3]), ones(&[3])]);
    assert_refused(running, "more than one value for each channel");
}

fn bytes_are_summed_without_saturating(rig: &Rig) {
    let y =
        run(rig, &Operation::matmul(), &[of(U8, &[1, 2], &[255; 2]), of(I8, &[2, 1], &[127; 2])]);
    assert_eq!((y.dtype, y.reals()), (I32, vec![64770.0]));
}

fn a_softmax_that_is_nearly_all_masked(rig: &Rig) {
    let x = floats(&[32768], &[vec![f64::NEG_INFINITY; 32766], vec![0.0; 2]].concat());
    assert_eq!(
        run(rig, &Operation::softmax(0), &[x]).reals(),
        [vec![0.0; 32766], vec![0.5; 2]].concat()
    );
}

fn a_reverse_gru_starts_at_each_sequences_end(rig: &Rig) {
    let (rng, lengths) = (&mut Rng::with_seed(1), [7, 4, 2]);
    let mut x = random(rng, F32, &[7, 3, 9]);
    for (at, value) in x.values.iter_mut().enumerate() {
        if at / 27 >= lengths[at / 9 % 3] {
            *value = f64::NAN.into();
        }
    }
    let weights = [&[15, 9][..], &[15, 5], &[15], &[15]].map(|shape| random(rng, F32, shape));
    let gru = |direction| Operation::recurrent(Cell::Gru).with_bias().direction(direction);
    let ragged = |direction, count| {
        let first = [x.clone(), ones(&[count, 3, 5]), of(I32, &[3], &[7, 4, 2])];
        let inputs = [&first[..], &vec![weights.to_vec(); count].concat()].concat();
        run_all(rig, &gru(direction).with_lengths(), &inputs)
    };
    let (reverse, both) = (ragged(Direction::Reverse, 1), ragged(Direction::Both, 2));
    let every = |array: &Array, width, first, step| -> Vec<f64> {
        array.reals().chunks(width).skip(first).step_by(step).flatten().copied().collect()
    };
    assert_near(&every(&both[0], 5, 1, 2), &reverse[0].reals());
    for (sequence, length) in lengths.into_iter().enumerate() {
        let first =
            [floats(&[length, 1, 9], &every(&x, 9, sequence, 3)[..length * 9]), ones(&[1, 1, 5])];
        let alone = run_all(rig, &gru(Direction::Reverse), &[&first[..], &weights].concat());
        let padded = [alone[0].reals(), vec![0.0; (7 - length) * 5]].concat();
        assert_near(&every(&reverse[0], 5, sequence, 3), &padded);
        assert_near(&every(&reverse[1], 5, sequence, 3), &alone[1].reals());
    }
}

fn filters_as_large_as_the_input_or_larger(rig: &Rig) {
    for side in [128, 8, 2] {
        let inputs = [ones(&[1, 3, side, side]), ones(&[8, 3, 3, 3])];
        let y = run(rig, &Operation::convolution().padding(&[[1, 1]]), &inputs);
        let taps = |at: usize| if at == 0 || at == side - 1 { 2.0 } else { 3.0 };
        let channel = (0..side * side).map(|at| 3.0 * taps(at / side) * taps(at % side));
        assert!(y.reals() == Vec::from_iter(channel).repeat(8), "side {side}");
    }
}
