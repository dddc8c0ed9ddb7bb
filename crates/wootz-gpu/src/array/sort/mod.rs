//! Sorting in the natural order: networks for short rows and segments, and radix passes for long ones.

mod job;
mod lists;
mod network;
mod radix;

use std::ops::Range;

pub(super) use job::{Job, Payload, counter_for, unsigned};
use lists::Lists;
use network::Network;
use radix::Radix;
use wootz_core::Result;
use wootz_core::array::Role;

use super::place::Array;
use super::recipe::Recipe;

pub(super) fn plan(
    recipe: &mut Recipe<'_>,
    descending: bool,
    bits: Option<Range<u32>>,
) -> Result<()> {
    let job = Job::new(recipe.input(Role::Keys), recipe.find_output(Role::Keys), descending);
    let payload = match (recipe.find_input(Role::Values), recipe.find_output(Role::Indices)) {
        (Some(values), _) if values.width > 0 => {
            Payload::Values(Array::opaque([values, recipe.output(Role::Values)]))
        }
        (_, Some(indices)) => Payload::Indices(indices),
        _ => Payload::None,
    };
    let bits = bits.map_or(job.bits.clone(), |bits| if bits.is_empty() { 0..0 } else { bits });
    sort(recipe, &Job { payload, segments: recipe.segments(), bits, ..job })
}

pub(super) fn sort(recipe: &mut Recipe<'_>, job: &Job) -> Result<()> {
    if job.keys.len == 0 || job.span_count() == 0 {
        return Ok(());
    }
    let network = Network::choose(recipe, job);
    let is_long = job.keys.len > network.longest();
    if job.segments.is_some() {
        let radix = is_long.then(|| Radix::choose(recipe, job));
        let lists = Lists::of_segments(recipe, job, &network, radix.as_ref());
        network.launch(recipe, job, &lists);
        return radix.map_or(Ok(()), |radix| radix.launch(recipe, job, &lists));
    }
    let mut arrays =
        [Some(&job.keys), job.sorted_keys.as_ref(), job.sorted_payload()].into_iter().flatten();
    if arrays.any(Array::runs_across_rows)
        && !network.runs_across
        && job.sorted_keys.as_ref().is_none_or(|sorted| sorted.len == job.keys.len)
    {
        // The radix sort needs a second copy, and two of half the rows are one of all.
        return transposed(recipe, job, if is_long { 2 } else { 1 });
    }
    if is_long {
        let radix = Radix::choose(recipe, job);
        let lists = Lists::of_rows(recipe, job, Some(&radix));
        radix.launch(recipe, job, &lists)
    } else {
        let lists = Lists::of_rows(recipe, job, None);
        network.launch(recipe, job, &lists);
        Ok(())
    }
}

/// Sorts packed copies of the rows, a part at a time, since strided items waste most of each line.
fn transposed(recipe: &mut Recipe<'_>, job: &Job, parts: usize) -> Result<()> {
    recipe.note("rows transposed");
    let (extent, start) = (job.keys.rows[0].0, recipe.workspace);
    let (step, mut most) = (extent / parts, start);
    for first in (0..extent).step_by(step) {
        let part = job.map(|array| {
            let mut part = array.shifted(first as isize * array.rows[0].1);
            part.rows[0].0 = step.min(extent - first);
            part
        });
        let keys = recipe.scratch_like(&part.keys);
        recipe.copy(&part.keys, &keys)?;
        let payload = match &part.payload {
            Payload::None => Payload::None,
            Payload::Indices(indices) => Payload::Indices(recipe.scratch_like(indices)),
            Payload::Values([values, _]) => {
                let copy = recipe.scratch_like(values);
                recipe.copy(values, &copy)?;
                Payload::Values([copy.clone(), copy])
            }
        };
        let sorted_keys = part.sorted_keys.as_ref().map(|_| keys.clone());
        let packed = Job { keys, sorted_keys, payload, ..part.clone() };
        sort(recipe, &packed)?;
        let outputs = |job: &Job| [job.sorted_keys.clone(), job.sorted_payload().cloned()];
        for (from, to) in outputs(&packed).iter().flatten().zip(outputs(&part).iter().flatten()) {
            recipe.copy(from, to)?;
        }
        most = most.max(std::mem::replace(&mut recipe.workspace, start));
    }
    recipe.workspace = most;
    Ok(())
}
