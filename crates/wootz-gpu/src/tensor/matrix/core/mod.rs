//! The instruction families that multiply a tile, and what each asks of a tiling.

mod fma;
mod mfma;
mod mma;
mod wave;
mod wgmma;
mod wmma;

use std::fmt::Debug;

use wootz_core::{Arithmetic, DType, Precision};

use crate::kernel::Writer;
use crate::target::{Architecture, Target};

/// The threads of a warpgroup.
pub(super) const GROUP_THREADS: usize = 128;

/// Rows and columns of a block's tile, and how many shares each is cut into: threads for FMA,
/// warps for a matrix core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub row_shares: usize,
    pub column_shares: usize,
}

impl Shape {
    /// The rows and columns of one share.
    pub fn share(self) -> [usize; 2] {
        [self.rows / self.row_shares, self.columns / self.column_shares]
    }
}

const fn shape(rows: usize, columns: usize, row_shares: usize, column_shares: usize) -> Shape {
    Shape { rows, columns, row_shares, column_shares }
}

/// Each list starts with the shapes that small problems keep to, so that they share few kernels.
const COMMON_SHAPES: usize = 2;

/// The least odd multiple of `unit` that holds `length`.
pub(super) fn odd_multiple(length: usize, unit: usize) -> usize {
    (length.div_ceil(unit) | 1) * unit
}

/// What a matrix core would multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Factors {
    /// f16 or bf16, summed in f32.
    Half(DType),
    /// f32 that may be rounded to tf32.
    Tf32,
    F32,
    F64,
}

impl Factors {
    /// `None` if the arithmetic is for no matrix core.
    fn of(plain: [Option<DType>; 2], arithmetic: Arithmetic, precision: Precision) -> Option<Self> {
        Some(match (arithmetic, plain, precision) {
            (Arithmetic::F32, [Some(half @ (DType::F16 | DType::Bf16)), Some(other)], _)
                if half == other =>
            {
                Self::Half(half)
            }
            (Arithmetic::F32, _, Precision::F16) => Self::Half(DType::F16),
            (Arithmetic::F32, _, Precision::Bf16) => Self::Half(DType::Bf16),
            (Arithmetic::F32, _, Precision::Tf32) => Self::Tf32,
            (Arithmetic::F32, ..) => Self::F32,
            (Arithmetic::F64, ..) => Self::F64,
            _ => return None,
        })
    }
}

/// A kernel's main loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pipeline {
    /// Every warp loads and multiplies, and a block does one tile (matrix/pipeline.cuh).
    Block,
    /// Warps of their own fill a ring of stages, and a block stays (hopper/pipeline.cuh).
    Ring,
}

/// One family of instructions. [`Core`]'s methods of the same names say what each answer means.
trait Family: Debug + Sync {
    fn name(&self, core: Core) -> String;

    fn shapes(&self, core: Core) -> &'static [Shape];

    fn pipeline(&self) -> Pipeline {
        Pipeline::Block
    }

    fn loader_threads(&self, multipliers: usize) -> usize {
        multipliers
    }

    /// The fitted weight of a product's cycles at the core's full rate.
    fn product_weight(&self) -> f64 {
        0.83
    }

    fn port_contention(&self) -> f64 {
        0.5
    }

    fn span(&self, _run_bytes: usize) -> usize {
        0
    }

    /// The threads that work on one share of a tile.
    fn share_threads(&self, warp_size: usize) -> usize {
        warp_size
    }

    fn step_depths(&self, core: Core) -> &'static [usize];

    fn slice_depth(&self, core: Core) -> usize;

    fn slice_depth_for(&self, core: Core, _share: [usize; 2], _step_depth: usize) -> usize {
        self.slice_depth(core)
    }

    fn step_overhead(&self) -> f64 {
        0.0
    }

    fn most_registers(&self, _: &Target) -> usize {
        255
    }

    fn reads_along_depth(&self) -> bool {
        true
    }

    fn reads_along_lines(&self, _: Core) -> bool {
        true
    }

    fn pitch(&self, core: Core, length: usize, depth_major: bool) -> usize;

    /// One share's rows in a band.
    fn share_band_rows(&self, core: Core) -> usize;

    /// How many shares of the rows have a part in each band.
    fn band_shares(&self, shape: Shape) -> usize {
        shape.row_shares
    }

    fn board_pitch(&self, core: Core, length: usize) -> usize;

    /// `share` is one share's rows and columns.
    fn fragment_registers(&self, core: Core, share: [usize; 2]) -> usize;

    /// Of one warp.
    fn effort(&self, core: Core, share: [usize; 2]) -> Effort;

    fn declare(&self, core: Core, writer: &mut Writer<'_>) -> &'static [&'static str];

    fn write_instruction(&self, _: Core, _: Shape, _depth_major: [bool; 2], _: &mut Writer<'_>) {}
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Core {
    family: &'static dyn Family,
    /// The factors' type in shared memory. A matrix core rounds f32 to tf32 from there.
    pub stored: DType,
    /// The sums' type.
    pub sum: DType,
    /// Multiply-adds a cycle in one multiprocessor.
    pub rate: f64,
}

/// What one block spends on multiplying one unit of depth.
pub(super) struct Effort {
    /// Warp instructions.
    pub instructions: f64,
    /// Cycles of the shared memory's port.
    pub shared_cycles: f64,
}

impl Core {
    /// `plain` holds the type of each factor that has no operator. The result of an operator, like
    /// a wider element, is rounded only if the precision allows it.
    pub fn choose(
        plain: [Option<DType>; 2],
        arithmetic: Arithmetic,
        precision: Precision,
        target: &Target,
    ) -> Self {
        let matrix_core = |factors| match target.architecture {
            Architecture::Sm(_) => mma::core(factors, target),
            Architecture::Gfx(gfx @ ..0x1000) => mfma::core(factors, gfx, target),
            Architecture::Gfx(gfx) => wmma::core(factors, gfx, target),
        };
        let composite = || mma::composite(arithmetic, precision, target);
        let matrix_core =
            composite().or_else(|| Factors::of(plain, arithmetic, precision).and_then(matrix_core));
        matrix_core.unwrap_or_else(|| fma::core(arithmetic, target))
    }

    /// The faster core that Hopper has for some factors, which pays only for large tiles.
    pub fn choose_warpgroup(
        plain: [Option<DType>; 2],
        arithmetic: Arithmetic,
        precision: Precision,
        target: &Target,
    ) -> Option<Self> {
        let stored = match (Factors::of(plain, arithmetic, precision), plain) {
            (Some(Factors::Half(half)), _) => half,
            (Some(Factors::Tf32), _) => DType::F32,
            (None, [Some(byte @ (DType::I8 | DType::U8)), Some(other)])
                if byte == other && arithmetic.dtype().is_integral() =>
            {
                byte
            }
            _ => return None,
        };
        wgmma::core(stored, target)
    }

    pub fn name(self) -> String {
        self.family.name(self)
    }

    /// The tile shapes whose sums fit in registers, each with whether it is a common one.
    pub fn shapes(self, target: &Target) -> impl Iterator<Item = (Shape, bool)> + use<> {
        let (shapes, warp_size) = (self.family.shapes(self), target.warp_size);
        let fits = move |shape: Shape| {
            let threads = self.threads(shape, warp_size);
            threads.is_multiple_of(warp_size)
                && shape.rows * shape.columns * self.sum.size() / threads <= 512
        };
        shapes
            .iter()
            .enumerate()
            .map(|(index, &shape)| (shape, index < COMMON_SHAPES))
            .filter(move |&(shape, _)| fits(shape))
    }

    pub fn threads(self, shape: Shape, warp_size: usize) -> usize {
        shape.row_shares * shape.column_shares * self.family.share_threads(warp_size)
    }

    /// The depths that a step may have, the usual one first.
    pub fn step_depths(self) -> &'static [usize] {
        self.family.step_depths(self)
    }

    /// The depth of the fragments that are loaded together.
    pub fn slice_depth(self) -> usize {
        self.family.slice_depth(self)
    }

    /// The same for one tiling, whose registers may have room for deeper fragments.
    pub fn slice_depth_for(self, shape: Shape, step_depth: usize) -> usize {
        self.family.slice_depth_for(self, shape.share(), step_depth)
    }

    /// Whether a factor's panel has neighbours along the depth side by side. It follows the
    /// factor, where the instruction allows.
    pub fn is_depth_major(self, along_depth: bool) -> bool {
        if along_depth {
            self.family.reads_along_depth()
        } else {
            !self.family.reads_along_lines(self)
        }
    }

    pub fn pipeline(self) -> Pipeline {
        self.family.pipeline()
    }

    /// The threads that load, beside or among so many that multiply.
    pub fn loader_threads(self, multipliers: usize) -> usize {
        self.family.loader_threads(multipliers)
    }

    /// The bytes of a swizzled panel's runs, where a share has this many neighbours; 0 if panels
    /// are padded instead.
    pub fn span(self, elements: usize) -> usize {
        self.family.span(elements * self.stored.size())
    }

    /// The share of the shared memory's cycles that multiplying cannot hide.
    pub fn port_contention(self) -> f64 {
        self.family.port_contention()
    }

    /// As the cost model counts them, before what it adds for shared memory and issue.
    pub fn cycles_per_product(self) -> f64 {
        self.family.product_weight() / self.rate
    }

    /// The cycles that each warp loses at every step, where loading competes with multiplying.
    pub fn step_overhead(self) -> f64 {
        self.family.step_overhead()
    }

    /// The highest estimate of a thread's registers at which the compiler does not spill.
    pub fn most_registers(self, target: &Target) -> usize {
        self.family.most_registers(target)
    }

    /// The most terms in one running sum. Past it an f32 would start to lose small terms, and an
    /// i32 could overflow.
    pub fn longest_sum(self) -> usize {
        match self.sum {
            DType::F32 | DType::C64 => 1 << 20,
            DType::I32 if self.stored == DType::I8 => (1 << 17) - 128,
            DType::I32 => 1 << 15,
            _ => usize::MAX,
        }
    }

    /// The elements from one line of a panel to the next, padded so that the lanes that load a
    /// fragment meet different banks.
    pub fn pitch(self, length: usize, depth_major: bool) -> usize {
        self.family.pitch(self, length, depth_major)
    }

    /// The sums come out in bands of this many rows.
    pub fn band_rows(self, shape: Shape) -> usize {
        self.family.share_band_rows(self) * self.family.band_shares(shape)
    }

    /// The sums from one row of the epilogue's board to the next, padded as [`Self::pitch`] is.
    pub fn board_pitch(self, length: usize) -> usize {
        self.family.board_pitch(self, length)
    }

    /// The registers that one slice's fragments take in each thread.
    pub fn fragment_registers(self, shape: Shape) -> usize {
        self.family.fragment_registers(self, shape.share())
    }

    pub fn effort(self, shape: Shape, warps: usize) -> Effort {
        let each = self.family.effort(self, shape.share());
        Effort {
            instructions: warps as f64 * each.instructions,
            shared_cycles: warps as f64 * each.shared_cycles,
        }
    }

    /// Writes the types that the core's files need, and returns those files.
    pub fn declare(self, writer: &mut Writer<'_>) -> &'static [&'static str] {
        writer.line(format_args!("using Stored = {};", self.stored));
        self.family.declare(self, writer)
    }

    /// Writes the instruction, if its text follows the shape and each factor's panel.
    pub fn write_instruction(self, shape: Shape, depth_major: [bool; 2], writer: &mut Writer<'_>) {
        self.family.write_instruction(self, shape, depth_major, writer)
    }
}
