//! An operand of any type and strides, seen as contiguous lines of the arithmetic's type.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use wootz_core::{DType, Element};

use super::wide::{At, Float, Wide, fill};
use crate::Isa;
use crate::hardware::LINE;
use crate::simd::Simd;
use crate::strip::{Convert, converter, copy_strided};

/// Some lines of an operand. All is in elements.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub offset: isize,
    pub count: usize,
    pub step: isize,
    pub lines: usize,
    pub line_step: isize,
}

impl Region {
    #[inline]
    pub fn line(offset: isize, count: usize, step: isize) -> Self {
        Self { offset, count, step: if count == 1 { 1 } else { step }, lines: 1, line_step: 0 }
    }

    #[inline]
    pub fn repeated(self, lines: usize, line_step: isize) -> Self {
        Self { lines, line_step, ..self }
    }

    /// The same elements in one line, if they and a panel's lie so.
    fn joined(self, pitch: isize) -> Self {
        let continues = pitch == self.count as isize && self.line_step == pitch * self.step;
        match self.count {
            1 if pitch == 1 => Self::line(self.offset, self.lines, self.line_step),
            _ if continues => Self::line(self.offset, self.count * self.lines, self.step),
            _ => self,
        }
    }
}

/// Contiguous lines, `pitch` elements apart.
#[derive(Clone, Copy)]
pub(super) struct Panel<T> {
    pub start: *mut T,
    pub pitch: isize,
}

impl<T> Panel<T> {
    #[inline(always)]
    pub fn new(start: *mut T, pitch: usize) -> Self {
        Self { start, pitch: pitch as isize }
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> *mut T {
        self.start.wrapping_offset(line as isize * self.pitch)
    }

    /// The panel that starts so many lines later.
    #[inline(always)]
    pub fn below(self, lines: usize) -> Self {
        Self { start: self.line(lines), ..self }
    }

    /// The panel that starts so many lines earlier.
    #[inline(always)]
    pub fn above(self, lines: usize) -> Self {
        Self { start: self.start.wrapping_offset(-(lines as isize) * self.pitch), ..self }
    }
}

/// A panel that is written once and not read, so that it may go past the caches.
#[derive(Clone, Copy)]
pub(super) struct Sink<T> {
    panel: Panel<T>,
    streams: bool,
}

impl<T: Float> Sink<T> {
    /// One that goes through the caches.
    pub fn new(panel: Panel<T>) -> Self {
        Self { panel, streams: false }
    }

    /// The panel, if it goes through the caches.
    #[inline(always)]
    pub fn cached(self) -> Option<Panel<T>> {
        (!self.streams).then_some(self.panel)
    }

    /// # Safety
    /// The processor has the instruction set, and the line has `count` elements.
    #[inline(always)]
    pub unsafe fn fill<S: Simd>(
        &self,
        line: usize,
        count: usize,
        value: impl FnMut(&At<S, T>) -> Wide<S, T>,
    ) {
        // SAFETY: the caller's promise is passed on.
        unsafe { fill(self.panel.line(line), count, self.streams, value) }
    }
}

/// Hands out buffers, each on cache lines of its own, from scratch or from the workspace.
pub(super) struct Arena(pub *mut u8);

// SAFETY: a pointer is only an address; each use of one is in an `unsafe` block of its own.
unsafe impl Sync for Arena {}

impl Arena {
    /// The bytes that buffers of these lengths take.
    pub fn bytes<T>(lengths: &[usize]) -> usize {
        let bytes = |length: &usize| length.saturating_mul(size_of::<T>()).div_ceil(LINE);
        lengths.iter().map(bytes).fold(0, usize::saturating_add).saturating_mul(LINE)
    }

    pub fn take<T, const N: usize>(&mut self, lengths: [usize; N]) -> [*mut T; N] {
        lengths.map(|length| {
            let next = self.0.wrapping_add(Self::bytes::<T>(&[length]));
            std::mem::replace(&mut self.0, next).cast()
        })
    }

    /// The start, for threads that share one buffer.
    pub fn start<T>(&self) -> *mut T {
        self.0.cast()
    }
}

/// One operand of a run.
///
/// # Safety
/// Regions and offsets lie in the operand, and only an output is written. Buffers and panels hold
/// the region, and do not overlap it.
#[derive(Clone, Copy)]
pub(super) struct View<T> {
    start: *mut u8,
    size: usize,
    /// From an input's type, or to an output's, unless that is `T`.
    convert: Option<Convert>,
    /// Whether it is an output that is too large for the caches.
    streams: bool,
    element: PhantomData<T>,
}

// SAFETY: as for `Arena`.
unsafe impl<T> Sync for View<T> {}

impl<T: Element> View<T> {
    pub fn input(isa: Isa, dtype: DType, start: *const u8) -> Self {
        let convert = (dtype != T::DTYPE).then(|| converter(isa, dtype, T::DTYPE));
        Self {
            start: start.cast_mut(),
            size: dtype.size(),
            convert,
            streams: false,
            element: PhantomData,
        }
    }

    pub fn output(isa: Isa, dtype: DType, start: *mut u8, streams: bool) -> Self {
        let convert = (dtype != T::DTYPE).then(|| converter(isa, T::DTYPE, dtype));
        Self { start, size: dtype.size(), convert, streams, element: PhantomData }
    }

    /// Good for [`View::address`] alone.
    pub fn raw(dtype: DType, start: *mut u8) -> Self {
        Self { start, size: dtype.size(), convert: None, streams: false, element: PhantomData }
    }

    /// Where an element is, in the operand's own type.
    #[inline]
    pub fn address(&self, offset: isize) -> *mut u8 {
        self.start.wrapping_offset(offset * self.size as isize)
    }

    /// The region itself, if kernels can work on it.
    #[inline]
    pub fn in_place(&self, region: Region) -> Option<Panel<T>> {
        (self.convert.is_none() && region.step == 1)
            .then(|| Panel { start: self.address(region.offset).cast(), pitch: region.line_step })
    }

    /// The region in place, or else in `buffer`.
    #[inline]
    pub unsafe fn read(&self, region: Region, buffer: *mut T) -> Panel<T> {
        self.in_place(region).unwrap_or_else(|| {
            let (lines, pitch) =
                if region.line_step == 0 { (1, 0) } else { (region.lines, region.count) };
            let panel = Panel::new(buffer, pitch);
            // SAFETY: the caller's promise is passed on.
            unsafe { self.load(Region { lines, ..region }, panel) };
            panel
        })
    }

    /// Lets `fill` write the region in place, or else by way of `buffer`.
    #[inline]
    pub unsafe fn write(&self, region: Region, buffer: *mut T, fill: impl FnOnce(Panel<T>)) {
        let (in_place, staged) = (self.in_place(region), Panel::new(buffer, region.count));
        fill(in_place.unwrap_or(staged));
        if in_place.is_none() {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.store(region, staged) }
        }
    }

    pub fn may_stream(&self) -> bool {
        self.streams
    }

    pub fn through_caches(self) -> Self {
        Self { streams: false, ..self }
    }

    /// Whether [`View::emit`] would send this region past the caches. Short lines must be aligned,
    /// or else most cache lines would be shared between two of them.
    #[inline]
    pub fn streams(&self, region: Region) -> bool {
        self.streams
            && self.in_place(region).is_some_and(|panel| {
                let bytes = region.count * self.size;
                let edges = panel.start.addr() | bytes | (panel.pitch.unsigned_abs() * self.size);
                edges.is_multiple_of(LINE) || bytes >= 16 * LINE && edges.is_multiple_of(self.size)
            })
    }

    /// As [`View::write`], for results that are not read again.
    #[inline]
    pub unsafe fn emit(&self, region: Region, buffer: *mut T, fill: impl FnOnce(Sink<T>)) {
        let streams = self.streams(region);
        // SAFETY: the caller's promise is passed on.
        unsafe { self.write(region, buffer, |panel| fill(Sink { panel, streams })) }
    }

    #[inline]
    pub unsafe fn get(&self, offset: isize) -> T {
        let mut value = T::default();
        // SAFETY: the caller's promise is passed on.
        unsafe { *self.read(Region::line(offset, 1, 1), &raw mut value).start }
    }

    #[inline]
    pub unsafe fn set(&self, offset: isize, value: T) {
        let mut buffer = value;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.write(Region::line(offset, 1, 1), &raw mut buffer, |to| *to.start = value) }
    }

    pub unsafe fn load(&self, region: Region, to: Panel<T>) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.transfer(region, to, true) }
    }

    pub unsafe fn store(&self, region: Region, from: Panel<T>) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.transfer(region, from, false) }
    }

    #[inline(never)]
    unsafe fn transfer(&self, region: Region, panel: Panel<T>, loads: bool) {
        const STAGED: usize = 256;
        let Region { offset, count, step, lines, line_step } = region.joined(panel.pitch);
        let (size, stride) = (self.size, step * self.size as isize);
        let mut stage = [MaybeUninit::<u64>::uninit(); STAGED];
        let stage = stage.as_mut_ptr().cast::<u8>();
        // SAFETY: the caller vouches for the region and the panel, and no real type is wider than
        // the stage's.
        unsafe {
            let copy = |outside: *mut u8, inside: *mut u8, count: usize| match loads {
                true => copy_strided(size, outside, stride, inside, size as isize, count),
                false => copy_strided(size, inside, size as isize, outside, stride, count),
            };
            for line in 0..lines {
                let (offset, inside) = (offset + line as isize * line_step, panel.line(line));
                match self.convert {
                    None => copy(self.address(offset), inside.cast(), count),
                    Some(convert) if step == 1 && loads => {
                        convert(self.address(offset), inside.cast(), count)
                    }
                    Some(convert) if step == 1 => {
                        convert(inside.cast(), self.address(offset), count)
                    }
                    Some(convert) => (0..count).step_by(STAGED).for_each(|first| {
                        let outside = self.address(offset + first as isize * step);
                        let (inside, count) = (inside.add(first).cast(), STAGED.min(count - first));
                        if loads {
                            copy(outside, stage, count);
                            convert(stage, inside, count);
                        } else {
                            convert(inside, stage, count);
                            copy(outside, stage, count);
                        }
                    }),
                }
            }
        }
    }
}
