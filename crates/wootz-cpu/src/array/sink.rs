//! Writing strips to a [`Line`]: converted, scattered, or past the caches.

use std::ops::Range;

use wootz_core::DType;

use super::items::Items;
use super::line::{Line, conversion};
use super::pieces::Pieces;
use super::relay::Grain;
use crate::Isa;
use crate::backend::Machine;
use crate::hardware::{HUGE_PAGE, LINE};
use crate::simd::{Simd, Vector, vectorised, with_simd};
use crate::strip::Convert;

/// Where strips go.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub line: Line<'a>,
    narrow: Option<Convert>,
    /// The instructions that write past the caches, if that is wanted.
    stream: Option<Isa>,
    /// Segments with gaps between them, which are not written.
    only: Option<&'a Pieces>,
}

impl<'a> Target<'a> {
    pub fn plain(line: impl Into<Line<'a>>) -> Self {
        Self { line: line.into(), narrow: None, stream: None, only: None }
    }

    /// Takes elements of `dtype`, which is the line's or an arithmetic's.
    pub fn converted(isa: Isa, line: impl Into<Line<'a>>, dtype: DType) -> Self {
        let plain = Self::plain(line);
        Self { narrow: conversion(isa, dtype, plain.line.first.dtype), ..plain }
    }

    /// Writes past the caches, if an output of this many items is too large for them.
    pub fn streamed(self, machine: &Machine, items: usize) -> Self {
        let Items { size, len, .. } = self.line.first;
        let bytes = items as f64 * size as f64;
        // The lines at each end of a stretch go through the caches.
        let has_lines = self.line.first.is_packed() && len * size >= machine.caches.l1 / 32;
        Self { stream: (has_lines && machine.streams(bytes, bytes)).then_some(machine.isa), ..self }
    }

    /// Writes only the items in these pieces.
    pub fn within(self, pieces: &'a Pieces) -> Self {
        if pieces.has_gaps { Self { only: Some(pieces), stream: None, ..self } } else { self }
    }

    /// Maps the pages some way past `own`, as far as position `end`, while other threads go on.
    ///
    /// In a new output, all the threads would otherwise meet the same huge page, and each wait
    /// for the system to clear it.
    pub fn map_ahead(&self, own: Range<usize>, end: usize, threads: usize) {
        if self.stream.is_none() || threads == 1 || !self.line.is_one_stretch() {
            return;
        }
        let [from, to, end] =
            [own.start, own.end, end.min(self.line.len)].map(|at| self.line.first.at(at));
        let page_from = |at: *mut u8, pages: usize| {
            at.wrapping_add(at.addr().wrapping_neg() % HUGE_PAGE + pages * HUGE_PAGE)
        };
        // The first few chunks take a page each, and after that, each one that enters a page.
        let number = own.start / own.len().max(1);
        let early = (number < threads).then(|| page_from(self.line.first.start, number));
        let later = (page_from(from, 0) < to).then(|| page_from(from, threads));
        early.into_iter().chain(later).filter(|&page| page < end).for_each(map_page);
    }

    /// Writes to these positions in order, and drops what lies past the line. It takes
    /// [`Sink::BUFFERS`] of the grain's buffers, from `scratch` on.
    #[inline]
    pub fn sink(&self, range: Range<usize>, grain: &Grain, scratch: *mut u8) -> Sink<'_> {
        let (at, end, wide) = (range.start, range.end.min(self.line.len), grain.buffer(scratch, 1));
        Sink { target: self, at, end, stage: scratch, wide, held: 0 }
    }
}

/// One thread's consecutive writes to a [`Target`], which must fill its range.
pub(super) struct Sink<'a> {
    target: &'a Target<'a>,
    at: usize,
    end: usize,
    stage: *mut u8,
    wide: *mut u8,
    /// The bytes at the stage's start that wait for the rest of their cache line.
    held: usize,
}

impl Sink<'_> {
    pub const BUFFERS: usize = 2;

    /// Takes the next `count` items, a strip at most, from `fill`. If that `spills`, it may write
    /// a cache line past them.
    ///
    /// # Safety
    /// The sink's positions are writable by this thread alone, and its scratch is valid.
    #[inline]
    pub unsafe fn write(&mut self, count: usize, spills: bool, fill: impl FnOnce(*mut u8)) {
        let (place, is_staged) = self.place(count, spills);
        fill(place);
        if is_staged {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.deliver(count) };
        }
        self.at += count;
    }

    fn place(&self, count: usize, spills: bool) -> (*mut u8, bool) {
        let Target { line, narrow, stream, only } = self.target;
        let end = self.at + count + if spills { LINE } else { 0 };
        if narrow.is_some() {
            return (self.wide, true);
        }
        let is_plain = stream.is_none() && only.is_none() && end <= self.end;
        match is_plain.then(|| line.in_place(self.at..end)).flatten() {
            Some(place) => (place, false),
            None => (self.stage.wrapping_add(self.held), true),
        }
    }

    /// # Safety
    /// As for [`Self::write`], and the items are where [`Self::place`] said.
    unsafe fn deliver(&mut self, count: usize) {
        let Target { line, narrow, stream, only } = *self.target;
        let (range, size) = (self.at..self.end.min(self.at + count), line.first.size);
        let staged = self.stage.wrapping_add(self.held);
        // SAFETY: the range is the sink's own, and the stage has its items after the held bytes,
        // which belong just before them.
        unsafe {
            if let Some(narrow) = narrow {
                narrow(self.wide, staged, count);
            }
            let copy = |own: Range<usize>| {
                let from = staged.wrapping_add((own.start - range.start) * size);
                line.pair_with(own, from, |part, packed| packed.copy_to(part));
            };
            match (stream, only) {
                (_, Some(pieces)) => pieces.overlaps(range.clone()).for_each(copy),
                (None, _) => copy(range.clone()),
                (Some(isa), _) => line.parts(range.clone(), |part, done| {
                    let (from, to) =
                        (staged.add(done * size).sub(self.held), part.start.sub(self.held));
                    let bytes = self.held + part.len * size;
                    let rest = bytes - with_simd!(isa, S => stream_lines::<S>(from, to, bytes));
                    let goes_on = line.is_one_stretch() && range.end < self.end;
                    let rest_to = if goes_on { self.stage } else { to.add(bytes - rest) };
                    rest_to.copy_from(from.add(bytes - rest), rest);
                    self.held = if goes_on { rest } else { 0 };
                }),
            }
        }
    }
}

/// Copies up to the last edge of a cache line in `to`, and returns how many bytes that is.
///
/// # Safety
/// Both sides have this many bytes, and the processor has the instructions.
unsafe fn stream_lines<S: Simd>(from: *const u8, to: *mut u8, bytes: usize) -> usize {
    let lead = to.addr().wrapping_neg() % LINE;
    let Some(lines) = bytes.checked_sub(lead).map(|rest| rest / LINE) else { return 0 };
    // SAFETY: the caller's promise is passed on, and the streamed addresses are aligned.
    unsafe {
        to.copy_from_nonoverlapping(from, lead);
        vectorised!(S, move for at in (lead..lead + lines * LINE).step_by(4 * S::F32::LANES) {
            S::F32::load(from.add(at).cast()).stream(to.add(at).cast());
        });
    }
    lead + lines * LINE
}

/// Asks the system to make the page that starts here writable now. No byte changes.
fn map_page(_start: *mut u8) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice leaves memory as it is, also where it is refused.
    unsafe {
        libc::madvise(_start.cast(), 1, libc::MADV_POPULATE_WRITE);
    }
}
