//! One result for each row or segment.
//!
//! Chunks are cut by position, so any mix of lengths is shared evenly. A piece's result is written
//! by the chunk that it ends in. Short pieces are folded many at once, by a scan of their strip.

use std::ops::Range;

use num_complex::Complex;
use wootz_core::array::{ArrayProblem, Role, Sequences};
use wootz_core::tensor::{Formula, Label, Operand, TensorProblem};
use wootz_core::{
    Arguments, BinaryOp, DType, Executable, Expr, Layout, PlanOptions, Precision, ReduceOp, Result,
    Stream,
};

use super::Method;
use super::bits::Bits;
use super::folder::{Builtin, Carry, Folder, Value, item_bits, with_folder};
use super::items::Run;
use super::line::Source;
use super::pieces::Pieces;
use super::relay::{Grain, Relay};
use super::sink::{Sink, Target};
use crate::backend::Machine;

/// The first scratch buffer that is free for a [`Reducer`], after a source's and a sink's.
pub(super) const SPARE: usize = Source::BUFFERS + Sink::BUFFERS;

/// What a thread knows as it works on the pieces of one run.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub pieces: &'a Pieces,
    pub grain: &'a Grain,
    pub scratch: *mut u8,
}

impl Place<'_> {
    /// Scans the strip that holds these pieces, each afresh. Returns the strip, its results and
    /// its heads.
    ///
    /// # Safety
    /// The source is valid for values of `T`.
    pub unsafe fn scan<T: Value>(
        self,
        folder: &dyn Folder<T>,
        source: &Source<'_>,
        batch: Range<usize>,
    ) -> (Range<usize>, *mut T, Bits) {
        let strip = self.pieces.span(batch.start).start..self.pieces.span(batch.end - 1).end;
        let heads = self.pieces.begins_in(strip.clone(), &mut Some(batch.start));
        let folds = self.grain.buffer(self.scratch, SPARE).cast();
        if !strip.is_empty() {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                let values = source.load(strip.clone(), self.grain, self.scratch);
                folder.scan(values.cast(), folds, strip.len(), Some(&heads));
            }
        }
        (strip, folds, heads)
    }

    /// Writes a result for each of these pieces.
    ///
    /// # Safety
    /// The target is valid for values of `T`, and the pieces are a strip at most, and this thread's.
    #[inline]
    pub unsafe fn write<T>(
        self,
        target: &Target<'_>,
        batch: Range<usize>,
        mut result: impl FnMut(usize) -> T,
    ) {
        let stage = self.grain.buffer(self.scratch, Source::BUFFERS);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            target.sink(batch.clone(), self.grain, stage).write(batch.len(), false, |to| {
                batch
                    .enumerate()
                    .for_each(|(at, piece)| to.cast::<T>().add(at).write(result(piece)));
            });
        }
    }
}

/// # Safety
/// Of every method: the reducer's operands are valid, and the pieces named are this thread's.
pub(super) trait Reducer: Sync {
    /// What is known of a part of a piece.
    type Part: Value;

    /// What is known of these positions, unless there are none.
    unsafe fn part(&self, place: Place<'_>, range: Range<usize>) -> Option<Self::Part>;
    fn join(&self, earlier: Option<Self::Part>, later: Option<Self::Part>) -> Option<Self::Part>;
    /// Writes the result of a piece.
    unsafe fn finish(&self, place: Place<'_>, piece: usize, whole: Option<Self::Part>);
    /// Does everything for pieces that lie in one strip, and are no more than a strip.
    unsafe fn batch(&self, place: Place<'_>, batch: Range<usize>);

    /// For values of `size` bytes.
    unsafe fn run(&self, machine: &Machine, pieces: &Pieces, size: usize) -> Result<()> {
        let grain = Grain::new(machine, pieces.extent(), size);
        let job = grain.job(
            machine,
            0.02 + 2.0 * pieces.count as f64 / (1 + grain.span.len() * size) as f64,
            SPARE + 2,
        );
        Relay::new(Carry::NONE).run(machine, job, |relay, worker| {
            let place = Place { pieces, grain: &grain, scratch: worker.scratch };
            while let Some(chunk) = worker.claim() {
                let Range { start, end } = grain.chunk(chunk);
                let ended_by =
                    |position| pieces.search(0..pieces.count, |span| span.end <= position);
                let mut own = if chunk == 0 { 0 } else { ended_by(start) }..ended_by(end);
                let open = (own.end < pieces.count).then(|| pieces.span(own.end).start);
                // SAFETY: the caller's promise is passed on, and each piece ends in one chunk.
                unsafe {
                    let is_continued = !own.is_empty() && pieces.span(own.start).start < start;
                    let lead = is_continued.then(|| own.next()).flatten();
                    let lead =
                        lead.map(|piece| (piece, self.part(place, start..pieces.span(piece).end)));
                    self.whole_pieces(place, own);
                    let tail = open.and_then(|begin| self.part(place, begin.max(start)..end));
                    let has_head = open.is_none_or(|begin| begin >= start);
                    let join = |earlier, later| self.join(earlier, later);
                    let carried =
                        relay.pass(chunk, |carry| carry.pass(chunk, has_head, tail, join));
                    lead.inspect(|&(piece, part)| self.finish(place, piece, join(carried, part)));
                }
            }
        })?;
        Ok(())
    }

    unsafe fn whole_pieces(&self, place: Place<'_>, mut own: Range<usize>) {
        let strip = place.grain.strip;
        while !own.is_empty() {
            let span = place.pieces.span(own.start);
            // SAFETY: the caller's promise is passed on.
            unsafe {
                if span.len() > strip / 4 {
                    self.finish(place, own.start, self.part(place, span));
                    own.start += 1;
                } else {
                    let candidates = own.start..own.end.min(own.start + strip);
                    let end =
                        place.pieces.search(candidates, |next| next.end <= span.start + strip);
                    self.batch(place, own.start..end);
                    own.start = end;
                }
            }
        }
    }
}

/// The fold of these positions, strip by strip, unless there are none.
///
/// # Safety
/// As for [`Source::load`], and the values are `T`.
pub(super) unsafe fn fold_range<T: Value>(
    folder: &dyn Folder<T>,
    source: &Source<'_>,
    range: Range<usize>,
    grain: &Grain,
    scratch: *mut u8,
) -> Option<T> {
    // SAFETY: the caller's promise is passed on.
    let total = |strip: Range<usize>| unsafe {
        folder.total(source.load(strip.clone(), grain, scratch).cast(), strip.len())
    };
    grain.strips_of(range).map(total).reduce(|earlier, later| folder.join(earlier, later))
}

pub(super) struct Folds<'a, T> {
    pub folder: &'a dyn Folder<T>,
    pub source: Source<'a>,
    pub target: Target<'a>,
    pub initial: Option<T>,
    /// The result of an empty piece.
    pub empty: T,
    /// For a mean, divides a sum by its number of terms.
    pub divide: Option<fn(T, usize) -> T>,
}

impl<T: Value> Folds<'_, T> {
    #[inline]
    fn result(&self, fold: T, terms: usize) -> T {
        match (self.initial, self.divide) {
            (Some(initial), _) => self.folder.join(initial, fold),
            (_, Some(divide)) => divide(fold, terms),
            _ => fold,
        }
    }
}

impl<T: Value> Reducer for Folds<'_, T> {
    type Part = T;

    unsafe fn part(&self, place: Place<'_>, range: Range<usize>) -> Option<T> {
        // SAFETY: the caller's promise is passed on.
        unsafe { fold_range(self.folder, &self.source, range, place.grain, place.scratch) }
    }

    fn join(&self, earlier: Option<T>, later: Option<T>) -> Option<T> {
        self.folder.join_some(earlier, later)
    }

    unsafe fn finish(&self, place: Place<'_>, piece: usize, whole: Option<T>) {
        let result =
            whole.map_or(self.empty, |fold| self.result(fold, place.pieces.span(piece).len()));
        // SAFETY: the caller's promise is passed on.
        unsafe { place.write(&self.target, piece..piece + 1, |_| result) }
    }

    unsafe fn batch(&self, place: Place<'_>, batch: Range<usize>) {
        let (pieces, empty) = (*place.pieces, self.empty);
        // SAFETY: the caller's promise is passed on, and each piece's end lies in the strip.
        unsafe {
            let (strip, folds, _) = place.scan(self.folder, &self.source, batch.clone());
            let last = |span: &Range<usize>| {
                folds.wrapping_add(span.end - strip.start).wrapping_sub(1).cast_const()
            };
            if self.initial.is_none() && self.divide.is_none() {
                return place.write(&self.target, batch, |piece| {
                    let span = pieces.span(piece);
                    *std::hint::select_unpredictable(span.is_empty(), &raw const empty, last(&span))
                });
            }
            place.write(&self.target, batch, |piece| match pieces.span(piece) {
                span if span.is_empty() => empty,
                span => self.result(*last(&span), span.len()),
            });
        }
    }
}

/// A sum of `Parts` over its number of terms.
fn divide<T: bytemuck::Pod>(dtype: DType) -> fn(T, usize) -> T {
    macro_rules! of {
        ($number:ty, $real:ty) => {
            |sum, terms| bytemuck::cast(bytemuck::cast::<T, $number>(sum) / terms as $real)
        };
    }
    match dtype {
        DType::F32 => of!(f32, f32),
        DType::F64 => of!(f64, f64),
        DType::C64 => of!(Complex<f32>, f32),
        _ => of!(Complex<f64>, f64),
    }
}

pub(super) struct Reduce {
    fold: Builtin,
    initial: bool,
    /// The reduce engine's plan, for rows that have terms.
    rows: Option<Box<dyn Executable>>,
}

impl Reduce {
    pub fn new(machine: &Machine, problem: &ArrayProblem, initial: bool) -> Result<Self> {
        let (fold, mut rows) = (Builtin::of(machine.isa, problem), None);
        if problem.segments().is_none()
            && problem.input(Role::Values).len > 0
            && problem.row_count() > 0
        {
            let options =
                PlanOptions { workspace_limit: Some(problem.workspace_limit()), candidate: 0 };
            rows =
                Some(machine.plan_tensor(&as_tensor_problem(problem, fold.op, initial)?, &options));
        }
        Ok(Self { fold, initial, rows })
    }
}

/// The initial value is a second input, of one element.
fn as_tensor_problem(problem: &ArrayProblem, op: ReduceOp, initial: bool) -> Result<TensorProblem> {
    let operand = |one: &Sequences, has_terms: bool| -> Result<Operand> {
        let terms = has_terms.then_some((one.len, one.step));
        let modes = problem.rows().iter().copied().zip(one.row_steps.iter().copied()).chain(terms);
        let (shape, strides): (Vec<_>, Vec<_>) =
            modes.map(|(extent, step)| (extent, step / one.dtype.size() as isize)).unzip();
        Ok(Operand::new(
            one.dtype,
            Layout::new(&shape, &strides)?,
            (0..shape.len() as u32).map(Label),
        ))
    };
    let output = operand(problem.output(Role::Values), false)?;
    let (mut inputs, mut epilogue) =
        (vec![operand(problem.input(Role::Values), true)?], Expr::Accumulator);
    if initial {
        inputs.push(Operand::new(output.dtype, Layout::row_major(&[])?, [Label(0); 0]));
        let join = match op {
            ReduceOp::Prod => BinaryOp::Mul,
            ReduceOp::Min => BinaryOp::Min,
            ReduceOp::Max => BinaryOp::Max,
            _ => BinaryOp::Add,
        };
        epilogue = Expr::Input(1).binary(join, epilogue);
    }
    TensorProblem::new(
        inputs,
        output,
        Formula::Reduce { op, term: Expr::Input(0), epilogue },
        Precision::Full,
    )
}

impl Method for Reduce {
    fn workspace_size(&self) -> usize {
        self.rows.as_ref().map_or(0, |plan| plan.workspace_size())
    }

    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let (fold, scalars) = (&self.fold, run.arguments.scalars);
        let (values, results) = (run.input(Role::Values), run.output(Role::Values));
        // SAFETY: the caller vouches for the operands, and the plans were made for them.
        unsafe {
            if let Some(plan) = &self.rows {
                let initial =
                    if self.initial { item_bits(scalars[0], results.first.dtype) } else { 0 };
                let inputs = [values.first.start.cast_const(), (&raw const initial).cast()];
                let inputs = &inputs[..1 + usize::from(self.initial)];
                return plan.run(
                    &Stream::default(),
                    &Arguments { inputs, scalars: &[], ..*run.arguments },
                );
            }
            let pieces = Pieces::new(machine, run, values.first.len)?;
            let source = Source::converted(machine.isa, values, fold.dtype);
            let target = Target::converted(machine.isa, results, fold.dtype);
            with_folder!(fold.loops, folder => {
                let initial = fold.initial(self.initial, scalars);
                let empty = initial.unwrap_or_else(|| fold.empty());
                let divide = (fold.op == ReduceOp::Mean).then(|| divide(fold.dtype));
                Folds { folder, source, target, initial, empty, divide }.run(machine, &pieces, fold.dtype.size())
            })
        }
    }

    fn explain(&self) -> String {
        let Builtin { op, dtype, .. } = self.fold;
        let own =
            || format!("{op} in {dtype}, in chunks of equal length; short pieces many at once");
        self.rows.as_ref().map_or_else(own, |plan| plan.explain())
    }
}
