//! What the plans of all primitives but convolution share.

use std::ops::Range;

use wootz_core::nn::{NnProblem, Operand, Role};
use wootz_core::{Arguments, Element, Executable, Result, Stream};

use super::view::{Arena, View};
use crate::Isa;
use crate::backend::Machine;

/// The elements of a patch, so that those of several operands fit the first-level cache.
pub(super) fn patch_area<T>(machine: &Machine) -> usize {
    machine.caches.l1 / 4 / size_of::<T>()
}

/// The input or output with this role.
pub(super) fn operand(problem: &NnProblem, role: Role) -> Option<&Operand> {
    problem.find_input(role).or(problem.find_output(role)).map(|(_, operand)| operand)
}

/// What is particular to one primitive's plan. It is made only if there is something to write.
pub(super) trait Layer: Send + Sync + 'static {
    fn workspace_size(&self) -> usize {
        0
    }

    /// # Safety
    /// As for [`Executable::run`], and the problem and the machine are those planned for.
    unsafe fn run(&self, run: &Run<'_>) -> Result<()>;

    /// How the work is done, for people.
    fn explain(&self) -> String;
}

pub(super) struct Run<'a> {
    pub isa: Isa,
    pub problem: &'a NnProblem,
    pub arguments: &'a Arguments<'a>,
    machine: &'a Machine,
}

// SAFETY: a pointer is only an address; each use of one is in an `unsafe` block of its own.
unsafe impl Sync for Run<'_> {}

impl Run<'_> {
    /// The input or output with this role.
    pub fn find<T: Element>(&self, role: Role) -> Option<View<T>> {
        let Self { isa, problem, arguments, .. } = *self;
        match problem.find_input(role) {
            Some((at, input)) => Some(View::input(isa, input.dtype, arguments.inputs[at])),
            None => problem.find_output(role).map(|(at, output)| {
                let bytes = |one: &Operand| one.layout.len() as f64 * one.dtype.size() as f64;
                let streams = self.machine.streams(bytes(output), bytes(&problem.inputs()[0]));
                View::output(isa, output.dtype, arguments.outputs[at], streams)
            }),
        }
    }

    /// An operand that the primitive requires.
    pub fn view<T: Element>(&self, role: Role) -> View<T> {
        self.find(role).expect("required operands were checked for")
    }

    /// A required operand, for its addresses alone.
    pub fn raw(&self, role: Role) -> View<u8> {
        let Self { problem, arguments, .. } = *self;
        let (start, operand) = match problem.find_input(role) {
            Some((at, input)) => (arguments.inputs[at].cast_mut(), input),
            None => (arguments.outputs[problem.output(role).0], problem.output(role).1),
        };
        View::raw(operand.dtype, start)
    }

    pub fn scalar(&self, index: usize) -> f64 {
        self.arguments.scalars[index].to_complex().re
    }

    pub fn workspace(&self) -> Arena {
        Arena(self.arguments.workspace)
    }

    /// Shares `steps`, which take one thread this long in all, among the threads. Each call of
    /// `body` gets some of them and `scratch` bytes.
    pub fn share(
        &self,
        steps: usize,
        nanoseconds: f64,
        scratch: usize,
        body: &(dyn Fn(Range<usize>, Arena) + Sync),
    ) -> Result<()> {
        let job = self.machine.team.job(steps, nanoseconds, scratch);
        self.machine.team.run(job, &|worker| {
            while let Some(task) = worker.claim() {
                body(job.steps_of(task, steps), Arena(worker.scratch));
            }
        })
    }
}

struct Plan {
    machine: Machine,
    problem: NnProblem,
    layer: Option<Box<dyn Layer>>,
}

pub(super) fn plan(
    machine: &Machine,
    problem: &NnProblem,
    layer: &dyn Fn() -> Result<Box<dyn Layer>>,
) -> Result<Box<dyn Executable>> {
    let layer = (!problem.is_empty()).then(layer).transpose()?;
    Ok(Box::new(Plan { machine: machine.clone(), problem: problem.clone(), layer }))
}

impl Executable for Plan {
    fn workspace_size(&self) -> usize {
        self.layer.as_ref().map_or(0, |layer| layer.workspace_size())
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let Self { machine, problem, layer } = self;
        let run = Run { isa: machine.isa, problem, arguments, machine };
        // SAFETY: the caller's promise is passed on.
        layer.as_ref().map_or(Ok(()), |layer| unsafe { layer.run(&run) })
    }

    fn explain(&self) -> String {
        let method = self.layer.as_ref().map_or("nothing to do".into(), |layer| layer.explain());
        format!("{}, {}\n{method}", self.machine.isa, self.problem)
    }
}
