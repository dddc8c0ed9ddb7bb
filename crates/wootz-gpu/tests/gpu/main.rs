//! The GPU back end against the reference: in the emulator, on a card if there is one, and through
//! the vendors' compilers. One program, so that it is easy to take to a machine with a GPU.

mod amd;
mod blockwise;
mod card;
mod collectives;
mod compile;
mod emulator;
mod kinds;
mod nn_attention;
mod nn_convolution;
mod nn_layers;
mod scan;
mod selection;
mod sort;

use std::sync::atomic::{AtomicUsize, Ordering};

/// Runs `work` on every item, on all cores, since most of the time goes into compiling.
fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    work(item);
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
