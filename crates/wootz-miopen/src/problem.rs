//! A convolution in one direction: what the Find, the Immediate and the plain calls all come to.

use std::ffi::c_void;

use wootz::{Layout, Operation, Result, RunOptions, Spec, Stream, View, ViewMut, nn};
use wootz_core::invalid;
use wootz_ffi::{Out, Scratch, given, put};

use crate::handle::{Handle, milliseconds, time};
use crate::tensor::{Descriptor, spec};
use crate::window::Window;

/// There is one solution, since wootz chooses the kernels itself.
const SOLUTION: u64 = 1;
const IMPLICIT_GEMM: i32 = 5;
/// What stands for a time that was not measured.
const UNTIMED: f32 = -1.0;

/// Which of `x`, `w` and `y` is computed. The other directions take and give gradients.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    BackwardData,
    BackwardWeights,
    Forward,
}

#[repr(C)]
pub struct Performance {
    algorithm: i32,
    milliseconds: f32,
    workspace_bytes: usize,
}

#[repr(C)]
pub struct Solution {
    milliseconds: f32,
    workspace_bytes: usize,
    id: u64,
    algorithm: i32,
}

/// Those of `x`, `w` and `y`.
pub type Pointers = [*const c_void; 3];

pub struct Problem<'a> {
    handle: &'a Handle,
    direction: Direction,
    operation: nn::Operation,
    specs: [&'a Spec; 3],
}

impl<'a> Problem<'a> {
    pub fn new(
        direction: Direction,
        handle: Option<&'a Handle>,
        window: Option<&Window>,
        [x, w, y]: [Option<&'a Descriptor>; 3],
    ) -> Result<Self> {
        let (window, specs) = (
            given("the convolution's descriptor", window)?,
            [spec("x", x)?, spec("w", w)?, spec("y", y)?],
        );
        window.check_rank(specs[0])?;
        let operation = match direction {
            Direction::Forward => window.operation().output_dtype(specs[2].dtype()),
            _ => window.operation().gradient(&[direction as usize]),
        };
        Ok(Self { handle: given("the handle", handle)?, direction, operation, specs })
    }

    fn output(&self) -> &Spec {
        self.specs[self.direction as usize]
    }

    /// Each with the operand whose memory it is at. A gradient takes the operand that it is of, but
    /// does not read it, so one number of `dy` stands in.
    fn inputs(&self) -> Result<Vec<(Spec, usize)>> {
        let mut inputs = Vec::from_iter(self.specs.into_iter().cloned().zip(0..));
        if self.direction == Direction::Forward {
            inputs.pop();
        } else {
            let (dtype, shape) = (self.output().dtype(), self.output().shape());
            let nowhere = Layout::new(shape, &vec![0; shape.len()])?;
            inputs[self.direction as usize] = (Spec::strided(dtype, nowhere), 2);
        }
        Ok(inputs)
    }

    /// For the thread's current device. This compiles its kernels.
    pub fn workspace_bytes(&self) -> Result<usize> {
        let inputs = Vec::from_iter(self.inputs()?.into_iter().map(|(spec, _)| spec));
        let (device, output) = (wootz_ffi::current_device()?, [self.output().clone()]);
        Ok(Scratch::size_for(self.operation.plan_into(&device, &inputs, &output)?.workspace_size()))
    }

    pub fn with_solution(self, id: u64) -> Result<Self> {
        (id == SOLUTION)
            .then_some(self)
            .ok_or_else(|| invalid!("the only solution is {SOLUTION}, not {id}"))
    }

    pub fn list_solutions(
        &self,
        most: usize,
        count: Out<'_, usize>,
        first: Out<'_, Solution>,
    ) -> Result<()> {
        if most == 0 {
            return Err(invalid!("at least one solution must be asked for"));
        }
        let workspace_bytes = self.workspace_bytes()?;
        put("the place for the count", count, 1)?;
        let solution = Solution {
            milliseconds: UNTIMED,
            workspace_bytes,
            id: SOLUTION,
            algorithm: IMPLICIT_GEMM,
        };
        put("the list of solutions", first, solution)
    }

    /// Runs twice on the caller's operands, and times the second run.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn find(
        &self,
        pointers: Pointers,
        scratch: Scratch,
        wanted: i32,
        count: Out<'_, i32>,
        first: Out<'_, Performance>,
    ) -> Result<()> {
        if wanted < 1 {
            return Err(invalid!("at least one algorithm must be asked for"));
        }
        let (count, first) =
            (given("the place for the count", count)?, given("the list of results", first)?);
        // SAFETY: the caller's promise is passed on.
        let (workspace_bytes, time) = unsafe {
            let stream = self.stream(pointers)?;
            let run = || self.queue(&stream, pointers, [1.0, 0.0], scratch);
            (run()?, time(&stream, &mut || run().map(drop))?)
        };
        count.write(1);
        first.write(Performance {
            algorithm: IMPLICIT_GEMM,
            milliseconds: milliseconds(time),
            workspace_bytes,
        });
        Ok(())
    }

    /// Gives `alpha * result + beta * output`.
    ///
    /// # Safety
    /// Each pointer is null or is as described, and the handle's stream is one of their device.
    pub unsafe fn run(
        &self,
        pointers: Pointers,
        scalars: [f32; 2],
        scratch: Scratch,
    ) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let stream = self.stream(pointers)?;
            self.handle
                .run(&stream, &mut || self.queue(&stream, pointers, scalars, scratch).map(drop))
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn stream(&self, [x, w, y]: Pointers) -> Result<Stream> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.handle.stream_for(&[("x", x), ("w", w), ("y", y)]) }
    }

    /// Gives the size of the workspace that it takes.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn queue(
        &self,
        stream: &Stream,
        pointers: Pointers,
        [alpha, beta]: [f32; 2],
        scratch: Scratch,
    ) -> Result<usize> {
        let (device, to) = (stream.device(), pointers[self.direction as usize].cast_mut());
        // SAFETY: the caller vouches for the operands and the workspace.
        unsafe {
            let view =
                |(spec, at): (Spec, usize)| View::from_raw(stream, pointers[at].cast(), spec);
            let inputs: Vec<_> = self.inputs()?.into_iter().map(view).collect::<Result<_>>()?;
            let output = ViewMut::from_raw(stream, to.cast(), self.output().clone())?;
            let plan = self.operation.plan_into(&device, &inputs, &[output.spec().clone()])?;
            if (alpha, beta) == (1.0, 0.0) {
                let mut workspace = scratch.lend(&device, plan.workspace_size());
                let options =
                    workspace.iter_mut().fold(nn::RunOptions::new(), nn::RunOptions::workspace);
                plan.run_with(stream, &inputs, &mut [output], options)?;
            } else {
                let [result] = plan.run(stream, &inputs)?;
                let options = RunOptions::new().alpha(alpha).beta(beta);
                Operation::einsum("...").accumulate().run_with(
                    stream,
                    &[result.view()],
                    output,
                    options,
                )?;
            }
            Ok(Scratch::size_for(plan.workspace_size()))
        }
    }
}

pub fn scalars(alpha: Option<&f32>, beta: Option<&f32>) -> Result<[f32; 2]> {
    Ok([*given("alpha", alpha)?, *given("beta", beta)?])
}
