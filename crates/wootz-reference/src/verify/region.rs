//! An operand or a workspace on the device, between two guard zones.

use std::ops::Range;

use wootz_core::tensor::{Label, Operand};
use wootz_core::{Backend, Buffer, DType, Layout, Result, Stream, Transfer, array, out_of_memory};

use super::Fence;
use crate::walk::Elements;

const GUARD_BYTES: usize = 512;
/// What a good allocator gives.
pub(crate) const GOOD_ALIGNMENT: usize = 256;
/// What [`wootz_core::Arguments::workspace`] promises.
pub(crate) const WORKSPACE_ALIGNMENT: usize = 64;

/// All ones: NaN in every floating-point type.
pub(crate) const NAN_BYTE: u8 = 0xff;
/// An ordinary number in every type, which shows even a stray read-modify-write. NaN would not.
pub(crate) const GUARD_BYTE: u8 = 0xa5;

pub(crate) struct Region<'a> {
    backend: &'a dyn Backend,
    operand: Operand,
    elements: Elements,
    buffer: Buffer,
    /// Where the lowest element lies in the buffer.
    start: usize,
    /// The bytes from the lowest element to the end of the highest.
    size: usize,
    /// What the guard zones and the gaps between elements hold.
    filler: u8,
}

impl<'a> Region<'a> {
    /// Puts the element at index zero at an odd multiple of `alignment`, or at the multiple that
    /// is nearest to a fence.
    pub(crate) fn new(
        backend: &'a dyn Backend,
        operand: &Operand,
        alignment: usize,
        filler: u8,
    ) -> Result<Self> {
        let span = operand.layout.span();
        let size = span.len() * operand.dtype.size();
        let below = span.start.unsigned_abs() * operand.dtype.size();
        let (buffer, start);
        if let Some(fence) = Fence::current() {
            let padding = below.wrapping_neg() % alignment + GUARD_BYTES + alignment;
            buffer = fence.allocate(backend, size + padding)?;
            let lead = (buffer.pointer().addr() + below).wrapping_neg() % alignment;
            let room = if fence.is_after { buffer.size() - size - lead } else { 0 };
            start = lead + room / alignment * alignment;
        } else {
            buffer = backend.allocate(&Stream::default(), size + 2 * (GUARD_BYTES + alignment))?;
            let earliest = buffer.pointer().addr() + GUARD_BYTES + below;
            start = GUARD_BYTES + alignment.wrapping_sub(earliest) % (2 * alignment);
        }
        let elements = Elements::of(operand);
        Ok(Self { backend, operand: operand.clone(), elements, buffer, start, size, filler })
    }

    /// The same for an operand of an array problem.
    pub(crate) fn of_items(
        backend: &'a dyn Backend,
        operand: &array::Operand,
        alignment: usize,
        filler: u8,
    ) -> Result<Self> {
        Self::of_layout(backend, operand.dtype, operand.element_layout()?, alignment, filler)
    }

    /// The same for every element of a layout.
    pub(crate) fn of_layout(
        backend: &'a dyn Backend,
        dtype: DType,
        layout: Layout,
        alignment: usize,
        filler: u8,
    ) -> Result<Self> {
        let labels = (0..layout.rank() as u32).map(Label);
        Self::new(backend, &Operand::new(dtype, layout, labels), alignment, filler)
    }

    /// The same for a workspace.
    pub(crate) fn scratch(backend: &'a dyn Backend, size: usize, alignment: usize) -> Result<Self> {
        let bytes = Operand::new(DType::U8, Layout::row_major(&[size])?, ['w']);
        Self::new(backend, &bytes, alignment, GUARD_BYTE)
    }

    /// The element at index zero.
    pub(crate) fn pointer(&self) -> *mut u8 {
        let below = self.operand.layout.span().start.unsigned_abs() * self.operand.dtype.size();
        self.buffer.pointer().wrapping_add(self.start + below)
    }

    /// The bytes from the lowest element to the end of the highest.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// A fence cuts one of them short.
    fn guard_zones(&self) -> [Range<usize>; 2] {
        let end = self.start + self.size;
        let before = self.start.saturating_sub(GUARD_BYTES)..self.start;
        [before, end..self.buffer.size().min(end + GUARD_BYTES)]
    }

    fn has_gaps(&self) -> bool {
        self.elements.len() * self.operand.dtype.size() < self.size
    }

    /// Visits the bytes of each element, counted from the lowest.
    fn for_each_element(&self, mut visit: impl FnMut(Range<usize>)) {
        let (lowest, size) = (self.operand.layout.span().start, self.operand.dtype.size());
        self.elements.for_each(|offset| {
            let at = (offset - lowest) as usize * size;
            visit(at..at + size);
        });
    }

    /// Repeats `table` over the elements, or NaN if it is empty, and renews the guards and gaps.
    pub(crate) fn fill(&self, table: &[u8]) -> Result<()> {
        let table = if table.is_empty() { &[NAN_BYTE; 4096] } else { table };
        for zone in self.guard_zones() {
            self.upload(zone.start, &[self.filler; GUARD_BYTES][..zone.len()])?;
        }
        if self.has_gaps() {
            let mut image = Vec::new();
            resize(&mut image, self.size, self.filler)?;
            self.for_each_element(|bytes| {
                let element = &table[bytes.start % table.len()..][..bytes.len()];
                image[bytes].copy_from_slice(element);
            });
            return self.upload(self.start, &image);
        }
        let mut filled = table.len().min(self.size);
        self.upload(self.start, &table[..filled])?;
        while filled < self.size {
            let more = filled.min(self.size - filled);
            // SAFETY: both ranges lie in the buffer, and the first ends before the second starts.
            unsafe {
                self.copy(
                    Transfer::OnDevice,
                    self.at(self.start),
                    self.at(self.start + filled),
                    more,
                )
            }?;
            filled += more;
        }
        Ok(())
    }

    /// Copies everything from the lowest element to the highest into `image`.
    pub(crate) fn read(&self, image: &mut Vec<u8>) -> Result<()> {
        resize(image, self.size, 0)?;
        self.download(self.start, image)
    }

    /// Copies to the bytes from `at` on, counted from the lowest element.
    pub(crate) fn write_at(&self, at: usize, bytes: &[u8]) -> Result<()> {
        self.upload(self.start + at, bytes)
    }

    /// The reverse of [`Self::write_at`].
    pub(crate) fn read_at(&self, at: usize, bytes: &mut [u8]) -> Result<()> {
        self.download(self.start + at, bytes)
    }

    /// The first changed byte of the guard zones, counted from the lowest element.
    pub(crate) fn damaged_guard(&self) -> Result<Option<isize>> {
        for zone in self.guard_zones() {
            let guard = &mut [0; GUARD_BYTES][..zone.len()];
            self.download(zone.start, guard)?;
            if let Some(at) = guard.iter().position(|&byte| byte != self.filler) {
                return Ok(Some((zone.start + at) as isize - self.start as isize));
            }
        }
        Ok(None)
    }

    /// The first changed byte between the elements of `image`.
    pub(crate) fn damaged_gap(&self, image: &[u8]) -> Option<isize> {
        if !self.has_gaps() {
            return None;
        }
        let mut gaps = image.to_vec();
        self.for_each_element(|bytes| gaps[bytes].fill(self.filler));
        gaps.iter().position(|&byte| byte != self.filler).map(|at| at as isize)
    }

    fn at(&self, position: usize) -> *mut u8 {
        self.buffer.pointer().wrapping_add(position)
    }

    fn upload(&self, to: usize, bytes: &[u8]) -> Result<()> {
        assert!(to + bytes.len() <= self.buffer.size());
        // SAFETY: the device's range was just checked, and the host's is a slice.
        unsafe { self.copy(Transfer::ToDevice, bytes.as_ptr(), self.at(to), bytes.len()) }
    }

    fn download(&self, from: usize, bytes: &mut [u8]) -> Result<()> {
        assert!(from + bytes.len() <= self.buffer.size());
        // SAFETY: as in `upload`.
        unsafe { self.copy(Transfer::ToHost, self.at(from), bytes.as_mut_ptr(), bytes.len()) }?;
        self.backend.synchronize(&Stream::default())
    }

    /// # Safety
    /// As for [`Backend::copy`].
    unsafe fn copy(&self, way: Transfer, from: *const u8, to: *mut u8, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.backend.copy(&Stream::default(), way, from, to, size) }
    }
}

fn resize(bytes: &mut Vec<u8>, size: usize, filler: u8) -> Result<()> {
    bytes
        .try_reserve_exact(size.saturating_sub(bytes.len()))
        .map_err(|_| out_of_memory(size, "cpu"))?;
    bytes.resize(size, filler);
    Ok(())
}
