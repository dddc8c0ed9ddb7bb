//! The reduce engine: sums, products, minima and maxima, of any expression.
//!
//! Each tile of terms is folded into a strip of partial results, and those strips are folded
//! pairwise. Threads share out the output, and if that is too small, also the sequence of strips.

mod cascade;
mod kernels;
mod register;
mod step;
mod terms;
mod tiling;

use std::ops::Range;

use wootz_core::tensor::{Mode, Origin, Reduction, describe_modes, volume};
use wootz_core::{Arguments, BinaryOp, Executable, Result, Stream};

use self::cascade::Cascade;
use self::step::Step;
use crate::backend::{Machine, Request};
use crate::hardware::LINE;
use crate::strip::{Binary, Bound, Program, binary};
#[cfg(test)]
use crate::tests::scaling::{Phase, tile_volumes};
use crate::threads::{Job, Shared};
use crate::tile::{Ahead, Grid, Outlook, Pointers, Room, Setting, Stores, Writer, input_bytes};

/// The strips that one thread joins, where there are too many for the last run to take alone. As a
/// power of two, it leaves the tree as it is.
const JOINED: usize = 8;

struct Plan {
    machine: Machine,
    origin: Origin,
    term: Program,
    epilogue: Program,
    join: Binary,
    kept: Grid,
    folded: Grid,
    /// For each shape of the kept grid: a step for each shape of the folded one, and a writer.
    shapes: Vec<(Vec<Step>, Writer)>,
    /// The bytes of a strip of partial results.
    pitch: usize,
    /// The folded tiles in each part that threads may take apart: a power of two.
    part: usize,
    /// Its place in scratch.
    cascade: usize,
    streaming: bool,
    job: Job,
    candidate_count: usize,
    is_direct: bool,
    work: (BinaryOp, Vec<Mode>, Vec<Mode>),
}

pub(crate) fn plan(request: &Request<'_>, work: &Reduction) -> Box<dyn Executable> {
    Box::new(arrange(request, work))
}

fn arrange(request: &Request<'_>, work: &Reduction) -> Plan {
    let (machine, types) = (request.machine, request.types);
    let own = types.arithmetic.dtype();
    let mut tilings = tiling::tilings(machine.isa, work, types);
    let candidate_count = tilings.len();
    let tiling = tilings.swap_remove(request.candidate.min(candidate_count - 1));
    let rank = |step: &Mode| step.inputs[tiling.leader].unsigned_abs();
    let kept = Grid::new(&tiling.kept, types, rank, None);
    let folded = Grid::new(&[&tiling.inner[..], &tiling.outer].concat(), types, rank, None);

    let modes = [&work.kept[..], &work.folded].concat();
    let bytes: f64 =
        work.term.inputs().iter().map(|&input| input_bytes(&modes, input, types)).sum();
    let prefetches = bytes > machine.caches.l2 as f64;
    let term = Program::new(machine.isa, &work.term, types, own);
    let epilogue = Program::new(machine.isa, &work.epilogue, types, types.output);

    let start = Room { used: term.scratch_size().max(epilogue.scratch_size()) };
    let (mut room, mut shapes) = (start, Vec::new());
    let [term_inputs, epilogue_inputs] = [&work.term, &work.epilogue].map(|expr| expr.inputs());
    let reading = Setting { isa: machine.isa, types, inputs: &term_inputs, prefetches };
    let writing = Setting { inputs: &epilogue_inputs, prefetches: false, ..reading };
    for kept in kept.shapes() {
        let mut steps = Vec::new();
        for folded in folded.shapes() {
            let ((inner, outer), mut own) = (folded.split_at(tiling.inner.len()), start);
            let step =
                Step::new(&reading, work.fold, tiling.direct, [inner, &kept, outer], &mut own);
            room.used = room.used.max(own.used);
            steps.push(step);
        }
        let mut own = start;
        let writer = Writer::new(&writing, &kept, Outlook::Streaming, &mut own);
        room.used = room.used.max(own.used);
        shapes.push((steps, writer));
    }
    let pitch = (shapes[0].1.reader.count * own.size()).next_multiple_of(LINE);
    let cascade = room.take(Cascade::depth(folded.len()) * pitch);

    let terms = volume(&work.kept).saturating_mul(volume(&work.folded));
    let nanoseconds = term.nanoseconds(terms, terms as f64 * own.size() as f64);
    // Parts are powers of two, so ask for enough that their count comes out near the tasks'.
    let tasks = machine.team.tasks_for(nanoseconds);
    let threads = machine.team.threads_for(nanoseconds);
    let units = (4 * tasks).max(threads.min(16) * threads);
    let wanted = if tasks > 1 { units.div_ceil(kept.len()) } else { 1 };
    let wanted = if kept.len() >= tasks && nanoseconds < 1e5 { 1 } else { wanted };
    let parts = wanted.min(request.workspace_limit / kept.len().saturating_mul(pitch)).max(1);
    let part = folded.len().div_ceil(parts).next_power_of_two();
    let output_bytes = (volume(&work.kept) * types.output.size()) as f64;
    Plan {
        machine: machine.clone(),
        origin: request.origin.clone(),
        join: binary(machine.isa, types.arithmetic, work.fold),
        streaming: machine.streams(output_bytes, bytes)
            && kept.shapes().take(1).all(|modes| Writer::can_stream(&modes, types.output.size())),
        job: machine.team.job(kept.len() * folded.len().div_ceil(part), nanoseconds, room.used),
        work: (work.fold, work.folded.clone(), work.kept.clone()),
        term,
        epilogue,
        kept,
        folded,
        shapes,
        pitch,
        part,
        cascade,
        candidate_count,
        is_direct: tiling.direct.is_some(),
    }
}

/// In terms, of which the parts' results are some more.
#[cfg(test)]
pub(crate) fn phases(request: &Request<'_>, work: &Reduction) -> Vec<Phase> {
    let plan = arrange(request, work);
    let (kept, folded) = (tile_volumes(&plan.kept), tile_volumes(&plan.folded));
    let times = |terms: f64| kept.iter().map(move |outputs| outputs * terms);
    let units: Vec<_> =
        folded.chunks(plan.part).flat_map(|part| times(part.iter().sum())).collect();
    let mut phases = vec![Phase::of_steps(plan.job, &units)];
    if plan.parts() > 1 {
        phases.extend(plan.joins().map(|(stride, left, job)| {
            let strips = plan.parts().div_ceil(stride) as f64 / left as f64;
            Phase::of_steps(job, &Vec::from_iter((0..left).flat_map(|_| times(strips))))
        }));
    }
    phases
}

impl Plan {
    fn parts(&self) -> usize {
        self.folded.len().div_ceil(self.part)
    }

    /// The runs that join the parts' results, each with how many parts lie between the strips that
    /// it reads, and how many it leaves for each tile. The last leaves one.
    fn joins(&self) -> impl Iterator<Item = (usize, usize, Job)> {
        let (team, tiles) = (&self.machine.team, self.kept.len());
        let join = move |stride: usize| {
            let strips = self.parts().div_ceil(stride);
            let nanoseconds = (strips * tiles * self.pitch) as f64 / 16.0;
            let is_last = team.threads_for(nanoseconds) <= 2 * tiles;
            let left = if is_last { 1 } else { strips.div_ceil(JOINED) };
            (stride, left, team.job(left * tiles, nanoseconds, self.job.scratch))
        };
        std::iter::successors(Some(join(1)), move |&(stride, left, _)| {
            (left > 1).then(|| join(stride * JOINED))
        })
    }

    fn cascade(&self, shape: usize, scratch: *mut u8) -> Cascade {
        let length = self.shapes[shape].1.reader.count;
        Cascade::new(self.join, scratch.wrapping_add(self.cascade), self.pitch, length)
    }

    /// Folds these tiles for the kept tile at `at`, and returns the strip of results.
    ///
    /// # Safety
    /// `at` is a tile of this shape in valid operands, and `scratch` is the job's.
    unsafe fn fold(
        &self,
        term: &Bound<'_>,
        at: &Pointers,
        shape: usize,
        tiles: Range<usize>,
        scratch: *mut u8,
    ) -> *mut u8 {
        let (steps, mut cascade) = (&self.shapes[shape].0, self.cascade(shape, scratch));
        let mut next = self.folded.cursor(at, tiles.start);
        // SAFETY: the grid stays within the operands, and the plan took all this scratch.
        unsafe {
            for remaining in (0..tiles.len()).rev() {
                let (at, step) = (next.at, &steps[next.shape]);
                let mut ahead = Ahead::new();
                if remaining > 0 {
                    next.advance();
                    if let Some(reader) = steps[next.shape].reader() {
                        reader.announce(term, &next.at, &mut ahead);
                    }
                }
                step.fold(term, &at, cascade.top(), scratch, &mut ahead);
                cascade.push();
            }
            cascade.finish()
        }
    }

    /// Calls `body` with each unit's index and its kept tile, `repeats` units to a tile.
    fn for_each_unit(
        &self,
        origin: Pointers,
        repeats: usize,
        job: Job,
        body: impl Fn(usize, &Pointers, usize, *mut u8) + Sync,
    ) -> Result<()> {
        let units = self.kept.len() * repeats;
        // SAFETY: these are only pointers.
        let origin = unsafe { Shared::new(origin) };
        self.machine.team.run(job, &|worker| {
            while let Some(task) = worker.claim() {
                let units = job.steps_of(task, units);
                let mut tile = self.kept.cursor(origin.get(), units.start % self.kept.len());
                for unit in units {
                    body(unit, &tile.at, tile.shape, worker.scratch);
                    tile.advance();
                }
            }
        })
    }
}

impl Executable for Plan {
    fn workspace_size(&self) -> usize {
        if self.parts() > 1 { self.parts() * self.kept.len() * self.pitch } else { 0 }
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (term, epilogue) =
            (self.term.bind(arguments.scalars), self.epilogue.bind(arguments.scalars));
        let (inputs, output) = self.origin.locate(arguments);
        let origin = Pointers { inputs, output };
        let stores = if self.streaming { Stores::STREAMING } else { Stores::Cached };
        let (tiles, steps, parts) = (self.kept.len(), self.folded.len(), self.parts());
        // SAFETY: the caller vouches for the operands and the workspace. Each unit writes a tile
        // of the output or a strip of the workspace that no other does, and reads only those that an
        // earlier run wrote and that no other unit touches.
        unsafe {
            let deliver = |results: *const u8, at: &Pointers, shape: usize, scratch: *mut u8| {
                let (writer, ahead) = (&self.shapes[shape].1, &mut Ahead::new());
                writer.write(&epilogue, at, results, scratch, stores, ahead);
            };
            if parts == 1 || !epilogue.reads_accumulator() {
                return self.for_each_unit(
                    origin,
                    1,
                    Job { tasks: self.job.tasks.min(tiles), ..self.job },
                    |_, at, shape, scratch| {
                        let results = match epilogue.reads_accumulator() {
                            true => self.fold(&term, at, shape, 0..steps, scratch),
                            false => std::ptr::null(),
                        };
                        deliver(results, at, shape, scratch);
                    },
                );
            }
            let workspace = Shared::new(arguments.workspace);
            let strip = |unit: usize| workspace.get().add(unit * self.pitch);
            self.for_each_unit(origin, parts, self.job, |unit, at, shape, scratch| {
                let first = unit / tiles * self.part;
                let results =
                    self.fold(&term, at, shape, first..steps.min(first + self.part), scratch);
                strip(unit).copy_from_nonoverlapping(results, self.pitch);
            })?;
            self.joins().try_for_each(|(stride, left, job)| {
                self.for_each_unit(origin, left, job, |unit, at, shape, scratch| {
                    let (first, tile) = (unit / tiles * JOINED * stride, unit % tiles);
                    let end = if left == 1 { parts } else { parts.min(first + JOINED * stride) };
                    let mut cascade = self.cascade(shape, scratch);
                    for part in (first..end).step_by(stride) {
                        cascade
                            .top()
                            .copy_from_nonoverlapping(strip(part * tiles + tile), self.pitch);
                        cascade.push();
                    }
                    match left {
                        1 => deliver(cascade.finish(), at, shape, scratch),
                        _ => strip(first * tiles + tile)
                            .copy_from_nonoverlapping(cascade.finish(), self.pitch),
                    }
                })
            })
        }
    }

    fn explain(&self) -> String {
        let ((fold, folded, kept), (steps, writer)) = (&self.work, &self.shapes[0]);
        let split = match self.parts() {
            1 => String::new(),
            parts => format!(", in {parts} parts as the output alone is too little to share out"),
        };
        format!(
            "reduce engine, {}, {fold} of {} into each of {}\n{} tiles of the output, each joining {} \
             tiles of terms pairwise{split}\n{}\n{}\n{}",
            self.machine.isa,
            describe_modes(folded),
            describe_modes(kept),
            self.kept.len(),
            self.folded.len(),
            steps[0].describe(),
            writer.describe(self.streaming),
            self.job,
        )
    }

    fn configuration_name(&self) -> String {
        format!("reduce {}", if self.is_direct { "in place" } else { "staged" })
    }

    fn candidate_count(&self) -> usize {
        self.candidate_count
    }
}
