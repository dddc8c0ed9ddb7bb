//! Cutting M and N into boxes that span whole lines of their factor and of the output.

use num_integer::lcm;
use wootz_core::tensor::{Mode, volume};

use super::config::{COLUMNS, ROWS};
use super::select::Selector;
use crate::hardware::LINE;
use crate::matrix::space::{Axis, Space, Walk};

/// The most vectors of rows that are staged together.
const MOST_STAGED: usize = 24;

/// The largest multiple of `unit`, up to about `most`, that cuts `length` into even ranges.
pub(super) fn even_step(length: usize, most: usize, unit: usize) -> usize {
    let most = (most / unit).max(1) * unit;
    if length <= most {
        length
    } else {
        length.div_ceil(length.div_ceil(most)).next_multiple_of(unit)
    }
}

/// The index of the mode along which `walk` moves least, if that stays within a line and is less
/// than along any of the `rivals`.
pub(super) fn contiguous_mode(walk: Walk, modes: &[Mode], rivals: &[Mode]) -> Option<usize> {
    let (index, nearest) = modes.iter().enumerate().min_by_key(|(_, mode)| walk.distance(mode))?;
    let reach = |mode: &Mode| walk.distance(mode).saturating_mul(mode.extent);
    // A rival too short to fill a vector leaves the rest of each line to this mode.
    let wins =
        |rival: &Mode| walk.distance(rival) > walk.distance(nearest) || reach(rival) < LINE / 4;
    (walk.distance(nearest) < LINE && rivals.iter().all(wins)).then_some(index)
}

impl Selector<'_> {
    /// The fewest rows that both fill vectors and end on a line of the output, or failing that end
    /// with one of its runs.
    fn row_unit(&self, modes: &[Mode], most: usize) -> usize {
        let (lanes, run) = (self.widths[ROWS], self.output().run(modes));
        let line = (LINE / self.output().size).max(lanes);
        let period = lcm(run.min(1 << 20), lanes);
        if run.is_multiple_of(line) || run >= 8 * line || run == 1 {
            line
        } else if period <= most.min(MOST_STAGED * lanes) {
            period
        } else if (run <= most || run <= 128 && self.recut.is_none())
            && run * 8 >= run.next_multiple_of(lanes) * 7
        {
            run
        } else {
            line
        }
    }

    /// Cuts one side into boxes of about `most` indices. With `snug`, boxes are no larger than it
    /// takes to use whole lines well.
    pub fn cut_side(&self, side: usize, most: usize, snug: usize) -> Space {
        let (walk, lanes) = (self.walk(side), self.widths[ROWS]);
        let mut inner = self.modes[side].to_vec();
        let mut outer = Vec::new();
        let own = contiguous_mode(walk, &inner, &self.work.k).filter(|&index| index > 0);
        if let Some(mut index) = own.filter(|&index| index > 1 || inner[0].extent >= lanes.min(8)) {
            // The input's contiguous modes go to the outer axis, until they fill a few lines.
            loop {
                let mode = inner.remove(index);
                let reach = walk.distance(&mode) * mode.extent;
                outer.push(mode);
                match (1..inner.len()).find(|&next| walk.distance(&inner[next]) == reach) {
                    Some(next) if reach < 2 * LINE && inner.len() > 2 => index = next,
                    _ => break,
                }
            }
            // Too few indices would be left to fill the slots.
            let left = volume(&inner);
            if left * 4 < left.next_multiple_of(self.widths[side]) * 3 {
                (inner, outer) = (self.modes[side].to_vec(), Vec::new());
            }
        }
        let (across, line) = (volume(&outer), (LINE / self.size).max(lanes));
        let unit = match side {
            ROWS => self.row_unit(&inner, most / across.min(line)),
            _ => self.widths[COLUMNS],
        };
        // Runs of the output that do not start on lines must be longer to be written well.
        let run = self.output().run(&inner);
        let lines = if run.is_multiple_of(lanes / 2) || run < 8 * line { 2 } else { 8 };
        let least = unit.max(if side == ROWS { lines * line / unit * unit } else { unit });
        let outer_step = if across * least <= most + most / 2 {
            across
        } else {
            // Parts of lines are a lesser evil than threads that have no memory.
            let fewest = if self.recut.is_some() { line / 2 } else { line + line / 2 };
            even_step(across, (most / least).max(fewest), line / 2)
        };
        let most = (most.min(snug.max(least * outer_step)) / outer_step)
            .max(least.min(2 * most / outer_step));
        // Whole tiles, if the box is large enough for that to be free.
        let tiles = lcm(unit, self.widths[side] * if side == ROWS { self.vectors } else { 1 });
        let inner_step = match volume(&inner) {
            whole if whole <= most => whole,
            length => even_step(length, most, if tiles <= most { tiles } else { unit }),
        };
        Space { inner: Axis::new(inner, inner_step), outer: Axis::new(outer, outer_step) }
    }

    /// How many slots of rows are staged together: whole runs of the output, if possible.
    pub fn staged_slots(&self, rows: &Space) -> usize {
        let (lanes, vectors) = (self.widths[ROWS], self.vectors);
        let per_outer = rows.inner.step.div_ceil(lanes);
        let run = self.output().run(&rows.inner.modes).min(rows.inner.length);
        let period = lcm(run.min(1 << 20), lanes) / lanes;
        let unit = if per_outer <= period || period > MOST_STAGED { per_outer } else { period };
        if unit > MOST_STAGED {
            return MOST_STAGED;
        }
        let tiles = lcm(unit, vectors);
        // Each group costs some bookkeeping, but a large one is written in one burst.
        let unit = if tiles <= MOST_STAGED / 2 { tiles } else { unit };
        (MOST_STAGED / 2 / unit).max(1) * unit
    }

    /// Whether every tile writes whole lines, given an output that starts on one.
    pub fn is_output_aligned(&self, rows: &Space) -> bool {
        let (output, size) = (self.output(), self.size);
        let run = output.run(&rows.inner.modes);
        let kept = self.work.batch.iter().chain(&self.work.m).chain(&self.work.n);
        let mut strides = kept.map(|mode| output.stride(mode) as usize);
        [run * size, rows.inner.step * size, self.vectors * self.widths[ROWS] * size]
            .iter()
            .all(|bytes| bytes.is_multiple_of(LINE))
            && strides.all(|stride| stride.is_multiple_of(LINE) || stride < run * size)
    }
}
