//! The naive algorithms as plans of the reference back end.

use wootz_core::array::{Algorithm, ArrayProblem, Operand, Role};
use wootz_core::{Arguments, Executable, Result, Stream};

use super::expected::Demand;
use super::items::{Items, find, item_offsets};
use super::naive::solve;

pub(crate) fn plan(problem: &ArrayProblem) -> Result<Box<dyn Executable>> {
    Ok(Box::new(Naive(problem.clone())))
}

struct Naive(ArrayProblem);

/// # Safety
/// `pointer` is valid for reading `operand`.
unsafe fn gather(operand: &Operand, pointer: *const u8) -> Items {
    let mut items = Items::zeros(operand);
    for (index, offset) in item_offsets(operand).enumerate() {
        let item = items.item_mut(index);
        // SAFETY: the offset is that of an item of the operand.
        unsafe { pointer.wrapping_offset(offset).copy_to(item.as_mut_ptr(), item.len()) };
    }
    items
}

/// # Safety
/// The inputs hold addresses that are valid for their lengths.
unsafe fn copy_buffers(inputs: &[Items]) {
    let [begins, targets, lengths] = [Role::Begins, Role::Targets, Role::Lengths]
        .map(|role| find(inputs, role).expect("required inputs were checked for"));
    for buffer in (0..lengths.count).filter(|&buffer| lengths.integer(buffer) > 0) {
        let [from, to, bytes] =
            [begins, targets, lengths].map(|items| items.integer(buffer) as usize);
        // SAFETY: the caller's promise.
        unsafe { (from as *const u8).copy_to(to as *mut u8, bytes) };
    }
}

impl Executable for Naive {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (inputs, outputs) = self.0.stated();
        // SAFETY: the caller vouches for each input's pointer.
        let read = |(input, &pointer)| unsafe { gather(input, pointer) };
        let inputs: Vec<_> = inputs.iter().zip(arguments.inputs).map(read).collect();
        if *self.0.algorithm() == Algorithm::CopyBuffers {
            // SAFETY: the caller vouches for these addresses too.
            unsafe { copy_buffers(&inputs) };
            return Ok(());
        }
        let outputs = outputs.iter().zip(arguments.outputs);
        let present = outputs.clone().map(|(output, &pointer)| match self.0.algorithm() {
            // SAFETY: the outputs of an update are initialised.
            Algorithm::ForEach { update: true, .. } => unsafe { gather(output, pointer) },
            _ => Items::zeros(output),
        });
        let results = solve(&self.0, &inputs, &Vec::from_iter(present), arguments.scalars)?;
        for ((output, pointer), result) in outputs.zip(results) {
            let written = |&(index, _): &(usize, isize)| result.demands[index] != Demand::Unwritten;
            for (index, offset) in item_offsets(output).enumerate().filter(written) {
                let item = result.items.item(index);
                // SAFETY: the offset is that of an item of the output.
                unsafe { pointer.wrapping_offset(offset).copy_from(item.as_ptr(), item.len()) };
            }
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "the reference: item by item, on packed copies".into()
    }
}
