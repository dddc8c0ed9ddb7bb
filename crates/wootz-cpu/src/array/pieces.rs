//! The sequences that a run works on apart: its rows, or else its segments.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wootz_core::array::{Role, check_segment};
use wootz_core::{DType, Result};

use super::bits::Bits;
use super::items::{Items, Rows, Run};
use crate::backend::Machine;
use crate::simd::{vectorised, with_simd};

/// One row, or one segment of the only row.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub row: usize,
    /// Its items' positions in the row.
    pub range: Range<usize>,
    /// Which segment of the row it is; 0 where there are none.
    pub segment: usize,
}

impl Piece {
    /// Its items in an operand that has one for each position.
    #[inline]
    pub fn of(&self, operand: &Rows<'_>) -> Items {
        operand.row(self.row).slice(self.range.clone())
    }
}

/// Rows, or segments that have passed their check.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    pub count: usize,
    /// The items in a row.
    pub len: usize,
    /// The begins and the ends.
    pub segments: Option<[Items; 2]>,
    /// Whether some item between two segments is in neither.
    pub has_gaps: bool,
}

impl Pieces {
    /// The pieces of rows of `len` items. Fails, naming the first, if some segment is bad.
    ///
    /// # Safety
    /// The run's offsets are readable, and stay as they are while the result is used.
    pub unsafe fn new(machine: &Machine, run: Run<'_>, len: usize) -> Result<Self> {
        let Some(begins) = run.find_input(Role::Begins) else {
            return Ok(Self {
                count: run.problem.row_count(),
                len,
                segments: None,
                has_gaps: false,
            });
        };
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::segmented(machine, [begins.first, run.input(Role::Ends).first], len) }
    }

    /// As [`Self::new`], for these begins and ends.
    pub unsafe fn segmented(machine: &Machine, segments: [Items; 2], len: usize) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let covered = match unsafe { survey(machine, segments, len) }? {
            Ok(covered) => covered,
            // SAFETY: as above.
            Err(bad) => check_segment(bad, unsafe { bounds(segments, bad) }, len).map(|()| 0)?,
        };
        let pieces =
            Self { count: segments[0].len, len, segments: Some(segments), has_gaps: false };
        Ok(Self { has_gaps: covered < pieces.extent().len(), ..pieces })
    }

    /// Piece `index`, which is below `count`.
    #[inline]
    pub fn get(&self, index: usize) -> Piece {
        match self.segments {
            None => Piece { row: index, range: 0..self.len, segment: 0 },
            Some(_) => Piece { row: 0, range: self.span(index), segment: index },
        }
    }

    /// A piece's positions when the rows are laid end to end.
    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        let Some([begins, ends]) = self.segments else {
            return index * self.len..(index + 1) * self.len;
        };
        assert!(index < self.count);
        // SAFETY: whoever made `self` vouched for the offsets, which are not negative.
        let read = |offsets: Items| unsafe {
            match begins.size {
                4 => offsets.at(index).cast::<u32>().read() as usize,
                _ => offsets.at(index).cast::<u64>().read() as usize,
            }
        };
        read(begins)..read(ends)
    }

    /// From the first span's start to the last one's end.
    pub fn extent(&self) -> Range<usize> {
        self.count.checked_sub(1).map_or(0..0, |last| self.span(0).start..self.span(last).end)
    }

    /// The first piece of which `is_early` is false, if it is true of all before and none after.
    pub fn partition_point(&self, is_early: impl Fn(&Piece) -> bool) -> usize {
        bisect(0..self.count, |index| is_early(&self.get(index)))
    }

    /// The same among some of the pieces, by their spans.
    #[inline]
    pub fn search(&self, among: Range<usize>, is_early: impl Fn(Range<usize>) -> bool) -> usize {
        bisect(among, |index| is_early(self.span(index)))
    }

    /// The parts of `range` that lie in pieces.
    pub fn overlaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.search(0..self.count, |span| span.end <= range.start);
        let spans = (first..self.count).map(|index| self.span(index));
        let spans = spans.take_while(move |span| span.start < range.end);
        spans.map(move |span| span.start.max(range.start)..span.end.min(range.end))
    }

    /// Where pieces begin in a strip. `next` is the first that may, if that is known, and becomes
    /// the same for the following strip.
    pub fn begins_in(&self, strip: Range<usize>, next: &mut Option<usize>) -> Bits {
        let mut index =
            next.unwrap_or_else(|| self.search(0..self.count, |span| span.start < strip.start));
        let pieces = *self;
        let begins = (index..self.count).map(|index| pieces.span(index).start - strip.start);
        let bits =
            Bits::from_ascending(begins.take_while(|&at| at < strip.len()).inspect(|_| index += 1));
        *next = Some(index);
        bits
    }

    /// The whole pieces that one of `tasks` takes, so that all take about as long if a piece
    /// costs as much as its items and `overhead` more. A long piece leaves some tasks with none.
    pub fn share(&self, task: usize, tasks: usize, overhead: usize) -> Range<usize> {
        let part = |whole: u128, task: usize| whole * task as u128 / tasks as u128;
        let start = |task: usize| {
            if task == 0 || task == tasks || self.count == 0 {
                return if task == 0 { 0 } else { self.count };
            } else if self.segments.is_none() {
                return part(self.count as u128, task) as usize;
            }
            let cost = |at: usize, segments: usize| at as u128 + (segments * overhead) as u128;
            let first = cost(self.get(0).range.start, 0);
            let last = cost(self.get(self.count - 1).range.end, self.count);
            let target = first + part(last - first, task);
            self.partition_point(|piece| cost(piece.range.start, piece.segment) < target)
        };
        start(task)..start(task + 1)
    }
}

#[inline]
fn bisect(mut among: Range<usize>, is_early: impl Fn(usize) -> bool) -> usize {
    while !among.is_empty() {
        let middle = among.start.midpoint(among.end);
        if is_early(middle) { among.start = middle + 1 } else { among.end = middle }
    }
    among.start
}

/// The previous segment's end, and this one's begin and end.
///
/// # Safety
/// The offsets are readable.
unsafe fn bounds([begins, ends]: [Items; 2], index: usize) -> [i128; 3] {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let previous = index.checked_sub(1).map_or(0, |previous| ends.offset(previous));
        [previous, begins.offset(index), ends.offset(index)]
    }
}

/// The number of items in segments, or else the first bad segment.
///
/// # Safety
/// The offsets are readable.
pub(super) unsafe fn survey(
    machine: &Machine,
    segments @ [begins, _]: [Items; 2],
    len: usize,
) -> Result<Result<usize, usize>> {
    let (first_bad, items) = (AtomicUsize::new(usize::MAX), AtomicUsize::new(0));
    let job = machine.team.job(begins.len, begins.len as f64 * 0.4, 0);
    machine.team.run(job, &|worker| {
        while let Some(task) = worker.claim() {
            let mut range = job.steps_of(task, begins.len);
            // SAFETY: the range lies within the offsets, and the machine has its instructions.
            unsafe {
                let covered = with_simd!(machine.isa, S => vectorised!(S, match begins.size {
                    4 => covered::<u32>(segments, range.clone(), len),
                    _ => covered::<u64>(segments, range.clone(), len),
                }));
                let is_bad = |&at: &usize| check_segment(at, bounds(segments, at), len).is_err();
                match covered {
                    Some(covered) => items.fetch_add(covered, Relaxed),
                    None => first_bad.fetch_min(range.find(is_bad).unwrap_or(usize::MAX), Relaxed),
                };
            }
        }
    })?;
    Ok(match first_bad.into_inner() {
        usize::MAX => Ok(items.into_inner()),
        bad => Err(bad),
    })
}

/// The items in these segments if all are good, found without a branch.
///
/// # Safety
/// The offsets are readable, and as wide as `Word`.
#[inline(always)]
unsafe fn covered<Word: Copy + Into<u64>>(
    [begins, ends]: [Items; 2],
    range: Range<usize>,
    len: usize,
) -> Option<usize> {
    // Read as unsigned, a negative offset is above this.
    let most = (len as u64).min(match begins.dtype {
        DType::I32 => i32::MAX as u64,
        DType::I64 => i64::MAX as u64,
        _ => u64::MAX,
    });
    // SAFETY: every index is in the range, or just before it and not negative.
    let read = |offsets: Items, at| unsafe { offsets.at(at).cast::<Word>().read().into() };
    let (mut is_bad, mut items) = (false, 0_u64);
    let mut visit = |[begins, ends]: [Items; 2], at: usize, previous: u64| {
        let (begin, end): (u64, u64) = (read(begins, at), read(ends, at));
        is_bad |= (begin < previous) | (end < begin) | (end > most);
        items = items.wrapping_add(end.wrapping_sub(begin));
    };
    if range.contains(&0) {
        visit([begins, ends], 0, 0);
    }
    let later = range.start.max(1)..range.end;
    if begins.is_packed() && ends.is_packed() {
        // A constant step lets the compiler vectorise.
        let packed = [begins, ends].map(|one| Items { step: size_of::<Word>() as isize, ..one });
        later.for_each(|at| visit(packed, at, read(packed[1], at - 1)));
    } else {
        later.for_each(|at| visit([begins, ends], at, read(ends, at - 1)));
    }
    (!is_bad).then_some(items as usize)
}
