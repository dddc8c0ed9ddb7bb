//! Graphs: against a naive evaluator, what is fused, memory, files, plugins and refusals.

mod files;
mod fusion;
mod hipdnn;
mod memory;
#[cfg(feature = "onnx")]
mod onnx;
mod plugins;
mod random;
mod runs;

use fastrand::Rng;
use wootz::graph::{Graph, Op, Options, Plan, Value};
use wootz::{DType, Device, Spec};

use crate::support::{Array, Rig, views};

/// A graph with data for its inputs, whose mistakes are panics.
struct Bench {
    graph: Graph,
    inputs: Vec<Array>,
    rng: Rng,
    dtype: DType,
}

impl Bench {
    fn new(dtype: DType) -> Self {
        Self { graph: Graph::new(), inputs: Vec::new(), rng: Rng::with_seed(1), dtype }
    }

    fn random(&mut self, shape: &[usize]) -> Array {
        let values =
            Vec::from_iter((0..shape.iter().product()).map(|_| self.rng.f64() * 2.0 - 1.0));
        Array::new(self.dtype, shape, values)
    }

    fn input(&mut self, shape: &[usize]) -> Value {
        let data = self.random(shape);
        self.given(data)
    }

    fn given(&mut self, data: Array) -> Value {
        let spec = Spec::new(data.spec().dtype(), data.shape()).unwrap();
        self.inputs.push(data);
        self.graph.input(&format!("x{}", self.inputs.len() - 1), &spec).unwrap()
    }

    fn weights(&mut self, shape: &[usize]) -> Value {
        let data = self.random(shape);
        self.known(&data)
    }

    fn known(&mut self, data: &Array) -> Value {
        self.graph.constant("w", &data.upload(Device::cpu().unwrap().stream()).view()).unwrap()
    }

    fn number(&mut self, number: f64) -> Value {
        self.graph.scalar(number, self.dtype).unwrap()
    }

    #[track_caller]
    fn apply(&mut self, op: impl Into<Op>, inputs: &[Value]) -> Value {
        self.graph.apply(op, inputs).unwrap()
    }

    #[track_caller]
    fn with(&mut self, op: impl Into<Op>, x: Value, number: f64) -> Value {
        let number = self.number(number);
        self.apply(op, &[x, number])
    }

    fn output(&mut self, value: Value) {
        self.graph.output(&format!("y{}", self.graph.outputs().len()), value).unwrap();
    }

    #[track_caller]
    fn run(&self, rig: &Rig, options: &Options) -> (Plan, Vec<Array>) {
        let plan = self.graph.compile(&rig.device, options).unwrap();
        let outputs = plan.run(rig.stream(), &views(&rig.upload(&self.inputs))).unwrap();
        (plan, outputs.iter().map(Array::download).collect())
    }

    /// Each node by itself, on the reference back end.
    fn unfused(&self) -> Vec<Array> {
        self.run(&Rig::reference().unwrap(), &Options::new().knob("wootz.fuse", 0)).1
    }
}

/// Each element is within `tolerance` times the largest expected one.
#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, context: impl std::fmt::Display) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    let bound = tolerance * expected.iter().fold(0.0, |top: f64, x| top.max(x.abs()));
    for (at, (got, wanted)) in actual.iter().zip(expected).enumerate() {
        assert!(
            got == wanted || (got - wanted).abs() <= bound,
            "element {at} is {got}, not {wanted}\n{context}"
        );
    }
}
