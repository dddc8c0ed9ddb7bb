//! The weight gradient: the output's gradient lies in the lanes, each source channel and tap is a
//! column, and the positions are summed over.
//!
//! Regions are added up in order, within parts that are then added up in order. Neither depends on
//! the threads; the blocks of weights do.

use std::ops::Range;

use wootz_core::nn::{Convolution, NnProblem};
use wootz_core::{Arguments, BinaryOp, Executable, Result, Stream};

use super::classes::Classes;
use super::epilogue::{Epilogue, Sums};
use super::geometry::{AXES, Geometry, Region, Regions, View, packed, piece, tabulate, volume};
use super::kernel::{Finish, Form, Product, Runs};
use super::lay_out;
use super::mover::{Leg, Mover, legs};
use super::patch::{Needs, Patch};
use super::tiles::Tiles;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::strip::{Binary, binary};
use crate::threads::{Job, Shared, even_part};

/// The most parts, the fewest positions in one, and the most bytes of all their sums.
const MOST_PARTS: usize = 128;
const LEAST_PART: usize = 384;
const PARTS_BYTES: usize = 4 << 20;
/// Fewer positions would not pay for a pass over the sums.
const SHORTEST_SUM: usize = 256;
/// Narrower than a lanewise sweep's, since threads share the lanes of a small image.
const WIDEST_PANEL: usize = 128;

pub(super) struct Gradient {
    machine: Machine,
    geometry: Geometry,
    tiles: Tiles,
    patch: Patch,
    /// The output's gradient, and what packs it.
    rows: (View, Mover),
    epilogue: Epilogue,
    add: Binary,
    regions: Regions,
    parts: usize,
    /// The lanes and the source channels of a block of weights.
    block: [usize; 2],
    /// In a thread's scratch: the patch, the rows, the sums, the epilogue's strips, and the tables
    /// of runs and of columns.
    rooms: [usize; 8],
    job: Job,
}

/// A block of weights. Its sums are a panel after another, each with a row for each column.
struct Block {
    group: usize,
    lanes: Range<usize>,
    depth: Range<usize>,
}

impl Gradient {
    pub fn new(
        machine: &Machine,
        problem: &NnProblem,
        options: &Convolution,
        geometry: Geometry,
    ) -> Self {
        let (isa, caches, arithmetic) = (machine.isa, machine.caches, problem.arithmetic());
        let form = if geometry.lanewise { Form::Lanewise } else { Form::Broadcast };
        let mut tiles = Tiles::for_reals(isa, arithmetic, form);
        tiles.width = tiles.width.min(geometry.lanes).min(WIDEST_PANEL);
        let (size, width, taps) = (tiles.dtype.size(), tiles.width, geometry.taps());
        // Every tile of a dense convolution reads all of a region's rows.
        let most = match caches.l1 / 2 / (width * size) {
            _ if geometry.lanewise => caches.l2 / 4 / (width * size),
            near if near >= SHORTEST_SUM => near,
            _ => caches.l2 / 8 / (width * size),
        };
        let regions = Regions::new(geometry.positions(), |shape| volume(shape) <= most);
        let (positions, sources) =
            (volume(regions.shape), Patch::positions(&geometry.axes, regions.shape));
        let weights = problem.outputs()[0].layout.len() * size;
        let parts = (volume(geometry.positions()) / LEAST_PART)
            .min(PARTS_BYTES / weights)
            .min(regions.len());
        let parts = 1 << parts.clamp(1, MOST_PARTS).ilog2();

        let nanoseconds = tiles.nanoseconds(&geometry) + problem.bytes() as f64 / 40.0;
        let threads = machine.team.threads_for(nanoseconds);
        let wanted = machine.team.tasks_for(nanoseconds).min(4 * threads);
        let [mut lanes, mut depth] = [geometry.lanes.next_multiple_of(width), geometry.depth];
        let tasks = loop {
            let tasks = geometry.groups
                * geometry.lanes.div_ceil(lanes)
                * geometry.depth.div_ceil(depth)
                * parts;
            let channels = if geometry.lanewise { lanes } else { depth };
            let bytes = (lanes * depth * taps + sources * channels) * size;
            let can_cut = [lanes > width, depth > 16];
            if bytes <= caches.l2 / 2 && tasks >= wanted || can_cut == [false; 2] {
                break tasks;
            }
            if can_cut[0] && (!can_cut[1] || lanes * positions > depth * sources) {
                lanes = (lanes / width).div_ceil(2) * width;
            } else {
                depth = depth.div_ceil(32) * 16;
            }
        };

        let [source, rows] = [0, 1].map(|input| geometry.activations(&problem.inputs()[input]));
        let channels = if geometry.lanewise { lanes.min(geometry.lanes) } else { depth };
        // Steps go from position to position, so far-flung ones would crowd a few sets of the cache.
        let must_copy = source.axes[AXES - 1].unsigned_abs() >= 32 * LINE && !geometry.lanewise;
        // A border's few steps would not pay for a pass over the sums of a dense convolution.
        let needs = Needs { must_copy, clips: geometry.lanewise && geometry.has_thin_borders() };
        let patch = Patch::new(isa, &geometry, source, regions.shape, tiles.dtype, channels, needs);
        let epilogue = Epilogue::new(isa, problem, &options.epilogue, tiles.dtype, |operand| {
            geometry.weights(operand)
        });
        let [run_table, column_table] =
            [positions, depth * taps].map(|count| count * size_of::<isize>());
        let (rooms, scratch) = lay_out([
            patch.bytes(),
            positions * width * size,
            lanes * depth * taps * size,
            epilogue.scratch_size(),
            run_table,
            run_table,
            column_table,
            column_table,
        ]);
        Self {
            machine: machine.clone(),
            rows: (rows, Mover::new(isa, rows.dtype, tiles.dtype)),
            add: binary(isa, arithmetic, BinaryOp::Add),
            block: [lanes, depth],
            job: Job { tasks, threads, scratch },
            geometry,
            tiles,
            patch,
            epilogue,
            regions,
            parts,
            rooms,
        }
    }

    fn block(&self, index: usize) -> Block {
        let (&Geometry { lanes, depth, .. }, sizes) = (&self.geometry, self.block);
        let counts = [lanes.div_ceil(sizes[0]), depth.div_ceil(sizes[1])];
        Block {
            group: index / counts[1] / counts[0],
            lanes: piece(index / counts[1] % counts[0], sizes[0], lanes),
            depth: piece(index % counts[1], sizes[1], depth),
        }
    }

    /// The bytes of so many lanes of sums, for so many source channels.
    fn bytes(&self, lanes: usize, depth: usize) -> usize {
        lanes * depth * self.geometry.taps() * self.tiles.dtype.size()
    }

    /// Where a part's sums of a block are in the workspace.
    fn offset(&self, part: usize, block: &Block) -> usize {
        let Geometry { groups, lanes, depth, .. } = self.geometry;
        self.bytes((part * groups + block.group) * lanes + block.lanes.start, depth)
            + self.bytes(block.lanes.len(), block.depth.start)
    }

    /// The lanes of each of a block's panels, and where its sums are.
    fn panels(
        &self,
        block: &Block,
        sums: *mut u8,
    ) -> impl Iterator<Item = (Range<usize>, *mut u8)> {
        let (Range { start, end }, width, depth) =
            (block.lanes.clone(), self.tiles.width, block.depth.len());
        (start..end).step_by(width).map(move |lane| {
            (lane..end.min(lane + width), sums.wrapping_add(self.bytes(lane - start, depth)))
        })
    }

    /// # Safety
    /// The arguments and the scratch are a run's, and `sums` has room for the block.
    unsafe fn sum(
        &self,
        arguments: &Arguments<'_>,
        block: &Block,
        part: usize,
        sums: *mut u8,
        scratch: *mut u8,
    ) {
        let Self { geometry, patch, rows: (view, mover), .. } = self;
        let [patch_room, rows, _, _, tables @ ..] =
            self.rooms.map(|room| scratch.wrapping_add(room));
        let [row_runs, source_runs, sources, places] = tables.map(<*mut u8>::cast::<isize>);
        let (size, depth) = (self.tiles.dtype.size(), block.depth.len());
        let (regions, mut classes) =
            (even_part(part, self.parts, self.regions.len()), Classes::default());
        // A lanewise kernel reads each row only once or twice.
        let is_in_place = geometry.lanewise && view.is_native(self.tiles.dtype, geometry.lanes);
        let is_whole = !geometry.lanewise && !regions.is_empty();
        let mut source_columns = patch.tap_steps();
        source_columns[0] = size as isize;
        // SAFETY: the rooms were sized for the largest region and block, which lie in the operands.
        unsafe {
            if !is_whole {
                sums.write_bytes(0, self.bytes(block.lanes.len(), depth));
            }
            for index in regions.clone() {
                let region @ Region { corner, extents } = self.regions.get(index);
                let channels = if geometry.lanewise { &block.lanes } else { &block.depth };
                let source = patch.fetch(
                    arguments.inputs[0],
                    block.group,
                    channels.clone(),
                    &region,
                    patch_room,
                );
                patch.pad(&region, patch_room);
                classes.sort(geometry, patch, &region, false);
                for (lanes, sums) in self.panels(block, sums) {
                    let from =
                        arguments.inputs[1].offset(view.offset(block.group, lanes.start, corner));
                    let (rows, strides) = if is_in_place {
                        (from, view.axes)
                    } else {
                        let strides = packed(extents, lanes.len() * size);
                        let channels = Leg::new(lanes.len(), view.channel, size as isize);
                        mover.run(from, rows, legs(channels, extents, view.axes, strides));
                        (rows.cast_const(), strides)
                    };
                    let skipped =
                        if geometry.lanewise { lanes.start - block.lanes.start } else { 0 };
                    let filter = packed(geometry.filter(depth), lanes.len() * size);
                    for class in classes.iter() {
                        let mut columns = class.taps();
                        columns[0] = depth;
                        tabulate(sources, class.source(), columns, source_columns);
                        tabulate(places, class.first_tap(filter), columns, filter);
                        let product = Product {
                            lanes: lanes.len(),
                            rows: rows.offset(class.first_position(strides)),
                            source: source.wrapping_add(skipped * size),
                            sums,
                            adds: !is_whole || index > regions.start,
                            prefetches_sums: false,
                            runs: Runs::new(
                                [row_runs, source_runs],
                                class.positions(),
                                [strides, patch.steps()],
                            ),
                            columns: volume(columns),
                            column_offsets: [sources, places],
                            finish: Finish::NONE,
                        };
                        self.tiles.multiply(&product, (rows, 0));
                    }
                }
            }
        }
    }
}

impl Executable for Gradient {
    fn workspace_size(&self) -> usize {
        let Geometry { groups, lanes, depth, .. } = self.geometry;
        if self.parts == 1 { 0 } else { self.bytes(self.parts * groups * lanes, depth) }
    }

    unsafe fn run(&self, _stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (bound, blocks, size) = (
            self.epilogue.bind(arguments.scalars),
            self.job.tasks / self.parts,
            self.tiles.dtype.size(),
        );
        // SAFETY: the caller vouches for the arguments, and each task has sums and outputs of its own.
        unsafe {
            let shared = Shared::new(arguments);
            let kept =
                |part: usize, block: &Block| shared.get().workspace.add(self.offset(part, block));
            if self.parts > 1 && bound.reads_accumulator() {
                self.machine.team.run(self.job, &|worker| {
                    while let Some(task) = worker.claim() {
                        let (part, block) = (task / blocks, self.block(task % blocks));
                        self.sum(shared.get(), &block, part, kept(part, &block), worker.scratch);
                    }
                })?;
            }
            self.machine.team.run(Job { tasks: blocks, ..self.job }, &|worker| {
                while let Some(task) = worker.claim() {
                    let block = self.block(task);
                    let sums = if self.parts > 1 {
                        kept(0, &block)
                    } else {
                        worker.scratch.add(self.rooms[2])
                    };
                    if bound.reads_accumulator() {
                        if self.parts == 1 {
                            self.sum(shared.get(), &block, 0, sums, worker.scratch);
                        }
                        let count = self.bytes(block.lanes.len(), block.depth.len()) / size;
                        (1..self.parts)
                            .for_each(|part| (self.add)(sums, kept(part, &block), sums, count));
                    }
                    let region = Region {
                        corner: [block.depth.start, 0, 0, 0],
                        extents: self.geometry.filter(block.depth.len()),
                    };
                    for (channels, first) in self.panels(&block, sums) {
                        let strides = packed(region.extents, channels.len() * size);
                        let sums = Sums { first, strides, group: block.group, channels, region };
                        self.epilogue.finish(
                            &bound,
                            shared.get(),
                            &sums,
                            worker.scratch.add(self.rooms[3]),
                        );
                    }
                }
            })
        }
    }

    fn explain(&self) -> String {
        format!(
            "{}\nblocks of {:?} channels, regions of {:?} positions in {} parts; {}",
            super::headline(&self.machine, &self.geometry, &self.tiles),
            self.block,
            self.regions.shape,
            self.parts,
            self.job
        )
    }
}
