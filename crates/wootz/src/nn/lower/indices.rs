//! Inputs that are indices or lengths, their check, and the embedding.

use std::ops::Range;

use wootz_core::nn::Primitive;
use wootz_core::nn::Role::{DW, DY, Indices, W, Y};
use wootz_core::{invalid, out_of_memory};

use super::Lowering;
use crate::steps::Slot;
use crate::{DType, Error, Result, Stream};

/// What the values of one input must be.
pub(crate) struct IndexCheck {
    name: &'static str,
    count: usize,
    range: Range<i64>,
    exception: Exception,
    /// Only such values are kept, so that other checks on the host allocate nothing.
    bounds_the_next: bool,
}

/// Which values need not be in range.
#[derive(Clone, Copy)]
pub(super) enum Exception {
    None,
    Value(i64),
    /// In rows of so many, those past the lengths that were checked just before.
    PastLengths(usize),
}

impl IndexCheck {
    /// Of the packed values.
    pub fn bytes(&self) -> usize {
        self.count * size_of::<i64>()
    }

    /// Waits for the values. `previous` carries lengths from one check to the next.
    ///
    /// # Safety
    /// They lie packed and aligned at `from`, as `i64`, on the device of `stream`.
    pub unsafe fn judge(
        &self,
        stream: &Stream,
        from: *const u8,
        previous: &mut Vec<i64>,
    ) -> Result<()> {
        let downloaded;
        let values = if stream.device.is_host() && self.count > 0 {
            // SAFETY: the caller vouches for the values, and the host's work on them is done.
            unsafe { std::slice::from_raw_parts(from.cast::<i64>(), self.count) }
        } else {
            // SAFETY: the caller vouches for the values.
            downloaded = unsafe { self.download(stream, from) }?;
            &downloaded[..]
        };
        let is_exempt = |at: usize| match self.exception {
            Exception::None => false,
            Exception::Value(ignored) => values[at] == ignored,
            Exception::PastLengths(row) => (at % row) as i64 >= previous[at / row],
        };
        let wrong =
            (0..values.len()).find(|&at| !self.range.contains(&values[at]) && !is_exempt(at));
        if let Some(at) = wrong {
            let Self { name, range, .. } = self;
            return Err(invalid!(
                "{name} {} at position {at} is out of the range {range:?}",
                values[at]
            ));
        }
        if self.bounds_the_next {
            *previous = values.into();
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::judge`].
    unsafe fn download(&self, stream: &Stream, from: *const u8) -> Result<Vec<i64>> {
        let mut values = Vec::new();
        values.try_reserve_exact(self.count).map_err(|_| out_of_memory(self.bytes(), "cpu"))?;
        values.resize(self.count, 0);
        // SAFETY: the caller vouches for the source.
        unsafe { stream.download(from, bytemuck::cast_slice_mut(&mut values)) }?;
        Ok(values)
    }
}

impl Lowering<'_> {
    /// Notes that the values of `slot` must be below `limit`, and not negative.
    pub(super) fn check_range(
        &mut self,
        name: &'static str,
        slot: &Slot,
        limit: usize,
        exception: Exception,
    ) -> Result<()> {
        if !matches!(slot.dtype, DType::I32 | DType::I64) {
            return Err(Error::Type(format!("each {name} must be i32 or i64, not {}", slot.dtype)));
        }
        let packed = self.steps.reserve(DType::I64, slot.shape())?;
        self.steps.copy(slot, &packed)?;
        let copy = self.steps.list.pop().expect("a copy is one step");
        let (count, range) = (slot.layout.len(), 0..limit as i64);
        if let (Exception::PastLengths(_), Some((lengths, _))) = (exception, self.checks.last_mut())
        {
            lengths.bounds_the_next = true;
        }
        self.checks
            .push((IndexCheck { name, count, range, exception, bounds_the_next: false }, copy));
        Ok(())
    }

    pub(super) fn embedding(&mut self) -> Result<()> {
        let (table, indices) = (self.take("table")?, self.take("tensor of indices")?);
        let [rows, width] = table.extents("table")?;
        self.check_range("index", &indices, rows, Exception::None)?;
        let padding = self.options.ignore.map(|row| {
            let within = usize::try_from(row).ok().filter(|&row| row < rows);
            within.ok_or_else(|| invalid!("a table of {rows} rows has no row {row} to ignore"))
        });
        let (padding, count) = (padding.transpose()?, indices.layout.len());
        let (shape, flat) = ([indices.shape(), &[width]].concat(), [count, width]);
        let indices = self.read_as(&indices, &[count])?;
        if !self.is_gradient() {
            let y = self.output(table.dtype, &shape, None)?;
            let (y, inputs) =
                (self.write_as(&y, &flat)?, [(W, Some(&table)), (Indices, Some(&indices))]);
            return self.primitive(Primitive::Embedding, &inputs, &[(Y, Some(&y))]);
        }
        let dy = self.take_dy(&shape)?;
        let Some(dw) = self.gradient_of(&table)? else { return Ok(()) };
        let dy = self.read_as(&dy, &flat)?;
        let inputs = [(DY, Some(&dy)), (Indices, Some(&indices))];
        self.primitive(Primitive::EmbeddingGradient { padding }, &inputs, &[(DW, Some(&dw))])
    }
}
