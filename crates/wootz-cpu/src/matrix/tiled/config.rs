//! How one contraction is cut into tiles, boxes and tasks.

use std::fmt;

use wootz_core::Arithmetic;

use crate::hardware::LINE;
use crate::matrix::expand::real_part;
use crate::matrix::space::Space;

/// The side that lies along the vectors.
pub(super) const ROWS: usize = 0;
/// The side that is broadcast.
pub(super) const COLUMNS: usize = 1;

/// The sums of this many splits are added in order, and then the groups' totals are.
pub(super) const GROUP: usize = 4;

/// What becomes of a packed box before kernels read it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Plain,
    /// Two steps along K are squeezed into one of pairs of `bf16`.
    #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(dead_code))]
    Squeezed,
    /// A complex step is expanded into two real ones.
    Expanded,
}

impl Form {
    /// The steps that kernels take for this many along K.
    pub fn steps(self, depth: usize) -> usize {
        match self {
            Self::Plain => depth,
            Self::Squeezed => depth.div_ceil(2),
            Self::Expanded => 2 * depth,
        }
    }

    /// How many times its plain size a side's box takes.
    pub fn growth(self, side: usize) -> usize {
        if self == Self::Expanded && side == ROWS { 2 } else { 1 }
    }

    /// The arithmetic of the kernels.
    pub fn arithmetic(self, of_problem: Arithmetic) -> Arithmetic {
        real_part(of_problem).filter(|_| self == Self::Expanded).unwrap_or(of_problem)
    }
}

/// The free modes of one factor.
pub(super) struct Side {
    pub input: usize,
    pub space: Space,
    /// The indices in a slot: a vector's lanes, or a tile's columns.
    pub width: usize,
    /// Whether kernels read the factor where it lies.
    pub in_place: bool,
}

impl Side {
    /// The slots of the largest box.
    pub fn slots(&self) -> usize {
        self.space.inner.step.div_ceil(self.width) * self.space.outer.step
    }
}

/// The boxes of the resident side that are packed into the workspace at once, for all threads.
#[derive(Clone, Copy)]
pub(super) struct Slab {
    pub blocks: usize,
    pub depth_blocks: usize,
}

pub(super) struct Config {
    /// Bytes in an element of the arithmetic.
    pub size: usize,
    /// Indexed by [`ROWS`] and [`COLUMNS`].
    pub sides: [Side; 2],
    pub depth: Space,
    pub batches: usize,
    /// Slots of rows in a tile.
    pub vectors: usize,
    pub form: Form,
    /// Slots of rows that are staged together, when tiles cannot go straight to the output.
    pub staged: usize,
    /// The larger side. Each of its boxes passes once through one thread's second-level cache,
    /// and meets the other, *resident*, side there.
    pub streamed: usize,
    /// Whether a panel of rows meets every strip of columns in turn, or the other way round.
    pub rows_outside: bool,

    /// Whether kernels prefetch the next box.
    pub prefetch: bool,
    /// Whether they also prefetch the resident side's next panel, and their part of the output.
    pub far_resident: bool,
    pub far_output: bool,
    /// Whether the output is written past the caches.
    pub stream: bool,
    /// Whether tiles write whole lines if the output starts on one.
    pub aligned: bool,
    /// Whether the blocks of K are added up in a buffer, rather than in the output.
    pub buffered: bool,
    /// The parts of K that are summed separately, into the workspace.
    pub splits: usize,
    /// The splits in one task: one, or a whole [`GROUP`], whose sums it adds while they are near.
    pub split_step: usize,
    /// Without one, each thread packs the resident side for itself.
    pub slab: Option<Slab>,
    /// The batches in one task.
    pub batch_step: usize,
    /// Among how many tasks the streamed boxes are shared, and a slab's resident ones.
    pub shares: usize,
    pub resident_shares: usize,
    pub threads: usize,
}

impl Config {
    pub fn resident(&self) -> usize {
        1 - self.streamed
    }

    /// How many boxes the streamed side has, and the resident one.
    pub fn boxes(&self) -> [usize; 2] {
        [self.streamed, self.resident()].map(|side| self.sides[side].space.blocks())
    }

    /// Whether kernels find their operands through tables.
    pub fn is_strided(&self) -> bool {
        self.sides[ROWS].in_place || self.sides[COLUMNS].in_place
    }

    /// Bytes from one packed slot to the next: an odd number of lines, so that slots which are
    /// read or written together fall into different sets of the cache.
    pub fn slot_stride(&self, side: usize) -> usize {
        let step = self.sides[side].width * self.size * self.form.growth(side);
        (self.depth.block_len() * step).next_multiple_of(LINE) | LINE
    }

    /// Bytes in a packed box.
    pub fn packed_bytes(&self, side: usize) -> usize {
        self.sides[side].slots() * self.slot_stride(side)
    }

    pub fn vector_bytes(&self) -> usize {
        self.sides[ROWS].width * self.size
    }

    /// Bytes in the buffered sums of a box of rows and one slot of columns.
    pub fn strip_bytes(&self) -> usize {
        self.sides[ROWS].slots() * self.vector_bytes() * self.sides[COLUMNS].width
    }

    /// Bytes in the buffered sums of a box of rows and a box of columns.
    pub fn pair_bytes(&self) -> usize {
        self.strip_bytes() * self.sides[COLUMNS].slots()
    }

    pub fn pairs(&self) -> usize {
        self.sides[ROWS].space.blocks() * self.sides[COLUMNS].space.blocks()
    }

    /// The index of a box of rows and a box of columns.
    pub fn pair(&self, blocks: [usize; 2]) -> usize {
        blocks[COLUMNS] * self.sides[ROWS].space.blocks() + blocks[ROWS]
    }

    /// Whose place in the workspace a split's sums take. A task's later splits share one, which
    /// thus stays in its cache.
    pub fn place_of(&self, split: usize) -> usize {
        split.min(split / self.split_step * self.split_step + 1)
    }

    /// Bytes in the sums of one split of one batch.
    pub fn split_bytes(&self) -> usize {
        self.pairs() * self.pair_bytes()
    }

    pub fn workspace_bytes(&self) -> usize {
        match self.slab {
            Some(slab) => slab.blocks * slab.depth_blocks * self.packed_bytes(self.resident()),
            // Writers may read a line on either side of the sums.
            None if self.splits > 1 => self.batches * self.splits * self.split_bytes() + 2 * LINE,
            None => 0,
        }
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = |space: &Space| match space.outer.length {
            1 => space.inner.step.to_string(),
            _ => format!("{}x{}", space.outer.step, space.inner.step),
        };
        let [rows, columns] = &self.sides;
        writeln!(
            f,
            "tiles of {} by {}{}, with vectors along the free modes of x{}",
            self.vectors * rows.width,
            columns.width,
            match self.form {
                Form::Plain => "",
                Form::Squeezed => " in pairs of bf16",
                Form::Expanded => " by the 1m method",
            },
            rows.input
        )?;
        let [streamed, resident] = [self.streamed, self.resident()].map(|side| &self.sides[side]);
        writeln!(
            f,
            "x{} is streamed in boxes of {} by {} of K, {}{}",
            streamed.input,
            shape(&streamed.space),
            shape(&self.depth),
            if streamed.in_place { "read in place" } else { "packed" },
            if self.prefetch { " and prefetched" } else { "" }
        )?;
        writeln!(
            f,
            "x{} is no larger, and comes in boxes of {}, {}",
            resident.input,
            shape(&resident.space),
            match (self.slab, resident.in_place) {
                (Some(_), _) => "packed once for all threads",
                (None, true) => "read in place",
                (None, false) => "packed by each thread",
            }
        )?;
        match (self.splits, self.buffered, self.stream) {
            (2.., ..) => write!(
                f,
                "the output is small, so K is split into {} parts, added in a fixed order",
                self.splits
            ),
            (_, true, _) => write!(f, "the blocks of K are added up in a buffer"),
            (_, _, true) => write!(f, "the output is written once, past the caches"),
            _ => write!(f, "sums go straight to the output"),
        }
    }
}
