//! The map engine: permutations, conversions and element-wise expressions.
//!
//! A tile spans a few cache lines along the contiguous modes of the output and of each large
//! input. Tiles follow one another in the order of the largest input: reads are fast only in long
//! streams, while streaming stores may be scattered at little cost.

mod tiling;

use std::ptr;

use wootz_core::tensor::{Map, Mode, Origin, describe_modes, volume};
use wootz_core::{Arguments, Executable, Result, Stream};

use self::tiling::{Choice, Tiling, choices, tilings};
use crate::backend::{Machine, Request};
use crate::hardware::LINE;
use crate::strip::{Bound, Program};
#[cfg(test)]
use crate::tests::scaling::{Phase, tile_volumes};
use crate::threads::{Job, Shared};
use crate::tile::{
    Ahead, Cursor, Grid, Outlook, Pointers, Room, Setting, Stores, Writer, in_bytes, input_bytes,
};

struct Plan {
    machine: Machine,
    origin: Origin,
    program: Program,
    /// The parts of the work, done one after another.
    parts: Vec<Part>,
    choice: Choice,
    prefetches: bool,
    /// The most that any part needs. All ask for this, so that only the first can fail.
    scratch: usize,
    candidate_count: usize,
    loops: Vec<Mode>,
}

struct Part {
    /// From the origin to the part, in bytes.
    start: Mode,
    streaming: bool,
    /// Tiles that meet edge to edge.
    plain: Tiles,
    /// Tiles that overlap, for streaming to runs that do not start a cache line.
    seamed: Option<Tiles>,
    /// Whether runs start a line if the output does.
    keeps_alignment: bool,
}

struct Tiles {
    grid: Grid,
    /// One for each shape.
    writers: Vec<Writer>,
    job: Job,
}

pub(crate) fn plan(request: &Request<'_>, work: &Map) -> Box<dyn Executable> {
    Box::new(arrange(request, work))
}

fn arrange(request: &Request<'_>, work: &Map) -> Plan {
    let (machine, types, modes) = (request.machine, request.types, &work.modes[..]);
    let (inputs, size) = (work.value.inputs(), types.output.size());
    let output_bytes = (volume(modes) * size) as f64;
    let bytes =
        output_bytes + inputs.iter().map(|&input| input_bytes(modes, input, types)).sum::<f64>();
    let prefetches = bytes > 2.0 * machine.caches.l2 as f64;
    let choices =
        choices(modes, size, machine.streams(output_bytes, bytes - output_bytes), prefetches);
    let choice = choices[request.candidate.min(choices.len() - 1)];
    let program = Program::new(machine.isa, &work.value, types, types.output);
    let nanoseconds_per_element = program.nanoseconds(1, bytes / volume(modes) as f64);

    let setting = Setting { isa: machine.isa, types, inputs: &inputs, prefetches };
    let tiles = |grid: Grid, outlook: Outlook| {
        let start = Room { used: program.scratch_size() };
        let mut room = start;
        let writer = |shape: Vec<Mode>| {
            let mut own = start;
            let writer = Writer::new(&setting, &shape, outlook, &mut own);
            room.used = room.used.max(own.used);
            writer
        };
        let writers: Vec<_> = grid.shapes().map(writer).collect();
        let nanoseconds = nanoseconds_per_element * (grid.len() * writers[0].reader.count) as f64;
        let job = machine.team.job(grid.len(), nanoseconds, room.used);
        Tiles { grid, writers, job }
    };
    let part = |tiling: &Tiling| {
        let grid = tiling.grid(types, None);
        let streaming =
            choice.streaming && grid.shapes().take(1).all(|modes| Writer::can_stream(&modes, size));
        let plain = tiles(grid, if streaming { Outlook::Streaming } else { Outlook::Cached });
        Part {
            start: in_bytes(tiling.start, types),
            streaming,
            plain,
            seamed: tiling
                .seam(size)
                .filter(|_| streaming)
                .map(|seam| tiles(tiling.grid(types, Some(seam)), Outlook::Seamed)),
            keeps_alignment: tiling.keeps_alignment(size),
        }
    };
    let parts: Vec<_> = tilings(modes, &inputs, types, choice).iter().map(part).collect();
    let all_tiles = parts.iter().flat_map(|part| part.seamed.iter().chain([&part.plain]));
    Plan {
        scratch: all_tiles.map(|tiles| tiles.job.scratch).max().unwrap_or(0),
        machine: machine.clone(),
        origin: request.origin.clone(),
        program,
        parts,
        choice,
        prefetches,
        candidate_count: choices.len(),
        loops: work.modes.clone(),
    }
}

/// For an output that starts on a line, in elements.
#[cfg(test)]
pub(crate) fn phases(request: &Request<'_>, work: &Map) -> Vec<Phase> {
    let phase = |part: &Part| {
        let Tiles { grid, job, .. } = part.tiles(part.streaming, 0);
        Phase::of_steps(*job, &tile_volumes(grid))
    };
    arrange(request, work).parts.iter().map(phase).collect()
}

impl Part {
    fn tiles(&self, streaming: bool, output: usize) -> &Tiles {
        let is_aligned = self.keeps_alignment && output.is_multiple_of(LINE);
        self.seamed.as_ref().filter(|_| streaming && !is_aligned).unwrap_or(&self.plain)
    }
}

impl Tiles {
    /// Does `count` tiles from `next` on.
    ///
    /// # Safety
    /// The operands are valid, and `scratch` is the job's.
    unsafe fn write(
        &self,
        bound: &Bound<'_>,
        mut next: Cursor<'_>,
        count: usize,
        streaming: bool,
        scratch: *mut u8,
    ) {
        let stores = |tile: &Cursor<'_>| if streaming { tile.streaming() } else { Stores::Cached };
        for remaining in (0..count).rev() {
            let (at, writer, how) = (next.at, &self.writers[next.shape], stores(&next));
            let mut ahead = Ahead::new();
            if remaining > 0 {
                next.advance();
                self.writers[next.shape].announce(bound, &next.at, stores(&next), &mut ahead);
            }
            // SAFETY: the grid stays within the operands, no byte of the output belongs to two
            // tiles, and the job asks for all the scratch that the plan took.
            unsafe { writer.write(bound, &at, ptr::null(), scratch, how, &mut ahead) };
        }
    }
}

impl Executable for Plan {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let bound = self.program.bind(arguments.scalars);
        let (inputs, output) = self.origin.locate(arguments);
        // An output that has just been read is in the cache already, and its tiles cannot overlap.
        let in_place = (0..inputs.len()).any(|input| bound.reads(input) && inputs[input] == output);
        for part in &self.parts {
            let mut origin = Pointers { inputs, output };
            origin.advance(&part.start, 1);
            let streaming = part.streaming && !in_place;
            let tiles = part.tiles(streaming, origin.output.addr());
            // SAFETY: these are only pointers.
            let origin = unsafe { Shared::new(origin) };
            self.machine.team.run(Job { scratch: self.scratch, ..tiles.job }, &|worker| {
                while let Some(task) = worker.claim() {
                    let share = tiles.job.steps_of(task, tiles.grid.len());
                    let first = tiles.grid.cursor(origin.get(), share.start);
                    // SAFETY: the caller vouches for the operands.
                    unsafe { tiles.write(&bound, first, share.len(), streaming, worker.scratch) };
                }
            })?;
        }
        Ok(())
    }

    fn explain(&self) -> String {
        let part = &self.parts[0];
        let tiles = part.tiles(part.streaming, 0);
        let why = match self.prefetches {
            true => "each prefetching the next, as the operands exceed the cores' own caches",
            false => "not prefetched, as the operands fit in the cores' own caches",
        };
        format!(
            "map engine, {}, over {}\n{} tiles of {}, {why}\n{}\n{}",
            self.machine.isa,
            describe_modes(&self.loops),
            tiles.grid.len(),
            describe_modes(&tiles.grid.shapes().next().unwrap_or_default()),
            tiles.writers[0].describe(part.streaming),
            tiles.job,
        )
    }

    fn configuration_name(&self) -> String {
        let Choice { tile, output_run, streaming } = self.choice;
        let stores = if streaming { "streaming" } else { "cached" };
        format!("map tile {tile} run {output_run} {stores}")
    }

    fn candidate_count(&self) -> usize {
        self.candidate_count
    }
}
