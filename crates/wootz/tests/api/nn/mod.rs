//! The neural-network layers. Their kernels are verified by the back ends' own tests, so these
//! check what is put together from them.

/// The emulator is left out, since it takes a second to compile each of these layers' many kernels.
macro_rules! on_layer_devices {
    ($($test:ident),* $(,)?) => {
        $(on_devices!($test: reference, cpu, gpu);)*
    };
}

mod cases;
mod gradients;
mod layers;
mod plans;
mod refusals;

use fastrand::Rng;
use wootz::DType::{self, F32};
use wootz::Tensor;
use wootz::nn::Operation;

use crate::support::{Array, Rig, views};

fn try_run(rig: &Rig, operation: &Operation, inputs: &[Array]) -> wootz::Result<Vec<Array>> {
    let inputs = rig.upload(inputs);
    let plan = operation.plan(&rig.device, &inputs)?;
    // A value that no result has shows what is left unwritten.
    let stale = |spec: &wootz::Spec| {
        Array::filled(spec.dtype(), spec.shape(), 77.0).strided(spec.layout().strides())
    };
    let mut outputs = rig.upload(&Vec::from_iter(plan.outputs().iter().map(stale)));
    let mut lent = Vec::from_iter(outputs.iter_mut().map(Tensor::view_mut));
    operation.run_into(rig.stream(), &views(&inputs), &mut lent)?;
    Ok(outputs.iter().map(Array::download).collect())
}

#[track_caller]
fn run_all(rig: &Rig, operation: &Operation, inputs: &[Array]) -> Vec<Array> {
    match try_run(rig, operation, inputs) {
        Ok(outputs) => outputs,
        Err(error) => panic!("{operation:?}: {error}"),
    }
}

#[track_caller]
fn run(rig: &Rig, operation: &Operation, inputs: &[Array]) -> Array {
    run_all(rig, operation, inputs).remove(0)
}

fn of(dtype: DType, shape: &[usize], values: &[i32]) -> Array {
    Array::new(dtype, shape, values.iter().copied().map(f64::from))
}

fn floats(shape: &[usize], values: &[f64]) -> Array {
    Array::new(F32, shape, values.iter().copied())
}

fn ones(shape: &[usize]) -> Array {
    Array::filled(F32, shape, 1.0)
}

fn random(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Array {
    Array::new(dtype, shape, std::iter::repeat_with(|| 2.0 * rng.f64() - 1.0))
}

#[track_caller]
fn assert_near(got: &[f64], expected: &[f64]) {
    let near = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= 1e-5 * (1.0 + b.abs());
    assert!(
        got.len() == expected.len() && got.iter().zip(expected).all(near),
        "{got:?}, not {expected:?}"
    );
}
