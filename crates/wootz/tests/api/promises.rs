//! What holds for every operation: any layout, the same bits, and the caller in charge.

use std::mem::MaybeUninit;

use fastrand::Rng;
use wootz::DType::{Bool, F16, F32, F64, U8};
use wootz::{
    BinaryOp, CpuOptions, Device, DeviceKind, Layout, Operation, ReduceOp, RunOptions, Spec,
    Stream, Tensor, View, ViewMut, Workspace,
};

use crate::support::{self, Array, Rig, assert_refused, views};

on_every_device!(
    sixty_four_modes,
    offsets_beyond_32_bits,
    slices_need_only_their_elements_alignment,
    slices_of_one_array_may_interleave_but_not_overlap,
    exactly_in_place_is_allowed_where_it_is_well_defined,
    any_byte_but_zero_is_true,
    one_plan_gives_the_same_bits_on_many_threads_and_streams,
    a_workspace_limit_of_zero_works,
    a_contraction_needs_little_extra_memory,
    queued_work_outlives_its_operands,
);
on_devices!(more_than_2_to_the_32_terms: cpu, gpu);

fn sixty_four_modes(rig: &Rig) {
    let letters: String = ('\u{100}'..).take(64).collect();
    let subscripts = format!("{letters}->{}", letters.chars().rev().collect::<String>());
    let shape: Vec<_> = (0..64).map(|axis| if axis % 7 == 0 { 2 } else { 1 }).collect();
    let input = [Array::counting(F32, &shape)];
    rig.run(&Operation::einsum(&subscripts), &input)
        .assert_is(&support::einsum(&subscripts, &input), 64);
}

fn offsets_beyond_32_bits(rig: &Rig) {
    let sparse = Spec::strided(U8, Layout::new(&[2, 3], &[(1 << 32) + 8, 1]).unwrap());
    // SAFETY: the first run writes every element, and nothing reads the gaps.
    let mut sparse = match unsafe { Tensor::uninit(rig.stream(), &sparse) } {
        Err(error @ wootz::Error::OutOfMemory { .. }) => return support::skip(error),
        allocated => allocated.unwrap(),
    };
    let dense = Array::counting(U8, &[2, 3]).upload(rig.stream());
    Operation::einsum("ij->ij").run_into(rig.stream(), &[dense.view()], sparse.view_mut()).unwrap();
    let gram = wootz::einsum("ik,jk->ij", &[sparse.view(), sparse.view()]).unwrap();
    assert_eq!(gram.to_vec::<u8>().unwrap(), [5, 14, 14, 50]);
}

fn more_than_2_to_the_32_terms(rig: &Rig) {
    // Windows that slide over one short array have many elements and need no memory.
    let side = 66_000;
    let windows = Spec::strided(F64, Layout::new(&[side, side], &[1, 1]).unwrap());
    let memory: Vec<_> = (0..2 * side - 1).map(|at| at as f64).collect();
    let windows =
        Tensor::from_bytes(rig.stream(), bytemuck::cast_slice(&memory), &windows).unwrap();
    let sum = wootz::einsum("ij->", &[windows.view()]).unwrap();
    assert_eq!(sum.to_vec::<f64>().unwrap(), [(side * side * (side - 1)) as f64]);
}

fn slices_need_only_their_elements_alignment(rig: &Rig) {
    let (stream, square) = (rig.stream(), || Layout::row_major(&[32, 32]).unwrap());
    let memory = Array::small_integers(&mut Rng::with_seed(1), F16, &[1030]);
    let inputs = [1, 3].map(|start| Array::new(F16, &[32, 32], memory.values[start..].to_vec()));
    let (input, mut output) = (memory.upload(stream), memory.upload(stream));
    let slices = [1, 3].map(|start| input.view_as(start, square()).unwrap());
    let product = Operation::einsum("ik,kj->ij");
    product.run_into(stream, &slices, output.view_mut_as(5, square()).unwrap()).unwrap();
    let mut exact = memory.values;
    exact[5..1029].copy_from_slice(&support::einsum("ik,kj->ij", &inputs));
    Array::download(&output).assert_is(&exact, "the elements around the output stay");

    assert_refused(input.view_as(7, square()), "spans 1024 elements, but the data holds 1023");
    assert_refused(input.view_as(usize::MAX, square()), "a tensor that spans 1030");
    if rig.device.kind() != DeviceKind::Cpu {
        let plan = product.plan(&rig.device, &inputs.each_ref().map(Array::spec)).unwrap();
        assert_refused(plan.run(stream, &slices), "input 0 is aligned to 2 bytes");
    }
}

/// Runs on vectors of four elements within 0, 1, ... 7, each given by its start and stride.
fn within_one_array(
    rig: &Rig,
    operation: &Operation,
    inputs: &[(usize, isize)],
    output: (usize, isize),
) -> (wootz::Result<()>, Vec<f32>) {
    let stream = rig.stream();
    let mut array = Array::counting(F32, &[8]).upload(stream);
    let base = array.view_mut().as_mut_ptr();
    let locate = |(start, stride): (usize, isize)| {
        (base.wrapping_add(4 * start), Spec::strided(F32, Layout::new(&[4], &[stride]).unwrap()))
    };
    let view = |&input: &(usize, isize)| {
        let (pointer, spec) = locate(input);
        // SAFETY: the elements lie within `array`, which outlives the run.
        unsafe { View::from_raw(stream, pointer, spec) }.unwrap()
    };
    let (pointer, spec) = locate(output);
    // SAFETY: as for the inputs.
    let output = unsafe { ViewMut::from_raw(stream, pointer, spec) }.unwrap();
    let outcome = operation.run_into(stream, &inputs.iter().map(view).collect::<Vec<_>>(), output);
    (outcome, array.to_vec().unwrap())
}

const UNTOUCHED: [f32; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

fn slices_of_one_array_may_interleave_but_not_overlap(rig: &Rig) {
    let copy = Operation::einsum("i->i");
    let (outcome, array) = within_one_array(rig, &copy, &[(7, -2)], (0, 2));
    outcome.unwrap();
    assert_eq!(array, [7.0, 1.0, 5.0, 3.0, 3.0, 5.0, 1.0, 7.0]);
    for input in [(3, 1), (3, -1)] {
        let (outcome, array) = within_one_array(rig, &copy, &[input], (0, 1));
        assert_refused(outcome, "the output overlaps input 0");
        assert_eq!(array, UNTOUCHED);
    }
}

fn exactly_in_place_is_allowed_where_it_is_well_defined(rig: &Rig) {
    let add = Operation::elementwise(&[BinaryOp::Add], "i,i->i");
    for operation in [add, Operation::einsum("i->i").with_addend()] {
        let (outcome, array) = within_one_array(rig, &operation, &[(4, 1), (0, 1)], (0, 1));
        outcome.unwrap();
        assert_eq!(array, [4.0, 6.0, 8.0, 10.0, 4.0, 5.0, 6.0, 7.0]);
    }
    let (outcome, array) =
        within_one_array(rig, &Operation::einsum("i,j->i"), &[(4, 1), (0, 1)], (0, 1));
    assert_refused(outcome, "the output overlaps input 1");
    assert_eq!(array, UNTOUCHED);
}

/// A copy that passed such bytes on would leave invalid values in a slice of `bool`.
fn any_byte_but_zero_is_true(rig: &Rig) {
    let spec = Spec::new(Bool, &[2, 2]).unwrap();
    let flags = Tensor::from_bytes(rig.stream(), &[0, 2, 255, 0], &spec).unwrap();
    for subscripts in ["ij->ij", "ij->ji"] {
        let copy = wootz::einsum(subscripts, &[flags.view()]).unwrap();
        assert_eq!(copy.to_bytes().unwrap(), [0, 1, 1, 0], "{subscripts}");
    }
}

/// Numbers whose sums depend on their order.
fn inexact(shapes: &[&[usize]]) -> Vec<Array> {
    let mut rng = Rng::with_seed(1);
    let mut draw = |shape| Array::new(F32, shape, std::iter::repeat_with(|| rng.f64() - 0.5));
    shapes.iter().map(|shape| draw(shape)).collect()
}

fn one_plan_gives_the_same_bits_on_many_threads_and_streams(rig: &Rig) {
    let inputs = rig.upload(&inexact(&[&[40, 300], &[300, 50], &[50, 60]]));
    let plan = Operation::einsum("ij,jk,kl->li").plan(&rig.device, &inputs).unwrap();
    let first = plan.run(rig.stream(), &views(&inputs)).unwrap().to_bytes().unwrap();
    let repeat = || {
        let stream = Stream::new(&rig.device).unwrap();
        let mut workspace = Workspace::new(&stream, plan.workspace_size()).unwrap();
        for _ in 0..5 {
            let mut output = Tensor::zeros(&stream, plan.output()).unwrap();
            let options = RunOptions::new().workspace(&mut workspace);
            plan.run_with(&stream, &views(&inputs), output.view_mut(), options).unwrap();
            assert!(output.to_bytes().unwrap() == first);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(repeat))));
}

#[test]
fn the_thread_count_changes_no_bit() {
    for (subscripts, shapes) in [
        ("ik,kj->ij", &[&[200, 700][..], &[700, 150]][..]),
        ("ki,kj->ij", &[&[60_000, 5], &[60_000, 7]]),
        ("ij,ij->", &[&[700, 900], &[700, 900]]),
        ("ij->j", &[&[30_000, 24]]),
    ] {
        let inputs = Rig::cpu().unwrap().upload(&inexact(shapes));
        let [one, two, seven] = [1, 2, 7].map(|count| {
            let device = Device::cpu_with(CpuOptions::new().threads(count)).unwrap();
            let result = Operation::einsum(subscripts).run(device.stream(), &views(&inputs));
            result.unwrap().to_bytes().unwrap()
        });
        assert!(one == two && one == seven, "{subscripts}");
    }
}

fn a_workspace_limit_of_zero_works(rig: &Rig) {
    let rng = &mut Rng::with_seed(1);
    let inputs = [[3, 4, 3000], [3000, 2, 5]].map(|shape| Array::small_integers(rng, F32, &shape));
    let operation = Operation::einsum("iak,kbj->ij").workspace_limit(0);
    let plan = operation.plan(&rig.device, &inputs.each_ref().map(Array::spec)).unwrap();
    assert_eq!(plan.workspace_size(), 0);
    rig.run(&operation, &inputs).assert_is(&support::einsum("iak,kbj->ij", &inputs), plan);
}

fn a_contraction_needs_little_extra_memory(rig: &Rig) {
    let operands = [Spec::new(F32, &[160; 4]).unwrap(), Spec::new(F32, &[160; 4]).unwrap()];
    for subscripts in ["aebf,dfce->abcd", "abcx,dbce->ade"] {
        let plan = Operation::einsum(subscripts).plan(&rig.device, &operands).unwrap();
        let elements = 2 * operands[0].layout().len() + plan.output().layout().len();
        assert!(plan.workspace_size() <= 4 * elements / 20, "{plan}");
    }
}

fn queued_work_outlives_its_operands(rig: &Rig) {
    let stream = Stream::new(&rig.device).unwrap();
    let mut tensor = Array::filled(F64, &[64, 64], 1.0).upload(&stream);
    for _ in 0..6 {
        // Dropped on another stream than the one whose work still reads it.
        let ones = Array::filled(F64, &[64, 64], 1.0).upload(rig.stream());
        rig.stream().synchronize().unwrap();
        tensor = wootz::einsum("ik,kj->ij", &[tensor.view(), ones.view()]).unwrap();
        drop(ones);
        drop(Array::filled(F64, &[64, 64], f64::NAN).upload(rig.stream()));
    }
    assert_eq!(tensor.to_vec::<f64>().unwrap(), [64_f64.powi(6); 64 * 64]);
}

#[test]
fn an_output_may_be_uninitialised_unless_it_is_read() {
    let device = Device::cpu().unwrap();
    let input = [View::new(&[1, 2, 3, 4], &[2, 2]).unwrap()];
    let mut memory = [MaybeUninit::<i32>::uninit(); 2];
    let mut run = |beta| {
        let output = ViewMut::uninit(&mut memory, Layout::row_major(&[2]).unwrap()).unwrap();
        let operation = Operation::reduce(ReduceOp::Max, "ij->j").accumulate();
        operation.run_with(device.stream(), &input, output, RunOptions::new().beta(beta))
    };
    assert_refused(run(1), "the output is uninitialised");
    run(0).unwrap();
    // SAFETY: the run succeeded, so it wrote every element.
    assert_eq!(memory.map(|element| unsafe { element.assume_init() }), [3, 4]);
}

#[test]
fn a_tensor_is_read_in_row_major_order_whatever_its_strides() {
    let (device, memory) = (wootz::Device::cpu().unwrap(), [0_i16, 1, 2, 3, 4, 5]);
    let bytes: &[u8] = bytemuck::cast_slice(&memory);
    for (shape, strides, expected) in [
        (&[2, 3][..], &[1, 2][..], &[0, 2, 4, 1, 3, 5][..]),
        (&[2, 1, 2], &[-4, isize::MIN, 1], &[4, 5, 0, 1]),
        (&[2, 2], &[0, 5], &[0, 5, 0, 5]),
    ] {
        let spec = Spec::strided(wootz::DType::I16, Layout::new(shape, strides).unwrap());
        let tensor = wootz::Tensor::from_bytes(device.stream(), bytes, &spec).unwrap();
        let tensor = tensor.copy_to(device.stream()).unwrap();
        assert_eq!(tensor.to_vec::<i16>().unwrap(), expected);
        assert_eq!(tensor.to_bytes().unwrap(), bytemuck::cast_slice::<i16, u8>(expected));
        assert_eq!(tensor.to_bytes_in_memory_order().unwrap(), bytes);
        support::assert_refused(tensor.as_slice::<i16>(), "is not row-major");
    }
}
