//! The order in which a job's modes are walked, so that each operand moves in long runs.

use std::rc::Rc;

use wootz_core::tensor::{Mode, nearness, volume};

use super::job::Job;
use crate::kernel::{Grid, Sliding, Slot};
use crate::tensor::cost::{granule, operand_bytes};
use crate::tensor::packs::{PACK_BYTES, Widths, contiguous_prefix, nearest, widest_within_bounds};

/// The axes, numbered as in tile.cuh.
pub(super) const BATCH: usize = 0;
pub(super) const ROWS: usize = 1;
pub(super) const COLUMNS_OF_FACTOR: usize = 2;
pub(super) const COLUMNS: usize = 3;
pub(super) const DEPTHS_OF_ROWS: usize = 4;
pub(super) const DEPTHS: usize = 5;

/// The first axis of a box stops growing once it has this many elements.
const LONG_RUN: usize = 128;

/// How a factor is best read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Feed {
    pub along_depth: bool,
    /// The widest pack.
    pub width: usize,
    /// False only for a complex number that is aligned to half its size.
    pub is_aligned: bool,
    /// Whether its elements go into shared memory as they are.
    pub is_verbatim: bool,
    /// Of its distinct elements.
    pub bytes: f64,
    /// Elements that lie side by side along its axis.
    pub run: usize,
    /// What the addresses of its runs are multiples of.
    pub granule: usize,
    /// If a tensor map can describe it, the bytes between its runs and between its batches.
    pub strides: Option<[u64; 2]>,
    /// Failing that, beside a factor with bounds: the same strides for a map of any one step that
    /// stays within the first summed mode, and how many packs all the steps span.
    pub step_map: Option<([u64; 2], u64)>,
}

pub(super) struct Arrangement {
    pub job: Rc<Job>,
    /// `COLUMNS_OF_FACTOR` and `DEPTHS_OF_ROWS` are empty unless tiles are boxes there.
    pub axes: [Vec<Mode>; 6],
    pub feeds: [Feed; 2],
    /// The widest pack that the epilogue can read and write.
    pub output_width: usize,
    /// How many columns lie side by side in the output.
    pub output_run: usize,
    pub output_granule: usize,
    /// Whether the epilogue reads any input.
    pub epilogue_reads: bool,
    /// The size of each axis.
    pub sizes: [usize; 6],
    /// Whether offsets take 64 bits.
    pub is_wide: bool,
}

impl Arrangement {
    /// The first has the rows and columns in the output's order. Where a factor disagrees with
    /// that, the others have the rows in their factor's order, or the columns as a box.
    pub fn all(job: Rc<Job>) -> impl Iterator<Item = Self> {
        let boxed = split_for_box(&job.columns, |mode| mode.inputs[1])
            .filter(|_| !runs_along_depth(&job, 1));
        let (chain, rest) = take_chain(&job.rows, |mode| mode.inputs[0], |_| true);
        let reordered = Some([chain, rest].concat())
            .filter(|rows| *rows != job.rows && !runs_along_depth(&job, 0));
        let columns = [Some((Vec::new(), job.columns.clone())), boxed].into_iter().flatten();
        columns.flat_map(move |columns| {
            let rows = [Some(job.rows.clone()), reordered.clone()].into_iter().flatten();
            let job = job.clone();
            rows.map(move |rows| Self::new(&job, rows, columns.clone()))
        })
    }

    fn new(
        job: &Rc<Job>,
        rows: Vec<Mode>,
        (columns_of_factor, columns): (Vec<Mode>, Vec<Mode>),
    ) -> Self {
        let along_depth = [0, 1].map(|factor| runs_along_depth(job, factor));

        let larger = usize::from(volume(&job.columns) > volume(&job.rows));
        let sorted_depth = |lead: usize| {
            let mut depth = job.depth.clone();
            depth.sort_by_key(|mode| nearness(mode.inputs[lead]));
            depth
        };
        let (depths_of_rows, depths) = match along_depth {
            [true, true] => split_for_box(&sorted_depth(1), |mode| mode.inputs[0])
                .filter(|(_, depths)| depths[0].inputs[1] == 1)
                .unwrap_or_else(|| (Vec::new(), sorted_depth(larger))),
            [false, false] => (Vec::new(), sorted_depth(larger)),
            [rows_do, _] => (Vec::new(), sorted_depth(usize::from(!rows_do))),
        };
        let axes = [job.batch.clone(), rows, columns_of_factor, columns, depths_of_rows, depths];
        let slices = axes.each_ref().map(Vec::as_slice);

        let first_of =
            |boxed: usize, plain: usize| if axes[boxed].is_empty() { plain } else { boxed };
        let feeds = [0, 1].map(|factor| {
            let axis = match (factor, along_depth[factor]) {
                (0, false) => ROWS,
                (0, true) => first_of(DEPTHS_OF_ROWS, DEPTHS),
                (_, false) => first_of(COLUMNS_OF_FACTOR, COLUMNS),
                (_, true) => DEPTHS,
            };
            let slot = job.operands.inputs[factor];
            let stride = |mode: &Mode| mode.inputs[factor];
            let width = match job.repacked[factor] && !along_depth[factor] {
                true => PACK_BYTES / slot.dtype.size(),
                false => Widths::of_input(&job.operands, factor, &slices, axis).natural(),
            };
            let mut bytes = operand_bytes(&slices, stride, slot.dtype.size());
            let is_bounded = job.operands.bounds[factor].is_some();
            if is_bounded {
                // Windows overlap.
                let reach = |mode: &Mode| stride(mode).unsigned_abs() * (mode.extent - 1);
                let span = 1 + axes.iter().flatten().map(reach).sum::<usize>();
                bytes = bytes.min(span as f64 * slot.dtype.size() as f64);
            }
            Feed {
                along_depth: along_depth[factor],
                width: width.min(widest_within_bounds(&job.operands, factor, &slices, axis)),
                is_aligned: slot.alignment >= slot.dtype.size(),
                is_verbatim: job.is_verbatim(factor),
                bytes,
                run: contiguous_prefix(slices[axis], stride).0,
                granule: granule(&slices, axis, stride, slot.dtype.size()),
                strides: map_strides(&slices, factor, along_depth[factor], slot)
                    .filter(|_| !is_bounded),
                step_map: (!is_bounded && job.operands.bounds[1 - factor].is_some())
                    .then(|| step_map(slices, factor, along_depth[factor], slot))
                    .flatten(),
            }
        });
        let read = job
            .epilogue
            .inputs()
            .into_iter()
            .map(|input| Widths::of_input(&job.operands, input, &slices, COLUMNS).widest());
        let output_width =
            read.fold(Widths::of_output(&job.operands, &slices, COLUMNS).natural(), usize::min);
        let output_granule =
            granule(&slices, COLUMNS, |mode| mode.output, job.operands.output.dtype.size());
        let (output_run, _) = contiguous_prefix(slices[COLUMNS], |mode| mode.output);
        let epilogue_reads = !job.epilogue.inputs().is_empty();
        let is_wide = Grid { blocks: 0, axes: &slices, settings: &[] }.is_wide(&job.operands);
        Self {
            job: job.clone(),
            sizes: slices.map(volume),
            is_wide,
            axes,
            feeds,
            output_width,
            output_run,
            output_granule,
            epilogue_reads,
        }
    }

    pub fn slices(&self) -> [&[Mode]; 6] {
        self.axes.each_ref().map(Vec::as_slice)
    }

    pub fn outputs(&self) -> usize {
        self.sizes[..=COLUMNS].iter().product()
    }

    /// The batches, lines and depths of a factor whose tiles are not boxes.
    pub fn factor_sizes(&self, factor: usize) -> [usize; 3] {
        [BATCH, [ROWS, COLUMNS][factor], DEPTHS].map(|axis| self.sizes[axis])
    }

    /// A factor's windows, if the copy engine can read them in this order.
    pub fn sliding(&self, factor: usize) -> Option<&Sliding> {
        let bounds = self.job.operands.bounds[factor].as_ref()?;
        let (sliding, lines) = (bounds.sliding.as_deref()?, [ROWS, COLUMNS][factor]);
        let [windows, taps] =
            if self.feeds[factor].along_depth { [lines, DEPTHS] } else { [DEPTHS, lines] };
        let goes = |loops, axis: usize| {
            self.sizes[axis] < 1 << 30
                && Sliding::is_walked_by(loops, &self.axes[axis], [factor, bounds.coordinates])
        };
        let is_boxed = self.has_depth_box() || (factor == 1 && self.has_column_box());
        (!is_boxed && goes(sliding.windows, windows) && goes(sliding.taps, taps)).then_some(sliding)
    }

    pub fn has_column_box(&self) -> bool {
        !self.axes[COLUMNS_OF_FACTOR].is_empty()
    }

    pub fn has_depth_box(&self) -> bool {
        !self.axes[DEPTHS_OF_ROWS].is_empty()
    }

    /// How many columns lie side by side in the output, if the next row carries on from there.
    pub fn columns_before_next_row(&self) -> Option<usize> {
        (self.axes[ROWS][0].output == self.output_run as isize).then_some(self.output_run)
    }
}

/// A tensor map needs each of a factor's axes to have one stride: 1 for the first, and whole packs
/// for the others. Its coordinates have 32 bits.
fn map_strides(
    axes: &[&[Mode]; 6],
    factor: usize,
    along_depth: bool,
    slot: Slot,
) -> Option<[u64; 2]> {
    let is_boxed =
        !axes[DEPTHS_OF_ROWS].is_empty() || (factor == 1 && !axes[COLUMNS_OF_FACTOR].is_empty());
    if is_boxed || slot.alignment < PACK_BYTES {
        return None;
    }
    let byte_stride = |axis: usize| {
        let Some(first) = axes[axis].first() else { return Some(PACK_BYTES as u64) };
        let next = |stride: isize, mode: &Mode| {
            (mode.inputs[factor] == stride).then(|| stride * mode.extent as isize)
        };
        axes[axis]
            .iter()
            .try_fold(first.inputs[factor], next)
            .filter(|_| volume(axes[axis]) < 1 << 30)?;
        u64::try_from(first.inputs[factor] * slot.dtype.size() as isize).ok()
    };
    let lines = [ROWS, COLUMNS][factor];
    let [first, second] = if along_depth { [DEPTHS, lines] } else { [lines, DEPTHS] };
    let strides = [byte_stride(second)?, byte_stride(BATCH)?];
    let is_valid =
        |stride: u64| (1..1 << 40).contains(&stride) && stride.is_multiple_of(PACK_BYTES as u64);
    (byte_stride(first)? == slot.dtype.size() as u64 && strides.into_iter().all(is_valid))
        .then_some(strides)
}

fn step_map(
    mut axes: [&[Mode]; 6],
    factor: usize,
    along_depth: bool,
    slot: Slot,
) -> Option<([u64; 2], u64)> {
    let packs = |stride: isize| {
        let bytes = usize::try_from(stride).ok()? * slot.dtype.size();
        bytes.is_multiple_of(PACK_BYTES).then_some(bytes / PACK_BYTES)
    };
    let (first, others) = axes[DEPTHS].split_at(1);
    let mut span = 1 + first[0].inputs[factor].unsigned_abs() * slot.dtype.size() * first[0].extent
        / PACK_BYTES;
    for mode in others.iter().chain(axes[BATCH]) {
        span += packs(mode.inputs[factor])? * (mode.extent - 1);
    }
    (axes[BATCH], axes[DEPTHS]) = (&[], first);
    let strides = map_strides(&axes, factor, along_depth, slot)?;
    (span < 1 << 30).then_some((strides, span as u64))
}

fn runs_along_depth(job: &Job, factor: usize) -> bool {
    let stride = |mode: &Mode| mode.inputs[factor];
    nearest(&job.depth, stride) < nearest(job.lines(factor), stride)
}

/// The modes along which an operand is contiguous, as far as `may_take` allows, and the others.
fn take_chain(
    modes: &[Mode],
    stride: impl Fn(&Mode) -> isize,
    may_take: impl Fn(&Mode) -> bool,
) -> (Vec<Mode>, Vec<Mode>) {
    let (mut chain, mut rest) = (Vec::new(), modes.to_vec());
    while let Some(next) = rest.iter().position(|mode| stride(mode) == volume(&chain) as isize)
        && may_take(&rest[next])
    {
        chain.push(rest.remove(next));
    }
    (chain, rest)
}

/// The two axes of a box, if an operand is contiguous along other modes than the first of these.
fn split_for_box(
    modes: &[Mode],
    stride: impl Fn(&Mode) -> isize,
) -> Option<(Vec<Mode>, Vec<Mode>)> {
    // The leading modes stay, until they make a run of their own.
    let staying =
        (1..modes.len()).find(|&count| volume(&modes[..count]) >= 16).unwrap_or(modes.len());
    let may_take = |mode: &Mode| match stride(mode) {
        1 => *mode != modes[0],
        run => run < LONG_RUN as isize && !modes[..staying].contains(mode),
    };
    let (chain, rest) = take_chain(modes, &stride, may_take);
    (!chain.is_empty()).then_some((chain, rest))
}
