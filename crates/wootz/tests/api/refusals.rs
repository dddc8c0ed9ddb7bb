//! Bad input gets an error that names its cause, and leaves the output alone.

use fastrand::Rng;
use wootz::DType::{self, C64, F32, F64, I32};
use wootz::{
    BinaryOp, Device, Error, Layout, Operation, Precision, ReduceOp, RunOptions, Spec, Tensor,
    UnaryOp, View, ViewMut, Workspace,
};
use wootz_core::Problem;
use wootz_gpu::{EmulatorOptions, Gpu};

use crate::support::{Array, Rig, assert_refused, views};

on_every_device!(a_refused_run_leaves_the_output_untouched, running_out_of_memory_is_an_error);
on_devices!(operands_on_another_device: emulator, gpu);

fn plan(operation: &Operation, dtype: DType, shapes: &[&[usize]]) -> wootz::Result<wootz::Plan> {
    let specs: Vec<_> = shapes.iter().map(|shape| Spec::new(dtype, shape).unwrap()).collect();
    operation.plan(&Device::cpu().unwrap(), &specs)
}

#[test]
fn subscripts_that_make_no_sense() {
    for (subscripts, shapes, expected) in [
        ("ij,jk", &[&[2, 3][..], &[4, 5]][..], "mode j has extent 3 in input 0, but 4 in input 1"),
        ("ij,jk", &[&[2, 3]], "name 2 inputs, but there are 1"),
        ("", &[], "there are 0"),
        ("ij", &[&[2]], "shape [2], but its subscripts name 2 modes"),
        ("i", &[&[2, 3]], "shape [2, 3], but its subscripts name 1 modes"),
        ("ii", &[&[1, 3]], "repeats mode i with extents 1 and 3"),
        ("i->ii", &[&[2]], "names mode i twice"),
        ("i->j", &[&[2]], "mode j is in no input"),
        ("...i->i", &[&[2, 3]], "the output has no \"...\""),
        ("...i...", &[&[2, 3]], "\"...\" 2 times"),
        ("...,...", &[&[2, 3], &[2]], "extent 3 in input 0, but 2 in input 1"),
        ("..i", &[&[2]], "'.'"),
        ("i1", &[&[2, 3]], "'1'"),
        ("i->i->i", &[&[2]], "'-'"),
        ("i,j", &[&[1 << 40], &[1 << 40]], "too many elements"),
        ("a...,b...", &[&[1; 64], &[1; 64]], "65 modes, and the limit is 64"),
    ] {
        assert_refused(plan(&Operation::einsum(subscripts), F32, shapes), expected);
    }
}

#[test]
fn random_text_is_planned_or_refused() {
    let (mut rng, mut planned) = (Rng::with_seed(1), 0);
    let pieces = ["i", "j", "k", "é", ",", "->", "...", ".", " ", "-", "\0"];
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(..7)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        let shapes = [&[][..], &[0], &[2], &[2, 2], &[1, 1 << 50], &[1 << 28, 0, 1 << 28]];
        let shapes: Vec<_> = text.split(',').map(|_| *rng.choice(&shapes).unwrap()).collect();
        match plan(&Operation::einsum(&text), F32, &shapes) {
            Ok(_) => planned += 1,
            Err(error) => assert!(matches!(error, Error::Invalid(_)), "{text:?}: {error}"),
        }
    }
    assert!(planned > 500, "only {planned} made sense");
}

/// Planning comes before the allocation that would fail, so it meets sizes that no memory holds.
#[test]
fn absurd_extents_overflow_nothing_in_planning() {
    let gpu = match Gpu::emulated(EmulatorOptions::default()) {
        Ok(gpu) => gpu,
        Err(reason) => return crate::support::skip(reason),
    };
    let (mut rng, mut planned) = (Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let texts = ["abc->cba", "abc->b", "ab,c->bca", "ab,bc->ca", "abc,adc->dab", "abc,cbd->ad"];
        let text = *rng.choice(&texts).unwrap();
        let extents = [(); 4].map(|()| (1 << rng.u8(..36)) + rng.usize(..2));
        let shape =
            |term: &str| term.bytes().map(|letter| extents[usize::from(letter - b'a')]).collect();
        let shapes: Vec<Vec<_>> = text.split_once("->").unwrap().0.split(',').map(shape).collect();
        let dtype = *rng.choice(DType::ALL).unwrap();
        let specs: wootz::Result<Vec<_>> =
            shapes.iter().map(|shape| Spec::new(dtype, shape)).collect();
        match specs.and_then(|specs| Operation::einsum(text).plan(&Device::cpu()?, &specs)) {
            Ok(plan) => {
                planned += 1;
                for (problem, options) in plan.steps() {
                    gpu.candidate_names(&Problem::Tensor(problem.clone()), &options);
                }
            }
            Err(error) => assert!(error.to_string().contains("too many"), "{shapes:?}: {error}"),
        }
    }
    assert!(planned > 1000, "only {planned} could be addressed");
}

#[test]
fn options_that_do_not_suit_the_operands() {
    let (copy, pair) = (|| Operation::einsum("i->i"), [&[2][..]; 2]);
    let elementwise = |ops: &[BinaryOp], text: &str| Operation::elementwise(ops, text);
    for (operation, dtype, shapes, expected) in [
        (copy().map_input(1, UnaryOp::Abs), F32, &pair[..1], "applied to input 1"),
        (copy().map_input(0, UnaryOp::Sin), C64, &pair[..1], "sin"),
        (copy().map_input(0, UnaryOp::Sqrt), I32, &pair[..1], "sqrt"),
        (copy().precision(Precision::Tf32), I32, &pair[..1], "tf32 needs floating-point"),
        (copy().output_dtype(F64), C64, &pair[..1], "would lose the imaginary part"),
        (copy().accumulate(), F32, &pair[..1], "needs to be given one"),
        (copy().with_addend(), F32, &[&[2], &[3]], "the addend has shape [3]"),
        (Operation::reduce(ReduceOp::Max, "i->"), F32, &[&[0]], "its extent is 0"),
        (Operation::reduce(ReduceOp::Max, "i->"), C64, &pair[..1], "max"),
        (Operation::reduce(ReduceOp::Sum, "i,i->"), F32, &pair, "one input, not 2"),
        (elementwise(&[], "i,i->i"), F32, &pair, "one operator fewer"),
        (elementwise(&[BinaryOp::Add], "i,j->i"), F32, &pair, "lacks the inputs' mode j"),
    ] {
        assert_refused(plan(&operation, dtype, shapes), expected);
    }
}

#[test]
fn views_that_do_not_fit_their_data() {
    let data = [0.0_f64; 6];
    assert_refused(View::new(&data, &[2, 2]), "4 elements, but the data holds 6");
    assert_refused(View::strided(&data, Layout::new(&[4], &[-2]).unwrap()), "spans 7 elements");
    let misaligned = &bytemuck::bytes_of(&data)[1..];
    assert_refused(View::from_bytes(misaligned, Spec::new(F64, &[1]).unwrap()), "multiple of 8");
    assert_refused(Spec::new(F32, &[1; 65]), "65 modes");

    let (cpu, mut cell) = (Device::cpu().unwrap(), [0.0_f64]);
    let broadcast = ViewMut::strided(&mut cell, Layout::new(&[6], &[0]).unwrap()).unwrap();
    let inputs = [View::new(&data, &[6]).unwrap()];
    let copied = Operation::einsum("i->i").run_into(cpu.stream(), &inputs, broadcast);
    assert_refused(copied, "elements of the output overlap");
    assert_refused(wootz::einsum("i", &inputs).unwrap().to_vec::<f32>(), "holds f64, not f32");
}

#[test]
fn devices_that_do_not_exist() {
    assert_refused("tpu".parse::<Device>(), "unknown device \"tpu\"");
    assert_refused("cuda:-1".parse::<Device>(), "unknown device");
    assert!(matches!(Device::cuda(4096), Err(Error::Unavailable(_) | Error::Invalid(_))));
    assert_eq!(" CPU ".parse::<Device>().unwrap().to_string(), Device::list()[0]);
}

fn a_refused_run_leaves_the_output_untouched(rig: &Rig) {
    let (stream, matrix) = (rig.stream(), Array::counting(F32, &[3, 3]));
    let good = rig.upload([&matrix; 3]);
    let plan = Operation::einsum("ij,jk,kl->il").plan(&rig.device, &good).unwrap();
    let transposed = rig.upload([&matrix, &matrix, &matrix.clone().strided(&[1, 3])]);
    let wider = rig.upload([&matrix, &Array::counting(F64, &[3, 3]), &matrix]);
    let mut small = Workspace::new(stream, 8).unwrap();
    let mut output = matrix.upload(stream);
    for (inputs, options, expected) in [
        (&good[..2], RunOptions::new(), "takes 3 inputs, but got 2"),
        (&transposed, RunOptions::new(), "input 2 is f32 [3, 3] with strides [1, 3]"),
        (&wider, RunOptions::new(), "input 1 is f64"),
        (&good, RunOptions::new().beta(2), "nothing for beta to scale"),
        (&good, RunOptions::new().alpha(wootz::Complex::new(0.0, 1.0)), "real scale factor"),
        (&good, RunOptions::new().workspace(&mut small), "the workspace has 8 bytes"),
    ] {
        assert_refused(plan.run_with(stream, &views(inputs), output.view_mut(), options), expected);
        Array::download(&output).assert_is(&matrix.values, expected);
    }
}

fn running_out_of_memory_is_an_error(rig: &Rig) {
    let long = Spec::strided(F32, Layout::new(&[1 << 25], &[0]).unwrap());
    let long = Tensor::zeros(rig.stream(), &long).unwrap();
    let outer = wootz::einsum("i,j->ij", &[long.view(), long.view()]);
    assert!(
        matches!(outer, Err(Error::OutOfMemory { bytes, .. }) if bytes == 4 << 50),
        "{outer:?}"
    );
    let input = [Array::counting(F32, &[3])];
    assert_eq!(rig.run(&Operation::einsum("i->"), &input).reals(), [3.0]);
}

fn operands_on_another_device(rig: &Rig) {
    let on_device = Array::counting(F32, &[2]).upload(rig.stream());
    let on_host = View::new(&[1_f32, 2.0], &[2]).unwrap();
    let mut inputs = [on_device.view(), on_host];
    assert_refused(wootz::einsum("i,i", &inputs), "input 1 is on cpu, but the work runs on cuda:0");
    inputs.reverse();
    assert_refused(wootz::einsum("i,i", &inputs), "input 1 is on cuda:0, but the work runs on cpu");
    assert_refused(on_device.as_slice::<f32>(), "`to_vec` copies it");
    let fetched = on_device.copy_to(Device::cpu().unwrap().stream()).unwrap();
    assert_eq!(fetched.as_slice::<f32>().unwrap(), [0.0, 1.0]);
}
