//! `wootz::array`. The back ends' own tests cover the kernels; these cover what the API adds.

mod algorithms;
mod axes;
mod cases;
mod closures;
mod operators;
mod plans;
mod refusals;
mod segments;

use wootz::array::Operation;
use wootz::{Element, Tensor, View};

use crate::support::Rig;

impl Rig {
    fn tensor<T: Element>(&self, values: &[T], shape: &[usize]) -> Tensor {
        Tensor::from_slice(self.stream(), values, shape).unwrap()
    }

    fn vector<T: Element>(&self, values: &[T]) -> Tensor {
        self.tensor(values, &[values.len()])
    }

    fn attempt<const N: usize>(
        &self,
        operation: Operation,
        inputs: &[&Tensor],
    ) -> wootz::Result<[Tensor; N]> {
        operation.run(self.stream(), &views(inputs))
    }

    #[track_caller]
    fn compute<const N: usize>(&self, operation: Operation, inputs: &[&Tensor]) -> [Tensor; N] {
        self.attempt(operation, inputs).unwrap()
    }

    fn attempt_into<const N: usize>(
        &self,
        operation: Operation,
        inputs: &[&Tensor],
        outputs: [&mut Tensor; N],
    ) -> wootz::Result<()> {
        operation.run_into(self.stream(), &views(inputs), &mut outputs.map(Tensor::view_mut))
    }
}

fn views<'a>(tensors: &[&'a Tensor]) -> Vec<View<'a>> {
    tensors.iter().map(|tensor| tensor.view()).collect()
}

#[track_caller]
fn assert_holds<T: Element>(tensor: &Tensor, expected: &[T]) {
    assert_eq!(tensor.to_vec::<T>().unwrap(), expected);
}
