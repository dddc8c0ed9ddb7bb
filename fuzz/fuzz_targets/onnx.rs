//! A model, which runs on zeros.

#![no_main]

use wootz::Spec;
use wootz::graph::Options;
use wootz::onnx::{Extent, Model, Port};
use wootz_fuzz::{CPU, is_small, zeros};

fn spec(port: &Port) -> Option<Spec> {
    let extent = |extent: &Extent| if let Extent::Fixed(extent) = extent { *extent } else { 2 };
    Spec::new(port.dtype()?, &Vec::from_iter(port.shape()?.iter().map(extent))).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes, &CPU, &Options::new()) else { return };
    let Some(tensors) = zeros(&Vec::from_iter(model.inputs().iter().filter_map(spec))) else {
        return;
    };
    let names = model.inputs().iter().map(Port::name);
    let inputs = Vec::from_iter(names.zip(tensors.iter().map(wootz::Tensor::view)));
    let Ok(plan) = model.plan(CPU.stream(), &inputs) else { return };
    if plan.arena_size() < 1 << 20 && plan.outputs().all(|(_, spec)| is_small(spec)) {
        let _ = model.run(CPU.stream(), &inputs);
    }
});
