//! Joins two steps where one writes what only the other reads, element for element.
//!
//! An element-wise step goes into the formula of a later element-wise step or the terms of a
//! reduction. Or it goes into the epilogue of an earlier contraction, convolution or reduction. A
//! plain copy goes into any step, which then writes to the copy's target.

use wootz_core::nn::{self, NnProblem, Primitive, Role};
use wootz_core::tensor::{Formula, Label, MAX_INPUTS, Operand, TensorProblem};
use wootz_core::{Arithmetic, Expr, Problem};

use super::lower::{Home, Schedule, Step, Work, block};
use crate::steps::{Place, Slot};
use crate::{BinaryOp, DType, Layout};

/// Keeps kernels' text and registers small, and fusion's time linear.
const LARGEST_FORMULA: usize = 64;
/// A formula is a tree, so a value that is read twice is computed twice, if it is no larger.
const LARGEST_REPEAT: usize = 7;

#[derive(Clone, Copy, Default)]
struct Usage {
    readers: usize,
    writers: usize,
    last_writer: usize,
}

pub(super) fn fuse(schedule: &mut Schedule) {
    let mut usage = vec![Usage::default(); schedule.blocks.len()];
    let count = |usage: &mut [Usage], step: &Step, change: isize| {
        for read in blocks(&step.inputs) {
            usage[read].readers = usage[read].readers.wrapping_add_signed(change);
        }
    };
    for (index, step) in schedule.steps.iter().enumerate() {
        count(&mut usage, step, 1);
        for written in step.outputs.iter().map(block) {
            (usage[written].writers, usage[written].last_writer) =
                (usage[written].writers + 1, index);
        }
    }
    schedule.checks.iter().for_each(|(_, copy)| count(&mut usage, copy, 1));

    let mut steps = Vec::<Option<Step>>::new();
    for mut reader in std::mem::take(&mut schedule.steps) {
        loop {
            // The earlier step moves down to the later, so what it reads must not change meanwhile.
            let writer_of = |passed: usize| {
                let Usage { readers: 1, writers: 1, last_writer: at } = usage[passed] else {
                    return None;
                };
                let writer = steps.get(at)?.as_ref().filter(|writer| writer.outputs.len() == 1)?;
                let is_settled = |input| {
                    usage[block(input)].writers == 0 || usage[block(input)].last_writer < at
                };
                let is_private = matches!(schedule.blocks[passed].home, Home::Arena);
                (is_private && writer.inputs.iter().all(is_settled)).then_some((at, writer))
            };
            let mut writers =
                Vec::from_iter(blocks(&reader.inputs).into_iter().filter_map(writer_of));
            writers.sort_by_key(|&(at, _)| std::cmp::Reverse(at));
            let first = |join: fn(&Step, &Step) -> Option<Step>| {
                writers.iter().find_map(|&(at, writer)| Some((at, join(writer, &reader)?)))
            };
            let Some((at, mut joined)) = first(into_reader).or_else(|| first(into_writer)) else {
                break;
            };
            let writer = steps[at].take().expect("it was just joined");
            [&writer, &reader].into_iter().for_each(|step| count(&mut usage, step, -1));
            count(&mut usage, &joined, 1);
            joined.nodes = writer.nodes;
            joined.nodes.append(&mut reader.nodes);
            reader = joined;
        }
        steps.push(Some(reader));
    }
    schedule.steps = steps.into_iter().flatten().collect();
}

fn blocks(places: &[Place]) -> Vec<usize> {
    let mut blocks = Vec::from_iter(places.iter().map(block));
    blocks.sort_unstable();
    blocks.dedup();
    blocks
}

fn tensor_problem(step: &Step) -> Option<&TensorProblem> {
    let Work::Problem(Problem::Tensor(problem)) = &step.work else { return None };
    Some(problem)
}

/// A copy may name another type of the same size, to keep the bits of a NaN.
fn is_copy(problem: &TensorProblem) -> bool {
    *problem.formula() == Formula::Map { value: Expr::Input(0) }
        && problem.inputs()[0].dtype == problem.output().dtype
}

fn size(expr: &Expr) -> usize {
    let mut nodes = 0;
    expr.visit(&mut |_| nodes += 1);
    nodes
}

/// The axes that a tensor problem's operands are seen over.
struct Space(Vec<(Label, usize)>);

impl Space {
    fn slot(&self, operand: &Operand, place: Place) -> Option<Slot> {
        let stride = |&(label, _): &(Label, usize)| {
            let modes =
                operand.labels.iter().zip(operand.layout.shape()).zip(operand.layout.strides());
            modes
                .filter(|&((&own, &extent), _)| own == label && extent > 1)
                .map(|(_, stride)| stride)
                .sum()
        };
        let shape = Vec::from_iter(self.0.iter().map(|mode| mode.1));
        let layout = Layout::new(&shape, &Vec::from_iter(self.0.iter().map(stride))).ok()?;
        let is_inside =
            operand.labels.iter().all(|label| self.0.iter().any(|mode| mode.0 == *label));
        is_inside.then_some(Slot {
            place,
            dtype: operand.dtype,
            layout,
            alignment: operand.alignment,
        })
    }

    fn inputs(&self, problem: &TensorProblem, step: &Step) -> Vec<Option<Slot>> {
        problem
            .inputs()
            .iter()
            .zip(&step.inputs)
            .map(|(input, &place)| self.slot(input, place))
            .collect()
    }

    fn operand(&self, slot: &Slot) -> Operand {
        Operand::new(slot.dtype, slot.layout.clone(), self.0.iter().map(|mode| mode.0))
            .aligned_to(slot.alignment)
    }
}

/// `slot` has the shape of `from`, whose elements are those of `to`. Gives it the shape of `to`,
/// with each element where its partner is, if strides can.
fn transported(slot: &Slot, from: &Slot, to: &Slot) -> Option<Slot> {
    if from.place != to.place
        || from.layout.len() != to.layout.len()
        || from.dtype.size() != to.dtype.size()
    {
        return None;
    }
    let order = to.dense_order()?;
    let shape = Vec::from_iter(order.iter().map(|&axis| to.shape()[axis]));
    let sorted = slot.permuted(&from.dense_order()?).ok()?.viewed(&shape).ok()?;
    let mut strides = vec![0; to.rank()];
    order.iter().zip(sorted.layout.strides()).for_each(|(&axis, &stride)| strides[axis] = stride);
    Some(Slot { layout: Layout::new(to.shape(), &strides).ok()?, ..sorted })
}

/// The one way in which a step reads this block.
fn reading(slots: &[Option<Slot>], places: &[Place], passed: usize) -> Option<Slot> {
    let mut reads = slots.iter().zip(places).filter(|(_, place)| block(place) == passed);
    let first = reads.next()?.0;
    reads.all(|(other, _)| other == first).then(|| first.clone())?
}

/// What storing `value` as `dtype` and loading it again gives, unless that needs the store.
fn passed_on(value: &Expr, dtype: DType, arithmetic: Arithmetic, rounds: bool) -> Option<Expr> {
    match value {
        Expr::Binary(op, ..) if dtype == DType::Bool && op.is_comparison() => Some(value.clone()),
        _ if dtype == DType::Bool => {
            Some(value.clone().binary(BinaryOp::NotEqual, Expr::constant(0.0)))
        }
        _ => {
            (dtype == arithmetic.dtype() || !dtype.is_integral() && !rounds).then(|| value.clone())
        }
    }
}

/// Whether a step would compute the same in this arithmetic.
fn suits(problem: &TensorProblem, arithmetic: Arithmetic) -> bool {
    let mut is_logic =
        problem.inputs().iter().chain([problem.output()]).all(|x| x.dtype == DType::Bool);
    problem.formula().parts().1.visit(&mut |node| match node {
        Expr::Binary(op, ..) => {
            is_logic &= op.is_comparison() || matches!(op, BinaryOp::Min | BinaryOp::Max)
        }
        other => is_logic &= matches!(other, Expr::Input(_) | Expr::Constant(_)),
    });
    is_logic || is_copy(problem) || problem.arithmetic() == arithmetic
}

/// `expr` with these values for its inputs, of which `value` is the one that is passed on.
fn substituted(expr: &Expr, values: &[Expr], value: &Expr) -> Option<Expr> {
    let mut reads = 0;
    expr.visit(&mut |node| {
        reads += usize::from(matches!(node, Expr::Input(at) if values[*at] == *value))
    });
    let joined = (reads <= 1 || size(value) <= LARGEST_REPEAT)
        .then(|| expr.with_inputs(|at| values[at].clone()))?;
    (size(&joined) <= LARGEST_FORMULA).then_some(joined)
}

/// The inputs of a joined step. One that is known as a slot is shared by all who read that slot.
struct Inputs<T> {
    operands: Vec<T>,
    places: Vec<Place>,
    slots: Vec<Option<Slot>>,
}

impl<T> Inputs<T> {
    fn add(&mut self, operand: T, place: Place, slot: Option<Slot>) -> Expr {
        Expr::Input(
            self.slots.iter().position(|known| known.is_some() && *known == slot).unwrap_or_else(
                || {
                    self.operands.push(operand);
                    self.places.push(place);
                    self.slots.push(slot);
                    self.slots.len() - 1
                },
            ),
        )
    }
}

fn joined(
    problem: Problem,
    inputs: Vec<Place>,
    scalars: &Step,
    reader: &Step,
    rounds: bool,
) -> Step {
    let (outputs, scalars) = (reader.outputs.clone(), scalars.scalars.clone());
    Step { work: Work::Problem(problem), inputs, outputs, scalars, nodes: Vec::new(), rounds }
}

/// Puts an element-wise `writer` into the formula of an element-wise step or a reduction.
fn into_reader(writer: &Step, reader: &Step) -> Option<Step> {
    let (first, second) = (tensor_problem(writer)?, tensor_problem(reader)?);
    let Formula::Map { value } = first.formula() else { return None };
    if matches!(second.formula(), Formula::Contract { .. }) || is_copy(second) && !is_copy(first) {
        return None;
    }
    let (own, space) =
        (Space(first.kept().into()), Space([second.kept(), second.folded()].concat()));
    let (written, passed) =
        (own.slot(first.output(), writer.outputs[0])?, block(&writer.outputs[0]));
    let slots = space.inputs(second, reader);
    let read = reading(&slots, &reader.inputs, passed)
        .filter(|read| is_copy(first) || read.dtype == written.dtype)?;

    let mut inputs = Inputs { operands: Vec::new(), places: Vec::new(), slots: Vec::new() };
    let mut add = |slot: Option<Slot>| {
        let mut slot = transported(&slot?, &written, &read)?;
        if is_copy(first) {
            slot.dtype = read.dtype;
        }
        Some(inputs.add(space.operand(&slot), slot.place, Some(slot)))
    };
    let sources: Vec<_> =
        own.inputs(first, writer).into_iter().map(&mut add).collect::<Option<_>>()?;
    let mut value = value.with_inputs(|at| sources[at].clone());
    if !is_copy(first) {
        value = passed_on(&value, written.dtype, first.arithmetic(), writer.rounds)?;
    }
    let own_inputs = second.inputs().iter().zip(&reader.inputs).zip(slots);
    let values =
        Vec::from_iter(own_inputs.map(|((operand, &place), slot)| match block(&place) == passed {
            true => value.clone(),
            false => inputs.add(operand.clone(), place, slot),
        }));
    let (terms, last) = second.formula().parts();
    terms.iter().chain([last]).try_for_each(|expr| substituted(expr, &values, &value).map(drop))?;
    let formula = second.formula().map(|expr| expr.with_inputs(|at| values[at].clone()));
    let problem =
        TensorProblem::new(inputs.operands, second.output().clone(), formula, second.precision())
            .ok()?;
    let spans =
        problem.folded().iter().map(|mode| mode.1).product::<usize>() == second.term_count();
    (spans && [first, second].iter().all(|part| suits(part, problem.arithmetic())))
        .then(|| joined(Problem::Tensor(problem), inputs.places, reader, reader, reader.rounds))
}

/// An element-wise step, seen over the axes of the output that it reads.
struct Epilogue<'a> {
    problem: &'a TensorProblem,
    /// None for that output.
    inputs: Vec<Option<Slot>>,
    output: Slot,
}

impl<'a> Epilogue<'a> {
    fn new(reader: &'a Step, written: &Slot) -> Option<Self> {
        let problem =
            tensor_problem(reader).filter(|one| matches!(one.formula(), Formula::Map { .. }))?;
        let (space, passed) = (Space(problem.kept().into()), block(&written.place));
        let slots = space.inputs(problem, reader);
        let read = reading(&slots, &reader.inputs, passed)
            .filter(|read| is_copy(problem) || read.dtype == written.dtype)?;
        let moved = |slot: Option<Slot>| match slot? {
            slot if block(&slot.place) == passed => Some(None),
            slot => transported(&slot, &read, written).map(Some),
        };
        let mut output =
            transported(&space.slot(problem.output(), reader.outputs[0])?, &read, written)?;
        if is_copy(problem) {
            output.dtype = written.dtype;
        }
        Some(Self { problem, inputs: slots.into_iter().map(moved).collect::<Option<_>>()?, output })
    }

    /// Extends the expression `last` of `writer`, whose output it was.
    fn extend<T>(
        &self,
        last: &mut Expr,
        (writer, dtype, arithmetic): (&Step, DType, Arithmetic),
        inputs: &mut Inputs<T>,
        operand: impl Fn(&Slot) -> T,
    ) -> Option<()> {
        if is_copy(self.problem) {
            return Some(());
        }
        let value = passed_on(last, dtype, arithmetic, writer.rounds)?;
        let add = |slot: &Option<Slot>| match slot {
            Some(slot) => inputs.add(operand(slot), slot.place, Some(slot.clone())),
            None => value.clone(),
        };
        let values = Vec::from_iter(self.inputs.iter().map(add));
        *last = substituted(self.problem.formula().parts().1, &values, &value)?;
        (inputs.places.len() <= MAX_INPUTS).then_some(())
    }
}

/// Puts an element-wise `reader` into the epilogue of `writer`.
fn into_writer(writer: &Step, reader: &Step) -> Option<Step> {
    let (problem, inputs) = match &writer.work {
        Work::Problem(Problem::Tensor(problem)) if !is_copy(problem) => {
            into_tensor(problem, writer, reader)?
        }
        Work::Problem(Problem::Nn(problem)) => into_layer(problem, writer, reader)?,
        _ => return None,
    };
    let rounds = if is_copy(tensor_problem(reader)?) { writer.rounds } else { reader.rounds };
    Some(joined(problem, inputs, writer, reader, rounds))
}

fn into_tensor(
    first: &TensorProblem,
    writer: &Step,
    reader: &Step,
) -> Option<(Problem, Vec<Place>)> {
    let space = Space(first.kept().into());
    let epilogue = Epilogue::new(reader, &space.slot(first.output(), writer.outputs[0])?)?;
    let (mut formula, mut slots) = (first.formula().clone(), space.inputs(first, writer));
    if let Formula::Contract { .. } = formula {
        slots[..2].fill(None);
    }
    let mut inputs =
        Inputs { operands: first.inputs().to_vec(), places: writer.inputs.clone(), slots };
    let passed = (writer, first.output().dtype, first.arithmetic());
    epilogue.extend(formula.last_mut(), passed, &mut inputs, |slot| space.operand(slot))?;
    let problem = TensorProblem::new(
        inputs.operands,
        space.operand(&epilogue.output),
        formula,
        first.precision(),
    )
    .ok()?;
    [first, epilogue.problem]
        .iter()
        .all(|part| suits(part, problem.arithmetic()))
        .then_some((Problem::Tensor(problem), inputs.places))
}

fn into_layer(first: &NnProblem, writer: &Step, reader: &Step) -> Option<(Problem, Vec<Place>)> {
    let slot = |one: &nn::Operand, place| Slot {
        place,
        dtype: one.dtype,
        layout: one.layout.clone(),
        alignment: one.alignment,
    };
    let operand = |role, slot: &Slot| {
        nn::Operand::new(role, slot.dtype, slot.layout.clone()).aligned_to(slot.alignment)
    };
    let written = slot(&first.outputs()[0], writer.outputs[0]);
    let epilogue = Epilogue::new(reader, &written)?;
    // Layers' fast kernels write along the axis that they were given.
    let fastest = *written.dense_order()?.last().unwrap_or(&0);
    if written.layout.len() > 1 && epilogue.output.layout.strides()[fastest] != 1 {
        return None;
    }
    let extras = first.inputs().iter().zip(&writer.inputs);
    let slots =
        extras.map(|(one, &place)| (one.role == Role::Extra).then(|| slot(one, place))).collect();
    let mut inputs =
        Inputs { operands: first.inputs().to_vec(), places: writer.inputs.clone(), slots };
    let (mut primitive, mut converts) = (first.primitive().clone(), false);
    match &mut primitive {
        Primitive::Convolution(convolution) => {
            // The sums of bytes are `i32` whatever the epilogue's arithmetic.
            converts = (first.inputs()[0].dtype.is_integral() && written.dtype == DType::I32)
                && (convolution.epilogue == Expr::Accumulator
                    && epilogue.output.dtype == DType::F32)
                && *epilogue.problem.formula() == Formula::Map { value: Expr::Input(0) };
            if !converts {
                let passed = (writer, written.dtype, first.arithmetic());
                epilogue.extend(&mut convolution.epilogue, passed, &mut inputs, |x| {
                    operand(Role::Extra, x)
                })?;
            }
        }
        _ if is_copy(epilogue.problem) => {}
        _ => return None,
    }
    let output = operand(first.outputs()[0].role, &epilogue.output);
    let problem = NnProblem::new(primitive, inputs.operands, vec![output]).ok()?;
    (converts
        || problem.arithmetic() == first.arithmetic()
            && suits(epilogue.problem, problem.arithmetic()))
    .then_some((Problem::Nn(problem), inputs.places))
}
