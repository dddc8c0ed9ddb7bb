//! The map and reduce engines against the reference, and the thread team's promises.

#[cfg(feature = "array")]
mod closures;
#[cfg(all(feature = "array", feature = "nn"))]
mod differential;
mod map;
mod reduce;
pub(crate) mod scaling;
#[cfg(feature = "array")]
mod scan;
mod threads;

use fastrand::Rng;
use wootz_core::tensor::TensorProblem;
use wootz_core::{
    Allocation, Arguments, Backend, Element, HostAllocation, PlanOptions, Problem, Scalar, Stream,
};
use wootz_reference::check_every_candidate;
use wootz_reference::problems::Limits;

use crate::hardware::Caches;
use crate::{Cpu, CpuOptions, Isa};

/// These make problems of a few thousand terms prefetch, stream and go round every loop.
pub(crate) const TINY: Caches = Caches { l1: 1 << 10, l2: 4 << 10, l3: 8 << 10 };
pub(crate) const TYPICAL: Caches = Caches { l1: 32 << 10, l2: 1 << 20, l3: 8 << 20 };

pub(crate) fn cpu(isa: Isa, threads: usize, caches: Caches) -> Cpu {
    let options = CpuOptions { threads: Some(threads), max_isa: Some(isa), pool: None };
    Cpu::new(options).unwrap().with_caches(caches)
}

pub(crate) fn explain(cpu: &Cpu, problem: &TensorProblem) -> String {
    cpu.plan(&Problem::Tensor(problem.clone()), &PlanOptions::default()).unwrap().explain()
}

/// Checks random problems, each on the next instruction set, thread count and size of caches.
fn check_random(draw: fn(&mut Rng, &Limits) -> TensorProblem, count: u64, max_terms: usize) {
    let cpus = |isa| [cpu(isa, 3, TINY), cpu(isa, 1, TINY), cpu(isa, 2, TYPICAL)];
    let cpus: Vec<_> = Isa::available().flat_map(cpus).collect();
    let limits = Limits { max_terms, ..Limits::default() };
    for (seed, cpu) in (0..count).zip(cpus.iter().cycle()) {
        check_every_candidate(cpu, &draw(&mut Rng::with_seed(seed), &limits), seed).unwrap();
    }
}

/// The result of a problem with packed operands, when its first scalar is 1.
fn compute<T: Element>(
    cpu: &Cpu,
    problem: &TensorProblem,
    options: PlanOptions,
    input: &[T],
) -> Vec<T> {
    assert_eq!(problem.inputs()[0].layout.span().len(), input.len());
    let plan = cpu.plan(&Problem::Tensor(problem.clone()), &options).unwrap();
    let workspace = HostAllocation::new(plan.workspace_size()).unwrap();
    let mut output = vec![T::default(); problem.output().layout.len()];
    let arguments = Arguments {
        inputs: &[input.as_ptr().cast()],
        outputs: &[output.as_mut_ptr().cast()],
        scalars: &[Scalar::ONE],
        workspace: workspace.pointer(),
    };
    // SAFETY: the buffers have the sizes of the operands and the workspace.
    unsafe { plan.run(&Stream::default(), &arguments) }.unwrap();
    output
}
