//! What the engines' cost models share. Times are in clock cycles.

use smallvec::SmallVec;
use wootz_core::tensor::Mode;

/// The gap between two kernels on one stream.
pub(super) const LAUNCH_CYCLES: f64 = 3000.0;
/// From asking device memory to having the bytes, under load.
pub(super) const MEMORY_LATENCY: f64 = 900.0;
/// Warp instructions that a multiprocessor issues in a cycle.
pub(super) const ISSUE_RATE: f64 = 4.0;
/// Bytes a cycle between one multiprocessor and L2.
pub(super) const L2_RATE: f64 = 40.0;
const LINE_BYTES: f64 = 128.0;
/// The least that moves to or from L2.
const SECTOR_BYTES: f64 = 32.0;

/// The time of work that overlaps well but not perfectly, so that every term breaks ties.
pub(super) fn overlapped<const N: usize>(terms: [f64; N]) -> f64 {
    terms.iter().map(|term| term.powi(4)).sum::<f64>().sqrt().sqrt()
}

/// The elements of one operand that a box touches, as runs of neighbours.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    pub run_bytes: f64,
    pub runs: f64,
}

impl Footprint {
    /// The box takes the first so many indices of each axis.
    pub fn new(
        sides: &[(&[Mode], usize)],
        stride: impl Fn(&Mode) -> isize,
        element_bytes: usize,
    ) -> Self {
        let mut steps = SmallVec::<[(usize, f64); 8]>::new();
        for &(axis, length) in sides {
            let mut left = length as f64;
            for mode in axis {
                let extent = mode.extent as f64;
                if stride(mode) != 0 && left > 1.0 {
                    steps.push((
                        stride(mode).unsigned_abs(),
                        if left < extent { left } else { extent },
                    ));
                }
                if left <= extent {
                    break;
                }
                left /= extent;
            }
        }
        steps.sort_unstable_by_key(|&(stride, _)| stride);
        let sector = SECTOR_BYTES / element_bytes as f64;
        let (mut run, mut runs) = (1.0_f64, 1.0);
        for &(stride, count) in &steps {
            // Gaps within a sector come along anyway.
            if stride as f64 <= run.max(sector) {
                run += stride as f64 * (count - 1.0);
            } else {
                runs *= count;
            }
        }
        Self { run_bytes: run * element_bytes as f64, runs }
    }

    /// The bytes that cross to or from L2, which moves whole sectors.
    pub fn sector_bytes(self) -> f64 {
        self.run_bytes.max(SECTOR_BYTES) * self.runs
    }

    /// The requests to L2, each of which is for one line and at most `widest` bytes. Runs start at
    /// multiples of `granule` bytes.
    pub fn requests(self, widest: usize, granule: usize) -> f64 {
        let piece = self.run_bytes.min(widest as f64);
        let granule = (granule as f64).min(f64::from(1 << (piece as u32 | 128).trailing_zeros()));
        self.runs * self.run_bytes / piece * (1.0 + (piece - granule) / LINE_BYTES)
    }

    /// How much longer than a plain copy device memory takes. A run costs it `gap_bytes` extra.
    pub fn slowdown(self, gap_bytes: f64) -> f64 {
        1.0 + gap_bytes / self.run_bytes
    }
}

/// The power of two, up to a line, that an operand's contiguous runs along `axis` start at
/// multiples of, in bytes.
pub(super) fn granule(
    axes: &[&[Mode]],
    along: usize,
    stride: impl Fn(&Mode) -> isize,
    element_bytes: usize,
) -> usize {
    let (_, joined) = super::packs::contiguous_prefix(axes[along], &stride);
    let others = axes
        .iter()
        .enumerate()
        .flat_map(|(index, axis)| &axis[if index == along { joined } else { 0 }..]);
    1 << others
        .fold(LINE_BYTES as usize, |common, mode| {
            common | (stride(mode).unsigned_abs() * element_bytes)
        })
        .trailing_zeros()
}

/// The bytes of an operand's distinct elements.
pub(super) fn operand_bytes(
    axes: &[&[Mode]],
    stride: impl Fn(&Mode) -> isize,
    element_bytes: usize,
) -> f64 {
    let moving = axes.iter().copied().flatten().filter(|mode| stride(mode) != 0);
    moving.map(|mode| mode.extent as f64).product::<f64>() * element_bytes as f64
}
