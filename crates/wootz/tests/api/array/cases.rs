//! Inputs on which other libraries have gone wrong.

use fastrand::Rng;
use wootz::ReduceOp::Sum;
use wootz::array::{Operation, Segments};
use wootz::{DType, Layout, Spec, Tensor};

use super::assert_holds;
use crate::support::Rig;

on_every_device!(
    a_widening_scan_writes_from_an_offset,
    a_scan_by_key_gives_the_same_bits_every_run,
    zeros_of_both_signs_keep_their_order,
    nan_is_the_greatest_in_a_top_k,
    the_first_index_wins_an_argmax,
    a_segmented_top_k_pads_short_segments,
    samples_land_in_the_bins_of_their_edges,
    nans_sort_last_whatever_their_sign,
);
// These write and read their ends by einsum.
#[cfg(feature = "tensor")]
on_every_device!(a_scan_in_place_carries_across_every_tile);
#[cfg(feature = "tensor")]
on_devices!(a_scan_in_place_passes_32_bits_of_index: cpu, gpu);

/// Sums zeros with a one at index 1 and at the end, and gives the first two and last two sums.
#[cfg(feature = "tensor")]
fn ends_of_a_sparse_scan<T: wootz::Element + From<u8>>(rig: &Rig, len: usize) -> Vec<T> {
    let mut items = Tensor::zeros(rig.stream(), &Spec::new(T::DTYPE, &[len]).unwrap()).unwrap();
    let (ones, marks) = (rig.vector(&[T::from(1); 2]), Layout::new(&[2], &[len as isize - 2]));
    let marks = items.view_mut_as(1, marks.unwrap()).unwrap();
    wootz::Operation::einsum("i->i").run_into(rig.stream(), &[ones.view()], marks).unwrap();
    rig.attempt_into(Operation::scan(Sum).in_place(), &[], [&mut items]).unwrap();
    let [total] = rig.compute(Operation::reduce(Sum), &[&items]);
    assert_eq!(total.to_bytes().unwrap(), (len as u64).to_ne_bytes());
    let ends = items.view_as(0, Layout::new(&[2, 2], &[len as isize - 2, 1]).unwrap()).unwrap();
    wootz::einsum("ij", &[ends]).unwrap().to_vec().unwrap()
}

#[cfg(feature = "tensor")]
fn a_scan_in_place_carries_across_every_tile(rig: &Rig) {
    let len = if rig.is_emulated() { 1 << 15 } else { 1 << 22 };
    assert_eq!(ends_of_a_sparse_scan::<i64>(rig, len + 1), [0, 1, 1, 2]);
}

#[cfg(feature = "tensor")]
fn a_scan_in_place_passes_32_bits_of_index(rig: &Rig) {
    assert_eq!(ends_of_a_sparse_scan::<u8>(rig, (1 << 32) + 1), [0, 1, 1, 2]);
}

fn a_widening_scan_writes_from_an_offset(rig: &Rig) {
    let (values, mut memory) = (rig.vector(&[3, 4]), rig.vector(&[-1_i64; 3]));
    let sums = memory.view_mut_as(1, Layout::row_major(&[2]).unwrap()).unwrap();
    Operation::scan(Sum).run_into(rig.stream(), &[values.view()], &mut [sums]).unwrap();
    assert_holds(&memory, &[-1_i64, 3, 7]);
}

fn a_scan_by_key_gives_the_same_bits_every_run(rig: &Rig) {
    let (keys, values) = (rig.vector(&vec![7; 250_000]), rig.vector(&vec![0.1; 250_000]));
    let run =
        || rig.compute::<1>(Operation::scan_by_key(Sum), &[&keys, &values])[0].to_vec::<f64>();
    let first = run().unwrap();
    assert!((first[249_999] - 25_000.0).abs() < 250_000.0 * f64::EPSILON * 25_000.0);
    for _ in 0..if rig.is_emulated() { 1 } else { 20 } {
        assert!(run().unwrap() == first);
    }
}

fn zeros_of_both_signs_keep_their_order(rig: &Rig) {
    let (keys, values) = (rig.vector(&[0.0_f32, -0.0, 0.0]), rig.vector(&[0, 1, 2]));
    let [sorted, values] = rig.compute(Operation::sort_by_key(), &[&keys, &values]);
    assert_holds(&values, &[0, 1, 2]);
    assert_eq!(sorted.to_bytes().unwrap(), keys.to_bytes().unwrap());
}

fn nan_is_the_greatest_in_a_top_k(rig: &Rig) {
    let mut keys = [f32::INFINITY; 10];
    (keys[0], keys[3]) = (f32::NAN, 3.0);
    let keys = rig.vector(&keys);
    let [least, index] = rig.compute(Operation::bottom_k(1), &[&keys]);
    assert_holds(&least, &[3.0_f32]);
    assert_holds(&index, &[3_i64]);
    let [greatest, index] = rig.compute(Operation::top_k(1), &[&keys]);
    assert!(greatest.to_vec::<f32>().unwrap()[0].is_nan());
    assert_holds(&index, &[0_i64]);
}

fn the_first_index_wins_an_argmax(rig: &Rig) {
    let values = rig.tensor(&[2_i64, 3, 0, 3, 3, 1, 3, 1, 3, 1], &[2, 5]);
    let [indices] = rig.compute(Operation::argmax().axis(1), &[&values]);
    assert_holds(&indices, &[1_i64, 1]);
}

fn a_segmented_top_k_pads_short_segments(rig: &Rig) {
    let (keys, offsets) = (rig.vector(&[5, 1, 3, 2, 9, 4, 7]), rig.vector(&[0, 3, 3, 7]));
    let top = Operation::top_k(2).segments(Segments::Offsets);
    let [top, indices] = rig.compute(top, &[&keys, &offsets]);
    assert_eq!(top.shape(), [3, 2]);
    assert_holds(&top, &[5, 3, 0, 0, 9, 7]);
    assert_holds(&indices, &[0_i64, 2, -1, -1, 4, 6]);
}

fn samples_land_in_the_bins_of_their_edges(rig: &Rig) {
    let samples = rig.vector(&[2, 6, 7, 2, 3, 0, 2, 2, 6, 999]);
    let [counts] = rig.compute(Operation::histogram(7, 0.0, 12.0), &[&samples]);
    assert_holds(&counts, &[1_i64, 5, 0, 2, 1, 0, 0]);
    let [counts] = rig.compute(Operation::histogram(126, 0.0, 126.0), &[&rig.vector(&[33.0])]);
    assert_eq!(counts.dtype(), DType::I64);
    assert_holds(&counts, &Vec::from_iter((0..126).map(|bin| i64::from(bin == 33))));
}

fn nans_sort_last_whatever_their_sign(rig: &Rig) {
    let (mut rng, side) = (Rng::with_seed(1), if rig.is_emulated() { 128 } else { 2048 });
    for len in [20, side * side] {
        let mut keys: Vec<_> = (0..len).map(|_| rng.f32() - 0.5).collect();
        keys.iter_mut().step_by(559.min(len / 3)).for_each(|key| *key = -f32::NAN);
        let [sorted] = rig.compute(Operation::sort(), &[&rig.vector(&keys)]);
        let sorted = sorted.to_vec::<f32>().unwrap();
        keys.retain(|key| !key.is_nan());
        keys.sort_unstable_by(f32::total_cmp);
        let (numbers, nans) = sorted.split_at(keys.len());
        assert!(numbers == keys && nans.iter().all(|nan| nan.is_nan() && nan.is_sign_negative()));
    }
}
