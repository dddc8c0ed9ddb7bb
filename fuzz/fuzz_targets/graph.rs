//! A graph in wootz's or hipDNN's JSON.

#![no_main]

use wootz::graph::{Graph, Options};
use wootz_fuzz::{CPU, is_small, saved, zeros};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(graph) = Graph::load(saved(bytes)) else { return };
    let Ok(plan) = graph.compile(&CPU, &Options::new()) else { return };
    assert!(!plan.to_string().is_empty());
    let is_quick = plan.arena_size() < 1 << 20 && plan.outputs().all(|(_, spec)| is_small(spec));
    if let Some(inputs) = zeros(plan.inputs().map(|(_, spec)| spec)).filter(|_| is_quick) {
        let _ = plan.run(CPU.stream(), &Vec::from_iter(inputs.iter().map(wootz::Tensor::view)));
    }
});
