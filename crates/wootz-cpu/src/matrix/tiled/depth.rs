//! Cutting K. This alone decides the order of summation, so it never sees the thread count.

use wootz_core::tensor::{Contraction, volume};

use super::boxes::{contiguous_mode, even_step};
use super::config::{Form, GROUP, ROWS};
use crate::backend::Request;
use crate::hardware::LINE;
use crate::matrix::space::{Axis, Space, Walk};

/// Each part of a split K has at least this many blocks, beside which adding the parts is cheap.
const LEAST_SPLIT: usize = 3;
/// As many streams as the hardware follows at once.
const SWEPT_DEPTH: usize = 24;
/// M and N from this length on make a large product.
const LONG_SIDE: usize = 2560;
/// An output that makes fewer tasks is small.
const FEW_TASKS: usize = 16;

/// About the longest block of K. A longer one saves passes over the sums, but leaves room for fewer
/// rows in the cache.
fn deepest(request: &Request<'_>, form: Form) -> usize {
    let size = form.arithmetic(request.types.arithmetic).dtype().size();
    (request.machine.caches.l1.min(48 << 10) / (64 + 8 * size) / form.growth(ROWS)).max(4)
}

/// Whether a few rows multiply a matrix whose own rows are long, as in a matrix-vector product.
/// That is best swept from end to end a few rows at a time, which the hardware prefetches well.
pub(super) fn is_swept(request: &Request<'_>, work: &Contraction) -> bool {
    let free = [&work.m, &work.n];
    (0..2).any(|input| {
        let (walk, output) = (Walk::input(request.types, input), Walk::output(request.types));
        let run = walk.run(free[input]).min(output.run(free[input]));
        run * walk.size >= 2048 && volume(free[1 - input]) <= 8
    })
}

/// Cuts K into blocks that span whole lines of both factors.
pub(super) fn cut_depth(request: &Request<'_>, work: &Contraction, form: Form) -> Space {
    let size = request.types.arithmetic.dtype().size();
    let most = match deepest(request, form) {
        most if is_swept(request, work) => most.min(SWEPT_DEPTH),
        // With a small output, both factors pass through the cache together.
        most if output_tasks(work) < FEW_TASKS && volume(&work.k) > 4 * most => most / 2,
        // Each block is a pass over the output, which is far away if it is this large.
        most if volume(&work.m).min(volume(&work.n)) >= LONG_SIDE
            && size == request.types.output.size() =>
        {
            most + most / 2
        }
        most => most,
    };
    let walks = [0, 1].map(|input| Walk::input(request.types, input));
    let free = [&work.m, &work.n];
    let larger = usize::from(volume(&work.n) > volume(&work.m));
    let wants = [0, 1].map(|input| contiguous_mode(walks[input], &work.k, free[input]));
    let leader =
        if wants[larger].is_none() && wants[1 - larger].is_some() { 1 - larger } else { larger };
    let mut modes = work.k.clone();
    modes.sort_by_key(|mode| walks[leader].distance(mode));

    let length = volume(&modes);
    let other = wants[1 - leader].map(|index| work.k[index]).filter(|&mode| mode != modes[0]);
    let (Some(other), true) = (other, length > most) else {
        let whole_runs = modes[0].extent <= most && modes.len() > 1;
        let unit = if whole_runs { modes[0].extent } else { LINE / size };
        let step = if length <= most + most / 4 { length } else { even_step(length, most, unit) };
        return Space { inner: Axis::new(modes, step), outer: Axis::new(Vec::new(), 1) };
    };
    let first = modes.remove(0);
    modes.sort_by_key(|mode| *mode != other);
    let inner_step = even_step(first.extent, most / 12, LINE / size.min(8));
    let unit = other.extent.min(LINE / size.min(8));
    let outer_step = even_step(volume(&modes), (most + most / 3) / inner_step, unit);
    Space { inner: Axis::new(vec![first], inner_step), outer: Axis::new(modes, outer_step) }
}

/// How many tasks of a good size the output makes.
fn output_tasks(work: &Contraction) -> usize {
    volume(&work.batch) * volume(&work.m).div_ceil(256) * volume(&work.n).div_ceil(256)
}

/// Into how many parts K is split, so that a small output still makes many tasks.
pub(super) fn count_splits(work: &Contraction, depth: &Space) -> usize {
    let (tasks, most) = (output_tasks(work), depth.blocks() / LEAST_SPLIT);
    if tasks >= FEW_TASKS || most < 2 * GROUP { 1 } else { most.min(64 / tasks) }
}
