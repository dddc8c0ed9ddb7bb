//! A compiled graph, and its runs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use wootz_core::{Transfer, invalid};

use super::builder::Port;
use super::constant::relaid;
use super::lower::Schedule;
use super::pool::Pool;
use super::program::{Memory, Program, spec_of};
use super::{Graph, Value};
use crate::operands::note_use;
use crate::{DType, Device, Error, Operation, Result, Spec, Stream, Tensor, View, ViewMut};

/// A [`Graph`] with its kernels chosen and its weights on one device.
///
/// It is immutable, cheap to clone, and may run on many threads at once. Each of those keeps an
/// arena for the next run. Printing it tells its kernels, what each computes, and its memory.
#[derive(Clone)]
pub struct Plan {
    pub(super) program: Arc<Program>,
    pub(super) device: Device,
    pool: Arc<Pool>,
    checks_indices: Option<bool>,
}

/// One line of a [profile](Plan::profile).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelTime {
    /// The names of the nodes that the kernel computes.
    pub nodes: Vec<String>,
    /// What it does, with the type and the shape of its result.
    pub operation: String,
    /// How long the device took over it.
    pub time: Duration,
}

impl Plan {
    pub(super) fn new(
        program: Program,
        device: &Device,
        pool: Arc<Pool>,
        checks_indices: Option<bool>,
    ) -> Self {
        Self { program: program.into(), device: device.clone(), pool, checks_indices }
    }

    /// For one run that gives a value which needs no input.
    pub(super) fn of_constant(graph: &Graph, value: Value, device: &Device) -> Result<Self> {
        let port = Port { name: String::new(), value, spec: graph.spec(value)?.clone() };
        let mut schedule = Schedule::new(graph, &[], &[port], device.shared(), false)?;
        super::fuse::fuse(&mut schedule);
        Ok(Self::new(Program::new(schedule, device)?, device, Arc::default(), Some(true)))
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        self.device.clone()
    }

    /// The names and the specs of the inputs, in a run's order.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, &Spec)> {
        self.program.inputs.iter().map(|(port, _)| port.described())
    }

    /// The same of the outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, &Spec)> {
        self.program.outputs.iter().map(|(port, _)| port.described())
    }

    /// How many steps a run has after fusion. A step is one kernel, or a few for some layers.
    pub fn kernel_count(&self) -> usize {
        self.program.kernels.len()
    }

    /// The bytes of the arena, which holds the values between the steps and the kernels' scratch.
    pub fn arena_size(&self) -> usize {
        self.program.arena_bytes
    }

    /// The bytes of constants that it holds on the device.
    pub fn weights_size(&self) -> usize {
        self.program.weight_bytes()
    }

    /// Computes new tensors on the device. An input may have any layout, and may be on the host
    /// while the work is on a GPU.
    pub fn run(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        self.run_to_new(stream, inputs, None)
    }

    /// Computes into `outputs`, which may have any layout, and may be on the host too.
    pub fn run_into(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
    ) -> Result<()> {
        self.execute(stream, inputs, outputs, None)
    }

    /// Runs twice, and times each kernel of the second run by itself.
    pub fn profile(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<Vec<KernelTime>> {
        let mut times = Vec::new();
        self.run(stream, inputs)?;
        self.run_to_new(stream, inputs, Some(&mut times))?;
        let line = |(kernel, time): (&super::program::Kernel, _)| KernelTime {
            nodes: kernel.step.node_names().map(Into::into).collect(),
            operation: kernel.step.summary(),
            time,
        };
        Ok(self.program.kernels.iter().zip(times).map(line).collect())
    }

    fn run_to_new(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        times: Option<&mut Vec<Duration>>,
    ) -> Result<Vec<Tensor>> {
        // SAFETY: the run writes every element, or the tensor is dropped.
        let allocate = |(_, spec)| unsafe { Tensor::for_output(stream, spec) };
        let mut outputs: Vec<_> = self.outputs().map(allocate).collect::<Result<_>>()?;
        let mut views = Vec::from_iter(outputs.iter_mut().map(|y| y.view_mut().into_new()));
        self.execute(stream, inputs, &mut views, times)?;
        Ok(outputs)
    }

    fn check(&self, stream: &Stream, inputs: &[View<'_>], outputs: &[ViewMut<'_>]) -> Result<()> {
        let (device, program) = (self.device.shared(), &self.program);
        device.check_reaches("the stream", Some(&stream.device))?;
        let (wanted, given) =
            ([program.inputs.len(), program.outputs.len()], [inputs.len(), outputs.len()]);
        if wanted != given {
            return Err(invalid!(
                "the graph takes {wanted:?} inputs and outputs, but got {given:?}"
            ));
        }
        let inputs = inputs.iter().map(|x| ("input", x.spec(), x.home));
        let views = inputs.chain(outputs.iter().map(|y| ("output", y.spec(), y.home())));
        for ((side, spec, home), (name, planned)) in views.zip(self.inputs().chain(self.outputs()))
        {
            let name = format_args!("{side} {name:?}");
            if spec.dtype() != planned.dtype() {
                return Err(Error::Type(format!(
                    "{name} is {}, not {}",
                    spec.dtype(),
                    planned.dtype()
                )));
            }
            if spec.shape() != planned.shape() {
                return Err(invalid!(
                    "{name} has shape {:?}, not {:?}",
                    spec.shape(),
                    planned.shape()
                ));
            }
            if !is_on_host(home) {
                device.check_reaches(name, home.map(|stream| &*stream.device))?;
            }
        }
        for (at, (output, (name, _))) in
            outputs.iter().zip(self.outputs()).enumerate().filter(|(_, (y, _))| y.initialised)
        {
            let overlaps = |other: &ViewMut<'_>| {
                is_on_host(other.home()) == is_on_host(output.home())
                    && output.overlaps(&other.elements)
            };
            if wootz_core::overlap::overlaps_itself(output.spec().layout())
                || outputs[..at].iter().any(overlaps)
            {
                return Err(invalid!("output {name:?} overlaps itself or another output"));
            }
        }
        Ok(())
    }

    fn execute(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        times: Option<&mut Vec<Duration>>,
    ) -> Result<()> {
        self.check(stream, inputs, outputs)?;
        let (program, is_host) = (&self.program, stream.device.is_host());
        let checks =
            self.checks_indices.unwrap_or(is_host || inputs.iter().any(|x| is_on_host(x.home)));
        // What the steps cannot read or write where it is goes through a tensor of their layout.
        let mut copies = Vec::new();
        for (input, (_, slot)) in inputs.iter().zip(&program.inputs) {
            let side = if is_on_host(input.home) { Device::shared_cpu()?.stream() } else { stream };
            let is_direct = input.spec.is_laid_out_like(&spec_of(slot));
            copies
                .push((!is_direct).then(|| relaid(side, input, slot.layout.clone())).transpose()?);
        }
        let mut stand_ins = Vec::new();
        for (output, (_, slot)) in outputs.iter().zip(&program.outputs) {
            let (spec, side) = (
                spec_of(slot),
                if is_on_host(output.home()) { Device::shared_cpu()?.stream() } else { stream },
            );
            // A later step may fail, or read an input. A Rust `bool` must be 0 or 1.
            let is_exposed = output.initialised
                && (!program.checks.is_empty() || inputs.iter().any(|x| output.overlaps(x)));
            let is_direct = output.spec().is_laid_out_like(&spec)
                && !(is_host && is_exposed)
                && !(spec.dtype() == DType::Bool && output.home().is_none());
            // SAFETY: the run writes every element, or the tensor is dropped.
            stand_ins.push(
                (!is_direct).then(|| unsafe { Tensor::for_output(side, &spec) }).transpose()?,
            );
        }
        let from = inputs
            .iter()
            .zip(&copies)
            .map(|(x, copy)| copy.as_ref().map_or_else(|| x.clone(), Tensor::view));
        let from = Vec::from_iter(from);
        let to = outputs.iter_mut().zip(&mut stand_ins).map(|(y, other)| match other {
            Some(other) => other.view_mut().as_mut_ptr(),
            None => y.as_mut_ptr(),
        });
        let (sources, targets) =
            (Vec::from_iter(from.iter().map(View::as_ptr)), Vec::from_iter(to));
        note_use(stream, &from, &mut []);
        for output in outputs.iter_mut().filter(|y| is_host || !is_on_host(y.home())) {
            note_use(stream, &[], std::slice::from_mut(output));
        }

        let mut lease = self.pool.take(stream, program.arena_bytes)?;
        let memory =
            Memory { program, inputs: &sources, outputs: &targets, arena: lease.pointer() };
        // SAFETY: each pointer is to a tensor of its port's layout, which on a GPU is dense. On the
        // host no output overlaps another operand. This run has the arena to itself.
        let mut work = || unsafe {
            for (input, (_, slot)) in from.iter().zip(&program.inputs).filter(|_| !is_host) {
                let transfer =
                    if is_on_host(input.home) { Transfer::ToDevice } else { Transfer::OnDevice };
                stream.copy(
                    transfer,
                    input.pointer,
                    memory.pointer(&slot.place),
                    input.spec.span_bytes(),
                )?;
            }
            match times {
                None => lease.queue(program, &memory, stream)?,
                Some(&mut ref mut times) => {
                    for kernel in &program.kernels {
                        times.push(
                            stream
                                .device
                                .backend
                                .time(&stream.raw, &mut || memory.queue(kernel, &stream.raw))?,
                        );
                    }
                }
            }
            let mut previous = Vec::new();
            for (check, copy) in program.checks.iter().filter(|_| checks) {
                memory.queue(copy, &stream.raw)?;
                check
                    .judge(stream, memory.pointer(&copy.step.outputs[0]), &mut previous)
                    .map_err(|error| copy.step.blamed(error))?;
            }
            for ((output, &target), (_, slot)) in
                outputs.iter().zip(&targets).zip(&program.outputs).filter(|_| !is_host)
            {
                let transfer =
                    if is_on_host(output.home()) { Transfer::ToHost } else { Transfer::OnDevice };
                stream.copy(
                    transfer,
                    memory.pointer(&slot.place),
                    target,
                    spec_of(slot).span_bytes(),
                )?;
            }
            Ok(())
        };
        let outcome: Result<()> = work();
        self.pool.give_back(lease);
        outcome?;
        for (output, stand_in) in outputs.iter_mut().zip(&stand_ins) {
            if let Some(stand_in) = stand_in {
                let mut target = ViewMut::over(output.elements.clone());
                target.elements.home = Some(stand_in.stream());
                Operation::einsum("...").run_into(stand_in.stream(), &[stand_in.view()], target)?;
            }
        }
        Ok(())
    }
}

fn is_on_host(home: Option<&Stream>) -> bool {
    home.is_none_or(|stream| stream.device.is_host())
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan(a graph of {} kernels on {})", self.kernel_count(), self.device)
    }
}
