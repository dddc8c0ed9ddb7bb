//! Packed weights, seeds, and outputs that are inputs.

use fastrand::Rng;
use wootz::DType::F32;
use wootz::nn::{Activation, Operation, RunOptions};
use wootz::{Device, Tensor, View, ViewMut};

use super::{ones, run};
use crate::support::{Array, Rig, assert_refused, views};

on_layer_devices!(
    packed_weights_give_the_same,
    a_seed_decides_what_is_dropped,
    only_elementwise_inputs_may_be_outputs
);

fn packed_weights_give_the_same(rig: &Rig) {
    let rng = &mut Rng::with_seed(1);
    for (layer, x, w) in [
        (Operation::convolution().groups(2), &[2, 4, 5, 5][..], &[6, 2, 3, 3][..]),
        (Operation::transposed_convolution(), &[2, 4, 5], &[4, 6, 2]),
        (Operation::linear(), &[2, 3, 4], &[6, 4]),
        (Operation::matmul(), &[2, 3, 4], &[2, 4, 6]),
    ] {
        let inputs =
            [x, w, &[6]].map(|shape| Array::small_integers(rng, F32, shape).scattered(rng));
        let (layer, mut tensors) = (layer.with_bias(), rig.upload(&inputs));
        let plan = layer.plan(&rig.device, &tensors).unwrap();
        let packed = plan.pack_weights(rig.stream(), &tensors.remove(1).view()).unwrap();
        let [y] = packed.run(rig.stream(), &views(&tensors)).unwrap();
        assert_eq!(Array::download(&y).reals(), run(rig, &layer, &inputs).reals(), "{packed}");
    }
}

#[test]
fn a_plan_checks_indices_on_the_cpu_unless_told_not_to() {
    let device = Device::cpu().unwrap();
    let (stream, layer) = (device.stream(), Operation::embedding());
    let inputs =
        [View::new(&[1.0_f32, 2.0], &[2, 1]), View::new(&[1_i64, 2], &[2])].map(Result::unwrap);
    let plan = layer.plan(&device, &inputs).unwrap();
    assert_refused(plan.run::<1>(stream, &inputs), "index 2 at position 1");
    let mut y = Tensor::zeros(stream, &plan.outputs()[0]).unwrap();
    let trusting = || RunOptions::new().check_indices(false);
    plan.run_with(stream, &inputs, &mut [y.view_mut()], trusting()).unwrap();
    layer.run_with(stream, &inputs, &mut [y.view_mut()], trusting()).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap()[0], 2.0);
}

fn a_seed_decides_what_is_dropped(rig: &Rig) {
    let x = ones(&[100]).upload(rig.stream());
    let plan = Operation::dropout(0.5).plan(&rig.device, &[&x]).unwrap();
    assert_refused(plan.run::<1>(rig.stream(), &[x.view()]), "dropout needs a seed");
    let [first, again, other] = [0, 0, 1].map(|offset| {
        let [y] = plan.seed(u64::MAX, offset).run(rig.stream(), &[x.view()]).unwrap();
        y.to_vec::<f32>().unwrap()
    });
    assert!(first == again && first != other);
    assert!(first.contains(&0.0) && first.iter().all(|&value| value == 0.0 || value == 2.0));
}

fn only_elementwise_inputs_may_be_outputs(rig: &Rig) {
    let stream = rig.stream();
    let onto = |layer: Operation, inputs: &[Array], at: usize| {
        let inputs: Vec<Tensor> = rig.upload(inputs);
        let (pointer, spec) = (inputs[at].view().as_ptr().cast_mut(), inputs[at].spec().clone());
        // SAFETY: the tensor outlives the run, and only the run's own inputs overlap it.
        let output = unsafe { ViewMut::from_raw(stream, pointer, spec) }?;
        layer.run_into(stream, &views(&inputs), &mut [output])?;
        inputs[at].to_vec::<f32>()
    };
    let inputs = [ones(&[1, 4, 1]), ones(&[4, 4, 1]), Array::counting(F32, &[1, 4, 1])];
    assert_eq!(
        onto(Operation::convolution().with_residual(), &inputs, 2).unwrap(),
        [4.0, 5.0, 6.0, 7.0]
    );
    assert_eq!(
        onto(Operation::activation(Activation::Square), &inputs[2..], 0).unwrap(),
        [0.0, 1.0, 4.0, 9.0]
    );
    assert_refused(onto(Operation::convolution().with_residual(), &inputs, 0), "overlaps input 0");
    assert_refused(onto(Operation::channel_shuffle(2), &inputs[2..], 0), "overlaps input 0");
}
