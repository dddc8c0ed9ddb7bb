//! The position of the first least or greatest value.
//!
//! Along a line, the folds' own loops find it: a long piece's extreme is looked for in the strip
//! that had it, and a short piece's is where its running extreme last changes. Rows that lie side
//! by side keep the best so far of each.

use std::ops::Range;

use wootz_core::array::{ArrayProblem, Role};
use wootz_core::{DType, ReduceOp, Result};

use super::Method;
use super::bits::{Equality, MAX_STRIP};
use super::columns::Tiles;
use super::folder::{Builtin, Folder, Loops, Words, empty_fold, item_bits};
use super::items::{Items, Rows, Run};
use super::line::{Line, Source};
use super::pieces::Pieces;
use super::reduce::{Place, Reducer, SPARE};
use super::relay::Relay;
use super::sink::Target;
use crate::Isa;
use crate::backend::Machine;
use crate::simd::{vectorised, with_simd};
use crate::strip::{Number, copy_strided};
use crate::threads::Job;

pub(super) struct ArgReduce {
    fold: Builtin,
    tiles: Option<Tiles>,
}

impl ArgReduce {
    pub fn new(machine: &Machine, problem: &ArrayProblem, largest: bool) -> Self {
        let dtype = problem.input(Role::Values).dtype;
        let op = if largest { ReduceOp::Max } else { ReduceOp::Min };
        // Narrow integers are exact in `f32`, and fill twice the lanes that 64-bit ones would.
        let fold =
            Builtin::new(machine.isa, op, dtype, if dtype.size() < 4 { DType::F32 } else { dtype });
        Self { fold, tiles: Tiles::new(machine, problem, fold.dtype.size()) }
    }
}

/// A run's operands.
struct Operands<'a> {
    values: Rows<'a>,
    source: Source<'a>,
    indices: Target<'a>,
    best: Option<Line<'a>>,
    /// The bits of an empty piece's value.
    empty: u128,
}

impl Operands<'_> {
    /// Copies a piece's value from the input, which keeps its bits.
    ///
    /// # Safety
    /// The operands are valid, and the piece is this thread's.
    #[inline]
    unsafe fn write_value(&self, piece: usize, from: impl FnOnce() -> Option<*mut u8>) {
        if let Some(best) = &self.best {
            let from = from().map_or((&raw const self.empty).cast(), <*mut u8>::cast_const);
            // SAFETY: the caller's promise is passed on.
            unsafe { copy_strided(self.values.first.size, from, 0, best.at(piece), 0, 1) };
        }
    }
}

struct Along<'a, const N: usize> {
    folder: &'a dyn Folder<Words<N>>,
    equality: Equality,
    dtype: DType,
    operands: &'a Operands<'a>,
}

impl<const N: usize> Along<'_, N> {
    fn bits(words: Words<N>) -> u64 {
        if N == 1 {
            words[0].into()
        } else {
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words))
        }
    }

    /// Writes the results of pieces whose best values are at these positions of the line.
    #[inline]
    unsafe fn write(
        &self,
        place: Place<'_>,
        batch: Range<usize>,
        position: impl Fn(Range<usize>) -> Option<usize>,
    ) {
        let (pieces, operands) = (*place.pieces, self.operands);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            place.write(&operands.indices, batch, |piece| {
                let span = pieces.span(piece);
                let (row_start, position) =
                    (if pieces.segments.is_some() { 0 } else { span.start }, position(span));
                operands.write_value(piece, || position.map(|at| operands.source.line.at(at)));
                position.map_or(-1, |at| (at - row_start) as i64)
            });
        }
    }
}

impl<const N: usize> Reducer for Along<'_, N> {
    /// The best value, and the first strip that has it.
    type Part = (Words<N>, [usize; 2]);

    unsafe fn part(&self, place: Place<'_>, range: Range<usize>) -> Option<Self::Part> {
        place.grain.strips_of(range).fold(None, |best, strip| {
            // SAFETY: the caller's promise is passed on.
            let total = unsafe {
                let values = self.operands.source.load(strip.clone(), place.grain, place.scratch);
                self.folder.total(values.cast(), strip.len())
            };
            self.join(best, Some((total, [strip.start, strip.end])))
        })
    }

    fn join(&self, earlier: Option<Self::Part>, later: Option<Self::Part>) -> Option<Self::Part> {
        let (Some((first, _)), Some((second, _))) = (earlier, later) else {
            return earlier.or(later);
        };
        let best = self.folder.join(first, second);
        if self.equality.differ(Self::bits(best), Self::bits(first)) { later } else { earlier }
    }

    unsafe fn finish(&self, place: Place<'_>, piece: usize, whole: Option<Self::Part>) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let position = whole.and_then(|(best, [start, end])| {
                let values = self.operands.source.load(start..end, place.grain, place.scratch);
                Some(start + self.equality.find(values, end - start, Self::bits(best))?)
            });
            self.write(place, piece..piece + 1, |_| position);
        }
    }

    unsafe fn batch(&self, place: Place<'_>, batch: Range<usize>) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let (strip, folds, mut changes) =
                place.scan(self.folder, &self.operands.source, batch.clone());
            if !strip.is_empty() {
                let (len, size, dtype) = (strip.len(), 4 * N, self.dtype);
                let items = Items { start: folds.cast(), step: size as isize, len, size, dtype };
                changes = changes.zip(&self.equality.heads(items, 0..strip.len()), |a, b| a | b);
            }
            self.write(place, batch, |span| {
                Some(strip.start + changes.last_up_to(span.last()? - strip.start)?)
            });
        }
    }
}

/// The best value so far of each row of a tile, and its step.
struct Leaders<T> {
    values: [T; MAX_STRIP],
    steps: [i64; MAX_STRIP],
}

/// Lets each of some rows of `width` values challenge the leaders. `step` numbers a value by its
/// row and column.
#[inline(always)]
fn challenge<T: Number + PartialOrd, const LARGEST: bool>(
    (leaders, steps): (&mut [T], &mut [i64]),
    values: &[T],
    step: impl Fn(usize, usize) -> i64,
) {
    let (width, steps) = (leaders.len(), &mut steps[..leaders.len()]);
    for (row, values) in values.chunks_exact(width).enumerate() {
        for (column, &value) in values.iter().enumerate() {
            let leader = leaders[column];
            #[allow(clippy::eq_op)]
            let holds =
                (if LARGEST { leader >= value } else { leader <= value }) | (leader != leader);
            leaders[column] = if holds { leader } else { value };
            steps[column] = if holds { steps[column] } else { step(row, column) };
        }
    }
}

/// # Safety
/// The operands are valid, and their source gives `T`.
unsafe fn across<T: Number + PartialOrd, const LARGEST: bool>(
    machine: &Machine,
    tiles: &Tiles,
    operands: &Operands<'_>,
) -> Result<()> {
    let (grain, threads) = (tiles.grain(machine), tiles.threads(machine));
    // Few tiles are cut into parts, which challenge the common leaders in turn.
    let parts =
        if threads > 1 { (4 * threads).div_ceil(tiles.count).min(grain.chunks()) } else { 1 };
    let units = tiles.count * parts;
    let tasks = if parts > 1 { units } else { units.min(32 * threads) };
    let job = Job { tasks, threads, ..grain.job(machine, 0.0, SPARE) };
    let new_leaders = || Leaders { values: [T::ZERO; MAX_STRIP], steps: [0; MAX_STRIP] };
    Relay::new(new_leaders()).run(machine, job, |relay, worker| {
        let (mut own, mut source) = (new_leaders(), operands.source);
        while let Some(task) = worker.claim() {
            for unit in job.steps_of(task, units) {
                let (rows, part) = (tiles.rows(unit / parts), unit % parts);
                let (width, steps) =
                    (rows.len(), Job { tasks: parts, ..job }.steps_of(part, tiles.len));
                source.line = tiles.line(&operands.values, &rows);
                // SAFETY: the caller's promise is passed on, and each row is finished once.
                unsafe {
                    let load = |range: Range<usize>| {
                        std::slice::from_raw_parts(
                            source.load(range.clone(), &grain, worker.scratch).cast(),
                            range.len(),
                        )
                    };
                    lead::<T, LARGEST>(machine.isa, &mut own, [width, grain.strip], steps, &load);
                    let finish = |leaders: &Leaders<T>| {
                        for (row, &step) in rows.clone().zip(&leaders.steps) {
                            operands.indices.line.at(row).cast::<i64>().write(step);
                            operands.write_value(row, || {
                                Some(operands.values.row(row).at(step as usize))
                            });
                        }
                    };
                    if parts == 1 {
                        finish(&own);
                        continue;
                    }
                    relay.pass(unit, |common| {
                        let leaders = (&mut common.values[..width], &mut common.steps[..width]);
                        if part == 0 {
                            leaders.0.copy_from_slice(&own.values[..width]);
                            leaders.1.copy_from_slice(&own.steps[..width]);
                        } else {
                            challenge::<T, LARGEST>(leaders, &own.values[..width], |_, column| {
                                own.steps[column]
                            });
                        }
                        (part + 1 == parts).then(|| finish(common));
                    });
                }
            }
        }
    })?;
    Ok(())
}

/// Finds the leaders of some steps of a tile. `isa` is one that the processor has.
unsafe fn lead<'a, T: Number + PartialOrd, const LARGEST: bool>(
    isa: Isa,
    leaders: &mut Leaders<T>,
    [width, strip]: [usize; 2],
    steps: Range<usize>,
    load: &dyn Fn(Range<usize>) -> &'a [T],
) {
    // A narrow tile fills the vectors with several steps at once, whose leaders meet at the end.
    let joined = (strip.min(128) / width).min(steps.len()).max(1);
    let (wide, each) = (joined * width, strip / (joined * width) * joined);
    leaders.values[..wide].copy_from_slice(load(steps.start * width..steps.start * width + wide));
    leaders.steps[..wide].fill(steps.start as i64);
    for start in (steps.start + joined..steps.end).step_by(each) {
        let values = load(start * width..steps.end.min(start + each) * width);
        let (whole, rest) = values.split_at(values.len() / wide * wide);
        for (values, width, start) in
            [(whole, wide, start), (rest, rest.len(), start + whole.len() / width)]
        {
            let leaders = (&mut leaders.values[..width], &mut leaders.steps[..width]);
            if !values.is_empty() {
                // SAFETY: the caller vouches for the processor.
                with_simd!(isa, S => unsafe {
                    vectorised!(S, move challenge::<T, LARGEST>(leaders, values, |row, _| (start + row * joined) as i64))
                });
            }
        }
    }
    for at in width..wide {
        let (column, value, step) =
            (at % width, leaders.values[at], leaders.steps[at] + (at / width) as i64);
        let (mut first, mut second) =
            ((leaders.values[column], leaders.steps[column]), (value, step));
        if second.1 < first.1 {
            std::mem::swap(&mut first, &mut second);
        }
        let winner = (std::slice::from_mut(&mut first.0), std::slice::from_mut(&mut first.1));
        challenge::<T, LARGEST>(winner, &[second.0], |_, _| second.1);
        (leaders.values[column], leaders.steps[column]) = first;
    }
}

impl Method for ArgReduce {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let (Builtin { op, dtype, loops, .. }, values) = (self.fold, run.input(Role::Values));
        let operands = &Operands {
            values,
            source: Source::converted(machine.isa, values, dtype),
            indices: Target::plain(run.output(Role::Indices)),
            best: run.find_output(Role::Values).map(Line::from),
            empty: item_bits(empty_fold(op, values.first.dtype), values.first.dtype),
        };
        // SAFETY: the caller vouches for the operands, and the fold was made for their type.
        unsafe {
            if let Some(tiles) = &self.tiles {
                macro_rules! of {
                    ($number:ty) => {
                        if op == ReduceOp::Max {
                            across::<$number, true>
                        } else {
                            across::<$number, false>
                        }
                    };
                }
                let across = match dtype {
                    DType::F32 => of!(f32),
                    DType::F64 => of!(f64),
                    DType::I32 => of!(i32),
                    DType::I64 => of!(i64),
                    _ => of!(u64),
                };
                return across(machine, tiles, operands);
            }
            let (pieces, equality) =
                (Pieces::new(machine, run, values.first.len)?, Equality::new(machine.isa, dtype));
            match loops {
                Loops::Four(folder) => {
                    Along { folder, equality, dtype, operands }.run(machine, &pieces, 4)
                }
                Loops::Eight(folder) => {
                    Along { folder, equality, dtype, operands }.run(machine, &pieces, 8)
                }
                Loops::Sixteen(_) => unreachable!("complex numbers have no order"),
            }
        }
    }

    fn explain(&self) -> String {
        let Builtin { op, dtype, .. } = self.fold;
        match &self.tiles {
            Some(tiles) => format!("compared as {dtype}, {tiles}"),
            None => format!("folds the {op} in {dtype}, and then looks for it"),
        }
    }
}
