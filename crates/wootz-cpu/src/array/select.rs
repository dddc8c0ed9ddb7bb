//! Keeping marked items: selections and partitions.
//!
//! A chunk's marks are found once and kept. Their count is what passes from chunk to chunk.

use std::ops::Range;

use smallvec::SmallVec;
use wootz_core::Result;
use wootz_core::array::Role;

use super::Method;
use super::bits::{Bits, Equality, Marker};
use super::compress::compress;
use super::items::{Items, Run};
use super::line::Source;
use super::relay::{Grain, MAX_STRIPS, Relay};
use super::sink::{Sink, Target};
use crate::backend::Machine;

/// The scratch buffers that [`Marks::keep`] takes.
pub(super) const KEEP_BUFFERS: usize = Source::BUFFERS + Sink::BUFFERS;

/// One bit for each item of a chunk.
pub(super) struct Marks<'a> {
    pub grain: &'a Grain,
    pub range: Range<usize>,
    /// How many are set.
    pub count: usize,
    /// Each strip's bits, and how many are set.
    strips: SmallVec<[(Bits, usize); MAX_STRIPS]>,
}

impl<'a> Marks<'a> {
    #[inline]
    pub fn new(grain: &'a Grain) -> Self {
        Self { grain, range: 0..0, count: 0, strips: SmallVec::new() }
    }

    /// Replaces the marks with those that `marker` gives for each strip and its number.
    pub fn find(&mut self, chunk: usize, marker: &dyn Fn(Range<usize>, usize) -> Bits) {
        (self.range, self.count) = (self.grain.chunk(chunk), 0);
        self.strips.clear();
        for (index, strip) in self.grain.strips_of(self.range.clone()).enumerate() {
            let bits = marker(strip, index);
            let count = bits.count();
            self.strips.push((bits, count));
            self.count += count;
        }
    }

    pub fn bits(&self, strip: usize) -> &Bits {
        &self.strips[strip].0
    }

    /// Each strip's positions, bits and count.
    pub fn strips(&self) -> impl Iterator<Item = (Range<usize>, &Bits, usize)> {
        let ranges = self.grain.strips_of(self.range.clone());
        ranges.zip(&self.strips).map(|(range, (bits, count))| (range, bits, *count))
    }

    /// The last marked position.
    pub fn last(&self) -> Option<usize> {
        let index = self.strips.iter().rposition(|&(_, count)| count > 0)?;
        let within = self.bits(index).last_up_to(self.grain.strip - 1)?;
        Some(self.range.start + index * self.grain.strip + within)
    }

    /// Copies the marked items of `from` to `to`, starting at position `at`.
    ///
    /// # Safety
    /// Both are valid, with items no larger than the grain's; those positions are this thread's;
    /// and `scratch` has the buffers.
    pub unsafe fn keep(
        &self,
        machine: &Machine,
        from: Items,
        to: Items,
        at: usize,
        scratch: *mut u8,
    ) {
        if at >= to.len {
            return;
        }
        // The marks so far are the best guess at how large the output will be.
        let expected = (at + self.count) as f64 / self.range.end as f64 * from.len as f64;
        let target = Target::plain(to).streamed(machine, to.len.min(2 * expected as usize));
        let stage = self.grain.buffer(scratch, Source::BUFFERS);
        let (source, mut sink) =
            (Source::plain(from), target.sink(at..at + self.count, self.grain, stage));
        for (strip, bits, count) in self.strips().filter(|&(_, _, count)| count > 0) {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                let items = source.load(strip.clone(), self.grain, scratch);
                sink.write(count, true, |to| {
                    compress(machine.isa, from.size, [strip.len(), count], bits, items, to)
                });
            }
        }
        target.map_ahead(at..at + self.count, expected as usize, machine.team.threads());
    }
}

/// Sends each value to the part of the first marker that marks it, or else to `rest`. Returns the
/// parts' counts.
///
/// # Safety
/// The values are readable, and the parts are writable and overlap nothing.
pub(super) unsafe fn split(
    machine: &Machine,
    values: Items,
    (first, first_part): (Marker<'_>, Items),
    second: Option<(Marker<'_>, Items)>,
    rest: Option<Items>,
) -> Result<[usize; 2]> {
    let grain = Grain::new(machine, 0..values.len, values.size);
    let job = grain.job(machine, 0.03, KEEP_BUFFERS);
    Relay::new([0; 2]).run(machine, job, |relay, worker| {
        let (mut firsts, mut seconds, mut others) =
            (Marks::new(&grain), Marks::new(&grain), Marks::new(&grain));
        while let Some(chunk) = worker.claim() {
            firsts.find(chunk, &|strip, _| first(strip));
            if let Some((second, _)) = second {
                seconds.find(chunk, &|strip, index| {
                    second(strip).zip(firsts.bits(index), |own, taken| own & !taken)
                });
            }
            let before = relay.pass(chunk, |counts| {
                std::mem::replace(counts, [counts[0] + firsts.count, counts[1] + seconds.count])
            });
            // SAFETY: the caller's promise is passed on, and the counts keep chunks apart.
            let keep = |marks: &Marks<'_>, to, at| unsafe {
                marks.keep(machine, values, to, at, worker.scratch)
            };
            keep(&firsts, first_part, before[0]);
            second.inspect(|&(_, part)| keep(&seconds, part, before[1]));
            if let Some(rest) = rest {
                others.find(chunk, &|strip, index| {
                    let also = if second.is_some() { &seconds } else { &firsts };
                    firsts.bits(index).zip(also.bits(index), |a, b| a | b).others(strip.len())
                });
                keep(&others, rest, others.range.start - before[0] - before[1]);
            }
        }
    })
}

/// Keeps the marked values, and returns their count. In a `partition`, the others fill `output`
/// from its end backwards.
///
/// # Safety
/// As for [`split`], and a partition's output is as long as its values.
pub(super) unsafe fn select(
    machine: &Machine,
    values: Items,
    marker: Marker<'_>,
    output: Items,
    partition: bool,
) -> Result<usize> {
    // SAFETY: the caller's promise is passed on; the two ends of a partition never cross.
    let counts = unsafe {
        split(machine, values, (marker, output), None, partition.then(|| output.reversed()))
    };
    Ok(counts?[0])
}

pub(super) struct Select {
    pub partition: bool,
}

impl Method for Select {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let (values, flags) = (run.input(Role::Values).first, run.input(Role::Flags).first);
        let (output, equality) =
            (run.output(Role::Values).first, Equality::new(machine.isa, flags.dtype));
        // SAFETY: the caller vouches for the operands.
        unsafe {
            let marker = |strip| equality.nonzero(flags.slice(strip));
            let count = select(machine, values, &marker, output, self.partition)?;
            run.output(Role::Count).first.set_index(0, count as i64);
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "flags become bits, in one pass of chunks that hand on a count".into()
    }
}
