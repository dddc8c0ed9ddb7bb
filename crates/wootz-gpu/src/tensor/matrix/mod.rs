//! Selection for the matrix engine (kernels/matrix and kernels/hopper).
//!
//! A `job` is a contraction turned so that its output runs along the columns. An `arrangement`
//! orders its modes, a `core` offers tile shapes, and a `choice` picks one. A `tiling` settles
//! every detail of that, with a `loader` for each factor and a `board` for the sums. `price`
//! estimates a tiling's time, `direct` and `repack` search for the least, and `source` writes it out.

mod arrangement;
mod board;
mod choice;
mod core;
mod direct;
mod job;
mod loader;
pub(crate) mod peak;
mod price;
mod repack;
mod source;
mod tiling;

use std::rc::Rc;

use wootz_core::tensor::{Contraction, volume};

use super::cost::LAUNCH_CYCLES;
use super::{Candidate, Scope, Search, reduce};
use crate::kernel::Operands;
use arrangement::Arrangement;
pub(super) use direct::Tile;
use job::Job;

/// Fewer multiply-adds than this are over before Hopper's pipeline has filled.
const LEAST_WARPGROUP_PRODUCTS: f64 = 1e8;

pub(super) fn candidates(
    work: Contraction,
    operands: Operands,
    search: Search<'_>,
) -> Vec<Candidate<'_>> {
    let job = Job::new(work, operands, search.target);
    let is_worthwhile = search.scope == Scope::Exhaustive
        || (search.scope == Scope::Broad && job.operands.bounds.iter().any(Option::is_some))
        || job.products() >= LEAST_WARPGROUP_PRODUCTS
        || job.core.sum.is_integral();
    let warpgroups = job.for_warpgroups(search.target).filter(|_| is_worthwhile);
    let mut all = warpgroups.map_or(Vec::new(), |job| tiled(Rc::new(job), search));
    // Warp-wide instructions win only where a warpgroup's tiles would be few or half empty.
    let fills_tiles = job.products() >= 1e9 && volume(&job.rows).min(volume(&job.columns)) >= 256;
    let least_cycles = if fills_tiles { f64::MAX } else { job.least_cycles(search.target) };
    if search.against(&all).wants(least_cycles) {
        all.extend(of_job(Rc::new(job), search.against(&all)));
    }
    search.keep_best(all, |candidate| candidate.cycles)
}

/// The matrix engine's candidates and, where tiles are a poor fit, the reduce engine's.
fn of_job(job: Rc<Job>, search: Search<'_>) -> Vec<Candidate<'_>> {
    let mut all = tiled(job.clone(), search);
    let (rows, columns) = (volume(&job.rows), volume(&job.columns));
    let fastest_batch = job.batch.first().map_or(isize::MAX, |mode| mode.output);
    let is_brief = all.first().is_none_or(|best| best.cycles < 4.0 * LAUNCH_CYCLES);
    if is_brief || rows.min(columns) < 16 || fastest_batch < job.columns[0].output {
        all.extend(reduce::candidates(job.as_reduction(), job.operands.clone(), search.share(3)));
    }
    search.keep_best(all, |candidate| candidate.cycles)
}

/// The matrix engine's own candidates, best first. There may be none.
fn tiled(job: Rc<Job>, search: Search<'_>) -> Vec<Candidate<'_>> {
    let arrangements: Vec<_> = Arrangement::all(job).map(Rc::new).collect();
    let mut all = direct::candidates(&arrangements, search);
    let plain = &arrangements[0];
    for factor in [1, 0] {
        let copying = LAUNCH_CYCLES + repack::copy_cycles(plain.feeds[factor].bytes, search.target);
        let is_long = all.first().is_some_and(|best| best.cycles > 6.0 * LAUNCH_CYCLES);
        if search.scope == Scope::Exhaustive
            || (is_long
                && search.against(&all).wants(copying + plain.job.least_cycles(search.target)))
        {
            let to_beat = all.first().map(|best| best.cycles);
            all.extend(repack::candidates(plain, factor, search.against(&all)));
            all = search.keep_best(all, |candidate| candidate.cycles);
            // A copy of the columns' factor has already been tried with one of the rows' too.
            if search.scope == Scope::Quick && all.first().map(|best| best.cycles) != to_beat {
                break;
            }
        }
    }
    all
}
