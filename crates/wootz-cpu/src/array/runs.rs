//! Runs of keys: their first items, positions and lengths, and the folds of their values.
//!
//! A run's length or fold is written by the chunk that holds the next run's head, or the end.

use wootz_core::Result;
use wootz_core::array::Role;

use super::Method;
use super::bits::{Equality, Marker};
use super::compress::compress;
use super::folder::{Builtin, Carry, Folder, Value, with_folder};
use super::items::{Items, Run};
use super::line::Source;
use super::reduce::fold_range;
use super::relay::{Grain, Relay};
use super::select::{KEEP_BUFFERS, Marks};
use super::sink::Target;
use crate::backend::Machine;

/// A run-length encoding. Outputs that are not wanted are absent.
pub(super) struct Encoding<'a> {
    pub len: usize,
    pub heads: Marker<'a>,
    pub repeated_only: bool,
    /// Inputs, each with where its first item of each run goes.
    pub firsts: [Option<[Items; 2]>; 2],
    pub begins: Option<Items>,
    pub lengths: Option<Items>,
}

impl Encoding<'_> {
    /// Returns the number of runs.
    ///
    /// # Safety
    /// The operands are valid, position 0 is a head, and if only repeated runs count, the marker
    /// gives the same bits whenever it is asked.
    pub unsafe fn run(&self, machine: &Machine) -> Result<usize> {
        let size = self.firsts.iter().flatten().map(|[from, _]| from.size).fold(4, usize::max);
        let grain = Grain::new(machine, 0..self.len, size);
        let job = grain.job(machine, 0.05, KEEP_BUFFERS);
        let (count, _) = Relay::new((0, 0)).run(machine, job, |relay, worker| {
            let (mut heads, mut repeated) = (Marks::new(&grain), Marks::new(&grain));
            while let Some(chunk) = worker.claim() {
                heads.find(chunk, &|strip, _| (self.heads)(strip));
                if self.repeated_only {
                    repeated.find(chunk, &|strip, index| {
                        let ends_here =
                            strip.end == self.len || (self.heads)(strip.end..strip.end + 1).get(0);
                        let own = heads.bits(index);
                        own.of_next(strip.len(), ends_here).zip(own, |next, own| own & !next)
                    });
                }
                let (kept, last) =
                    (if self.repeated_only { &repeated } else { &heads }, heads.last());
                let (before, last_head) = relay.pass(chunk, |carry| {
                    std::mem::replace(carry, (carry.0 + kept.count, last.unwrap_or(carry.1)))
                });
                // SAFETY: the caller's promise is passed on, and the counts keep chunks apart.
                unsafe {
                    for &[from, to] in self.firsts.iter().flatten() {
                        kept.keep(machine, from, to, before, worker.scratch);
                    }
                    self.begins
                        .inspect(|&to| write_positions(machine, kept, to, before, worker.scratch));
                    if let Some(to) = self.lengths {
                        self.write_lengths(
                            machine,
                            [&heads, kept],
                            to,
                            [before, last_head],
                            worker.scratch,
                        );
                    }
                }
            }
        })?;
        Ok(count)
    }

    /// Writes the lengths of the runs that end in a chunk. `before` were kept before it, and the
    /// last head before it is at `begin`.
    unsafe fn write_lengths(
        &self,
        machine: &Machine,
        [heads, kept]: [&Marks<'_>; 2],
        to: Items,
        [before, mut begin]: [usize; 2],
        scratch: *mut u8,
    ) {
        let (least, is_last) = (1 + usize::from(self.repeated_only), heads.range.end == self.len);
        let first_head =
            heads.strips().find_map(|(strip, bits, _)| Some(strip.start + bits.first()?));
        let Some(first_end) = first_head.or(is_last.then_some(self.len)) else { return };
        let last_begin = heads.last().unwrap_or(begin);
        let leaves_one_open = !is_last && kept.last() == Some(last_begin);
        let own = before - usize::from(first_end - begin >= least)
            ..before + kept.count - usize::from(leaves_one_open);
        let target = Target::plain(to).streamed(machine, own.end);
        let mut sink = target.sink(own, heads.grain, heads.grain.buffer(scratch, Source::BUFFERS));
        let lengths = scratch.cast::<i64>();
        // SAFETY: the caller's promise is passed on, and a buffer has room for a strip and one.
        unsafe {
            for (strip, bits, _) in heads.strips() {
                let mut count = 0;
                let mut close = |end: usize| {
                    lengths.add(count).write((end - begin) as i64);
                    count += usize::from(end - begin >= least);
                    begin = end;
                };
                bits.for_each(|at| close(strip.start + at));
                if strip.end == self.len {
                    close(self.len);
                }
                sink.write(count, false, |to| {
                    to.cast::<i64>().copy_from_nonoverlapping(lengths, count)
                });
            }
        }
    }
}

/// # Safety
/// As for [`Marks::keep`], and the items are `i64`.
unsafe fn write_positions(
    machine: &Machine,
    marks: &Marks<'_>,
    to: Items,
    at: usize,
    scratch: *mut u8,
) {
    let target = Target::plain(to).streamed(machine, at);
    let mut sink = target.sink(at..at + marks.count, marks.grain, scratch);
    for (strip, bits, count) in marks.strips() {
        // SAFETY: the caller's promise is passed on, and `count` bits are set.
        unsafe {
            sink.write(count, false, |to| {
                let mut to = to.cast::<i64>();
                bits.for_each(|at| {
                    to.write((strip.start + at) as i64);
                    to = to.add(1);
                });
            });
        }
    }
}

pub(super) struct Runs {
    pub repeated_only: bool,
}

impl Method for Runs {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let keys = run.input(Role::Keys).first;
        let equality = Equality::new(machine.isa, keys.dtype);
        let output = |role| run.find_output(role).map(|rows| rows.first);
        // SAFETY: the caller vouches for the operands.
        unsafe {
            let encoding = Encoding {
                len: keys.len,
                heads: &|strip| equality.heads(keys, strip),
                repeated_only: self.repeated_only,
                firsts: [Role::Keys, Role::Values]
                    .map(|role| output(role).map(|to| [run.input(role).first, to])),
                begins: output(Role::Begins),
                lengths: output(Role::Lengths),
            };
            run.output(Role::Count).first.set_index(0, encoding.run(machine)? as i64);
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "heads of runs become bits, in one pass of chunks that hand on a count".into()
    }
}

/// Each run's first key, and the fold of its values.
pub(super) struct RunFolds<'a, T> {
    pub folder: &'a dyn Folder<T>,
    pub heads: Marker<'a>,
    /// The input and the output.
    pub keys: [Items; 2],
    pub source: Source<'a>,
    pub target: Target<'a>,
}

impl<T: Value> RunFolds<'_, T> {
    /// Returns the number of runs.
    ///
    /// # Safety
    /// The operands are valid, the values are `T`, and position 0 is a head.
    pub unsafe fn run(&self, machine: &Machine) -> Result<usize> {
        let [keys, first_keys] = self.keys;
        let grain = Grain::new(machine, 0..keys.len, keys.size.max(size_of::<T>()));
        let job = grain.job(machine, 0.08, KEEP_BUFFERS + 1);
        let join = |earlier, later| self.folder.join_some(earlier, later);
        let (count, _) = Relay::new((0, Carry::NONE)).run(machine, job, |relay, worker| {
            let (mut heads, scratch) = (Marks::new(&grain), worker.scratch);
            while let Some(chunk) = worker.claim() {
                heads.find(chunk, &|strip, _| (self.heads)(strip));
                let tail = heads.last().unwrap_or(heads.range.start)..heads.range.end;
                // SAFETY: the caller's promise is passed on, and the counts keep chunks apart.
                unsafe {
                    let tail = fold_range(self.folder, &self.source, tail, &grain, scratch);
                    let (before, carried, open) = relay.pass(chunk, |(count, carry)| {
                        let carried = carry.pass(chunk, heads.count > 0, tail, join);
                        (std::mem::replace(count, *count + heads.count), carried, *carry)
                    });
                    heads.keep(machine, keys, first_keys, before, scratch);
                    self.write_folds(machine, &heads, before, carried, scratch);
                    if let (true, Some(fold)) = (heads.range.end == keys.len, open.fold(join)) {
                        let end = before + heads.count;
                        self.target
                            .sink(end - 1..end, &grain, scratch)
                            .write(1, false, |to| to.cast::<T>().write(fold));
                    }
                }
            }
        })?;
        Ok(count)
    }

    /// Writes the fold of the run that ends before each head.
    unsafe fn write_folds(
        &self,
        machine: &Machine,
        heads: &Marks<'_>,
        before: usize,
        mut carried: Option<T>,
        scratch: *mut u8,
    ) {
        let (folder, grain) = (self.folder, heads.grain);
        let Some(last_head) = heads.last() else { return };
        let target = self.target.streamed(machine, before);
        let own = before.saturating_sub(1)..before + heads.count - 1;
        let mut sink = target.sink(own, grain, grain.buffer(scratch, Source::BUFFERS));
        let (folds, mut open) = (grain.buffer(scratch, KEEP_BUFFERS).cast::<T>(), None);
        for (strip, bits, count) in
            heads.strips().take_while(|(strip, ..)| strip.start <= last_head)
        {
            // SAFETY: the caller's promise is passed on, and a buffer has room for a strip.
            unsafe {
                let values = self.source.load(strip.clone(), grain, scratch).cast::<T>();
                let Some(first_head) = bits.first() else {
                    open = folder.join_some(open, Some(folder.total(values, strip.len())));
                    continue;
                };
                folder.scan(values, folds, strip.len(), Some(bits));
                let earlier = folder.join_some(carried.take(), open);
                open = Some(*folds.add(strip.len() - 1));
                match (earlier, first_head.checked_sub(1)) {
                    (Some(earlier), Some(end)) => {
                        *folds.add(end) = folder.join(earlier, *folds.add(end))
                    }
                    (Some(earlier), None) => {
                        sink.write(1, false, |to| to.cast::<T>().write(earlier))
                    }
                    (None, _) => {}
                }
                let (ends, count) =
                    (bits.of_next(strip.len(), false), count - usize::from(first_head == 0));
                sink.write(count, true, |to| {
                    compress(
                        machine.isa,
                        size_of::<T>(),
                        [strip.len(), count],
                        &ends,
                        folds.cast(),
                        to,
                    );
                });
            }
        }
    }
}

pub(super) struct ReduceByKey(pub Builtin);

impl Method for ReduceByKey {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let keys = [run.input(Role::Keys).first, run.output(Role::Keys).first];
        let equality = Equality::new(machine.isa, keys[0].dtype);
        let source = Source::converted(machine.isa, run.input(Role::Values), self.0.dtype);
        let target = Target::converted(machine.isa, run.output(Role::Values), self.0.dtype);
        // SAFETY: the caller vouches for the operands, and the fold was made for their types.
        unsafe {
            let heads: Marker<'_> = &|strip| equality.heads(keys[0], strip);
            let count = with_folder!(self.0.loops, folder => RunFolds { folder, heads, keys, source, target }.run(machine));
            run.output(Role::Count).first.set_index(0, count? as i64);
        }
        Ok(())
    }

    fn explain(&self) -> String {
        format!(
            "{} in {}, in one pass of chunks that hand on a count and a fold",
            self.0.op, self.0.dtype
        )
    }
}
