//! The matrix engine.
//!
//! There are four methods. [`tiled`] takes any contraction, and [`direct`] small matrices, singly
//! or in batches. Batches that are interleaved in memory are multiplied side by side by [`across`],
//! or sorted out by [`regroup`].

// Loops over a tile's registers index several arrays, and must stay simple enough to unroll.
#![allow(clippy::needless_range_loop)]

mod across;
mod blend;
mod direct;
mod expand;
pub(crate) mod kernel;
mod pack;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod pairs;
mod peak;
mod regroup;
mod space;
#[cfg(test)]
mod tests;
mod tiled;

use wootz_core::tensor::{Contraction, Types, volume};
use wootz_core::{Executable, Expr};

pub(crate) use self::peak::peak;
#[cfg(test)]
pub(crate) use self::tiled::load::phases;
use crate::backend::{Machine, Request};

pub(crate) fn plan(request: &Request<'_>, work: &Contraction) -> Box<dyn Executable> {
    // Each method's bits are its own, so the order must not depend on the thread count.
    let mut methods = Vec::new();
    methods.extend(across::Choice::new(request, work).map(Method::Across));
    methods.extend(regroup::Choice::new(request, work).map(Method::Regroup));
    let [m, n, k] = [&work.m, &work.n, &work.k].map(|modes| volume(modes) as f64);
    if m * n * k > REGROUPED_USES * (m * n + (m + n) * k) {
        methods.reverse();
    }
    methods.extend(direct::Choice::new(request, work).map(Method::Direct));
    methods.extend(tiled::choices(request, work).into_iter().map(Method::Tiled));
    let count = methods.len();
    match methods.swap_remove(request.candidate.min(count - 1)) {
        Method::Across(choice) => Box::new(across::Across::new(request, work, choice, count)),
        Method::Regroup(choice) => Box::new(regroup::Regroup::new(request, work, choice, count)),
        Method::Direct(choice) => Box::new(direct::Direct::new(request, work, choice, count)),
        Method::Tiled(choice) => Box::new(tiled::Tiled::new(request, work, choice, count)),
    }
}

/// With more multiply-adds than this for each element, interleaved batches are worth copying.
const REGROUPED_USES: f64 = 8.0;

enum Method {
    Across(across::Choice),
    Regroup(regroup::Choice),
    Direct(direct::Choice),
    Tiled(tiled::Choice),
}

/// The first line of an explanation.
fn headline(machine: &Machine, types: &Types, threads: usize) -> String {
    let threads = if threads == 1 { "one thread".into() } else { format!("{threads} threads") };
    format!("matrix engine in {}, with {} on {threads}", types.arithmetic, machine.isa)
}

/// Whether kernels can read a factor where it lies.
fn is_native(work: &Contraction, types: &Types, input: usize) -> bool {
    work.factors[input] == Expr::Input(input)
        && types.inputs[input] == types.arithmetic.dtype()
        && !types.inputs[input].is_integral()
}

/// Roughly how long one thread takes over this many vector multiply-adds and bytes of operands.
fn nanoseconds(multiply_adds: f64, bytes: f64) -> f64 {
    multiply_adds / 5.0 + bytes / 40.0
}

/// Into how many equal tasks to cut work of this many nanoseconds. Several for each thread even
/// out their speeds, but one each keeps a short job's data in the same caches from run to run.
fn task_count(threads: usize, nanoseconds: f64) -> usize {
    threads * ((nanoseconds / 1e5) as usize / threads).clamp(1, 16)
}
