//! A problem's operands on a device, for running, timing and verifying its plans.

use std::time::Duration;

use fastrand::Rng;
use wootz_core::overlap::Placed;
use wootz_core::tensor::{Operand, TensorProblem};
use wootz_core::{Arguments, Backend, Executable, Result, Scalar, Stream};

use super::data::{Part, Round, random_scalars};
use super::oracle::{Oracle, consult, is_huge};
use super::region::{GOOD_ALIGNMENT, GUARD_BYTE, NAN_BYTE, Region, WORKSPACE_ALIGNMENT};
use super::{Failure, Fault};

/// A problem's operands on a device, on its default stream.
///
/// The reference's results are computed once, so verifying further plans costs much less.
pub struct Trial<'a> {
    backend: &'a dyn Backend,
    problem: &'a TensorProblem,
    seed: u64,
    inputs: Vec<Region<'a>>,
    output: Region<'a>,
    outputs: [*mut u8; 1],
    /// The last plan's workspace, with its size.
    workspace: (usize, Region<'a>),
    workspace_alignment: usize,
    /// The last is [`Part::Rounded`], and stays on the device between calls.
    rounds: Vec<Round>,
    oracles: Vec<Box<dyn Oracle + 'a>>,
    /// The output of the last run and of the one before.
    images: [Vec<u8>; 2],
}

impl<'a> Trial<'a> {
    /// Fills well-aligned operands with random numbers.
    pub fn new(backend: &'a dyn Backend, problem: &'a TensorProblem, seed: u64) -> Result<Self> {
        Self::with_alignment(backend, problem, seed, GOOD_ALIGNMENT)
    }

    /// The same, with each operand at the alignment that it promises and no better.
    pub fn barely_aligned(
        backend: &'a dyn Backend,
        problem: &'a TensorProblem,
        seed: u64,
    ) -> Result<Self> {
        Self::with_alignment(backend, problem, seed, 1)
    }

    fn with_alignment(
        backend: &'a dyn Backend,
        problem: &'a TensorProblem,
        seed: u64,
        least: usize,
    ) -> Result<Self> {
        let place = |operand: &Operand, filler| {
            Region::new(backend, operand, operand.alignment.max(least), filler)
        };
        let inputs = problem.inputs().iter().map(|input| place(input, NAN_BYTE));
        let workspace_alignment = least.max(WORKSPACE_ALIGNMENT);
        let output = place(problem.output(), GUARD_BYTE)?;
        let trial = Self {
            backend,
            problem,
            seed,
            inputs: inputs.collect::<Result<_>>()?,
            outputs: [output.pointer()],
            output,
            workspace: (0, Region::scratch(backend, 0, workspace_alignment)?),
            workspace_alignment,
            rounds: rounds(problem, &mut Rng::with_seed(seed)),
            oracles: Vec::new(),
            images: Default::default(),
        };
        trial.load(&trial.rounds[trial.rounds.len() - 1])?;
        Ok(trial)
    }

    /// The device's mean time for one of `runs` runs queued back to back, with every scalar one.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the trial's problem.
    pub unsafe fn time(&mut self, plan: &dyn Executable, runs: u32) -> Result<Duration> {
        self.make_room_for(plan)?;
        let scalars = vec![Scalar::ONE; self.problem.scalar_count()];
        let inputs = self.pointers(None);
        let (arguments, stream) = (self.arguments(&inputs, &scalars)?, Stream::default());
        // SAFETY: the arguments are checked, and the regions were made for this problem and plan.
        let mut work = || (0..runs).try_for_each(|_| unsafe { plan.run(&stream, &arguments) });
        Ok(self.backend.time(&stream, &mut work)? / runs.max(1))
    }

    /// Both parts of verification: equality on small integers, and a bound for each element on
    /// random numbers. Also that `plan` writes all of the output and nothing else, reads no gaps,
    /// and gives the same bits twice; and, unless the problem is huge, that it carries special
    /// values, leaves unread what a zero scales and works in place where that is allowed.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the trial's problem.
    pub unsafe fn verify(&mut self, plan: &dyn Executable) -> Result<(), Failure> {
        for index in 0..self.rounds.len() {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.verify_round(plan, index) }.map_err(|fault| {
                let fault = match fault {
                    Fault::Wrong(what) => Fault::Wrong(format!("{what}, {}", self.rounds[index])),
                    refused => refused,
                };
                Failure::new(fault, self.problem, self.seed, &plan.explain())
            })?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Trial::verify`].
    unsafe fn verify_round(&mut self, plan: &dyn Executable, index: usize) -> Result<(), Fault> {
        self.make_room_for(plan)?;
        self.load(&self.rounds[index])?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.run_round(plan, index, NAN_BYTE) }?;
        if index == self.oracles.len() {
            let mut rng = Rng::with_seed(self.seed ^ index as u64);
            self.oracles.push(consult(self.problem, &self.rounds[index], &mut rng));
        }
        if let Some(objection) = self.oracles[index].objection(&self.images[0]) {
            return Err(Fault::Wrong(objection));
        }
        if index + 1 < self.rounds.len() {
            return Ok(());
        }
        // Another poison this time, so that any element that is left unwritten differs.
        self.images.swap(0, 1);
        // SAFETY: as above.
        unsafe { self.run_round(plan, index, 0) }?;
        let [second, first] = &self.images;
        if first == second {
            return Ok(());
        }
        let byte = first.iter().zip(second).take_while(|(one, other)| one == other).count();
        Err(Fault::Wrong(format!(
            "byte {byte} of the output is left unwritten, or differs between two runs"
        )))
    }

    /// Runs once over a poisoned output and workspace, and fetches the output.
    ///
    /// # Safety
    /// As for [`Trial::verify`].
    unsafe fn run_round(
        &mut self,
        plan: &dyn Executable,
        index: usize,
        poison: u8,
    ) -> Result<(), Fault> {
        let (round, poison) = (&self.rounds[index], [poison; 4096]);
        self.output.fill(round.in_place.map_or(&poison, |input| &round.tables[input]))?;
        self.workspace.1.fill(&poison)?;
        let inputs = self.pointers(round.in_place);
        // SAFETY: the arguments are checked, and the regions were made for this problem and plan.
        unsafe { plan.run(&Stream::default(), &self.arguments(&inputs, &round.scalars)?) }?;
        self.output.read(&mut self.images[0])?;
        let damage = [
            ("outside the output", self.output.damaged_guard()?),
            ("in a gap of the output", self.output.damaged_gap(&self.images[0])),
            ("outside the workspace", self.workspace.1.damaged_guard()?),
        ];
        match damage.into_iter().find_map(|(place, byte)| Some((place, byte?))) {
            Some((place, byte)) => Err(Fault::Wrong(format!("byte {byte}, {place}, was written"))),
            None => Ok(()),
        }
    }

    fn load(&self, round: &Round) -> Result<()> {
        self.inputs.iter().zip(&round.tables).try_for_each(|(input, table)| input.fill(table))
    }

    fn make_room_for(&mut self, plan: &dyn Executable) -> Result<()> {
        let size = plan.workspace_size();
        if size != self.workspace.0 {
            self.workspace = (size, Region::scratch(self.backend, size, self.workspace_alignment)?);
        }
        Ok(())
    }

    fn pointers(&self, in_place: Option<usize>) -> Vec<*const u8> {
        let region =
            |index| if in_place == Some(index) { &self.output } else { &self.inputs[index] };
        (0..self.inputs.len()).map(|index| region(index).pointer().cast_const()).collect()
    }

    fn arguments<'b>(
        &'b self,
        inputs: &'b [*const u8],
        scalars: &'b [Scalar],
    ) -> Result<Arguments<'b>> {
        let workspace = self.workspace.1.pointer();
        let arguments = Arguments { inputs, outputs: &self.outputs, scalars, workspace };
        self.problem.check_arguments(&arguments)?;
        Ok(arguments)
    }
}

fn rounds(problem: &TensorProblem, rng: &mut Rng) -> Vec<Round> {
    let (count, huge) = (problem.scalar_count(), is_huge(problem));
    let mut exact = vec![(vec![Scalar::ONE; count], None)];
    if !huge {
        let places = (0..problem.inputs().len()).filter(|&input| can_be_output(problem, input));
        for place in [None].into_iter().chain(places.map(Some)) {
            if count > 0 || place.is_some() {
                exact.push((random_scalars(problem, Part::Exact, rng), place));
            }
            for zero in 0..count {
                let mut scalars = random_scalars(problem, Part::Exact, rng);
                scalars.iter_mut().filter(|_| rng.bool()).for_each(|one| *one = Scalar::ONE);
                scalars[zero] = Scalar::ZERO;
                exact.push((scalars, place));
            }
        }
    }
    let exact = exact.into_iter().map(|(scalars, in_place)| Round {
        in_place,
        ..Round::new(problem, Part::Exact, scalars, huge, rng)
    });
    let mut rounds: Vec<_> = exact.collect();
    if !huge && !problem.arithmetic().dtype().is_integral() {
        let scalars = random_scalars(problem, Part::Exact, rng);
        rounds.push(Round::new(problem, Part::Special, scalars, huge, rng));
    }
    let scalars = random_scalars(problem, Part::Rounded, rng);
    rounds.push(Round::new(problem, Part::Rounded, scalars, huge, rng));
    rounds
}

fn can_be_output(problem: &TensorProblem, index: usize) -> bool {
    fn placed(operand: &Operand) -> Placed<'_> {
        Placed { address: 0, dtype: operand.dtype, layout: &operand.layout }
    }
    let (input, output) = (&problem.inputs()[index], problem.output());
    problem.allows_in_place(index)
        && placed(input).coincides_with(&placed(output))
        && input.alignment <= output.alignment
}
