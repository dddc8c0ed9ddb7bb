//! Tensors of more than 2^32 elements, with every element in use. They take about 18 GB, so they run
//! only with `--ignored`.

use wootz::DType::{Bf16, F32, I64, U8};
use wootz::{DType, Operation, ReduceOp, Tensor, View};

use crate::support::{Array, Rig, skip};

const ROWS: usize = 65_600;
const COLUMNS: usize = 65_536 + 72;
const RANK: usize = 8;

fn run(rig: &Rig, operation: Operation, inputs: &[View<'_>]) -> Tensor {
    operation.run(rig.stream(), inputs).unwrap()
}

/// Zeros and ones, whose products and sums every type here holds exactly.
fn factor(rig: &Rig, dtype: DType, rows: usize, seed: u64) -> (Vec<u8>, Tensor) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let bits = Vec::from_iter((0..rows * RANK).map(|_| rng.u8(..2)));
    let bytes = Tensor::from_slice(rig.stream(), &bits, &[rows, RANK]).unwrap();
    (bits, run(rig, Operation::einsum("ik").output_dtype(dtype), &[bytes.view()]))
}

/// The sum of each row of `left` times the transpose of `right`.
fn row_sums(left: &[u8], right: &[u8]) -> Vec<f64> {
    let total = |k: usize| right.iter().skip(k).step_by(RANK).map(|&x| f64::from(x)).sum();
    let totals: [f64; RANK] = std::array::from_fn(total);
    let sum = |row: &[u8]| row.iter().zip(totals).map(|(&x, total)| f64::from(x) * total).sum();
    left.chunks(RANK).map(sum).collect()
}

fn is_written_transposed_and_read(rig: &Rig, dtype: DType, wide: DType) {
    let ((left, a), (right, b)) = (factor(rig, dtype, ROWS, 1), factor(rig, dtype, COLUMNS, 2));
    let expected = [row_sums(&left, &right), row_sums(&right, &left)];
    let sums = |operation: Operation, inputs: &[View<'_>]| {
        Array::download(&run(rig, operation.output_dtype(wide), inputs)).reals()
    };
    let matrix = run(rig, Operation::einsum("ik,jk->ij"), &[a.view(), b.view()]);
    assert!(sums(Operation::reduce(ReduceOp::Sum, "ij->i"), &[matrix.view()]) == expected[0]);
    let transposed = run(rig, Operation::einsum("ij->ji"), &[matrix.view()]);
    drop(matrix);
    assert!(sums(Operation::reduce(ReduceOp::Sum, "ji->i"), &[transposed.view()]) == expected[0]);
    let ones = Array::filled(dtype, &[ROWS, 2], 1.0).upload(rig.stream());
    let product = sums(Operation::einsum("ji,in->nj"), &[transposed.view(), ones.view()]);
    assert!(product == expected[1].repeat(2));
}

fn every_engine(rig: wootz::Result<Rig>) {
    let Ok(rig) = rig.inspect_err(|reason| skip(reason)) else { return };
    is_written_transposed_and_read(&rig, Bf16, F32);
    is_written_transposed_and_read(&rig, U8, I64);
}

#[test]
#[ignore = "it takes 18 GB"]
fn cpu() {
    every_engine(Rig::cpu());
}

#[test]
#[ignore = "it takes 18 GB"]
fn gpu() {
    every_engine(Rig::gpu());
}
