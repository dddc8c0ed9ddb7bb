//! The reference as a back end.

use std::sync::LazyLock;

use wootz_core::tensor::TensorProblem;
use wootz_core::{
    Arguments, Backend, Buffer, DType, DeviceInfo, DeviceKind, Error, Executable, HostAllocation,
    PlanOptions, Precision, Problem, Result, Roofline, Stream,
};

use crate::algebra::{Algebra, Integers};
use crate::evaluate::{Evaluator, inputs_read};
use crate::floats::Floats;
use crate::number::Number;
use crate::walk::Walk;

/// Computes each output element by itself, in `f64`, complex `f64` or exact integers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

impl Backend for Reference {
    fn describe(&self) -> &DeviceInfo {
        static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| DeviceInfo {
            kind: DeviceKind::Cpu,
            ordinal: 0,
            name: "reference".into(),
            architecture: "naive".into(),
            parallelism: 1,
            useful_alignment: 1,
        });
        &INFO
    }

    fn allocate(&self, _stream: &Stream, bytes: usize) -> Result<Buffer> {
        Ok(Box::new(HostAllocation::new(bytes)?))
    }

    fn measure_roofline(&self, _dtype: DType, _precision: Precision) -> Result<Roofline> {
        Err(Error::Unavailable("the reference back end has no roofline".into()))
    }

    fn plan(&self, problem: &Problem, _options: &PlanOptions) -> Result<Box<dyn Executable>> {
        match problem {
            Problem::Tensor(problem) => Ok(Box::new(Naive(problem.clone()))),
            Problem::Array(problem) => crate::array::plan(problem),
            Problem::Nn(problem) => crate::nn::plan(problem),
        }
    }
}

struct Naive(TensorProblem);

impl Naive {
    /// # Safety
    /// As for [`Executable::run`].
    unsafe fn compute(&self, algebra: &impl Algebra, arguments: &Arguments<'_>) {
        let (problem, output) = (&self.0, self.0.output());
        let read = inputs_read(problem, arguments.scalars);
        let load = |input: usize, offset: isize| {
            // The fold is evaluated even where a zero scalar discards it.
            if !read.contains(&input) {
                return algebra.load(Number::Integer(0));
            }
            let dtype = problem.inputs()[input].dtype;
            // SAFETY: the offset is that of an element of an input which the run reads.
            let bytes = unsafe {
                let element = arguments.inputs[input].offset(offset * dtype.size() as isize);
                std::slice::from_raw_parts(element, dtype.size())
            };
            algebra.load(Number::read(dtype, bytes))
        };
        let evaluator = Evaluator::new(problem, algebra, arguments.scalars, load);
        let walk = Walk::new(problem.kept(), std::slice::from_ref(output));
        let size = output.dtype.size();
        for position in 0..walk.len() {
            let mut bytes = [0; 16];
            algebra.number(evaluator.element(position)).write(output.dtype, &mut bytes);
            // SAFETY: the offset is that of an element of the output.
            unsafe {
                let element = arguments.outputs[0].offset(walk.offset(0, position) * size as isize);
                element.copy_from_nonoverlapping(bytes.as_ptr(), size);
            }
        }
    }
}

impl Executable for Naive {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let arithmetic = self.0.arithmetic();
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if arithmetic.dtype().is_integral() {
                self.compute(&Integers::new(arithmetic), arguments);
            } else {
                self.compute(&Floats::new(&self.0), arguments);
            }
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "the reference: each element by itself, term by term".into()
    }
}
