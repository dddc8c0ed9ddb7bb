//! Subscripts on the first line, and on each later line an operand's extents.

#![no_main]

use wootz::{DType, Operation, Spec};
use wootz_fuzz::{CPU, is_small, zeros};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let operation = Operation::einsum(lines.next().unwrap_or_default());
    let spec = |line: &str| {
        let shape = Vec::from_iter(line.split(' ').filter_map(|extent| extent.parse().ok()));
        Spec::new(DType::F32, &shape).ok()
    };
    let specs = Vec::from_iter(lines.filter_map(spec));
    let Ok(plan) = operation.plan(&CPU, &specs) else { return };
    assert!(!plan.to_string().is_empty());
    if let Some(inputs) =
        zeros(&specs).filter(|_| is_small(plan.output()) && plan.operations() < 1e6)
    {
        let views = Vec::from_iter(inputs.iter().map(wootz::Tensor::view));
        assert_eq!(plan.run(CPU.stream(), &views).unwrap().shape(), plan.output().shape());
    }
});
