//! Interleaved groups, as with channels last. Each lane sums its own column, one thread joins
//! the columns into groups, and a second pass applies what each lane was given.

use std::marker::PhantomData;

use wootz_core::Result;

use super::{DY, GROUP, Moments, N, OUT, Operands, PARAMETER, SCALE, SHIFT, Shape, Standard, X};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run, patch_area};
use crate::nn::nest::{Loop, Nest, Patch, Patches};
use crate::nn::view::{Arena, Panel, Sink};
use crate::nn::wide::{At, Float, dispatch, each};
use crate::simd::{MAX_LANES, Simd, inlined};
use crate::threads::even_part;

/// The numbers that the workspace has for each column of each part, and for each column.
const SUMS: usize = 3;
const COEFFICIENTS: usize = 4;

pub(super) struct Columns<T> {
    shape: Shape,
    /// A line's normalised axes and its others. Their strides in `OUT` count columns instead.
    lanes: [Nest<N>; 2],
    /// The other kept axes, each trip of which is a sheet of lines.
    sheets: Nest<N>,
    /// Of one sheet.
    patches: Patches<N>,
    /// The runs of a sheet's lines that are summed by themselves.
    parts: usize,
    /// The elements from one line of the workspace to the next.
    pitch: usize,
    arithmetic: PhantomData<T>,
}

impl<T: Float> Columns<T> {
    /// `None` unless the groups are interleaved, and the columns are long enough to pay.
    pub fn new(machine: &Machine, shape: &Shape) -> Option<Self> {
        const SHORT_RUN: usize = 40;
        const MOST_COLUMNS: usize = 1 << 18;
        let mut axes = Nest::fused(shape.axes.iter().copied()).0;
        // A line is the fastest kept axes, with a short normalised one before them.
        let first = *axes.first()?;
        let (mut line, mut taken) = (first, 1);
        for next in &axes[1..] {
            let continues = [X, OUT, DY].into_iter().all(|at| line.is_continued_by(next, at));
            if next.strides[GROUP] == 0 || !continues || line.extent > SHORT_RUN {
                break;
            }
            (line.extent, taken) = (line.extent * next.extent, taken + 1);
        }
        let [depth, sheets] = Shape::split(&axes[taken..]);
        let (lines, columns) = (depth.volume(), line.extent * sheets.volume());
        if first.strides[GROUP] == 0 && taken == 1
            || depth.0.iter().any(|one| one.strides[PARAMETER] != 0)
            || lines < 4
            || !(1..=MOST_COLUMNS).contains(&columns)
            || sheets.volume() * MAX_LANES > MOST_COLUMNS
        {
            return None;
        }
        let mut numbered = 1;
        for one in &mut axes[..taken] {
            one.strides[OUT] = numbered;
            numbered *= one.extent as isize;
        }
        let area = patch_area::<T>(machine);
        let patches = Patches::new(line, depth, area / 2, 2 * area);
        let pitch = line.extent.next_multiple_of(MAX_LANES);
        let wanted = 64_usize.div_ceil(sheets.volume() * patches.counts[0]);
        let parts = wanted.min(lines / 128).min(patches.len() / patches.counts[0]).max(1);
        let (shape, lanes) = (shape.clone(), Shape::split(&axes[..taken]));
        Some(Self { shape, lanes, sheets, patches, parts, pitch, arithmetic: PhantomData })
    }

    /// A sheet's coefficients and then each part's sums, from a column on.
    fn table(&self, workspace: &Arena, sheet: usize, line: usize, column: usize) -> Panel<T> {
        let line = sheet * (COEFFICIENTS + SUMS * self.parts) + line;
        Panel::new(workspace.start::<T>().wrapping_add(line * self.pitch + column), self.pitch)
    }

    /// Shares the patches among the threads, a part of some columns to each. `body` also gets
    /// their coefficients and sums, the part's lines so far, and three buffers.
    fn sweep(
        &self,
        run: &Run<'_>,
        body: impl Fn(Patch<'_, N>, [Panel<T>; 2], usize, [*mut T; 3]) + Sync,
    ) -> Result<()> {
        let Self { ref patches, ref sheets, parts, .. } = *self;
        let (bands, lengths, workspace) = (patches.counts[0], [patches.area(); 3], run.workspace());
        let (steps, time) = (bands * parts * sheets.volume(), self.shape.nanoseconds());
        run.share(steps, time, Arena::bytes::<T>(&lengths), &|steps, mut arena| {
            let buffers = arena.take(lengths);
            for step in steps {
                let (band, part, sheet) =
                    (step % bands, step / bands % parts, step / bands / parts);
                let tables = [0, COEFFICIENTS + SUMS * part]
                    .map(|line| self.table(&workspace, sheet, line, band * patches.shape[0]));
                let (at, mut seen) = (sheets.advance([0; N], sheet), 0);
                for index in even_part(part, parts, patches.len() / bands) {
                    let patch = patches.get(at, index * bands + band);
                    body(patch, tables, seen, buffers);
                    seen += patch.lines;
                }
            }
        })
    }

    /// Visits each group, with its sheet's table and its offsets. Those in `OUT` count columns.
    fn each_group(&self, run: &Run<'_>, body: &mut dyn FnMut(Panel<T>, [isize; N])) {
        for sheet in 0..self.sheets.volume() {
            let mut at = self.sheets.advance([0; N], sheet);
            at[OUT] = 0;
            let table = self.table(&run.workspace(), sheet, 0, 0);
            (0..self.lanes[1].volume())
                .for_each(|group| body(table, self.lanes[1].advance(at, group)));
        }
    }

    /// The offsets of a group's columns.
    fn members(&self, at: [isize; N]) -> impl Iterator<Item = [isize; N]> {
        let members = *self.lanes[0].0.first().unwrap_or(&Loop::UNIT);
        (0..members.extent).map(move |member| members.advance(at, member))
    }

    /// The lines of a part.
    fn lines(&self, part: usize) -> usize {
        let Patches { across, shape: [_, height], counts: [bands, down], .. } = self.patches;
        let before = |patch: usize| patch / down * across.extent + patch % down * height;
        let some = even_part(part, self.parts, self.patches.len() / bands);
        before(some.end) - before(some.start)
    }

    unsafe fn forward(&self, run: &Run<'_>, operands: &Operands<T>) -> Result<()> {
        let (isa, centred) = (run.isa, self.shape.centred);
        let mut lines = [0.0; 64];
        (0..self.parts).for_each(|part| lines[part] = self.lines(part) as f64);
        // SAFETY: the caller vouches for the operands and the workspace, whose every entry is
        // written, by one thread, in a pass before the one that reads it.
        unsafe {
            self.sweep(run, |patch, [_, sums], seen, buffers| {
                let x = operands.x.read(patch.region(X), buffers[0]);
                dispatch!(isa, moments::<T>(x, [patch.count, patch.lines], sums, seen, centred));
            })?;
            self.each_group(run, &mut |table, at| {
                let mut all = Moments::default();
                for member in self.members(at) {
                    for (part, &count) in lines[..self.parts].iter().enumerate() {
                        let [pivot, mean, squares]: [f64; SUMS] = sums_of(table, part, &member);
                        all = all.join(Moments { count, mean: pivot + mean, squares });
                    }
                }
                let Standard { mean, gain } = operands.publish(&at, all);
                for member in self.members(at) {
                    let scale = operands.scale.map_or(T::ONE, |view| view.get(member[SCALE]));
                    let shift = operands.shift.map_or(T::NO_TERM, |view| view.get(member[SHIFT]));
                    set_column(table, &member, [mean, gain * scale, shift, T::ZERO]);
                }
            });
            self.finish(run, operands)
        }
    }

    unsafe fn backward(&self, run: &Run<'_>, operands: &Operands<T>) -> Result<()> {
        let Self { ref shape, parts, .. } = *self;
        let (isa, parameters) = (run.isa, shape.parameters.volume());
        let totals = self.table(&run.workspace(), self.sheets.volume(), 0, 0).start;
        let totals = Panel::new(totals, parameters);
        // SAFETY: as in `forward`. The parameters' totals follow the last sheet's table.
        unsafe {
            self.each_group(run, &mut |table, at| {
                let Standard { mean, gain } = operands.recall(&at);
                self.members(at).for_each(|member| set_column(table, &member, [mean, gain]));
            });
            self.sweep(run, |patch, tables, seen, buffers| {
                let x = operands.x.read(patch.region(X), buffers[0]);
                let dy = operands.dy.map_or(x, |dy| dy.read(patch.region(DY), buffers[1]));
                dispatch!(isa, gather::<T>([x, dy], [patch.count, patch.lines], tables, seen));
            })?;
            totals.start.write_bytes(0, 2 * parameters);
            self.each_group(run, &mut |table, at| {
                let [mean, gain] = [0, 1].map(|line| *table.line(line).offset(at[OUT]));
                let scale = |at: isize| operands.scale.map_or(T::ONE, |view| view.get(at));
                let mut all = [0.0; 2];
                for member in self.members(at) {
                    for (kind, all) in all.iter_mut().enumerate() {
                        let each =
                            (0..parts).map(|part| sums_of::<T, 2>(table, part, &member)[kind]);
                        let (sum, to) = (each.sum(), totals.line(kind).offset(member[PARAMETER]));
                        *to = *to + T::from_constant(sum);
                        *all += sum * scale(member[SCALE]).into();
                    }
                }
                let by = -gain.into() / shape.members as f64;
                let shared =
                    [all[0] * by * gain.into(), if shape.centred { all[1] * by } else { 0.0 }];
                let [slope, constant] = shared.map(T::from_constant);
                for member in self.members(at) {
                    set_column(
                        table,
                        &member,
                        [mean, slope, constant, gain * scale(member[SCALE])],
                    );
                }
            });
            operands.store_sums(&shape.parameters, 0..parameters, totals);
            self.finish(run, operands)
        }
    }

    unsafe fn finish(&self, run: &Run<'_>, operands: &Operands<T>) -> Result<()> {
        let Some(out) = operands.out else { return Ok(()) };
        // SAFETY: the caller vouches for the operands and the coefficients.
        self.sweep(run, |patch, [table, _], _, buffers| unsafe {
            let x = operands.x.read(patch.region(X), buffers[0]);
            let dy = operands.dy.map(|dy| dy.read(patch.region(DY), buffers[1]));
            out.emit(patch.region(OUT), buffers[2], |out| {
                dispatch!(run.isa, apply::<T>(x, dy, [patch.count, patch.lines], table, out))
            });
        })
    }
}

impl<T: Float> Layer for Columns<T> {
    fn workspace_size(&self) -> usize {
        let tables = self.sheets.volume() * (COEFFICIENTS + SUMS * self.parts) * self.pitch;
        Arena::bytes::<T>(&[tables + 2 * self.shape.parameters.volume()])
    }

    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let operands = &Operands::new(run);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if operands.dy.is_some() {
                self.backward(run, operands)
            } else {
                self.forward(run, operands)
            }
        }
    }

    fn explain(&self) -> String {
        format!(
            "{} columns side by side, summed in {} parts",
            self.patches.along.extent, self.parts
        )
    }
}

unsafe fn sums_of<T: Float, const K: usize>(
    table: Panel<T>,
    part: usize,
    at: &[isize; N],
) -> [f64; K] {
    let line = |kind: usize| table.line(COEFFICIENTS + SUMS * part + kind);
    // SAFETY: the caller vouches for the table and the column.
    std::array::from_fn(|kind| unsafe { (*line(kind).offset(at[OUT])).into() })
}

unsafe fn set_column<T: Float, const K: usize>(table: Panel<T>, at: &[isize; N], values: [T; K]) {
    // SAFETY: the caller vouches for the table and the column.
    (0..K).for_each(|line| unsafe { *table.line(line).offset(at[OUT]) = values[line] });
}

/// Welford's update, of the distances from a column's first element so that a large mean does
/// not swallow the steps. The sums are that pivot, their mean and their squares.
#[inline(always)]
unsafe fn moments<S: Simd, T: Float>(
    x: Panel<T>,
    [count, lines]: [usize; 2],
    sums: Panel<T>,
    seen: usize,
    centred: bool,
) {
    let (pivot, mean, squares) = (sums.line(0), sums.line(1), sums.line(2));
    // SAFETY: the caller vouches for the processor and the panels.
    unsafe {
        if seen == 0 {
            (0..SUMS).for_each(|line| sums.line(line).write_bytes(0, count));
            pivot.copy_from_nonoverlapping(x.start, if centred { count } else { 0 });
        }
        for line in 0..lines {
            let share =
                T::from_constant(if centred { 1.0 / (seen + line + 1) as f64 } else { 0.0 });
            each(
                count,
                inlined!(|at: At<S, T>| {
                    at.prefetch(x.line(line + lines));
                    let gap = at.load(x.line(line)) - at.load(pivot) - at.load(mean);
                    if centred {
                        at.store(mean, at.load(mean) + gap * share);
                    }
                    at.store(squares, gap.mul_add(gap * (T::ONE - share), at.load(squares)));
                }),
            );
        }
    }
}

/// Sums `dy` times the standardised `x`, and `dy`.
#[inline(always)]
unsafe fn gather<S: Simd, T: Float>(
    [x, dy]: [Panel<T>; 2],
    [count, lines]: [usize; 2],
    [table, sums]: [Panel<T>; 2],
    seen: usize,
) {
    // SAFETY: the caller vouches for the processor and the panels.
    unsafe {
        if seen == 0 {
            (0..2).for_each(|line| sums.line(line).write_bytes(0, count));
        }
        for line in 0..lines {
            each(
                count,
                inlined!(|at: At<S, T>| {
                    let standard =
                        (at.load(x.line(line)) - at.load(table.line(0))) * at.load(table.line(1));
                    let dy = at.load(dy.line(line));
                    at.store(sums.line(0), standard.mul_add(dy, at.load(sums.line(0))));
                    at.store(sums.line(1), at.load(sums.line(1)) + dy);
                }),
            );
        }
    }
}

/// `(x - a) * b + c + dy * d`, with each column's four coefficients.
#[inline(always)]
unsafe fn apply<S: Simd, T: Float>(
    x: Panel<T>,
    dy: Option<Panel<T>>,
    [count, lines]: [usize; 2],
    table: Panel<T>,
    out: Sink<T>,
) {
    for line in 0..lines {
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            out.fill(
                line,
                count,
                inlined!(|at: &At<S, T>| {
                    at.prefetch(x.line(line + lines));
                    let centred = at.load(x.line(line)) - at.load(table.line(0));
                    let mut result =
                        centred.mul_add(at.load(table.line(1)), at.load(table.line(2)));
                    if let Some(dy) = dy {
                        result = at.load(dy.line(line)).mul_add(at.load(table.line(3)), result);
                    }
                    result
                }),
            );
        }
    }
}
