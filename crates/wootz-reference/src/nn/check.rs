//! Verification of every element, through a back end's allocate, copy, plan and run alone.

use wootz_core::nn::{NnProblem, Operand, Primitive, Role};
use wootz_core::overlap::Placed;
use wootz_core::{Backend, Executable, PlanOptions};

use super::inputs::{Data, Inputs};
use super::naive::{Expected, Given};
use super::rig::{Rig, plan};
use super::tensor::{Tensor, find, for_each_index};
use crate::verify::region::NAN_BYTE;
use crate::verify::{Failure, Fault};

/// What outputs and the workspace hold before each of two runs.
pub(super) const POISONS: [u8; 2] = [NAN_BYTE, 0x5d];

/// Plans `problem`, and runs it on each kind of [`Data`] with barely aligned operands. Each element
/// must lie within its own bound, which for a convolution of small integers is 0.
///
/// It also checks that nothing else is written, that the bits are the same twice, that the plan works
/// in place where that is allowed, and that its workspace is within the limit.
pub fn check(
    backend: &dyn Backend,
    problem: &NnProblem,
    options: &PlanOptions,
    seed: u64,
) -> Result<(), Failure> {
    let inputs = data_sets(problem, seed);
    Checker::new(backend, problem, &inputs)?.check(options).map(drop)
}

/// [`check`] for each of the back end's candidates.
pub fn check_every_candidate(
    backend: &dyn Backend,
    problem: &NnProblem,
    seed: u64,
) -> Result<(), Failure> {
    let inputs = data_sets(problem, seed);
    let mut checker = Checker::new(backend, problem, &inputs)?;
    for candidate in 1..checker.check(&PlanOptions::default())?.0 {
        checker.check(&PlanOptions { candidate, ..PlanOptions::default() })?;
    }
    Ok(())
}

/// [`check`] on one set of inputs.
pub fn check_inputs(
    backend: &dyn Backend,
    problem: &NnProblem,
    options: &PlanOptions,
    inputs: &Inputs,
) -> Result<(), Failure> {
    Checker::new(backend, problem, std::slice::from_ref(inputs))?.check(options).map(drop)
}

/// [`check_inputs`], which also returns the results.
pub fn run(
    backend: &dyn Backend,
    problem: &NnProblem,
    inputs: &Inputs,
) -> Result<Outputs, Failure> {
    let mut checker = Checker::new(backend, problem, std::slice::from_ref(inputs))?;
    Ok(Outputs(checker.check(&PlanOptions::default())?.1))
}

/// Runs on wild indices. The plan may give any values, but must stay inside its operands.
pub fn check_malformed(
    backend: &dyn Backend,
    problem: &NnProblem,
    options: &PlanOptions,
    seed: u64,
) -> Result<(), Failure> {
    let mut inputs = Inputs::new(problem, Data::Uniform, seed);
    inputs.malform();
    let attempt = || {
        let (plan, mut rig) = (plan(backend, problem, options)?, Rig::new(backend, problem, 1)?);
        rig.load(&inputs, &*plan)?;
        rig.run(&*plan, &inputs.scalars, POISONS[0], None)?;
        (0..problem.outputs().len()).try_for_each(|output| rig.output(output).map(drop))
    };
    attempt().map_err(|fault| failure(fault, problem, &inputs, &format!("that for {options:?}")))
}

/// The results of a run.
pub struct Outputs(Vec<Tensor>);

impl Outputs {
    /// An output's elements in row-major order.
    ///
    /// # Panics
    /// If there is no such output.
    pub fn get(&self, role: Role) -> Vec<f64> {
        values(&self.0, role)
    }
}

pub(super) fn values(tensors: &[Tensor], role: Role) -> Vec<f64> {
    let (tensor, mut values) =
        (find(tensors, role).expect("an operand with this role"), Vec::new());
    for_each_index(tensor.shape(), |index| values.push(tensor.value(index)));
    values
}

fn data_sets(problem: &NnProblem, seed: u64) -> Vec<Inputs> {
    let skipped = usize::from(matches!(problem.primitive(), Primitive::Convolution(_)));
    let kinds = [Data::Special, Data::Integers, Data::Uniform].into_iter().skip(skipped);
    kinds.map(|data| Inputs::new(problem, data, seed)).collect()
}

/// With everything needed to state the problem again.
pub(super) fn failure(fault: Fault, problem: &NnProblem, inputs: &Inputs, plan: &str) -> Failure {
    let alignments =
        Vec::from_iter(problem.inputs().iter().chain(problem.outputs()).map(|one| one.alignment));
    let scalars = Vec::from_iter(inputs.scalars.iter().map(ToString::to_string)).join(", ");
    let (primitive, data) = (problem.primitive(), inputs.data);
    let context = format!(
        "{problem}\n{primitive:?}\nalignments: {alignments:?}\ndata: {data:?}\nscalars: {scalars}"
    );
    Failure::new(fault, &context, inputs.seed, plan)
}

/// One set of inputs, and each output's elements in row-major order.
struct Round<'a> {
    inputs: &'a Inputs,
    given: Given<'a>,
    expected: Vec<Vec<Expected>>,
}

impl<'a> Round<'a> {
    fn new(problem: &'a NnProblem, inputs: &'a Inputs) -> Result<Self, Fault> {
        let given = Given::new(problem, &inputs.tensors, &inputs.scalars)?;
        let oracle = given.oracle();
        let all = |output: &Operand| {
            let mut elements = Vec::with_capacity(output.layout.len());
            for_each_index(output.shape(), |index| elements.push(oracle(output.role, index)));
            elements
        };
        let expected = problem.outputs().iter().map(all).collect();
        drop(oracle);
        Ok(Self { inputs, given, expected })
    }

    fn judge(&self, results: &[Tensor], when: &str) -> Result<(), Fault> {
        for (result, expected) in results.iter().zip(&self.expected) {
            let (mut first, mut wrong, mut position) = (None, 0, 0);
            for_each_index(result.shape(), |index| {
                if let Some(what) =
                    self.given.objection(expected[position], result.dtype(), result.number(index))
                {
                    first.get_or_insert_with(|| {
                        format!("element {index:?} of the {} {what}", result.operand.role)
                    });
                    wrong += 1;
                }
                position += 1;
            });
            if let Some(first) = first {
                return Err(Fault::Wrong(format!("{first} ({wrong} wrong of {position}){when}")));
            }
        }
        Ok(())
    }
}

/// Fails unless two runs left the same bytes.
pub(super) fn same_bits(first: &Tensor, second: &Tensor) -> Result<(), Fault> {
    if first.bytes == second.bytes {
        return Ok(());
    }
    let byte =
        first.bytes.iter().zip(&second.bytes).take_while(|(one, other)| one == other).count();
    let role = first.operand.role;
    Err(Fault::Wrong(format!(
        "byte {byte} of the {role} is left unwritten, or differs between two runs"
    )))
}

struct Checker<'a> {
    backend: &'a dyn Backend,
    problem: &'a NnProblem,
    rig: Rig<'a>,
    rounds: Vec<Round<'a>>,
}

impl<'a> Checker<'a> {
    fn new(
        backend: &'a dyn Backend,
        problem: &'a NnProblem,
        data_sets: &'a [Inputs],
    ) -> Result<Self, Failure> {
        let attempt = || {
            let rounds = data_sets.iter().map(|inputs| Round::new(problem, inputs));
            let rounds = rounds.collect::<Result<_, Fault>>()?;
            Ok(Self { backend, problem, rig: Rig::new(backend, problem, 1)?, rounds })
        };
        attempt().map_err(|fault| failure(fault, problem, &data_sets[0], "none yet"))
    }

    /// Returns the number of candidates, and the last round's results.
    fn check(&mut self, options: &PlanOptions) -> Result<(usize, Vec<Tensor>), Failure> {
        let (problem, first) = (self.problem, self.rounds[0].inputs);
        let plan = plan(self.backend, problem, options).map_err(|error| {
            failure(error.into(), problem, first, &format!("none for {options:?}"))
        })?;
        let mut results = Vec::new();
        for round in 0..self.rounds.len() {
            let inputs = self.rounds[round].inputs;
            results = self.verify(&*plan, round).map_err(|fault| {
                failure(
                    fault,
                    problem,
                    inputs,
                    &format!("{}\noptions: {options:?}", plan.explain()),
                )
            })?;
        }
        Ok((plan.candidate_count(), results))
    }

    /// The last round is run again, and in place.
    fn verify(&mut self, plan: &dyn Executable, index: usize) -> Result<Vec<Tensor>, Fault> {
        let (round, problem) = (&self.rounds[index], self.problem);
        self.rig.load(round.inputs, plan)?;
        let loaded = self.rig.input_images()?;
        let run = |poison, in_place: Option<usize>| {
            let in_place = in_place.map(|input| (input, &round.inputs.tensors[input]));
            self.rig.run(plan, &round.inputs.scalars, poison, in_place)?;
            (0..problem.outputs().len())
                .map(|output| self.rig.output(output))
                .collect::<Result<Vec<_>, _>>()
        };
        let results = run(POISONS[0], None)?;
        for ((now, then), input) in
            self.rig.input_images()?.iter().zip(&loaded).zip(problem.inputs())
        {
            let changed = now.iter().zip(then).position(|(now, then)| now != then);
            Fault::if_written(
                changed.map(|byte| byte as isize),
                format_args!("of the {}", input.role),
            )?;
        }
        round.judge(&results, "")?;
        if index + 1 == self.rounds.len() {
            results
                .iter()
                .zip(&run(POISONS[1], None)?)
                .try_for_each(|(first, second)| same_bits(first, second))?;
            for input in (0..problem.inputs().len()).filter(|&input| can_be_output(problem, input))
            {
                round.judge(
                    &run(POISONS[0], Some(input))?,
                    &format!(", with input {input} in place"),
                )?;
            }
        }
        Ok(results)
    }
}

fn can_be_output(problem: &NnProblem, index: usize) -> bool {
    let [input, output] = [&problem.inputs()[index], &problem.outputs()[0]];
    let [from, to] =
        [input, output].map(|one| Placed { address: 0, dtype: one.dtype, layout: &one.layout });
    problem.allows_in_place(index, 0)
        && from.coincides_with(&to)
        && input.alignment <= output.alignment
}
