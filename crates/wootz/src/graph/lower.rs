//! From nodes to steps over blocks of memory. Layouts are chosen here, and views become strides.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_core::tensor::{Formula, TensorProblem};
use wootz_core::{Executable, Expr, Problem};

use super::builder::{Node, Port};
use super::constant::{Form, Storage};
use super::op::Kind;
use super::{Constant, Fill, Fragment, Graph, Value};
use crate::device::Shared;
use crate::nn::recipe::{Layer, Product};
use crate::nn::{Activation, IndexCheck};
use crate::spec::ALLOCATION_ALIGNMENT;
use crate::steps::views::{in_order, packed};
use crate::steps::{Base, Lowered, Place, Slot, Steps};
use crate::{BinaryOp, Layout, Result, Scalar, Spec, UnaryOp};

/// Where a block of memory is. In a schedule, a place's base is `Base::Input` of a block's index.
#[allow(clippy::large_enum_variant, reason = "it lasts only while compiling")]
pub(super) enum Home {
    Input(usize),
    Output(usize),
    /// Without a form, as it is.
    Constant(Arc<Constant>, Option<Form>),
    Arena,
}

pub(super) struct Block {
    pub home: Home,
    pub bytes: usize,
}

#[allow(clippy::large_enum_variant, reason = "most are the large one")]
pub(super) enum Work {
    Problem(Problem),
    /// With whether a GPU may record it.
    Plugin(Arc<dyn Executable>, bool),
}

pub(super) struct Step {
    pub work: Work,
    pub inputs: Vec<Place>,
    pub outputs: Vec<Place>,
    pub scalars: Vec<Scalar>,
    /// The names and the operations of the nodes that it computes.
    pub nodes: Vec<(Arc<str>, String)>,
    /// Whether rounding to its output's type is part of its meaning.
    pub rounds: bool,
}

pub(super) struct Schedule {
    pub blocks: Vec<Block>,
    pub steps: Vec<Step>,
    /// Each with the step that packs its indices. They run after the others.
    pub checks: Vec<(IndexCheck, Step)>,
    /// Each with where the steps find it.
    pub inputs: Vec<(Port, Slot)>,
    pub outputs: Vec<(Port, Slot)>,
}

pub(super) fn block(place: &Place) -> usize {
    let (Base::Input(block) | Base::Output(block)) = place.0 else {
        unreachable!("it was relocated")
    };
    block
}

struct Lowering<'a> {
    graph: &'a Graph,
    device: &'a Shared,
    /// Whether the plan will run often enough to pay for putting weights in a better form.
    packs: bool,
    slots: FxHashMap<Value, Slot>,
    schedule: Schedule,
}

impl Schedule {
    pub fn new(
        graph: &Graph,
        inputs: &[Port],
        outputs: &[Port],
        device: &Shared,
        packs: bool,
    ) -> Result<Self> {
        let schedule =
            Self { blocks: vec![], steps: vec![], checks: vec![], inputs: vec![], outputs: vec![] };
        let mut this = Lowering { graph, device, packs, slots: FxHashMap::default(), schedule };
        for (position, port) in inputs.iter().enumerate() {
            let slot = this.port(port, Home::Input(position))?;
            this.slots.insert(port.value, slot.clone());
            this.schedule.inputs.push((port.clone(), slot));
        }
        for node in graph.needed_for(outputs.iter().map(|port| port.value)) {
            let node = &graph.nodes[node];
            this.node(node).map_err(|error| error.within(node))?;
        }
        for (position, port) in outputs.iter().enumerate() {
            let (from, to) = (this.slot(port.value), this.port(port, Home::Output(position))?);
            this.copy(
                &from,
                &to,
                graph.producer(port.value).filter(|node| matches!(node.kind, Kind::View(_))),
            )?;
            this.schedule.outputs.push((port.clone(), to));
        }
        Ok(this.schedule)
    }
}

impl Lowering<'_> {
    /// A GPU's recording has fixed addresses, so its inputs and outputs pass through the arena.
    fn port(&mut self, port: &Port, home: Home) -> Result<Slot> {
        let given = Slot::new(Base::Workspace, &port.spec, &self.device.info);
        if self.device.is_host() {
            let place = self.block(home, 0);
            return Ok(Slot { place, ..given });
        }
        Ok(self
            .room(&Spec::strided(given.dtype, packed(given.shape(), Some(&given))?), Home::Arena))
    }

    fn block(&mut self, home: Home, bytes: usize) -> Place {
        self.schedule.blocks.push(Block { home, bytes });
        Place(Base::Input(self.schedule.blocks.len() - 1), 0)
    }

    /// `spec` is dense.
    fn room(&mut self, spec: &Spec, home: Home) -> Slot {
        let slot =
            Slot::new(Base::Workspace, &spec.clone().at(ALLOCATION_ALIGNMENT), &self.device.info);
        Slot { place: self.block(home, spec.span_bytes()), ..slot }
    }

    fn slot(&mut self, value: Value) -> Slot {
        if let Some(slot) = self.slots.get(&value) {
            return slot.clone();
        }
        let constant =
            self.graph.constant_of(value).expect("other values were lowered before their readers");
        let slot = self.room(&constant.spec, Home::Constant(constant.clone(), None));
        self.slots.insert(value, slot.clone());
        slot
    }

    fn constant_at(&self, place: &Place) -> Option<&Arc<Constant>> {
        let Home::Constant(constant, None) = &self.schedule.blocks[block(place)].home else {
            return None;
        };
        Some(constant)
    }

    fn push(&mut self, lowered: Lowered, scalars: Vec<Scalar>, node: Option<&Node>) {
        let is_empty = match &lowered.problem {
            Problem::Tensor(problem) => problem.output().layout.is_empty(),
            Problem::Nn(problem) => problem.is_empty(),
            Problem::Array(_) => false,
        };
        if !is_empty {
            let step = self.step(lowered, scalars, node);
            self.schedule.steps.push(step);
        }
    }

    fn step(&self, lowered: Lowered, scalars: Vec<Scalar>, node: Option<&Node>) -> Step {
        let Lowered { problem, inputs, outputs } = self.with_numbers(&lowered).unwrap_or(lowered);
        let rounds = node.is_some_and(|node| match node.kind {
            Kind::Cast(to) => !self.graph.dtype(node.inputs[0]).converts_safely_to(to),
            _ => false,
        });
        let nodes = Vec::from_iter(node.map(|node| (node.name.clone(), node.kind.name())));
        Step { work: Work::Problem(problem), inputs, outputs, scalars, nodes, rounds }
    }

    /// An element-wise step with the inputs that are one known number written into its formula.
    fn with_numbers(&self, step: &Lowered) -> Option<Lowered> {
        let Problem::Tensor(problem) = &step.problem else { return None };
        let Formula::Map { value } = problem.formula() else { return None };
        let (mut operands, mut inputs, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (operand, place) in problem.inputs().iter().zip(&step.inputs) {
            let is_single = |constant: &&Arc<Constant>| {
                operand.layout.span().len() == 1 && operand.dtype == constant.spec.dtype()
            };
            let number = self
                .constant_at(place)
                .filter(is_single)
                .and_then(|one| one.number(place.1 as usize));
            values.push(number.map_or(Expr::Input(inputs.len()), Expr::constant));
            if number.is_none() {
                operands.push(operand.clone());
                inputs.push(*place);
            }
        }
        if inputs.len() == step.inputs.len() {
            return None;
        }
        let is_real = problem.arithmetic().dtype().is_float();
        let value = value.with_inputs(|at| values[at].clone()).rewrite(&|node| match node {
            Expr::Binary(BinaryOp::Pow, x, y) if is_real => match (*x, *y) {
                (x, y) if y == Expr::constant(2.0) => x.activate(Activation::Square),
                (x, y) if y == Expr::constant(3.0) => {
                    x.clone().activate(Activation::Square).binary(BinaryOp::Mul, x)
                }
                (x, y) if y == Expr::constant(-1.0) => x.unary(UnaryOp::Rcp),
                (x, y) => x.binary(BinaryOp::Pow, y),
            },
            other => other,
        });
        let (output, precision) = (problem.output().clone(), problem.precision());
        let new = TensorProblem::new(operands, output, Formula::Map { value }, precision).ok()?;
        (new.arithmetic() == problem.arithmetic()).then(|| Lowered {
            problem: Problem::Tensor(new),
            inputs,
            outputs: step.outputs.clone(),
        })
    }

    /// Adds the steps that `add` makes.
    fn emit(
        &mut self,
        node: Option<&Node>,
        add: impl FnOnce(&mut Steps<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut steps = Steps::new(&self.device.info);
        add(&mut steps)?;
        steps.list.into_iter().for_each(|step| self.push(step, Vec::new(), node));
        Ok(())
    }

    fn copy(&mut self, from: &Slot, to: &Slot, node: Option<&Node>) -> Result<()> {
        self.emit(node, |steps| steps.copy(from, to))
    }

    fn row_major(&mut self, slot: &Slot, node: &Node) -> Result<Slot> {
        let spec = Spec::new(slot.dtype, slot.shape())?;
        if Spec::strided(slot.dtype, slot.layout.clone()).is_laid_out_like(&spec) {
            return Ok(slot.clone());
        }
        let copy = self.room(&spec, Home::Arena);
        self.copy(slot, &copy, Some(node)).map(|()| copy)
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let mut inputs = Vec::from_iter(node.inputs.iter().map(|&value| self.slot(value)));
        let outputs = match &node.kind {
            Kind::View(view) => {
                vec![view.of(&inputs[0]).or_else(|_| view.of(&self.row_major(&inputs[0], node)?))?]
            }
            Kind::Engine(taken) => {
                let outputs =
                    Vec::from_iter(taken.outputs.iter().map(|y| self.room(y, Home::Arena)));
                let inputs = inputs.iter().map(|x| Ok(self.row_major(x, node)?.place));
                let step = Step {
                    work: Work::Plugin(taken.executable.clone(), taken.can_be_recorded),
                    inputs: inputs.collect::<Result<_>>()?,
                    outputs: outputs.iter().map(|y| y.place).collect(),
                    scalars: Vec::new(),
                    nodes: taken.nodes.clone(),
                    rounds: true,
                };
                self.schedule.steps.push(step);
                outputs
            }
            kind => {
                let fragment = match kind.layer() {
                    Some((&Layer::Product(product), _)) => {
                        self.product(node, product, &mut inputs)?
                    }
                    _ => kind.fragment(&self.device.info, &specs(&inputs))?,
                };
                self.place(node, fragment, &inputs)?
            }
        };
        self.slots.extend(node.outputs.iter().copied().zip(outputs));
        Ok(())
    }

    /// Images come out with their channels last, and constant weights get the form that suits the
    /// device. `inputs` become those that the fragment numbers.
    fn product(&mut self, node: &Node, product: Product, inputs: &mut [Slot]) -> Result<Fragment> {
        let (device, y) = (&self.device.info, &self.graph.values[node.outputs[0].index].spec);
        let is_spatial = matches!(product, Product::Convolution | Product::Transposed);
        let rank = y.shape().len();
        let channels_last = Vec::from_iter([0].into_iter().chain(2..rank).chain([1]));
        let layout =
            if is_spatial { in_order(y.shape(), &channels_last)? } else { y.layout().clone() };
        let output = [Spec::strided(y.dtype(), layout).at(ALLOCATION_ALIGNMENT)];
        let lower = |kind: &Kind, inputs: &[Slot]| {
            let Kind::Nn(operation) = kind else { unreachable!("a product is a layer") };
            operation.fragment(device, &specs(inputs), Some(&output))
        };
        let w = inputs[1].clone();
        let is_plain = |constant: &&Arc<Constant>| {
            constant.spec.dtype() == w.dtype
                && (1..=w.layout.span().len()).contains(&w.layout.len())
        };
        let Some(constant) =
            self.constant_at(&w.place).filter(is_plain).filter(|_| self.packs).cloned()
        else {
            return lower(&node.kind, inputs);
        };
        if self.device.is_host() {
            let Ok(fragment) =
                lower(&node.kind.with_options(|options| options.packed = true), inputs)
            else {
                return lower(&node.kind, inputs);
            };
            inputs[1..].rotate_left(1);
            return Ok(fragment);
        }
        // The summed channels go fastest, but for a depthwise layer, where there is only one.
        let mut order = Vec::from_iter(0..w.rank());
        match product {
            Product::Linear => {}
            Product::Matmul => order.swap(w.rank() - 2, w.rank() - 1),
            Product::Convolution if w.shape()[1] > 1 => order[1..].rotate_left(1),
            Product::Convolution | Product::Transposed => order.rotate_left(1),
        }
        let layout: Layout = in_order(w.shape(), &order)?;
        let form = Form {
            offset: w.place.1,
            view: w.layout.clone(),
            storage: Storage::Dense(layout.clone()),
        };
        inputs[1] =
            self.room(&Spec::strided(w.dtype, layout), Home::Constant(constant, Some(form)));
        lower(&node.kind, inputs)
    }

    /// Gives a fragment's outputs and intermediate results their blocks, and adds its steps.
    fn place(&mut self, node: &Node, fragment: Fragment, inputs: &[Slot]) -> Result<Vec<Slot>> {
        let outputs = Vec::from_iter(fragment.outputs.iter().map(|y| self.room(y, Home::Arena)));
        let workspace = self.block(Home::Arena, fragment.reserved_bytes);
        for (fill, output) in fragment.fills.iter().zip(&outputs) {
            match *fill {
                Fill::Zeros => {
                    self.emit(Some(node), |steps| steps.map(Expr::constant(0.0), &[], output))?
                }
                Fill::Input(at) => self.copy(&inputs[at], output, Some(node))?,
                Fill::Positions => {
                    let positions = Constant::positions(output.layout.len())?;
                    let positions =
                        self.room(&positions.spec.clone(), Home::Constant(positions, None));
                    self.copy(&positions, output, Some(node))?;
                }
            }
        }
        let relocated = |mut step: Lowered, workspace: Place| {
            for Place(base, offset) in step.inputs.iter_mut().chain(&mut step.outputs) {
                let start = match *base {
                    Base::Input(at) => inputs[at].place,
                    Base::Output(at) => outputs[at].place,
                    Base::Workspace => workspace,
                };
                (*base, *offset) = (start.0, offset.wrapping_add(start.1));
            }
            step
        };
        for (step, scalars) in fragment.steps {
            self.push(relocated(step, workspace), scalars, Some(node));
        }
        for (check, mut copy) in fragment.checks {
            copy.outputs[0].1 = 0;
            let copy = relocated(copy, self.block(Home::Arena, check.bytes()));
            let copy = self.step(copy, Vec::new(), Some(node));
            self.schedule.checks.push((check, copy));
        }
        Ok(outputs)
    }
}

fn specs(slots: &[Slot]) -> Vec<Spec> {
    slots
        .iter()
        .map(|slot| Spec::strided(slot.dtype, slot.layout.clone()).at(slot.alignment))
        .collect()
}
