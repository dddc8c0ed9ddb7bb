//! The GPU back end against the reference: in the emulator, on a card if there is one, and through
//! the vendors' compilers. One program, so that it is easy to take to a machine with a GPU.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod amd;
#[cfg(target_os = "linux")]
mod blockwise;
mod card;
#[cfg(target_os = "linux")]
mod collectives;
mod compile;
mod differential;
#[cfg(target_os = "linux")]
mod emulator;
mod kinds;
#[cfg(target_os = "linux")]
mod nn_attention;
#[cfg(target_os = "linux")]
mod nn_convolution;
#[cfg(target_os = "linux")]
mod nn_layers;
#[cfg(target_os = "linux")]
mod scan;
mod selection;
#[cfg(target_os = "linux")]
mod sort;

use std::sync::atomic::{AtomicUsize, Ordering};

use wootz_reference::Fence;

#[cfg(not(target_os = "linux"))]
#[test]
fn the_emulator_says_what_it_needs() {
    let refusal = wootz_gpu::Gpu::emulated(Default::default()).err().unwrap();
    assert!(refusal.to_string().contains("needs Linux"));
    skip("the tests that use the emulator", refusal);
}

/// Runs `work` on every item, on all cores or `WOOTZ_NUM_THREADS`, since most of the time goes into compiling.
fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    // Only a memory checker can see what a fence shows, and a fence takes a guard zone's place.
    let is_fenced = std::env::var_os("WOOTZ_TEST_FENCES").is_some();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for _ in 0..wootz_core::environment::thread_count().unwrap().unwrap_or(cores) {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { return };
                    match is_fenced {
                        true => {
                            Fence::of_allocations((index % 4 == 3).into()).around(|| work(item))
                        }
                        false => work(item),
                    }
                }
            });
        }
    });
}

/// Goes past the test harness's capture, so that a skip is never silent.
fn skip(what: &str, reason: impl std::fmt::Display) {
    use std::io::Write;
    std::io::stderr().write_all(format!("SKIPPED {what}: {reason}\n").as_bytes()).unwrap();
}
