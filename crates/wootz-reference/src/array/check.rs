//! Verification of any back end, through its allocate, copy, plan and run alone.

use fastrand::Rng;
use wootz_core::array::{Algorithm, ArrayProblem, Operand, Role};
use wootz_core::overlap::Placed;
use wootz_core::{
    Arguments, Backend, DType, Element, Error, Executable, PlanOptions, Problem, Stream,
};

use super::data::{Data, Distribution};
use super::expected::{Demand, Expected};
use super::inputs::{Inputs, with_pools};
use super::items::{Items, element_layout, find};
use super::naive::solve;
use crate::verify::region::{GUARD_BYTE, NAN_BYTE, Region, WORKSPACE_ALIGNMENT};
use crate::verify::{Failure, Fault};

/// Plans `problem`, and runs it on uniform data, on a few small whole numbers (whose sums must be
/// exact), and on one more distribution that the seed chooses, with barely aligned operands.
///
/// Besides the results, it checks that nothing else is written, that the bits are the same twice,
/// that the plan works in place where that is allowed, and that its workspace is within the limit.
pub fn check(
    backend: &dyn Backend,
    problem: &ArrayProblem,
    options: &PlanOptions,
    seed: u64,
) -> Result<(), Failure> {
    Checker::new(backend, problem, options)?.verify_all(&data_sets(problem, seed))
}

/// [`check`] for each of the back end's candidates.
pub fn check_every_candidate(
    backend: &dyn Backend,
    problem: &ArrayProblem,
    seed: u64,
) -> Result<(), Failure> {
    let data_sets = data_sets(problem, seed);
    let mut options = PlanOptions::default();
    loop {
        let checker = Checker::new(backend, problem, &options)?;
        checker.verify_all(&data_sets)?;
        options.candidate += 1;
        if options.candidate >= checker.plan.candidate_count() {
            return Ok(());
        }
    }
}

/// [`check`] on one set of data.
pub fn check_with(
    backend: &dyn Backend,
    problem: &ArrayProblem,
    options: &PlanOptions,
    data: &Data,
) -> Result<(), Failure> {
    check_inputs(backend, problem, options, &Inputs::new(problem, data))
}

/// [`check`] on the caller's own values.
pub fn check_inputs(
    backend: &dyn Backend,
    problem: &ArrayProblem,
    options: &PlanOptions,
    inputs: &Inputs,
) -> Result<(), Failure> {
    Checker::new(backend, problem, options)?.verify(inputs, true).map(drop)
}

/// [`check_inputs`], which also returns the results.
pub fn run(
    backend: &dyn Backend,
    problem: &ArrayProblem,
    inputs: &Inputs,
) -> Result<Outputs, Failure> {
    Checker::new(backend, problem, &PlanOptions::default())?.verify(inputs, true).map(Outputs)
}

/// Runs on wild offsets and unsorted keys. The plan may give any values, or refuse before it writes
/// any, but must stay inside its operands. `CopyBuffers` has no such promise, and is just checked.
pub fn check_malformed(
    backend: &dyn Backend,
    problem: &ArrayProblem,
    options: &PlanOptions,
    seed: u64,
) -> Result<(), Failure> {
    let checker = Checker::new(backend, problem, options)?;
    let mut inputs = Inputs::new(problem, &Data::new(seed));
    if *problem.algorithm() == Algorithm::CopyBuffers {
        return checker.verify(&inputs, false).map(drop);
    }
    inputs.malform();
    let before = checker.poisoned(&inputs, POISONS[0]);
    let outcome = match checker.run(&inputs, &before, &[], NAN_BYTE) {
        Err(Fault::Refused(Error::Invalid(_))) => Ok(()),
        outcome => outcome.map(drop),
    };
    outcome.map_err(|fault| checker.fail(fault, &inputs))
}

/// The results of a run.
pub struct Outputs(Vec<Items>);

impl Outputs {
    /// An output's elements, one row after another. Those left unwritten are arbitrary.
    ///
    /// # Panics
    /// If the problem has no such output, of that type.
    pub fn get<T: Element>(&self, role: Role) -> Vec<T> {
        let items = find(&self.0, role).filter(|items| items.dtype == T::DTYPE);
        let bytes = &items.expect("an output of this type").bytes;
        let read = |element: &[u8]| match T::DTYPE {
            DType::Bool if element[0] > 1 => T::default(),
            // SAFETY: the bytes are as many as `T` has, and are valid for it.
            _ => unsafe { element.as_ptr().cast::<T>().read_unaligned() },
        };
        bytes.chunks(size_of::<T>()).map(read).collect()
    }
}

fn data_sets(problem: &ArrayProblem, seed: u64) -> [Inputs; 3] {
    use Distribution::{Constant, Few, Reversed, Skewed, Sorted, Special, Uniform};
    let mut rng = Rng::with_seed(seed);
    let other =
        [Special, Special, Special, Special, Sorted, Reversed, Constant, Skewed][rng.usize(..8)];
    [other, Few(rng.u32(2..10)), Uniform]
        .map(|distribution| Inputs::new(problem, &Data { distribution, ..Data::new(rng.u64(..)) }))
}

/// What outputs hold before each of two runs. Neither is a likely result, as 0 or -1 would be.
pub(super) const POISONS: [u8; 2] = [0xcb, 0x5d];

struct Checker<'a> {
    backend: &'a dyn Backend,
    problem: &'a ArrayProblem,
    /// The problem, with the operands that it reaches through addresses added.
    model: ArrayProblem,
    options: PlanOptions,
    plan: Box<dyn Executable>,
}

impl<'a> Checker<'a> {
    fn new(
        backend: &'a dyn Backend,
        problem: &'a ArrayProblem,
        options: &PlanOptions,
    ) -> Result<Self, Failure> {
        let fail = |fault: Fault, plan: &str| Failure::new(fault, &describe(problem), 0, plan);
        let plan = (backend.plan(&Problem::Array(problem.clone()), options))
            .map_err(|error| fail(error.into(), &format!("none for {options:?}")))?;
        check_workspace(problem, &*plan).map_err(|fault| fail(fault, &plan.explain()))?;
        Ok(Self { backend, problem, model: with_pools(problem), options: *options, plan })
    }

    fn fail(&self, fault: Fault, Inputs { data, scalars, .. }: &Inputs) -> Failure {
        let scalars: Vec<_> = scalars.iter().take(8).map(ToString::to_string).collect();
        let context =
            format!("{}\n{data:?}\nscalars: {}", describe(self.problem), scalars.join(", "));
        let plan = format!("{}\noptions: {:?}", self.plan.explain(), self.options);
        Failure::new(fault, &context, data.seed, &plan)
    }

    fn verify_all(&self, data_sets: &[Inputs]) -> Result<(), Failure> {
        let is_last = (1..).map(|number| number == data_sets.len());
        data_sets
            .iter()
            .zip(is_last)
            .try_for_each(|(inputs, last)| self.verify(inputs, last).map(drop))
    }

    /// Returns the outputs. To be `thorough` is to run again, and in place.
    fn verify(&self, inputs: &Inputs, thorough: bool) -> Result<Vec<Items>, Failure> {
        self.find_fault(inputs, thorough).map_err(|fault| self.fail(fault, inputs))
    }

    fn find_fault(&self, inputs: &Inputs, thorough: bool) -> Result<Vec<Items>, Fault> {
        // Items that a layout broadcasts share one place, which keeps the last of them.
        let settle =
            |(items, operand): (&Items, _)| Items::from_image(operand, &items.to_image(operand, 0));
        let settled: Vec<_> = inputs.items.iter().zip(self.model.stated().0).map(settle).collect();
        let before = self.poisoned(inputs, POISONS[0]);
        let first = self.run(inputs, &before, &[], NAN_BYTE)?;
        let expected = solve(&self.model, &settled, &before, &inputs.scalars)?;
        compare(&expected, &before, &first, "")?;
        if !thorough {
            return Ok(first);
        }
        let before = self.poisoned(inputs, POISONS[1]);
        let second = self.run(inputs, &before, &[], 0)?;
        compare(&expected, &before, &second, ", on a second run")?;
        same_bits(&expected, &first, &second)?;
        for in_place in self.places() {
            let mut before = before.clone();
            for &(input, output) in &in_place {
                before[output].bytes.clone_from(&settled[input].bytes);
            }
            let updated = (!inputs.present.is_empty())
                .then(|| solve(&self.model, &settled, &before, &inputs.scalars))
                .transpose()?;
            let results = self.run(inputs, &before, &in_place, GUARD_BYTE)?;
            let when = format!(", with these inputs and outputs in place: {in_place:?}");
            compare(updated.as_ref().unwrap_or(&expected), &before, &results, &when)?;
        }
        Ok(first)
    }

    fn poisoned(&self, inputs: &Inputs, poison: u8) -> Vec<Items> {
        if !inputs.present.is_empty() {
            return inputs.present.clone();
        }
        let mut outputs: Vec<_> = self.model.stated().1.iter().map(Items::zeros).collect();
        outputs.iter_mut().for_each(|output| output.bytes.fill(poison));
        outputs
    }

    /// Sets of inputs that may be outputs: each pair by itself, and then all together.
    fn places(&self) -> Vec<Vec<(usize, usize)>> {
        let (inputs, outputs) = self.problem.stated();
        let fits = |&(input, output): &(usize, usize)| {
            let [from, to] = [&inputs[input], &outputs[output]];
            let layouts = [from, to].map(element_layout);
            let placed =
                |operand: &Operand, layout| Placed { address: 0, dtype: operand.dtype, layout };
            self.problem.allows_in_place(input, output)
                && from.role == to.role
                && from.alignment <= to.alignment
                && placed(from, &layouts[0]).coincides_with(&placed(to, &layouts[1]))
        };
        let pairs = (0..inputs.len())
            .flat_map(|input| (0..outputs.len()).map(move |output| (input, output)));
        let all: Vec<_> = pairs.filter(fits).collect();
        let each = all.iter().map(|&pair| vec![pair]);
        each.chain((all.len() > 1).then(|| all.clone())).collect()
    }

    /// Runs once over outputs that hold `before`, and returns what they hold afterwards.
    fn run(
        &self,
        inputs: &Inputs,
        before: &[Items],
        in_place: &[(usize, usize)],
        workspace_poison: u8,
    ) -> Result<Vec<Items>, Fault> {
        let place = |operands: &'_ [Operand], filler| {
            let region = |operand: &Operand| {
                Region::of_items(self.backend, operand, operand.alignment, filler)
            };
            operands.iter().map(region).collect::<Result<Vec<_>, _>>()
        };
        let (from, to) = self.model.stated();
        let (sources, targets) = (place(from, NAN_BYTE)?, place(to, GUARD_BYTE)?);
        let mut given = inputs.items.clone();
        if *self.problem.algorithm() == Algorithm::CopyBuffers {
            for (role, pool) in [(Role::Begins, &sources[3]), (Role::Targets, &targets[0])] {
                let items = &mut given[self.problem.input(role).index];
                let (offsets, base) = (items.clone(), pool.pointer().expose_provenance() as i128);
                items.set_integers((0..offsets.count).map(|index| base + offsets.integer(index)));
            }
        }
        let load = |regions: &[Region<'_>], items: &[Items], operands: &[Operand], filler| {
            let images =
                items.iter().zip(operands).map(|(items, operand)| items.to_image(operand, filler));
            let loaded =
                images.zip(regions).map(|(image, region)| region.fill(&image).map(|()| image));
            loaded.collect::<Result<Vec<_>, _>>()
        };
        let images = load(&sources, &given, from, NAN_BYTE)?;
        load(&targets, before, to, GUARD_BYTE)?;
        let workspace =
            Region::scratch(self.backend, self.plan.workspace_size(), WORKSPACE_ALIGNMENT)?;
        workspace.fill(&[workspace_poison; 4096])?;

        let mut reads: Vec<_> =
            sources.iter().map(|region| region.pointer().cast_const()).collect();
        let writes: Vec<_> = targets.iter().map(Region::pointer).collect();
        in_place.iter().for_each(|&(input, output)| reads[input] = writes[output]);
        let arguments = Arguments {
            inputs: &reads[..self.problem.inputs().len()],
            outputs: &writes[..self.problem.outputs().len()],
            scalars: &inputs.scalars,
            workspace: workspace.pointer(),
        };
        self.problem.check_arguments(&arguments)?;
        // SAFETY: the arguments are checked, and the regions were made for this problem and plan.
        let outcome = unsafe { self.plan.run(&Stream::default(), &arguments) };

        let damaged = |byte, place: String| Fault::if_written(byte, place);
        damaged(workspace.damaged_guard()?, "outside the workspace".into())?;
        let (mut image, mut results) = (Vec::new(), Vec::new());
        for ((region, loaded), Operand { role, .. }) in sources.iter().zip(&images).zip(from) {
            region.read(&mut image)?;
            let changed = image.iter().zip(loaded).position(|(now, then)| now != then);
            let byte = region.damaged_guard()?.or(changed.map(|byte| byte as isize));
            damaged(byte, format!("of the input's {role}"))?;
        }
        for (region, operand @ Operand { role, .. }) in targets.iter().zip(to) {
            region.read(&mut image)?;
            damaged(region.damaged_guard()?, format!("outside the output's {role}"))?;
            damaged(region.damaged_gap(&image), format!("in a gap of the output's {role}"))?;
            results.push(Items::from_image(operand, &image));
        }
        match outcome {
            Err(error) if results.iter().zip(before).any(|(now, then)| now.bytes != then.bytes) => {
                Err(Fault::Wrong(format!("an output was written before the refusal: {error}")))
            }
            outcome => Ok(outcome.map(|()| results)?),
        }
    }
}

pub(super) fn check_workspace(problem: &ArrayProblem, plan: &dyn Executable) -> Result<(), Fault> {
    Fault::if_over(plan, problem.workspace_limit())
}

fn compare(
    expected: &[Expected],
    before: &[Items],
    actual: &[Items],
    when: &str,
) -> Result<(), Fault> {
    let mut outputs = expected.iter().zip(before).zip(actual);
    let objection =
        outputs.find_map(|((expected, before), actual)| expected.objection(before, actual));
    objection.map_or(Ok(()), |what| Err(Fault::Wrong(what + when)))
}

fn same_bits(expected: &[Expected], first: &[Items], second: &[Items]) -> Result<(), Fault> {
    for ((expected, first), second) in expected.iter().zip(first).zip(second) {
        let differs = |&index: &usize| {
            !matches!(expected.demands[index], Demand::Unwritten | Demand::Anything)
                && first.item(index) != second.item(index)
        };
        if let Some(index) = (0..first.count).find(differs) {
            let (role, first, second) = (first.role, first.show(index), second.show(index));
            return Err(Fault::Wrong(format!(
                "item {index} of the output's {role} differs between two runs: {first}, then {second}"
            )));
        }
    }
    Ok(())
}

/// Everything needed to state the problem again.
fn describe(problem: &ArrayProblem) -> String {
    let (inputs, outputs) = problem.stated();
    let operands =
        inputs.iter().map(|one| ("input", one)).chain(outputs.iter().map(|one| ("output", one)));
    let lines = operands.map(|(side, Operand { role, dtype, width, layout, alignment })| {
        format!("\n  {side} {role}: {width} {dtype}, {layout}, aligned to {alignment}")
    });
    format!("{problem}: {:?}{}", problem.algorithm(), lines.collect::<String>())
}
