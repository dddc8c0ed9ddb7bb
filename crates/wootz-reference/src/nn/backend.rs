//! The naive primitives as plans of the reference back end.

use wootz_core::nn::{Convolution, NnProblem, Primitive};
use wootz_core::{Arguments, Executable, Result, Stream, invalid};

use super::naive::Given;
use super::tensor::{Tensor, for_each_index};

pub(crate) fn plan(problem: &NnProblem) -> Result<Box<dyn Executable>> {
    Ok(Box::new(Naive(problem.clone())))
}

pub(super) fn is_packed(problem: &NnProblem) -> bool {
    matches!(problem.primitive(), Primitive::Convolution(Convolution { packed: true, .. }))
}

/// Its packed weights are the bytes from their lowest element to their highest.
struct Naive(NnProblem);

/// Calls `copy` with each element's distance in bytes from the operand's pointer, and its bytes.
fn for_each_element(tensor: &mut Tensor, mut copy: impl FnMut(isize, &[usize], &mut [u8])) {
    let size = tensor.dtype().size();
    for_each_index(tensor.operand.clone().shape(), |index| {
        let offset = tensor.offset(index);
        let distance = (offset - tensor.offset(&[])) * size as isize;
        copy(distance, index, &mut tensor.bytes[offset as usize * size..][..size]);
    });
}

impl Naive {
    /// # Safety
    /// `pointer` is valid for reading this input, in its stated layout.
    unsafe fn gather(&self, input: usize, pointer: *const u8) -> Tensor {
        let mut tensor = Tensor::zeros(&self.0.inputs()[input]);
        for_each_element(&mut tensor, |distance, _, bytes| {
            // SAFETY: the distance is that of an element of the input.
            unsafe { pointer.wrapping_offset(distance).copy_to(bytes.as_mut_ptr(), bytes.len()) }
        });
        tensor
    }
}

impl Executable for Naive {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let read = |(input, &pointer): (usize, &*const u8)| {
            let operand = &self.0.inputs()[input];
            if !super::naive::reads(&self.0, arguments.scalars, input) {
                return Tensor::zeros(operand);
            }
            let below = operand.layout.span().start.unsigned_abs() * operand.dtype.size();
            let skipped = if input == 1 && is_packed(&self.0) { below } else { 0 };
            // SAFETY: the caller vouches for each input's pointer, and `pack` kept the layout.
            unsafe { self.gather(input, pointer.wrapping_add(skipped)) }
        };
        let inputs = Vec::from_iter(arguments.inputs.iter().enumerate().map(read));
        let given = Given::new(&self.0, &inputs, arguments.scalars)?;
        let oracle = given.oracle();
        for (output, pointer) in self.0.outputs().iter().zip(arguments.outputs) {
            for_each_element(&mut Tensor::zeros(output), |distance, index, bytes| {
                oracle(output.role, index).number().write(output.dtype, bytes);
                // SAFETY: the distance is that of an element of the output.
                unsafe { pointer.wrapping_offset(distance).copy_from(bytes.as_ptr(), bytes.len()) }
            });
        }
        Ok(())
    }

    fn packed_size(&self) -> usize {
        let weights = is_packed(&self.0).then(|| &self.0.inputs()[1]);
        weights.map_or(0, |weights| weights.layout.span().len() * weights.dtype.size())
    }

    unsafe fn pack(&self, _stream: &Stream, weights: *const u8, packed: *mut u8) -> Result<()> {
        if !is_packed(&self.0) {
            return Err(invalid!("this plan takes no packed weights"));
        }
        // SAFETY: the caller vouches for the weights, and for `packed_size` bytes.
        unsafe { packed.copy_from(self.gather(1, weights).bytes.as_ptr(), self.packed_size()) };
        Ok(())
    }

    fn explain(&self) -> String {
        "the reference: each element by itself, term by term".into()
    }
}
