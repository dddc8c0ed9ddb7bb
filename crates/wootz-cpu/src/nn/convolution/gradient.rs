//! The weight gradient: the output's gradient lies in the lanes, each source channel and tap is a
//! column, and the positions are summed over.
//!
//! Regions are added up in order, within parts that are then added up in order. Neither depends on
//! the threads; the blocks of weights do.

use std::ops::Range;

use wootz_core::nn::{Convolution, NnProblem};
use wootz_core::{Arguments, BinaryOp, Executable, Result, Stream};

use super::epilogue::{Epilogue, Sums};
use super::geometry::{
    AXES, Geometry, Region, Regions, View, packed, piece, repeat, tabulate, volume,
};
use super::mover::{Leg, Mover, legs};
use super::patch::Patch;
use super::tiles::{Ahead, Product, Tiles};
use super::{lay_out, tune};
use crate::backend::Machine;
use crate::strip::{Binary, binary};
use crate::threads::{Job, Shared, even_part};

/// The most parts, the fewest positions in one, and the most bytes of all their sums.
const MOST_PARTS: usize = 128;
const LEAST_PART: usize = 384;
const PARTS_BYTES: usize = 4 << 20;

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
    /// of steps and of columns.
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
        let tiles = Tiles::for_reals(isa, arithmetic, &geometry);
        let (size, width, taps) = (tiles.dtype.size(), tiles.width(), geometry.taps());
        let most = caches.l1 * tune("GN", 4) / 3 / (width * size);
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
        let must_copy =
            source.axes[AXES - 1].unsigned_abs() >= tune("GC", 512) && !geometry.lanewise;
        let patch =
            Patch::new(isa, &geometry, source, regions.shape, tiles.dtype, channels, must_copy);
        let epilogue = Epilogue::new(isa, problem, &options.epilogue, tiles.dtype, |operand| {
            geometry.weights(operand)
        });
        let [step_table, column_table] =
            [positions, depth * taps].map(|count| count * size_of::<isize>());
        let (rooms, scratch) = lay_out([
            patch.bytes(),
            positions * width * size,
            lanes * depth * taps * size,
            epilogue.scratch_size(),
            step_table,
            step_table,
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
            (block.lanes.clone(), self.tiles.width(), block.depth.len());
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
        let [row_steps, source_steps, sources, places] = tables.map(<*mut u8>::cast::<isize>);
        let (size, filter) = (self.tiles.dtype.size(), geometry.filter(block.depth.len()));
        let regions = even_part(part, self.parts, self.regions.len());
        // SAFETY: the rooms were sized for the largest region and block, which lie in the operands.
        unsafe {
            if regions.is_empty() {
                sums.write_bytes(0, self.bytes(block.lanes.len(), block.depth.len()));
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
                let offset = |at: usize, tap| patch.offset(at, corner[at], 0, tap).unwrap_or(0);
                let source = source.offset((0..AXES).map(|at| offset(at, 0)).sum());
                let tap_step = |at: usize| {
                    if geometry.axes[at].taps > 1 { offset(at, 1) - offset(at, 0) } else { 0 }
                };
                tabulate(sources, geometry.filter(1), std::array::from_fn(tap_step));
                let columns = repeat(sources, geometry.taps(), block.depth.len(), size as isize);
                tabulate(source_steps, extents, patch.steps());
                let mut tabulated = 0;
                for (lanes, sums) in self.panels(block, sums) {
                    let strides = packed(extents, lanes.len() * size);
                    if tabulated != lanes.len() {
                        tabulated = lanes.len();
                        tabulate(row_steps, extents, strides);
                        tabulate(places, filter, packed(filter, lanes.len() * size));
                    }
                    let from =
                        arguments.inputs[1].offset(view.offset(block.group, lanes.start, corner));
                    mover.run(
                        from,
                        rows,
                        legs(
                            Leg::new(lanes.len(), view.channel, size as isize),
                            extents,
                            view.axes,
                            strides,
                        ),
                    );
                    let skipped = if geometry.lanewise {
                        (lanes.start - block.lanes.start) * size
                    } else {
                        0
                    };
                    let product = Product {
                        lanes: lanes.len(),
                        rows,
                        source: source.add(skipped),
                        sums,
                        adds: index > regions.start,
                        steps: volume(extents),
                        step_offsets: [row_steps, source_steps],
                        columns,
                        column_offsets: [sources, places],
                    };
                    self.tiles.multiply(&product, Ahead::default());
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
