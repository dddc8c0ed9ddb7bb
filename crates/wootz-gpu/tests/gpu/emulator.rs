//! Kernels run by the host.

use wootz_core::{ACTIVATIONS, DType, PlanOptions};
use wootz_gpu::{EmulatorOptions, Gpu};
use wootz_reference::check;
use wootz_reference::problems::activations;

use crate::kinds::{self, check_kinds};

#[test]
fn portable_kernels_match_the_reference_with_32_lanes() {
    check_kinds(&kinds::portable(), &EmulatorOptions::default());
}

#[test]
fn portable_kernels_match_the_reference_with_64_lanes() {
    check_kinds(
        &kinds::portable(),
        &EmulatorOptions { warp_size: Some(64), ..EmulatorOptions::default() },
    );
}

#[test]
fn mma_kernels_match_the_reference() {
    check_kinds(&kinds::mma(), &EmulatorOptions::default());
}

#[test]
fn hopper_kernels_match_the_reference() {
    check_kinds(&kinds::hopper(), &EmulatorOptions::default());
}

#[test]
fn a_factor_too_large_for_the_workspace_is_copied_in_slabs() {
    let gpu = Gpu::emulated(EmulatorOptions::default())
        .unwrap()
        .with_candidate_limit(kinds::EVERY_CANDIDATE);
    for (subscripts, extents, words) in [
        ("akb,kc->bca", "a=13,b=11,c=260,k=30", &["columns' factor in", "FMA"][..]),
        ("ak,kb->ab", "a=230,b=260,k=30", &["rows' factor in", "FMA"]),
        ("zak,zbk->zab", "z=5,a=258,b=257,k=3", &["columns' factor in", "rows' factor", "FMA"]),
    ] {
        let kind = kinds::kind(subscripts, extents, DType::F32, words);
        let workspace_limit = Some(if subscripts.starts_with('z') { 60_000 } else { 9_000 });
        check(&gpu, &kind.problem, &kind.options_within(&gpu, workspace_limit), 1).unwrap();
    }
}

#[test]
fn random_problems_match_the_reference() {
    for seed in 0..48 {
        let options =
            EmulatorOptions { reversed: seed % 3 == 0, seed, ..EmulatorOptions::default() };
        let (problem, plan_options) = kinds::random(seed, 100_000);
        check(&Gpu::emulated(options).unwrap(), &problem, &plan_options, seed).unwrap();
    }
}

#[test]
fn activations_and_their_gradients_match_the_reference() {
    let problem = activations(ACTIVATIONS, DType::F32, 1001).unwrap();
    let gpu = Gpu::emulated(EmulatorOptions::default()).unwrap();
    check(&gpu, &problem, &PlanOptions::default(), 1).unwrap();
}
