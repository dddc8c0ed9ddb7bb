//! The steps of a layer's forward and backward passes.

use std::sync::LazyLock;

use wootz::{DType, Device, Layout, Operation, Result, Spec, nn};

use crate::measure::Step;

/// The axes of a packed tensor, from the slowest to the fastest.
pub type Order = Vec<usize>;

pub fn channels_first(rank: usize) -> Order {
    (0..rank).collect()
}

pub fn channels_last(rank: usize) -> Order {
    (0..rank).filter(|&axis| axis != 1).chain((rank > 1).then_some(1)).collect()
}

pub fn packed(dtype: DType, shape: &[usize], order: &[usize]) -> Result<Spec> {
    Ok(Spec::strided(dtype, Layout::in_order(shape, order)?))
}

/// Statistics, scales and shifts are never narrower than `f32`.
pub fn parameter(of: &Spec, shape: &[usize]) -> Result<Spec> {
    Spec::new(if of.dtype() == DType::F64 { DType::F64 } else { DType::F32 }, shape)
}

/// `y = alpha * y + beta * c`, where the two are alike.
pub fn blend(y: &Spec) -> Step {
    Step::Tensor(Operation::einsum("...").with_addend(), vec![y.clone(); 2], y.clone())
}

/// The steps of a case, or why it cannot run.
pub fn or_refused(steps: Result<Vec<Step>>) -> Vec<Step> {
    steps.unwrap_or_else(|error| vec![Step::Refused(error.to_string())])
}

/// A layer with its operands.
pub struct Layer {
    operation: nn::Operation,
    inputs: Vec<Spec>,
    /// The first is `y`.
    outputs: Vec<Spec>,
}

/// Planning for the CPU compiles nothing.
fn outputs_of(operation: &nn::Operation, inputs: &[Spec]) -> Result<Vec<Spec>> {
    static CPU: LazyLock<Option<Device>> = LazyLock::new(|| Device::cpu().ok());
    let cpu = CPU.clone().map_or_else(Device::cpu, Ok)?;
    Ok(operation.plan(&cpu, inputs)?.outputs().into())
}

impl Layer {
    /// `y` is laid out as the layer likes.
    pub fn new(operation: nn::Operation, inputs: Vec<Spec>) -> Result<Self> {
        Ok(Self { outputs: outputs_of(&operation, &inputs)?, operation, inputs })
    }

    pub fn with_order(mut self, order: &[usize]) -> Result<Self> {
        self.outputs[0] = packed(self.y().dtype(), self.y().shape(), order)?;
        Ok(self)
    }

    pub fn y(&self) -> &Spec {
        &self.outputs[0]
    }

    pub fn inference(&self) -> Step {
        Step::Layer(self.operation.clone(), self.inputs.clone(), self.outputs.clone())
    }

    /// It also gives what the gradient needs.
    pub fn training(&self) -> Result<Step> {
        let outputs = [&self.outputs[..], &self.kept()?].concat();
        Ok(Step::Layer(self.operation.clone().for_gradient(), self.inputs.clone(), outputs))
    }

    pub fn gradient(&self, of_inputs: &[usize]) -> Result<Step> {
        Ok(self.gradient_from(of_inputs, &self.kept()?))
    }

    /// For a layer whose gradient reads `y`.
    pub fn gradient_from_y(&self) -> Step {
        self.gradient_from(&[0], &self.outputs)
    }

    fn gradient_from(&self, of_inputs: &[usize], kept: &[Spec]) -> Step {
        let inputs = [&self.inputs, kept, &self.outputs].concat();
        let outputs = of_inputs.iter().map(|&at| self.inputs[at].clone());
        Step::Layer(self.operation.gradient(of_inputs), inputs, outputs.collect())
    }

    fn kept(&self) -> Result<Vec<Spec>> {
        let mut all = outputs_of(&self.operation.clone().for_gradient(), &self.inputs)?;
        Ok(all.split_off(self.outputs.len()))
    }
}
