//! Kernels on a real GPU.

use wootz_core::{ACTIVATIONS, Backend, DType, DeviceKind, Error, PlanOptions, Precision, Stream};
use wootz_gpu::Gpu;
use wootz_reference::check;
use wootz_reference::problems::activations;

use crate::{amd, in_parallel, kinds, skip};

pub fn card(test: &str) -> Option<Gpu> {
    let amd = |nvidia| Gpu::hip(0).map_err(|amd| format!("{nvidia}; {amd}"));
    Gpu::cuda(0).or_else(amd).inspect_err(|reason| skip(test, reason)).ok()
}

#[test]
fn every_kind_of_kernel_matches_the_reference() {
    let Some(gpu) = card("kernels on a card") else { return };
    let gpu = gpu.with_candidate_limit(kinds::EVERY_CANDIDATE);
    let mut all = match gpu.describe().kind {
        DeviceKind::Hip => amd::kinds_for(&gpu.describe().architecture),
        _ => kinds::portable(),
    };
    if matches!(&*gpu.describe().architecture, "sm_80" | "sm_90a") {
        all.extend(kinds::mma());
    }
    if gpu.describe().architecture == "sm_90a" {
        all.extend(kinds::hopper());
    }
    in_parallel(&all, |kind| check(&gpu, &kind.problem, &kind.options(&gpu), 1).unwrap());
}

#[test]
fn random_problems_match_the_reference() {
    let Some(gpu) = card("random problems on a card") else { return };
    in_parallel(&(1000..1400).collect::<Vec<_>>(), |&seed| {
        let (problem, options) = kinds::random(seed, 3_000_000);
        check(&gpu, &problem, &options, seed).unwrap();
    });
}

/// The emulator has exact twins of the hardware's quick reciprocal and power.
#[test]
fn each_activation_and_its_gradient_match_the_reference() {
    let Some(gpu) = card("activations on a card") else { return };
    in_parallel(ACTIVATIONS, |&function| {
        let problem = activations(&[function], DType::F32, 100_000).unwrap();
        check(&gpu, &problem, &PlanOptions::default(), 1).unwrap();
    });
}

#[test]
fn running_out_of_memory_is_an_error_that_leaves_the_device_usable() {
    let Some(gpu) = card("running out of GPU memory") else { return };
    assert!(matches!(gpu.allocate(&Stream::default(), 1 << 45), Err(Error::OutOfMemory { .. })));
    assert!(gpu.measure_roofline(DType::F32, Precision::Full).unwrap().operations_per_second > 0.0);
}

#[test]
fn a_missing_gpu_is_a_clear_error() {
    for error in [Gpu::cuda(999), Gpu::hip(999)].map(|gpu| gpu.err().unwrap()) {
        assert!(matches!(error, Error::Unavailable(_)), "{error}");
    }
}
