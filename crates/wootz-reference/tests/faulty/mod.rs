//! A back end with a planted fault.

use wootz_core::{
    Arguments, Backend, Buffer, DType, DeviceInfo, Executable, PlanOptions, Precision, Problem,
    Result, Roofline, Stream,
};
use wootz_reference::Reference;

pub const WORKSPACE: usize = 64;

/// Gets the arguments, and a function that runs the correct plan.
pub type Fault = fn(&Arguments<'_>, &dyn Fn(&Arguments<'_>));

/// The reference, with a fault in every run.
pub struct Faulty(pub Fault);
struct FaultyPlan(Fault, Box<dyn Executable>);

impl Backend for Faulty {
    fn describe(&self) -> &DeviceInfo {
        Reference.describe()
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Buffer> {
        Reference.allocate(stream, bytes)
    }

    fn measure_roofline(&self, dtype: DType, precision: Precision) -> Result<Roofline> {
        Reference.measure_roofline(dtype, precision)
    }

    fn plan(&self, problem: &Problem, options: &PlanOptions) -> Result<Box<dyn Executable>> {
        Ok(Box::new(FaultyPlan(self.0, Reference.plan(problem, options)?)))
    }
}

impl Executable for FaultyPlan {
    fn workspace_size(&self) -> usize {
        WORKSPACE
    }

    unsafe fn run(&self, stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        // SAFETY: a fault passes on these arguments, or copies of the same size.
        self.0(arguments, &|arguments| unsafe { self.1.run(stream, arguments) }.unwrap());
        Ok(())
    }

    fn explain(&self) -> String {
        "a planted fault".into()
    }
}

/// `count` elements of an `f32` operand, from offset `from` on.
pub fn floats<'a>(pointer: *const u8, from: isize, count: usize) -> &'a mut [f32] {
    // SAFETY: every fault stays within an operand and its guard zones, which are initialised.
    unsafe { std::slice::from_raw_parts_mut(pointer.cast::<f32>().cast_mut().offset(from), count) }
}
