//! Running folds along one line, which start afresh at rows, segments or runs of keys.
//!
//! Each strip of a chunk is first scanned by itself, into scratch. Once the carry has come, what
//! went before the strip is joined to its results on their way out.

use std::ops::Range;

use smallvec::SmallVec;
use wootz_core::Result;
use wootz_core::array::{ArrayProblem, Role};

use super::Method;
use super::bits::{Bits, Equality, Marker};
use super::columns::{ColumnScan, Tiles};
use super::folder::{Builtin, Carry, Folder, Value, with_folder};
use super::items::Run;
use super::line::Source;
use super::pieces::Pieces;
use super::relay::{Grain, MAX_STRIPS, Relay};
use super::sink::{Sink, Target};
use crate::backend::Machine;
use crate::threads::Worker;

/// Where a scan starts afresh.
#[derive(Clone, Copy)]
pub(super) enum Heads<'a> {
    None,
    Pieces(&'a Pieces),
    Marked(Marker<'a>),
}

/// How each piece of a scan starts.
#[derive(Clone, Copy)]
pub(super) struct Start<T> {
    /// What is joined to the front of every result.
    pub initial: Option<T>,
    /// The first result, if each leaves out its own value.
    pub exclusive: Option<T>,
}

pub(super) struct Scan<'a, T> {
    pub folder: &'a dyn Folder<T>,
    pub source: Source<'a>,
    pub target: Target<'a>,
    pub heads: Heads<'a>,
    pub start: Start<T>,
}

/// The scratch buffer that holds a chunk's first strip.
const HELD: usize = Source::BUFFERS + Sink::BUFFERS;

/// What a chunk's strips so far add up to.
#[derive(Clone, Copy)]
struct Progress<T> {
    has_head: bool,
    /// The fold since the last head, or else since the chunk's start.
    tail: Option<T>,
}

impl<T: Value> Progress<T> {
    const NONE: Self = Self { has_head: false, tail: None };

    fn take_in(&mut self, folder: &dyn Folder<T>, has_head: bool, last: T) {
        self.tail = if has_head { Some(last) } else { folder.join_some(self.tail, Some(last)) };
        self.has_head |= has_head;
    }
}

/// A chunk on its way out.
struct Leaving<'a, T> {
    range: Range<usize>,
    /// The initial value and the carry.
    before: Option<T>,
    progress: Progress<T>,
    sink: Sink<'a>,
}

impl<T: Value> Scan<'_, T> {
    /// # Safety
    /// The source and the target are valid for values of `T`, and coincide or do not overlap.
    pub unsafe fn run(mut self, machine: &Machine) -> Result<()> {
        let mut span = 0..self.source.line.len;
        if let Heads::Pieces(pieces) = self.heads {
            span = pieces.extent();
            self.target = self.target.within(pieces);
            self.heads = if pieces.count > 1 { self.heads } else { Heads::None };
        }
        if span.is_empty() {
            return Ok(());
        }
        if self.source.line.at(0) != self.target.line.at(0) {
            self.target = self.target.streamed(machine, span.len());
        }
        let grain = Grain::new(machine, span, size_of::<T>());
        let job = grain.job(machine, 0.04, HELD + grain.strips);
        // SAFETY: the caller's promise is passed on, and each chunk is one thread's.
        Relay::new(Carry::NONE).run(machine, job, |relay, worker| unsafe {
            match job.threads {
                1 => self.work_alone(&grain, worker.scratch),
                threads => self.work_in_turn(&grain, threads, relay, worker),
            }
        })?;
        Ok(())
    }

    /// The carry is always at hand, so no strip leaves the first-level cache.
    unsafe fn work_alone(&self, grain: &Grain, scratch: *mut u8) {
        let (mut carry, mut piece) = (Carry::NONE, None);
        let join = |earlier, later| self.folder.join_some(earlier, later);
        let held = grain.buffer(scratch, HELD).cast();
        for chunk in 0..grain.chunks() {
            let mut leaving = self.leaving(grain, chunk, carry.fold(join), scratch);
            for strip in grain.strips_of(grain.chunk(chunk)) {
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    let heads = self.scan_strip(strip.clone(), &mut piece, held, grain, scratch);
                    self.emit(&mut leaving, strip.len(), heads.as_ref(), held);
                }
            }
            carry.pass(chunk, leaving.progress.has_head, leaving.progress.tail, join);
        }
    }

    /// Each strip of one chunk goes out just before that of the next comes in to take its place,
    /// so that memory is read and written at the same time.
    unsafe fn work_in_turn(
        &self,
        grain: &Grain,
        threads: usize,
        relay: &Relay<Carry<T>>,
        worker: &mut Worker<'_>,
    ) {
        let (scratch, mut leaving) = (worker.scratch, None::<Leaving<'_, T>>);
        let mut heads = SmallVec::<[Option<Bits>; MAX_STRIPS]>::from_elem(None, grain.strips);
        loop {
            let chunk = worker.claim();
            let mut coming = grain.strips_of(chunk.map_or(0..0, |chunk| grain.chunk(chunk)));
            let mut going = grain.strips_of(leaving.as_ref().map_or(0..0, |old| old.range.clone()));
            let (mut progress, mut piece) = (Progress::NONE, None);
            for (index, heads) in heads.iter_mut().enumerate() {
                let held = grain.buffer(scratch, HELD + index).cast();
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    if let (Some(leaving), Some(strip)) = (&mut leaving, going.next()) {
                        self.emit(leaving, strip.len(), heads.as_ref(), held);
                    }
                    if let Some(strip) = coming.next() {
                        *heads = self.scan_strip(strip.clone(), &mut piece, held, grain, scratch);
                        progress.take_in(self.folder, heads.is_some(), *held.add(strip.len() - 1));
                    }
                }
            }
            let Some(chunk) = chunk else { return };
            let join = |earlier, later| self.folder.join_some(earlier, later);
            let carried = relay
                .pass(chunk, |carry| carry.pass(chunk, progress.has_head, progress.tail, join));
            self.target.map_ahead(grain.chunk(chunk), grain.span.end, threads);
            leaving = Some(self.leaving(grain, chunk, carried, scratch));
        }
    }

    fn leaving(
        &self,
        grain: &Grain,
        chunk: usize,
        carried: Option<T>,
        scratch: *mut u8,
    ) -> Leaving<'_, T> {
        let range = grain.chunk(chunk);
        let sink = self.target.sink(range.clone(), grain, grain.buffer(scratch, Source::BUFFERS));
        let before = self.folder.join_some(self.start.initial, carried);
        Leaving { range, before, progress: Progress::NONE, sink }
    }

    /// Scans a strip by itself into `held`, and returns its heads if it has any.
    unsafe fn scan_strip(
        &self,
        strip: Range<usize>,
        next_piece: &mut Option<usize>,
        held: *mut T,
        grain: &Grain,
        scratch: *mut u8,
    ) -> Option<Bits> {
        let heads = match self.heads {
            Heads::None => None,
            Heads::Pieces(pieces) => Some(pieces.begins_in(strip.clone(), next_piece)),
            Heads::Marked(marker) => Some(marker(strip.clone())),
        };
        let heads = heads.filter(|heads| heads.first().is_some());
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let values = self.source.load(strip.clone(), grain, scratch);
            self.folder.scan(values.cast(), held, strip.len(), heads.as_ref());
        }
        heads
    }

    /// Writes the results of a strip that [`Self::scan_strip`] left in `held`.
    unsafe fn emit(
        &self,
        chunk: &mut Leaving<'_, T>,
        count: usize,
        heads: Option<&Bits>,
        held: *const T,
    ) {
        let (folder, Start { initial, exclusive }) = (self.folder, self.start);
        let outer = if chunk.progress.has_head { initial } else { chunk.before };
        let before = folder.join_some(outer, chunk.progress.tail);
        let shift = usize::from(exclusive.is_some());
        let open = heads.and_then(Bits::first).unwrap_or(count).min(count - shift);
        // SAFETY: the caller's promise is passed on, and no head lies past the strip.
        unsafe {
            chunk.sink.write(count, false, |to| {
                let to = to.cast::<T>();
                folder.prepend_some(before, held, to.add(shift), open);
                folder.prepend_some(
                    initial,
                    held.add(open),
                    to.add(shift + open),
                    count - shift - open,
                );
                if let Some(first) = exclusive {
                    to.write(before.unwrap_or(first));
                    heads.inspect(|heads| heads.for_each(|at| to.add(at).write(first)));
                }
            });
            chunk.progress.take_in(folder, heads.is_some(), *held.add(count - 1));
        }
    }
}

pub(super) struct BuiltinScan {
    fold: Builtin,
    exclusive: bool,
    initial: bool,
    tiles: Option<Tiles>,
}

impl BuiltinScan {
    pub fn new(machine: &Machine, problem: &ArrayProblem, exclusive: bool, initial: bool) -> Self {
        let fold = Builtin::of(machine.isa, problem);
        Self { fold, exclusive, initial, tiles: Tiles::new(machine, problem, fold.dtype.size()) }
    }
}

impl Method for BuiltinScan {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let (isa, fold) = (machine.isa, &self.fold);
        let (values, results) = (run.input(Role::Values), run.output(Role::Values));
        // SAFETY: the caller vouches for the operands, and the fold was made for their types.
        unsafe {
            let pieces = Pieces::new(machine, run, values.first.len)?;
            let keys = run.find_input(Role::Keys).map(|keys| {
                let (keys, equality) = (keys.first, Equality::new(isa, keys.first.dtype));
                move |range| equality.heads(keys, range)
            });
            let heads = keys.as_ref().map_or(Heads::Pieces(&pieces), |keys| Heads::Marked(keys));
            let source = Source::converted(isa, values, fold.dtype);
            let target = Target::converted(isa, results, fold.dtype);
            with_folder!(fold.loops, folder => {
                let initial = fold.initial(self.initial, run.arguments.scalars);
                let exclusive = self.exclusive.then(|| initial.unwrap_or_else(|| fold.empty()));
                let start = Start { initial, exclusive };
                match &self.tiles {
                    Some(tiles) => ColumnScan { folder, tiles, values, results, source, target, start }.run(machine),
                    None => Scan { folder, source, target, heads, start }.run(machine),
                }
            })
        }
    }

    fn explain(&self) -> String {
        let Builtin { op, dtype, .. } = self.fold;
        match &self.tiles {
            Some(tiles) => format!("{op} in {dtype}, {tiles}"),
            None => format!("{op} in {dtype}, in one pass of chunks that hand on a carry"),
        }
    }
}
