//! An operand's rows laid end to end, and how strips of them are read.

use std::ops::Range;

use wootz_core::DType;

use super::items::{Items, Rows};
use super::relay::Grain;
use crate::Isa;
use crate::hardware::LINE;
use crate::simd::prefetch_far;
use crate::strip::{Convert, converter};

/// Asks for what a loop that is reading here will want a strip later. The processor's own
/// prefetching stops at each page.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub(super) fn prefetch_ahead<T>(address: *const T) {
    prefetch_far(address.wrapping_byte_add(4096));
}

/// One sequence, made of stretches of the same length.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// The first stretch.
    pub first: Items,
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

    #[inline]
    pub fn is_one_stretch(&self) -> bool {
        matches!(self.others, Others::None)
    }

    /// Calls `visit` with each stretch's part of `range`, and how far into the range that is.
    #[inline]
    pub fn parts(&self, range: Range<usize>, mut visit: impl FnMut(Items, usize)) {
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

    /// Calls `visit` with parts of `range`, each with its places in a packed copy of the range.
    /// Where that makes the parts longer or denser, they run across the stretches.
    #[inline]
    pub fn pair_with(
        &self,
        mut range: Range<usize>,
        mut packed: *mut u8,
        visit: impl Fn(Items, Items),
    ) {
        let Items { len, size, step, .. } = self.first;
        let along = |range, packed: *mut u8| {
            self.parts(range, |part, done| {
                visit(part, part.packed_at(packed.wrapping_add(done * size)))
            });
        };
        if let Others::Apart(pitch) = self.others
            && range.len() >= 8 * len
            && (len < 8 || pitch.unsigned_abs() < step.unsigned_abs())
        {
            let whole = range.start.div_ceil(len)..range.end / len;
            along(range.start..whole.start * len, packed);
            packed = packed.wrapping_add((whole.start * len - range.start) * size);
            for at in 0..len {
                let across = Items { start: self.first.at(at), step: pitch, ..self.first }
                    .slice(whole.clone());
                visit(
                    across,
                    Items {
                        start: packed.wrapping_add(at * size),
                        step: (len * size) as isize,
                        ..across
                    },
                );
            }
            (range.start, packed) =
                (whole.end * len, packed.wrapping_add(whole.len() * len * size));
        }
        along(range, packed);
    }

    /// The address of these items, if they are packed.
    #[inline]
    pub fn in_place(&self, range: Range<usize>) -> Option<*mut u8> {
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
                self.line.pair_with(range, gathered, |part, packed| part.copy_to(packed));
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

/// The conversion between two types, unless it changes no bit.
pub(super) fn conversion(isa: Isa, from: DType, to: DType) -> Option<Convert> {
    let has_same_bits =
        from == to || (from.is_integral() && to.is_integral() && from.size() == to.size());
    (!has_same_bits).then(|| converter(isa, from, to))
}
