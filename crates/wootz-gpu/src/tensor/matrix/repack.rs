//! A factor that is awkward to read, and is read many times, may be copied into the workspace in
//! the layout that the engine likes. One too large for the workspace goes a slab at a time.

use std::rc::Rc;

use wootz_core::Expr;
use wootz_core::tensor::{Map, Mode, fuse, nearness, volume};

use super::arrangement::Arrangement;
use super::core::Pipeline;
use super::job::Job;
use super::loader::KEPT_BYTES;
use crate::kernel::{Base, Operands, Slot};
use crate::plan::Recipe;
use crate::target::Target;
use crate::tensor::cost::{LAUNCH_CYCLES, MEMORY_LATENCY};
use crate::tensor::packs::PACK_BYTES;
use crate::tensor::{Candidate, Scope, Search, map};

/// The fewest times that each element is used, for a copy to be considered.
const LEAST_REUSE: usize = 256;
const MAX_SLABS: usize = 64;
/// Lines are padded to a multiple of this, which is a whole sector for any type.
const PADDING: usize = 16;

/// `plain` is the job's arrangement in the output's order.
pub(super) fn candidates<'a>(
    plain: &Arrangement,
    factor: usize,
    search: Search<'a>,
) -> Vec<Candidate<'a>> {
    let job = &plain.job;
    // The rows come second, so that no pair of copies is tried in both orders.
    let is_due =
        !job.repacked[0] && !job.repacked[factor] && !job.epilogue.contains(&Expr::Input(factor));
    // A copy of every window would be many times the factor's size.
    let is_due = is_due && job.operands.bounds[factor].is_none();
    if !is_due || volume(job.lines(1 - factor)) < LEAST_REUSE || !is_awkward(plain, factor) {
        return Vec::new();
    }
    let Some(slabs) = Slabs::new(job, factor).map(Rc::new) else { return Vec::new() };
    // Slabs within slabs copy the same elements again and again, which only the slowest loads excuse.
    let feed = plain.feeds[factor];
    let is_slowest = !feed.is_verbatim || feed.width * job.core.stored.size() < 4;
    if job.repacked[1] && slabs.count > 1 && !is_slowest && search.scope != Scope::Exhaustive {
        return Vec::new();
    }
    let (copy, first) = slabs.repack(0, search.target);
    let (copy, last) = (Rc::new(copy), slabs.count - 1);
    let copying = copy_cycles(plain.feeds[factor].bytes / slabs.count as f64, search.target);
    let launches = last as f64 + (slabs.extent(last) as f64 / slabs.length as f64).max(0.5);
    // The device idles as each slab's last tiles finish and the next's first ones start.
    let launches = launches * if last == 0 { 1.0 } else { 1.03 };
    let to_candidate = |product: Candidate<'a>| {
        let (slabs, copy) = (slabs.clone(), copy.clone());
        Candidate::new(launches * (copying + product.cycles), move || {
            slabs.recipe(copy(), &product, search.target)
        })
    };
    let cycles_to_beat = search.cycles_to_beat / launches - copying;
    super::tiled(Rc::new(first), Search { cycles_to_beat, ..search.share(2) })
        .into_iter()
        .map(to_candidate)
        .collect()
}

/// Part of what a copy writes is still in L2 when it is read.
pub(super) fn copy_cycles(bytes: f64, target: &Target) -> f64 {
    LAUNCH_CYCLES + 2.0 * MEMORY_LATENCY + target.memory_cycles(1.8 * bytes)
}

fn is_awkward(plain: &Arrangement, factor: usize) -> bool {
    let (feed, core) = (plain.feeds[factor], plain.job.core);
    !feed.is_verbatim
        || (feed.width * core.stored.size() < PACK_BYTES && feed.strides.is_none())
        || feed.along_depth != core.is_depth_major(feed.along_depth)
        || plain.has_depth_box()
        || (core.pipeline() == Pipeline::Ring && feed.granule < 32 && feed.bytes > KEPT_BYTES)
}

/// A job cut along the slowest mode of its batch or else of the factor's lines.
struct Slabs {
    job: Rc<Job>,
    factor: usize,
    length: usize,
    count: usize,
}

impl Slabs {
    fn new(job: &Rc<Job>, factor: usize) -> Option<Self> {
        let mut slabs = Self { job: job.clone(), factor, length: 0, count: 0 };
        let whole = slabs.cut().extent;
        let (lines, others) = (
            volume(job.lines(factor)),
            volume(&job.depth).next_multiple_of(PADDING).checked_mul(volume(&job.batch))?,
        );
        let padded = lines.next_multiple_of(PADDING);
        // An eighth stays free for the sums of a split depth.
        let room = job.operands.room_for(job.core.stored) / 8 * 7;
        let fitting = match job.batch.is_empty() {
            true => room / others / PADDING * PADDING / (lines / whole),
            false => room / padded.checked_mul(others / whole)?,
        };
        if fitting == 0 {
            return None;
        }
        // Where the cut is through a tile's own mode, it falls between tiles.
        let grain = [256, 128, PADDING]
            .into_iter()
            .find(|&grain| job.batch.is_empty() && lines == whole && grain <= fitting)
            .unwrap_or(1);
        let most = if fitting >= whole { whole } else { fitting / grain * grain };
        slabs.length = whole.div_ceil(whole.div_ceil(most)).next_multiple_of(grain).min(whole);
        slabs.count = whole.div_ceil(slabs.length);
        (slabs.count <= MAX_SLABS).then_some(slabs)
    }

    fn cut(&self) -> Mode {
        *self.job.batch.last().or(self.job.lines(self.factor).last()).expect("a factor has lines")
    }

    fn extent(&self, slab: usize) -> usize {
        self.length.min(self.cut().extent - slab * self.length)
    }

    /// One slab's copy, and the job that is left.
    fn repack<'a>(&self, slab: usize, target: &'a Target) -> (impl Fn() -> Recipe + use<'a>, Job) {
        let (mut job, factor) = (Job::clone(&self.job), self.factor);
        let lines = if factor == 0 { &mut job.rows } else { &mut job.columns };
        let cut = job.batch.last_mut().or(lines.last_mut()).expect("a factor has lines");
        cut.extent = self.extent(slab);
        let step = cut.stepped(if self.count == 1 { 0 } else { self.length as isize }, 1);
        let slots = job
            .operands
            .inputs
            .iter_mut()
            .zip(step.inputs)
            .chain([(&mut job.operands.output, step.output)]);
        for (slot, step) in slots {
            // The same launches serve other slabs, so they may count only on what holds for all.
            *slot = Slot {
                alignment: slot.advanced(step).alignment,
                ..slot.advanced(step * slab as isize)
            };
        }

        job.depth.sort_by_key(|mode| nearness(mode.inputs[1 - factor]));
        let (mut modes, mut elements) = (Vec::new(), 1);
        let lines = if factor == 0 { &mut job.rows } else { &mut job.columns };
        let mut groups = [lines, &mut job.depth, &mut job.batch];
        if job.core.is_depth_major(false) {
            groups.swap(0, 1);
        }
        for group in groups {
            for mode in group.iter_mut() {
                let mut copied =
                    Mode { extent: mode.extent, output: elements as isize, ..Mode::UNIT };
                copied.inputs[factor] = std::mem::replace(&mut mode.inputs[factor], copied.output);
                modes.extend((mode.extent > 1).then_some(copied));
                elements *= mode.extent;
            }
            fuse(group);
            elements = elements.next_multiple_of(PADDING);
        }
        fuse(&mut modes);
        let output = job.operands.claim(job.core.stored, elements);
        let value = std::mem::replace(&mut job.factors[factor], Expr::Input(factor));
        let (work, operands) = (Map { modes, value }, Operands { output, ..job.operands.clone() });
        job.operands.inputs[factor] = output;
        job.repacked[factor] = true;
        let workspace = job.operands.scratch.start;
        let copy = move || Recipe {
            workspace,
            ..map::candidates(work.clone(), operands.clone(), Search::quick(target))[0].recipe()
        };
        (copy, job)
    }

    /// From the first slab's launches, which serve again for every slab of the same length. A
    /// shorter last one keeps the same tile if it can, which saves a search and usually a kernel.
    fn recipe(&self, copy: Recipe, product: &Candidate<'_>, target: &Target) -> Recipe {
        let (tile, product) = (product.tile, product.recipe());
        let slabs =
            if self.count == 1 { String::new() } else { format!(" in {} slabs", self.count) };
        let name = format!(
            "a copy of the {}' factor{slabs}; then {}",
            ["rows", "columns"][self.factor],
            product.name
        );
        let mut whole = copy.then(product);
        let each = whole.launches.len();
        whole.launches.reserve(each * (self.count - 1));
        for slab in 1..self.count {
            if self.extent(slab) < self.length {
                let (copy, job) = self.repack(slab, target);
                let job = Rc::new(job);
                let alike = tile.and_then(|tile| tile.recipe(job.clone(), target));
                let search = || super::of_job(job, Search::quick(target))[0].recipe();
                whole = whole.then(copy()).then(alike.unwrap_or_else(search));
                continue;
            }
            whole.launches.extend_from_within(..each);
            let launches = whole.launches.iter_mut().rev().take(each);
            launches
                .flat_map(|launch| launch.parameters.slots_mut())
                .for_each(|slot| slot.offset += self.shift(slot, slab));
        }
        Recipe { name, ..whole }
    }

    /// How many bytes further on than for the first slab an operand starts. What the slab itself
    /// claims of the workspace stays where it is.
    fn shift(&self, slot: &Slot, slab: usize) -> isize {
        let (operands, start) =
            (&self.job.operands, self.cut().stepped((slab * self.length) as isize, 1));
        let is_own = slot.base == Base::Workspace && slot.offset >= operands.scratch.start as isize;
        let mut all =
            operands.inputs.iter().zip(start.inputs).chain([(&operands.output, start.output)]);
        let found = all.find(|(known, _)| known.base == slot.base && !is_own);
        found.map_or(0, |(known, elements)| elements * known.dtype.size() as isize)
    }
}
