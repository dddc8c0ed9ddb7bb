//! Random problems of every family.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use wootz_reference::Failure;
use wootz_reference::differential::{FAMILIES, check_seed, seeds};

use crate::card::card;
use crate::in_parallel;

/// Goes on after a failure, since one run may be all that a machine with a GPU is to be had for.
fn check_all(usual: Range<u64>, check: impl Fn(u64) -> Result<(), Failure> + Sync) {
    let failures = AtomicUsize::new(0);
    in_parallel(&Vec::from_iter(seeds(usual)), |&seed| match check(seed) {
        Ok(()) => println!("seed {seed} passed"),
        Err(failure) => {
            eprintln!("FAILED: {failure}\n");
            failures.fetch_add(1, Ordering::Relaxed);
        }
    });
    assert_eq!(failures.into_inner(), 0);
}

#[test]
fn every_family_matches_the_reference_on_a_card() {
    let Some(gpu) = card("every family on a card") else { return };
    // A problem's time goes into compiling, so it may as well fill several tiles.
    check_all(0..1000, |seed| match seed % 3 {
        0 => check_seed(&gpu, 8_000_000, seed),
        _ => FAMILIES[seed as usize % FAMILIES.len()].check(&gpu, 1_000_000, seed),
    });
}

#[cfg(target_os = "linux")]
#[test]
fn every_family_matches_the_reference_in_the_emulator() {
    use wootz_gpu::{EmulatorOptions, Gpu};

    check_all(0..FAMILIES.len() as u64, |seed| {
        let warp_size = (seed % 2 == 1).then_some(64);
        let options =
            EmulatorOptions { warp_size, reversed: seed % 3 == 0, seed, ..Default::default() };
        let gpu = Gpu::emulated(options).unwrap();
        wootz_reference::Fence::of_pages(seed / 2).around(|| check_seed(&gpu, 100_000, seed))
    });
}
