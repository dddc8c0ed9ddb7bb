//! A problem of any size on a device, for timing its plans and verifying samples of their results.

use std::time::Duration;

use fastrand::Rng;
use wootz_core::nn::{NnProblem, Primitive, Role};
use wootz_core::{Backend, DeviceKind, Executable, Result, Stream};

use super::check::{POISONS, failure, same_bits};
use super::inputs::{Data, Inputs};
use super::naive::{Expected, Given};
use super::rig::Rig;
use super::tensor::Tensor;
use super::workload::operations;
use crate::number::Number;
use crate::verify::region::GOOD_ALIGNMENT;
use crate::verify::{Failure, Fault};

const SEED: u64 = 1;
/// The terms that are spent on the samples of each output.
const SAMPLING_COST: f64 = (1 << 24) as f64;
const SAMPLES: [usize; 2] = [12, 256];
/// A GPU's convolutions go round copies of their operands of this size in all, which no cache holds.
const ROTATED_BYTES: usize = 128 << 20;
const MOST_COPIES: usize = 16;

/// An output's number, an index into it, and the element there.
type Sample = (usize, Vec<usize>, Expected);

/// A problem's operands on a device, on its default stream.
pub struct Trial<'a> {
    problem: NnProblem,
    backend: &'a dyn Backend,
    /// The first is verified, and all take turns to be timed.
    rigs: Vec<Rig<'a>>,
    turn: usize,
    /// The last stays on the device between calls.
    rounds: Vec<(Inputs, Vec<Sample>)>,
    is_first_plan: bool,
}

impl<'a> Trial<'a> {
    /// Fills well-aligned operands. A gradient's come from this back end's own forward pass.
    pub fn new(backend: &'a dyn Backend, problem: &NnProblem) -> Result<Self, Failure> {
        Self::set_up(backend, problem)
            .map_err(|fault| Failure::new(fault, problem, SEED, "none yet"))
    }

    fn set_up(backend: &'a dyn Backend, problem: &NnProblem) -> Result<Self, Fault> {
        let is_convolution = matches!(problem.primitive(), Primitive::Convolution(_));
        let rotates = is_convolution && backend.describe().kind != DeviceKind::Cpu;
        let copies = if rotates {
            ROTATED_BYTES.div_ceil(problem.bytes().max(1)).min(MOST_COPIES)
        } else {
            1
        };
        let rigs = (0..copies).map(|_| Rig::new(backend, problem, GOOD_ALIGNMENT));
        let (rigs, mut rounds) = (rigs.collect::<Result<Vec<_>>>()?, Vec::new());
        for data in [Data::Integers, Data::Uniform].into_iter().skip(usize::from(!is_convolution)) {
            let mut inputs = Inputs::underived(problem, data, SEED);
            inputs.derive_on(backend)?;
            let samples = samples(problem, &inputs, &mut Rng::with_seed(data as u64))?;
            rounds.push((inputs, samples));
        }
        rigs.iter().try_for_each(|rig| rig.fill(&rounds[rounds.len() - 1].0))?;
        Ok(Self { problem: problem.clone(), backend, rigs, turn: 0, rounds, is_first_plan: true })
    }

    /// The bytes moved if each operand moves once.
    pub fn bytes(&self) -> usize {
        self.problem.bytes()
    }

    /// The device's mean time for one of `runs` runs queued back to back.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the trial's problem.
    pub unsafe fn time(&mut self, plan: &dyn Executable, runs: u32) -> Result<Duration> {
        let (inputs, stream) = (&self.rounds[self.rounds.len() - 1].0, Stream::default());
        self.rigs.iter_mut().try_for_each(|rig| rig.prepare(inputs, plan))?;
        let pointers = Vec::from_iter(self.rigs.iter().map(|rig| rig.pointers(None)));
        let arguments = self
            .rigs
            .iter()
            .zip(&pointers)
            .map(|(rig, pointers)| rig.arguments(pointers, &inputs.scalars));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let mut run = |_| {
            self.turn = (self.turn + 1) % arguments.len();
            // SAFETY: the arguments are checked, and the regions were made for this problem and plan.
            unsafe { plan.run(&stream, &arguments[self.turn]) }
        };
        Ok(self.backend.time(&stream, &mut || (0..runs).try_for_each(&mut run))? / runs.max(1))
    }

    /// Judges samples of each output as [`super::check`] would, and checks the guards. The trial's
    /// first plan must also write every element, with the same bits twice.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the trial's problem.
    pub unsafe fn verify(&mut self, plan: &dyn Executable) -> Result<(), Failure> {
        (0..self.rounds.len()).try_for_each(|round| {
            self.verify_round(plan, round).map_err(|fault| {
                failure(fault, &self.problem, &self.rounds[round].0, &plan.explain())
            })
        })
    }

    fn verify_round(&mut self, plan: &dyn Executable, round: usize) -> Result<(), Fault> {
        let ((inputs, samples), rig) = (&self.rounds[round], &mut self.rigs[0]);
        rig.load(inputs, plan)?;
        rig.run(plan, &inputs.scalars, POISONS[0], None)?;
        let given = Given::new(&self.problem, &inputs.tensors, &inputs.scalars)?;
        let mut objections = Vec::new();
        for (output, index, expected) in samples {
            let (operand, mut bytes) = (&self.problem.outputs()[*output], [0; 16]);
            let (offset, size) =
                (Tensor::new(operand, Vec::new()).offset(index), operand.dtype.size());
            rig.outputs[*output].read_at(offset as usize * size, &mut bytes[..size])?;
            let objection =
                given.objection(*expected, operand.dtype, Number::read(operand.dtype, &bytes));
            objections.extend(
                objection.map(|what| format!("element {index:?} of the {} {what}", operand.role)),
            );
        }
        if let Some(first) = objections.first() {
            return Err(Fault::Wrong(format!(
                "{first} ({} wrong of {} checked)",
                objections.len(),
                samples.len()
            )));
        }
        if round + 1 < self.rounds.len() || !std::mem::take(&mut self.is_first_plan) {
            return Ok(());
        }
        let first = (0..rig.outputs.len())
            .map(|output| rig.output(output))
            .collect::<Result<Vec<_>, _>>()?;
        rig.run(plan, &inputs.scalars, POISONS[1], None)?;
        first
            .iter()
            .enumerate()
            .try_for_each(|(output, first)| same_bits(first, &rig.output(output)?))
    }
}

/// Random elements of each output, many of them on its edges.
fn samples(problem: &NnProblem, inputs: &Inputs, rng: &mut Rng) -> Result<Vec<Sample>> {
    let given = Given::new(problem, &inputs.tensors, &inputs.scalars)?;
    let (oracle, first) = (given.oracle(), &problem.inputs()[0]);
    // What an element costs if it shares no work with the other samples.
    let cost = match problem.primitive() {
        Primitive::Convolution(_) => operations(problem) / problem.outputs()[0].layout.len() as f64,
        Primitive::Attention(_) | Primitive::AttentionGradient(_) => {
            operations(problem)
                / problem.input(Role::Q).1.shape()[..3].iter().product::<usize>() as f64
                / 4.0
        }
        Primitive::Normalize(options) | Primitive::NormalizeGradient(options) => {
            let covered = (0..first.layout.rank()).filter(|&axis| options.covers(axis));
            16.0 * covered.map(|axis| first.shape()[axis] as f64).product::<f64>()
        }
        Primitive::Softmax { axis, .. } | Primitive::SoftmaxGradient { axis, .. } => {
            8.0 * first.shape()[*axis] as f64
        }
        Primitive::CrossEntropy | Primitive::CrossEntropyGradient => 8.0 * first.shape()[1] as f64,
        _ => 1.0,
    };
    let count = ((SAMPLING_COST / cost) as usize).clamp(SAMPLES[0], SAMPLES[1]);
    let mut samples = Vec::new();
    for (number, output) in
        problem.outputs().iter().enumerate().filter(|(_, one)| !one.layout.is_empty())
    {
        for sample in 0..count {
            let place = |&extent: &usize| match if sample < 2 { sample } else { rng.usize(..8) } {
                0 => 0,
                1 => extent - 1,
                _ => rng.usize(..extent),
            };
            let index = Vec::from_iter(output.shape().iter().map(place));
            samples.push((number, index.clone(), oracle(output.role, &index)));
        }
    }
    Ok(samples)
}
