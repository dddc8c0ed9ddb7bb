//! An operand's rows laid end to end, and how strips of them are read and written.

use std::ops::Range;

use wootz_core::DType;

use super::items::{Items, Rows};
use super::pieces::Pieces;
use super::relay::Grain;
use crate::Isa;
use crate::backend::Machine;
use crate::hardware::LINE;
use crate::simd::{Simd, Vector, prefetch_far, vectorised, with_simd};
use crate::strip::{Convert, converter};

/// One sequence, made of stretches of the same length.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    first: Items,
    others: Others<'a>,
    pub len: usize,
}

#[derive(Clone, Copy)]
enum Others<'a> {
    None,
    /// This many bytes from each to the next.
    Apart(isize),
    Rows(Rows<'a>),
}

impl From<Items> for Line<'_> {
    fn from(first: Items) -> Self {
        Self { first, others: Others::None, len: first.len }
    }
}

impl<'a> From<Rows<'a>> for Line<'a> {
    fn from(rows: Rows<'a>) -> Self {
        match *rows.operand.row_steps {
            [] => rows.first.into(),
            [pitch] => Self::repeated(rows.first, rows.count(), pitch),
            _ => {
                let len = rows.count() * rows.first.len;
                Self { first: rows.first, others: Others::Rows(rows), len }
            }
        }
    }
}

impl Line<'_> {
    /// `count` stretches like `first`, which start `pitch` bytes apart.
    pub fn repeated(first: Items, count: usize, pitch: isize) -> Self {
        let len = count * first.len;
        match first.len {
            1 => Items { len, step: pitch, ..first }.into(),
            _ if first.step.checked_mul(first.len as isize) == Some(pitch) => {
                Items { len, ..first }.into()
            }
            _ => Self { first, others: Others::Apart(pitch), len },
        }
    }

    /// Calls `visit` with each stretch's part of `range`, and how far into the range that is.
    #[inline]
    fn parts(&self, range: Range<usize>, mut visit: impl FnMut(Items, usize)) {
        if range.is_empty() {
            return;
        }
        let (len, mut done) = (self.first.len, 0);
        let (mut index, mut skip) = match self.others {
            Others::None => (0, range.start),
            _ => (range.start / len, range.start % len),
        };
        while done < range.len() {
            let stretch = match self.others {
                Others::None => self.first,
                Others::Apart(step) => {
                    Items { start: Items { step, ..self.first }.at(index), ..self.first }
                }
                Others::Rows(rows) => rows.row(index),
            };
            let count = (len - skip).min(range.len() - done);
            visit(stretch.slice(skip..skip + count), done);
            (index, skip, done) = (index + 1, 0, done + count);
        }
    }

    /// The address of these items, if they are packed.
    #[inline]
    fn in_place(&self, range: Range<usize>) -> Option<*mut u8> {
        let mut found = None;
        if self.first.is_packed() && range.len() <= self.first.len {
            self.parts(range, |part, done| found = (done == 0).then_some(part.start));
        }
        found
    }

    pub fn at(&self, position: usize) -> *mut u8 {
        let mut found = self.first.start;
        self.parts(position..position + 1, |part, _| found = part.start);
        found
    }
}

/// Where strips come from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub line: Line<'a>,
    widen: Option<Convert>,
}

impl<'a> Source<'a> {
    /// The scratch buffers that [`Self::load`] takes, from the first.
    pub const BUFFERS: usize = 2;

    pub fn plain(line: impl Into<Line<'a>>) -> Self {
        Self { line: line.into(), widen: None }
    }

    /// Gives elements of `dtype`, which is the line's or an arithmetic's.
    pub fn converted(isa: Isa, line: impl Into<Line<'a>>, dtype: DType) -> Self {
        let line = line.into();
        Self { line, widen: conversion(isa, line.first.dtype, dtype) }
    }

    /// The packed items at these positions, which are a strip at most.
    ///
    /// # Safety
    /// The items are readable, and `scratch` has the buffers of a grain for their type.
    #[inline]
    pub unsafe fn load(&self, range: Range<usize>, grain: &Grain, scratch: *mut u8) -> *const u8 {
        let (gathered, count) = (grain.buffer(scratch, 1), range.len());
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let packed = self.line.in_place(range.clone()).unwrap_or_else(|| {
                self.line.parts(range, |part, done| {
                    part.copy_to(part.packed_at(gathered.add(done * part.size)));
                });
                gathered
            });
            let Some(widen) = self.widen else { return packed };
            widen(packed, scratch, count);
            scratch
        }
    }

    /// Asks for these items, as far as the line has them.
    #[inline]
    pub fn prefetch(&self, range: Range<usize>) {
        if self.line.first.is_packed() {
            self.line.parts(range.start..range.end.min(self.line.len), |part, _| {
                for at in (0..part.len * part.size).step_by(LINE) {
                    prefetch_far(part.start.wrapping_add(at));
                }
            });
        }
    }
}

fn conversion(isa: Isa, from: DType, to: DType) -> Option<Convert> {
    let has_same_bits =
        from == to || (from.is_integral() && to.is_integral() && from.size() == to.size());
    (!has_same_bits).then(|| converter(isa, from, to))
}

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
        let has_lines = self.line.first.is_packed() && len * size >= machine.caches.l1 / 48;
        Self { stream: (has_lines && machine.streams(bytes, bytes)).then_some(machine.isa), ..self }
    }

    /// Writes only the items in these pieces.
    pub fn within(self, pieces: &'a Pieces) -> Self {
        if pieces.has_gaps { Self { only: Some(pieces), stream: None, ..self } } else { self }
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
                line.parts(own, |part, done| part.packed_at(from.add(done * size)).copy_to(part));
            };
            match (stream, only) {
                (_, Some(pieces)) => pieces.overlaps(range.clone()).for_each(copy),
                (None, _) => copy(range.clone()),
                (Some(isa), _) => line.parts(range.clone(), |part, done| {
                    let (from, to) =
                        (staged.add(done * size).sub(self.held), part.start.sub(self.held));
                    let bytes = self.held + part.len * size;
                    let rest = bytes - with_simd!(isa, S => stream_lines::<S>(from, to, bytes));
                    let goes_on = matches!(line.others, Others::None) && range.end < self.end;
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
