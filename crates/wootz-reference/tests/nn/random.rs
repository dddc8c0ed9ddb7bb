//! Random problems are valid, and the reference meets its own bounds.

use fastrand::Rng;
use wootz_core::PlanOptions;
use wootz_reference::Reference;
use wootz_reference::nn::problems::{Kind, Limits, random};
use wootz_reference::nn::{check, check_malformed};

#[test]
fn the_reference_passes_on_every_kind() {
    let (mut rng, options) = (Rng::with_seed(1), PlanOptions::default());
    for &kind in Kind::ALL {
        for seed in 0..40 {
            let limits = Limits { max_terms: 1000, plain: seed % 8 == 0, ..Limits::default() };
            let problem = random(&mut rng, kind, &limits);
            check(&Reference, &problem, &options, seed).unwrap();
            check_malformed(&Reference, &problem, &options, seed).unwrap();
        }
    }
}
