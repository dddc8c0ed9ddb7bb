//! The reference passes its own verification on random array problems.

use fastrand::Rng;
use wootz_core::PlanOptions;
use wootz_reference::Reference;
use wootz_reference::array::problems::{Kind, Limits, random};
use wootz_reference::array::{check, check_malformed};

#[test]
fn every_kind_of_problem_can_be_drawn_and_verified() {
    let (limits, options) =
        (Limits { max_items: 300, cxx: true, ..Limits::default() }, PlanOptions::default());
    for &kind in Kind::ALL {
        for seed in 0..if kind == Kind::CopyBuffers { 10 } else { 200 } {
            let problem = random(&mut Rng::with_seed(seed), kind, &limits);
            check(&Reference, &problem, &options, seed).unwrap();
            if problem.algorithm().source().is_none() {
                check_malformed(&Reference, &problem, &options, seed).unwrap();
            }
        }
    }
}
